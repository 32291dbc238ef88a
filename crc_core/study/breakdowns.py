"""The held-out results in a clinic's terms, by subgroup, and in seconds."""

import numpy as np
import pandas as pd

from crc_core import metrics
from crc_core.clinical.guidelines import FLAGS, NICE_FIT_CUTOFF, REFERRAL_THRESHOLD, raise_flags
from crc_core.clinical.settings import fraction, resolve_setting
from crc_core.cohort import Cohort
from crc_core.equation import logit
from crc_core.evaluation import Evaluation, HeldOut
from crc_core.notes import InputError
from crc_core.study.curves import each_algorithm
from crc_core.study.description import FEWEST_SHOWN

_AGE_BANDS = {"under 50": 50, "50 to 59": 60, "60 to 69": 70, "70 or over": np.inf}
_MOST_SITES = 20


def per_thousand(summary: pd.DataFrame, prevalence: str | float) -> pd.DataFrame:
    """From each row's sensitivity and specificity: `flagged`, `found` and `missed` per 1,000 patients."""
    cases = 1000 * fraction(prevalence, "prevalence")
    found = cases * summary["sensitivity"]
    return pd.DataFrame(
        {
            "algorithm": summary["algorithm"],
            "flagged": found + (1000 - cases) * (1 - summary["specificity"]),
            "found": found,
            "missed": cases - found,
            "missed_low": cases * (1 - summary["sensitivity_high"]),
            "missed_high": cases * (1 - summary["sensitivity_low"]),
        }
    )


def under_referral_rule(
    evaluation: Evaluation,
    setting: str | float | None,
    threshold: str | float = REFERRAL_THRESHOLD,
    fit_cutoff: float = NICE_FIT_CUTOFF,
) -> pd.DataFrame:
    """The summary, flagging whom a guideline refers or whose risk in the setting reaches the threshold."""
    cohort, summary = evaluation.cohort, evaluation.summary().set_index("algorithm")
    if cohort.outcome is None or not cohort.outcome.is_cancer:
        raise InputError("The referral rule applies only where the outcome is colorectal cancer.")
    chosen = resolve_setting(setting, float(np.nanmean(cohort.outcome.values)))
    cut = fraction(threshold, "threshold")
    flags = raise_flags(cohort, chosen, fit_cutoff)
    by_guideline = flags[[key for key, flag in FLAGS.items() if flag.band == "refer"]].any(axis=1).to_numpy()
    for key, rows in evaluation.predictions.groupby("algorithm"):
        trained_at = np.array([fold.prevalence for fold in evaluation.folds[key]])[rows["split"]]
        corrected = logit(rows["risk"]) + logit(chosen.prevalence) - logit(trained_at)
        rows = rows.assign(referred=(corrected >= logit(cut)) | by_guideline[rows["row"]])
        patients = rows.groupby(["patient_id", "repeat"])[["outcome", "referred"]].max()
        counts = metrics.confusion(patients["outcome"].unstack()[0], patients["referred"].unstack().T)
        changed = {"threshold": cut, **counts._asdict(), **metrics.as_columns(metrics.rates(counts))}
        summary.loc[key, list(changed)] = list(changed.values())
    return summary.reset_index()


def subgroups(evaluation: Evaluation) -> pd.DataFrame:
    """Results by sex, age band and site. A group needs five patients, and five of each class for an AUC."""
    groupings = _groupings(evaluation.cohort)

    def tabulate(held: HeldOut) -> pd.DataFrame:
        rows = []
        for by, groups in groupings.items():
            positions = pd.Series(np.arange(len(held.rows)))
            for group, members in positions.groupby(groups.array.take(held.rows), observed=True):
                if len(members) < FEWEST_SHOWN:
                    continue
                y, risks = held.outcomes[members], held.risks[:, members]
                estimates = metrics.rates(metrics.confusion(y, risks >= held.thresholds[:, members]))
                if np.bincount(y, minlength=2).min() >= FEWEST_SHOWN:
                    estimates["auc"] = metrics.auc(y, risks)
                rows.append({"by": by, "group": group, "patients": len(y), "cases": y.sum()})
                rows[-1] |= metrics.as_columns(estimates)
        shown = [
            name + end for name in ("auc", "sensitivity", "specificity") for end in ("", "_low", "_high")
        ]
        return pd.DataFrame(rows, columns=["by", "group", "patients", "cases", *shown])

    return each_algorithm(evaluation, tabulate)


def run_times(evaluation: Evaluation) -> pd.DataFrame:
    """Seconds for one split: the median, least and most, for training and for scoring."""
    folds = [(key, f.fit_seconds, f.score_seconds) for key, folds in evaluation.folds.items() for f in folds]
    seconds = pd.DataFrame(folds, columns=["algorithm", "training", "scoring"])
    long = seconds.melt("algorithm", var_name="step").groupby(["algorithm", "step"], sort=False)["value"]
    return long.agg(seconds="median", low="min", high="max").reset_index()


def _groupings(cohort: Cohort) -> dict[str, pd.Series]:
    groupings = {}
    if "sex" in cohort.values:
        groupings["Sex"] = cohort.values["sex"]
    if "age" in cohort.values:
        edges = [0, *_AGE_BANDS.values()]
        groupings["Age"] = pd.cut(cohort.values["age"], edges, right=False, labels=list(_AGE_BANDS))
    if cohort.site is not None:
        sites = cohort.site.astype(str)
        largest = sites.value_counts().index[:_MOST_SITES]
        groupings["Site"] = sites.where(sites.isin(largest) | sites.isna(), "Smaller sites")
    return groupings
