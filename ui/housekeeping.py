"""Frees what Streamlit would keep: replaced or cleared data, old downloads, and browsers that have gone.

This is the one place that reaches into Streamlit's sessions; tests/browser/test_forgetting.py holds it.
"""

import asyncio
import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SessionState

_SECONDS_BETWEEN_ROUNDS = 10

_states: dict[str, SessionState] = {}


@contextmanager
def tidy_run() -> Iterator[None]:
    """A widget's callback holds its data, and is kept for good. Those not drawn again are dropped here."""
    context = get_script_run_ctx()
    assert context is not None
    state = _states[context.session_id] = context.session_state._state
    callbacks = state._new_widget_state.widget_metadata
    before = dict(callbacks)
    yield
    for widget, entry in before.items():
        if callbacks.get(widget) is entry:
            callbacks.pop(widget, None)


async def watch() -> None:
    # Past its own limit Streamlit can no longer find a session to close it, so this acts at half of that.
    patience = st.get_option("server.disconnectedSessionTTL") / 2
    server = runtime.get_instance()
    # A download is deleted in the second sweep after it was made. Streamlit sweeps after anyone's every
    # click, so on a busy server the file would be gone before the browser had fetched it.
    sweep = server.media_file_mgr.remove_orphaned_files
    server.media_file_mgr.remove_orphaned_files = lambda: None  # type: ignore[method-assign]
    last_seen: dict[str, float] = {}
    while True:
        await asyncio.sleep(max(min(_SECONDS_BETWEEN_ROUNDS, patience / 2), 0.5))
        now, sessions = time.monotonic(), list(_states)
        for session in sessions:
            if server.is_active_session(session) or session not in last_seen:
                last_seen[session] = now
            elif now - last_seen[session] >= patience:
                server.close_session(session)
                _empty(_states.pop(session))
                del last_seen[session]
        sweep()
        if sessions:
            gc.collect()


def _empty(state: SessionState) -> None:
    """Even a closed session stays in memory until another browser connects."""
    state.clear()
    state._new_widget_state.widget_metadata.clear()
