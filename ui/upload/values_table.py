"""A cohort's values for a person to read: labels with units, yes and no, and limits such as <10."""

import pandas as pd

from crc_core.cohort import Cohort
from crc_core.reports.patient import format_limit
from crc_core.vocabulary import Variable

_ANSWERS = {1: "yes", 0: "no"}


def format_values(
    cohort: Cohort, max_rows: int | None = None, max_columns: int | None = None
) -> pd.DataFrame:
    table, variables = cohort.table().iloc[:max_rows, :max_columns], cohort.variables
    columns, labels = [], []
    for name, values in table.items():
        if variable := variables.get(name):
            columns.append(_format_column(values, variable, cohort.censored.get(name)))
            label = _make_label(variable)
        elif name == "outcome" and cohort.outcome:
            columns.append(values.map(_ANSWERS))
            label = f"Outcome: {cohort.outcome.label}"
        else:
            columns.append(values)
            label = "Patient ID"
        labels.append(label)
    is_repeated = pd.Index(labels).duplicated()
    names = [
        f"{label} [{name}]" if repeated else label
        for label, name, repeated in zip(labels, table.columns, is_repeated, strict=True)
    ]
    return pd.concat(columns, axis=1, keys=names)


def _make_label(variable: Variable) -> str:
    has_unit = not variable.unit or f"({variable.unit})" in variable.label
    return variable.label if has_unit else f"{variable.label} ({variable.unit})"


def _format_column(values: pd.Series, variable: Variable, censored: pd.DataFrame | None) -> pd.Series:
    if variable.kind == "yes-no":
        return values.map(_ANSWERS)
    if censored is None:
        return values
    cells = censored[censored.index < len(values)]
    texts = values.map("{:.10g}".format, na_action="ignore").astype(object)
    texts[cells.index] = list(map(format_limit, cells["low"], cells["high"], strict=True))
    return texts.astype("str")
