"""The algorithms' accuracy, speed and memory: `python -m benchmarks.algorithms PART`.

suite    `auto` beside default CatBoost on the ten public tasks
small    the same, with logistic regression and a forest, on clinic-sized parts of those tasks
seeds    `auto` on the ten tasks with other folds
results  every algorithm on the ten tasks
speed    every algorithm's fit beside one default CatBoost fit, at 1,000 rows and 50 columns
memory   the kernel methods' peak memory at 40,000 rows

The first four read the tasks from CRC_DATA_DIR. CatBoost comes with the `benchmarks` extra.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import crc_core as crc
from benchmarks.measuring import Cost, cost
from crc_core.catalog import TABULAR

Task = tuple[str, np.ndarray, np.ndarray]


def build(key: str) -> Any:
    if key != "catboost":
        return crc.classifier(key)
    from catboost import CatBoostClassifier

    return CatBoostClassifier(verbose=False, allow_writing_files=False)


def tasks() -> Iterator[Task]:
    paths = sorted(Path(os.environ.get("CRC_DATA_DIR", ""), "tasks").glob("*.csv.gz"))
    if not paths:
        sys.exit("Set CRC_DATA_DIR to the folder of public cohorts.")
    for path in paths:
        table = pd.read_csv(path)
        y = table.pop("outcome").to_numpy()
        yield path.name.removesuffix(".csv.gz"), table.to_numpy(dtype=float), y


def clinic_sized() -> Iterator[Task]:
    """At most 150 cases, 150 controls and 30 columns of each task, drawn at random."""
    random = np.random.default_rng(2024)
    for name, X, y in tasks():
        rows = np.concatenate([random.permutation(np.flatnonzero(y == outcome))[:150] for outcome in (0, 1)])
        yield name, X[np.ix_(rows, random.permutation(X.shape[1])[:30])], y[rows]


def synthetic(rows: int) -> tuple[np.ndarray, np.ndarray]:
    return make_classification(rows, 50, n_informative=10, weights=[0.75], flip_y=0.1, random_state=7)


def stopwatch() -> Callable[[], dict[str, float]]:
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda: {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


def cross_validate(keys: Iterable[str], among: Iterable[Task], seed: int = 0) -> pd.DataFrame:
    """For each task and algorithm, the mean AUC and Brier score of five folds, and the time for all five."""
    rows, keys = [], list(keys)
    for name, X, y in among:
        for key in keys:
            elapsed, scores = stopwatch(), []
            for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
                risks = build(key).fit(X[train], y[train]).predict_proba(X[test])[:, 1]
                scores.append((roc_auc_score(y[test], risks), brier_score_loss(y[test], risks)))
            auc, brier = np.mean(scores, axis=0)
            rows.append({"task": name, "algorithm": key, "auc": auc, "brier": brier, **elapsed()})
            print(*rows[-1].values(), file=sys.stderr, flush=True)
    return pd.DataFrame(rows)


def report(results: pd.DataFrame) -> None:
    for measure in ("auc", "brier", "seconds", "cpu_seconds"):
        table = results.pivot_table(measure, "algorithm", "task", sort=False)
        print(f"\n{measure}\n{table.assign(mean=table.mean(axis=1)).round(4).to_string()}")


def suite() -> None:
    results = cross_validate(["auto", "catboost"], tasks())
    report(results)
    totals = results.groupby("algorithm")[["seconds", "cpu_seconds"]].sum()
    print("\nauto's share of CatBoost's time")
    print((totals.loc["auto"] / totals.loc["catboost"]).round(3).to_string())


def small() -> None:
    report(cross_validate(["auto", "logistic", "forest", "catboost"], clinic_sized()))


def seeds() -> None:
    report(pd.concat(cross_validate(["auto"], tasks(), s).assign(algorithm=f"seed {s}") for s in (3, 4, 5)))


def results() -> None:
    report(cross_validate(TABULAR, tasks()))


def speed() -> None:
    X, y = synthetic(1000)
    times = {}
    for key in ("catboost", *TABULAR):
        # A first small fit pays for the imports.
        build(key).fit(X[:60, :5], y[:60])
        elapsed = stopwatch()
        build(key).fit(X, y)
        times[key] = elapsed()
    table = pd.DataFrame(times).T
    print(table.join((table / table.loc["catboost"]).add_suffix("_ratio")).round(2).to_string())


def peak_memory(key: str) -> Cost:
    """Of this whole process, while it fits and scores 40,000 rows."""
    X, y = synthetic(40_000)
    return cost(lambda: build(key).fit(X, y).predict_proba(X))


def memory() -> None:
    keys = [key for key in TABULAR if crc.ALGORITHMS[key].keeps_rows or key == "auto"]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print(pd.DataFrame(pool.map(peak_memory, keys), index=keys).round(2).to_string())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (suite, small, seeds, results, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
