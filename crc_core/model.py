"""A model that gives patients a risk: the reference one, one trained here, or one from a file."""

import hashlib
import os
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crc_core import model_file
from crc_core.assessment import Assessment, Scoring
from crc_core.card import ModelCard
from crc_core.catalog import ALGORITHMS
from crc_core.clinical import reference
from crc_core.clinical.bands import report_decisive_items
from crc_core.clinical.guidelines import NICE_FIT_CUTOFF, REFERRAL_THRESHOLD
from crc_core.clinical.settings import Setting, fraction, resolve_setting
from crc_core.cohort import Cohort
from crc_core.equation import Equation, logit
from crc_core.inputs import AGE_MARGIN, Inputs
from crc_core.intake import conform, derive_records, read_cohort
from crc_core.notes import InputError, Note, Progress, Question
from crc_core.observations import DEFAULT_VALID_MONTHS, Timing
from crc_core.predictor import Predictor
from crc_core.protocols import DEFAULT_PROTOCOL, describe, labelled_patients
from crc_core.vocabulary import VARIABLES, VOICE

if TYPE_CHECKING:
    from crc_core.evaluation import Evaluation

REFERENCE = "reference"
# In log-odds: far above rounding in another library version, far below anything a patient would notice.
_PROBE_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class TrainingFolds:
    """For each training row, by fingerprint, the predictor that never saw it. This is never saved."""

    fold_of: pd.Series
    predictors: tuple[Predictor, ...]


@dataclass(frozen=True, eq=False)
class Model:
    """`summary` is its row of `crc compare`, and `threshold` the risk that found 90 % of training cases.

    `training_hash` is one digest of the whole training table, which tells nothing about any patient.
    """

    card: ModelCard
    inputs: Inputs = field(repr=False)
    predictor: Predictor = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    threshold: float | None = None
    setting: str | None = None
    keeps_rows: bool = False
    training_hash: str = field(default="", repr=False)
    folds: TrainingFolds | None = field(default=None, repr=False)

    def setting_for(self, setting: str | float | None) -> Setting:
        """The given setting, or else the stored one."""
        chosen = self.setting if setting is None else setting
        return resolve_setting(chosen, self.predictor.equation.prevalence, self.card.is_cancer)

    def assess(
        self,
        patients: Any,
        setting: str | float | None = None,
        *,
        threshold: str | float = REFERRAL_THRESHOLD,
        fit_cutoff: float = NICE_FIT_CUTOFF,
        as_of: str | date | None = None,
        valid_months: int | None = None,
        **reading: Any,
    ) -> Assessment:
        """Assess a `Cohort`, or any file or files that `read_cohort` reads with the arguments in `reading`.

        `threshold` is the risk to refer at, and `fit_cutoff` a screening programme's own, in µg/g. `as_of`
        is the day to triage for, and a result is current for `valid_months` before it. The day is today,
        except that a `Cohort` read with `as_of` or with an outcome keeps its index dates.
        """
        if isinstance(patients, Cohort):
            as_read, cohort = patients, _derive_for_triage(patients, as_of, valid_months)
        else:
            months = DEFAULT_VALID_MONTHS if valid_months is None else valid_months
            as_read = cohort = read_cohort(patients, as_of=as_of or "today", valid_months=months, **reading)
        if not 0 < fit_cutoff < np.inf:
            raise InputError(f"The FIT cut-off must be a number of µg/g above 0, not {fit_cutoff}.")
        values = conform(cohort, self.inputs.variables)
        chosen = self.setting_for(setting)
        predictors, route = [self.predictor], np.zeros(len(cohort), dtype=int)
        notes = [Note("model", "warning", self.card.caution)] if self.card.caution else []
        if self.folds is not None or self.training_hash:
            # Training patients are known by the records that they were trained on.
            own_values = values if as_read is cohort else conform(as_read, self.inputs.variables)
            fingerprints = _fingerprints(as_read, own_values)
        if self.folds is not None:
            predictors += self.folds.predictors
            route = self.folds.fold_of.reindex(fingerprints, fill_value=0).to_numpy()
        elif self.training_hash and self.training_hash == _digest(fingerprints):
            text = "These are the patients that the model was trained on, so their risks flatter it."
            notes.append(Note("training-data", "warning", text))
        corrected = tuple(predictor.at_prevalence(chosen.prevalence) for predictor in predictors)
        scoring = Scoring(self.card, self.inputs, corrected, chosen, fit_cutoff)
        scored, flags = scoring.run(cohort, values, route)
        if absent := [self.inputs.variables[name].label for name in values.columns[values.isna().all()]]:
            more = f" and {len(absent) - 8} more" if len(absent) > 8 else ""
            text = f"The model uses {', '.join(absent[:8])}{more}, for which no patient has a current value."
            notes.append(Note("absent-inputs", "warning", text))
        if self.card.gives_bands:
            notes.append(report_decisive_items(cohort))
        limit = fraction(threshold, "threshold")
        return Assessment(cohort, scoring, values, route, scored, flags, limit, tuple(notes))

    def to_bytes(self, *, allow_patient_rows: bool = False) -> bytes:
        """The content of a model file."""
        check_saveable(self.keeps_rows, allow_patient_rows)
        probes = self.inputs.probes()
        content = {name: value for name, value in vars(self).items() if name != "folds"}
        numbers = probes.select_dtypes(float)
        content["probes"] = {
            "numbers": numbers.to_numpy(),
            "categories": {name: probes[name].tolist() for name in probes if name not in numbers},
            "logits": self.predictor.logits(probes),
        }
        return model_file.pack(content)

    def save(self, path: str | os.PathLike[str], *, allow_patient_rows: bool = False) -> None:
        model_file.write_atomically(path, self.to_bytes(allow_patient_rows=allow_patient_rows))


def _derive_for_triage(cohort: Cohort, as_of: str | date | None, valid_months: int | None) -> Cohort:
    own = cohort.timing
    day = as_of or own.as_of or (None if cohort.outcome else "today")
    timing = Timing.parse(day, own.valid_months if valid_months is None else valid_months, own.exam_day)
    return cohort if timing == own else derive_records(cohort, timing)


def load_model(source: str | os.PathLike[str] | bytes) -> Model:
    """The reference model, or a saved one once its made-up probe patients get the risks they got before."""
    if source == REFERENCE:
        return _reference_model()
    content = model_file.unpack(source)
    try:
        probes = content.pop("probes")
        model = Model(**content)
        names, categories = list(model.inputs.variables), probes["categories"]
        numbers = pd.DataFrame(probes["numbers"], columns=[name for name in names if name not in categories])
        table = pd.concat([numbers, pd.DataFrame(categories)], axis=1)[names]
        model.inputs.check(table)
        model.setting_for(model.setting or "cohort")
        # The reference model gives a probe with a gap no risk, now as then.
        logits = model.predictor.logits(table)
        unchanged = np.allclose(logits, probes["logits"], rtol=0, atol=_PROBE_TOLERANCE, equal_nan=True)
    except Exception as error:
        raise InputError(model_file.DAMAGED) from error
    if not unchanged or np.isnan(logits).all():
        raise InputError(
            "The model file no longer gives the risks that it gave when it was saved. Train again."
        )
    return model


def train(
    evaluation: "Evaluation",  # noqa: UP037 (or inspect.signature would look the name up)
    algorithm: str | None = None,
    *,
    setting: str | float | None = None,
    on_progress: Progress | None = None,
) -> Model:
    """Fit an evaluated algorithm (by default the first) on all labelled rows, exactly as it was evaluated."""
    from crc_core.evaluation import evaluate, used_variables

    cohort, study = evaluation.cohort, evaluation.study
    key = algorithm or evaluation.algorithms[0]
    if key in evaluation.failures:
        raise InputError(evaluation.failures[key])
    if key not in evaluation.folds or key not in ALGORITHMS:
        raise InputError(f'"{key}" is not among the evaluated algorithms. Pass it to `evaluate` first.')
    check_trainable(cohort, setting)
    assert cohort.outcome is not None
    rows = labelled_patients(cohort).index.to_numpy()
    classifier = study.fit(key, cohort, rows)
    folds = evaluation.folds[key]
    if folds[0].classifier is None or sum(len(fold.risks) for fold in folds) != len(rows):
        settings: dict[str, Any] = vars(study) | {"protocol": DEFAULT_PROTOCOL}
        folds = evaluate(cohort, key, **settings, on_progress=on_progress).folds[key]
    variables = used_variables(cohort, [classifier, *(fold.classifier for fold in folds)])
    values = conform(cohort, variables)
    inputs = Inputs.learn(
        values.iloc[rows], variables, classifier.fill_values_, classifier.categories_, classifier.scores
    )

    fingerprints = _fingerprints(cohort, values)
    fold_of = pd.concat(
        [pd.Series(n, fingerprints[fold.split.test]) for n, fold in enumerate(folds, start=1)]
    )
    predictors = tuple(Predictor(f.classifier, f.classifier.equation_) for f in folds if f.classifier)

    summary = evaluation.summary().set_index("algorithm", drop=False).loc[key].to_dict()
    return Model(
        _card(evaluation, key, summary),
        inputs,
        Predictor(classifier, classifier.equation_),
        summary,
        classifier.threshold_,
        None if setting is None else str(setting),
        ALGORITHMS[key].keeps_rows,
        _digest(fingerprints),
        TrainingFolds(fold_of[~fold_of.index.duplicated()], predictors),
    )


def evaluate_and_train(cohort: Cohort, algorithm: str, on_progress: Progress | None = None) -> Model:
    """Both steps as one call, for running in the background."""
    from crc_core.evaluation import evaluate

    return train(evaluate(cohort, algorithm, on_progress=on_progress))


def check_trainable(cohort: Cohort, setting: str | float | None = None) -> None:
    """Ask now what `train` would ask after the slow part. FIT's values never show their unit."""
    labelled_patients(cohort)
    assert cohort.outcome is not None
    fit = cohort.column_for("fit")
    if fit is not None and fit.role == "feature" and fit.question is not None:
        raise fit.question
    if setting is not None:
        resolve_setting(setting, 0.5, cohort.outcome.is_cancer)


def check_saveable(keeps_rows: bool, allow_patient_rows: bool = False) -> None:
    if keeps_rows and not allow_patient_rows:
        raise Question(
            "This algorithm's model holds training patients' results, though not their ids, so its file is "
            "patient data. Save it all the same?",
            "allow_patient_rows",
            "--allow-patient-rows",
        )


def _card(evaluation: Evaluation, key: str, summary: dict[str, Any]) -> ModelCard:
    cohort = evaluation.cohort
    cases, controls = summary["tp"] + summary["fn"], summary["fp"] + summary["tn"]
    validation = (
        f"AUC {summary['auc']:.2f} (95 % interval {summary['auc_low']:.2f} to {summary['auc_high']:.2f}) on "
        f"{cases + controls:,} held-out patients of its own cohort, {cases:,} of them cases. "
        f"{describe(evaluation.study.protocol)}. No external validation."
    )
    name = ALGORITHMS[key].label + (
        ", trained on synthetic data" if cohort.synthetic else ", locally trained"
    )
    return card_for(cohort, name, validation)


def card_for(cohort: Cohort, name: str = "", validation: str = "") -> ModelCard:
    """The card of any model that learns from this cohort's features and outcome."""
    assert cohort.outcome is not None
    return ModelCard(
        name,
        cohort.outcome.label,
        validation,
        cohort.outcome.is_cancer,
        any(variable.group in ("endoscopy", "diagnosis") for variable in cohort.variables.values()),
        cohort.synthetic,
        any(c.variable.layer == VOICE and c.role != "left-out" for c in cohort.columns),
    )


def _reference_model() -> Model:
    fit = reference.shipped_fit()
    equation = Equation(
        np.array(fit["coefficients"]), np.array(fit["covariance"]), fit["cases"] / fit["patients"]
    )
    youngest, oldest = fit["ages"]
    # Explanations start from the FIT at which a 60-year-old has the setting's average risk.
    average_fit = np.exp((logit(equation.prevalence) - equation.coefficients[0]) / equation.coefficients[1])
    inputs = Inputs(
        {name: VARIABLES[name] for name in ("fit", "age")},
        typical={"fit": float(average_fit), "age": reference.CENTRE_AGE},
        categories={},
        weights=np.array([0.5, 0.5]),
        low=np.array([0.0, youngest]),
        high=np.array([reference.FIT_LIMITS[1], oldest]),
        floor=np.array([0.0, youngest - AGE_MARGIN]),
        ceiling=np.array([np.inf, oldest + AGE_MARGIN]),
    )
    auc, low, high = fit["auc"]
    validation = (
        f"AUC {auc:.2f} (95 % interval {low:.2f} to {high:.2f}) in cross-validation on {fit['patients']} "
        f"people (Baxter et al. 2016), and {fit['auc_other_site']:.2f} at a hospital left out. "
        "No external validation."
    )
    card = ModelCard("Reference model (FIT and age)", "colorectal cancer", validation)
    summary = {"algorithm": REFERENCE, "auc": auc, "auc_low": low, "auc_high": high}
    return Model(card, inputs, Predictor(reference.ReferenceTerms(), equation), summary)


def _fingerprints(cohort: Cohort, values: pd.DataFrame) -> np.ndarray:
    """A number for each row's id and inputs."""
    ids = pd.util.hash_pandas_object(cohort.patient_ids, index=False).to_numpy()
    return ids ^ pd.util.hash_pandas_object(values, index=False).to_numpy()


def _digest(fingerprints: np.ndarray) -> str:
    return hashlib.sha256(np.sort(fingerprints).tobytes()).hexdigest()
