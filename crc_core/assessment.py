"""Each patient's risk, band and flags under one model and one setting."""

import datetime
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_core.card import ModelCard
from crc_core.clinical.bands import Band, choose_next_steps, decide_bands, list_open_matters
from crc_core.clinical.guidelines import FLAGS, raise_flags
from crc_core.clinical.scores import published_scores
from crc_core.clinical.settings import Setting, fraction
from crc_core.cohort import Cohort
from crc_core.equation import expit
from crc_core.explain import contributions
from crc_core.inputs import Inputs, factorize_masks
from crc_core.intake import conform, override_values
from crc_core.notes import InputError, Note
from crc_core.predictor import Predictor

_MAX_INPUTS_LISTED = 8
_MAX_MATTERS_LISTED = 10


@dataclass(frozen=True, eq=False)
class Scoring:
    """A model made ready for one setting. `predictors[0]` is the model itself; the rest are its folds."""

    card: ModelCard
    inputs: Inputs
    predictors: tuple[Predictor, ...]
    setting: Setting
    fit_cutoff: float

    def run(
        self, cohort: Cohort, values: pd.DataFrame, route: np.ndarray
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The risks, and the flags. `route` gives each row's predictor."""
        flags = raise_flags(cohort, self.setting, self.fit_cutoff) if self.card.gives_bands else None
        checked = self.inputs.check(values, self.card.gives_bands)
        bounded = self.inputs.bounded(values)
        lows, highs = self._bounds(cohort, bounded)
        risks = np.full((len(values), 4), np.nan)
        for number, predictor in enumerate(self.predictors):
            rows = (route == number) & (checked["reason"] == "").to_numpy()
            if rows.any():
                risks[rows] = predictor.risks(bounded[rows], lows[rows], highs[rows])
        scored = pd.DataFrame(risks, columns=["risk", "risk_low", "risk_high", "least_risk"]).join(checked)
        if flags is None:
            return scored, pd.DataFrame(False, values.index, list(FLAGS))
        return scored.join(published_scores(cohort, self.setting)), flags

    def _bounds(self, cohort: Cohort, bounded: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """What the censored cells allow, as far as the model's range goes."""
        if not cohort.censored:
            return bounded[[]], bounded[[]]

        def at(end: str) -> pd.DataFrame:
            values = cohort.values.copy()
            for name, cells in cohort.censored.items():
                values.loc[cells.index, name] = cells[end]
            return conform(replace(cohort, values=values), self.inputs.variables).select_dtypes(float)

        lows, highs = at("low"), at("high")
        names = lows.columns[(lows < highs).any()]
        places = bounded.columns.get_indexer(names)
        point = bounded[names].to_numpy(float)
        bottom, top = np.minimum(self.inputs.low[places], point), np.maximum(self.inputs.high[places], point)
        low, high = (np.clip(limits[names].to_numpy(), bottom, top) for limits in (lows, highs))
        return pd.DataFrame(low, lows.index, names), pd.DataFrame(high, lows.index, names)


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Rows are positions in `cohort`. `values` are the model's inputs, and `flags` has a column per flag."""

    cohort: Cohort
    scoring: Scoring
    values: pd.DataFrame
    route: np.ndarray
    scored: pd.DataFrame
    flags: pd.DataFrame
    threshold: float
    notes: tuple[Note, ...] = ()
    date: datetime.date = field(default_factory=datetime.date.today)

    @property
    def card(self) -> ModelCard:
        return self.scoring.card

    @property
    def setting(self) -> Setting:
        return self.scoring.setting

    @cached_property
    def table(self) -> pd.DataFrame:
        """What `crc predict` prints: a row for each patient, in order of first appearance."""
        codes, patterns = pd.factorize(self.flags.to_numpy() @ (1 << np.arange(len(FLAGS))))
        named = [";".join(key for bit, key in enumerate(FLAGS) if pattern >> bit & 1) for pattern in patterns]
        first = {
            "patient_id": self.cohort.patient_ids,
            **self.scored[["risk", "risk_low", "risk_high"]],
            "band": pd.array([*(band.value for band in Band), ""], dtype=str).take(self._bands),
            "flags": pd.array(named, dtype=str).take(codes),
        }
        last = {
            "held_out": self.route > 0,
            "model": self.card.name,
            "setting": self.setting.key,
            "date": self.date.isoformat(),
            "next_step": choose_next_steps(self._bands, self.flags, self.matters)
            if self.card.gives_bands
            else "",
            "inputs_used": self._inputs_used,
            "unresolved": self._unresolved,
            "as_of": _format_dates(self.cohort.index_dates),
        }
        return pd.DataFrame(first | {**self.scored.loc[:, "reason":]} | last)

    @cached_property
    def matters(self) -> pd.DataFrame:
        """Whatever is unresolved and could change a band: a `patient`, a `kind` and a `text` for each."""
        matters = list_open_matters(self.cohort, self.setting, self.values.columns)
        return matters if self.card.gives_bands else matters[:0]

    @cached_property
    def _bands(self) -> np.ndarray:
        """Positions in `Band`, or one past its end for none."""
        if not self.card.gives_bands:
            return np.full(len(self.scored), len(Band))
        return decide_bands(self.scored, self.flags, self.matters, self.threshold)

    @cached_property
    def _unresolved(self) -> pd.Series:
        by_patient: dict[int, list[str]] = defaultdict(list)
        for patient, text in zip(
            self.matters["patient"].tolist(), self.matters["text"].tolist(), strict=True
        ):
            by_patient[patient].append(text)
        texts = np.full(len(self.scored), "", dtype=object)
        for patient, own in by_patient.items():
            more = len(own) - _MAX_MATTERS_LISTED
            texts[patient] = " ".join(own[:_MAX_MATTERS_LISTED]) + (
                f" And {more:,} more." if more > 0 else ""
            )
        return pd.Series(texts, dtype=str)

    @cached_property
    def _inputs_used(self) -> pd.Series:
        """The names of the inputs that each figure rests on, strongest first."""
        inputs = self.scoring.inputs
        order = np.argsort(-inputs.weights, kind="stable")
        names = self.values.columns.to_numpy()[order]
        is_used = ~inputs.gaps(self.values)[:, order] & self.scored["risk"].notna().to_numpy()[:, None]
        indices, first_rows = factorize_masks(is_used)
        texts = []
        for row in first_rows.tolist():
            used = names[is_used[row]]
            more = len(used) - _MAX_INPUTS_LISTED
            texts.append(";".join(used[:_MAX_INPUTS_LISTED]) + (f";{more} more" if more > 0 else ""))
        return pd.Series(pd.array(texts, dtype=str).take(indices))

    @cached_property
    def queue(self) -> np.ndarray:
        """Every row, most urgent first: by band, then those with no figure, then by falling risk.

        Where the model gives no bands, those with no figure come last.
        """
        risks = self.scored["risk"].fillna(2.0 if self.card.gives_bands else -1.0).to_numpy()
        return np.lexsort((-risks, self._bands))

    def count_bands(self) -> dict[Band, int]:
        """The number of patients in each band, most urgent first. Empty if the model gives no bands."""
        counts = np.bincount(self._bands, minlength=len(Band)).tolist()
        return dict(zip(Band, counts, strict=False)) if self.card.gives_bands else {}

    def with_threshold(self, threshold: str | float) -> Self:
        return replace(self, threshold=fraction(threshold, "threshold"))

    def allocate(self, slots: int) -> pd.DataFrame:
        """The queue, and whether each patient gets one of the `slots`.

        The sum of `risk` over either part is the number of cancers to expect in it.
        """
        if slots < 0:
            raise InputError(f"The number of colonoscopy slots cannot be negative, but it is {slots}.")
        patients = self.table[["patient_id", "risk", "band"]].iloc[self.queue]
        return patients.assign(slot=np.arange(len(patients)) < slots)

    def typical_risk(self, row: int) -> float:
        """The risk that this row's explanation starts from."""
        return float(expit(self._predictor(row).logits(self._pair(row)))[0])

    def explain(self, row: int) -> pd.DataFrame:
        """Per input, by name: `label`, `contribution` and whether it was `filled_in`, largest first.

        Contributions are in log-odds and add up to logit(risk) − logit(`typical_risk`).
        """
        if reason := self.scored["reason"].iat[row]:
            raise InputError(f"This patient has no risk to explain. {reason}")
        inputs = self.scoring.inputs
        table = pd.DataFrame(
            {
                "label": [variable.label for variable in inputs.variables.values()],
                "contribution": contributions(self._predictor(row).logits, self._pair(row), inputs.weights),
                "filled_in": inputs.gaps(self.values.iloc[[row]])[0],
            },
            index=pd.Index(list(inputs.variables), name="variable"),
        )
        return table.sort_values("contribution", key=np.abs, ascending=False, kind="stable")

    def what_if(self, row: int, changes: Mapping[str, Any]) -> Self:
        """That one row, assessed again with other values: by input name, in canonical units."""
        cohort, values = self.cohort.take([row]), self.values.iloc[[row]].reset_index(drop=True)
        for name, value in changes.items():
            variable = self.scoring.inputs.variables.get(name)
            if variable is None:
                raise InputError(f'"{name}" is not an input of this model.')
            cell = pd.Series([value], dtype="category" if variable.kind == "category" else float)
            if variable.plausible and not (cell.isna() | cell.between(*variable.plausible)).all():
                raise InputError(f"{value} {variable.unit} is not a possible value for {variable.label}.")
            values[name] = cell
        cohort = override_values(
            cohort, {self.scoring.inputs.variables[name]: values[name] for name in changes}
        )
        route = self.route[[row]]
        scored, flags = self.scoring.run(cohort, values, route)
        return replace(self, cohort=cohort, values=values, route=route, scored=scored, flags=flags)

    def _predictor(self, row: int) -> Predictor:
        return self.scoring.predictors[self.route[row]]

    def _pair(self, row: int) -> pd.DataFrame:
        """The typical patient above this one."""
        inputs = self.scoring.inputs
        patient = inputs.bounded(self.values.iloc[[row]])
        typical = pd.DataFrame([inputs.typical]).mask(inputs.lacking(patient))
        return pd.concat([typical, patient], ignore_index=True)


def _format_dates(dates: pd.Series) -> pd.Series:
    indices, distinct = pd.factorize(dates)
    return pd.Series(pd.array([*distinct.strftime("%Y-%m-%d"), ""], dtype=str).take(indices))
