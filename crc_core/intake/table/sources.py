"""From a file to its tables of patients: choosing the sheet, or taking a DataFrame as it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from crc_core.intake.formatting import quote_list, suggest_choice
from crc_core.intake.headers import get_header_kind, get_named_kind, is_known, read_header
from crc_core.intake.normalization import make_name_key
from crc_core.intake.readers.files import OpenFile
from crc_core.intake.readers.grid import Cells, Sheet, check_size, check_width
from crc_core.intake.table.code_systems import decode_field
from crc_core.intake.table.companions import attach_companions, attach_dates
from crc_core.intake.table.fields import Field, Table
from crc_core.intake.table.layout import find_header, find_table, make_unique_headers
from crc_core.intake.table.long_format import split_tests
from crc_core.notes import InputError, Note, Question


def find_tables(file: OpenFile | pd.DataFrame, sheet_names: Sequence[str]) -> dict[str, Table]:
    """The table of each sheet in `sheet_names`, or else of the patients' sheet, by the sheet's name."""
    if isinstance(file, pd.DataFrame):
        return {"": _convert_frame(file)}
    if not file.sheet_names:
        return {"": find_table(file.sheets[0])}
    if sheet_names:
        sheets = [_get_named_sheet(file, name) for name in sheet_names]
        return {sheet.name: find_table(sheet) for sheet in sheets}
    chosen = _choose_patient_sheet(file)
    table = find_table(chosen)
    if len(file.sheets) > 1:
        others = quote_list(name for name in file.sheet_names if name != chosen.name)
        note = Note("sheet", "info", f'The patients were read from the sheet "{chosen.name}", not {others}.')
        table = replace(table, notes=[note, *table.notes])
    return {chosen.name: table}


def arrange_fields(table: Table, name: str, origin: str) -> Table:
    """One field for each column or test, with its companion columns folded in.

    `name` is the table's name in corrections, and `origin` its name in messages.
    """
    fields = [
        decode_field(replace(field, source=name, origin=origin) if name else field) for field in table.fields
    ]
    table = replace(table, fields=fields, name=name)
    table = split_tests(table) or replace(table, fields=attach_dates(attach_companions(fields)))
    if not origin:
        return table
    return replace(table, notes=[replace(note, text=f"{origin}: {note.text}") for note in table.notes])


def _get_named_sheet(file: OpenFile, name: str) -> Sheet:
    same = [sheet for sheet in file.sheets if sheet.name == name]
    for sheet in same or [
        sheet for sheet in file.sheets if make_name_key(sheet.name) == make_name_key(str(name))
    ]:
        return sheet
    raise InputError(
        f'The workbook has no sheet "{name}" with data. {suggest_choice(str(name), file.sheet_names)}'
    )


def _choose_patient_sheet(file: OpenFile) -> Sheet:
    """The one visible sheet that looks like a table of patients. Between two, the user decides."""
    sheets = [sheet for sheet in file.sheets if not sheet.hidden] or list(file.sheets)
    if len(sheets) == 1:
        return sheets[0]
    known = {sheet: _count_known_headers(sheet) for sheet in sheets}
    tables = [sheet for sheet in sheets if known[sheet] >= 0] or sheets[:1]
    largest = max(sheet.cells.codes.size for sheet in tables)
    likely = [sheet for sheet in tables if known[sheet] > 1 or 5 * sheet.cells.codes.size > largest]
    if any(known[sheet] > 1 for sheet in likely):
        likely = [
            sheet
            for sheet in likely
            if known[sheet] > 1 or (known[sheet] and sheet.cells.codes.size == largest)
        ]
    if len(likely) == 1:
        return likely[0]
    choices = [sheet.name for sheet in likely]
    text = f"The sheets {quote_list(choices)} could each be a table of patients. Which should be read?"
    raise Question(
        text,
        "sheet",
        f'--sheet "{max(likely, key=known.__getitem__).name}", once for each sheet to join',
        choices,
    )


def _count_known_headers(sheet: Sheet) -> int:
    """How many headers name a patient or an exam item, or -1 if the sheet has no table with rows."""
    found = find_header(sheet)
    if found is None or found[0] == len(sheet.rows) - 1 or len(sheet.columns) == 1:
        return -1
    if _is_data_dictionary(sheet):
        return 0
    texts = sheet.cells[found[0], :200].to_strings()
    kinds = [(get_named_kind(text) or ("",))[0] for text in texts]
    items = sum(bool(read_header(text).items) for text in texts)
    # Any sheet that has patients' ids may say something about them.
    return items + kinds.count("outcome") + 2 * ("patient_id" in kinds)


def _is_data_dictionary(sheet: Sheet) -> bool:
    """Whether the sheet lists headers down a column and has no numbers, as a read-me does."""
    top = sheet.cells[:200]
    columns = (top[:, index].factorize()[0] for index in range(min(3, len(sheet.columns))))
    has_headers = any(
        sum(map(is_known, texts)) >= 3 and "patient_id" in map(get_header_kind, texts) for texts in columns
    )
    return has_headers and bool(np.isnan(top.numbers).all())


def _convert_frame(frame: pd.DataFrame) -> Table:
    """A DataFrame's rows are numbered as they would be in a file, below a row of headers."""
    if any(name is not None for name in frame.index.names) or pd.api.types.is_string_dtype(frame.index):
        frame = frame.reset_index(names=[name or "ID" for name in frame.index.names], allow_duplicates=True)
    if frame.empty:
        raise InputError(
            "The table is empty. Give it a row for each patient and a column for each exam item."
        )
    check_size(frame.size)
    check_width(len(frame.columns))
    numbers, codes = np.full(frame.shape, np.nan, order="F"), np.zeros(frame.shape, np.int32, order="F")
    texts: list[str] = []
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not (column.abs() > 2**53).any()):
            numbers[:, index] = column.to_numpy(float, na_value=np.nan)
            continue
        if column.dtype == object:
            is_float = np.array([isinstance(value, float) for value in column])
            numbers[is_float, index] = column[is_float]
            column = column.mask(is_float)
        indices, distinct = pd.factorize(column.astype("str"))
        codes[:, index] = np.where(indices < 0, 0, indices + len(texts) + 1)
        texts += distinct.tolist()
    if (infinite := np.isinf(numbers)).any():
        texts.append("infinity")
        codes[infinite] = len(texts)
    cells = Cells.of(pa.array(texts, pa.large_string()), codes, numbers)
    titles = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name).strip() for name in frame
    ]
    headers, rows = make_unique_headers(titles, range(1, len(titles) + 1)), np.arange(len(frame)) + 2
    return Table(
        [Field(headers[index], title, cells[:, index], rows) for index, title in enumerate(titles)], rows, []
    )
