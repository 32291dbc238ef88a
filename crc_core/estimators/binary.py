"""What every two-outcome estimator here shares: input checks, chunked scoring and `predict`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from crc_core.estimators.folds import patient_folds
from crc_core.notes import InputError

ROWS_AT_ONCE = 1024


def binary_outcomes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two classes in sorted order, and 0 or 1 for each row."""
    check_classification_targets(y)
    classes, outcomes = np.unique(y, return_inverse=True)
    if len(classes) == 1:
        raise InputError("The outcome has only one class. Training needs both cases and controls.")
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. The outcome has {len(classes)} values: "
            "say which of them count as cases."
        )
    return classes, outcomes


def balanced_weights(y: np.ndarray) -> np.ndarray:
    """Row weights with mean 1 that give cases and controls the same total."""
    return (len(y) / (2 * np.bincount(y)))[y]


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """A subclass starts `fit` with `_training_data`, and gives `_score` for a block of checked rows."""

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        values, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, outcomes = binary_outcomes(labels)
        return values, outcomes

    def _score(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64)
        return np.concatenate([self._score(values[rows]) for rows in gen_batches(len(values), ROWS_AT_ONCE)])

    def predict(self, X: Any) -> np.ndarray:
        is_case = self.decision_function(X) > 0
        return self.classes_[is_case.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class FoldedClassifier(BinaryClassifier):
    """Needs held-out rows to fit. A subclass gives `fit_held_out`, which also returns their scores."""

    random_state: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        _, outcomes = self._training_data(X, y)
        self.fit_held_out(X, y, patient_folds(outcomes, groups, self.random_state), groups)
        return self

    def fit_held_out(
        self, X: ArrayLike, y: ArrayLike, folds: np.ndarray, groups: ArrayLike | None = None
    ) -> np.ndarray:
        raise NotImplementedError
