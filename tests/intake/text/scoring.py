"""Scores the reader on labelled phrases.

The files in ``phrases/`` are model-written and model-labelled. A phrase is labelled ``refer`` (it states a
referring finding), ``flagged`` (any other red flag) or ``clear``.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

from crc_core.intake.columns.text import Mention, TextReading

PHRASE_DIRECTORY = Path(__file__).parent / "phrases"
REFERRING_ITEMS = frozenset(
    {"rectal_mass", "anal_mass", "fobt", "iron_deficiency_anaemia", "suspicious_imaging", "obstruction"}
)
COMMON_SYMPTOMS = frozenset({"abdominal_pain", "bowel_habit_change", "diarrhoea", "constipation", "fatigue"})
NORMAL_RANGES = {
    "hemoglobin": (120, 180),
    "ferritin": (30, 1000),
    "mcv": (80, 110),
    "platelets": (100, 400),
    "cea": (0, 10),
    "fit": (0, 9.99),
}


@dataclass(frozen=True)
class Phrase:
    text: str
    label: str


def read_phrases(path: Path) -> list[Phrase]:
    with path.open(encoding="utf-8", newline="") as file:
        return [Phrase(row["text"], row["label"]) for row in csv.DictReader(file)]


def is_red_flag(mention: Mention) -> bool:
    if mention.item not in NORMAL_RANGES:
        return mention.value != 0 and mention.item not in COMMON_SYMPTOMS
    if mention.item == "fit" and mention.bound == "<":
        return mention.value > 10
    is_in_g_dl = mention.item == "hemoglobin" and mention.value < 25
    lower, upper = NORMAL_RANGES[mention.item]
    return not lower <= mention.value * (10 if is_in_g_dl else 1) <= upper


def is_clear(reading: TextReading) -> bool:
    return not (reading.concerns or reading.unknown or any(map(is_red_flag, reading.mentions)))


def is_referred(reading: TextReading) -> bool:
    return any(
        is_red_flag(mention) and (mention.item in REFERRING_ITEMS or mention.item == "fit")
        for mention in reading.mentions
    )
