"""What a sheet shows beside its values: comments, remarks, hidden rows and struck-out rows."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from crc_core.intake.formatting import format_list
from crc_core.intake.headers import get_header_kind
from crc_core.intake.readers.grid import Sheet, format_column_letters
from crc_core.intake.table.fields import Field, make_cells
from crc_core.intake.table.rows import is_footnote
from crc_core.notes import Note


def collect_comments(sheet: Sheet, rows: np.ndarray, headers: list[str]) -> list[Field]:
    """A field of free text for each column that has comments in the patients' `rows`."""
    header_by_column = dict(zip(sheet.columns.tolist(), headers, strict=True))
    by_column: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, column), text in sheet.comments.items():
        position = int(np.searchsorted(rows, row))
        if position < len(rows) and rows[position] == row:
            by_column[column][position] = text
    fields = []
    for column, comments in sorted(by_column.items()):
        indices = np.zeros(len(rows), int)
        indices[list(comments)] = np.arange(1, len(comments) + 1)
        header = f"Comment on {header_by_column.get(column, f'column {format_column_letters(column)}')}"
        fields.append(Field(header, header, make_cells(["", *comments.values()], indices), rows))
    return fields


def collect_remarks(sheet: Sheet, positions: list[int], rows: np.ndarray, fields: list[Field]) -> list[Field]:
    """A field that gives each skipped line at `positions` to the patients' `rows` that it may be about.

    A line is about the patients whom it names. Otherwise it may continue the row above or head those below.
    """
    if not positions:
        return []
    by_label: dict[str, list[int]] = defaultdict(list)
    for field in fields:
        if get_header_kind(field.title) in ("patient_id", "name"):
            for index, label in enumerate(field.cells.to_strings()):
                by_label[label].append(index)
    remarks = np.full(len(rows), "", object)
    starts = np.searchsorted(rows, sheet.rows[positions]).tolist()
    for position, start, end in zip(positions, starts, [*starts[1:], len(rows)], strict=True):
        text = " ".join(filter(None, sheet.cells[position].to_strings()))
        owners = [index for label in _list_labels(text) for index in by_label.get(label, ())]
        if not owners and (start < len(rows) or not is_footnote(text)):
            follows_row = start > 0 and rows[start - 1] + 1 == sheet.rows[position]
            owners = list(range(start - follows_row, end))
        remarks[owners] += f"{text}; "
    indices, texts = pd.factorize(remarks)
    header = "Lines outside the patients' rows"
    cells = make_cells([text.removesuffix("; ") for text in texts], indices)
    return [Field(header, "Description", cells, rows, is_remark=True)] if any(texts) else []


def _list_labels(text: str) -> set[str]:
    """The runs of words in `text` that could be an id or a name. A small number needs a word before it."""
    words = re.findall(r"[\w'/-]+", text)[:100]
    runs = {" ".join(words[start : start + size]) for size in (1, 2, 3) for start in range(len(words))}
    characters = {text[start : start + size] for size in (2, 3) for start in range(min(len(text), 100))}
    numbered = re.findall(r"(?i)(?:patient|pt|id|no|case|患者|编号)\W*(\d+)", text)
    labels = {run for run in runs if not re.fullmatch(r"\d{1,3}", run)}
    return labels | {run for run in characters if not run.isascii()} | set(numbered)


def report_marked_rows(sheet: Sheet, positions: np.ndarray) -> list[Note]:
    """Name the hidden and struck-out ones among the patients' rows, which are at `positions`."""
    rows = sheet.rows[positions]
    marked = [("hidden-row", rows[np.isin(rows, sheet.hidden_rows)], "Hidden in the workbook, and read")]
    if sheet.struck is not None:
        is_struck = sheet.struck[positions].any(axis=1)
        marked.append(("struck-row", rows[is_struck], "Struck-out cells are not read as results"))
    return [
        Note(code, "warning", f"{text}: row {format_list(numbers.tolist(), limit=30)}.", int(numbers[0]))
        for code, numbers, text in marked
        if len(numbers)
    ]
