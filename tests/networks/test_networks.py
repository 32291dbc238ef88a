import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from crc_core import InputError, classifier
from crc_core.catalog import ALGORITHMS, neural
from crc_core.equation import expit
from crc_core.estimators.binary import balanced_weights
from crc_core.estimators.folds import patient_folds
from crc_core.estimators.neural import backpropagation, marquardt, stack

KEYS = [entry.key for entry in neural.ENTRIES]


def network(key, **parameters):
    return ALGORITHMS[key].build()[-1].set_params(**parameters)


def patients(rows=200, columns=8, intercept=-1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    return X, (rng.random(rows) < expit(intercept + 2 * X[:, 0] - X[:, -1])).astype(int)


@pytest.mark.parametrize("key", ["ecp", "dbn_elm", "mlp_lm", "dnn", "cnn", "inception", "rnn", "recursive"])
def test_the_bare_network_passes_scikit_learns_checks(key, monkeypatch):
    monkeypatch.setattr(backpropagation, "EPOCHS", 15)
    monkeypatch.setattr(marquardt, "EPOCHS", 5)
    check_estimator(network(key), on_skip=None)


@pytest.mark.parametrize("key", KEYS)
def test_a_held_out_score_does_not_depend_on_its_own_folds_outcomes(key, monkeypatch):
    """All that the members share is the epoch at which they stop, so that is fixed here."""

    def fourth_epoch(epochs, *_, **__):
        return [weights for _, (weights, _) in zip(range(4), epochs, strict=False)][-1], {}

    for module in ("backpropagation", "genetic", "marquardt"):
        monkeypatch.setattr(f"crc_core.estimators.neural.{module}.stop_early", fourth_epoch)
    X, y = patients()
    folds = patient_folds(y)
    scores = network(key).fit_held_out(X, y, folds)
    changed = network(key).fit_held_out(X, np.where(folds == 2, 1 - y, y), folds)
    np.testing.assert_array_equal(scores[folds == 2], changed[folds == 2])
    assert np.abs(scores - changed)[folds != 2].max() > 1e-3


@pytest.mark.parametrize("key", KEYS)
def test_held_out_scores_are_on_the_scale_of_new_patients_scores(key):
    (X, y), (new, _) = patients(500), patients(2000, seed=1)
    fitted = network(key)
    held_out, scores = fitted.fit_held_out(X, y, patient_folds(y)), fitted.decision_function(new)
    assert scores.std() == pytest.approx(held_out.std(), rel=0.2)
    assert abs(scores.mean() - held_out.mean()) < 0.2 * held_out.std()


@pytest.mark.parametrize("key", KEYS)
def test_learns_a_rare_outcome_from_many_rows(key):
    (X, y), (new, outcomes) = patients(4000, intercept=-6.5), patients(8000, intercept=-6.5, seed=1)
    assert y.mean() < 0.02
    best = roc_auc_score(outcomes, 2 * new[:, 0] - new[:, -1])
    assert roc_auc_score(outcomes, classifier(key).fit(X, y).scores(new)) > best - 0.05


@pytest.mark.parametrize("key", [key for key in KEYS if key not in ("dbn_elm", "we_dbn")])
def test_learns_an_interaction_that_no_linear_rule_can(key):
    X = np.random.default_rng(0).normal(size=(1000, 4))
    y = X[:, 0] * X[:, 2] > 0
    assert roc_auc_score(y[600:], classifier(key).fit(X[:600], y[:600]).scores(X[600:])) > 0.9


@pytest.mark.parametrize("key", KEYS)
def test_ignores_and_preserves_torchs_global_state(key):
    X, y = patients(columns=20)
    before, risks = torch.get_num_threads(), []
    try:
        for threads, mode in ((1, torch.enable_grad), (2, torch.inference_mode)):
            torch.set_num_threads(threads)
            state = torch.get_rng_state()
            with threadpool_limits(threads, "blas"), mode():
                risks.append(classifier(key).fit(X, y).predict_proba(X))
            assert torch.get_num_threads() == threads
            assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(*risks, rtol=0, atol=1e-9)


def test_a_fit_under_a_thread_limit_leaves_torch_its_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = torch.__config__.parallel_info()
        with threadpool_limits(1):
            classifier("dnn").fit(*patients())
        assert torch.__config__.parallel_info() == before
    finally:
        torch.set_num_threads(threads)


@pytest.mark.parametrize("columns", [6, 20])
def test_ecp_does_not_magnify_rounding_in_constant_or_repeated_columns(columns):
    X, y = patients(columns=3)
    X = np.column_stack([X, X[:, :1], np.ones((len(X), columns - 4))])
    fitted = classifier("ecp").fit(X, y)
    alone = [fitted.scores(row[None])[0] for row in X[:30]]
    np.testing.assert_allclose(alone, fitted.scores(X)[:30], rtol=0, atol=1e-9)
    assert roc_auc_score(y, fitted.scores(X)) > 0.8


def test_the_history_describes_the_kept_network_and_the_inner_folds():
    X, y = patients()
    fitted = network("dbn")
    held_out = fitted.fit_held_out(X, y, patient_folds(y))
    history = pd.DataFrame(fitted.history_)
    best = history.loc[history["validation_loss"].idxmin()]
    assert 0 < best["epoch"] == len(history) - 1 - backpropagation.PATIENCE
    for part, scores in (("training", fitted.decision_function(X)), ("validation", held_out)):
        weights = balanced_weights(y)
        assert best[f"{part}_loss"] == pytest.approx(log_loss(y, expit(scores), sample_weight=weights), 1e-5)
        assert best[f"{part}_accuracy"] == pytest.approx(np.average((scores > 0) == y, weights=weights), 1e-5)


def test_a_validation_share_is_held_back_from_the_kept_network():
    X, y = patients()
    held = stack.held_back(y, None, 0.25, 0)
    fitted = network("dnn", validation_share=0.25).fit(X, y)
    best, risks = fitted.history_["validation_loss"].argmin(), expit(fitted.decision_function(X))
    for part, rows in (("training", ~held), ("validation", held)):
        loss = log_loss(y[rows], risks[rows], sample_weight=balanced_weights(y[rows]))
        assert fitted.history_[f"{part}_loss"][best] == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("share", [0.125, 0.25, 0.4])
def test_whole_patients_are_held_back_in_the_share_asked_for(share):
    ids = np.repeat(np.arange(200), 3)
    y = (ids < 40).astype(int)
    held = stack.held_back(y, ids, share, 0)
    assert not set(ids[held]) & set(ids[~held])
    assert held[y == 1].mean() == held[y == 0].mean() == share


def test_too_few_cases_to_hold_back_are_refused():
    X, _ = patients(60)
    with pytest.raises(InputError, match="too few patients to hold some back"):
        classifier("dbn", validation_share=0.1).fit(X, np.arange(60) < 2)


def test_weight_evolution_refuses_a_very_wide_table():
    with pytest.raises(InputError, match="at most 5,000 inputs"):
        network("we_dbn").fit(*patients(20, 5001))


@pytest.mark.parametrize("key", ["ecp", "dbn_elm", "dbn_elm_bp", "dnn"])
def test_the_architecture_search_sets_the_layers_that_are_trained(key):
    (X, y), (new, outcomes) = patients(), patients(1000, seed=1)
    fitted = classifier(key, options=["architecture-search"]).fit(X, y)
    found = fitted.learner_[-1]
    assert found.layers_ != found.layers
    assert tuple(len(bias) for bias in found.weights_[1:-2:2]) == found.layers_
    assert roc_auc_score(outcomes, fitted.scores(new)) > 0.8


def test_reading_the_catalog_and_the_sweeps_imports_no_torch():
    code = "import sys, crc_core.catalog, crc_core.sweeps; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("key", "task", "least"), [("ecp", "baxter_cancer", 0.8), ("dbn_elm_bp", "tcga_coadread_late", 0.58)]
)
def test_reaches_its_auc_on_real_patients(data_dir, key, task, least, seed):
    X = pd.read_csv(data_dir / "tasks" / f"{task}.csv.gz")
    y = X.pop("outcome")
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    risks = cross_val_predict(classifier(key, random_state=seed), X, y, cv=folds, method="predict_proba")
    assert roc_auc_score(y, risks[:, 1]) >= least
