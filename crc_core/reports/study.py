"""The study report: one self-contained page that holds no patient's row."""

import datetime
import platform
import shlex
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from crc_core.catalog import ALGORITHMS, OPTIONS
from crc_core.clinical.settings import SETTINGS
from crc_core.components import factorize
from crc_core.evaluation import FIT_ALONE, Evaluation
from crc_core.features import affordable_sample, rank_features
from crc_core.figures import comparison as figures
from crc_core.figures import features as feature_figures
from crc_core.figures import theme
from crc_core.protocols import describe, labelled_patients
from crc_core.reports import comparison
from crc_core.reports.html import render
from crc_core.study import breakdowns, checks, curves, description, verdict

_MOST_FEATURES = 80
_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "torch", "plotly")


@dataclass(frozen=True)
class Origin:
    """The SHA-256 of each of a cohort's files, by name, and the arguments that `read_cohort` was given."""

    digests: Mapping[str, str]
    reading: Mapping[str, Any]


def study_report(evaluation: Evaluation, origin: Origin, shortcuts: pd.DataFrame | None = None) -> str:
    """`shortcuts` is the table of `checks.shortcuts`, if that is at hand."""
    cohort, study = evaluation.cohort, evaluation.study
    assert cohort.outcome is not None
    shortcuts = checks.shortcuts(cohort, study.seed) if shortcuts is None else shortcuts
    results, names = comparison.finished(evaluation.summary()), comparison.labels(evaluation)
    flow = description.flow(cohort)
    prevalences = {"As in this cohort": flow["Cases"] / flow["Analysed"]}
    if cohort.outcome.is_cancer:
        prevalences = {setting.label: setting.prevalence for setting in SETTINGS.values()}
    differences, losses = verdict.differences(evaluation), curves.losses(evaluation)
    sample = affordable_sample(cohort.take(labelled_patients(cohort).index), study.seed)
    factors = factorize(sample, seed=study.seed)
    gaps = cohort.features.isna()
    return render(
        "study.html",
        evaluation=evaluation,
        cohort=cohort,
        origin=origin,
        names=names,
        date=datetime.date.today().isoformat(),
        verdict=verdict.verdict(evaluation),
        flow=flow,
        characteristics=description.characteristics(cohort, _MOST_FEATURES),
        most_features=_MOST_FEATURES,
        missing={
            "cells": gaps.to_numpy().mean(),
            "rows": gaps.any(axis=1).mean(),
            "features": gaps.any().sum(),
        },
        protocol=describe(study.protocol),
        algorithms=[ALGORITHMS[key] for key in evaluation.folds if key in ALGORITHMS],
        options=[OPTIONS[key] for key in study.options],
        sample_size=checks.sample_size(cohort).text,
        shortcuts=shortcuts,
        warnings=[note.text for note in checks.shortcut_notes(shortcuts)],
        measures=comparison.measures(results),
        subgroups=comparison.by_subgroup(breakdowns.subgroups(evaluation)),
        workloads={
            f"{name} ({100 * share:.3g} %)": comparison.by_thousand(
                breakdowns.per_thousand(results, share), cohort.outcome.is_cancer
            )
            for name, share in prevalences.items()
        },
        matrices={
            names[row["algorithm"]]: _embed(figures.confusion_matrix(row)) for _, row in results.iterrows()
        },
        plots={title: _embed(plot) for title, plot in _plots(evaluation, differences, losses).items()},
        described=len(sample),
        h_matrix=_embed(feature_figures.h_matrix(factors.h, factors.labels)),
        relief=_embed(
            feature_figures.weights(rank_features(sample, resamples=20, seed=study.seed), "Relief weight")
        ),
        versions={"Python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}},
        command=command(evaluation, origin),
        plotly=Markup(get_plotlyjs()),
    )


def command(evaluation: Evaluation, origin: Origin) -> str:
    """The `crc compare` line that repeats an evaluation."""
    study = evaluation.study
    settings = {
        **origin.reading,
        "algorithms": ",".join(key for key in evaluation.algorithms if key != FIT_ALONE),
        "protocol": study.protocol,
        "options": study.options,
        "seed": study.seed,
    }
    words = ["crc", "compare", *origin.digests]
    for argument, value in settings.items():
        option = {"units": "unit", "columns": "column", "options": "option", "layers": "layer"}.get(
            argument, argument.replace("_", "-")
        )
        values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, Mapping) else value
        for item in values if isinstance(values, list | tuple) else [values]:
            words += [f"--{option}={item}"] if str(item).startswith("-") else [f"--{option}", str(item)]
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(words + ["--baselines"] * (FIT_ALONE in evaluation.algorithms))


def _plots(evaluation: Evaluation, differences: pd.DataFrame, losses: pd.DataFrame) -> dict[str, go.Figure]:
    names = comparison.labels(evaluation)
    plots = {
        "ROC curves": figures.roc(curves.roc(evaluation), names),
        "Precision and recall": figures.precision_recall(curves.precision_recall(evaluation), names),
        "Calibration": figures.calibration(curves.calibration(evaluation), names),
        "Decision curves, at this cohort's share of cases": figures.decision(
            curves.decision(evaluation), names
        ),
        "Run times": figures.run_times(breakdowns.run_times(evaluation), names),
    }
    if len(differences):
        plots["Paired differences"] = figures.differences(differences, names)
    for key, history in losses.groupby("algorithm", sort=False):
        plots[f"Training of {names[key]}, first split"] = figures.learning_curve(history, "loss")
    return plots


def _embed(figure: go.Figure) -> Markup:
    return Markup(figure.to_html(config=theme.CONFIG, include_plotlyjs=False, full_html=False))
