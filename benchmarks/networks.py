"""ECP and NMF beside the same work done with scikit-learn's parts: `python -m benchmarks.networks`.

Both sides run on one thread and are timed in CPU seconds. With CRC_DATA_DIR set, a real table is added.
"""

import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import decomposition
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import crc_core as crc
from crc_core.estimators.nmf import NMF
from crc_core.protocols import split
from scripts.make_samples import exam_reports


def tables() -> Iterator[tuple[str, pd.DataFrame]]:
    """Each has 1,000 rows, 50 features and `outcome`."""
    X, y = make_classification(
        1000, 50, n_informative=10, n_redundant=15, weights=[0.75], flip_y=0.05, random_state=7
    )
    yield "synthetic", pd.DataFrame(X).add_prefix("item_").assign(outcome=y)
    reports = crc.read_cohort(exam_reports(1000, 0.25, seed=5), outcome="Diagnosis")
    items = pd.get_dummies(reports.features, drop_first=True, dtype=float).to_numpy()
    yield "exam reports", pd.DataFrame(items).add_prefix("item_").assign(outcome=reports.table()["outcome"])
    if folder := os.environ.get("CRC_DATA_DIR"):
        table = pd.read_csv(Path(folder) / "tasks" / "nhanes_history.csv.gz").sample(frac=1, random_state=0)
        table = table.sort_values("outcome", ascending=False, kind="stable").head(1000)
        # Neutral headers, so that both sides get the same columns and values.
        yield (
            "NHANES",
            pd.DataFrame(table.drop(columns="outcome").to_numpy())
            .add_prefix("item_")
            .assign(outcome=table["outcome"].to_numpy()),
        )


def timed(work: Callable[..., Any], *arguments: Any, **settings: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = work(*arguments, **settings)
    return time.process_time() - start, result


def plain_ecp(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Scores for `new`. It does less than CRC Risk's ECP: no inner folds, no calibration, no threshold."""
    front = make_pipeline(
        SimpleImputer(strategy="median"),
        MinMaxScaler(clip=True),
        decomposition.NMF(min(14, X.shape[1]), init="nndsvda", random_state=0),
        MinMaxScaler(clip=True),
    )
    inputs = front.fit_transform(X)
    machines = make_pipeline(BernoulliRBM(10, random_state=0), BernoulliRBM(4, random_state=0)).fit(inputs)
    # At the default rate of 0.001 this network stops before it has learnt anything.
    network = MLPClassifier((10, 4), activation="logistic", learning_rate_init=0.03, random_state=0)
    network.partial_fit(inputs, y, classes=[0, 1])
    for layer, (_, machine) in enumerate(machines.steps):
        network.coefs_[layer][:] = machine.components_.T
        network.intercepts_[layer][:] = machine.intercept_hidden_
    network.set_params(warm_start=True).fit(inputs, y)

    def top(values: np.ndarray) -> np.ndarray:
        for matrix, bias in zip(network.coefs_[:2], network.intercepts_[:2], strict=True):
            values = expit(values @ matrix + bias)
        return values

    svm = make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced")).fit(top(inputs), y)
    return svm.decision_function(top(front.transform(new)))


def compare_ecp(table: pd.DataFrame) -> str:
    cohort = crc.read_cohort(table, outcome="outcome", positive="1")
    X, y = cohort.features.to_numpy(), table["outcome"].to_numpy()
    parts = split(cohort, "repeated", 0)
    crc.classifier("ecp").fit(X, y)  # imports torch before the clock starts
    seconds, evaluation = timed(crc.evaluate, cohort, ["ecp"], protocol="repeated", jobs=1)
    plain_seconds, plain = timed(lambda: [plain_ecp(X[p.train], y[p.train], X[p.test]) for p in parts])
    auc, plain_auc = (
        np.mean([roc_auc_score(y[part.test], scores) for part, scores in zip(parts, side, strict=True)])
        for side in ([fold.risks for fold in evaluation.folds["ecp"]], plain)
    )
    return (
        f"ECP, {len(parts)} splits: {seconds:.1f} s against {plain_seconds:.1f} s, "
        f"{plain_seconds / seconds:.1f} times as fast; mean AUC {auc:.3f} against {plain_auc:.3f}"
    )


def compare_nmf(table: pd.DataFrame) -> str:
    X = make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler(clip=True)).fit_transform(
        table.drop(columns="outcome")
    )

    def sweep(kind: type) -> np.ndarray:
        return np.array([kind(k, random_state=0).fit(X).reconstruction_err_ for k in range(1, 51)])

    (seconds, errors), (plain_seconds, plain) = timed(sweep, NMF), timed(sweep, decomposition.NMF)
    return (
        f"NMF, k = 1 to 50: {seconds:.1f} s against {plain_seconds:.1f} s, "
        f"{plain_seconds / seconds:.1f} times as fast; summed error {errors.sum() / plain.sum():.3f} of "
        f"scikit-learn's, higher at {(errors > plain * (1 + 1e-6)).sum()} of 50 values of k, "
        f"by at most {max((errors / plain).max() - 1, 0):.1%}"
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, table in tables():
            print(f"{name}: {compare_nmf(table)}", flush=True)
            print(f"{name}: {compare_ecp(table)}", flush=True)
