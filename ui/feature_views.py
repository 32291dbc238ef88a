"""The Features page: what moves together, and what tells cases from controls."""

import pandas as pd
import streamlit as st

import crc_core as crc
from crc_core.cohort import Cohort
from crc_core.components import Factorization, default_components
from crc_core.features import affordable_sample, distribution
from crc_core.figures import features as figures
from crc_core.notes import InputError
from crc_core.protocols import labelled_patients
from ui import layers, questions, state, widgets

_RESAMPLES = 20
_MOST_COMPONENTS = 50
_SWEEP = "component sweep"


def show(dataset: state.Dataset) -> None:
    cohort = dataset.cohort
    try:
        labelled = dataset.get_or_compute(
            "labelled", None, lambda: cohort.take(labelled_patients(cohort).index)
        )
    except InputError:
        labelled = None
    described = cohort if labelled is None else labelled
    sample = dataset.get_or_compute("sample", None, lambda: affordable_sample(described))
    lead = st.container()
    if len(sample) < described.patient_ids.nunique():
        st.caption(
            f"To stay quick, this page describes a random {len(sample):,} patients, keeping the rarer "
            "outcome first. The command `crc features` uses them all."
        )
    titles = ["Layers"] * layers.has_layers(cohort) + ["Overview", "Components", "Three selectors"]
    *layered, overview, parts, selectors = st.tabs(titles, on_change="rerun")
    if layered and layered[0].open:
        with layered[0]:
            if questions.has_outcome(dataset):
                layers.features(dataset)
    elif selectors.open:
        with selectors:
            if questions.has_outcome(dataset):
                _selectors(dataset, sample)
    elif parts.open:
        with parts:
            _components(dataset, _factors(dataset, sample), labelled is not None)
    else:
        left, right = overview.container(key="halves").columns(2, gap="large")
        with left:
            st.subheader("What moves together")
            st.caption("The NMF H matrix. It never sees the outcome, so it shows structure, not risk.")
            factors = _factors(dataset, sample)
            widgets.chart(figures.h_matrix(factors.h, factors.labels), "NMF H matrix", factors.h)
            if len(factors.h) > figures.MOST_FEATURES:
                st.caption(
                    f"Shown: the {figures.MOST_FEATURES} that lead a component, of {len(factors.h):,}."
                )
        with right:
            st.subheader("What tells cases from controls")
            if questions.has_outcome(dataset):
                ranking = _relief(dataset, sample)
                with lead:
                    widgets.text(_headline(ranking), "lead")
                _distribution(dataset, ranking)


def _factors(dataset: state.Dataset, sample: Cohort) -> Factorization:
    most, k = min(_MOST_COMPONENTS, len(sample.variables), len(sample)), default_components(sample)
    k = st.number_input(
        "Components (k)", 1, most, k, key=f"k {dataset.key}", persist_state="session", width=160
    )
    return dataset.get_or_compute("factors", k, lambda: crc.factorize(sample, k))


def _relief(dataset: state.Dataset, sample: Cohort) -> pd.DataFrame:
    st.caption(
        "Relief weights; hollow bars are not selected. Whiskers show the spread over random halves of the "
        "patients. Only a bar that passes the dotted line is clear of chance."
    )
    with widgets.progress() as on_progress:
        ranking = dataset.get_or_compute(
            "relief", None, lambda: crc.rank_features(sample, resamples=_RESAMPLES, on_progress=on_progress)
        )
    widgets.chart(figures.weights(ranking, "Relief weight"), "Relief weights", ranking)
    return ranking


def _headline(ranking: pd.DataFrame) -> str:
    above = ranking["label"][ranking["weight"] > ranking["chance"]].tolist()
    if not above:
        return "No feature's Relief weight is clear of chance. The U tests may still find weak effects."
    more = f" and {len(above) - 4:,} more" if len(above) > 4 else ""
    return f"Clear of chance by Relief weight: {', '.join(above[:4])}{more}."


def _distribution(dataset: state.Dataset, ranking: pd.DataFrame) -> None:
    st.subheader("One feature")
    labels = dict(zip(ranking["feature"], ranking["label"], strict=True))
    name = st.selectbox("Feature", labels, format_func=labels.__getitem__, key=f"feature {dataset.key}")
    variable = dataset.cohort.variables[name]
    shares = dataset.get_or_compute("distribution", name, lambda: distribution(dataset.cohort, name))
    title = f"{variable.label} ({variable.unit})" if variable.unit else variable.label
    widgets.chart(figures.distribution(shares, title), "Distribution in cases and controls", shares)


def _components(dataset: state.Dataset, factors: Factorization, labelled: bool) -> None:
    left, right = st.container(key="halves").columns([3, 2], gap="large")
    with left:
        st.subheader("What each component is")
        table = dataset.get_or_compute("components", factors, factors.components)
        shown = pd.DataFrame(
            {"No.": table.index + 1, "Top features": table["top_features"], "Stability": table["stability"]}
        )
        explanation = "Stability is 1 if a component comes back in every resample."
        if "auc" in table:
            direction = (table["auc"] > 0.5).map({True: "Higher", False: "Lower"})
            shown = shown.assign(**{"In cases": direction.where(table["q"] < 0.05, ""), "AUC": table["auc"]})
            explanation += " A component differs if its U test, corrected for their number, gives q < 0.05."
        st.caption(explanation)
        wide = {"No.": st.column_config.Column(width=40), "Top features": st.column_config.Column(width=250)}
        widgets.grid(shown.round(2), "Components", height="content", column_config=wide)
        widgets.table_download(table, "Components")
    with right:
        st.subheader("Patients by component")
        st.caption("The W matrix: a line for each patient, darker where they have more of a component.")
        widgets.chart(figures.w_matrix(factors.w), "NMF W matrix", factors.w)
    if not labelled:
        return
    st.subheader("How many components?")
    st.caption(
        "ECP's held-out precision and recall, and the error, for each k. Picking k from this flatters it."
    )
    sweep = widgets.on_request(dataset, _SWEEP, "Try every k", crc.sweep_components)
    if sweep is not None:
        widgets.chart(figures.component_sweep(sweep), "Sweep of components", sweep)


def _selectors(dataset: state.Dataset, sample: Cohort) -> None:
    def ranking(method: str) -> pd.DataFrame:
        return dataset.get_or_compute(f"ranking {method}", None, lambda: crc.rank_features(sample, method))

    consensus = ranking("consensus")
    chosen = consensus["label"][consensus["selected"]].tolist()
    more = f" and {len(chosen) - 12:,} more" if len(chosen) > 12 else ""
    listed = ", ".join(chosen[:12]) + more if chosen else "none"
    widgets.text(f"Picked by two of the three selectors within their group, with p < 0.05: {listed}.", "lead")
    titles = {"relief": "Relief weight", "entropy": "Information gain (bits)", "spca": "Sparse PCA loading"}
    for column, (method, title) in zip(st.columns(3), titles.items(), strict=True):
        with column:
            st.markdown(f"**{title}**")
            widgets.chart(figures.weights(ranking(method), ""), f"Ranking by {title}", ranking(method))

    st.subheader("Within each group")
    st.caption("How many features each selector picks; point at a number for their names.")
    with st.container(horizontal=True):
        for group, rows in consensus.groupby("group"):
            with st.container(width=230):
                widgets.text(f"{group.capitalize()} ({len(rows):,})")
                widgets.chart(figures.venn(rows), f"Selectors' overlap in {group}")
    names = {
        "label": "Feature",
        "group": "Group",
        "selected": "Selected",
        "spca": "Sparse PCA",
        "entropy": "Entropy",
    }
    names |= {"relief": "Relief", "p": "U test p", "q": "Corrected p"}
    small = st.column_config.NumberColumn(format="%.2g")
    shown = consensus[list(names)].rename(columns=names)
    widgets.grid(shown, "The two-of-three selection", column_config={"U test p": small, "Corrected p": small})
    widgets.table_download(consensus, "Two of three")
