import pytest

from crc_core.intake import open_file
from crc_core.notes import Question
from tests.intake.readers.workbooks import READER_CASES, read_rows, read_sheet
from tests.intake.sheets import (
    as_csv,
    as_xlsx,
)

ROWS = [["ID", "FIT (µg/g)"], ["A", "3"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_detected_encoding_is_reported(encoding):
    content = as_csv(ROWS, encoding=encoding)
    assert (open_file(content).encoding, read_rows(content)) == (encoding, ROWS)


def test_binary_format_has_no_encoding():
    assert open_file(as_xlsx(ROWS)).encoding == ""


@pytest.mark.parametrize(("encoding", "note"), [("utf-8", "5 µg"), ("cp1252", "café"), ("gbk", "便血三个月")])
def test_first_non_ascii_character_may_come_late(encoding, note):
    sheet = read_sheet(b"ID,Note\n" + b"A,none\n" * 100_000 + f"B,{note}\n".encode(encoding))
    assert sheet.cells[-1].to_strings() == ["B", note]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (as_csv(ROWS, encoding="cp1252"), "utf-8"),
        (as_csv(ROWS), "klingon"),
        (as_csv(ROWS), "hex"),
        (b"ID,Note\n" + "A,5 µg\n".encode() * 100_000 + b"B,5 \xb5g\n", None),
    ],
    ids=["wrong", "unknown", "not text", "mixed"],
)
def test_undecodable_text_raises_a_question(content, encoding):
    with pytest.raises(Question) as raised:
        open_file(content, encoding)
    assert raised.value.argument == "encoding" and "--" not in raised.value.text
    assert "--encoding" in raised.value.option and "cp1251" in raised.value.choices


TABLE = "<table><tr><td>Город</table>"
NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
DECLARATIONS = {
    "html": f'<html><meta charset="windows-1251">{TABLE}',
    "mime": f"From: <Browser>\nMIME-Version: 1.0\nContent-Type: text/html; charset=cp1251\n\n{TABLE}",
    "xml": f"""<?xml version="1.0" encoding="windows-1251"?><Workbook xmlns="{NAMESPACE}">
        <Worksheet><Table><Row><Cell><Data>Город</Data></Cell></Row></Table></Worksheet></Workbook>""",
}


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_declared_charset_is_used(kind):
    content = DECLARATIONS[kind].encode("cp1251")
    assert (open_file(content).encoding, read_rows(content)) == ("cp1251", [["Город"]])


def test_html_in_big5():
    assert read_rows(READER_CASES / "html_big5.xls")[0] == ["ID", "年齡", "性別", "FIT (ug/g)"]
