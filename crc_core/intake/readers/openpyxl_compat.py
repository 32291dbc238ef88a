"""Every use of openpyxl's internals.

`load_workbook(read_only=True)` exposes neither hidden rows, merged ranges, comments nor the text runs of
inline strings, and gives a cell's formula or its stored result but not both. The classes behind it do, in
one pass over the sheet. They are not public, which is one reason for the exact version in requirements.txt.

openpyxl also validates fills, colours and page settings more strictly than Excel, and rejects exports over
them. Those elements are never passed to it.
"""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile, ZipInfo

from openpyxl.comments.comment_sheet import CommentSheet
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet._reader import FORMULA_TAG, MERGE_TAG, ROW_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_STYLE, COMMENTS_NS, REL_NS, SHEET_MAIN_NS

from crc_core.intake.readers.errors import EXPANSION_MESSAGE
from crc_core.intake.readers.grid import NO_RESULT, CellRange
from crc_core.intake.readers.number_formats import BUILT_IN_FORMATS
from crc_core.intake.readers.rich_text import PLAIN_FONT, Font
from crc_core.notes import InputError

_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": REL_NS.encode(),
}
_MAX_METADATA_BYTES = 32 * 2**20
_TRUE = ("1", "true")


class _PartStream(io.BufferedIOBase):
    """A part with the namespaces of strict OOXML replaced by the transitional ones that openpyxl expects."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int | None = -1) -> bytes:
        is_start = self._stream.tell() == 0
        data = self._stream.read(-1 if size is None else size)
        # The root element declares the namespaces, so the first read contains them.
        for strict, transitional in _STRICT_NAMESPACES.items() if is_start else ():
            data = data.replace(strict, transitional)
        return data

    def tell(self) -> int:
        return self._stream.tell()


class _Package:
    """The part of ZipFile's interface that openpyxl uses. As in Excel, names ignore case and slash type."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename.replace("\\", "/").lower(): member for member in archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def getinfo(self, name: str) -> ZipInfo:
        return self._members[name.lower()]

    def open(self, name: str) -> _PartStream:
        return _PartStream(self._archive.open(self.getinfo(name)))

    def read(self, name: str) -> bytes:
        if self.getinfo(name).file_size > _MAX_METADATA_BYTES:
            raise InputError(EXPANSION_MESSAGE)
        return self.open(name).read()


class SheetParser(WorkSheetParser):
    """Gives each formula's stored result, or NO_RESULT. Dates stay serial numbers."""

    def __init__(self, source: _PartStream, shared_strings: list[Any], is_uncalculated: bool) -> None:
        super().__init__(source, shared_strings, data_only=True, rich_text=True)
        self._is_uncalculated = is_uncalculated
        self._array_formula_ranges: list[CellRange] = []
        self.hidden_rows: set[int] = set()
        self.merged_ranges: list[CellRange] = []

    def parse(self) -> Iterator[tuple[int, list[dict[str, Any]]]]:
        for _, element in iterparse(self.source):
            if element.tag == ROW_TAG:
                yield self.parse_row(element)
                element.clear()
            elif element.tag == MERGE_TAG:
                self.merged_ranges = [_parse_range(area.attrib["ref"]) for area in element]

    def parse_row(self, row: Element) -> tuple[int, list[dict[str, Any]]]:
        row_number, cells = super().parse_row(row)
        self.row_dimensions.clear()
        if row.get("hidden") in _TRUE:
            self.hidden_rows.add(row_number)
        if self._array_formula_ranges or next(row.iter(FORMULA_TAG), None) is not None:
            self._array_formula_ranges = [
                area for area in self._array_formula_ranges if area[2] >= row_number
            ]
            for element, cell in zip(row, cells, strict=True):
                if self._is_formula(element, cell) and not self._has_result(element, cell):
                    cell["value"] = NO_RESULT
        return row_number, cells

    def _is_formula(self, element: Element, cell: dict[str, Any]) -> bool:
        formula = element.find(FORMULA_TAG)
        if formula is None:
            # Only the first cell of an array formula has an <f> element.
            return any(left <= cell["column"] <= right for _, left, _, right in self._array_formula_ranges)
        if formula.get("t") == "array":
            self._array_formula_ranges.append(_parse_range(formula.attrib["ref"]))
        return True

    def _has_result(self, element: Element, cell: dict[str, Any]) -> bool:
        if self._is_uncalculated:
            return cell["value"] not in (None, 0) or cell["value"] is False
        is_empty_string = element.get("t") == "str" and element.find(VALUE_TAG) is not None
        return cell["value"] is not None or is_empty_string


@dataclass(frozen=True)
class SheetEntry:
    name: str
    is_hidden: bool
    path: str
    size: int


class Workbook:
    def __init__(self, content: bytes) -> None:
        reader = ExcelReader(io.BytesIO(content), read_only=True, keep_links=False, rich_text=True)
        self._reader, self._package = reader, _Package(reader.archive)
        reader.archive = self._package
        reader.read_manifest()
        reader.read_strings()
        reader.read_workbook()
        self.date_1904: bool = reader.wb.epoch == CALENDAR_MAC_1904

    @cached_property
    def _is_uncalculated(self) -> bool:
        """Whether the writer left calculation to the next program that opens the file.

        openpyxl's CalcProperties gives fullCalcOnLoad=True when the attribute is absent, so the XML is read.
        """
        root = fromstring(self._package.read(self._reader.parser.workbook_part_name))
        return any(
            settings.get("fullCalcOnLoad") in _TRUE or settings.get("calcOnSave") in ("0", "false")
            for settings in root.iterfind("{*}calcPr")
        )

    def list_sheets(self) -> list[SheetEntry]:
        """The worksheets. A part that several sheets refer to is listed once."""
        entries: dict[str, SheetEntry] = {}
        for sheet, relationship in self._reader.parser.find_sheets():
            if relationship.Type.endswith("/worksheet"):
                path = relationship.target
                is_hidden = sheet.state in ("hidden", "veryHidden")
                entry = SheetEntry(sheet.name, is_hidden, path, self._package.getinfo(path).file_size)
                entries.setdefault(path.lower(), entry)
        return list(entries.values())

    def list_styles(self) -> list[tuple[str, Font]]:
        """The number format and the font of each style id."""
        if ARC_STYLE not in self._package:
            return []
        root = fromstring(self._package.read(ARC_STYLE))
        codes = BUILT_IN_FORMATS | {
            int(entry.attrib["numFmtId"]): entry.get("formatCode", "")
            for entry in root.iterfind("{*}numFmts/{*}numFmt")
        }
        fonts = dict(enumerate(map(_parse_font, root.iterfind("{*}fonts/*"))))
        return [
            (codes.get(int(style.get("numFmtId", 0)), ""), fonts.get(int(style.get("fontId", 0)), PLAIN_FONT))
            for style in root.iterfind("{*}cellXfs/{*}xf")
        ]

    def open_sheet(self, entry: SheetEntry) -> SheetParser:
        return SheetParser(self._package.open(entry.path), self._reader.shared_strings, self._is_uncalculated)

    def read_comments(self, entry: SheetEntry) -> Iterator[tuple[int, int, str]]:
        """The row, column and text of each comment."""
        if (path := get_rels_path(entry.path)) not in self._package:
            return
        for relationship in get_dependents(self._package, path).find(COMMENTS_NS):
            part = CommentSheet.from_tree(fromstring(self._package.read(relationship.target)))
            for comment in part.commentList:
                yield *coordinate_to_tuple(comment.ref.partition(":")[0]), comment.content


def _parse_font(element: Element) -> Font:
    return Font(
        is_struck=any(strike.get("val", "1") in _TRUE for strike in element.iterfind(".//{*}strike")),
        is_superscript=element.find(".//{*}vertAlign[@val='superscript']") is not None,
    )


def _parse_range(reference: str) -> CellRange:
    left, top, right, bottom = range_boundaries(reference)
    return top, left, bottom, right
