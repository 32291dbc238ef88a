import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from crc_core.estimators.encoding import Encoder
from crc_core.estimators.folds import patient_folds
from crc_core.estimators.imputation import EMImputer
from crc_core.estimators.scaling import LogSkewed, Rank

NUMBERS = st.lists(st.integers(-50, 50).map(float), min_size=1, max_size=48)


@given(NUMBERS)
def test_rank_gives_the_middle_ranks_of_a_short_column(column):
    ranks = Rank().fit_transform(np.array(column)[:, None]).ravel()
    np.testing.assert_allclose(ranks, (stats.rankdata(column) - 0.5) / len(column))


def test_rank_is_close_on_a_long_column_and_ignores_gaps():
    column = np.random.default_rng(0).lognormal(0, 2, (2000, 1))
    ranks = Rank().fit(np.vstack([column, np.full((900, 1), np.nan)])).transform(column).ravel()
    np.testing.assert_allclose(ranks, stats.rankdata(column) / 2000, atol=0.012)


def test_rank_still_sees_a_rare_finding():
    finding = (np.arange(1000) < 4)[:, None]
    absent, present = Rank().fit(finding).transform([[0], [1]]).ravel()
    assert present - absent == pytest.approx(0.5)


def test_only_a_long_tail_is_logged_and_the_unit_does_not_matter():
    random = np.random.default_rng(0)
    values = np.column_stack([random.lognormal(0, 2, 500), random.normal(100, 5, 500)])
    logged = LogSkewed().fit_transform(values)
    assert stats.skew(logged[:, 0]) < 1
    np.testing.assert_array_equal(logged[:, 1], values[:, 1])
    np.testing.assert_allclose(LogSkewed().fit_transform(values * 5)[:, 0], logged[:, 0])


def test_categories_are_matched_by_value_and_rare_ones_count_as_gaps():
    table = pd.DataFrame({"snp": ["AA"] * 3 + ["AG"] * 5 + ["GG"] * 4 + ["TT"] * 3})
    encoder = Encoder().fit(table, groups=[*range(12), 12, 12, 13])
    assert encoder.categories_ == [["AG", "GG", "AA"]]
    new = pd.DataFrame({"snp": pd.Categorical(["GG", "TT", "CC", None], ["TT", "GG", "CC"])})
    np.testing.assert_array_equal(encoder.transform(new), [[0, 1, 0], *[[np.nan] * 3] * 3])


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 3)), min_size=4, max_size=60), st.integers(0, 9))
def test_folds_keep_patients_whole_and_share_out_the_cases(patients, seed):
    cases, repeats = np.array([(0, 1), (0, 1), (1, 1), (1, 1), *patients]).T
    groups = np.repeat(np.arange(len(cases)), repeats)
    table = pd.DataFrame(
        {"fold": patient_folds(cases[groups], groups, seed), "patient": groups}
    ).drop_duplicates()
    assert table["patient"].is_unique
    assert np.ptp(np.bincount(table["fold"], cases, minlength=5)) <= 1


def test_em_finds_the_maximum_likelihood_estimate():
    random = np.random.default_rng(0)
    values = random.multivariate_normal([5, -2], [[4, 2.4], [2.4, 2]], 300)
    values[values[:, 0] > 5.5, 1] = np.nan
    values[:30, 0] = np.where(np.isnan(values[:30, 1]), values[:30, 0], np.nan)
    both = ~np.isnan(values).any(axis=1)

    def unpack(theta):
        root = np.array([[theta[2], 0], theta[3:]])
        return theta[:2], root @ root.T

    def loss(theta):
        mean, covariance = unpack(theta)
        alone = stats.norm(mean, np.diag(covariance) ** 0.5).logpdf(values[~both])
        return -stats.multivariate_normal(mean, covariance).logpdf(values[both]).sum() - np.nansum(alone)

    mean, covariance = unpack(optimize.minimize(loss, [5, -2, 2, 1, 1]).x)
    imputer = EMImputer(prior_rows=0, max_iter=500, tol=1e-7).fit(values)
    expected = mean[1] + covariance[0, 1] / covariance[0, 0] * (6 - mean[0])
    np.testing.assert_allclose(imputer.mean_, mean, atol=1e-3)
    np.testing.assert_allclose(imputer.transform([[6, np.nan]]), [[6, expected]], atol=1e-3)


@pytest.mark.parametrize("columns", [20, 400])
def test_em_recovers_correlated_values_of_new_patients(columns):
    random = np.random.default_rng(0)
    truth = random.normal(size=(200, 3)) @ random.normal(size=(3, columns)) + random.normal(
        0, 0.3, (200, columns)
    )
    gaps = random.random(truth.shape) < 0.2
    values = np.where(gaps, np.nan, truth)
    filled = EMImputer().fit(values[:150]).transform(values)
    assert np.mean((filled - truth)[150:][gaps[150:]] ** 2) < 0.1 * truth.var()
    np.testing.assert_array_equal(filled[~gaps], truth[~gaps])
