"""Which columns of a layer are worth a learner's time."""

import numpy as np
from scipy.special import chdtrc
from sklearn.utils import gen_batches

# A column needs a value for this share of the patients who have its layer.
LEAST_FILLED = 0.5
FEWEST_KEPT, MOST_KEPT = 20, 300
_CELLS_AT_ONCE = 2_000_000


def separation(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How far each column tells cases from controls: its squared correlation with `y`, times its count.

    `weights` has a row for each set of training rows, and the result a row for each of those. Gaps take no
    part. A column that is constant or mostly empty in a set gets -1.

    >>> X = np.array([[0, 1, 5], [0, 2, 5], [1, 1, 5], [1, 2, 5]], dtype=float)
    >>> separation(X, np.array([0, 0, 1, 1]), np.ones((1, 4)))
    array([[ 4.,  0., -1.]])
    """
    result = np.empty((len(weights), X.shape[1]))
    for block in gen_batches(X.shape[1], max(1, _CELLS_AT_ONCE // len(X))):
        known = ~np.isnan(X[:, block])
        # Sums of squares lose their digits far from zero.
        values = np.where(known, X[:, block] - np.fmin.reduce(X[:, block]), 0.0)
        count, cases = np.maximum(weights @ known, 1e-12), (weights * y) @ known
        total, squares = weights @ values, weights @ values**2
        spread = squares - total**2 / count
        covariance = (weights * y) @ values - total * cases / count
        usable = (spread > 1e-10 * squares) & (count >= LEAST_FILLED * weights.sum(axis=1, keepdims=True))
        scale = np.maximum(spread * cases * (count - cases), 1e-300)
        result[:, block] = np.where(usable, (covariance * count) ** 2 / scale, -1.0)
    return result


def strongest(strength: np.ndarray) -> np.ndarray:
    """The positions of the columns to keep, by their `separation`.

    Higher criticism (Donoho and Jin 2008) sets their number: a few for a few strong effects, and many for
    many weak ones.
    """
    order = np.argsort(-strength, kind="stable")[:MOST_KEPT]
    shares = np.arange(1, len(order) + 1) / len(strength)
    surplus = (shares - chdtrc(1, strength[order].clip(0))) / np.sqrt(shares * (1 - shares))
    return np.sort(order[: max(FEWEST_KEPT, int(surplus.argmax()) + 1)])
