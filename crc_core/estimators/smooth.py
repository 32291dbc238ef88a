"""The two smooth members of the default blend: a curve for each column, and a kernel across columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.extmath import randomized_svd

from crc_core.estimators.bayes import column_variances, common_variance, logistic_weights
from crc_core.estimators.kernel import dictionary

# The prior size of a U-shaped effect beside a rising or falling one.
BEND = 0.4
DIRECTIONS = 16
WAVES = 200
KERNEL_ROWS = 3000
# Wider tables are screened, so that the work grows with the table and not with its square.
MOST_CELLS = 1_000_000
FEWEST_COLUMNS, MOST_COLUMNS = 200, 2000


@dataclass(frozen=True, eq=False)
class Terms:
    """Three centred terms for each column: its normal score, a U shape, and its value as measured.

    The last two hold only what the normal score does not, so a yes/no column has the first alone.
    """

    mean: np.ndarray
    spread: np.ndarray
    centres: np.ndarray
    overlaps: np.ndarray
    factors: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, ranks: np.ndarray, known: np.ndarray) -> Self:
        shares = known / np.maximum(known.sum(axis=0), 1)
        mean = (values * shares).sum(axis=0)
        spread = np.sqrt(((values - mean) ** 2 * shares).sum(axis=0)) + 1e-300
        raw = _raw_terms(values, ranks, mean, spread)
        centres = np.einsum("itj,ij->tj", raw, shares)
        raw -= centres
        products = np.einsum("itj,ij->tj", raw, raw[:, 0] * shares)
        variance = np.where(products[0] > 1e-12, products[0], np.inf)
        # At unit variance a rare finding would count for more than a common one on far less evidence.
        lowest, highest = ranks == ranks.min(axis=0), ranks == ranks.max(axis=0)
        common = (lowest * shares).sum(axis=0).clip(0, 1)
        size = np.where((lowest | highest).all(axis=0), 2 * np.sqrt(common * (1 - common)), 1.0)
        varies = np.isfinite(variance)
        return cls(
            mean,
            spread,
            centres,
            products[1:] / variance,
            np.array([size / np.sqrt(variance), BEND * varies, varies]),
        )

    def of(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Rows × terms × columns."""
        terms = _raw_terms(values, ranks, self.mean, self.spread) - self.centres
        terms[:, 1:] -= terms[:, :1] * self.overlaps
        return terms * self.factors


def _raw_terms(values: np.ndarray, ranks: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    measured = (values - mean).clip(-3 * spread, 3 * spread) / spread
    return np.stack([ndtri(ranks), np.sqrt(2) * np.cos(2 * np.pi * ranks), measured], axis=1)


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Features whose products approximate exp(−‖a − b‖²/2) on scaled columns, from no stored patient.

    The kernel's constant and linear parts are exact. The rest comes from random waves (Rahimi and Recht
    2007) along the leading `directions`, less their own constant and linear parts. Waves alone would need
    thousands of features to reach the same accuracy.
    """

    scales: np.ndarray
    directions: np.ndarray
    waves: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, relevance: np.ndarray, random_state: int | None) -> Self:
        scales, random = np.sqrt(relevance / (relevance.sum() or 1)), check_random_state(random_state)
        if len(scales) <= DIRECTIONS:
            directions = np.eye(len(scales))
        else:
            directions = randomized_svd(scores * scales, DIRECTIONS, n_iter=2, random_state=random)[2].T
        return cls(scales, directions, random.standard_normal((directions.shape[1], WAVES)))

    def of(self, scores: np.ndarray) -> np.ndarray:
        points = scores * self.scales
        leading = points @ self.directions
        angles = leading @ self.waves
        whole, part = (np.einsum("ij,ij->i", x, x)[:, None] / 2 for x in (points, leading))
        height, beyond = np.exp(-whole), np.exp(part - whole)
        waves = np.hstack([beyond * np.cos(angles) - height, beyond * np.sin(angles) - height * angles])
        return np.hstack([height, height * points, waves / np.sqrt(self.waves.shape[1])])


@dataclass(frozen=True, eq=False)
class Smooth:
    """An additive model and a kernel model over the same `columns`. Each gives centred log-odds."""

    columns: np.ndarray
    terms: Terms
    curve_weights: np.ndarray
    kernel: KernelMap
    kernel_weights: np.ndarray
    kernel_offset: float

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        ranks: np.ndarray,
        known: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        random_state: int | None,
    ) -> Self:
        """`known` is False at gaps. Rows with no weight take no part."""
        columns, rows = _screen(ranks, known, y, weights), np.flatnonzero(weights)
        values, ranks, known = (table[np.ix_(rows, columns)] for table in (values, ranks, known))
        y, weights = y[rows], weights[rows]
        shapes = Terms.fit(values, ranks, known)
        # A gap takes the average of each term, so the fact of a gap can teach nothing.
        terms = shapes.of(values, ranks) * known[:, None]
        weighted = (terms - np.average(terms, axis=0, weights=weights)) * np.sqrt(weights)[:, None, None]
        target, count = _target(y, weights), weights.sum()
        variances = column_variances(weighted, target, count)
        curve_weights = _log_odds_weights(terms.reshape(len(y), -1), y, weights, np.tile(variances, 3))

        # A column's say in the kernel rests half on what it shows alone, half on what it adds to others.
        explained = np.einsum("i,itj->tj", target, weighted[:, :2]) ** 2
        explained /= np.einsum("itj,itj->tj", weighted[:, :2], weighted[:, :2]) + 1e-9
        trend, bend = explained / (1.001 - explained / count)
        relevance = np.sqrt((1 + trend + bend / 2) * variances) * (shapes.factors[0] > 0)

        rows = dictionary(y, KERNEL_ROWS, random_state)
        scores, y, weights = terms[rows, 0], y[rows], weights[rows]
        kernel = KernelMap.fit(scores, relevance, random_state)
        # Averaging over the values that a gap could hide shrinks every feature by about this factor.
        features = kernel.of(scores) * np.exp(-(~known[rows] @ kernel.scales**2) / 2)[:, None]
        centre = np.average(features, axis=0, weights=weights)
        features -= centre
        variance = common_variance(features * np.sqrt(weights)[:, None], _target(y, weights), weights.sum())
        kernel_weights = _log_odds_weights(features, y, weights, variance)
        return cls(columns, shapes, curve_weights, kernel, kernel_weights, float(centre @ kernel_weights))

    def scores(self, values: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """A column for each of the two models."""
        terms = self.terms.of(values[:, self.columns], ranks[:, self.columns])
        curves = terms.reshape(len(terms), -1) @ self.curve_weights
        return np.column_stack(
            [curves, self.kernel.of(terms[:, 0]) @ self.kernel_weights - self.kernel_offset]
        )


def _screen(ranks: np.ndarray, known: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """All columns, or in a very wide table those whose ranks differ most between cases and controls."""
    room = np.clip(MOST_CELLS // len(y), FEWEST_COLUMNS, MOST_COLUMNS)
    if ranks.shape[1] <= room:
        return np.arange(ranks.shape[1])
    contrast, strength = np.sqrt(weights) * _target(y, weights), []
    for block in gen_batches(ranks.shape[1], room):
        centred = (ranks[:, block] - 0.5) * known[:, block]
        strength.append((contrast @ centred) ** 2 / (weights @ centred**2 + 1e-9))
    return np.sort(np.argsort(-np.concatenate(strength), kind="stable")[:room])


def _target(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The outcome as a z-score, with each row scaled for weighted least squares."""
    prevalence = np.average(y, weights=weights)
    return (y - prevalence) * np.sqrt(weights / (prevalence * (1 - prevalence)))


def _log_odds_weights(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, variances: np.ndarray | float
) -> np.ndarray:
    """`variances` are for the z-scored outcome. Near prevalence p, log-odds need 1/(p(1−p)) times those."""
    prevalence = np.average(y, weights=weights)
    return logistic_weights(design, y, weights, variances / (prevalence * (1 - prevalence)))
