"""Maps inflected and misspelled English words to the lexicon's words."""

from collections import defaultdict
from functools import cached_property

MIN_STEM_LENGTH = 4
MIN_KEY_TYPO_LENGTH = 5
MIN_TYPO_LENGTH = 7
MAX_WORD_LENGTH = 30
_SUFFIXES = (
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ing", ""),
    ("ing", "e"),
    ("ly", ""),
)


def is_one_edit_apart(first: str, second: str) -> bool:
    """Whether one insertion, deletion, substitution or transposition turns `first` into `second`.

    >>> is_one_edit_apart("palpabel", "palpable"), is_one_edit_apart("rectal", "renal")
    (True, False)
    """
    if len(first) > len(second):
        first, second = second, first
    if len(second) - len(first) > 1:
        return False
    index = 0
    while index < len(first) and first[index] == second[index]:
        index += 1
    if len(first) < len(second):
        return first[index:] == second[index + 1 :]
    is_swapped = first[index : index + 2] == second[index : index + 2][::-1]
    return first[index + 1 :] == second[index + 1 :] or (
        is_swapped and first[index + 2 :] == second[index + 2 :]
    )


class SpellingIndex:
    """Corrects a word to a key word if it can, and otherwise to the only long noun one edit away."""

    def __init__(
        self,
        words: frozenset[str],
        nouns: list[str],
        key_words: list[str],
        real_words: list[str],
        corrections: dict[str, str],
    ) -> None:
        self._words = words
        self._nouns = nouns
        self._key_words = key_words
        self._real_words = frozenset(real_words)
        self._corrections = corrections

    def correct_word(self, word: str) -> str:
        """The lexicon's spelling of `word`, or `word` itself if there is none."""
        if word in self._corrections:
            return self._corrections[word]
        if word in self._real_words or len(word) > MAX_WORD_LENGTH:
            return word
        if word.startswith("non") and len(word) > MIN_TYPO_LENGTH and word[3:] in self._words:
            return f"non {word[3:]}"
        corrected = self.find_stem(word) or self._find_key_word(word) or self._find_long_word(word)
        return corrected or self._split_compound(word) or word

    def find_stem(self, word: str) -> str:
        """The lexicon's word that `word` inflects, or "" if there is none."""
        for suffix, ending in _SUFFIXES:
            if word.endswith(suffix):
                stem = word.removesuffix(suffix) + ending
                if len(stem) >= MIN_STEM_LENGTH and stem in self._words:
                    return stem
        return ""

    def _find_key_word(self, word: str) -> str:
        if len(word) < MIN_KEY_TYPO_LENGTH:
            return ""
        return next(
            (key for key in self._key_words if key[0] == word[0] and is_one_edit_apart(word, key)), ""
        )

    def _split_compound(self, word: str) -> str:
        """The two words of "rectalbleeding", or "" unless `word` is a noun followed by a key word."""
        for key in self._key_words:
            if word.endswith(key) and word.removesuffix(key) in self._nouns:
                return f"{word.removesuffix(key)} {key}"
        return ""

    def _find_long_word(self, word: str) -> str:
        if len(word) < MIN_TYPO_LENGTH:
            return ""
        candidates = self._long_words.get(word[:2], ())
        matches = [candidate for candidate in candidates if is_one_edit_apart(word, candidate)]
        return matches[0] if len(matches) == 1 else ""

    @cached_property
    def _long_words(self) -> dict[str, list[str]]:
        by_prefix = defaultdict(list)
        for word in self._nouns:
            if len(word) > MIN_TYPO_LENGTH:
                by_prefix[word[:2]].append(word)
        return dict(by_prefix)
