"""Which columns tell one patient from another."""

import numpy as np
import pandas as pd

from crc_core.intake.columns.planning import ColumnPlan, find_best_column
from crc_core.intake.headers import get_header_kind, get_named_kind
from crc_core.intake.normalization import compile_word_pattern, has_word, normalize_words
from crc_core.intake.table.fields import find_first_rows

_PERSON = compile_word_pattern(
    ["patient", "pt", "pat", "subject", "participant", "person", "donor", "患者", "病人"]
)
_MIN_AGREEMENT = 0.8
_MAX_COLUMNS_COMPARED = 30
_MIN_ID_LENGTH = 4


def find_id_columns(plans: list[ColumnPlan]) -> list[ColumnPlan]:
    """Best first. Some other id, as of a bed or a doctor, must not join patients."""

    def is_unique(plan: ColumnPlan) -> bool:
        return len(plan.field.cells.factorize()[0]) == len(plan.field.rows)

    def is_eligible(index: int, plan: ColumnPlan) -> bool:
        if (
            plan.stated
            or plan.identifies_patients
            or get_named_kind(plan.field.title)
            or _PERSON.search(normalize_words(plan.field.title))
        ):
            return True
        return (index < 2 or get_header_kind(plan.field.title) == "patient_id") and is_unique(plan)

    ids = [plan for plan in plans if plan.kind == "patient_id" and not plan.is_empty]
    named = [
        plan for plan in ids if plan.stated or plan.identifies_patients or get_named_kind(plan.field.title)
    ]
    eligible = named or [plan for plan in ids if is_eligible(plans.index(plan), plan)]
    if eligible:
        return sorted(eligible, key=lambda plan: plan.rank)
    serial = find_best_column(plans, "counter")
    is_usable = serial and get_named_kind(serial.field.title) and is_unique(serial)
    return [serial] if serial and is_usable and not find_best_column(plans, "birth_date") else []


def mark_unlisted_id(plans: list[ColumnPlan], is_long: bool) -> None:
    """Take a local id, such as a "Clinic ref", as the patient's if it leads a table that has no other.

    In a table with one row per visit, its repeats must have the same age or date of birth.
    """
    if find_id_columns(plans):
        return
    for plan in plans[:2]:
        title = plan.field.title
        if plan.item or plan.field.positions is not None or plan.kind not in (None, "patient_id", "site"):
            continue
        if not has_word(title, "id_like") or has_word(title, "other_id") or plan.is_empty:
            continue
        labels, indices = plan.field.cells.factorize()
        first_rows = find_first_rows(indices, len(labels))[indices]
        is_repeat = first_rows != np.arange(len(indices))
        traits = [
            other.field.cells.factorize()[1]
            for other in plans
            if (other.item == "age" or other.kind == "birth_date") and other.field.positions is None
        ]
        if not is_repeat.any():
            is_id = plan.kind != "site"
        else:
            agreements = [(trait == trait[first_rows])[is_repeat].mean() for trait in traits]
            is_id = max(agreements, default=float(is_long)) >= _MIN_AGREEMENT
        if is_id:
            plan.kind, plan.identifies_patients = "patient_id", True
            return


def mark_shared_ids(plans_by_table: list[list[ColumnPlan]]) -> None:
    """In a table whose ids match no other table's, take a column that does match as an id."""
    if len(plans_by_table) < 2:
        return
    ids = [set().union(*map(_collect_keys, find_id_columns(plans))) for plans in plans_by_table]
    for index, plans in enumerate(plans_by_table):
        others = set().union(*ids[:index], *ids[index + 1 :])
        for plan in plans[:_MAX_COLUMNS_COMPARED] if others and others.isdisjoint(ids[index]) else ():
            if plan.item or plan.field.positions is not None or plan.kind not in (None, "patient_id", "site"):
                continue
            keys = _collect_keys(plan)
            is_shared = 2 * len(keys & others) > min(len(keys), len(others))
            if is_shared and not has_word(plan.field.title, "other_id"):
                plan.kind, plan.identifies_patients = "patient_id", True
                break


def _collect_keys(plan: ColumnPlan) -> set[str]:
    """The column's values, less the short ones that two columns could share by chance."""
    texts = pd.Series(plan.field.cells.factorize()[0], dtype="str")
    keys = texts.str.lower().str.replace("[ -]", "", regex=True)
    return set(keys[keys.str.len() >= _MIN_ID_LENGTH].tolist())
