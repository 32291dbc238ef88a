"""What one cell says: a number with its bound and unit, a reference range, or yes or no."""

import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from crc_core.intake.normalization import (
    collect_answer_keys,
    compile_word_pattern,
    is_missing,
    is_unit,
    make_answer_key,
    normalize_text,
    normalize_words,
)
from crc_core.vocabulary import ENTRIES, WORDS, Range

_DIGITS = (
    r"[1-9]\d{0,2}(?:[ ']\d{3})+(?![\d^])(?:[.,]\d+)?"
    r"|[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?!\d)(?:\.\d+)?"
    r"|[1-9]\d{0,2}(?:\.\d{3})+(?!\d)(?:,\d+)?"
    r"|\d*[.,·]\d+|\d+\.?"
)
_BOUNDS = {
    "<=": ("<=", "=<", "≤", "≦", "⩽", "up to", "lte", "le"),
    ">=": (">=", "=>", "≥", "≧", "⩾", "at least", "gte", "ge"),
    "<": ("<", "less than", "below", "under", "小于", "低于", "lt"),
    ">": (">", "greater than", "more than", "above", "over", "大于", "高于", "gt"),
}
_BOUND_OF = {spelling: bound for bound, spellings in _BOUNDS.items() for spelling in spellings}
_BOUND = "|".join(_BOUND_OF)
_MARKS = "↑↓▲▼⬆⬇⇑⇓*!†\ufe0f "
_NUMBER = re.compile(
    rf"['=]?(?P<bound>{_BOUND})? ?(?P<sign>[-+])?(?P<digits>{_DIGITS})"
    r"(?P<power>e[-+]?\d{1,2}(?!\d))? ?(?P<rest>.*)",
    re.IGNORECASE,
)
_FLAG = re.compile(
    r"(?:(?:^| )(?:HH?|LL?|h|l|N|A|(?i:high|low|hi|lo|normal|abnormal|critical|positive|negative|pos|neg))"
    r"|偏?[高低]"
    r"| ?[(\[](?:[HLN+-]{1,2}|[↑↓]|(?i:high|low|normal|abnormal|critical|positive|negative|pos|neg)|[阴阳]性"
    r"|[\d.,]+ ?[-~] ?[\d.,]+|[<>≤≥] ?[\d.,]+)[)\]])$"
)
_FLAG_FIRST = re.compile(r"^(?:[HL] (.+)|(?i:positive|negative|pos|neg|阳性|阴性) ?\((.+)\))$")
_DIMENSIONS = re.compile(
    r"(?:(mm|cm)? ?[x×*] ?(\d*[.,]?\d+) ?)(?:(?:mm|cm)? ?[x×*] ?(\d*[.,]?\d+) ?)?(mm|cm)?"
)
_FEET = re.compile(r"([3-7]) ?(?:'|ft|feet) ?(?:(\d\d?(?:\.\d)?) ?(?:\"|''|in|inches)?)?")
_STONES = re.compile(r"(\d\d?) ?(?:st|stone) ?(?:(\d\d?) ?(?:lbs?)?)?")
EITHER_MARK = re.compile(r"^\D*[1-9]\d{0,2}[.,]\d{3}(?:$|[^\d.,])")
"""A number such as 1,250, which is a thousand times larger in one country than in the next."""

_LIMIT = rf"(?:{_DIGITS})"
_RANGE = re.compile(
    rf"(?P<low>{_LIMIT}) ?(?:-+|~|to|至|\.\.) ?(?P<high>{_LIMIT})"
    rf"|(?P<bound>(?:(?<![a-z])|(?![a-z]))(?:{_BOUND})) ?(?P<limit>{_LIMIT})",
    re.I,
)
_SEX_IN_RANGE = re.compile(
    r"(?<![a-z/])(?:(m|males?|men|男性?|♂)|(f|w|females?|women|女性?|♀))(?![a-z/])", re.I
)

_YES, _NO = collect_answer_keys("yes"), collect_answer_keys("no")
_LEADING_CODE = re.compile(r"^\d ?[-=:,.)] ?(?=(yes|no|是|否|有|无)\W*$)", re.IGNORECASE)
_LEADING_YES = re.compile(r"(y|yes|是|有)( ?[-,;:.(]| )(?!/)", re.IGNORECASE)
_GRADED = collect_answer_keys("graded") | {"可触及", "可及", "触及", "扪及", "palpable"}
_DENIED = collect_answer_keys("denied")
_POSITIVE = re.compile(r"(?<!not )\b(pos|positive|detected|reactive)\b|^\(?[1-4]?\+|阳性", re.IGNORECASE)
_TRACE = re.compile(r"±|^\(?\+/?-\)?$|^(trace|weak(ly)?)\b|弱阳", re.IGNORECASE)
_PLUSES = re.compile(r"\(?(\++|[1-4]\+)\)?")


class Reading(NamedTuple):
    """`bound` is one of `<`, `<=`, `>` and `>=` for a censored cell."""

    value: float
    bound: str = ""
    unit: str = ""


@lru_cache(maxsize=8192)
def _split_number(text: str) -> tuple[str, str, str, str, str] | None:
    found = (
        _NUMBER.fullmatch(_FLAG_FIRST.sub(r"\1\2", normalize_text(text).strip(_MARKS)))
        if len(text) < 80
        else None
    )
    if found is None:
        return None
    rest = _FLAG.sub("", found["rest"]).strip(_MARKS)
    bound = _BOUND_OF.get((found["bound"] or "").lower(), "")
    return bound, found["sign"] or "", found["digits"], found["power"] or "", rest


def parse_number(text: str, decimal: str = ".") -> Reading | None:
    """`decimal` settles only numbers such as 1,250. Laboratory flags are dropped.

    >>> parse_number("< 10"), parse_number("11,8 g/dL ↓")
    (Reading(value=10.0, bound='<', unit=''), Reading(value=11.8, bound='', unit='g/dL'))
    >>> parse_number("1.250", decimal=",").value, parse_number("6×12mm").value, parse_number("5-8")
    (1250.0, 12.0, None)
    """
    if (parts := _split_number(text)) is None:
        return None
    bound, sign, digits, power, rest = parts
    value = float(sign + _convert_to_point_decimal(digits, decimal) + power)
    if not rest or (is_unit(rest) and not re.match(r"[-+.,:~<>]|[x×*]? ?\d[\d.]* ?[cm]?m$", rest)):
        return Reading(value, bound, rest)
    if rest in ("+", "以上", "岁以上") and not bound and value >= 10:
        return Reading(value, ">=")
    if (sides := _DIMENSIONS.fullmatch(rest.lower())) and sides[1] in (None, sides[4]):
        others = [float(side.replace(",", ".")) for side in sides.group(2, 3) if side]
        return Reading(max(value, *others), bound, sides[4]) if sides[4] else None
    for pattern, parts_in_one, unit in ((_FEET, 12, "in"), (_STONES, 14, "lb")):
        if found := pattern.fullmatch(normalize_text(text).lower()):
            return Reading(int(found[1]) * parts_in_one + float(found[2] or 0), "", unit)
    return None


def _convert_to_point_decimal(digits: str, decimal: str) -> str:
    digits = digits.replace(" ", "").replace("'", "").replace("·", ".")
    marks = [character for character in digits if character in ".,"]
    if EITHER_MARK.match(digits):
        mark = decimal
    elif len(marks) == 1 or len(set(marks)) == 2:
        mark = marks[-1]
    else:
        mark = ""
    return "".join("." if c == mark else c for c in digits if c == mark or c not in ".,")


def parse_comparator(text: str) -> str | None:
    """The bound that a cell in a column of comparators states, "" for none, or None if it is no comparator.

    >>> [parse_comparator(text) for text in ("GT", "≤", "=", "", "approx")]
    ['>', '<=', '', '', None]
    """
    key = normalize_text(text).lstrip("'").lower()
    return "" if key in ("=", "==", "e", "eq", "equal", "equals") or is_missing(text) else _BOUND_OF.get(key)


def parse_range(text: str, decimal: str = ".") -> tuple[Range, Range] | None:
    """The reference range for men and for women.

    >>> parse_range("M: 130-175; F: 115–150"), parse_range("≥ 60 mL/min")
    (((130.0, 175.0), (115.0, 150.0)), ((60.0, inf), (60.0, inf)))
    """
    text = normalize_text(text)
    if len(text) > 120:
        return None
    ranges = []
    for found in _RANGE.finditer(text):
        if found["bound"]:
            limit = float(_convert_to_point_decimal(found["limit"], decimal))
            ranges.append((0.0, limit) if "<" in _BOUND_OF[found["bound"].lower()] else (limit, math.inf))
        else:
            ranges.append(
                (
                    float(_convert_to_point_decimal(found["low"], decimal)),
                    float(_convert_to_point_decimal(found["high"], decimal)),
                )
            )
    if any(low > high for low, high in ranges) or re.search(r"\d[-/]\d+[-/]\d+(?![\d-])", text):
        return None
    is_male = [bool(found[1]) for found in _SEX_IN_RANGE.finditer(text)]
    if len(ranges) == 2 and sorted(is_male) == [False, True]:
        return ranges[is_male.index(True)], ranges[is_male.index(False)]
    if len(ranges) == 1 and len(is_male) == 1:
        return (ranges[0], (math.nan, math.nan)) if is_male[0] else ((math.nan, math.nan), ranges[0])
    if len(ranges) == 2 and not is_male and ranges[0][1] == math.inf and ranges[1][0] == 0:
        ranges = [(ranges[0][0], ranges[1][1])] if ranges[0][0] <= ranges[1][1] else []
    return (ranges[0], ranges[0]) if len(ranges) == 1 else None


def find_range_unit(text: str) -> str:
    """
    >>> find_range_unit("130-175 g/L"), find_range_unit("130-175")
    ('g/L', '')
    """
    rest = _SEX_IN_RANGE.sub("", _RANGE.sub("", normalize_text(text))).strip(" ()[],;:")
    return rest if (len(rest) > 1 and is_unit(rest)) or rest == "%" else ""


def parse_plain_yes_no(text: str) -> float | None:
    key = make_answer_key(text)
    return 1.0 if key in _YES or key == "1" else 0.0 if key in _NO or key == "0" else None


def parse_yes_no(text: str, name: str) -> float | None:
    """An answer to the known yes-or-no item `name`. A graded answer is a yes.

    >>> [parse_yes_no(text, "weight_loss") for text in ("Y", "3 kg", "no loss", "not sure", "no better")]
    [1.0, 1.0, 0.0, None, None]
    """
    text = _LEADING_CODE.sub("", normalize_text(text))
    if (plain := parse_plain_yes_no(text)) is not None:
        return plain
    if "?" in text or is_missing(text):
        return None
    if _PLUSES.fullmatch(make_answer_key(text)) or _LEADING_YES.match(text) or is_trace(text):
        return 1.0
    patterns, words = _compile_answer_patterns(name), normalize_words(text)
    if patterns.doubt.search(words):
        return None
    if denial := patterns.no.match(words):
        return 0.0 if _is_whole_denial(words[denial.end() :], name) else None
    if patterns.yes.match(words) or (patterns.own_yes.search(words) and not patterns.no.search(words)):
        return 1.0
    amount = re.match(r"[-~<>≥ ]*(?:\d+ ?- ?)?(\d*[.,]?\d+) ?(?:[^\W\d]|[%/])", text)
    return float(float(amount[1].replace(",", ".")) > 0) if amount and name != "fobt" else None


def parse_leading_yes_no(text: str) -> float | None:
    """A yes or a no to any question, which may have a code before it or a remark after it.

    >>> [parse_leading_yes_no(text) for text in ("1 - Yes", "Y - 4cm", "有，约8kg", "x", "No", "no idea")]
    [1.0, 1.0, 1.0, 1.0, 0.0, None]
    """
    text = _LEADING_CODE.sub("", normalize_text(text))
    if (plain := parse_plain_yes_no(text)) is not None:
        return plain
    key = make_answer_key(text)
    if _LEADING_YES.match(text) or _PLUSES.fullmatch(key) or key in _GRADED or key == "x":
        return 1.0
    return 0.0 if key in _DENIED else None


def is_positive_result(text: str) -> bool:
    """Whether the text says "positive", as a test does, and not merely "yes"."""
    return bool(_POSITIVE.search(normalize_text(text)))


def is_trace(text: str) -> bool:
    """Whether a qualitative result lies between negative and positive."""
    return bool(_TRACE.search(normalize_text(text)))


def _is_whole_denial(rest: str, name: str) -> bool:
    """Whether `rest`, the words after a leading no, leave it a no. In "non-tender mass" they do not."""
    if ENTRIES[name].is_decisive:
        return not _compile_answer_patterns(name).after_no.sub("", rest).strip()
    return not re.search(r"\b(but|now|current(ly)?|any ?more|longer)\b|但", rest)


class _AnswerPatterns(NamedTuple):
    doubt: re.Pattern[str]
    no: re.Pattern[str]
    yes: re.Pattern[str]
    own_yes: re.Pattern[str]
    after_no: re.Pattern[str]


@cache
def _compile_answer_patterns(name: str) -> _AnswerPatterns:
    def compile_lists(*lists: Iterable[str]) -> re.Pattern[str]:
        return compile_word_pattern(
            word for words in lists for word in words if len(normalize_words(word)) > word.isascii()
        )

    entry = ENTRIES[name]
    own_names = " ".join([entry.variable.label, *entry.variable.synonyms]).split()
    # "non" starts an adjective, which denies the item only if the item is a habit, as in "non-smoker".
    denials = [word for word in WORDS["no"] if word != "non" or not entry.is_decisive]
    return _AnswerPatterns(
        doubt=compile_lists(WORDS["doubt"]),
        no=compile_lists(denials, WORDS["denied"], entry.answers.get("no", ())),
        yes=compile_lists(WORDS["yes"], WORDS["graded"]),
        own_yes=compile_lists(entry.answers.get("yes", ())),
        after_no=compile_lists(WORDS["after_no"], own_names, entry.answers.get("no", ()), ["masses", "肿物"]),
    )
