"""Separates other people's findings from the patient's, and collects relatives with colorectal cancer."""

from crc_core.intake.columns.text.family import PLURAL_RELATIONS, Relative, read_age
from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.patterns import is_red_flag
from crc_core.intake.columns.text.syntax import (
    CONCERN,
    HARMLESS,
    TOPICS,
    Context,
    Kind,
    Polarity,
    Statement,
    Term,
    find_term,
)

MAX_RELATIVES = 12
MAX_FAMILY_DENIAL_TERMS = 10
"""How far before a diagnosis a denied family history makes it possibly the patient's."""
COLORECTAL_CANCER = "previous_colorectal_cancer"

_LINKS = frozenset({Kind.LINK, Kind.FILLER})
_CONDITION_KINDS = frozenset({Kind.SUBJECT, Kind.UNKNOWN})
_OWN_FINDING_CUES = frozenset({"dre", "examination", "imaging", "now"})
_AGE_KINDS = frozenset({Kind.FILLER, Kind.LINK, Kind.NUMBER, Kind.TIME, Kind.JOINER, Kind.UNIT, Kind.BOUND})
_CONNECTING_KINDS = frozenset({Kind.JOINER, Kind.VERB, Kind.NUMBER})
_FELT = (Kind.FILLER, "felt")
_AGE_INTERRUPTIONS = frozenset({Kind.SUBJECT, Kind.UNKNOWN, Kind.STATUS})
_INTERRUPTIONS = frozenset({"dash", "open", "plus", "space"})
_UNNAMED_QUALIFIERS = frozenset({Kind.PLAIN, Kind.NUMBER, Kind.TIME})
_NOTHING: frozenset[Kind] = frozenset()
_ARTICLES = frozenset({Kind.FILLER, Kind.SELF})


class Attribution:
    """Walks a sentence and tracks whom each statement is about."""

    def __init__(self, terms: list[Term], sentence: str, context: Context, lexicon: Lexicon) -> None:
        self._terms, self._sentence, self._context, self._lexicon = terms, sentence, context, lexicon
        self._relatives: list[Relative] = []
        self._unnamed: list[Statement] = []
        """Statements of colorectal cancer in the family that name no relative."""
        self._current: list[Relative] = []
        self._is_family = bool(context.family)
        self._family_clause = 0
        self._is_possessed = False
        self._is_past = False
        self._has_cause = False
        self._is_reporting = False
        self._is_interrupted = False
        self._has_witness = False
        """Whether a person may be speaking of the patient, as in "daughter says mum has lost weight"."""
        self._last_self_clause = max((term.clause for term in terms if term.kind is Kind.SELF), default=-1)
        self._names_patient = any(
            sentence[term.start : term.end].lower() in lexicon.groups["patient_words"] for term in terms
        )
        self._includes_patient = False
        """Whether the patient is listed with the person, as in "he and his brother"."""
        self._family_statement_count = 0
        self._is_age_expected = False
        self._pending: Statement | None = None

    def assign_statements(self) -> list[Relative]:
        """Dismisses other people's statements, and returns the people."""
        for index, term in enumerate(self._terms):
            if term.kind is Kind.PERSON:
                self._add_person(index)
            elif term.kind is Kind.FAMILY:
                self._is_family, self._family_clause = True, term.clause
            elif term.kind is Kind.YES:
                term.is_used |= bool(self._context.family)
            elif term.kind is Kind.SELF:
                self._apply_self(index)
            elif (
                term.kind is Kind.VERB
                or term.value in ("with", "cause", "onset")
                or (term.kind, term.value) == _FELT
            ):
                self._apply_verb(term)
            elif term.statement:
                self._attribute_statement(index, term.statement)
            elif self._current:
                self._apply_detail(index)
            elif term.value in _INTERRUPTIONS and self._terms[index - 1].kind is not Kind.FAMILY:
                self._family_clause = -1
        self._resolve_bare_relatives()
        return self._relatives

    def _resolve_bare_relatives(self) -> None:
        """A relative with no condition has the family's: "FHx bowel cancer, father", or the header's."""
        bare_relatives = [relative for relative in self._relatives if not relative.has_condition]
        is_colorectal = self._context.family == "colorectal"
        for statement in self._unnamed:
            statement.outcome, statement.predicate = "family_history", ""
            if bare_relatives and statement.polarity is Polarity.ASSERTED:
                statement.polarity, is_colorectal = Polarity.DISMISSED, True
            elif statement.polarity is Polarity.ASSERTED:
                self._qualify_unnamed(statement)
        for relative in bare_relatives:
            relative.is_affected = is_colorectal and not relative.is_denied

    def _qualify_unnamed(self, statement: Statement) -> None:
        """An unnamed relative has the age that an upper bound gives ("FHx CRC <50"), or else is a concern."""
        for index, term in enumerate(self._terms):
            age = read_age(self._terms, index, self._sentence) if term.kind is Kind.NUMBER else None
            if age and age[1].startswith("<"):
                relative = Relative("first_degree_relative", "", 1, term.clause, is_affected=True, ages=[age])
                self._relatives.append(relative)
                return
        if not self._context.family or any(term.kind in _UNNAMED_QUALIFIERS for term in self._terms):
            statement.outcome += f"+{CONCERN}"

    def _add_person(self, index: int) -> None:
        terms, term = self._terms, self._terms[index]
        previous = find_term(terms, index, -1, _ARTICLES | {Kind.NUMBER}, limit=3)
        between = {other.value for other in terms[max(previous, 0) : index]}
        follows_person = previous >= 0 and terms[previous].kind is Kind.PERSON and bool(self._current)
        if follows_person and (between & {"possessive", "of"} or terms[previous].end == term.start):
            self._current[-1].relation = "other"
            return
        is_joined = previous >= 0 and terms[previous].kind is Kind.JOINER
        self._includes_patient = is_joined and previous > 0 and terms[previous - 1].kind is Kind.SELF
        is_with_companion = is_joined and self._has_witness and not self._current
        if (between & {"with", "by", "to"} or is_with_companion) and not self._is_family:
            self._current, self._has_witness = [], True
            return
        if self._current and not self._current[-1].has_condition and not is_joined and not self._is_family:
            self._has_witness = True
        name = self._sentence[term.start : term.end].lower()
        relative = Relative(term.value, name, self._count_people(index), term.clause)
        self._relatives.append(relative)
        is_listed = (
            bool(self._current) and not self._current[-1].has_condition and not self._current[-1].is_denied
        )
        is_shared = self._is_shared(index)
        if is_shared and self._current:
            relative.is_affected, relative.has_condition = self._current[-1].is_affected, True
        self._current = [*self._current[-MAX_RELATIVES:], relative] if is_listed else [relative]
        self._is_possessed = self._is_past = self._is_reporting = self._is_interrupted = False
        self._is_age_expected, self._has_cause = True, False
        self._attribute_pending(index)

    def _is_shared(self, index: int) -> bool:
        """Whether the person shares the condition before, as in "bowel cancer in father (55) and sister"."""
        if not self._current or not self._current[-1].has_condition:
            return False
        previous = find_term(self._terms, index, -1, _ARTICLES, limit=3)
        is_joined = previous >= 0 and (
            self._terms[previous].kind is Kind.JOINER or self._terms[previous].value == "comma"
        )
        return is_joined and self._is_bare_until_next_person(index)

    def _is_bare_until_next_person(self, index: int) -> bool:
        for term in self._terms[index + 1 : index + 10]:
            if term.kind in (Kind.PERSON, Kind.BREAK):
                break
            if term.kind not in _AGE_KINDS and term.value not in ("age", "diagnosed"):
                return False
        return True

    def _count_people(self, index: int) -> int:
        previous = self._terms[index - 1] if index else None
        if previous and previous.kind in (Kind.NUMBER, Kind.TIME) and previous.value in ("2", "3", "4", "5"):
            previous.is_used = True
            return int(previous.value)
        return 2 if self._terms[index].value in PLURAL_RELATIONS else 1

    def _attribute_pending(self, index: int) -> None:
        """Applies to "bowel cancer in father", where the person follows the condition."""
        statement, self._pending = self._pending, None
        previous = find_term(self._terms, index, -1, _LINKS | {Kind.SELF, Kind.NUMBER}, limit=5)
        if statement is None or previous != statement.last or not self._is_bare_until_next_person(index):
            return
        if self._unnamed and self._unnamed[-1] is statement:
            self._unnamed.pop()
        self._give_to_relatives(statement)

    def _apply_self(self, index: int) -> None:
        following = find_term(self._terms, index, 1, _NOTHING)
        if following >= 0 and self._terms[following].kind in (Kind.PERSON, Kind.FAMILY, Kind.NUMBER):
            return
        self._current, self._is_family = [], False

    def _apply_verb(self, term: Term) -> None:
        self._has_cause |= term.value == "cause" and not self._sentence[term.start].isascii()
        if term.value in ("report", "belief"):
            self._is_reporting = True
            self._has_witness |= bool(self._current)
        elif term.value in ("observed", "felt"):
            self._has_witness |= bool(self._current) and self._last_self_clause <= term.clause
        else:
            self._is_past = not self._is_possessed and self._sentence[term.start : term.end].lower() == "had"
            self._is_possessed = True

    def _apply_detail(self, index: int) -> None:
        term, relative = self._terms[index], self._current[-1]
        if term.kind in _AGE_INTERRUPTIONS and not term.is_used and term.value != "age":
            self._is_age_expected = False
        if term.kind is Kind.NUMBER or term.value.endswith(" duration"):
            self._read_age(index)
        elif term.kind is Kind.NO:
            relative.is_denied = term.is_used = True
        elif (term.value in _INTERRUPTIONS and relative.has_condition) or term.kind is Kind.STATUS:
            self._is_interrupted = True
        elif term.value in TOPICS or (term.kind in _CONDITION_KINDS and not term.is_used):
            for member in self._current:
                member.has_condition |= term.value not in ("age", "colon")

    def _read_age(self, index: int) -> None:
        term, relative = self._terms[index], self._current[-1]
        if self._is_age_expected and term.clause <= relative.clause + 1:
            age = read_age(self._terms, index, self._sentence)
            relative.ages += [age] if age else []
            term.is_used |= age is not None

    def _attribute_statement(self, index: int, statement: Statement) -> None:
        is_hereditary = self._is_hereditary(statement)
        self._is_age_expected = _is_colorectal_cancer(statement)
        clause = self._terms[index].clause
        self._pending = statement if is_hereditary and not self._current else None
        if self._current and not self._is_reporting:
            if self._current[-1].clause == clause and not self._is_interrupted:
                self._attribute_to_person(statement, is_hereditary)
            else:
                self._attribute_later_clause(statement, is_hereditary)
        elif self._is_family and not self._current:
            self._attribute_to_family(statement, is_hereditary, clause)

    def _is_hereditary(self, statement: Statement) -> bool:
        """Whether this is a disease that family histories list, and not the report of an examination."""
        if statement.predicate not in ("cancer", "tumour"):
            return statement.outcome in self._lexicon.groups["hereditary"]
        nearby = self._terms[max(statement.first - 5, 0) : statement.last + 3]
        return not any(term.value in ("dre", "imaging") for term in nearby)

    def _attribute_to_person(self, statement: Statement, is_hereditary: bool) -> None:
        relative = self._current[-1]
        previous = self._terms[statement.first - 1]
        is_adjacent = previous.end == self._terms[statement.first].start and previous.kind is not Kind.LINK
        is_owned = (self._is_possessed or self._is_family or is_adjacent) and not relative.has_condition
        is_listed = not relative.has_condition or self._is_continuation(statement)
        if statement.outcome == HARMLESS and statement.predicate in ("normal", "negative"):
            relative.has_condition = True
        elif self._includes_patient and statement.outcome != HARMLESS:
            statement.polarity = Polarity.UNCERTAIN
        elif (is_hereditary and is_listed) or (is_owned and not self._may_be_patient(statement)):
            self._give_to_relatives(statement)
        elif statement.outcome == HARMLESS:
            relative.has_condition = True
        elif statement.polarity is Polarity.ASSERTED:
            statement.polarity = Polarity.UNCERTAIN

    def _may_be_patient(self, statement: Statement) -> bool:
        """Whether the person may be a witness, or the patient in a carer's words: "Mum has lost weight"."""
        if self._has_witness:
            return True
        name, groups = self._current[-1].name, self._lexicon.groups
        is_cared_for = name in groups["carer_words"] or (
            name in groups["dependant_words"] and not self._is_past
        )
        is_distinct = self._is_family or self._names_patient or not is_cared_for
        return not is_distinct and is_red_flag(statement, self._lexicon)

    def _is_continuation(self, statement: Statement) -> bool:
        """Whether a word joins the statement to an earlier condition: "diabetes and bowel cancer".

        Outside a family history, the "Crohn's" of "sister has gallstones and Crohn's" may be the patient's.
        """
        is_counted = _is_colorectal_cancer(statement) and self._current[-1].is_first_degree
        preceding = self._terms[max(statement.first - 3, 0) : statement.first]
        if not self._is_family and not is_counted:
            # The one condition explains the other: "bloody diarrhoea with Crohn's", "因消瘦查出肿瘤".
            return bool(preceding) and (preceding[-1].value == "with" or self._has_cause)
        if any(term.kind is Kind.PAST or term.value == "history" for term in preceding):
            return False
        return any(
            term.kind in _CONNECTING_KINDS or term.value in ("with", "cause", "of", "from")
            for term in preceding
        )

    def _attribute_later_clause(self, statement: Statement, is_hereditary: bool) -> None:
        """After a comma, a finding with no sign of being the patient's may be either person's."""
        is_family = bool(self._context.family) or (self._is_family and statement.predicate == "cancer")
        if is_hereditary and is_family and not self._current[-1].has_condition:
            self._give_to_relatives(statement)
        elif (
            statement.polarity is Polarity.ASSERTED
            and statement.outcome != "fobt"
            and statement.number is None
        ):
            nearby = self._terms[max(statement.first - 3, 0) : statement.last + 4]
            is_own = any(term.kind is Kind.TIME or term.value in _OWN_FINDING_CUES for term in nearby)
            if is_hereditary or not is_own:
                statement.polarity = Polarity.UNCERTAIN

    def _attribute_to_family(self, statement: Statement, is_hereditary: bool, clause: int) -> None:
        is_in_scope = clause == self._family_clause or bool(self._context.family)
        self._family_statement_count += 1
        preceding = self._terms[max(statement.first - MAX_FAMILY_DENIAL_TERMS, 0) : statement.first]
        follows_denial = any(term.kind in (Kind.NEGATION, Kind.NO) for term in preceding)
        if (self._family_statement_count > 1 or follows_denial) and not self._context.family:
            is_in_scope = is_in_scope and (not is_hereditary or statement.polarity is Polarity.DENIED)
        if not is_hereditary:
            if is_in_scope and statement.outcome != HARMLESS:
                statement.polarity = Polarity.UNCERTAIN
        elif not is_in_scope and statement.polarity is not Polarity.DENIED:
            statement.polarity = Polarity.UNCERTAIN
        elif _is_colorectal_cancer(statement):
            self._unnamed.append(statement)
        elif statement.polarity is not Polarity.DENIED and _may_be_inherited(statement):
            statement.outcome = CONCERN
        else:
            statement.polarity = Polarity.DISMISSED

    def _give_to_relatives(self, statement: Statement) -> None:
        is_asserted = statement.polarity is Polarity.ASSERTED
        for relative in self._current:
            relative.has_condition = True
            if is_asserted and _is_colorectal_cancer(statement):
                relative.is_affected = True
                # An age before the condition may be the present age: "father, 82, had bowel cancer".
                relative.ages = [(age, bound or "<=") for age, bound in relative.ages]
        is_doubtful = statement.polarity is Polarity.UNCERTAIN and _is_colorectal_cancer(statement)
        is_open = is_doubtful or (statement.polarity is not Polarity.DENIED and _may_be_inherited(statement))
        if is_open and any(relative.is_first_degree for relative in self._current):
            statement.outcome, statement.polarity = CONCERN, Polarity.ASSERTED
        else:
            statement.polarity = Polarity.DISMISSED


def _is_colorectal_cancer(statement: Statement) -> bool:
    if statement.predicate in ("cancer", "tumour"):
        return statement.subject in ("colon", "rectum")
    return statement.outcome == COLORECTAL_CANCER


def _may_be_inherited(statement: Statement) -> bool:
    """Whether a relative's condition may raise the risk: a syndrome, or a cancer of no named organ."""
    if statement.predicate in ("cancer", "tumour"):
        return statement.subject in ("", "abdomen")
    return statement.outcome in ("lynch_syndrome", "polyposis")
