"""Where each observation lies in time, relative to its patient's index date."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd

from crc_core.observations import Observations, ObservationSeries, Timing, to_day

_SEQUENCE_SPAN = 4096
_YEAR_DAYS = 365


@dataclass(frozen=True, eq=False)
class Placement:
    """For each observation of a series. `order` grows with time, and is equal where the order is unknown."""

    days: np.ndarray
    """The observation's date. An undated one is put at the index date, or a year before if marked earlier."""
    order: np.ndarray
    is_later: np.ndarray
    is_stale: np.ndarray


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each patient's `index_days` and `first_valid_days`, which are NaN for one who has no date at all.

    `is_labelled` marks the patients whose index date precedes a known outcome.
    """

    index_days: np.ndarray
    first_valid_days: np.ndarray
    is_labelled: np.ndarray

    @classmethod
    def create(cls, observations: Observations, timing: Timing, outcomes: np.ndarray | None) -> Self:
        """`outcomes` has NaN for a patient with none, who is placed as of today."""
        count = observations.patient_count
        is_labelled = np.zeros(count, bool) if outcomes is None or timing.as_of else ~np.isnan(outcomes)
        if timing.as_of:
            index_days = np.full(count, to_day(timing.as_of))
        else:
            index_days = find_last_result_days(observations, np.full(count, np.nan))
        if outcomes is not None and not timing.as_of:
            stated = reduce_days(observations.index_days, count, np.fmin)
            index_days = np.where(
                is_labelled, np.where(np.isnan(stated), index_days, stated), to_day(date.today())
            )
        indices, distinct = pd.factorize(index_days, use_na_sentinel=False)
        starts = to_dates(distinct) - pd.DateOffset(months=timing.valid_months)
        first_valid_days = (starts - pd.Timestamp(0)).days.to_numpy(float, na_value=np.nan)[indices]
        return cls(index_days, first_valid_days, is_labelled)

    def place_observations(self, series: ObservationSeries, positions: np.ndarray) -> Placement:
        """Of the observations at `positions` in `series`."""
        patients = series.patients[positions]
        index_days = self.index_days[patients]
        own_days = np.full(len(patients), np.nan) if series.days is None else series.days[positions]
        assumed = np.nan_to_num(index_days) - _YEAR_DAYS * (series.sequence < 0)
        days = np.where(np.isnan(own_days), assumed, own_days)
        is_later = own_days > index_days
        if series.is_afterwards:
            is_later |= self.is_labelled[patients]
        is_stale = own_days < self.first_valid_days[patients] if series.expires else np.zeros(len(days), bool)
        return Placement(days, days * _SEQUENCE_SPAN + series.sequence, is_later, is_stale)


def to_dates(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(days.astype("datetime64[D]").astype("datetime64[s]"))


def reduce_days(
    group: Iterable[ObservationSeries], count: int, function: np.ufunc, limits: np.ndarray | None = None
) -> np.ndarray:
    """Each patient's first or last date in `group`, by `np.fmin` or `np.fmax`, on or before their limit."""
    result = np.full(count, np.nan)
    for series in group:
        if series.days is not None:
            is_used = series.is_filled & ~np.isnan(series.days)
            if limits is not None:
                is_used &= ~(series.days > limits[series.patients])
            function.at(result, series.patients[is_used], series.days[is_used])
    return result


def find_last_result_days(observations: Observations, limits: np.ndarray) -> np.ndarray:
    """The date of each patient's last observation up to their limit. A result counts before a row's date."""
    count = observations.patient_count
    dated = [series for series in observations.series if series.days is not None]
    days = reduce_days((series for series in dated if not series.is_static), count, np.fmax, limits)
    if np.isnan(days).any():
        rest = reduce_days((series for series in dated if series.is_static), count, np.fmax, limits)
        days = np.where(np.isnan(days), rest, days)
    return days


def select_best(patients: np.ndarray, count: int, *criteria: np.ndarray) -> np.ndarray:
    """Each patient's position with the highest first criterion, then second and so on, or -1."""
    positions = np.arange(len(patients))
    has_rivals = np.bincount(patients, minlength=1).max() > 1
    for criterion in criteria if has_rivals else ():
        own, values = patients[positions], criterion[positions]
        best = np.full(count, -np.inf)
        np.maximum.at(best, own, values)
        positions = positions[values == best[own]]
    selected = np.full(count, -1)
    selected[patients[positions]] = positions
    return selected
