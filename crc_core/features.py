"""Which features tell cases from controls. These rankings describe; they never feed training."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import t
from sklearn.utils import gen_batches

from crc_core.cohort import Cohort
from crc_core.estimators import selection
from crc_core.estimators.encoding import Encoder
from crc_core.estimators.relief import ReliefF
from crc_core.estimators.screening import LEAST_FILLED
from crc_core.notes import InputError, Progress
from crc_core.protocols import labelled_patients
from crc_core.workers import on_one_thread

METHODS = ("relief", "entropy", "spca", "consensus")
MOST_OF_A_LAYER = 500


def check_has_variables(cohort: Cohort) -> None:
    if not cohort.variables:
        raise InputError("No column is left to describe. Add some exam results, or include a left-out one.")


def sample_patients(cohort: Cohort, max_count: int, seed: int = 0) -> Cohort:
    """At most `max_count` patients, of whom up to half have the rarer outcome."""
    if len(cohort) <= max_count:
        return cohort
    outcomes = (
        np.full(len(cohort), -1.0) if cohort.outcome is None else np.nan_to_num(cohort.outcome.values, nan=-1)
    )
    rows = np.random.default_rng(seed).permutation(np.argsort(-outcomes, kind="stable"))
    ranks = pd.Series(outcomes[rows]).groupby(outcomes[rows]).cumcount().to_numpy()
    return cohort.take(np.sort(rows[np.argsort(ranks, kind="stable")[:max_count]]))


def affordable_sample(cohort: Cohort, seed: int = 0) -> Cohort:
    """As many patients as Relief, whose time grows with their square, can resample while someone waits.

    Each layer keeps the features that vary most.
    """
    cohort = _narrowed(cohort) if cohort.layers else cohort
    check_has_variables(cohort)
    return sample_patients(cohort, max(500, int((1e8 / (len(cohort.variables) + 5)) ** 0.5)), seed)


def with_columns(cohort: Cohort, names: Collection[str]) -> Cohort:
    columns = tuple(column for column in cohort.columns if column.variable.name in names)
    layers = {column.variable.layer for column in columns}
    return replace(
        cohort,
        values=cohort.values[[column.variable.name for column in columns]],
        columns=columns,
        layers=tuple(name for name in cohort.layers if name in layers),
    )


def _narrowed(cohort: Cohort) -> Cohort:
    kept = {column.variable.name for column in cohort.columns if not column.variable.layer}
    for layer in cohort.layers:
        names = [name for name, variable in cohort.variables.items() if variable.layer == layer]
        if len(names) > MOST_OF_A_LAYER:
            table = cohort.values[names]
            spread = pd.concat([table.iloc[:, block].var() for block in gen_batches(len(names), 10_000)])
            filled = table.count()
            names = spread[filled >= LEAST_FILLED * filled.max()].nlargest(MOST_OF_A_LAYER).index.tolist()
        kept.update(names)
    return with_columns(cohort, kept)


@on_one_thread
def rank_features(
    cohort: Cohort,
    method: str = "relief",
    *,
    resamples: int = 0,
    seed: int = 0,
    on_progress: Progress | None = None,
) -> pd.DataFrame:
    """`feature`, `weight`, `selected`, `label` and `group`, heaviest first.

    For relief, `resamples` adds `weight_low` and `weight_high`, the middle 90 % of the weights over that
    many random halves of the patients, and `chance`: an approximate upper limit for each weight under
    shuffled outcomes (95 %, corrected for the number of features).
    The consensus adds each selector's pick and the U test's `p` and `q`.
    """
    if method not in METHODS:
        raise InputError(f'There is no method "{method}". Choose from: {", ".join(METHODS)}.')
    if method != "spca":
        cohort = cohort.take(labelled_patients(cohort).index)
    check_has_variables(cohort)
    y = np.zeros(len(cohort), int) if cohort.outcome is None else (cohort.outcome.values == 1).astype(int)
    variables = list(cohort.variables.values())
    if method in ("spca", "consensus"):
        table = _on_categories_apart(cohort, y, method)
    else:
        X, nominal = _coded(cohort)
        choose = selection.select_by_relief if method == "relief" else selection.select_by_entropy
        table = choose(X, y, nominal)
        if method == "relief" and resamples > 1:
            table = table.assign(**_relief_spread(X, y, nominal, resamples, seed, on_progress))
    described = table.assign(
        feature=[v.name for v in variables],
        label=[v.label for v in variables],
        group=[v.group for v in variables],
    )
    columns = list(dict.fromkeys(["feature", "weight", "selected", "label", "group", *table]))
    keys = ["weight", "p"] if method == "consensus" else ["weight"]
    return described[columns].sort_values(
        keys, ascending=[False, True][: len(keys)], kind="stable", ignore_index=True
    )


def distribution(cohort: Cohort, name: str, bins: int = 10) -> pd.DataFrame:
    """The share of cases and of controls in each `bin` of a feature's known values.

    A skewed amount gets bins that grow by a constant factor.
    """
    cohort = cohort.take(labelled_patients(cohort).index)
    check_has_variables(cohort)
    assert cohort.outcome is not None
    values = cohort.values[name]
    if cohort.variables[name].kind == "yes-no":
        values = values.map({0.0: "No", 1.0: "Yes"})
    elif values.dtype == float and values.nunique() > bins:
        low, high = values.min(), values.max()
        skewed = low >= 0 and values.skew() > 1.5
        edges = np.geomspace(values[values > 0].min(), high, bins) if skewed else np.linspace(low, high, bins)
        digits = 2 if skewed else 3 + max(0, int(np.log10(max(abs(low), abs(high)) / (high - low))))
        inner = np.unique([float(f"{edge:.{digits}g}") for edge in edges[1:-1]])
        labels = [
            f"under {inner[0]:g}",
            *map("{:g} to {:g}".format, inner[:-1], inner[1:], strict=True),
            f"{inner[-1]:g} or more",
        ]
        values = pd.cut(values, [-np.inf, *inner, np.inf], right=False, labels=labels)
    counts = pd.Series(cohort.outcome.values).groupby(values, observed=False).agg(["sum", "size"])
    cases, controls = counts["sum"].to_numpy(), (counts["size"] - counts["sum"]).to_numpy()
    return pd.DataFrame(
        {
            "bin": [f"{level:g}" if isinstance(level, float) else str(level) for level in counts.index],
            "cases": cases / max(cases.sum(), 1),
            "controls": controls / max(controls.sum(), 1),
        }
    )


def encoded(cohort: Cohort) -> tuple[np.ndarray, Encoder, pd.DataFrame]:
    """The features as numbers with gaps, their encoder, and each column's `feature` name and `label`."""
    encoder = Encoder().fit(cohort.features)
    variables = list(cohort.variables.values())
    widths, names = np.bincount(encoder.sources_), []
    for source, coded in zip(encoder.sources_, encoder.get_feature_names_out(), strict=True):
        variable = variables[source]
        level = coded.removeprefix(variable.name).replace("=", ": ", 1)
        names.append((coded if widths[source] > 1 else variable.name, variable.label + level))
    return encoder.transform(cohort.features), encoder, pd.DataFrame(names, columns=["feature", "label"])


def _coded(cohort: Cohort) -> tuple[np.ndarray, list[int]]:
    """One column per feature, with categories as codes, and the positions of those."""
    table = cohort.features
    nominal = np.flatnonzero(table.dtypes != "float64").tolist()
    codes = {table.columns[i]: table.iloc[:, i].cat.codes.replace(-1, np.nan) for i in nominal}
    return table.assign(**codes).to_numpy(float), nominal


def _on_categories_apart(cohort: Cohort, y: np.ndarray, method: str) -> pd.DataFrame:
    """Correlations and rank tests need order, so each category is a column; the best one counts."""
    X, encoder, _ = encoded(cohort)
    if method == "spca":
        table = selection.select_by_sparse_pca(X)
    else:
        groups = np.array([variable.group for variable in cohort.variables.values()])[encoder.sources_]
        table = selection.select_by_consensus(X, y, groups.tolist()).sort_values("p", kind="stable")
    best_first = table.sort_values(["selected", "weight"], ascending=False, kind="stable")
    return best_first.groupby(encoder.sources_[best_first.index]).first()


def _relief_spread(
    X: np.ndarray, y: np.ndarray, nominal: list[int], resamples: int, seed: int, on_progress: Progress | None
) -> dict[str, np.ndarray]:
    # Halves, not bootstrap samples: a patient drawn twice would be their own nearest hit.
    rng = np.random.default_rng(seed)
    halves, shuffled = [], []
    for done in range(1, resamples + 1):
        rows = np.concatenate([rng.permutation(np.flatnonzero(y == label))[::2] for label in (0, 1)])
        halves.append(ReliefF(nominal=nominal).fit(X[rows], y[rows]).feature_importances_)
        shuffled.append(ReliefF(nominal=nominal).fit(X, rng.permutation(y)).feature_importances_)
        if on_progress:
            on_progress(done, resamples, "Relief")
    low, high = np.quantile(halves, [0.05, 0.95], axis=0)
    # With unequal classes Relief favours yes/no features even by chance, so each has its own limit.
    margin = t.ppf(1 - 0.05 / X.shape[1], resamples - 1) * np.sqrt(1 + 1 / resamples)
    chance = np.mean(shuffled, axis=0) + margin * np.std(shuffled, axis=0, ddof=1)
    return {"weight_low": low, "weight_high": high, "chance": chance}
