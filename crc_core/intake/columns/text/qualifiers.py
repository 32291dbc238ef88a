"""Words elsewhere in a sentence that change what a statement means: its date, cause or intent."""

from crc_core.intake.columns.text.attribution import COLORECTAL_CANCER
from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import CONCERN, HARMLESS, Kind, Polarity, Statement, Term

MAX_EXPLANATION_TERMS = 8

_OBJECTIONS = frozenset({"unintended", "contrast", "except"})


def apply_qualifiers(
    terms: list[Term], clauses: list[list[Term]], statements: list[Statement], lexicon: Lexicon
) -> None:
    values = {term.value for term in terms}
    is_intended = "intended" in values and not values & _OBJECTIONS and not _is_intent_negated(terms)
    is_intended = is_intended and sum(statement.outcome == "weight_loss" for statement in statements) == 1
    for statement in statements:
        if statement.outcome == HARMLESS or statement.number is not None:
            continue
        clause = clauses[terms[statement.last].clause]
        if statement.polarity is Polarity.DENIED:
            if statement.outcome not in lexicon.groups["hereditary"] and _is_limited(clause):
                statement.polarity = Polarity.UNCERTAIN
        elif statement.polarity is Polarity.ASSERTED and statement.predicate not in ("normal", "negative"):
            if statement.outcome == "weight_loss" and is_intended and _is_near(terms, statement, "intended"):
                statement.polarity = Polarity.DISMISSED
            else:
                _qualify_assertion(terms, clause, statement, lexicon)


def _is_intent_negated(terms: list[Term]) -> bool:
    """Whether a negation, an answer, a hedge or a qualifier stands next to the word of intent."""
    doubts = (Kind.NEGATION, Kind.NO, Kind.HEDGE, Kind.LIMIT, Kind.PLAIN)
    return any(
        term.is_negated or any(other.kind in doubts for other in terms[max(index - 4, 0) : index + 3])
        for index, term in enumerate(terms)
        if term.value == "intended"
    )


def _is_near(terms: list[Term], statement: Statement, value: str) -> bool:
    nearby = terms[max(statement.first - 2, 0) : statement.last + MAX_EXPLANATION_TERMS]
    return any(term.value == value for term in nearby)


def _is_limited(clause: list[Term]) -> bool:
    """Whether a denial holds only for part of the time, as in "today no bleeding"."""
    return any(term.kind is Kind.LIMIT or term.value == "now" for term in clause)


def _qualify_assertion(terms: list[Term], clause: list[Term], statement: Statement, lexicon: Lexicon) -> None:
    items = statement.outcome.split("+")
    is_past = any(term.value in ("past", "years_ago") for term in clause)
    if COLORECTAL_CANCER in items:
        if not is_past and not any(term.value == "history" for term in clause):
            statement.outcome += f"+{CONCERN}"
    elif not lexicon.groups["referring"].isdisjoint(items):
        is_explained = "anal_mass" in items and _is_explained(terms, statement)
        if (
            is_past
            or is_explained
            or _has_unknown_site(terms, statement)
            or _is_near(terms, statement, "resolved")
        ):
            statement.outcome = CONCERN


def _has_unknown_site(terms: list[Term], statement: Statement) -> bool:
    """Whether an unknown word may name the organ of a sign, as in "LVOT obstruction"."""
    is_unbound = statement.first == statement.last and statement.predicate in (
        "obstruction",
        "mass",
        "nodule",
    )
    return is_unbound and statement.first > 0 and terms[statement.first - 1].kind is Kind.UNKNOWN


def _is_explained(terms: list[Term], statement: Statement) -> bool:
    """Whether a benign cause follows, as in "anal lump, thrombosed pile"."""
    following = terms[statement.last + 1 : statement.last + MAX_EXPLANATION_TERMS]
    return any(term.value == "haemorrhoid" and not term.is_negated for term in following)
