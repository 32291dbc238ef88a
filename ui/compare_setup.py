"""Choosing and starting a comparison."""

import streamlit as st

import crc_core as crc
from crc_core.background import Job
from crc_core.catalog import ALGORITHMS, OPTIONS
from crc_core.protocols import PROTOCOLS
from crc_core.study.checks import sample_size
from crc_core.study.presets import PRESETS, Preset
from ui import guard, state, widgets

COMPARISON = "comparison"


def running(dataset: state.Dataset) -> Job:
    """The current comparison. A quick one starts by itself."""
    if COMPARISON not in dataset.jobs:
        _start(dataset, PRESETS["quick"])
    return dataset.jobs[COMPARISON]


def show(dataset: state.Dataset) -> None:
    advice = dataset.get_or_compute("sample size", None, lambda: sample_size(dataset.cohort))
    widgets.text(advice.text, "quiet")
    plan, seed = st.session_state[f"plan {dataset.key}"]
    with st.expander("Compare other algorithms"):
        if guard.is_demo():
            st.caption("The demonstration runs the quick comparison only.")
            return
        with st.container(horizontal=True, vertical_alignment="center"):
            for preset in PRESETS.values():
                st.button(preset.label, on_click=_start, args=(dataset, preset))
        with st.form(f"custom {dataset.key} {plan} {seed}", border=False):
            choices = widgets.algorithm_choices(dataset)
            algorithms = st.multiselect(
                "Algorithms", choices, plan.algorithms, lambda key: ALGORITHMS[key].label
            )
            options = st.multiselect(
                "Options",
                OPTIONS,
                plan.options,
                help="\n\n".join(f"{name}: {meaning}" for name, meaning in OPTIONS.items()),
            )
            with st.container(horizontal=True, vertical_alignment="bottom"):
                protocols = list(dict.fromkeys([*PROTOCOLS, plan.protocol]))
                protocol = st.selectbox(
                    "Protocol; type 10-fold for ten folds",
                    protocols,
                    protocols.index(plan.protocol),
                    lambda key: PROTOCOLS.get(key) or key,
                    accept_new_options=True,
                )
                seed = st.number_input("Seed", 0, 2**31, seed, width=130)
                if st.form_submit_button("Run", type="primary"):
                    _start(dataset, Preset("", tuple(algorithms), protocol, tuple(options)), seed)
                    st.rerun()


def _start(dataset: state.Dataset, plan: Preset, seed: int = 0) -> None:
    st.session_state[f"plan {dataset.key}"] = (plan, seed)
    settings = {"protocol": plan.protocol, "options": plan.options, "seed": seed}
    dataset.start(COMPARISON, crc.evaluate, dataset.cohort, plan.algorithms, baselines=True, **settings)
