"""Gets the Patients page its assessment, asking for whatever that still needs."""

import streamlit as st

import crc_core as crc
from crc_core.assessment import Assessment
from crc_core.clinical.guidelines import NICE_FIT_CUTOFF, REFERRAL_THRESHOLD
from crc_core.model import REFERENCE, Model
from crc_core.notes import InputError, Question
from ui import questions, state, timing, widgets


def current_model(session: state.Session) -> Model:
    if session.model_name is None and "reference" not in st.session_state:
        st.session_state["reference"] = crc.load_model(REFERENCE)
    return st.session_state["reference"] if session.model_name is None else session.models[session.model_name]


def rules() -> tuple[float, float]:
    """The referral threshold as a fraction, and the FIT cut-off."""
    threshold = st.session_state.get("threshold", 100 * REFERRAL_THRESHOLD)
    return threshold / 100, st.session_state.get("fit cutoff", NICE_FIT_CUTOFF)


def assess(dataset: state.Dataset, model: Model) -> Assessment | None:
    setting, (threshold, fit_cutoff) = dataset.settings.get(model.card.is_cancer), rules()
    as_of, valid_months = dataset.timing.get_as_of(), dataset.timing.valid_months
    try:
        scored = dataset.get_or_compute(
            "scored",
            (model, setting, fit_cutoff, as_of, valid_months),
            lambda: model.assess(
                dataset.cohort, setting, fit_cutoff=fit_cutoff, as_of=as_of, valid_months=valid_months
            ),
        )
    except Question as question:
        with st.container(border=True):
            widgets.text("No risk is shown until this is answered, since the answer changes it.", "quiet")
            if setting is None and model.setting is None:
                ask_setting(dataset.settings, model)
            if question.argument != "setting":
                questions.ask(dataset.source, question)
        return None
    except InputError as error:
        widgets.problem(error)
        return None
    return dataset.get_or_compute("assessment", (scored, threshold), lambda: scored.with_threshold(threshold))


def ask_setting(settings: dict[bool, str], model: Model) -> None:
    questions.ask_setting(settings, model.card.is_cancer, trained=model.summary["algorithm"] != REFERENCE)


def settings(dataset: state.Dataset, assessment: Assessment) -> None:
    """The setting and the rules in one line, and the way to change them."""
    summary = f"{timing.describe_timing(assessment)} · Setting: {assessment.setting}"
    if assessment.card.gives_bands:
        summary += f" · refer from {100 * assessment.threshold:.3g} %"
    widgets.text(summary, "quiet")
    with st.expander("Change the date, the setting or the threshold"):
        timing.show_timing_controls(dataset)
        ask_setting(dataset.settings, current_model(state.get_session()))
        if assessment.card.gives_bands:
            with st.container(horizontal=True):
                st.number_input(
                    "Referral threshold (%)",
                    0.1,
                    99.0,
                    100 * REFERRAL_THRESHOLD,
                    0.5,
                    "%g",
                    "threshold",
                    persist_state="session",
                )
                st.number_input(
                    "The screening programme's FIT cut-off (µg/g)",
                    *(1.0, 400.0, NICE_FIT_CUTOFF, 5.0, "%g", "fit cutoff"),
                    help="For anyone with symptoms the cut-off is never above 10 µg/g.",
                    persist_state="session",
                )
