"""Font properties that change what a cell's text means: strikethrough and superscript."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from crc_core.intake.readers.grid import CellValue, format_number


class Font(NamedTuple):
    is_struck: bool = False
    is_superscript: bool = False


PLAIN_FONT = Font()

type Run = tuple[str, Font]


def join_runs(runs: Iterable[Run]) -> tuple[str, bool]:
    """The text of a cell, and whether all of it is struck out. Otherwise struck-out runs are dropped.

    >>> join_runs([("4", Font(is_struck=True)), ("7", PLAIN_FONT), ("a", Font(is_superscript=True))])
    ('7^a', False)
    >>> join_runs([("95", Font(is_struck=True)), (" ", PLAIN_FONT)])
    ('95 ', True)
    """
    runs = list(runs)
    if all(font == PLAIN_FONT for _, font in runs):
        return "".join(text for text, _ in runs), False
    is_struck = {font.is_struck for text, font in runs if text.strip()} == {True}
    kept = [(text, font) for text, font in runs if text and (is_struck or not font.is_struck)]
    parts = []
    for is_superscript, group in groupby(kept, key=lambda run: run[1].is_superscript):
        text = "".join(text for text, _ in group)
        parts.append("^" + text.lstrip() if is_superscript and text.strip() else text)
    return "".join(parts), is_struck


def apply_font(value: CellValue, font: Font) -> tuple[CellValue, bool]:
    """The equivalent of `join_runs` for a value that is displayed in one font."""
    if font.is_superscript and value != "":
        return join_runs([(value if isinstance(value, str) else format_number(float(value)), font)])
    return value, font.is_struck


def is_partly_marked(runs: Iterable[Run]) -> bool:
    """Whether the runs differ in font, so that a number stored beside them does not represent them."""
    return len({font for text, font in runs if text.strip()}) > 1
