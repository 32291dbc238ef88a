"""The terms and statements of a sentence, which the parsing stages share and update in place."""

from dataclasses import dataclass
from enum import StrEnum, auto

CONCERN = "concern"
UNKNOWN = "unknown"
HARMLESS = "harmless"
"""The outcomes of a statement that names no item."""

TOPICS = frozenset({"topic", "administration", "haemorrhoid"})
"""The harmless subjects that are no organ."""
ORGANS = frozenset({"organ", "bleeding_organ", "abdominal_organ"})
EXAMINATIONS = frozenset({"dre", "abdominal_exam", "examination", "imaging", "endoscopy"})
"""The subjects that say how a finding was obtained."""

_SEGMENT_ENDS = frozenset({"and", "dash", "enumeration", "open", "plus", "space"})


class Kind(StrEnum):
    """The role of a term. ``data/*.toml`` defines each kind where it lists the kind's terms."""

    FINDING = auto()
    INDIRECT_FINDING = auto()
    PREDICATE = auto()
    SUBJECT = auto()
    NEGATION = auto()
    HEDGE = auto()
    ADVICE = auto()
    YES = auto()
    NO = auto()
    BARRIER = auto()
    LIMIT = auto()
    PAST = auto()
    PERSON = auto()
    FAMILY = auto()
    SELF = auto()
    VERB = auto()
    JOINER = auto()
    LINK = auto()
    BREAK = auto()
    SIGN = auto()
    NUMBER = auto()
    BOUND = auto()
    UNIT = auto()
    TIME = auto()
    STATUS = auto()
    FILLER = auto()
    PLAIN = auto()
    UNKNOWN = auto()


class Polarity(StrEnum):
    ASSERTED = auto()
    DENIED = auto()
    UNCERTAIN = auto()
    DISMISSED = auto()
    """Advice, or another person's finding."""


@dataclass(slots=True)
class Statement:
    """A finding, a measurement, or a predicate with its subject.

    ``first`` and ``last`` are term indices. ``outcome`` is an item, several joined by ``+``, `CONCERN`,
    `UNKNOWN` or `HARMLESS`.
    """

    outcome: str
    first: int
    last: int
    predicate: str = ""
    subject: str = ""
    polarity: Polarity = Polarity.ASSERTED
    number: float | None = None
    bound: str = ""
    unit: str = ""


@dataclass(slots=True)
class Term:
    """A word, phrase, number or sign. ``start`` and ``end`` are character offsets in the sentence."""

    kind: Kind
    value: str
    start: int
    end: int
    clause: int = 0
    statement: Statement | None = None
    """The statement whose head this term is."""
    is_used: bool = False
    """Whether a statement or a scope explains this term."""
    is_negated: bool = False


@dataclass(frozen=True, slots=True)
class Context:
    """What the header, or the text so far, says about the next sentence."""

    site: str = ""
    """The subject of a sign that names none: "dre" for the "mass" in "DRE: mass"."""
    subject: str = ""
    """The subject of a description that names none: "fit" for the "positive" in "FIT back, positive"."""
    is_imaging: bool = False
    family: str = ""
    """"colorectal" under a family-history header, "other" if that header names another disease."""
    question: str = ""
    """The item that the header asks about."""
    is_coded: bool = False
    """Whether the header announces diagnosis codes."""
    is_name: bool = False
    """Whether the header announces names of people or places."""
    has_header: bool = False
    has_topic: bool = False
    """Whether the last clause had a harmless topic that a clause such as "mostly at night" can describe."""


def find_term(terms: list[Term], index: int, step: int, skipped: frozenset[Kind], limit: int = 8) -> int:
    """The index of the nearest term before (step=-1) or after (step=1) of a kind not skipped, or -1."""
    for _ in range(limit):
        index += step
        if not 0 <= index < len(terms):
            break
        if terms[index].kind not in skipped:
            return index
    return -1


def get_segment(term: Term, clause: list[Term], limit: int) -> list[Term]:
    """`term` and up to `limit` terms on each side, as far as an "and", a dash or a like separator."""
    start = end = next(index for index, other in enumerate(clause) if other is term)
    first, last = max(start - limit, 0), min(end + limit, len(clause) - 1)
    while start > first and clause[start - 1].value not in _SEGMENT_ENDS:
        start -= 1
    while end < last and clause[end + 1].value not in _SEGMENT_ENDS:
        end += 1
    return clause[start : end + 1]
