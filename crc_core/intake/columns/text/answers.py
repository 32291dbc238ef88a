"""Applies a yes or a no to the label before it, as in "Rectal bleeding: no" and "mass not felt"."""

from crc_core.intake.columns.text.syntax import (
    CONCERN,
    EXAMINATIONS,
    ORGANS,
    TOPICS,
    Kind,
    Polarity,
    Statement,
    Term,
)

MAX_ANSWER_TERMS = 8

_ANSWER_GLUE = frozenset({Kind.LINK, Kind.FILLER, Kind.VERB})
_LABELS = frozenset({Kind.SUBJECT, Kind.FAMILY, Kind.STATUS, Kind.PLAIN})
_HARMLESS_LABELS = TOPICS | ORGANS


def apply_answers(terms: list[Term], statements: list[Statement]) -> None:
    indices = [index for index, term in enumerate(terms) if term.kind is Kind.NO or term.kind is Kind.YES]
    by_last_index = {statement.last: statement for statement in statements} if indices else {}
    for index in indices:
        _apply_answer(terms, index, by_last_index)


def _apply_answer(terms: list[Term], index: int, by_last_index: dict[int, Statement]) -> None:
    answer = terms[index]
    for position in range(index - 1, max(index - MAX_ANSWER_TERMS, -1), -1):
        term = terms[position]
        if statement := by_last_index.get(position):
            answer.is_used = True
            if statement.number is None:
                _answer_statement(terms, statement, answer, by_last_index)
            return
        if term.kind in _LABELS and not _is_source(terms, position):
            term.is_negated = answer.kind is Kind.NO
            answer.is_used = term.is_negated or term.value in _HARMLESS_LABELS or term.kind is Kind.STATUS
            return
        if not _is_source(terms, position) and not _is_answer_glue(terms, position, index):
            return


def _is_source(terms: list[Term], index: int) -> bool:
    """Whether the term says where the finding was sought, as in "mass on DRE: no"."""
    return terms[index].value in EXAMINATIONS and index > 0 and terms[index - 1].kind is Kind.FILLER


def _is_answer_glue(terms: list[Term], index: int, answer_index: int) -> bool:
    """Whether the term only connects label and answer. In "Bleeding - recent? No", "recent" is the label."""
    term = terms[index]
    if term.kind is not Kind.FILLER:
        return term.kind in _ANSWER_GLUE
    opens_label = (
        index > 0 and terms[index - 1].kind is Kind.LINK and terms[answer_index - 1].kind is Kind.LINK
    )
    return term.value == "legend" or not (opens_label or term.value in ("intended", "now"))


def _answer_statement(
    terms: list[Term], statement: Statement, answer: Term, by_last_index: dict[int, Statement]
) -> None:
    if answer.kind is Kind.YES:
        if statement.polarity is Polarity.DENIED:
            statement.polarity = Polarity.UNCERTAIN
        return
    is_doubled = statement.polarity is Polarity.DENIED and answer.value != "after"
    if statement.predicate in ("normal", "negative") and statement.subject:
        statement.outcome = CONCERN if statement.subject not in _HARMLESS_LABELS else statement.outcome
        return
    statement.polarity = Polarity.UNCERTAIN if is_doubled else Polarity.DENIED
    first = statement.first
    while first >= 2 and terms[first - 1].kind is Kind.JOINER and (earlier := by_last_index.get(first - 2)):
        if earlier.number is not None or earlier.polarity is Polarity.DENIED or earlier.outcome == "fobt":
            break
        is_ambiguous = terms[first - 1].value == "and" or answer.value == "mark"
        earlier.polarity = Polarity.UNCERTAIN if is_ambiguous else statement.polarity
        first = earlier.first
