"""Which unit a known variable's column is in: as the user says, as the sheet says, or beyond doubt."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from crc_core.intake.formatting import suggest_choice
from crc_core.intake.normalization import make_name_key, make_unit_key
from crc_core.intake.table.fields import Field
from crc_core.notes import InputError, Question
from crc_core.vocabulary import ENTRIES, UNITS, Range


class Unit(NamedTuple):
    """`factor` converts to the canonical unit. It is None for a unit that needs the device to be known."""

    label: str
    factor: float | None
    is_device: bool = False


@cache
def _index_units(name: str) -> dict[str, Unit]:
    entry = ENTRIES[name]
    units = [
        *(Unit(*pair) for pair in entry.units.items()),
        *(Unit(label, None) for label in entry.device_units),
    ]
    return {make_unit_key(unit.label): unit for unit in reversed(units)}


def find_unit(name: str, text: str) -> Unit | None:
    key = make_unit_key(text)
    return _index_units(name).get(key) or (
        _index_units(name).get(key[:-1]) if len(key) > 3 and key[-1] == "s" else None
    )


def parse_unit_choice(name: str, choice: str | float) -> Unit:
    """The user's answer: a unit, a device, or the factor to the canonical unit."""
    entry, text = ENTRIES[name], str(choice)
    for device, factor in entry.devices.items():
        if make_name_key(device) in make_name_key(text):
            return Unit(device, factor, is_device=True)
    if unit := find_unit(name, text):
        return unit
    try:
        factor = float(text.replace(",", "."))
    except ValueError:
        factor = math.nan
    if 0 < factor < math.inf:
        return Unit(f"× {factor:g}", factor)
    raise InputError(
        f'"{text}" is no unit of {entry.variable.label} that is known here. '
        f"{suggest_choice(text, UNITS.get(name, ['1']))} A number is taken as the factor to "
        f"{entry.variable.unit or 1}."
    )


def is_within(values: np.ndarray | float, limits: Range | None) -> np.ndarray:
    low, high = limits or (-math.inf, math.inf)
    return np.asarray((values >= low) & (values <= high))


def infer_unit(name: str, values: np.ndarray) -> Unit | None:
    """The one likely unit in which these values could be a group of patients' results.

    >>> infer_unit("hemoglobin", np.array([11.8, 13.4])).label, infer_unit("hemoglobin", np.array([8.1, 9.0]))
    ('g/dL', None)
    """
    entry = ENTRIES[name]
    if not entry.units:
        return Unit("", 1.0)
    units = [Unit(label, entry.units[label]) for label in entry.likely_units]
    if len(units) == 1 and (entry.typical is None or len(set(entry.units.values())) == 1):
        return units[0]
    # A zero fits every unit, and often stands for "not measured".
    median = float(np.median(values[values > 0])) if (values > 0).any() else math.nan
    if math.isnan(median):
        return units[0] if units else None
    fitting = [
        unit for unit in units if is_within(median * entry.units[unit.label], entry.variable.plausible)
    ]
    # Platelets of 2.5 are possible in 10⁹/L, but typical in lakhs.
    typical_factors = [factor for factor in entry.units.values() if is_within(median * factor, entry.typical)]
    if len(fitting) > 1 or len(units) == 1 or typical_factors:
        fitting = [unit for unit in fitting if is_within(median * entry.units[unit.label], entry.typical)]
    return fitting[0] if len(fitting) == 1 else None


def make_unit_question(name: str, field: Field, problem: str, needs_device: bool = False) -> Question:
    entry = ENTRIES[name]
    choices = tuple(entry.devices) if needs_device else UNITS[name]
    example = choices[0].replace("µ", "u").replace("⁹", "^9").replace("¹²", "^12").replace("²", "2")
    option = f"--unit {name}={example.lower() if needs_device else example}"
    asked = "Which device measured it?" if needs_device else "Which unit is it in?"
    if entry.devices and needs_device:
        option += f", or the device's factor to {entry.variable.unit} as in --unit {name}=0.2"
    elif entry.devices:
        asked = (
            f"Is it in {entry.variable.unit}? If it is in {entry.device_units[0]}, which device measured it?"
        )
        option += f", or for {entry.device_units[0]} --unit {name}={next(iter(entry.devices)).lower()}"
    return Question(f"{field.location} {problem}. {asked}", "units", option, choices, field.key, field.source)
