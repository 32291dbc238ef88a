"""What every tabular algorithm of the catalog promises. A new entry is tested here without being named."""

import dataclasses
import functools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline

from crc_core.catalog import ALGORITHMS, OPTIONS, TABULAR
from crc_core.equation import Equation
from crc_core.training import classifier

every_key = pytest.mark.parametrize("key", TABULAR)


@functools.cache
def wisconsin():
    """With gaps, a category column, a constant column and an empty one."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    random = np.random.default_rng(0)
    X = X.mask(random.random(X.shape) < 0.05)
    X = X.assign(clinic=pd.Categorical(random.choice(["a", "b", "c", None], len(X))), same=1.0, empty=np.nan)
    return train_test_split(X, y.to_numpy(), train_size=250, stratify=y, random_state=0)


@functools.cache
def fitted(key):
    X, _, y, _ = wisconsin()
    return classifier(key).fit(X, y)


def leaves(value):
    """Everything that a fitted object holds. Fails on what a model file could not store as plain data."""
    module = type(value).__module__
    if isinstance(value, np.ndarray | np.generic):
        assert value.dtype != object
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    elif isinstance(value, dict):
        assert all(isinstance(name, str) for name in value)
        yield from leaves(
            [item for name, item in value.items() if name not in ("feature_names_in_", "classes_")]
        )
    elif isinstance(value, Pipeline) or module.startswith(("crc_core.estimators.", "crc_core.training")):
        assert dataclasses.is_dataclass(value) or isinstance(value, BaseEstimator)
        yield from leaves(vars(value))
    elif isinstance(value, Equation):
        yield from leaves(vars(value))
    else:
        assert value is None or type(value) in (bool, int, float, str), type(value)


@every_key
def test_separates_the_wisconsin_tumours(key):
    _, X, _, y = wisconsin()
    assert roc_auc_score(y, fitted(key).predict_proba(X)[:, 1]) >= 0.9


@every_key
def test_risks_match_the_share_of_cases_among_new_patients(key):
    _, X, _, y = wisconsin()
    risks = fitted(key).predict_proba(X)[:, 1]
    assert abs(risks.mean() - y.mean()) < 0.05
    assert np.mean((risks - y) ** 2) < 0.1
    assert np.mean(risks[y == 1] >= fitted(key).threshold_) > 0.8


@every_key
def test_the_same_seed_gives_the_same_risks(key):
    X, new, y, _ = wisconsin()
    np.testing.assert_array_equal(classifier(key).fit(X, y).scores(new), fitted(key).scores(new))


@every_key
def test_a_patient_scores_the_same_alone_as_in_a_batch(key):
    X = wisconsin()[1]
    alone = [fitted(key).predict_proba(X.iloc[[row]])[0] for row in range(12)]
    batch = fitted(key).predict_proba(pd.concat([X] * 4))
    np.testing.assert_allclose(alone, batch[:12], atol=1e-6)
    np.testing.assert_allclose(alone, batch[3 * len(X) :][:12], atol=1e-6)


@every_key
def test_a_column_that_never_varied_sways_no_risk(key):
    X = wisconsin()[1]
    np.testing.assert_allclose(
        fitted(key).scores(X.assign(same=9.0, empty=-4.0)), fitted(key).scores(X), atol=1e-6
    )


@every_key
def test_state_is_plain_and_holds_nothing_per_patient_unless_the_catalog_says_so(key):
    rows = len(wisconsin()[0])
    held = list(leaves(fitted(key)))
    if not ALGORITHMS[key].keeps_rows:
        assert not any(rows in array.shape for array in held)


def trained_on_noise(key, patients, columns, repeats, grouped=True):
    """AUC on new noise, and the mean squared distance of its risks from the true one half.

    Both are medians of three cohorts, since a small one now and then holds a real chance pattern.
    """
    results = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        groups = np.repeat(np.arange(patients), repeats)
        X = random.normal(size=(patients, columns))[groups] + random.normal(0, 0.01, (len(groups), columns))
        y = random.permutation(np.arange(patients) % 2)[groups]
        model = classifier(key).fit(X, y, groups if grouped else None)
        risks = model.predict_proba(random.normal(size=(600, columns)))[:, 1]
        results.append((roc_auc_score(np.arange(600) % 2, risks), np.mean((risks - 0.5) ** 2)))
    return np.median(results, axis=0)


@every_key
@pytest.mark.parametrize("shape", [(120, 8, 1), (40, 200, 1), (50, 8, 3)], ids=["plain", "wide", "repeated"])
def test_shuffled_outcomes_give_chance_and_no_confidence(key, shape):
    """Any model is at chance on new noise. A leak into the held-out scores shows as confident risks."""
    auc, overconfidence = trained_on_noise(key, *shape)
    assert abs(auc - 0.5) < 0.06
    assert overconfidence < 0.025


def test_that_check_would_see_patients_on_both_sides_of_a_fold():
    assert trained_on_noise("auto", 50, 8, 3, grouped=False)[1] > 0.1


@pytest.mark.parametrize("option", [option for option in OPTIONS if option != "architecture-search"])
def test_options_keep_the_state_plain(option):
    X, new, y, truth = wisconsin()
    names = {"mean radius": "age", "mean texture": "wbc"}
    model = classifier(options=[option]).fit(X.rename(columns=names), y)
    assert not any(len(X) in array.shape for array in leaves(model))
    assert roc_auc_score(truth, model.scores(new.rename(columns=names))) > 0.95


def test_reading_the_catalog_imports_no_learning_library():
    code = "import sys, crc_core.catalog; sys.exit('sklearn' in sys.modules or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
