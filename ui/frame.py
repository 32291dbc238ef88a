"""What surrounds every page."""

import threading
from functools import cache
from importlib import import_module
from pathlib import Path

import streamlit as st

from crc_core import wording
from crc_core.notes import InputError
from ui import sign_in, state, widgets

_FOLDER = Path(__file__).resolve().parent


def open_page() -> None:
    st.set_page_config("CRC Risk", str(_FOLDER / "icon.svg"), layout="wide", initial_sidebar_state=200)
    st.logo(str(_FOLDER / "logo.svg"), size="large", icon_image=str(_FOLDER / "icon.svg"))
    st.html(_FOLDER / "style.css")
    # The guard sees a browser only as it connects, and the list of users may have changed since.
    if sign_in.is_set_up() and not sign_in.is_allowed(st.user):
        state.clear()
        st.error("You are not signed in as an allowed user. Reload the page to sign in.")
        st.stop()


def close_page() -> None:
    session = state.get_session()
    if session.dataset or session.pending or session.undo_point or session.models or session.typed:
        with st.sidebar:
            for table in session.dataset.source.list_tables() if session.dataset else ():
                widgets.text(table.name, "quiet")
            if st.button("Clear patient data", on_click=state.clear):
                st.rerun()
    if sign_in.is_set_up():
        with st.sidebar:
            widgets.text(str(st.user.get("email", "")), "quiet")
            if st.button("Sign out"):
                state.clear()
                st.logout()
    st.space("small")
    st.caption(wording.DISCLAIMER)
    _warm_up()


def show_failure(error: Exception) -> bool:
    unexpected = f"Something went wrong on this page ({type(error).__name__}). Your data is still loaded."
    widgets.problem(error if isinstance(error, InputError) else InputError(unexpected))
    close_page()
    return True


@cache
def _warm_up() -> None:
    """The first page needs none of the heavy libraries, so they load while the user finds a file."""
    modules = (
        "crc_core.reports.patient",
        "crc_core.model",
        "crc_core.components",
        "crc_core.study.breakdowns",
    )
    # After a pause, or they would hold up the files that the browser still needs for the page.
    later = threading.Timer(0.7, lambda: [import_module(name) for name in modules])
    later.daemon = True
    later.start()
