"""Words such as "Positive" in a column of FIT values, which are results of a yes-or-no test."""

from dataclasses import replace

import numpy as np

from crc_core.intake.cell_parsing import is_positive_result, is_trace, parse_number, parse_yes_no
from crc_core.intake.columns.planning import ColumnPlan
from crc_core.intake.columns.void_cells import blank_cells
from crc_core.intake.headers import Heading
from crc_core.intake.table.fields import Field, map_cells
from crc_core.vocabulary import VARIABLES


def _parse_stool_answer(text: str) -> str:
    """What a cell in a column of FIT values says in words: "yes", "no", "trace" or nothing."""
    if parse_number(text):
        return "yes" if is_positive_result(text.lstrip("+")) else ""
    answer = None if any(map(str.isdigit, text.strip("1234+"))) else parse_yes_no(text, "fobt")
    return "" if answer is None else "trace" if is_trace(text) else "yes" if answer else "no"


def remove_stool_answers(field: Field) -> Field:
    is_text = field.cells.is_text
    texts, indices = field.cells[is_text].factorize()
    is_answer = is_text.copy()
    is_answer[is_text] = np.array(
        [bool(_parse_stool_answer(t)) and not parse_number(t) for t in texts], bool
    )[indices]
    return blank_cells(field, is_answer)


def plan_stool_answers(plan: ColumnPlan) -> ColumnPlan | None:
    """The yes-or-no column within `plan`, if that is one of FIT values and has any."""
    field = plan.field
    if plan.item != "fit" or not any(
        map(_parse_stool_answer, field.cells[field.cells.is_text].factorize()[0])
    ):
        return None
    label = VARIABLES["fobt"].label
    cells = map_cells(blank_cells(field, ~field.cells.is_text).cells, _parse_stool_answer)
    has_answer = np.flatnonzero(cells.is_filled)
    answers = replace(field, header=f"{field.header}: {label}", cells=cells, unit="", comparators=None)
    if field.positions is not None:
        answers = replace(answers.select_rows(has_answer), positions=field.positions[has_answer])
    return ColumnPlan(answers, Heading(label, ("fobt",), sequence=plan.heading.sequence), "fobt", parent=plan)
