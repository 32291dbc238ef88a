"""Columns of a known numeric item, converted to its canonical unit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.cell_parsing import parse_plain_yes_no
from crc_core.intake.columns.numbers import Decimals, Numbers, apply_censoring, read_numbers
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn, make_column_note
from crc_core.intake.columns.ranges import read_ranges
from crc_core.intake.columns.type_inference import get_cell_units, get_stated_unit
from crc_core.intake.columns.units import (
    Unit,
    find_unit,
    infer_unit,
    is_within,
    make_unit_question,
    parse_unit_choice,
)
from crc_core.intake.headers import Heading
from crc_core.intake.table.fields import Field
from crc_core.notes import Note, Question
from crc_core.vocabulary import ENTRIES, Variable


def read_amounts(
    field: Field, heading: Heading, variable: Variable, decimals: Decimals, chosen: Unit | None
) -> ParsedColumn | Question | Note:
    """`chosen` is the user's unit. A note says that the column holds no numbers at all."""
    entry = ENTRIES[variable.name]
    known_unit = chosen or find_unit(variable.name, get_stated_unit(field, heading))
    numbers = read_numbers(
        field,
        decimals,
        entry.none_is_zero,
        lambda values: _convert_if_plausible(variable, values, known_unit),
    )
    if not entry.is_decisive and _has_only_words(field, numbers):
        text = f"has no numbers, so it was not read as {variable.label}."
        return make_column_note(field, "not-numbers", text, warning=True)
    if numbers.units is not None and (known_unit or not isinstance(field.unit, str)):
        numbers = _reject_foreign_units(numbers, variable.name)
    log = CellLog()
    converted = _find_factors(field, heading, variable, numbers, chosen, log)
    if isinstance(converted, Question):
        return converted
    unit, factors = converted
    log.report_unreadable(field, numbers.unreadable, "unreadable", "is not a number")
    in_other_unit = ~np.isnan(numbers.values) & np.isnan(factors)
    log.report_unreadable(field, in_other_unit, "unreadable", f"is in no known unit of {variable.label}")
    # Rounding keeps 55 ng/mL ÷ 5 from landing just beside a cut-off of 11.
    limits = np.round(numbers.values * factors, 10)
    low, high = variable.plausible or (-np.inf, np.inf)
    in_unit = f" in {unit.label}" if unit.label in entry.units else ""
    for mask, direction in ((limits < low, "low"), (limits > high, "high")):
        remedy = "Correct the cell, or the column's unit." if in_unit else ""
        log.report_unreadable(
            field, mask, "impossible", f"is too {direction} for {variable.label}{in_unit}", remedy
        )
        limits[mask] = np.nan
    if variable.name == "age" and numbers.bounds is not None:
        # Half a detection limit is a fair guess at a result, but half an age limit is nobody's age.
        is_range = np.isin(numbers.bounds, ("<", "<=")) & ~np.isnan(limits)
        log.report_unreadable(field, is_range, "unreadable", "is a range of ages", "Give the age itself.")
        limits[is_range] = np.nan
    values, bounds = apply_censoring(limits, numbers.bounds)
    column = Column(field.header, variable, meaning=variable.name, unit=unit.label, factor=unit.factor or 1.0)
    return ParsedColumn(
        field, column, values, log, bounds, ranges=read_ranges(field, heading, variable, factors)
    )


def _reject_foreign_units(numbers: Numbers, name: str) -> Numbers:
    """Where the sheet states the unit, the S of "8S" is a typing error and not the column's unit."""
    indices, labels = pd.factorize(numbers.units)
    is_foreign = np.array([bool(label) and find_unit(name, label) is None for label in labels])[indices]
    return replace(
        numbers,
        values=np.where(is_foreign, np.nan, numbers.values),
        unreadable=numbers.unreadable | is_foreign,
    )


def _has_only_words(field: Field, numbers: Numbers) -> bool:
    if (numbers.values > 0).any():
        return False
    texts = field.cells[numbers.unreadable].factorize()[0]
    return bool(numbers.unreadable.sum() >= 3 or any(map(parse_plain_yes_no, texts)))


def _convert_if_plausible(variable: Variable, values: np.ndarray, unit: Unit | None) -> np.ndarray | None:
    """`values` in the canonical unit, or None if they cannot be this item's."""
    unit = unit or infer_unit(variable.name, values)
    if unit is None or unit.factor is None:
        return values if ENTRIES[variable.name].devices or unit else None
    converted = values * unit.factor
    return converted if is_within(converted, variable.plausible).all() else None


def _find_factors(
    field: Field, heading: Heading, variable: Variable, numbers: Numbers, chosen: Unit | None, log: CellLog
) -> tuple[Unit, np.ndarray] | Question:
    """The column's unit, and the factor for each cell, since a cell may state a unit of its own."""
    name, is_given = variable.name, ~np.isnan(numbers.values)
    if not variable.unit:
        return Unit("", 1.0), np.ones(len(is_given))
    labels, indices = get_cell_units(field, numbers)
    counts = np.bincount(indices[is_given], minlength=len(labels))
    used = [labels[index] for index in np.argsort(-counts, kind="stable") if counts[index]]
    stated = used[0] if len(used) == 1 and used[0] else get_stated_unit(field, heading)
    if not used:
        named = chosen or find_unit(name, stated)
        return named if named and named.factor else Unit(variable.unit, 1.0), np.ones(len(is_given))
    if chosen and chosen.factor is None:
        stated, chosen = chosen.label, None
    device = chosen or (parse_unit_choice(name, heading.device) if heading.device else None)
    if chosen:
        own = find_unit(name, stated)
        if own and own.factor != chosen.factor and (own.factor or chosen.label == variable.unit):
            text = f"says {stated} but was read as {chosen.label}."
            log.notes.append(make_column_note(field, "unit-changed", text, warning=True))
        unit: Unit | Question = chosen
    elif stated:
        unit = _check_stated_unit(
            field, heading, name, stated, numbers.values[is_given] if len(used) == 1 else None
        )
    else:
        is_bare = is_given & np.array([not label for label in labels])[indices]
        unit = _infer_column_unit(field, variable, numbers.values[is_bare], used, log)
    if isinstance(unit, Question):
        return unit
    by_label = [unit if not label or len(used) == 1 else find_unit(name, label) for label in labels]
    undecided = [own for own, count in zip(by_label, counts, strict=True) if count and own and not own.factor]
    if undecided and device is None:
        problem = f"is in {undecided[0].label}, which means a different amount on each device"
        return make_unit_question(name, field, problem, needs_device=True)
    factors = [np.nan if own is None else own.factor or (device or unit).factor for own in by_label]
    return unit if unit.factor else device or unit, np.array(factors, float)[indices]


def _check_stated_unit(
    field: Field, heading: Heading, name: str, stated: str, values: np.ndarray | None
) -> Unit | Question:
    """`values` are those in the unit `stated`, if all are."""
    unit, in_header = find_unit(name, stated), find_unit(name, heading.unit)
    in_row = find_unit(name, field.unit) if isinstance(field.unit, str) else None
    if in_row and in_header and in_header.factor != in_row.factor:
        return make_unit_question(
            name, field, f"says {in_header.label}, but its row of units says {in_row.label}"
        )
    if unit is None:
        problem = f"is in {stated}, which is no known unit of {ENTRIES[name].variable.label}"
        return make_unit_question(name, field, problem)
    if unit.factor and values is not None and _is_contradicted(name, values, unit.factor):
        return make_unit_question(name, field, f"says {stated}, but its values are impossible in that unit")
    return unit


def _infer_column_unit(
    field: Field, variable: Variable, bare_values: np.ndarray, used: list[str], log: CellLog
) -> Unit | Question:
    """`bare_values` have no unit beside them, and `used` are the units that other cells have."""
    name = variable.name
    unit = infer_unit(name, bare_values) if len(bare_values) else None
    if unit and (len(ENTRIES[name].likely_units) > 1 or variable.group == "blood"):
        text = f"states no unit. It was read as {unit.label}, the only usual unit that fits its values."
        log.notes.append(make_column_note(field, "unit-inferred", text))
    written = [found for label in used if (found := find_unit(name, label))]
    if unit is None and written and (not len(bare_values) or len(set(written)) == 1):
        unit = written[0]
    return unit or make_unit_question(name, field, "states no unit")


def _is_contradicted(name: str, values: np.ndarray, factor: float) -> bool:
    """Whether most values are impossible in the stated unit and fine in another."""
    entry, values = ENTRIES[name], values[values > 0]
    if not len(values) or entry.typical is None:
        return False
    if is_within(values * factor, entry.variable.plausible).mean() >= 0.5:
        return False
    return any(is_within(np.median(values) * other, entry.typical) for other in entry.units.values())
