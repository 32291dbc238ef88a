import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake import read_cohort
from crc_core.intake.readers.grid import NO_RESULT
from tests.intake.readers.workbooks import (
    FORMATTED_NUMBERS,
    READER_CASES,
    get_struck_positions,
    get_texts,
    read_rows,
    read_sheet,
)
from tests.intake.sheets import (
    PATIENTS,
    assert_expected,
)


def test_html_saved_as_xls():
    rows = "".join("<tr>" + "".join(f"<td>{cell or '&nbsp;'}" for cell in row) for row in PATIENTS)
    rows = rows.replace("<td>5<", "<td><10<")
    page = f"""<html><head><meta charset="gb2312"><style>td {{ color: red }}</style></head><body>
        <table><tr><td>检验报告</td></tr></table>
        <table><tr><th rowspan=2>住院号<th rowspan=2>年龄<th rowspan=2>性别<th colspan=3>检验
        <tr><th>Hb<br>(g/L)<th>FIT (&micro;g/g)<th><b>CEA</b> (ng/mL){rows}</table>"""
    assert_expected(read_cohort(page.encode("gbk")))


STYLESHEET = """<style><!-- .gone, td.void { display: none } .font5 { text-decoration: line-through }
    @media print { .screen { display: none } } --></style>"""


def read_page(rows, footer=""):
    return read_sheet(f"<html>{STYLESHEET}<table>{rows}</table>{footer}".encode())


def test_stored_numbers_hidden_text_and_deletions():
    assert [row[2] for row in read_rows(READER_CASES / "html_xnum.xls")[1:]] == [
        "9.6",
        "120",
        "<10",
        "4",
        "7",
    ]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<td><span class=gone><b>0</b>0</span>4", "4"),
        ("<td><span hidden>1</span>4", "4"),
        ("<td><span style='VISIBILITY: hidden'>1</span>4", "4"),
        ("<td class=void>key<td>4", "4"),
        ("<td><span class=screen>4</span>", "4"),
        ("<td><font class=font5>4</font>7", "7"),
        ("<td><s>4</s>7<!-- 9 --><script>8</script>", "7"),
        ("<td>12<sup>1</sup>", "12^1"),
        ("<td>10<span style='vertical-align:super'>9</span>/L", "10^9/L"),
        ("<td><p>1</p>2", "1 2"),
        ('<td x:num="1250">1.250 µg/g', "1250 µg/g"),
        ('<td x:num="7">007', "007"),
        ('<td x:num="47"><s>4</s>7', "7"),
        ('<td sdval="9.6">10', "9.6"),
        ('<td x:num x:fmla="=A1/5">', NO_RESULT),
    ],
)
def test_cell_text(cell, expected):
    sheet = read_page(f"<tr>{cell}<td>next")
    assert (get_texts(sheet), sheet.struck) == ({(1, 1): expected, (1, 2): "next"}, None)


def test_struck_cells_and_hidden_rows_keep_their_values():
    sheet = read_page('<tr class=font5><td x:num="95">95<tr class=gone><td>120<tr><td><s>4<td>5')
    assert get_texts(sheet) == {(1, 1): "95", (2, 1): "120", (3, 1): "4", (3, 2): "5"}
    assert (get_struck_positions(sheet), sheet.hidden_rows) == ({(1, 1), (3, 1)}, [2])


def test_comments_stay_out_of_the_cell():
    link = '<a class=msocomanch href="#_msocom_1">[1]</a>'
    footer = "<div id=_com_1 class=msocomtxt><a class=msocomoff>[1]</a><div>repeat was 180</div></div>"
    sheet = read_page(f'<tr><td>4{link}<td title="haemolysed">5', footer)
    assert get_texts(sheet) == {(1, 1): "4", (1, 2): "5"}
    assert sheet.comments == {(1, 1): "repeat was 180", (1, 2): "haemolysed"}


def test_page_saved_by_libreoffice():
    """LibreOffice omits the hidden row 7, and the markup of runs."""
    sheet = read_sheet(READER_CASES / "markup.html")
    expected = [text for row, (*_, text) in enumerate(FORMATTED_NUMBERS, 1) if row != 7]
    assert sheet.cells[:, 0].to_strings() == expected
    assert (get_struck_positions(sheet), sheet.comments) == ({(2, 2), (3, 2)}, {(6, 2): "repeat was 180"})


@given(st.lists(st.lists(st.text("a1<>&\"'血", min_size=1), min_size=2, max_size=2), min_size=1))
def test_round_trip(rows):
    assert read_rows(pd.DataFrame(rows).to_html(index=False, header=False).encode(), encoding="utf-8") == rows
