"""Choosing, training, loading, saving and checking the model of the Patients page."""

import pandas as pd
import streamlit as st

import crc_core as crc
from crc_core.catalog import ALGORITHMS, DEFAULT
from crc_core.model import Model, check_trainable, evaluate_and_train
from crc_core.notes import InputError, Question
from crc_core.wording import with_interval
from ui import guard, questions, state, widgets

_TRAINING = "training"
_REFERENCE = "Reference"


def collect_trained(session: state.Session) -> None:
    """Shows a training run's progress, and puts its model to use when it is done."""
    dataset = session.dataset
    if dataset is None or _TRAINING not in dataset.jobs:
        return
    job = dataset.jobs[_TRAINING]
    if job.status.result is None:
        widgets.watch(job, _TRAINING)
    else:
        session.use(state.TRAINED, dataset.jobs.pop(_TRAINING).status.result)
        session.trained_on = dataset.key


def describe(session: state.Session, model: Model) -> None:
    """Which model is in use and how well it was validated, with the way to a local one beside it."""
    dataset = session.dataset
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        widgets.text(f"{model.card.name}, for {model.card.outcome}. {model.card.validation}", "quiet")
        if dataset and dataset.cohort.outcome and session.trained_on != dataset.key:
            st.button("Train a model on this cohort", on_click=_train, args=(dataset, DEFAULT))
    if model.card.caution:
        widgets.caution(model.card.caution)


def show(session: state.Session, model: Model) -> None:
    left, right = st.container(key="halves").columns(2, gap="large")
    with left:
        _choose(session, model)
    with right:
        st.subheader("Does it hold here?")
        if session.dataset is None or session.dataset.cohort.outcome is None:
            st.caption(
                "Upload a cohort with outcomes to check this model, or a column of predictions, against it."
            )
            return
        try:
            _check(session, session.dataset, model)
        except InputError as error:
            widgets.problem(error)


def _choose(session: state.Session, model: Model) -> None:
    st.subheader("Which model")
    names = [_REFERENCE, *session.models]
    key = f"model {session.model_name} {names}"

    def choose() -> None:
        session.model_name = None if st.session_state[key] == _REFERENCE else st.session_state[key]

    captions = [
        "FIT and age; needs no training",
        *(widgets.literal(m.card.name) for m in session.models.values()),
    ]
    st.radio(
        "In use",
        names,
        names.index(session.model_name or _REFERENCE),
        key=key,
        on_change=choose,
        captions=captions,
    )
    if session.model_name is not None:
        label = "This algorithm's file holds training patients' results. I will treat it as patient data."
        agreed = model.keeps_rows and st.checkbox(label, key=f"consent {id(model)}")
        widgets.download(
            "Save this model",
            lambda: model.to_bytes(allow_patient_rows=agreed),
            *("model", "crcmodel"),
            disabled=model.keeps_rows and not agreed,
        )

    dataset = session.dataset
    labelled = dataset is not None and dataset.cohort.outcome is not None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choices = widgets.algorithm_choices(dataset)
        algorithm = st.selectbox(
            "Algorithm", choices, choices.index(DEFAULT), lambda key: ALGORITHMS[key].label
        )
        st.button(
            "Train with this algorithm",
            type="primary",
            disabled=not labelled,
            on_click=_train,
            args=(dataset, algorithm),
        )
    if dataset is None or not labelled:
        st.caption("Training needs a file with each patient's outcome.")
    elif (fit := dataset.cohort.column_for("fit")) and fit.question:
        questions.ask(dataset.source, fit.question)
    if not guard.is_demo():
        upload = f"model file {session.key}"
        st.file_uploader("Or load a .crcmodel file", key=upload, on_change=_load, args=(upload,))


def _train(dataset: state.Dataset, algorithm: str) -> None:
    try:
        check_trainable(dataset.cohort)
    except InputError as error:
        state.get_session().problem = error
    else:
        dataset.start(_TRAINING, evaluate_and_train, dataset.cohort, algorithm)


def _load(key: str) -> None:
    if file := st.session_state[key]:
        try:
            state.get_session().use(state.LOADED, crc.load_model(file.getvalue()))
        except InputError as error:
            state.get_session().problem = error


def _check(session: state.Session, dataset: state.Dataset, model: Model) -> None:
    from crc_core.figures.comparison import calibration
    from crc_core.study.curves import calibration_groups

    cohort = dataset.cohort
    columns = [c.header for c in cohort.columns[:500] if c.meaning is None and c.variable.kind == "number"]
    column = st.selectbox("Check", columns, None, placeholder="The model in use, or choose a column of risks")
    setting = dataset.settings.get(model.card.is_cancer)
    if column is None and st.toggle(
        "Assume this cohort's own share of cases, as a case-control sample needs"
    ):
        setting = _own_share(dataset)

    def validate() -> crc.Validation:
        return (
            crc.validate(cohort, risk_column=column)
            if column
            else crc.validate(cohort, model, setting=setting)
        )

    try:
        validation = dataset.get_or_compute("validation", (model, column, setting), validate)
    except Question as question:
        questions.ask(dataset.source, question)
        return
    result = validation.summary().iloc[0]
    titles = {
        "auc": "AUC",
        "oe_ratio": "Observed / expected (ideally 1)",
        "calibration_slope": "Slope (ideally 1)",
    }
    widgets.facts(
        {title: with_interval(*result[[n, f"{n}_low", f"{n}_high"]]) for n, title in titles.items()}
    )
    patients = validation.patients
    groups = calibration_groups(patients["outcome"].to_numpy(), patients["risk"].to_numpy())
    figure = calibration(groups.assign(algorithm="risk"), {"risk": column or model.card.name})
    widgets.chart(figure, "Calibration on this cohort", pd.DataFrame(groups))
    for note in validation.notes:
        widgets.text(note.text, "quiet")

    def recalibrate() -> None:
        try:
            session.use(state.RECALIBRATED, validation.recalibrate())
        except InputError as error:
            session.problem = error

    if column is None:
        st.button("Recalibrate on this cohort", on_click=recalibrate)


def _own_share(dataset: state.Dataset) -> str:
    assert dataset.cohort.outcome is not None
    return f"{pd.Series(dataset.cohort.outcome.values).groupby(dataset.cohort.patient_ids).max().mean():.6f}"
