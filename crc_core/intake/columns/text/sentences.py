"""Reads one sentence: runs the parsing stages, then turns statements into mentions and concerns."""

from dataclasses import dataclass, field

from crc_core.intake.columns.text.accounting import account_for_clause, has_harmless_topic
from crc_core.intake.columns.text.answers import apply_answers
from crc_core.intake.columns.text.attribution import Attribution
from crc_core.intake.columns.text.binding import bind_predicates
from crc_core.intake.columns.text.family import Relative
from crc_core.intake.columns.text.forms import resolve_answers, resolve_signs
from crc_core.intake.columns.text.homonyms import resolve_homonyms
from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.measurements import read_measurements, resolve_quantities
from crc_core.intake.columns.text.patterns import find_surveillance_interval, restrict_reassurance
from crc_core.intake.columns.text.qualifiers import apply_qualifiers
from crc_core.intake.columns.text.results import Mention
from crc_core.intake.columns.text.scope import apply_scopes
from crc_core.intake.columns.text.syntax import (
    CONCERN,
    HARMLESS,
    UNKNOWN,
    Context,
    Kind,
    Polarity,
    Statement,
    Term,
)
from crc_core.intake.columns.text.tokens import number_clauses, read_terms
from crc_core.intake.columns.text.trends import Quantity, read_quantities

_AGE_HINTS = frozenset({Kind.PLAIN, Kind.NUMBER, Kind.TIME, Kind.BOUND})


@dataclass(slots=True)
class SentenceReading:
    next_context: Context
    mentions: list[Mention] = field(default_factory=list)
    concerns: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    relatives: list[tuple[Relative, str]] = field(default_factory=list)
    """Each relative that the sentence names, with the quote."""
    quantities: list[Quantity] = field(default_factory=list)
    has_age_hint: bool = False
    """Whether a term could bear on a relative's age. Set only in a sentence about the family."""


def prepare_terms(sentence: str, context: Context, lexicon: Lexicon) -> list[Term]:
    """The terms of `sentence`, with signs, quantities and answers resolved."""
    terms = read_terms(sentence, lexicon, context.is_coded)
    resolve_homonyms(terms, sentence, context, lexicon)
    resolve_signs(terms, sentence, lexicon)
    resolve_quantities(terms)
    resolve_answers(terms, lexicon)
    return terms


def read_sentence(sentence: str, context: Context, lexicon: Lexicon) -> SentenceReading:
    terms = prepare_terms(sentence, context, lexicon)
    if not terms:
        return SentenceReading(context)
    clauses = number_clauses(terms)
    measurements = read_measurements(terms, sentence, lexicon)
    for measurement in measurements:
        terms[measurement.last].statement = measurement
    statements, carry = bind_predicates(terms, context, lexicon)
    statements += measurements
    apply_scopes(terms, lexicon)
    apply_answers(terms, statements)
    quotes = [_quote_clause(clause, sentence) for clause in clauses]
    reading = SentenceReading(context, quantities=read_quantities(terms, quotes))
    if context.family or any(term.kind is Kind.PERSON or term.kind is Kind.FAMILY for term in terms):
        relatives = Attribution(terms, sentence, context, lexicon).assign_statements()
        reading.relatives = [(relative, quotes[relative.clause]) for relative in relatives]
        reading.has_age_hint = any(term.kind in _AGE_HINTS for term in terms)
    apply_qualifiers(terms, clauses, statements, lexicon)
    restrict_reassurance(terms, statements, lexicon)
    outcomes = [HARMLESS] * len(clauses)
    if interval := find_surveillance_interval(terms):
        outcomes[interval.clause] = UNKNOWN
    for statement in statements:
        number = terms[statement.last].clause
        outcome = _report_statement(statement, quotes[number], reading, lexicon)
        outcomes[number] = _choose_worse(outcomes[number], outcome)
    has_topic = _report_clauses(clauses, outcomes, quotes, reading, lexicon)
    site = carry.site if any(term.value == carry.site for term in terms) else ""
    subject = carry.subject if carry.subject in lexicon.groups["investigations"] else ""
    reading.next_context = Context(site, subject, carry.is_imaging, has_topic=has_topic)
    return reading


def _quote_clause(clause: list[Term], sentence: str) -> str:
    first = clause[1] if clause[0].value == "comma" and len(clause) > 1 else clause[0]
    return sentence[first.start : clause[-1].end].strip()


def _choose_worse(first: str, second: str) -> str:
    return first if first == CONCERN or second == HARMLESS else second


def _report_statement(statement: Statement, quote: str, reading: SentenceReading, lexicon: Lexicon) -> str:
    """Adds the statement's mentions to `reading`, and returns what it makes of its clause."""
    if statement.polarity is Polarity.DISMISSED:
        return HARMLESS
    if statement.number is not None:
        if statement.polarity is not Polarity.ASSERTED:
            return CONCERN
        reading.mentions.append(
            Mention(statement.outcome, statement.number, quote, statement.bound, statement.unit)
        )
        return HARMLESS
    if statement.predicate in ("normal", "negative"):
        return _report_normal_result(statement, quote, reading, lexicon)
    outcomes = statement.outcome.split("+")
    items = [outcome for outcome in outcomes if outcome not in (HARMLESS, UNKNOWN, CONCERN)]
    if not items and _is_doubtful_decrease(statement):
        return _choose_worse(statement.outcome, UNKNOWN)
    if statement.polarity is Polarity.DENIED:
        if not items and statement.predicate in ("bleeding", "blood") and not statement.subject:
            items = ["rectal_bleeding"]
        denied = items if statement.predicate else items[:1]
        reading.mentions += [Mention(item, 0.0, quote) for item in denied]
        return HARMLESS
    if statement.polarity is Polarity.UNCERTAIN and "suspicious_imaging" not in items:
        if any(item not in lexicon.groups["common_symptoms"] for item in items):
            return CONCERN
    else:
        bound = "trace" if statement.predicate == "trace" else ""
        reading.mentions += [Mention(item, 1.0, quote, bound) for item in items]
    return next((outcome for outcome in (CONCERN, UNKNOWN) if outcome in outcomes), HARMLESS)


def _is_doubtful_decrease(statement: Statement) -> bool:
    """Whether a negated "down" may be no decrease, as in "not keeping food down" and "nothing down below"."""
    is_unbound_denial = statement.polarity is Polarity.DENIED and not statement.subject
    return statement.predicate == "decrease" and (
        statement.polarity is Polarity.UNCERTAIN or is_unbound_denial
    )


def _report_normal_result(
    statement: Statement, quote: str, reading: SentenceReading, lexicon: Lexicon
) -> str:
    """A normal result denies its item. A negated one ("DRE not normal") is a concern."""
    if statement.polarity is Polarity.DENIED:
        if statement.subject in lexicon.groups["harmless_subjects"]:
            return HARMLESS
        return CONCERN if statement.subject else UNKNOWN
    if statement.outcome in (HARMLESS, UNKNOWN, CONCERN):
        is_doubted = statement.polarity is Polarity.UNCERTAIN and statement.outcome == HARMLESS
        is_watched = statement.subject not in lexicon.groups["harmless_subjects"]
        return UNKNOWN if is_doubted and is_watched else statement.outcome
    if statement.polarity is Polarity.UNCERTAIN:
        return CONCERN
    reading.mentions += [Mention(item, 0.0, quote) for item in statement.outcome.split("+")]
    return HARMLESS


def _report_clauses(
    clauses: list[list[Term]],
    outcomes: list[str],
    quotes: list[str],
    reading: SentenceReading,
    lexicon: Lexicon,
) -> bool:
    """Adds the unsettled clauses to `reading`, and returns whether the last has a harmless topic."""
    has_topic = reading.next_context.has_topic
    for number, (clause, outcome, quote) in enumerate(zip(clauses, outcomes, quotes, strict=True)):
        if outcome != CONCERN:
            next_clause = clauses[number + 1] if number + 1 < len(clauses) else []
            outcome = _choose_worse(outcome, account_for_clause(clause, next_clause, has_topic, lexicon))
        if outcome != HARMLESS:
            (reading.concerns if outcome == CONCERN else reading.unknown).append(quote)
        has_topic = has_harmless_topic(clause, has_topic)
    return has_topic
