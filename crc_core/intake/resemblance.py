"""Headers that are no whole name of the vocabulary, but contain a decisive laboratory item's term."""

import difflib
import re
from functools import cache, lru_cache

from crc_core.intake.normalization import compile_word_pattern, get_word_pattern, normalize_words
from crc_core.vocabulary import RESEMBLANCE

_ITEMS, _WORDS = RESEMBLANCE["items"], RESEMBLANCE["words"]
_MARKERS = {"earlier": -1, "first": 0, "repeated": 2, "latest": 100}
_TERMS = [term.lower() for facts in _ITEMS.values() for term in facts["terms"] if term.isascii()]
_AFFIXES = {word.lower() for name in ("neutral", *_MARKERS) for word in _WORDS[name] if len(word) > 2}
_MIN_MISSPELLED_LENGTH = 6
_MIN_EMBEDDED_LENGTH = 8
_MIN_SIMILARITY = 0.84
# A year in a header marks an earlier result, so it is mapped below 0 and keeps its order.
_YEAR_OFFSET = 3000


def find_resembled_item(header: str) -> str | None:
    """The item whose term `header` contains, unless another word rules it out.

    >>> [find_resembled_item(h) for h in ("Haemaglobin (POC)", "lasthb", "Stool Hb x", "Urine Hb", "Fitness")]
    ['hemoglobin', 'hemoglobin', 'fit', None, None]
    """
    words = _correct_words(header)
    item = next((name for name in _ITEMS if _compile_item_pattern(name, "terms").search(words)), None)
    if item is None or get_word_pattern("other_fluid").search(words) or _names_no_result(header):
        return None
    if get_word_pattern("stool").search(words):
        if item not in ("fit", "hemoglobin"):
            return None
        item = "fit"
    return None if _compile_item_pattern(item, "unless").search(words) else item


def has_only_neutral_words(text: str, item: str, header: str) -> bool:
    """Whether `text`, the part of `header` without its unit, says nothing but that it is `item`."""
    words = _correct_words(header)
    if _compile_item_pattern(item, "ambiguous").search(words) and not get_word_pattern("stool").search(words):
        return False
    return not re.search(r"[^\W\d]", _compile_neutral_pattern(item).sub("", _correct_words(text)))


def has_marker(header: str, list_name: str) -> bool:
    """Whether `header` has a word of the list `list_name` in the vocabulary's `resemblance.words`."""
    return bool(_compile_marker_pattern(list_name).search(_correct_words(header)))


def find_sequence(text: str, numbered: bool = True) -> int:
    """The position of a repeat column among its test's columns. `numbered` lets a number in `text` count.

    >>> [find_sequence(text) for text in ("Previous Hb", "Hb", "Repeat FIT", "FIT3", "Hb 2025")]
    [-1, 1, 2, 3, -975]
    """
    marked = next((sequence for name, sequence in _MARKERS.items() if has_marker(text, name)), None)
    number = re.search(r"\d+", text) if numbered else None
    if marked is not None or number is None:
        return 1 if marked is None else marked
    return int(number[0]) - _YEAR_OFFSET if 1900 < int(number[0]) < 2200 else min(int(number[0]), 99)


def is_qualitative(header: str) -> bool:
    """Whether the header of a stool test suggests a yes or a no."""
    return bool(_compile_item_pattern("fit", "qualitative").search(normalize_words(header)))


def _names_no_result(header: str) -> bool:
    """True of "FIT kit number" and "Date of FIT", but not of "Hb at time of referral"."""
    words = normalize_words(re.sub(r"[(\[].*?[)\]]", "", header)).strip(" 0123456789")
    matches = _compile_marker_pattern("not_result").finditer(words)
    return not re.search(" and |&", header) and any(m.start() == 0 or m.end() == len(words) for m in matches)


def _correct_words(text: str) -> str:
    return " ".join(map(_correct_word, normalize_words(text).split()))


@lru_cache(maxsize=1024)
def _correct_word(word: str) -> str:
    """Split a term from an affix written without a space, or replace a misspelled term."""
    if len(word) < 5 or not word.isalpha() or word in _TERMS:
        return word
    for term in _TERMS:
        before, found, after = word.partition(term)
        if found and (len(term) >= _MIN_EMBEDDED_LENGTH or before + after in _AFFIXES):
            return f"{before} {term} {after}".strip()
    similar = [term for term in _TERMS if len(term) >= _MIN_MISSPELLED_LENGTH and term[0] == word[0]]
    return next(iter(difflib.get_close_matches(word, similar, 1, _MIN_SIMILARITY)), word)


@cache
def _compile_item_pattern(item: str, list_name: str) -> re.Pattern[str]:
    return compile_word_pattern(_ITEMS[item].get(list_name, ()))


@cache
def _compile_marker_pattern(list_name: str) -> re.Pattern[str]:
    return compile_word_pattern(_WORDS[list_name])


@cache
def _compile_neutral_pattern(item: str) -> re.Pattern[str]:
    shared = [word for name in ("neutral", *_MARKERS) for word in _WORDS[name]]
    return compile_word_pattern([*_ITEMS[item]["terms"], *_ITEMS[item]["neutral"], *shared])
