"""Finds the clauses with a term that no statement, scope or harmless topic explains."""

from itertools import takewhile

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.patterns import has_unknown_qualifier
from crc_core.intake.columns.text.syntax import (
    CONCERN,
    HARMLESS,
    ORGANS,
    TOPICS,
    UNKNOWN,
    Kind,
    Polarity,
    Term,
    get_segment,
)

MIN_PLAIN_BMI = 18.5
"""The lower limit of WHO's normal range."""
MIN_PLAIN_WEIGHT_KG = 45
MAX_WEIGHT_STONE = 25
"""A weight between these two is in kilograms, and low for an adult (our own rule)."""
MAX_STATUS_TERMS = 4
MAX_SEGMENT_TERMS = 6

_ANCHORS = frozenset(
    {Kind.FINDING, Kind.SUBJECT, Kind.STATUS, Kind.PERSON, Kind.FAMILY, Kind.ADVICE, Kind.NO, Kind.PREDICATE}
)
_COUNTED_KINDS = frozenset({Kind.FINDING, Kind.PREDICATE, Kind.PERSON})
_COUNTED_SUBJECTS = ORGANS | {"topic", "haemorrhoid", "age", "weight"}
_NAMED_TOPICS = TOPICS | ORGANS
_COLON_CONTEXTS = frozenset({"administration", "administrative", "imaging", "endoscopy"})
_IMAGING_FOLLOW_UPS = frozenset({"advised", "administrative", "administration", "endoscopy"})
_REPORTS = frozenset({"dre", "abdominal_exam", "imaging", "endoscopy", "labs"})
_WEIGHT_COMMENTS = frozenset({Kind.PAST, Kind.NEGATION, Kind.PLAIN, Kind.BOUND})
_NEEDS_USE = frozenset({Kind.YES, Kind.NEGATION, Kind.HEDGE})
_ACCOUNTED_KINDS = _NEEDS_USE | {Kind.SUBJECT, Kind.NUMBER, Kind.UNKNOWN, Kind.BARRIER}
_PUNCTUATION = frozenset({Kind.LINK, Kind.BREAK, Kind.JOINER, Kind.FILLER})


def account_for_clause(clause: list[Term], next_clause: list[Term], has_topic: bool, lexicon: Lexicon) -> str:
    """`HARMLESS` if every term is explained, otherwise `UNKNOWN` or `CONCERN`.

    Parameters
    ----------
    next_clause
        The sentence's next clause, if any, which may report on an examination that this one names.
    has_topic
        Whether the clause before has a harmless topic that this one may describe.
    """
    outcome = HARMLESS
    guarded = lexicon.groups["guarded"]
    for term in clause:
        if term.kind is Kind.SUBJECT and term.value in guarded and has_unknown_qualifier(term, clause):
            outcome = UNKNOWN
        if term.value == "remainder" and _is_unlisted_remainder(term, clause):
            outcome = UNKNOWN
        if term.kind is Kind.PLAIN and term.is_negated and not _has_anchor(term, clause):
            outcome = UNKNOWN
        if term.is_used or term.kind not in _ACCOUNTED_KINDS:
            continue
        if term.kind is Kind.SUBJECT and term.value not in lexicon.groups["harmless_subjects"]:
            subject_outcome = _account_for_subject(term, clause, next_clause, lexicon)
            if subject_outcome == CONCERN:
                return CONCERN
            outcome = UNKNOWN if subject_outcome == UNKNOWN else outcome
        elif _is_unexplained(term, clause, lexicon):
            outcome = UNKNOWN
    if any(term.kind in _ANCHORS or term.value == "belief" for term in clause):
        return UNKNOWN if _is_bare_report(clause) else outcome
    # Without a topic of its own, "has one" or "he does" may assert what the clause before dismissed.
    if has_topic and not any(term.kind is Kind.NEGATION or term.value == "possession" for term in clause):
        return outcome
    return outcome if all(term.kind in _PUNCTUATION or term.is_used for term in clause) else UNKNOWN


def _has_anchor(term: Term, clause: list[Term]) -> bool:
    """Whether the term's own segment has a topic, which "nothing is coming out - glaucoma" has not."""
    return any(other.kind in _ANCHORS for other in get_segment(term, clause, MAX_SEGMENT_TERMS))


def _is_unlisted_remainder(term: Term, clause: list[Term]) -> bool:
    """Whether a report covers only "the rest", as "CT余无异常" does."""
    return any(other.value in _REPORTS for other in get_segment(term, clause, 1))


def _is_bare_report(clause: list[Term]) -> bool:
    """Whether a person reports on something that the clause does not name, as in "wife says he does"."""
    if not any(term.value == "report" for term in clause):
        return False
    return {term.kind for term in clause} & _ANCHORS == {Kind.PERSON}


def has_harmless_topic(clause: list[Term], had_topic: bool) -> bool:
    """Whether a following clause with no topic of its own describes no denied or dismissed finding."""
    for term in clause:
        statement = term.statement
        if statement and statement.polarity is not Polarity.ASSERTED and statement.outcome != HARMLESS:
            return False
    return had_topic or any(term.kind in _ANCHORS for term in clause)


def _is_unexplained(term: Term, clause: list[Term], lexicon: Lexicon) -> bool:
    if term.kind is Kind.NUMBER:
        return not _is_number_explained(term, clause, lexicon)
    return term.kind is Kind.UNKNOWN or term.kind in _NEEDS_USE or term.value == "unattached"


def _account_for_subject(term: Term, clause: list[Term], next_clause: list[Term], lexicon: Lexicon) -> str:
    """A subject that could be a red flag needs something in its clause that says what is meant."""
    groups, subject = lexicon.groups, term.value
    if term.is_negated and subject in groups["functions"]:
        return CONCERN
    segment = get_segment(term, clause, MAX_SEGMENT_TERMS)
    if any(other.is_used and other.kind is Kind.SUBJECT and other.value == subject for other in segment):
        return HARMLESS
    if subject in _REPORTS and _implies_finding(term, segment, next_clause):
        return UNKNOWN
    if subject in ("dre", "endoscopy"):
        return HARMLESS if _is_normal_or_planned(term, clause, next_clause, lexicon) else UNKNOWN
    if subject in groups["investigations"] and _is_reported(term, clause, not next_clause, lexicon):
        return HARMLESS
    if subject in groups["outlets"] and _has_displaced_sign(clause, lexicon):
        return CONCERN
    if subject == "colon":
        is_explained = any(other.statement or other.value in _COLON_CONTEXTS for other in segment)
        is_explained = is_explained and not any(other.value == "topic" for other in segment)
        return HARMLESS if term.is_negated or is_explained else UNKNOWN
    if subject == "rectum":
        is_explained = any(other.statement or other.value == "haemorrhoid" for other in clause)
        return HARMLESS if term.is_negated or is_explained else UNKNOWN
    if subject == "flatus":
        return UNKNOWN if any(other.value in ("stopped", "duration") for other in clause) else HARMLESS
    if subject in groups["sites"]:
        # A site that stands alone is the label of the rest of its clause: "Abdomen - bloated".
        nearby = clause if len(segment) == 1 else segment
        is_explained = any(_is_topic(other) and other.value != "administration" for other in nearby)
        return HARMLESS if term.is_negated or is_explained else UNKNOWN
    if subject in ("stool", "bowels") and any(other.value == "frequency" for other in clause):
        return UNKNOWN if any(other.kind is Kind.NEGATION for other in clause) else HARMLESS
    if subject in ("weight", "weight_amount"):
        return HARMLESS if _is_plain_weight(term, clause) else UNKNOWN
    if subject == "bmi":
        return UNKNOWN if any(other.value in ("from", "to", "now") for other in clause) else HARMLESS
    has_symptom = any(other.kind is Kind.FINDING or other.value == "pain" for other in segment)
    has_symptom = has_symptom and not any(other.value == "duration" for other in segment)
    is_described = subject in groups["circumstances"] and (has_symptom or _is_examined_glove(subject, clause))
    is_diet = subject == "appetite" and any(other.value == "topic" for other in clause)
    return HARMLESS if (is_described or is_diet) and not term.is_negated else UNKNOWN


def _is_examined_glove(subject: str, clause: list[Term]) -> bool:
    """Whether the term only locates a described stool, as in "brown stool on glove"."""
    return subject == "toilet" and any(term.value == "stool" and term.is_used for term in clause)


def _has_displaced_sign(clause: list[Term], lexicon: Lexicon) -> bool:
    """Whether a sign went to another organ, as the lump in "perianal skin lump" does."""
    return any(
        term.statement and term.statement.polarity is not Polarity.DENIED and term.value != "pain"
        for term in clause
        if term.kind is Kind.PREDICATE and term.value in lexicon.groups["signs"]
        if term.statement and term.statement.outcome == HARMLESS
    )


def _is_topic(term: Term) -> bool:
    return term.kind is Kind.STATUS or term.value in _NAMED_TOPICS or term.statement is not None


def _implies_finding(term: Term, segment: list[Term], next_clause: list[Term]) -> bool:
    """Whether a report implies a result that it does not state, as "CT otherwise normal" does."""
    if term.value == "endoscopy" and any(other.value == "result" for other in segment):
        return True
    is_contrasted = bool(next_clause) and next_clause[0].value != "comma"
    return is_contrasted and not any(
        other.statement or other.value in _NAMED_TOPICS or other.value == "pending" for other in segment
    )


def _is_normal_or_planned(term: Term, clause: list[Term], next_clause: list[Term], lexicon: Lexicon) -> bool:
    """Whether a rectal examination or an endoscopy has a stated result, is routine or was not done."""
    neighbours = _get_neighbours(term, clause)
    if term.is_negated:
        return True
    if any(other.value in ("advised", "frequency", "verbal") for other in neighbours):
        return False
    if term.value == "dre" and any(other.kind is Kind.PLAIN for other in clause):
        return False
    if any(other.statement or other.value == "haemorrhoid" for other in (*clause, *next_clause)):
        return True
    # A stool test with no result may be the reason for the colonoscopy.
    if any(other.value in lexicon.groups["stool_tests"] for other in clause):
        return any(other.value == "or" for other in neighbours)
    if any(other.value == "pending" for other in neighbours):
        return True
    is_routine = any(other.value == "administrative" or other.kind is Kind.TIME for other in neighbours)
    return term.value == "endoscopy" and is_routine and not any(other.value == "topic" for other in clause)


def _is_reported(term: Term, clause: list[Term], is_last: bool, lexicon: Lexicon) -> bool:
    """Whether the clause says what became of a test or an examination."""
    if term.value in lexicon.groups["tests"]:
        statuses = ("pending", "advised") if term.value in lexicon.groups["stool_tests"] else ("pending",)
        is_pending = any(other.value in statuses for other in _get_neighbours(term, clause))
        return not any(other.kind is Kind.HEDGE for other in clause) and (term.is_negated or is_pending)
    if term.value == "imaging" and any(other.value in _IMAGING_FOLLOW_UPS for other in clause):
        return any(other.statement for other in clause) and not any(
            other.kind is Kind.STATUS for other in clause
        )
    if term.is_negated or any(_is_topic(other) or other.kind is Kind.PAST for other in clause):
        return True
    return not is_last or term.value in ("examination", "screening")


def _get_neighbours(term: Term, clause: list[Term]) -> list[Term]:
    """The terms near `term`. Those before a dash or a bracket are about something else."""
    index = next(index for index, other in enumerate(clause) if other is term)
    preceding = reversed(clause[max(index - MAX_STATUS_TERMS, 0) : index])
    following = clause[index + 1 : index + MAX_STATUS_TERMS + 1]
    return [*takewhile(lambda other: other.value not in ("dash", "open", "plus"), preceding), *following]


def _is_plain_weight(term: Term, clause: list[Term]) -> bool:
    """Whether the clause only gives the patient's weight, or only mentions weighing."""
    neighbours = _get_neighbours(term, clause)
    if any(
        other.kind in _WEIGHT_COMMENTS or other.value in ("from", "to", "now", "by") for other in neighbours
    ):
        return False
    number_count = sum(other.kind is Kind.NUMBER for other in neighbours)
    if not number_count:
        return any(other.kind is Kind.STATUS for other in neighbours) and not any(
            other.statement for other in clause
        )
    numbers = [float(other.value.replace(",", ".")) for other in neighbours if other.kind is Kind.NUMBER]
    is_low = MAX_WEIGHT_STONE < numbers[0] < MIN_PLAIN_WEIGHT_KG
    return number_count == 1 and not is_low and any(other.value == "weight" for other in clause)


def _is_number_explained(number: Term, clause: list[Term], lexicon: Lexicon) -> bool:
    """Whether the number belongs to a harmless topic or a finding, and cannot be an unread result."""
    subjects = [term.value for term in clause if term.kind is Kind.SUBJECT and term.start < number.start]
    if subjects and subjects[-1] in lexicon.groups["measured"]:
        return False
    if subjects and subjects[-1] == "bmi":
        return float(number.value.replace(",", ".")) >= MIN_PLAIN_BMI
    nearby = get_segment(number, clause, MAX_STATUS_TERMS)
    if nearby[0] is number:
        nearby = clause
    return any(term.kind in _COUNTED_KINDS or term.value in _COUNTED_SUBJECTS for term in nearby)
