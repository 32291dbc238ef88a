"""Does a model, or a column of anyone's predictions, hold on a local labelled cohort?"""

import time
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crc_core import metrics
from crc_core.clinical.guidelines import REFERRAL_THRESHOLD
from crc_core.clinical.settings import COHORT, fraction
from crc_core.cohort import Cohort
from crc_core.equation import expit, logit
from crc_core.model import Model
from crc_core.notes import InputError, Note
from crc_core.protocols import FEWEST_IN_A_CLASS, labelled_patients


@dataclass(frozen=True, eq=False)
class Validation:
    """`patients` has each patient's `outcome` and `risk`, which was worked out for `prevalence`."""

    name: str
    patients: pd.DataFrame = field(repr=False)
    threshold: float
    seconds: float
    notes: tuple[Note, ...]
    model: Model | None = field(default=None, repr=False)
    prevalence: float | None = None
    synthetic: bool = False

    def summary(self) -> pd.DataFrame:
        """What `crc validate` prints."""
        outcomes, risks = self.patients["outcome"], self.patients["risk"]
        row = {"algorithm": self.name, "seconds": self.seconds}
        row |= metrics.summarise(outcomes, risks, self.threshold)
        calibration = {
            "oe_ratio": metrics.observed_over_expected(outcomes, risks),
            "calibration_slope": metrics.calibration_slope(outcomes, risks),
        }
        row |= metrics.as_columns(calibration)
        return pd.DataFrame([row])[list(dict.fromkeys([*metrics.COLUMNS, *calibration, *row]))]

    def recalibrate(self, setting: str | float | None = None) -> Model:
        """The same ranking, with the intercept and slope refitted on these patients.

        The result stores only the `setting` given here, since this cohort too may be a case-control sample.
        """
        if self.model is None or self.prevalence is None:
            raise InputError("Only a model can be recalibrated, not a column of predictions.")
        if self.model.folds is not None and self.patients["held_out"].any():
            raise InputError("These patients trained the model. Recalibrate it on other patients.")
        outcomes, risks = self.patients["outcome"], self.patients["risk"]
        slope = metrics.calibration_slope(outcomes, risks)
        if np.isnan(slope.value):
            raise InputError(
                "Cases' and controls' risks do not overlap here, so recalibrating needs more patients."
            )
        if slope.low <= 0:
            raise InputError(
                "The model does not clearly tell cases from controls here, which recalibrating cannot mend. "
                "Train a model on this cohort instead."
            )
        before = self.model.predictor.at_prevalence(self.prevalence)
        equation = before.equation.recalibrated(logit(risks), outcomes)
        auc, card = metrics.auc(outcomes, risks), self.model.card
        validation = (
            f"AUC {auc.value:.2f} (95 % interval {auc.low:.2f} to {auc.high:.2f}) on {len(risks):,} "
            f"patients of another cohort, {outcomes.sum():,} of them cases. Recalibrated on them; the new "
            "calibration has not been checked on others."
        )
        name = card.name.removesuffix(", recalibrated") + ", recalibrated"
        model = replace(
            self.model,
            card=replace(card, name=name, validation=validation, synthetic=card.synthetic or self.synthetic),
            predictor=replace(before, equation=equation),
            summary={**self.summary().iloc[0]},
            threshold=None,
            setting=None if setting is None else str(setting),
            folds=None,
        )
        model.setting_for(model.setting or COHORT)
        return model


def validate(
    cohort: Cohort,
    model: Model | None = None,
    *,
    risk_column: str | None = None,
    setting: str | float | None = None,
    threshold: str | float | None = None,
) -> Validation:
    """Check `model`, or the risks in `risk_column`, against the cohort's outcomes.

    A model with no setting, given or stored, is checked as trained. Unless `threshold` is given, a trained
    model flags at its own 90 % sensitivity threshold, and anything else at the 3 % referral threshold.
    """
    if (model is None) == (risk_column is None):
        raise InputError("Name either a model or a column of risks to check.")
    labelled = labelled_patients(cohort)
    start = time.perf_counter()
    notes: list[Note] = []
    cut, prevalence = REFERRAL_THRESHOLD, None
    if model is None:
        name, table = str(risk_column), pd.DataFrame({"risk": _risks_in(cohort, str(risk_column))})
    else:
        assessment = model.assess(cohort, (model.setting or COHORT) if setting is None else setting)
        name, table = str(model.summary["algorithm"]), assessment.table[["risk", "held_out"]]
        prevalence = assessment.setting.prevalence
        text = f"Setting: {assessment.setting}."
        notes += [*assessment.notes, Note("setting", "info", text)]
        if model.threshold is not None:
            cut = float(
                expit(logit(model.threshold) + logit(prevalence) - logit(model.predictor.equation.prevalence))
            )

    rows = labelled.join(table).dropna(subset="risk")
    patients = rows.groupby("patient").mean().assign(outcome=rows.groupby("patient")["outcome"].max())
    if lost := labelled["patient"].nunique() - len(patients):
        notes.append(Note("no-risk", "warning", f"Patients with no risk are left out of this check: {lost}."))
    if np.bincount(patients["outcome"], minlength=2).min() < FEWEST_IN_A_CLASS:
        causes = " ".join(note.text for note in notes if note.code == "absent-inputs")
        raise InputError(
            f"Fewer than {FEWEST_IN_A_CLASS} cases or controls have a risk to check. {causes}".strip()
        )
    share = patients["outcome"].mean()
    if prevalence is not None and abs(logit(share) - logit(prevalence)) > np.log(2):
        text = (
            f"{100 * share:.3g} % of these patients are cases, far from the setting's "
            f"{100 * prevalence:.3g} %. If they were chosen by outcome, give their own share as the setting."
        )
        notes.append(Note("prevalence", "warning", text))
    cut = cut if threshold is None else fraction(threshold, "threshold")
    seconds = time.perf_counter() - start
    return Validation(name, patients, cut, seconds, tuple(notes), model, prevalence, cohort.synthetic)


def _risks_in(cohort: Cohort, header: str) -> pd.Series:
    column = next((c for c in cohort.columns if header in (c.header, c.variable.name)), None)
    if column is None or column.variable.name not in cohort.values:
        raise InputError(f'There is no column "{header}" of risks in this file.')
    risks = cohort.values[column.variable.name]
    if risks.dtype != float:
        raise InputError(f'Column "{header}" does not hold numbers. Give risks as fractions or percentages.')
    if "%" in (column.variable.unit, column.unit) or "%" in column.header:
        risks = risks / 100
    if len(wrong := np.flatnonzero((risks < 0) | (risks > 1))):
        raise InputError(
            f'Column "{header}", row {cohort.sheet_rows[wrong[0]]}: a risk must lie between 0 and 1. '
            'If these are percentages, add "(%)" to the header.'
        )
    return risks
