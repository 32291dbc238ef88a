"""Notes and progress, on standard error."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable

from crc_core.notes import Note, Progress

_MOST_OF_A_KIND = 40
_SECONDS_BETWEEN_LINES = 5.0


def say(text: str) -> None:
    # A cell's control characters could drive the terminal.
    sys.stderr.write(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text) + "\n")


def show_notes(notes: Iterable[Note], everything: bool = False) -> None:
    seen: Counter[str] = Counter()
    for note in notes:
        seen[note.code] += 1
        if everything or seen[note.code] <= _MOST_OF_A_KIND:
            say(("Warning: " if note.severity == "warning" else "") + note.text)
    if not everything and (hidden := sum(max(count - _MOST_OF_A_KIND, 0) for count in seen.values())):
        say(f"There are {hidden:,} more such notes. `crc check` lists them all.")


def progress(delay: float = 0.0) -> Progress:
    """A line when the kind of step changes, at the end, and otherwise every few seconds.

    Work that ends within `delay` seconds prints nothing.
    """
    last_step, last_time, start = "", 0.0, time.monotonic()

    def report(done: int, total: int, step: str) -> None:
        nonlocal last_step, last_time
        if time.monotonic() - start < delay:
            return
        if step != last_step or done == total or time.monotonic() - last_time > _SECONDS_BETWEEN_LINES:
            say(f"[{done}/{total}] {step}")
            last_step, last_time = step, time.monotonic()

    return report
