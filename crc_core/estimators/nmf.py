"""Non-negative matrix factorisation."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

_PROJECTION_STEPS = 80
_CHUNK_ROWS = 2048


class NMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """X ≈ WH with W, H ≥ 0 and the least Frobenius error that a local search finds.

    It starts from NNDSVD (Boutsidis and Gallopoulos 2008) and runs hierarchical alternating least squares
    with extrapolation (Ang and Gillis 2019), for `max_iter` rounds or until ten of them lower the error by
    less than the share `tol`.

    `components_` is H: min(`n_components`, rows, columns) rows of unit length, the one that explains most
    first. `reconstruction_err_` is ‖X − WH‖. `transform` gives W, each row from that row of X alone.

    >>> X = np.outer([1, 2, 3], [3, 0, 4])
    >>> nmf = NMF(n_components=1).fit(X)
    >>> nmf.components_.round(3), nmf.transform([[6, 0, 8]]).round(3)
    (array([[0.6, 0. , 0.8]]), array([[10.]]))
    """

    def __init__(
        self, n_components: int = 14, random_state: int | None = 0, tol: float = 1e-5, max_iter: int = 90
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=np.float64, ensure_non_negative=True)
        if self.n_components < 1:
            raise ValueError(f"n_components must be at least 1, not {self.n_components}.")
        k = min(self.n_components, *values.shape)
        if k == values.shape[1]:
            # A component for each column fits exactly.
            w, h, self.n_iter_ = values.T, np.eye(k), 1
        else:
            start = _start(values, k, self.random_state)
            w, h, self.n_iter_ = _descend(values, *start, self.tol, self.max_iter)
        self.reconstruction_err_ = float(np.linalg.norm(values - w.T @ h))
        lengths = np.linalg.norm(h, axis=1)
        order = np.argsort(-lengths * np.linalg.norm(w, axis=1), kind="stable")
        self.components_ = (h / np.where(lengths > 0, lengths, 1.0)[:, None])[order]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=np.float64, ensure_non_negative=True, reset=False)
        h = self.components_
        chunks = gen_batches(len(values), _CHUNK_ROWS)
        return np.vstack([_project(h @ h.T, values[rows] @ h.T) for rows in chunks])

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def _start(values: np.ndarray, k: int, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Wᵀ and H from the larger one-signed half of each singular pair, scaled to fit the values."""
    u, s, v = randomized_svd(values, k, n_iter=4, random_state=0 if seed is None else seed)
    plus, minus = (np.sum(u**2 * (sign * u > 0), 0) * np.sum(v**2 * (sign * v > 0), 1) for sign in (1, -1))
    scale = (np.where(plus >= minus, 1, -1) * np.sqrt(s))[:, None]
    w, h = (np.maximum(scale * half, 0, order="C") for half in (u.T, v))
    return w * np.vdot(w @ values, h) / (np.vdot(w @ w.T, h @ h.T) or 1.0), h


def _descend(
    values: np.ndarray, w: np.ndarray, h: np.ndarray, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each round starts from a guess of where the factors are heading; a worse error cuts the stride."""
    total = np.vdot(values, values)
    least, last = [np.inf], np.inf
    w_ahead, h_ahead, best = w, h, (w, h)
    stride, limit = 0.5, 1.0
    for _ in range(max_iter):
        w_new = _improve(w_ahead, h_ahead @ h_ahead.T, h_ahead @ values.T)
        gram, cross = w_new @ w_new.T, w_new @ values
        h_new = _improve(h_ahead, gram, cross)
        error = np.sqrt(max(total + np.vdot(gram @ h_new - 2 * cross, h_new), 0))
        if error <= last:
            w_ahead, h_ahead = w_new + stride * (w_new - w), h_new + stride * (h_new - h)
            stride, limit = min(limit, 1.1 * stride), min(1.0, 1.05 * limit)
        else:
            w_ahead, h_ahead = w_new, h_new
            stride, limit = stride / 1.5, stride
        w, h, last = w_new, h_new, error
        if error < least[-1]:
            best = w, h
        least.append(min(error, least[-1]))
        if len(least) > 11 and least[-11] - least[-1] <= tol * least[-1]:
            break
    return *best, len(least) - 1


def _improve(factor: np.ndarray, gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Set each row of one factor in turn to its best non-negative value, given all the rest."""
    factor = factor.copy()
    # The pull towards the present value leaves a row alone when its partner in the other factor is all zero.
    pull = 1e-12 * gram.diagonal().max() + np.finfo(float).tiny
    curvature = gram.diagonal()[:, None] + pull
    others, targets = gram / curvature, cross / curvature
    np.fill_diagonal(others, -pull / curvature)
    zeros = np.zeros(factor.shape[1])
    for row, weights, target in zip(factor, others, targets, strict=True):
        target -= weights.dot(factor)
        np.maximum(target, zeros, out=row)
    return factor


def _project(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """Non-negative least squares for each row by over-relaxed ADMM (Boyd et al. 2011).

    The number of steps is fixed: a test of convergence would make a row depend on the rows beside it.
    """
    penalty = np.sqrt(max(np.linalg.eigvalsh(gram)[0], 1e-3))
    identity = np.eye(len(gram))
    inverse = np.linalg.inv(gram + penalty * identity)
    pulled, reflection = 1.8 * cross @ inverse, 1.8 * penalty * inverse - 0.9 * identity
    state = cross @ inverse
    for _ in range(_PROJECTION_STEPS):
        state = 0.1 * state + np.abs(state) @ reflection + pulled
    return np.maximum(state, 0)
