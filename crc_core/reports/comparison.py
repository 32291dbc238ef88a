"""A comparison's tables as people read them, for the Compare page and the study report."""

from itertools import starmap

import pandas as pd

from crc_core.evaluation import Evaluation, label
from crc_core.wording import with_interval

MEASURES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "f1": "F1",
    "fnr": "False-negative rate",
    "precision": "Precision",
    "accuracy": "Accuracy",
    "brier": "Brier score",
}
HEADLINE_MEASURES = ("sensitivity", "specificity", "f1", "fnr", "auc")
_PLAIN_NUMBERS = ("auc", "f1", "brier")


def labels(evaluation: Evaluation) -> dict[str, str]:
    return {key: label(key) for key in evaluation.algorithms}


def finished(summary: pd.DataFrame) -> pd.DataFrame:
    """The algorithms that have a result, best first."""
    return summary[summary["error"] == ""].sort_values("auc", ascending=False, kind="stable")


def measure(result: pd.Series, name: str) -> str:
    value, low, high = result[[name, f"{name}_low", f"{name}_high"]]
    return with_interval(value, low, high, as_percent=name not in _PLAIN_NUMBERS)


def measures(table: pd.DataFrame) -> pd.DataFrame:
    """Every measure that the table has, with its interval, after the algorithm's name."""
    shown = {
        title: [measure(row, name) for _, row in table.iterrows()]
        for name, title in MEASURES.items()
        if name in table
    }
    return pd.DataFrame({"Algorithm": table["algorithm"].map(label), **shown})


def by_subgroup(subgroups: pd.DataFrame) -> pd.DataFrame:
    table = measures(subgroups)
    table.insert(
        1, "Group", [f"{by}: {group}" for by, group in zip(subgroups["by"], subgroups["group"], strict=True)]
    )
    table.insert(2, "Patients", subgroups["patients"])
    table.insert(3, "Cases", subgroups["cases"])
    return table


def by_thousand(workload: pd.DataFrame, is_cancer: bool) -> pd.DataFrame:
    flagged, cases = ("Colonoscopies", "Cancers") if is_cancer else ("Flagged", "Cases")
    missed = starmap(
        "{:.1f} ({:.1f} to {:.1f})".format, workload[["missed", "missed_low", "missed_high"]].to_numpy()
    )
    return pd.DataFrame(
        {
            "Algorithm": workload["algorithm"].map(label),
            flagged: workload["flagged"].round().astype(int),
            f"{cases} found": workload["found"].map("{:.1f}".format),
            f"{cases} missed": list(missed),
        }
    )
