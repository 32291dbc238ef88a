"""Filling gaps from a patient's other values, by expectation maximisation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

FULL_COVARIANCE_COLUMNS = 200
RANK = 20


class EMImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A gap becomes its expected value under a multivariate normal (Dempster, Laird and Rubin 1977).

    The covariance is shrunk as if `prior_rows` more patients had shown no correlation. With more than 200
    columns, or more columns than rows, it is low-rank plus noise instead, fitted by regularised iterative PCA
    (Josse and Husson 2012). Filled values stay within the range seen in training.
    """

    def __init__(self, prior_rows: float = 10.0, max_iter: int = 30, tol: float = 1e-3) -> None:
        self.prior_rows = prior_rows
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        gaps, observed = np.isnan(values), np.ma.masked_invalid(values)
        self.low_, self.high_ = observed.min(axis=0).filled(0), observed.max(axis=0).filled(0)
        self.scale_ = np.where(self.high_ > self.low_, observed.std(axis=0).filled(1), 1.0)
        self.mean_ = observed.mean(axis=0).filled(0)
        self.precision_: np.ndarray | None = None
        n, p = values.shape
        z, uncertainty = self._centred(values), np.diag(gaps.sum(axis=0)[:FULL_COVARIANCE_COLUMNS])
        for iteration in range(self.max_iter):
            self.n_iter_ = iteration + 1
            shift = z.mean(axis=0)
            self.mean_ = self.mean_ + shift * self.scale_
            z -= shift
            before, observed_only = z, np.where(gaps, 0.0, z)
            if p <= min(n, FULL_COVARIANCE_COLUMNS):
                scatter = z.T @ z + uncertainty + self.prior_rows * np.eye(p)
                self.precision_ = np.linalg.inv(scatter / (n + self.prior_rows))
                z, uncertainty = _condition(observed_only, gaps, self.precision_)
            else:
                _, singular, axes = randomized_svd(z, min(RANK, max(n // 4, 1), p), n_iter=2, random_state=0)
                variances = singular**2 / n
                self.noise_ = max(float(1 - variances.sum() / p), 0.01)
                self.loadings_ = axes.T * np.sqrt((variances - self.noise_ * max(p / n, 1)).clip(0))
                z = _condition_on_factors(observed_only, gaps, self.loadings_, self.noise_)
            if np.sum((z - before) ** 2) <= self.tol**2 * gaps.sum():
                break
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        gaps, z = np.isnan(values), self._centred(values)
        if self.precision_ is None:
            z = _condition_on_factors(z, gaps, self.loadings_, self.noise_)
        else:
            z = _condition(z, gaps, self.precision_)[0]
        return np.where(gaps, (self.mean_ + z * self.scale_).clip(self.low_, self.high_), values)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values - self.mean_) / self.scale_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _condition(z: np.ndarray, gaps: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`z`, whose gaps hold 0, with their conditional means; and the sum of their conditional covariances."""
    filled, pull, p = z.copy(), z @ precision, len(precision)
    uncertainty, counts = np.zeros(p * p), gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for block in gen_batches(len(alike), int(1_000_000 // count**2)):
            rows = alike[block, None]
            columns = np.nonzero(gaps[alike[block]])[1].reshape(-1, count)
            cells = columns[:, :, None] * p + columns[:, None, :]
            covariance = np.linalg.inv(precision.take(cells))
            filled[rows, columns] = -np.einsum("rij,rj->ri", covariance, pull[rows, columns])
            uncertainty += np.bincount(cells.ravel(), covariance.ravel(), p * p)
    return filled, uncertainty.reshape(p, p)


def _condition_on_factors(z: np.ndarray, gaps: np.ndarray, loadings: np.ndarray, noise: float) -> np.ndarray:
    filled, pull = z.copy(), z @ loadings
    complete = loadings.T @ loadings + noise * np.eye(loadings.shape[1])
    for row in np.flatnonzero(gaps.any(axis=1)):
        absent = loadings[gaps[row]]
        filled[row, gaps[row]] = absent @ np.linalg.solve(complete - absent.T @ absent, pull[row])
    return filled
