"""The voice layer: the mean measures of each speaker's recordings, and their spectrogram."""

import os
import re
from collections import defaultdict

import numpy as np
import pandas as pd

from crc_core import spectrograms
from crc_core.cohort import Cohort, Column
from crc_core.intake.formatting import quote_list, truncate_text
from crc_core.intake.modalities.acoustics import MEASURES, measure
from crc_core.intake.modalities.layer import Layer
from crc_core.intake.modalities.recordings import ENDINGS, Recordings, open_recordings
from crc_core.intake.normalization import make_name_key
from crc_core.notes import InputError
from crc_core.observations import ObservationSeries
from crc_core.vocabulary import VOICE, Variable

WORD_MEASURES = {
    "words_per_minute": ("Words a minute", "1/min"),
    "vocabulary": ("Distinct share of words", "%"),
    "word_length": ("Word length", "letters"),
}
SPECTROGRAM = Variable(f"{VOICE}:spectrogram", "Recording", VOICE, "recording", layer=VOICE)
_TRANSCRIPT = re.compile(r"transcri|^(spoken)?text$|^sentence$|^utterance$|转写|转录")
# Chinese has no spaces, so each of its characters counts as a word.
_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+(?:['’][^\W_]+)*")
_WORDS_AT_ONCE = 50


def voice_layer(source: str | os.PathLike[str] | bytes, cohort: Cohort) -> Layer:
    with open_recordings(source) as recordings:
        naming, series = _find_naming_column(recordings, cohort)
        notes = [(f'The recordings are named by the column "{naming.header}".', False)]
        analysed: dict[str, tuple[dict[str, float], float, np.ndarray]] = {}
        path_of: dict[int, str] = {}
        for row, name in enumerate(_list_texts(series)):
            try:
                path = _only(recordings.find(name), name)
                if path not in analysed:
                    sound = recordings.sound(path)
                    analysed[path] = (*measure(sound), spectrograms.windows(sound))
                path_of[row] = path
            except InputError as error:
                recording = f'the recording "{truncate_text(name)}"' if name else "the recording"
                notes.append((f"In row {series.rows[row]}, {recording} {error}.", True))
    if not path_of:
        raise InputError(f"No recording can be used. {notes[1][0]}")
    _check_speakers(path_of, series)
    if cohort.outcome and not any(column.role == "id" and column is not naming for column in cohort.columns):
        text = (
            "Each recording counts as a speaker of its own. If anyone has several, the results will flatter: "
            "name the speakers' column with --column HEADER=patient_id."
        )
        notes.append((text, True))

    measures, table = dict(MEASURES), {row: analysed[path][0] for row, path in path_of.items()}
    used, same_file = [naming], (column for column in cohort.columns if column.source == naming.source)
    if transcript := next((c for c in same_file if _TRANSCRIPT.search(make_name_key(c.header))), None):
        texts = _list_texts(_get_series(cohort, transcript))
        table = {
            row: table[row] | word_measures(texts[row], analysed[path][1]) for row, path in path_of.items()
        }
        measures |= WORD_MEASURES
        used.append(transcript)
    by_row = pd.DataFrame.from_dict(table, "index", float)
    by_speaker = by_row.groupby(series.patients[by_row.index]).mean()
    values = by_speaker.reindex(cohort.values.index, columns=[*measures])
    values = values.add_prefix(f"{VOICE}:")

    speakers: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for row, path in path_of.items():
        speakers[series.patients[row]][path] = analysed[path][2]
    pooled = {
        speaker: spectrograms.encode(spectrograms.spread_over(np.concatenate([own[p] for p in sorted(own)])))
        for speaker, own in speakers.items()
    }
    values[SPECTROGRAM.name] = pd.Series(pooled, dtype=object).reindex(values.index).astype("category")
    variables = [
        Variable(f"{VOICE}:{name}", f"{label} (voice)", VOICE, unit=unit, layer=VOICE)
        for name, (label, unit) in measures.items()
    ]
    return Layer([*variables, SPECTROGRAM], values, notes, tuple(column.header for column in used))


def word_measures(text: str, seconds: float) -> dict[str, float]:
    """Vocabulary is averaged over every run of 50 words, or longer texts would seem poorer.

    >>> word_measures("The cat didn't see it, the dog did.", seconds=4)
    {'words_per_minute': 120.0, 'vocabulary': 87.5, 'word_length': 3.25}
    """
    words = _WORD.findall(text.casefold())
    if not words:
        return {}
    run = min(len(words), _WORDS_AT_ONCE)
    distinct = [len(set(words[start : start + run])) for start in range(len(words) - run + 1)]
    return {
        "words_per_minute": 60 * len(words) / seconds,
        "vocabulary": 100 * float(np.mean(distinct)) / run,
        "word_length": sum(map(len, words)) / len(words),
    }


def _get_series(cohort: Cohort, column: Column) -> ObservationSeries:
    assert cohort.observations is not None
    return next(cohort.observations.select_column(column.key))


def _list_texts(series: ObservationSeries) -> list[str]:
    cells = np.asarray(series.values, dtype=object)
    return [cell if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:.15g}" for cell in cells]


def _find_naming_column(recordings: Recordings, cohort: Cohort) -> tuple[Column, ObservationSeries]:
    """The column that names most files. One that gives their endings beats one of bare ids."""

    def rank(column: Column) -> tuple[bool, int]:
        found = [name for name in set(_list_texts(_get_series(cohort, column))) if recordings.find(name)]
        return any(name.lower().endswith(ENDINGS) for name in found), len(found)

    own = [
        c for c in cohort.columns if c.role != "outcome" and not c.variable.layer and c.kind != "birth_date"
    ]
    named = [column for column in own if column.variable.kind == "category" or column.role != "feature"]
    best = max(named, key=rank, default=None)
    if best is None or not rank(best)[1]:
        raise InputError(
            f"No column of the sheet names any of its recordings ({quote_list(recordings.files, limit=2)}). "
            "Add a column with each row's file name."
        )
    return best, _get_series(cohort, best)


def _only(paths: list[str], name: str) -> str:
    if len(paths) > 1:
        raise InputError(f"could be {quote_list(paths, limit=3)}")
    if not paths:
        raise InputError("is missing" if name else "is not named")
    return paths[0]


def _check_speakers(path_of: dict[int, str], series: ObservationSeries) -> None:
    """One recording under two ids could be learned from and tested on."""
    first: dict[str, int] = {}
    for row, path in path_of.items():
        other = first.setdefault(path, row)
        if series.patients[other] != series.patients[row]:
            raise InputError(
                f'Rows {series.rows[other]} and {series.rows[row]} name the recording "{path}" '
                "for different patients. Correct one of them."
            )
