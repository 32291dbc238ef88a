"""One patient: the answer, how sure it is, and why."""

import html
from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from crc_core import wording
from crc_core.assessment import Assessment
from crc_core.figures import patient as figures
from crc_core.figures import theme
from crc_core.inputs import Inputs
from crc_core.notes import InputError
from crc_core.reports.patient import PatientReport
from ui import layers, state, widgets

_MOST_CHANGEABLE = 8
_MAX_UNRESOLVED, _MAX_RECORD_ROWS = 4, 200


def show(
    dataset: state.Dataset, assessment: Assessment, row: int, steps: Callable[[], None] | None = None
) -> None:
    """`steps` draws the buttons that lead to other patients."""
    report = dataset.get_or_compute("report", (assessment, row), lambda: PatientReport(assessment, row))
    with st.container(border=True):
        # Its own container, so that the buttons keep their focus from one patient to the next.
        with st.container(gap="xsmall"):
            _answer(report)
        with st.container(horizontal=True):
            widgets.download(
                "Printable report", report.to_html, "patient-report", "html", dataset, type="primary"
            )
            if steps:
                steps()
    layers.spectrogram(assessment.cohort, row)
    why, results, change = st.tabs(["Why", "Results", "What if"], key="patient tab", on_change="rerun")
    if results.open:
        with results:
            _results(report)
    elif change.open:
        with change:
            _what_if(report, f"{dataset.key} {row} {id(assessment.values)}")
    else:
        with why:
            if report.has_risk:
                widgets.chart(figures.contributions(report.reasons), "What raised and lowered this risk")
                widgets.text(report.starting_point, "quiet")
            for remark in report.remarks:
                widgets.text(remark, "quiet")


def _answer(report: PatientReport) -> None:
    result = report.result
    colour = theme.BAND_COLOURS[result["band"]]
    band = report.band and f'<span class="crc-callout" style="--colour:{colour}">{report.band}</span>'
    name, who = html.escape(result["patient_id"]), html.escape(report.who)
    st.html(f'<div class="crc-patient"><b>{name}</b><span class="crc-quiet">{who}</span>{band}</div>')
    if result["next_step"]:
        widgets.callout(result["next_step"], colour, "Next step", separator=":")
    if unresolved := report.unresolved:
        widgets.bullet_callout(
            "Unresolved", unresolved[:_MAX_UNRESOLVED], theme.BAND_COLOURS["needs-decision"]
        )
        if len(unresolved) > _MAX_UNRESOLVED:
            with st.expander(f"{len(unresolved) - _MAX_UNRESOLVED:,} more unresolved"):
                widgets.bullet_callout("Unresolved", unresolved[_MAX_UNRESOLVED:], theme.SLATE)
    if report.is_figure_overruled:
        _show_flags(report)
        widgets.text(f"{report.advice} {report.headline}")
        _show_gauge(report)
    else:
        _show_gauge(report)
        widgets.text(f"{report.headline} {report.advice}")
        _show_flags(report)


def _show_gauge(report: PatientReport) -> None:
    if report.has_risk:
        prevalence = report.assessment.setting.prevalence
        gauge = figures.gauge(report.result, prevalence, report.threshold, report.is_figure_overruled)
        widgets.chart(gauge, "Risk gauge")


def _show_flags(report: PatientReport) -> None:
    for flag in report.flags:
        step = "" if flag.next_step == report.result["next_step"] else flag.next_step
        widgets.callout(step, theme.BAND_COLOURS[flag.band], flag.label, flag.source)


def _results(report: PatientReport) -> None:
    if not report.record.empty:
        st.caption("What the rules read, newest first and as written.")
        widgets.text_table(report.record.head(_MAX_RECORD_ROWS), "Dated results and findings")
        if len(report.record) > _MAX_RECORD_ROWS:
            st.caption(f"Not shown: {len(report.record) - _MAX_RECORD_ROWS:,} older.")
    if report.results.empty:
        st.caption("None of this patient's results has a known reference range.")
    else:
        widgets.grid(report.results, "Results against their reference ranges")
    for line in filter(None, [*report.scores, report.index]):
        widgets.text(line, "quiet")


def _what_if(report: PatientReport, key: str) -> None:
    assessment, inputs = report.assessment, report.assessment.scoring.inputs
    actual = assessment.values.iloc[report.row]
    entered = value_inputs(inputs, inputs.strongest(_MOST_CHANGEABLE), actual, f"what if {key}")
    changes = {n: v for n, v in entered.items() if v != actual[n] and not (v is None and pd.isna(actual[n]))}
    if not changes:
        st.caption(
            "Change a value to see how the figure would move. It shows the model, not a treatment's effect."
        )
        return
    try:
        changed = PatientReport(assessment.what_if(report.row, changes), 0)
    except InputError as error:
        widgets.problem(error)
        return
    if not changed.has_risk:
        widgets.caution(changed.headline)
        return
    risk, low, high = map(wording.percent, changed.result[["risk", "risk_low", "risk_high"]])
    before = f", against {wording.percent(report.result['risk'])} as recorded" if report.has_risk else ""
    title = ": ".join(filter(None, [changed.band, risk]))
    advice = changed.advice if changed.is_figure_overruled else ""
    text = f"Interval {low} to {high}{before}. {advice}".strip()
    widgets.callout(text, theme.BAND_COLOURS[changed.result["band"]], title)


def value_inputs(inputs: Inputs, names: list[str], values: pd.Series, key: str) -> dict[str, Any]:
    """A widget for each of these inputs, in canonical units. An empty one gives None."""
    entered: dict[str, Any] = {}
    with st.container(horizontal=True):
        for name in names:
            variable, value = inputs.variables[name], values.get(name)
            label = widgets.literal(
                f"{variable.label} ({variable.unit})" if variable.unit else variable.label
            )
            common: dict[str, Any] = {"key": f"{key} {name}", "width": 170, "placeholder": "Unknown"}
            if variable.kind == "number":
                entered[name] = st.number_input(
                    label, value=None if pd.isna(value) else float(value), step=1.0, format="%g", **common
                )
                continue
            known = inputs.categories.get(name, [])
            choices = {0.0: "no", 1.0: "yes"} if variable.kind == "yes-no" else {c: c for c in known}
            if pd.notna(value):
                choices.setdefault(value, value)
            index = list(choices).index(value) if pd.notna(value) else None
            entered[name] = st.selectbox(label, list(choices), index, choices.__getitem__, **common)
    return entered
