import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold

from crc_core.estimators import smooth
from crc_core.estimators.bayes import RELEVANCE_SPREAD, column_variances, common_variance, logistic_weights
from crc_core.estimators.smooth import KernelMap
from crc_core.training import classifier


def regression(rows, columns):
    random = np.random.default_rng(0)
    design = random.normal(size=(rows, columns))
    target = design[:, :4].sum(axis=1) + random.normal(0, 2, rows)
    return design - design.mean(axis=0), stats.zscore(target)


@pytest.mark.parametrize("columns", [6, 70])
def test_the_common_variance_is_the_posterior_mean(columns):
    design, target = regression(40, columns)
    per_odds = 40 / (design**2).sum()

    def density(log_odds):
        covariance = np.eye(40) + np.exp(log_odds) * per_odds * design @ design.T
        likelihood = (target @ np.linalg.solve(covariance, target) / 40) ** (-39 / 2) / np.linalg.det(
            covariance
        ) ** 0.5
        return likelihood * stats.logistic.pdf(log_odds)

    mean = integrate.quad(lambda x: x * density(x), -7, 7)[0] / integrate.quad(density, -7, 7)[0]
    assert common_variance(design, target, 40) == pytest.approx(np.exp(mean) * per_odds, rel=0.01)


def test_unrelated_columns_are_shrunk_as_the_log_normal_prior_would():
    design, target = regression(400, 12)
    design = np.linalg.qr(design)[0] * 20
    common, variances = (
        common_variance(design, target, 400),
        column_variances(design[:, None], target, 400, 40),
    )
    shrinkage, projections = 400 * variances / (1 + 400 * variances), target @ design / 20
    noise = (400 - shrinkage @ projections**2) / 400
    prior = stats.lognorm(RELEVANCE_SPREAD, scale=common * np.exp(-(RELEVANCE_SPREAD**2) / 2))
    grid = prior.ppf(np.linspace(0.0005, 0.9995, 1000))
    likelihood = stats.norm(0, np.sqrt(noise * (1 + 400 * grid))).pdf(projections[:, None])
    np.testing.assert_allclose(
        shrinkage, likelihood @ (400 * grid / (1 + 400 * grid)) / likelihood.sum(axis=1), atol=0.01
    )


def test_wide_and_tall_tables_get_the_same_variances():
    design, target = regression(30, 40)
    padded = np.vstack([design, np.zeros((20, 40))]), np.append(target, np.zeros(20))
    np.testing.assert_allclose(
        column_variances(design.reshape(30, 2, 20), target, 30),
        column_variances(padded[0].reshape(50, 2, 20), padded[1], 30),
    )


@pytest.mark.parametrize("columns", [6, 200])
def test_logistic_weights_equal_scikit_learn(columns):
    design, target = regression(80, columns)
    y, weights, variances = (target > 0.5).astype(int), np.tile([1, 0.5], 40), np.linspace(0.5, 0.01, columns)
    reference = (
        LogisticRegression(tol=1e-10).fit(design * variances**0.5, y, weights).coef_[0] * variances**0.5
    )
    np.testing.assert_allclose(logistic_weights(design, y, weights, variances), reference, atol=3e-3)


@pytest.mark.parametrize("columns", [5, 300])
def test_the_kernel_map_approximates_the_gaussian_kernel(columns, monkeypatch):
    monkeypatch.setattr(smooth, "WAVES", 4000)
    random = np.random.default_rng(0)
    scores = stats.zscore(random.normal(size=(60, 4)) @ random.normal(size=(4, columns)))
    relevance = random.uniform(1, 5, columns)
    features = KernelMap.fit(scores, relevance, 0).of(scores)
    exact = rbf_kernel(scores * np.sqrt(relevance / relevance.sum()), gamma=0.5)
    assert np.abs(features @ features.T - exact).mean() < 0.01


@pytest.mark.parametrize(
    "log_odds",
    [
        lambda X: 1.5 * X[:, 0] - X[:, 1],
        lambda X: 1.5 * X[:, 0] ** 2 - 2,
        lambda X: 2 * X[:, 0] * X[:, 1] + X[:, 0] + X[:, 1],
        lambda X: 4 * (X[:, 0] > 0.8) - 2,
    ],
    ids=["line", "U", "interaction", "step"],
)
def test_comes_near_the_true_risk_whatever_its_shape(log_odds):
    random = np.random.default_rng(0)
    X = random.normal(size=(2500, 10))
    truth = expit(log_odds(X))
    y = random.random(2500) < truth
    risks = classifier().fit(np.exp(X[:500]), y[:500]).predict_proba(np.exp(X[500:]))[:, 1]
    assert np.mean((risks - truth[500:]) ** 2) < 0.2 * truth.var()


def test_a_screened_table_keeps_its_signal_and_screening_leaks_nothing(monkeypatch):
    monkeypatch.setattr(smooth, "MOST_COLUMNS", 20)
    monkeypatch.setattr(smooth, "FEWEST_COLUMNS", 20)
    X, y = np.random.default_rng(0).normal(size=(120, 1000)), np.arange(120) % 2
    assert classifier().fit(X, y).predict_proba(X[:, ::-1])[:, 1].std() < 0.12
    X[:, 777] += 2 * y
    assert 777 in classifier().fit(X, y).learner_[-1].smooth_.columns


@pytest.mark.parametrize("key", ["auto", "forest"])
def test_which_tests_were_ordered_teaches_nothing(key):
    """Controls mostly lack a worthless test. A patient with an average result must not look safe for it."""
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = random.normal(size=(600, 2)) + np.outer(y, [1.2, 0])
    X[random.random(600) < np.where(y, 0.1, 0.7), 1] = np.nan
    probes = [[0.6, np.nan], [0.6, -1], [0.6, 1]]
    assert np.ptp(classifier(key).fit(X, y).predict_proba(probes)[:, 1]) < 0.2
    filled = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    assert np.ptp(classifier(key).fit(filled, y).predict_proba(probes)[:, 1]) > 0.35


def test_beats_its_peers_on_advanced_neoplasia(data_dir):
    table = pd.read_csv(data_dir / "tasks" / "baxter_advanced.csv.gz")
    y, scores = table.pop("outcome"), []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(table, y):
        risks = classifier().fit(table.iloc[train], y[train]).predict_proba(table.iloc[test])[:, 1]
        scores.append((roc_auc_score(y[test], risks), brier_score_loss(y[test], risks)))
    peers = pd.read_csv(data_dir / "peers.csv").query(
        "task == 'baxter_advanced' and 'sketch_of_auto' != peer"
    )
    auc, brier = np.mean(scores, axis=0)
    assert auc > peers["auc"].max()
    assert brier < peers["brier"].min()
