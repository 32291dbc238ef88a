"""From observations to one record per patient at an index date, for triage, training and validation."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.intake.records.history import derive_history, list_unresolved
from crc_core.intake.records.timeline import Timeline, to_dates
from crc_core.intake.records.values import Selection, derive_ages, select_observations
from crc_core.notes import Note
from crc_core.observations import Observations, ObservationSeries, Timing, Use
from crc_core.vocabulary import limits_by_sex

_NOTE_CODES = ("impossible-age", "unused-results")
_RULE_COLUMNS = ("patient", "low", "is_current", "is_latest", "peak", "is_followed_up")


def derive_records(cohort: Cohort, timing: Timing) -> Cohort:
    """The same patients and columns, with every value derived from the observations under `timing`."""
    observations = cohort.observations
    if observations is None:
        return cohort
    derived = _derive_cohort(cohort, observations, timing)
    question = observations.date_question
    if question and not _are_equivalent(derived, _derive_cohort(cohort, observations.swap_dates(), timing)):
        raise question
    return derived


def _derive_cohort(cohort: Cohort, observations: Observations, timing: Timing) -> Cohort:
    count, rows = observations.patient_count, cohort.patient_indices
    outcomes = None
    if cohort.outcome is not None:
        outcomes = np.full(count, np.nan)
        outcomes[rows] = cohort.outcome.values
    timeline = Timeline.create(observations, timing, outcomes)
    groups = defaultdict(list)
    for series in observations.series:
        groups[series.variable.name].append(series)
    own_columns = [column for column in cohort.columns if not column.variable.layer]
    names = list(dict.fromkeys(column.variable.name for column in own_columns))
    inputs = {name: _choose_inputs(groups[name]) for name in names}
    selections = {name: select_observations(group, timeline) for name, group in inputs.items() if group}
    values = {
        name: selections[name].get_values() if name in selections else np.full(count, np.nan)
        for name in names
    }
    notes = _report_unused_results(observations, timeline, timing)
    if "age" in values:
        values["age"], age_notes = derive_ages(selections.get("age"), observations, timeline, timing)
        notes += age_notes
    sexes = pd.Series(values.get("sex", np.full(count, np.nan)), dtype="category")
    history = derive_history(groups, observations, timeline, sexes.astype(object).fillna("").to_numpy(str))
    whole = replace(
        cohort,
        values=pd.DataFrame(values, pd.RangeIndex(count)),
        censored={
            name: own for name, chosen in selections.items() if (own := chosen.get_censored()) is not None
        },
        ranges={
            name: _gather_ranges(chosen, sexes)
            for name, chosen in selections.items()
            if _has_attribute(chosen, "ranges")
        },
        answers={
            name: pd.Series(chosen.gather_categorical(lambda series: series.answers))
            for name, chosen in selections.items()
            if _has_attribute(chosen, "answers")
        },
        column_values=_derive_column_values(own_columns, groups, timeline),
        history=history,
        unresolved=list_unresolved(observations, history, timeline, timing),
        index_dates=pd.Series(to_dates(timeline.index_days)),
        timing=timing,
        notes=(*(note for note in cohort.notes if note.code not in _NOTE_CODES), *notes),
    )
    derived = whole if np.array_equal(rows, np.arange(count)) else whole.take_records(rows)
    if not cohort.layers:
        return derived
    layer_values = cohort.values.drop(columns=names, errors="ignore")
    return replace(derived, values=pd.concat([derived.values, layer_values], axis=1))


def _choose_inputs(group: list[ObservationSeries]) -> list[ObservationSeries]:
    """A variable that was left out altogether keeps its values, for display."""
    return [s for s in group if s.use == Use.INPUT] or [s for s in group if s.use == Use.EXCLUDED]


def _has_attribute(selection: Selection, attribute: str) -> bool:
    return any(getattr(series, attribute) is not None for series in selection.group)


def _gather_ranges(selection: Selection, sexes: pd.Series) -> pd.DataFrame:
    ranges = selection.gather_array(lambda series: series.ranges).T
    low, high = limits_by_sex((ranges[0], ranges[1]), (ranges[2], ranges[3]), sexes)
    return pd.DataFrame({"low": low, "high": high}, copy=False)


def _derive_column_values(
    columns: list[Column], groups: dict[str, list[ObservationSeries]], timeline: Timeline
) -> dict[str, pd.Series]:
    shared = {column.key for column in columns if len(groups[column.variable.name]) > 1}
    return {
        series.key: pd.Series(select_observations([series], timeline).get_values())
        for group in groups.values()
        for series in group
        if series.key in shared and series.use != Use.RULES and not series.is_mention
    }


def _report_unused_results(observations: Observations, timeline: Timeline, timing: Timing) -> list[Note]:
    later_count = stale_count = np.int64(0)
    for series in observations.series:
        if series.days is not None and series.expires and not series.is_mention:
            later_count += np.count_nonzero(
                series.is_filled & (series.days > timeline.index_days[series.patients])
            )
            stale_count += np.count_nonzero(
                series.is_filled & (series.days < timeline.first_valid_days[series.patients])
            )
    day = timing.as_of.isoformat() if timing.as_of else "the patient's index date"
    counts = {
        f"dated after {day}": later_count,
        f"over {timing.valid_months} months older than {day}": stale_count,
    }
    return [
        Note("unused-results", "info", f"Results {when} are no input to a model: {count:,}.")
        for when, count in counts.items()
        if count
    ]


def _are_equivalent(one: Cohort, other: Cohort) -> bool:
    """Whether models and rules would see the same in both."""

    def list_rule_inputs(cohort: Cohort) -> list[pd.DataFrame]:
        histories = [facts[facts.columns.intersection(_RULE_COLUMNS)] for facts in cohort.history.values()]
        used = [c.variable.name for c in cohort.columns if c.role == "feature" or c.meaning]
        return [cohort.values[list(dict.fromkeys(used))], cohort.unresolved[["patient", "kind"]], *histories]

    return all(a.equals(b) for a, b in zip(list_rule_inputs(one), list_rule_inputs(other), strict=True))
