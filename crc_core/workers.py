"""Runs independent tasks: here, on several cores when that pays, or on a cluster."""

import atexit
import contextlib
import gc
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import wraps
from importlib import import_module
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import get_reusable_executor, process_executor
from threadpoolctl import threadpool_limits

from crc_core.notes import InputError

# Workers need a few seconds to import their libraries.
_SECONDS_WORTH_WORKERS = 4.0
_IDLE_SECONDS = 60
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def on_one_thread[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Many small matrix products are several times slower on threads as soon as another core is busy."""

    @wraps(function)
    def limited(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        with threadpool_limits(1):
            return function(*arguments, **keywords)

    return limited


def run_tasks[Shared, Result](
    tasks: Sequence[Callable[[Shared], Result]],
    shared: Shared,
    jobs: int | None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Each task's result for `shared`, in order. With `jobs=None`, workers start once the work proves long.

    Every task runs on one thread, so where it runs changes no result.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    if scheduler is not None:
        from crc_core.cluster import run_on_cluster

        yield from run_on_cluster(tasks, shared, scheduler)
        return
    cores = min(jobs or cpu_count(only_physical_cores=True), len(tasks))
    waiting = deque(tasks)
    # The quicker of the last two sets the pace, since the first of a kind pays for imports.
    recent = deque([0.0], maxlen=2)
    while waiting and (cores == 1 or (jobs is None and not _is_long(recent, len(waiting)))):
        start = time.perf_counter()
        result = _run(waiting.popleft(), shared)
        recent.append(time.perf_counter() - start)
        yield result
    if waiting:
        yield from _share_out(waiting, shared, cores - 1)


def start_workers(count: int) -> Executor:
    """The pool, whose new workers begin to import their libraries at once."""
    pool = get_reusable_executor(count, timeout=_IDLE_SECONDS, initializer=_prepare, env=_ONE_THREAD)
    pool.submit(int)
    return pool


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C ends a worker at once, with no traceback
    # loky replaces a worker that has grown by 300 MB, as some builds of PyTorch make it do on import.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    import_module("crc_core.evaluation")
    atexit.register(gc.freeze)  # a last collection among the libraries' objects would take a second


def _is_long(recent: Sequence[float], waiting: int) -> bool:
    return waiting > 1 and max(min(recent) * waiting, recent[-1]) > _SECONDS_WORTH_WORKERS


@on_one_thread
def _run[Result](task: Callable[[Any], Result], shared: Any) -> Result:
    return task(shared)


def _share_out[Shared, Result](
    tasks: Sequence[Callable[[Shared], Result]], shared: Shared, count: int
) -> Iterator[Result]:
    """This process works too, so no time is lost while the workers start. Data reaches them through pipes."""
    pool = start_workers(count)
    results: list[Future[Result]] = [Future() for _ in tasks]
    waiting = deque(zip(tasks, results, strict=True))

    def feed(least_waiting: int) -> None:
        with contextlib.suppress(IndexError, RuntimeError):  # no task is left, or the pool has ended
            pool.submit(int).result()
            while len(waiting) >= least_waiting:
                task, result = waiting.popleft()
                try:
                    result.set_result(pool.submit(_run, task, shared).result())
                except BrokenExecutor:
                    text = "A worker stopped early; the computer may be out of memory. Try fewer jobs."
                    result.set_exception(InputError(text))
                except BaseException as error:
                    result.set_exception(error)

    # A second task stands ready for each worker, until so few are left that another could start it sooner.
    for least_waiting in [1, 2 * count + 2] * count:
        threading.Thread(target=feed, args=(least_waiting,), daemon=True).start()
    try:
        for due in results:
            while not due.done():
                try:
                    task, result = waiting.popleft()
                except IndexError:
                    break
                result.set_result(_run(task, shared))
            yield due.result()
    finally:
        waiting.clear()
