"""What one cell asserts or leaves in doubt, given its column's header."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from crc_core.intake.cell_parsing import (
    is_positive_result,
    parse_leading_yes_no,
    parse_number,
    parse_plain_yes_no,
    parse_yes_no,
)
from crc_core.intake.columns.dates import parse_date
from crc_core.intake.columns.lookalikes import (
    RelatedQuantity,
    find_related_quantity,
    judge_lookalike,
    normalize_measurement,
)
from crc_core.intake.columns.outcomes import classify_subject
from crc_core.intake.columns.parsing import DATE_KINDS, IDENTIFIER_KINDS
from crc_core.intake.columns.planning import ColumnPlan, has_yes_no_cells
from crc_core.intake.columns.text import Mention, TextReader, TextReading
from crc_core.intake.formatting import quote_list
from crc_core.intake.headers import get_question_text
from crc_core.intake.normalization import collect_name_keys, has_word, is_chinese, is_missing, make_name_key
from crc_core.vocabulary import DECISIVE, ENTRIES, VARIABLES

SYMPTOM_LISTS = collect_name_keys("symptom_list")
_BLOOD_TEST_NAMES = {
    make_name_key(name)
    for variable in VARIABLES.values()
    if variable.name in DECISIVE and variable.group == "blood" and variable.kind == "number"
    for name in (variable.label, *variable.synonyms)
}
_RESULT_HEADERS = collect_name_keys("result_column", "flag_column")
# REDCap's raw export names a checkbox by its question and an option's code.
_CODED_CHECKBOX = re.compile(r".*___\d+")
LABEL_KINDS = (*IDENTIFIER_KINDS, *DATE_KINDS, "site", "form")
# The name of a referral route says nothing about the patient.
_PATHWAY = re.compile(
    r"\b(2 ?ww|(two|2).week.wait|fast.track|usc|suspected( \w+){0,2} cancer)\b", re.IGNORECASE
)
_ASSAY = re.compile(r"marker|factor|antigen|index|标志|因子|抗原|指数", re.IGNORECASE)
_SIZE = re.compile(r"\b(size|diameter|[cm]m)\b|大小|直径", re.IGNORECASE)


@dataclass
class CellReading:
    """What one distinct cell asserts, and why it cannot be taken as clear, if it cannot."""

    mentions: list[Mention] = field(default_factory=list)
    doubt: str = ""


def choose_cell_reader(plan: ColumnPlan, reader: TextReader) -> Callable[[str], CellReading] | None:
    """The reader for a column whose header gives even its numbers and plain answers a meaning."""
    title = plan.field.title
    if plan.stated or plan.kind in (*IDENTIFIER_KINDS, "site", "form"):
        return None
    if plan.field.is_unidentified:
        return lambda text: CellReading(doubt="" if is_missing(text) else "is the result of an unknown test")
    if plan.field.is_remark:
        return lambda text: _read_remark(reader.read(text))
    if plan.item is None and plan.heading.resembles:
        search = TextSearch(plan, reader, is_strict=True)
        is_binary = has_yes_no_cells(plan.field)
        return lambda text: _read_lookalike(text, plan, is_binary, search)
    if plan.is_assay:
        return None
    if plan.item is None and plan.kind is None and (quantity := find_related_quantity(title)):
        search = TextSearch(plan, reader, is_strict=True)
        return lambda text: _read_related_quantity(text, quantity, search)
    is_measured = plan.item and VARIABLES[plan.item].kind != "yes-no"
    if is_measured or not re.search(r"[^\W\d]{2}|[^\x00-\x7f]", title):
        return None
    header = reader.read(get_question_text(title))
    is_binary = has_yes_no_cells(plan.field, min_share=0.5)
    # A number in a header is a measurement only if a yes can confirm it, as under "Hb under 110".
    stated = [m for m in header.mentions if m.value and (is_binary or VARIABLES[m.item].kind == "yes-no")]
    header = replace(header, mentions=tuple(mention for mention in stated if mention.item != plan.item))
    is_narrative = has_word(title, "narrative") and not has_word(title, "other_topic")
    is_list = make_name_key(title) in SYMPTOM_LISTS or (is_narrative and _CODED_CHECKBOX.fullmatch(title))
    if plan.item is None and is_binary and not header.mentions and not header.concerns:
        denial = reader.read(f"{get_question_text(title)}: no")
        if denial.concerns or any(mention.value for mention in denial.mentions):
            search = TextSearch(plan, reader)
            return lambda text: _read_reassuring_answer(text, search)
    if header.mentions or (plan.item is None and (header.concerns or is_list)):
        search = TextSearch(
            plan, reader, is_strict=bool(header.concerns) and plan.item is None and plan.kind is None
        )
        return lambda text: _read_answer(text, plan, header, search, is_binary, bool(is_list))
    return None


def _read_remark(reading: TextReading) -> CellReading:
    has_finding = any(mention.value and mention.item in DECISIVE for mention in reading.mentions)
    return CellReading(doubt="may be about this patient" if has_finding else "")


def _read_related_quantity(text: str, quantity: RelatedQuantity, search: TextSearch) -> CellReading:
    number = parse_number(text)
    matters = quantity.low <= number.value < quantity.high if number else parse_plain_yes_no(text) == 1
    return CellReading(doubt=f"may be {quantity.description}") if matters else search.read(text)


def _read_reassuring_answer(text: str, search: TextSearch) -> CellReading:
    """A cell under a header such as "DRE normal", where no is the alarming answer."""
    answer = parse_plain_yes_no(text)
    if answer is None:
        return search.read(text)
    return CellReading(doubt="" if answer else "denies that this is normal")


def _read_lookalike(text: str, plan: ColumnPlan, is_binary: bool, search: TextSearch) -> CellReading:
    is_harmless = judge_lookalike(text, plan.heading, plan.field, is_binary)
    if is_harmless is None:
        return search.read(text)
    label = VARIABLES[plan.heading.resembles].label
    return CellReading(doubt="" if is_harmless else f"may be a result of {label}")


def _read_answer(
    text: str, plan: ColumnPlan, header: TextReading, search: TextSearch, is_binary: bool, is_list: bool
) -> CellReading:
    """A cell under a header that itself states a finding, or has an alarming word."""
    answer = parse_yes_no(text, plan.item) if plan.item else parse_leading_yes_no(text)
    number = parse_number(text)
    if answer == 0 or is_missing(text) or (number and not number.value):
        return CellReading()
    reading = search.read(text)
    states_finding = any(ENTRIES[mention.item].is_decisive for mention in header.mentions)
    if answer == 1 and (is_binary or not number):
        converted = list(map(_convert_mention, header.mentions))
        reading.mentions += filter(None, converted)
        is_unexplained = None in converted or (not reading.mentions and (header.concerns or is_list))
        if plan.item is None and is_unexplained:
            reading.doubt = reading.doubt or "answers a question that was not understood"
    elif plan.item is None and not reading.mentions:
        is_sized = number and header.concerns and _SIZE.search(plan.field.title)
        # A small count or a side, as under "Alarm features" or "Mass".
        is_coded = header.concerns and plan.kind is None and re.fullmatch("[1-9A-Za-z]", text)
        if (
            states_finding
            or is_sized
            or (is_coded and not _ASSAY.search(plan.field.title))
            or (is_list and number)
        ):
            reading.doubt = reading.doubt or "may record a finding"
    return reading


class TextSearch:
    """Reads the cells of one column. A strict search takes every word that it cannot account for as doubt."""

    def __init__(self, plan: ColumnPlan, reader: TextReader, is_strict: bool = False) -> None:
        self._plan, self._reader = plan, reader
        title = plan.field.title
        entry = ENTRIES.get(plan.item or "")
        is_clinical = entry is None or entry.variable.group == "symptom" or plan.item == "past_history"
        is_exempt = (
            plan.kind in LABEL_KINDS
            or not is_clinical
            or has_word(title, "other_topic")
            or (plan.stated and plan.kind != "free_text")
        )
        is_narrative = not title or plan.stated or has_word(title, "narrative") or entry is not None
        self._is_strict = is_strict or (is_narrative and not is_exempt)
        self._is_strict_on_prose = not is_exempt and not has_word(title, "administrative")
        self._is_administrative = has_word(title, "administrative") and not is_narrative
        self._is_result = make_name_key(title) in _RESULT_HEADERS and not plan.stated

    def read(self, text: str) -> CellReading:
        item = self._plan.item
        if is_missing(text):
            return CellReading()
        if self._plan.kind == "outcome" and classify_subject(text) == "cancer":
            return CellReading([Mention("previous_colorectal_cancer", 1.0, text)])
        answer = parse_leading_yes_no(text)
        if item is None and (self._is_strict or self._is_result) and answer == 1 and is_positive_result(text):
            return CellReading(doubt="does not say what is positive")
        if item is None and self._is_result and make_name_key(text) in ("abnormal", "异常"):
            return CellReading(doubt="does not say what is abnormal")
        if item is None and self._plan.kind is None and make_name_key(text) in _BLOOD_TEST_NAMES:
            return CellReading(doubt="names a test whose result was not found")
        if item and VARIABLES[item].kind == "yes-no" and item != "family_history":
            answer = parse_yes_no(text, item)
        if item and len(text) <= 2 and text.isascii():
            return CellReading()
        if answer == 0 or (answer == 1 and len(text.split()) == 1 and text.isascii()) or parse_number(text):
            return CellReading()
        searched = _PATHWAY.sub("", text) if self._is_administrative else text
        reading = self._reader.read(searched, self._plan.field.title)
        asserted = [
            mention
            for mention in reading.mentions
            if mention.value or VARIABLES[mention.item].kind == "number"
        ]
        converted = list(map(_convert_mention, asserted))
        is_strict = answer is None and (self._is_strict or (self._is_strict_on_prose and _is_prose(text)))
        unsettled = [
            *reading.concerns,
            *(mention.quote for mention, own in zip(asserted, converted, strict=True) if own is None),
            *(reading.unknown if is_strict and not parse_date(text) else ()),
        ]
        return CellReading(list(filter(None, converted)), _describe_doubt(text, unsettled))


def _is_prose(text: str) -> bool:
    return len(text) > 5 if is_chinese(text) else " " in text and len(re.findall(r"[^\W\d_]{2,}", text)) > 2


def _describe_doubt(text: str, clauses: list[str]) -> str:
    clauses = list(dict.fromkeys(clauses))
    if not clauses:
        return ""
    is_whole = len(clauses) == 1 and len(clauses[0]) >= len(text) - 1
    return "was not understood" if is_whole else f"was not understood at {quote_list(clauses, limit=4)}"


def _convert_mention(mention: Mention) -> Mention | None:
    """The mention in its item's canonical unit, or None if it cannot be told what it measures."""
    if VARIABLES[mention.item].kind == "yes-no":
        return mention
    converted = normalize_measurement(mention.item, mention.value, mention.bound, mention.unit)
    if converted is None:
        return None
    return replace(mention, value=converted[0], bound=converted[1], unit=VARIABLES[mention.item].unit)
