"""Each patient's band and next step. "Under threshold" is the last branch, reached only with nothing open."""

from collections.abc import Collection
from enum import StrEnum

import numpy as np
import pandas as pd

from crc_core.clinical.findings import Findings
from crc_core.clinical.guidelines import FLAGS
from crc_core.clinical.settings import Setting
from crc_core.cohort import Cohort
from crc_core.notes import Note
from crc_core.observations import TEXT, Doubt
from crc_core.vocabulary import DECISIVE, STOOL_TESTS, VARIABLES


class Band(StrEnum):
    """Most urgent first."""

    REFER = "refer"
    NEEDS_DECISION = "needs-decision"
    BORDERLINE = "borderline"
    UNDER_THRESHOLD = "under-threshold"


_DOUBT_STEPS = {
    Doubt.IDENTITY: "Confirm who this patient is, and which results are theirs.",
    Doubt.CELL: "Check the quoted cell against its source, then decide.",
    Doubt.TEXT: "Read the quoted text, then decide.",
    Doubt.REJECTED: "Chase or repeat the test that has no result.",
    Doubt.STALE: "Repeat the FIT: there is no current result.",
    Doubt.MISSING: "Offer a FIT: there is no result.",
}
_NO_FIGURE_STEP = "Decide on clinical grounds, or supply what the model needs."
_BAND_STEPS = {
    Band.REFER: "Refer for colonoscopy: the risk is at or above the threshold.",
    Band.BORDERLINE: "Review, and consider a repeat FIT or referral: the risk is too close to call.",
    Band.UNDER_THRESHOLD: "No referral on these results. Review if symptoms persist or change.",
}
_MISSING_TEST = "There is no current stool test for a patient with symptoms."
_COVERAGE = {
    "stool test": STOOL_TESTS,
    **{VARIABLES[name].label: (name,) for name in ("hemoglobin", "ferritin", "mcv", "platelets", "cea")},
    **{
        VARIABLES[name].label: (name,)
        for name in ("rectal_bleeding", "rectal_mass", "anal_mass", "abdominal_mass", "weight_loss")
    },
}


def list_open_matters(cohort: Cohort, setting: Setting, model_inputs: Collection[str]) -> pd.DataFrame:
    """The rows of `Cohort.unresolved` that could change a band, and one for each missing stool test."""
    unresolved, found = cohort.unresolved, Findings(cohort)
    matters = unresolved[unresolved["variable"].isin({TEXT, *DECISIVE, *model_inputs})]
    lacks_test = (found.any_symptom() | bool(setting.symptomatic)) & ~found.has_stool_test()
    lacks_test[matters["patient"][matters["variable"].isin(STOOL_TESTS)]] = False
    missing = pd.DataFrame(
        {
            "patient": np.flatnonzero(lacks_test),
            "variable": "fit",
            "kind": Doubt.MISSING.value,
            "text": _MISSING_TEST,
        }
    )
    return pd.concat([matters, missing], ignore_index=True).sort_values("patient", kind="stable")


def decide_bands(
    risks: pd.DataFrame, flags: pd.DataFrame, matters: pd.DataFrame, threshold: float
) -> np.ndarray:
    """Each patient's position in `Band`. `risks` has `risk`, `risk_high` and `least_risk`."""

    def has_flag(band: Band) -> np.ndarray:
        return flags[[key for key, flag in FLAGS.items() if flag.band == band]].to_numpy().any(axis=1)

    is_open = risks["risk"].isna().to_numpy(copy=True)
    is_open[matters["patient"]] = True
    conditions = [
        has_flag(Band.REFER) | (risks["least_risk"] >= threshold).to_numpy(),
        is_open,
        has_flag(Band.BORDERLINE) | (risks["risk_high"] >= threshold).to_numpy(),
    ]
    return np.select(conditions, range(len(conditions)), len(conditions))


def choose_next_steps(bands: np.ndarray, flags: pd.DataFrame, matters: pd.DataFrame) -> pd.Series:
    """One action for each patient. `bands` are positions in `Band`."""
    is_in = {band: bands == position for position, band in enumerate(Band)}
    steps = [(flags[key].to_numpy(), flag.next_step) for key, flag in FLAGS.items() if flag.today]
    for kind, step in _DOUBT_STEPS.items():
        has_doubt = np.isin(np.arange(len(bands)), matters["patient"][matters["kind"] == kind])
        steps.append((is_in[Band.NEEDS_DECISION] & has_doubt, step))
    steps += [
        (flags[key].to_numpy() & is_in[Band(flag.band)], flag.next_step)
        for key, flag in FLAGS.items()
        if flag.band
    ]
    # With no figure, a finding's own step says more than the advice to use judgement.
    steps += [
        (flags[key].to_numpy() & is_in[Band.NEEDS_DECISION], flag.next_step) for key, flag in FLAGS.items()
    ]
    steps += [
        (is_in[Band.NEEDS_DECISION], _NO_FIGURE_STEP),
        *((is_in[band], step) for band, step in _BAND_STEPS.items()),
    ]
    conditions, texts = zip(*steps, strict=True)
    return pd.Series(pd.array(texts, dtype="str").take(np.argmax(conditions, axis=0)))


def report_decisive_items(cohort: Cohort) -> Note:
    """Which of the main items that the rules read are in the files, and which are not."""
    present = {name for name, facts in cohort.history.items() if len(facts)}
    present |= {name for name in DECISIVE if name in cohort.values and cohort.values[name].notna().any()}
    present |= {column.meaning for column in cohort.columns if column.question and column.meaning}
    labels = {
        label if label.isupper() else label.lower(): bool(present & set(names))
        for label, names in _COVERAGE.items()
    }
    found, lacking = (
        ", ".join(label for label in labels if labels[label] == state) for state in (True, False)
    )
    text = f"Decisive items found: {found or 'none'}."
    if lacking:
        text += f" Not recorded for anyone, so they raise no flag: {lacking}."
    return Note("decisive-items", "info" if labels["stool test"] else "warning", text)
