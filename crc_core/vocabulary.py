"""The exam items that CRC Risk knows by name. The facts are in `vocabulary.toml`."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, Literal

import numpy as np
import pandas as pd

Kind = Literal["number", "yes-no", "category", "recording"]
Range = tuple[float, float]

CLINICAL, VOICE = "clinical", "voice"
"""What the sheet's own columns are called beside layers, and the layer of recordings."""


@dataclass(frozen=True)
class Variable:
    """One exam item. A column that the vocabulary lacks gets one too, named after its header.

    Ranges are in `unit`, and an open end is infinite. `unit` is empty if there is none or it is unknown.
    `categories` are those of the sheet that the variable was read from, as spelled there. `layer`
    is the omics layer or voice that it came from, and is empty for the sheet's own columns.
    """

    name: str
    label: str
    group: str = "other"
    kind: Kind = "number"
    unit: str = ""
    synonyms: tuple[str, ...] = ()
    plausible: Range | None = None
    reference_male: Range | None = None
    reference_female: Range | None = None
    categories: tuple[str, ...] = ()
    layer: str = ""

    def reference_limits(self, sex: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The low and high limit for each patient, or NaN. An unknown sex gets the outer limits of both.

        >>> VARIABLES["hemoglobin"].reference_limits(pd.Series(["male", "female", None]))
        (array([130., 120., 120.]), array([180., 160., 180.]))
        """
        return limits_by_sex(self.reference_male, self.reference_female, sex)


def limits_by_sex(
    male: tuple[Any, Any] | None, female: tuple[Any, Any] | None, sex: pd.Series
) -> tuple[np.ndarray, np.ndarray]:
    """Each limit of `male` and `female` is one number, or an array with one for each patient."""
    men, women = male or (np.nan, np.nan), female or (np.nan, np.nan)
    known = [(sex == "male").to_numpy(), (sex == "female").to_numpy()]
    return (
        np.select(known, [men[0], women[0]], np.minimum(men[0], women[0])),
        np.select(known, [men[1], women[1]], np.maximum(men[1], women[1])),
    )


@dataclass(frozen=True)
class Entry:
    """A variable and what it takes to read it from a sheet. `vocabulary.toml` explains each field."""

    variable: Variable
    chinese: Variable
    as_written: bool
    vague: tuple[str, ...]
    units: Mapping[str, float]
    likely_units: tuple[str, ...]
    device_units: tuple[str, ...]
    devices: Mapping[str, float]
    typical: Range | None
    none_is_zero: bool
    answers: Mapping[str, tuple[str, ...]]
    loinc_codes: tuple[str, ...]
    is_decisive: bool
    low_is_worse: bool


def _range(limits: list[float] | None) -> Range | None:
    return (float(limits[0]), float(limits[1])) if limits else None


def _with_reference(variable: Variable, reference: Any) -> Variable:
    if reference is None:
        return variable
    male, female = (
        (reference["male"], reference["female"]) if isinstance(reference, dict) else [reference] * 2
    )
    return replace(variable, reference_male=_range(male), reference_female=_range(female))


def _entry(group: str, name: str, facts: dict[str, Any]) -> Entry:
    unit = facts.get("unit", "")
    variable = Variable(
        name=name,
        label=facts["label"],
        group=group,
        kind=facts.get("kind", "number" if "plausible" in facts else "category"),
        unit=unit,
        synonyms=tuple(facts["headers"]),
        plausible=_range(facts.get("plausible")),
    )
    western = _with_reference(variable, facts.get("western"))
    units = facts.get("units", {})
    return Entry(
        variable=western,
        chinese=_with_reference(western, facts.get("chinese")),
        as_written="kind" not in facts and "plausible" not in facts,
        vague=tuple(facts.get("vague", ())),
        units={unit: 1.0} | (_FACTS["unit_sets"][units] if isinstance(units, str) else units) if unit else {},
        likely_units=tuple(facts.get("likely", [unit])),
        device_units=tuple(facts.get("device_units", ())),
        devices=facts.get("devices", {}),
        typical=_range(facts.get("typical")),
        none_is_zero=facts.get("none_is_zero", False),
        answers={answer: tuple(words) for answer, words in facts.get("answers", {}).items()},
        loinc_codes=tuple(facts.get("loinc", ())),
        is_decisive=facts.get("decisive", False),
        low_is_worse=facts.get("worse") == "low",
    )


_FACTS = tomllib.loads(resources.files("crc_core").joinpath("vocabulary.toml").read_text(encoding="utf-8"))

GROUPS = (*_FACTS["items"], "snp", "other")
ENTRIES = {
    name: _entry(group, name, facts)
    for group, items in _FACTS["items"].items()
    for name, facts in items.items()
}
VARIABLES = {name: entry.variable for name, entry in ENTRIES.items()}
UNITS = {name: (*entry.units, *entry.devices) for name, entry in ENTRIES.items() if entry.units}
"""The units and devices that each variable can be converted from, its canonical unit first."""
WORDS: Mapping[str, list[str]] = _FACTS["words"]
"""Lists of words that cells and headers use, such as the spellings of yes."""
NOT_FEATURES: Mapping[str, Mapping[str, Any]] = _FACTS["not_features"]
"""The kinds of column that models leave out, each with its reason and the headers that name it."""
DECISIVE = tuple(name for name, entry in ENTRIES.items() if entry.is_decisive)
"""The items that can change a band through a rule."""
STOOL_TESTS = ("fit", "fobt")
RESEMBLANCE: Mapping[str, Mapping[str, Any]] = _FACTS["resemblance"]
"""The words by which a header that is no whole name resembles a decisive laboratory item."""
CODE_SYSTEMS: Mapping[str, Mapping[str, Any]] = _FACTS["codes"]
"""For each code system, the headers of its columns and the meanings of its codes."""
