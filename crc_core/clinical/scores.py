"""Published point scores for people without symptoms. Their rates are of advanced neoplasia, not cancer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crc_core.clinical.findings import Findings
from crc_core.clinical.settings import Setting
from crc_core.cohort import Cohort


@dataclass(frozen=True)
class Score:
    """`rates` gives the share with advanced neoplasia at each number of points, from 0."""

    label: str
    population: str
    citation: str
    points: Callable[[Findings], np.ndarray]
    rates: tuple[float, ...]


def _male(found: Findings) -> np.ndarray:
    return np.select([found.is_sex("male"), found.is_sex("female")], [1.0, 0.0], np.nan)


def _age_points(found: Findings, youngest: int, oldest: float, points: dict[int, int]) -> np.ndarray:
    age = np.floor(found.number("age"))
    steps = np.array([0, *points.values()])[np.digitize(age, list(points))]
    return np.where((age >= youngest) & (age <= oldest), steps, np.nan)


def _has_relative(found: Findings) -> np.ndarray:
    return np.fmax(found.number("family_history"), np.minimum(found.number("relatives_affected"), 1))


def _apcs(found: Findings) -> np.ndarray:
    smoked = np.fmax(found.number("smoker"), np.sign(found.number("pack_years")))
    return _age_points(found, 18, np.inf, {50: 2, 70: 3}) + _male(found) + 2 * _has_relative(found) + smoked


def _kaminski(found: Findings) -> np.ndarray:
    male, packs, bmi = _male(found), found.number("pack_years"), found.number("bmi")
    relatives, their_age = found.number("relatives_affected"), found.number("relative_age_at_diagnosis")
    family = np.select(
        [
            (relatives >= 2) | (their_age < 60),
            (relatives == 1) & (their_age >= 60),
            _has_relative(found) == 0,
        ],
        [2, 1, 0],
        np.nan,
    )
    smoking = np.select([packs >= 10, (packs < 10) | (found.number("smoker") == 0)], [1, 0], np.nan)
    obesity = np.select([(male == 1) | (bmi < 30), bmi >= 30], [0, 1], np.nan)
    return _age_points(found, 40, 66, {50: 1, 55: 2, 60: 3}) + 2 * male + family + smoking + obesity


SCORES = {
    "apcs": Score(
        "APCS", "Asian adults", "Yeoh et al., Gut 2011", _apcs, (0.013, 0.013, 0.032, 0.032, *[0.052] * 4)
    ),
    "kaminski": Score(
        "Kaminski",
        "Polish adults aged 40 to 66",
        "Kaminski et al., Gut 2014",
        _kaminski,
        (0.013, 0.042, 0.046, 0.061, 0.077, 0.113, 0.137, 0.191, 0.191),
    ),
}


def published_scores(cohort: Cohort, setting: Setting) -> pd.DataFrame:
    """Points for each of `SCORES`; none where an input is missing, or the age or symptoms do not fit."""
    found = Findings(cohort)
    unfit = found.any_symptom() | bool(setting.symptomatic)
    points = {key: np.where(unfit, np.nan, score.points(found)) for key, score in SCORES.items()}
    return pd.DataFrame(points).astype("Int64")
