"""Sheets with several results in a row: numbered pairs, a "Previous result", or a column for each date."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from crc_core.intake.headers import get_header_kind
from crc_core.intake.normalization import collect_name_keys, compile_word_pattern, make_name_key
from crc_core.intake.table.fields import Field, make_cells
from crc_core.vocabulary import RESEMBLANCE

_MARKER = re.compile(
    r"\d+|"
    + compile_word_pattern(
        [word for name in ("earlier", "first", "repeated", "latest") for word in RESEMBLANCE["words"][name]]
    ).pattern
)
_DATE = re.compile(r"\d{1,4}[-/. 年](\d\d?|[A-Za-z]{3,9})[-/. 月]\d{1,4}日?([ T][\d:]+)?")
_TESTS = collect_name_keys("test_column", "code_column")
_RESULTS = collect_name_keys("result_column")
# A further result of the same test has these in common with the first.
_SHARED = _TESTS | collect_name_keys("unit_column", "range_column", "specimen_column")
_OWN = _SHARED | _RESULTS | collect_name_keys("flag_column", "comparator_column", "status_column")


@dataclass
class ResultGroup:
    """The columns of one of a row's results, titled without the `marker` that tells the groups apart."""

    marker: str
    fields: list[Field] = field(default_factory=list)
    dates: list[Field] = field(default_factory=list)
    is_dated_by_header: bool = False

    def has_any(self, keys: frozenset[str] | set[str]) -> bool:
        return any(make_name_key(own.title) in keys for own in self.fields)


def find_result_groups(fields: list[Field]) -> list[ResultGroup]:
    """At least one group. The first also has every column that belongs to no other."""
    if dated := _group_by_dated_headers(fields):
        return dated
    by_key: dict[tuple[str, int], ResultGroup] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for own in fields:
        words = own.title.lower().replace("_", " ")
        marker, title = " ".join(m[0] for m in _MARKER.finditer(words)), _MARKER.sub("", words).strip(" .#")
        is_date = get_header_kind(title) in ("date", "exam_date")
        if is_date or make_name_key(title) in _OWN:
            group = by_key.setdefault((marker, counts[marker, title]), ResultGroup(marker))
            counts[marker, title] += 1
            (group.dates if is_date else group.fields).append(own if is_date else replace(own, title=title))
    groups = sorted((g for g in by_key.values() if g.has_any(_RESULTS)), key=lambda g: bool(g.marker))
    if not any(group.marker for group in groups) and len(groups) < 2:
        return [ResultGroup("", fields)]
    first, grouped = groups[0], {own.header for group in groups for own in group.fields}
    first.fields += [own for own in fields if own.header not in grouped]
    for group in groups[1:]:
        if not group.has_any(_TESTS):
            group.fields += [own for own in first.fields if make_name_key(own.title) not in _OWN - _SHARED]
    return groups


def _group_by_dated_headers(fields: list[Field]) -> list[ResultGroup]:
    """A cumulative report heads each column of results with its date, which becomes a column of its own."""
    dated = [own for own in fields if _DATE.fullmatch(own.title)]
    shared = [own for own in fields if own not in dated]
    groups = []
    for own in dated:
        header = f"Date of {own.header}"
        date = Field(header, "Date", make_cells([own.title], np.zeros(len(own.rows), int)), own.rows)
        date = replace(date, source=own.source, origin=own.origin)
        groups.append(
            ResultGroup("", [*shared, replace(own, title="Result")], [date], is_dated_by_header=True)
        )
    return groups
