"""Splits text into sentences, and a sentence into the lexicon's terms."""

import re
from collections.abc import Iterator
from functools import cache

from crc_core.intake.columns.text.lexicon import Lexicon
from crc_core.intake.columns.text.syntax import Kind, Term

MAX_CLAUSE_TERMS = 60
"""A longer clause is split, which keeps quotes short and the time linear."""

_ABBREVIATIONS = (
    "dr",
    "mr",
    "mrs",
    "ms",
    "st",
    "wt",
    "abd",
    "abdo",
    "rect",
    "approx",
    "occ",
    "pt",
    "vs",
    "h",
)
_SENTENCE_END = (
    r"[;；。!！|•]|(?<![:：?？\r])\r?\n|\r(?!\n)|\.(?:(?!\d)|(?<=[^\d\s]\.))"
    + "".join(rf"(?<!(?<![\w/'])(?:{word})\.)" for word in _ABBREVIATIONS)
    + r"(?<!\.[a-z]\.)(?!(?<=\b[a-z]\.)[a-z]\b)"
)
_TOKEN = r"""(?!\s)(?:
    (?P<unit>(?:ug|mcg|micrograms?|ng|mg|gm?|[mnup]mol|pg|[mki]{0,2}u)\ ?(?:hb\ ?)?
            /\ ?(?:[md]?l|g|mol)(?![a-z])
        |(?:[x×*]\ ?)?10[\^*e]?(?:[39⁹³]|12)\ ?/\ ?u?l(?![a-z]))
    |(?P<code>[a-z]\d\d\.\d{1,4}(?![\d.]))
    |(?P<word>[a-zß-öø-ÿ]+(?:'t(?![a-z]))?)
    |(?P<legend>\d\ ?=\ ?(?:yes|no|[是否有无])(?![a-z]))
    |(?P<date>\d{1,4}(?:[-/]\d{1,2}[-/]|\.\d{1,2}\.)\d{1,4}|\d{1,3}/\d{1,4}|\d{1,2}:\d\d(?!\d)
        |\d{1,3}(?:st|nd|rd|th)\b)
    |(?P<number>\d+(?:\.\d+|,\d{1,3}(?![\d/]))?)
    |(?P<sign>[\[【]\ ?[x✓✔√]?\ ?[\]】]|\(\ ?(?:\+/?-|[-±]|\d?\+{1,4}|[✓✔√])?\ ?\)
        |\+/?-(?!ve)|\++(?!ve\b)|[?±°])
    |(?P<other>[+-]ve\b|[<>]=|-{1,3}>|'s(?![a-z])|(?<=\bno)-|(?<=\bnil)-|(?<![a-z])-|-(?![a-z])|[^_\-"'“”*#.])
)"""
_TOKEN_FLAGS = re.VERBOSE | re.ASCII
_CAMEL_CASE_PART = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_KINDS_BY_GROUP = {
    "unit": Kind.UNIT,
    "legend": Kind.FILLER,
    "date": Kind.TIME,
    "number": Kind.NUMBER,
    "sign": Kind.SIGN,
}
_FIXED_ENTRIES = {
    ",": (Kind.BREAK, "comma"),
    "+ve": (Kind.PREDICATE, "positive"),
    "-ve": (Kind.PREDICATE, "negative"),
}
_ATTACHED_KINDS = frozenset({Kind.NUMBER, Kind.SIGN, Kind.LINK, Kind.BREAK, Kind.UNIT, Kind.BOUND})
_ARROW = (Kind.FILLER, "to")

type Token = tuple[str, str, int, int]
"""The pattern's group name, the folded text, and the start and end offsets."""


@cache
def _compile_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern, flags)


def split_sentences(text: str) -> list[str]:
    """
    >>> split_sentences("Hb 9.4. No wt. loss; FIT 4")
    ['Hb 9.4', 'No wt. loss', 'FIT 4']
    """
    parts = _compile_pattern(_SENTENCE_END, re.IGNORECASE).split(text)
    return [sentence for sentence in map(str.strip, parts) if sentence]


def read_terms(sentence: str, lexicon: Lexicon, is_coded: bool = False) -> list[Term]:
    """The terms of `sentence`, by longest match. An unknown term's value is "?" and its text."""
    tokens = list(_read_tokens(sentence, lexicon, is_coded))
    texts = [token[1] for token in tokens]
    terms: list[Term] = []
    index = 0
    while index < len(tokens):
        length, entry = _match_phrase(texts, index, lexicon)
        kind, value = entry or _classify_token(tokens[index], lexicon)
        if terms and _is_chinese_separator(sentence, terms[-1].end, kind):
            terms.append(Term(Kind.LINK, "space", terms[-1].end, terms[-1].end))
        terms.append(Term(kind, value, tokens[index][2], tokens[index + length - 1][3]))
        index += length
    return terms


def _is_chinese_separator(sentence: str, offset: int, next_kind: Kind) -> bool:
    """Whether a space follows a Chinese word. It separates as a dash does in English."""
    is_spaced = "\u4e00" <= sentence[offset - 1] <= "\u9fff" and sentence[offset : offset + 1].isspace()
    return is_spaced and next_kind not in _ATTACHED_KINDS


def number_clauses(terms: list[Term]) -> list[list[Term]]:
    """Sets each term's clause number, and returns the clauses. A break opens its clause."""
    clauses: list[list[Term]] = [[]]
    for term in terms:
        if clauses[-1] and (term.kind is Kind.BREAK or len(clauses[-1]) >= MAX_CLAUSE_TERMS):
            clauses.append([])
        term.clause = len(clauses) - 1
        clauses[-1].append(term)
    return clauses


def _read_tokens(sentence: str, lexicon: Lexicon, is_coded: bool) -> Iterator[Token]:
    folded = sentence.lower() if sentence.isascii() else sentence.translate(lexicon.character_table)
    pattern = _TOKEN.replace(r"\d\d\.\d{1,4}", r"\d\d(?:\.?\d{1,4})?") if is_coded else _TOKEN
    for match in _compile_pattern(pattern, _TOKEN_FLAGS).finditer(folded):
        group, text = match.lastgroup or "", match[0]
        start, end = match.span()
        if group == "word" and text not in lexicon.words:
            yield from _correct_word(text, sentence[start:end], start, lexicon)
        elif not text.isspace():
            yield group, text, start, end


def _correct_word(word: str, original: str, start: int, lexicon: Lexicon) -> Iterator[Token]:
    """Tokens for a word that the lexicon lacks: the parts of a camelCase name, or its correct spelling."""
    if original.isascii() and not (original[1:].islower() or original.isupper()):
        parts = list(_compile_pattern(_CAMEL_CASE_PART).finditer(original))
        if any(len(part[0]) > 2 and part[0].lower() in lexicon.words for part in parts):
            for part in parts:
                yield "word", part[0].lower(), start + part.start(), start + part.end()
            return
    for corrected in lexicon.spelling.correct_word(word).split():
        yield "word", corrected, start, start + len(word)


def _match_phrase(texts: list[str], index: int, lexicon: Lexicon) -> tuple[int, tuple[Kind, str] | None]:
    if index + 1 < len(texts):
        max_length = lexicon.max_lengths.get(f"{texts[index]} {texts[index + 1]}")
        if max_length:
            for length in range(min(max_length, len(texts) - index), 1, -1):
                if entry := lexicon.entries.get(" ".join(texts[index : index + length])):
                    return length, entry
    return 1, lexicon.entries.get(texts[index])


def _classify_token(token: Token, lexicon: Lexicon) -> tuple[Kind, str]:
    group, text, _, _ = token
    if group == "code":
        return _look_up_code(text.replace(".", "").upper(), lexicon)
    if group in _KINDS_BY_GROUP:
        return _KINDS_BY_GROUP[group], text
    if group == "word" and (entry := lexicon.entries.get(lexicon.spelling.find_stem(text))):
        return entry
    if text.endswith("->"):
        return _ARROW
    return _FIXED_ENTRIES.get(text, (Kind.UNKNOWN, f"?{text}"))


def _look_up_code(code: str, lexicon: Lexicon) -> tuple[Kind, str]:
    for length in range(len(code), 0, -1):
        if outcome := lexicon.codes.get(code[:length]):
            return Kind.FINDING, outcome
    return Kind.UNKNOWN, code
