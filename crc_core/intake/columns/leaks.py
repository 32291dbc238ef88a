"""Columns that give away the outcome, found by their values under any header.

Each rule needs a pattern that no honest test shows, and needs it to be beyond chance for a table of this
size and width. So a strong test stays, and neither a short list nor thousands of columns set a rule off.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.columns.corrections import Corrections
from crc_core.intake.columns.parsed_column import ParsedColumn, make_column_note
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.vocabulary import ENTRIES

_CHANCE = 0.01
"""How often a rule may fire by chance in a whole table."""
_ERROR_SHARE = 0.02
"""The share of a class that may break a pattern through typing errors."""
_MIN_PERFECT_COUNT = 100
"""No honest test is right about this many patients without one exception."""
_MAX_LEVELS = 30


def leave_out_leaks(
    columns: Mapping[ColumnPlan, ParsedColumn],
    values: pd.DataFrame,
    outcome: np.ndarray,
    corrections: Corrections,
) -> None:
    """`values` and `outcome` have a row for each patient."""
    features = {plan: parsed for plan, parsed in columns.items() if parsed.column.role == "feature"}
    leaks = _find_leaks({own.column.variable.name: own.column for own in features.values()}, values, outcome)
    for plan, parsed in features.items():
        if (reason := leaks.get(parsed.column.variable.name)) is None:
            continue
        if corrections.is_included(plan) or parsed.column.variable.group in corrections.included_groups:
            text = f"is used as you asked. {reason}"
            parsed.log.notes.append(make_column_note(parsed.field, "leak", text, warning=True))
        else:
            parsed.column = replace(parsed.column, role="left-out", reason=reason)


def _find_leaks(columns: Mapping[str, Column], table: pd.DataFrame, outcome: np.ndarray) -> dict[str, str]:
    """The reason for each variable that gives away the outcome."""
    rows = np.flatnonzero(~np.isnan(outcome))
    is_case = outcome[rows] == 1
    limit = math.log(_CHANCE / max(len(columns), 1))
    leaks, filled_rows = {}, {}
    numeric = table.select_dtypes(float)
    arrays = dict(zip(numeric.columns, numeric.to_numpy()[rows].T, strict=True))
    for name, column in columns.items():
        is_category = name not in arrays
        values = table[name].cat.codes.to_numpy()[rows] if is_category else arrays[name]
        filled = values >= 0 if is_category else ~np.isnan(values)
        is_known = column.meaning is not None and not ENTRIES[column.meaning].as_written
        reason = _check_gaps(filled, is_case, limit) or _check_values(
            values[filled], is_case[filled], limit, is_category, is_known
        )
        if reason:
            leaks[name] = reason
        if filled.mean() < 0.5:
            filled_rows[name] = filled
    gates = [name for name in leaks if name in filled_rows and filled_rows[name][is_case].all()]
    for name, filled in filled_rows.items():
        for gate in gates[:10] if name not in leaks else ():
            if filled_rows[gate][filled].all() and _log_tail(filled, filled_rows[gate]) < limit:
                leaks[name] = (
                    f'It is filled in only where "{columns[gate].header}" is, which gives away the outcome.'
                )
    return leaks


def _check_gaps(filled: np.ndarray, is_case: np.ndarray, limit: float) -> str | None:
    if filled.all() or not filled.any():
        return None
    for side, noun in ((is_case, "cases"), (~is_case, "controls")):
        strays = (filled & ~side).sum()
        one_sided = (
            strays <= _ERROR_SHARE * filled.sum() and filled[~side].mean() <= 0.1 * filled[side].mean()
        )
        if one_sided and _log_tail(filled, side) < limit:
            return f"It is filled in only for {noun}, which gives away the outcome."
    if _marks_every_case(filled, is_case):
        return "It is filled in for every case and few others, which gives away the outcome."
    return None


def _check_values(
    values: np.ndarray, is_case: np.ndarray, limit: float, is_category: bool, is_known: bool
) -> str | None:
    cases, controls = values[is_case], values[~is_case]
    smaller = min(len(cases), len(controls))
    if not smaller:
        return None
    is_large = len(values) >= _MIN_PERFECT_COUNT and smaller >= 20
    if is_known and not is_large:
        return None
    few_values = is_category or len(np.unique(values[: 2 * _MAX_LEVELS])) <= _MAX_LEVELS
    if few_values and _is_recoding(values, is_case, limit, exact=is_known):
        return "Its values are the outcome under other names."
    if is_known:
        return None
    if (
        len(cases) >= _MIN_PERFECT_COUNT
        and (cases == cases[0]).all()
        and _marks_every_case(values == cases[0], is_case)
    ):
        return "Every case has the same value and few others do, which gives away the outcome."
    if len(controls) >= 20 and (controls == controls[0]).all():
        marked = values != controls[0]
        varied = len(np.unique(values[marked])) > 1 and marked[is_case].mean() >= 0.5
        if varied and _log_tail(marked, is_case) < limit:
            return "Only cases have anything but one fixed value, which gives away the outcome."
    gap = 0 if is_category else max(cases.min() - controls.max(), controls.min() - cases.max())
    is_wide = gap > 0 and gap > np.ptp(cases) + np.ptp(controls) and smaller >= 10
    if gap > 0 and (is_large or (is_wide and math.log(2) - _log_choose(len(values), smaller) < limit)):
        return "It separates cases from controls without one exception, as no real test does."
    return None


def _is_recoding(values: np.ndarray, is_case: np.ndarray, limit: float, exact: bool) -> bool:
    which, levels = pd.factorize(values)
    if len(levels) > min(_MAX_LEVELS, len(values) / 4):
        return False
    cases, controls = (np.bincount(which[side], minlength=len(levels)) for side in (is_case, ~is_case))
    of_cases = cases / cases.sum() > controls / controls.sum()
    missed, false = int(cases[~of_cases].sum()), int(controls[of_cases].sum())
    allowed = 0 if exact else _ERROR_SHARE
    if missed > allowed * cases.sum() or false > allowed * controls.sum():
        return False
    # A union bound over the ways to split the levels in two and to place the slips.
    ways = len(levels) * math.log(2) + _log_choose(len(values), missed + false)
    return ways - _log_choose(len(values), int(cases.sum())) < limit


def _marks_every_case(marked: np.ndarray, is_case: np.ndarray) -> bool:
    return bool(
        is_case.sum() >= _MIN_PERFECT_COUNT and marked[is_case].all() and marked[~is_case].mean() <= 0.2
    )


def _log_tail(marked: np.ndarray, side: np.ndarray) -> float:
    """The log of the chance that at least this many marked rows fall on this side (hypergeometric)."""
    total, size, drawn, hits = len(side), int(side.sum()), int(marked.sum()), int((marked & side).sum())
    terms = [
        _log_choose(size, k) + _log_choose(total - size, drawn - k) for k in range(hits, min(size, drawn) + 1)
    ]
    return float(np.logaddexp.reduce(terms)) - _log_choose(total, drawn)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
