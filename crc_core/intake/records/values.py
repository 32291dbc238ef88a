"""The one value of each variable that a model gets for a patient."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from crc_core.intake.records.timeline import (
    Timeline,
    find_last_result_days,
    reduce_days,
    select_best,
    to_dates,
)
from crc_core.intake.table.fields import find_first_rows
from crc_core.notes import Note
from crc_core.observations import Observations, ObservationSeries, Timing, to_day
from crc_core.vocabulary import ENTRIES, VARIABLES

_YEAR_DAYS = 365.25
_MAX_AGE_NOTES = 50


@dataclass(frozen=True, eq=False)
class Selection:
    """Each patient's observation: its series as an index into `group`, or -1, and its position there."""

    group: Sequence[ObservationSeries]
    owners: np.ndarray
    positions: np.ndarray
    is_identity: bool = False
    """Whether the one series already has each patient's value in turn."""

    def gather_array(
        self, get_array: Callable[[ObservationSeries], np.ndarray | None], fill: object = np.nan
    ) -> np.ndarray:
        """The selected entries of an array that each series has, or `fill`."""
        result = None
        for index, series in enumerate(self.group):
            if (array := get_array(series)) is not None:
                if self.is_identity:
                    return array
                if len(self.group) == 1 and len(array):
                    result = array.take(self.positions, axis=0)
                    result[self.owners < 0] = fill
                    continue
                if result is None:
                    result = np.full((len(self.owners), *array.shape[1:]), fill, array.dtype)
                is_own = self.owners == index
                result[is_own] = array[self.positions[is_own]]
        return np.full(len(self.owners), fill) if result is None else result

    def gather_categorical(
        self, get_categorical: Callable[[ObservationSeries], pd.Categorical | None]
    ) -> pd.Categorical:
        own = {series: values for series in self.group if (values := get_categorical(series)) is not None}
        categories = _merge_categories(list(own.values()))
        codes = {series: _recode_column(values, categories) for series, values in own.items()}
        return pd.Categorical.from_codes(self.gather_array(codes.get, -1), categories, validate=False)

    def get_values(self) -> np.ndarray | pd.Categorical:
        if isinstance(self.group[0].values, pd.Categorical):
            return self.gather_categorical(lambda series: series.values)
        return self.gather_array(lambda series: series.values)

    def get_censored(self) -> pd.DataFrame | None:
        """`low`, `high` and the cell as `typed`, indexed by the patients whose value is censored."""
        parts = []
        for index, series in enumerate(self.group):
            if series.bounds is not None and series.typed is not None and series.variable.kind == "number":
                patients = np.flatnonzero(
                    (self.owners == index) & np.isin(self.positions, series.bounds.index)
                )
                positions = self.positions[patients]
                bounds = series.bounds.loc[positions].set_axis(patients)
                parts.append(bounds.assign(typed=pd.array(series.typed[positions], dtype="str")))
        censored = pd.concat(parts).sort_index() if parts else None
        return censored if censored is not None and len(censored) else None


def select_observations(group: Sequence[ObservationSeries], timeline: Timeline) -> Selection:
    """The highest current FIT, any yes, and otherwise the latest. Of several on one day, the worst counts."""
    count, first = len(timeline.index_days), group[0]
    is_undated = first.days is None or first.is_static
    if len(group) == 1 and first.is_aligned and len(first.patients) == count and is_undated:
        return Selection(group, np.zeros(count, int), first.patients, is_identity=True)
    if len(group) == 1 and first.is_descriptive:
        filled = np.flatnonzero(first.is_filled)
        positions = np.append(filled, -1)[find_first_rows(first.patients[filled], count)]
        return Selection(group, np.minimum(positions, 0), positions)
    variable = first.variable
    categories = _merge_categories([s.values for s in group]) if variable.kind == "category" else None
    sign = -1 if variable.name in ENTRIES and ENTRIES[variable.name].low_is_worse else 1
    parts = []
    for index, series in enumerate(group):
        positions = np.flatnonzero(series.is_filled)
        placement = timeline.place_observations(series, positions)
        # Of static values after the index date, the nearest serves where there is no earlier one.
        order = np.where(placement.is_later, -1e12 - placement.order, placement.order)
        is_usable = series.is_static | ~(placement.is_later | placement.is_stale)
        positions = positions[is_usable]
        numbers = series.values if categories is None else _recode_column(series.values, categories)
        low, high = series.get_bounds(positions) if series.bounds is not None else (numbers[positions],) * 2
        edge = low if sign < 0 else high
        owners = np.full(len(positions), index)
        parts.append(
            (
                series.patients[positions],
                owners,
                positions,
                order[is_usable],
                sign * numbers[positions],
                sign * edge,
            )
        )
    patients, owners, positions, order, severity, edge = map(np.concatenate, zip(*parts, strict=True))
    by_severity = variable.name == "fit" or variable.kind == "yes-no"
    criteria = (severity, edge, order) if by_severity else (order, severity, edge)
    best = select_best(patients, count, *(criterion.astype(float, copy=False) for criterion in criteria))
    return Selection(group, np.append(owners, -1)[best], np.append(positions, -1)[best])


def _merge_categories(columns: Sequence[pd.Categorical]) -> pd.Index:
    categories = columns[0].categories
    for column in columns[1:]:
        categories = categories.union(column.categories)
    return categories


def _recode_column(column: pd.Categorical, categories: pd.Index) -> np.ndarray:
    if column.categories is categories:
        return column.codes.astype(np.int32)
    return np.append(categories.get_indexer(column.categories), -1).astype(np.int32)[column.codes]


def derive_ages(
    stated: Selection | None, observations: Observations, timeline: Timeline, timing: Timing
) -> tuple[np.ndarray, list[Note]]:
    """Each patient's age at their latest result: as stated, or else from their date of birth."""
    count = observations.patient_count
    ages, stated_days = np.full(count, np.nan), np.full(count, np.nan)
    if stated is not None:
        ages, stated_days = (
            stated.gather_array(lambda series: series.values),
            stated.gather_array(lambda series: series.days),
        )
    needs_birth = bool(observations.birth_days) and np.isnan(ages).any()
    if not needs_birth and np.isnan(stated_days).all():
        return ages, []
    days = find_last_result_days(observations, timeline.index_days)
    ages = ages + np.floor(np.nan_to_num(np.maximum(days - stated_days, 0)) / _YEAR_DAYS)
    if not needs_birth:
        return ages, []
    if timing.exam_day:
        days[np.isnan(days)] = to_day(timing.exam_day)
    # Today is no stand-in for the unknown date of a study's exam.
    fallback = np.where(timeline.is_labelled, np.nan, to_day(date.today()))
    days = np.where(
        np.isnan(days), np.where(np.isnan(timeline.index_days), fallback, timeline.index_days), days
    )
    counted = np.floor(
        (_to_yyyymmdd(days) - _to_yyyymmdd(reduce_days(observations.birth_days, count, np.fmin))) / 10000
    )
    low, high = VARIABLES["age"].plausible or (0, np.inf)
    is_impossible = np.isnan(ages) & ((counted < low) | (counted > high))
    ages = np.where(np.isnan(ages) & ~is_impossible, counted, ages)
    return ages, _report_impossible_ages(observations.birth_days, is_impossible)


def _to_yyyymmdd(days: np.ndarray) -> np.ndarray:
    dates = to_dates(days)
    return (dates.year * 10000.0 + dates.month * 100 + dates.day).to_numpy(float, na_value=np.nan)


def _report_impossible_ages(births: Sequence[ObservationSeries], is_impossible: np.ndarray) -> list[Note]:
    notes = []
    for series in births:
        for row in series.rows[is_impossible[series.patients] & series.is_filled][:_MAX_AGE_NOTES].tolist():
            text = (
                f"{series.location}, row {row} gives an impossible age at the exam, so the age was left "
                "empty."
            )
            notes.append(Note("impossible-age", "warning", text, row, series.variable.label))
    return notes
