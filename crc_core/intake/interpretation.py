"""From tables to parsed tables: what each column means, what its cells hold, and what its text says."""

from collections.abc import Sequence
from dataclasses import replace

from crc_core.intake.columns.item_choice import make_meaning_question
from crc_core.intake.columns.numbers import Decimals
from crc_core.intake.columns.parsing import ColumnParser, TableContext
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.scanning import scan_column
from crc_core.intake.columns.selection import resolve_duplicate_columns
from crc_core.intake.columns.stool_answers import plan_stool_answers
from crc_core.intake.columns.text import TextReader
from crc_core.intake.columns.void_cells import find_suspected_codes
from crc_core.intake.headers import Heading
from crc_core.intake.inputs import InputFile
from crc_core.intake.records.building import ParsedTable
from crc_core.intake.records.table_dates import TableDates
from crc_core.intake.table.fields import Table
from crc_core.notes import InputError
from crc_core.vocabulary import VARIABLES


def create_context(table: Table, file: InputFile, plans: Sequence[ColumnPlan]) -> TableContext:
    codes = file.parse_missing_codes()
    numeric = [plan.field for plan in plans if plan.item and VARIABLES[plan.item].kind == "number"]
    return TableContext(
        Decimals(table, file.decimal), codes or (), find_suspected_codes(numeric) if codes is None else ()
    )


def interpret_tables(
    tables: Sequence[tuple[Table, InputFile]], plans: list[ColumnPlan], parser: ColumnParser
) -> list[ParsedTable]:
    plans = [
        own
        for plan in plans
        for own in (plan, plan not in parser.as_typed and plan_stool_answers(plan))
        if own
    ]
    parsed = parser.parse_all(plans)
    parsed |= {plan: parser.parse(plan) for plan in resolve_duplicate_columns(parsed, parser.corrections)}
    results = []
    for table, file in tables:
        own = {plan: column for plan, column in parsed.items() if plan.field.source == table.name}
        result = ParsedTable(table, own, TableDates(table, list(own), file.date_order))
        _scan_table(result, parser.reader)
        _check_is_about_patients(result, parser)
        results.append(result)
    return results


def _scan_table(result: ParsedTable, reader: TextReader) -> None:
    """The symptoms in a list of symptoms become columns. Findings in other text are for the rules alone."""
    for plan, parsed in list(result.columns.items()):
        if plan.parent is not None or (scan := scan_column(plan, parsed, reader)) is None:
            continue
        result.table.notes.extend(scan.log.notes)
        if scan.log.issues:
            result.doubts.append((plan, scan.log))
        if scan.log.issues and plan.item is None and (item := plan.heading.resembles):
            items = [*(("fit", "fobt") if item == "fit" else (item,)), "other"]
            question = make_meaning_question(plan.field, items, f"may hold {VARIABLES[item].label}")
            parsed.column = replace(parsed.column, question=question)
        for found in scan.findings:
            variable = found.column.variable
            if scan.is_symptom_list and variable.group == "symptom" and plan.field.positions is None:
                own = replace(plan.field, header=found.column.header)
                result.columns[ColumnPlan(own, Heading(variable.label), variable.name, parent=plan)] = (
                    replace(found, field=own)
                )
            else:
                result.mentions.append((plan, found))


def _check_is_about_patients(result: ParsedTable, parser: ColumnParser) -> None:
    """A study may have any headers, but it has numbers, ids or an outcome. A rota has none."""
    for plan, parsed in result.columns.items():
        is_measured = parsed.column.variable.kind != "category" and plan.kind is None and not plan.is_empty
        is_id = plan.kind in ("patient_id", "birth_date")
        if (
            plan.item
            or plan.stated
            or plan in parser.as_typed
            or is_measured
            or is_id
            or parsed.column.variable.group == "snp"
        ):
            return
    if not result.mentions:
        subject = result.table.fields[0].origin or "The file"
        raise InputError(
            f"{subject} does not look like a table of patients: no column holds an id, an age, a result or "
            "any other number. Choose another file or sheet."
        )
