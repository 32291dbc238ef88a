"""What a column with an unknown header holds, judged by its cells: dates, ids, names, findings or prose."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from crc_core.intake.columns.dates import parse_date
from crc_core.intake.columns.outcomes import classify_subject, parse_stage
from crc_core.intake.headers import (
    get_header_kind,
)
from crc_core.intake.normalization import (
    compile_word_pattern,
    is_chinese,
    is_missing,
    make_name_key,
    normalize_words,
)
from crc_core.intake.table.fields import Field
from crc_core.vocabulary import NOT_FEATURES, WORDS

_SAMPLE_SIZE = 300
_BOWEL = compile_word_pattern([*WORDS["bowel"], "ileocaecal", "ileocecal"])
_HISTORY = compile_word_pattern(NOT_FEATURES["endoscopy"]["unless"])
_SIDES = {"left", "right", "proximal", "distal", "leftsided", "rightsided"}
_CONTACT = re.compile(r"\S+@\S+\.\w+|\+\d[\d ()-]{8,}|\(?\d{3,5}\)?[ -]\d{3,4}[ -]?\d{3,4}")
_CODE = re.compile(r"(?=.*\d)[\w./#-]+")
_TNM = re.compile(r"[ycp]{0,2}([TNM]([0-4][a-d]?|is|x) ?)+", re.IGNORECASE)


def infer_kind(field: Field) -> str | None:
    """A key of NOT_FEATURES, or None for a column that models may use."""
    cells = field.cells[np.flatnonzero(field.cells.is_filled)[:_SAMPLE_SIZE]]
    if not cells.is_text.any():
        return _infer_integer_kind(field, cells.numbers)
    distinct = {text: count for text, count in Counter(cells.to_strings()).items() if not is_missing(text)}
    size = sum(distinct.values())
    if not size:
        return None

    def is_mostly(test: Callable[[str], object], share: float = 0.7) -> bool:
        return sum(count for text, count in distinct.items() if test(text)) >= share * size

    is_past = _HISTORY.search(normalize_words(field.title))
    if is_mostly(parse_date) or is_mostly(lambda text: parse_date(text, "month-first")):
        return "date"
    if is_mostly(_CONTACT.fullmatch):
        return "contact"
    if (
        not is_past
        and any(len(text) > 2 and classify_subject(text) == "cancer" for text in distinct)
        and len(distinct) <= 12
    ):
        return "outcome"
    # Left and right are a lesion's side under a header such as "Location", or if many patients have none.
    is_location = get_header_kind(field.title) == "site" or field.cells.is_filled.mean() < 0.6
    if not is_past and is_mostly(
        lambda text: _BOWEL.search(normalize_words(text)) or (is_location and make_name_key(text) in _SIDES),
        0.5,
    ):
        return "endoscopy"
    if is_mostly(_TNM.fullmatch) or is_mostly(
        lambda text: text[:5].lower() in ("stage", "dukes") and parse_stage(text)
    ):
        return (
            "diagnosis"
            if len(distinct) > 1 and not re.search("ckd|kidney", normalize_words(field.title))
            else None
        )
    if len(distinct) >= max(5, 0.95 * size) and is_mostly(
        lambda text: _CODE.fullmatch(text) and text[0].isalpha(), 0.9
    ):
        return "patient_id"
    if cells.is_text.mean() < 0.5 or is_mostly(lambda text: re.match(r"[<>≤≥ ]*\d", text), 0.5):
        return None
    if len(distinct) >= max(5, 0.9 * size) and is_mostly(
        re.compile(r"[A-Z][\w'-]+,?( [A-Z][\w'.-]*){1,2}").fullmatch
    ):
        return "name"
    is_long = is_mostly(lambda text: len(text) > (15 if is_chinese(text) else 40), 0.3)
    return "free_text" if 2 * len(distinct) > size and (len(distinct) > 20 or is_long) else None


def _infer_integer_kind(field: Field, numbers: np.ndarray) -> str | None:
    if re.fullmatch("[pc]?[TNM]", field.title) and np.isin(numbers, range(5)).all():
        return "diagnosis"
    if len(numbers) < 5:
        return None
    steps = np.diff(numbers)
    if (steps == 1).all() and (numbers[0] in (0, 1) or len(numbers) >= 20):
        return "counter"
    if (
        numbers.min() >= 19000101
        and numbers.max() <= 21000101
        and all(parse_date(f"{n:.0f}") for n in numbers)
    ):
        return "date"
    same_length = numbers.min() >= 10**6 and len(f"{numbers.min():.0f}") == len(f"{numbers.max():.0f}")
    if same_length and numbers.min() >= 10**8:
        return "patient_id"
    is_code = (same_length and numbers.max() < 2 * numbers.min()) or (
        len(numbers) >= 30 and (steps > 0).all() and np.median(steps) <= 3
    )
    return "patient_id" if is_code and len(np.unique(numbers)) == len(numbers) else None
