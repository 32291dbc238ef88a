"""Six invented patients, and ways to save a table."""

import csv
import io
import zipfile
from pathlib import Path

import pandas as pd
import xlsxwriter

from crc_core.intake import read_cohort

CASES = Path(__file__).parent / "cases"
HEADER = ["Patient ID", "Age", "Sex", "Hb (g/L)", "FIT (µg/g)", "CEA (ng/mL)"]
PATIENTS = [
    ["007", 64, "M", 118, 85, 6.2],
    ["0120", 52, "F", 134, 2, 1.1],
    ["1E5", 71, "F", 102, 400, 14.5],
    ["0345", 45, "M", 151, 5, None],
    ["0346", 58, "M", 146, 12.5, 2.4],
    ["0399", 80, "F", 125, 2, 3.0],
]
CLEAN = [HEADER, *PATIENTS]


def assert_expected(cohort):
    expected = pd.read_csv(CASES / "expected.csv", dtype={"patient_id": str})
    table = cohort.table().iloc[:, : len(expected.columns)].astype({"sex": str})
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)


def as_csv(rows, delimiter=",", encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(rows, merged=(), options=None, hidden=(), **other_sheets):
    """A cell given as a pair is a value and its number format."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, **(options or {})}) as book:
        for name, cells in {**other_sheets, "Data": rows}.items():
            sheet = book.add_worksheet(name)
            for block in merged if name == "Data" else ():
                sheet.merge_range(block, "")
            for down, row in enumerate(cells):
                for across, cell in enumerate(row):
                    value, code = cell if isinstance(cell, tuple) else (cell, None)
                    sheet.write(down, across, value, code and book.add_format({"num_format": code}))
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return content.getvalue()


def rewritten(workbook, change):
    """The zip with `change(name, text)` applied to each of its parts."""
    content = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name).decode()))
    return content.getvalue()


def read_column(header, cells, **corrections):
    """The cohort of a sheet with this one column beside the ids. Row 2 holds the first cell."""
    return read_cohort(
        as_csv([["ID", header], *([f"P{n}", cell] for n, cell in enumerate(cells))]), **corrections
    )


def values(cohort, name=None):
    column = cohort.values.iloc[:, 1] if name is None else cohort.values[name]
    return [None if pd.isna(value) else value for value in column]


def places(cohort, *codes):
    return sorted((note.row, note.column) for note in cohort.notes if note.code in codes)


def left_out(cohort):
    return {column.header for column in cohort.columns if column.reason}
