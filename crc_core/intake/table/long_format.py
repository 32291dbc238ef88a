"""Sheets with one row per test. Each test becomes a field that has only its own rows."""

import re
from dataclasses import replace

import numpy as np

from crc_core.intake.cell_parsing import parse_number, parse_plain_yes_no
from crc_core.intake.headers import get_header_kind, read_header
from crc_core.intake.normalization import has_word, make_name_key
from crc_core.intake.readers.grid import Cells
from crc_core.intake.table.code_systems import LOINC_ITEMS
from crc_core.intake.table.fields import (
    Field,
    Table,
    coalesce_cells,
    combine_cells,
    factorize_rows,
    make_cells,
    map_cells,
)
from crc_core.intake.table.result_groups import ResultGroup, find_result_groups
from crc_core.intake.table.result_parts import Parts, find_parts, is_measured
from crc_core.notes import Note
from crc_core.vocabulary import STOOL_TESTS, VARIABLES

_MAX_COLUMNS = 100
_UNNAMED = "Unnamed test"
_VERDICT = re.compile(r"\b(abnormal|positive|detected|low|high|raised|reduced)\b|阳性|异常|偏[高低]", re.I)


def split_tests(table: Table) -> Table | None:
    """The table with a field for each test, or None if it does not have one row per test."""
    if len(table.fields) > _MAX_COLUMNS:
        return None
    groups = [(group, find_parts(group.fields)) for group in find_result_groups(table.fields)]
    groups = [
        (group, parts) for group, parts in groups if (parts["test"] or parts["code"]) and parts["result"]
    ]
    if not groups:
        return None
    used = {field.header for _, parts in groups for fields in parts.values() for field in fields}
    others = [field for field in table.fields if field.header not in used]
    others += [date for group, _ in groups if group.is_dated_by_header for date in group.dates]
    taken = {field.header for field in others}
    tests: list[Field] = []
    for group, parts in groups:
        found = _split_results(group, parts, others, taken, is_one_of_several=len(groups) > 1)
        taken |= {field.header for field in found}
        tests += found
    headings = (read_header(field.title) for field in tests)
    has_known_test = any(heading.items or heading.resembles for heading in headings)
    if not has_known_test and not (_has_test_header(groups[0][1]) and _repeats_ids(others)):
        return None
    text = f"The sheet has one row per test: {len(table.rows):,} rows of {len(tests):,} different tests."
    return replace(
        table, fields=others + tests, notes=[*table.notes, Note("long-format", "info", text)], is_long=True
    )


def _split_results(
    group: ResultGroup, parts: Parts, others: list[Field], taken: set[str], is_one_of_several: bool
) -> list[Field]:
    """A field for each test, under a header that is not `taken`, and one for the entries with no result."""
    test_of_row, titles = _identify_tests(parts)
    results = _join_result_columns(parts, others)
    if is_one_of_several or group.is_dated_by_header:
        results = replace(results, date_fields=tuple(group.dates))
    order = np.argsort(test_of_row.astype(np.min_scalar_type(len(titles))), kind="stable")
    tests, is_entry = [], np.zeros(len(titles), bool)
    for index, positions in enumerate(np.split(order, np.cumsum(np.bincount(test_of_row))[:-1])):
        title = titles[index]
        if title == _UNNAMED or group.is_dated_by_header:
            positions = positions[results.cells[positions].is_filled]
        field = results.select_rows(positions)
        if title != _UNNAMED and len(positions) and not field.cells.is_filled.any():
            is_entry[index] = not is_measured(title) or bool(_VERDICT.search(title))
        if len(positions) and not is_entry[index]:
            is_unidentified = title == _UNNAMED or not re.search(r"[^\W\d]", title)
            if not group.marker.isdigit() and is_measured(title):
                title = f"{group.marker.capitalize()} {title}".strip()
            suffix = results.header if is_one_of_several else "test"
            header = f"{title} ({suffix})" if title in taken else title
            tests.append(replace(field, header=header, title=title, is_unidentified=is_unidentified))
    if is_entry.any():
        # A general practice's export lists coded findings, which have no value, among its tests.
        rows = np.flatnonzero(is_entry[test_of_row])
        header = f"Entries with no {results.header}"
        cells = make_cells(titles, test_of_row[rows])
        tests.append(Field(header, "Description", cells, results.rows[rows], positions=rows))
    return tests


def _has_test_header(parts: Parts) -> bool:
    """A bare "Code" may be anything."""
    return any(make_name_key(field.title) != "code" for field in parts["test"] + parts["code"])


def _repeats_ids(fields: list[Field]) -> bool:
    ids = (field.cells for field in fields if get_header_kind(field.title) in ("patient_id", "name"))
    return any(len(cells.factorize()[0]) < len(cells) for cells in ids)


def _identify_tests(parts: Parts) -> tuple[np.ndarray, list[str]]:
    """Each row's test, as an index into the titles. Two names of one item are one test."""
    names = [field.cells.factorize() for field in parts["test"] + parts["code"]]
    # A column with far fewer values names the panel, such as a full blood count, and not the test.
    largest = max(len(texts) for texts, _ in names)
    names = [(texts, indices) for texts, indices in names if 2 * len(texts) > largest or len(names) == 1]
    specimens = [field.cells.factorize() for field in parts["specimen"][:1]]
    numbers, first_rows = factorize_rows(*(indices for _, indices in names + specimens))
    index_by_key: dict[object, int] = {}
    titles: list[str] = []
    test_indices = []
    for row in first_rows.tolist():
        title = _choose_title([texts[indices[row]] for texts, indices in names])
        title = _qualify_by_specimen(title, "".join(texts[indices[row]] for texts, indices in specimens))
        heading = read_header(title)
        key = replace(heading, stem="") if heading.items else make_name_key(title)
        if key not in index_by_key:
            index_by_key[key] = len(titles)
            titles.append(" ".join(title.split()))
        test_indices.append(index_by_key[key])
    return np.array(test_indices)[numbers], titles


def _choose_title(names: list[str]) -> str:
    """Of a row's names and codes, the one that says most surely which item it is."""
    coded = next((LOINC_ITEMS[name] for name in names if name in LOINC_ITEMS), None)
    if coded is not None:
        label = "FIT" if coded == "fit" else VARIABLES[coded].label
        return next((name for name in names if coded in read_header(name).items), label)
    filled = list(filter(None, names))
    # A code may abbreviate another test: the urine test named in full beside "WBC" is no blood count.
    if filled and has_word(filled[0], "other_fluid"):
        return filled[0]
    known = [name for name in filled if read_header(name).items]
    return (known or [name for name in filled if read_header(name).resembles] or filled or [_UNNAMED])[0]


def _qualify_by_specimen(title: str, specimen: str) -> str:
    """A specimen that is not known to be something else counts as blood, so that no result is lost."""
    heading = read_header(title)
    if not specimen or title == _UNNAMED:
        return title
    is_stool_test = bool({*STOOL_TESTS, "calprotectin"} & set(heading.items))
    if has_word(specimen, "stool"):
        is_complete = is_stool_test or has_word(title, "stool")
        return title if is_complete else f"{'Stool' if title.isascii() else '粪便'} {title}"
    is_blood = has_word(specimen, "blood_panel")
    return f"{specimen} {title}" if has_word(specimen, "other_fluid") and not is_blood else title


def _join_result_columns(parts: Parts, others: list[Field]) -> Field:
    """One field of all rows' results, with their units, ranges, comparators and statuses."""

    def coalesce_part(part: str) -> Cells | None:
        return coalesce_cells([field.cells for field in parts[part]]) if parts[part] else None

    columns = [field.cells for field in parts["result"]]
    if len(columns) > 1:
        # MIMIC hides some texts as "___" and keeps their numbers.
        columns = [map_cells(cells, lambda text: text if text.strip("_") else "") for cells in columns]
    cells = combine_cells(columns, _choose_result) if len(columns) > 1 else columns[0]
    struck = [field.struck for field in parts["result"] if field.struck is not None]
    unit, reference = coalesce_part("unit"), coalesce_part("range")
    if reference is None and parts["low"] and parts["high"]:
        reference = combine_cells([parts["low"][0].cells, parts["high"][0].cells], _format_range)
    # A result that is not a plain number, such as ">400", may be in the line's comment alone.
    comments = [
        map_cells(field.cells, lambda text: text if parse_number(text) or parse_plain_yes_no(text) else "")
        for field in others
        if get_header_kind(field.title) == "free_text" and not cells.is_filled.all()
    ]
    return replace(
        parts["result"][0],
        cells=coalesce_cells([cells, *comments, *(field.cells for field in parts["flag"])]),
        unit="" if unit is None else unit,
        reference="" if reference is None else reference,
        comparators=coalesce_part("comparator"),
        statuses=coalesce_part("status"),
        struck=np.any(struck, axis=0) if struck else None,
    )


def _choose_result(*texts: str) -> str:
    """A text such as "<10" says more than the number 10 beside it, and a number more than "Negative"."""
    readings = map(parse_number, texts)
    ranks = [
        (not text, reading is None, not (reading and reading.bound))
        for text, reading in zip(texts, readings, strict=True)
    ]
    return texts[ranks.index(min(ranks))]


def _format_range(low: str, high: str) -> str:
    return f"{low}-{high}" if low and high else f">{low}" if low else f"<{high}" if high else ""
