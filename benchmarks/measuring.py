"""Time and memory, measured the same way in every benchmark."""

import contextlib
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import psutil

CRC = [sys.executable, "-m", "crc_core"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The least time of a few runs."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def cost(work: Callable[[], object], pid: int | None = None) -> Cost:
    """Wall-clock time, and the peak of the summed resident memory of a process and all that it started."""
    root, peaks, done = psutil.Process(pid), [0], threading.Event()

    def sample() -> None:
        with contextlib.suppress(psutil.Error):
            peaks.append(sum(process.memory_info().rss for process in [root, *root.children(recursive=True)]))

    def watch() -> None:
        while not done.wait(0.05):
            sample()

    threading.Thread(target=watch, daemon=True).start()
    try:
        taken = seconds(work, 1)
    finally:
        done.set()
    sample()
    return Cost(taken, max(peaks) / 1e6)


def command_cost(*command: object) -> tuple[Cost, bytes]:
    """Also gives the command's standard output."""
    process = subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    streams: list[bytes] = []
    spent = cost(lambda: streams.extend(process.communicate()), process.pid)
    if process.returncode:
        raise RuntimeError(streams[1].decode(errors="replace"))
    return spent, streams[0]


def report(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{work}: {ours:.3g} s; {peer}: {theirs:.3g} s; theirs/ours {theirs / ours:.2f}", flush=True)
