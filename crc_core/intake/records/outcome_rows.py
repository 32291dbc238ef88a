"""The outcome of each patient, from the rows of every table that has the outcome's column."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crc_core.cohort import Outcome
from crc_core.intake.columns.outcomes import read_outcome
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.records.building import ParsedTable
from crc_core.intake.records.identity import Identities
from crc_core.intake.table.fields import make_cells
from crc_core.notes import Note


def read_patient_outcomes(
    plans: Sequence[ColumnPlan],
    tables: Sequence[ParsedTable],
    identities: Identities,
    positive: Sequence[str],
    label: str | None,
) -> tuple[Outcome, list[np.ndarray | None], list[Note]]:
    """A patient is a case if any row says so. Also marks the rows that state their patient's outcome."""
    names = [parsed.table.name for parsed in tables]
    table_indices = [names.index(plan.field.source) for plan in plans]
    fields = [plan.field for plan in plans]
    joined = fields[0]
    if len(fields) > 1:
        texts = [text for field in fields for text in field.cells.to_strings()]
        cells, rows = (
            make_cells(texts, np.arange(len(texts))),
            np.concatenate([field.rows for field in fields]),
        )
        joined = replace(joined, cells=cells, rows=rows, origin="")
    outcome, notes = read_outcome(joined, positive, label)
    by_field = np.split(outcome.values, np.cumsum([len(field.rows) for field in fields])[:-1])
    values, by_row = np.full(len(identities.table), np.nan), {}
    for field, index, own in zip(fields, table_indices, by_field, strict=True):
        by_row[index] = np.full(len(identities.patients[index]), np.nan)
        by_row[index][slice(None) if field.positions is None else field.positions] = own
        np.fmax.at(values, identities.patients[index], by_row[index])
    is_deciding = [
        by_row[index] == values[patients] if index in by_row else None
        for index, patients in enumerate(identities.patients)
    ]
    return replace(outcome, values=values), is_deciding, notes
