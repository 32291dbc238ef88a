"""Three ways to pick features, their two-of-three vote, and the U test that follows it.

Every function takes a matrix with one row per patient, in which NaN is a gap, and 0/1 outcomes. `nominal`
gives the positions of columns whose values are codes. A selector returns a table with one row per column:
its `weight`, and whether it is `selected`.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import xlogy
from scipy.stats import false_discovery_control, mannwhitneyu

from crc_core.estimators.relief import ReliefF
from crc_core.estimators.scaling import Standardize

BINS = 5
EXPLAINED_VARIANCE = 0.8
LEAST_CORRELATION = 0.5
SIGNIFICANCE = 0.05


def select_by_entropy(X: np.ndarray, y: np.ndarray, nominal: Sequence[int] = ()) -> pd.DataFrame:
    """Information gain in bits; those above the mean are selected.

    A column with more than five values is cut at its quintiles. The gain is that among the rows with a
    value, times their share (Quinlan 1993), so that the gaps themselves gain nothing.
    """
    gains, coded = np.zeros(X.shape[1]), set(nominal)
    for j, column in enumerate(X.T):
        known = ~np.isnan(column)
        levels, codes = np.unique(column[known], return_inverse=True)
        if len(levels) > BINS and j not in coded:
            codes = np.searchsorted(np.quantile(column[known], np.arange(1, BINS) / BINS), column[known])
        if len(levels) > 1:
            counts = np.bincount(2 * codes + y[known], minlength=2 * codes.max() + 2).reshape(-1, 2)
            gains[j] = max(_bits(counts.sum(axis=0)) - _bits(counts).sum(), 0) / len(y)
    return pd.DataFrame({"weight": gains, "selected": gains > _above_mean(gains)})


def select_by_sparse_pca(X: np.ndarray) -> pd.DataFrame:
    """Each column's largest sparse loading; those with one are selected. The outcome plays no part.

    As many components as explain 80 % of the variance of the z-scores are rotated by the block power method
    of Journée et al. (2010). A loading is the part of a column's correlation with a component beyond ±0.5.
    """
    means = np.nansum(X, axis=0) / np.maximum((~np.isnan(X)).sum(axis=0), 1)
    varies = np.fmax.reduce(X) > np.fmin.reduce(X)
    unit = Standardize().fit_transform(np.where(np.isnan(X), means, X)) * varies / np.sqrt(len(X))
    _, singular, axes = np.linalg.svd(unit, full_matrices=False)
    count = np.searchsorted(np.cumsum(singular**2), EXPLAINED_VARIANCE * (singular @ singular) - 1e-9) + 1
    coordinates = singular[:, None] * axes
    correlations = coordinates[:count]
    # Raising the threshold in steps keeps a component from losing all its columns before it has turned.
    for threshold in np.minimum(np.arange(1, 41) / 20, 1) * LEAST_CORRELATION:
        loadings = correlations - correlations.clip(-threshold, threshold)
        left, _, right = np.linalg.svd(loadings @ coordinates.T, full_matrices=False)
        correlations = left @ right @ coordinates
    weights = (np.abs(correlations).max(axis=0) - LEAST_CORRELATION).clip(0)
    return pd.DataFrame({"weight": weights, "selected": weights > 0})


def select_by_relief(X: np.ndarray, y: np.ndarray, nominal: Sequence[int] = ()) -> pd.DataFrame:
    """ReliefF weights; those above both zero and their mean are selected."""
    weights = np.asarray(ReliefF(nominal=list(nominal)).fit(X, y).feature_importances_)
    return pd.DataFrame({"weight": weights, "selected": weights > _above_mean(weights)})


def u_tests(X: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Mann–Whitney `u` of cases against controls, its two-sided `p`, and `q` by Benjamini and Hochberg."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = mannwhitneyu(X[y == 1], X[y == 0], method="asymptotic", nan_policy="omit")
    p = np.nan_to_num(test.pvalue, nan=1.0)
    return pd.DataFrame({"u": test.statistic, "p": p, "q": false_discovery_control(p)})


def select_by_consensus(
    X: np.ndarray, y: np.ndarray, feature_groups: Sequence[str] | None = None, nominal: Sequence[int] = ()
) -> pd.DataFrame:
    """Run the three selectors within each group of features, and select what two pick and has p < 0.05.

    `weight` is the number of votes. The table also has `group`, each selector's pick (`spca`, `entropy`,
    `relief`) and the columns of `u_tests`.
    """
    groups = np.array(["all"] * X.shape[1] if feature_groups is None else feature_groups)
    picks = np.zeros((X.shape[1], 3), dtype=bool)
    for group in np.unique(groups):
        columns = np.flatnonzero(groups == group)
        part, coded = X[:, columns], np.flatnonzero(np.isin(columns, nominal)).tolist()
        tables = (
            select_by_sparse_pca(part),
            select_by_entropy(part, y, coded),
            select_by_relief(part, y, coded),
        )
        picks[columns] = np.column_stack([table["selected"] for table in tables])
    tests, votes = u_tests(X, y), picks.sum(axis=1)
    verdict = pd.DataFrame(
        {"weight": votes, "selected": (votes >= 2) & (tests["p"] < SIGNIFICANCE), "group": groups}
    )
    return pd.concat([verdict, pd.DataFrame(picks, columns=["spca", "entropy", "relief"]), tests], axis=1)


def _bits(counts: np.ndarray) -> np.ndarray:
    """Entropy along the last axis, times the number of rows counted."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / np.log(2)


def _above_mean(weights: np.ndarray) -> float:
    # A group's only feature can never exceed the mean, and would be dropped however strong it is.
    return max(float(weights.mean()), 0.0) if len(weights) > 1 else 0.0
