"""A column's cells as numbers, with the bounds and units that some of them carry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.cell_parsing import EITHER_MARK, Reading, parse_comparator, parse_number
from crc_core.intake.normalization import collect_answer_keys, is_missing, make_answer_key
from crc_core.intake.readers.grid import Cells, to_mask
from crc_core.intake.table.fields import Field, Table
from crc_core.notes import InputError, Question

type Converter = Callable[[np.ndarray], np.ndarray | None]
"""Gives values in an item's canonical unit, or None if they are implausible."""

_NONE = collect_answer_keys("denied", "no") - {"normal", "nad", "n", "f", "正常"}


def _make_proof_pattern(mark: str, other: str) -> str:
    """Matches a number that can only be read with this decimal mark."""
    groups = rf"\d{{1,3}}([{other}]\d{{3}})"
    forms = rf"\d+[{mark}](\d\d?|\d{{4,}})|(0|\d{{4,}})[{mark}]\d{{3}}|{groups}+[{mark}]\d+|{groups}{{2,}}"
    return rf"^[<>≤≥= -]*({forms})($|[^\d.,])"


def _count_proofs(texts: pa.Array, mark: str) -> int:
    marked = texts.filter(pc.match_substring(texts, mark))
    return int(to_mask(pc.match_substring_regex(marked, _make_proof_pattern(mark, ",."[mark == ","]))).sum())


class Decimals:
    """Decides whether 1,250 or 1.250 is about one or about a thousand: by its column, then by the sheet."""

    def __init__(self, table: Table, stated: str | None) -> None:
        self.stated = {"point": ".", "dot": ".", "comma": ","}.get(stated or "", stated)
        if self.stated not in (None, ".", ","):
            raise InputError(f'The decimal mark must be "." or ",", not "{stated}".')
        self._table, self._texts = table, table.fields[0].cells.texts

    def _count_bare_points(self, field: Field) -> int:
        """Text files keep no text for plain numbers. In a workbook, a stored number shows no mark at all."""
        cells = field.cells
        return int(((cells.numbers % 1 > 0) & (cells.codes == 0)).sum()) if self._table.separator else 0

    @cached_property
    def _commas(self) -> int:
        return _count_proofs(self._texts, ",")

    @cached_property
    def _points(self) -> int:
        return _count_proofs(self._texts, ".") + sum(map(self._count_bare_points, self._table.fields))

    @cached_property
    def points_are_decimal(self) -> bool:
        if self.stated:
            return self.stated == "."
        return not self._commas and (self._table.separator != ";" or self._points > 0)

    def choose_mark(self, field: Field, doubtful: str, convert: Converter | None) -> str:
        """`doubtful` is a cell of `field` such as "7,200". `convert` knows the item's plausible range."""
        if self.stated:
            return self.stated
        if convert and (mark := _choose_plausible_mark(doubtful, convert)):
            return mark
        if "," not in doubtful and self.points_are_decimal:
            return "."
        own = field.cells.texts.take(field.cells.codes)
        in_column = _count_proofs(own, ".") + self._count_bare_points(field), _count_proofs(own, ",")
        for points, commas in (in_column, (self._points, self._commas)):
            if max(points, commas) > 4 * min(points, commas):
                return "." if points > commas else ","
        row = field.rows[field.cells.to_strings().index(doubtful)]
        text = (
            f'{field.location}, row {row}: the mark in "{doubtful}" could be a decimal mark or a '
            "thousands separator. Which decimal mark does the sheet use?"
        )
        raise Question(text, "decimal", "--decimal . or --decimal ,", (".", ","), source=field.source)


def _choose_plausible_mark(doubtful: str, convert: Converter) -> str | None:
    """The one mark that gives a plausible result."""
    readings = {mark: parse_number(doubtful, mark) for mark in ".,"}
    if any(reading is None or reading.unit for reading in readings.values()):
        return None
    results = {mark: convert(np.array([reading.value])) for mark, reading in readings.items() if reading}
    plausible = [mark for mark, result in results.items() if result is not None]
    return plausible[0] if len(plausible) == 1 else None


@dataclass(frozen=True, eq=False)
class Numbers:
    """`values` has a censored cell's limit. `bounds` and `units` are None where no cell has one."""

    values: np.ndarray
    unreadable: np.ndarray
    bounds: np.ndarray | None = None
    units: np.ndarray | None = None


def read_numbers(
    field: Field, decimals: Decimals | None, none_is_zero: bool = False, convert: Converter | None = None
) -> Numbers:
    """Without `decimals` a point is the decimal mark, which is enough to tell numbers from words."""
    numbers = _read_cells(field, decimals, none_is_zero, convert)
    return numbers if field.comparators is None else _apply_comparators(numbers, field.comparators)


def _apply_comparators(numbers: Numbers, comparators: Cells) -> Numbers:
    """A number is unreadable if its comparator is, or contradicts the one in its own cell."""
    texts, indices = comparators.factorize()
    parsed = list(map(parse_comparator, texts))
    if not any(bound != "" for bound in parsed):
        return numbers
    stated = np.array([bound or "" for bound in parsed], object)[indices]
    own = stated if numbers.bounds is None else np.where(numbers.bounds != "", numbers.bounds, stated)
    is_invalid = np.array([bound is None for bound in parsed])[indices] | ((stated != "") & (own != stated))
    is_invalid &= ~np.isnan(numbers.values)
    return Numbers(
        np.where(is_invalid, np.nan, numbers.values), numbers.unreadable | is_invalid, own, numbers.units
    )


def _read_cells(
    field: Field, decimals: Decimals | None, none_is_zero: bool, convert: Converter | None
) -> Numbers:
    cells = field.cells
    values, unreadable = cells.numbers.copy(), np.zeros(len(cells), bool)
    is_text = cells.is_text
    if not is_text.any() and (decimals is None or decimals.points_are_decimal):
        return Numbers(values, unreadable)
    own = cells.texts.take(cells.codes)
    either = to_mask(pc.match_substring_regex(own, r"^-?[1-9]\d{0,2}[.,]\d{3}$"))
    is_text &= ~either
    texts, indices = cells[is_text].factorize()
    doubtful = [text for text in texts if EITHER_MARK.match(text) and parse_number(text)]
    if either.any():
        plain = own.filter(either)
        doubtful += [plain[0].as_py(), *plain.filter(pc.match_substring(plain, ","))[:1].to_pylist()]
    decimal = (
        decimals.choose_mark(field, min(doubtful, key=lambda text: "," not in text), convert)
        if doubtful and decimals
        else "."
    )
    if either.any():
        plain = pc.replace_substring(pc.replace_substring(plain, ",."[decimal == ","], ""), ",", ".")
        values[either] = plain.cast(pa.float64()).to_numpy()
    if not is_text.any():
        return Numbers(values, unreadable)
    gap, zero = Reading(np.nan), Reading(0.0)
    readings = [
        gap
        if is_missing(text)
        else zero
        if none_is_zero and make_answer_key(text) in _NONE
        else parse_number(text, decimal)
        for text in texts
    ]
    unreadable[is_text] = np.array([reading is None for reading in readings])[indices]
    numbers, bounds, units = zip(*(reading or gap for reading in readings), strict=True)
    values[is_text] = np.array(numbers)[indices]

    def expand_labels(labels: tuple[str, ...]) -> np.ndarray | None:
        if not any(labels):
            return None
        by_cell = np.full(len(cells), "", object)
        by_cell[is_text] = np.array(labels, object)[indices]
        return by_cell

    return Numbers(values, unreadable, expand_labels(bounds), expand_labels(units))


def apply_censoring(limits: np.ndarray, bounds: np.ndarray | None) -> tuple[np.ndarray, pd.DataFrame | None]:
    """The values that models use, x/2 for `<x` and x for `>x`, and what each censored cell allows."""
    if bounds is None or not len(rows := np.flatnonzero((bounds != "") & ~np.isnan(limits))):
        return limits, None
    limit, bound = limits[rows], bounds[rows]
    below = (bound == "<") | (bound == "<=")
    edge = np.select(
        [bound == "<", bound == ">"], [np.nextafter(limit, -np.inf), np.nextafter(limit, np.inf)], limit
    )
    values = limits.copy()
    values[rows] = np.where(below & (limit > 0), limit / 2, limit)
    allowed = {
        "low": np.where(below, np.where(edge >= 0, 0.0, -np.inf), edge),
        "high": np.where(below, edge, np.inf),
    }
    return values, pd.DataFrame(allowed, index=rows)
