import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
import skrebate
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from crc_core import ReliefF


@parametrize_with_checks([ReliefF()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(150, 6, 10), (40, 60, 3), (60, 4, 1), (400, 1, 10), (320, 150, 5)]
)
def test_equals_skrebate_on_continuous_data(rows, columns, k):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns)) * rng.uniform(1, 50, columns)
    y = (X[:, 0] / X[:, 0].std() + rng.normal(size=rows) > 0.4).astype(int)
    expected = skrebate.ReliefF(n_neighbors=k).fit(X, y).feature_importances_
    np.testing.assert_allclose(ReliefF(k).fit(X, y).feature_importances_, expected, atol=1e-12)


def by_definition(X, y, k, nominal):
    span = np.nanmax(X, axis=0) - np.nanmin(X, axis=0)
    weights = np.zeros(X.shape[1])
    for i in range(len(X)):
        diffs = np.abs(X - X[i]) / span
        diffs[:, nominal] = np.ceil(diffs[:, nominal])
        distance = np.nanmean(diffs, axis=1)
        for label in (0, 1):
            others = sorted((j for j in range(len(X)) if y[j] == label and j != i), key=distance.__getitem__)
            weights += (-1 if label == y[i] else 1) * np.nan_to_num(diffs[others[:k]]).mean(axis=0)
    return weights / len(X)


def test_gaps_and_codes_follow_the_definition():
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=(80, 4)), rng.integers(0, 4, (80, 2))])
    y = (X[:, 4] == 2).astype(int)
    X[:, 1:][rng.random((80, 5)) < 0.15] = np.nan
    weights = ReliefF(5, nominal=[4, 5]).fit(X, y).feature_importances_
    np.testing.assert_allclose(weights, by_definition(X, y, 5, [4, 5]), atol=1e-12)
    assert weights.argmax() == 4


@given(st.integers(0, 10_000))
def test_the_shortlist_of_a_tall_table_changes_no_weight(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.lognormal(0, 3, (300, 2)), rng.integers(0, 3, (300, 3))])[:, seed % 4 :]
    y, relief = np.arange(300) < rng.integers(2, 150), ReliefF(nominal=[X.shape[1] - 1])
    shortlisted = relief.fit(X, y).feature_importances_
    with patch("crc_core.estimators.relief._FEWEST_TICKED", 301):
        np.testing.assert_allclose(shortlisted, relief.fit(X, y).feature_importances_, atol=1e-12)


@given(st.integers(0, 10_000))
def test_row_order_never_breaks_ties(seed):
    rng = np.random.default_rng(seed)
    X, y, order = rng.integers(0, 3, (30, 4)), np.arange(30) % 2, rng.permutation(30)
    shuffled = ReliefF(3).fit(X[order], y[order]).feature_importances_
    np.testing.assert_allclose(shuffled, ReliefF(3).fit(X, y).feature_importances_, atol=1e-12)


def test_memory_stays_far_below_a_distance_matrix():
    X = np.random.default_rng(0).random((8000, 3))
    tracemalloc.start()
    ReliefF(n_jobs=2).fit(X, X[:, 0] > 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 * 8 / 10
