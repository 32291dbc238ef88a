"""Two checks on a cohort: are there enough cases, and can the outcome be told without any result?"""

from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.evaluation import evaluate
from crc_core.notes import Note
from crc_core.protocols import labelled_patients
from crc_core.vocabulary import Variable

# Peduzzi et al. 1996 (doi:10.1016/S0895-4356(96)00236-3): a rule of thumb, so it only advises.
CASES_PER_FEATURE = 10
_SHORTCUT_AUC = 0.6
_MOST_GAP_PATTERNS = 200


def sample_size(cohort: Cohort) -> Note:
    outcomes = labelled_patients(cohort)["outcome"]
    cases, controls, features = int(outcomes.sum()), int((outcomes == 0).sum()), len(cohort.variables)
    each = min(cases, controls) / max(features, 1)
    facts = f"{cases:,} cases, {controls:,} controls and {features:,} features"
    if each >= CASES_PER_FEATURE:
        return Note(
            "sample-size", "info", f"{facts}: enough by the rule of {CASES_PER_FEATURE} cases a feature."
        )
    text = (
        f"{facts}: {each:.2g} patients of the rarer outcome per feature, where {CASES_PER_FEATURE} are "
        "usually advised. Expect unstable rankings; fewer features may do as well."
    )
    return Note("sample-size", "warning", text)


def shortcuts(cohort: Cohort, seed: int = 0) -> pd.DataFrame:
    """The held-out AUC of the site or batch alone, and of the pattern of missing values alone.

    Either is `suspect` when it reaches 0.6 and its interval excludes chance.
    """
    gaps = cohort.features.isna().to_numpy()
    # Whole panels and layers go missing together, so few distinct patterns are left.
    distinct = list({column.tobytes(): column for column in gaps.T[gaps.any(axis=0)]}.values())
    candidates = {}
    if cohort.site is not None and cohort.site.nunique() > 1:
        candidates["The site or batch"] = pd.DataFrame({"site": cohort.site.astype("category")})
    if distinct:
        distinct = sorted(distinct, key=lambda column: -column.var())[:_MOST_GAP_PATTERNS]
        candidates["Which values are missing"] = pd.DataFrame(np.array(distinct, float).T).add_prefix("gap ")
    rows = []
    for source, values in candidates.items():
        columns = tuple(Column(name, Variable(name, name)) for name in values)
        result = evaluate(replace(cohort, values=values, columns=columns), "logistic", seed=seed, jobs=1)
        rows.append((source, *result.summary().loc[0, ["auc", "auc_low", "auc_high"]]))
    table = pd.DataFrame(rows, columns=["source", "auc", "auc_low", "auc_high"])
    return table.assign(suspect=(table["auc"] >= _SHORTCUT_AUC) & (table["auc_low"] > 0.5))


def shortcut_notes(table: pd.DataFrame) -> list[Note]:
    return [
        Note(
            "shortcut",
            "warning",
            f"{row.source} alone predicts the outcome (AUC {row.auc:.2f}), so an algorithm may be learning "
            "how the data were gathered. Check the results on patients from elsewhere.",
        )
        for row in table[table["suspect"]].itertuples()
    ]
