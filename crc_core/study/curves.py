"""Curves over thresholds and epochs. Each table has an `algorithm` column."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.stats import beta
from sklearn.metrics import precision_recall_curve, roc_curve

from crc_core.equation import expit, logit
from crc_core.evaluation import Evaluation, HeldOut

_MOST_POINTS = 400
_PATIENTS_PER_GROUP = 40


def each_algorithm(evaluation: Evaluation, tabulate: Callable[[HeldOut], pd.DataFrame]) -> pd.DataFrame:
    tables = {key: tabulate(evaluation.held_out(key)) for key in evaluation.folds}
    return pd.concat(tables, names=["algorithm"]).reset_index(level=0).reset_index(drop=True)


def roc(evaluation: Evaluation) -> pd.DataFrame:
    def tabulate(held: HeldOut) -> pd.DataFrame:
        false_alarms, sensitivity, _ = roc_curve(*_pooled(held))
        return _thinned(pd.DataFrame({"false_positive_rate": false_alarms, "sensitivity": sensitivity}))

    return each_algorithm(evaluation, tabulate)


def precision_recall(evaluation: Evaluation) -> pd.DataFrame:
    def tabulate(held: HeldOut) -> pd.DataFrame:
        precision, recall, _ = precision_recall_curve(*_pooled(held), drop_intermediate=True)
        return _thinned(pd.DataFrame({"sensitivity": recall[:-1], "precision": precision[:-1]}))

    return each_algorithm(evaluation, tabulate)


def calibration(evaluation: Evaluation) -> pd.DataFrame:
    return each_algorithm(evaluation, lambda held: calibration_groups(held.outcomes, held.risks))


def calibration_groups(outcomes: np.ndarray, risks: np.ndarray) -> pd.DataFrame:
    """Up to ten equal groups by risk: `predicted`, and `observed` with Jeffreys' interval."""
    repeats = np.atleast_2d(risks)
    table = pd.DataFrame({"predicted": repeats.ravel(), "observed": np.tile(outcomes, len(repeats))})
    count = int(np.clip(len(outcomes) // _PATIENTS_PER_GROUP, 2, 10))
    edges = np.quantile(table["predicted"], np.arange(1, count) / count)
    groups = table.groupby(np.searchsorted(edges, table["predicted"]))
    table = groups.mean().assign(patients=groups.size() / len(repeats))
    cases = table["observed"] * table["patients"]
    low, high = beta.interval(0.95, cases + 0.5, table["patients"] - cases + 0.5)
    return table.assign(low=np.minimum(low, table["observed"]), high=np.maximum(high, table["observed"]))


def decision(evaluation: Evaluation, prevalence: float | None = None) -> pd.DataFrame:
    """Net benefit at each threshold (Vickers and Elkin 2006), beside that of referring `everyone`.

    `prevalence` corrects the risks and reweighs the patients, as a case-control sample needs.
    """

    def tabulate(held: HeldOut) -> pd.DataFrame:
        outcomes, risks = _pooled(held)
        share = outcomes.mean() if prevalence is None else prevalence
        risks = risks if prevalence is None else expit(logit(risks) + logit(share) - logit(outcomes.mean()))
        thresholds = np.linspace(0, min(0.8, 5 * share), 81)[1:]
        found, false_alarms = (
            1 - np.sort(part).searchsorted(thresholds) / len(part)
            for part in (risks[outcomes == 1], risks[outcomes == 0])
        )
        harm = (1 - share) * thresholds / (1 - thresholds)
        return pd.DataFrame(
            {
                "threshold": thresholds,
                "net_benefit": share * found - harm * false_alarms,
                "everyone": share - harm,
            }
        )

    return each_algorithm(evaluation, tabulate)


def losses(evaluation: Evaluation) -> pd.DataFrame:
    """Each network's loss and accuracy per epoch, in the first split."""
    histories = {key: folds[0].history for key, folds in evaluation.folds.items()}
    tables = [pd.DataFrame({"algorithm": key, **history}) for key, history in histories.items() if history]
    tables = [table for table in tables if len(table) > 1]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"algorithm": []})


def _pooled(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    return np.tile(held.outcomes, len(held.risks)), held.risks.ravel()


def _thinned(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[np.unique(np.linspace(0, len(table) - 1, _MOST_POINTS).round().astype(int))]
