"""Whether a row holds a patient's data, whatever its first cell looks like."""

import re

import numpy as np

from crc_core.intake.cell_parsing import parse_number, parse_plain_yes_no
from crc_core.intake.headers import get_header_kind, read_header
from crc_core.intake.normalization import collect_name_keys, has_word, make_answer_key, make_name_key
from crc_core.intake.readers.grid import Cells
from crc_core.vocabulary import ENTRIES, VARIABLES

_MAX_COLUMNS = 200
_ADULT_AGES = (16, 120)
_RESULT_HEADERS = collect_name_keys("result_column")
_SEXES = {make_answer_key(word) for words in ENTRIES["sex"].answers.values() for word in words}
_PAGE_LABEL = re.compile(r"page \d|第.*页", re.IGNORECASE)
_TOTAL_LABEL = re.compile(r"total|[合总小]计", re.IGNORECASE)


class RowContent:
    """Knows which of a table's columns hold an age, a result or clinical text."""

    def __init__(self, body: Cells, titles: list[str]) -> None:
        self._body = body
        titles = titles[:_MAX_COLUMNS]
        items = [next(iter(read_header(title).items), "") for title in titles]
        self._ages = [index for index, item in enumerate(items) if item == "age"]
        self._sexes = [index for index, item in enumerate(items) if item == "sex"]
        self._births = [index for index, title in enumerate(titles) if get_header_kind(title) == "birth_date"]
        self._results = [
            index
            for index, (title, item) in enumerate(zip(titles, items, strict=True))
            if make_name_key(title) in _RESULT_HEADERS
            or (item and VARIABLES[item].group in ("blood", "stool", "symptom"))
        ]
        self._texts = [index for index, title in enumerate(titles) if has_word(title, "narrative")]

    def is_patient_data(self, row: int, texts: list[str], is_summary: bool) -> bool:
        """True of an age or a sex beside a result, and of clinical text that runs on from the row above.

        `is_summary` says that the row is labelled like a mean or a maximum, which has an age too.
        """
        filled = [index for index, text in enumerate(texts) if text]
        if len(filled) == 1:
            is_clinical = filled[0] in self._texts or filled[0] in self._results
            return filled[0] > 0 and is_clinical and not _PAGE_LABEL.match(texts[filled[0]])
        has_result = any(
            parse_number(texts[index]) or parse_plain_yes_no(texts[index]) is not None
            for index in self._results
        )
        if not has_result and not any(texts[index] for index in self._texts if index != filled[0]):
            return False
        if any(make_answer_key(texts[index]) in _SEXES for index in self._sexes):
            return not texts[filled[0]].lower().startswith(("ref", "normal"))
        if any(re.search(r"\d{4}|\d/\d", texts[index]) for index in self._births if index != filled[0]):
            return not texts[filled[0]].endswith((":", "："))
        if is_summary and _TOTAL_LABEL.search(texts[filled[0]]):
            return False
        return any(self._is_age(row, index, texts[index], is_summary) for index in self._ages)

    def _is_age(self, row: int, column: int, text: str, is_summary: bool) -> bool:
        reading = parse_number(text)
        if reading is None or not _ADULT_AGES[0] <= reading.value <= _ADULT_AGES[1]:
            return False
        return not is_summary or (
            reading.value.is_integer() and not self._is_statistic(row, column, reading.value)
        )

    def _is_statistic(self, row: int, column: int, value: float) -> bool:
        """Whether `value` summarises the ages above `row`, rounded or not."""
        ages = self._body.numbers[:row, column]
        # Rows of statistics are adjacent, so those above this one are left out in turn.
        for end in range(len(ages), max(len(ages) - 8, 0), -1):
            known = ages[:end][~np.isnan(ages[:end])]
            if len(known):
                quartiles = np.percentile(known, [0, 25, 50, 75, 100])
                statistics = [len(known), known.sum(), known.mean(), known.std(), *quartiles]
                if np.isclose(statistics, value, atol=0.51).any():
                    return True
        return False
