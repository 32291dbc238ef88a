"""The one procedure that turns labelled rows into risks: what is evaluated is what is shipped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data
from threadpoolctl import ThreadpoolController

from crc_core.catalog import ALGORITHMS, DEFAULT, OPTIONS
from crc_core.equation import expit
from crc_core.estimators.binary import binary_outcomes
from crc_core.estimators.calibration import calibrate, sensitive_threshold
from crc_core.estimators.encoding import Encoder
from crc_core.estimators.folds import patient_codes, patient_folds, patient_weights, splits
from crc_core.estimators.imputation import EMImputer
from crc_core.estimators.inputs import DerivedInputs, OutOfRange
from crc_core.estimators.selection import select_by_consensus
from crc_core.notes import InputError
from crc_core.vocabulary import VARIABLES, Variable

_THREADS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class _Rows:
    """Training rows. `gaps` marks the cells of `values` that hold a median in place of a result."""

    values: np.ndarray
    gaps: np.ndarray
    outcomes: np.ndarray
    patients: np.ndarray
    folds: np.ndarray

    def take(self, rows: np.ndarray | slice, columns: np.ndarray | slice = slice(None)) -> _Rows:
        tables = self.values[rows][:, columns], self.gaps[rows][:, columns]
        return _Rows(*tables, self.outcomes[rows], self.patients[rows], self.folds[rows])


class RiskClassifier(ClassifierMixin, BaseEstimator):
    """Any algorithm of the catalog, with encoding, imputation, options, calibration and a threshold.

    `options` are keys of `catalog.OPTIONS`. `validation_share` is the share of training patients that a
    network holds back. `parameters` are set on each step of the algorithm that has one of that name.

    Fitted: `equation_` turns `scores` into risks; `threshold_` is the risk that reaches 90 % sensitivity on
    held-out scores; `history_` is a network's loss and accuracy per epoch, or None. `predict` follows
    scikit-learn and cuts at a risk of one half, not at `threshold_`.
    """

    def __init__(
        self,
        algorithm: str = DEFAULT,
        options: Sequence[str] = (),
        validation_share: float | None = None,
        parameters: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.algorithm = algorithm
        self.options = options
        self.validation_share = validation_share
        self.parameters = parameters
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        variables: Mapping[str, Variable] | None = None,
    ) -> Self:
        """`X` may have gaps and category columns. `groups` names the patient of each row.

        `variables` gives the options each column's feature group and reference range. By default, columns
        with canonical names take theirs from the vocabulary.
        """
        self.fit_held_out(X, y, groups, variables)
        return self

    def fit_held_out(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        variables: Mapping[str, Variable] | None = None,
    ) -> np.ndarray:
        """Fit as `fit` does, and return each row's held-out score. The classifier does not keep them."""
        learner = self._learner()
        variables = VARIABLES if variables is None else variables
        self.encoder_ = Encoder().fit(X, groups=groups)
        validate_data(self, X, y, skip_check_array=True)
        self.classes_, outcomes = binary_outcomes(column_or_1d(y, warn=True))
        values = self.encoder_.transform(X)
        check_consistent_length(values, outcomes)
        patients = patient_codes(groups, len(values))
        folds = patient_folds(outcomes, patients, self.random_state)

        # Threads slow these small matrices down, and would make the last digits depend on the machine.
        with _THREADS.limit(limits=1, user_api="blas"):
            self._fit_preparation(values, variables)
            gaps = np.isnan(values) & (self.imputer_ is None)
            values = self._prepare(values)
            gaps = np.pad(gaps, [(0, 0), (0, values.shape[1] - gaps.shape[1])])
            rows = _Rows(values, gaps, outcomes, patients, folds)
            self.selected_: np.ndarray | None = None
            if "two-of-three" in self.options:
                scores = self._fit_selecting(learner, rows, variables)
            else:
                scores = _fit_held_out(learner, self._sample(rows))[: len(values)]
        if not np.isfinite(scores).all():
            raise InputError(f"{ALGORITHMS[self.algorithm].label} gave no usable scores. Try another one.")
        self.learner_ = learner
        weights, is_case = patient_weights(patients), outcomes == 1
        self.equation_ = calibrate(scores, outcomes, weights, ALGORITHMS[self.algorithm].refit_spread)
        self.threshold_ = sensitive_threshold(self.equation_, scores[is_case], weights[is_case])
        histories = (getattr(step, "history_", None) for _, step in learner.steps)
        self.history_ = next((history for history in histories if history is not None), None)
        return scores

    def scores(self, X: Any) -> np.ndarray:
        """The algorithm's own score, before calibration. Higher means more like a case."""
        check_is_fitted(self)
        values = self._prepare(self.encoder_.transform(X))
        if self.selected_ is not None:
            values = values[:, self.selected_]
        return np.asarray(self.learner_.decision_function(values), dtype=float)

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of being a case."""
        scores = self.scores(X)
        return self.equation_.logits(scores)

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = self.decision_function(X)
        return np.column_stack([expit(-logits), expit(logits)])

    def predict(self, X: Any) -> np.ndarray:
        is_case = self.decision_function(X) > 0
        return self.classes_[is_case.astype(int)]

    @property
    def categories_(self) -> dict[str, list[Any]]:
        """The known categories of each category column. Any other counts as a gap."""
        columns = zip(self.encoder_.names_, self.encoder_.categories_, strict=True)
        return {name: known for name, known in columns if known is not None}

    @property
    def fill_values_(self) -> dict[str, Any]:
        """What a gap is filled with: the median, or the commonest category (None if none is known)."""
        encoder = self.encoder_
        medians = encoder.typical_[np.unique(encoder.sources_, return_index=True)[1]].tolist()
        commonest = {name: known[0] if known else None for name, known in self.categories_.items()}
        return dict(zip(encoder.names_, medians, strict=True)) | commonest

    def _fit_preparation(self, encoded: np.ndarray, variables: Mapping[str, Variable]) -> None:
        """The steps that never see the outcome, and so need no refitting in the inner folds."""
        names, options = self.encoder_.get_feature_names_out().tolist(), self.options
        self.imputer_ = EMImputer().fit(encoded) if "em-imputation" in options else None
        self.derived_ = DerivedInputs.among(names) if "derived-inputs" in options else None
        sexes = self.categories_.get("sex", [])
        self.out_of_range_ = OutOfRange.among(names, variables, sexes) if "out-of-range" in options else None

    def _prepare(self, encoded: np.ndarray) -> np.ndarray:
        """What the learner sees. An omics table is large, so `encoded` is filled in place."""
        if self.imputer_ is None:
            values = encoded
            np.copyto(values, self.encoder_.typical_, where=np.isnan(values))
        else:
            values = self.imputer_.transform(encoded)
        if self.derived_ is not None:
            values = np.column_stack([values, *self.derived_.columns(values).values()])
        if self.out_of_range_ is not None:
            values[:, self.out_of_range_.positions] = self.out_of_range_.flags(values)
        return values

    def _sample(self, rows: _Rows) -> _Rows:
        """The rows to learn from: all of them in order, and then any oversampled copies."""
        if "oversample" not in self.options:
            return rows
        y, random = rows.outcomes, check_random_state(self.random_state)
        rarer = random.permutation(np.flatnonzero(y == np.bincount(y).argmin()))
        return rows.take(np.concatenate([np.arange(len(y)), np.resize(rarer, len(y) - 2 * len(rarer))]))

    def _fit_selecting(self, learner: Pipeline, rows: _Rows, variables: Mapping[str, Variable]) -> np.ndarray:
        """Held-out scores with the features chosen afresh in each fold, and then the fit for use."""
        sources = [self.encoder_.names_[source] for source in self.encoder_.sources_]
        sources += list(self.derived_.columns(rows.values[:1])) if self.derived_ else []
        feature_groups = [variables[name].group if name in variables else "other" for name in sources]

        def select_and_fit(pipeline: Pipeline, part: _Rows) -> np.ndarray:
            table = select_by_consensus(
                np.where(part.gaps, np.nan, part.values), part.outcomes, feature_groups
            )
            columns = np.flatnonzero(table["selected"])
            if not len(columns):
                # A model needs one input, even if none passes.
                columns = table["p"].to_numpy().argmin(keepdims=True)
            _fit(pipeline, self._sample(part.take(slice(None), columns)))
            return columns

        scores = np.empty(len(rows.values))
        for train, test in splits(rows.folds):
            pipeline = clone(learner)
            columns = select_and_fit(pipeline, rows.take(train))
            scores[test] = pipeline.decision_function(rows.take(test, columns).values)
        self.selected_ = select_and_fit(learner, rows)
        return scores

    def _learner(self) -> Pipeline:
        """The algorithm's steps, with this classifier's settings on each one that takes them."""
        _require_known(self.algorithm, ALGORITHMS, "algorithm")
        for option in self.options:
            _require_known(option, OPTIONS, "option")
        algorithm = ALGORITHMS[self.algorithm]
        if algorithm.needs_recordings:
            raise InputError(f"{self.algorithm} hears recordings, not a table. Use it through `evaluate`.")
        built = algorithm.build()
        learner = built if isinstance(built, Pipeline) else Pipeline([("learn", built)])
        places = {path: path.rpartition("__")[2] for path in learner.get_params() if "__" in path}

        settings = dict(self.parameters or {})
        for name in settings:
            _require_known(name, dict.fromkeys(places.values()), f"parameter of {algorithm.label} called")
        if "architecture-search" in self.options:
            if "architecture_search" not in places.values():
                raise InputError(
                    f"{algorithm.label} has no layers to search. Leave out the option architecture-search."
                )
            settings["architecture_search"] = True
        if self.validation_share is not None:
            settings["validation_share"] = self.validation_share
        settings["random_state"] = self.random_state
        return learner.set_params(
            **{path: settings[name] for path, name in places.items() if name in settings}
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags


def classifier(key: str = DEFAULT, **settings: Any) -> RiskClassifier:
    """A scikit-learn classifier for any key of the catalog. `settings` are those of `RiskClassifier`.

    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> classifier("logistic").fit(X[::2], y[::2]).predict_proba(X[1::2]).shape
    (284, 2)
    """
    _require_known(key, ALGORITHMS, "algorithm")
    return RiskClassifier(key, **settings)


def _require_known(key: str, known: Mapping[str, Any], kind: str) -> None:
    if key not in known:
        raise InputError(f'There is no {kind} "{key}". Choose from: {", ".join(known)}.')


def _fit(learner: Pipeline, rows: _Rows) -> Pipeline:
    extras = {
        f"{name}__{parameter}": value
        for name, step in learner.steps
        for parameter, value in (("groups", rows.patients), ("gaps", rows.gaps))
        if has_fit_parameter(step, parameter)
    }
    return learner.fit(rows.values, rows.outcomes, **extras)


def _fit_held_out(learner: Pipeline, rows: _Rows) -> np.ndarray:
    """Fit the learner, and score each row with a version of it that never saw that patient's outcome."""
    *front, last = (step for _, step in learner.steps)
    if hasattr(last, "fit_held_out") and not any(get_tags(step).target_tags.required for step in front):
        values = rows.values
        # These steps are not shown the outcome, so fitting them once leaks none of it.
        for step in front:
            values = step.fit_transform(values)
        extras = {"gaps": rows.gaps} if has_fit_parameter(last, "gaps") else {}
        return np.asarray(
            last.fit_held_out(values, rows.outcomes, rows.folds, rows.patients, **extras), dtype=float
        )
    scores = np.empty(len(rows.values))
    for train, test in splits(rows.folds):
        scores[test] = _fit(clone(learner), rows.take(train)).decision_function(rows.values[test])
    _fit(learner, rows)
    return scores
