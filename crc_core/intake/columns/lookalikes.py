"""Values whose item is not certain: under a header that only resembles a decisive one, or in prose."""

import re
from dataclasses import dataclass

import numpy as np

from crc_core.intake.cell_parsing import is_positive_result, parse_leading_yes_no, parse_number
from crc_core.intake.columns.dates import parse_date
from crc_core.intake.columns.units import find_unit, infer_unit, is_within
from crc_core.intake.headers import Heading
from crc_core.intake.normalization import has_word, is_missing, is_unit, normalize_words
from crc_core.intake.resemblance import has_marker
from crc_core.intake.table.fields import Field
from crc_core.vocabulary import ENTRIES, RESEMBLANCE

_RELATIVE = r"(?=.*(\b(relatives?|father|mother|brother|sister|sibling|fdrs?|fhx?)\b|亲属|父亲|母亲))"


@dataclass(frozen=True)
class RelatedQuantity:
    """Under a header that matches `pattern`, a number from `low` up to `high` may stand for a finding."""

    pattern: str
    low: float
    high: float
    description: str


_RELATED_QUANTITIES = (
    RelatedQuantity(
        r" ?((stool|fa?ecal|bowel) (test|screen\w*|result|kit)( test)?( results?)?"
        r"|[大粪]便(检查|检测|筛查)(结果)?) ?$",
        10,
        np.inf,
        "a positive stool blood test",
    ),
    RelatedQuantity(r"(?=.*(weight|\bwt\b|体重)).*(change|diff|delta|变化)", -np.inf, 0, "a loss of weight"),
    RelatedQuantity(_RELATIVE + r".*(\bage\b|年龄)", 5, 60, "a relative's age at diagnosis"),
    RelatedQuantity(_RELATIVE + r".*(\b(number|no of|how many|affected)\b|人数)", 2, 20, "a family history"),
    RelatedQuantity(
        r" ?(dre|(digital )?rectal exam\w*|(直肠|肛门)指[检诊])( (result|findings?))? ?$", 1, 10, "a finding"
    ),
)


def find_related_quantity(header: str) -> RelatedQuantity | None:
    words = normalize_words(header)
    return next((quantity for quantity in _RELATED_QUANTITIES if re.match(quantity.pattern, words)), None)


def normalize_measurement(item: str, value: float, bound: str, unit_text: str) -> tuple[float, str] | None:
    """One value of `item` in its canonical unit, with its bound. None if its unit cannot be told."""
    entry = ENTRIES[item]
    unit = find_unit(item, unit_text) if unit_text and entry.units else infer_unit(item, np.array([value]))
    if entry.devices and (unit is None or unit.factor is None):
        # No device reads lower than µg/g, so a small number is under the cut-off in any unit.
        return (value, bound) if _is_unremarkable(item, value, bound) else None
    if unit is None or unit.factor is None or not is_within(value * unit.factor, entry.variable.plausible):
        return None
    return value * unit.factor, bound


def judge_lookalike(text: str, heading: Heading, field: Field, is_binary: bool) -> bool | None:
    """Whether a cell would raise no flag even if it held the item that its header resembles.

    None for words, which need reading. `is_binary` says that the column's 0 and 1 are no and yes.
    """
    item = heading.resembles
    if is_missing(text) or parse_date(text) or (is_unit(text) and len(text) > 1):
        return True
    number, answer = parse_number(text), parse_leading_yes_no(text)
    if answer is not None and (is_binary or not number):
        if has_marker(field.title, "procedure"):
            return not is_positive_result(text)
        return answer == _is_yes_reassuring(heading, field.title)
    if number:
        unit = number.unit or heading.unit
        converted = normalize_measurement(item, number.value, number.bound, unit)
        return converted is not None and _is_unremarkable(item, *converted)
    if re.search(r"\d", text) and not re.search(r"\d[/-]\d", text):
        return False
    return True if has_word(text, "accepted") and has_marker(field.title, "procedure") else None


def _is_unremarkable(item: str, value: float, bound: str) -> bool:
    low, high = RESEMBLANCE["items"][item]["unremarkable"]
    if bound.startswith("<"):
        return low == 0 and value <= (np.ceil(high) if bound == "<" else high)
    return bool(low <= value <= high) and (not bound or ENTRIES[item].low_is_worse)


def _is_yes_reassuring(heading: Heading, title: str) -> bool:
    """True of "Hb normal" and "Hb >120", false of "Hb low" and "Hb <110"."""
    if heading.reference:
        return heading.reference.lstrip().startswith((">", "≥")) == ENTRIES[heading.resembles].low_is_worse
    return has_marker(title, "reassuring") and not has_marker(title, "departure")
