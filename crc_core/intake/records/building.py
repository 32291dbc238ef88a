"""From parsed tables to observations: every cell gets its patient and its date."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crc_core.intake.cell_parsing import parse_comparator
from crc_core.intake.columns.id_choice import find_id_columns
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn
from crc_core.intake.columns.planning import ColumnPlan, find_best_column
from crc_core.intake.columns.selection import AFTERWARDS
from crc_core.intake.headers import get_named_kind
from crc_core.intake.normalization import collect_name_keys, has_word, make_name_key
from crc_core.intake.records.identifiers import IdentityColumns
from crc_core.intake.records.table_dates import TableDates
from crc_core.intake.table.fields import Field, Table, combine_cells
from crc_core.observations import TEXT, ObservationSeries, Use
from crc_core.vocabulary import ENTRIES, Variable

_NAME_PARTS = collect_name_keys("name_part")
_EXPIRING_GROUPS = ("blood", "stool", "urine")
_YEAR_DAYS = 365.25


@dataclass(eq=False)
class ParsedTable:
    """`mentions` are findings in text that have no column, and `doubts` the text not understood."""

    table: Table
    columns: dict[ColumnPlan, ParsedColumn]
    dates: TableDates
    mentions: list[tuple[ColumnPlan, ParsedColumn]] = field(default_factory=list)
    doubts: list[tuple[ColumnPlan, CellLog]] = field(default_factory=list)


def collect_identity_columns(
    parsed: ParsedTable, outcomes: Sequence[ColumnPlan], has_barcodes: bool
) -> IdentityColumns:
    plans = [plan for plan in parsed.columns if plan.field.positions is None and plan not in outcomes]
    row_count = len(parsed.table.rows)
    ids, birth = find_id_columns(plans), find_best_column(plans, "birth_date")
    values = {
        own.column.meaning: own.values
        for plan in reversed(plans)
        if not (own := parsed.columns[plan]).column.question and plan.item and not plan.is_empty
    }
    days = parsed.dates.get_days(parsed.dates.row_dates)[0]
    hospitals = [p for p in plans if p.kind == "site" and (p.stated or has_word(p.field.title, "hospital"))]
    hospital = find_best_column(hospitals, "site")
    return IdentityColumns(
        parsed.table,
        ids=[plan.field for plan in ids],
        is_id_stated=bool(ids) and ids[0].stated,
        is_serial=bool(ids) and ids[0].kind == "counter",
        has_barcodes=has_barcodes,
        names=_find_name_fields(plans),
        hospital=hospital.field if hospital else None,
        births=parsed.dates.get_births(birth.field if birth else None),
        sexes=np.asarray(pd.Categorical(values["sex"]).codes, int)
        if "sex" in values
        else np.full(row_count, -1),
        ages=np.asarray(values.get("age", np.full(row_count, np.nan))),
        years=np.full(row_count, np.nan) if days is None else 1970 + np.floor(days / _YEAR_DAYS),
    )


def _find_name_fields(plans: list[ColumnPlan]) -> list[Field]:
    """The patient's name, whole or in parts, and not a doctor's."""
    names = [plan for plan in plans if plan.kind == "name" and not plan.is_empty]
    keys = [re.sub("^(patients?|pt|pat)", "", make_name_key(plan.field.title)) for plan in names]
    parts = [plan.field for plan, key in zip(names, keys, strict=True) if key in _NAME_PARTS]
    whole = [plan.field for plan in names if plan.stated or get_named_kind(plan.field.title)]
    return [own for own in whole if own not in parts][:1] or parts


class SeriesBuilder:
    """Makes the series of one table, whose rows belong to `patients`."""

    def __init__(self, parsed: ParsedTable, patients: np.ndarray) -> None:
        self._parsed, self._patients = parsed, patients
        self._is_aligned = bool(np.array_equal(patients, np.arange(len(patients))))

    def build_all(self) -> list[ObservationSeries]:
        parsed = self._parsed
        # A date of birth that stands for the age has no value of its own until there is an index date.
        columns = [
            (plan, own)
            for plan, own in parsed.columns.items()
            if own.column.kind != "birth_date" or own.column.variable.name != "age"
        ]
        return [
            *(self._build_column(plan, own) for plan, own in columns),
            *(self._build_mention(plan, own) for plan, own in parsed.mentions),
            *(self._build_doubts(plan, log) for plan, log in parsed.doubts),
        ]

    def build_dates(self, plan: ColumnPlan, mask: np.ndarray | None = None) -> ObservationSeries:
        """The dates in the column `plan` themselves, in the rows of `mask`."""
        days, swapped = self._parsed.dates.get_days([plan.field])
        assert days is not None
        values = days if mask is None else np.where(mask, days, np.nan)
        series = self._start_series(plan.field, Variable(plan.field.header, plan.field.header), values, [])
        return replace(series, days=days, swapped_days=swapped)

    def _build_column(self, plan: ColumnPlan, parsed: ParsedColumn) -> ObservationSeries:
        column, variable = parsed.column, parsed.column.variable
        entry = ENTRIES.get(column.meaning or "")
        is_decisive = bool(entry and entry.is_decisive)
        date_fields = self._parsed.dates.list_date_fields(plan.field, plan.heading.sequence < 0)
        expires = variable.group in _EXPIRING_GROUPS or (
            variable.group == "other" and variable.kind == "number" and not plan.kind
        )
        if is_decisive and expires:
            self._parsed.dates.log_unreadable(plan.field, date_fields, parsed.log)
        is_quoted = is_decisive or variable.group == "symptom" or parsed.bounds is not None
        is_static = (
            bool(plan.kind) or variable.group in (*AFTERWARDS, "snp") or variable.name in ("age", "sex")
        )
        return replace(
            self._start_series(plan.field, variable, parsed.values, date_fields),
            key=column.key,
            sequence=plan.heading.sequence,
            use=Use.EXCLUDED if column.is_excluded else Use.INPUT,
            is_static=is_static,
            is_descriptive=variable.name == "sex" or bool(plan.kind and variable.group not in AFTERWARDS),
            expires=expires,
            typed=_get_typed(plan.field) if is_quoted else None,
            bounds=parsed.bounds,
            ranges=parsed.ranges,
            answers=parsed.answers,
            issues=_join_issues(parsed.log, column.meaning or variable.name),
        )

    def _build_mention(self, plan: ColumnPlan, parsed: ParsedColumn) -> ObservationSeries:
        """A value in prose may be an old one, so it can raise a flag but is not the latest result."""
        variable = parsed.column.variable
        date_fields = self._parsed.dates.list_date_fields(plan.field, is_earlier=False)
        is_afterwards = self._is_afterwards(plan)
        # The highest FIT counts wherever it is written.
        is_input = (
            variable.name == "fit" and not is_afterwards and not self._parsed.columns[plan].column.is_excluded
        )
        return replace(
            self._start_series(plan.field, variable, parsed.values, date_fields),
            sequence=-1,
            use=Use.INPUT if is_input else Use.RULES,
            is_mention=True,
            expires=variable.group in _EXPIRING_GROUPS,
            is_afterwards=is_afterwards,
            typed=_get_typed(plan.field),
            bounds=parsed.bounds,
        )

    def _build_doubts(self, plan: ColumnPlan, log: CellLog) -> ObservationSeries:
        date_fields = self._parsed.dates.list_date_fields(plan.field, plan.heading.sequence < 0)
        return replace(
            self._start_series(
                plan.field, Variable(TEXT, TEXT), np.full(len(plan.field.rows), np.nan), date_fields
            ),
            use=Use.RULES,
            is_afterwards=self._is_afterwards(plan),
            issues=_join_issues(log, TEXT),
        )

    def _is_afterwards(self, plan: ColumnPlan) -> bool:
        column = self._parsed.columns[plan].column
        return column.role == "outcome" or column.variable.group in AFTERWARDS

    def _start_series(
        self,
        own: Field,
        variable: Variable,
        values: np.ndarray | pd.Categorical,
        date_fields: Sequence[Field],
    ) -> ObservationSeries:
        def select(array: np.ndarray | None) -> np.ndarray | None:
            return array if array is None or own.positions is None else array[own.positions]

        days, swapped = self._parsed.dates.get_days(date_fields)
        return ObservationSeries(
            variable,
            own.key,
            own.location,
            self._patients if own.positions is None else self._patients[own.positions],
            own.rows,
            values,
            select(days),
            select(swapped),
            is_aligned=self._is_aligned and own.positions is None,
        )


def _get_typed(own: Field) -> pd.Categorical:
    """The cells as the sheet has them, each after its comparator if that has a column of its own."""
    cells = own.cells
    if own.comparators is not None:
        cells = combine_cells([own.comparators, cells], _prefix_comparator)
    texts, indices = cells.factorize()
    return pd.Categorical.from_codes(indices, pd.Index(texts, dtype=object), validate=False)


def _prefix_comparator(comparator: str, text: str) -> str:
    return (parse_comparator(comparator) or "") + text if text[:1].isdigit() else text


def _join_issues(log: CellLog, name: str) -> pd.DataFrame | None:
    return pd.concat(log.issues).assign(variable=name) if log.issues else None
