"""Rows of a text file whose field count differs from the header's."""

import numpy as np

from crc_core.intake.formatting import format_list
from crc_core.intake.readers.grid import Sheet
from crc_core.notes import InputError, Note


def align_titles(sheet: Sheet, first: int, last: int, titles: list[str]) -> list[str]:
    """Refuse a row with more values than the rows of headers, `first` to `last`: its values have moved."""
    if not sheet.separator:
        return titles
    width, widths, body = (
        sheet.widths[first : last + 1].max(),
        sheet.widths[last + 1 :],
        sheet.cells[last + 1 :],
    )
    titled = max(at for at, title in enumerate(titles, 1) if title)
    overflows = (
        (widths > width) & body[:, titled:].is_filled.any(axis=1) & ~np.isnan(body.numbers).all(axis=1)
    )
    if not overflows.any():
        return titles
    if (
        sheet.separator != ","
        and (widths == width + 1).all()
        and len(set(body[:, 0].to_strings())) == len(body)
    ):
        # R writes no header above its row names.
        return ["", *titles[:-1]]
    at = overflows.argmax()
    raise InputError(
        f"Row {sheet.rows[last + 1 + at]} has {widths[at]} values but there are {width} headers, so its "
        "values may be in the wrong columns. Put quotation marks around any value that contains "
        f'"{sheet.separator}", or add the missing header.'
    )


def report_uneven_rows(sheet: Sheet, header: int, patients: np.ndarray) -> list[Note]:
    """Rows that lack or add empty values at their end. That is usual in typed files, but may hide a slip."""
    if not sheet.separator:
        return []
    widths, needed = sheet.widths[patients], sheet.columns[sheet.cells[header].is_filled].max()
    uneven = sheet.rows[patients[(widths < needed) | (widths > max(sheet.widths[header], np.median(widths)))]]
    if not len(uneven):
        return []
    text = (
        f"In row {format_list(uneven.tolist())}, the number of values differs from the number of headers. "
        "Check that each value is in its own column."
    )
    return [Note("uneven-row", "warning", text, int(uneven[0]))]
