"""The reader's targets on the labelled phrases."""

from pathlib import Path

import pytest

from crc_core.intake.columns.text import TextReader, read_text
from tests.intake.text.scoring import PHRASE_DIRECTORY, is_clear, is_referred, read_phrases

pytestmark = pytest.mark.parametrize(
    "path", sorted(PHRASE_DIRECTORY.glob("*.csv")), ids=lambda path: path.stem
)

MIN_REFERRED_FRACTION = 0.9
MIN_CLEAR_FRACTION = 0.85


def read_texts(path: Path, *labels: str) -> list[str]:
    return [phrase.text for phrase in read_phrases(path) if phrase.label in labels]


def test_no_red_flag_is_clear(path: Path) -> None:
    assert [text for text in read_texts(path, "refer", "flagged") if is_clear(read_text(text))] == []


def test_no_benign_phrase_is_referred(path: Path) -> None:
    assert [text for text in read_texts(path, "clear") if is_referred(read_text(text))] == []


def test_most_referring_phrases_are_referred(path: Path) -> None:
    texts = read_texts(path, "refer")
    assert sum(is_referred(read_text(text)) for text in texts) >= MIN_REFERRED_FRACTION * len(texts)


def test_most_benign_phrases_are_clear(path: Path) -> None:
    texts = read_texts(path, "clear")
    assert sum(is_clear(read_text(text)) for text in texts) >= MIN_CLEAR_FRACTION * len(texts)


def test_cached_readings_equal_uncached_readings(path: Path) -> None:
    reader = TextReader()
    for text in read_texts(path, "refer", "flagged", "clear") * 2:
        for header in ("", "DRE", "Family history"):
            assert reader.read(text, header) == read_text(text, header)


def test_quotes_are_in_the_original_spelling(path: Path) -> None:
    for text in read_texts(path, "refer", "flagged", "clear"):
        reading = read_text(text)
        quotes = [*(mention.quote for mention in reading.mentions), *reading.concerns, *reading.unknown]
        assert all(quote and quote in text for quote in quotes), text
