"""Methods that score a patient by likeness to stored training rows. They expect z-scores."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from sklearn.svm import SVC
from sklearn.utils import check_random_state, gen_batches

from crc_core.estimators.binary import ROWS_AT_ONCE, BinaryClassifier, balanced_weights
from crc_core.estimators.folds import patient_folds, splits

DICTIONARY_ROWS = 1500
SVM_ROWS = 5000
PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)

# From a penalty to the centres and their weights.
Solver = Callable[[float], tuple[np.ndarray, np.ndarray]]


def squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = rows @ centres.T
    distances *= -2
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances.clip(0, out=distances)


def gaussian_kernel(rows: np.ndarray, centres: np.ndarray, gamma: float) -> np.ndarray:
    kernel = squared_distances(rows, centres)
    kernel *= -gamma
    return np.exp(kernel, out=kernel)


def dictionary(y: np.ndarray, size: int, random_state: Any) -> np.ndarray:
    """At most `size` rows in a seeded order. The rarer outcome gets up to half of the places."""
    order = check_random_state(random_state).permutation(len(y))
    place_in_class = np.where(y[order] == 1, np.cumsum(y[order]), np.cumsum(1 - y[order]))
    return order[np.sort(np.argsort(place_in_class, kind="stable")[:size])]


class GaussianSVM(BinaryClassifier):
    """A support vector machine with equal weight on cases and controls, on at most `SVM_ROWS` rows."""

    def __init__(self, c: float = 1.0, random_state: int | None = 0) -> None:
        self.c = c
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, outcomes = self._training_data(X, y)
        rows = dictionary(outcomes, SVM_ROWS, self.random_state)
        values, self.gamma_ = values[rows], 1 / values.shape[1]
        machine = SVC(C=self.c, kernel="precomputed", class_weight="balanced")
        machine.fit(gaussian_kernel(values, values, self.gamma_), outcomes[rows])
        self.centres_ = values[machine.support_]
        self.weights_ = np.array(machine.dual_coef_[0])
        self.intercept_ = float(machine.intercept_[0])
        return self

    def _score(self, X: np.ndarray) -> np.ndarray:
        return gaussian_kernel(X, self.centres_, self.gamma_) @ self.weights_ + self.intercept_


class Neighbours(BinaryClassifier):
    """The share of cases among the k nearest training rows, less a half. By default k is √rows.

    Rows tied for the last place share it, so neither row order nor rounding decides.
    """

    def __init__(self, n_neighbors: int | None = None) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, self.outcomes_ = self._training_data(X, y)
        self.centres_ = values.copy()
        self.k_ = min(self.n_neighbors or round(len(values) ** 0.5), len(values))
        return self

    def _score(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([self._case_share(X[rows]) for rows in gen_batches(len(X), 128)]) - 0.5

    def _case_share(self, X: np.ndarray) -> np.ndarray:
        distances = squared_distances(X, self.centres_)
        last = np.partition(distances, self.k_ - 1, axis=1)[:, self.k_ - 1]
        tolerance = 1e-9 * (1 + last)
        row, neighbour = np.nonzero(distances <= (last + tolerance)[:, None])
        tied = distances[row, neighbour] >= (last - tolerance)[row]
        share_of_place = (self.k_ - np.bincount(row, ~tied)) / np.bincount(row, tied)
        return np.bincount(row, np.where(tied, share_of_place[row], 1) * self.outcomes_[neighbour]) / self.k_


class KRLS(BinaryClassifier):
    """Kernel recursive least squares (Engel, Mannor and Meir 2004), solved at once: a = (K + λI)⁻¹y.

    y is ±1. `gamma` defaults to 1 / columns, and `penalty` (λ) to the one with the least held-out squared
    error. `balanced` gives cases and controls equal weight. Past `DICTIONARY_ROWS`, all rows are fitted with
    that many centres (the Nyström method), so memory does not grow with the square of the rows.
    """

    def __init__(
        self,
        penalty: float | None = None,
        gamma: float | None = None,
        balanced: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.penalty = penalty
        self.gamma = gamma
        self.balanced = balanced
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        values, outcomes = self._training_data(X, y)
        if self.penalty is None:
            self.fit_held_out(X, y, patient_folds(outcomes, groups, self.random_state))
        else:
            self.penalty_ = self.penalty
            self.centres_, self.weights_ = self._solver(values, outcomes)(self.penalty)
        return self

    def fit_held_out(
        self, X: ArrayLike, y: ArrayLike, folds: np.ndarray, groups: object = None
    ) -> np.ndarray:
        values, outcomes = self._training_data(X, y)
        least_error, held_out = np.inf, np.empty(0)
        solvers = [(self._solver(values[train], outcomes[train]), test) for train, test in splits(folds)]
        for penalty in PENALTIES if self.penalty is None else [self.penalty]:
            scores = np.empty(len(values))
            for solve, test in solvers:
                scores[test] = self._expand(values[test], *solve(penalty))
            error = self._row_weights(outcomes) @ (2 * outcomes - 1 - scores) ** 2
            if error >= least_error:
                break
            least_error, held_out, self.penalty_ = error, scores, penalty
        self.centres_, self.weights_ = self._solver(values, outcomes)(self.penalty_)
        return held_out

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self._expand(X, self.centres_, self.weights_)

    def _kernel(self, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        return gaussian_kernel(rows, centres, self.gamma or 1 / rows.shape[1])

    def _expand(self, X: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> np.ndarray:
        blocks = gen_batches(len(X), ROWS_AT_ONCE)
        return np.concatenate([self._kernel(X[rows], centres) @ weights for rows in blocks])

    def _row_weights(self, y: np.ndarray) -> np.ndarray:
        return balanced_weights(y) if self.balanced else np.ones(len(y))

    def _solver(self, X: np.ndarray, y: np.ndarray) -> Solver:
        """Does once what all penalties share, which on a long table is most of the work."""
        signs, weights = 2.0 * y - 1, self._row_weights(y)
        if len(X) <= DICTIONARY_ROWS:
            kernel = self._kernel(X, X)
            return lambda penalty: (X.copy(), _solve(kernel.copy(), penalty / weights, signs))
        centres = X[dictionary(y, DICTIONARY_ROWS, self.random_state)]
        kernel, sums = self._kernel(centres, centres), self._normal_equations(X, signs, weights, centres)
        return lambda penalty: (centres, _nystrom(kernel, penalty, *sums))

    def _normal_equations(
        self, X: np.ndarray, signs: np.ndarray, weights: np.ndarray, centres: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        normal, right = np.zeros((len(centres), len(centres))), np.zeros(len(centres))
        for rows in gen_batches(len(X), 4 * ROWS_AT_ONCE):
            block, roots = self._kernel(X[rows], centres), np.sqrt(weights[rows])
            block *= roots[:, None]
            normal += block.T @ block
            right += (signs[rows] * roots) @ block
        return normal, right


def _nystrom(kernel: np.ndarray, penalty: float, normal: np.ndarray, right: np.ndarray) -> np.ndarray:
    matrix = penalty * kernel + normal
    # Identical rows make the system singular.
    return _solve(matrix, 1e-11 * np.trace(matrix), right)


def _solve(matrix: np.ndarray, ridges: np.ndarray | float, right: np.ndarray) -> np.ndarray:
    """Overwrites the symmetric `matrix`."""
    matrix[np.diag_indices_from(matrix)] += ridges
    return cho_solve(cho_factor(matrix.T, overwrite_a=True, check_finite=False), right, check_finite=False)


class GKRMC(KRLS):
    """Generalised kernel recursive maximum correntropy: KRLS that trusts a surprising row less.

    Rows arrive one by one, in a seeded order if `shuffle`. Row i, predicted with error e by those before it,
    gets the ridge d = λβⁱ / w(e), with w(e) = |e|^(α−2)·exp(−|e/b|^α), and a = (K + diag d)⁻¹y. `shape` is α,
    `width` b and `forgetting` β. Past `DICTIONARY_ROWS`, the recursion over the dictionary gives the errors
    of all rows, which are then fitted as in KRLS.
    """

    def __init__(
        self,
        penalty: float | None = None,
        gamma: float | None = None,
        shape: float = 2.0,
        width: float = 1.5,
        forgetting: float = 1.0,
        balanced: bool = True,
        shuffle: bool = True,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(penalty, gamma, balanced, random_state)
        self.shape = shape
        self.width = width
        self.forgetting = forgetting
        self.shuffle = shuffle

    def _solver(self, X: np.ndarray, y: np.ndarray) -> Solver:
        rows = dictionary(y, DICTIONARY_ROWS, self.random_state)
        rows = rows if self.shuffle else np.sort(rows)
        signs, centres = 2.0 * y - 1, X[rows]
        kernel = self._kernel(centres, centres)
        ridges = self.forgetting ** np.arange(1, len(rows) + 1) / self._row_weights(y[rows])

        def solve(penalty: float) -> tuple[np.ndarray, np.ndarray]:
            weights = self._recurse(kernel, signs[rows], penalty * ridges)
            if len(rows) == len(X):
                return centres, weights
            trust = self._row_weights(y) * self._trust(signs - self._expand(X, centres, weights))
            return centres, _nystrom(kernel, penalty, *self._normal_equations(X, signs, trust, centres))

        return solve

    def _trust(self, errors: np.ndarray) -> np.ndarray:
        size = np.maximum(np.abs(errors), 1e-3)
        return np.maximum(size ** (self.shape - 2) * np.exp(-((size / self.width) ** self.shape)), 1e-8)

    def _recurse(self, kernel: np.ndarray, errors: np.ndarray, ridges: np.ndarray) -> np.ndarray:
        """The recursion as a Cholesky factorisation that picks each pivot's ridge when it gets there.

        That gives the same weights as updating the inverse row by row, in far fewer operations.
        """
        upper, errors = np.zeros_like(kernel), errors.copy()
        for block in gen_batches(len(kernel), 64):
            first = block.start
            panel = kernel[block, first:] - upper[:first, block].T @ upper[:first, first:]
            for i in range(first, block.stop):
                row = panel[i - first, i - first :] - upper[first:i, i] @ upper[first:i, i:]
                row[0] = max(row[0], 0) + ridges[i] / (self._trust(errors[i]) if i else 1)
                upper[i, i:] = row / np.sqrt(row[0])
                errors[i] /= upper[i, i]
                errors[i + 1 :] -= errors[i] * upper[i, i + 1 :]
        return solve_triangular(upper, errors)
