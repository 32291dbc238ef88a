from crc_core.intake import read_cohort
from crc_core.intake.readers.grid import NO_RESULT
from tests.intake.readers.workbooks import get_struck_positions, read_rows, read_sheet
from tests.intake.sheets import (
    CLEAN,
    assert_expected,
)


def test_excel_2003_xml():
    def cell(value):
        kind = "String" if isinstance(value, str) else "Number"
        return f'<Cell><Data ss:Type="{kind}">{value}</Data></Cell>' if value else "<Cell/>"

    rows = "".join("<Row>" + "".join(map(cell, row)) + "</Row>" for row in CLEAN)
    rows = rows.replace("<Row>", '<Row ss:Index="4">', 1)
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    text = f"""<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">
        <Worksheet ss:Name="List"><Table>{rows}</Table></Worksheet></Workbook>"""
    cohort = read_cohort(text.encode())
    assert_expected(cohort)
    assert cohort.sheet_rows[0] == 5


MARKUP = """<Workbook xmlns="{0}" xmlns:ss="{0}" xmlns:h="http://www.w3.org/TR/REC-html40">
    <Styles>
        <Style ss:ID="struck"><Font ss:StrikeThrough="1"/></Style>
        <Style ss:ID="child" ss:Parent="struck"><NumberFormat ss:Format="000"/></Style>
        <Style ss:ID="scaled"><NumberFormat ss:Format="#,##0,"/></Style>
    </Styles>
    <Worksheet ss:Name="List"><Table>
        <Row>
            <Cell><ss:Data ss:Type="String"><h:S>4</h:S><h:Font>7</h:Font></ss:Data></Cell>
            <Cell><ss:Data ss:Type="String">12<h:Sup>1</h:Sup></ss:Data></Cell>
            <Cell ss:StyleID="child"><Data ss:Type="Number">95</Data></Cell>
            <Cell ss:StyleID="scaled"><Data ss:Type="Number">1250</Data></Cell>
        </Row>
        <Row ss:Span="1"/>
        <Row ss:Hidden="1">
            <Cell><Data ss:Type="Number">4</Data><Comment><ss:Data>repeat was 180</ss:Data></Comment></Cell>
            <Cell ss:Formula="=RC[-1]/5"/>
            <Cell ss:Formula="=1/0"><Data ss:Type="Error">#DIV/0!</Data></Cell>
            <Cell ss:Formula="=1-1"><Data ss:Type="Number">0</Data></Cell>
        </Row>
    </Table></Worksheet></Workbook>""".format("urn:schemas-microsoft-com:office:spreadsheet").encode()


def test_markup():
    assert read_rows(MARKUP) == [["7", "12^1", "095", "1250"], ["4", NO_RESULT, "#DIV/0!", "0"]]
    sheet = read_sheet(MARKUP)
    assert get_struck_positions(sheet) == {(1, 3)}
    assert (sheet.hidden_rows, sheet.comments) == ([4], {(4, 1): "repeat was 180"})
