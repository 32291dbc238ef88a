"""The dates of one table: which column dates which result, and in which order they are written."""

from collections.abc import Sequence

import numpy as np

from crc_core.intake.columns.dates import DateColumn, choose_orders, make_order_question, parse_date_column
from crc_core.intake.columns.parsed_column import CellLog, make_cell_notes
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.normalization import has_word
from crc_core.intake.records.timeline import to_dates
from crc_core.intake.table.fields import Field, Table
from crc_core.notes import Note, Question
from crc_core.observations import Status

EVENT_KINDS = ("colonoscopy_date", "past_colonoscopy_date", "diagnosis_date")

type Days = tuple[np.ndarray | None, np.ndarray | None]
"""Dates as they are read, and with day and month exchanged if the table allows that too."""


class TableDates:
    """`row_dates` date every result of a row that has no date of its own, best first."""

    def __init__(self, table: Table, plans: Sequence[ColumnPlan], stated_order: str | None) -> None:
        self._row_count = len(table.rows)
        kinds = {plan.field.header: plan for plan in plans if plan.parent is None and not plan.is_empty}
        # A date that the user gave another meaning dates nothing.
        own = {
            date.header: kinds[date.header]
            for plan in plans
            for date in plan.field.date_fields
            if date.header in kinds and not kinds[date.header].stated
        }
        general = [
            plan for plan in kinds.values() if plan.kind == "exam_date" and plan.field.header not in own
        ]
        if not general:
            general = [
                plan for plan in kinds.values() if _dates_rows(plan, table) and plan.field.header not in own
            ]
        self.row_dates = [plan.field for plan in sorted(general, key=lambda plan: plan.rank)]
        events = [plan for plan in kinds.values() if plan.kind in (*EVENT_KINDS, "birth_date")]
        self._columns = {
            plan.field.header: parse_date_column(plan.field, is_birth=plan.kind == "birth_date")
            for plan in (*events, *own.values(), *general)
        }
        self._own_headers = set(own)
        self.has_dates = bool(own or general) or any(
            plan.kind in ("colonoscopy_date", "diagnosis_date") for plan in events
        )
        columns = list(self._columns.values())
        self._orders = choose_orders(columns, stated_order)
        self.question: Question | None = (
            make_order_question(columns, table.name) if len(self._orders) > 1 else None
        )
        self._cache: dict[tuple[str, ...], Days] = {}

    def get_days(self, date_fields: Sequence[Field]) -> Days:
        """For each table row, the first of these columns that has a date."""
        headers = tuple(date.header for date in date_fields)
        if headers not in self._cache:
            days = [self._coalesce_days(headers, order) if headers else None for order in self._orders]
            self._cache[headers] = days[0], days[1] if len(days) > 1 else None
        return self._cache[headers]

    def list_date_fields(self, field: Field, is_earlier: bool) -> list[Field]:
        """The columns that date `field`. A result marked as earlier is not of its row's date."""
        own = [date for date in field.date_fields if date.header in self._own_headers]
        return own if is_earlier else own + self.row_dates

    def log_unreadable(self, field: Field, date_fields: Sequence[Field], log: CellLog) -> None:
        """A result whose date cannot be read still raises its flags, but may be too old to reassure."""
        for date in date_fields[:1]:
            column = self._columns[date.header]
            if column.is_unreadable[self._orders[0]].any():
                positions = np.arange(self._row_count) if field.positions is None else field.positions
                mask = (
                    column.is_unreadable[self._orders[0]][column.indices[positions]] & field.cells.is_filled
                )
                typed = date.cells[positions[mask]].to_strings()
                log.add_issues(
                    field,
                    mask,
                    Status.UNREADABLE,
                    [f'has the date "{text}", which is no date' for text in typed],
                )

    def get_births(self, birth: Field | None) -> np.ndarray:
        """Each row's birth as a year and four digits that ignore the order of day and month, or 0."""
        if birth is None:
            return np.zeros(self._row_count, int)
        column = self._columns[birth.header]
        dates = to_dates(column.days[self._orders[0]])
        low, high = np.minimum(dates.month, dates.day), np.maximum(dates.month, dates.day)
        births = dates.year * 10000.0 + np.where(column.is_partial, 0, low * 100.0 + high)
        return np.nan_to_num(np.asarray(births, float)).astype(int)[column.indices]

    def make_notes(self) -> list[Note]:
        notes = []
        for column in self._columns.values():
            if (is_unreadable := column.is_unreadable[self._orders[0]]).any():
                notes += make_cell_notes(
                    column.field, is_unreadable[column.indices], "unreadable-date", "is not a date"
                )
        return notes

    def _coalesce_days(self, headers: tuple[str, ...], order: int) -> np.ndarray:
        columns: list[DateColumn] = [self._columns[header] for header in headers]
        days = columns[0].days[order][columns[0].indices]
        for column in columns[1:]:
            days = np.where(np.isnan(days), column.days[order][column.indices], days)
        return days


def _dates_rows(plan: ColumnPlan, table: Table) -> bool:
    """Whether a date with an unlisted header, such as "Specimen collection date", is that of the results."""
    if plan.kind != "date" or plan.stated:
        return False
    is_other = has_word(plan.field.title, "other_date")
    return not is_other and (table.is_long or has_word(plan.field.title, "result_date"))
