"""Algorithms measured on patients that they never saw."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crc_core import metrics
from crc_core.catalog import ALGORITHMS, DEFAULT, OPTIONS, available
from crc_core.cohort import Cohort
from crc_core.fusion import Fusion
from crc_core.notes import InputError, Progress
from crc_core.protocols import DEFAULT_PROTOCOL, VALIDATION_SHARES, Split, split
from crc_core.training import RiskClassifier
from crc_core.vocabulary import Variable
from crc_core.workers import run_tasks

FIT_ALONE = "fit_alone"
BASELINES = ("logistic", FIT_ALONE)
# Up to this many fitted folds are kept, for the held-out risks of training patients.
_FOLDS_KEPT = 10
# Each worker gets its own copy of the table, so a larger one stays in this process unless asked.
_MOST_CELLS_SHARED = 10_000_000


def label(key: str) -> str:
    return "FIT alone" if key == FIT_ALONE else ALGORITHMS[key].label


def used_variables(
    cohort: Cohort, classifiers: Sequence[RiskClassifier | Fusion | None]
) -> dict[str, Variable]:
    """What these classifiers read. Of a wide layer, that is a small part."""
    used = {name for fitted in classifiers if isinstance(fitted, Fusion) for name in fitted.columns}
    if not used:
        return cohort.variables
    return {
        column.variable.name: column.variable for column in cohort.columns if column.variable.name in used
    }


@dataclass(frozen=True)
class Study:
    """Everything besides the data and the algorithm that decides a result."""

    protocol: str = DEFAULT_PROTOCOL
    options: tuple[str, ...] = ()
    parameters: Mapping[str, Any] | None = None
    seed: int = 0

    def fit(self, key: str, cohort: Cohort, rows: np.ndarray) -> RiskClassifier | Fusion:
        assert cohort.outcome is not None
        if key == FIT_ALONE:
            classifier = RiskClassifier("logistic", random_state=self.seed)
        else:
            # A search of layers is for networks; beside them, the others run as they are.
            has_layers = any(p.endswith("architecture_search") for p in ALGORITHMS[key].build().get_params())
            options = tuple(o for o in self.options if has_layers or o != "architecture-search")
            share = VALIDATION_SHARES.get(self.protocol)
            classifier = RiskClassifier(key, options, share, self.parameters, self.seed)
        table, y = _inputs(key, cohort).iloc[rows], cohort.outcome.values[rows].astype(int)
        patients, variables = cohort.patient_ids.iloc[rows].to_numpy(), _variables(key, cohort)
        if key != FIT_ALONE and any(variable.layer for variable in variables.values()):
            return Fusion.fit(classifier, table, y, patients, variables)
        return classifier.fit(table, y, patients, variables)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """One algorithm's results per patient. `risks` and `thresholds` have a row for each repeat.

    A patient with several rows has their mean risk, and is a case if any row is. `rows` gives the position
    in the cohort of each patient's first row.
    """

    rows: np.ndarray
    outcomes: np.ndarray
    risks: np.ndarray
    thresholds: np.ndarray


@dataclass(frozen=True, eq=False)
class Fold:
    """One algorithm on one split: the `risks` of the rows `split.test`, at the training `prevalence`."""

    split: Split
    risks: np.ndarray
    threshold: float
    prevalence: float
    fit_seconds: float
    score_seconds: float
    history: Mapping[str, np.ndarray] | None
    classifier: RiskClassifier | Fusion | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The folds of each algorithm that finished, and the reason for each that did not."""

    cohort: Cohort = field(repr=False)
    study: Study
    algorithms: tuple[str, ...]
    folds: Mapping[str, Sequence[Fold]] = field(repr=False)
    failures: Mapping[str, str]

    @property
    def predictions(self) -> pd.DataFrame:
        """Every held-out prediction: algorithm, repeat, split, row, patient_id, outcome, risk, threshold."""
        return pd.concat([self._predictions(key) for key in self.folds], ignore_index=True)

    def held_out(self, key: str) -> HeldOut:
        patients = self._predictions(key).groupby(["repeat", "patient_id"])
        table = patients.agg({"row": "min", "outcome": "max", "risk": "mean", "threshold": "first"})
        table = table.sort_values(["repeat", "row"])
        rows, outcomes, risks, thresholds = (
            table[name].to_numpy().reshape(self.folds[key][-1].split.repeat + 1, -1) for name in table
        )
        return HeldOut(rows[0], outcomes[0], risks, thresholds)

    def summary(self, threshold: float | None = None) -> pd.DataFrame:
        """A row per algorithm. `threshold` replaces the ones chosen inside the training folds."""
        rows: list[dict[str, Any]] = []
        for key in self.algorithms:
            if key in self.failures:
                rows.append({"algorithm": key, "error": self.failures[key]})
            elif key in self.folds:
                held = self.held_out(key)
                cut = held.thresholds if threshold is None else threshold
                row = {"algorithm": key, **metrics.summarise(held.outcomes, held.risks, cut), "error": ""}
                fit = sum(fold.fit_seconds for fold in self.folds[key])
                score = sum(fold.score_seconds for fold in self.folds[key])
                rows.append(row | {"seconds": fit + score, "fit_seconds": fit, "score_seconds": score})
        table = pd.DataFrame(
            rows,
            columns=[*metrics.COLUMNS, *metrics.INTERVAL_COLUMNS, "fit_seconds", "score_seconds", "error"],
        )
        return table.astype(dict.fromkeys(metrics.Confusion._fields, "Int64")) if self.failures else table

    def _predictions(self, key: str) -> pd.DataFrame:
        assert self.cohort.outcome is not None
        folds = self.folds[key]
        sizes = [len(fold.risks) for fold in folds]
        rows = np.concatenate([fold.split.test for fold in folds])
        return pd.DataFrame(
            {
                "algorithm": key,
                "repeat": np.repeat([fold.split.repeat for fold in folds], sizes),
                "split": np.repeat(np.arange(len(folds)), sizes),
                "row": rows,
                "patient_id": self.cohort.patient_ids.array[rows],
                "outcome": self.cohort.outcome.values[rows].astype(int),
                "risk": np.concatenate([fold.risks for fold in folds]),
                "threshold": np.repeat([fold.threshold for fold in folds], sizes),
            }
        )


def evaluate(
    cohort: Cohort,
    algorithms: str | Sequence[str] | None = None,
    *,
    protocol: str = DEFAULT_PROTOCOL,
    options: str | Sequence[str] = (),
    parameters: Mapping[str, Any] | None = None,
    baselines: bool | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress | None = None,
    on_result: Callable[[Evaluation], None] | None = None,
) -> Evaluation:
    """Fit each algorithm on the training part of every split, and score the rest.

    `algorithms` takes keys, or "all". `baselines` adds logistic regression and, where the sheet has it, FIT
    alone; it is on when no algorithm is named. `on_result` gets the evaluation so far as each one finishes.
    `jobs` is the number of cores to use; `scheduler` is the address of a Dask cluster to use instead.
    """
    keys = _keys(cohort, algorithms, algorithms is None if baselines is None else baselines)
    study = Study(protocol, _known(options, OPTIONS, "option"), parameters, seed)
    if not 0 <= seed < 2**32:
        raise InputError(f"The seed must lie between 0 and {2**32 - 1}, not {seed}.")
    splits = split(cohort, protocol, seed)
    if not cohort.variables:
        raise InputError("No column is left to learn from. Add some exam results, or include a left-out one.")

    if jobs is None and cohort.values.size > _MOST_CELLS_SHARED:
        jobs = 1
    keep = len(splits) <= _FOLDS_KEPT
    tasks = [partial(_run, study, key, part, keep) for key in keys for part in splits]
    # Workers need only the records, not the observations that they came from.
    results = run_tasks(tasks, cohort.strip_history(), jobs, scheduler)
    folds: dict[str, list[Fold]] = {}
    failures: dict[str, str] = {}
    finished: list[Fold] = []
    for done, result in enumerate(results, start=1):
        key = keys[(done - 1) // len(splits)]
        if isinstance(result, str):
            failures.setdefault(key, result)
        else:
            finished.append(result)
        if on_progress:
            on_progress(done, len(keys) * len(splits), label(key))
        if done % len(splits) == 0:
            if key not in failures:
                folds[key] = finished
            finished = []
            if on_result and folds:
                on_result(Evaluation(cohort, study, keys, dict(folds), dict(failures)))
    if not folds:
        raise InputError(" ".join(dict.fromkeys(failures.values())))
    return Evaluation(cohort, study, keys, folds, failures)


def _keys(cohort: Cohort, algorithms: str | Sequence[str] | None, baselines: bool) -> tuple[str, ...]:
    if algorithms in ("all", ["all"]):
        algorithms = available(cohort)
    keys = _known(algorithms or DEFAULT, ALGORITHMS, "algorithm")
    if unheard := [key for key in keys if key not in available(cohort)]:
        raise InputError(f"{unheard[0]} needs recordings. Add them with --layer voice=FOLDER.")
    if not baselines:
        return keys
    fit = cohort.column_for("fit")
    has_fit = fit is not None and fit.role == "feature" and fit.variable.kind == "number"
    return tuple(dict.fromkeys([*keys, *(key for key in BASELINES if has_fit or key != FIT_ALONE)]))


def _known(keys: str | Sequence[str], table: Mapping[str, Any], kind: str) -> tuple[str, ...]:
    unique = tuple(dict.fromkeys([keys] if isinstance(keys, str) else keys))
    for key in unique:
        if key not in table:
            raise InputError(f'There is no {kind} "{key}". Choose from: {", ".join(table)}.')
    return unique


def _recordings(cohort: Cohort) -> dict[str, Variable]:
    return {column.variable.name: column.variable for column in cohort.columns if column.role == "recording"}


def _variables(key: str, cohort: Cohort) -> dict[str, Variable]:
    return _recordings(cohort) if key in ALGORITHMS and ALGORITHMS[key].needs_recordings else cohort.variables


def _inputs(key: str, cohort: Cohort) -> pd.DataFrame:
    if key != FIT_ALONE:
        return cohort.values[list(_variables(key, cohort))]
    fit = cohort.column_for("fit")
    assert fit is not None
    return np.log1p(cohort.values[[fit.variable.name]].clip(lower=0))


def _run(study: Study, key: str, part: Split, keep: bool, cohort: Cohort) -> Fold | str:
    """A fold, or why there is none: one algorithm's failure must not lose the others' results."""
    try:
        if key in ALGORITHMS:
            ALGORITHMS[key].build()  # imports its libraries before the clock starts
        start = time.perf_counter()
        classifier = study.fit(key, cohort, part.train)
        fitted = time.perf_counter()
        risks = classifier.predict_proba(_inputs(key, cohort).iloc[part.test])[:, 1]
        seconds = fitted - start, time.perf_counter() - fitted
    except InputError as error:
        return str(error)
    except MemoryError:
        return f"{label(key)} ran out of memory on this table."
    except Exception as error:
        # The error's own text may quote a patient's values.
        return f"{label(key)} failed on this table ({type(error).__name__})."
    if not np.isfinite(risks).all():
        return f"{label(key)} gave no usable risks on this table."
    prevalence, kept = classifier.equation_.prevalence, classifier if keep else None
    return Fold(part, risks, classifier.threshold_, prevalence, *seconds, classifier.history_, kept)
