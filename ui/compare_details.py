"""Everything on the Compare page beyond the confusion matrices."""

from functools import partial

import pandas as pd
import streamlit as st

import crc_core as crc
from crc_core.clinical.settings import resolve_setting
from crc_core.evaluation import Evaluation
from crc_core.figures import comparison as figures
from crc_core.reports import comparison
from crc_core.study import breakdowns, curves, verdict
from crc_core.study.checks import sample_size
from crc_core.wording import with_interval
from ui import layers, state, widgets
from ui.repeat_command import build_cli_arguments, is_repeatable


def show(
    dataset: state.Dataset, evaluation: Evaluation, summary: pd.DataFrame, shortcuts: pd.DataFrame
) -> None:
    views = {
        "All measures": lambda: _measures(evaluation, summary),
        "Curves": lambda: _curves(dataset, evaluation),
        "Per 1,000": lambda: _workload(dataset, evaluation, summary),
        "Subgroups": lambda: _subgroups(dataset, evaluation),
        "Time and training": lambda: _training(dataset, evaluation),
        "Checks": lambda: _checks(dataset, shortcuts),
    }
    if layers.has_layers(dataset.cohort):
        views["Layers"] = lambda: layers.comparison(dataset, evaluation)
    for tab, view in zip(
        st.tabs(list(views), key="compare tab", on_change="rerun"), views.values(), strict=True
    ):
        if tab.open:
            with tab:
                view()

    def report() -> str:
        from crc_core.reports.study import Origin, study_report

        digests = {upload.name: upload.sha256 for upload in dataset.source.uploads}
        return study_report(evaluation, Origin(digests, build_cli_arguments(dataset.source)), shortcuts)

    widgets.download("Study report", report, "study-report", "html", type="primary")
    if not dataset.get_or_compute("is repeatable", None, lambda: is_repeatable(dataset)):
        widgets.caution(
            "The command in the report will not give this cohort: it applies one choice of sheets, encoding, "
            "decimal mark, date order and missing codes to every file, and these files differ. Save them "
            "in one form and load them again for a study that can be repeated."
        )


def _measures(evaluation: Evaluation, summary: pd.DataFrame) -> None:
    st.caption("With 95 % intervals over patients.")
    widgets.grid(comparison.measures(comparison.finished(summary)), "All measures", height="content")
    widgets.table_download(summary, "Comparison")
    differences = verdict.differences(evaluation)
    if len(differences):
        st.subheader("Paired differences")
        st.caption("Where an interval crosses zero, these data cannot tell the two apart.")
        widgets.chart(
            figures.differences(differences, comparison.labels(evaluation)), "Paired differences", differences
        )


def _curves(dataset: state.Dataset, evaluation: Evaluation) -> None:
    kinds = {
        "ROC": (curves.roc, figures.roc),
        "Precision and recall": (curves.precision_recall, figures.precision_recall),
        "Calibration": (curves.calibration, figures.calibration),
    }
    for column, (title, (tabulate, draw)) in zip(st.columns(len(kinds)), kinds.items(), strict=True):
        with column:
            st.subheader(title)
            table = dataset.get_or_compute(title, evaluation, partial(tabulate, evaluation))
            widgets.chart(draw(table, comparison.labels(evaluation)), title, table)


def _workload(dataset: state.Dataset, evaluation: Evaluation, summary: pd.DataFrame) -> None:
    assert dataset.cohort.outcome is not None
    is_cancer = dataset.cohort.outcome.is_cancer
    own = float(pd.Series(dataset.cohort.outcome.values).mean())
    start = resolve_setting(dataset.settings.get(is_cancer, "cohort"), own, is_cancer).prevalence
    share = (
        st.number_input("Prevalence (%)", 0.01, 99.9, max(round(100 * start, 2), 0.01), 0.1, "%g", width=180)
        / 100
    )
    left, right = st.container(key="halves").columns(2, gap="large")
    with left:
        st.subheader("Per 1,000 patients")
        st.caption("At the threshold above, if sensitivity and specificity carry over to such a population.")
        table = breakdowns.per_thousand(comparison.finished(summary), share)
        widgets.grid(comparison.by_thousand(table, is_cancer), "Per 1,000 patients", height="content")
        widgets.table_download(table, "Per thousand")
    with right:
        st.subheader("Decision curves")
        st.caption("Higher is better. Zero is what flagging nobody gives.")
        table = dataset.get_or_compute(
            "decision", (evaluation, share), lambda: curves.decision(evaluation, share)
        )
        widgets.chart(figures.decision(table, comparison.labels(evaluation)), "Decision curves", table)


def _subgroups(dataset: state.Dataset, evaluation: Evaluation) -> None:
    table = dataset.get_or_compute("subgroups", evaluation, lambda: breakdowns.subgroups(evaluation))
    if table.empty:
        st.caption("The sheet gives no sex, age or site.")
        return
    names = comparison.labels(evaluation)
    key = st.selectbox("Algorithm", list(evaluation.folds), format_func=names.__getitem__, width=300)
    st.caption("At the thresholds chosen in training. An AUC needs five cases and five controls.")
    shown = comparison.by_subgroup(table[table["algorithm"] == key]).drop(columns="Algorithm")
    widgets.grid(shown, "Results by sex, age and site", height="content")
    widgets.table_download(table, "Subgroups")


def _training(dataset: state.Dataset, evaluation: Evaluation) -> None:
    names = comparison.labels(evaluation)
    left, right = st.container(key="halves").columns(2, gap="large")
    with left:
        st.subheader("Run times")
        times = breakdowns.run_times(evaluation)
        widgets.chart(figures.run_times(times, names), "Run times", times)
    with right:
        st.subheader("Loss curves")
        losses = curves.losses(evaluation)
        if losses.empty:
            st.caption("None of these algorithms trains a network.")
        else:
            key = st.selectbox(
                "Network, in the first split", losses["algorithm"].unique(), format_func=names.__getitem__
            )
            history = losses[losses["algorithm"] == key]
            widgets.chart(figures.learning_curve(history, "loss"), "Loss per epoch")
            widgets.chart(figures.learning_curve(history, "accuracy"), "Accuracy per epoch", losses)
    st.subheader("Levenberg–Marquardt sweep")
    st.caption(
        "Ten network shapes on one 60/20/20 split. A useful one has a test error below the baseline's."
    )
    sweep = widgets.on_request(dataset, "network sweep", "Train the ten networks", crc.sweep_networks)
    if sweep is not None:
        shown = sweep.round(4).rename(
            columns=lambda name: (
                name.replace("_", " ").capitalize().replace("mse", "MSE").replace("auc", "AUC")
            )
        )
        widgets.grid(shown, "Levenberg–Marquardt sweep", height="content")
        widgets.table_download(sweep, "Network sweep")


def _checks(dataset: state.Dataset, shortcuts: pd.DataFrame) -> None:
    st.subheader("Are there enough cases?")
    widgets.text(sample_size(dataset.cohort).text)
    st.subheader("Can the outcome be told without any result?")
    for row in shortcuts.itertuples():
        finding = "a risk of bias" if row.suspect else "no clear sign of a shortcut"
        widgets.text(
            f"{row.source} alone: AUC {with_interval(row.auc, row.auc_low, row.auc_high)}, {finding}."
        )
    if shortcuts.empty:
        widgets.text(
            "The sheet has no gaps and no more than one site, so neither can stand in for the outcome."
        )
