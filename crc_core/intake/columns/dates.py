"""Columns of dates, as days since 1970."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.normalization import is_missing, normalize_text
from crc_core.intake.table.fields import Field
from crc_core.notes import Question
from crc_core.observations import to_day

ORDERS = ("day-first", "month-first")
# A birth in "/26" is a century ago sooner than an infant's.
_MIN_AGE = 10
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = r"(?:[ T,]+|(?<=\d{4}):)\d\d?:\d\d.*"
_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.年 ]* ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/.月, ]+(\d{1,4})日?"
)
_COMPACT = re.compile(r"(19\d\d|20\d\d)(\d\d)(\d\d)(?:\d{4,6})?|(\d\d?)([a-z]{3})(\d{4}|\d\d)")
_YEAR_AND_MONTH = re.compile(r"(?P<year>19\d\d|20\d\d)(?:[-/.年]|(?=\d\d$))(?P<month>\d\d?)月?")
_MONTH_AND_YEAR = re.compile(r"(?P<month>\d\d?|[a-z]{3,9})[-/. ]+(?P<year>19\d\d|20\d\d)")
_EXCEL_EPOCH = date(1899, 12, 30)


def parse_date(text: str, order: str = "day-first", years_back: int = -1) -> date | None:
    """`order` settles only dates such as 02/03/1962. A year in two figures is at least `years_back` ago.

    >>> [str(parse_date(text)) for text in ("02/03/1962", "Mar 2, 1962", "02MAR1962:09:30:00", "13/13/62")]
    ['1962-03-02', '1962-03-02', '1962-03-02', 'None']
    """
    text = re.sub(_TIME, "", normalize_text(text)).lower()
    found = _COMPACT.fullmatch(text) or _DATE.fullmatch(text)
    if found is None:
        return None
    first, second, third = filter(None, found.groups())
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "month-first" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    full_year = int(year) + (2000 if len(year) == 2 else 0) if year.isdigit() else 0
    full_year -= 100 * (len(year) == 2 and full_year > date.today().year - years_back)
    return _make_date(full_year, month, day)


def _make_date(year: int, month: str, day: str) -> date | None:
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(year, number, int(day)) if year > 1800 else None
    except ValueError:
        return None


def _parse_partial_date(text: str) -> date | None:
    """The middle of a month or a year, or a day as Excel numbers it."""
    text = normalize_text(text).lower()
    if found := _YEAR_AND_MONTH.fullmatch(text) or _MONTH_AND_YEAR.fullmatch(text):
        return _make_date(int(found["year"]), found["month"], "15")
    if found := re.fullmatch(r"(\d{4,5})(\.\d+|年)?", text):
        number = int(found[1])
        return date(number, 7, 1) if 1880 < number < 2200 else _EXCEL_EPOCH + timedelta(number)
    return None


@dataclass(frozen=True, eq=False)
class DateColumn:
    """`days` has a row for each of `ORDERS` and a column for each distinct text, which `indices` point to."""

    field: Field
    days: np.ndarray
    is_unreadable: np.ndarray
    is_partial: np.ndarray
    indices: np.ndarray


def parse_date_column(field: Field, is_birth: bool) -> DateColumn:
    texts, indices = field.cells.factorize()
    day_indices, distinct = pd.factorize(
        pd.Series(texts, dtype="str").str.replace(r"[ T]\d\d?:\d\d.*", "", regex=True)
    )
    days = _parse_numeric_dates(distinct)
    is_gap, is_partial = np.zeros(len(distinct), bool), np.zeros(len(distinct), bool)
    unparsed = np.flatnonzero(np.isnan(days).all(axis=0))
    for index, text in zip(unparsed.tolist(), distinct[unparsed].tolist(), strict=True):
        is_gap[index] = is_missing(text)
        found = [parse_date(text, order, _MIN_AGE if is_birth else -1) for order in ORDERS]
        if (is_month := _YEAR_AND_MONTH.fullmatch(text)) or not any(found):
            found, is_partial[index] = [_parse_partial_date(text)] * 2, bool(is_month) or len(text) != 5
        days[:, index] = [np.nan if day is None else to_day(day) for day in found]
    return DateColumn(field, days, np.isnan(days) & ~is_gap, is_partial, day_indices[indices])


def _parse_numeric_dates(texts: pd.Index) -> np.ndarray:
    """Dates such as 2026-03-09 and 9/3/2026, which are nearly all, in each order and vectorised."""
    parts = pc.extract_regex(pa.array(texts), r"^(?P<a>\d{1,4})[-/.](?P<b>\d\d?)[-/.](?P<c>\d{1,4})$")
    first, second, third = (part.cast(pa.int64()).fill_null(0).to_numpy() for part in parts.flatten())
    is_iso = first > 31
    years = np.where(is_iso, first, third)
    readings = [
        (second, np.where(is_iso, third, first)),
        (np.where(is_iso, second, first), np.where(is_iso, third, second)),
    ]
    return np.stack([_count_days(years, months, days) for months, days in readings])


def _count_days(years: np.ndarray, months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Days since 1970, or NaN for a date that does not exist."""
    month_starts = (12 * (years - 1970) + months - 1).astype("datetime64[M]")
    dates = month_starts.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    exists = (years > 1800) & (months >= 1) & (months <= 12) & (dates.astype("datetime64[M]") == month_starts)
    return np.where(exists, dates.astype(float), np.nan)


def choose_orders(columns: Sequence[DateColumn], stated: str | None) -> list[int]:
    """The indices in `ORDERS` under which most of a table's dates can be read: both, if nothing tells."""
    failures = np.sum([column.is_unreadable.sum(axis=1) for column in columns] or [[0, 0]], axis=0)
    best = np.flatnonzero(failures == failures.min()).tolist()
    # The stated order gives way in a file whose own dates all prove the other.
    if stated and (ORDERS.index(stated) in best or failures.min() > 0):
        return [ORDERS.index(stated)]
    return best if make_order_question(columns, "") else best[:1]


def make_order_question(columns: Sequence[DateColumn], source: str) -> Question | None:
    """None if no date of `columns` depends on the order of day and month."""
    for column in columns:
        differs = (column.days[0] != column.days[1]) & ~np.isnan(column.days).any(axis=0)
        if differs.any():
            position = int(differs[column.indices].argmax())
            field = column.field
            text = (
                f"{field.location}, row {field.rows[position]}: the result depends on whether dates such as "
                f'"{field.cells[[position]].to_strings()[0]}" give the day or the month first. Which '
                "comes first?"
            )
            option = "--date-order day-first or --date-order month-first"
            return Question(text, "date_order", option, ORDERS, source=source)
    return None
