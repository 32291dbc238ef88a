"""Columns of a known item that is a yes or a no, or the patient's sex."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.cell_parsing import is_trace, parse_plain_yes_no, parse_yes_no
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn
from crc_core.intake.columns.text import TextReader
from crc_core.intake.columns.type_inference import get_stated_unit
from crc_core.intake.formatting import quote_list
from crc_core.intake.headers import Heading
from crc_core.intake.normalization import GAP_CODES, is_missing, make_answer_key
from crc_core.intake.table.fields import Field
from crc_core.notes import InputError, Question
from crc_core.vocabulary import ENTRIES, VARIABLES, Variable

_SEXES = ("female", "male")
_SEX_BY_KEY = {
    make_answer_key(word): float(index)
    for index, sex in enumerate(_SEXES)
    for word in ENTRIES["sex"].answers[sex]
}


def read_answers(
    field: Field, heading: Heading, variable: Variable, codes: Mapping[str, str], reader: TextReader
) -> ParsedColumn | Question:
    """`codes` is the user's legend. A column of codes that has none is asked about."""
    name = variable.name
    texts, indices = field.cells.factorize()
    keys = [make_answer_key(text) for text in texts]
    legend = _read_legend(field, heading, name, keys, codes)
    is_amount = name != "sex" and bool(get_stated_unit(field, heading))
    figures = sorted(key for key in set(keys) - set(legend) if re.fullmatch(r"-?\d*[.,]?\d+", key))
    counts = np.bincount(indices, minlength=len(texts))
    figure_count = counts[np.isin(keys, figures)].sum()
    answer_count = counts[[not is_missing(text) for text in texts]].sum()
    is_coded = not legend and not is_amount and 2 * figure_count >= answer_count
    if is_coded and set(figures) - (set() if name == "sex" else {"0", "1"} | GAP_CODES):
        return _make_codes_question(field, name, figures)

    def parse_cell(text: str, key: str) -> float | None:
        if key in legend:
            return legend[key]
        if key in figures and (is_amount or not (is_coded or legend or name == "sex" or key in GAP_CODES)):
            return float(float(key.replace(",", ".")) != 0)
        if name == "family_history" and not is_missing(text) and re.search(r"[^\W\d]{2}", text):
            return _parse_family_history(text, reader)
        return _parse_answer(text if name == "sex" else _resolve_symbol(text, keys), name)

    answers = list(map(parse_cell, texts, keys, strict=True))
    is_unreadable = np.array([answer is None for answer in answers])[indices]
    values = np.array(answers, float)[indices]
    # Sex has two common answers, so a third is asked about sooner. A decisive cell stays with its patient.
    tolerated = (~np.isnan(values)).sum() / (4 if name == "sex" else 1)
    is_foreign = is_unreadable.sum() >= max(3, tolerated) and not ENTRIES[name].is_decisive
    if not legend and (is_foreign or _has_ambiguous_codes(name, set(keys))):
        return _make_codes_question(field, name, sorted(text for text in texts if not is_missing(text)))
    log = CellLog()
    expected = "male or female" if name == "sex" else "a yes or a no"
    log.report_unreadable(field, is_unreadable, "unreadable", f"is not {expected}")
    if name == "sex":
        sexes = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), list(_SEXES))
        return ParsedColumn(
            field, Column(field.header, replace(variable, categories=_SEXES), meaning=name), sexes, log
        )
    parsed = ParsedColumn(field, Column(field.header, variable, meaning=name), values, log)
    if name == "fobt":
        traces = np.flatnonzero(np.array(list(map(is_trace, texts)))[indices] & (values == 1))
        parsed.bounds = pd.DataFrame({"low": 0.0, "high": 1.0}, index=traces) if len(traces) else None
    return parsed


def _read_legend(
    field: Field, heading: Heading, name: str, keys: list[str], codes: Mapping[str, str]
) -> dict[str, float | None]:
    """The value of each code that the header or the user explains."""
    legend = {make_answer_key(code): _parse_answer(meaning, name) for code, meaning in heading.codes}
    if name == "sex" and "yes" in legend:
        answers = {key: answer for key in keys if (answer := parse_plain_yes_no(key)) is not None}
        legend |= {key: legend["yes" if answer else "no"] for key, answer in answers.items()}
    for code, meaning in codes.items():
        legend[make_answer_key(code)] = answer = _parse_answer(meaning, name)
        if answer is None:
            choices = "male or female" if name == "sex" else "yes or no"
            raise InputError(
                f'The code {code} of "{field.header}" cannot mean "{meaning}". Use {choices}, or unknown.'
            )
    return legend


def _has_ambiguous_codes(name: str, keys: set[str]) -> bool:
    """Beside H for hombre, M is a woman. Beside N for never, F is a former smoker and not "false"."""
    return "h" in keys if name == "sex" else "f" in keys and bool({"n", "c"} & keys)


def _resolve_symbol(text: str, keys: list[str]) -> str:
    """A dash is a no beside plus signs. A cross is a no beside ticks, and otherwise a tick itself."""
    key = make_answer_key(text)
    if key == "-" and any(other.endswith("+") for other in keys):
        return "no"
    if key in ("x", "×"):
        return "no" if {"✓", "✔", "√"} & set(keys) else "yes"
    return text


def _parse_answer(text: str, name: str) -> float | None:
    """1 or 0 (for sex, male or female), NaN for a gap, or None if the text is neither."""
    if is_missing(text):
        return np.nan
    return _SEX_BY_KEY.get(make_answer_key(text)) if name == "sex" else parse_yes_no(text, name)


def _parse_family_history(text: str, reader: TextReader) -> float | None:
    """Only colorectal cancer in a parent, sibling or child is a yes."""
    if (plain := parse_plain_yes_no(text)) is not None:
        return plain
    reading = reader.read(text, VARIABLES["family_history"].label)
    if any(mention.item == "family_history" and mention.value for mention in reading.mentions):
        return 1.0
    return None if reading.concerns or reading.unknown else 0.0


def _make_codes_question(field: Field, name: str, codes: list[str]) -> Question:
    first, second = ("male", "female") if name == "sex" else ("no", "yes") if "0" in codes else ("yes", "no")
    if len(codes) == 1 and codes[0] in ("1", "2") and name == "sex":
        codes = ["1", "2"]
    rest = "unknown" if name == "sex" or "0" not in codes else "yes"
    choices = [
        ",".join(f"{code}:{meaning}" for code, meaning in zip(codes[:8], [*pair, *[rest] * 6], strict=False))
        for pair in ((first, second), (second, first))
    ]
    text = (
        f"{field.location} gives {VARIABLES[name].label.lower()} as {quote_list(codes)}. What does each mean?"
    )
    return Question(text, "codes", f"--codes {name}={choices[0]}", choices, field.key, field.source)
