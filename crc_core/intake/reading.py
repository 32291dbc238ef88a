"""`read_cohort`: runs the stages of intake in order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.intake import assembly
from crc_core.intake.columns.corrections import Codes, Corrections, to_string_list
from crc_core.intake.columns.id_choice import mark_shared_ids, mark_unlisted_id
from crc_core.intake.columns.leaks import leave_out_leaks
from crc_core.intake.columns.parsing import ColumnParser
from crc_core.intake.columns.planning import (
    ColumnPlan,
    is_evident_outcome,
    plan_column,
    rank_outcome_candidates,
)
from crc_core.intake.columns.selection import collect_column_notes
from crc_core.intake.columns.text import TextReader
from crc_core.intake.columns.void_cells import make_codes_question
from crc_core.intake.inputs import InputFile, Source, load_tables
from crc_core.intake.interpretation import create_context, interpret_tables
from crc_core.intake.records.as_of import derive_records
from crc_core.intake.records.building import ParsedTable, collect_identity_columns
from crc_core.intake.records.identifiers import identify_tables
from crc_core.intake.records.identity import resolve_identities
from crc_core.intake.records.outcome_rows import read_patient_outcomes
from crc_core.intake.records.timeline import reduce_days, to_dates
from crc_core.notes import InputError, Progress
from crc_core.observations import DEFAULT_VALID_MONTHS, Timing


def read_cohort(
    source: Source | InputFile | Sequence[Source | InputFile],
    *,
    sheet: str | Sequence[str] | None = None,
    outcome: str | None = None,
    positive: str | int | Iterable[str | int] | None = None,
    outcome_label: str | None = None,
    units: Mapping[str, str | float] | None = None,
    columns: Mapping[str, str] | None = None,
    codes: Mapping[str, Codes] | None = None,
    missing_codes: str | float | Sequence[float] | None = None,
    exclude: str | Iterable[str] = (),
    include: str | Iterable[str] = (),
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    exam_date: str | date | None = None,
    as_of: str | date | None = None,
    valid_months: int = DEFAULT_VALID_MONTHS,
    layers: Mapping[str, Any] | None = None,
    on_progress: Progress | None = None,
) -> Cohort:
    """Read one or more files of exam reports into one record per patient.

    Parameters
    ----------
    source
        A path, bytes, a DataFrame or an `InputFile`, or a list of them, which are joined by patient.
    sheet
        The sheet to read, or several to join.
    outcome, positive, outcome_label
        The column to predict, its values that are cases ("late" for stages III–IV), and what a case has.
    units
        A unit, a device, or a factor to the canonical unit, by header or by variable.
    columns
        By header: a variable, "other", or a role such as "patient_id", "site", "birth_date" or "exam_date".
        Here and in `units`, `codes`, `exclude` and `include`, "FILE: HEADER" names one file's column.
    codes
        What a column's codes mean, such as ``{"sex": "1:male,2:female"}``.
    missing_codes
        The numbers that stand for a missing result, such as 999, or "none".
    exclude, include
        Headers, variables or groups for models to leave out or take back. `exclude` also takes a layer's
        name, or "clinical" for the sheet's own columns.
    encoding, decimal, date_order
        The encoding of text, the decimal mark ("." or ","), and "day-first" or "month-first".
    exam_date
        The day to count an age to where a patient has no dated result: "today" or a date.
    as_of
        Every patient's index date. By default it is their colonoscopy or diagnosis if an outcome is named,
        and otherwise their last result. Nothing later is used.
    valid_months
        For how many months before the index date a result is current.
    layers
        Omics matrices by name, each a path, bytes or a DataFrame. "voice" is a directory or a zip.
    on_progress
        Called while a workbook is read.

    Examples
    --------
    >>> cohort = read_cohort(b"MRN;Sex;Hb (g/dL);FIT (ng/mL)\\n007;F;11,8 L;<50", units={"fit": "OC-Sensor"})
    >>> cohort.table()
      patient_id     sex  hemoglobin  fit
    0        007  female       118.0  5.0
    """
    if to_string_list(positive) and outcome is None:
        raise InputError(
            "The values that count as cases were given, but no outcome. Name the outcome's column."
        )
    timing = Timing.parse(as_of, valid_months, exam_date)
    if layers:
        from crc_core.intake.modalities.joining import Layers

        added = Layers.of(layers, to_string_list(exclude), to_string_list(include))
        exclude, include = added.for_sheet(to_string_list(exclude)), added.for_sheet(to_string_list(include))
    defaults = InputFile(b"", "", sheet, encoding, decimal, date_order, missing_codes)
    tables, reader = load_tables(source, defaults, on_progress), TextReader()
    plans_by_table = [
        [plan_column(field, len(table.fields), reader) for field in table.fields] for table, _ in tables
    ]
    for (table, _), own in zip(tables, plans_by_table, strict=True):
        mark_unlisted_id(own, table.is_long)
    mark_shared_ids(plans_by_table)
    plans = [plan for own in plans_by_table for plan in own]
    corrections = Corrections(plans, columns, units, codes, exclude, include)
    candidates = rank_outcome_candidates(plans)
    outcomes = [] if outcome is None else corrections.find_columns(str(outcome))
    contexts = {
        table.name: create_context(table, file, own)
        for (table, file), own in zip(tables, plans_by_table, strict=True)
    }
    parsed = interpret_tables(tables, plans, ColumnParser(contexts, corrections, reader, frozenset(outcomes)))
    cohort = _assemble_cohort(
        parsed,
        outcomes,
        to_string_list(positive),
        outcome_label,
        corrections,
        timing,
        has_layers=bool(layers),
    )
    cohort = replace(
        cohort,
        outcome_candidates=tuple(dict.fromkeys(_get_name(plan, len(tables)) for plan in candidates)),
        evident_outcome=next(
            (_get_name(plan, len(tables)) for plan in candidates[:1] if is_evident_outcome(plan)), None
        ),
        file_questions=tuple(
            make_codes_question(own.suspected_codes, name)
            for name, own in contexts.items()
            if own.suspected_codes
        ),
    )
    return added.join(cohort) if layers else cohort


def _get_name(plan: ColumnPlan, table_count: int) -> str:
    return plan.field.key if table_count > 1 else plan.field.header


def _assemble_cohort(
    tables: list[ParsedTable],
    outcome_plans: list[ColumnPlan],
    positive: list[str],
    outcome_label: str | None,
    corrections: Corrections,
    timing: Timing,
    has_layers: bool,
) -> Cohort:
    identified = identify_tables(
        [collect_identity_columns(table, outcome_plans, has_layers) for table in tables]
    )
    identities = resolve_identities(identified)
    assembly.assign_roles(tables, identified, identities, outcome_plans, corrections)
    assembly.add_age_column(tables, timing, bool(outcome_plans), corrections)
    parsed = {plan: own for table in tables for plan, own in table.columns.items()}
    assembly.assign_variable_names(list(parsed.values()))
    matches, notes = assembly.tabulate_matches(tables, identities)
    outcome = None
    is_deciding: list[np.ndarray | None] = [None] * len(tables)
    if outcome_plans:
        outcome, is_deciding, outcome_notes = read_patient_outcomes(
            outcome_plans, tables, identities, positive, outcome_label
        )
        notes += outcome_notes
    observations = assembly.build_observations(tables, identities, is_deciding)
    count = observations.patient_count
    births = to_dates(reduce_days(observations.birth_days, count, np.fmin))
    cohort = Cohort(
        values=pd.DataFrame(index=pd.RangeIndex(count)),
        columns=tuple(own.column for own in parsed.values()),
        patient_ids=identities.table["patient_id"].rename(None).reset_index(drop=True),
        sheet_rows=identities.table["row"].to_numpy(),
        patient_indices=np.arange(count),
        identifiers=pd.DataFrame({"name": identities.table["name"].array, "birth_date": births}),
        matches=matches,
        outcome=outcome,
        observations=observations,
    )
    cohort = assembly.unify_categories(derive_records(cohort, timing))
    for own, column in zip(parsed.values(), cohort.columns, strict=True):
        own.column = column
    if outcome is not None:
        leave_out_leaks(parsed, cohort.values, outcome.values, corrections)
    table_notes = [note for table in tables for note in (*table.table.notes, *table.dates.make_notes())]
    return replace(
        cohort,
        columns=tuple(own.column for own in parsed.values()),
        site=_gather_sites(
            cohort,
            [
                own.column
                for plan, own in parsed.items()
                if plan.kind == "site" and own.column.role in ("site", "feature")
            ],
        ),
        notes=(
            *table_notes,
            *identities.notes,
            *notes,
            *collect_column_notes(parsed.values()),
            *cohort.notes,
        ),
    )


def _gather_sites(cohort: Cohort, columns: list[Column]) -> pd.Series | None:
    """Each patient's site, from the first file that gives one."""
    if not columns:
        return None
    best = [column for column in columns if column.role == "site"] or columns[:1]
    sites = pd.concat([cohort.values[column.variable.name].astype("str") for column in best], axis=1)
    return sites.bfill(axis=1).iloc[:, 0].astype("category").rename(best[0].header)
