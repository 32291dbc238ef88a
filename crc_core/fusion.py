"""Training on layers: a model for each, whose evidence adds up.

Each layer's model learns only from the patients who have that layer, and is calibrated on them. What it
adds is the log of a likelihood ratio, so a patient who lacks the layer gets exactly zero from it. No model
sees who has a layer, and a wide layer of noise cannot bury a narrow one with signal.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from crc_core.catalog import ALGORITHMS
from crc_core.equation import Equation, expit, logit
from crc_core.estimators.calibration import calibrate, sensitive_threshold
from crc_core.estimators.folds import patient_codes, patient_folds, patient_weights, splits
from crc_core.estimators.screening import separation, strongest
from crc_core.notes import InputError
from crc_core.training import RiskClassifier
from crc_core.vocabulary import Variable

# A layer with more usable columns than this is cut down to those that differ most by outcome.
WIDE = 1000
FEWEST_IN_A_CLASS = 5
# In standard errors.
_CLEAR_OF_CHANCE = 3.0
_SHEET_OPTIONS = ("derived-inputs", "out-of-range")


@dataclass(frozen=True, eq=False)
class Member:
    """One layer's model. `layer` is empty for the sheet's own columns."""

    layer: str
    columns: list[str]
    learner: Any
    equation: Equation

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        return self.equation.logits(scores) - logit(self.equation.prevalence)


@dataclass(frozen=True, eq=False)
class Fusion:
    """It answers like a fitted `RiskClassifier`, and picks its columns from a table by name."""

    members: tuple[Member, ...]
    equation_: Equation
    threshold_: float
    history_: dict[str, np.ndarray] | None

    @classmethod
    def fit(
        cls,
        template: RiskClassifier,
        table: pd.DataFrame,
        y: np.ndarray,
        groups: np.ndarray,
        variables: Mapping[str, Variable],
    ) -> Self:
        """`template` gives the algorithm and its settings. `variables` follows the columns of `table`."""
        patients = patient_codes(groups, len(y))
        layers = np.array([variable.layer for variable in variables.values()])
        members, evidence = [], []
        for layer in dict.fromkeys(layers.tolist()):
            part = table.iloc[:, layers == layer]
            has = _has_values(part)
            if min(len(np.unique(patients[has & (y == outcome)])) for outcome in (0, 1)) < FEWEST_IN_A_CLASS:
                continue
            if fitted := _fit_member(template, layer, part, has, y[has], patients[has], variables):
                member, held_out = fitted
                members.append(member)
                evidence.append(np.zeros(len(y)))
                evidence[-1][has] = member.evidence(held_out)
        if not members:
            raise InputError(
                f"No layer has values that vary, from {FEWEST_IN_A_CLASS} cases and as many controls."
            )
        scores, weights = np.sum(evidence, axis=0), patient_weights(patients)
        equation = calibrate(scores, y, weights, ALGORITHMS[template.algorithm].refit_spread)
        threshold = sensitive_threshold(equation, scores[y == 1], weights[y == 1])
        leading = members[int(np.var(evidence, axis=1).argmax())]
        return cls(tuple(members), equation, threshold, leading.learner.history_)

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        total = np.zeros(len(table))
        for member in self.members:
            part = table[member.columns]
            if (has := _has_values(part)).any():
                total[has] += member.evidence(member.learner.scores(part[has]))
        return total

    def predict_proba(self, table: pd.DataFrame) -> np.ndarray:
        logits = self.equation_.logits(self.scores(table))
        return np.column_stack([expit(-logits), expit(logits)])

    @property
    def columns(self) -> list[str]:
        return [name for member in self.members for name in member.columns]

    @property
    def fill_values_(self) -> dict[str, Any]:
        return {name: value for learner in self._tabular for name, value in learner.fill_values_.items()}

    @property
    def categories_(self) -> dict[str, list[Any]]:
        return {name: known for learner in self._tabular for name, known in learner.categories_.items()}

    @property
    def _tabular(self) -> list[RiskClassifier]:
        return [member.learner for member in self.members if isinstance(member.learner, RiskClassifier)]


def _has_values(part: pd.DataFrame) -> np.ndarray:
    return part.notna().to_numpy().any(axis=1)


def _fit_member(
    template: RiskClassifier,
    layer: str,
    part: pd.DataFrame,
    has: np.ndarray,
    y: np.ndarray,
    patients: np.ndarray,
    variables: Mapping[str, Variable],
) -> tuple[Member, np.ndarray] | None:
    """The member, and a held-out score for each row that `has` the layer."""
    patients = patient_codes(patients, len(y))
    weights, folds = patient_weights(patients), patient_folds(y, patients, template.random_state)
    learner: Any = clone(template)
    if layer:
        learner.set_params(options=tuple(o for o in template.options if o not in _SHEET_OPTIONS))

    if ALGORITHMS[template.algorithm].needs_recordings:
        learner = ALGORITHMS[template.algorithm].build()
        learner.network.set_params(
            random_state=template.random_state, validation_share=template.validation_share
        )
        scores = learner.fit_held_out(part[has], y, folds, patients)
    elif not layer:
        scores = learner.fit_held_out(part[has], y, patients, variables)
    else:
        # Absent rows get no weight, which spares a copy of a table that may take gigabytes.
        parts = list(splits(folds))
        training, outcomes = np.zeros((1 + len(parts), len(has))), np.zeros(len(has))
        learns: list[np.ndarray] = [folds >= 0, *(folds != folds[test[0]] for _, test in parts)]
        training[:, has] = weights * np.array(learns)
        outcomes[has] = y
        strength, *by_fold = separation(part.to_numpy(), outcomes, training)
        usable = np.flatnonzero(strength >= 0)
        if not len(usable):
            return None
        if len(usable) <= WIDE:
            part = part.iloc[:, usable]
            scores = learner.fit_held_out(part[has], y, patients, variables)
        else:
            # Scores of patients who helped to choose the columns would make noise look like evidence.
            scores = np.empty(len(y))
            for (train, test), own in zip(parts, by_fold, strict=True):
                chosen = part.iloc[:, usable[strongest(own[usable])]][has]
                inner = clone(learner).fit(chosen.iloc[train], y[train], patients[train], variables)
                scores[test] = inner.scores(chosen.iloc[test])
            part = part.iloc[:, usable[strongest(strength[usable])]]
            learner.fit(part[has], y, patients, variables)
    return Member(
        layer, part.columns.tolist(), learner, _centred(calibrate(scores, y, weights), scores)
    ), scores


def _centred(equation: Equation, scores: np.ndarray) -> Equation:
    """Shifted so that the middle patient gets no evidence, except as far as the slope is clear of chance.

    Where mostly cases have a layer, a chance slope would give most of them evidence of being a case, and so
    set them apart from the patients who lack it.
    """
    doubt = min(1.0, _CLEAR_OF_CHANCE**2 * equation.covariance[1, 1] / equation.coefficients[1] ** 2)
    middle = np.median(equation.logits(scores)) - logit(equation.prevalence)
    return replace(equation, coefficients=equation.coefficients - [doubt * middle, 0])
