import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from crc_core.estimators import kernel
from crc_core.estimators.helm import HELM, Committee, adaboost
from crc_core.estimators.kernel import GKRMC, KRLS, GaussianSVM, Neighbours, dictionary

X, Y = make_classification(260, 6, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)
X, NEW, Y = X[:200], X[200:], Y[:200]
BALANCED = compute_sample_weight("balanced", Y)


@pytest.mark.parametrize("balanced", [False, True])
def test_krls_equals_kernel_ridge(balanced):
    reference = KernelRidge(alpha=0.3, kernel="rbf").fit(X, 2 * Y - 1, BALANCED if balanced else None)
    ours = KRLS(0.3, balanced=balanced).fit(X, Y)
    np.testing.assert_allclose(ours.decision_function(NEW), reference.predict(NEW), atol=1e-10)


@pytest.mark.parametrize(
    ("shape", "width", "weights", "middle"),
    [
        (2, 1e9, [-0.226327, 2.902152, -4.004661, 2.762455], -0.149601),
        (2, 1.5, [0.052026, 2.111898, -2.634092, 1.649635], 0.091614),
        (1.5, 1.5, [0.047051, 2.078636, -2.433386, 1.513182], 0.193468),
        (4, 1.5, [0.429846, 1.477606, -2.895286, 2.051545], -0.445509),
    ],
)
def test_gkrmc_gives_the_check_values(shape, width, weights, middle):
    model = GKRMC(0.1, 0.5, shape, width, balanced=False, shuffle=False).fit(
        [[0], [1], [2], [3]], [1, 1, -1, 1]
    )
    np.testing.assert_allclose(model.weights_, weights, atol=1e-6)
    assert model.decision_function([[1.5]])[0] == pytest.approx(middle, abs=1e-6)


def test_gkrmc_equals_the_row_by_row_update_of_the_inverse():
    K, signs, ridge, forgetting = rbf_kernel(X), 2.0 * Y - 1, 0.5, 0.995
    Q = np.array([[1 / (ridge * forgetting / BALANCED[0] + 1)]])
    a = Q[0] * signs[0]
    for i in range(1, len(X)):
        h = K[:i, i]
        e, z = signs[i] - h @ a, Q @ h
        trust = max(1e-8, max(abs(e), 1e-3) ** -0.5 * np.exp(-((max(abs(e), 1e-3) / 1.5) ** 1.5)))
        r = ridge * forgetting ** (i + 1) / trust / BALANCED[i] + 1 - z @ h
        Q = np.block([[Q + np.outer(z, z) / r, -z[:, None] / r], [-z / r, 1 / r]])
        a = np.append(a - z * e / r, e / r)
    model = GKRMC(ridge, shape=1.5, forgetting=forgetting, shuffle=False).fit(X, Y)
    np.testing.assert_allclose(model.weights_, a, atol=1e-8)


@pytest.mark.parametrize("kind", [KRLS, GKRMC])
def test_a_dictionary_comes_close_to_all_rows(kind, monkeypatch):
    exact = kind(1.0).fit(X, Y).decision_function(NEW)
    monkeypatch.setattr(kernel, "DICTIONARY_ROWS", 150)
    model = kind(1.0).fit(X, Y)
    assert len(model.centres_) == 150
    assert np.corrcoef(model.decision_function(NEW), exact)[0, 1] > 0.97


@pytest.mark.parametrize("model", [KRLS(1.0), GKRMC(1.0), HELM(1), GaussianSVM()], ids=str)
def test_memory_stays_far_below_a_full_kernel_matrix(model):
    values, y = make_classification(12_000, 4, class_sep=3, flip_y=0, random_state=0)
    tracemalloc.start()
    model.fit(values, y).decision_function(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) ** 2 / 4


def test_the_dictionary_keeps_every_rare_case():
    y = (np.arange(1000) < 30).astype(int)
    rows = dictionary(y, 100, 0)
    assert (len(set(rows)), y[rows].sum()) == (100, 30)


def test_svm_equals_scikit_learn():
    reference = SVC(gamma="auto", class_weight="balanced").fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(GaussianSVM().fit(X, Y).decision_function(NEW), reference, atol=5e-3)


def test_neighbours_equal_scikit_learn():
    reference = KNeighborsClassifier(14).fit(X, Y).predict_proba(NEW)[:, 1]
    np.testing.assert_allclose(Neighbours().fit(X, Y).decision_function(NEW) + 0.5, reference, atol=1e-12)


def test_tied_neighbours_share_the_last_place():
    model = Neighbours(2).fit([[0], [1], [1], [-1], [-1]], [1, 1, 0, 0, 0])
    assert model.decision_function([[0]])[0] + 0.5 == pytest.approx((1 + 1 / 4) / 2)


def test_boosting_in_helm_equals_scikit_learns_adaboost():
    def learn(weights):
        stump = DecisionTreeClassifier(max_depth=1).fit(X, Y, weights)
        return stump, stump.predict(X)

    reference = AdaBoostClassifier(n_estimators=12).fit(X, Y, BALANCED).estimator_weights_
    np.testing.assert_allclose(adaboost(learn, Y, 12)[1], reference / reference.sum())

    reference = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5).fit(X, Y, BALANCED)
    votes = Committee.fit(X, Y, 5, 0).votes(X)[:, 3]
    np.testing.assert_allclose(votes, reference.decision_function(X) / 2, atol=1e-12)


def test_helm_gives_most_say_to_the_members_that_can_fit_the_shape():
    points = np.random.default_rng(0).normal(size=(200, 2))
    logistic, linear, gaussian, trees = HELM(5).fit(points, (points**2).sum(axis=1) > 1.4).say_
    assert min(gaussian, trees) > 1.2 * max(logistic, linear)
