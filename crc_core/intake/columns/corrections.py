"""The user's corrections, checked against the files so that a mistyped name is never ignored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.units import parse_unit_choice
from crc_core.intake.formatting import quote_list, suggest_choice
from crc_core.intake.headers import read_header_as
from crc_core.intake.normalization import make_name_key
from crc_core.notes import InputError
from crc_core.vocabulary import GROUPS, UNITS, VARIABLES

UNKNOWN = "other"
"""In `columns`, keeps a column as an unknown one, under its own header."""
ROLES = (
    "patient_id",
    "name",
    "site",
    "birth_date",
    "exam_date",
    "colonoscopy_date",
    "diagnosis_date",
    "free_text",
)
_MEANINGS = {make_name_key(name): name for name in (*VARIABLES, *ROLES, UNKNOWN)} | {
    "id": "patient_id",
    "unknown": UNKNOWN,
}

type Codes = str | Mapping[object, object]


def to_string_list(given: object) -> list[str]:
    if given is None:
        return []
    return list(map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given]))


class Corrections:
    """Each correction, attached to the columns that it names by a key, a header or a canonical name.

    A canonical name or a group that these files lack is no mistake: one script may read many files.
    `units` were given for a column, and `item_units` for an item in whichever column it is.
    """

    def __init__(
        self,
        plans: list[ColumnPlan],
        columns: Mapping[str, str] | None,
        units: Mapping[str, str | float] | None,
        codes: Mapping[str, Codes] | None,
        exclude: object,
        include: object,
    ) -> None:
        self._plans = plans
        self._by_header: dict[str, list[ColumnPlan]] = defaultdict(list)
        for plan in plans:
            for name in {plan.field.header, plan.field.key}:
                self._by_header[name].append(plan)
        for header, meaning in (columns or {}).items():
            for plan in self.find_columns(str(header)):
                _assign_meaning(plan, meaning)
        self.units: dict[ColumnPlan, str | float] = {}
        self.item_units: dict[str, str | float] = {}
        for name, unit in (units or {}).items():
            if name in UNITS and name not in self._by_header:
                parse_unit_choice(name, unit)
                self.item_units[name] = unit
            else:
                self.units |= dict.fromkeys(self._find_named(str(name)), unit)
        self.codes = {
            plan: parse_codes(given)
            for name, given in (codes or {}).items()
            for plan in self._find_named(str(name))
        }
        self._excluded, self.excluded_groups = self._select_columns(to_string_list(exclude))
        self._included, self.included_groups = self._select_columns(to_string_list(include))

    def is_excluded(self, plan: ColumnPlan) -> bool:
        """By its own name, its item's, or that of the column it was found in. Groups are not considered."""
        return not self._excluded.isdisjoint((plan, plan.parent, plan.item))

    def is_included(self, plan: ColumnPlan) -> bool:
        return not self._included.isdisjoint((plan, plan.item))

    def find_columns(self, name: str) -> list[ColumnPlan]:
        """The column with this name in each file that has one."""
        found = self._find_by_header(name) or self._find_named(name, others=())
        if max(Counter(plan.field.source for plan in found).values()) > 1:
            raise InputError(
                f'"{name}" could be {quote_list(plan.field.key for plan in found)}. Give one of those.'
            )
        return found

    @cached_property
    def _by_name_key(self) -> dict[str, list[ColumnPlan]]:
        index = defaultdict(list)
        for plan in self._plans:
            names = (plan.field.header, plan.field.key, plan.field.title, plan.heading.stem)
            for key in set(map(make_name_key, names)) - {""}:
                index[key].append(plan)
        return index

    def _find_by_header(self, name: str) -> list[ColumnPlan]:
        return self._by_header.get(name) or self._by_name_key.get(make_name_key(name), [])

    def _get_meaning(self, name: str) -> str | None:
        return None if name in self._by_header else _MEANINGS.get(make_name_key(name))

    def _find_named(self, name: str, others: Iterable[str] = VARIABLES) -> list[ColumnPlan]:
        meaning = self._get_meaning(name)
        found = [plan for plan in self._plans if meaning in (plan.item, plan.kind)] if meaning else []
        found = found or self._find_by_header(name)
        if not found and make_name_key(name) not in map(make_name_key, others):
            raise InputError(
                f'There is no column "{name}". {suggest_choice(name, [*others, *self._by_header])}'
            )
        return found

    def _select_columns(self, names: list[str]) -> tuple[set[object], set[str]]:
        """The columns and items, and the groups. "Diagnosis" is a file's own column before it is a group."""
        groups = {name.lower() for name in names if name not in self._by_header} & set(GROUPS)
        columns = [name for name in names if name.lower() not in groups]
        plans = {plan for name in columns for plan in self._find_named(name, (*GROUPS, *VARIABLES))}
        return {*plans, *filter(None, map(self._get_meaning, columns))}, groups


def _assign_meaning(plan: ColumnPlan, name: str) -> None:
    meaning = _MEANINGS.get(make_name_key(name))
    if meaning is None:
        choices = (*ROLES, UNKNOWN, *VARIABLES)
        raise InputError(f'"{name}" is no variable that is known here. {suggest_choice(name, choices)}')
    plan.is_negated &= meaning == plan.item
    plan.item = meaning if meaning in VARIABLES else None
    plan.kind = meaning if meaning in ROLES else None
    plan.stated = True
    if plan.item:
        plan.heading = read_header_as(plan.field.title, plan.heading, plan.item)


def parse_codes(codes: Codes) -> dict[str, str]:
    """
    >>> parse_codes("1=male, 2:female")
    {'1': 'male', '2': 'female'}
    """
    if not isinstance(codes, str):
        return {str(code): str(meaning) for code, meaning in codes.items()}
    pairs = [re.split("[=:]", pair) for pair in re.split("[,;]", codes)]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f'The codes "{codes}" cannot be read. Write them as in 1:male,2:female.')
    return {code.strip(): meaning.strip() for code, meaning in pairs}
