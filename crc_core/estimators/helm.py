"""The heterogeneous ensemble learning model: four boosted learners that vote."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeRegressor

from crc_core.estimators.binary import FoldedClassifier, balanced_weights
from crc_core.estimators.folds import splits
from crc_core.estimators.kernel import DICTIONARY_ROWS, dictionary, gaussian_kernel
from crc_core.estimators.trees import Trees, single_precision

Learn = Callable[[np.ndarray], tuple[Any, np.ndarray]]
"""Takes row weights with mean 1. Gives a fitted rule, and whether it calls each training row a case."""


def adaboost(learn: Learn, y: np.ndarray, rounds: int) -> tuple[list[Any], np.ndarray]:
    """Discrete AdaBoost (Freund and Schapire 1997): the rules, and their shares of the vote.

    It starts with equal weight on cases and controls, and stops at a rule that is perfect or useless.
    """
    rules: list[Any] = []
    weights, says = balanced_weights(y), []
    for _ in range(rounds):
        rule, called = learn(weights)
        wrong = called != y
        error = weights @ wrong / len(y)
        useless = error >= 0.5 - 1e-9
        if rules and useless:
            break
        rules.append(rule)
        says.append(1.0 if useless or error == 0 else np.log((1 - error) / error))
        if useless or error == 0:
            break
        weights = weights / np.where(wrong, 2 * error, 2 * (1 - error))
    return rules, np.array(says) / sum(says)


@dataclass(frozen=True, eq=False)
class BoostedPlanes:
    """One linear rule for each round of boosting, in the columns of `weights`."""

    weights: np.ndarray
    intercepts: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(
        cls,
        solve: Callable[[np.ndarray], tuple[np.ndarray, float]],
        X: np.ndarray,
        y: np.ndarray,
        rounds: int,
    ) -> Self:
        def learn(row_weights: np.ndarray) -> tuple[Any, np.ndarray]:
            weights, intercept = solve(row_weights)
            return (weights, intercept), X @ weights + intercept > 0

        rules, shares = adaboost(learn, y, rounds)
        weights, intercepts = zip(*rules, strict=True)
        return cls(np.column_stack(weights), np.array(intercepts), shares)

    def vote(self, X: np.ndarray) -> np.ndarray:
        # A patient exactly on a boundary must not be moved across it by rounding.
        return np.where(X @ self.weights + self.intercepts > 1e-9, 1.0, -1.0) @ self.shares


@dataclass(frozen=True, eq=False)
class Committee:
    """The four boosted ensembles. `gaussian` works on the kernel between a row and `centres`."""

    logistic: BoostedPlanes
    linear: BoostedPlanes
    gaussian: BoostedPlanes
    centres: np.ndarray
    trees: Trees

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, rounds: int, random_state: int | None) -> Self:
        rows = dictionary(y, DICTIONARY_ROWS, random_state)
        kernel = gaussian_kernel(X, X[rows], 1 / X.shape[1])
        among_centres, single = kernel[rows], single_precision(X)
        # The dictionary over-represents the rarer outcome.
        sampled = balanced_weights(y[rows]) / balanced_weights(y)[rows]

        def boost_linear(model: Any) -> BoostedPlanes:
            def solve(weights: np.ndarray) -> tuple[np.ndarray, float]:
                model.fit(X, y, sample_weight=weights)
                return model.coef_[0].copy(), model.intercept_[0]

            return BoostedPlanes.fit(solve, X, y, rounds)

        def solve_gaussian(weights: np.ndarray) -> tuple[np.ndarray, float]:
            machine = SVC(kernel="precomputed", tol=0.01).fit(among_centres, y[rows], weights[rows] * sampled)
            return np.bincount(machine.support_, machine.dual_coef_[0], len(rows)), machine.intercept_[0]

        def grow(weights: np.ndarray) -> tuple[Any, np.ndarray]:
            tree = DecisionTreeRegressor(max_depth=2, random_state=random_state)
            return tree.fit(single, y, weights, check_input=False), tree.predict(
                single, check_input=False
            ) > 0.5

        with (
            config_context(skip_parameter_validation=True, assume_finite=True),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            grown, shares = adaboost(grow, y, rounds)
            calls = [np.where(tree.tree_.value[:, 0, 0] > 0.5, 1.0, -1.0) for tree in grown]
            return cls(
                boost_linear(LogisticRegression(tol=1e-3)),
                boost_linear(LinearSVC(dual=False, tol=1e-3)),
                BoostedPlanes.fit(solve_gaussian, kernel, y, rounds),
                X[rows],
                Trees.of(grown, [share * call for share, call in zip(shares, calls, strict=True)]),
            )

    def votes(self, X: np.ndarray) -> np.ndarray:
        """A column for each ensemble, from −1 (all its rules say control) to 1."""
        kernel = gaussian_kernel(X, self.centres, 1 / X.shape[1])
        return np.column_stack(
            [self.logistic.vote(X), self.linear.vote(X), self.gaussian.vote(kernel), self.trees.total(X)]
        )


class HELM(FoldedClassifier):
    """Logistic regression, a linear SVM, a Gaussian SVM and a small tree, each boosted, on z-scores.

    The four vote with weights `say_`, in proportion to their held-out balanced accuracy.
    """

    def __init__(self, rounds: int = 20, random_state: int | None = 0) -> None:
        self.rounds = rounds
        self.random_state = random_state

    def fit_held_out(
        self, X: ArrayLike, y: ArrayLike, folds: np.ndarray, groups: object = None
    ) -> np.ndarray:
        values, outcomes = self._training_data(X, y)
        votes = np.empty((len(values), 4))
        for train, test in splits(folds):
            committee = Committee.fit(values[train], outcomes[train], self.rounds, self.random_state)
            votes[test] = committee.votes(values[test])
        accuracy = balanced_weights(outcomes) @ ((votes > 0) == outcomes[:, None]) / len(values) + 1e-9
        self.say_ = accuracy / accuracy.sum()
        self.committee_ = Committee.fit(values, outcomes, self.rounds, self.random_state)
        return votes @ self.say_

    def _score(self, X: np.ndarray) -> np.ndarray:
        return self.committee_.votes(X) @ self.say_
