"""What the catalog knows about one algorithm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Algorithm:
    """`build()` returns a fresh estimator or Pipeline, and imports what it needs only then.

    What it builds sees finite numbers and 0/1 outcomes, does its own scaling, and has `decision_function`.
    `keeps_rows` says that the fitted model holds training patients' values. `needs_recordings` says that it
    learns from voice recordings, not from a table.
    `refit_spread` widens its intervals, in log-odds: risks are calibrated on other fits than the final one.
    """

    key: str
    label: str
    build: Callable[[], Any]
    citation: str
    keeps_rows: bool = False
    needs_recordings: bool = False
    refit_spread: float = 0.15
