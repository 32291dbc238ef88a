"""Loads the clinical language from ``data/*.toml`` on first use."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from crc_core.intake.columns.text.spelling import SpellingIndex
from crc_core.intake.columns.text.syntax import Kind

DATA_DIRECTORY = Path(__file__).parent / "data"
TERM_FILES = ("harmless_en", "harmless_zh", "grammar", "people", "subjects", "predicates", "findings")

_TERM_TOKEN = re.compile(r"[a-z]+(?:'t)?|'s|\d+(?:st|nd|rd|th)?|[<>]=|[^\s'-]")
_NOUN_KINDS = frozenset({Kind.SUBJECT, Kind.FINDING, Kind.INDIRECT_FINDING, Kind.PREDICATE})
_US_SPELLINGS = (
    ("aem", "em"),
    ("aec", "ec"),
    ("aen", "en"),
    ("rhoe", "rhe"),
    ("oesoph", "esoph"),
    ("oedem", "edem"),
    ("coel", "cel"),
    ("tumour", "tumor"),
    ("colour", "color"),
)


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, tuple[Kind, str]]
    """Each term's kind and value, by its tokens joined with spaces."""
    max_lengths: dict[str, int]
    """The token count of the longest term that starts with these two tokens."""
    words: frozenset[str]
    spelling: SpellingIndex
    character_table: dict[int, int]
    """Folds case, full-width forms and traditional characters without changing a text's length."""
    combinations: dict[str, dict[str, str]]
    """The outcome by predicate and subject."""
    parents: dict[str, str]
    groups: dict[str, frozenset[str]]
    codes: dict[str, str]


def read_data_file(name: str) -> dict[str, Any]:
    import tomllib

    return tomllib.loads((DATA_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8"))


def split_terms(block: str) -> list[str]:
    """The lookup keys of a comma-separated list of terms, with the US spelling of each British one."""
    terms = block.replace("\n", ",").split(",")
    if block.isascii():
        for british, american in _US_SPELLINGS:
            block = block.replace(british, american)
        terms = list(dict.fromkeys(terms + block.replace("\n", ",").split(",")))
    return [_make_key(term) for term in map(str.strip, terms) if term]


def _make_key(term: str) -> str:
    if term.isascii():
        if term.replace(" ", "").isalpha():
            return term
    elif min(term) >= "\u4e00":
        return " ".join(term)
    return " ".join(_TERM_TOKEN.findall(term)) or term


def _read_entries() -> dict[str, tuple[Kind, str]]:
    entries: dict[str, tuple[Kind, str]] = {}
    for name in TERM_FILES:
        for kind, tables in read_data_file(name).items():
            for value, table in tables.items():
                entry = (Kind(kind), table.get("value", value))
                for language in ("en", "zh"):
                    entries.update(dict.fromkeys(split_terms(table.get(language, "")), entry))
    return entries


def _index_phrases(entries: dict[str, tuple[Kind, str]]) -> dict[str, int]:
    max_lengths: dict[str, int] = {}
    for key in entries:
        if " " in key:
            tokens = key.split(" ")
            pair = f"{tokens[0]} {tokens[1]}"
            if max_lengths.get(pair, 0) < len(tokens):
                max_lengths[pair] = len(tokens)
    return max_lengths


def _build_character_table(pairs: str) -> dict[int, int]:
    table = {ord(pair[0]): ord(pair[1]) for pair in pairs.split()}
    table |= {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    table |= {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
    return {source: table.get(target, target) for source, target in table.items()}


@cache
def load_lexicon() -> Lexicon:
    entries = _read_entries()
    rules, spelling = read_data_file("rules"), read_data_file("spelling")
    words = frozenset(" ".join(entries).split())
    return Lexicon(
        entries=entries,
        max_lengths=_index_phrases(entries),
        words=words,
        spelling=SpellingIndex(
            words,
            nouns=[key for key, (kind, _) in entries.items() if kind in _NOUN_KINDS and " " not in key],
            key_words=split_terms(spelling["key_words"]),
            real_words=split_terms(spelling["real_words"]),
            corrections=spelling["corrections"],
        ),
        character_table=_build_character_table(spelling["character_pairs"]),
        combinations=rules["combinations"],
        parents=rules["parents"],
        groups={name: frozenset(members) for name, members in rules["groups"].items()},
        codes=rules["icd10"],
    )
