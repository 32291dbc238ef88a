"""Why one patient's risk is what it is, for any algorithm."""

from collections.abc import Callable

import numpy as np
import pandas as pd

# About this many made-up patients are scored for one explanation.
_BUDGET = 1600
# Past this many inputs, the weakest move as one, and share what they contribute together.
_MOST_PLAYERS = 800


def contributions(
    logits: Callable[[pd.DataFrame], np.ndarray], pair: pd.DataFrame, weights: np.ndarray
) -> np.ndarray:
    """Shapley values that add up to the log-odds of `pair`'s second row less those of its first.

    The inputs are switched from the first row to the second in random orders, each also reversed, and
    credited with the mean change that they make (Štrumbelj and Kononenko 2014). That is exact for a model
    whose inputs interact at most in pairs. `weights` rank the inputs of a very wide table.
    """
    same = (pair.iloc[0] == pair.iloc[1]).to_numpy(bool) | pair.isna().all().to_numpy()
    differing = np.flatnonzero(~same)
    result = np.zeros(pair.shape[1])
    if not len(differing):
        return result
    differing = differing[np.argsort(-weights[differing], kind="stable")]
    players = min(len(differing), _MOST_PLAYERS)
    player_of = np.minimum(np.arange(len(differing)), players - 1)

    rng = np.random.default_rng(0)
    turns = rng.permuted(np.tile(np.arange(players), (max(1, _BUDGET // (2 * players)), 1)), axis=1)
    turns = np.vstack([turns, players - 1 - turns])
    switched = np.zeros((len(turns), players + 1, pair.shape[1]), dtype=bool)
    switched[:, :, differing] = turns[:, None, player_of] < np.arange(players + 1)[:, None]
    path = logits(_mixed(pair, switched.reshape(-1, pair.shape[1]))).reshape(len(turns), -1)
    credit = np.take_along_axis(np.diff(path, axis=1), turns, axis=1).mean(axis=0)
    result[differing] = (credit / np.bincount(player_of))[player_of]
    return result


def _mixed(pair: pd.DataFrame, switched: np.ndarray) -> pd.DataFrame:
    """Rows with the second patient's values where `switched`, and the first one's elsewhere."""
    is_number = (pair.dtypes == "float64").to_numpy()
    first, second = pair.iloc[:, is_number].to_numpy(float)
    numbers = pd.DataFrame(np.where(switched[:, is_number], second, first), columns=pair.columns[is_number])
    categories = {
        pair.columns[column]: pair.iloc[:, column].array.take(switched[:, column].astype(int))
        for column in np.flatnonzero(~is_number)
    }
    return pd.concat([numbers, pd.DataFrame(categories)], axis=1)[pair.columns] if categories else numbers
