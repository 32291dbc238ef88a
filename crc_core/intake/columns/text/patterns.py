"""Accepts reassuring text about a red flag only in known patterns.

Words that are harmless elsewhere can reverse a denial ("no anaemia treatment") or a normal result ("weight
stable until June"). The terms allowed beside one are listed here, and any other term leaves it unsettled.
"""

from itertools import pairwise, takewhile

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import (
    CONCERN,
    HARMLESS,
    UNKNOWN,
    Kind,
    Polarity,
    Statement,
    Term,
    find_term,
    get_segment,
)

MAX_DENIAL_TERMS = 8
"""How far on each side of a denied finding its qualifiers are sought."""
MAX_QUALIFIER_TERMS = 3
"""The same for a subject of the group ``guarded``."""

_ITEM_STARTS = frozenset({Kind.BREAK, Kind.JOINER})
_ITEM_ENDS = _ITEM_STARTS | {Kind.LINK, Kind.NEGATION, Kind.NO, Kind.YES, Kind.BARRIER, Kind.HEDGE}
_FILLERS = frozenset({Kind.FILLER})
_PARTIAL_ENDS = _ITEM_ENDS - {Kind.LINK, Kind.NO}
_DENIAL_TAILS = frozenset({Kind.FILLER, Kind.VERB, Kind.PERSON, Kind.FAMILY, Kind.SELF, Kind.TIME, Kind.PAST})
_TREATED_SUBJECTS = frozenset({"weight", "bmi", "hemoglobin", "ferritin", "iron", "mcv"})
_GOAL_OR_RECOVERY_CUES = frozenset({"now", "current", "to", "advised", "pending", "verbal"})
_SURVEILLANCE_INTERVALS = frozenset(f"{count} duration" for count in range(1, 6))


def restrict_reassurance(terms: list[Term], statements: list[Statement], lexicon: Lexicon) -> None:
    """Makes each denial of a red flag, and each normal result, a concern unless it has a known pattern."""
    for statement in statements:
        if _is_compared_with_normal(terms, statement, lexicon):
            statement.outcome = CONCERN
        if statement.polarity is not Polarity.DENIED or not is_red_flag(statement, lexicon):
            continue
        start = max(statement.first - MAX_DENIAL_TERMS, 0)
        # In reverse order, from the statement's last term.
        preceding = list(
            takewhile(lambda term: term.kind not in _ITEM_STARTS, terms[start : statement.last + 1][::-1])
        )
        following = terms[statement.last + 1 : statement.last + 1 + MAX_DENIAL_TERMS]
        if (
            _is_partial(statement, preceding, following)
            or _is_former_denial(statement, preceding, lexicon)
            or _is_remission(statement, preceding, lexicon)
            or _follows_other_label(preceding)
            or _follows_listener(preceding)
            or not _has_known_tail(following, lexicon)
        ):
            statement.polarity = Polarity.UNCERTAIN


def is_red_flag(statement: Statement, lexicon: Lexicon) -> bool:
    """Whether the statement, if asserted, could raise the patient's band."""
    if statement.predicate in ("normal", "negative") or statement.outcome in (HARMLESS, "family_history"):
        return False
    if statement.outcome == UNKNOWN:
        return statement.predicate in lexicon.groups["signs"]
    return statement.outcome not in lexicon.groups["common_symptoms"]


def _is_partial(statement: Statement, preceding: list[Term], following: list[Term]) -> bool:
    """Whether the denial covers only a period, a degree or a condition: "no bleeding at night".

    Weight loss is defined by period and degree, so "no significant weight loss in 6 months" is complete.
    """
    nearby = [*preceding, *takewhile(lambda term: term.kind not in _PARTIAL_ENDS, following)]
    values = {term.value for term in nearby}
    is_approximate = any(
        negation.kind is Kind.NEGATION and earlier.value == "approximation"
        for negation, earlier in pairwise(preceding)
    )
    if is_approximate or values & {"current", "remainder", "intended"} or values >= {"verbal", "modifier"}:
        return True
    if statement.outcome == "rectal_bleeding" or statement.predicate in ("bleeding", "blood"):
        is_conditional = "condition" in values and statement.subject != "toilet"
        return is_conditional or "degree" in values or any(term.kind is Kind.TIME for term in nearby)
    is_exempt = statement.subject == "weight" or statement.outcome == "weight_loss"
    return not is_exempt and statement.predicate != "abnormal" and "degree" in values


def _is_former_denial(statement: Statement, preceding: list[Term], lexicon: Lexicon) -> bool:
    """Whether a symptom was denied in the past, as in "previously denied bleeding"."""
    return statement.outcome not in lexicon.groups["hereditary"] and any(
        negation.kind is Kind.NEGATION and earlier.kind is Kind.PAST
        for negation, earlier in pairwise(preceding)
    )


def _is_remission(statement: Statement, preceding: list[Term], lexicon: Lexicon) -> bool:
    is_diagnosis = statement.outcome in lexicon.groups["hereditary"] or statement.predicate == "cancer"
    return is_diagnosis and any(term.value == "remission" for term in preceding)


def _follows_other_label(preceding: list[Term]) -> bool:
    """Whether the negation may answer a label instead, as in "Smoker: no Anaemia"."""
    return any(
        negation.kind is Kind.NEGATION and link.value == "label" and label.value in ("topic", "pain")
        for negation, link, label in zip(preceding, preceding[1:], preceding[2:], strict=False)
    )


def _follows_listener(preceding: list[Term]) -> bool:
    """Whether the negation is of telling a person, as in "has not told wife about bleeding"."""
    negated = list(takewhile(lambda term: term.kind is not Kind.NEGATION, preceding))
    return any(term.value == "report" for term in negated) and Kind.PERSON in {term.kind for term in negated}


def _has_known_tail(following: list[Term], lexicon: Lexicon) -> bool:
    """Whether the finding is followed only by its site, its source or another denied finding."""
    for term in following:
        if term.value == "condition":
            return any(other.value in lexicon.groups["circumstances"] for other in following)
        if term.kind in _ITEM_ENDS:
            return True
        if term.kind is Kind.SUBJECT and term.value not in ("topic", "administration"):
            return True
        if term.value in ("complaint", "evident"):
            return False
        if not (term.kind in _DENIAL_TAILS or term.is_negated or term.value in ("normal", "felt")):
            return False
    return True


def _is_compared_with_normal(terms: list[Term], statement: Statement, lexicon: Lexicon) -> bool:
    """Whether "normal" is the reference and not the result, as in "Hb below normal"."""
    if (
        statement.predicate not in ("normal", "negative")
        or statement.subject in lexicon.groups["harmless_subjects"]
    ):
        return False
    index = next(i for i in range(statement.first, statement.last + 1) if terms[i].statement is statement)
    previous = find_term(terms, index, -1, _FILLERS)
    if any(term.value in ("approximation", "of") for term in terms[previous + 1 : index]):
        return True
    if previous < 0 or not statement.subject:
        return previous >= 0 and terms[previous].kind is Kind.BOUND
    term = terms[previous]
    if term.value == "moment" and statement.subject not in lexicon.groups["investigations"]:
        return True
    if term.kind is Kind.TIME or term.value == "count":
        return statement.predicate == "normal" and statement.subject in lexicon.groups["measured"]
    return term.kind is Kind.BOUND or (term.kind is Kind.PLAIN and term.value != "neutral")


def has_unknown_qualifier(subject: Term, clause: list[Term]) -> bool:
    """Whether a term near `subject` could change its description, as in "trying to gain weight"."""
    if clause[0].value == "except" or (clause[0].value == "contrast" and subject.is_negated):
        return True
    neighbours = get_segment(subject, clause, MAX_QUALIFIER_TERMS)
    if any(_asserts_symptom(term, subject) for term in neighbours):
        # A time limit only dates a symptom: "change in bowel habit since October".
        neighbours = [term for term in neighbours if term.kind is not Kind.LIMIT]
    if any(_is_qualifier(term, subject) for term in neighbours):
        return True
    return subject.value in _TREATED_SUBJECTS and _implies_earlier_fall(neighbours)


def _asserts_symptom(term: Term, subject: Term) -> bool:
    statement = term.statement
    if statement is None or statement.subject != subject.value or statement.polarity is not Polarity.ASSERTED:
        return False
    return statement.outcome != HARMLESS and statement.predicate not in ("normal", "negative")


def _is_qualifier(term: Term, subject: Term) -> bool:
    if term.kind is Kind.PAST:
        return subject.value != "fit"
    if term.value == "passage":
        return subject.value in ("fit", "colon")
    if term.value == "particle":
        return subject.value not in ("stool", "bowels", "abdomen")
    if term.value == "restriction":
        return subject.value in ("fit", "occult_blood", "hemoglobin", "ferritin", "weight")
    if term.value == "remainder":
        return subject.value not in ("bowels", "stool", "abdomen")
    return term.kind is Kind.LIMIT or (term.kind is Kind.PLAIN and term.value != "neutral")


def _implies_earlier_fall(neighbours: list[Term]) -> bool:
    """Whether a normal or rising value is a goal or a recovery, as in "Hb normal on tablets"."""
    if not any(term.value in ("gain", "increase", "normal") for term in neighbours):
        return False
    return any(term.value in _GOAL_OR_RECOVERY_CUES for term in neighbours) or any(
        term.value in ("preposition", "condition", "with") and following.value == "topic"
        for term, following in pairwise(neighbours)
    )


def find_surveillance_interval(terms: list[Term]) -> Term | None:
    """The interval of a sentence that repeats an endoscopy sooner than average-risk screening does."""
    if not any(term.value == "endoscopy" for term in terms):
        return None
    return next((term for term in terms if term.value in _SURVEILLANCE_INTERVALS), None)
