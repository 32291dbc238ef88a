"""Workbooks in the Excel 97-2003 format, read with xlrd."""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc

from crc_core.intake.readers.builder import SheetBuilder, report_progress
from crc_core.intake.readers.errors import (
    DAMAGED_MESSAGE,
    PASSWORD_MESSAGE,
    RESAVE_MESSAGE,
    translate_library_errors,
)
from crc_core.intake.readers.grid import NO_RESULT, CellValue, Sheet
from crc_core.intake.readers.number_formats import BUILT_IN_FORMATS, apply_number_format
from crc_core.intake.readers.rich_text import PLAIN_FONT, Font, apply_font, join_runs
from crc_core.notes import InputError, Progress

_SUPERSCRIPT_ESCAPEMENT = 1
# xlwt writes this user name, and stores an empty string as the result of every formula.
_XLWT_USER_NAME = "None"


def read_xls(content: bytes, on_progress: Progress | None = None) -> Iterator[Sheet]:
    book = _open_workbook(content)
    converter = _CellConverter(book)
    row_count, total = 0, sum(sheet.nrows for sheet in book.sheets())
    for sheet in book.sheets():
        builder = SheetBuilder(sheet.name, hidden=sheet.visibility > 0)
        builder.merged = [
            (top + 1, left + 1, bottom, right) for top, bottom, left, right in sheet.merged_cells
        ]
        builder.hidden_rows = {row + 1 for row, info in sheet.rowinfo_map.items() if info.hidden}
        for (row, column), note in sheet.cell_note_map.items():
            builder.add_comment(row + 1, column + 1, note.text)
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    runs = sheet.rich_text_runlist_map.get((row, column))
                    builder.add_cell(row + 1, column + 1, *converter.convert_cell(cell, runs))
            row_count += 1
            report_progress(on_progress, row_count, row_count, total)
        yield builder.build()


def _check_sector_chains(content: bytes) -> None:
    """Refuse a cycle in the table of short sectors, which xlrd would follow until memory runs out."""
    with translate_library_errors():
        document = CompDoc(content, logfile=io.StringIO(), ignore_workbook_corruption=True)
    for entry in document.dirlist:
        if entry.name.lower() in ("workbook", "book") and entry.tot_size < document.min_size_std_stream:
            sector, visited = entry.first_SID, set()
            while 0 <= sector < len(document.SSAT):
                if sector in visited:
                    raise InputError(DAMAGED_MESSAGE)
                visited.add(sector)
                sector = document.SSAT[sector]


def _open_workbook(content: bytes) -> Any:
    _check_sector_chains(content)
    with translate_library_errors(RESAVE_MESSAGE):
        try:
            return xlrd.open_workbook(
                file_contents=content,
                formatting_info=True,
                ragged_rows=True,
                ignore_workbook_corruption=True,
                logfile=io.StringIO(),
            )
        except xlrd.XLRDError as error:
            raise InputError(PASSWORD_MESSAGE if "encrypted" in str(error) else RESAVE_MESSAGE) from None


class _CellConverter:
    def __init__(self, book: Any) -> None:
        self._date_1904 = book.datemode == 1
        self._empty_text = NO_RESULT if book.user_name == _XLWT_USER_NAME else ""
        self._fonts = {
            index: Font(bool(font.struck_out), font.escapement == _SUPERSCRIPT_ESCAPEMENT)
            for index, font in enumerate(book.font_list)
        }
        codes = {key: entry.format_str or "" for key, entry in book.format_map.items()} | BUILT_IN_FORMATS
        self._styles = {
            index: (codes.get(style.format_key, ""), self._fonts.get(style.font_index, PLAIN_FONT))
            for index, style in enumerate(book.xf_list)
        }

    def convert_cell(self, cell: Any, runs: list[tuple[int, int]] | None) -> tuple[CellValue, bool]:
        """The value, and whether it is struck out. `runs` has the offset and font index of each text run."""
        code, font = self._styles.get(cell.xf_index, ("", PLAIN_FONT))
        value: CellValue
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            value = apply_number_format(cell.value, code, self._date_1904)
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = "TRUE" if cell.value else "FALSE"
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code.get(cell.value, "#VALUE!")
        elif runs:
            # Offsets count UTF-16 code units.
            encoded = cell.value.encode("utf-16-le")
            offsets = [0, *(2 * offset for offset, _ in runs), len(encoded)]
            texts = [encoded[start:end].decode("utf-16-le", "replace") for start, end in pairwise(offsets)]
            fonts = [font, *(self._fonts.get(index, PLAIN_FONT) for _, index in runs)]
            return join_runs(zip(texts, fonts, strict=True))
        else:
            value = cell.value or self._empty_text
        return apply_font(value, font)
