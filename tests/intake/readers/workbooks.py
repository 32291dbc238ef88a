"""A workbook with every kind of marked-up cell, and helpers that inspect a sheet.

`python -m tests.intake.readers.workbooks` regenerates the copies that LibreOffice saves in other formats.
"""

import io
import subprocess
import tempfile
from pathlib import Path

import xlsxwriter

from crc_core.intake.readers.files import open_file

READER_CASES = Path(__file__).parent.parent / "cases" / "readers"

# The stored number, its format and the expected text.
FORMATTED_NUMBERS = [
    (120, ".00", "120"),
    (250000, "0,", "250000"),
    (1250, "#,##0,", "1250"),
    (1250, '0.0,"K"', "1250"),
    (1250, '#,##0" µg/g"', "1250 µg/g"),
    (1.234, '0.0" g/dL"', "1.2340 g/dL"),
    (9.6, "0", "9.6"),
    (9.6, '"<"0', "<9.6"),
    (7, "000", "007"),
    (120, '"A-"0000', "A-0120"),
    (12345, "000-000", "012-345"),
    (0.425, "0%", "42.5%"),
    (120, '0"000"', "120"),
    (120, '"0."0', "120"),
    (120, '0"."0', "120"),
    (120, "0.00E+00", "120"),
    (120.5, "# ?/?", "120.5"),
    (120, ";;;", "120"),
    (120, '[<10]"Negative";"Positive"', "120"),
    (1250, '[>400]">400";0', "1250"),
    (2, '[=1]"M";[=2]"F"', "F"),
    (-3, "0;(0)", "-3"),
    (46090, "dd/mm/yyyy", "2026-03-09"),
]


def make_markup_workbook():
    """Column A has the formatted numbers, and column B one kind of markup in each row."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Data")
        sheet.set_column(0, 1, 20)
        struck, superscript = book.add_format({"font_strikeout": True}), book.add_format({"font_script": 1})
        for row, (number, code, _) in enumerate(FORMATTED_NUMBERS):
            sheet.write(row, 0, number, book.add_format({"num_format": code}))
        sheet.write_rich_string("B1", struck, "4", "7")
        sheet.write("B2", 95, struck)
        sheet.write("B3", "withdrawn", struck)
        sheet.write_rich_string("B4", "10", superscript, "9", "/L")
        sheet.write_rich_string("B5", "12", superscript, "1")
        sheet.write("B6", 4)
        sheet.write_comment("B6", "repeat was 180")
        sheet.write("B7", 120)
        sheet.set_row(6, options={"hidden": True})
        sheet.write_formula("B8", "=1/0", value="#DIV/0!")
        sheet.write_formula("B9", "=B7/5", value=24)
        sheet.write_formula("B10", "=B7*0", value=0)
        sheet.write_formula("B11", '=IF(B7>0,"",1)', value="")
        sheet.write_rich_string("B12", "1", struck, "0", "20")
    return content.getvalue()


def get_texts(sheet):
    """The text of each non-empty cell, by row and column number."""
    return {
        (row, column): text
        for index, row in enumerate(sheet.rows.tolist())
        for column, text in zip(sheet.columns.tolist(), sheet.cells[index].to_strings(), strict=True)
        if text
    }


def get_struck_positions(sheet):
    rows, columns = ([], []) if sheet.struck is None else sheet.struck.nonzero()
    return {(sheet.rows[row], sheet.columns[column]) for row, column in zip(rows, columns, strict=True)}


def read_sheet(source, **options):
    return open_file(source, **options).sheets[0]


def read_rows(source, **options):
    sheet = read_sheet(source, **options)
    return [sheet.cells[index].to_strings() for index in range(len(sheet.rows))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "markup.xlsx"
        path.write_bytes(make_markup_workbook())
        for target in ("xlsx", "xls", "ods", "html"):
            subprocess.run(
                ["soffice", "--headless", "--convert-to", target, "--outdir", READER_CASES, path], check=True
            )
