"""Which features move together, by non-negative matrix factorisation. It never sees the outcome."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from crc_core import metrics
from crc_core.cohort import Cohort
from crc_core.estimators.nmf import NMF
from crc_core.estimators.scaling import MinMax, Rank
from crc_core.estimators.selection import u_tests
from crc_core.features import check_has_variables, encoded
from crc_core.notes import InputError
from crc_core.workers import on_one_thread

PAPER_COMPONENTS = 14
_FEATURES_NAMED = 3


@dataclass(frozen=True, eq=False)
class Factorization:
    """The features, as ranks from 0 to 1, are close to W times H.

    `h` has `feature` and a column per component, ordered so that each component's features form a block;
    `labels` follows it. `w` has `patient_id`, `outcome` and a column per component. `error` is the share of
    the table's norm that the product misses.
    """

    h: pd.DataFrame
    labels: pd.Series = field(repr=False)
    w: pd.DataFrame = field(repr=False)
    error: float
    matrix: np.ndarray = field(repr=False)
    seed: int

    @on_one_thread
    def components(self, resamples: int = 10) -> pd.DataFrame:
        """Per component: its `top_features`, its `stability`, and how it differs by outcome if there is one.

        Stability is the mean cosine to its best one-to-one match in bootstrap resamples: 1 means that it
        always comes back. `auc` is the chance that a case has more of it than a control, with the U test's
        `p` and Benjamini and Hochberg's `q`.
        """
        h = self.h.iloc[:, 1:].to_numpy().T
        strongest = np.argsort(-h, axis=1, kind="stable")[:, :_FEATURES_NAMED]
        top = [
            ", ".join(self.labels.iloc[o[row[o] >= row.max() / 3]])
            for row, o in zip(h, strongest, strict=True)
        ]
        rng = np.random.default_rng(self.seed)
        stability = np.zeros(len(h))
        for _ in range(resamples):
            resample = self.matrix[rng.integers(len(self.matrix), size=len(self.matrix))]
            cosines = h @ NMF(len(h), random_state=self.seed).fit(resample).components_.T
            stability += cosines[linear_sum_assignment(cosines, maximize=True)] / resamples
        table = pd.DataFrame({"component": self.h.columns[1:], "top_features": top, "stability": stability})
        labelled = self.w.dropna(subset="outcome")
        if labelled["outcome"].nunique() < 2:
            return table
        w, y = labelled.iloc[:, 2:].to_numpy(), labelled["outcome"].to_numpy(int)
        return table.assign(auc=[metrics.auc(y, column).value for column in w.T]).join(
            u_tests(w, y)[["p", "q"]]
        )


def default_components(cohort: Cohort) -> int:
    """The paper's 14 for its 50 features, and fewer for a table that 14 would not summarise."""
    return max(1, min(PAPER_COMPONENTS, (len(cohort.variables) + 2) // 3, cohort.patient_ids.nunique() // 3))


@on_one_thread
def factorize(cohort: Cohort, k: int | None = None, *, seed: int = 0) -> Factorization:
    """Factorise one row per patient into `k` components. Gaps take the median."""
    check_has_variables(cohort)
    values, encoder, names = encoded(cohort)
    k = default_components(cohort) if k is None else k
    if not 1 <= k <= min(values.shape):
        raise InputError(f"This table allows 1 to {min(values.shape)} components, not {k}.")
    matrix = MinMax().fit_transform(
        Rank().fit_transform(np.where(np.isnan(values), encoder.typical_, values))
    )
    if not matrix.any():
        raise InputError("No feature differs between these patients, so there is no structure to show.")
    nmf = NMF(k, random_state=seed).fit(matrix)
    h, titles = nmf.components_.T, [f"component_{number}" for number in range(1, k + 1)]
    order = np.lexsort((-h.max(axis=1), h.argmax(axis=1)))
    outcome = np.nan if cohort.outcome is None else cohort.outcome.values
    patients = pd.DataFrame({"patient_id": cohort.patient_ids, "outcome": outcome})
    names = names.iloc[order].reset_index(drop=True)
    return Factorization(
        names[["feature"]].join(pd.DataFrame(h[order], columns=titles)),
        names["label"],
        patients.join(pd.DataFrame(nmf.transform(matrix), columns=titles)),
        nmf.reconstruction_err_ / float(np.linalg.norm(matrix)),
        matrix[:, order],
        seed,
    )
