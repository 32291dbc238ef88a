"""Regression whose shrinkage is worked out from the data, with no search over held-out rows.

The model is target = design · β + noise, with β ~ N(0, noise variance × `variances`). The design's columns
and the target are centred. `count` is the number of patients, which repeated rows do not raise.
"""

import numpy as np
from scipy.linalg import solve_triangular

from crc_core.equation import expit, logit

# Of the log of a column's variance around the common one: most columns matter little, and a few a lot.
RELEVANCE_SPREAD = 1.5


def _gram(design: np.ndarray) -> np.ndarray:
    """The smaller of the two."""
    return design.T @ design if len(design) >= design.shape[1] else design @ design.T


def common_variance(design: np.ndarray, target: np.ndarray, count: float) -> float:
    """One prior variance for all weights: its geometric posterior mean under the marginal likelihood.

    The prior is uniform on the share of the target that the design explains. Averaging is steadier than
    taking the best value, which with few patients is often no shrinkage or total shrinkage.
    """
    spectrum, vectors = np.linalg.eigh(_gram(design))
    spectrum = spectrum.clip(0)
    if len(design) >= design.shape[1]:
        along = (target @ design @ vectors) ** 2
    else:
        along = spectrum * (target @ vectors) ** 2
    odds = np.logspace(-3, 3, 61)
    variances = odds * count / max(spectrum.sum(), 1e-12)
    unexplained = target @ target - (along / (spectrum + 1 / variances[:, None])).sum(axis=1)
    log_posterior = np.log(odds) - 2 * np.log1p(odds)
    log_posterior -= (
        (count - 1) * np.log(unexplained) + np.log1p(variances[:, None] * spectrum).sum(axis=1)
    ) / 2
    weights = np.exp(log_posterior - log_posterior.max())
    return float(np.exp(np.average(np.log(variances), weights=weights)))


def column_variances(terms: np.ndarray, target: np.ndarray, count: float, rounds: int = 4) -> np.ndarray:
    """A prior variance for each column, shared by its terms. `terms` is rows × terms × columns.

    Each round asks what the rest of the model leaves for one column to explain, and gives the column the
    variance that shrinks it as a log-normal prior on its variance would on average.
    """
    design = terms.reshape(len(terms), -1)
    common = common_variance(design, target, count)
    steps = np.linspace(-3, 4.5, 16)[:, None, None]
    log_prior = -(steps[:, 0] ** 2) / 2
    grid = common * np.exp(RELEVANCE_SPREAD * steps - RELEVANCE_SPREAD**2 / 2)
    gram = _gram(design) if len(design) >= design.shape[1] else None
    variances = np.full(terms.shape[2], common)
    for _ in range(rounds):
        each = np.tile(variances, terms.shape[1])
        if gram is None:
            solved = np.linalg.inv(_gram(design * np.sqrt(each)) + np.eye(len(design))) @ design
            weights, determined = each * (target @ solved), each * np.einsum("ij,ij->j", solved, design)
        else:
            covariance = np.linalg.inv(gram + np.diag(1 / each))
            weights, determined = covariance @ (target @ design), 1 - np.diag(covariance) / each
        noise = max(target @ (target - design @ weights) / count, 0.05)
        # Tipping and Faul's (2003) sparsity and quality: what the data say of a term, its own prior aside.
        left_open = each * (1 - determined.clip(0, 1 - 1e-9))
        sparsity = (determined.clip(0) / left_open).reshape(terms.shape[1:])
        quality = (weights / left_open).reshape(terms.shape[1:]) ** 2 / noise
        shrunk = grid / (1 + grid * sparsity)
        log_posterior = log_prior + (quality * shrunk - np.log1p(grid * sparsity)).sum(axis=1) / 2
        posterior = np.exp(log_posterior - log_posterior.max(axis=0))
        average = np.average(shrunk[:, 0], axis=0, weights=posterior)
        # Correlated columns would swing to and fro on full steps.
        variances = np.sqrt(variances * average / (1 - average * sparsity[0]))
    return variances


def logistic_weights(
    design: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    variances: np.ndarray | float,
    offset: np.ndarray | float = 0.0,
) -> np.ndarray:
    """The most probable log-odds weights under a normal prior with these variances, by Newton's method.

    The log-odds also hold `offset` and a free intercept, which is not returned.
    """
    scaled = design * np.sqrt(variances)
    wide = design.shape[1] > len(design)
    if wide:
        # The solution lies in the span of the rows, so it can be found in that many dimensions.
        root = np.linalg.cholesky(_gram(scaled) + 1e-7 * np.eye(len(y)))
    inputs = np.column_stack([root if wide else scaled, np.ones(len(y))])
    penalty = np.append(np.ones(inputs.shape[1] - 1), 1e-9)
    beta = np.zeros(inputs.shape[1])
    beta[-1] = logit(np.average(y, weights=row_weights))

    def loss(trial: np.ndarray) -> float:
        logits = offset + inputs @ trial
        return row_weights @ (np.logaddexp(0, logits) - y * logits) + penalty @ trial**2 / 2

    for _ in range(30):
        risks = expit(offset + inputs @ beta)
        gradient = (row_weights * (y - risks)) @ inputs - penalty * beta
        curved = inputs * np.sqrt(row_weights * risks * (1 - risks))[:, None]
        step = np.linalg.solve(curved.T @ curved + np.diag(penalty), gradient)
        before = loss(beta)
        while loss(beta + step) > before + 1e-9:
            step /= 2
        beta += step
        if step @ gradient < 0.05:
            break
    return np.sqrt(variances) * (solve_triangular(root.T, beta[:-1]) @ scaled if wide else beta[:-1])
