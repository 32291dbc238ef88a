"""A cohort with its layers beside the sheet's own columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from crc_core.cohort import Cohort, Column
from crc_core.intake.formatting import quote_list, suggest_choice
from crc_core.intake.modalities.layer import Layer, Uploaded
from crc_core.intake.modalities.matrices import Matrix, read_matrix
from crc_core.intake.modalities.omics import omics_layer
from crc_core.intake.modalities.presence import overlap
from crc_core.notes import InputError, Note
from crc_core.vocabulary import CLINICAL, VOICE, Variable

_CHOSEN = "You chose to leave it out."


def layer_name(typed: str) -> str:
    """In lower case, so that a model finds its layer however the name is typed next time."""
    name = typed.strip().lower()
    if not name or ":" in name or name in (CLINICAL, "all"):
        raise InputError(
            f'A layer cannot be called "{typed}". Use a name such as mrna, mirna, methylation, protein '
            "or voice."
        )
    return name


@dataclass(frozen=True)
class Layers:
    """The sources by name, and the entries of `exclude` and `include` that concern them."""

    sources: Mapping[str, Any]
    exclude: frozenset[str]
    include: frozenset[str]

    @classmethod
    def of(cls, sources: Mapping[str, Any], exclude: list[str], include: list[str]) -> Self:
        named = {layer_name(name): source for name, source in sources.items()}
        if len(named) < len(sources):
            raise InputError("Two layers have the same name. Give each its own.")

        def own(entries: list[str]) -> frozenset[str]:
            return frozenset(e for e in entries if e.partition(":")[0].lower() in (*named, CLINICAL))

        return cls(named, own(exclude), own(include))

    def for_sheet(self, entries: list[str]) -> list[str]:
        return [entry for entry in entries if entry not in self.exclude | self.include]

    def join(self, cohort: Cohort) -> Cohort:
        columns, tables, notes = [*cohort.columns], [cohort.values], [*cohort.notes]
        if CLINICAL in map(str.lower, self.exclude):
            columns = [_left_out(column, _CHOSEN) for column in columns]
        has_layer = np.zeros(len(cohort), dtype=bool)
        for name, source in self.sources.items():
            try:
                layer = _read(name, source, cohort)
            except InputError as error:
                raise InputError(f'Layer "{name}": {error}') from None
            if clash := layer.values.columns.intersection(cohort.values.columns).tolist():
                raise InputError(
                    f'The sheet already has {quote_list(clash)}. Remove those, or the layer "{name}".'
                )
            added = self._columns(name, layer)
            has = layer.values.notna().to_numpy().any(axis=1)
            has_layer |= has & any(column.role == "feature" for column in added)
            for text, warns in [(_coverage(layer, has, cohort.patient_ids), False), *layer.notes]:
                notes.append(Note("layer", "warning" if warns else "info", f'Layer "{name}": {text}'))
            if layer.consumed:
                reason = f'The layer "{name}" was made from it.'
                columns = [_left_out(c, reason) if c.header in layer.consumed else c for c in columns]
            columns += added
            tables.append(layer.values)
        joined = replace(
            cohort,
            values=pd.concat(tables, axis=1),
            columns=tuple(columns),
            notes=tuple(notes),
            layers=tuple(self.sources),
        )
        if len(self.sources) > 1:
            counts = "; ".join(f"{row.layers}: {row.patients:,}" for row in overlap(joined).itertuples())
            joined = replace(joined, notes=(*notes, Note("layer", "info", f"Patients by layer. {counts}.")))
        return _without_empty_rows(joined, has_layer)

    def _columns(self, name: str, layer: Layer) -> list[Column]:
        """A choice of one feature, written as layer:feature, beats a choice of its layer."""

        def features(entries: frozenset[str]) -> set[str]:
            found = {name + e[len(name) :] for e in entries if e.lower().startswith(f"{name}:")}
            for entry in found.difference(layer.values.columns):
                raise InputError(
                    f'There is no feature "{entry}". {suggest_choice(entry, layer.values.columns)}'
                )
            return found

        excluded, included = features(self.exclude), features(self.include)
        is_out = name in map(str.lower, self.exclude)

        def column(variable: Variable) -> Column:
            if variable.name in excluded or (is_out and variable.name not in included):
                return Column(variable.name, variable, "left-out", unit=variable.unit, reason=_CHOSEN)
            role: Any = "recording" if variable.kind == "recording" else "feature"
            return Column(variable.name, variable, role, unit=variable.unit)

        return list(map(column, layer.variables))


def _left_out(column: Column, reason: str) -> Column:
    return replace(column, role="left-out", reason=reason) if column.role == "feature" else column


def _read(name: str, source: Any, cohort: Cohort) -> Layer:
    source = source.content if isinstance(source, Uploaded) else source
    if name == VOICE:
        from crc_core.intake.modalities.voice import voice_layer

        return voice_layer(source, cohort)
    matrix = source if isinstance(source, Matrix) else read_matrix(source)
    return omics_layer(name, matrix, cohort.patient_ids, cohort.outcome.header if cohort.outcome else "")


def _coverage(layer: Layer, has: np.ndarray, ids: pd.Series) -> str:
    features = sum(variable.kind != "recording" for variable in layer.variables)
    text = f"{features:,} features for {ids[has].nunique():,} of the sheet's {ids.nunique():,} patients."
    lacking = ids[~ids.isin(ids[has])].unique()
    return f"{text} It lacks {quote_list(lacking, limit=4)}." if len(lacking) else text


def _without_empty_rows(cohort: Cohort, has_layer: np.ndarray) -> Cohort:
    """A patient with nothing but an outcome can neither teach nor test a model."""
    own = [name for name, variable in cohort.variables.items() if not variable.layer]
    is_empty = ~has_layer & cohort.values[own].isna().to_numpy().all(axis=1)
    if cohort.outcome is None or is_empty.all() or not is_empty.any():
        return cohort
    lost = cohort.patient_ids[is_empty]
    text = (
        f"Patients with no layer and no other result are not learned from ({len(lost):,}): "
        f"{quote_list(lost)}."
    )
    outcome = replace(cohort.outcome, values=np.where(is_empty, np.nan, cohort.outcome.values))
    return replace(cohort, outcome=outcome, notes=(*cohort.notes, Note("layer", "warning", text)))
