"""The relatives that a cell names: their ages, and their summary as family-history mentions."""

from collections import Counter
from dataclasses import dataclass, field

from crc_core.intake.columns.text.results import Mention
from crc_core.intake.columns.text.syntax import Kind, Term

MIN_AGE, MAX_AGE = 12, 110
MAX_DEATH_TERMS = 10
"""How far before an age a word of death makes it the age at death."""
EARLY_DIAGNOSIS_AGE = 60
"""ACG 2021's limit. A decade is reported by the end that decides on which side of it the age lies."""

PLURAL_RELATIONS = frozenset({"parents", "siblings_or_children", "first_degree_relatives"})
_UNSPECIFIED_RELATIONS = frozenset({"first_degree_relative", "first_degree_relatives"})
_CHILDREN = frozenset({"son", "daughter", "child", "儿子", "女儿", "子女", "孩子"})
_MOTHER_PREFIXES = ("m", "母", "妈", "媽", "其母")


@dataclass(slots=True)
class Relative:
    """One or several people named together."""

    relation: str
    name: str
    count: int
    clause: int
    is_affected: bool = False
    has_condition: bool = False
    is_denied: bool = False
    ages: list[tuple[float, str]] = field(default_factory=list)
    """Each age at diagnosis, with its bound."""

    @property
    def is_first_degree(self) -> bool:
        return self.relation != "other"


def read_age(terms: list[Term], index: int, sentence: str) -> tuple[float, str] | None:
    """The age at diagnosis at `index`, with its bound. An age at death is an upper bound."""
    term = terms[index]
    digits = term.value.removesuffix(" duration")
    following = sentence[term.end : term.end + 12].lower()
    preceding = {other.value for other in terms[max(index - 4, 0) : index]}
    if not digits.isdigit() or len(digits) > 3 or not MIN_AGE <= int(digits) <= MAX_AGE or "now" in preceding:
        return None
    if term.kind is Kind.TIME and (not following.lstrip().startswith("y") or "age" not in preceding):
        return None
    age = float(digits)
    if following.startswith(("s", "'s", "多")) and age % 10 == 0:
        return (age + 9, "<=") if age < EARLY_DIAGNOSIS_AGE else (age, ">=")
    if following.startswith(("岁前", "岁以前", "岁之前", "岁以下")) or terms[index - 1].value == "limit":
        return age, "<"
    is_death = any(other.value == "died" for other in terms[max(index - MAX_DEATH_TERMS, 0) : index])
    if (is_death and "diagnosed" not in preceding) or following.lstrip("岁时").startswith(
        ("去世", "死", "病故")
    ):
        return age, "<="
    return age, terms[index - 1].value if terms[index - 1].kind is Kind.BOUND else ""


def summarize_relatives(relatives: list[tuple[Relative, str]]) -> list[Mention]:
    """Mentions of the first-degree relatives with colorectal cancer: any, how many, and the youngest age."""
    affected = [
        (relative, quote)
        for relative, quote in relatives
        if relative.is_affected and relative.is_first_degree
    ]
    if not affected:
        return []
    first_quote = affected[0][1]
    relative_count = _count_relatives([relative for relative, _ in affected])
    mentions = [
        Mention("family_history", 1.0, first_quote),
        Mention("relatives_affected", float(relative_count), first_quote),
    ]
    ages = [(age, bound, quote) for relative, quote in affected for age, bound in relative.ages]
    if ages:
        age, bound, quote = min(ages)
        mentions.append(Mention("relative_age_at_diagnosis", age, quote, bound))
    return mentions


def find_unsettled_relatives(relatives: list[tuple[Relative, str]], requires_age: bool) -> list[str]:
    """The clauses that leave open whether a first-degree relative was under 60, or whether there are two."""
    first_degree = [(relative, quote) for relative, quote in relatives if relative.is_first_degree]
    affected = [relative for relative, _ in first_degree if relative.is_affected]
    has_early_age = any(age < EARLY_DIAGNOSIS_AGE for relative in affected for age, _ in relative.ages)
    if not affected or has_early_age or _count_relatives(affected) > 1:
        return []
    name_counts = Counter(relative.name for relative in affected if "sibling" in relative.relation)
    return [
        quote
        for relative, quote in first_degree
        if (relative.is_affected and not relative.ages and (requires_age or relative.name in _CHILDREN))
        or name_counts[relative.name] > 1
        or not (relative.is_affected or relative.has_condition or relative.is_denied)
    ]


def _count_siblings_and_children(relatives: list[Relative]) -> int:
    """Those of one name ("brother") are different people only if their ages differ."""
    count = 0
    for name in {relative.name for relative in relatives if "sibling" in relative.relation}:
        namesakes = [relative for relative in relatives if relative.name == name]
        ages = {min(relative.ages)[0] for relative in namesakes if relative.ages}
        count += max(len(ages), *(relative.count for relative in namesakes))
    return count


def _count_relatives(relatives: list[Relative]) -> int:
    """A parent who is named twice counts once, and so does "first-degree relative (father)"."""
    parents = {
        relative.name.startswith(_MOTHER_PREFIXES) for relative in relatives if relative.relation == "parent"
    }
    parent_count = 2 if any(relative.relation == "parents" for relative in relatives) else len(parents)
    named_count = parent_count + _count_siblings_and_children(relatives)
    return max(
        [
            named_count,
            *(relative.count for relative in relatives if relative.relation in _UNSPECIFIED_RELATIONS),
        ]
    )
