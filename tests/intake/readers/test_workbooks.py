import io
import zipfile

import pytest

from crc_core.intake import open_file, read_cohort
from crc_core.intake.readers.grid import NO_RESULT
from crc_core.notes import InputError
from tests.intake.readers.workbooks import (
    FORMATTED_NUMBERS,
    READER_CASES,
    get_struck_positions,
    get_texts,
    read_rows,
    read_sheet,
)
from tests.intake.sheets import (
    CASES,
    assert_expected,
    values,
)


@pytest.mark.parametrize("name", ["formats.xls", "formats.ods", "formats.xlsx"])
def test_workbooks_saved_by_libreoffice(name):
    """Each has a hidden sheet, merged headers, ids in the format 000, dates, and a percentage."""
    cohort = read_cohort(CASES / name)
    assert_expected(cohort)
    assert values(cohort, "hematocrit") == [42.5] * 6
    assert values(cohort, "Urine WBC") == [3] * 6


@pytest.mark.parametrize("name", ["markup.xlsx", "markup.xls", "markup.ods"])
def test_markup_saved_by_libreoffice(name):
    sheet = read_sheet(READER_CASES / name)
    texts = get_texts(sheet)
    assert [texts[row, 1] for row in range(1, len(FORMATTED_NUMBERS) + 1)] == [
        text for *_, text in FORMATTED_NUMBERS
    ]
    expected = ["7", "95", "withdrawn", "10^9/L", "12^1", "4", "120", "#DIV/0!", "24", "0", None, "120"]
    assert [texts.get((row, 2)) for row in range(1, 13)] == expected
    assert get_struck_positions(sheet) == {(2, 2), (3, 2)}
    assert (sheet.hidden_rows, sheet.comments) == ([7], {(6, 2): "repeat was 180"})


def test_ods_value_does_not_depend_on_the_locale():
    assert [row[2] for row in read_rows(READER_CASES / "locale_display.ods")[1:]] == [
        "1250 µg/g",
        "4 µg/g",
        "35 µg/g",
    ]


def test_ods_formula_without_a_result():
    cell = '<table:table-cell table:formula="of:=1+1"/>'
    content = io.BytesIO()
    with (
        zipfile.ZipFile(READER_CASES / "locale_display.ods") as source,
        zipfile.ZipFile(content, "w") as target,
    ):
        target.writestr("mimetype", source.read("mimetype"))
        xml = source.read("content.xml").decode()
        target.writestr("content.xml", xml.replace("<table:table-cell ", cell + "<table:table-cell ", 1))
    assert read_rows(content.getvalue())[0][0] == NO_RESULT


def test_xls_that_xlrd_rejects_is_not_called_damaged():
    with pytest.raises(InputError, match="Open it in Excel and save it again") as raised:
        open_file(READER_CASES / "sst_count.xls")
    assert "damaged" not in str(raised.value)


def test_xls_with_a_cyclic_sector_chain_is_refused():
    content = bytearray((READER_CASES / "markup.xls").read_bytes())
    table_offset = 512 * (1 + int.from_bytes(content[60:64], "little"))
    content[table_offset + 4 : table_offset + 8] = bytes(4)
    with pytest.raises(InputError, match="damaged"):
        open_file(content)
