"""Which of the items that share a header a column holds, judged by its unit and its values."""

import numpy as np

from crc_core.intake.columns.numbers import read_numbers
from crc_core.intake.columns.type_inference import get_cell_units, get_stated_unit
from crc_core.intake.columns.units import find_unit, infer_unit, is_within
from crc_core.intake.headers import Heading
from crc_core.intake.table.fields import Field
from crc_core.notes import Question
from crc_core.vocabulary import ENTRIES, VARIABLES


def choose_item(field: Field, heading: Heading) -> str:
    """Of items such as FIT as a number and as positive or negative, the likeliest."""
    return list_fitting_items(field, heading)[0]


def list_fitting_items(field: Field, heading: Heading) -> list[str]:
    """More than one if the values fit several, as 62 fits "Ht" as inches and as a haematocrit."""
    if len(heading.items) == 1:
        return list(heading.items)
    numbers = read_numbers(field, None)
    labels, indices = get_cell_units(field, numbers)
    values = numbers.values[~np.isnan(numbers.values)]
    unit = get_stated_unit(field, heading) or max((labels[index] for index in np.unique(indices)), key=len)
    measured = [name for name in heading.items if VARIABLES[name].kind == "number"]
    answered = [name for name in heading.items if name not in measured]
    in_unit = [name for name in measured if unit and find_unit(name, unit)]
    if in_unit == ["fit"]:
        return in_unit
    # A FIT column may give a number only where the test was positive; then the numbers are what counts.
    is_text = numbers.unreadable.sum() > len(values) and not (in_unit or heading.items[0] in measured)
    if answered and numbers.unreadable.any() and (is_text or not len(values)):
        return answered[:1]
    if len(in_unit) == 1:
        return in_unit
    if not measured or not len(values):
        return list(heading.items[:1])
    if answered and not unit and numbers.bounds is None and np.isin(values, (0, 1, 2)).all():
        return list(heading.items[:1])
    typical = [name for name in in_unit or measured if _is_typical(name, values, unit if in_unit else "")]
    return typical or (in_unit or measured)[:1]


def _is_typical(name: str, values: np.ndarray, stated_unit: str) -> bool:
    unit = find_unit(name, stated_unit) if stated_unit else infer_unit(name, values)
    return bool(unit and unit.factor and is_within(np.median(values) * unit.factor, ENTRIES[name].typical))


def make_meaning_question(field: Field, items: list[str], problem: str) -> Question:
    """`problem` follows the column's name, and `items` are the meanings to choose from."""
    option = " or ".join(f'--column "{field.key}={item}"' for item in items)
    return Question(
        f"{field.location} {problem}. What does it hold?", "columns", option, items, field.key, field.source
    )
