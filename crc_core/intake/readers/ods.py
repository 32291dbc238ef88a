"""OpenDocument spreadsheets (.ods), read with ElementTree."""

import io
import re
from bisect import bisect_left
from collections.abc import Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from crc_core.intake.readers.archives import read_member
from crc_core.intake.readers.builder import SheetBuilder, report_progress
from crc_core.intake.readers.errors import DAMAGED_MESSAGE, EXPANSION_MESSAGE, translate_library_errors
from crc_core.intake.readers.grid import MAX_CELLS, NO_RESULT, CellValue, Sheet
from crc_core.intake.readers.number_formats import apply_displayed_text, apply_number_format
from crc_core.intake.readers.rich_text import PLAIN_FONT, Font, Run, apply_font, join_runs
from crc_core.intake.readers.xml_parsing import get_count, iterate_elements, parse_float
from crc_core.notes import InputError, Progress

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_WHITESPACE_TAGS = (_TEXT + "s", _TEXT + "tab", _TEXT + "line-break")
_MAX_NESTING_DEPTH = 50


def read_ods(archive: ZipFile, on_progress: Progress | None = None) -> Iterator[Sheet]:
    styles = _Styles()
    if named_styles := read_member(archive, "styles.xml"):
        for element in iterate_elements(io.BytesIO(named_styles)):
            if element.tag == _STYLE + "style":
                styles.add_style(element)
    with translate_library_errors():
        size, stream = archive.getinfo("content.xml").file_size, archive.open("content.xml")
    # One element can ask for billions of repeated cells, so their number is bounded by the size of the XML.
    table, row_count = _Table(styles, cell_budget=min(MAX_CELLS, 500_000 + size // 8)), 0
    for element in iterate_elements(stream):
        if element.tag == _TABLE + "table-row":
            table.add_row(element)
            element.clear()
            row_count += 1
            report_progress(on_progress, row_count, stream.tell(), size)
        elif element.tag == _TABLE + "table-column":
            table.add_column(element)
        elif element.tag == _STYLE + "style":
            styles.add_style(element)
        elif element.tag == _TABLE + "table":
            table.builder.name = element.get(_TABLE + "name", "")
            table.builder.hidden = element.get(_TABLE + "style-name") in styles.hidden_tables
            yield table.builder.build()
            table = _Table(styles, table.cell_budget)
            element.clear()


class _Styles:
    def __init__(self) -> None:
        self.hidden_tables: set[str] = set()
        self._parents: dict[str, str] = {}
        self._font_properties: dict[str, dict[str, bool]] = {}

    def add_style(self, style: Element) -> None:
        name, font_properties = style.get(_STYLE + "name", ""), {}
        for properties in style:
            if properties.get(_TABLE + "display") == "false":
                self.hidden_tables.add(name)
            # LibreOffice writes either of these attributes without the other.
            line_through = {properties.get(f"{_STYLE}text-line-through-{key}") for key in ("style", "type")}
            if line_through != {None}:
                font_properties["is_struck"] = "none" not in line_through
            if position := properties.get(_STYLE + "text-position"):
                font_properties["is_superscript"] = bool(re.match(r"super|\+?0*[1-9]", position))
        self._font_properties[name] = font_properties
        self._parents[name] = style.get(_STYLE + "parent-style-name", "")

    def get_font(self, name: str, inherited: Font = PLAIN_FONT) -> Font:
        """`inherited` with the properties that the style `name` and its ancestors set."""
        properties: dict[str, bool] = {}
        for _ in range(_MAX_NESTING_DEPTH):
            if name not in self._parents:
                break
            properties, name = self._font_properties[name] | properties, self._parents[name]
        return inherited._replace(**properties) if properties else inherited


class _Table:
    def __init__(self, styles: _Styles, cell_budget: int) -> None:
        self.builder, self.cell_budget = SheetBuilder(), cell_budget
        self._styles, self._row = styles, 1
        self._last_columns, self._column_styles = [0], [""]

    def add_column(self, element: Element) -> None:
        count = get_count(element, _TABLE + "number-columns-repeated", 1)
        self._last_columns.append(self._last_columns[-1] + count)
        self._column_styles.append(element.get(_TABLE + "default-cell-style-name", ""))

    def add_row(self, element: Element) -> None:
        first_row, column, cell_count = self._row, 1, len(self.builder)
        self._row += get_count(element, _TABLE + "number-rows-repeated", 1)
        rows = range(first_row, self._row)
        for cell in element:
            columns = range(column, column + get_count(cell, _TABLE + "number-columns-repeated", 1))
            if cell.tag == _TABLE + "table-cell":
                self._add_cell(cell, rows, columns, element.get(_TABLE + "default-cell-style-name"))
            column = columns.stop
        if len(self.builder) > cell_count and element.get(_TABLE + "visibility", "visible") != "visible":
            self.builder.hidden_rows.update(rows)

    def _add_cell(self, cell: Element, rows: range, columns: range, row_style: str | None) -> None:
        for annotation in cell.iter(_OFFICE + "annotation"):
            text = "".join(text for text, _ in self._read_paragraphs(annotation, PLAIN_FONT))
            self.builder.add_comment(rows.start, columns.start, text)
        plain_value = _convert_value(cell, self._read_paragraphs(cell, PLAIN_FONT), PLAIN_FONT)
        if plain_value[0] == "":
            return
        self.cell_budget -= max(len(rows), 1) * len(columns)
        if self.cell_budget < 0:
            raise InputError(EXPANSION_MESSAGE)
        height = get_count(cell, _TABLE + "number-rows-spanned", 1)
        width = get_count(cell, _TABLE + "number-columns-spanned", 1)
        for column in columns:
            style = cell.get(_TABLE + "style-name") or row_style or self._get_column_style(column)
            font = self._styles.get_font(style)
            value, is_struck = plain_value
            if font != PLAIN_FONT:
                value, is_struck = _convert_value(cell, self._read_paragraphs(cell, font), font)
            for row in rows:
                self.builder.add_cell(row, column, value, is_struck)
                self.builder.add_span(row, column, height, width)

    def _get_column_style(self, column: int) -> str:
        index = bisect_left(self._last_columns, column)
        return self._column_styles[index] if index < len(self._column_styles) else ""

    def _read_paragraphs(self, element: Element, font: Font) -> list[Run]:
        runs: list[Run] = []
        for paragraph in element.findall(_TEXT + "p"):
            runs.append((" ", PLAIN_FONT))
            is_plain = not len(paragraph) and not paragraph.attrib
            runs += [(paragraph.text or "", font)] if is_plain else self._read_runs(paragraph, font)
        return runs[1:]

    def _read_runs(self, element: Element, inherited: Font, depth: int = 0) -> Iterator[Run]:
        if depth > _MAX_NESTING_DEPTH:
            raise InputError(DAMAGED_MESSAGE)
        font = self._styles.get_font(element.get(_TEXT + "style-name", ""), inherited)
        yield " " if element.tag in _WHITESPACE_TAGS else element.text or "", font
        for child in element:
            if child.tag != _OFFICE + "annotation":
                yield from self._read_runs(child, font, depth + 1)
            yield child.tail or "", font


def _convert_value(cell: Element, runs: list[Run], font: Font) -> tuple[CellValue, bool]:
    """The value, and whether the whole cell is struck out. `runs` is the displayed text."""
    value_type = cell.get(_OFFICE + "value-type")
    displayed = "".join(text for text, _ in runs)
    value: CellValue
    if value_type in ("float", "percentage", "currency"):
        number = parse_float(cell.get(_OFFICE + "value"))
        if number is None:
            value = NO_RESULT if _TABLE + "formula" in cell.attrib else displayed
        elif value_type == "percentage" and "%" not in displayed:
            value = apply_number_format(number, "0%")
        else:
            value = number if value_type == "currency" else apply_displayed_text(number, displayed)
    elif value_type == "date":
        value = cell.get(_OFFICE + "date-value", displayed)
    elif value_type == "boolean":
        value = cell.get(_OFFICE + "boolean-value", displayed).upper()
    elif displayed:
        return join_runs(runs)
    else:
        # LibreOffice writes an empty paragraph for a formula whose result is the empty string.
        is_uncalculated = _TABLE + "formula" in cell.attrib and not value_type and not runs
        value = cell.get(_OFFICE + "string-value", NO_RESULT if is_uncalculated else "")
    return apply_font(value, font)
