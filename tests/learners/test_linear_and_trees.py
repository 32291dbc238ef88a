import numpy as np
import pytest
from scipy.special import expit
from sklearn.covariance import LedoitWolf
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from crc_core.estimators.linear import Discriminant, Logistic
from crc_core.estimators.trees import Boosting, Forest, Tree, Trees

X, Y = make_classification(400, 8, n_informative=4, weights=[0.7], flip_y=0.1, random_state=0)
X, NEW, Y = X[:300], X[300:], Y[:300]


@pytest.mark.parametrize("columns", [8, 90])
def test_discriminant_uses_the_ledoit_wolf_covariance(columns):
    values, y = make_classification(60, columns, weights=[0.6], random_state=1)
    means = np.array([values[y == 0].mean(axis=0), values[y == 1].mean(axis=0)])
    covariance = LedoitWolf(assume_centered=True).fit(values - means[y]).covariance_
    expected = np.linalg.solve(covariance, means[1] - means[0])
    np.testing.assert_allclose(Discriminant().fit(values, y).weights_, expected, atol=1e-9)


def test_discriminant_is_the_plain_one_given_many_rows():
    values, y = make_classification(20_000, 3, n_informative=3, n_redundant=0, weights=[0.8], random_state=0)
    expected = LinearDiscriminantAnalysis().fit(values, y).decision_function(values[:20])
    np.testing.assert_allclose(
        Discriminant().fit(values, y).decision_function(values[:20]), expected, atol=0.03
    )


def test_logistic_shrinks_noise_harder_than_signal():
    model = Logistic().fit(X, Y)
    expected = LogisticRegression(alpha=1 / model.c_).fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-6)
    assert Logistic().fit(X, np.random.default_rng(0).permutation(Y)).c_ < model.c_ / 5


@pytest.mark.parametrize("columns", [8, 400])
def test_logistics_held_out_scores_and_penalty_are_scikit_learns(columns):
    values, y = make_classification(200, columns, weights=[0.7], flip_y=0.1, random_state=2)
    folds, model = np.arange(200) % 5, Logistic()
    scores = model.fit_held_out(values, y, folds)

    def expected(c):
        exact = LogisticRegression(alpha=1 / c, tol=1e-9, max_iter=5000)
        return cross_val_predict(exact, values, y, cv=PredefinedSplit(folds), method="decision_function")

    np.testing.assert_allclose(scores, expected(model.c_), atol=0.01)
    assert np.argmin([log_loss(y, expit(expected(model.c_ * 10**step))) for step in (-0.5, 0, 0.5)]) == 1


def test_flat_trees_score_as_scikit_learn_does_even_on_their_thresholds():
    forest = RandomForestRegressor(10, random_state=0).fit(X, Y)
    trees = Trees.of(forest.estimators_, [tree.tree_.value[:, 0, 0] / 10 for tree in forest.estimators_])
    on_edge = np.repeat(NEW, 3, axis=0)
    on_edge[np.arange(300), trees.feature[:300]] = trees.threshold[:300]
    np.testing.assert_allclose(trees.total(on_edge), forest.predict(on_edge), atol=1e-12)


def test_tree_equals_a_gini_tree():
    reference = DecisionTreeClassifier(max_depth=6, min_samples_leaf=6, random_state=0).fit(X, Y)
    np.testing.assert_allclose(Tree().fit(X, Y).decision_function(X) + 0.5, reference.predict_proba(X)[:, 1])


def test_boosting_equals_scikit_learn():
    reference = GradientBoostingClassifier(
        n_estimators=30,
        learning_rate=0.04,
        subsample=0.6,
        max_features="sqrt",
        min_samples_leaf=5,
        random_state=0,
    ).fit(X, Y)
    np.testing.assert_allclose(
        Boosting(30).fit(X, Y).decision_function(NEW), reference.decision_function(NEW)
    )


def test_out_of_bag_scores_lean_neither_way_when_nothing_can_be_learnt():
    y, flat = (np.arange(100) < 20).astype(int), np.zeros((100, 1))
    assert np.ptp(Forest(50).fit_held_out(flat, y, None, None)) < 1e-12


def test_out_of_bag_scores_leave_out_all_of_a_patients_rows():
    patients = np.repeat(np.arange(300), 3)
    y = np.random.default_rng(0).permutation(Y)[patients]
    assert roc_auc_score(y, Forest(60).fit_held_out(X[patients], y, None, patients)) < 0.6
    assert roc_auc_score(y, Forest(60).fit_held_out(X[patients], y, None, None)) > 0.9
