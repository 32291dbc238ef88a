"""Cells that hold no result although they are filled: struck out, withdrawn, pending, or a missing code."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crc_core.intake.columns.parsed_column import CellLog, make_column_note
from crc_core.intake.formatting import format_list
from crc_core.intake.normalization import collect_name_keys, has_word, is_missing, make_name_key
from crc_core.intake.readers.grid import Cells, format_number
from crc_core.intake.table.fields import Field
from crc_core.notes import Question
from crc_core.observations import Status

NO_CODES = "none"
_USUAL_CODES = (999, 9999, 99999, 888, 8888, 999.9, -1, -9, -99, -999)
_ACCEPTED = collect_name_keys("accepted")
_QUERY_OR_ERROR = re.compile(r"[?？]+|#N/A")


def blank_cells(field: Field, mask: np.ndarray) -> Field:
    if not mask.any():
        return field
    cells = field.cells
    return replace(
        field, cells=Cells(np.where(mask, np.nan, cells.numbers), cells.codes * ~mask, cells.texts)
    )


def remove_void_cells(field: Field, log: CellLog, is_decisive: bool) -> Field:
    """The field without the cells that their status or formatting voids. Each is logged in `log`."""
    is_void = np.zeros(len(field.cells), bool)
    if field.struck is not None:
        is_void |= field.struck & field.cells.is_filled
        log.add_issues(field, is_void, Status.REJECTED, "is struck out")
    if field.statuses is not None:
        is_void |= _apply_statuses(field, field.statuses, log)
    if is_decisive:
        _log_awaited_cells(field, ~is_void, log)
    return blank_cells(field, is_void)


def _apply_statuses(field: Field, statuses: Cells, log: CellLog) -> np.ndarray:
    texts, indices = statuses.factorize()
    is_void = np.zeros(len(indices), bool)
    for index, text in enumerate(texts):
        if (status := classify_status(text)) is None:
            continue
        mask = indices == index
        log.add_issues(field, mask, status, f'has the status "{text}"')
        # A result whose status is unknown can still raise a flag.
        if status != Status.UNREADABLE:
            is_void |= mask
            rows = format_list(field.rows[mask].tolist())
            log.notes.append(
                make_column_note(field, "status", f'is "{text}" in row {rows}, and is not used there.')
            )
    return is_void


def classify_status(text: str) -> Status | None:
    """None for a status that leaves a result valid.

    >>> [classify_status(text) for text in ("Final", "entered-in-error", "Sample rejected", "Q7")]
    [None, <Status.WITHDRAWN: 'withdrawn'>, <Status.REJECTED: 'rejected'>, <Status.UNREADABLE: 'unreadable'>]
    """
    if has_word(text, "withdrawn"):
        return Status.WITHDRAWN
    if has_word(text, "rejected"):
        return Status.REJECTED
    words = re.split(r"[\s/,-]+", text)
    is_accepted = is_missing(text) or all(make_name_key(word) in _ACCEPTED for word in words)
    return None if is_accepted else Status.UNREADABLE


def _log_awaited_cells(field: Field, mask: np.ndarray, log: CellLog) -> None:
    """Elsewhere "pending", "?" and "#N/A" are gaps. In a decisive column they may hide a result."""
    if field.positions is not None:
        log.add_issues(field, mask & ~field.cells.is_filled, Status.REJECTED, "is no result")
    is_text = mask & field.cells.is_text
    texts, indices = field.cells[is_text].factorize()
    for status, problem, matches in (
        (Status.REJECTED, "is no result", lambda text: has_word(text, "rejected")),
        (Status.UNREADABLE, "leaves the result open", _QUERY_OR_ERROR.fullmatch),
    ):
        found = is_text.copy()
        found[is_text] = np.array([is_missing(text) and bool(matches(text)) for text in texts], bool)[indices]
        log.add_issues(field, found, status, problem)


def find_suspected_codes(fields: Sequence[Field]) -> list[float]:
    """The usual missing codes that recur in these numeric fields more often than the values near them."""
    numbers = np.concatenate([[], *(field.cells.numbers for field in fields)])
    numbers = numbers[(numbers < 0) | (numbers > 800)]
    suspected = []
    for code in _USUAL_CODES:
        count = np.count_nonzero(numbers == code)
        nearby_count = np.count_nonzero(np.abs(numbers - code) <= abs(code) / 100) - count
        if count >= 2 and count > 2 * nearby_count:
            suspected.append(float(code))
    return suspected


def make_codes_question(codes: Sequence[float], source: str) -> Question:
    listed = ",".join(map(format_number, codes))
    text = (
        f"The value {format_list(map(format_number, codes))} recurs among the results"
        f"{source and ' of '}{source}. Which values are codes for a missing result?"
    )
    option = f"--missing-codes={listed} or --missing-codes={NO_CODES}"
    return Question(text, "missing_codes", option, (listed, NO_CODES), source=source)
