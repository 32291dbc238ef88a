"""ReliefF feature weights."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

# Distances are held for this many pairs at a time, so memory does not grow with the square of the rows.
_BLOCK_CELLS = 500_000
_WORK_WORTH_THREADS = 20_000_000
# Rounding error depends on the order of the sums, and must not decide between equally near neighbours.
_TIE = 1e-9
# Whole-number ticks shortlist the neighbours in a tall table. In a wide one they would be too coarse.
_FEWEST_TICKED, _MOST_TICKED = 300, 250


class ReliefF(SelectorMixin, BaseEstimator):
    """Weigh each feature by how well it tells a row from its nearest rows of another class.

    Features are scaled to [0, 1] and distance is Manhattan. A feature's weight is the mean, over rows, of
    its difference to the `n_neighbors` nearest misses less its difference to the nearest hits (Kononenko
    1994). Rows tied for the last place share it, so row order never matters. A gap is left out of the
    distance and of the differences. `nominal` gives the positions of columns whose values are codes, which
    differ by 0 or 1. As a selector it keeps the weights above both zero and their mean.

    >>> X = [[0.0, 0.3], [0.1, 0.9], [0.9, 0.2], [1.0, 1.0]]
    >>> ReliefF(n_neighbors=1).fit(X, [0, 0, 1, 1]).feature_importances_.round(2)
    array([ 0.8 , -0.75])
    """

    def __init__(
        self, n_neighbors: int = 10, nominal: Sequence[int] | None = None, n_jobs: int | None = -1
    ) -> None:
        self.n_neighbors = n_neighbors
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2
        )
        check_classification_targets(labels)
        if self.n_neighbors < 1:
            raise ValueError(f"n_neighbors must be at least 1, not {self.n_neighbors}.")
        order = np.argsort(labels, kind="stable")
        sizes = np.unique(labels, return_counts=True)[1]
        if len(sizes) < 2:
            raise ValueError("ReliefF needs rows of at least two classes, but there is one class.")
        is_nominal = np.zeros(values.shape[1], dtype=bool)
        is_nominal[[] if self.nominal is None else self.nominal] = True
        space = _Space(values[order], is_nominal)
        ends = np.cumsum(sizes)
        classes = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        threaded = len(values) * values.size > _WORK_WORTH_THREADS
        step = max(1, min(_BLOCK_CELLS // len(values), -(-len(values) // (4 if threaded else 1))))

        def weigh(block: tuple[slice, slice]) -> np.ndarray:
            own, rows = block
            distances = space.distances(rows)
            total = np.zeros(values.shape[1])
            for other, size in zip(classes, sizes, strict=True):
                k = min(self.n_neighbors, int(size) - (other == own))
                share = -1.0 if other == own else size / (len(values) - (own.stop - own.start))
                if k:
                    total += share * space.differences(rows, other, distances[:, other], k)
            return total

        blocks = [(c, slice(i, min(i + step, c.stop))) for c in classes for i in range(c.start, c.stop, step)]
        with ThreadPoolExecutor(effective_n_jobs(self.n_jobs) if threaded else 1) as pool:
            self.feature_importances_ = sum((pool.map if threaded else map)(weigh, blocks)) / len(values)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.greater(np.asarray(self.feature_importances_), max(0.0, np.mean(self.feature_importances_)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


class _Space:
    """The scaled rows, arranged so that one Manhattan distance covers numbers, codes and gaps."""

    def __init__(self, values: np.ndarray, is_nominal: np.ndarray) -> None:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        self.scaled = (values - low) / np.where(high > low, high - low, 1.0)
        self.is_nominal = is_nominal
        present = ~np.isnan(values)
        self.present = None if present.all() else present.astype(float)
        # Two different codes are a half apart in each of two columns.
        halves = [0.5 * (c[:, None] == np.unique(c[~np.isnan(c)])) for c in values.T[is_nominal]]
        self.points = np.ascontiguousarray(np.nan_to_num(np.hstack([self.scaled[:, ~is_nominal], *halves])))
        if self.present is not None:
            self.size = np.where(is_nominal, 0.5, np.nan_to_num(self.scaled)) * present
        self.ticks = None
        if self.present is None and self.points.shape[1] <= _MOST_TICKED and len(values) >= _FEWEST_TICKED:
            # Any distance fits in 16 bits, with room for the slack. Sums on the way may wrap around.
            ticks = self.points * (65_000 // self.points.shape[1])
            self.ticks = np.ascontiguousarray(ticks.T, dtype=np.uint16)
            self.tick_sums = self.ticks.sum(axis=0, dtype=np.uint16)

    def distances(self, rows: slice) -> np.ndarray:
        """From `rows` to all rows, in ticks if there are any. A row is as far from itself as can be."""
        if self.ticks is not None:
            return self._tick_distances(self.ticks, rows)
        distances = cdist(self.points[rows], self.points, "cityblock")
        if self.present is not None:
            # A gap stands as 0 in `points`, so it has added the other row's own size: take that back.
            distances -= self.size[rows] @ (1 - self.present).T + (1 - self.present[rows]) @ self.size.T
            shared = self.present[rows] @ self.present.T
            distances = np.divide(distances, shared, out=np.ones_like(distances), where=shared > 0)
        np.fill_diagonal(distances[:, rows], np.inf)
        return distances

    def _tick_distances(self, ticks: np.ndarray, rows: slice) -> np.ndarray:
        """By |a − b| = a + b − 2 min(a, b), in small integers, of which a processor takes many at a time."""
        shared = np.zeros((rows.stop - rows.start, ticks.shape[1]), dtype=np.uint16)
        lesser = np.empty_like(shared)
        for column in ticks:
            lesser[:] = column[rows, None]
            shared += np.minimum(lesser, column, out=lesser)
        distances = self.tick_sums[rows, None] + self.tick_sums - 2 * shared
        np.fill_diagonal(distances[:, rows], np.iinfo(np.uint16).max)
        return distances

    def differences(self, rows: slice, others: slice, distances: np.ndarray, k: int) -> np.ndarray:
        """Per feature, the sum over `rows` of the mean difference to their k nearest among `others`."""
        # Ticks are off by under one for each column, so they only shortlist; exact distances decide.
        slack = _TIE if self.ticks is None else 2 * len(self.ticks) + 1
        reach = np.partition(distances, k - 1, axis=1)[:, k - 1 : k] + slack
        row, neighbour = np.divmod(np.flatnonzero(distances <= reach), distances.shape[1])
        if self.ticks is None:
            exact = distances[row, neighbour]
        else:
            exact = np.concatenate([gaps.sum(axis=1) for _, gaps in self._gaps(rows, others, row, neighbour)])
        last = exact[np.lexsort((exact, row))][np.searchsorted(row, np.arange(len(distances))) + k - 1][row]
        nearer, tied = exact < last - _TIE, np.abs(exact - last) <= _TIE
        weights = (nearer + tied * ((k - np.bincount(row, nearer)) / np.bincount(row, tied))[row]) / k
        return np.sum(
            [weights[pairs] @ gaps for pairs, gaps in self._gaps(rows, others, row, neighbour)], axis=0
        )

    def _gaps(
        self, rows: slice, others: slice, row: np.ndarray, neighbour: np.ndarray
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each pair's difference in every feature, a block of pairs at a time."""
        step = max(1, _BLOCK_CELLS // 8 // self.scaled.shape[1])
        for start in range(0, len(row), step):
            pairs = slice(start, start + step)
            gaps = self.scaled[rows][row[pairs]]
            gaps -= self.scaled[others][neighbour[pairs]]
            np.abs(gaps, out=gaps)
            gaps[:, self.is_nominal] = gaps[:, self.is_nominal] > 0
            yield pairs, gaps if self.present is None else np.nan_to_num(gaps, copy=False)
