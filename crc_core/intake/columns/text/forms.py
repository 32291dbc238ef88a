"""Resolves the notation of forms: check boxes, signs, and yes/no answers after a label."""

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import Kind, Term, find_term

MAX_LABEL_TERMS = 6

_UNCHECKED = frozenset({"unchecked", "[]", "【】", "()"})
_MINUS = "(-)"
_NOTHING: frozenset[Kind] = frozenset()
_LINKS = frozenset({Kind.LINK})
_FILLERS = frozenset({Kind.FILLER})
_GLUE = frozenset({Kind.LINK, Kind.FILLER, Kind.VERB})
_ANSWERS = frozenset({Kind.YES, Kind.NO, Kind.NEGATION})
_ANSWER_ENDS = frozenset({Kind.BREAK, Kind.LINK, Kind.JOINER, Kind.SIGN})
_LABEL_KINDS = frozenset({Kind.FINDING, Kind.PREDICATE, Kind.SUBJECT, Kind.FAMILY})
_CHANGES = frozenset({"loss", "decrease", "change", "low"})
_ANSWER_TAILS = frozenset({"felt", "diagnosed", "observed", "report", "exists"})
_EXAMINATIONS = frozenset({"dre", "abdominal_exam", "examination"})


def resolve_signs(terms: list[Term], sentence: str, lexicon: Lexicon) -> None:
    """Replaces each sign with the kind that its position gives it."""
    marks = []
    for index, term in enumerate(terms):
        if term.kind is Kind.SIGN:
            term.value = term.value.replace(" ", "")
            if term.value == "?":
                _resolve_question_mark(terms, index, sentence)
            elif term.value == "°":
                _resolve_degree_sign(terms, index)
            elif "±" in term.value or ("+" in term.value and "-" in term.value):
                term.kind, term.value = Kind.PREDICATE, "trace"
            elif term.value[0] == "+":
                _resolve_plus(terms, index, lexicon)
            else:
                marks.append(index)
        elif term.kind is Kind.LINK and term.value == "dash":
            _resolve_dash(terms, index, lexicon)
        elif term.value == "positive_for" and _is_beside_test(terms, index, lexicon):
            term.kind, term.value = Kind.PREDICATE, "positive"
            if index and terms[index - 1].value == "stool":
                terms[index - 1].kind = Kind.FILLER
        elif term.value == "slash" and sentence[term.start - 1 : term.end + 1].count(" "):
            term.kind, term.value = Kind.BREAK, "comma"
    if marks:
        _resolve_marks(terms, marks, lexicon)


def _resolve_question_mark(terms: list[Term], index: int, sentence: str) -> None:
    """ "?mass" is a hedge; in "Mass? No" the mark links a label to its answer."""
    term = terms[index]
    following = find_term(terms, index, 1, _NOTHING)
    is_attached = index > 0 and terms[index - 1].end == term.start and terms[index - 1].kind in _LABEL_KINDS
    if following < 0 or terms[following].kind in _ANSWERS | {Kind.LINK}:
        term.kind, term.value = Kind.LINK, "label"
    elif is_attached and (sentence[term.end].isspace() or not sentence[term.end].isascii()):
        term.kind, term.value = Kind.HEDGE, "after"
    else:
        term.kind, term.value = Kind.HEDGE, "before"


def _resolve_degree_sign(terms: list[Term], index: int) -> None:
    term = terms[index]
    if index and terms[index - 1].kind is Kind.NUMBER:
        term.kind, term.value = Kind.UNIT, "other"
    else:
        term.kind, term.value = Kind.NEGATION, "verbal"


def _follows_test(terms: list[Term], index: int, lexicon: Lexicon) -> bool:
    previous = find_term(terms, index, -1, _LINKS)
    if previous > 0 and terms[previous].kind is Kind.FILLER:
        previous -= 1
    return previous >= 0 and terms[previous].value in lexicon.groups["stool_tests"]


def _is_beside_test(terms: list[Term], index: int, lexicon: Lexicon) -> bool:
    return any(term.value in lexicon.groups["stool_tests"] for term in terms[max(index - 2, 0) : index + 2])


def _resolve_plus(terms: list[Term], index: int, lexicon: Lexicon) -> None:
    """ "FIT+" is a result; in "CIBH + PRB" the sign only separates."""
    term = terms[index]
    is_attached = index > 0 and terms[index - 1].end == term.start
    is_graded = is_attached and terms[index - 1].kind is Kind.NUMBER and len(terms[index - 1].value) == 1
    if is_graded and _follows_test(terms, index - 1, lexicon):
        terms[index - 1].kind = Kind.FILLER
        term.kind, term.value = Kind.PREDICATE, "positive"
        return
    is_last = index + 1 == len(terms) or terms[index + 1].kind in _ANSWER_ENDS
    is_last |= is_attached and not is_last and terms[index + 1].kind in (Kind.TIME, Kind.NUMBER)
    is_joining = (
        not is_last and not is_attached and term.value == "+" and terms[index + 1].kind in _LABEL_KINDS
    )
    if _follows_test(terms, index, lexicon) and not is_joining:
        term.kind, term.value = Kind.PREDICATE, "positive"
    elif is_last:
        term.kind = Kind.YES
    elif terms[index + 1].value in lexicon.groups["stool_tests"] and (
        index == 0 or term.end == terms[index + 1].start
    ):
        term.kind, term.value = Kind.PREDICATE, "positive"
    else:
        term.kind, term.value = Kind.BARRIER, "plus"


def _resolve_dash(terms: list[Term], index: int, lexicon: Lexicon) -> None:
    """A final dash after a stool test is its result; one before a weight is a minus sign."""
    term = terms[index]
    rest = terms[index + 1 : index + 3]
    if not rest or rest[0].kind is Kind.BREAK:
        if _follows_test(terms, index, lexicon) and terms[index - 1].end == term.start:
            term.kind, term.value = Kind.PREDICATE, "negative"
    elif len(rest) == 2 and rest[1].value == "body_weight" and rest[0].start == term.end:
        is_range = index > 0 and terms[index - 1].kind is Kind.NUMBER
        if not is_range:
            term.kind, term.value = Kind.PREDICATE, "decrease"


def _is_alarming(term: Term, lexicon: Lexicon) -> bool:
    if term.kind is Kind.SUBJECT:
        return term.value not in lexicon.groups["harmless_subjects"] and term.value != "examination"
    return term.kind is Kind.FINDING or (term.kind is Kind.PREDICATE and term.value != "complaint")


def _resolve_marks(terms: list[Term], marks: list[int], lexicon: Lexicon) -> None:
    """Check boxes, "(+)" and "(-)" stand either all before their labels or all after them."""
    is_label_first = marks[0] > 0 and _is_alarming(terms[marks[0] - 1], lexicon)
    is_mark_last = find_term(terms, marks[-1], 1, _ANSWER_ENDS) < 0
    is_suffix = is_mark_last or is_label_first or terms[marks[0] + 1].kind is Kind.BREAK
    is_ambiguous = is_suffix and marks[0] == 0 and len(terms) > 1
    for index in marks:
        term = terms[index]
        is_set = term.value not in _UNCHECKED and term.value != _MINUS
        option = index - 1 if is_mark_last else index + 1
        if 0 <= option < len(terms) and _is_option(terms, option, is_mark_last) and term.value != _MINUS:
            _select_option(term, terms[option], is_set)
        elif is_ambiguous:
            term.kind, term.value = Kind.BARRIER, "mark"
        elif is_suffix and term.value in _UNCHECKED and not is_mark_last:
            term.kind, term.value = Kind.HEDGE, "before"
        elif is_suffix:
            _resolve_suffix_mark(terms, index, is_set, lexicon)
        else:
            term.kind, term.value = (Kind.BARRIER, "mark") if is_set else (Kind.NEGATION, "box")


def _is_option(terms: list[Term], index: int, is_mark_last: bool) -> bool:
    """Whether the term is the whole label of a box, as in "☐ Yes ☑ No"."""
    if terms[index].kind not in _ANSWERS and terms[index].value not in ("positive", "negative", "exists"):
        return False
    return is_mark_last or index + 1 == len(terms) or terms[index + 1].kind in _ANSWER_ENDS


def _select_option(box: Term, option: Term, is_set: bool) -> None:
    box.kind, box.value = Kind.LINK, "label"
    if not is_set:
        option.kind, option.value = Kind.LINK, "label"


def _resolve_suffix_mark(terms: list[Term], index: int, is_set: bool, lexicon: Lexicon) -> None:
    term = terms[index]
    is_result = term.value[0] == "(" and term.value != "()"
    repeated = ("positive", "trace") if is_set else ("negative",)
    if is_result and index and terms[index - 1].value in repeated:
        term.kind = Kind.FILLER
    elif is_result and _follows_test(terms, index, lexicon):
        term.kind, term.value = Kind.PREDICATE, "positive" if is_set else "negative"
    else:
        term.kind, term.value = (Kind.YES if is_set else Kind.NO), "mark"


def resolve_answers(terms: list[Term], lexicon: Lexicon) -> None:
    """Marks each negation that answers the label before it, as in "Bleeding: no" and "mass not felt"."""
    for index, term in enumerate(terms):
        if term.kind is Kind.NEGATION:
            if term.value in ("no", "list", "after") and _is_answer(terms, index):
                term.kind = Kind.NO
            elif term.value == "after":
                term.kind, term.value = Kind.BARRIER, "unattached"
        elif term.kind is Kind.NUMBER:
            if term.value in ("0", "1") and _follows_sign(terms, index, lexicon) and _is_answer(terms, index):
                term.kind = Kind.NO if term.value == "0" else Kind.YES
        elif term.kind is Kind.PREDICATE and term.value in ("negative", "positive"):
            if _follows_sign(terms, index, lexicon) and _is_answer(terms, index):
                term.kind = Kind.NO if term.value == "negative" else Kind.YES
        elif (
            term.value == "exists"
            and index
            and terms[index - 1].kind is Kind.LINK
            and _is_answer(terms, index)
        ):
            term.kind = Kind.YES


def _follows_sign(terms: list[Term], index: int, lexicon: Lexicon) -> bool:
    """Whether the label before `index` is a finding ("blood in stool") rather than a test ("DRE")."""
    previous = find_term(terms, index, -1, _GLUE)
    if previous < 0 or (terms[index].kind is Kind.NUMBER and terms[index - 1].kind is not Kind.LINK):
        return False
    term = terms[previous]
    if term.kind is Kind.SUBJECT and term.value not in lexicon.groups["investigations"]:
        earlier = find_term(terms, previous, -1, _FILLERS)
        if earlier < 0 or earlier == previous - 1:
            return False
        term = terms[earlier]
    if term.kind is Kind.PREDICATE:
        return term.value in lexicon.groups["signs"] or term.value in _CHANGES
    return term.kind is Kind.FINDING


def _is_answer(terms: list[Term], index: int) -> bool:
    """Whether nothing follows that the term could negate instead."""
    if terms[index].value == "list" and index + 1 < len(terms) and terms[index + 1].kind is Kind.LINK:
        return find_term(terms, index, 1, _LINKS) < 0
    following = index
    while (
        following := find_term(terms, following, 1, _FILLERS)
    ) >= 0 and following - index < MAX_LABEL_TERMS:
        if terms[following].kind in _ANSWER_ENDS:
            return True
        if terms[following].value not in _EXAMINATIONS | _ANSWER_TAILS:
            return index > 0 and terms[index - 1].kind is Kind.LINK and _is_next_field(terms, following)
    return following < 0


def _is_next_field(terms: list[Term], start: int) -> bool:
    """Whether a label with its own answer starts here, as the second one in "Mass: no Bleeding: yes"."""
    for index in range(start, min(start + MAX_LABEL_TERMS, len(terms) - 1)):
        if terms[index].kind is Kind.LINK:
            answer = terms[index + 1]
            return answer.kind in _ANSWERS or answer.value in ("positive", "negative", "normal", "exists")
        if terms[index].kind is Kind.BREAK:
            break
    return False
