"""The out-of-range index, reconstructed from Lorenzovici et al. (doi:10.3390/diagnostics11030514)."""

import numpy as np
import pandas as pd

from crc_core.clinical.findings import SYMPTOMS, Findings
from crc_core.cohort import Cohort
from crc_core.notes import InputError

# Five times the limit. CEA can reach thousands of times its own, which would drown every other item.
MOST_DEVIATION = 4.0
WEIGHTINGS = ("uniform", "proportional", "blend")
RISK_FACTORS = ("smoker", "drinker", "family_history", "diabetes", "hypertension", "fobt", *SYMPTOMS)


def deviations(cohort: Cohort) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How far each result lies outside its range, as a share of the limit, and the most that it could.

    A yes/no risk factor deviates by 0 or 1. A cell such as `<10` deviates only as far as it proves.
    """
    found = Findings(cohort)
    actual, worst = {}, {}
    for name, variable in cohort.variables.items():
        if name in RISK_FACTORS:
            actual[name], worst[name] = found.number(name), np.ones(len(cohort))
        elif variable.kind == "number" and variable.plausible is not None:
            limits = cohort.reference_limits(name)
            least, most = found.bounds(name)
            furthest = _outside(*variable.plausible, *limits)
            if (furthest > 0).any():
                actual[name], worst[name] = _outside(most, least, *limits), furthest
    return pd.DataFrame(actual, cohort.values.index), pd.DataFrame(worst, cohort.values.index)


def out_of_range_index(cohort: Cohort, weighting: str = "blend") -> pd.Series:
    """The weighted deviations of a patient's known results over those of the worst plausible patient.

    It runs from 0 to 1 but is not a probability. `proportional` weighs each item by how far it can deviate,
    `uniform` weighs all alike, and `blend` takes the mean of the two sets of weights.
    """
    if weighting not in WEIGHTINGS:
        raise InputError(f'There is no weighting "{weighting}". Choose from: {", ".join(WEIGHTINGS)}.')
    actual, worst = deviations(cohort)
    worst = worst.where(actual.notna())
    uniform = worst.notna().div(worst.count(axis=1), axis=0)
    proportional = worst.div(worst.sum(axis=1), axis=0)
    weights = {"uniform": uniform, "proportional": proportional, "blend": (uniform + proportional) / 2}
    index = (weights[weighting] * actual).sum(axis=1, min_count=1) / (weights[weighting] * worst).sum(axis=1)
    return index.astype(float).clip(upper=1.0).rename("index")


def _outside(
    tested_low: np.ndarray | float, tested_high: np.ndarray | float, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The larger of `tested_low`'s share below `low` and `tested_high`'s share above `high`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        below = np.where(low > 0, 1 - tested_low / low, 0.0)
        above = np.where(np.isfinite(high) & (high > 0), tested_high / high - 1, 0.0)
    unknown = np.isnan(low) | np.isnan(tested_low)
    return np.where(unknown, np.nan, np.clip(np.maximum(below, above), 0.0, MOST_DEVIATION))
