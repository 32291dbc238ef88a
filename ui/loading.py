"""Reads files in a thread while the page shows progress, so that a page switch does not interrupt it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

import streamlit as st

from crc_core.notes import Progress
from ui import state, widgets

_POLL_SECONDS = 0.25


class LoadTask:
    """Runs `load` after the `previous` task. `progress` is the last fraction done and its description."""

    def __init__(self, load: Callable[[Progress], object], previous: LoadTask | None) -> None:
        self.future: Future[None] = Future()
        self.progress = (0.0, "Reading")
        threading.Thread(target=self._run_load, args=(load, previous), daemon=True).start()

    def _run_load(self, load: Callable[[Progress], object], previous: LoadTask | None) -> None:
        try:
            if previous:
                wait([previous.future])
            load(self._report_progress)
        except Exception as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(None)

    def _report_progress(self, done: int, total: int, step: str) -> None:
        self.progress = (min(done / max(total, 1), 1.0), step)


def start_task(load: Callable[[Progress], object]) -> None:
    """For a widget's callback. `load` must not call Streamlit."""
    session = state.get_session()
    session.task = LoadTask(load, session.task)


def wait_for_task() -> None:
    """Every page waits here, so that none is drawn from the files that are being replaced."""
    session, placeholder = state.get_session(), st.container(key="loading").empty()
    if (task := session.task) is None:
        return
    while wait([task.future], _POLL_SECONDS).not_done:
        fraction, step = task.progress
        # style.css hides the previous page's elements while this bar is shown.
        placeholder.progress(fraction, widgets.literal(step))
    session.task = None
    placeholder.empty()
    task.future.result()
