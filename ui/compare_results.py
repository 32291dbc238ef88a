"""The Compare page's answer: the verdict and the confusion matrices."""

import pandas as pd
import streamlit as st

from crc_core.background import Job
from crc_core.evaluation import Evaluation, label
from crc_core.figures.comparison import confusion_matrix
from crc_core.model import card_for
from crc_core.notes import Question
from crc_core.protocols import describe
from crc_core.reports import comparison
from crc_core.study import breakdowns, checks
from crc_core.study.verdict import verdict
from ui import assessing, compare_details, compare_setup, questions, state, widgets

_AS_TRAINED = 0.0
_THRESHOLDS = [_AS_TRAINED, 0.1, 0.2, 0.5, 1, 1.5, *range(2, 100)]
_SIDE_BY_SIDE = 4


def show(dataset: state.Dataset, job: Job) -> None:
    evaluation, lead = job.status.result, st.container()
    with st.container():
        finished = widgets.watch(job, compare_setup.COMPARISON, evaluation)
    with lead:
        if evaluation is not None:
            sentence = dataset.get_or_compute("verdict", evaluation, lambda: verdict(evaluation))
            widgets.text(sentence if finished and not job.status.cancelled else f"So far: {sentence}", "lead")
    compare_setup.show(dataset)
    if evaluation is None:
        return
    for key, reason in evaluation.failures.items():
        widgets.caution(f"No result for {label(key)}. {reason}")
    summary = _summary(dataset, evaluation)
    results = comparison.finished(summary)
    for start in range(0, len(results), _SIDE_BY_SIDE):
        rows = results.iloc[start : start + _SIDE_BY_SIDE].iterrows()
        for column, (_, result) in zip(st.columns(_SIDE_BY_SIDE), rows, strict=False):
            with column.container(border=True):
                _matrix(result)
    if finished:
        shortcuts = dataset.get_or_compute("shortcuts", None, lambda: checks.shortcuts(dataset.cohort))
        for note in checks.shortcut_notes(shortcuts):
            widgets.caution(note.text)
        compare_details.show(dataset, evaluation, summary, shortcuts)


def _summary(dataset: state.Dataset, evaluation: Evaluation) -> pd.DataFrame:
    """Draws the threshold's controls, and gives the summary under them."""
    with st.container(horizontal=True, vertical_alignment="center", gap="large"):
        rule = st.session_state.get(f"rule {dataset.key}", False)
        percent = st.select_slider(
            "Flag a patient from a risk of",
            _THRESHOLDS,
            format_func=lambda value: f"{value:g} %" if value else "as trained",
            key=f"cut {dataset.key}",
            disabled=rule,
            persist_state="session",
        )
        if card_for(dataset.cohort).gives_bands:
            st.toggle("Referral rule, as on Patients", key=f"rule {dataset.key}", persist_state="session")
    design = f"{describe(evaluation.study.protocol)}; each held-out patient counts once."
    if rule:
        setting, rules = dataset.settings.get(True), assessing.rules()
        try:
            summary = dataset.get_or_compute(
                "summary",
                (evaluation, setting, rules),
                lambda: breakdowns.under_referral_rule(evaluation, setting, *rules),
            )
        except Question as question:
            if question.argument == "setting":
                questions.ask_setting(dataset.settings)
            else:
                questions.ask(dataset.source, question)
            percent = _AS_TRAINED
        else:
            st.caption(
                f"Flagged by a guideline, or by a risk of {100 * rules[0]:g} % in this setting. {design}"
            )
            return summary
    if percent:
        widgets.caution("This threshold was chosen by hand on these results, so the figures flatter it.")
    else:
        st.caption(
            f"Each threshold was chosen inside the training folds, aiming at 90 % sensitivity. {design}"
        )
    return dataset.get_or_compute(
        "summary", (evaluation, percent), lambda: evaluation.summary(percent / 100 or None)
    )


def _matrix(result: pd.Series) -> None:
    name = label(result["algorithm"])
    st.markdown(f"**{widgets.literal(name)}**")
    widgets.chart(confusion_matrix(result), f"Confusion matrix of {name}")
    widgets.facts(
        {comparison.MEASURES[key]: comparison.measure(result, key) for key in comparison.HEADLINE_MEASURES}
    )
