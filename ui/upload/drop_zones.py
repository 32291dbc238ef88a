"""Where files come in: one drop zone that replaces the loaded files, one that joins them, and the samples."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ui import guard, loading, state, widgets
from ui.samples import SAMPLES

_DROP_COUNT = "drop count"


def show_drop_zones(session: state.Session) -> None:
    if not session.dataset:
        widgets.text(
            "Give CRC Risk a spreadsheet of exam reports, and see whom to send for colonoscopy first, how "
            "sure that is, and why. Age and a FIT result are enough to start.",
            "lead",
        )
    if guard.is_demo():
        st.info("This is a demonstration: it takes no files, and shows made-up patients only.")
    elif session.dataset:
        left, right = st.columns(2)
        with left:
            _show_uploader(session, "**Replace** the loaded files with other patients", join=False)
        with right:
            _show_uploader(session, "**Join** more files to the loaded ones, by patient", join=True)
    else:
        label = (
            "Drop workbooks (.xlsx, .xls, .ods) or text tables (.csv, .tsv) as they are. Several files, such "
            "as a referral list and its laboratory extract, are joined by patient."
        )
        _show_uploader(session, label, join=False)
    with st.container(horizontal=True, vertical_alignment="center"):
        for sample in SAMPLES:
            st.button(sample.button, help=sample.description, on_click=sample.load, args=(session,))
        widgets.download("Blank template", _build_template, "crc-risk-template", "xlsx", type="tertiary")


def _show_uploader(session: state.Session, label: str, join: bool) -> None:
    """Each drop gets a new, empty uploader, so that none names a file that was refused or removed."""
    drop_count = st.session_state.get(_DROP_COUNT, 0)
    key = f"upload {session.key} {join} {drop_count}"

    def load_dropped_files() -> None:
        # A file that an earlier call removed is reported as a `DeletedFile`.
        dropped = [file for file in st.session_state[key] or () if isinstance(file, UploadedFile)]
        if not dropped:
            return
        st.session_state[_DROP_COUNT] = drop_count + 1
        files = [(file.name, file.getvalue()) for file in dropped]
        if context := get_script_run_ctx():
            for file in dropped:
                context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
        loading.start_task(lambda on_progress: session.load_files(files, join, on_progress))

    st.file_uploader(label, accept_multiple_files=True, key=key, on_change=load_dropped_files)


def _build_template() -> bytes:
    from crc_core.intake import template

    return template()
