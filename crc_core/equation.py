"""The logistic equation that every model ends in, with the covariance of its coefficients."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959963984540054


def expit(logits: ArrayLike) -> np.ndarray:
    """Log-odds to probability. SciPy's version would double the start-up time of `crc predict`."""
    return np.exp(-np.logaddexp(0.0, -np.asarray(logits, dtype=float)))


def logit(probabilities: ArrayLike) -> np.ndarray:
    p = np.asarray(probabilities, dtype=float)
    return np.log(p) - np.log1p(-p)


@dataclass(frozen=True, eq=False)
class Equation:
    """logit p = intercept + terms · slopes, where a share `prevalence` of the people are cases.

    `coefficients` starts with the intercept. `terms` always has one row per patient and no column of ones.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    prevalence: float

    @classmethod
    def fit(cls, terms: ArrayLike, outcomes: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Maximum likelihood by Newton's method; the covariance is the inverse of the information.

        `outcomes` may lie between 0 and 1, which keeps the slopes finite on separable data (Platt 1999).
        """
        design, y = _design(terms), np.asarray(outcomes, dtype=float)
        w = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
        prevalence = float(np.average(y, weights=w))

        def loss(beta: np.ndarray) -> float:
            logits = design @ beta
            return float(w @ (np.logaddexp(0.0, logits) - y * logits))

        beta = np.zeros(design.shape[1])
        beta[0] = logit(prevalence)
        for _ in range(100):
            p = expit(design @ beta)
            covariance = np.linalg.pinv((design.T * (w * p * (1 - p))) @ design, hermitian=True)
            step = covariance @ (design.T @ (w * (y - p)))
            before = loss(beta)
            while loss(beta + step) > before + 1e-12 * abs(before):
                step /= 2
            beta += step
            if np.abs(step).max() < 1e-10:
                break
        return cls(beta, covariance, prevalence)

    def logits(self, terms: ArrayLike) -> np.ndarray:
        return _design(terms) @ self.coefficients

    def standard_errors(self, terms: ArrayLike) -> np.ndarray:
        """Of the logits."""
        design = _design(terms)
        return np.sqrt(np.maximum(((design @ self.covariance) * design).sum(axis=1), 0.0))

    def at_prevalence(self, prevalence: float) -> Self:
        """The same equation where cases are rarer or commoner (King and Zeng 2001, prior correction)."""
        coefficients = self.coefficients.copy()
        coefficients[0] += logit(prevalence) - logit(self.prevalence)
        return replace(self, coefficients=coefficients, prevalence=prevalence)

    def recalibrated(self, logits: ArrayLike, outcomes: ArrayLike) -> Self:
        """With the overall level and slope refitted on new patients, whose `logits` this equation gave."""
        local = self.fit(logits, outcomes)
        mixing = np.column_stack([np.eye(len(self.coefficients))[0], self.coefficients])
        return type(self)(mixing @ local.coefficients, mixing @ local.covariance @ mixing.T, local.prevalence)


def _design(terms: ArrayLike) -> np.ndarray:
    values = np.asarray(terms, dtype=float)
    return np.column_stack([np.ones(len(values)), values])
