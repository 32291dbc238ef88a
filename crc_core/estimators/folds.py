"""Splits inside the training rows that keep each patient on one side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from crc_core.notes import InputError

INNER_FOLDS = 5


def patient_codes(groups: ArrayLike | None, rows: int) -> np.ndarray:
    """0, 1, 2… for each row's patient. A row with no group is a patient of its own."""
    if groups is None:
        return np.arange(rows)
    codes = pd.factorize(np.asarray(groups))[0]
    if len(codes) != rows:
        raise InputError(f"There are {rows} rows but {len(codes)} patient ids. Give one id for each row.")
    unnamed = codes < 0
    codes[unnamed] = codes.max() + 1 + np.arange(unnamed.sum())
    return codes


def patient_weights(patients: np.ndarray) -> np.ndarray:
    """Row weights that add up to 1 for each patient."""
    return 1 / np.bincount(patients)[patients]


def patient_folds(
    y: np.ndarray, groups: ArrayLike | None = None, random_state: Any = 0, folds: int = INNER_FOLDS
) -> np.ndarray:
    """Each row's fold. Patients are shuffled, sorted by outcome and dealt out like cards.

    >>> patient_folds(np.array([0, 0, 0, 1, 1, 1]), ["a", "a", "b", "c", "d", "d"], folds=2)
    array([1, 1, 0, 0, 1, 1])
    """
    patients = patient_codes(groups, len(y))
    case_share = np.bincount(patients, y * patient_weights(patients))
    if min(len(np.unique(patients[y == outcome])) for outcome in (0, 1)) < 2:
        raise InputError("One of the two outcomes has a single patient. Training needs more of them.")
    order = check_random_state(random_state).permutation(len(case_share))
    order = order[np.argsort(case_share[order], kind="stable")]
    return (np.argsort(order) % folds)[patients]


def splits(folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The training rows and the held-out rows of each fold."""
    for fold in np.unique(folds):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
