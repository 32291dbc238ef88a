"""Which columns of a sheet with one row per test hold its name, result, unit, range and status."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice

from crc_core.intake.cell_parsing import parse_comparator, parse_number, parse_range
from crc_core.intake.formatting import quote_list
from crc_core.intake.headers import get_header_kind, read_header
from crc_core.intake.normalization import has_word, is_unit, make_name_key
from crc_core.intake.table.fields import (
    Field,
)
from crc_core.notes import InputError
from crc_core.vocabulary import STOOL_TESTS, VARIABLES, WORDS

_SAMPLE_SIZE = 200
_PARTS = (
    "test",
    "code",
    "result",
    "unit",
    "range",
    "low",
    "high",
    "flag",
    "specimen",
    "comparator",
    "status",
)

type Parts = dict[str, list[Field]]


def is_measured(title: str) -> bool:
    heading = read_header(title)
    return bool(heading.resembles) or any(
        VARIABLES[name].kind == "number" or name in STOOL_TESTS for name in heading.items
    )


def find_parts(fields: list[Field]) -> Parts:
    """The columns that describe a test, best first: by their headers or, failing that, by their cells."""
    by_key = defaultdict(list)
    for field in fields:
        by_key[make_name_key(field.title)].append(field)

    def find_by_header(list_name: str) -> list[Field]:
        return [field for key in dict.fromkeys(map(make_name_key, WORDS[list_name])) for field in by_key[key]]

    parts = {part: find_by_header(f"{part}_column") for part in _PARTS}
    if not parts["result"] and find_by_header("presence_column") and find_by_header("finding_column"):
        parts |= {"test": find_by_header("finding_column"), "result": find_by_header("presence_column")}
    used = {field for found in parts.values() for field in found}
    free = [field for field in fields if field not in used and not read_header(field.title).items]
    weak = find_by_header("weak_test_column")
    has_units = any(_is_mostly(field, _is_compound_unit) for field in free + parts["unit"])

    def lists_tests(field: Field) -> bool:
        """One test's name may be a patient's answer, as under "Screening method", unless a unit follows."""
        return _has_test_names(field, 2) or (has_units and _is_mostly(field, is_measured))

    parts["test"] += [own for own in free if lists_tests(own) or (own in weak and _has_test_names(own, 1))]
    parts["code"] += [field for field in free if _is_mostly(field, re.compile(r"\d{2,6}-\d").fullmatch)]
    if first := next(filter(lists_tests, parts["test"]), None):
        free = [
            field
            for field in free
            if fields.index(field) > fields.index(first) and not get_header_kind(field.title)
        ]
        _find_unnamed_parts(parts, free)
    # A "Unit" may be a ward, an "Operator" a person and a "Status" the patient's.
    for part, accepts in (("unit", is_unit), ("comparator", parse_comparator), ("status", _is_status)):
        parts[part] = [field for field in parts[part] if _describes_results(field, accepts)]
    parts["status"] = parts["status"][-1:]
    return parts


def _find_unnamed_parts(parts: Parts, fields: list[Field]) -> None:
    """Add the result, unit and range that no header names, from the `fields` after the tests' names."""
    numeric = [] if parts["result"] else [field for field in fields if _is_mostly(field, parse_number)]
    if len(numeric) > 1 and _has_test_names(parts["test"][0], 2):
        raise InputError(
            f"The sheet has one row per test, and {quote_list(field.header for field in numeric)} could each "
            'hold the results. Head each column of results "Result", or with its date. If each is a patient, '
            "turn the sheet so that each patient has a row."
        )
    parts["result"] += numeric if len(numeric) == 1 else []
    for part, matches in (("unit", is_unit), ("range", parse_range), ("comparator", parse_comparator)):
        fields = [field for field in fields if not any(field in found for found in parts.values())]
        found = (field for field in fields if _is_mostly(field, matches))
        parts[part] = parts[part] or list(islice(found, 1))


def _is_compound_unit(text: str) -> bool:
    return "/" in text and is_unit(text)


def _describes_results(field: Field, matches: Callable[[str], object]) -> bool:
    texts = [text for text in field.cells.factorize()[0][:_SAMPLE_SIZE] if text]
    return not texts or any(matches(text) not in (None, False) for text in texts)


def _is_status(text: str) -> bool:
    return any(has_word(text, name) for name in ("accepted", "rejected", "withdrawn"))


def _is_mostly(field: Field, matches: Callable[[str], object]) -> bool:
    sample = [text for text in field.cells[:_SAMPLE_SIZE].to_strings() if text]
    return 2 * sum(bool(matches(text)) for text in sample) > len(sample)


def _has_test_names(field: Field, min_count: int) -> bool:
    # The sample is spread over the sheet, which may be sorted by test.
    sample = field.cells[:: max(len(field.cells) // _SAMPLE_SIZE, 1)]
    texts = [text for text in sample.factorize()[0] if text] if sample.is_text.mean() > 0.5 else []
    items = {name for text in texts[:60] for name in read_header(text).items[:1]}
    measured = [name for name in items if VARIABLES[name].kind == "number" or name in STOOL_TESTS]
    if min_count == 1:
        return bool(measured)
    is_diagnosis = get_header_kind(field.title) == "outcome"
    return len(measured) >= min_count and 4 * len(measured) >= min(len(texts), 60) and not is_diagnosis
