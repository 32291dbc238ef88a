"""Columns that describe another column: its unit, range, flag, comparator, status or date."""

import re
from dataclasses import replace
from functools import cache

import numpy as np

from crc_core.intake.cell_parsing import parse_comparator, parse_plain_yes_no
from crc_core.intake.headers import get_header_kind, get_named_kind, read_header
from crc_core.intake.normalization import (
    compile_word_pattern,
    has_word,
    is_unit,
    make_name_key,
    normalize_words,
)
from crc_core.intake.resemblance import find_sequence
from crc_core.intake.table.fields import Field, coalesce_cells
from crc_core.vocabulary import VARIABLES, WORDS

_PARTS = ("unit", "range", "comparator", "status", "flag")
_MAX_DISTANCE = 200
_SAMPLE_SIZE = 200
_DATE_WORDS = re.compile(
    r"\b(date|dt|datetime|time|taken|collected|collection|sample|of|on)\b|日期|时间|采样"
)


def attach_companions(fields: list[Field]) -> list[Field]:
    """Fold columns such as "Hb unit", or a bare "Unit" after "Hb", into the column that they describe."""
    fields, folded = list(fields), set[int]()
    for index, field in enumerate(fields):
        if np.isnan(field.cells.numbers[:_SAMPLE_SIZE]).all() and (
            found := _find_owner(fields, index, folded)
        ):
            part, owner = found
            fields[owner] = _fold_companion(fields[owner], part, field)
            folded.add(index)
    return [field for index, field in enumerate(fields) if index not in folded]


def attach_dates(fields: list[Field]) -> list[Field]:
    """Give each test its own dates: "FIT date", "Date of bloods", a second "Date"."""
    fields = list(fields)
    dates = [index for index, field in enumerate(fields) if _is_date(field)]
    bare = [index for index in dates if not _remove_date_words(fields[index].title)]
    for index in dates:
        if subject := _remove_date_words(fields[index].title):
            owners = _find_named(fields, index, subject)[:1] or _find_panel(fields, subject)
        else:
            titles = [fields[other].title for other in bare]
            owners = _find_block(fields, index, bare) if titles.count(fields[index].title) > 1 else []
        for owner in owners:
            own, date = fields[owner].date_fields, (fields[index],)
            fields[owner] = replace(fields[owner], date_fields=date + own if len(owners) == 1 else own + date)
    return fields


def _fold_companion(owner: Field, part: str, companion: Field) -> Field:
    match part:
        case "unit":
            return replace(owner, unit=companion.cells)
        case "range":
            return replace(owner, reference=companion.cells)
        case "comparator":
            return replace(owner, comparators=companion.cells)
        case "status":
            return replace(owner, statuses=companion.cells)
    # A flag stands in for a result that is missing, so that a lone "Low" is not lost.
    return replace(owner, cells=coalesce_cells([owner.cells, companion.cells]))


def _find_owner(fields: list[Field], index: int, folded: set[int]) -> tuple[str, int] | None:
    """Which part of which other column the column at `index` is."""
    words = normalize_words(fields[index].title).strip()
    for part in _PARTS:
        found = _compile_part_pattern(part).search(words)
        if found is None or not _can_be(part, fields[index]):
            continue
        if subject := words[: found.start()].strip():
            owners = [other for other in _find_named(fields, index, subject) if other not in folded]
        elif part != "status":
            # A bare comparator may stand before its value. A bare "Status" is the patient's.
            step = 1 if part == "comparator" and _is_measurement(fields, index + 1) else -1
            neighbour = index + step
            while neighbour in folded:
                neighbour += step
            owners = [neighbour] if _is_measurement(fields, neighbour) else []
        else:
            owners = []
        if owners and (part in ("unit", "range", "comparator") or _is_measurement(fields, owners[0])):
            return part, owners[0]
    return None


def _can_be(part: str, field: Field) -> bool:
    """A "Unit" may be a ward, and a "FIT status" of positive or negative is a result of its own."""
    texts = [text for text in field.cells[:_SAMPLE_SIZE].factorize()[0] if text]
    if part == "unit":
        return not texts or any(map(is_unit, texts))
    if part == "comparator":
        return not texts or any(parse_comparator(text) is not None for text in texts)
    is_stool_test = "fobt" in read_header(field.title).items
    return part == "range" or not (is_stool_test and any(parse_plain_yes_no(text) for text in texts))


@cache
def _compile_part_pattern(part: str) -> re.Pattern[str]:
    return re.compile(f"(?:{compile_word_pattern(WORDS[f'{part}_column']).pattern})$")


def _is_measurement(fields: list[Field], index: int) -> bool:
    items = read_header(fields[index].title).items if 0 <= index < len(fields) else ()
    return any(VARIABLES[name].group in ("blood", "stool") or VARIABLES[name].unit for name in items)


def _find_named(fields: list[Field], index: int, subject: str) -> list[int]:
    """The columns that `subject` names, nearest to `index` first."""
    expected, key = read_header(subject), make_name_key(subject)

    def is_named(field: Field) -> bool:
        heading = read_header(field.title)
        if key == make_name_key(heading.stem):
            return True
        return bool(set(heading.items) & set(expected.items)) and heading.sequence == expected.sequence

    nearby = range(max(index - _MAX_DISTANCE, 0), min(index + _MAX_DISTANCE, len(fields)))
    named = [other for other in nearby if other != index and is_named(fields[other])]
    named = [other for other in named if not _is_companion_title(fields[other].title)]
    return sorted(named, key=lambda other: (abs(other - index), other > index))


def _is_companion_title(title: str) -> bool:
    words = normalize_words(title).strip()
    return any(_compile_part_pattern(part).search(words) for part in ("flag", "status"))


def _find_panel(fields: list[Field], subject: str) -> list[int]:
    """The columns of the blood tests or the stool tests, if `subject` names one of these groups."""
    groups = set()
    if has_word(subject, "stool") or "fit" in read_header(subject).items:
        groups = {"stool"}
    elif has_word(subject, "blood_panel"):
        groups = {"blood"}
    elif has_word(subject, "laboratory"):
        groups = {"blood", "stool"}
    is_earlier = find_sequence(subject, numbered=False) < 0
    headings = [read_header(field.title) for field in fields] if groups else []
    return [
        index
        for index, heading in enumerate(headings)
        if heading.items
        and VARIABLES[heading.items[0]].group in groups
        and (heading.sequence < 0) == is_earlier
    ]


def _find_block(fields: list[Field], index: int, bare_dates: list[int]) -> list[int]:
    """The tests between one of several columns named "Date" and the next, on the side where tests are."""
    results = [
        other
        for other, field in enumerate(fields)
        if any(VARIABLES[name].group in ("blood", "stool") for name in read_header(field.title).items)
    ]
    if results and results[0] < bare_dates[0]:
        start, end = max((other for other in bare_dates if other < index), default=-1), index
    else:
        start, end = index, min((other for other in bare_dates if other > index), default=len(fields))
    return [other for other in results if start < other < end]


def _is_date(field: Field) -> bool:
    if field.title.lower().endswith((" dt", "_dt")):
        return True
    is_dated = re.search("(?i)date|time|collected|日期|时间|datum", field.title)
    kind = get_header_kind(field.title) if is_dated else None
    return kind == "date" or (kind == "exam_date" and get_named_kind(field.title) is not None)


def _remove_date_words(title: str) -> str:
    return " ".join(_DATE_WORDS.sub(" ", normalize_words(title)).split())
