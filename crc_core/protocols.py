"""Study designs: which patients train, and which are held out. A patient's rows always stay together."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort
from crc_core.notes import InputError, Question

DEFAULT_PROTOCOL = "5-fold"
PROTOCOLS = {
    "5-fold": "Stratified five-fold cross-validation",
    "repeated": "100 stratified 90/10 splits, as ten rounds of ten-fold cross-validation",
    "70/10/20": "One split: 70 % to train, 10 % to stop networks early, 20 % to test",
    "60/20/20": "One split: 60 % to train, 20 % to stop networks early, 20 % to test",
    "holdout": "One split: 80 % to train, 20 % to test",
    "site": "Each site is held out in turn",
}
# Of the 80 % that are not tested. Algorithms that do not stop early train on all of it.
VALIDATION_SHARES = {"70/10/20": 10 / 80, "60/20/20": 20 / 80}
FEWEST_IN_A_CLASS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """`train` and `test` are positions in the cohort. A patient is tested at most once in a `repeat`."""

    repeat: int
    train: np.ndarray
    test: np.ndarray


def labelled_patients(cohort: Cohort) -> pd.DataFrame:
    """The rows that have an outcome, by position: `patient` (0, 1, …) and that row's `outcome`.

    Refuses a cohort that has too few patients of either class to learn from.
    """
    if cohort.outcome is None:
        raise Question(
            "This needs each patient's outcome. Which column holds it?",
            "outcome",
            "--outcome COLUMN",
            cohort.outcome_candidates,
        )
    rows = np.flatnonzero(~np.isnan(cohort.outcome.values))
    patients = pd.factorize(cohort.patient_ids.iloc[rows])[0]
    table = pd.DataFrame({"patient": patients, "outcome": cohort.outcome.values[rows].astype(int)}, rows)
    outcomes = table.groupby("patient")["outcome"].max()
    cases, controls = int(outcomes.sum()), int((outcomes == 0).sum())
    if min(cases, controls) < FEWEST_IN_A_CLASS:
        raise InputError(
            f'Column "{cohort.outcome.header}" has too few patients of one outcome (cases: {cases}, '
            f"controls: {controls}), and at least {FEWEST_IN_A_CLASS} of each are needed."
        )
    return table


def describe(protocol: str) -> str:
    folds = _folds_in(protocol)
    return f"Stratified {folds}-fold cross-validation" if folds else PROTOCOLS[protocol]


def split(cohort: Cohort, protocol: str, seed: int) -> list[Split]:
    table = labelled_patients(cohort)
    outcomes = table.groupby("patient")["outcome"].max().to_numpy()
    if protocol == "site":
        rounds = [_sites(cohort, table, outcomes)]
    elif protocol == "repeated":
        rounds = [_folds(outcomes, 10, int(s)) for s in np.random.SeedSequence(seed).generate_state(10)]
    elif folds := _folds_in(protocol):
        rounds = [_folds(outcomes, folds, seed)]
    elif protocol in PROTOCOLS:
        rounds = [np.where(_folds(outcomes, 5, seed) == 0, 0, -1)]
    else:
        raise InputError(f'There is no protocol "{protocol}". Choose from: K-fold, {", ".join(PROTOCOLS)}.')
    rows, patients = table.index.to_numpy(), table["patient"].to_numpy()
    return [
        Split(repeat, rows[fold_of[patients] != fold], rows[fold_of[patients] == fold])
        for repeat, fold_of in enumerate(rounds)
        for fold in range(fold_of.max() + 1)
    ]


def _folds_in(protocol: str) -> int | None:
    match = re.fullmatch(r"(\d{1,6})-fold", protocol)
    return int(match[1]) if match else None


def _folds(outcomes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each patient's fold."""
    from sklearn.model_selection import KFold, StratifiedKFold

    if not 2 <= folds <= len(outcomes):
        raise InputError(f"{len(outcomes)} patients cannot make {folds} folds. Choose 2 to {len(outcomes)}.")
    splitter = StratifiedKFold if folds <= np.bincount(outcomes).max() else KFold
    fold_of = np.empty(len(outcomes), dtype=int)
    with warnings.catch_warnings():
        # A fold with no case does no harm: metrics are computed over all folds together.
        warnings.filterwarnings("ignore", "The least populated class")
        parts = splitter(folds, shuffle=True, random_state=seed).split(outcomes, outcomes)
        for fold, (_, test) in enumerate(parts):
            fold_of[test] = fold
    return fold_of


def _sites(cohort: Cohort, table: pd.DataFrame, outcomes: np.ndarray) -> np.ndarray:
    """Each patient's site as a number. A patient with none (-1) is only ever trained on."""
    if cohort.site is None:
        raise InputError("Leaving one site out needs a column of sites. Name it with --column HEADER=site.")
    site_of, names = pd.factorize(cohort.site.iloc[table.index].groupby(table["patient"].to_numpy()).first())
    if len(names) < 2:
        raise InputError("Leaving one site out needs at least two sites. Choose another protocol.")
    if len(np.unique(outcomes[site_of >= 0])) < 2:
        raise InputError("The patients whose site is known all have one outcome. Choose another protocol.")
    for number, name in enumerate(names):
        if np.bincount(outcomes[site_of != number], minlength=2).min() < FEWEST_IN_A_CLASS // 2:
            raise InputError(
                f'Without site "{name}", too few patients of one outcome are left to train on. '
                "Choose another protocol."
            )
    return site_of
