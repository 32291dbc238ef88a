"""Findings in free text, English or Chinese, by rule.

Each sentence passes through these modules in order. The clinical language is in ``data/*.toml``.

============== ==========================================================================
`tokens`       splits text into sentences, and sentences into the lexicon's terms
`homonyms`     sets aside names and other look-alikes of clinical terms
`forms`        resolves check boxes, signs and yes/no answers
`measurements` attaches numbers to laboratory tests
`binding`      attaches each predicate ("mass") to its subject ("rectum")
`scope`        applies negations, hedges and advice
`answers`      applies each yes or no to its label
`attribution`  separates other people's findings from the patient's
`qualifiers`   applies words of date, cause and intent
`patterns`     accepts denials and normal results only in known patterns
`accounting`   finds the terms that nothing above explains
`sentences`    turns the statements into mentions, concerns and unknown clauses
============== ==========================================================================

`family` and `trends` then compare the sentences of one cell.
"""

from crc_core.intake.columns.text.reader import TextReader, read_text
from crc_core.intake.columns.text.results import Mention, TextReading

__all__ = ["Mention", "TextReader", "TextReading", "read_text"]
