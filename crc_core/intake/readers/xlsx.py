"""Workbooks in the .xlsx format, transitional or strict (ECMA-376), read with openpyxl."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from crc_core.intake.readers.builder import SheetBuilder, report_progress
from crc_core.intake.readers.errors import RESAVE_MESSAGE, translate_iterator_errors, translate_library_errors
from crc_core.intake.readers.grid import CellValue, Sheet, check_size
from crc_core.intake.readers.number_formats import apply_number_format, format_datetime, is_plain_format
from crc_core.intake.readers.openpyxl_compat import SheetEntry, Workbook
from crc_core.intake.readers.rich_text import PLAIN_FONT, Font, apply_font, join_runs
from crc_core.notes import Progress

# Excel writes control characters, such as the carriage return of a line break, as _x000D_.
_ESCAPED_CONTROL_CHARACTER = re.compile("_x00[01][0-9A-F]_")
# The copy of a threaded comment that Excel stores for older versions starts with a notice and a link.
_THREADED_COMMENT_NOTICE = re.compile(r"\A\[.*?linkid=870924\s*[^\n]*\n", re.DOTALL)


class _Style(NamedTuple):
    number_format: str = ""
    font: Font = PLAIN_FONT


def read_xlsx(content: bytes, on_progress: Progress | None = None) -> Iterator[Sheet]:
    with translate_library_errors(RESAVE_MESSAGE):
        workbook = Workbook(content)
        entries, raw_styles = workbook.list_sheets(), workbook.list_styles()
    all_styles = (_Style("" if is_plain_format(code) else code, font) for code, font in raw_styles)
    styles = {style_id: style for style_id, style in enumerate(all_styles) if style != _Style()}
    done, total = 0, sum(entry.size for entry in entries)
    for entry in entries:
        yield _read_sheet(workbook, entry, styles, on_progress, done, total)
        done += entry.size


def _read_sheet(
    workbook: Workbook,
    entry: SheetEntry,
    styles: dict[int, _Style],
    on_progress: Progress | None,
    done: int,
    total: int,
) -> Sheet:
    """`styles` omits the plain ones. `done` and `total` are the sizes of the earlier sheets and of all."""
    builder = SheetBuilder(entry.name, entry.is_hidden)
    with translate_library_errors(RESAVE_MESSAGE):
        parser = workbook.open_sheet(entry)
    for row_count, (_, cells) in enumerate(translate_iterator_errors(parser.parse(), RESAVE_MESSAGE), 1):
        for cell in cells:
            if (raw_value := cell["value"]) is not None:
                value, is_struck = _convert_value(raw_value, styles.get(cell["style_id"]), workbook.date_1904)
                builder.add_cell(cell["row"], cell["column"], value, is_struck)
        check_size(len(builder))
        report_progress(on_progress, row_count, done + parser.source.tell(), total)
    builder.hidden_rows, builder.merged = parser.hidden_rows, parser.merged_ranges
    with translate_library_errors(RESAVE_MESSAGE):
        comments = list(workbook.read_comments(entry))
    for row, column, text in comments:
        builder.add_comment(row, column, _unescape_text(_THREADED_COMMENT_NOTICE.sub("", text)))
    return builder.build()


def _convert_value(raw_value: Any, style: _Style | None, date_1904: bool) -> tuple[CellValue, bool]:
    """A value from openpyxl as a text or a number, and whether the whole cell is struck out."""
    value: CellValue
    if isinstance(raw_value, str):
        value = _unescape_text(raw_value)
    elif isinstance(raw_value, bool):
        value = "TRUE" if raw_value else "FALSE"
    elif isinstance(raw_value, int | float):
        value = float(raw_value)
        if style and style.number_format:
            value = apply_number_format(value, style.number_format, date_1904)
    elif isinstance(raw_value, datetime):
        value = format_datetime(raw_value)
    elif isinstance(raw_value, date | time | timedelta):
        value = str(raw_value)
    else:
        # A run without properties of its own is a plain string, displayed in the cell's font.
        cell_font = style.font if style else PLAIN_FONT
        text, is_struck = join_runs(
            (run, cell_font) if isinstance(run, str) else (run.text, _convert_font(run.font))
            for run in raw_value
        )
        return _unescape_text(text), is_struck
    return apply_font(value, style.font) if style else (value, False)


def _convert_font(font: Any) -> Font:
    return Font(bool(font.strike), font.vertAlign == "superscript")


def _unescape_text(text: str) -> str:
    return _ESCAPED_CONTROL_CHARACTER.sub(" ", text) if "_x00" in text else text
