"""A table as a list of fields: one for each column, or for each test of a sheet with one row per test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from crc_core.cohort import make_column_key
from crc_core.intake.readers.grid import Cells
from crc_core.notes import Note


@dataclass(frozen=True, eq=False)
class Field:
    """The cells of one column or test, with what the sheet states beside them.

    `header` is unique in the table; `title` is what the sheet calls it. `rows` has the sheet's own row of
    each cell. `unit` and `reference` hold for the whole field if they are strings.
    """

    header: str
    title: str
    cells: Cells
    rows: np.ndarray
    unit: str | Cells = ""
    reference: str | Cells = ""
    comparators: Cells | None = None
    statuses: Cells | None = None
    struck: np.ndarray | None = None
    date_fields: tuple[Field, ...] = ()
    """The columns that date this field in particular, best first. They have a cell for each table row."""
    positions: np.ndarray | None = None
    """The table rows of a test's cells. None for a column, which has them all."""
    is_unidentified: bool = False
    """Whether these are results whose test has no name, or only an unknown code."""
    is_remark: bool = False
    """Whether these are lines between or below the patients' rows, each given to those it may be about."""
    source: str = ""
    """The name of the file, if it was given one."""
    origin: str = ""
    """The same, if messages need it to tell several files apart."""

    @property
    def key(self) -> str:
        return make_column_key(self.source, self.header)

    @property
    def location(self) -> str:
        noun = "Column" if self.positions is None else "Test"
        return f'{noun} "{self.header}"' + (f" of {self.origin}" if self.origin else "")

    def select_rows(self, positions: np.ndarray) -> Self:
        """The field of the table rows at `positions`."""

        def select[Value](cells: Value) -> Value:
            return cells[positions] if isinstance(cells, Cells | np.ndarray) else cells  # type: ignore[return-value]

        return replace(
            self,
            cells=self.cells[positions],
            rows=self.rows[positions],
            unit=select(self.unit),
            reference=select(self.reference),
            comparators=select(self.comparators),
            statuses=select(self.statuses),
            struck=select(self.struck),
            positions=positions,
        )


@dataclass(frozen=True, eq=False)
class Table:
    """`name` is that of its file, if it was given one. `is_long` means one row per test."""

    fields: list[Field]
    rows: np.ndarray
    notes: list[Note]
    separator: str = ""
    is_long: bool = False
    name: str = ""


def make_cells(texts: list[str], indices: np.ndarray) -> Cells:
    """The cells `texts[indices]`."""
    return Cells.of(texts, indices + 1)


def map_cells(cells: Cells, function: Callable[[str], str]) -> Cells:
    """Apply `function` once to each distinct text of `cells`."""
    texts, indices = cells.factorize()
    return make_cells(list(map(function, texts)), indices)


def factorize_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct combinations of the non-negative integer `columns`, in order of appearance.

    Returns each row's number, and the first row with each number.
    """
    combined, size = columns[0].astype(np.int64), int(columns[0].max(initial=0)) + 1
    for column in columns[1:]:
        if (width := int(column.max(initial=0)) + 1) == 1 or _is_determined(column, combined, size):
            continue
        if size * width >= 2**62:
            combined, distinct = pd.factorize(combined)
            size = len(distinct)
        combined *= width
        combined += column
        size *= width
    if size > len(combined):
        numbers, distinct = pd.factorize(combined)
        return numbers, find_first_rows(numbers, len(distinct))
    # With few possible combinations, a lookup table is faster than hashing.
    first_rows = np.sort(find_first_rows(combined, size))
    first_rows = first_rows[first_rows < len(combined)]
    lookup = np.zeros(size, np.intp)
    lookup[combined[first_rows]] = np.arange(len(first_rows))
    return lookup.take(combined), first_rows


def _is_determined(column: np.ndarray, keys: np.ndarray, key_count: int) -> bool:
    """Whether `column` has one value for each key, as a patient's date of birth has. False if unchecked."""
    if key_count > len(keys):
        return False
    lookup = np.zeros(key_count, column.dtype)
    lookup[keys] = column
    return np.array_equal(lookup.take(keys), column)


def find_first_rows(numbers: np.ndarray, count: int) -> np.ndarray:
    """The first position of each of `count` numbers, or `len(numbers)` for one that does not occur."""
    first_rows = np.full(count, len(numbers))
    np.minimum.at(first_rows, numbers, np.arange(len(numbers)))
    return first_rows


def combine_cells(columns: list[Cells], function: Callable[..., str]) -> Cells:
    """Apply `function` once to each distinct row of `columns`, with one text from each as its arguments."""
    factorized = [cells.factorize() for cells in columns]
    numbers, first_rows = factorize_rows(*(indices for _, indices in factorized))
    arguments = [[texts[index] for index in indices[first_rows].tolist()] for texts, indices in factorized]
    return make_cells(list(map(function, *arguments, strict=True)), numbers)


def coalesce_cells(columns: list[Cells]) -> Cells:
    """For each row, the first of `columns` that has a value."""
    if len(columns) == 1 or columns[0].is_filled.all():
        return columns[0]
    return combine_cells(columns, lambda *texts: next(filter(None, texts), ""))
