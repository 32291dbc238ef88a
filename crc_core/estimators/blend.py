"""The default algorithm: an average of three learners that err in different ways."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from crc_core.estimators.bayes import logistic_weights
from crc_core.estimators.binary import BinaryClassifier
from crc_core.estimators.folds import patient_codes, patient_folds, patient_weights, splits
from crc_core.estimators.scaling import Rank
from crc_core.estimators.smooth import Smooth
from crc_core.estimators.trees import Forest

# How far a member's share is expected to lie from a third. Small cohorts cannot move it much further.
SHARE_SPREAD = 0.15


class Blend(BinaryClassifier):
    """The mean log-odds of an additive model, a kernel model and a forest, weighted by `shares_`.

    `gaps` marks the filled-in cells of `X`. Training treats them as unknown, so that it cannot learn from
    which tests were ordered; held-out scores take them as filled, as scores of new patients will.
    """

    def __init__(self, n_trees: int = 200, random_state: int | None = 0) -> None:
        self.n_trees = n_trees
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, gaps: np.ndarray | None = None
    ) -> Self:
        _, outcomes = self._training_data(X, y)
        self.fit_held_out(X, y, patient_folds(outcomes, groups, self.random_state), groups, gaps)
        return self

    def fit_held_out(
        self,
        X: ArrayLike,
        y: ArrayLike,
        folds: np.ndarray,
        groups: ArrayLike | None,
        gaps: np.ndarray | None = None,
    ) -> np.ndarray:
        values, outcomes = self._training_data(X, y)
        weights = patient_weights(patient_codes(groups, len(values)))
        known = np.ones(values.shape, dtype=bool) if gaps is None else ~gaps
        self.rank_ = Rank().fit(np.where(known, values, np.nan))
        ranks = self.rank_.transform(values)

        held_out = np.empty((len(values), 3))
        for _, test in splits(folds):
            training_weights = weights.copy()
            training_weights[test] = 0
            smooth = Smooth.fit(values, ranks, known, outcomes, training_weights, self.random_state)
            held_out[test, :2] = smooth.scores(values[test], ranks[test])
        self.smooth_ = Smooth.fit(values, ranks, known, outcomes, weights, self.random_state)
        self.forest_ = Forest(self.n_trees, mixed=True, random_state=self.random_state)
        held_out[:, 2] = self.forest_.fit_held_out(ranks, outcomes, folds, groups, gaps)

        mean = held_out.mean(axis=1)
        shifts = logistic_weights(held_out - mean[:, None], outcomes, weights, SHARE_SPREAD**2, offset=mean)
        shares = (1 / 3 + shifts).clip(0)
        self.shares_ = shares / shares.sum()
        return held_out @ self.shares_

    def _score(self, X: np.ndarray) -> np.ndarray:
        ranks = self.rank_.transform(X)
        return (
            np.column_stack([self.smooth_.scores(X, ranks), self.forest_.decision_function(ranks)])
            @ self.shares_
        )
