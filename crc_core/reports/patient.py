"""One patient's assessment in a clinician's words, for the Patients page and the printable report."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from crc_core import wording
from crc_core.assessment import Assessment
from crc_core.clinical.bands import Band
from crc_core.clinical.findings import Findings
from crc_core.clinical.guidelines import FLAGS, Flag
from crc_core.clinical.index import WEIGHTINGS, out_of_range_index
from crc_core.clinical.scores import SCORES
from crc_core.cohort import Cohort, Column
from crc_core.figures.patient import scale_for
from crc_core.intake.headers import read_header
from crc_core.vocabulary import ENTRIES, VARIABLES

_MOST_REASONS = 7
_RESULTS_PRINTED = 16
_MAX_INPUTS_NAMED = 2
_MAX_ROW_LENGTH, _MIN_QUOTE_LENGTH = 105, 40
_OVERRULED_LABELS = {Band.REFER: "overruled", Band.NEEDS_DECISION: "unreliable"}
_CELL_LOCATION = re.compile(r'(?:Column|Test) "(.*?)"(?: of .*?)?, row \d+: (.*)', re.DOTALL)


def tabulate_patients(assessment: Assessment, rows: np.ndarray) -> pd.DataFrame:
    """The patients at `rows`, as text for a list. A word replaces a low figure that the band overrules."""
    results, card = assessment.table.iloc[rows], assessment.card
    risks = results["risk"].map(wording.percent, na_action="ignore").astype(str).fillna("no figure")
    if not card.gives_bands:
        title = "Risk" if card.is_cancer else f"Probability of {card.outcome}"
        return pd.DataFrame({"Patient": results["patient_id"], title: risks})
    matters, texts = assessment.matters, defaultdict(list)
    for matter in matters[matters["patient"].isin(rows)].itertuples():
        texts[matter.patient].append(_shorten_matter(matter.text, matter.variable))
    is_overruled = _mark_overruled(results, assessment.threshold)
    return pd.DataFrame(
        {
            "Patient": results["patient_id"],
            "Band": results["band"].map(wording.BAND_LABELS),
            "Risk": risks.mask(is_overruled, results["band"].map(_OVERRULED_LABELS)),
            "Flags and what is unresolved": [
                _summarize_reasons(flags, texts[row] or [reason])
                for row, flags, reason in results[["flags", "reason"]].itertuples()
            ],
        }
    )


def _mark_overruled(results: pd.DataFrame, threshold: float) -> pd.Series:
    """Whether each figure is under `threshold` although the patient is to be referred or needs a decision."""
    return results["band"].isin(list(_OVERRULED_LABELS)) & (results["risk"] < threshold)


def _shorten_matter(text: str, variable: str) -> str:
    """Without the file and the row, so that the quotation fits in a list.

    >>> _shorten_matter('Test "Faecal Hb" of lab.csv, row 4: "Leaked" is no result.', "fit")
    'FIT: "Leaked" is no result.'
    """
    match = _CELL_LOCATION.fullmatch(text)
    if match is None:
        return text
    return f"{VARIABLES[variable].label if variable in VARIABLES else match[1]}: {match[2]}"


def _summarize_reasons(flag_keys: str, matters: list[str]) -> str:
    """The flags come first and whole, so that a long quotation never hides one."""
    flags = [FLAGS[key] for key in flag_keys.split(";") if key]
    labels = ", ".join(flag.label for flag in flags if flag.band or not any(matters))
    if any(flag.today for flag in flags):
        labels = f"TODAY: {labels}"
    quoted, max_length = " ".join(matters), max(_MAX_ROW_LENGTH - len(labels), _MIN_QUOTE_LENGTH)
    if len(quoted) > max_length:
        quoted = quoted[:max_length].rstrip() + "…"
    return " · ".join(filter(None, [labels, quoted]))


@dataclass(frozen=True, eq=False)
class PatientReport:
    assessment: Assessment
    row: int

    @cached_property
    def result(self) -> pd.Series:
        return self.assessment.table.iloc[self.row]

    @cached_property
    def _patient(self) -> Cohort:
        return self.assessment.cohort.take([self.row])

    @property
    def has_risk(self) -> bool:
        return not math.isnan(self.result["risk"])

    @property
    def threshold(self) -> float | None:
        return self.assessment.threshold if self.assessment.card.gives_bands else None

    @property
    def band(self) -> str:
        return wording.BAND_LABELS.get(self.result["band"], "")

    @property
    def who(self) -> str:
        """Age and sex, as far as the sheet gives them."""
        known = self._patient.values.iloc[0].dropna()
        parts = [f"{math.floor(known['age'])} years" if "age" in known else "", known.get("sex", "")]
        return ", ".join(filter(None, parts))

    @cached_property
    def is_figure_overruled(self) -> bool:
        """Whether the figure is low, but a flag or something unresolved decides the band."""
        return bool(_mark_overruled(self.assessment.table.iloc[[self.row]], self.assessment.threshold).iat[0])

    @property
    def headline(self) -> str:
        if not self.has_risk:
            return f"No figure can be given. {self.result['reason']}"
        if self.is_figure_overruled:
            # "Fewer than 1 in 100 people like this" would be false of a patient with a rectal mass.
            variables, names = self.assessment.scoring.inputs.variables, self.result["inputs_used"].split(";")
            is_short = len(names) <= _MAX_INPUTS_NAMED and set(names) <= set(variables)
            inputs = (
                " and ".join(variables[name].label for name in names) if is_short else "the model's inputs"
            )
            return f"The low figure is no reassurance: it rests only on {inputs}."
        card, people = self.assessment.card, wording.frequency(self.result["risk"])
        return (
            f"{people} have {card.outcome}."
            if card.is_cancer
            else f"{people} have the outcome: {card.outcome}."
        )

    @property
    def advice(self) -> str:
        """Why the patient is in this band."""
        if self.threshold is None:
            return ""
        band, limit = self.result["band"], f"the {100 * self.threshold:.3g} % threshold"
        by_flag = ", ".join(flag.label for flag in self.flags if flag.band == band and band)
        if band == "refer":
            by_risk = self.assessment.scored["least_risk"].iat[self.row] >= self.threshold
            return (
                f"The risk is at or above {limit}." if by_risk else f"Refer whatever the figure: {by_flag}."
            )
        if band == "needs-decision":
            return "Do not rely on the figure until what is unresolved has been checked." * self.has_risk
        if band == "borderline":
            too_close = self.result["risk_high"] >= self.threshold
            return (
                f"Too close to call: the interval reaches {limit}."
                if too_close
                else f"Do not rely on the figure alone: {by_flag}."
            )
        return f"The interval is under {limit}. That does not rule out cancer or overrule clinical concern."

    @property
    def flags(self) -> list[Flag]:
        """Flags with the same next step and source are given as one."""
        labels = defaultdict(list)
        for key in filter(None, self.result["flags"].split(";")):
            flag = FLAGS[key]
            labels[Flag("", flag.band, flag.next_step, flag.source)].append(flag.label)
        return [replace(flag, label=", ".join(names)) for flag, names in labels.items()]

    @cached_property
    def unresolved(self) -> list[str]:
        """Each cell, text or doubt that could change this patient's band, quoted."""
        matters = self.assessment.matters
        return matters["text"][matters["patient"] == self.row].tolist()

    @cached_property
    def record(self) -> pd.DataFrame:
        """Each result and finding that the rules read, newest first, as written and with its source."""
        rows = [
            (
                fact.order,
                "" if pd.isna(fact.date) else f"{fact.date:%Y-%m-%d}",
                _describe_fact(name, fact.value, fact.low, fact.high)
                + " (not current)" * (not fact.is_current),
                fact.typed,
                # A finding in a list of symptoms has a derived column, which the file does not have.
                fact.location.replace(f': {VARIABLES[name].label}"', '"') + f", row {fact.row}",
            )
            for name, facts in self._patient.history.items()
            for fact in facts.itertuples()
        ]
        findings: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for _, day, finding, typed, source in sorted(rows, key=lambda row: -row[0]):
            findings[day, typed, source].append(finding)
        return pd.DataFrame(
            [(day, ", ".join(own), typed, source) for (day, typed, source), own in findings.items()],
            columns=["Date", "Read as", "As written", "Source"],
        )

    @property
    def remarks(self) -> list[str]:
        """What limits this figure."""
        censored = [
            f"{self._column(name).header} is {cells['typed'].iat[0]}, so the interval spans all such values."
            for name, cells in self._patient.censored.items()
            if len(cells) and self.has_risk and name in self.assessment.values
        ]
        unresolved = self.unresolved
        remarks = [
            *censored,
            self.result["filled_in"] and f"Missing, and filled in by the model: {self.result['filled_in']}.",
            self.result["remarks"],
            *(text for text in self._patient.unresolved["text"] if text not in unresolved),
            "This patient was in the training data, so the figure comes from a fit that left them out."
            * bool(self.result["held_out"] and self.has_risk),
        ]
        return list(filter(None, remarks))

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """The largest contributions under the lab's own names and units, and the rest as one."""
        table = self.assessment.explain(self.row)
        shown = table.head(_MOST_REASONS)
        shown = shown[(shown["contribution"] != 0) | shown["filled_in"]]
        labels = [self._input_label(name, row["label"], row["filled_in"]) for name, row in shown.iterrows()]
        values = shown["contribution"].tolist()
        if rest := len(table) - len(shown):
            labels.append(f"The other {rest:,} inputs together" if rest > 1 else "One other input")
            values.append(table["contribution"].sum() - sum(values))
        return pd.DataFrame({"label": labels, "contribution": values, "effect": map(_effect, values)})

    @property
    def starting_point(self) -> str:
        typical = wording.percent(self.assessment.typical_risk(self.row))
        return f"Each factor multiplies the odds, from {typical} for a typical patient in this setting."

    @cached_property
    def results(self) -> pd.DataFrame:
        """Each result that has a reference range, in the sheet's own unit, those outside it first."""
        found, rows = Findings(self._patient), []
        ranged = [
            c
            for c in self._patient.columns
            if c.variable.reference_male or c.variable.name in self._patient.ranges
        ]
        for name in dict.fromkeys(column.variable.name for column in ranged):
            column = self._column(name)
            (low,), (high,) = self._patient.reference_limits(name)
            (least,), (most,) = found.bounds(name)
            if not np.isnan([least, low]).any():
                status = np.select(
                    [most < low, least > high, (least < low) | (most > high)], ["Low", "High", "Unclear"], ""
                )
                rows.append(
                    (column.header, self._shown(column), _range(low, high, column.factor), str(status))
                )
        table = pd.DataFrame(rows, columns=["Test", "Result", "Reference range", "Status"])
        return table.sort_values("Status", key=lambda status: status == "", kind="stable", ignore_index=True)

    @property
    def index(self) -> str:
        values = {weighting: out_of_range_index(self._patient, weighting).iat[0] for weighting in WEIGHTINGS}
        if math.isnan(values["blend"]):
            return ""
        listed = ", ".join(f"{weighting} {value:.3f}" for weighting, value in values.items())
        return f"Out-of-range index, from 0 to 1, by weighting: {listed}. It is not a probability."

    @property
    def scores(self) -> list[str]:
        points = {key: self.result.get(key) for key in SCORES}
        return [
            f"{score.label} score {points[key]}: {100 * score.rates[points[key]]:.1f} % of "
            f"{score.population} with this score had advanced neoplasia, which includes advanced adenoma "
            f"({score.citation})."
            for key, score in SCORES.items()
            if pd.notna(points[key])
        ]

    def to_html(self) -> str:
        """One printable page with no script and no link to anything outside it."""
        from crc_core.reports.html import render

        scale = scale_for(self.assessment.setting.prevalence, self.threshold)
        return render(
            "patient.html", report=self, assessment=self.assessment, scale=scale, limit=_RESULTS_PRINTED
        )

    def _column(self, name: str) -> Column:
        """Of the columns that hold the variable, the one that gave this patient's value."""
        columns = [column for column in self._patient.columns if column.variable.name == name]
        value = self._patient.values[name].iat[0]
        return next((c for c in columns if self._patient.get_column_values(c).iat[0] == value), columns[0])

    def _shown(self, column: Column) -> str:
        name = column.variable.name
        cells = self._patient.censored.get(name)
        if cells is not None and len(cells):
            text = cells["typed"].iat[0]
        else:
            text = _value(self._patient.values[name].iat[0], column.variable.kind, column.factor)
        if column.meaning in ENTRIES and column.unit in (entry := ENTRIES[column.meaning]).devices:
            return f"{text} {entry.device_units[0]} ({column.unit})"
        unit = column.unit
        if column.variable.kind != "number" or not unit or unit in text or read_header(column.header).unit:
            return text
        return f"{text} × {unit}" if unit[0].isdigit() else f"{text} {unit}"

    def _input_label(self, name: str, label: str, filled_in: bool) -> str:
        if filled_in:
            return f"{label}: filled in"
        if self.assessment.scoring.inputs.variables[name].layer:
            value = self.assessment.values[name].iat[self.row]
            return f"{label}: {value:.3g}" if isinstance(value, float) else label
        if name in self._patient.values:
            column = self._column(name)
            return f"{label if column.kind == 'birth_date' else column.header}: {self._shown(column)}"
        kind = self.assessment.scoring.inputs.variables[name].kind
        return f"{label}: {_value(self.assessment.values[name].iat[self.row], kind)}"


def format_limit(low: float, high: float) -> str:
    """A censored result from its bounds. A strict limit is stored as the float next to it.

    >>> format_limit(0, math.nextafter(10, 0)), format_limit(0, 10), format_limit(400, math.inf)
    ('<10', '≤10', '≥400')
    """
    limit, signs = (low, ">≥") if math.isinf(high) else (high, "<≤")
    shown = f"{limit:.12g}"
    return signs[int(float(shown) == limit)] + shown


def _describe_fact(name: str, value: float, low: float, high: float) -> str:
    variable = VARIABLES[name]
    if variable.kind != "number":
        return variable.label if value else f"{variable.label}: negative"
    shown = format_limit(low, high) if low < high else _value(value, "number")
    unit = f"× {variable.unit}" if variable.unit[:1].isdigit() else variable.unit
    return f"{variable.label} {shown} {unit}".strip()


def _value(value: float | str, kind: str, factor: float = 1.0) -> str:
    if isinstance(value, str):
        return value
    if kind == "yes-no":
        return "yes" if value else "no"
    return np.format_float_positional(value / factor, precision=4, fractional=False, trim="-")


def _range(low: float, high: float, factor: float) -> str:
    start, end = (_value(limit, "number", factor) for limit in (low, high))
    if math.isinf(high):
        return f"{start} or more"
    return f"{start} to {end}" if low > 0 else f"up to {end}"


def _effect(contribution: float) -> str:
    factor = math.exp(abs(contribution))
    if factor < 1.05:
        return "little effect"
    shown = f"{factor:.1f}" if factor < 10 else f"{factor:.0f}"
    return f"raises ×{shown}" if contribution > 0 else f"lowers ÷{shown}"
