"""The format-independent representation of a sheet's cells, and the limits on its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.notes import InputError

MAX_BYTES = 200 * 2**20
"""The size limit of every format except delimited text."""
MAX_TEXT_BYTES = 1024 * 2**20
MAX_CELLS = 100_000_000
MAX_COLUMNS = 100_000
NO_RESULT = "#FORMULA"
"""The text of a formula cell whose result the workbook does not store."""

_POINT_NUMBER = r"^[-+]?(\d{1,40}\.?\d*|\.\d+)([eE](-\d{1,3}|\+?\d{1,2}))?$"
# "1,250" does not match: only the rest of the sheet can tell what it means.
_COMMA_NUMBER = r"^[-+]?(\d{1,40},(\d\d?|\d{4,})|(0|\d{4,40}),\d{3})([eE][-+]?\d{1,2})?$"
_PADDING = " \t\r\n\x00\x1a\xa0\u2007\u200b\u200e\u200f\u202f\u3000\ufeff"

type CellValue = str | float
type CellRange = tuple[int, int, int, int]
"""The first row, first column, last row and last column of a range, numbered from 1."""


@dataclass(frozen=True, eq=False)
class Cells:
    """An array of cells of any shape. `codes` are indices into the pool `texts`, where 0 means no text.

    A number stored as text has both a text and a number, so that the id `007` keeps its zeros.
    """

    numbers: np.ndarray
    codes: np.ndarray
    texts: pa.Array

    @classmethod
    def of(cls, texts: pa.Array | Sequence[str | None], codes: np.ndarray, numbers: Any = np.nan) -> Self:
        """`codes` index `texts` from 1. A cell whose code is 0 takes its value from `numbers`."""
        given = (
            texts.cast(pa.large_string())
            if isinstance(texts, pa.Array)
            else pa.array(texts, pa.large_string())
        )
        pool = pa.concat_arrays([pa.array([""], pa.large_string()), given.fill_null("")])
        pool = pc.utf8_trim(pool, _PADDING)
        values = _parse_plain_numbers(pool)[codes]
        np.copyto(values, numbers, where=codes == 0)
        has_text = (pc.binary_length(pool).to_numpy() > 0)[codes]
        return cls(values, np.where(has_text, codes, 0).astype(np.int32, copy=False), pool)

    def __getitem__(self, index: Any) -> Cells:
        return Cells(self.numbers[index], self.codes[index], self.texts)

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def is_filled(self) -> np.ndarray:
        return (self.codes > 0) | ~np.isnan(self.numbers)

    @property
    def is_text(self) -> np.ndarray:
        """The mask of cells that hold something other than a plain number."""
        return (self.codes > 0) & np.isnan(self.numbers)

    def to_strings(self) -> list[str]:
        """Each cell of a row or column as text."""
        texts = self.texts.take(self.codes).to_pylist()
        indices = np.flatnonzero(self._is_bare_number)
        for index, number in zip(indices.tolist(), self.numbers[indices].tolist(), strict=True):
            texts[index] = format_number(number)
        return texts

    def factorize(self) -> tuple[list[str], np.ndarray]:
        """The distinct texts of a column in order of first appearance, and each cell's index into them.

        The result is shared between callers, who must not change it.
        """
        return self._factorized

    @cached_property
    def _factorized(self) -> tuple[list[str], np.ndarray]:
        is_bare = self._is_bare_number
        if is_bare.all():
            indices, numbers = pd.factorize(self.numbers)
            texts = _format_numbers(numbers)
        else:
            keys, numbers = self.codes, np.zeros(0)
            if is_bare.any():
                # Numbers without a text get negative keys.
                number_indices, numbers = pd.factorize(self.numbers[is_bare])
                keys = keys.copy()
                keys[is_bare] = -1 - number_indices
            indices, distinct_keys = pd.factorize(keys)
            texts = self.texts.take(np.maximum(distinct_keys, 0)).to_numpy(zero_copy_only=False)
            texts[distinct_keys < 0] = _format_numbers(numbers)
        # Two keys can have one text, as the number 7 and the text "7" do.
        text_indices, distinct_texts = pd.factorize(texts)
        return distinct_texts.tolist(), indices if len(distinct_texts) == len(texts) else text_indices[
            indices
        ]

    @property
    def _is_bare_number(self) -> np.ndarray:
        return (self.codes == 0) & ~np.isnan(self.numbers)


@dataclass(frozen=True, eq=False)
class Sheet:
    """The non-empty rows and columns of a sheet. `rows` and `columns` hold their numbers, from 1.

    `cells` is column-major, and its text pool has no duplicates. `separator` and `widths`, the field count
    of each row, are set only for delimited text.

    `struck` has the shape of `cells` and marks those whose whole content is struck out; they keep their
    values. It is None if there are none. `hidden_rows` holds row numbers, and `comments` is keyed by row and
    column number. A comment may belong to an empty cell, which can lie outside `rows` and `columns`.
    """

    name: str
    cells: Cells
    rows: np.ndarray
    columns: np.ndarray
    hidden: bool = False
    merged: Sequence[CellRange] = ()
    separator: str = ""
    widths: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    struck: np.ndarray | None = None
    hidden_rows: Sequence[int] = ()
    comments: Mapping[tuple[int, int], str] = field(default_factory=dict)


def check_size(cells: int, filled: int | None = None) -> None:
    """Refuse a grid of `cells` cells that exceeds the limit, or is large with under 1% of them `filled`."""
    if cells > MAX_CELLS:
        raise InputError(
            f"The file has more than {MAX_CELLS:,} cells, which is the limit. Split it, or remove columns."
        )
    if filled is not None and cells > max(2_000_000, 100 * filled):
        raise InputError(
            "The sheet's few entries are scattered over a huge area. Copy the patient table to a new file."
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has more than {MAX_COLUMNS:,} columns, which is the limit. Remove some.")


def format_number(number: float) -> str:
    """A number as a spreadsheet shows it.

    >>> format_number(7.0), format_number(0.1 + 0.2), format_number(110101196203021234.0)
    ('7', '0.3', '110101196203021232')
    """
    return str(int(number)) if number.is_integer() else f"{number:.15g}"


def _format_numbers(numbers: np.ndarray) -> np.ndarray:
    """`format_number` of each, without a Python call for each id."""
    if ((numbers % 1 == 0) & (np.abs(numbers) < 2**62)).all():
        return pa.array(numbers.astype(np.int64)).cast(pa.string()).to_numpy(zero_copy_only=False)
    return np.array(list(map(format_number, numbers.tolist())), object)


def format_column_letters(number: int) -> str:
    """
    >>> format_column_letters(1), format_column_letters(50)
    ('A', 'AX')
    """
    return format_column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def to_mask(matches: pa.Array) -> np.ndarray:
    return matches.to_numpy(zero_copy_only=False)


def _parse_plain_numbers(texts: pa.Array) -> np.ndarray:
    numbers = np.full(len(texts), np.nan)
    has_point = pc.match_substring_regex(texts, _POINT_NUMBER)
    numbers[to_mask(has_point)] = texts.filter(has_point).cast(pa.float64()).to_numpy()
    remaining = texts.filter(pc.invert(has_point))
    has_comma = pc.match_substring_regex(remaining, _COMMA_NUMBER)
    indices = np.flatnonzero(~to_mask(has_point))[to_mask(has_comma)]
    numbers[indices] = (
        pc.replace_substring(remaining.filter(has_comma), ",", ".").cast(pa.float64()).to_numpy()
    )
    return numbers
