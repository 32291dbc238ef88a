import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.optimize import nnls
from sklearn import decomposition
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import minmax_scale
from sklearn.utils.estimator_checks import check_estimator

from crc_core.estimators.nmf import NMF


@pytest.fixture(scope="module")
def table():
    return minmax_scale(load_breast_cancer().data).clip(0)


def test_passes_scikit_learns_checks():
    check_estimator(NMF(n_components=2), on_skip=None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("transposed", [False, True])
def test_error_matches_scikit_learns(table, transposed):
    X = table.T if transposed else table
    ratios = [
        NMF(k).fit(X).reconstruction_err_
        / decomposition.NMF(k, init="nndsvda", random_state=0).fit(X).reconstruction_err_
        for k in (1, 2, 4, 7, 10, 14, 20)
    ]
    assert np.mean(ratios) <= 1
    assert max(ratios) < 1.02


def test_recovers_planted_components():
    rng = np.random.default_rng(0)
    h = np.kron(np.eye(4), np.ones(5)) * rng.uniform(0.5, 1, 20)
    h /= np.linalg.norm(h, axis=1, keepdims=True)
    w = rng.random((200, 4)) * (rng.random((200, 4)) < 0.5) * [27, 9, 3, 1]
    nmf = NMF(4).fit(w @ h)
    np.testing.assert_allclose(nmf.components_, h, atol=1e-4)
    np.testing.assert_allclose(nmf.transform(w @ h), w, atol=1e-3)


def test_transform_is_non_negative_least_squares():
    X = load_digits().data
    nmf = NMF().fit(X[:500])
    exact = [nnls(nmf.components_.T, row)[0] for row in X[500:600]]
    np.testing.assert_allclose(nmf.transform(X[500:600]), exact, atol=1e-6)


def test_a_row_is_projected_the_same_alone_as_in_any_batch(table):
    nmf = NMF().fit(table)
    together = nmf.transform(np.tile(table, (5, 1)))[-len(table) :]
    alone = np.vstack([nmf.transform(row[None]) for row in table[:20]])
    np.testing.assert_allclose(alone, together[:20], rtol=0, atol=1e-12)


def test_keeps_nothing_per_patient(table):
    arrays_kept = [value for value in vars(NMF().fit(table)).values() if isinstance(value, np.ndarray)]
    assert [value.shape for value in arrays_kept] == [(14, 30)]


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.sampled_from([0, 0.5, 1, 9])),
    st.integers(1, 9),
)
def test_any_table_gives_a_finite_factorisation_between_the_best_and_the_rank_one_error(X, k):
    nmf = NMF(k).fit(X)
    w, h = nmf.transform(X), nmf.components_
    assert h.shape == (min(k, *X.shape), X.shape[1])
    assert w.min() >= 0 and h.min() >= 0
    singular = np.linalg.svd(X, compute_uv=False)
    assert (
        np.linalg.norm(singular[k:]) - 1e-6 <= nmf.reconstruction_err_ <= np.linalg.norm(singular[1:]) + 1e-3
    )
    assert np.linalg.norm(X - w @ h) <= nmf.reconstruction_err_ + 0.01 * singular[0]
