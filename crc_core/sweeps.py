"""Two of the papers' experiments as tables: ECP by its number of components, and networks by their size.

They describe. The best row of a sweep was picked on its own test results, so its figures are flattered.
"""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crc_core import metrics
from crc_core.clinical.index import out_of_range_index
from crc_core.cohort import Cohort
from crc_core.components import factorize
from crc_core.estimators.encoding import Encoder
from crc_core.estimators.folds import patient_codes, patient_folds
from crc_core.estimators.scaling import Rank, Standardize
from crc_core.evaluation import evaluate
from crc_core.notes import InputError, Progress
from crc_core.protocols import FEWEST_IN_A_CLASS, labelled_patients
from crc_core.workers import run_tasks

MOST_COMPONENTS = 50
NETWORKS = (*((layers, units) for layers in (1, 5, 10) for units in (3, 10, 20)), (5, 40))
TARGETS = ("outcome", "index")
# A Levenberg–Marquardt step for a large network takes time in the cube of the rows.
_MOST_ROWS_OF_A_KIND = 1000

Row = dict[str, Any]


class _Problem(NamedTuple):
    """What all networks of a sweep learn from. `shares` weighs each row in training, then in validation."""

    values: np.ndarray
    targets: np.ndarray
    outcomes: np.ndarray | None
    shares: np.ndarray
    train: np.ndarray
    test: np.ndarray


def sweep_components(
    cohort: Cohort,
    *,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
) -> pd.DataFrame:
    """ECP in five-fold cross-validation for each `k` from 1 to 50, or as far as the table's size allows.

    `precision`, `recall`, `f1` and `auc` are what `evaluate` gives for that k. `reconstruction_error` is the
    share of the whole table that k components miss, as `factorize` gives it.
    """
    trained = labelled_patients(cohort)["patient"].nunique() * 4 // 5
    most = min(MOST_COMPONENTS, trained, len(factorize(cohort, 1).h))
    tasks = {f"k = {k}": partial(_try_components, k, seed) for k in range(1, most + 1)}
    return _table(tasks, cohort, jobs, scheduler, on_progress)


def sweep_networks(
    cohort: Cohort,
    *,
    target: str = "outcome",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
) -> pd.DataFrame:
    """Ten Levenberg–Marquardt networks on one 60/20/20 split of the patients.

    `target` is the 0/1 "outcome" or the out-of-range "index". The errors and the `gradient` are those of the
    `best_epoch`; `epochs` ran in all. `baseline_mse` is the test error of always giving the training mean.
    """
    rows, targets = _targets(cohort, target)
    patients = patient_codes(cohort.patient_ids.iloc[rows], len(rows))
    is_high = (targets > targets.mean()).astype(int)
    folds = patient_folds(is_high, patients, seed)
    train, validation, test = (np.flatnonzero(part) for part in (folds > 1, folds == 1, folds == 0))

    table = cohort.features.iloc[rows]
    encoder = Encoder().fit(table.iloc[train], groups=patients[train])
    values = encoder.transform(table)
    gaps = np.isnan(values)
    values = np.where(gaps, encoder.typical_, values)
    if target == "outcome":
        values = Rank().fit(values[train]).transform(values)
    else:
        # The index is a formula of how far out the results are, which ranks hide, and of which are known.
        values = np.column_stack([values, gaps[:, gaps[train].any(axis=0)]])
    values = Standardize().fit(values[train]).transform(values)
    shares = np.zeros((2, len(rows)))
    shares[0, train] = _sample_shares(is_high[train], np.random.default_rng(seed))
    shares[1, validation] = 1 / len(validation)
    problem = _Problem(values, targets, is_high if target == "outcome" else None, shares, train, test)
    tasks = {
        f"{layers} × {units} units": partial(_try_network, layers, units, seed) for layers, units in NETWORKS
    }
    return _table(tasks, problem, jobs, scheduler, on_progress)


def _try_network(layers: int, units: int, seed: int, problem: _Problem) -> Row:
    from crc_core.estimators.neural.marquardt import regress

    values, targets, outcomes, shares, train, test = problem
    start = time.perf_counter()
    fit = regress(values, targets, shares[0], shares[1], [units] * layers, seed)
    seconds, errors = time.perf_counter() - start, (fit.predictions - targets) ** 2
    auc = {} if outcomes is None else {"test_auc": metrics.auc(outcomes[test], fit.predictions[test]).value}
    return {
        "layers": layers,
        "units": units,
        "weights": fit.weights,
        "training_mse": shares[0] @ errors,
        "validation_mse": shares[1] @ errors,
        "test_mse": errors[test].mean(),
        "baseline_mse": np.mean((targets[test] - targets[train].mean()) ** 2),
        **auc,
        "epochs": fit.epochs,
        "best_epoch": fit.best_epoch,
        "gradient": fit.gradient,
        "seconds": seconds,
    }


def _table(
    tasks: Mapping[str, Callable[[Any], Row]],
    shared: object,
    jobs: int | None,
    scheduler: str | None,
    on_progress: Progress | None,
) -> pd.DataFrame:
    rows = []
    for name, row in zip(tasks, run_tasks(list(tasks.values()), shared, jobs, scheduler), strict=True):
        rows.append(row)
        if on_progress:
            on_progress(len(rows), len(tasks), name)
    return pd.DataFrame(rows)


def _try_components(k: int, seed: int, cohort: Cohort) -> Row:
    result = evaluate(cohort, "ecp", parameters={"n_components": k}, seed=seed, jobs=1).summary().iloc[0]
    return {
        "k": k,
        "reconstruction_error": factorize(cohort, k, seed=seed).error,
        "precision": result["precision"],
        "recall": result["sensitivity"],
        **result[["f1", "auc", "auc_low", "auc_high"]],
    }


def _targets(cohort: Cohort, target: str) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that have the target, and its values."""
    if target not in TARGETS:
        raise InputError(f'There is no target "{target}". Choose from: {", ".join(TARGETS)}.')
    if not cohort.variables:
        raise InputError("No column is left to learn from. Add some exam results, or include a left-out one.")
    if target == "outcome":
        known = labelled_patients(cohort)["outcome"]
    else:
        known = out_of_range_index(cohort).dropna()
        patients = cohort.patient_ids[known.index].groupby(known > known.mean()).nunique()
        if len(patients) < 2 or patients.sum() < 2 * FEWEST_IN_A_CLASS or patients.min() < 5:
            raise InputError(
                "Too few patients differ in their out-of-range index to train networks on it. "
                "Add patients, or results that have a reference range."
            )
    return known.index.to_numpy(), known.to_numpy(dtype=float)


def _sample_shares(kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row's share of the loss. Where a kind has too many rows, a random few stand for all of them."""
    shares = np.zeros(len(kinds))
    for kind in np.unique(kinds):
        rows = rng.permutation(np.flatnonzero(kinds == kind))
        kept = rows[:_MOST_ROWS_OF_A_KIND]
        shares[kept] = len(rows) / len(kept) / len(kinds)
    return shares
