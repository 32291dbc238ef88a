"""Properties that hold for any text."""

import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crc_core.intake.columns.text import TextReader, read_text
from crc_core.intake.columns.text import reader as reader_module
from crc_core.intake.columns.text.lexicon import load_lexicon
from tests.intake.text.scoring import PHRASE_DIRECTORY, is_clear, read_phrases

PHRASES = [phrase for path in sorted(PHRASE_DIRECTORY.glob("*.csv")) for phrase in read_phrases(path)]
BENIGN_TEXTS = st.sampled_from([phrase.text for phrase in PHRASES if phrase.label == "clear"])
RED_FLAG_TEXTS = st.sampled_from([phrase.text for phrase in PHRASES if phrase.label != "clear"])
SENTENCE_SEPARATORS = st.sampled_from([". ", "; ", "。", "；", " | ", "! "])
SEPARATORS = st.sampled_from(
    [". ", "; ", "\n", "。", ", ", "，", " - ", " / ", ": ", " + ", " (", " and ", " but ", " "]
)
# A bare finding can continue a list of denials, so each of these has a word that makes it a report.
RED_FLAG_CLAUSES = st.sampled_from(
    [
        "he has a rectal mass on DRE",
        "now with rectal bleeding for 3 weeks",
        "patient has lost 8 kg",
        "pt is anaemic",
        "her FIT is positive",
        "his Hb is 82",
        "患者便血3天",
        "本人体重下降5公斤",
    ]
)
HEADERS = st.sampled_from(["", "DRE", "CT", "Family history", "Rectal bleeding", "Diagnosis", "ECG", "Name"])
FRAGMENTS = st.one_of(
    st.sampled_from(sorted(load_lexicon().entries)),
    st.sampled_from(
        ["no", "father", "Hb", "FIT", "BMI", "mass", "kg", "1", "94", "9,4", "²", "٣", "9" * 400]
    ),
    st.sampled_from([*",.:?+-/()±°<☐☑\n", "[x]", "[ ]", "(-)", "(+)"]),
)


@settings(max_examples=300)
@given(st.one_of(st.text(), st.lists(FRAGMENTS, max_size=12).map(" ".join)), st.one_of(HEADERS, st.text()))
def test_any_text_is_read(text: str, header: str) -> None:
    assert all(math.isfinite(mention.value) for mention in read_text(text, header).mentions)


@settings(max_examples=500)
@given(BENIGN_TEXTS, SEPARATORS, RED_FLAG_CLAUSES)
def test_an_appended_red_flag_clause_is_never_clear(benign: str, separator: str, clause: str) -> None:
    assert not is_clear(read_text(benign + separator + clause))


@settings(max_examples=300)
@given(BENIGN_TEXTS, SENTENCE_SEPARATORS, RED_FLAG_TEXTS)
def test_a_red_flag_sentence_is_never_clear(benign: str, separator: str, red_flag: str) -> None:
    assert not is_clear(read_text(benign + separator + red_flag))
    assert not is_clear(read_text(red_flag + separator + benign))


@settings(max_examples=300)
@given(BENIGN_TEXTS, st.one_of(st.text("jqxz", min_size=4), st.text("кровь鱻龘", min_size=1)), st.data())
def test_an_unknown_word_is_never_clear(benign: str, word: str, data: st.DataObject) -> None:
    words = benign.split(" ")
    words.insert(data.draw(st.integers(0, len(words))), word)
    assert not is_clear(read_text(" ".join(words)))


def measure_seconds(text: str) -> float:
    start = time.process_time()
    read_text(text)
    return time.process_time() - start


@pytest.mark.parametrize(
    "unit", ["no pain, ", "rectal mass ", "FHx CRC father ", "Hb 94 ", "[x] ", "便血", "-", " "]
)
def test_time_is_linear_in_length(unit: str) -> None:
    short_seconds = min(measure_seconds(unit * 200) for _ in range(3))
    assert measure_seconds(unit * 3200) < 16 * 4 * short_seconds + 0.05


def test_the_cache_is_bounded(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(reader_module, "MAX_CACHE_ENTRIES", 10)
    reader = TextReader()
    for number in range(50):
        reader.read(f"Hb {number}", f"Note {number}")
    assert len(reader._sentences) <= 10
    assert len(reader._contexts) <= 10
