"""What the rules read: each patient's results and findings over time, and whatever is unresolved."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np
import pandas as pd

from crc_core.intake.records.timeline import Timeline, reduce_days, select_best, to_dates
from crc_core.observations import TEXT, Doubt, Observations, ObservationSeries, Status, Timing, to_day
from crc_core.vocabulary import ENTRIES, STOOL_TESTS

# The period within which a fall in haemoglobin counts: three years.
_PEAK_DAYS = 1096
_PATIENT_SPAN = 1_000_000
_UNRESOLVED_COLUMNS = ["patient", "variable", "kind", "text"]


def derive_history(
    groups: Mapping[str, Sequence[ObservationSeries]],
    observations: Observations,
    timeline: Timeline,
    sexes: np.ndarray,
) -> dict[str, pd.DataFrame]:
    """The tables of `Cohort.history`. `sexes` has "male", "female" or "" for each patient."""
    history = {}
    for name, group in groups.items():
        entry = ENTRIES.get(name)
        if entry and (entry.is_decisive or entry.variable.group == "symptom"):
            history[name] = pd.concat(
                [_list_facts(series, timeline, sexes) for series in group], ignore_index=True
            )
    if "hemoglobin" in history:
        history["hemoglobin"]["peak"] = _find_peaks(history["hemoglobin"])
    count = observations.patient_count
    colonoscopies = reduce_days(observations.colonoscopy_days, count, np.fmax, timeline.index_days - 1)
    for name in history.keys() & STOOL_TESTS:
        facts = history[name]
        facts["is_followed_up"] = colonoscopies[facts["patient"]] >= facts["day"].to_numpy()
    for facts in history.values():
        latest = np.full(count, -np.inf)
        np.maximum.at(latest, facts["patient"], facts["order"])
        facts["is_latest"] = facts["order"] == latest[facts["patient"]]
    return history


def _mark_facts(series: ObservationSeries) -> np.ndarray:
    """Every result of a test, but of a finding only a yes."""
    is_finding = series.variable.kind == "yes-no" and series.variable.name not in STOOL_TESTS
    return np.asarray(series.values == 1) if is_finding else series.is_filled


def _list_facts(series: ObservationSeries, timeline: Timeline, sexes: np.ndarray) -> pd.DataFrame:
    positions = np.flatnonzero(_mark_facts(series))
    if series.days is not None or series.is_afterwards:
        positions = positions[~timeline.place_observations(series, positions).is_later]
    placement, patients = timeline.place_observations(series, positions), series.patients[positions]
    low, high = series.get_bounds(positions)
    own_days = np.full(len(positions), np.nan) if series.days is None else series.days[positions]
    assert series.typed is not None
    facts = {
        "patient": patients,
        "date": to_dates(own_days),
        "day": placement.days,
        "order": placement.order,
        "value": series.values[positions],
        "low": low,
        "high": high,
        "is_current": ~placement.is_stale,
        "is_earlier": series.is_mention | (np.isnan(own_days) & (series.sequence < 0)),
        "typed": pd.Series(
            series.typed.categories.to_numpy(object)[series.typed.codes[positions]], dtype=object
        ),
        "location": pd.Series(series.location, range(len(positions)), dtype=object),
        "row": series.rows[positions],
    }
    if series.variable.name == "hemoglobin":
        facts["lower_limit"], facts["possible_lower_limit"] = _find_lower_limits(
            series, positions, sexes[patients]
        )
    return pd.DataFrame(facts, copy=False)


def _find_lower_limits(
    series: ObservationSeries, positions: np.ndarray, sexes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that the lower limit can be. They differ where the sex is unknown."""
    assert series.variable.reference_male and series.variable.reference_female
    limits = np.tile(
        [series.variable.reference_male[0], series.variable.reference_female[0]], (len(positions), 1)
    )
    if series.ranges is not None:
        own = series.ranges[positions][:, ::2]
        limits = np.where(np.isnan(own), limits, own)
    is_sex = [sexes == "male", sexes == "female"]
    return np.select(is_sex, list(limits.T), limits.min(axis=1)), np.select(
        is_sex, list(limits.T), limits.max(axis=1)
    )


def _find_peaks(facts: pd.DataFrame) -> np.ndarray:
    """For each result, the highest of the patient's that may precede it by up to three years."""
    if facts.empty:
        return np.zeros(0)
    ranks = (facts["order"] - facts["order"].min()).to_numpy(np.int64)
    keys = facts["patient"].to_numpy(np.int64) * (ranks.max() + 1) + ranks
    order = np.argsort(keys)
    # Results of unknown order may each precede the others.
    is_first = np.diff(keys[order], prepend=-1) > 0
    lows = np.fmax.reduceat(facts["low"].to_numpy()[order], np.flatnonzero(is_first))[np.cumsum(is_first) - 1]
    # One clock for all patients, far apart, lets a single rolling window serve them all.
    clock = facts["patient"].to_numpy()[order] * _PATIENT_SPAN + facts["day"].to_numpy()[order].astype(int)
    ordered = pd.Series(lows, pd.DatetimeIndex(clock.astype("datetime64[s]")))
    peaks = np.empty(len(facts))
    peaks[order] = ordered.rolling(f"{_PEAK_DAYS}s", closed="both").max()
    return peaks


def list_unresolved(
    observations: Observations, history: Mapping[str, pd.DataFrame], timeline: Timeline, timing: Timing
) -> pd.DataFrame:
    """The table of `Cohort.unresolved`."""
    parts = [observations.identity_doubts.assign(variable=TEXT, kind=Doubt.IDENTITY.value)]
    for series in observations.series:
        if series.issues is not None:
            parts.append(_list_open_issues(series, series.issues, history, timeline))
        if series.days is not None and series.variable.name in history:
            parts.append(_list_future_results(series, series.days, timeline))
    parts.append(_list_stale_stool_tests(history, timeline, timing))
    unresolved = pd.concat([part[_UNRESOLVED_COLUMNS] for part in parts], ignore_index=True)
    unresolved = unresolved.astype({"patient": int, "variable": "str", "kind": "str", "text": "str"})
    ranks = pd.Categorical(unresolved["kind"], [kind.value for kind in Doubt]).codes
    unresolved = unresolved.iloc[np.lexsort((ranks, unresolved["patient"]))]
    return unresolved.drop_duplicates(["patient", "text"], ignore_index=True)


def _list_open_issues(
    series: ObservationSeries, issues: pd.DataFrame, history: Mapping[str, pd.DataFrame], timeline: Timeline
) -> pd.DataFrame:
    positions, name = issues.index.to_numpy(), issues["variable"].iat[0]
    placement, patients = timeline.place_observations(series, positions), series.patients[positions]
    is_rejected = (issues["status"] == Status.REJECTED).to_numpy()
    # An old stool test that cannot be read may have been positive.
    is_expired = placement.is_stale & (is_rejected | (name not in STOOL_TESTS))
    is_open = (issues["status"] != Status.WITHDRAWN).to_numpy() & ~placement.is_later & ~is_expired
    if is_rejected.any():
        latest = np.full(len(timeline.index_days), -np.inf)
        for other in history.keys() & (STOOL_TESTS if name in STOOL_TESTS else [name]):
            valid = history[other][~history[other]["is_earlier"]]
            np.maximum.at(latest, valid["patient"], valid["order"])
        is_open &= ~(is_rejected & (latest[patients] >= placement.order))
    kinds = np.where(
        is_rejected, Doubt.REJECTED.value, Doubt.TEXT.value if name == TEXT else Doubt.CELL.value
    )
    return issues.assign(patient=patients, kind=kinds)[is_open]


def _list_future_results(series: ObservationSeries, days: np.ndarray, timeline: Timeline) -> pd.DataFrame:
    """A date after today is a mistake, so its result must not vanish as merely later than the index date."""
    index_days = timeline.index_days[series.patients]
    is_future = (days > index_days) & (index_days >= to_day(date.today()))
    positions = np.flatnonzero(is_future & _mark_facts(series))
    assert series.typed is not None
    cells = zip(series.rows[positions], series.typed[positions], to_dates(days[positions]), strict=True)
    texts = [
        f'{series.location}, row {row}: "{typed}" is dated {day:%Y-%m-%d}, in the future.'
        for row, typed, day in cells
    ]
    return pd.DataFrame(
        {
            "patient": series.patients[positions],
            "variable": series.variable.name,
            "kind": Doubt.CELL.value,
            "text": texts,
        }
    )


def _list_stale_stool_tests(
    history: Mapping[str, pd.DataFrame], timeline: Timeline, timing: Timing
) -> pd.DataFrame:
    """The last stool test of each patient who has one, but none that is known to be current."""
    tables = [history[name] for name in STOOL_TESTS if name in history]
    if not tables:
        return pd.DataFrame(columns=_UNRESOLVED_COLUMNS)
    facts = pd.concat(tables, ignore_index=True)
    patients = facts["patient"].to_numpy()
    is_valid = (facts["is_current"] & ~facts["is_earlier"]).to_numpy()
    last = select_best(patients, len(timeline.index_days), is_valid.astype(float), facts["order"].to_numpy())
    stale = facts.iloc[last[last >= 0]][~is_valid[last[last >= 0]]]
    ages = np.where(
        stale["is_current"],
        "is not known to be current",
        "dated "
        + stale["date"].dt.strftime("%Y-%m-%d").fillna("").astype(object)
        + f", is over {timing.valid_months} months old",
    )
    cells = zip(stale["location"], stale["row"], stale["typed"], ages, strict=True)
    texts = [
        f'{location}, row {row}: the last stool test, "{typed}", {age}.'
        for location, row, typed, age in cells
    ]
    return pd.DataFrame(
        {"patient": stale["patient"].to_numpy(), "variable": "fit", "kind": Doubt.STALE.value, "text": texts}
    )
