"""Parts of a layered cohort: one layer alone, its ranking and its heatmap."""

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort
from crc_core.features import affordable_sample, rank_features, with_columns
from crc_core.intake.modalities.presence import presence
from crc_core.protocols import labelled_patients
from crc_core.vocabulary import CLINICAL


def layer_names(cohort: Cohort) -> list[str]:
    """The layers that models may use, the sheet's own columns among them."""
    return list(dict.fromkeys(variable.layer or CLINICAL for variable in cohort.variables.values()))


def alone(cohort: Cohort, layer: str) -> Cohort:
    """That layer's columns, for the rows that have it."""
    own = "" if layer == CLINICAL else layer
    part = with_columns(cohort, {c.variable.name for c in cohort.columns if c.variable.layer == own})
    has = presence(part)[own] if own else part.features.notna().any(axis=1)
    return part if has.all() else part.take(has)


def describe(cohort: Cohort, layer: str, most: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One layer's Relief ranking, and the `heatmap` of its `most` heaviest features."""
    part = alone(cohort, layer)
    part = affordable_sample(part.take(labelled_patients(part).index))
    ranking = rank_features(part)
    return ranking, heatmap(part, ranking["feature"].head(most).tolist())


def heatmap(cohort: Cohort, names: list[str]) -> pd.DataFrame:
    """`patient_id`, `outcome`, and the z-scores of these features.

    Controls come first. Features that are higher in cases come last, and so do patients who are high in them.
    """
    assert cohort.outcome is not None
    values, outcomes = cohort.values[names], cohort.outcome.values
    z = (values - values.mean()) / values.std().replace(0, 1)
    contrast = (z[outcomes == 1].mean() - z[outcomes == 0].mean()).fillna(0).sort_values(kind="stable")
    order = np.lexsort((z.fillna(0) @ contrast, outcomes))
    patients = pd.DataFrame({"patient_id": cohort.patient_ids, "outcome": outcomes})
    return patients.join(z[contrast.index]).iloc[order].reset_index(drop=True)
