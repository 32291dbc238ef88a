"""Parses each planned column by what it holds, with the user's corrections."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crc_core.intake.columns.amounts import read_amounts
from crc_core.intake.columns.answers import read_answers
from crc_core.intake.columns.corrections import Corrections
from crc_core.intake.columns.item_choice import list_fitting_items, make_meaning_question
from crc_core.intake.columns.numbers import Decimals
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn, make_column_note
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.stool_answers import remove_stool_answers
from crc_core.intake.columns.text import TextReader
from crc_core.intake.columns.type_inference import get_stated_unit, read_as_typed, read_unknown
from crc_core.intake.columns.units import Unit, find_unit, parse_unit_choice
from crc_core.intake.columns.void_cells import blank_cells, remove_void_cells
from crc_core.intake.normalization import is_chinese
from crc_core.intake.table.fields import Field
from crc_core.notes import Note, Question
from crc_core.observations import Status
from crc_core.vocabulary import ENTRIES, VARIABLES

DATE_KINDS = (
    "birth_date",
    "exam_date",
    "colonoscopy_date",
    "past_colonoscopy_date",
    "diagnosis_date",
    "date",
)
IDENTIFIER_KINDS = ("patient_id", "counter", "name", "contact")
_KINDS_AS_TYPED = (*IDENTIFIER_KINDS, *DATE_KINDS, "free_text", "form")


@dataclass(frozen=True, eq=False)
class TableContext:
    """What parsing a column needs to know about its table."""

    decimals: Decimals
    missing_codes: Sequence[float]
    suspected_codes: Sequence[float]


@dataclass(frozen=True, eq=False)
class ColumnParser:
    """`contexts` is keyed by table name. The columns in `as_typed`, the outcome's, are not converted."""

    contexts: Mapping[str, TableContext]
    corrections: Corrections
    reader: TextReader
    as_typed: frozenset[ColumnPlan]

    def parse_all(self, plans: list[ColumnPlan]) -> dict[ColumnPlan, ParsedColumn]:
        _share_fit_unit(plans)
        parsed = {plan: self.parse(plan, self.corrections.units.get(plan)) for plan in plans}
        by_item = defaultdict(list)
        for plan in plans:
            if plan.item and plan not in self.as_typed and plan not in self.corrections.units:
                by_item[plan.item].append(plan)
        for item, own in by_item.items():
            parsed |= self._apply_item_unit(item, {plan: parsed[plan] for plan in own})
        return parsed

    def parse(self, plan: ColumnPlan, unit: str | float | None = None) -> ParsedColumn:
        if plan in self.as_typed or (plan.kind in _KINDS_AS_TYPED and not self.corrections.is_included(plan)):
            return read_as_typed(plan.field)
        context, log = self.contexts[plan.field.source], CellLog()
        entry = ENTRIES.get(plan.item or "")
        field = remove_void_cells(plan.field, log, is_decisive=bool(entry and entry.is_decisive))
        if context.missing_codes:
            field = blank_cells(field, np.isin(field.cells.numbers, context.missing_codes))
        if context.suspected_codes and entry and entry.variable.kind == "number":
            is_code = np.isin(field.cells.numbers, context.suspected_codes)
            remedy = "Say whether it is one."
            log.report_unreadable(
                field, is_code, "missing-code", "may be a code for a missing result", remedy
            )
            field = blank_cells(field, is_code)
        if entry is None or entry.as_written:
            parsed = read_unknown(field, plan.heading, context.decimals, str(unit or ""))
            parsed = parsed if plan.item is None else _leave_unconverted(parsed, plan.item)
        else:
            parsed = self._parse_item(plan, field, entry.variable.name, unit)
        parsed.field = plan.field
        parsed.log.extend(log)
        return parsed

    def _parse_item(
        self, plan: ColumnPlan, field: Field, name: str, unit: str | float | None
    ) -> ParsedColumn:
        entry, decimals = ENTRIES[name], self.contexts[field.source].decimals
        variable = entry.chinese if is_chinese(field.title) else entry.variable
        result: ParsedColumn | Question | Note
        if not plan.stated and unit is None and len(items := list_fitting_items(field, plan.heading)) > 1:
            labels = " or ".join(VARIABLES[item].label.lower() for item in items)
            result = make_meaning_question(field, items, f"has values that fit {labels}")
        elif variable.kind == "number":
            if name == "fit":
                field = remove_stool_answers(field)
            chosen = None if unit is None else parse_unit_choice(name, unit)
            result = read_amounts(field, plan.heading, variable, decimals, chosen)
        else:
            result = read_answers(
                field, plan.heading, variable, self.corrections.codes.get(plan, {}), self.reader
            )
        if isinstance(result, ParsedColumn):
            if plan.is_negated:
                result.values = 1 - result.values
            return result
        parsed = read_unknown(field, plan.heading, decimals)
        if isinstance(result, Note):
            parsed.log.notes.append(result)
            return parsed
        parsed.log.issues = []
        if entry.is_decisive:
            problem = f"cannot be read until the column's {'unit is' if variable.unit else 'codes are'} known"
            parsed.log.add_issues(field, field.cells.is_filled, Status.UNREADABLE, problem)
        return _leave_unconverted(parsed, name, result)

    def _apply_item_unit(
        self, item: str, parsed: dict[ColumnPlan, ParsedColumn]
    ) -> dict[ColumnPlan, ParsedColumn]:
        """A unit given for an item, not for a column, must not reach a column that it was not meant for."""
        choice = self.corrections.item_units.get(item)
        open_plans = [plan for plan in parsed if parsed[plan].column.question]
        if len({_list_stated_units(plan) for plan in open_plans}) > 1:
            return {plan: _ask_by_column(parsed[plan]) for plan in open_plans}
        if choice is None:
            return {}
        unit, changed = parse_unit_choice(item, choice), {}
        for plan, column in parsed.items():
            states_unit = any(find_unit(item, label) for label in _list_stated_units(plan))
            if open_plans and plan not in open_plans:
                continue
            if plan in open_plans or not states_unit or (len(parsed) == 1 and not unit.is_device):
                changed[plan] = self.parse(plan, choice)
            elif column.column.factor != unit.factor:
                column.log.notes.append(_make_unit_kept_note(column, unit))
        return changed


def _list_stated_units(plan: ColumnPlan) -> frozenset[str]:
    unit = plan.field.unit
    beside = [] if isinstance(unit, str) else unit.factorize()[0]
    labels = filter(None, [get_stated_unit(plan.field, plan.heading), *beside])
    return frozenset((find_unit(plan.item or "", label) or Unit(label, None)).label for label in labels)


def _ask_by_column(parsed: ParsedColumn) -> ParsedColumn:
    """Where an item's columns are in different units, the answer must name the column."""
    question = parsed.column.question
    assert question is not None
    option = question.option.replace(f"--unit {parsed.column.meaning}=", f'--unit "{parsed.field.key}"=')
    asked = Question(
        question.text, question.argument, option, question.choices, question.key, question.source
    )
    return replace(parsed, column=replace(parsed.column, question=asked))


def _make_unit_kept_note(parsed: ParsedColumn, unit: Unit) -> Note:
    text = (
        f"says {parsed.column.unit}, so it was not read as {unit.label}. If the file is wrong, give the unit "
        "for this column by its header."
    )
    return make_column_note(parsed.field, "unit-kept", text, warning=True)


def _share_fit_unit(plans: list[ColumnPlan]) -> None:
    """ "Repeat FIT" is in the unit that "FIT (µg/g)" beside it states."""
    by_source = defaultdict(list)
    for plan in plans:
        if plan.item == "fit" and plan.field.positions is None:
            by_source[plan.field.source].append(plan)
    for own in by_source.values():
        stated = {plan: get_stated_unit(plan.field, plan.heading) for plan in own}
        with_unit = [plan for plan in own if stated[plan]]
        if len({find_unit("fit", stated[plan]) for plan in with_unit}) != 1:
            continue
        first = with_unit[0]
        for plan in own:
            if not _list_stated_units(plan) and plan.heading.sequence != first.heading.sequence:
                plan.heading = replace(plan.heading, unit=stated[first], device=first.heading.device)


def _leave_unconverted(parsed: ParsedColumn, name: str, question: Question | None = None) -> ParsedColumn:
    variable = replace(parsed.column.variable, group=VARIABLES[name].group)
    parsed.column = replace(parsed.column, variable=variable, meaning=name, question=question)
    return parsed
