"""The questions that a file or a model leaves open, each as a widget that applies its own answer."""

from functools import partial
from typing import Any

import streamlit as st

from crc_core.clinical.settings import COHORT, SETTINGS
from crc_core.notes import InputError, Question
from crc_core.vocabulary import VARIABLES
from ui import loading, state, widgets
from ui.source import AnswerKey, Source

_OWN = "own"
_MAX_BUTTONS = 6
_TEXT_HINTS = {
    "units": "Another unit, or a factor",
    "codes": "As in 1=male, 2=female",
    "exam_date": "As in 2026-03-31",
    "missing_codes": "Others, as in 999,-9",
}
_CHOICE_LABELS = {
    "columns": {"other": "Something else", **{name: variable.label for name, variable in VARIABLES.items()}},
    "date_order": {"day-first": "Day first", "month-first": "Month first"},
    "decimal": {".": "A point, as in 1.5", ",": "A comma, as in 1,5"},
}
_REFUSAL = "refused answer"


def ask(source: Source, question: Question, location: str = "") -> None:
    """`location` distinguishes the widgets of a question that one page shows twice."""
    session, answer_key = state.get_session(), AnswerKey.for_question(question)
    name = f"{location} {tuple(answer_key)}"
    # The cases are chosen one click after another, so that widget's key survives its own answers.
    is_multiple = question.argument == "positive"
    answer = source.answers.get(answer_key)
    key = f"{name} {answer} {question.choices}" if is_multiple else widgets.make_key(name, session.dataset)

    def apply(value: Any) -> None:
        widgets.reset_controls()
        if question.argument == "encoding":
            loading.start_task(partial(session.answer, question, value))
            return
        session.answer(question, value)
        if session.problem:
            # The top of the page, where it would be shown, may be out of view.
            st.session_state[_REFUSAL], session.problem = {name: session.problem}, None

    def apply_widget(widget_key: str) -> None:
        value = st.session_state.pop(widget_key)
        if value or is_multiple:
            apply([value] if question.argument == "sheet" else value)

    def bind_widget(widget_key: str) -> dict[str, Any]:
        return {"key": widget_key, "on_change": apply_widget, "args": (widget_key,)}

    def format_choice(choice: str) -> str:
        return _CHOICE_LABELS.get(question.argument, {}).get(choice, choice)

    label, hint = widgets.literal(question.text), _TEXT_HINTS.get(question.argument)
    if not is_multiple and session.dataset and session.dataset.open_questions.get(answer_key) is question:
        answer = None
    choices = list(dict.fromkeys([*question.choices, *([answer] if isinstance(answer, str) else [])]))
    if is_multiple and len(choices) <= 2 * _MAX_BUTTONS:
        st.pills(
            label,
            choices,
            selection_mode="multi",
            wrap=True,
            default=answer,
            format_func=widgets.literal,
            **bind_widget(key),
        )
    elif is_multiple:
        st.multiselect(label, choices, answer, **bind_widget(key))
    elif not choices:
        st.text_input(label, placeholder=hint, **bind_widget(key))
    else:
        index = choices.index(answer) if answer in choices else None
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if len(choices) <= _MAX_BUTTONS:
                st.radio(
                    label,
                    choices,
                    index,
                    lambda choice: widgets.literal(format_choice(choice)),
                    horizontal=True,
                    **bind_widget(key),
                )
            else:
                st.selectbox(label, choices, index, format_choice, **bind_widget(key))
            if hint:
                st.text_input(
                    hint,
                    placeholder=hint,
                    label_visibility="collapsed",
                    width=190,
                    **bind_widget(f"{key} own"),
                )
            if question.argument == "sheet":
                st.button("Join these sheets by patient", on_click=apply, args=(choices,))
    if refusal := st.session_state.get(_REFUSAL, {}).pop(name, None):
        widgets.problem(refusal)


def ask_setting(settings: dict[bool, str], is_cancer: bool = True, trained: bool = False) -> None:
    """Puts the answer in `settings`. Only a `trained` model can take its own cohort's share of cases."""
    choices = {key: f"{s.label} ({100 * s.prevalence:g} %)" for key, s in SETTINGS.items() if is_cancer}
    current = settings.get(is_cancer)
    if trained or current == COHORT:
        choices[COHORT] = "As in the training data"
    choices[_OWN] = "Own figure"
    key = f"setting {id(settings)} {is_cancer}"

    def apply() -> None:
        choice, figure = st.session_state[key], st.session_state.get(f"{key} figure")
        if choice != _OWN or figure:
            settings[is_cancer] = f"{figure:g}%" if choice == _OWN else choice
        else:
            settings.pop(is_cancer, None)

    own = current is not None and current not in choices
    what = "cancer" if is_cancer else "the outcome"
    choice = st.radio(
        f"What is the setting? A risk depends on how common {what} is there.",
        list(choices),
        None if current is None else list(choices).index(_OWN if own else current),
        choices.__getitem__,
        key=key,
        on_change=apply,
        horizontal=True,
    )
    if choice == _OWN:
        figure = float(current.removesuffix("%")) if current and own else None
        label = f"Share of patients with {what} (%)"
        st.number_input(label, 0.01, 99.0, figure, 0.1, key=f"{key} figure", on_change=apply, width=260)


def has_outcome(dataset: state.Dataset) -> bool:
    """Whether the cohort can be learnt from. If not, this says what is missing or asks for it."""
    from crc_core.protocols import labelled_patients

    problem = dataset.outcome_problem
    if isinstance(problem, Question):
        ask(dataset.source, problem)
    elif problem:
        widgets.problem(problem)
    elif dataset.cohort.outcome is None:
        st.info("This needs each patient's outcome. On Upload, give its column the role Outcome.")
    else:
        try:
            dataset.get_or_compute("labelled patients", None, lambda: labelled_patients(dataset.cohort))
        except InputError as error:
            widgets.problem(error)
        else:
            return True
    return False
