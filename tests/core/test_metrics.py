import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn import metrics as reference
from statsmodels.stats.proportion import proportion_confint

from crc_core import metrics
from crc_core.equation import Equation

results = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), min_size=4, max_size=60).filter(
    lambda rows: 2 <= sum(outcome for outcome, _ in rows) <= len(rows) - 2
)


@given(results, st.integers(0, 11))
def test_every_measure_equals_scikit_learns(rows, cut):
    y, risks = np.array(rows).T
    risks, flagged = risks / 10, risks >= cut
    row = metrics.summarise(y, risks, cut / 10)
    assert [row[cell] for cell in ("tn", "fp", "fn", "tp")] == list(
        reference.confusion_matrix(y, flagged).flat
    )
    expected = {
        "auc": reference.roc_auc_score(y, risks),
        "brier": reference.brier_score_loss(y, risks),
        "sensitivity": reference.recall_score(y, flagged),
        "fnr": 1 - reference.recall_score(y, flagged),
        "specificity": reference.recall_score(y, flagged, pos_label=0),
        "precision": reference.precision_score(y, flagged, zero_division=np.nan),
        "accuracy": reference.accuracy_score(y, flagged),
        "f1": reference.f1_score(y, flagged),
    }
    for name, value in expected.items():
        assert row[name] == pytest.approx(value, nan_ok=True)
        assert np.isnan(value) or 0 <= row[f"{name}_low"] <= row[name] <= row[f"{name}_high"] <= 1


def test_the_paired_interval_is_delongs_by_its_definition():
    rng = np.random.default_rng(0)
    y = np.arange(70) < 25
    first, second = (y + rng.normal(size=(2, 70))).round(1)
    wins = [np.sign(s[y, None] - s[~y]) / 2 + 0.5 for s in (first, second)]
    covariance = np.cov([w.mean(axis=1) for w in wins]) / 25 + np.cov([w.mean(axis=0) for w in wins]) / 45
    spread = np.sqrt([1, -1] @ covariance @ [1, -1])
    difference = wins[0].mean() - wins[1].mean()
    assert metrics.auc_difference(y, first, second) == pytest.approx(
        (difference, *norm.interval(0.95, difference, spread))
    )


@pytest.mark.parametrize(("cases", "controls", "truth"), [(12, 40, 0.75), (30, 300, 0.92), (100, 100, 0.6)])
def test_the_auc_interval_covers_the_truth(cases, controls, truth):
    rng, y = np.random.default_rng(1), np.arange(cases + controls) < cases
    shift = np.sqrt(2) * norm.ppf(truth)
    intervals = np.array([metrics.auc(y, rng.normal(size=len(y)) + shift * y) for _ in range(1000)])
    assert 0.925 <= np.mean((intervals[:, 1] <= truth) & (truth <= intervals[:, 2])) <= 0.98


def test_perfect_separation_is_not_certainty():
    value, low, high = metrics.auc(np.arange(30) < 10, -np.arange(30))
    assert (value, high) == (1, 1) and low < 0.9


def test_repeats_are_averaged_and_never_act_as_an_ensemble():
    rng, y = np.random.default_rng(2), np.arange(200) % 2
    repeats = y + rng.normal(size=(10, 200)) * 2
    assert metrics.auc(y, repeats).value == pytest.approx(
        np.mean([reference.roc_auc_score(y, r) for r in repeats])
    )
    assert sum(metrics.confusion(y, repeats > 0.5)) == 200


def test_rate_intervals_are_jeffreys():
    rates = metrics.rates(metrics.Confusion(tp=45, fp=30, fn=5, tn=120))
    for name, (hits, total) in {
        "sensitivity": (45, 50),
        "specificity": (120, 150),
        "precision": (45, 75),
    }.items():
        assert rates[name][1:] == pytest.approx(proportion_confint(hits, total, method="jeffreys"), abs=0.006)


@given(st.integers(0, 1000))
def test_the_equation_and_the_slope_equal_statsmodels(seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(150, 2))
    y = (rng.random(150) < expit(terms @ [1, -0.5] - 1)).astype(int)
    ours, theirs = Equation.fit(terms, y), sm.Logit(y, sm.add_constant(terms)).fit(disp=0)
    np.testing.assert_allclose(ours.coefficients, theirs.params, atol=1e-7)
    np.testing.assert_allclose(ours.covariance, theirs.cov_params(), atol=1e-7)
    risks = expit(2 * terms[:, 0])
    slope = sm.Logit(y, sm.add_constant(logit(risks))).fit(disp=0)
    assert metrics.calibration_slope(y, risks) == pytest.approx(
        (slope.params[1], *slope.conf_int()[1]), abs=1e-5
    )


def test_the_observed_over_expected_interval_covers_the_truth():
    rng = np.random.default_rng(3)
    risks = rng.uniform(0, 0.2, 400)
    intervals = np.array(
        [metrics.observed_over_expected(rng.random(400) < 1.5 * risks, risks) for _ in range(600)]
    )
    assert 0.93 <= np.mean((intervals[:, 1] <= 1.5) & (intervals[:, 2] >= 1.5)) <= 0.985
