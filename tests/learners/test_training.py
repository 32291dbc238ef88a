import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from crc_core import training
from crc_core.catalog import ALGORITHMS, Algorithm
from crc_core.estimators.binary import BinaryClassifier
from crc_core.estimators.calibration import calibrate, sensitive_threshold
from crc_core.notes import InputError
from crc_core.training import classifier


@pytest.fixture
def clinic():
    random = np.random.default_rng(0)
    y = (np.arange(200) % 4 == 0).astype(int)
    table = pd.DataFrame(
        {
            "age": random.normal(58 + 8 * y, 8).round(),
            "sex": pd.Categorical(random.choice(["male", "female"], 200, p=[0.6, 0.4])),
            "hemoglobin": random.normal(140 - 20 * y, 12),
            "alcohol": random.exponential(10, 200) * random.integers(2, size=200),
            "smoker": random.integers(2, size=200).astype(float),
        }
    )
    return table, y


@pytest.fixture
def seen(monkeypatch):
    """Adds the algorithm "spy", and lists what each of its fits was given and then asked to score."""
    calls = []

    class Spy(BinaryClassifier):
        def fit(self, X, y, groups=None):
            self._training_data(X, y)
            calls.append({"X": X, "y": y, "groups": groups})
            return self

        def _score(self, X):
            calls[-1]["scored"] = X
            return X[:, 0]

    monkeypatch.setitem(ALGORITHMS, "spy", Algorithm("spy", "Spy", Spy, ""))
    return calls


@given(
    st.lists(st.tuples(st.integers(-20, 20), st.integers(0, 1)), max_size=40), st.sampled_from([1e-6, 1, 1e6])
)
def test_calibration_is_finite_and_never_turns_the_ranking_round(rows, unit):
    scores, y = np.array([(0, 0), (0, 1), *rows]).T
    equation = calibrate(scores * unit, y, np.ones(len(y)))
    assert equation.coefficients[1] > 0
    assert np.isfinite(equation.standard_errors(scores * unit)).all()
    assert np.abs(equation.logits(scores * unit)).max() < 200


def test_calibration_is_logistic_regression_on_a_large_sample():
    random = np.random.default_rng(0)
    scores = random.normal(3, 2, 20_000)
    y = (random.random(20_000) < expit(scores - 4)).astype(int)
    reference = LogisticRegression(alpha=0).fit(scores[:, None], y)
    expected = [reference.intercept_[0], reference.coef_[0, 0]]
    np.testing.assert_allclose(calibrate(scores, y, np.ones(20_000)).coefficients, expected, rtol=5e-3)


def test_repeating_rows_does_not_narrow_the_interval(clinic):
    table, y = clinic
    once = classifier("lda").fit(table, y)
    rows = np.repeat(np.arange(200), 4)
    repeated = classifier("lda").fit(table.iloc[rows], y[rows], groups=rows)
    errors = [np.median(model.equation_.standard_errors(model.scores(table))) for model in (once, repeated)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


@pytest.mark.parametrize(("cases", "rank"), [(5, 0), (18, 0), (19, 1), (99, 9)])
def test_the_threshold_leaves_one_new_case_in_ten_below_it(cases, rank):
    equation = calibrate(np.arange(4.0), np.array([0, 0, 1, 1]), np.ones(4))
    scores = np.arange(cases) / cases
    risks = expit(equation.logits(scores))
    assert (risks < sensitive_threshold(equation, scores[::-1], np.ones(cases))).sum() == rank


@pytest.mark.parametrize(("key", "effect"), [("auto", 0.4), ("auto", 1.2), ("logistic", 0.7)])
def test_intervals_and_the_threshold_hold_for_new_patients(key, effect):
    """The interval claims the rate of cases among new patients with about the same score."""
    random, covered, sensitivity = np.random.default_rng(0), [], []
    for _ in range(40):
        X = random.normal(size=(2150, 6))
        truth = expit(effect * X[:, :3].sum(axis=1) - 1)
        model = classifier(key).fit(X[:150], random.random(150) < truth[:150])
        scores, truth = model.scores(X[150:]), truth[150:]
        logits, errors = model.equation_.logits(scores), model.equation_.standard_errors(scores)
        sensitivity.append(np.average(expit(logits) >= model.threshold_, weights=truth))
        for alike in np.array_split(np.argsort(scores), 20):
            middle = alike[len(alike) // 2]
            low, high = expit(logits[middle] + np.array([-1.96, 1.96]) * errors[middle])
            covered.append(low <= truth[alike].mean() <= high)
    assert 0.9 <= np.mean(covered) < 0.999
    assert 0.88 <= np.mean(sensitivity) <= 0.95


def test_a_gap_or_unknown_category_scores_as_the_fill_value(clinic):
    table, y = clinic
    model = classifier().fit(table, y)
    assert model.categories_ == {"sex": ["male", "female"]}
    assert model.fill_values_["hemoglobin"] == table["hemoglobin"].quantile(0.5, interpolation="lower")
    blank = dict.fromkeys(table, np.nan)
    scores = model.scores(pd.DataFrame([model.fill_values_, blank, blank | {"sex": "other"}]))
    np.testing.assert_allclose(scores, scores[0])


def test_the_callers_table_is_not_changed():
    X = np.random.default_rng(0).normal(size=(40, 2))
    X[0, 0] = np.nan
    classifier("lda").fit(X, np.arange(40) % 2).scores(X)
    assert np.isnan(X[0, 0])


def test_oversampled_copies_stay_with_their_patient(clinic, seen):
    y = clinic[1]
    patients = np.arange(200) // 8 * 4 + np.arange(200) % 4
    model = classifier("spy", options=["oversample"]).fit(patients[:, None], y, groups=patients)
    assert len(seen) == 6
    for call in seen[:-1]:
        assert call["y"].mean() == pytest.approx(0.5, abs=0.02)
        assert not set(call["X"][:, 0]) & set(call["scored"][:, 0])
    assert model.predict_proba(patients[:, None])[:, 1].mean() == pytest.approx(0.25, abs=0.01)


def test_selection_never_sees_the_rows_that_it_is_scored_on(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(80, 400)), np.arange(80) % 2
    sizes, select = [], training.select_by_consensus
    monkeypatch.setattr(
        training, "select_by_consensus", lambda *given: sizes.append(len(given[1])) or select(*given)
    )
    model = classifier("lda", options=["two-of-three"]).fit(X, y)
    assert sizes == [64] * 5 + [80]
    assert model.predict_proba(X[:, ::-1])[:, 1].std() < 0.15


def test_selection_keeps_the_real_predictors(clinic):
    assert classifier("lda", options=["two-of-three"]).fit(*clinic).selected_.tolist() == [0, 2]


def test_derived_inputs(clinic, seen):
    table, y = clinic
    classifier("spy", options=["derived-inputs"]).fit(table, y)
    expected = [table["age"] > 60, table["alcohol"] > 15, (table["alcohol"] > 0) & (table["smoker"] == 1)]
    np.testing.assert_array_equal(seen[-1]["X"][:, 5:], np.column_stack(expected))


@pytest.mark.parametrize("sexes", [["male", "female"], ["male"], ["female"]])
def test_out_of_range_goes_by_each_patients_sex(clinic, seen, sexes):
    table, y = clinic
    table["sex"] = np.resize(sexes * 2 + sexes[:1], 200)
    classifier("spy", options=["out-of-range"]).fit(table, y)
    inside = np.where(
        table["sex"] == "male", table["hemoglobin"].between(130, 180), table["hemoglobin"].between(120, 160)
    )
    np.testing.assert_array_equal(seen[-1]["X"][:, 2], ~inside)
    np.testing.assert_array_equal(seen[-1]["X"][:, 0], table["age"])


def test_em_imputation_fills_from_the_other_results(clinic, seen):
    table, y = clinic
    table["hematocrit"] = 0.3 * table["hemoglobin"]
    classifier("spy", options=["em-imputation"]).fit(table.assign(hematocrit=table["hematocrit"][20:]), y)
    assert np.corrcoef(seen[-1]["X"][:20, 5], table["hematocrit"][:20])[0, 1] > 0.98


def test_parameters_and_the_seed_reach_the_steps(clinic):
    forest = classifier("forest", parameters={"n_trees": 7}, random_state=3).fit(*clinic).learner_[-1]
    assert (len(forest.trees_.roots), forest.random_state) == (7, 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": "xgboost"}, 'no algorithm "xgboost"'),
        ({"options": ["smote"]}, 'no option "smote"'),
        ({"parameters": {"depth": 2}}, 'called "depth"'),
        ({"options": ["architecture-search"]}, "no layers to search"),
        ({"options": ["derived-inputs"]}, "needs age"),
        ({"options": ["out-of-range"]}, "needs results with a reference range"),
    ],
)
def test_what_cannot_be_done_is_said_plainly(settings, message):
    with pytest.raises(InputError, match=message):
        classifier(**settings).fit(np.eye(20), np.arange(20) % 2)
