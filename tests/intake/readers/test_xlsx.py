import datetime
import io
import re

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from crc_core.intake import open_file, read_cohort
from crc_core.intake.readers.grid import NO_RESULT
from tests.intake.readers.workbooks import (
    FORMATTED_NUMBERS,
    READER_CASES,
    get_struck_positions,
    get_texts,
    make_markup_workbook,
    read_rows,
    read_sheet,
)
from tests.intake.sheets import (
    CLEAN,
    as_xlsx,
    assert_expected,
    places,
    rewritten,
    values,
)


def edit_sheets(change):
    return lambda name, text: change(text) if "worksheets/sheet" in name else text


def convert_to_strict(_, text):
    text = text.replace(
        "schemas.openxmlformats.org/spreadsheetml/2006/main", "purl.oclc.org/ooxml/spreadsheetml/main"
    )
    return text.replace(
        "schemas.openxmlformats.org/officeDocument/2006/relationships",
        "purl.oclc.org/ooxml/officeDocument/relationships",
    )


DIALECTS = {
    "strict": convert_to_strict,
    "prefixes": edit_sheets(
        lambda text: re.sub(r"<(/?)(?=\w)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")
    ),
    "long prefixes": edit_sheets(
        lambda text: re.sub(r"<(/?)(?=\w)", r"<\1main:", text).replace("xmlns=", "xmlns:main=")
    ),
    "no references": edit_sheets(lambda text: re.sub(r' r="\w+"', "", text)),
    "single quotes": edit_sheets(lambda text: text.replace('"', "'")),
    "indented": edit_sheets(lambda text: text.replace("><", ">\n  <")),
    "wrong dimension": edit_sheets(lambda text: re.sub(r'ref="A1:\w+"', 'ref="A1"', text)),
    "absolute paths": lambda name, text: text.replace('Target="worksheets', 'Target="/xl/worksheets'),
    "invalid styles": lambda _, text: text.replace('<fills count="2">', "<fills><fill/>").replace(
        '<color theme="1"/>', '<color rgb="FFF"/>'
    ),
    "unknown sheet property": edit_sheets(
        lambda text: text.replace("<dimension", '<sheetPr synchVertical="1"/><dimension')
    ),
    "far entry": edit_sheets(
        lambda text: text.replace(
            "</sheetData>", '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
        )
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_ways_to_write_xlsx(dialect):
    assert_expected(read_cohort(rewritten(as_xlsx(CLEAN), DIALECTS[dialect])))


CELL = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**9), 10**9),
    st.floats(-1e9, 1e9).map(lambda number: round(number, 4)),
    st.text("ab<>&\"' é血=;#x", min_size=1).map(lambda text: f"t{text}t"),
    st.dates(datetime.date(1920, 1, 1), datetime.date(2090, 1, 1)),
)


@settings(max_examples=30)
@given(st.lists(st.lists(CELL, max_size=30), min_size=1, max_size=6), st.booleans())
def test_xlsx_cells_equal_those_of_openpyxl(rows, inline):
    rows = [["corner"], *rows]
    if inline:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(buffer := io.BytesIO())
    content = buffer.getvalue() if inline else as_xlsx(rows, options={"default_date_format": "d/m/yy"})
    sheet = open_file(content).sheets[0]
    ours = {
        (row, column): sheet.cells[down].to_strings()[across] or None
        for down, row in enumerate(sheet.rows)
        for across, column in enumerate(sheet.columns)
    }
    for row in openpyxl.load_workbook(io.BytesIO(content)).active.iter_rows():
        for cell in row:
            own = ours.get((cell.row, cell.column))
            if cell.data_type == "n" and cell.value is not None:
                assert float(own) == pytest.approx(cell.value)
            else:
                assert own == {"d": str(cell.value)[:10], "b": str(cell.value).upper()}.get(
                    cell.data_type, cell.value
                )


def test_number_formats_that_change_what_a_cell_shows():
    rows = [
        ["ID", "Haematocrit", "FIT (µg/g)", "Hb", "Sex", "Platelets (10^9/L)", "CEA (ng/mL)"],
        [
            (7, "000"),
            (0.425, "0%"),
            (10, '"<"0'),
            (11.8, '0.0" g/dL"'),
            (1, '[=1]"M";[=2]"F"'),
            (250, "0,"),
            (6.24, "0"),
        ],
        [
            (120, '"A-"0000'),
            (0.38, "0.0%"),
            (1250, "#,##0"),
            (13.4, '0.0" g/dL"'),
            (2, '[=1]"M";[=2]"F"'),
            (300, "d-mmm"),
            (46054, "d-mmm"),
        ],
    ]
    cohort = read_cohort(as_xlsx(rows))
    assert cohort.patient_ids.tolist() == ["007", "A-0120"]
    assert values(cohort, "hematocrit") == [42.5, 38] and values(cohort, "hemoglobin") == [118, 134]
    assert values(cohort, "fit") == [5, 1250] and values(cohort, "sex") == ["male", "female"]
    assert values(cohort, "platelets") == [250, 300] and values(cohort, "cea") == [6.24, None]
    assert "row 3" in next(note.text for note in cohort.notes if "Excel may have made" in note.text)


def test_errors_and_formulas_without_a_result_are_named():
    book = openpyxl.Workbook()
    for row in (["ID", "BMI"], [1, "=70/1.8^2"], [2, "#DIV/0!"], [3, 24]):
        book.active.append(row)
    book.save(content := io.BytesIO())
    cohort = read_cohort(content.getvalue())
    assert values(cohort, "bmi") == [None, None, 24]
    assert places(cohort, "unreadable") == [(2, "BMI"), (3, "BMI")]


def test_markup_as_written_by_xlsxwriter():
    texts = get_texts(read_sheet(make_markup_workbook()))
    assert [texts[row, 1] for row in range(1, len(FORMATTED_NUMBERS) + 1)] == [
        text for *_, text in FORMATTED_NUMBERS
    ]
    assert [texts[row, 2] for row in range(8, 12)] == ["#DIV/0!", "24", NO_RESULT, NO_RESULT]


def test_zero_is_a_result_once_the_workbook_is_calculated():
    content = rewritten(as_xlsx([["=1-1"]]), lambda _, text: text.replace(' fullCalcOnLoad="1"', ""))
    assert read_rows(content) == [["0"]]


@pytest.mark.parametrize("mode", ["auto", "manual"])
def test_every_cell_of_an_uncalculated_array_formula_has_no_result(mode):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_calc_mode(mode)
        sheet = book.add_worksheet()
        sheet.write_column("A1", [600, 0, 0])
        sheet.write_array_formula("B1:B2", "{=A1:A2/5}")
        sheet.write("B3", 0)
    assert read_rows(content.getvalue()) == [["600", NO_RESULT], ["0", NO_RESULT], ["0", "0"]]


def test_runs_of_inline_strings():
    struck, book = InlineFont(strike=True), openpyxl.Workbook()
    book.active.append([CellRichText(TextBlock(struck, "4"), "7"), CellRichText(TextBlock(struck, "95"))])
    book.save(content := io.BytesIO())
    sheet = read_sheet(content.getvalue())
    assert (get_texts(sheet), get_struck_positions(sheet)) == ({(1, 1): "7", (1, 2): "95"}, {(1, 2)})


def test_threaded_comment_loses_its_notice():
    notice = (
        "[Threaded comment]\n\nLearn more: https://go.microsoft.com/fwlink/?linkid=870924\n\nComment:\n    "
    )
    content = rewritten(
        make_markup_workbook(), lambda _, text: text.replace("repeat was", notice + "repeat was")
    )
    assert read_sheet(content).comments == {(6, 2): "repeat was 180"}


def test_backslashes_in_part_names():
    assert read_rows(READER_CASES / "backslash_parts.xlsx")[1] == ["007", "61", "M", "4", "141"]


def test_progress_increases_across_sheets():
    rows, calls = [[index, "x"] for index in range(2500)], []
    open_file(as_xlsx(rows, Other=rows), on_progress=lambda done, total, _: calls.append(done / total))
    assert len(calls) == 4 and calls == sorted(calls) and 0 < calls[0] < calls[-1] <= 1


def test_exception_from_the_callback_is_not_reported_as_damage():
    with pytest.raises(ZeroDivisionError):
        open_file(as_xlsx([[1]] * 1000), on_progress=lambda *_: 1 / 0)
