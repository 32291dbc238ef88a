"""Terms that look like findings or tests but mean something else where they stand."""

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import CONCERN, UNKNOWN, Context, Kind, Term, find_term

MAX_NAME_TERMS = 2

_COMMAS = frozenset({Kind.BREAK})
_OTHER_SPECIMENS = ("urine", "organ", "bleeding_organ")


def resolve_homonyms(terms: list[Term], sentence: str, context: Context, lexicon: Lexicon) -> None:
    for index, term in enumerate(terms):
        if term.kind is Kind.INDIRECT_FINDING:
            term.kind, term.value = Kind.FINDING, UNKNOWN if context.has_header else CONCERN
        elif term.kind is Kind.FINDING or term.value in ("mass", "cancer"):
            if _is_name(terms, index, sentence, context, lexicon):
                term.kind, term.value = Kind.UNKNOWN, "?name"
        elif term.value == "fitness":
            term.value = "fit" if _is_stool_test(terms, index, sentence) else "topic"
        elif term.value == "title":
            _mark_names(terms[index + 1 : index + 1 + MAX_NAME_TERMS], sentence)
        elif term.value in ("occult_blood", "dre"):
            if _is_other_specimen(terms, index, context) or _is_heart_measurement(terms, index, sentence):
                term.value = "topic"
        elif term.kind is Kind.HEDGE and _is_month(terms, index, sentence):
            term.kind, term.value = Kind.TIME, "month"
        elif term.value == "blood" and len(terms) == 1 and not context.has_header:
            # As a cell, "Blood" may be a specimen. As a header, it asks about bleeding.
            term.value = "bleeding"
        elif term.value == "low" and _is_loss_of_weight(terms, index, sentence, lexicon):
            term.kind, term.value = Kind.FINDING, "weight_loss"


def _get_text(term: Term, sentence: str) -> str:
    return sentence[term.start : term.end]


def _is_name(terms: list[Term], index: int, sentence: str, context: Context, lexicon: Lexicon) -> bool:
    """Whether the term is part of a name, as in "Ida Smith", "UC Davis" and "Springfield, Mass"."""
    text = _get_text(terms[index], sentence)
    if text.lower() not in lexicon.groups["names"] or text.islower():
        return False
    if context.is_name or text == "Ida":
        return True
    neighbours = [find_term(terms, index, -1, _COMMAS), *([index + 1] if index + 1 < len(terms) else [])]
    return len(terms) <= 2 * MAX_NAME_TERMS + 1 and any(
        other >= 0 and terms[other].kind is Kind.UNKNOWN and _get_text(terms[other], sentence).istitle()
        for other in neighbours
    )


def _mark_names(following: list[Term], sentence: str) -> None:
    """Turns the capitalised words after a title, as in "Dr Patel", into plain words."""
    for term in following:
        text = _get_text(term, sentence)
        if not text.istitle() or (term.kind is not Kind.UNKNOWN and text not in ("Lynch", "Ida")):
            break
        term.kind, term.value = Kind.PLAIN, "name"


def _is_stool_test(terms: list[Term], index: int, sentence: str) -> bool:
    """Whether "fit for" or a like phrase starts with the test's name."""
    follows_result = any(
        term.kind in (Kind.PREDICATE, Kind.SIGN) for term in terms[max(index - 1, 0) : index]
    )
    return follows_result or (sentence.startswith("FIT", terms[index].start) and not sentence.isupper())


def _is_other_specimen(terms: list[Term], index: int, context: Context) -> bool:
    """Occult blood is a stool test unless the text or its header names urine or another organ."""
    nearby = {term.value for term in terms[max(index - 4, 0) : index + 4]}
    is_other = "stool" not in nearby and ("urine" in nearby or context.site in _OTHER_SPECIMENS)
    return terms[index].value == "occult_blood" and is_other


def _is_heart_measurement(terms: list[Term], index: int, sentence: str) -> bool:
    """Whether "PR" is a pulse rate or an ECG's interval, as in "PR 72" and "PR 160 ms"."""
    if index + 1 == len(terms) or _get_text(terms[index], sentence).lower() != "pr":
        return False
    digits = terms[index + 1].value
    return digits.isdigit() and len(digits) <= 3 and int(digits) >= 40


def _is_month(terms: list[Term], index: int, sentence: str) -> bool:
    """Whether "may" is the month, as in "in May" and "12 May"."""
    if _get_text(terms[index], sentence).lower() != "may":
        return False
    is_dated = index + 1 < len(terms) and terms[index + 1].kind is Kind.NUMBER
    return is_dated or index + 1 == len(terms) or (index > 0 and terms[index - 1].value == "preposition")


def _is_loss_of_weight(terms: list[Term], index: int, sentence: str, lexicon: Lexicon) -> bool:
    """Whether "LOW" is the abbreviation, which it is in mixed-case text with no test beside it."""
    if _get_text(terms[index], sentence) != "LOW" or sentence.isupper():
        return False
    nearby = terms[max(index - 4, 0) : index + 2]
    return not any(term.value in lexicon.groups["tests"] or term.value == "iron" for term in nearby)
