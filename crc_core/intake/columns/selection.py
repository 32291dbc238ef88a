"""Which columns models may use: none that identifies anyone, gives the answer, or repeats another."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Column, Role
from crc_core.intake.columns.corrections import Corrections
from crc_core.intake.columns.parsed_column import ParsedColumn, make_column_note
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.type_inference import get_stated_unit
from crc_core.intake.columns.units import find_unit
from crc_core.intake.formatting import quote_list
from crc_core.intake.normalization import make_name_key
from crc_core.notes import Note, Question
from crc_core.vocabulary import ENTRIES, NOT_FEATURES, RESEMBLANCE, STOOL_TESTS, VARIABLES

AFTERWARDS = ("endoscopy", "diagnosis")
_EXCLUDED = "You chose to leave it out."
_MAX_NOTES = 10


def resolve_duplicate_columns(
    parsed: Mapping[ColumnPlan, ParsedColumn], corrections: Corrections
) -> list[ColumnPlan]:
    """Where columns of one table hold one item, they are repeats of a test, or else only one is the item.

    Returns the others, which become unknown columns and must be parsed again.
    """
    claims = defaultdict(list)
    for plan, own in parsed.items():
        name = own.column.meaning
        if name and not ENTRIES[name].as_written and plan.field.positions is None and plan.parent is None:
            claims[plan.field.source, name].append(plan)
    displaced = []
    for (_, name), plans in claims.items():
        weakness = {plan: _rank_weakness(plan, name, corrections) for plan in plans}
        first, *rest = sorted(plans, key=weakness.__getitem__)
        for plan in rest:
            is_copy = pd.Series(parsed[plan].values).equals(pd.Series(parsed[first].values))
            is_tie = weakness[plan] == weakness[first] and not any(weakness[plan][:2]) and not is_copy
            if _is_repeat(name, plan, first, is_tie, has_foreign_unit=weakness[plan][3]):
                continue
            if is_tie:
                raise _make_duplicate_question(name, first, plan)
            if is_copy:
                plan.repeats = first.field.header
            elif "diagnos" in make_name_key(plan.field.title):
                plan.kind = "diagnosis"
            if name in RESEMBLANCE["items"]:
                plan.heading = replace(plan.heading, resembles=name)
            plan.former_group, plan.item = VARIABLES[name].group, None
            displaced.append(plan)
    return displaced


def _is_repeat(name: str, plan: ColumnPlan, first: ColumnPlan, is_tie: bool, has_foreign_unit: bool) -> bool:
    """A rule must see every column of a decisive item. Two with one header and no dates may be a slip."""
    if name in STOOL_TESTS or (VARIABLES[name].kind == "yes-no" and VARIABLES[name].group == "symptom"):
        return True
    if not ENTRIES[name].is_decisive or has_foreign_unit:
        return False
    is_same_title = make_name_key(plan.field.title) == make_name_key(first.field.title)
    is_numeric = VARIABLES[name].kind == "number"
    return not (is_tie and is_numeric and is_same_title and not plan.field.date_fields)


def _make_duplicate_question(name: str, first: ColumnPlan, second: ColumnPlan) -> Question:
    keys = [first.field.key, second.field.key]
    text = f"The columns {quote_list(keys)} both hold {VARIABLES[name].label}. Which should be left out?"
    return Question(text, "exclude", f'--exclude "{keys[1]}"', keys, source=first.field.source)


def _rank_weakness(plan: ColumnPlan, name: str, corrections: Corrections) -> tuple[bool, ...]:
    unit = get_stated_unit(plan.field, plan.heading)
    is_foreign = bool(unit and ENTRIES[name].units and not find_unit(name, unit))
    is_unused = corrections.is_excluded(plan) or plan.is_empty
    is_afterwards = plan.group in AFTERWARDS and plan.group not in corrections.included_groups
    return is_unused, is_afterwards, not plan.stated, is_foreign, name in plan.heading.vague


def assign_role(plan: ColumnPlan, column: Column, role: Role | None, corrections: Corrections) -> Column:
    """`role` is set for the id, the site and the outcome. Only the site can also be a feature."""
    group = plan.group or column.variable.group
    reason = _find_reason(plan, group, corrections)
    if role == "outcome":
        reason = ""
    elif role == "id":
        reason = NOT_FEATURES["patient_id"]["reason"]
    elif not reason:
        role = "feature"
    return replace(
        column,
        variable=column.variable if group == column.variable.group else replace(column.variable, group=group),
        role=role or "left-out",
        reason=reason,
        source=plan.field.source,
        kind=plan.kind,
        is_excluded=reason == _EXCLUDED,
    )


def _find_reason(plan: ColumnPlan, group: str, corrections: Corrections) -> str:
    """Why models leave this column out, or nothing. A choice of one column beats a choice of its group."""
    is_included = corrections.is_included(plan)
    if corrections.is_excluded(plan) or (group in corrections.excluded_groups and not is_included):
        return _EXCLUDED
    if is_included:
        return ""
    if plan.repeats:
        return f'It repeats "{plan.repeats}".'
    if (plan.kind or group in AFTERWARDS) and not (
        group in AFTERWARDS and group in corrections.included_groups
    ):
        return str(NOT_FEATURES[plan.kind or group]["reason"])
    if plan.is_empty:
        return "It is empty."
    return "" if plan.field.title or plan.stated else "It has no header."


def varies_within_patients(values: np.ndarray | pd.Categorical, patients: np.ndarray) -> bool:
    numbers = (
        np.where(values.codes < 0, np.nan, values.codes) if isinstance(values, pd.Categorical) else values
    )
    is_filled = ~np.isnan(numbers)
    last = np.full(patients.max() + 1, np.nan)
    last[patients[is_filled]] = numbers[is_filled]
    return bool((last[patients[is_filled]] != numbers[is_filled]).any())


def collect_column_notes(columns: Iterable[ParsedColumn]) -> list[Note]:
    """Slips in a column that nothing uses are not worth a note. Known items may still raise flags."""
    notes = []
    left_out = defaultdict(list)
    for parsed in columns:
        column = parsed.column
        if column.role == "feature" or (column.meaning and column.variable.group not in AFTERWARDS):
            notes += parsed.log.notes
        if column.reason:
            left_out[column.reason].append(parsed.field)
    for reason, fields in left_out.items():
        if len(fields) > _MAX_NOTES:
            headers = quote_list(field.header for field in fields)
            notes.append(
                Note("left-out", "info", f"The columns {headers} are each left out of models. {reason}")
            )
        else:
            notes += [
                make_column_note(field, "left-out", f"is left out of models. {reason}") for field in fields
            ]
    return notes
