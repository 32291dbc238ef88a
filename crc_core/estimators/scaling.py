"""Column scalers. A column that was constant in training stays constant, so it can sway no score."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data


def _reciprocal(spread: np.ndarray, X: np.ndarray) -> np.ndarray:
    # The standard deviation of a constant column is rounding error, not always zero.
    varies = (np.ptp(X, axis=0) > 0) & (spread > 1e-300)
    return np.divide(1.0, spread, out=np.zeros_like(spread), where=varies)


class Standardize(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Z-scores."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64)
        self.mean_ = values.mean(axis=0)
        self.factor_ = _reciprocal(values.std(axis=0), values)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return (validate_data(self, X, reset=False, dtype=np.float64) - self.mean_) * self.factor_


class MinMax(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The training range becomes 0 to 1, and values beyond it are clipped."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64)
        self.minimum_ = values.min(axis=0)
        self.factor_ = _reciprocal(np.ptp(values, axis=0), values)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64)
        return np.clip((values - self.minimum_) * self.factor_, 0.0, 1.0)


class Rank(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Each value's place among the training values, between 0 and 1, with ties at their middle.

    Only the values at `knots` evenly spaced ranks are kept. Places between them are interpolated, and a value
    beyond the outer ones counts as equal to them, so no outlier can run away with a score. Gaps stay gaps.

    >>> Rank(knots=4).fit_transform([[0.0], [0.0], [5.0], [900.0]]).ravel()
    array([0.25 , 0.25 , 0.625, 0.875])
    """

    def __init__(self, knots: int = 48) -> None:
        self.knots = knots

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        middles = (np.arange(self.knots) + 0.5) / self.knots
        self.values_ = np.zeros((values.shape[1], self.knots))
        self.places_ = np.full_like(self.values_, 0.5)
        for column, knots, places in zip(values.T, self.values_, self.places_, strict=True):
            ordered = np.sort(column[~np.isnan(column)])
            if len(ordered):
                knots[:] = ordered[(middles * len(ordered)).astype(int)]
                if knots[0] == knots[-1]:
                    # A finding that only a few patients have lies beyond every knot.
                    knots[0], knots[-1] = ordered[0], ordered[-1]
                places[:] = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / (
                    2 * len(ordered)
                )
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        columns = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan").T
        ranks = np.empty(columns.shape)
        for j, column in enumerate(columns):
            ranks[j] = np.interp(column, self.values_[j], self.places_[j])
        return ranks.T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class LogSkewed(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Puts amounts with a long upper tail, such as FIT and CEA, on a log scale. Other columns stay.

    A column qualifies if it is never negative and its skewness exceeds 1. It becomes log(1 + x / c), where c
    is the lowest decile of its positive values, so that the unit does not matter.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64)
        z = Standardize().fit_transform(values)
        self.columns_ = np.flatnonzero((values.min(axis=0) >= 0) & ((z * z * z).mean(axis=0) > 1))
        self.offsets_ = np.array([np.quantile(column[column > 0], 0.1) for column in values.T[self.columns_]])
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, dtype=np.float64, copy=True)
        values[:, self.columns_] = np.log1p(values[:, self.columns_].clip(0) / self.offsets_)
        return values
