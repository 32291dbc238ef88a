"""A new sheet's values for the variables that a model was trained on."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.intake.cell_parsing import parse_number, parse_plain_yes_no
from crc_core.intake.columns.parsed_column import make_categorical
from crc_core.intake.columns.type_inference import get_conversion_factor, parse_genotypes, parse_yes_no_column
from crc_core.intake.formatting import quote_list
from crc_core.intake.headers import read_header
from crc_core.intake.normalization import is_missing, make_answer_key, make_name_key, make_unit_key
from crc_core.intake.readers.grid import format_number
from crc_core.notes import InputError
from crc_core.vocabulary import ENTRIES, Variable


def conform(cohort: Cohort, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """One column for each variable, in its unit and with its spelling of each category.

    Columns are matched by meaning, never by position. Those that intake left out count too, but not those
    that the user did. A variable that the sheet lacks is all NaN.
    If a needed column has an open question, that is raised.
    """
    matcher, conformed = _Matcher(cohort), {}
    for name, variable in variables.items():
        column = matcher.find(variable)
        if column is None:
            gaps = np.full(len(cohort), np.nan)
            conformed[name] = (
                pd.Categorical(gaps, variable.categories) if variable.kind == "category" else gaps
            )
            continue
        _check_unconverted(column, variable)
        if variable.kind == "recording":
            conformed[name] = cohort.values[name]
        elif variable.kind == "category":
            conformed[name] = _convert_to_categories(cohort, column, variable)
        else:
            conformed[name] = _convert_to_numbers(cohort, column, variable) * _find_factor(column, variable)
    return pd.DataFrame(conformed, index=cohort.values.index)


def _is_canonical(name: str) -> bool:
    return name in ENTRIES and not ENTRIES[name].as_written


class _Matcher:
    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        self.columns = [column for column in cohort.columns if not column.is_excluded]
        self.by_name = {column.variable.name: column for column in self.columns}
        self.by_key: dict[str, list[Column]] = defaultdict(list)

    def find(self, variable: Variable) -> Column | None:
        if variable.layer:
            return self.by_name.get(variable.name)
        if _is_canonical(variable.name):
            column = self.cohort.column_for(variable.name)
            if column is None or column.is_excluded:
                return None
            if column.question:
                raise column.question
            return column
        return self.by_name.get(variable.name) or self._find_by_header(variable)

    def _find_by_header(self, variable: Variable) -> Column | None:
        if not self.by_key:
            for column in self.columns:
                for key in {
                    make_name_key(column.header),
                    "stem " + make_name_key(read_header(column.header).stem),
                }:
                    self.by_key[key].append(column)
        heading = read_header(variable.label)
        same_item = (
            [column for column in self.columns if column.meaning in heading.items] if heading.items else []
        )
        found = self.by_key.get(make_name_key(variable.label)) or self.by_key.get(
            "stem " + make_name_key(heading.stem), []
        )
        found = found or [
            column for column in same_item if _is_canonical(column.meaning or "") or len(same_item) == 1
        ]
        if len(found) > 1:
            found = [
                column for column in found if make_unit_key(column.unit) == make_unit_key(variable.unit)
            ] or found
        if len(found) > 1:
            raise InputError(
                f'The model needs "{variable.label}", which could be '
                f"{quote_list(column.header for column in found)}. "
                "Give one of them that header exactly."
            )
        return found[0] if found else None


def _check_unconverted(column: Column, variable: Variable) -> None:
    """An item whose unit or codes were open in training fits only a column written the same way."""
    if _is_canonical(variable.name) or not _is_canonical(column.meaning or ""):
        return
    same_header = make_name_key(column.header) == make_name_key(variable.label)
    if column.question is None:
        fits = same_header and (
            column.variable.kind == variable.kind == "number" or column.variable.kind == "yes-no"
        )
    else:
        fits = make_unit_key(column.unit) == make_unit_key(variable.unit)
    if not fits:
        raise InputError(
            f'The model learned from "{variable.label}" without knowing its unit or codes, so it cannot tell '
            f'whether the column "{column.header}" means the same. Train it again and state them; or, '
            f'if both sheets write it the same way, use --column "{column.header}=other".'
        )


def _find_factor(column: Column, variable: Variable) -> float:
    if _is_canonical(variable.name):
        return 1.0
    if _is_canonical(column.variable.name):
        return 1 / column.factor
    if not column.unit or not variable.unit:
        return 1.0
    factor = get_conversion_factor(column.unit, variable.unit)
    if np.isnan(factor):
        raise InputError(
            f'Column "{column.header}" is in {column.unit}, but the model learned it in {variable.unit}. '
            f"Convert the column to {variable.unit}."
        )
    return factor


def _convert_to_categories(cohort: Cohort, column: Column, variable: Variable) -> pd.Categorical:
    name = column.variable.name
    indices, distinct = pd.factorize(cohort.answers.get(name, cohort.values[name]))
    if column.variable.kind == "yes-no" and name not in cohort.answers:
        spellings = {parse_plain_yes_no(category): category for category in variable.categories}
        distinct = [spellings.get(answer, "yes" if answer else "no") for answer in distinct]
    texts = [text if isinstance(text, str) else format_number(float(text)) for text in distinct]
    calls = (parse_genotypes(texts, is_snp=True) if variable.group == "snp" else None) or texts
    spelling = {make_answer_key(category): category for category in variable.categories}
    spelling |= {category: category for category in variable.categories}
    labels = [
        spelling.get(call) or spelling.get(make_answer_key(call)) or (None if is_missing(call) else call)
        if call
        else None
        for call in calls
    ]
    return make_categorical([*labels, None], indices)


def _convert_to_numbers(cohort: Cohort, column: Column, variable: Variable) -> np.ndarray:
    # A model that knows "Previous Hb" by its header must not get the latest haemoglobin.
    is_by_header = variable.name != column.variable.name
    values = cohort.get_column_values(column) if is_by_header else cohort.values[column.variable.name]
    if column.variable.kind == "category":
        values = values.cat.remove_categories([text for text in values.cat.categories if is_missing(text)])
        texts = values.cat.categories.tolist()
        numbers = np.append([_parse_cell(text, variable) for text in texts], np.nan)[values.cat.codes]
    else:
        numbers = values.to_numpy()
    wrong = values.notna().to_numpy() & (
        ~np.isin(numbers, (0, 1)) if variable.kind == "yes-no" else np.isnan(numbers)
    )
    if wrong.any():
        expected = "yes or no" if variable.kind == "yes-no" else "numbers"
        raise InputError(
            f'Column "{column.header}", row {cohort.sheet_rows[wrong.argmax()]}: the model learned this '
            f'column as {expected}, but the cell has "{values.iloc[wrong.argmax()]}". '
            "Correct the cell, or empty it."
        )
    return numbers


def _parse_cell(text: str, variable: Variable) -> float:
    if reading := parse_number(text):
        value = reading.value / 2 if reading.bound.startswith("<") else reading.value
        return (
            value * get_conversion_factor(reading.unit, variable.unit)
            if reading.unit and variable.unit
            else value
        )
    answers = parse_yes_no_column([text, "yes"])
    return (
        np.nan
        if answers is None or (variable.kind == "number" and make_answer_key(text) == "none")
        else answers[0]
    )
