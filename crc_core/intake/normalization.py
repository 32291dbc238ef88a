"""Comparing what people type, without regard to how they spelled it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from crc_core.vocabulary import ENTRIES, WORDS

GAP_CODES = frozenset({"-1", "-9", "-99", "9", "77", "88", "99", "999"})
"""Beside 0 and 1, questionnaires use these for "not known"."""

# NFKC would join these to the digits beside them, and turn 12 with footnote ¹ into 121.
_NUMERAL_MARKS = "[⁰¹²³⁴-⁹₀-₉①-⑳¼-¾]"
_NUMERAL_BOUNDARY = re.compile(f"(?<=[0-9０-９])(?={_NUMERAL_MARKS})|(?<={_NUMERAL_MARKS})(?=[0-9０-９])")
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "—": "-", "‐": "-", "’": "'", "′": "'", "”": '"', "″": '"'})
_NOT_IN_A_NAME = re.compile(r"[^\w%#]|_")
_WORD_BREAKS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|[\W_]+")
# Signs and decimal points tell answers apart: "+" from "++", "<5" from ">5", "1.5" from "15".
_NOT_IN_AN_ANSWER = re.compile(r"(?<=[^\W\d_])[\s_\-./,':()]+(?=\w)|(?<=\d)[_-](?=[^\W\d])|(?<=\w)[.)!]+$|\s")
_UNIT_NOISE = re.compile(r"^[x×*]\s*(?=10)|(?<=[^a-z])(hb|of|f(a)?eces|stool|buffer|per)(?![a-z])|(?<=g)hb")
_UNIT_NAME = (
    r"([kmunpfdc]?(g|l|m|mol|u|iu|eq|kat|cal|j)[23]?|%"
    r"|cells|copies|hpf|lpf|mmhg|bpm"
    r"|s|sec|min|h|hrs?|hours?|d|days?|wk|weeks?|months?|years?|times|servings?|cups?|drinks?|units?|°c"
    r"|次|天|周|日|克|个)?"
)
_UNIT = re.compile(
    rf"(?=.*[^\d\s/.])[x×*]? ?(10[\^*e]\d+|10[369](?=/)|1012)? ?{_UNIT_NAME}"
    rf"( ?(/| per ) ?[\d.]* ?{_UNIT_NAME}){{0,2}}"
)


def normalize_text(text: str) -> str:
    """Full-width characters, typographic signs and runs of spaces in their plain form.

    >>> normalize_text("１２．５  ×10⁹/L")
    '12.5 ×10^9/L'
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _NUMERAL_BOUNDARY.sub("^", text.translate(_PLAIN_SIGNS)))
    return " ".join(text.split())


@lru_cache(maxsize=4096)
def _fold_case(text: str) -> str:
    text = normalize_text(text).casefold()
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


def make_name_key(text: str) -> str:
    """What two spellings of a header share.

    >>> make_name_key("Hämoglobin_A1c ") == make_name_key("HEMOGLOBIN a1c")
    False
    >>> make_name_key("Haemoglobin_A1c ") == make_name_key("HEMOGLOBIN a1c")
    True
    """
    return _NOT_IN_A_NAME.sub("", _fold_case(text)).replace("aem", "em").replace("faec", "fec")


def make_answer_key(text: str) -> str:
    """What two spellings of an answer share.

    >>> [make_answer_key(text) for text in ("Ex-Smoker.", "ex smoker", "A+", "A-", "2.0", "1.5")]
    ['exsmoker', 'exsmoker', 'a+', 'a-', '2', '1.5']
    """
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", _NOT_IN_AN_ANSWER.sub("", _fold_case(text)))


def make_unit_key(text: str) -> str:
    """
    >>> [make_unit_key(unit) for unit in ("µg Hb/g faeces", "mcg/g", "×10⁹/L", "10E9/l")]
    ['ugg', 'ugg', '109l', '109l']
    """
    text = _UNIT_NOISE.sub("", _normalize_unit(text))
    return _NOT_IN_A_NAME.sub("", re.sub(r"(?<=10)e(?=\d)", "", text).replace("1000", "103"))


def _normalize_unit(text: str) -> str:
    # A µ that went through the wrong encoding comes back as "Âµ", or is lost and leaves a unit to ask about.
    text = (
        re.sub("[?\ufffd]", "", _fold_case(text))
        .replace("aμ", "u")
        .replace("μ", "u")
        .replace("mcg", "ug")
        .replace("micro", "u")
        .replace("mcl", "ul")
    )
    text = re.sub(r"[·. ]([a-z]+)\^?[-−]1", r"/\1", text).replace("cumm", "mm3")
    return re.sub(r"percent(age)?|pct", "%", text).replace("grams", "g").replace("gram", "g")


def is_unit(text: str) -> bool:
    """
    >>> [is_unit(text) for text in ("mg/24h", "x10^9/L", "岁", "father", "12")]
    [True, True, True, False, False]
    """
    return 0 < len(text) < 40 and (
        make_unit_key(text) in _KNOWN_UNITS or bool(_UNIT.fullmatch(_normalize_unit(text)))
    )


def normalize_words(text: str) -> str:
    """A header's words, in lower case and one space apart."""
    return _fold_case(_WORD_BREAKS.sub(" ", normalize_text(text)))


def compile_word_pattern(words: Iterable[str]) -> re.Pattern[str]:
    """Finds one of the words in a `spaced` text. A final * stands for any ending. Chinese has no spaces."""
    latin, chinese = [], []
    for word in sorted(words, key=len, reverse=True):
        if is_chinese(word):
            chinese.append(word)
        else:
            latin.append(re.escape(normalize_words(word) or word) + ("[a-z]*" if word.endswith("*") else ""))
    return re.compile("|".join([f"(?<![a-z])(?:{'|'.join(latin) or '(?!)'})(?![a-z])", *chinese]))


@cache
def get_word_pattern(list_name: str) -> re.Pattern[str]:
    """The pattern of the vocabulary's word list `list_name`, compiled on first use."""
    return compile_word_pattern(WORDS[list_name])


def has_word(text: str, list_name: str) -> bool:
    """
    >>> has_word("Entered-in-error", "withdrawn"), has_word("final", "withdrawn")
    (True, False)
    """
    return bool(get_word_pattern(list_name).search(normalize_words(text)))


def is_chinese(text: str) -> bool:
    return not text.isascii() and any("\u4e00" <= character <= "\u9fff" for character in text)


def collect_answer_keys(*lists: str) -> frozenset[str]:
    return frozenset(make_answer_key(word) for name in lists for word in WORDS[name])


def collect_name_keys(*lists: str) -> frozenset[str]:
    return frozenset(make_name_key(word) for name in lists for word in WORDS[name])


@lru_cache(maxsize=4096)
def is_missing(text: str) -> bool:
    return not text or make_answer_key(text) in _MISSING


_MISSING = collect_answer_keys("missing")
_KNOWN_UNITS = {
    make_unit_key(unit) for entry in ENTRIES.values() for unit in (*entry.units, *entry.device_units)
}
