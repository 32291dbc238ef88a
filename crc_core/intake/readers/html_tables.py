"""HTML tables, which laboratory systems save under the name .xls, read with the standard library's parser."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from crc_core.intake.readers.builder import SheetBuilder
from crc_core.intake.readers.grid import NO_RESULT, CellValue, Sheet, check_size
from crc_core.intake.readers.html_styles import Style, Stylesheet
from crc_core.intake.readers.number_formats import apply_displayed_text
from crc_core.intake.readers.rich_text import PLAIN_FONT, Run, apply_font, is_partly_marked, join_runs
from crc_core.intake.readers.xml_parsing import parse_float
from crc_core.notes import Progress

_CHUNK_LENGTH = 2**18
_MAX_SPAN = 1000
_MAX_NESTING_DEPTH = 500
_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_BREAK_TAGS = {"br", "p", "div", "li"}
_ROW_GROUP_TAGS = {"thead", "tbody", "tfoot"}
# End tags are optional, so each of these elements also ends every open element below its parent.
_PARENT_TAGS = {
    **dict.fromkeys(("td", "th"), frozenset({"tr", "table", *_ROW_GROUP_TAGS})),
    "tr": frozenset({"table", *_ROW_GROUP_TAGS}),
    **dict.fromkeys(_ROW_GROUP_TAGS, frozenset({"table"})),
}
# Excel links a cell to a comment at the end of the page: <a href="#_msocom_1">, then <div id="_com_1">.
_COMMENT_LINK = re.compile(r"#_mso(com_\d+)")


def read_html(text: str, on_progress: Progress | None = None) -> Iterator[Sheet]:
    parser = _TableParser()
    for start in range(0, len(text), _CHUNK_LENGTH):
        if on_progress and start:
            on_progress(start, len(text), "Reading the file")
        parser.feed(text[start : start + _CHUNK_LENGTH])
    parser.close()
    for table in parser.tables:
        for (row, column), parts in table.comments.items():
            table.builder.add_comment(row, column, " ".join("".join(parts).split()))
        yield table.builder.build()


@dataclass
class _Cell:
    row: int
    column: int
    height: int
    width: int
    attributes: dict[str, str]
    runs: list[Run] = field(default_factory=list)

    def get_value(self) -> tuple[CellValue, bool]:
        """The value, and whether the whole cell is struck out."""
        text, is_struck = join_runs(self.runs)
        text = " ".join(text.split())
        # Excel and LibreOffice store the number in an attribute where the text is rounded or localized.
        number = parse_float(self.attributes.get("x:num") or self.attributes.get("sdval"))
        if number is not None and not is_partly_marked(self.runs):
            font = next((font for part, font in self.runs if part.strip()), PLAIN_FONT)
            return apply_font(apply_displayed_text(number, text.removeprefix("^")), font)
        is_uncalculated = not text and "x:fmla" in self.attributes and "x:str" not in self.attributes
        return NO_RESULT if is_uncalculated else text, is_struck


class _Table:
    def __init__(self, name: str, is_hidden: bool) -> None:
        self.builder = SheetBuilder(name, is_hidden)
        self.comments: dict[tuple[int, int], list[str]] = {}
        self._row = self._column = 0
        self._last_spanned_rows: dict[int, int] = {}

    def start_row(self, is_hidden: bool) -> None:
        self._row, self._column = self._row + 1, 0
        if is_hidden:
            self.builder.hidden_rows.add(self._row)

    def start_cell(self, attributes: dict[str, str]) -> _Cell:
        self._row, column = max(self._row, 1), self._column + 1
        while self._last_spanned_rows.get(column, 0) >= self._row:
            column += 1
        height, width = (_parse_span(attributes.get(name, "")) for name in ("rowspan", "colspan"))
        if height > 1:
            self._last_spanned_rows |= dict.fromkeys(range(column, column + width), self._row + height - 1)
        check_size(len(self.builder) + len(self._last_spanned_rows) * self._row)
        self._column = column + width - 1
        return _Cell(self._row, column, height, width, attributes)

    def end_cell(self, cell: _Cell) -> None:
        value, is_struck = cell.get_value()
        if value != "":
            self.builder.add_cell(cell.row, cell.column, value, is_struck)
            self.builder.add_span(cell.row, cell.column, cell.height, cell.width)


class _OpenElement(NamedTuple):
    """An element on the parser's stack. Its text goes to `comment` if that is set, or else to `cell`."""

    tag: str = ""
    style: Style = Style()
    table: _Table | None = None
    cell: _Cell | None = None
    comment: list[str] | None = None


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tables: list[_Table] = []
        self._stack = [_OpenElement()]
        self._stylesheet = Stylesheet()
        self._css_parts: list[str] = []
        self._linked_comments: dict[str, list[str]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _PARENT_TAGS and self._stack[-1].table:
            while self._stack[-1].tag not in _PARENT_TAGS[tag]:
                self._pop_element()
        elif tag in ("p", "li") and self._stack[-1].tag == tag:
            self._pop_element()
        if tag in _BREAK_TAGS:
            self.handle_data(" ")
        is_structural = tag == "table" or (tag in _PARENT_TAGS and self._stack[-1].table)
        if tag not in _VOID_TAGS and (is_structural or len(self._stack) < _MAX_NESTING_DEPTH):
            self._stack.append(self._open_element(tag, {name: value or "" for name, value in attrs}))

    def _open_element(self, tag: str, attributes: dict[str, str]) -> _OpenElement:
        _, parent_style, table, cell, comment = self._stack[-1]
        style = self._stylesheet.compute_style(tag, attributes, parent_style)
        is_hidden = style.is_removed or style.is_invisible
        # A hidden table or row may hold patients, so it is kept and marked, as in a workbook.
        if tag == "table":
            self.tables.append(_Table(f"Table {len(self.tables) + 1}", is_hidden))
            return _OpenElement(tag, Style(style.font), self.tables[-1])
        if table and tag == "tr":
            table.start_row(is_hidden)
            return _OpenElement(tag, Style(style.font), table)
        if table and tag in ("td", "th"):
            cell = None if style.is_removed else table.start_cell(attributes)
            cell = None if style.is_invisible else cell
        if table and cell:
            position = cell.row, cell.column
            if link := _COMMENT_LINK.search(attributes.get("href", "")):
                table.comments[position] = self._linked_comments.setdefault("_" + link[1], [])
            elif tag == "comment":
                comment = table.comments.setdefault(position, [])
            elif title := attributes.get("title"):
                table.comments.setdefault(position, []).append(title + " ")
        if attributes.get("class", "").startswith(("msocomanch", "msocomoff", "msocomhide")):
            comment = []  # The link's text, such as [1], is discarded.
        return _OpenElement(
            tag, style, table, cell, self._linked_comments.get(attributes.get("id", ""), comment)
        )

    def handle_endtag(self, tag: str) -> None:
        if tag == "style":
            self._stylesheet.add_rules("".join(self._css_parts))
            self._css_parts = []
        # An end tag does not reach beyond its cell or, if it is structural, beyond its table.
        boundaries = ("table",) if tag == "table" or tag in _PARENT_TAGS else ("table", "td", "th")
        for index in range(len(self._stack) - 1, 0, -1):
            if self._stack[index].tag == tag:
                while len(self._stack) > index:
                    self._pop_element()
                break
            if self._stack[index].tag in boundaries:
                break
        if tag in _BREAK_TAGS:
            self.handle_data(" ")

    def handle_data(self, data: str) -> None:
        element = self._stack[-1]
        if self.cdata_elem == "style":
            self._css_parts.append(data)
        elif self.cdata_elem == "script":
            return
        elif element.comment is not None:
            element.comment.append(data)
        elif element.cell and not (element.style.is_removed or element.style.is_invisible):
            element.cell.runs.append((data, element.style.font))

    def close(self) -> None:
        super().close()
        while len(self._stack) > 1:
            self._pop_element()

    def _pop_element(self) -> None:
        element = self._stack.pop()
        if element.tag in ("td", "th") and element.table and element.cell:
            element.table.end_cell(element.cell)


def _parse_span(text: str) -> int:
    return min(max(int(text), 1), _MAX_SPAN) if text.isdecimal() and len(text) < 10 else 1
