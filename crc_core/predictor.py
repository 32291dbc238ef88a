"""From a model's inputs to a risk with its interval."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from crc_core.equation import Z_95, Equation, expit

# How many values are tried across the range that a cell such as `<10` allows.
_GRID = 9


class Steps(Protocol):
    def scores(self, inputs: pd.DataFrame, /) -> np.ndarray:
        """The terms of the equation: one held-out score for a trained model, a few for the reference one."""


@dataclass(frozen=True, eq=False)
class Predictor:
    steps: Steps
    equation: Equation

    def at_prevalence(self, prevalence: float) -> Self:
        return replace(self, equation=self.equation.at_prevalence(prevalence))

    def logits(self, inputs: pd.DataFrame) -> np.ndarray:
        return self.equation.logits(self.steps.scores(inputs))

    def risks(self, inputs: pd.DataFrame, lows: pd.DataFrame, highs: pd.DataFrame) -> np.ndarray:
        """Four columns: the risk, the ends of its 95 % interval, and the least risk that the cells allow.

        `lows` and `highs` bound the columns that have censored cells. The interval spans all those values.
        """
        result = self._interval(inputs)
        censored = (lows < highs).to_numpy().any(axis=1)
        if censored.any():
            least, most = map(
                self._interval, self._extremes(inputs[censored], lows[censored], highs[censored])
            )
            result[censored, 1::2] = np.minimum(result[censored], least)[:, 1::2]
            highest = np.maximum(result[censored, 2], most[:, 2])
            result[censored, 2] = highest
        return expit(result)

    def _interval(self, inputs: pd.DataFrame) -> np.ndarray:
        terms = self.steps.scores(inputs)
        logits, margin = self.equation.logits(terms), Z_95 * self.equation.standard_errors(terms)
        return np.column_stack([logits, logits - margin, logits + margin, logits])

    def _extremes(
        self, inputs: pd.DataFrame, lows: pd.DataFrame, highs: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The allowed values with the lowest risk and with the highest, searched one column at a time."""
        least, most = inputs.copy(), inputs.copy()
        for name in lows:
            is_open = (lows[name] < highs[name]).to_numpy()
            rows = np.flatnonzero(is_open)
            if len(rows):
                grid = np.linspace(lows[name].to_numpy()[rows], highs[name].to_numpy()[rows], _GRID)
                trials = inputs.iloc[np.tile(rows, _GRID)].copy()
                trials[name] = grid.ravel()
                logits = self.logits(trials).reshape(grid.shape)
                least.loc[is_open, name] = grid[logits.argmin(axis=0), np.arange(len(rows))]
                most.loc[is_open, name] = grid[logits.argmax(axis=0), np.arange(len(rows))]
        return least, most
