"""Sets each statement's polarity from the negations, hedges and advice around it.

A scope that can be read in two ways makes the statement uncertain, never denied.
"""

from dataclasses import dataclass, field
from itertools import takewhile

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.patterns import is_red_flag
from crc_core.intake.columns.text.syntax import (
    CONCERN,
    EXAMINATIONS,
    TOPICS,
    UNKNOWN,
    Kind,
    Polarity,
    Term,
)

MAX_SCOPE_TERMS = 60
MAX_HEDGE_TERMS = 8
MIN_UNJOINED_LIST_ITEMS = 3
"""After "denies", this many items with only commas between them are a list."""

_TRIGGERS = frozenset({Kind.NEGATION, Kind.HEDGE, Kind.ADVICE})
_SCOPE_ENDS = _TRIGGERS | {Kind.BARRIER, Kind.LINK, Kind.YES, Kind.NO, Kind.SELF, Kind.BREAK}
_OPAQUE = frozenset({Kind.PLAIN, Kind.STATUS, Kind.UNKNOWN})
_HEADS_IF_UNUSED = frozenset({Kind.SUBJECT, Kind.NUMBER})
_FINDING_STARTS = frozenset({Kind.SUBJECT, Kind.FINDING})
_DETAILS = frozenset({Kind.TIME, Kind.NUMBER, Kind.VERB})


@dataclass(slots=True)
class ListItem:
    """The terms between two joiners. ``joiner`` is the one before them."""

    joiner: str
    terms: list[Term] = field(default_factory=list)

    @property
    def heads(self) -> list[Term]:
        """The terms that a negation can apply to."""
        if self.joiner and self._starts_with_earlier_subject():
            return [self.terms[0], *ListItem("", self.terms[1:]).heads]
        return [term for term in self.terms if self._is_head(term)]

    def _is_head(self, term: Term) -> bool:
        if term.statement or term.kind in _OPAQUE:
            return True
        if term.is_used and term.value in TOPICS:
            # A predicate outside the item may have taken it: "no cough rectal bleeding no pain".
            return not any(other.statement and other.statement.subject in TOPICS for other in self.terms)
        return term.kind in _HEADS_IF_UNUSED and not term.is_used

    def _starts_with_earlier_subject(self) -> bool:
        """Whether the first term belongs to the item before: "no mass on abdo or PR FIT positive"."""
        if len(self.terms) < 2 or self.terms[0].kind is not Kind.SUBJECT:
            return False
        first, second = self.terms[:2]
        is_source = first.value in EXAMINATIONS and not second.statement
        return is_source or (first.is_used and first.value == "rectum" and second.kind in _FINDING_STARTS)

    @property
    def has_details(self) -> bool:
        """Whether the item has a duration, a number or a verb, as a report of a finding does."""
        return any(term.kind in _DETAILS or term.value == "stopped" for term in self.terms)

    @property
    def has_source(self) -> bool:
        return any(term.value in EXAMINATIONS for term in self.terms)


def apply_scopes(terms: list[Term], lexicon: Lexicon) -> None:
    is_doubled = False
    for index, term in enumerate(terms):
        if term.kind in _TRIGGERS:
            items, end = _split_list(terms, index)
            if term.kind is Kind.HEDGE:
                _apply_hedge(terms, index, items, lexicon)
            else:
                _apply_negation(term, items, end, is_doubled, lexicon)
                _apply_exception(items, end)
            is_doubled = not items[0].heads and len(items) == 1 and end is not None and end.kind in _TRIGGERS


def _split_list(terms: list[Term], index: int) -> tuple[list[ListItem], Term | None]:
    """The list after the trigger at `index`, and the term that ends it."""
    trigger, items = terms[index], [ListItem("")]
    takes_label = trigger.value == "list" or trigger.kind is Kind.ADVICE
    for term in terms[index + 1 : index + MAX_SCOPE_TERMS]:
        is_first = len(items) == 1 and not items[0].heads
        if term.kind is Kind.JOINER or (term.value == "comma" and trigger.value not in ("verbal", "box")):
            if items[-1].terms or len(items) == 1:
                items.append(ListItem(term.value))
            else:
                items[-1].joiner = term.value
        elif term.kind not in _SCOPE_ENDS:
            items[-1].terms.append(term)
        elif is_first and takes_label and (term.kind is Kind.LINK or term.value in ("self", "onset")):
            continue
        elif len(items) == 1 and term.value in ("open", "label") and takes_label and _is_heading(items[0]):
            items.append(ListItem("or"))
        elif not (is_first and trigger.kind is Kind.ADVICE and term.kind is Kind.ADVICE):
            if term.value == "close" and takes_label:
                items[-1].joiner = items[-1].joiner and "or"
            return items, term
    return items, None


def _is_heading(item: ListItem) -> bool:
    """Whether the item introduces examples, as in "leaflet on warning signs (bleeding)"."""
    return all(head.kind is Kind.FINDING and head.value in (CONCERN, UNKNOWN) for head in item.heads)


def _set_polarity(term: Term, polarity: Polarity) -> None:
    if term.statement:
        term.statement.polarity = polarity
    term.is_negated = polarity is not Polarity.ASSERTED


def _apply_to_item(item: ListItem, polarity: Polarity, takes_list: bool, lexicon: Lexicon) -> None:
    """The first head takes the polarity. Later ones share it only in an unspaced Chinese list."""
    heads = item.heads
    if any(term.kind is Kind.LIMIT or term.value == "belief" for term in item.terms) or _is_presupposed(
        item, polarity
    ):
        polarity = Polarity.UNCERTAIN
    is_listed = True
    for position, head in enumerate(heads):
        if position:
            is_listed = is_listed and takes_list and _is_unspaced(item) and _is_named(heads[position - 1])
        if is_listed:
            _set_polarity(head, polarity)
        elif head.statement and not _is_result(head, lexicon):
            _set_polarity(head, Polarity.UNCERTAIN)
        elif head.value == "stool" and _is_location(item, head):
            head.is_used = True


def _is_location(item: ListItem, head: Term) -> bool:
    """Whether the term follows a preposition, as "stool" does in "no mucus in the stool"."""
    preceding = list(takewhile(lambda term: term is not head, item.terms))
    return item.heads[0].value == "topic" and any(term.value == "preposition" for term in preceding[-2:])


def _is_presupposed(item: ListItem, polarity: Polarity) -> bool:
    """Whether the item takes its finding for granted, as in "no sign of the bleeding easing"."""
    preceding = list(takewhile(lambda term: not term.statement, item.terms))
    following = item.terms[len(preceding) + 1 : len(preceding) + 2]
    is_described = any(term.kind is Kind.PLAIN or term.value == "resolved" for term in following)
    return (is_described and polarity is Polarity.DENIED) or any(
        term.value == "definite" for term in preceding
    )


def _is_unspaced(item: ListItem) -> bool:
    if any(term.value == "possessive" for term in item.terms):
        return False
    return not item.has_details and all(
        first.end == second.start for first, second in zip(item.terms, item.terms[1:], strict=False)
    )


def _is_named(term: Term) -> bool:
    return term.kind not in _OPAQUE and not (
        term.statement and term.statement.predicate in ("change", "normal")
    )


def _is_result(head: Term, lexicon: Lexicon) -> bool:
    """Whether the term reports a result ("FIT positive"), which no list of denials holds."""
    statement = head.statement
    return statement is not None and (
        statement.number is not None or statement.predicate in lexicon.groups["results"]
    )


def _apply_negation(
    trigger: Term, items: list[ListItem], end: Term | None, is_doubled: bool, lexicon: Lexicon
) -> None:
    first = items[0]
    trigger.is_used = bool(first.heads) or any(term.kind in (Kind.FAMILY, Kind.PAST) for term in first.terms)
    if not first.heads and (not trigger.is_used or trigger.value in ("prefix", "worry")):
        return
    polarity = Polarity.UNCERTAIN if is_doubled else Polarity.DENIED
    if trigger.kind is Kind.ADVICE:
        is_reported = first.has_source or any(term.kind is Kind.TIME for term in first.terms)
        polarity = Polarity.UNCERTAIN if is_reported else Polarity.DISMISSED
    if trigger.value == "prefix" or (trigger.value == "worry" and _is_mere_worry(first, end)):
        _set_polarity(first.heads[0], polarity)
    if trigger.value in ("prefix", "worry"):
        return
    # Text that repeats its negation with no punctuation may not share one: "无发热便血无呕吐".
    is_repeated = len(items) == 1 and end is not None and end.kind is Kind.NEGATION
    takes_list = trigger.value != "verbal" and not is_repeated
    _apply_to_item(first, polarity, takes_list, lexicon)
    is_strong = trigger.value in ("list", "box") or trigger.kind is Kind.ADVICE
    covered_count = _count_covered_items(items, is_strong, lexicon)
    for item in items[1:covered_count]:
        is_separate = item.joiner == "enumeration" and _is_separate_report(first, item)
        _apply_to_item(item, Polarity.UNCERTAIN if is_separate else polarity, takes_list, lexicon)
    _apply_to_remainder(items[covered_count:], lexicon)
    if trigger.kind is Kind.ADVICE:
        _restrict_advice(trigger, items[:covered_count], lexicon)


def _is_separate_report(first: ListItem, item: ListItem) -> bool:
    """Whether `item` reports on another subject than `first`, as in "指检未及肿物、指套染血"."""
    if any(term.value in ("felt", "modifier", "toilet") for term in item.terms):
        return True
    if item.terms and item.terms[-1].value == "evidence":
        return False
    statement = first.heads[0].statement if first.heads else None
    if statement is None or not statement.subject or any(term.is_used for term in first.terms):
        return False
    is_general = statement.predicate in ("abnormal", "complaint")
    return is_general or any(term.kind in _FINDING_STARTS for term in item.terms)


def _restrict_advice(trigger: Term, items: list[ListItem], lexicon: Lexicon) -> None:
    """Advice dismisses only symptoms to watch for. "Counselled on colitis" implies the diagnosis."""
    statements = [head.statement for item in items for head in item.heads if head.statement]
    is_sole_topic = trigger.value == "education" and len(statements) == 1 and not _is_heading(items[0])
    for item in items:
        has_amount = any(term.kind is Kind.NUMBER for term in item.terms)
        for statement in (head.statement for head in item.heads if head.statement):
            is_symptom = statement.outcome.split("+")[0] in lexicon.groups["safety_net_symptoms"]
            if is_red_flag(statement, lexicon) and (is_sole_topic or has_amount or not is_symptom):
                statement.polarity = Polarity.UNCERTAIN


def _is_mere_worry(item: ListItem, end: Term | None) -> bool:
    """Whether the item is a bare cancer, with no word that says the patient has had one."""
    if item.heads[0].value not in ("cancer", "previous_colorectal_cancer"):
        return False
    is_known = any(term.kind in (Kind.LIMIT, Kind.PAST, Kind.VERB) for term in item.terms)
    return not is_known and (end is None or end.value not in ("label", "continuation"))


def _count_covered_items(items: list[ListItem], is_strong: bool, lexicon: Lexicon) -> int:
    """How many items certainly belong to the list. Commas count only once an "or" closes the list."""
    covered_count = 1
    is_closed = False
    for position, item in enumerate(items[1:], start=1):
        is_next = position == covered_count
        if item.joiner == "or" and (is_next or _names_topic(item, lexicon)):
            covered_count, is_closed = position + 1, position > 1 or not _is_heading(items[0])
        elif item.has_details or any(_is_result(head, lexicon) for head in item.heads):
            break
        elif item.joiner in ("slash", "enumeration"):
            covered_count += is_next
            is_closed |= is_next and item.joiner == "enumeration"
        elif (
            is_closed
            or item.has_source
            or any(term.kind is Kind.STATUS for term in items[position - 1].terms)
        ):
            break
        elif is_strong and (item.joiner == "and" or _ends_unjoined_list(items, position, lexicon)):
            covered_count, is_closed = position + 1, True
    return covered_count


def _ends_unjoined_list(items: list[ListItem], position: int, lexicon: Lexicon) -> bool:
    """Whether this is the last of several symptoms with only commas between them."""
    if position + 1 != len(items) or len(items) < MIN_UNJOINED_LIST_ITEMS:
        return False
    if any(item.joiner != "comma" or not item.terms for item in items[1:]):
        return False
    heads = [head for item in items[1:] for head in item.heads]
    outcomes = {head.statement.outcome.split("+")[0] for head in heads if head.statement}
    return CONCERN not in outcomes and lexicon.groups["referring"].isdisjoint(outcomes)


def _names_topic(item: ListItem, lexicon: Lexicon) -> bool:
    """Whether the item names a finding of its own, unlike the end of "blood on the paper or in the pan"."""
    return any(term.statement or term.value in lexicon.groups["harmless_subjects"] for term in item.terms)


def _apply_to_remainder(items: list[ListItem], lexicon: Lexicon) -> None:
    """A bare finding after the list may or may not belong to it."""
    for item in items:
        is_described = (
            item.has_details
            or item.has_source
            or any(term.value in ("modifier", "felt") for term in item.terms)
        )
        if is_described or any(_is_result(head, lexicon) for head in item.heads):
            return
        for head in item.heads:
            if head.statement:
                head.statement.polarity = Polarity.UNCERTAIN


def _apply_exception(items: list[ListItem], end: Term | None) -> None:
    """Neither "no bleeding except on straining" nor "return if bleeding continues" rules out bleeding."""
    if end is None or end.value not in ("except", "continuation", "verbal"):
        return
    is_after_comma = not items[-1].terms
    for item in items[-2:]:
        for statement in (head.statement for head in item.heads if head.statement):
            if statement.polarity is Polarity.DISMISSED:
                is_weakened = end.value != "except"
            else:
                is_weakened = item is items[-1] or (is_after_comma and end.value == "except")
                is_weakened = is_weakened and end.value != "verbal"
            if is_weakened and statement.polarity is not Polarity.ASSERTED:
                statement.polarity = Polarity.UNCERTAIN


def _apply_hedge(terms: list[Term], index: int, items: list[ListItem], lexicon: Lexicon) -> None:
    hedge = terms[index]
    heads = [] if hedge.value == "after" else items[0].heads
    for item in items[1:] if heads else ():
        if item.joiner == "comma":
            break
        heads += item.heads
    if not heads:
        preceding = terms[max(index - MAX_HEDGE_TERMS, 0) : index]
        heads = [term for term in preceding if term.statement or term.value in TOPICS][-1:]
    hedge.is_used = bool(heads)
    for head in heads:
        is_separate_result = head is not heads[0] and _is_result(head, lexicon)
        if head.statement and head.statement.polarity is not Polarity.DISMISSED and not is_separate_result:
            head.statement.polarity = Polarity.UNCERTAIN
