import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from sklearn.decomposition import SparsePCA
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import KBinsDiscretizer, scale
from statsmodels.stats.multitest import multipletests

from crc_core.estimators.selection import (
    select_by_consensus,
    select_by_entropy,
    select_by_sparse_pca,
    u_tests,
)

Y = np.arange(300) % 2


def noise(columns, seed=0):
    return np.random.default_rng(seed).normal(size=(len(Y), columns))


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 1)), min_size=2, max_size=60))
def test_the_gain_of_a_coded_column_is_its_mutual_information(rows):
    codes, y = np.array(rows).T
    gain = select_by_entropy(codes[:, None].astype(float), y, nominal=[0])["weight"][0]
    assert gain == pytest.approx(mutual_info_score(codes, y) / np.log(2), abs=1e-12)


def test_numbers_are_cut_at_their_quintiles():
    X = noise(3) + np.outer(Y, [1.5, 0.3, 0])
    bins = KBinsDiscretizer(5, encode="ordinal", quantile_method="linear").fit_transform(X).astype(int)
    table = select_by_entropy(X, Y)
    np.testing.assert_allclose(table["weight"], [mutual_info_score(b, Y) / np.log(2) for b in bins.T])
    assert table["selected"].tolist() == [True, False, False]


def test_gaps_themselves_gain_nothing():
    X = np.where(Y[:, None] == 1, noise(1), np.nan)
    assert select_by_entropy(X, Y)["weight"][0] == pytest.approx(0, abs=1e-12)


def test_sparse_pca_agrees_with_scikit_learn():
    X = np.column_stack([noise(2)[:, [0] * 7 + [1] * 5] + 0.15 * noise(12, 1), noise(2, 2)])
    reference = SparsePCA(2, alpha=0.5 * len(X) ** 0.5, random_state=0).fit(scale(X)).components_
    table = select_by_sparse_pca(X)
    assert table["selected"].tolist() == reference.any(axis=0).tolist() == [True] * 12 + [False] * 2
    first = table["weight"][:7]
    np.testing.assert_allclose(first / np.linalg.norm(first), np.abs(reference[:, :7]).max(axis=0), atol=1e-3)


def test_u_tests_skip_gaps_and_correct_for_many_tests():
    X = (noise(5) + np.outer(Y, [0.5, 0.3, 0.2, 0, 0])).round(1)
    X[:41, 0] = np.nan
    p = [mannwhitneyu(c[(Y == 1) & ~np.isnan(c)], c[(Y == 0) & ~np.isnan(c)]).pvalue for c in X.T]
    table = u_tests(X, Y)
    np.testing.assert_allclose(table["p"], p)
    np.testing.assert_allclose(table["q"], multipletests(p, method="fdr_bh")[1])


def test_a_feature_competes_only_within_its_group():
    X = noise(12) + np.outer(Y, [3, 3, 0, 0, 0, 0, 0.8, 0, 0, 0, 0, 0.8])
    groups = ["blood"] * 6 + ["diet"] * 5 + ["stool"]
    assert np.flatnonzero(select_by_consensus(X, Y, groups)["selected"]).tolist() == [0, 1, 6, 11]
    assert np.flatnonzero(select_by_consensus(X, Y)["selected"]).tolist() == [0, 1]


def test_empty_and_constant_columns_are_never_selected():
    X = np.column_stack([noise(1)[:, 0] + 2 * Y, np.full(300, np.nan), np.full(300, 0.1)])
    table = select_by_consensus(X, Y)
    assert table["weight"].tolist() == [3, 0, 0]
    assert table["p"].tolist()[1:] == [1, 1]
