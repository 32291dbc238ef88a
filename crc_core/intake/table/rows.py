"""Telling patients' rows from totals, footnotes and repeated headers."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.cell_parsing import parse_number, parse_range
from crc_core.intake.formatting import format_list, truncate_text
from crc_core.intake.headers import get_header_kind, is_known, read_header
from crc_core.intake.normalization import (
    compile_word_pattern,
    is_chinese,
    is_missing,
    make_name_key,
    normalize_words,
)
from crc_core.intake.readers.grid import Cells, Sheet, to_mask
from crc_core.intake.table.row_content import RowContent
from crc_core.notes import InputError, Note
from crc_core.vocabulary import WORDS

LOW_LABEL = re.compile(r"(ref\w* |normal )?(lower limit|lln$)|ref\w* low$|(参考)?下限", re.I)
HIGH_LABEL = re.compile(r"(ref\w* |normal )?(upper limit|uln$)|ref\w* high$|(参考)?上限", re.I)
RANGE_LABEL = re.compile(
    r"\bref(erence)?\b|^ref_|normal[ _](range|value|limit)|^normal$|\brange\b|参考|正常(范围|值)", re.I
)
_SUMMARY = compile_word_pattern(WORDS["summary"])
_TOTAL = re.compile(r"(grand |sub ?)?totals?\b|[合总小]计")
_LABELS = "|".join([*WORDS["summary"], "ref", "reference", "normal", "cde_id", "参考", "正常"])
_LABEL_START = rf"^(({_LABELS})([^a-z0-9]|$)|[^\pL\pN<>])"
_REMARK = re.compile(r"[*#†‡`=_※(（\[]|.*[:：]|(page|end of|notes?|source)\b|第.*页", re.I)
# Text such as "=SUM(A1)" is somebody's odd id, not the label of a total.
_FORMULA = re.compile(r"[=+@-][\w.]+[(|]")
# The Genomic Data Commons and Qualtrics put a row of these below their headers.
_METADATA = re.compile(r'CDE_ID:|\{"ImportId"')
_FOOTER = (
    r"^((printed|authori[sz]ed|approved|validated|verified|checked|reported|signed|generated|exported|run)"
    r"( +(by|on|at|date)\b|\s*[:：]|$)|(打印|审核|报告|检验|制表)(人|者|时间|日期|医生))|^[^\d]+[:：]$"
)
_ALSO_ANSWERS = ("n", "min", "max", "sd", "normal", "missing")
_LAST_ROWS = 30
_MAX_LABELS = 1000
_MAX_HEADINGS = 50_000
_DESCRIPTIONS = {
    "repeat": "a repeat of the headers",
    "summary": "a total or an average",
    "remark": "a heading or a footnote",
    "outside": "an entry outside the table",
    "range": "a row of units or reference ranges",
}


def find_patient_rows(
    sheet: Sheet, start: int, header: int, titles: list[str]
) -> tuple[np.ndarray, dict[str, list[int]], list[Note]]:
    """The positions of the patients' rows and of each kind of skipped row, and notes on the latter."""
    body = sheet.cells[start:]
    if not len(body):
        return np.zeros(0, int), defaultdict(list), []
    filled = body.is_filled
    titled = np.array([bool(title) for title in titles])
    is_candidate = _find_candidates(sheet, start, filled)
    inside = np.asarray((filled if titled.all() else filled[:, titled]).any(axis=1))
    classifier = _RowClassifier(sheet, start, header, titles)
    skipped: dict[str, list[int]] = defaultdict(list)
    last_patient = int(np.flatnonzero(~is_candidate).max(initial=-1))
    for row in np.flatnonzero(is_candidate | ~inside)[::-1].tolist():
        # An unlabelled first column may hold the ids of patients who have no results yet.
        kind = (
            classifier.classify(row, at_end=row > last_patient)
            if inside[row] or filled[row, 0]
            else "outside"
        )
        if kind:
            skipped[kind].append(start + row)
        else:
            last_patient = max(last_patient, row)
    kept = start + np.delete(np.arange(len(body)), [row - start for rows in skipped.values() for row in rows])
    notes = [
        make_skipped_note(sheet, sorted(skipped[kind]), kind) for kind in _DESCRIPTIONS if kind in skipped
    ]
    return kept, {kind: sorted(skipped[kind]) for kind in _DESCRIPTIONS}, notes


def _find_candidates(sheet: Sheet, start: int, filled: np.ndarray) -> np.ndarray:
    """The few rows that are worth classifying one by one."""
    body, texts = sheet.cells[start:], sheet.cells.texts
    first_codes = body.codes[:, 0].copy()
    indented = np.flatnonzero(~filled[:, 0])
    first_codes[indented] = body.codes[indented, filled[indented].argmax(axis=1)]
    used_codes = np.flatnonzero(np.bincount(first_codes))
    pattern = f"{_LABEL_START}|{_FOOTER}"
    is_label = np.zeros(len(texts), bool)
    is_label[used_codes] = to_mask(
        pc.match_substring_regex(texts.take(used_codes), pattern, ignore_case=True)
    )
    is_candidate = _unmark_test_names(is_label, texts)[first_codes]
    lone_rows = np.flatnonzero(filled.sum(axis=1, dtype=np.int32) == 1)
    if len(lone_rows) <= _MAX_HEADINGS:
        is_candidate[lone_rows] |= np.isnan(body.numbers[lone_rows]).all(axis=1)
    above = pc.utf8_lower(texts.take(np.setdiff1d(sheet.cells.codes[:start], [0])))
    lowered = pc.utf8_lower(texts)
    is_total = to_mask(pc.match_substring_regex(lowered, r"^((sub ?)?total|[合总小]计)"))
    is_label = to_mask(pc.is_in(lowered, above)) | _unmark_test_names(is_total, texts)
    for codes in body.codes[:, :200].T:
        is_candidate |= is_label.take(codes)
    is_candidate[-_LAST_ROWS:] = True
    return is_candidate


def _unmark_test_names(is_label: np.ndarray, texts: pa.Array) -> np.ndarray:
    """ "Total protein" and "Mean cell volume" start like the label of a summary."""
    marked = np.flatnonzero(is_label)[:_MAX_LABELS]
    is_label = is_label.copy()
    is_label[marked] = [not read_header(text).items for text in texts.take(marked).to_pylist()]
    return is_label


def is_footnote(text: str) -> bool:
    return bool(_REMARK.match(text) or re.search(f"=|{_FOOTER}", text, re.IGNORECASE))


def is_metadata_row(texts: list[str]) -> bool:
    return any(texts) and all(_METADATA.match(text) for text in texts if text)


def is_range_row(texts: list[str]) -> bool:
    """Whether a row is labelled as one of reference ranges or limits, and has some."""
    label = next((text for text in texts if text), "")
    if LOW_LABEL.match(label) or HIGH_LABEL.match(label):
        return all(is_missing(text) or text == label or parse_number(text) for text in texts)
    return bool(RANGE_LABEL.search(label)) and not re.search(r"\d", label) and any(map(parse_range, texts))


def make_skipped_note(sheet: Sheet, rows: list[int], kind: str) -> Note:
    numbers, what = sheet.rows[rows].tolist(), _DESCRIPTIONS[kind]
    start = truncate_text(next(text for text in sheet.cells[rows[0]].to_strings() if text))
    if len(rows) == 1:
        text = f'Row {numbers[0]} ("{start}") is {what}, so it was not read as a patient.'
    else:
        text = f"Rows {format_list(numbers, limit=30)} were not read as patients: each is {what}."
    return Note("row-skipped", "info", text, numbers[0])


class _RowClassifier:
    """Compares a row with the headers above it and with the cells that its columns usually have."""

    def __init__(self, sheet: Sheet, start: int, header: int, titles: list[str]) -> None:
        self.sheet, self.start, self.body = sheet, start, sheet.cells[start:]
        self.header = [make_name_key(text) for text in sheet.cells[header, :200].to_strings()]
        self.above = {tuple(map(make_name_key, sheet.cells[row, :200].to_strings())) for row in range(start)}
        self.ids = [
            index
            for index, text in enumerate(titles[:200])
            if get_header_kind(text) in ("patient_id", "name")
        ]
        self.content = RowContent(self.body, titles)
        self._samples: dict[int, list[str]] = {}

    def classify(self, row: int, at_end: bool) -> str | None:
        cells = self.body[row, :200]
        texts = cells.to_strings()
        indices = [index for index, text in enumerate(texts) if text]
        if not cells.is_text.any():
            return "summary" if at_end and self._is_unlabelled_total(row, cells) else None
        if np.isnan(cells.numbers).all() and self._repeats_headers(row, texts):
            return "repeat"
        first = texts[indices[0]]
        is_named = any(texts[index] for index in self.ids)
        if all(re.fullmatch(r"[-–—=_:+/. ]+", texts[index]) for index in indices):
            return "remark"
        if is_metadata_row(texts):
            return "repeat"
        if self.content.is_patient_data(row, texts, is_summary=self._is_summary(texts, indices)):
            return None
        if re.search(_FOOTER, first, re.IGNORECASE):
            return "remark"
        if len(indices) == 1 and self.ids and not is_named and not parse_number(first):
            return "remark"
        if len(indices) > 1 and _FORMULA.match(first):
            return None
        if is_range_row(texts) and self._is_atypical(indices[0], first):
            return "range"
        if self._is_summary(texts, indices):
            return "summary"
        few = len(indices) == 1 or (at_end and len(indices) <= max(2, len(texts) // 2))
        if few and self._is_remark(first, indices[0], alone=len(indices) == 1):
            return "remark"
        return "remark" if few and at_end and self._is_detached(row, first, indices[0]) else None

    def _is_detached(self, row: int, text: str, column: int) -> bool:
        """A key or a small table of counts, below an empty row and with words where patients have numbers."""
        if is_missing(text) or re.search(r"\d", text) or not self._has_digits(column):
            return False
        start = max(row - _LAST_ROWS, 0)
        numbered = [
            index
            for index, cell in enumerate(self.body[start:row, column].to_strings(), start)
            if re.search(r"\d", cell)
        ]
        rows = self.sheet.rows[self.start :]
        return bool(numbered) and rows[row] - rows[numbered[-1]] > row - numbered[-1]

    def _get_sample(self, column: int) -> list[str]:
        """From the upper half, which has no totals or footnotes."""
        if column not in self._samples:
            self._samples[column] = [
                text for text in self.body[: min(len(self.body) // 2 + 1, 200), column].to_strings() if text
            ]
        return self._samples[column]

    def _has_digits(self, column: int) -> bool:
        sample = self._get_sample(column)
        return 2 * sum(bool(re.search(r"\d", text)) for text in sample) >= len(sample)

    def _is_atypical(self, column: int, text: str) -> bool:
        """Whether this is no usual value of its column, as "Normal" is of a column of diagnoses."""
        if self._has_digits(column):
            return not re.search(r"^[^\s(=:]*\d", text)
        # Among names, "Sum Wong" is a patient and "Mean age" is not.
        rest = _SUMMARY.sub("", normalize_words(text)).strip()
        is_label = not rest or bool(_TOTAL.match(text.lower()) or RANGE_LABEL.match(text)) or is_known(rest)
        return (
            is_label
            and self._get_sample(column).count(text) <= 1
            and make_name_key(text) not in _ALSO_ANSWERS
        )

    def _repeats_headers(self, row: int, texts: list[str]) -> bool:
        keys = tuple(map(make_name_key, texts))
        if keys in self.above:
            return True
        shared = (set(keys) & set(self.header)) - {""}
        if len(shared) < 2 or 2 * len(shared) < len(set(keys) - {""}):
            return False
        if all(key in ("", own) for key, own in zip(keys, self.header, strict=True)):
            return True
        raise InputError(
            f"Row {self.sheet.rows[self.start + row]} starts a second table with other headers. Give all "
            "patients the same columns, or put each table in a sheet of its own."
        )

    def _is_summary(self, texts: list[str], indices: list[int]) -> bool:
        lettered = [
            index
            for index in indices
            if re.search(r"[^\W\d]", texts[index]) and not parse_number(texts[index])
        ]
        lettered = [
            index
            for index in lettered
            if index == indices[0] or not (is_missing(texts[index]) or texts[index][0] == "#")
        ]
        if not lettered:
            return texts[indices[0]] == "%"
        if read_header(texts[lettered[0]]).items:
            return False
        label = normalize_words(texts[lettered[0]])
        if _TOTAL.match(label) and not re.search("colectomy|excision", label):
            return (
                (lettered[0] == indices[0] or len(lettered) == 1)
                and self._is_atypical(lettered[0], texts[lettered[0]])
            ) or label in ("subtotal", "小计")
        leads = lettered[0] == indices[0] or (len(label) > 3 and self._has_digits(lettered[0]))
        if not leads or not _SUMMARY.match(label):
            return False
        # A patient called Max has a sex or some other answer in words; a row of maxima has none.
        alone = all(
            _SUMMARY.match(normalize_words(texts[index])) or re.search(r"\d", texts[index])
            for index in lettered[1:]
        )
        is_plain = len(label) > 3 and lettered[0] in self.ids and self._has_digits(lettered[0])
        return (alone or is_plain) and self._is_atypical(lettered[0], texts[lettered[0]])

    def _is_remark(self, text: str, column: int, alone: bool) -> bool:
        if is_missing(text) or parse_number(text):
            return False
        sample = self._get_sample(column)
        if _REMARK.match(text) and 2 * sum(bool(_REMARK.match(other)) for other in sample) <= len(sample):
            return True
        if _count_words(text) >= np.median([_count_words(other) for other in sample] or [1]) + 2:
            return True
        if alone and " " in text and sum(" " in other for other in sample) <= max(2, len(sample) // 10):
            return True
        return (alone or " " in text) and self._has_digits(column) and not re.search(r"\d", text)

    def _is_unlabelled_total(self, row: int, cells: Cells) -> bool:
        """A row of totals or means that nobody labelled."""
        columns = np.flatnonzero(cells.is_filled)
        if row < 3 or len(columns) < 2 or cells.is_filled[0]:
            return False
        above = self.body.numbers[:row, columns]
        sums, counts = np.nansum(above, axis=0), np.maximum((~np.isnan(above)).sum(axis=0), 1)
        own = cells.numbers[columns]
        return bool((np.isclose(own, sums) | np.isclose(own, sums / counts, atol=0.051)).all())


def _count_words(text: str) -> int:
    """In words, of which Chinese has one for about every two characters."""
    return len(text) // 2 if is_chinese(text) else len(text.split())
