"""How well risks match outcomes, with 95 % intervals. The patient is the unit throughout.

`outcomes` has one 0 or 1 per patient. `risks` and `flagged` have one value per patient, or one such row for
each repeat of a cross-validation; repeats are scored apart and averaged, so they never act as an ensemble.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crc_core.equation import Z_95, Equation, expit, logit

RATES = ("sensitivity", "specificity", "precision", "accuracy", "f1", "fnr")
COLUMNS = (
    "algorithm",
    "auc",
    "auc_low",
    "auc_high",
    "brier",
    "threshold",
    "tp",
    "fp",
    "fn",
    "tn",
    *RATES,
    "seconds",
)
INTERVAL_COLUMNS = tuple(name + end for name in ("brier", *RATES) for end in ("_low", "_high"))
_RESAMPLES = 4000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Confusion(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int


def auc(outcomes: ArrayLike, risks: ArrayLike) -> Estimate:
    """The chance that a case outranks a control, ties counting a half.

    The interval is DeLong's (1988) on the logit scale. That has no width when the classes separate, so
    there it is the exact bound from min(cases, controls) independent pairs all being in order.

    >>> auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).value
    0.75
    """
    cases, controls = _placements(outcomes, risks)
    value = float(cases.mean())
    bound = 0.025 ** (1 / min(len(cases), len(controls)))
    if value in (0.0, 1.0):
        return Estimate(value, bound * value, 1 - bound * (1 - value))
    margin = Z_95 * _standard_error(cases, controls) / (value * (1 - value))
    low, high = expit(logit(value) + np.array([-margin, margin]))
    return Estimate(value, min(float(low), value), max(float(high), value))


def auc_difference(outcomes: ArrayLike, first: ArrayLike, second: ArrayLike) -> Estimate:
    """The first AUC less the second, on the same patients (DeLong 1988)."""
    pairs = zip(_placements(outcomes, first), _placements(outcomes, second), strict=True)
    cases, controls = (a - b for a, b in pairs)
    return _around(float(cases.mean()), _standard_error(cases, controls))


def brier(outcomes: ArrayLike, risks: ArrayLike) -> Estimate:
    """The mean squared difference between risk and outcome (Brier 1950)."""
    errors = ((np.atleast_2d(risks) - np.asarray(outcomes)) ** 2).mean(axis=0)
    value, low, high = _around(float(errors.mean()), float(errors.std(ddof=1)) / math.sqrt(len(errors)))
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def confusion(outcomes: ArrayLike, flagged: ArrayLike) -> Confusion:
    """Counts that add up to the patients; over repeats, the mean rounded to whole patients."""
    is_case, share = np.asarray(outcomes) == 1, np.atleast_2d(flagged).mean(axis=0)
    tp, fp = round(share[is_case].sum()), round(share[~is_case].sum())
    return Confusion(tp, fp, int(is_case.sum()) - tp, int((~is_case).sum()) - fp)


def rates(counts: Confusion) -> dict[str, Estimate]:
    """Each of `RATES`, with an interval from the Bayesian bootstrap over patients (Rubin 1981).

    Half a patient is added to each cell, which gives Jeffreys' interval for sensitivity, specificity and
    precision, so finding 12 of 12 cancers does not read as certainty.
    """
    cells = np.array(counts, dtype=float)
    resampled = _rates(*np.random.default_rng(0).dirichlet(cells + 0.5, _RESAMPLES).T)
    lows, highs = np.quantile(resampled, [0.025, 0.975], axis=1)
    return {
        name: Estimate(float(value), float(np.minimum(low, value)), float(np.maximum(high, value)))
        for name, value, low, high in zip(RATES, _rates(*cells), lows, highs, strict=True)
    }


def observed_over_expected(outcomes: ArrayLike, risks: ArrayLike) -> Estimate:
    """Cases seen over cases predicted, with the log-scale interval of Debray et al. (2017)."""
    y = np.asarray(outcomes, dtype=float)
    value = float(y.sum() / np.asarray(risks).sum())
    margin = math.exp(Z_95 * math.sqrt((1 - y.mean()) / y.sum()))
    return Estimate(value, value / margin, value * margin)


def calibration_slope(outcomes: ArrayLike, risks: ArrayLike) -> Estimate:
    """The slope of the outcome on the risks' log-odds (Cox 1958). Below 1, the risks are too extreme.

    It is undefined (NaN) when cases and controls do not overlap, or all risks are equal.
    """
    is_case = np.asarray(outcomes) == 1
    logits = logit(np.clip(np.asarray(risks, dtype=float), 1e-6, 1 - 1e-6))
    if logits[is_case].min() >= logits[~is_case].max() or logits[is_case].max() <= logits[~is_case].min():
        return Estimate(math.nan, math.nan, math.nan)
    equation = Equation.fit(logits, is_case)
    return _around(float(equation.coefficients[1]), math.sqrt(equation.covariance[1, 1]))


def summarise(outcomes: ArrayLike, risks: ArrayLike, thresholds: ArrayLike) -> dict[str, float]:
    """One row of `crc compare`. A risk at or above its threshold is flagged."""
    counts = confusion(outcomes, np.asarray(risks) >= np.asarray(thresholds))
    estimates = {"auc": auc(outcomes, risks), "brier": brier(outcomes, risks), **rates(counts)}
    return {"threshold": float(np.mean(np.asarray(thresholds))), **counts._asdict(), **as_columns(estimates)}


def as_columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {
        name + suffix: number
        for name, estimate in estimates.items()
        for suffix, number in zip(("", "_low", "_high"), estimate, strict=True)
    }


def _placements(outcomes: ArrayLike, risks: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The share of controls that each case outranks, and the share of cases that outrank each control."""
    is_case, repeats = np.asarray(outcomes) == 1, np.atleast_2d(risks)

    def share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others = np.sort(others)
        return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / 2 / len(others)

    cases = np.mean([share_below(row[is_case], row[~is_case]) for row in repeats], axis=0)
    controls = np.mean([1 - share_below(row[~is_case], row[is_case]) for row in repeats], axis=0)
    return cases, controls


def _standard_error(cases: np.ndarray, controls: np.ndarray) -> float:
    if min(len(cases), len(controls)) < 2:
        return math.inf
    return math.sqrt(cases.var(ddof=1) / len(cases) + controls.var(ddof=1) / len(controls))


def _around(value: float, standard_error: float) -> Estimate:
    return Estimate(value, value - Z_95 * standard_error, value + Z_95 * standard_error)


def _rates(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray, tn: np.ndarray) -> np.ndarray:
    hits = np.array([tp, tn, tp, tp + tn, 2 * tp, fn])
    totals = np.array([tp + fn, tn + fp, tp + fp, tp + fp + fn + tn, 2 * tp + fp + fn, tp + fn])
    return np.divide(hits, totals, out=np.full(hits.shape, np.nan), where=totals > 0)
