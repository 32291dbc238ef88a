"""The day for which the Patients page triages, and for how long a result is current."""

from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from crc_core.assessment import Assessment
from crc_core.observations import DEFAULT_VALID_MONTHS
from ui import widgets
from ui.dataset import Dataset

_EARLIEST_DAY, _MAX_MONTHS = date(1950, 1, 1), 120


def describe_timing(assessment: Assessment) -> str:
    timing = assessment.cohort.timing
    day = timing.as_of.isoformat() if timing.as_of else "each patient's own index date"
    return f"As of {day}" + " (today)" * (timing.as_of == date.today())


def show_timing_notice(dataset: Dataset, assessment: Assessment) -> None:
    """A day or a period that differs from its default stays in view, with the results that it excludes."""
    timing, sentences = dataset.timing, []
    if timing.get_as_of() != date.today():
        sentences.append(f"{describe_timing(assessment)}, not today: nothing later is used.")
    if timing.valid_months not in (None, DEFAULT_VALID_MONTHS):
        sentences.append(f"A result is current for {timing.valid_months} months, not {DEFAULT_VALID_MONTHS}.")
    if sentences:
        widgets.caution(" ".join(sentences))


def show_timing_controls(dataset: Dataset) -> None:
    timing, key = dataset.timing, f"timing {dataset.key}"

    def bind_widget(field_name: str) -> dict[str, Any]:
        def apply() -> None:
            value = st.session_state[f"{key} {field_name}"]
            # Today is stored as None, so that a page left open overnight moves on to the next day.
            changes: dict[str, Any] = {field_name: None if value == date.today() else value}
            dataset.timing = replace(dataset.timing, **changes)

        return {"key": f"{key} {field_name}", "on_change": apply}

    with st.container(horizontal=True):
        st.date_input(
            "Triage as of",
            timing.day or date.today(),
            _EARLIEST_DAY,
            max(date.today(), timing.day or _EARLIEST_DAY),
            format="YYYY-MM-DD",
            disabled=timing.uses_index_dates,
            **bind_widget("day"),
        )
        st.number_input(
            "A result is current for (months)",
            1,
            _MAX_MONTHS,
            timing.valid_months or DEFAULT_VALID_MONTHS,
            **bind_widget("valid_months"),
        )
    if dataset.cohort.outcome is not None:
        st.toggle(
            "Use each patient's own index date",
            timing.uses_index_dates,
            help="Their colonoscopy or diagnosis, or else their last result, as in training and validation.",
            **bind_widget("uses_index_dates"),
        )
