"""Error messages that several readers share, and the translation of a parser library's exceptions."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crc_core.notes import InputError

FORMAT_ADVICE = "Save the patient table as .xlsx, .xls, .ods, .csv or .tsv."
DAMAGED_MESSAGE = (
    "The file is damaged or was not copied whole. Open it in your spreadsheet program and save it again."
)
RESAVE_MESSAGE = (
    "The workbook is written in a form that cannot be read. Open it in Excel and save it again as .xlsx."
)
PASSWORD_MESSAGE = (
    "The workbook is protected by a password. Open it, save a copy without the password, and use that."
)
EXPANSION_MESSAGE = (
    "The file would expand to far more than a table of its size needs, so it was not opened. "
    "Copy the patient table to a new file."
)


@contextmanager
def translate_library_errors(message: str = DAMAGED_MESSAGE) -> Iterator[None]:
    """Raise InputError(`message`) for an exception in the block, which should hold only library calls.

    On invalid bytes the libraries raise arbitrary types (AssertionError, KeyError, struct.error). Their
    messages may quote cells, so the original is not chained.
    """
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception:
        raise InputError(message) from None


def translate_iterator_errors[T](items: Iterable[T], message: str = DAMAGED_MESSAGE) -> Iterator[T]:
    """Apply `translate_library_errors` to a lazy parser, but not to the body of the loop that consumes it."""
    with translate_library_errors(message):
        yield from items
