"""Raises the flags of `flags.toml`: those of NICE and other guidelines, and CRC Risk's own safety net."""

import tomllib
from dataclasses import dataclass
from importlib import resources
from typing import Literal

import numpy as np
import pandas as pd

from crc_core.clinical.findings import SYMPTOMS, Findings
from crc_core.clinical.settings import Setting
from crc_core.cohort import Cohort

REFERRAL_THRESHOLD = 0.03


@dataclass(frozen=True)
class Flag:
    """`flags.toml` explains each field."""

    label: str
    band: Literal["refer", "borderline", ""]
    next_step: str
    source: str
    today: bool = False
    limit: float = np.nan
    min_age: float = np.nan


def _load_flags() -> dict[str, Flag]:
    data = tomllib.loads(resources.files(__package__).joinpath("flags.toml").read_text(encoding="utf-8"))
    return {
        key: Flag(**facts | {"source": data["sources"][facts["source"]]})
        for key, facts in data["flags"].items()
    }


FLAGS = _load_flags()
NICE_FIT_CUTOFF = float(FLAGS["fit_positive"].limit)
# Each of these flags is raised by the finding of the same name.
_RECORDED = (
    *("obstruction", "rectal_mass", "anal_mass", "suspicious_imaging"),
    *("abdominal_mass", "rectal_bleeding", "weight_loss", "previous_colorectal_cancer"),
)
_HEMATOCRIT_PER_HEMOGLOBIN = 0.3
_HIGH_RISK = ("lynch_syndrome", "polyposis", "inflammatory_bowel_disease", "previous_polyps")
# Without the unit or codes of one of these, nearly every patient would need a decision.
_ASKED_AT_ONCE = ("fit", "hemoglobin", "anaemia", "iron_deficiency_anaemia", "fobt", *SYMPTOMS)


def raise_flags(cohort: Cohort, setting: Setting, fit_cutoff: float = NICE_FIT_CUTOFF) -> pd.DataFrame:
    """A column of true and false for each key of `FLAGS`. Items left out of models still count here.

    `fit_cutoff` is a screening programme's own. For people with symptoms it is never above NICE's.
    """
    for column in cohort.columns:
        if column.question and column.meaning in _ASKED_AT_ONCE and not column.is_excluded:
            raise column.question
    found = Findings(cohort)
    is_symptomatic = found.any_symptom() | bool(setting.symptomatic)
    flags = {name: found.has(name) for name in _RECORDED}
    flags |= _flag_stool_tests(
        found, np.minimum(np.where(is_symptomatic, NICE_FIT_CUTOFF, np.inf), fit_cutoff)
    )
    flags |= _flag_haemoglobin(found)
    flags |= _flag_iron(found, flags["anaemia"])
    flags |= {
        "low_mcv": found.has_current("mcv", lambda facts: facts["low"] < FLAGS["low_mcv"].limit),
        "high_platelets": found.has_current(
            "platelets", lambda facts: facts["high"] > FLAGS["high_platelets"].limit
        ),
        "high_cea": found.has_current("cea", lambda facts: facts["high"] > FLAGS["high_cea"].limit),
        "high_risk_history": np.any([found.has(name) for name in _HIGH_RISK], axis=0),
        "family_risk": found.has_any("relatives_affected", lambda facts: facts["high"] >= 2)
        | found.has_any("relative_age_at_diagnosis", lambda facts: facts["low"] < FLAGS["family_risk"].limit),
        "offer_fit": _needs_fit(found, flags["anaemia"]) & ~found.has_stool_test(),
    }
    return pd.DataFrame({key: flags[key] for key in FLAGS})


def _flag_stool_tests(found: Findings, cutoffs: np.ndarray) -> dict[str, np.ndarray]:
    def reaches_cutoff(facts: pd.DataFrame, end: str) -> pd.Series:
        return facts[end] >= cutoffs[facts["patient"]]

    def is_unfollowed(facts: pd.DataFrame) -> pd.Series:
        return ~facts["is_current"] & ~facts["is_followed_up"]

    is_raised = found.has_current("fit", lambda facts: reaches_cutoff(facts, "low"))
    is_positive = found.has("fobt")
    was_positive = found.has_any("fit", lambda facts: is_unfollowed(facts) & reaches_cutoff(facts, "low"))
    was_positive |= found.has_any("fobt", lambda facts: is_unfollowed(facts) & (facts["high"] == 1))
    return {
        "fit_positive": is_raised,
        "fit_undetermined": found.has_current("fit", lambda facts: reaches_cutoff(facts, "high"))
        & ~is_raised,
        "fobt_positive": is_positive,
        "fobt_trace": found.has_current("fobt", lambda facts: facts["high"] == 1) & ~is_positive,
        "earlier_positive_stool_test": was_positive,
    }


def _flag_haemoglobin(found: Findings) -> dict[str, np.ndarray]:
    def is_low(facts: pd.DataFrame) -> pd.Series:
        return facts["high"] < facts["lower_limit"]

    is_anaemic = (
        found.has_current("hemoglobin", is_low) | found.has("anaemia") | found.has("iron_deficiency_anaemia")
    )
    may_be_anaemic = found.has_current(
        "hemoglobin", lambda facts: facts["low"] < facts["possible_lower_limit"]
    )
    # The haematocrit is about 0.3 % for each g/L, and speaks only where there is no haemoglobin.
    estimate = found.number("hematocrit") / _HEMATOCRIT_PER_HEMOGLOBIN
    is_unmeasured = ~found.has_current("hemoglobin", lambda facts: facts["high"] > 0)
    may_be_anaemic |= is_unmeasured & (estimate < np.where(found.is_sex("female"), 120, 130))
    was_anaemic = found.has_any(
        "hemoglobin", lambda facts: facts["is_latest"] & ~facts["is_current"] & is_low(facts)
    )
    fall = FLAGS["hemoglobin_fall"].limit
    return {
        "severe_anaemia": found.has_current(
            "hemoglobin", lambda facts: facts["high"] < FLAGS["severe_anaemia"].limit
        ),
        "anaemia": is_anaemic,
        "possible_anaemia": may_be_anaemic & ~is_anaemic,
        "earlier_anaemia": was_anaemic & ~is_anaemic,
        "hemoglobin_fall": found.has_current(
            "hemoglobin", lambda facts: (facts["peak"] - facts["high"]).round(6) >= fall
        ),
    }


def _flag_iron(found: Findings, is_anaemic: np.ndarray) -> dict[str, np.ndarray]:
    """A patient of unknown sex or age may be one to whom these apply, and so is taken as one."""
    rule = FLAGS["iron_deficiency_anaemia"]
    is_young_woman = found.is_sex("female") & (found.number("age") < rule.min_age)
    is_deficient = found.has("iron_deficiency")
    is_depleted = found.has_current("ferritin", lambda facts: facts["low"] < FLAGS["iron_deficiency"].limit)
    has_both = _has_iron_deficiency_anaemia(found, is_anaemic) & ~is_young_woman
    return {
        "iron_deficiency_anaemia": has_both,
        "iron_deficiency": (is_deficient | is_depleted) & ~is_young_woman & ~has_both,
    }


def _has_iron_deficiency_anaemia(found: Findings, is_anaemic: np.ndarray) -> np.ndarray:
    limit = FLAGS["iron_deficiency_anaemia"].limit
    is_deficient = found.has("iron_deficiency") | found.has_current(
        "ferritin", lambda facts: facts["high"] < limit
    )
    return found.has("iron_deficiency_anaemia") | (is_anaemic & is_deficient)


def _needs_fit(found: Findings, is_anaemic: np.ndarray) -> np.ndarray:
    """NG12's list of those who should be offered a FIT."""
    age = found.number("age")
    bleeding, pain, loss = (found.has(name) for name in ("rectal_bleeding", "abdominal_pain", "weight_loss"))
    return (
        found.has("abdominal_mass")
        | found.has("bowel_habit_change")
        | _has_iron_deficiency_anaemia(found, is_anaemic)
        | (is_anaemic & (age >= 60))
        | (loss & pain & (age >= 40))
        | (bleeding & (pain | loss))
        | ((bleeding | pain | loss) & (age >= 50))
    )
