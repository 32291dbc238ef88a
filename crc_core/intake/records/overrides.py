"""One patient's record with some values replaced, for "what if"."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.intake.records.history import derive_history
from crc_core.intake.records.timeline import Timeline
from crc_core.observations import Observations, ObservationSeries, Timing
from crc_core.vocabulary import VARIABLES, Variable

_LOCATION = "What if"


def override_values(patient: Cohort, changes: Mapping[Variable, pd.Series]) -> Cohort:
    """`patient` is a cohort of one. Each value stands for all that the files say of its variable."""
    changes = {v: cell for v, cell in changes.items() if v.name in patient.values or v.name in VARIABLES}
    names = {variable.name for variable in changes}
    added = [Column(v.label, v, meaning=v.name) for v in changes if v.name not in patient.values]
    values = patient.values.assign(**{variable.name: cell for variable, cell in changes.items()})
    groups = {v.name: [_make_series(patient, v, cell)] for v, cell in changes.items() if v.kind != "category"}
    observations = Observations(1, (), pd.DataFrame())
    sexes = values.get("sex", pd.Series([""])).astype(object).fillna("").to_numpy(str)
    history = derive_history(groups, observations, Timeline.create(observations, Timing(), None), sexes)
    return replace(
        patient,
        values=values,
        columns=(*patient.columns, *added),
        censored={name: cells for name, cells in patient.censored.items() if name not in names},
        column_values={},
        history={**patient.history, **history},
        unresolved=patient.unresolved[~patient.unresolved["variable"].isin(names)],
        observations=None,
    )


def _make_series(patient: Cohort, variable: Variable, cell: pd.Series) -> ObservationSeries:
    low, high = patient.reference_limits(variable.name)
    return ObservationSeries(
        variable,
        variable.name,
        _LOCATION,
        np.zeros(1, int),
        patient.sheet_rows,
        cell.to_numpy(float),
        typed=pd.Categorical([f"{cell.iat[0]:g}"]),
        ranges=np.column_stack([low, high, low, high]) if variable.name in patient.ranges else None,
    )
