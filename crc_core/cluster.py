"""Runs tasks on a Dask cluster. A task whose worker is lost is run again on another."""

import logging
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from crc_core.notes import InputError

_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 60
_DECISIVE = ("crc-risk", "numpy", "pandas", "scikit-learn", "scipy", "torch")
# The limit on threads holds for a whole process, so a worker with several threads takes tasks in turn.
_TURN = threading.Lock()


def run_on_cluster[Shared, Result](
    tasks: Sequence[Callable[[Shared], Result]], shared: Shared, address: str
) -> Iterator[Result]:
    """Each task's result for `shared`, in order. TLS keys come from Dask's own configuration."""
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise InputError('A cluster needs Dask. In the checkout, run: pip install ".[cluster]"') from None

    # What goes wrong is said once, in words, by the errors below.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f'No Dask scheduler answers at "{address}" ({type(error).__name__}). Check the address, such as '
            "tls://host:8786, and for TLS the certificates in Dask's configuration."
        ) from None
    with client:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a large task
            # As a task, not scattered: the scheduler can then hand it out again when its holder is lost.
            data = client.submit(pickle.loads, pickle.dumps(shared), key=f"table-{uuid.uuid4().hex}")
            futures = [
                client.submit(_run, task, data, _versions(), key=f"task-{uuid.uuid4().hex}", priority=-place)
                for place, task in enumerate(tasks)
            ]
        for future in futures:
            try:
                result = _result(client, future)
            except KilledWorker:
                raise InputError(
                    "Several workers died on the same task; they may be out of memory."
                ) from None
            except CancelledError, OSError:
                raise InputError(f'The connection to the scheduler at "{address}" was lost.') from None
            except (ImportError, AttributeError, RuntimeError) as error:
                raise InputError(
                    f"The cluster could not load the work ({type(error).__name__}). Install this version of "
                    "CRC Risk on the scheduler and on every worker."
                ) from None
            if isinstance(result, InputError):
                raise result
            future.release()
            yield result


def _result(client: Any, future: Any) -> Any:
    staffed = time.monotonic()
    while time.monotonic() - staffed < _SECONDS_WITHOUT_WORKERS:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.nthreads():
                staffed = time.monotonic()
    raise InputError(f"The cluster has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds. Start one.")


@cache
def _versions() -> dict[str, str]:
    """Without the part that names a build, such as +cpu."""
    return {name: version(name).partition("+")[0] for name in _DECISIVE}


def _run[Shared, Result](
    task: Callable[[Shared], Result], shared: Shared, versions: dict[str, str]
) -> Result | InputError:
    """Errors are returned: Dask would log a raised one with its text and the task's arguments."""
    for name, own in _versions().items():
        if own != versions[name]:
            return InputError(
                f"A worker has {name} {own}, not {versions[name]}, so its results could differ."
            )
    try:
        with _TURN, threadpool_limits(1):
            return task(shared)
    except InputError as error:
        return error
    except Exception as error:
        return InputError(f"The calculation failed on a worker ({type(error).__name__}).")
