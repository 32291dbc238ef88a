"""The entry points, which read a cell sentence by sentence."""

import re
from dataclasses import replace

from crc_core.intake.columns.text.family import Relative, find_unsettled_relatives, summarize_relatives
from crc_core.intake.columns.text.headers import read_answer, read_header
from crc_core.intake.columns.text.lexicon import load_lexicon
from crc_core.intake.columns.text.results import Mention, TextReading
from crc_core.intake.columns.text.sentences import SentenceReading, read_sentence
from crc_core.intake.columns.text.syntax import Context
from crc_core.intake.columns.text.tokens import split_sentences
from crc_core.intake.columns.text.trends import Quantity, find_trends

MAX_CACHE_ENTRIES = 20_000
MAX_CACHED_LENGTH = 300

_NO_CONTEXT = Context()
# Such a text points to another that may have a finding.
_CROSS_REFERENCE = re.compile(
    r"\b(see|per|refer to) (the |my |gp |clinic |referral )*"
    r"(attach|enclos|letter|note|report|above|below|prev)"
    r"|\b(letter|summary|report|notes) (is )?(attached|enclosed)|^((same )?as above|ditto|[\"〃″]+)\W*$"
    r"|同上|详见|见附件",
    re.IGNORECASE,
)


class TextReader:
    """Reads the cells of one file, and caches their sentences.

    The cache holds patients' text: create one reader for each file, and discard it after the read.
    """

    def __init__(self) -> None:
        self._contexts: dict[str, Context] = {"": _NO_CONTEXT}
        self._sentences: dict[tuple[str, Context], SentenceReading] = {}

    def read(self, text: str, header: str = "") -> TextReading:
        """The findings in `text`. See `read_text`."""
        context = self._get_context(header)
        mentions: list[Mention] = []
        concerns: list[str] = []
        unknown: list[str] = []
        relatives: list[tuple[Relative, str]] = []
        quantities: list[Quantity] = []
        # A family-history column may name relatives and no ages, as it may hold a plain yes.
        requires_age = not context.family
        carried = _NO_CONTEXT
        for sentence in split_sentences(text):
            reading = self._get_sentence(sentence, _merge_contexts(context, carried))
            mentions += reading.mentions
            concerns += reading.concerns
            unknown += reading.unknown
            relatives += reading.relatives
            quantities += reading.quantities
            requires_age |= reading.has_age_hint
            carried = reading.next_context
        if _CROSS_REFERENCE.search(text):
            unknown = unknown or [text]
        concerns += find_trends(quantities, mentions)
        if relatives:
            concerns += find_unsettled_relatives(relatives, requires_age)
            mentions += summarize_relatives(relatives)
        mentions += _combine_anaemia(mentions)
        result = TextReading(_deduplicate(mentions), _deduplicate(concerns), _deduplicate(unknown))
        if context.question and not relatives:
            return _apply_question(result, text.strip(), context)
        return result

    def _get_context(self, header: str) -> Context:
        if header not in self._contexts:
            if len(self._contexts) >= MAX_CACHE_ENTRIES:
                self._contexts.clear()
            self._contexts[header] = read_header(header, load_lexicon())
        return self._contexts[header]

    def _get_sentence(self, sentence: str, context: Context) -> SentenceReading:
        key = (sentence, context)
        reading = self._sentences.get(key)
        if reading is None:
            reading = read_sentence(sentence, context, load_lexicon())
            if len(self._sentences) >= MAX_CACHE_ENTRIES:
                self._sentences.clear()
            if len(sentence) <= MAX_CACHED_LENGTH:
                self._sentences[key] = reading
        return reading


def read_text(text: str, header: str = "") -> TextReading:
    """Read the findings in one cell's text, without keeping any of it.

    Parameters
    ----------
    text
        English or Chinese, with clinical shorthand. Other languages are returned as unknown.
    header
        The cell's column header, which gives a bare "mass" its site and a bare "father" its disease.

    Returns
    -------
    TextReading
        The text is clear only if this has no concerns, no unknown clauses and no asserted red flag.

    Examples
    --------
    >>> reading = read_text("No weight loss - rectal mass on DRE. Hb 94")
    >>> [(mention.item, mention.value) for mention in reading.mentions]
    [('weight_loss', 0.0), ('rectal_mass', 1.0), ('hemoglobin', 94.0)]
    >>> read_text("No pain, rectal bleeding").concerns
    ('rectal bleeding',)
    """
    return TextReader().read(text, header)


def _deduplicate[T](values: list[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _merge_contexts(header: Context, carried: Context) -> Context:
    if carried is _NO_CONTEXT:
        return header
    if header is _NO_CONTEXT:
        return carried
    return replace(
        header,
        site=carried.site or header.site,
        subject=carried.subject or header.subject,
        is_imaging=carried.is_imaging or header.is_imaging,
        has_topic=carried.has_topic,
    )


def _combine_anaemia(mentions: list[Mention]) -> list[Mention]:
    """Anaemia and iron deficiency, stated apart, are iron-deficiency anaemia."""
    quotes = {mention.item: mention.quote for mention in mentions if mention.value == 1.0}
    if "anaemia" in quotes and "iron_deficiency" in quotes and "iron_deficiency_anaemia" not in quotes:
        return [Mention("iron_deficiency_anaemia", 1.0, quotes["iron_deficiency"])]
    return []


def _apply_question(reading: TextReading, text: str, context: Context) -> TextReading:
    """Reads the cell as an answer about the header's finding, unless the cell names that finding itself."""
    if not text or any(mention.item == context.question for mention in reading.mentions):
        return reading
    answer = read_answer(text, context, load_lexicon())
    if answer is None:
        return (
            reading if context.family else replace(reading, concerns=reading.concerns or (text,), unknown=())
        )
    return TextReading((answer, *reading.mentions), reading.concerns, ())
