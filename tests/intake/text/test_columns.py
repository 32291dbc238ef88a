"""The reader on labelled headers and cells. ``columns/cells.csv`` is model-written and model-labelled."""

import csv
from pathlib import Path

from crc_core.intake.columns.text import TextReading, read_text
from tests.intake.text.scoring import is_red_flag

CELLS_PATH = Path(__file__).parent / "columns" / "cells.csv"
MIN_UNFLAGGED_FRACTION = 0.95
YES_VALUES = frozenset({"Yes", "Y", "1", "TRUE", "Checked", "Present", "是", "有", "√"})
NO_VALUES = frozenset({"No", "N", "0", "False", "Unchecked", "Absent", "Denies", "否", "无"})


def read_cells(*labels: str) -> list[tuple[str, str]]:
    with CELLS_PATH.open(encoding="utf-8", newline="") as file:
        return [(row["header"], row["value"]) for row in csv.DictReader(file) if row["label"] in labels]


def is_flagged(reading: TextReading) -> bool:
    """Unknown words do not count, since most headers and non-clinical cells have some."""
    return bool(reading.concerns) or any(map(is_red_flag, reading.mentions))


def test_every_red_flag_header_is_flagged() -> None:
    headers = [header for header, value in read_cells("refer", "flagged") if value in YES_VALUES]
    assert [header for header in headers if not is_flagged(read_text(header))] == []


def test_a_no_to_a_reassuring_header_is_flagged() -> None:
    texts = [f"{header.rstrip('?')}: no" for header, value in read_cells("flagged") if value in NO_VALUES]
    assert [text for text in texts if not is_flagged(read_text(text))] == []


def test_most_harmless_cells_are_not_flagged() -> None:
    readings = [
        read_text(header) if value in YES_VALUES else read_text(value, header)
        for header, value in read_cells("clear")
    ]
    assert sum(not is_flagged(reading) for reading in readings) >= MIN_UNFLAGGED_FRACTION * len(readings)
