"""The server's start: where it may listen, and what its log may hold."""

import asyncio
import logging
import os
import sys
import threading
import traceback
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NoReturn

import streamlit as st

from ui import housekeeping, sign_in
from ui.addresses import is_loopback, listening
from ui.guard import Guard, is_demo

_LOCAL_ONLY = (
    "Without sign-in, CRC Risk serves patient data to this computer only. Leave out --host, add --demo, "
    "or set up sign-in as docs/running.md describes."
)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    if sign_in.is_set_up() and (fault := sign_in.fault()):
        _refuse(f"Sign-in is not ready. {fault}")
    watchers = [asyncio.create_task(housekeeping.watch())]
    if not is_demo() and not sign_in.is_set_up():
        if not is_loopback(st.get_option("server.address")):
            _refuse(_LOCAL_ONLY)
        watchers.append(asyncio.create_task(_check_sockets()))
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("streamlit", "uvicorn")):
            logging.getLogger(name).addFilter(_without_values)
    _announce()
    yield
    for watcher in watchers:
        watcher.cancel()


def require_guard() -> None:
    """A file of pages/ can be launched by itself, and then nothing checks its requests."""
    if not Guard.installed and not all(map(is_loopback, listening())):
        _refuse("Start CRC Risk with `crc app` or `streamlit run app.py`, not from one of its pages.")


async def _check_sockets() -> None:
    """Another server, such as uvicorn, ignores Streamlit's settings and binds only after `lifespan`."""
    for _ in range(20):
        await asyncio.sleep(0.25)
        if addresses := await asyncio.to_thread(listening):
            if not all(map(is_loopback, addresses)):
                _refuse(_LOCAL_ONLY)
            return


def _refuse(reason: str) -> NoReturn:
    sys.stderr.write(f"{reason}\n")
    os._exit(2)  # an exception here would reach the user as a traceback


def _without_values(record: logging.LogRecord) -> bool:
    """An exception's text may quote a cell, so the log gets only its type and where it was raised."""
    if record.exc_info and record.exc_info[0]:
        kind, _, frames = record.exc_info
        record.msg, record.args = "%s\n%s", (kind.__name__, "".join(traceback.format_tb(frames)))
        record.exc_info = record.exc_text = None
    return True


def _announce() -> None:
    """Streamlit opens no browser for an `st.App`. Without a screen, it sets `server.headless` itself."""
    address = st.get_option("server.address") or "localhost"
    url = f"http://{f'[{address}]' if ':' in address else address}:{st.get_option('server.port')}"
    if sign_in.is_set_up():
        url = sign_in.address()._replace(path="").geturl()
    sys.stderr.write(f"CRC Risk is running at {url} (Ctrl+C stops it).\n")
    if not st.get_option("server.headless"):
        threading.Timer(0.3, webbrowser.open, [url]).start()
