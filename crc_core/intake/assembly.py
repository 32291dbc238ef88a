"""From parsed tables to a cohort: the columns' roles, the patients, their outcomes and their observations."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column, Role
from crc_core.intake.columns.corrections import Corrections
from crc_core.intake.columns.parsed_column import ParsedColumn, make_column_note
from crc_core.intake.columns.planning import ColumnPlan, find_best_column
from crc_core.intake.columns.selection import assign_role, varies_within_patients
from crc_core.intake.formatting import quote_list
from crc_core.intake.normalization import make_unit_key
from crc_core.intake.records.building import ParsedTable, SeriesBuilder
from crc_core.intake.records.identifiers import IdentifiedTable
from crc_core.intake.records.identity import Identities
from crc_core.intake.records.table_dates import EVENT_KINDS
from crc_core.notes import Note, Question
from crc_core.observations import Observations, Timing
from crc_core.vocabulary import ENTRIES, VARIABLES


def assign_roles(
    tables: Sequence[ParsedTable],
    identified: Sequence[IdentifiedTable],
    identities: Identities,
    outcomes: Sequence[ColumnPlan],
    corrections: Corrections,
) -> None:
    for parsed, own, patients in zip(tables, identified, identities.patients, strict=True):
        site = find_best_column([plan for plan in parsed.columns if plan not in outcomes], "site")
        for plan, result in parsed.columns.items():
            role: Role | None = (
                "outcome"
                if plan in outcomes
                else "id"
                if plan.field is own.id_field
                else "site"
                if plan is site
                else None
            )
            result.column = assign_role(plan, result.column, role, corrections)
            is_line_detail = parsed.table.is_long and plan.field.positions is None and plan.item is None
            is_optional = result.column.role == "feature" and not corrections.is_included(plan)
            if is_line_detail and is_optional and varies_within_patients(result.values, patients):
                result.column = replace(
                    result.column, role="left-out", reason="It differs from test to test."
                )


def add_age_column(
    tables: Sequence[ParsedTable], timing: Timing, has_outcome: bool, corrections: Corrections
) -> None:
    """Where no column states the age, a date of birth stands for it."""
    columns = {plan: own for parsed in tables for plan, own in parsed.columns.items()}
    birth = find_best_column(list(columns), "birth_date")
    stated = [
        plan for plan, own in columns.items() if own.column.meaning == "age" and not own.column.question
    ]
    if birth is None or any(not plan.is_empty for plan in stated):
        return
    parsed = columns[birth]
    has_dates = any(table.dates.has_dates for table in tables)
    if has_outcome and not (has_dates or timing.as_of or timing.exam_day):
        text = (
            f"{birth.field.location} gives dates of birth, but no column gives an age or the exam's date. On "
            "which day should ages be counted?"
        )
        question = Question(text, "exam_date", "--exam-date today", ["today"])
        parsed.column = replace(parsed.column, meaning="age", question=question)
        return
    column = Column(birth.field.header, VARIABLES["age"], meaning="age", unit=VARIABLES["age"].unit)
    plan = ColumnPlan(birth.field, birth.heading, "age", parent=birth)
    parsed.column = replace(assign_role(plan, column, None, corrections), kind="birth_date")
    when = "their latest result" if has_dates else timing.exam_day or timing.as_of or "today"
    parsed.log.notes.append(
        make_column_note(birth.field, "age-from-dates", f"gave each patient's age, counted to {when}.")
    )


def assign_variable_names(columns: Sequence[ParsedColumn]) -> None:
    """Columns with one name are joined, so those that hold different things must get different names."""
    first_by_name: dict[str, Column] = {}
    for parsed in columns:
        column, name = parsed.column, parsed.column.variable.name
        is_canonical = column.meaning == name and column.question is None
        is_reserved = name in ("patient_id", "outcome", "text") and column.role == "feature"
        if is_reserved or (name in ENTRIES and not ENTRIES[name].as_written and not is_canonical):
            name = f"{name} (as written)"
        first = first_by_name.setdefault(name, column)
        if not is_canonical and not _are_joinable(first, column):
            name = f"{name} ({column.source})"
        if name != column.variable.name:
            parsed.column = replace(column, variable=replace(column.variable, name=name))


def _are_joinable(one: Column, other: Column) -> bool:
    is_category = [column.variable.kind == "category" for column in (one, other)]
    is_used = [column.role == "feature" for column in (one, other)]
    is_same_unit = not one.unit or not other.unit or make_unit_key(one.unit) == make_unit_key(other.unit)
    return len(set(is_category)) == len(set(is_used)) == 1 and is_same_unit


def build_observations(
    tables: Sequence[ParsedTable], identities: Identities, is_deciding: Sequence[np.ndarray | None]
) -> Observations:
    """`is_deciding` marks, in each table that has the outcome, the rows that state their patient's."""
    series, dates = [], defaultdict(list)
    for parsed, patients, mask in zip(tables, identities.patients, is_deciding, strict=True):
        builder = SeriesBuilder(parsed, patients)
        series += builder.build_all()
        events = [plan for plan in parsed.columns if plan.kind in EVENT_KINDS and not plan.is_empty]
        if birth := find_best_column(list(parsed.columns), "birth_date"):
            dates["birth"].append(builder.build_dates(birth))
        dates["colonoscopy"] += [
            builder.build_dates(plan) for plan in events if plan.kind != "diagnosis_date"
        ]
        index_plans = [plan for plan in events if plan.kind != "past_colonoscopy_date"]
        if mask is not None and not index_plans and len(tables) > 1 and not _has_results(parsed):
            # The only date in a file of outcomes is that of the outcome.
            index_plans = [plan for plan in parsed.columns if plan.field in parsed.dates.row_dates[:1]]
        dates["index"] += [builder.build_dates(plan, mask) for plan in index_plans]
    return Observations(
        len(identities.table),
        tuple(series),
        identities.doubts,
        tuple(dates["birth"]),
        tuple(dates["colonoscopy"]),
        tuple(dates["index"]),
        next((parsed.dates.question for parsed in tables if parsed.dates.question), None),
    )


def _has_results(parsed: ParsedTable) -> bool:
    return any(plan.group in ("blood", "stool", "symptom") for plan in parsed.columns)


def unify_categories(cohort: Cohort) -> Cohort:
    """A variable that was joined from several files has the categories of them all."""

    def update(column: Column) -> Column:
        if column.variable.kind != "category" or column.role != "feature":
            return column
        categories = tuple(cohort.values[column.variable.name].cat.categories.tolist())
        return replace(column, variable=replace(column.variable, categories=categories))

    return replace(cohort, columns=tuple(map(update, cohort.columns)))


def tabulate_matches(
    tables: Sequence[ParsedTable], identities: Identities
) -> tuple[pd.DataFrame, list[Note]]:
    """Whether each patient is in each file, and notes on who matched."""
    count = len(identities.table)
    matches = pd.DataFrame(
        {
            parsed.table.name: np.bincount(patients, minlength=count) > 0
            for parsed, patients in zip(tables, identities.patients, strict=True)
        }
    )
    row_count = sum(map(len, identities.patients))
    if len(tables) == 1:
        text = f"The {row_count:,} rows are of {count:,} patients, each of whom gets one record."
        return matches, [Note("repeated-patients", "info", text)] if count < row_count else []
    notes = []
    for name, is_in in matches.items():
        is_alone = is_in & (matches.sum(axis=1) == 1)
        text = (
            f"{name} has {is_in.sum():,} patients, of whom {(is_in & ~is_alone).sum():,} are also in "
            "another file."
        )
        if is_alone.any():
            text += f" Only in this file: {quote_list(identities.table['patient_id'][is_alone.to_numpy()])}."
        notes.append(Note("joined", "warning" if is_alone.equals(is_in) else "info", text))
    return matches, notes
