"""What a model knows about its inputs, and so which patients it can speak for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_core.vocabulary import Variable

# A patient gets no risk when a main input is missing, or inputs with this much of the weight are missing
# or far out of range.
MAIN_WEIGHT = 0.2
MOST_MISSING = 1 / 3
MOST_OUTLYING = 0.05
# How far past the training ages a model is still trusted, in years.
AGE_MARGIN = 5.0
_ROWS_WEIGHED = 200
_BLOCKS_WEIGHED = 120


@dataclass(frozen=True, eq=False)
class Inputs:
    """Arrays follow the order of `variables`. Nothing here is about any one patient.

    `typical` is the patient that explanations start from. `weights` add up to 1: each input's share of how
    much the scores vary. `low` and `high` are the training range, rounded outward; `floor` and `ceiling`
    are where a value starts to count as far outside it. All four are NaN for a category.
    """

    variables: dict[str, Variable]
    typical: dict[str, Any]
    categories: dict[str, list[str]]
    weights: np.ndarray
    low: np.ndarray
    high: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray

    @classmethod
    def learn(
        cls,
        table: pd.DataFrame,
        variables: Mapping[str, Variable],
        typical: dict[str, Any],
        categories: dict[str, list[str]],
        score: Callable[[pd.DataFrame], np.ndarray],
    ) -> Self:
        numbers, typical = _numbers(table), {name: typical.get(name, np.nan) for name in variables}
        low, high = -_round_up(-np.fmin.reduce(numbers)), _round_up(np.fmax.reduce(numbers))
        middle = np.array([np.nan if name in categories else typical[name] for name in variables], float)
        # Each side has its own margin, so that a skewed lab value may run long where it always does.
        below, above = (np.maximum(reach / 2, (high - low) / 10) for reach in (middle - low, high - middle))
        is_age = np.array([name == "age" for name in variables])
        floor, ceiling = low - np.where(is_age, AGE_MARGIN, below), high + np.where(is_age, AGE_MARGIN, above)
        weights = _weigh(table, score, _layers(variables))
        # A rare category could point to a patient, so only those that the model uses are kept.
        kept = {name: replace(v, categories=tuple(categories.get(name, ()))) for name, v in variables.items()}
        return cls(kept, typical, categories, weights, low, high, floor, ceiling)

    def strongest(self, count: int) -> list[str]:
        """Of the inputs that can be typed in."""
        names = list(self.variables)
        ranked = (names[place] for place in np.argsort(-self.weights, kind="stable"))
        return [name for name in ranked if self.variables[name].kind != "recording"][:count]

    def bounded(self, table: pd.DataFrame) -> pd.DataFrame:
        """Far values pulled in, so that one odd minor input cannot run away with the risk."""
        numbers = _numbers(table)
        far = ((numbers < self.floor) | (numbers > self.ceiling)).any(axis=0)
        if not far.any():
            return table
        table = table.copy()
        table.iloc[:, far] = np.clip(numbers[:, far], self.floor[far], self.ceiling[far])
        return table

    def gaps(self, table: pd.DataFrame) -> np.ndarray:
        """Where the model has nothing to go on: an empty cell, or a category that it never saw."""
        gaps = table.isna().to_numpy(copy=True)
        for name, known in self.categories.items():
            gaps[:, table.columns.get_loc(name)] = ~table[name].isin(known)
        return gaps

    def lacking(self, table: pd.DataFrame) -> np.ndarray:
        """Marks the inputs of each layer that a patient lacks altogether. The model does without those."""
        lacking = np.zeros(table.shape, dtype=bool)
        for columns in _layers(self.variables).values():
            lacking[:, columns] = table.iloc[:, columns].isna().to_numpy().all(axis=1, keepdims=True)
        return lacking

    def check(self, table: pd.DataFrame, gives_bands: bool = True) -> pd.DataFrame:
        """Per patient: the `reason` for giving no risk, the inputs `filled_in`, and other `remarks`.

        A model that rests on its layers and decides no referral does without the sheet's own results.
        """
        layers = _layers(self.variables)
        in_layer = np.array([bool(variable.layer) for variable in self.variables.values()])
        rests_on_layers = self.weights @ in_layer > MOST_MISSING
        needed = self.weights * in_layer if rests_on_layers and not gives_bands else self.weights
        labels = np.array([variable.label for variable in self.variables.values()], dtype=object)
        lacking = self.lacking(table)
        numbers, gaps = _numbers(table), self.gaps(table) & ~lacking
        far = (numbers < self.floor) | (numbers > self.ceiling)
        unseen = gaps & table.notna().to_numpy()
        too_few = (gaps @ needed > MOST_MISSING) | gaps[:, needed >= MAIN_WEIGHT].any(axis=1)
        too_far = far @ np.where(table.columns == "age", 1.0, self.weights) >= MOST_OUTLYING
        by_weight = np.argsort(-self.weights, kind="stable")

        def named(mask: np.ndarray, describe: Callable[[int], str], most: int) -> str:
            found = by_weight[mask[by_weight]]
            more = f" and {len(found) - most} more" if len(found) > most else ""
            return ", ".join(describe(column) for column in found[:most]) + more

        def outlier(row: int, column: int) -> str:
            trained = f"trained on {self.low[column]:g} to {self.high[column]:g}"
            return f"{labels[column]} {numbers[row, column]:g} ({trained})"

        def newcomer(row: int, column: int) -> str:
            return f'{labels[column]} "{table.iat[row, column]}"'

        # Many patients share one pattern of gaps, so each pattern is put into words once.
        pattern_of, first = factorize_masks(gaps)
        filled_in = np.array([named(gaps[row], labels.__getitem__, 5) for row in first], object)[pattern_of]
        reasons = np.where(too_few, "Main inputs are missing: " + filled_in + ".", "")
        remarks = np.full(len(table), "", dtype=object)
        for row in np.flatnonzero(far.any(axis=1)).tolist():
            text = f"Far outside the model's experience: {named(far[row], partial(outlier, row), 3)}."
            (reasons if too_far[row] else remarks)[row] += " " + text
        for row in np.flatnonzero(unseen.any(axis=1)).tolist():
            text = f"Never or rarely seen in training: {named(unseen[row], partial(newcomer, row), 3)}."
            (reasons if too_few[row] else remarks)[row] += " " + text
        for row in np.flatnonzero(lacking.any(axis=1)).tolist():
            absent = [name for name, columns in layers.items() if lacking[row, columns[0]]]
            if len(absent) == len(layers) and rests_on_layers:
                reasons[row] += f" The model needs a layer that is missing: {' or '.join(absent)}."
            else:
                remarks[row] += f" The figure does without a layer that is missing: {', '.join(absent)}."
        checked = {"reason": reasons, "filled_in": np.where(reasons == "", filled_in, ""), "remarks": remarks}
        return pd.DataFrame(checked, dtype=str).apply(lambda texts: texts.str.strip())

    def probes(self, count: int = 12) -> pd.DataFrame:
        """Made-up patients, spread over the training ranges, with a few gaps."""
        rng = np.random.default_rng(0)
        table = {}
        for name, low, high in zip(self.variables, self.low, self.high, strict=True):
            if name in self.categories:
                table[name] = pd.Series(
                    rng.choice(np.array([*self.categories[name], None]), count), dtype=str
                )
            elif self.variables[name].kind == "recording":
                from crc_core.spectrograms import made_up

                table[name] = pd.Series([made_up(rng) for _ in range(count)], dtype=str)
            else:
                table[name] = np.where(
                    rng.random(count) < 0.1, np.nan, low + (high - low) * rng.random(count)
                )
        return pd.DataFrame(table)


def factorize_masks(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of `masks`. Gives each row's number, and the first row with each number."""
    packed = np.packbits(masks, axis=1)
    keys = (
        packed[:, 0]
        if packed.shape[1] == 1
        else np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0]
    )
    _, first_rows, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return numbers, first_rows


def _numbers(table: pd.DataFrame) -> np.ndarray:
    is_number = (table.dtypes == "float64").to_numpy()
    numbers = np.full(table.shape, np.nan)
    numbers[:, is_number] = table.iloc[:, is_number].to_numpy(float)
    return numbers


def _round_up(values: np.ndarray) -> np.ndarray:
    """To two significant digits, so that a range never records its most extreme patient's exact result."""
    with np.errstate(divide="ignore"):
        step = 10 ** np.nan_to_num(np.floor(np.log10(np.abs(values))) - 1, neginf=0.0)
    return np.ceil(values / step - 1e-9) * step


def _layers(variables: Mapping[str, Variable]) -> dict[str, np.ndarray]:
    """The positions of each layer's inputs."""
    layers = np.array([variable.layer for variable in variables.values()])
    return {name: np.flatnonzero(layers == name) for name in dict.fromkeys(layers.tolist()) if name}


def _weigh(
    table: pd.DataFrame, score: Callable[[pd.DataFrame], np.ndarray], layers: Mapping[str, np.ndarray]
) -> np.ndarray:
    """The mean squared change in score when an input goes missing. A wide table is weighed in blocks.

    A layer's inputs stand in for one another, so they share the change when all of them go.
    """
    rows = np.random.default_rng(0).permutation(len(table))[:_ROWS_WEIGHED]
    sample = table.iloc[rows].copy()
    scores = score(sample)

    def change(columns: np.ndarray) -> float:
        blanked = sample.copy()
        blanked.iloc[:, columns] = np.nan
        return float(np.mean((score(blanked) - scores) ** 2))

    weights = np.empty(table.shape[1])
    own = np.delete(np.arange(len(weights)), [column for layer in layers.values() for column in layer])
    for part in filter(len, [own, *layers.values()]):
        for block in np.array_split(part, min(len(part), max(_BLOCKS_WEIGHED // (len(layers) + 1), 1))):
            weights[block] = change(block) / len(block)
        if part is not own and weights[part].any():
            weights[part] *= change(part) / weights[part].sum()
    return weights / weights.sum() if weights.sum() > 0 else np.full(len(weights), 1 / len(weights))
