"""Searches every column's text, and every header that is no known item, for findings and for doubt."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.columns.cell_readers import (
    LABEL_KINDS,
    SYMPTOM_LISTS,
    CellReading,
    TextSearch,
    choose_cell_reader,
)
from crc_core.intake.columns.numbers import apply_censoring
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn, make_column_note
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.text import Mention, TextReader
from crc_core.intake.formatting import format_list, quote_list
from crc_core.intake.normalization import is_missing, make_name_key
from crc_core.observations import Status
from crc_core.vocabulary import DECISIVE, VARIABLES

# A bracket, a word in lower case or after two others, or more Chinese than a name has.
_REMARK = "[(（]|(?:^|[ -])[a-z]{3}| .* [A-Za-z]{3}|[\u4e00-\u9fff]{5}|[0-9] ?[\u4e00-\u9fff]{2}"
_CLEAR = CellReading()


@dataclass(eq=False)
class Scan:
    """`findings` has a column for each item that was found. `log` has the cells that leave doubt."""

    findings: list[ParsedColumn]
    log: CellLog
    is_symptom_list: bool = False


def scan_column(plan: ColumnPlan, parsed: ParsedColumn, reader: TextReader) -> Scan | None:
    """None for a column that has nothing to search, as most columns of numbers have not."""
    cells = plan.field.cells
    read_cell = choose_cell_reader(plan, reader)
    is_header_read = read_cell is not None
    is_searched = cells.is_filled if is_header_read else cells.is_text
    if plan.field.struck is not None:
        is_searched = is_searched & ~plan.field.struck
    if not is_searched.any():
        return None
    read_cell = read_cell or TextSearch(plan, reader).read
    texts, own_indices = (cells if is_searched.all() else cells[is_searched]).factorize()
    if plan.kind in LABEL_KINDS and not is_header_read:
        texts = _keep_remarks(texts)
    readings = [read_cell(text) if text else _CLEAR for text in [*texts, ""]]
    if not any(reading.mentions or reading.doubt for reading in readings):
        return None
    indices = np.full(len(cells), len(texts))
    indices[is_searched] = own_indices
    log = CellLog()
    is_doubtful = np.array([bool(reading.doubt) for reading in readings])[indices]
    if parsed.column.meaning in DECISIVE:
        # Such a cell is already quoted as unreadable, or as a result that a later one may replace.
        for issues in parsed.log.issues:
            is_doubtful[issues.index] = False
    if is_doubtful.any():
        doubts = [readings[index].doubt for index in indices[is_doubtful].tolist()]
        log.add_issues(plan.field, is_doubtful, Status.UNREADABLE, doubts)
        text = f"was not fully understood in row {format_list(plan.field.rows[is_doubtful].tolist())}."
        log.notes.append(make_column_note(plan.field, "not-understood", text, warning=True))
    is_list = make_name_key(plan.field.title) in SYMPTOM_LISTS
    is_answered = np.array([*(not is_missing(text) for text in texts), False])[indices] & ~is_doubtful
    findings = _collect_findings(plan, readings, indices, is_answered & is_list)
    if parsed.column.meaning:
        findings = [found for found in findings if found.column.meaning != parsed.column.meaning]
    if findings:
        labels = dict.fromkeys(found.column.variable.label for found in findings)
        log.notes.append(make_column_note(plan.field, "derived", f"mentions {quote_list(labels)}."))
    return Scan(findings, log, is_list)


def _keep_remarks(texts: list[str]) -> list[str]:
    """Blank the ids, names and dates that have no more words than such a cell needs."""
    own = pd.Series(texts, dtype="str")
    return own.where(own.str.contains(_REMARK), "").tolist()


def _collect_findings(
    plan: ColumnPlan, readings: list[CellReading], indices: np.ndarray, is_complete: np.ndarray
) -> list[ParsedColumn]:
    """A column for each item, and another for each further value of it that one cell has.

    In the cells marked `is_complete`, a symptom that is not mentioned is absent.
    """
    by_item: dict[tuple[str, int], dict[int, Mention]] = defaultdict(dict)
    for index, reading in enumerate(readings):
        counts: dict[str, int] = defaultdict(int)
        for mention in {(m.item, m.value, m.bound): m for m in reading.mentions}.values():
            by_item[mention.item, counts[mention.item]][index] = mention
            counts[mention.item] += 1
    findings = []
    for (item, _), mentions in by_item.items():
        variable = VARIABLES[item]
        values, bounds = np.full(len(readings), np.nan), np.full(len(readings), "", object)
        values[list(mentions)] = [mention.value for mention in mentions.values()]
        bounds[list(mentions)] = [mention.bound for mention in mentions.values()]
        values, bounds = values[indices], bounds[indices]
        if variable.kind == "number":
            values, limits = apply_censoring(values, bounds)
        else:
            traces = np.flatnonzero(bounds == "trace")
            limits = pd.DataFrame({"low": 0.0, "high": 1.0}, index=traces) if len(traces) else None
            values[np.isnan(values) & is_complete & (variable.group == "symptom")] = 0.0
        column = Column(f"{plan.field.header}: {variable.label}", variable, meaning=item, unit=variable.unit)
        findings.append(ParsedColumn(plan.field, column, values, bounds=limits))
    return findings
