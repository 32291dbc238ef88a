"""Gives each number its role: a duration, a body weight, or the result of a laboratory test."""

import re

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import CONCERN, Kind, Statement, Term

MAX_RESULT_TERMS = 16
"""How far after a test's name its results are sought."""
MAX_DIGITS = 9
MAX_DAY_OF_MONTH = 31

_SKIPPED = frozenset(
    {Kind.FILLER, Kind.LINK, Kind.VERB, Kind.TIME, Kind.PAST, Kind.LIMIT, Kind.UNIT, Kind.BOUND}
)
_DESCRIPTIONS = frozenset(
    {"low", "high", "decrease", "increase", "normal", "positive", "negative", "abnormal"}
)
_SEQUENCE_WORDS = frozenset({"to", "from", "copula", "now", "repeat"})
_COUNTED_UNITS = frozenset({"count", "length", "other"})


def resolve_quantities(terms: list[Term]) -> None:
    """Merges each number with a unit of time, age, count or body weight that follows it."""
    for index, term in enumerate(terms):
        if term.value == "body_weight":
            term.kind, term.value = Kind.SUBJECT, "weight_amount"
        elif term.kind is Kind.UNIT and term.value == "other" and not _follows_amount(terms, index):
            term.kind = Kind.UNKNOWN
        if term.kind is not Kind.NUMBER:
            continue
        previous = terms[index - 1] if index else None
        following = terms[index + 1] if index + 1 < len(terms) else None
        if following and following.value == "body_weight":
            following.kind, following.value = Kind.SUBJECT, "weight_amount"
            term.is_used = True
        elif following and following.kind is Kind.TIME and following.value == "duration":
            term.kind, term.value = Kind.TIME, f"{term.value} duration"
        elif following and following.kind is Kind.UNIT and following.value in _COUNTED_UNITS:
            term.kind = Kind.TIME if following.value == "count" else Kind.PLAIN
        elif _is_date_or_count(term, previous, following) or _starts_range_of_time(terms, index):
            term.kind = Kind.TIME


def _follows_amount(terms: list[Term], index: int) -> bool:
    """Whether a unit has its number. Without one it is another word: 包 is a pack, and also a lump."""
    preceding = terms[max(index - 2, 0) : index]
    return any(term.kind in (Kind.NUMBER, Kind.PLAIN, Kind.TIME, Kind.LINK) for term in preceding)


def _is_date_or_count(term: Term, previous: Term | None, following: Term | None) -> bool:
    """Whether the number is the one in "5 years ago", "x3", "12 Jan" or "2019"."""
    if (following and following.value == "years_ago") or (previous and previous.value == "count"):
        return True
    is_day = term.value.isdigit() and len(term.value) <= 2 and int(term.value) <= MAX_DAY_OF_MONTH
    if is_day and any(other and other.value == "month" for other in (previous, following)):
        return True
    is_year = len(term.value) == 4 and "1930" <= term.value <= "2049"
    return is_year and not (previous and previous.kind is Kind.BOUND)


def _starts_range_of_time(terms: list[Term], index: int) -> bool:
    """Whether the number is the first of "1-2 times" or "2 or 3 weeks"."""
    following = terms[index + 1 : index + 4]
    if len(following) < 3 or following[1].kind is not Kind.NUMBER or len(terms[index].value) > 1:
        return False
    return following[0].value in ("dash", "or", "to") and following[2].value in ("duration", "count")


def read_measurements(terms: list[Term], sentence: str, lexicon: Lexicon) -> list[Statement]:
    """A statement for each number that follows the name of a test."""
    statements = []
    for index, term in enumerate(terms):
        if term.kind is Kind.SUBJECT and term.value in lexicon.groups["measured"]:
            statements += _read_results(terms, index, sentence)
    return statements


def _read_results(terms: list[Term], test_index: int, sentence: str) -> list[Statement]:
    test = terms[test_index]
    results: list[Statement] = []
    is_expected = True
    is_change = False
    for index in range(test_index + 1, min(test_index + MAX_RESULT_TERMS, len(terms))):
        term = terms[index]
        if term.kind is Kind.NUMBER:
            if _is_range(terms, index):
                term.is_used = terms[index + 2].is_used = bool(results)
                is_expected = False
            elif is_expected and not term.is_used and not _is_ordinal(terms, index):
                results.append(_read_result(terms, test_index, index, sentence, is_change))
                is_expected = False
        elif term.value in _SEQUENCE_WORDS or term.kind is Kind.PAST:
            is_expected, is_change = True, is_change and term.value not in ("to", "from")
        elif results and _introduces_reference(terms, index):
            term.kind, terms[index + 2].is_used = Kind.FILLER, True
        elif term.kind is Kind.PREDICATE and term.value in _DESCRIPTIONS:
            is_change = term.value in ("decrease", "increase")
        elif term.value == "comma":
            is_expected = False
        elif term.kind not in _SKIPPED and term.value != test.value:
            break
    test.is_used = bool(results)
    return results


def _introduces_reference(terms: list[Term], index: int) -> bool:
    """Whether a reference limit starts here, as in "FIT 150 (normal <10)"."""
    kinds = [term.kind for term in terms[index + 1 : index + 3]]
    return terms[index].value in ("normal", "administration") and kinds == [Kind.BOUND, Kind.NUMBER]


def _is_range(terms: list[Term], index: int) -> bool:
    return (
        index + 2 < len(terms) and terms[index + 1].value == "dash" and terms[index + 2].kind is Kind.NUMBER
    )


def _is_ordinal(terms: list[Term], index: int) -> bool:
    """Whether the number counts the test, as the first in "FIT 2: 180" and in "FIT 1 negative"."""
    if terms[index].value not in ("1", "2", "3") or terms[index - 1].kind is not Kind.SUBJECT:
        return False
    following = [term for term in terms[index + 1 : index + 3] if term.value not in ("label", "copula")]
    if following and (following[0].kind in (Kind.NUMBER, Kind.BOUND) or following[0].value == "positive"):
        terms[index].kind = Kind.FILLER
        return True
    return False


def _read_result(terms: list[Term], test_index: int, index: int, sentence: str, is_change: bool) -> Statement:
    """The measurement, or a concern if the number is the size of a change or can be read in two ways."""
    term, item = terms[index], terms[test_index].value
    term.is_used = True
    number = _parse_number(term.value, item)
    following = terms[index + 1] if index + 1 < len(terms) else None
    is_spelled_out = not sentence[term.start].isdigit()
    if (
        number is None
        or is_change
        or is_spelled_out
        or (following and _is_mistyped(term, following, sentence))
    ):
        return Statement(CONCERN, test_index, index)
    bound = terms[index - 1].value if terms[index - 1].kind is Kind.BOUND else ""
    if following and following.kind is Kind.YES and following.value == "+":
        bound, following.is_used = ">=", True
    units = [other for other in (following, *terms[test_index:index]) if other and _is_result_unit(other)]
    unit = sentence[units[0].start : units[0].end].strip() if units else ""
    item = "fit" if item == "occult_blood" else item
    return Statement(item, test_index, index, subject=item, number=number, bound=bound, unit=unit)


def _is_result_unit(term: Term) -> bool:
    return term.kind is Kind.UNIT and term.value not in _COUNTED_UNITS


def _is_mistyped(number: Term, following: Term, sentence: str) -> bool:
    """Whether a stray letter touches the number, as in "1O2"."""
    is_stray = following.kind in (Kind.UNKNOWN, Kind.PLAIN) and following.start == number.end
    return is_stray and sentence[following.start].isascii()


def _parse_number(text: str, item: str) -> float | None:
    """
    >>> _parse_number("9,4", "cea"), _parse_number("1,200", "fit"), _parse_number("120,118", "hemoglobin")
    (9.4, 1200.0, None)
    """
    if len(text) > MAX_DIGITS:
        return None
    if "," not in text:
        return float(text)
    if re.fullmatch(r"\d,\d{3}", text) and item != "hemoglobin":
        return float(text.replace(",", ""))
    if re.fullmatch(r"\d{1,2},\d", text):
        return float(text.replace(",", "."))
    return None
