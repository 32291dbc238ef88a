"""Keeps the files of a server's users, taken together, within its memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from crc_core.notes import InputError
from ui import sign_in

_MB = 2**20
# Reading and scoring a table takes about 15 times its size, or 30 times if it is gzipped.
_GROWTH, _MOST_FOR_ONE_FILE = 30, 4000 * _MB
_RESERVE, _SMALL_FILE = 500 * _MB, 2 * _MB
_TURN = threading.Lock()


@contextmanager
def require_free_memory(size: int) -> Iterator[None]:
    """Large files are read one at a time, so that each is judged by what the last one left.

    On one person's computer nothing is refused: a slow answer serves them better than none.
    """
    import psutil

    shared = sign_in.is_set_up()
    with _TURN if shared and size > _SMALL_FILE else nullcontext():
        if shared and psutil.virtual_memory().available < _RESERVE + min(_GROWTH * size, _MOST_FOR_ONE_FILE):
            raise InputError(
                "The server has too little free memory for this file just now. Try again when others have "
                "finished, or with a smaller file."
            )
        yield
