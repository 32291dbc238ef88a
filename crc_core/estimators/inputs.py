"""Inputs made from other inputs. Both steps take finite values whose columns they know by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crc_core.notes import InputError
from crc_core.vocabulary import Variable

ELDERLY_AGE = 60
HEAVY_DRINKING_GRAMS = 15


@dataclass(frozen=True, eq=False)
class DerivedInputs:
    """Age over 60, more than 15 g of alcohol a day, and drinking with smoking, as far as the columns allow.

    `positions` says where `age`, `alcohol`, `drinker` and `smoker` are.
    """

    positions: dict[str, int]

    @classmethod
    def among(cls, names: Sequence[str]) -> Self:
        derived = cls(
            {name: i for i, name in enumerate(names) if name in ("age", "alcohol", "drinker", "smoker")}
        )
        if not derived.columns(np.zeros((1, len(names)))):
            raise InputError(
                "The option derived-inputs needs age, grams of alcohol a day, or both drinking and smoking, "
                "and the data has none of these. Leave the option out."
            )
        return derived

    def columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Each new column, under the name of the input whose feature group it belongs to."""
        known = {name: X[:, position] for name, position in self.positions.items()}
        made = {}
        if "age" in known:
            made["age"] = known["age"] > ELDERLY_AGE
        if "alcohol" in known:
            made["alcohol"] = known["alcohol"] > HEAVY_DRINKING_GRAMS
        drinks = (
            known["drinker"] > 0.5
            if "drinker" in known
            else known["alcohol"] > 0
            if "alcohol" in known
            else None
        )
        if drinks is not None and "smoker" in known:
            made["smoker"] = drinks & (known["smoker"] > 0.5)
        return made


@dataclass(frozen=True, eq=False)
class OutOfRange:
    """Whether each result at `positions` lies outside its reference range.

    `low` and `high` have a row for each value, 0 and 1, of the column `sex`.
    """

    positions: np.ndarray
    sex: int | None
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def among(cls, names: Sequence[str], variables: Mapping[str, Variable], sexes: Sequence[str]) -> Self:
        """`sexes` are the categories of the column `sex`, in the order of their codes."""
        sex = names.index(f"sex={sexes[1]}") if len(sexes) == 2 else None
        coded = pd.Series(sexes if len(sexes) == 2 else [sexes[0] if len(sexes) == 1 else None] * 2)
        limits = {
            i: variables[name].reference_limits(coded) for i, name in enumerate(names) if name in variables
        }
        limits = {i: pair for i, pair in limits.items() if not np.isnan(np.array(pair)).all()}
        if not limits:
            raise InputError(
                "The option out-of-range needs results with a reference range, such as haemoglobin, "
                "and the data has none. Leave the option out."
            )
        low, high = np.stack(list(limits.values()), axis=-1)
        return cls(np.array(list(limits)), sex, low, high)

    def flags(self, X: np.ndarray) -> np.ndarray:
        code = np.zeros(len(X), dtype=int) if self.sex is None else (X[:, self.sex] > 0.5).astype(int)
        results = X[:, self.positions]
        return (results < self.low[code]) | (results > self.high[code])
