"""Columns that the vocabulary lacks: numbers, yes and no, genotypes or categories, as their cells say."""

import re

import numpy as np
import pandas as pd

from crc_core.cohort import Column
from crc_core.intake.cell_parsing import parse_plain_yes_no
from crc_core.intake.columns.numbers import Decimals, Numbers, apply_censoring, read_numbers
from crc_core.intake.columns.parsed_column import CellLog, ParsedColumn, make_categorical
from crc_core.intake.columns.ranges import read_ranges
from crc_core.intake.columns.units import find_unit
from crc_core.intake.headers import Heading
from crc_core.intake.normalization import is_missing, is_unit, make_answer_key, make_unit_key, normalize_text
from crc_core.intake.table.fields import Field
from crc_core.vocabulary import Kind, Variable

_SNP = re.compile(r"(?<![a-z])rs\d{3,}", re.IGNORECASE)
_GENOTYPE = re.compile(r"([ACGT])[/|: _-]?([ACGT])")
_ALLELE_COUNT = re.compile(r"([01])[/|]([01])")
_NO_CALL = {"NN", "N/N", "00", "0 0", "./.", ".|.", "-/-", "NOCALL", "NO CALL", "NC", "UNDETERMINED"}


def read_unknown(field: Field, heading: Heading, decimals: Decimals, unit: str = "") -> ParsedColumn:
    """`unit` is the user's word for the column's unit. It is kept, but nothing is converted."""
    unit = unit or get_stated_unit(field, heading)
    group = "snp" if _SNP.search(field.title) else "other"
    numbers = read_numbers(field, None)
    if not numbers.unreadable.any() and numbers.units is None and numbers.bounds is None:
        return _read_number_column(field, heading, read_numbers(field, decimals), unit, group)
    texts, indices = field.cells.factorize()
    if (calls := parse_genotypes(texts, group == "snp")) is not None:
        if all(call is None or call.isdigit() for call in calls):
            return _make_column(field, np.array(calls, float)[indices], "number", "snp")
        return _make_column(field, make_categorical(calls, indices), "category", "snp")
    answers = parse_yes_no_column(texts)
    if answers is not None:
        parsed = _make_column(field, answers[indices], "yes-no", group)
    elif _is_numeric(numbers):
        parsed = _read_number_column(field, heading, read_numbers(field, decimals), unit, group)
    else:
        return _make_column(field, parse_categories(texts, indices), "category", group)
    parsed.answers = parse_categories(texts, indices)
    return parsed


def read_as_typed(field: Field) -> ParsedColumn:
    """For names, dates and the like, whose values are neither converted nor compared."""
    texts, indices = field.cells.factorize()
    labels = pd.Index(texts, dtype="str")
    is_filled = np.asarray(labels != "")
    codes = np.where(is_filled, np.cumsum(is_filled, dtype=np.int32) - 1, -1)
    values = pd.Categorical.from_codes(codes.take(indices), labels[is_filled], validate=False)
    return ParsedColumn(
        field, Column(field.header, Variable(field.header, field.header, kind="category")), values
    )


def get_stated_unit(field: Field, heading: Heading) -> str:
    return heading.unit or (field.unit if isinstance(field.unit, str) and is_unit(field.unit) else "")


def get_cell_units(field: Field, numbers: Numbers) -> tuple[list[str], np.ndarray]:
    """The distinct units beside the values, in their own cells or a column of units, and each value's."""
    labels, indices = [""], np.zeros(len(field.cells), int)
    if not isinstance(field.unit, str):
        texts, indices = field.unit.factorize()
        labels = ["" if is_missing(text) else text for text in texts]
    if numbers.units is not None:
        own_indices, own_labels = pd.factorize(numbers.units)
        indices = np.where(numbers.units != "", own_indices + len(labels), indices)
        labels += own_labels.tolist()
    distinct = list(dict.fromkeys(labels))
    return distinct, np.array(list(map(distinct.index, labels)))[indices]


def parse_categories(texts: list[str], indices: np.ndarray) -> pd.Categorical:
    """Spellings of one answer become its commonest spelling. Case counts only in genotypes such as Aa."""
    counts = np.bincount(indices, minlength=len(texts))
    has_alleles = any(len(text) == 2 and text[0] != text[1] == text[0].lower() for text in texts)
    keys = [text if has_alleles else make_answer_key(text) for text in texts]
    has_signs = any(key.startswith("+") for key in keys)
    spelling: dict[str, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: (-counts[index], texts[index])):
        spelling.setdefault(keys[index], normalize_text(texts[index]))
    gaps = [
        is_missing(text) and not (has_signs and key == "-") for text, key in zip(texts, keys, strict=True)
    ]
    return make_categorical(
        [None if gap else spelling[key] for gap, key in zip(gaps, keys, strict=True)], indices
    )


def parse_yes_no_column(texts: list[str]) -> np.ndarray | None:
    """1, 0 or NaN for each text, if none says anything else. Beside "+", a "-" is a no."""
    keys = [make_answer_key(text) for text in texts[:40]]
    if len(texts) > 40 or (set(keys) - {""} <= {"t", "f", "n"} and not {"t", "f"} <= set(keys)):
        return None
    answers = [
        0.0
        if key == "none" or (key == "-" and "+" in keys)
        else np.nan
        if is_missing(text)
        else parse_plain_yes_no(text)
        for text, key in zip(texts, keys, strict=True)
    ]
    if None in answers or ("none" in keys and 1.0 not in answers):
        return None
    return np.array(answers)


def parse_genotypes(texts: list[str], is_snp: bool) -> list[str | None] | None:
    """Each call with its alleles in order, so that GA is AG, or 0/1 as a count. None for other columns."""
    if len(texts) > 40:
        return None
    calls: list[str | None] = []
    for text in texts:
        typed = normalize_text(text).upper()
        if found := _GENOTYPE.fullmatch(typed):
            calls.append("".join(sorted(found.groups())))
        elif found := _ALLELE_COUNT.fullmatch(typed):
            calls.append(str(int(found[1]) + int(found[2])))
        elif is_missing(text) or typed in _NO_CALL:
            calls.append(None)
        else:
            return None
    called = set(filter(None, calls))
    letters = set("".join(called))
    if is_snp or (len(called) > 1 and (len(letters) == 2 or letters == set("012"))):
        return calls if called and not any(re.fullmatch("Aa|aA", text) for text in texts) else None
    return None


def _is_numeric(numbers: Numbers) -> bool:
    """A few words among many numbers are slips. Among few different numbers they are categories, as 3a is."""
    read = numbers.values[~np.isnan(numbers.values)]
    share = len(read) / max(len(read) + numbers.unreadable.sum(), 1)
    return share >= 0.95 or (share > 0.5 and len(np.unique(read)) >= min(8, max(len(read) - 1, 2)))


def _read_number_column(
    field: Field, heading: Heading, numbers: Numbers, unit: str, group: str
) -> ParsedColumn:
    values, factors, log = numbers.values, np.ones(1), CellLog()
    log.report_unreadable(field, numbers.unreadable, "unreadable", "is not a number")
    if numbers.units is not None or not isinstance(field.unit, str):
        labels, indices = get_cell_units(field, numbers)
        counts = np.bincount(indices[~np.isnan(values)], minlength=len(labels))
        used = sorted((-count, label) for count, label in zip(counts, labels, strict=True) if count and label)
        unit = unit or (used[0][1] if used else "")
        factors = np.array([get_conversion_factor(label or unit, unit) for label in labels])[indices]
        log.report_unreadable(field, np.isnan(factors) & ~np.isnan(values), "unreadable", f"is not in {unit}")
        values = values * factors
    if group == "snp":
        uncalled = np.isin(values, (-1, -9, 9, 99))
        log.report_unreadable(field, uncalled, "impossible", "is no genotype")
        values = np.where(uncalled, np.nan, values)
    values, bounds = apply_censoring(values, numbers.bounds)
    parsed = _make_column(field, values, "number", group, unit)
    parsed.log, parsed.bounds = log, bounds
    parsed.ranges = read_ranges(field, heading, parsed.column.variable, factors)
    return parsed


def get_conversion_factor(unit: str, target: str) -> float:
    """For the same unit, or two lengths or weights; otherwise NaN."""
    if make_unit_key(unit) == make_unit_key(target):
        return 1.0
    for name in ("polyp_size", "height", "weight", "age"):
        old, new = find_unit(name, unit), find_unit(name, target)
        if old and new and old.factor and new.factor:
            return old.factor / new.factor
    return np.nan


def _make_column(
    field: Field, values: np.ndarray | pd.Categorical, kind: Kind, group: str, unit: str = ""
) -> ParsedColumn:
    levels = tuple(values.categories.tolist()) if isinstance(values, pd.Categorical) else ()
    variable = Variable(field.header, field.header, group, kind, unit, categories=levels)
    return ParsedColumn(field, Column(field.header, variable, unit=unit), values)
