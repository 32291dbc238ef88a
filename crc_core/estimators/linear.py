"""Rules that add up weighted inputs. Only the weights are kept."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from crc_core.equation import logit
from crc_core.estimators.binary import BinaryClassifier, FoldedClassifier


class LinearRule(BinaryClassifier):
    weights_: np.ndarray
    intercept_: float

    def _score(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights_ + self.intercept_


class Logistic(LinearRule, FoldedClassifier):
    """Ridge logistic regression. The penalty is weakened until held-out log loss stops falling."""

    def __init__(self, random_state: int | None = 0) -> None:
        self.random_state = random_state

    def fit_held_out(
        self, X: ArrayLike, y: ArrayLike, folds: np.ndarray, groups: object = None
    ) -> np.ndarray:
        values, outcomes = self._training_data(X, y)
        fold_of = np.unique(folds, return_inverse=True)[1]
        trains = fold_of != np.arange(fold_of.max() + 1)[:, None]
        rules = np.zeros((len(trains), values.shape[1] + 1))
        least_loss, held_out = np.inf, np.empty(0)
        for c in np.logspace(-4, 2, 13):
            rules = _fit_side_by_side(values, outcomes, trains, c, rules)
            scores = _logits(rules, values)[fold_of, np.arange(len(values))]
            loss = np.mean(np.logaddexp(0, scores) - outcomes * scores)
            if loss < least_loss:
                least_loss, held_out, self.c_ = loss, scores, float(c)
            elif c > 5 * self.c_:
                break
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fitted = LogisticRegression(alpha=1 / self.c_, max_iter=500).fit(values, outcomes)
        self.weights_, self.intercept_ = fitted.coef_[0].copy(), float(fitted.intercept_[0])
        return held_out


def _logits(rules: np.ndarray, X: np.ndarray) -> np.ndarray:
    """A row for each rule, whose last number is its intercept."""
    return rules[:, :-1] @ X.T + rules[:, -1:]


def _fit_side_by_side(
    X: np.ndarray, y: np.ndarray, trains: np.ndarray, c: float, start: np.ndarray
) -> np.ndarray:
    """scikit-learn's loss for each row of the mask `trains`, minimised as one sum.

    Fitting each fold with scikit-learn itself spends most of its time on checking the inputs.
    """
    penalty = np.append(np.full(X.shape[1], 1 / c), 0)

    def loss_and_slope(flat: np.ndarray) -> tuple[float, np.ndarray]:
        rules = flat.reshape(start.shape)
        logits = _logits(rules, X)
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        errors = (np.exp(logits - softplus) - y) * trains
        loss = np.sum((softplus - y * logits) * trains) + np.sum(penalty * rules**2) / 2
        slope = np.column_stack([errors @ X, errors.sum(axis=1)]) + penalty * rules
        return loss / len(X), slope.ravel() / len(X)

    limits = {"maxiter": 300, "gtol": 1e-4, "ftol": 1e-14}
    found = minimize(loss_and_slope, start.ravel(), method="L-BFGS-B", jac=True, options=limits)
    return found.x.reshape(start.shape)


class Discriminant(LinearRule):
    """Fisher's linear discriminant, with the pooled covariance shrunk as by Ledoit and Wolf (2004).

    It works from singular values, as the covariance matrix of an omics table would not fit in memory.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, outcomes = self._training_data(X, y)
        n, p = values.shape
        means = np.array([values[outcomes == outcome].mean(axis=0) for outcome in (0, 1)])
        residuals = values - means[outcomes]
        _, singular, axes = np.linalg.svd(residuals, full_matrices=False)
        variances = singular**2 / n
        average = max(variances.sum() / p, 1e-12)
        noise = (np.mean((residuals**2).sum(axis=1) ** 2) - variances @ variances) / n
        spread = variances @ variances - p * average**2
        shrinkage = max(noise / spread, 1e-6) if noise < spread and spread > 0 else 1.0

        floor, difference = shrinkage * average, means[1] - means[0]
        along = axes @ difference
        self.weights_ = axes.T @ (along / (floor + (1 - shrinkage) * variances))
        self.weights_ += (difference - axes.T @ along) / floor
        self.intercept_ = float(logit(outcomes.mean()) - means.mean(axis=0) @ self.weights_)
        return self
