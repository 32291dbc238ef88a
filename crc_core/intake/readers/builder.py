"""Assembling a sheet, from blocks of rows or cell by cell."""

from array import array
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.readers.errors import DAMAGED_MESSAGE, EXPANSION_MESSAGE
from crc_core.intake.readers.grid import MAX_BYTES, CellRange, Cells, CellValue, Sheet, check_size
from crc_core.notes import InputError, Progress

_MAX_POSITION = 50_000_000
_MAX_SHEET_TEXT_BYTES = 3 * MAX_BYTES
_PROGRESS_INTERVAL_ROWS = 1000
_CACHED_CELL_COUNT = 2**17


@dataclass(frozen=True, eq=False)
class Block:
    """A rectangle of cells with no empty row or column. `indices` is a matrix of indices into `values`."""

    rows: np.ndarray
    columns: np.ndarray
    indices: np.ndarray
    values: Cells
    filled_count: int

    @classmethod
    def from_matrix(cls, first_row: int, indices: np.ndarray, values: Cells) -> Self:
        is_filled = values.is_filled[indices]
        rows, columns = np.arange(len(indices)), np.arange(indices.shape[1])
        if not is_filled.all():
            rows, columns = rows[is_filled.any(axis=1)], columns[is_filled.any(axis=0)]
            if (len(rows), len(columns)) != indices.shape:
                indices = indices[rows][:, columns]
        return cls(rows + first_row, columns + 1, indices, values, int(np.count_nonzero(is_filled)))

    @classmethod
    def from_coordinates(
        cls, rows: np.ndarray, columns: np.ndarray, indices: np.ndarray, values: Cells
    ) -> Self:
        """`values[0]` must be empty. A cell far from the others adds only one row and one column."""
        is_filled = values.is_filled[indices]
        row_numbers, row_indices = _rank_positions(rows[is_filled])
        column_numbers, column_indices = _rank_positions(columns[is_filled])
        check_size(len(row_numbers) * len(column_numbers), filled=len(row_indices))
        matrix = np.zeros((len(row_numbers), len(column_numbers)), np.int32)
        matrix[row_indices, column_indices] = indices[is_filled]
        return cls(row_numbers, column_numbers, matrix, values, len(row_indices))


def stack_blocks(name: str, blocks: list[Block]) -> Sheet:
    """Join consecutive blocks of rows. The list is emptied, so that each block is freed once it is copied."""
    rows = np.concatenate([block.rows for block in blocks])
    columns = np.unique(np.concatenate([block.columns for block in blocks]))
    shape = len(rows), len(columns)
    check_size(shape[0] * shape[1], filled=sum(block.filled_count for block in blocks))
    # Each block's pool starts with "", which therefore keeps the code 0.
    pool = pa.concat_arrays([block.values.texts for block in blocks]).dictionary_encode()
    pool_codes = pool.indices.to_numpy()
    numbers, codes = np.empty(shape, order="F"), np.zeros(shape, np.int32, order="F")
    start = pool_offset = 0
    while blocks:
        block = blocks.pop(0)
        row_slice = slice(start, start + len(block.rows))
        if len(block.columns) < len(columns):
            numbers[row_slice] = np.nan
        column_indices = np.searchsorted(columns, block.columns)
        block_codes = pool_codes[block.values.codes + pool_offset]
        # Columns are copied in groups that fit the processor's cache.
        group_size = max(_CACHED_CELL_COUNT // max(len(block.rows), 1), 1)
        for first in range(0, len(column_indices), group_size):
            group = slice(first, first + group_size)
            indices = np.ascontiguousarray(block.indices.T[group], np.intp)
            numbers.T[column_indices[group], row_slice] = block.values.numbers.take(indices)
            codes.T[column_indices[group], row_slice] = block_codes.take(indices)
        start, pool_offset = row_slice.stop, pool_offset + len(block.values.texts)
    return Sheet(name, Cells(numbers, codes, pool.dictionary), rows, columns)


class SheetBuilder:
    """Collects the cells of a workbook's sheet, in any order. Rows and columns are numbered from 1."""

    def __init__(self, name: str = "", hidden: bool = False) -> None:
        self.name, self.hidden = name, hidden
        self.merged: list[CellRange] = []
        self.hidden_rows: set[int] = set()
        self.comments: dict[tuple[int, int], str] = {}
        self._rows, self._columns, self._indices = array("i"), array("i"), array("i")
        self._value_indices: dict[CellValue, int] = {"": 0}
        self._struck_positions: list[tuple[int, int]] = []

    def __len__(self) -> int:
        return len(self._indices)

    def add_cell(self, row: int, column: int, value: CellValue, is_struck: bool = False) -> None:
        if value == "":
            return
        if not (0 < row <= _MAX_POSITION and 0 < column <= _MAX_POSITION):
            raise InputError(DAMAGED_MESSAGE)
        self._rows.append(row)
        self._columns.append(column)
        self._indices.append(self._value_indices.setdefault(value, len(self._value_indices)))
        if is_struck:
            self._struck_positions.append((row, column))

    def add_span(self, row: int, column: int, height: int, width: int) -> None:
        if height > 1 or width > 1:
            self.merged.append((row, column, row + height - 1, column + width - 1))

    def add_comment(self, row: int, column: int, text: str) -> None:
        if text := text.strip():
            self.comments[row, column] = text

    def build(self) -> Sheet:
        values, indices = self._convert_values(), np.asarray(self._indices)
        # One long shared string in every cell would exhaust memory when a column is converted to text.
        text_lengths = pc.binary_length(values.texts).to_numpy()[values.codes]
        if text_lengths @ np.bincount(indices, minlength=len(values)) > _MAX_SHEET_TEXT_BYTES:
            raise InputError(EXPANSION_MESSAGE)
        block = Block.from_coordinates(np.asarray(self._rows), np.asarray(self._columns), indices, values)
        sheet = stack_blocks(self.name, [block])
        return replace(
            sheet,
            hidden=self.hidden,
            merged=self.merged,
            struck=self._build_struck_mask(sheet),
            hidden_rows=[row for row in sheet.rows.tolist() if row in self.hidden_rows],
            comments=self.comments,
        )

    def _convert_values(self) -> Cells:
        values = list(self._value_indices)
        is_text = np.array([isinstance(value, str) for value in values])
        numbers = np.array([np.nan if isinstance(value, str) else value for value in values], float)
        texts = [value for value in values if isinstance(value, str)]
        codes = np.cumsum(is_text) * is_text
        if (is_invalid := ~is_text & ~np.isfinite(numbers)).any():
            texts.append("#NUM!")
            codes[is_invalid] = len(texts)
        return Cells.of(texts, codes, numbers)

    def _build_struck_mask(self, sheet: Sheet) -> np.ndarray | None:
        if not self._struck_positions:
            return None
        rows, columns = np.array(self._struck_positions).T
        is_inside = np.isin(rows, sheet.rows) & np.isin(columns, sheet.columns)
        mask = np.zeros(sheet.cells.codes.shape, bool, order="F")
        mask[sheet.rows.searchsorted(rows[is_inside]), sheet.columns.searchsorted(columns[is_inside])] = True
        mask &= sheet.cells.is_filled
        return mask if mask.any() else None


def report_progress(on_progress: Progress | None, row_count: int, done: int, total: int) -> None:
    """Call `on_progress` with `done` and `total` when `row_count` is a multiple of the reporting interval."""
    if on_progress and row_count % _PROGRESS_INTERVAL_ROWS == 0:
        on_progress(done, total, f"{row_count:,} rows read")


def _rank_positions(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The result of `np.unique(positions, return_inverse=True)`, in linear time."""
    is_used = np.zeros(positions.max(initial=0) + 1, bool)
    is_used[positions] = True
    return np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32)[positions] - 1
