"""What the loaded files hold, the questions that they leave open, and the way on to Patients."""

import streamlit as st

from crc_core.clinical.bands import report_decisive_items
from crc_core.cohort import Column
from crc_core.figures import theme
from crc_core.notes import Question
from crc_core.vocabulary import DECISIVE
from ui import questions, state, widgets
from ui.dataset import Dataset
from ui.source import AnswerKey
from ui.upload import column_editor, details

_NO_OUTCOME = "None: just score these patients"


def show_summary(session: state.Session, dataset: Dataset) -> None:
    cohort, source = dataset.cohort, dataset.source
    _show_counts(dataset)
    for note in cohort.notes:
        if note.code == "joined":
            widgets.show_note(note)
    widgets.show_note(dataset.get_or_compute("decisive items", None, lambda: report_decisive_items(cohort)))

    asked = {
        key: question
        for key, question in source.questions.items()
        if key.argument != "positive" and (not key.table or key.table in cohort.matches)
    }
    minor = {key: question for key, question in asked.items() if _is_minor(dataset, key)}
    with st.container(border=True):
        questions.ask_setting(dataset.settings)
        for key, question in asked.items():
            if key not in minor:
                questions.ask(source, question)
        if cohort.outcome_candidates or source.get_option("outcome"):
            _ask_outcome(session, dataset)
        is_cancer = cohort.outcome is None or cohort.outcome.is_cancer
        if st.button("See whom to refer first" if is_cancer else "Go to the patients", type="primary"):
            st.switch_page("pages/patients.py")
    if minor:
        with st.expander(f"Units or codes that the sheet does not state ({len(minor)})"):
            st.caption(
                "Until you answer, these columns are used as they stand and not checked against a range."
            )
            for question in minor.values():
                questions.ask(source, question)


def _is_minor(dataset: Dataset, key: AnswerKey) -> bool:
    """Whether the question is about the unit or codes of an item that no rule reads."""
    column = dataset.find_column(key)
    return (
        key.argument in ("units", "codes")
        and column is not None
        and column.meaning not in (*DECISIVE, "age", "sex")
    )


def _show_counts(dataset: Dataset) -> None:
    cohort = dataset.cohort
    counts = {"patients" if len(cohort) != 1 else "patient": (len(cohort), theme.TEAL)}
    if cohort.outcome is not None:
        counts["cases"] = (int((cohort.outcome.values == 1).sum()), theme.RED)
    counts["columns used"] = (len(cohort.variables), theme.TEAL)
    counts["left out"] = (len(details.list_left_out(cohort)), theme.SLATE)
    widgets.tiles(counts)


def _ask_outcome(session: state.Session, dataset: Dataset) -> None:
    cohort, source, key = dataset.cohort, dataset.source, widgets.make_key("outcome", dataset)
    chosen = source.get_option("outcome")
    current = chosen and dataset.find_column(chosen)
    columns: list[Column | None] = [
        *map(dataset.find_named_column, cohort.outcome_candidates),
        None,
        current,
        *column_editor.list_editable_columns(cohort),
    ]

    def make_label(column: Column | None) -> str:
        return _NO_OUTCOME if column is None else details.get_column_name(cohort, column)

    choices = {make_label(column): column for column in columns}

    def choose_outcome() -> None:
        widgets.reset_controls()
        session.correct(source.with_outcome(choices[st.session_state[key]]))

    def name_outcome() -> None:
        widgets.reset_controls()
        session.correct(source.with_options(outcome_label=st.session_state[f"{key} label"]))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Which column holds the outcome?",
            list(choices),
            list(choices).index(make_label(current)),
            key=key,
            on_change=choose_outcome,
            help="Features, Compare and training need it. Scoring does not.",
            width=280,
        )
        if question := source.questions.get(AnswerKey("positive")):
            questions.ask(source, question)
        if outcome := cohort.outcome:
            st.text_input(
                "What do cases have?",
                outcome.label,
                key=f"{key} label",
                on_change=name_outcome,
                help="Only colorectal cancer gets referral bands.",
                width=220,
            )
    if outcome:
        widgets.text(f"Counted as cases: {', '.join(outcome.positive)}.", "quiet")
    elif isinstance(problem := dataset.outcome_problem, Question):
        widgets.text("There is no outcome until that is answered.", "quiet")
    elif problem:
        widgets.problem(problem)
