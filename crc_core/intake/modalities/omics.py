"""From a matrix to one row of features for each row of the sheet."""

import re

import numpy as np
import pandas as pd

from crc_core.intake.formatting import quote_list
from crc_core.intake.modalities.layer import Layer
from crc_core.intake.modalities.matrices import MAX_VALUES, Matrix
from crc_core.intake.modalities.names import gene_symbol, is_primary, match_patients, patient_key
from crc_core.notes import InputError
from crc_core.vocabulary import Variable

AS_GIVEN, LOG, LOG_CPM = "the file's own scale", "log2(value + 1)", "log2(counts per million + 1)"
# Logarithms, z-scores, shares and percentages all stay at or under this.
_LARGEST_UNLOGGED = 100
# The total of a smaller panel says more about its few genes than about the depth of sequencing.
_FEWEST_FOR_DEPTH = 100
_MEASURES = ("beta_value", "reads_per_million_mirna_mapped", "normalized_count", "rpkm", "raw_count")
_ANNOTATION = re.compile(
    r"(?i)|entrez.*|.*(chrom|coordinate|position).*|chr|start|end|strand|(gene_?)?length"
)
_READ_TOTALS = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")
_AFTERWARDS = re.compile(
    r"(?i)(.*[ _.])?(stage|survival|vital|death|follow.?up|outcome|label|class|diagnosis|pathologic|ajcc)"
    r"([ _.].*)?|_?(os|dss|dfs|dfi|pfs|pfi|rfs)([ _.](time|months|days|status|event))?"
)


def omics_layer(name: str, matrix: Matrix, ids: pd.Series, outcome_header: str = "") -> Layer:
    """`ids` has the patient of each row of the sheet."""
    notes: list[tuple[str, bool]] = []
    samples, features, values, patients = _oriented(matrix, ids, notes)
    is_primary_tumour = np.array([is_primary(sample) for sample in samples])
    is_matched = np.array([patient is not None for patient in patients])
    used = np.flatnonzero(is_matched & is_primary_tumour & ~np.isnan(values).all(axis=0))
    if not len(used):
        raise InputError("None of the sheet's patients has values from a primary tumour in this file.")
    strangers = [
        patient_key(sample)
        for sample, lost in zip(samples, ~is_matched & is_primary_tumour, strict=True)
        if lost and not _ANNOTATION.fullmatch(sample)
    ]
    if strangers := list(dict.fromkeys(strangers)):
        notes.append(
            (f"Left out, as the sheet lacks them ({len(strangers):,}): {quote_list(strangers)}.", True)
        )
    if count := (~is_primary_tumour).sum():
        notes.append((f"Samples left out as they are not of a primary tumour: {count:,}.", False))

    kept, features = _feature_names(features, outcome_header, notes)
    if len(features) * len(ids) > MAX_VALUES:
        raise InputError(
            f"{len(features):,} features for the sheet's {len(ids):,} rows are more than the {MAX_VALUES:,} "
            "values that a layer may have. Keep fewer features, or only the patients who have this layer."
        )
    values = values[np.ix_(np.array(kept), used)]
    unit = _transform(values)
    symbols, values = _averaged(features, values)
    if len(symbols) < len(features):
        repeated = pd.Index(features)[pd.Index(features).duplicated()].unique()
        notes.append((f"Names that repeat were averaged ({len(repeated):,}): {quote_list(repeated)}.", False))
    owners, values = _averaged([str(patients[at]) for at in used], values.T)
    if len(owners) < len(used):
        notes.append((f"Further samples of one tumour were averaged in: {len(used) - len(owners):,}.", False))
    if unit != AS_GIVEN:
        notes.append((f"Its values are counts or amounts, so they became {unit}.", False))
    if matrix.unreadable:
        notes.append((f"Cells that hold no number were left empty: {matrix.unreadable:,}.", True))

    table = np.full((len(ids), len(symbols)), np.nan, order="F")
    for row, owner in enumerate(pd.Index(owners).get_indexer(ids)):
        if owner >= 0:
            table[row] = values[owner]
    variables = [Variable(f"{name}:{s}", f"{s} ({name})", name, unit=unit, layer=name) for s in symbols]
    return Layer(variables, pd.DataFrame(table, columns=[v.name for v in variables], copy=False), notes)


def _oriented(
    matrix: Matrix, ids: pd.Series, notes: list[tuple[str, bool]]
) -> tuple[list[str], list[str], np.ndarray, list[str | None]]:
    """The samples, the features, the values as features × samples, and each sample's patient."""
    across, down = match_patients(matrix.headers, ids), match_patients(matrix.labels, ids)
    # Shares, not counts: among thousands of numbered genes, some have the number of a patient.
    share_across, share_down = (np.mean([patient is not None for patient in axis]) for axis in (across, down))
    if not share_across and not share_down:
        raise InputError(
            f"No patient of the sheet ({quote_list(ids, limit=2)}) is among its headers "
            f"({quote_list(matrix.headers, limit=2)}) or in its first column "
            f"({quote_list(matrix.labels, limit=2)}). "
            "Give the same ids in both, or name the sheet's column of ids with --column HEADER=patient_id."
        )
    if share_down == share_across:
        raise InputError(
            "Both its headers and its first column look like patients' ids. Give the features other names."
        )
    if share_down > share_across:
        return matrix.labels, matrix.headers, matrix.values.T, down
    samples, values = matrix.headers, matrix.values
    if matrix.measures and len(set(matrix.measures)) > 1 and 2 * len(set(samples)) <= len(samples) + 2:
        measures = [measure.lower() for measure in matrix.measures]
        best = next((measure for measure in _MEASURES if measure in measures), measures[0])
        columns = [at for at, measure in enumerate(measures) if measure == best]
        samples, values, across = (
            [samples[c] for c in columns],
            values[:, columns],
            [across[c] for c in columns],
        )
        notes.append((f'Of the columns for each sample, "{best}" was used.', False))
    return samples, matrix.labels, values, across


def _feature_names(
    names: list[str], outcome_header: str, notes: list[tuple[str, bool]]
) -> tuple[list[int], list[str]]:
    """The positions of the features that are measurements, and their names as they were before Excel."""
    outcome = outcome_header.lower()
    leaks = {name for name in names if name and (_AFTERWARDS.fullmatch(name) or name.lower() == outcome)}
    kept = [
        at for at, name in enumerate(names) if name and name not in leaks and not _READ_TOTALS.fullmatch(name)
    ]
    if not kept:
        raise InputError("It has no named features. Put their names in the first column or the first line.")
    if leaks:
        notes.append((f"Left out, as they may give away the outcome: {quote_list(sorted(leaks))}.", True))
    typed = [names[at] for at in kept]
    # Numbers among symbols are either a few dates, or the many genes that have only a number.
    numbers = sum(map(str.isdecimal, typed))
    symbols = [gene_symbol(name, numbers <= 30 and 2 * numbers < len(typed)) for name in typed]
    if restored := [symbol for symbol, name in zip(symbols, typed, strict=True) if symbol != name]:
        notes.append(
            (f"Names that Excel had turned into dates were restored: {quote_list(restored)}.", False)
        )
    return kept, symbols


def _transform(values: np.ndarray) -> str:
    """Put counts and amounts on a log scale, in place. No sample's result depends on another's."""
    if np.nanmin(values, initial=0) < 0 or np.nanmax(values, initial=0) <= _LARGEST_UNLOGGED:
        return AS_GIVEN
    are_counts = len(values) >= _FEWEST_FOR_DEPTH and not any((column % 1 > 0).any() for column in values.T)
    if are_counts:
        values *= 1e6 / np.maximum(values.sum(axis=0, dtype=float, where=~np.isnan(values)), 1)
    values += 1
    np.log2(values, out=values)
    return LOG_CPM if are_counts else LOG


def _averaged(names: list[str], values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """One row for each name. The mean does not depend on the order of the file."""
    index = pd.Index(names)
    if index.is_unique:
        return names, values
    repeats, is_first = index.duplicated(keep=False), ~index.duplicated()
    means = pd.DataFrame(values[repeats]).groupby(index[repeats], sort=False).mean()
    values = values[is_first]
    values[repeats[is_first]] = means.to_numpy()
    return index[is_first].tolist(), values
