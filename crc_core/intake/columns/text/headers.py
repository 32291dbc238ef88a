"""What a column's header says about its cells, and how a cell answers a header that names a finding."""

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.results import Mention
from crc_core.intake.columns.text.sentences import prepare_terms, read_sentence
from crc_core.intake.columns.text.syntax import TOPICS, Context, Kind, Term

MAX_HEADER_LENGTH = 300

_ANSWER_KINDS = frozenset({Kind.NO, Kind.YES})
_PUNCTUATION = frozenset({Kind.LINK, Kind.BREAK, Kind.FILLER, Kind.JOINER})
_DESCRIPTIONS = frozenset({Kind.TIME, Kind.NUMBER, Kind.PREDICATE, Kind.SUBJECT})


def read_header(header: str, lexicon: Lexicon) -> Context:
    """The context that `header` gives to each sentence of its cells."""
    header = header[:MAX_HEADER_LENGTH]
    terms = prepare_terms(header, Context(), lexicon)
    subjects = [term.value for term in terms if term.kind is Kind.SUBJECT]
    reading = read_sentence(header, Context(), lexicon)
    items = [mention.item for mention in reading.mentions if mention.value == 1.0]
    if any(term.kind is Kind.FAMILY or term.kind is Kind.PERSON for term in terms):
        return _read_family_header(
            terms, items, any(relative.is_affected for relative, _ in reading.relatives)
        )
    return Context(
        site=_choose_site(terms, subjects, lexicon),
        subject=_choose_subject(terms, subjects, lexicon),
        is_imaging="imaging" in subjects or "endoscopy" in subjects,
        question=items[0] if items else "",
        is_coded=any(word in header.lower() for word in lexicon.groups["code_headers"]),
        is_name=any(word in header.lower() for word in lexicon.groups["name_headers"]),
        has_header=True,
        has_topic=bool(items),
    )


def _read_family_header(terms: list[Term], items: list[str], names_relative: bool) -> Context:
    is_colorectal = names_relative or "family_history" in items
    if not is_colorectal and not any(term.kind is Kind.FAMILY for term in terms):
        return Context(has_header=True)
    names_disease = any(
        term.kind in (Kind.SUBJECT, Kind.FINDING, Kind.PREDICATE, Kind.UNKNOWN) for term in terms
    )
    if is_colorectal or not names_disease:
        return Context(family="colorectal", question="family_history", has_topic=True)
    return Context(family="other", has_topic=True)


def _choose_site(terms: list[Term], subjects: list[str], lexicon: Lexicon) -> str:
    sites = [subject for subject in subjects if subject in lexicon.groups["sites"]]
    if "dre" in sites:
        return "dre"
    if len(set(sites)) != 1:
        return ""
    is_general = any(term.value in ("complaint", "notes") for term in terms)
    return "" if is_general and sites[0] in lexicon.groups["harmless_subjects"] else sites[0]


def _choose_subject(terms: list[Term], subjects: list[str], lexicon: Lexicon) -> str:
    """The header's subject, if the header says nothing else: "Stool", but not "Stool kit posted"."""
    if any(term.kind in (Kind.UNKNOWN, Kind.PLAIN) or term.value == "pending" for term in terms):
        return ""
    specific = [subject for subject in subjects if subject not in ("examination", "stool", "weight_amount")]
    return (specific or subjects or [""])[0] if len(set(specific)) <= 1 else ""


def read_answer(text: str, context: Context, lexicon: Lexicon) -> Mention | None:
    """The cell as an answer about ``context.question``, or None if it is no certain yes or no."""
    terms = [term for term in prepare_terms(text, context, lexicon) if term.kind not in _PUNCTUATION]
    if not terms:
        return None
    first, rest = terms[0], terms[1:]
    if _is_denial(terms):
        is_qualified = any(not _is_neutral(term) for term in rest if not _is_denial([term]))
        return None if is_qualified else Mention(context.question, 0.0, text)
    if (
        first.kind is Kind.YES
        or first.value in ("1", "positive", "exists")
        or (first.value == "felt" and not rest)
    ):
        return Mention(context.question, 1.0, text)
    is_doubtful = any(
        term.kind in (Kind.HEDGE, Kind.NEGATION, Kind.NO, Kind.STATUS, Kind.UNKNOWN) for term in terms
    )
    is_described = any(term.kind in _DESCRIPTIONS and term.value not in TOPICS for term in terms)
    if is_doubtful or not is_described or context.family or context.question in lexicon.groups["referring"]:
        return None
    is_gain = any(term.value in ("gain", "increase", "normal", "intended") for term in terms)
    return None if is_gain else Mention(context.question, 1.0, text)


def _is_denial(terms: list[Term]) -> bool:
    first = terms[0]
    if first.kind is Kind.NEGATION:
        return all(_is_neutral(term) for term in terms[1:])
    return first.kind is Kind.NO or first.value in ("0", "negative", "normal")


def _is_neutral(term: Term) -> bool:
    return term.kind is Kind.VERB or term.value in ("felt", "weight", "complaint")
