"""Attaches each predicate ("mass", "low") to its subject ("rectum", "ferritin") and looks up the outcome."""

from dataclasses import dataclass
from typing import NamedTuple

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import CONCERN, HARMLESS, UNKNOWN, Context, Kind, Statement, Term

MAX_BINDING_TERMS = 10
"""How far from a predicate its subject is sought."""

_FREE_TO_CROSS = frozenset({Kind.FILLER, Kind.VERB, Kind.NEGATION, Kind.HEDGE, Kind.TIME, Kind.UNIT})
_SEPARATORS = frozenset({Kind.JOINER, Kind.LINK, Kind.BARRIER, Kind.YES, Kind.NO})
_OTHER_SUBJECTS = frozenset({Kind.UNKNOWN, Kind.FAMILY, Kind.PERSON})
_EXAMINED_SITES = frozenset({"dre", "abdominal_exam"})
_LABELLED_SITES = frozenset({"rectum", "anus", "abdomen", "colon"})
_STOOL_FINDINGS = frozenset({"diarrhoea", "constipation"})


class Candidate(NamedTuple):
    """A possible subject. Candidates sort by distance, and at equal distance the harmless one is last."""

    distance: float
    is_harmless: bool
    position: int
    is_separated: bool


@dataclass(slots=True)
class Carry:
    """The context that earlier clauses give to later ones."""

    site: str
    subject: str
    is_imaging: bool


def bind_predicates(terms: list[Term], context: Context, lexicon: Lexicon) -> tuple[list[Statement], Carry]:
    """A statement for each finding and predicate, and the context for the next sentence."""
    _absorb_modifiers(terms, lexicon)
    is_imaging = context.is_imaging or any(term.value in ("imaging", "endoscopy") for term in terms)
    carry = Carry(context.site, context.subject, is_imaging)
    statements = []
    for index, term in enumerate(terms):
        if term.kind is Kind.SUBJECT:
            _update_carry(terms, index, carry)
        elif term.kind is Kind.FINDING:
            term.statement = Statement(term.value, index, index)
            statements.append(term.statement)
        elif term.kind is Kind.PREDICATE:
            term.statement = _bind_predicate(terms, index, carry, lexicon)
            statements.append(term.statement)
    return statements, carry


def _absorb_modifiers(terms: list[Term], lexicon: Lexicon) -> None:
    """Turns the descriptions in "hard low rectal mass" and "mass felt" into fillers."""
    signs, modifiers, sites = (lexicon.groups[name] for name in ("signs", "modifiers", "sites"))
    for index, term in enumerate(terms):
        if term.kind is not Kind.PREDICATE or term.value not in signs:
            continue
        for position in range(index - 1, max(index - MAX_BINDING_TERMS, 0) - 1, -1):
            other = terms[position]
            if other.kind is Kind.PREDICATE and other.value in modifiers:
                if position and _is_result_of(other, terms[position - 1], lexicon):
                    break
                other.kind, other.value = Kind.FILLER, "felt" if other.value == "felt" else "modifier"
                if term.value == "blood":
                    term.value = "bleeding"
            elif other.value not in sites and other.value not in ("modifier", "felt", "article", "length"):
                break
        for other in terms[index + 1 : index + 3]:
            if other.kind is Kind.PREDICATE and other.value == "felt":
                other.kind = Kind.FILLER
            elif other.kind is not Kind.VERB:
                break


def _is_result_of(predicate: Term, subject: Term, lexicon: Lexicon) -> bool:
    """Whether the predicate reports on the test before it, as in "Hb low rectal bleeding: no"."""
    is_abnormal = predicate.value == "abnormal" and subject.value in lexicon.groups["investigations"]
    return is_abnormal or subject.value in lexicon.groups["tests"]


def _update_carry(terms: list[Term], index: int, carry: Carry) -> None:
    term = terms[index]
    carry.subject = term.value
    is_label = index + 1 < len(terms) and terms[index + 1].value == "label"
    if term.value in _EXAMINED_SITES or (is_label and term.value in _LABELLED_SITES):
        carry.site = term.value
    elif term.value in ("imaging", "endoscopy"):
        carry.site = ""


def _look_up_outcome(predicate: str, subject: str, lexicon: Lexicon) -> str:
    """The outcome of the pair, or "" if the predicate cannot describe the subject."""
    outcomes = lexicon.combinations[predicate]
    while subject and subject not in outcomes:
        subject = lexicon.parents.get(subject, "")
    return outcomes.get(subject, "")


def _get_subject(term: Term, predicate: str) -> str:
    if term.kind is Kind.SUBJECT:
        return term.value
    if term.kind is Kind.FINDING and term.value != CONCERN:
        if term.value in _STOOL_FINDINGS and predicate in ("blood", "bleeding", "red", "black"):
            return "stool"
        return "finding"
    return ""


def _find_subject(terms: list[Term], index: int, step: int, lexicon: Lexicon) -> Candidate | None:
    """The nearest subject on one side that the predicate at `index` can describe."""
    predicate, clause = terms[index].value, terms[index].clause
    distance, is_separated = 0.0, False
    stop = min(index + MAX_BINDING_TERMS, len(terms)) if step > 0 else max(index - MAX_BINDING_TERMS, -1)
    for position in range(index + step, stop, step):
        term = terms[position]
        if term.clause != clause or (term.kind is Kind.NEGATION and step > 0):
            break
        subject = _get_subject(term, predicate)
        if subject and _look_up_outcome(predicate, subject, lexicon):
            is_harmless = subject in lexicon.groups["harmless_subjects"] or subject == "finding"
            candidate = Candidate(distance, is_harmless, position, is_separated)
            if _is_available(terms, index, candidate, lexicon):
                return candidate
        distance += _get_crossing_cost(term, step, lexicon)
        is_separated |= term.kind in _SEPARATORS and term.value not in ("label", "open", "space")
    return None


def _get_crossing_cost(term: Term, step: int, lexicon: Lexicon) -> float:
    if term.kind in _SEPARATORS:
        return 0.5 if term.kind is Kind.LINK and step < 0 else 2
    if term.kind in _FREE_TO_CROSS or (term.kind is Kind.NUMBER and term.is_used):
        return 1 if term.value == "with" else 0
    if term.kind is Kind.FINDING or term.value in lexicon.groups["alarming_signs"]:
        return 3
    return 0.25 if term.kind is Kind.PLAIN else 1


def _is_available(terms: list[Term], index: int, candidate: Candidate, lexicon: Lexicon) -> bool:
    """Whether the candidate can take the predicate at `index`. A harmless reading needs a closer subject."""
    groups, predicate, subject = lexicon.groups, terms[index].value, terms[candidate.position].value
    if candidate.is_harmless:
        if predicate in groups["results"]:
            return candidate.distance <= 2
        if predicate in groups["alarming_signs"] and _starts_next_phrase(terms, index, candidate.position):
            return False
        is_near = candidate.distance < 1 if predicate in groups["alarming_signs"] else candidate.distance <= 1
        return is_near and not candidate.is_separated
    if subject in groups["stool_tests"]:
        return candidate.distance < (1 if predicate in groups["signs"] else 3)
    if predicate in ("normal", "negative"):
        return candidate.distance < 2
    if predicate == "complaint":
        return candidate.distance <= 1
    if not candidate.is_separated or subject in _EXAMINED_SITES:
        return True
    neighbours = terms[max(candidate.position - 1, 0) : candidate.position + 2]
    return not any(other is not terms[index] and other.value in groups["signs"] for other in neighbours)


def _starts_next_phrase(terms: list[Term], index: int, position: int) -> bool:
    """Whether the organ after a sign has its own description, as in "polyps hip replacement"."""
    if position < index or any(term.value in ("preposition", "of", "from") for term in terms[index:position]):
        return False
    return any(
        term.kind is Kind.PREDICATE or term.value == "topic" for term in terms[position + 1 : position + 2]
    )


def _bind_predicate(terms: list[Term], index: int, carry: Carry, lexicon: Lexicon) -> Statement:
    predicate = terms[index].value
    before, after = _find_subject(terms, index, -1, lexicon), _find_subject(terms, index, 1, lexicon)
    nearest = min(before, after) if before and after else before or after
    if nearest is None:
        statement = _bind_to_context(terms, index, carry, lexicon)
    else:
        statement = _bind_to_term(terms, index, nearest.position, lexicon)
    if predicate in lexicon.groups["lesions"]:
        _apply_examination(statement, carry, lexicon)
    elif predicate == "normal" and statement.subject == carry.site:
        carry.site = ""
    if predicate in lexicon.groups["signs"] and statement.subject != carry.site:
        carry.subject = "finding"
    return statement


def _bind_to_context(terms: list[Term], index: int, carry: Carry, lexicon: Lexicon) -> Statement:
    """Binds a predicate with no subject in its clause to the last subject, or to the examined site."""
    groups, predicate = lexicon.groups, terms[index].value
    subject, site = carry.subject, carry.site
    if subject in groups["stool_tests"]:
        nearby = [term for term in terms[max(index - 3, 0) : index + 3] if term.clause == terms[index].clause]
        if predicate in groups["signs"] or any(term.kind in _OTHER_SUBJECTS for term in nearby):
            subject = ""
    is_harmless = subject in groups["harmless_subjects"] or subject == "finding"
    if predicate == "complaint" or (is_harmless and predicate not in groups["results"]):
        subject = ""
    for candidate in (subject, site):
        if outcome := _look_up_outcome(predicate, candidate, lexicon):
            return Statement(outcome, index, index, predicate, candidate)
    return Statement(lexicon.combinations[predicate]["alone"], index, index, predicate)


def _bind_to_term(terms: list[Term], index: int, position: int, lexicon: Lexicon) -> Statement:
    """Binds the subject at `position` and those listed with it, as in "anal or rectal mass"."""
    predicate = terms[index].value
    subject = _get_subject(terms[position], predicate)
    outcomes = []
    members = _collect_subjects(terms, index, position, lexicon)
    for member in members:
        terms[member].is_used = True
        outcomes.append(_look_up_outcome(predicate, _get_subject(terms[member], predicate), lexicon))
    items = [outcome for outcome in dict.fromkeys(outcomes) if outcome not in (HARMLESS, UNKNOWN, CONCERN)]
    outcome = "+".join(items) or next(name for name in (CONCERN, UNKNOWN, HARMLESS) if name in outcomes)
    return Statement(outcome, min(index, *members), max(index, *members), predicate, subject)


def _collect_subjects(terms: list[Term], index: int, position: int, lexicon: Lexicon) -> list[int]:
    predicate = terms[index].value
    is_sign = predicate in lexicon.groups["signs"]
    step = 1 if position > index else -1
    members = [position]
    is_joined = False
    for other in range(position + step, position + step * MAX_BINDING_TERMS, step):
        if not 0 <= other < len(terms) or terms[other].clause != terms[index].clause:
            break
        term = terms[other]
        if term.kind is Kind.JOINER:
            is_joined = True
        elif term.kind is Kind.SUBJECT:
            outcome = _look_up_outcome(predicate, term.value, lexicon)
            if not outcome or _has_own_predicate(terms, other, step):
                break
            is_same = outcome == _look_up_outcome(predicate, terms[position].value, lexicon)
            if not is_joined and not is_same and (is_sign or outcome == HARMLESS):
                break
            members.append(other)
        elif term.kind is not Kind.FILLER:
            break
    return members


def _has_own_predicate(terms: list[Term], position: int, step: int) -> bool:
    following = position + step
    return 0 <= following < len(terms) and terms[following].kind in (Kind.PREDICATE, Kind.NUMBER)


def _apply_examination(statement: Statement, carry: Carry, lexicon: Lexicon) -> None:
    """A lesion means more on imaging or on a rectal examination than where its source is not given."""
    site = "abdomen" if statement.subject == "abdominal_exam" else statement.subject
    if carry.is_imaging and statement.subject != "dre":
        outcome = lexicon.combinations["on_imaging"].get(f"{statement.predicate} {site or 'alone'}")
        statement.outcome = outcome or statement.outcome
    elif carry.site == "dre" and statement.outcome == HARMLESS:
        statement.outcome = CONCERN
