"""Who has which layer."""

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort

NO_LAYER = "no layer"


def presence(cohort: Cohort) -> pd.DataFrame:
    """For each row and each layer, whether it has any value."""
    owners = np.array([column.variable.layer for column in cohort.columns])
    filled = cohort.values.notna().to_numpy()
    return pd.DataFrame({name: filled[:, owners == name].any(axis=1) for name in cohort.layers})


def overlap(cohort: Cohort) -> pd.DataFrame:
    """Each combination of `layers` that occurs, with its `patients` and `cases`, commonest first."""
    has = presence(cohort).groupby(cohort.patient_ids).any()
    outcomes = np.zeros(len(cohort)) if cohort.outcome is None else cohort.outcome.values
    is_case = pd.Series(outcomes == 1).groupby(cohort.patient_ids).any()
    names = [" + ".join(has.columns[row]) or NO_LAYER for row in has.to_numpy()]
    table = is_case.groupby(np.array(names)).agg(patients="size", cases="sum").rename_axis("layers")
    return table.sort_values("patients", ascending=False, kind="stable").reset_index()
