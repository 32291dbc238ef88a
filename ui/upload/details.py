"""What was understood: the columns left out, and tabs for columns, values, matches, gaps and notes."""

from collections import defaultdict
from functools import partial

import pandas as pd
import streamlit as st

from crc_core.cohort import Cohort, Column
from crc_core.figures import theme
from crc_core.figures.intake import missing_values
from crc_core.notes import Note
from crc_core.reports.tables import to_csv_file
from ui import state, widgets
from ui.dataset import Dataset
from ui.upload import column_editor
from ui.upload.values_table import format_values

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 200, 100
# Shown in the table of columns, in the summary, or as a question.
_SHOWN_ELSEWHERE = ("left-out", "question", "joined")


def show_details(session: state.Session, dataset: Dataset) -> None:
    cohort = dataset.cohort
    notes = [note for note in cohort.notes if note.code not in _SHOWN_ELSEWHERE]
    warnings = [note for note in notes if note.severity == "warning"]
    st.subheader("What was understood")
    # One container, so that the tabs keep their index on the page when a correction adds a warning.
    with st.container():
        if warnings:
            more = f" The Notes tab has {len(warnings) - 1:,} more to check." if len(warnings) > 1 else ""
            widgets.caution(warnings[0].text + more)
    views = {
        "Columns": partial(column_editor.show_editor, session, dataset),
        "Values": partial(_show_values, cohort),
        "Who matched": partial(_show_matches, cohort),
        "Missing": partial(_show_missing, cohort),
        f"Notes ({len(notes):,})": partial(_show_notes, notes),
    }
    if len(cohort.matches.columns) == 1:
        del views["Who matched"]
    for tab, show_view in zip(st.tabs(list(views), on_change="rerun"), views.values(), strict=True):
        if tab.open:
            with tab:
                show_view()
    _show_left_out(cohort)


def list_left_out(cohort: Cohort) -> list[Column]:
    return [column for column in cohort.columns if column.role not in ("feature", "outcome", "recording")]


def get_column_name(cohort: Cohort, column: Column) -> str:
    """The header, with its file if there are several."""
    return column.key if len(cohort.matches.columns) > 1 else column.header


def _show_left_out(cohort: Cohort) -> None:
    headers_by_reason: dict[str, list[str]] = defaultdict(list)
    for column in list_left_out(cohort):
        headers_by_reason[column_editor.describe_reason(column)].append(column.header)
    if headers_by_reason:
        st.subheader("Left out of models")
    for reason, headers in headers_by_reason.items():
        widgets.callout(reason, theme.SLATE, widgets.join_names(list(dict.fromkeys(headers))))


def _show_values(cohort: Cohort) -> None:
    st.caption(
        "What a model would read for each patient, as of their last result or their outcome. Up to "
        f"{_PREVIEW_ROWS} patients and {_PREVIEW_COLUMNS} columns are shown."
    )
    widgets.grid(format_values(cohort, _PREVIEW_ROWS, _PREVIEW_COLUMNS), "The table as understood")
    widgets.download(
        "Table (CSV)",
        lambda: to_csv_file(format_values(cohort)),
        "The table as understood",
        "csv",
        type="tertiary",
    )


def _show_matches(cohort: Cohort) -> None:
    table = cohort.matches.apply(lambda is_found: is_found.map({True: "Found", False: "Not found"}))
    table.insert(0, "Patient", cohort.patient_ids, allow_duplicates=True)
    is_matched = cohort.matches.all(axis=1)
    if is_matched.all():
        st.caption("Every patient is in every file.")
    else:
        st.caption(
            "These patients are not in every file. They stay in the list, with what there is about them."
        )
        widgets.grid(table[~is_matched], "Patients who are not in every file")
    widgets.table_download(table, "Who matched")


def _show_missing(cohort: Cohort) -> None:
    missing_mask = cohort.features.isna()
    if missing_mask.to_numpy().any():
        labels = [variable.label for variable in cohort.variables.values()]
        widgets.chart(missing_values(missing_mask, labels, cohort.sheet_rows), "Missing values")
    else:
        st.caption("No value is missing.")


def _show_notes(notes: list[Note]) -> None:
    ordered = sorted(notes, key=lambda note: note.severity != "warning")
    for note in ordered[:_PREVIEW_ROWS]:
        widgets.callout(note.text, theme.AMBER if note.severity == "warning" else theme.SLATE)
    rows = [(note.row, note.column, note.text) for note in ordered]
    widgets.table_download(pd.DataFrame(rows, columns=["row", "column", "note"]), "All notes")
