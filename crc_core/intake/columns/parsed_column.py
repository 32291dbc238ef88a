"""A column once its cells are parsed, with the notes and issues about them."""

import dataclasses
import re

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.formatting import format_list, truncate_text
from crc_core.intake.normalization import has_word
from crc_core.intake.readers.grid import NO_RESULT
from crc_core.intake.table.fields import Field
from crc_core.notes import Note
from crc_core.observations import Status

_MAX_CELL_NOTES = 50
_MAX_QUOTE_LENGTH = 200
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|\d\d?[-. ]+[A-Z][a-zä]{2}$|[A-Z][a-z]{2}[- ]\d\d$|\d+月\d+日"
)


@dataclasses.dataclass
class CellLog:
    """`notes` are for the reader of the file. `issues` stay with each cell's patient."""

    notes: list[Note] = dataclasses.field(default_factory=list)
    issues: list[pd.DataFrame] = dataclasses.field(default_factory=list)

    def report_unreadable(
        self, field: Field, mask: np.ndarray, code: str, problem: str, remedy: str = ""
    ) -> None:
        """Log the cells in `mask` as left empty because each `problem`, such as "is not a number"."""
        self.notes += make_cell_notes(field, mask, code, problem, remedy)
        if mask.any():
            texts, indices = field.cells[mask].factorize()
            is_rejected = mask.copy()
            is_rejected[mask] = np.array(
                [has_word(text, "rejected") and not re.search(r"\d", text) for text in texts]
            )[indices]
            self.add_issues(field, is_rejected, Status.REJECTED, "is no result")
            self.add_issues(field, mask & ~is_rejected, Status.UNREADABLE, problem)

    def add_issues(self, field: Field, mask: np.ndarray, status: Status, problem: str | list[str]) -> None:
        """Quote each cell in `mask`, followed by `problem`: one for all, or one for each of those cells."""
        positions = np.flatnonzero(mask)
        if not len(positions):
            return
        problems = [problem] * len(positions) if isinstance(problem, str) else problem
        cells = zip(
            field.rows[positions].tolist(), field.cells[positions].to_strings(), problems, strict=True
        )
        location = field.location
        texts = [f"{location}, row {row}: {_describe_cell(typed, own)}." for row, typed, own in cells]
        self.issues.append(pd.DataFrame({"status": status.value, "text": texts}, index=positions))

    def extend(self, other: CellLog) -> None:
        self.notes += other.notes
        self.issues += other.issues


@dataclasses.dataclass(eq=False)
class ParsedColumn:
    """`values` and the rest are parallel to the cells of `field`, as in an `ObservationSeries`."""

    field: Field
    column: Column
    values: np.ndarray | pd.Categorical
    log: CellLog = dataclasses.field(default_factory=CellLog)
    bounds: pd.DataFrame | None = None
    answers: pd.Categorical | None = None
    ranges: np.ndarray | None = None


def _describe_cell(typed: str, problem: str) -> str:
    if typed == NO_RESULT:
        return "the formula has no stored result"
    return f'"{truncate_text(typed, _MAX_QUOTE_LENGTH)}" {problem}' if typed else f"the empty cell {problem}"


def make_cell_notes(field: Field, mask: np.ndarray, code: str, problem: str, remedy: str = "") -> list[Note]:
    """A note for each cell that was left empty. Past the first 50, one note lists the rows."""
    positions = np.flatnonzero(mask)
    if not len(positions):
        return []
    rows, notes = field.rows[positions].tolist(), []
    for row, typed in zip(rows, field.cells[positions[:_MAX_CELL_NOTES]].to_strings(), strict=False):
        what, advice = _describe_cell(typed, problem), remedy or "Correct the cell if you can."
        if typed == NO_RESULT:
            advice = "Open the workbook and save it again."
        elif code == "unreadable" and _DATE.match(typed):
            what = _describe_cell(typed, "is a date or time, which Excel may have made of what was typed")
            advice = "Format the column as text and type the value again."
        text = f"{field.location}, row {row}: {what}, so it was left empty. {advice}"
        notes.append(Note(code, "warning", text, row, field.header))
    if rest := rows[_MAX_CELL_NOTES:]:
        text = f"{field.location}: rows {format_list(rest, limit=200)} were left empty for the same reason."
        notes.append(Note(code, "warning", text, rest[0], field.header))
    return notes


def make_column_note(field: Field, code: str, text: str, warning: bool = False) -> Note:
    return Note(code, "warning" if warning else "info", f"{field.location} {text}", column=field.header)


def make_categorical(labels: list[str | None], indices: np.ndarray) -> pd.Categorical:
    """`labels` has the category of each distinct text, and `indices` says which text each cell has."""
    codes, categories = pd.factorize(pd.array(labels, dtype="str"), sort=True)
    return pd.Categorical.from_codes(codes[indices], categories, validate=False)
