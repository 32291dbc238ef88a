"""A cohort's clinical items as arrays, for rules that must cope with any of them being absent."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort
from crc_core.vocabulary import STOOL_TESTS, VARIABLES

SYMPTOMS = (
    *("rectal_bleeding", "abdominal_mass", "rectal_mass", "anal_mass"),
    *("weight_loss", "abdominal_pain", "bowel_habit_change"),
)

type Condition = Callable[[pd.DataFrame], pd.Series]
"""Marks some rows of one table of `Cohort.history`."""


class Findings:
    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort

    def number(self, name: str) -> np.ndarray:
        """The value that a model would get, or NaN. Yes is 1 and no is 0."""
        values = self.cohort.values.get(name)
        if values is None or values.dtype != float:
            return np.full(len(self.cohort), np.nan)
        return values.to_numpy(copy=True)

    def has_any(self, name: str, condition: Condition) -> np.ndarray:
        """Whether any of each patient's results of `name`, however old, meets `condition`."""
        found = np.zeros(len(self.cohort), dtype=bool)
        if (facts := self.cohort.history.get(name)) is not None:
            found[facts["patient"].to_numpy()[condition(facts).to_numpy()]] = True
        return found

    def has_current(self, name: str, condition: Condition) -> np.ndarray:
        return self.has_any(name, lambda facts: facts["is_current"] & condition(facts))

    def has(self, name: str) -> np.ndarray:
        """Whether any column, line or text says yes."""
        return self.has_current(name, lambda facts: facts["low"] == 1)

    def has_stool_test(self) -> np.ndarray:
        """Whether there is a stool test that is known to be current."""
        return np.any(
            [self.has_current(name, lambda facts: ~facts["is_earlier"]) for name in STOOL_TESTS], axis=0
        )

    def bounds(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most that each value can be: the two differ for a cell such as `<10`."""
        low, high = self.number(name), self.number(name)
        if (cells := self.cohort.censored.get(name)) is not None:
            low[cells.index], high[cells.index] = cells["low"], cells["high"]
        return low, high

    def is_sex(self, sex: str) -> np.ndarray:
        values = self.cohort.values.get("sex")
        return np.zeros(len(self.cohort), dtype=bool) if values is None else (values == sex).to_numpy()

    def any_symptom(self) -> np.ndarray:
        """Any bowel symptom, sign or recorded anaemia. Tiredness alone is not one."""
        names = [name for name, own in VARIABLES.items() if own.group == "symptom" and name != "fatigue"]
        return np.any([self.has(name) for name in names], axis=0)
