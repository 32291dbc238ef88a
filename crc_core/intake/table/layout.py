"""Finding the table in a sheet: its headers, its units and ranges, and the rows that are patients."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crc_core.intake.cell_parsing import find_range_unit, parse_number, parse_range
from crc_core.intake.headers import get_header_kind, is_known, read_codes, read_header
from crc_core.intake.normalization import (
    collect_name_keys,
    compile_word_pattern,
    is_missing,
    is_unit,
    make_name_key,
    normalize_words,
)
from crc_core.intake.readers.grid import Cells, Sheet, check_width, format_column_letters
from crc_core.intake.table.annotations import collect_comments, collect_remarks, report_marked_rows
from crc_core.intake.table.fields import Field, Table
from crc_core.intake.table.row_widths import align_titles, report_uneven_rows
from crc_core.intake.table.rows import (
    HIGH_LABEL,
    LOW_LABEL,
    find_patient_rows,
    is_metadata_row,
    is_range_row,
    make_skipped_note,
)
from crc_core.notes import InputError, Note
from crc_core.vocabulary import VARIABLES, WORDS

_ROWS_SEARCHED = 200
_COLUMNS_SEARCHED = 200
_LONG_HEADERS = collect_name_keys("test_column", "result_column", "unit_column", "range_column")
_NUMBER = re.compile(r"-?\d+\.\d+")
_UNIT_LABELS = collect_name_keys("unit_column")
_OTHER_PERSON, _OTHER_SPECIMEN, _FINDINGS = (
    compile_word_pattern(WORDS[name]) for name in ("other_person", "other_specimen", "findings")
)


def find_header(sheet: Sheet) -> tuple[int, int] | None:
    """The position of the main row of headers, and how many of them are known by name."""
    top = sheet.cells[:_ROWS_SEARCHED, :_COLUMNS_SEARCHED]
    filled, worded = top.is_filled.sum(axis=1), top.is_text.sum(axis=1)
    wide = filled >= max(np.percentile(filled, 75, method="higher") / 2, min(2, filled.max()))
    best: tuple[int, int] | None = None
    for row in np.flatnonzero(np.cumsum(wide & (filled > worded)) <= 10).tolist():
        texts = set(top[row][top[row].is_text].to_strings())
        known = sum(is_known(text) or make_name_key(text) in _LONG_HEADERS for text in texts)
        is_details = 0 < sum(text.endswith((":", "：")) for text in texts) < filled[row]
        if is_details or not (wide[row] or known > 2) or (best and _has_id_below(top[best[0]], top[row])):
            continue
        if worded[row] < filled[row]:
            # Headers may be numbers, as of visits or genes, but a patient's "male" or "cancer" is no header.
            if best is None and known and not _repeats_in_column(top, row):
                best = row, known
        elif best is None or _is_better_header(known, filled[row], best[1], filled[best[0]]):
            best = row, known
    return best


def _has_id_below(header: Cells, row: Cells) -> bool:
    """Whether `row` is a patient's, although its answers may read like headers, as "Rectal mass" does."""
    titles = header.to_strings()
    return not any(re.search(r"\d|[:：]", title) for title in titles[:2]) and any(
        get_header_kind(title) == "patient_id" and re.search(r"\d", text) and not is_known(text)
        for title, text in zip(titles[:2], row.to_strings(), strict=False)
    )


def _repeats_in_column(cells: Cells, row: int) -> bool:
    columns = (cells[row:, index].to_strings() for index in np.flatnonzero(cells[row].is_text)[:20])
    return any(texts[0] in texts[1:] for texts in columns)


def _is_better_header(known: int, filled: int, known_before: int, filled_before: int) -> bool:
    if known > max(known_before, 1) and 2 * known >= min(filled, 8):
        return True
    return known >= max(known_before, 1) and filled > 1.5 * filled_before


def find_table(sheet: Sheet) -> Table:
    check_width(len(sheet.columns))
    found = find_header(sheet)
    subject = f'Sheet "{sheet.name}"' if sheet.name else "The file"
    if found is None or (len(sheet.columns) == 1 and not found[1]):
        raise InputError(f"{subject} has no table with a row of headers. Put a name above each column.")
    header = found[0]
    if sum(bool(read_header(text).items) for text in set(sheet.cells[:40, 0].to_strings())) >= max(
        3, found[1] + 2
    ):
        _reject_transposed_sheet(sheet, header, subject)
    numeric = _find_numeric_columns(sheet.cells[header + 1 : header + 1 + _ROWS_SEARCHED])
    first, last = _find_header_rows(sheet, header, numeric)
    sheet = _fill_merged(sheet, last)
    titles = align_titles(sheet, first, last, _read_titles(sheet, first, last))
    units, references, start = _read_units_and_ranges(sheet, last + 1, titles)
    kept, skipped, notes = find_patient_rows(sheet, start, header, titles)
    for row in skipped["range"]:
        references = _add_ranges(references, sheet.cells[row].to_strings())
    if not len(kept):
        raise InputError(f"{subject} has headers but no patients. Add one row for each patient below them.")
    if start > last + 1:
        notes.insert(0, make_skipped_note(sheet, list(range(last + 1, start)), "range"))
    if first:
        notes.insert(0, Note("title-rows", "info", f"The table's headers are in row {sheet.rows[header]}."))
    notes += report_uneven_rows(sheet, header, kept)
    # Without rows to skip, a slice saves a copy of the whole table.
    body = sheet.cells[kept if kept[-1] - kept[0] >= len(kept) else slice(kept[0], kept[-1] + 1)]
    rows, used = sheet.rows[kept], np.asarray(body.is_filled.any(axis=0))
    headers = make_unique_headers(titles, sheet.columns.tolist())
    struck = None if sheet.struck is None else sheet.struck[kept]
    fields = [
        Field(
            headers[index],
            title,
            body[:, index],
            rows,
            unit=units[index] or find_range_unit(references[index]),
            reference=references[index],
            struck=struck[:, index] if struck is not None and struck[:, index].any() else None,
        )
        for index, title in enumerate(titles)
        if title or used[index]
    ]
    fields += collect_comments(sheet, rows, headers)
    fields += collect_remarks(sheet, skipped["remark"], rows, fields)
    return Table(fields, rows, notes + report_marked_rows(sheet, kept), sheet.separator)


def make_unique_headers(titles: Sequence[str], columns: Sequence[int]) -> list[str]:
    """
    >>> make_unique_headers(["CEA", "", "CEA", "Hb"], [1, 2, 3, 4])
    ['CEA (column A)', 'Column B', 'CEA (column C)', 'Hb']
    """
    counts = Counter(titles)
    return [
        title
        if title and counts[title] == 1
        else f"{title} (column {format_column_letters(index)})"
        if title
        else f"Column {format_column_letters(index)}"
        for title, index in zip(titles, columns, strict=True)
    ]


def _reject_transposed_sheet(sheet: Sheet, header: int, subject: str) -> None:
    if not any(
        make_name_key(text) in _LONG_HEADERS - _UNIT_LABELS for text in sheet.cells[header, 1:].to_strings()
    ):
        raise InputError(
            f"{subject} seems to have a column for each patient. Turn it so that each patient has a row "
            "(in Excel: copy, then Paste Special, Transpose)."
        )


def _find_numeric_columns(body: Cells) -> np.ndarray:
    return (~np.isnan(body.numbers)).sum(axis=0) > body.is_text.sum(axis=0) / 2


def _find_header_rows(sheet: Sheet, header: int, numeric: np.ndarray) -> tuple[int, int]:
    """Headers may take a row of group names above the main row, and further rows of names below it."""
    last = header
    while last + 1 < min(len(sheet.rows) - 1, header + 3) and _is_subheader_row(
        sheet.cells[last], sheet.cells[last + 1], numeric
    ):
        last += 1
    if header == 0 or sheet.rows[header - 1] != sheet.rows[header] - 1:
        return header, last
    above, own = sheet.cells[header - 1], sheet.cells[header]
    texts = [text for text in above.to_strings() if text]
    is_detail = any(re.search("[:：]", text) for text in texts) or not np.isnan(above.numbers).all()
    # A lone text is a title, unless it is a word or two that starts right of the first column.
    is_short = len(texts[0].split()) <= 2 and not above.is_filled[own.is_filled.argmax()]
    is_group = (
        len(texts) > 1 or is_short or ((above.is_filled & ~own.is_filled)[1:].any() and len(texts[0]) < 30)
    )
    return header - bool(is_group and not is_detail), last


def _is_subheader_row(above: Cells, row: Cells, numeric: np.ndarray) -> bool:
    texts = row.to_strings()
    if not np.isnan(row.numbers).all() or any(map(parse_number, texts)) or is_metadata_row(texts):
        return False
    fills_gaps = (row.is_filled & ~above.is_filled).any() or not texts[0]
    if fills_gaps and any(VARIABLES[name].unit for text in texts for name in read_header(text).items):
        return True
    if _is_unit_row(texts) or _is_range_row(texts):
        return False
    over_numbers = [text for text in row[numeric].to_strings() if text]
    if any(map(is_missing, over_numbers)):
        return False
    return len(over_numbers) >= min(2, max(numeric.sum(), 1)) and not re.search(r"\d", texts[0])


def _is_unit_row(texts: list[str]) -> bool:
    filled = [text.strip("()[]（）") for text in texts if not is_missing(text)]
    if filled and make_name_key(filled[0]) in _UNIT_LABELS:
        return True
    if any(_NUMBER.fullmatch(text) for text in filled):
        return False
    # A lone "M" or "Y" is a patient's answer sooner than a metre or a year.
    units = [
        text for text in filled if (is_unit(text) and not re.fullmatch("[A-Za-z]", text)) or read_codes(text)
    ]
    has_values = any(
        re.search(r"\d", text) and not parse_range(text) and text not in ("0/1", "1/0")
        for text in set(filled) - set(units)
    )
    return (
        bool(units)
        and 3 * len(units) >= len(filled)
        and not has_values
        and not any(map(parse_number, set(filled) - set(units)))
    )


def _is_range_row(texts: list[str], lacks_id: bool = False) -> bool:
    """Limits alone, such as <10, may be a patient's results, unless the row has no id where others do."""
    filled = [text for text in texts if not is_missing(text)]
    ranges = [text for text in filled if parse_range(text)]
    if is_range_row(texts):
        return True
    spans = any(not parse_number(text) for text in ranges)
    return (
        bool(ranges)
        and (spans or lacks_id)
        and all(text in ranges or make_name_key(text) in ("negative", "neg", "阴性") for text in filled)
    )


def _fill_merged(sheet: Sheet, last_header: int) -> Sheet:
    """Merged cells in the table's body repeat their value downwards, as for a patient with two exams."""
    tall = [block for block in sheet.merged if sheet.rows[last_header] < block[0] < block[2]]
    if not tall:
        return sheet
    cells = Cells(sheet.cells.numbers.copy(), sheet.cells.codes.copy(), sheet.cells.texts)
    for top, left, bottom, _ in set(tall):
        first, end = np.searchsorted(sheet.rows, [top, bottom + 1])
        index = np.searchsorted(sheet.columns, left)
        if (
            first < end
            and index < len(sheet.columns)
            and (sheet.rows[first], sheet.columns[index]) == (top, left)
        ):
            cells.numbers[first:end, index], cells.codes[first:end, index] = (
                cells.numbers[first, index],
                cells.codes[first, index],
            )
    return replace(sheet, cells=cells)


def _read_titles(sheet: Sheet, first: int, last: int) -> list[str]:
    titles = [" ".join(text.split()) for text in sheet.cells[last].to_strings()]
    for row in range(last - 1, first - 1, -1):
        counts = Counter(titles)
        groups = _spread_groups(sheet, row, titles)
        spans = Counter(groups)
        titles = [
            _join_titles(group, title, counts[title] > 1, spans[group] == 1)
            for group, title in zip(groups, titles, strict=True)
        ]
    return titles


def _spread_groups(sheet: Sheet, row: int, below: list[str]) -> list[str]:
    """A group's name covers its merged range or, in a file without any, the columns up to the next name."""
    groups = [" ".join(text.split()) for text in sheet.cells[row].to_strings()]
    ends = {left: right for top, left, _, right in sheet.merged if top == sheet.rows[row]}
    group, end = "", 0.0
    for index, column in enumerate(sheet.columns):
        if groups[index]:
            group, end = groups[index], ends.get(column, column if ends or not below[index] else np.inf)
        elif column <= end and below[index]:
            groups[index] = group
    return groups


def _join_titles(group: str, title: str, repeated: bool, is_own: bool) -> str:
    """A group's name becomes part of a header only where it changes or completes the meaning."""
    if not group or not title or make_name_key(group) == make_name_key(title):
        return title or group
    if is_unit(title.strip("()")) and len(title) > 1 and not is_known(title):
        return f"{group} ({title.strip('()')})"
    both, words = f"{group} {title}", normalize_words(group)
    groups = {VARIABLES[name].group for name in read_header(title).items}
    if repeated or _OTHER_PERSON.search(words):
        return both
    if get_header_kind(title) in ("patient_id", "outcome"):
        return title
    if is_known(both) and not groups:
        return both
    if (_OTHER_SPECIMEN.search(words) and groups <= {"blood"}) or (_FINDINGS.search(words) and not groups):
        return both
    # Of a name and its translation or description, the one that is known wins.
    if (read_header(group).items or (is_own and get_header_kind(group) == "patient_id")) and not is_known(
        title
    ):
        return group if is_own and not _OTHER_PERSON.search(normalize_words(title)) else both
    return title


def _read_units_and_ranges(sheet: Sheet, start: int, titles: list[str]) -> tuple[list[str], list[str], int]:
    units, references = [""] * len(titles), [""] * len(titles)
    ids = [
        index
        for index, title in enumerate(titles[:_COLUMNS_SEARCHED])
        if get_header_kind(title) == "patient_id"
    ]
    while start < len(sheet.rows):
        texts = sheet.cells[start].to_strings()
        if _is_range_row(texts, lacks_id=bool(ids) and not any(texts[index] for index in ids)):
            references = _add_ranges(references, texts)
        elif _is_unit_row(texts):
            stated = [text.strip("()[]（）") for text in texts]
            units = [
                text if is_unit(text) or read_codes(text) else old
                for text, old in zip(stated, units, strict=True)
            ]
        else:
            break
        start += 1
    return units, references, start


def _add_ranges(references: list[str], texts: list[str]) -> list[str]:
    """A row's label, such as "men" or "upper limit", is passed on to each of its cells."""
    label = next(text for text in texts if text)
    sexes = (
        []
        if parse_range(label)
        else re.findall(r"\b(?:m|f|male|female|men|women)\b|[男女]", normalize_words(label))
    )
    prefix = (
        "≥"
        if LOW_LABEL.match(label)
        else "≤"
        if HIGH_LABEL.match(label)
        else sexes[0] * (len(sexes) == 1)
        if sexes
        else ""
    )
    ranges = [f"{prefix} {text}" if parse_range(f"{prefix} {text}") else "" for text in texts]
    return [
        old if new.strip() in old else f"{old} {new}".strip()
        for old, new in zip(references, ranges, strict=True)
    ]
