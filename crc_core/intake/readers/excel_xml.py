"""The format that Excel calls XML Spreadsheet 2003, read with ElementTree."""

import io
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from crc_core.intake.readers.builder import SheetBuilder, report_progress
from crc_core.intake.readers.errors import DAMAGED_MESSAGE
from crc_core.intake.readers.grid import MAX_COLUMNS, NO_RESULT, CellValue, Sheet
from crc_core.intake.readers.number_formats import apply_number_format
from crc_core.intake.readers.rich_text import PLAIN_FONT, Font, Run, apply_font, join_runs
from crc_core.intake.readers.xml_parsing import get_count, iterate_elements, parse_float
from crc_core.notes import InputError, Progress

_EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}"
_NAMED_FORMATS = (
    {"Percent": "0%", "Yes/No": '"Yes";"Yes";"No"', "True/False": '"TRUE";"TRUE";"FALSE"'}
    | dict.fromkeys(["General Number", "Fixed", "Standard", "Scientific", "Currency", "Euro Currency"], "")
    | dict.fromkeys(["General Date", "Long Date", "Medium Date", "Short Date"], "yyyy-mm-dd")
    | dict.fromkeys(["Long Time", "Medium Time", "Short Time"], "h:mm")
    | {"On/Off": ""}
)
_MAX_NESTING_DEPTH = 50


class _Style(NamedTuple):
    number_format: str = ""
    font: Font = PLAIN_FONT


def read_excel_xml(text: str, on_progress: Progress | None = None) -> Iterator[Sheet]:
    styles: dict[str | None, _Style] = {}
    column_styles: dict[int, str | None] = {}
    builder, row, column, row_count = SheetBuilder(), 0, 0, 0
    stream = io.StringIO(text)
    for element in iterate_elements(stream):
        if element.tag == _EXCEL + "Style":
            parent = styles.get(element.get(_EXCEL + "Parent"), _Style())
            styles[element.get(_EXCEL + "ID", "")] = _parse_style(element, parent)
        elif element.tag == _EXCEL + "Column":
            first = get_count(element, _EXCEL + "Index", column + 1)
            column = first + get_count(element, _EXCEL + "Span", 0)
            columns = range(first, min(column, MAX_COLUMNS) + 1)
            column_styles |= dict.fromkeys(columns, element.get(_EXCEL + "StyleID"))
        elif element.tag == _EXCEL + "Row":
            row = get_count(element, _EXCEL + "Index", row + 1)
            _add_row(builder, row, element, styles, column_styles)
            row += get_count(element, _EXCEL + "Span", 0)
            element.clear()
            row_count += 1
            report_progress(on_progress, row_count, stream.tell(), len(text))
        elif element.tag == _EXCEL + "Worksheet":
            builder.name = element.get(_EXCEL + "Name", "")
            builder.hidden = element.findtext("{*}WorksheetOptions/{*}Visible", "").endswith("Hidden")
            yield builder.build()
            builder, row, column, column_styles = SheetBuilder(), 0, 0, {}


def _parse_style(element: Element, parent: _Style) -> _Style:
    number_format, font = parent
    if (entry := element.find(_EXCEL + "NumberFormat")) is not None:
        code = entry.get(_EXCEL + "Format", "")
        number_format = _NAMED_FORMATS.get(code, code)
    if (entry := element.find(_EXCEL + "Font")) is not None:
        font = Font(
            entry.get(_EXCEL + "StrikeThrough") == "1", entry.get(_EXCEL + "VerticalAlign") == "Superscript"
        )
    return _Style(number_format, font)


def _add_row(
    builder: SheetBuilder,
    row: int,
    element: Element,
    styles: dict[str | None, _Style],
    column_styles: dict[int, str | None],
) -> None:
    if element.get(_EXCEL + "Hidden") == "1":
        builder.hidden_rows.add(row)
    column = 0
    for cell in element.findall(_EXCEL + "Cell"):
        column = get_count(cell, _EXCEL + "Index", column + 1)
        style_id = (
            cell.get(_EXCEL + "StyleID") or element.get(_EXCEL + "StyleID") or column_styles.get(column)
        )
        value, is_struck = _convert_value(cell, styles.get(style_id, _Style()))
        height, width = (get_count(cell, _EXCEL + name, 0) + 1 for name in ("MergeDown", "MergeAcross"))
        if value != "":
            builder.add_cell(row, column, value, is_struck)
            builder.add_span(row, column, height, width)
        if (comment := cell.find(_EXCEL + "Comment")) is not None:
            builder.add_comment(row, column, "".join(comment.itertext()))
        column += width - 1


def _convert_value(cell: Element, style: _Style) -> tuple[CellValue, bool]:
    """The value, and whether the whole cell is struck out."""
    data = cell.find(_EXCEL + "Data")
    text = "" if data is None else "".join(data.itertext())
    value_type = None if data is None else data.get(_EXCEL + "Type")
    if data is None or not text.strip():
        return NO_RESULT if _EXCEL + "Formula" in cell.attrib and value_type != "String" else "", False
    if len(data):
        return join_runs(_read_runs(data, style.font))
    value: CellValue = text
    if value_type == "Number" and (number := parse_float(text)) is not None:
        value = apply_number_format(number, style.number_format)
    elif value_type == "Boolean":
        value = {"1": "TRUE", "0": "FALSE"}.get(text.strip(), text)
    return apply_font(value, style.font)


def _read_runs(element: Element, inherited: Font, depth: int = 0) -> Iterator[Run]:
    """The runs of rich text, which is marked up with HTML elements."""
    if depth > _MAX_NESTING_DEPTH:
        raise InputError(DAMAGED_MESSAGE)
    tag = element.tag.rpartition("}")[2].lower()
    font = Font(inherited.is_struck or tag == "s", inherited.is_superscript or tag == "sup")
    yield element.text or "", font
    for child in element:
        yield from _read_runs(child, font, depth + 1)
        yield child.tail or "", font
