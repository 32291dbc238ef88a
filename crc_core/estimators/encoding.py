"""From a table with categories and gaps to a matrix of numbers."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from crc_core.estimators.folds import patient_codes

# A rarer category could identify its patients in a saved model, and nothing can be learnt from it.
FEWEST_PATIENTS = 3


class Encoder(TransformerMixin, BaseEstimator):
    """Numbers stay, and a category column becomes 0/1 columns: one for two categories, else one for each.

    A gap stays NaN in all of its columns, and so does a category that training did not keep.

    Fitted, for each input column: `names_`; `categories_`, the kept categories with the commonest first, or
    None for a number. For each output column: `sources_`, its input column; `typical_`, the median, or the
    coding of the commonest category. The median of an even count is the lower middle value, so that a
    yes/no answer or a genotype is never filled in as a half.
    """

    def fit(self, X: Any, y: object = None, groups: ArrayLike | None = None) -> Self:
        table = self._table(X, reset=True)
        patients = patient_codes(groups, len(table))
        self.names_ = [str(name) for name in table.columns]
        self.categories_ = [
            None if pd.api.types.is_numeric_dtype(kind) else _common_categories(table.iloc[:, i], patients)
            for i, kind in enumerate(table.dtypes)
        ]
        widths = [1 if known is None else len(_coded(known)) for known in self.categories_]
        self.sources_ = np.repeat(np.arange(len(widths)), widths)

        ordered = np.sort(self._encode(table), axis=0)
        middle = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0) // 2
        self.typical_ = np.nan_to_num(ordered[middle, np.arange(len(middle))])
        for column, known in enumerate(self.categories_):
            if known is not None:
                self.typical_[self.sources_ == column] = _coded(known) == 0
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._encode(self._table(X, reset=False))

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """A number keeps its name, and a category's column is called like `sex=male`."""
        names: list[str] = []
        for name, known in zip(self.names_, self.categories_, strict=True):
            names += [f"{name}={known[code]}" for code in _coded(known)] if known and known[1:] else [name]
        return np.array(names, dtype=object)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(X, copy=False)

    def _encode(self, table: pd.DataFrame) -> np.ndarray:
        is_number = np.array([known is None for known in self.categories_])
        encoded = np.empty((len(table), len(self.sources_)))
        if is_number.any():
            numbers = table.iloc[:, is_number].to_numpy(dtype=float, na_value=np.nan)
            encoded[:, is_number[self.sources_]] = check_array(numbers, ensure_all_finite="allow-nan")
        for column, known in enumerate(self.categories_):
            if known is not None:
                codes = pd.Index(known, dtype=object).get_indexer(table.iloc[:, column])[:, None]
                encoded[:, self.sources_ == column] = np.where(codes < 0, np.nan, codes == _coded(known))
        return encoded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _common_categories(column: pd.Series, patients: np.ndarray) -> list[Any]:
    counts = pd.Series(patients).groupby(column.to_numpy(dtype=object), sort=False).nunique()
    kept = counts[counts >= FEWEST_PATIENTS]
    ranked = sorted(zip(kept.index.tolist(), kept, strict=True), key=lambda pair: (-pair[1], str(pair[0])))
    return [category for category, _ in ranked]


def _coded(categories: list[Any]) -> np.ndarray:
    """The positions of the categories that get a column."""
    return np.arange(len(categories)) if len(categories) > 2 else np.array([1])
