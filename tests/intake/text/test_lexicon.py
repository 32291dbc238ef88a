"""Checks of the clinical language's data files."""

from crc_core.intake.columns.text.lexicon import TERM_FILES, load_lexicon, read_data_file, split_terms
from crc_core.intake.columns.text.syntax import CONCERN, HARMLESS, UNKNOWN, Kind
from crc_core.intake.columns.text.tokens import read_terms
from tests.intake.text.scoring import COMMON_SYMPTOMS, REFERRING_ITEMS

OUTCOMES = {
    *(CONCERN, HARMLESS, UNKNOWN, *COMMON_SYMPTOMS, *REFERRING_ITEMS),
    *("rectal_bleeding", "abdominal_mass", "weight_loss", "anaemia", "iron_deficiency", "previous_polyps"),
    *("previous_colorectal_cancer", "inflammatory_bowel_disease", "lynch_syndrome", "polyposis"),
}


def collect_values(kind: Kind) -> set[str]:
    return {value for entry_kind, value in load_lexicon().entries.values() if entry_kind is kind}


def test_no_term_has_two_meanings() -> None:
    meanings: dict[str, set[tuple[str, str]]] = {}
    for name in TERM_FILES:
        for kind, tables in read_data_file(name).items():
            for value, table in tables.items():
                for key in split_terms(table.get("en", "")) + split_terms(table.get("zh", "")):
                    meanings.setdefault(key, set()).add((kind, table.get("value", value)))
    assert {key: values for key, values in meanings.items() if len(values) > 1} == {}


def test_every_term_is_read_as_one_term() -> None:
    lexicon = load_lexicon()
    unreachable = [
        key
        for key, entry in lexicon.entries.items()
        if [
            (term.kind, term.value)
            for term in read_terms(key if key.isascii() else key.replace(" ", ""), lexicon)
        ]
        != [entry]
    ]
    assert unreachable == []


def test_every_finding_has_a_source() -> None:
    assert all(table["source"] for table in read_data_file("findings")["finding"].values())


def test_every_outcome_is_an_item() -> None:
    lexicon = load_lexicon()
    outcomes = {outcome for table in lexicon.combinations.values() for outcome in table.values() if outcome}
    outcomes |= collect_values(Kind.FINDING) | set(lexicon.codes.values())
    assert {part for outcome in outcomes for part in outcome.split("+")} <= OUTCOMES


def test_every_predicate_has_rules_for_known_subjects() -> None:
    lexicon = load_lexicon()
    assert collect_values(Kind.SUBJECT) <= set(lexicon.parents)
    for predicate in collect_values(Kind.PREDICATE):
        assert set(lexicon.combinations[predicate]) - set(lexicon.parents) - {
            "watched",
            "benign",
            "finding",
        } == {"alone"}
