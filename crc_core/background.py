"""Runs one slow call of the public API in a process of its own, which can be watched and cancelled.

Arguments and results pass through pipes between the two processes, so no patient data touches the disk.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import IO, Any

import psutil

from crc_core.notes import InputError

# However many people ask, this many jobs run at once, and only one of them starts workers of its own.
MOST_AT_ONCE = max(4, os.cpu_count() or 1)
_TURNS, _ALL_CORES = threading.Semaphore(MOST_AT_ONCE), threading.Lock()


@dataclass
class Status:
    """`result` is the latest that the call has handed over, and is final once `finished`."""

    progress: tuple[int, int, str] = (0, 1, "Starting")
    result: Any = None
    error: InputError | None = None
    finished: bool = False
    cancelled: bool = False


class Job:
    """Calls `function`, which must take `on_progress` and may take `on_result`. It ends when dropped."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        self.status = Status()
        self._worker = _Worker((function, arguments, keywords), self.status)
        self._end = weakref.finalize(self, self._worker.end)
        threading.Thread(target=self._worker.run, daemon=True).start()

    @property
    def process(self) -> psutil.Process | None:
        """None while the job waits for its turn."""
        return self._worker.process

    def wait(self, seconds: float | None = None) -> Status:
        self._worker.ended.wait(seconds)
        return self.status

    def cancel(self) -> None:
        """End the process and all its workers. Results that have already come are kept."""
        self._end()
        self.wait(5)


class _Worker:
    """The part of a job that its thread holds, so that the job itself can be dropped."""

    def __init__(self, call: object, status: Status) -> None:
        self.call, self.status = call, status
        self.process: psutil.Process | None = None
        # Reentrant, since a collection in any thread may call `end`.
        self.ended, self._starting = threading.Event(), threading.RLock()

    def run(self) -> None:
        if not _TURNS.acquire(blocking=False):
            self.status.progress = (0, 1, "Waiting for other calculations to finish")
            _TURNS.acquire()
            self.status.progress = Status.progress
        has_all_cores = _ALL_CORES.acquire(blocking=False)
        try:
            with self._starting:
                if self.status.cancelled:
                    return
                child = _start(has_all_cores)
                self.process = psutil.Process(child.pid)
            _listen(child, self.call, self.status)
        except EOFError, OSError, pickle.UnpicklingError:
            if not self.status.cancelled:
                text = "The calculation stopped early; the computer may be out of memory."
                self.status.error = InputError(text)
        finally:
            if has_all_cores:
                _ALL_CORES.release()
            _TURNS.release()
            self._finish()

    def end(self) -> None:
        self.status.cancelled = not self.status.finished
        with self._starting:
            if self.process:
                _end_tree(self.process)
            else:
                self._finish()

    def _finish(self) -> None:
        self.call, self.status.finished = None, True
        self.ended.set()


def _start(has_all_cores: bool) -> subprocess.Popen[bytes]:
    # -P keeps the current folder, which may be anyone's, out of the worker's import path.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        env=None if has_all_cores else os.environ | {"LOKY_MAX_CPU_COUNT": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _end_tree(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        if process.pid != os.getpid():
            process.suspend()  # so that it starts no worker meanwhile
        for member in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()


def _listen(child: subprocess.Popen[bytes], call: object, status: Status) -> None:
    assert child.stdin is not None and child.stdout is not None
    with child:
        pickle.dump(call, child.stdin)
        child.stdin.flush()
        # One unpickler for all messages: what an earlier result held is not sent again.
        messages = pickle.Unpickler(child.stdout)
        while (message := messages.load()) is not None:
            setattr(status, *message)


def _work(pipe: IO[bytes]) -> None:
    function, arguments, keywords = pickle.load(sys.stdin.buffer)
    pickler = pickle.Pickler(pipe)

    def send(message: tuple[str, Any] | None) -> None:
        pickler.dump(message)
        pipe.flush()

    keywords["on_progress"] = lambda *progress: send(("progress", progress))
    if "on_result" in signature(function).parameters:
        keywords["on_result"] = lambda result: send(("result", result))
    try:
        send(("result", function(*arguments, **keywords)))
    except InputError as error:
        send(("error", error))
    except Exception as error:
        # The error's own text may quote a patient's values.
        send(("error", InputError(f"The calculation failed ({type(error).__name__}).")))
    send(None)


if __name__ == "__main__":
    # Whatever a library prints must not land among the messages.
    messages = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        _work(messages)
    finally:
        # This is also reached when the dashboard has gone, as the next message then fails.
        _end_tree(psutil.Process())
