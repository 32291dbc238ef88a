"""One record per patient, as the files were understood."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crc_core.notes import Note, Question
from crc_core.observations import Observations, Timing
from crc_core.vocabulary import VARIABLES, Variable

Role = Literal["feature", "id", "outcome", "site", "left-out", "recording"]
SYNTHETIC_PREFIX = "SYNTH-"
_FIRST_IN_TABLE = ("age", "sex", "hemoglobin", "fit", "cea")
_ORDER = {name: place for place, name in enumerate(VARIABLES)}


def make_column_key(source: str, header: str) -> str:
    """The name of one file's column in a correction."""
    return f"{source}: {header}" if source else header


@dataclass(frozen=True)
class Column:
    """What was made of one column of the sheet.

    `unit` is the unit that the sheet's values were taken to be in. `reason` says why the column is no
    feature. `question` is set when the column holds a known variable (`meaning`) in a unit or coding that
    cannot be told; its values then stay unconverted under a name that is not the canonical one.
    `meaning` is set for every known variable. A value divided by `factor` is in the sheet's `unit` again.
    Several columns may hold one variable. `source` is the name of the column's file, `kind` says what a
    column that is no exam item holds, and `is_excluded` that the user left it out, so that no model reads it.
    """

    header: str
    variable: Variable
    role: Role = "feature"
    meaning: str | None = None
    unit: str = ""
    reason: str = ""
    question: Question | None = None
    factor: float = 1.0
    source: str = ""
    kind: str | None = None
    is_excluded: bool = False

    @property
    def key(self) -> str:
        return make_column_key(self.source, self.header)


@dataclass(frozen=True)
class Outcome:
    """What is predicted. `values` holds 1, 0, or NaN where a patient has no outcome."""

    header: str
    positive: tuple[str, ...]
    label: str
    is_cancer: bool
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Cohort:
    """One record per patient, in order of first appearance. Tables by patient have a RangeIndex.

    `values` has a column for each variable in `columns`, left-out ones too: float64 in canonical units for
    numbers, 1.0 and 0.0 for yes and no, and pandas' `category` type for the rest. Gaps are NaN.
    """

    values: pd.DataFrame
    columns: tuple[Column, ...]
    patient_ids: pd.Series
    sheet_rows: np.ndarray
    """The row in which each patient first appears."""
    patient_indices: np.ndarray
    """Each patient's number in `observations`."""
    identifiers: pd.DataFrame = field(repr=False)
    """`name` and `birth_date`, for display."""
    matches: pd.DataFrame = field(repr=False)
    """For each file, whether the patient is in it."""
    outcome: Outcome | None = None
    site: pd.Series | None = None
    observations: Observations | None = field(default=None, repr=False)
    """What the records were derived from under `timing`, and can be derived from again."""
    timing: Timing = field(default_factory=Timing)
    index_dates: pd.Series = field(default_factory=pd.Series)
    censored: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By variable: the `low` and `high` that a value such as <10 allows, and the cell as `typed`."""
    ranges: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By variable: the sheet's own reference range, as `low` and `high`."""
    answers: Mapping[str, pd.Series] = field(default_factory=dict)
    """The words of unknown columns that became numbers, since a model may know them as categories."""
    column_values: Mapping[str, pd.Series] = field(default_factory=dict)
    """By `Column.key`: the values of that column alone, where several columns hold one variable."""
    history: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    """By item that a rule reads: a row for each result or positive finding up to the index date.

    Each has its `patient` (a position in this cohort), `date`, `value`, `low` and `high`, whether it
    `is_current`, `is_latest` or `is_earlier` (undated, and marked as previous or found in prose), and its
    `location`, `row` and cell as `typed`. Haemoglobin also has `lower_limit`, `possible_lower_limit` and the
    `peak` of the three years before it; a stool test says whether it `is_followed_up` by a colonoscopy.
    """
    unresolved: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    """A row for each `patient` and open matter: its `variable`, its `kind` (a `Doubt`) and a `text`."""
    notes: tuple[Note, ...] = ()
    file_questions: tuple[Question, ...] = ()
    outcome_candidates: tuple[str, ...] = ()
    evident_outcome: str | None = None
    """The column that may be taken as the outcome without asking."""
    layers: tuple[str, ...] = ()
    """The names of the layers that were joined to the sheet."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def variables(self) -> dict[str, Variable]:
        """The variables that models may use, by name."""
        return {column.variable.name: column.variable for column in self.columns if column.role == "feature"}

    @property
    def features(self) -> pd.DataFrame:
        return self.values[list(self.variables)]

    @property
    def synthetic(self) -> bool:
        """Whether these are the made-up patients of the sample data, however the file was saved."""
        return bool(self.patient_ids.str.startswith(SYNTHETIC_PREFIX).all())

    @property
    def questions(self) -> list[Question]:
        """What is still open about the files and their columns, although they could be read."""
        asked = (column.question for column in self.columns if column.question and not column.is_excluded)
        return [*self.file_questions, *asked]

    def column_for(self, name: str) -> Column | None:
        """A column that holds this variable of the vocabulary: one in use, and with a question, if any."""
        columns = (column for column in self.columns if column.meaning == name)
        return min(
            columns, key=lambda c: (c.is_excluded, c.question is None, c.role != "feature"), default=None
        )

    def get_column_values(self, column: Column) -> pd.Series:
        """The values that this column alone gives."""
        return self.column_values.get(column.key, self.values[column.variable.name])

    def reference_limits(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The low and high limit for each row: the sheet's own, else the vocabulary's, else NaN."""
        in_sheet = (column.variable for column in self.columns if column.variable.name == name)
        variable = next(in_sheet, None) or VARIABLES.get(name) or Variable(name, name)
        sex = self.values["sex"] if "sex" in self.values else pd.Series(np.nan, index=self.values.index)
        low, high = variable.reference_limits(sex)
        if name not in self.ranges:
            return low, high
        own_low, own_high = self.ranges[name][["low", "high"]].to_numpy().T
        return np.where(np.isnan(own_low), low, own_low), np.where(np.isnan(own_high), high, own_high)

    def table(self) -> pd.DataFrame:
        """The table as understood: ids, known variables, other features, and the outcome if one is named."""
        variables = self.variables
        first = [name for name in _FIRST_IN_TABLE if name in variables]
        rest = sorted(
            (name for name in variables if name not in first), key=lambda n: _ORDER.get(n, len(_ORDER))
        )
        parts = [self.patient_ids.rename("patient_id"), self.values[first + rest]]
        if self.outcome is not None:
            parts.append(pd.Series(self.outcome.values, name="outcome").astype("Int64"))
        return pd.concat(parts, axis=1)

    def strip_history(self) -> Self:
        """The records alone, without the observations, the identifiers and the quoted cells."""
        return replace(
            self,
            observations=None,
            history={},
            unresolved=self.unresolved[:0],
            identifiers=self.identifiers[[]],
        )

    def take(self, rows: ArrayLike) -> Self:
        """The cohort of these patients, given as positions or as a mask."""
        selection = np.asarray(rows)
        positions = np.flatnonzero(selection) if selection.dtype == bool else selection.astype(int)
        return replace(
            self.take_records(positions),
            patient_ids=_take_rows(self.patient_ids, positions),
            sheet_rows=self.sheet_rows[positions],
            patient_indices=self.patient_indices[positions],
            identifiers=_take_rows(self.identifiers, positions),
            matches=_take_rows(self.matches, positions),
            outcome=self.outcome and replace(self.outcome, values=self.outcome.values[positions]),
            site=None if self.site is None else _take_rows(self.site, positions),
        )

    def take_records(self, positions: np.ndarray) -> Self:
        """Select only the tables that are derived from the observations."""
        index = self.values.index
        return replace(
            self,
            values=_take_rows(self.values, positions),
            index_dates=_take_rows(self.index_dates, positions),
            censored={
                name: _take_rows(own.reindex(index), positions).dropna()
                for name, own in self.censored.items()
            },
            ranges={name: _take_rows(own, positions) for name, own in self.ranges.items()},
            answers={name: _take_rows(own, positions) for name, own in self.answers.items()},
            column_values={key: _take_rows(own, positions) for key, own in self.column_values.items()},
            history={name: _take_patients(facts, positions) for name, facts in self.history.items()},
            unresolved=_take_patients(self.unresolved, positions),
        )


def _take_rows[Table: (pd.DataFrame, pd.Series)](table: Table, positions: np.ndarray) -> Table:
    return table.iloc[positions].reset_index(drop=True)


def _take_patients(table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    """The rows of `table` whose `patient` is in `positions`, renumbered to match."""
    patients = table["patient"].to_numpy()
    rows = np.flatnonzero(np.isin(patients, positions))
    pairs = pd.DataFrame({"old": positions, "new": np.arange(len(positions))}).merge(
        pd.DataFrame({"old": patients[rows], "row": rows})
    )
    return table.iloc[pairs["row"]].assign(patient=pairs["new"].to_numpy()).reset_index(drop=True)
