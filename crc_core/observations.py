"""The dated facts that files state about patients, before they are reduced to one record each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from crc_core.notes import InputError, Question
from crc_core.vocabulary import Variable

DEFAULT_VALID_MONTHS = 12
_MAX_VALID_MONTHS = 1200
TEXT = "text"
"""The variable of an issue about text, or about a column that only resembles a decisive item."""


def to_day(day: date) -> float:
    """Days since 1970-01-01."""
    return float((day - date(1970, 1, 1)).days)


@dataclass(frozen=True)
class Timing:
    """How observations become records.

    `as_of` is every patient's index date. Without it, that is their colonoscopy or diagnosis if the cohort
    has outcomes, and otherwise their last result. A result is current for `valid_months` before the index
    date. `exam_day` is the day to count an age to where a patient has no dated result.
    """

    as_of: date | None = None
    valid_months: int = DEFAULT_VALID_MONTHS
    exam_day: date | None = None

    @classmethod
    def parse(cls, as_of: str | date | None, valid_months: int, exam_date: str | date | None = None) -> Self:
        """From the user's arguments, in which a date may be "today" or in ISO form."""
        if valid_months not in range(1, _MAX_VALID_MONTHS + 1):
            raise InputError(
                f"A result must stay current for 1 to {_MAX_VALID_MONTHS} whole months, not {valid_months}."
            )
        return cls(_parse_day(as_of, "as-of date"), int(valid_months), _parse_day(exam_date, "exam date"))


def _parse_day(value: str | date | None, description: str) -> date | None:
    if value is None:
        return None
    try:
        return date.today() if str(value).lower() == "today" else date.fromisoformat(str(value)[:10])
    except ValueError:
        raise InputError(
            f'The {description} must be "today" or a date such as 2026-03-09, not "{value}".'
        ) from None


class Use(StrEnum):
    """Who reads a series. The rules read all of them."""

    INPUT = "input"
    EXCLUDED = "excluded"  # a column that the user left out of models
    RULES = "rules"  # findings in notes and comments, which have no column of their own


class Status(StrEnum):
    """Why a cell gave no value."""

    UNREADABLE = "unreadable"
    REJECTED = "rejected"  # pending, spoiled or struck out: a later result replaces it
    WITHDRAWN = "withdrawn"


class Doubt(StrEnum):
    """The kinds of unresolved matter, in the order in which a clinician should settle them."""

    IDENTITY = "identity"
    CELL = "cell"
    TEXT = "text"
    REJECTED = "rejected"
    STALE = "stale"
    MISSING = "missing"


@dataclass(frozen=True, eq=False)
class ObservationSeries:
    """The observations of one variable from one column of one file, as parallel arrays.

    Wide tables share `patients`, `rows` and `days` between their series, so a fact costs one number.
    Dates are days since 1970 as floats, with NaN for none.
    """

    variable: Variable
    key: str
    """The `Column.key` of the source column."""
    location: str
    """The source column in words, for messages."""
    patients: np.ndarray
    rows: np.ndarray
    values: np.ndarray | pd.Categorical
    days: np.ndarray | None = None
    swapped_days: np.ndarray | None = None
    """`days` with day and month exchanged, if the file allows both orders."""
    sequence: int = 1
    """The order of repeat columns. A negative one is marked as earlier than the patient's current results."""
    use: Use = Use.INPUT
    is_aligned: bool = False
    """Whether `patients` is 0, 1, 2 and so on."""
    is_mention: bool = False
    """Whether the values were found in prose, where they may be of any age."""
    is_static: bool = False
    """Whether a value dated after the index date may be used, as the patient's sex may."""
    is_descriptive: bool = False
    """Whether any one of a patient's values will do, as of their name or sex."""
    expires: bool = False
    is_afterwards: bool = False
    """Whether the column is filled in after colonoscopy or diagnosis."""
    typed: pd.Categorical | None = None
    bounds: pd.DataFrame | None = None
    """`low` and `high` of the censored cells, indexed by position in the series."""
    ranges: np.ndarray | None = None
    """The sheet's reference range for each cell: low and high for men, then for women."""
    answers: pd.Categorical | None = None
    issues: pd.DataFrame | None = None
    """`variable`, `status` and `text` of each cell that gave no value, indexed by position in the series."""

    @cached_property
    def is_filled(self) -> np.ndarray:
        return ~pd.isna(self.values)

    def get_bounds(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each number at `positions` can be, which differ for <10."""
        low, high = np.array(self.values, float), np.array(self.values, float)
        if self.bounds is not None:
            low[self.bounds.index], high[self.bounds.index] = self.bounds["low"], self.bounds["high"]
        return low[positions], high[positions]


@dataclass(frozen=True, eq=False)
class Observations:
    """Everything that was read about `patient_count` patients, who are numbered from 0.

    In `birth_days`, `colonoscopy_days` and `index_days` the dates themselves are the facts.
    `identity_doubts` has a `patient` and a `text` for each. `date_question` asks for the order of day and
    month, and is raised only if the two orders give different records.
    """

    patient_count: int
    series: tuple[ObservationSeries, ...]
    identity_doubts: pd.DataFrame
    birth_days: tuple[ObservationSeries, ...] = ()
    colonoscopy_days: tuple[ObservationSeries, ...] = ()
    index_days: tuple[ObservationSeries, ...] = ()
    date_question: Question | None = field(default=None, repr=False)

    def select_column(self, key: str) -> Iterator[ObservationSeries]:
        """The series that came from the column with this `Column.key`."""
        return (series for series in self.series if series.key == key)

    def swap_dates(self) -> Self:
        """The same observations, with ambiguous dates read month first."""

        def swap_days(group: tuple[ObservationSeries, ...]) -> tuple[ObservationSeries, ...]:
            return tuple(
                series if series.swapped_days is None else replace(series, days=series.swapped_days)
                for series in group
            )

        return replace(
            self,
            series=swap_days(self.series),
            birth_days=swap_days(self.birth_days),
            colonoscopy_days=swap_days(self.colonoscopy_days),
            index_days=swap_days(self.index_days),
            date_question=None,
        )
