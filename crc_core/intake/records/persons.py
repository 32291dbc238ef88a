"""Whether two descriptions of a person contradict each other."""

import re
from typing import Any

from crc_core.intake.normalization import collect_name_keys, is_chinese, is_missing, make_name_key

# Undated rows of one patient may be some years apart.
_MAX_AGE_GAP = 5
_MAX_BIRTH_YEAR_GAP = 2
_TITLES = collect_name_keys("title")


def make_person_name_key(name: str) -> str:
    """What the spellings of a name share: its words, sorted, without titles.

    >>> make_person_name_key("SMITH, John") == make_person_name_key("Mr John Smith")
    True
    """
    if is_missing(name):
        return ""
    if is_chinese(name):
        return make_name_key(name)
    words = re.split(r"[\s,^.-]+", name.casefold() if name.isascii() else name)
    keys = (word if word.isascii() and word.isalpha() else make_name_key(word) for word in words)
    return " ".join(sorted(key for key in keys if key and key not in _TITLES))


def find_contradictions(one: Any, other: Any, max_age_gap: int = _MAX_AGE_GAP) -> list[str]:
    """The details in which two rows of `IdentifiedTable.persons` disagree. A gap disagrees with nothing."""
    is_older = abs(one.age - other.age) > max_age_gap and not (
        abs(one.birth_year - other.birth_year) <= _MAX_BIRTH_YEAR_GAP
    )
    is_same_everywhere = one.is_national or other.is_national or has_agreeing_identifier(one, other)
    checks = {
        "name": not _are_names_compatible(one.name_key, other.name_key),
        "birth date": not _are_births_compatible(one.birth, other.birth),
        "sex": _are_different(one.sex, other.sex),
        "age": is_older,
        "hospital": _are_different(one.hospital, other.hospital) and not is_same_everywhere,
        "spelling": one.key == other.key and _are_different(one.grouping, other.grouping),
    }
    return [detail for detail, disagrees in checks.items() if disagrees]


def has_agreeing_identifier(one: Any, other: Any) -> bool:
    """Whether the two have the same name or the same full date of birth."""
    return bool(
        (one.name_key and one.name_key == other.name_key) or (one.birth % 10000 and one.birth == other.birth)
    )


def _are_different(one: str, other: str) -> bool:
    return bool(one and other and one != other)


def _are_births_compatible(one: int, other: int) -> bool:
    """A birth is a year followed by four digits, which are 0 if only the year or month is known."""
    if not one or not other or one == other:
        return True
    return one // 10000 == other // 10000 and not (one % 10000 and other % 10000)


def _are_names_compatible(one: str, other: str) -> bool:
    """Each word of the shorter name must be a word of the other, or its initial."""
    shorter, longer = sorted((one.split(), other.split()), key=len)
    unmatched = [word for word in shorter if word not in longer]
    rest = [word for word in longer if word not in shorter]
    return all(
        any(word[0] == candidate[0] and 1 in (len(word), len(candidate)) for candidate in rest)
        for word in unmatched
    )
