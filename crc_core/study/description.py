"""Who was studied, in counts and quantiles that single out nobody."""

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort
from crc_core.features import check_has_variables
from crc_core.protocols import labelled_patients

# A category or subgroup with fewer patients is not shown.
FEWEST_SHOWN = 5


def flow(cohort: Cohort) -> dict[str, int]:
    outcomes = labelled_patients(cohort)["outcome"]
    return {
        "Patients": cohort.patient_ids.nunique(),
        "Left out for having no outcome": cohort.patient_ids.nunique() - len(outcomes),
        "Analysed": len(outcomes),
        "Cases": int(outcomes.sum()),
        "Controls": int((outcomes == 0).sum()),
    }


def characteristics(cohort: Cohort, most: int) -> pd.DataFrame:
    """For the first `most` features: the median and quartiles, or counts, and the share that is missing."""
    cohort = cohort.take(labelled_patients(cohort).index)
    check_has_variables(cohort)
    assert cohort.outcome is not None
    rows = []
    for name, variable in list(cohort.variables.items())[:most]:
        groups = [cohort.values[name][cohort.outcome.values == outcome] for outcome in (1, 0)]
        missing = [f"{100 * group.isna().mean():.0f} %" for group in groups]
        is_binary = cohort.values[name].dropna().isin([0, 1]).all()
        if variable.kind == "number" and not is_binary:
            title = f"{variable.label} ({variable.unit})" if variable.unit else variable.label
            rows.append((title, *map(_quartiles, groups), *missing))
            continue
        counts = cohort.values[name].value_counts()
        levels = (
            {1.0: "yes" if variable.kind == "yes-no" else "1"}
            if is_binary
            else {n: n for n in counts.index[counts >= FEWEST_SHOWN][:8]}
        )
        for level, text in levels.items():
            shares = [
                f"{(g == level).sum():,} ({100 * (g == level).sum() / max(g.count(), 1):.0f} %)"
                for g in groups
            ]
            rows.append((f"{variable.label}: {text}", *shares, *missing))
    return pd.DataFrame(
        rows, columns=["Feature", "Cases", "Controls", "Missing in cases", "Missing in controls"]
    )


def _quartiles(values: pd.Series) -> str:
    if values.count() < FEWEST_SHOWN:
        return "–"
    low, median, high = (
        np.format_float_positional(q, precision=3, fractional=False, trim="-")
        for q in values.quantile([0.25, 0.5, 0.75])
    )
    return f"{median} ({low} to {high})"
