"""The part of a number format that carries meaning: a date, a padded id, a limit, a unit or a percentage.

A format never changes the magnitude of the stored number: rounding, scaling and grouping are ignored.
"""

import operator
import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from crc_core.intake.readers.grid import CellValue, format_number

_DATE_FORMAT_IDS = {*range(14, 18), 22, *range(27, 32), 34, 35, 36, *range(50, 59)}
BUILT_IN_FORMATS = {9: "0%", 10: "0.00%"} | dict.fromkeys(_DATE_FORMAT_IDS, "yyyy-mm-dd")
BUILT_IN_FORMATS |= dict.fromkeys([*range(18, 22), 32, 33, 45, 46, 47], "h:mm")
"""The formats that workbooks refer to by id (ECMA-376, 18.8.30), as far as they carry meaning."""

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|am/pm|e[-+]|\.(?=[0#?])[0#?]|.', re.I | re.DOTALL)
_PLACEHOLDER = re.compile(r"\.?[0#?]|general|@|e[-+]", re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+\.?\d*)\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_COMPARATOR = re.compile(r"[<>≤≥]=?")
_DISPLAYED_NUMBER = re.compile(r"(?:[.,](?=\d))?\d+(?:[-.,'’\s]\d+)*(?:[eE][-+]\d+)?")
_DISPLAYED_DATE = re.compile(
    r"\d[-/.年] ?\d+[-/.月]|\d[/月]\d|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE
)
_IDENTIFIER = re.compile(r"[A-Za-z][\w-]*-(\d+)")
_ERROR_TEXT = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
# A suffix that a parser would take for more digits of the number. A unit such as 10^9/L is not one.
_NUMERIC_SUFFIX = re.compile(r"(?!\s+10\s?[\^*⁰¹²³⁴-⁹])\s*([.,]?\d|[eE][-+]?\d)")
# No patient was born or examined before 1908, so a smaller serial is a number in a date format.
_MIN_DATE_SERIAL = 3000
_MAX_DATE_SERIAL = 2_900_000
_MAX_CATEGORY_CODE = 9


class _Section(NamedTuple):
    condition: re.Match[str] | None
    prefix: str
    placeholders: str
    suffix: str
    date_tokens: str
    is_percentage: bool

    @property
    def is_plain(self) -> bool:
        is_padded = self.placeholders.partition(".")[0].count("0") > 1
        return not (self.date_tokens or is_padded or (self.prefix + self.suffix).strip("()-+ "))


def is_plain_format(code: str) -> bool:
    """Whether `apply_number_format` returns every number unchanged under `code`."""
    return all(section.is_plain for section in _parse_format(code))


@lru_cache(maxsize=256)
def _parse_format(code: str) -> tuple[_Section, ...]:
    sections = []
    condition, prefix, placeholders, suffix, date_tokens, is_percentage = None, "", "", "", "", False
    for token in [*_TOKEN.findall(code), ";"]:
        if token == ";":
            sections.append(_Section(condition, prefix, placeholders, suffix, date_tokens, is_percentage))
            condition, prefix, placeholders, suffix, date_tokens, is_percentage = None, "", "", "", "", False
        elif token[0] in "[_*":
            condition = condition or _CONDITION.fullmatch(token)
        elif token.lower() in ("y", "m", "d", "h", "s", "am/pm"):
            date_tokens += token.lower()
        elif _PLACEHOLDER.fullmatch(token) or (token in ".,/" and placeholders and not suffix):
            # Of the literals between placeholders, only the hyphens of an id are kept.
            placeholders, suffix = placeholders + suffix * (suffix == "-") + token, ""
        else:
            is_percentage |= token == "%"
            literal = token.strip('"').removeprefix("\\")
            prefix, suffix = (prefix, suffix + literal) if placeholders else (prefix + literal, suffix)
    return tuple(sections[:3])


def _select_section(number: float, sections: tuple[_Section, ...]) -> _Section:
    if not any(section.condition for section in sections):
        index = 1 if number < 0 else 2 if number == 0 else 0
        return sections[index if index < len(sections) else 0]
    for section in sections:
        condition = section.condition
        if condition is None or _COMPARISONS[condition[1]](number, float(condition[2])):
            return section
    return _parse_format("General")[0]


@lru_cache(maxsize=4096)
def apply_number_format(number: float, code: str, date_1904: bool = False) -> CellValue:
    """The value of a cell that stores `number` under the Excel format `code`. Dates are in ISO form.

    >>> [apply_number_format(7.0, code) for code in ("000", "0%", '"<"0', '0.0" g/dL"', ".00", '0,"K"')]
    ['007', '700%', '<7', '7 g/dL', 7.0, 7.0]
    >>> apply_number_format(46090.0, "d/m/yy"), apply_number_format(2.0, '[=1]"male";[=2]"female"')
    ('2026-03-09', 'female')
    """
    section = _select_section(number, _parse_format(code))
    if section.is_plain:
        return number
    if section.date_tokens:
        is_time = not set(section.date_tokens) & set("yd") and bool(set(section.date_tokens) & set("hs"))
        return _convert_serial(number, is_time, date_1904)
    if not section.placeholders:
        if section.condition and section.condition[1] == "=" and not re.search(r"\d", section.prefix):
            return section.prefix
        return apply_displayed_text(number, section.prefix)
    if section.is_percentage:
        return _format_percentage(number, section.prefix)
    if re.search(r",(\.|$)", section.placeholders):
        # The format displays thousands or millions, and its unit is that of the scaled number.
        return _add_affixes(number, _find_comparator(section.prefix), "")
    return _add_affixes(number, section.prefix, section.suffix, section.placeholders)


def apply_displayed_text(number: float, text: str) -> CellValue:
    """The value of a cell that stores `number` and displays `text`, in any locale.

    >>> [apply_displayed_text(1250.0, text) for text in ("1.250 µg/g", ">1 250", "001250", "1,3K", "###")]
    ['1250 µg/g', '>1250', '001250', 1250.0, 1250.0]
    """
    text = text.strip()
    if text == format_number(number):
        return number
    if _ERROR_TEXT.fullmatch(text):
        return text
    if (identifier := _IDENTIFIER.fullmatch(text)) and float(identifier[1]) == number:
        return text
    matches = list(_DISPLAYED_NUMBER.finditer(text))
    if not matches:
        is_category = number.is_integer() and abs(number) <= _MAX_CATEGORY_CODE
        return text if is_category and any(map(str.isalpha, text)) else number
    for match in matches:
        prefix, suffix = text[: match.start()], text[match.end() :]
        if "%" in text and _is_rounding_of(match[0], 100 * number):
            return _format_percentage(number, prefix)
        if _is_rounding_of(match[0], number) and not re.search(r"\d[:/]\d+[:/]|\d:\d", text):
            is_id = re.fullmatch(r"[\d-]+", match[0])
            return _add_affixes(number, prefix, suffix, re.sub(r"\d", "0", match[0]) if is_id else "")
    if _DISPLAYED_DATE.search(text) and number >= _MIN_DATE_SERIAL:
        return _convert_serial(number, is_time=False)
    return _convert_serial(number, is_time=True) if re.match(r"\d+:\d\d", text) else number


def format_datetime(moment: datetime) -> str:
    return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")


def _is_rounding_of(displayed: str, number: float) -> bool:
    """Whether `displayed` is `number` rounded, with its last mark as either a decimal or a grouping mark."""
    if re.search("[eE]", displayed):
        return True
    digits = re.sub(r"\D", "", displayed)
    fraction = re.search(r"[.,](\d{1,30})$", displayed)
    decimal_counts = (0, len(fraction[1])) if fraction else (0,)
    return any(
        abs(float(digits) / 10**count - abs(number)) <= 0.51 / 10**count + 1e-12 * abs(number)
        for count in decimal_counts
    )


def _format_percentage(number: float, prefix: str) -> CellValue:
    return _add_affixes(float(f"{100 * number:.15g}"), _find_comparator(prefix), "%")


def _find_comparator(prefix: str) -> str:
    return match[0] if (match := _COMPARATOR.search(prefix)) else ""


def _add_affixes(number: float, prefix: str, suffix: str, placeholders: str = "") -> CellValue:
    """`number` padded to `placeholders`, between those affixes that cannot be read as part of it."""
    text = unpadded = format_number(number)
    if re.fullmatch("[0-]+", placeholders) and text.isdigit():
        digits = iter(text.zfill(placeholders.count("0")))
        text = "".join(next(digits) if symbol == "0" else symbol for symbol in placeholders) + "".join(digits)
    prefix, suffix = prefix.lstrip("(-−+ \xa0$€£¥"), suffix.rstrip(") \xa0$€£¥")
    if re.search(r"[1-9.,]", prefix) and not any(map(str.isalpha, prefix)):
        prefix = _find_comparator(prefix)
    if _NUMERIC_SUFFIX.match(suffix) or not suffix.strip(".,"):
        suffix = ""
    if not prefix and not suffix and text == unpadded:
        return number
    # A fourth decimal keeps 1.234 from being read as a number with a thousands separator.
    return prefix + text + "0" * (text[-4:-3] == ".") + suffix


def _convert_serial(serial: float, is_time: bool, date_1904: bool = False) -> CellValue:
    """A date or time in ISO form, or `serial` itself if it is implausible as one."""
    is_time_of_day = is_time and 0 <= serial < 1
    if not is_time_of_day and not _MIN_DATE_SERIAL <= serial < _MAX_DATE_SERIAL:
        return serial
    epoch = datetime(1904, 1, 1) if date_1904 else datetime(1899, 12, 30)
    moment = epoch + timedelta(seconds=round(serial * 86400))
    return moment.time().isoformat() if is_time_of_day else format_datetime(moment)
