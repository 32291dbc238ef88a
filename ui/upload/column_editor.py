"""One table in which each column's meaning, unit and role can be seen and corrected."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from crc_core.cohort import Cohort, Column
from crc_core.notes import InputError
from crc_core.vocabulary import DECISIVE
from ui import questions, state, widgets
from ui.dataset import Dataset
from ui.source import AnswerKey
from ui.upload.column_edits import MEANING_LABELS, ROLE_LABELS, ColumnEdit, find_parent, get_meaning

_MAX_COLUMNS = 500
_MEANING_BY_LABEL = {label: meaning for meaning, label in MEANING_LABELS.items()}
_ROLE_BY_LABEL = {label: role for role, label in ROLE_LABELS.items()}
_ENDOSCOPY = "endoscopy"
_LAST_EDIT, _EDIT_PROBLEM = "last column edit", "column edit problem"


def list_editable_columns(cohort: Cohort) -> list[Column]:
    """The files' own columns, then those derived from them."""
    columns = [column for column in cohort.columns if not column.variable.layer][:_MAX_COLUMNS]
    return sorted(columns, key=lambda column: find_parent(cohort, column) is not None)


def describe_reason(column: Column) -> str:
    """Why models leave the column out, and whether the rules read it all the same."""
    if column.is_excluded and column.meaning in DECISIVE:
        return f"{column.reason} Its findings still raise flags; the meaning Other stops that."
    if column.kind == "free_text":
        return f"{column.reason} It is still searched for findings, which raise flags."
    return column.reason


def show_editor(session: state.Session, dataset: Dataset) -> None:
    cohort = dataset.cohort
    columns, key = list_editable_columns(cohort), widgets.make_key("columns", dataset)

    def apply() -> None:
        widgets.reset_controls()
        rows = st.session_state[key]["edited_rows"]
        if edits := [_parse_edit(columns[int(index)], cells) for index, cells in rows.items()]:
            apply_edits(session, edits)
            # The top of the page, where `session.problem` would be shown, is out of view from here.
            st.session_state[_EDIT_PROBLEM], session.problem = session.problem, None
            st.session_state[_LAST_EDIT] = (
                session.dataset and session.dataset.key,
                AnswerKey.for_column("", edits[-1].column),
            )

    st.caption("Double-click a meaning, unit or role to correct it, or press Enter on it.")
    with st.container(key="edit-result"):
        _show_edit_result(dataset)
    st.data_editor(
        dataset.get_or_compute("column table", None, lambda: _tabulate_columns(cohort, columns)),
        key=key,
        on_change=apply,
        hide_index=True,
        disabled=["File", "Column", "Missing", "Note"],
        placeholder="",
        alt="Each column's meaning, unit and role",
        column_config={
            "Meaning": st.column_config.SelectboxColumn(options=list(_MEANING_BY_LABEL), required=True),
            "Role": st.column_config.SelectboxColumn(options=list(_ROLE_BY_LABEL), required=True),
            "Missing": st.column_config.ProgressColumn(
                format="percent", min_value=0, max_value=1, color="gray", width=110
            ),
            "Note": st.column_config.TextColumn(width="large"),
        },
    )
    if len(columns) == _MAX_COLUMNS:
        st.caption(f"These are the first {_MAX_COLUMNS} columns.")
    if any(column.variable.group == _ENDOSCOPY for column in cohort.columns):
        _show_endoscopy_switch(session, dataset)


def apply_edits(session: state.Session, edits: Sequence[ColumnEdit]) -> None:
    """All of `edits` take effect, or none does and `session.problem` says why."""
    assert session.dataset is not None
    cohort, source = session.dataset.cohort, session.dataset.source

    def verify(dataset: Dataset) -> None:
        for edit in edits:
            edit.verify(dataset)

    try:
        for edit in edits:
            source = edit.apply(cohort, source)
    except InputError as error:
        session.problem = error
    else:
        session.correct(source, verify)


def _parse_edit(column: Column, cells: Mapping[str, Any]) -> ColumnEdit:
    return ColumnEdit(
        column,
        _MEANING_BY_LABEL.get(cells.get("Meaning", "")),
        (cells["Unit"] or "").strip() if "Unit" in cells else None,
        _ROLE_BY_LABEL.get(cells.get("Role", "")),
    )


def _tabulate_columns(cohort: Cohort, columns: list[Column]) -> pd.DataFrame:
    def make_note(column: Column) -> str:
        if column.question and not column.is_excluded:
            return column.question.text
        parent = find_parent(cohort, column)
        return describe_reason(column) or (f'It is read from "{parent.header}".' if parent else "")

    table = pd.DataFrame(
        {
            "Column": [column.header for column in columns],
            "Meaning": [MEANING_LABELS[get_meaning(column)] for column in columns],
            "Unit": [column.unit for column in columns],
            "Role": [ROLE_LABELS.get(column.role, ROLE_LABELS["feature"]) for column in columns],
            "Missing": [
                cohort.get_column_values(column).isna().mean() if column.role == "feature" else None
                for column in columns
            ],
            "Note": list(map(make_note, columns)),
        }
    )
    if len(cohort.matches.columns) > 1:
        table.insert(0, "File", [column.source for column in columns])
    return table


def _show_edit_result(dataset: Dataset) -> None:
    """The refusal of the last edit, the question that it raised, or how its column is now read."""
    dataset_key, key = st.session_state.get(_LAST_EDIT, (None, None))
    problem = st.session_state.get(_EDIT_PROBLEM)
    if dataset_key != dataset.key or (column := dataset.find_column(key)) is None:
        return
    is_outcome = dataset.source.get_option("outcome") == key._replace(argument="outcome")
    question = dataset.open_questions.get(AnswerKey("positive")) if is_outcome else column.question
    if problem:
        widgets.problem(problem)
    elif question and not column.is_excluded:
        questions.ask(dataset.source, question, "column editor")
    else:
        parts = [MEANING_LABELS[get_meaning(column)], column.unit, ROLE_LABELS.get(column.role, "").lower()]
        summary = ", ".join(filter(None, parts))
        widgets.text(f'Column "{column.header}" is now: {summary}. {describe_reason(column)}')


def _show_endoscopy_switch(session: state.Session, dataset: Dataset) -> None:
    is_included = bool(dataset.source.get_option("include"))

    def toggle() -> None:
        widgets.reset_controls()
        session.correct(dataset.source.with_options(include=[] if is_included else [_ENDOSCOPY]))

    st.toggle(
        "Use endoscopy findings, for research: such a model gives no referral band",
        is_included,
        key=widgets.make_key("endoscopy", dataset),
        on_change=toggle,
    )
