"""Which algorithm did best, and whether the data can tell."""

from statistics import NormalDist

import pandas as pd

from crc_core import metrics
from crc_core.equation import Z_95
from crc_core.evaluation import BASELINES, Evaluation, label


def differences(evaluation: Evaluation) -> pd.DataFrame:
    """The best algorithm's AUC less each other's, on the same patients.

    The best of several looks good partly by luck, so the intervals are widened to hold together 95 % of the
    time (Bonferroni).
    """
    held = {key: evaluation.held_out(key) for key in evaluation.folds}
    best, *others = sorted(held, key=lambda key: -metrics.auc(held[key].outcomes, held[key].risks).value)
    rows = [
        (best, key, *metrics.auc_difference(held[best].outcomes, held[best].risks, held[key].risks))
        for key in others
    ]
    table = pd.DataFrame(rows, columns=["best", "algorithm", "difference", "low", "high"])
    margin = (table["high"] - table["difference"]) * _widening(len(others))
    return table.assign(low=table["difference"] - margin, high=table["difference"] + margin)


def verdict(evaluation: Evaluation) -> str:
    """One sentence on the best algorithm, beside the next best and the baselines."""
    table = differences(evaluation)
    best = table["best"].iloc[0] if len(table) else next(iter(evaluation.folds))
    held = evaluation.held_out(best)
    auc = metrics.auc(held.outcomes, held.risks)
    figure = f"AUC {auc.value:.2f}, 95 % interval {auc.low:.2f} to {auc.high:.2f}"
    if auc.value - (auc.value - auc.low) * _widening(len(table) + 1) <= 0.5:
        return f"No algorithm clearly did better than chance; the highest was {label(best)} ({figure})."
    if table.empty:
        return f"{label(best)} did better than chance ({figure})."
    rivals = table[(table.index == 0) | table["algorithm"].isin(BASELINES)]
    beaten, level = (
        [label(key) for key in rivals["algorithm"][mask]] for mask in (rivals["low"] > 0, rivals["low"] <= 0)
    )
    sentence = f"{label(best)} did best ({figure})"
    if beaten:
        sentence += f", clearly ahead of {_listed(beaten, 'and')}"
    if level:
        sentence += f", but these data cannot tell it from {_listed(level, 'or')}"
    return sentence + "."


def _widening(comparisons: int) -> float:
    return NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1)) / Z_95


def _listed(names: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
