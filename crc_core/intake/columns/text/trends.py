"""Finds a quantity that one cell gives with two values, which may be a fall."""

from collections import defaultdict
from typing import NamedTuple

from crc_core.intake.columns.text.results import Mention
from crc_core.intake.columns.text.syntax import Kind, Term

_DIRECTIONS = frozenset({"increase", "gain", "decrease", "loss"})


class Quantity(NamedTuple):
    name: str
    value: str
    quote: str


def read_quantities(terms: list[Term], quotes: list[str]) -> list[Quantity]:
    """The body weights and BMIs of a sentence, unless it states the direction of their change."""
    quantities = []
    for index, term in enumerate(terms):
        if term.kind is not Kind.NUMBER:
            continue
        if index + 1 < len(terms) and terms[index + 1].value == "weight_amount":
            quantities.append(Quantity("weight", term.value, quotes[term.clause]))
        elif not term.is_used and _find_subject(terms, index) in ("weight", "bmi"):
            quantities.append(Quantity(_find_subject(terms, index), term.value, quotes[term.clause]))
    return [] if quantities and any(term.value in _DIRECTIONS for term in terms) else quantities


def _find_subject(terms: list[Term], index: int) -> str:
    preceding = reversed(terms[max(index - 3, 0) : index])
    return next((term.value for term in preceding if term.kind is Kind.SUBJECT), "")


def find_trends(quantities: list[Quantity], mentions: list[Mention]) -> list[str]:
    """The clause of the last value of each weight, BMI or haemoglobin that has several."""
    results = [
        Quantity(mention.item, str(mention.value), mention.quote)
        for mention in mentions
        if mention.item == "hemoglobin"
    ]
    quotes_by_value: dict[str, dict[str, str]] = defaultdict(dict)
    for name, value, quote in (*quantities, *results):
        quotes_by_value[name][value] = quote
    return [[*quotes.values()][-1] for quotes in quotes_by_value.values() if len(quotes) > 1]
