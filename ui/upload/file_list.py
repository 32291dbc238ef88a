"""The loaded files with their sheets and encodings, a change that waits for the user, and Undo."""

import streamlit as st

from crc_core.intake.readers.decoding import ENCODING_CHOICES
from ui import loading, questions, state, widgets
from ui.dataset import Dataset
from ui.source import Upload
from ui.state import Change, ChangeKind

_CONFIRM_LABELS = {
    ChangeKind.REPLACE: "Replace the loaded files",
    ChangeKind.JOIN: "Join it anyway",
    ChangeKind.SHEETS: "Read it anyway",
}


def show_pending_change(session: state.Session) -> None:
    if (pending := session.pending) is None:
        return
    with st.container(border=True):
        if pending.question:
            name = pending.question.source or pending.change.source.name
            widgets.text(f"{name} can be read in more than one way.", "lead")
            questions.ask(pending.change.source, pending.question)
        elif pending.dataset:
            names = session.list_unconfirmed_tables(pending.change, pending.dataset)
            widgets.text(f"Is {', '.join(names)} a table of patients?", "lead")
            headers = [column.header for column in pending.dataset.cohort.columns if column.source in names]
            widgets.text(
                "None of its columns is a known item, such as age, FIT or haemoglobin. Its columns: "
                f"{widgets.join_names(headers)}."
            )
        if session.dataset:
            widgets.text("Until you answer, the files below stay loaded as they are.", "quiet")
        with st.container(horizontal=True):
            label = "Keep what is loaded" if session.dataset else "Cancel"
            st.button(
                label, on_click=session.cancel_pending, type="primary" if pending.dataset else "secondary"
            )
            if pending.dataset:
                st.button(_CONFIRM_LABELS[pending.change.kind], on_click=session.confirm_pending)


def show_files(session: state.Session) -> None:
    if dataset := session.dataset:
        with st.container(border=True, key="files", gap="xsmall"):
            for upload in dataset.source.uploads:
                _show_file(session, dataset, upload)
    if session.undo_point and not session.pending:
        _show_undo(session, session.undo_point)


def _show_file(session: state.Session, dataset: Dataset, upload: Upload) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.text(upload.name, "strong")
        if len(upload.open().sheet_names) > 1:
            _show_sheet_choice(session, dataset, upload)
        if upload.has_encoding:
            _show_encoding_choice(session, dataset, upload)
        st.button(
            "Remove",
            key=f"remove {upload.name}",
            icon=":material/close:",
            type="tertiary",
            on_click=session.remove_file,
            args=(upload.name,),
        )
    selected = dataset.source.list_sheets(upload)
    if any(selected) and (unread := [name for name in upload.open().sheet_names if name not in selected]):
        widgets.caution(
            f"Sheets not read: {widgets.join_names(unread)}. Add any that hold results or findings."
        )


def _show_sheet_choice(session: state.Session, dataset: Dataset, upload: Upload) -> None:
    key, selected = widgets.make_key(f"sheets {upload.name}", dataset), dataset.source.list_sheets(upload)

    def choose_sheets(sheets: list[str]) -> None:
        widgets.reset_controls()
        session.apply(Change(ChangeKind.SHEETS, dataset.source.with_sheets(upload.name, sheets)))

    names = upload.open().sheet_names
    # The first sheet has its own control, so that switching it never passes through a join of both.
    st.selectbox(
        widgets.literal(f"Sheet of {upload.name}"),
        names,
        names.index(selected[0]),
        lambda name: f"Sheet: {name}",
        key=key,
        on_change=lambda: choose_sheets(list(dict.fromkeys([st.session_state[key], *selected[1:]]))),
        label_visibility="collapsed",
        width=220,
    )
    st.multiselect(
        widgets.literal(f"Sheets to join from {upload.name}"),
        [name for name in names if name != selected[0]],
        selected[1:],
        key=f"{key} joined",
        on_change=lambda: choose_sheets([selected[0], *st.session_state[f"{key} joined"]]),
        placeholder="Join other sheets",
        label_visibility="collapsed",
        width=240,
    )


def _show_encoding_choice(session: state.Session, dataset: Dataset, upload: Upload) -> None:
    key, current = (
        widgets.make_key(f"encoding {upload.name}", dataset),
        upload.encoding or upload.open().encoding,
    )

    def choose_encoding() -> None:
        widgets.reset_controls()
        source = dataset.source.with_encoding(upload.name, st.session_state[key] or None)
        loading.start_task(lambda on_progress: session.apply(Change(ChangeKind.CORRECT, source), on_progress))

    st.selectbox(
        widgets.literal(f"Encoding of {upload.name}"),
        list(dict.fromkeys([current, *ENCODING_CHOICES])),
        format_func=lambda name: f"Encoding: {name or 'as declared'}",
        key=key,
        on_change=choose_encoding,
        label_visibility="collapsed",
        width=200,
    )


def _show_undo(session: state.Session, point: state.UndoPoint) -> None:
    before = ", ".join(table.name for table in point.dataset.source.list_tables())
    is_replacement = point.kind is ChangeKind.REPLACE
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.text(f"This replaced {before}." if is_replacement else f"Loaded before: {before}.", "quiet")
        if is_replacement and session.dataset and not _is_sample_mixed(point.dataset, session.dataset):
            st.button("Join them instead", on_click=session.join_replaced_files)
        st.button("Undo", on_click=session.undo, icon=":material/undo:")


def _is_sample_mixed(one: Dataset, other: Dataset) -> bool:
    return one.cohort.synthetic != other.cohort.synthetic
