"""From held-out scores to risks, and to the risk at which a patient counts as positive."""

import numpy as np

from crc_core.equation import Equation, expit

TARGET_SENSITIVITY = 0.9
# The least slope, in log-odds per standard deviation of the score: it keeps the order and claims nothing.
LEAST_SLOPE = 0.01
# Held-out scores are not independent: each comes from a model fitted on the other patients' outcomes. That
# doubles the slope's variance when there is no signal and adds little when it is strong. In simulation,
# intervals cover about 90 % without this factor and 95 % with it.
DEPENDENCE = 1.5


def calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray, refit_spread: float = 0.0) -> Equation:
    """A logistic equation over held-out scores, with a slope that is finite and positive.

    `weights` add up to 1 for each patient, so that repeated rows do not narrow the intervals.
    `refit_spread` is how far, in log-odds, the final model's scores may mean something else than these.
    """
    cases, controls = weights @ y, weights @ (1 - y)
    # Platt's (1999) targets: no finite sample justifies a risk of 0 or 1.
    targets = np.where(y == 1, (cases + 1) / (cases + 2), 1 / (controls + 2))
    centre, spread = scores.mean(), scores.std() if np.ptp(scores) > 1e-12 else 1.0
    z = (scores - centre) / spread
    fitted = Equation.fit(z, targets, weights)
    coefficients = fitted.coefficients
    if coefficients[1] < LEAST_SLOPE:
        coefficients = np.array([np.log(cases / controls), LEAST_SLOPE])
    unscale = np.array([[1, -centre / spread], [0, 1 / spread]])
    covariance = DEPENDENCE * unscale @ fitted.covariance @ unscale.T
    covariance[0, 0] += _misfit(fitted, z, targets, weights) + refit_spread**2
    return Equation(unscale @ coefficients, covariance, float(cases / (cases + controls)))


def _misfit(straight: Equation, z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The mean squared log-odds by which a straight line misses the scores' own curve.

    A saturated score bends away from the line, and more patients would only narrow the interval around the
    wrong value. The bend is measured by a line with three kinks, less the part that noise would give.
    """
    kinks = np.unique(np.quantile(z, [0.15, 0.5, 0.85]))
    terms = np.column_stack([z, np.maximum(z[:, None] - kinks, 0)])
    line, bent = straight.logits(z), Equation.fit(terms, targets, weights).logits(terms)
    gain = 2 * weights @ (np.logaddexp(0, line) - np.logaddexp(0, bent) - targets * (line - bent))
    # Where there are no cases the kinked line can dive, so no patient counts for more than one log-odds.
    missed = np.average(np.minimum((bent - line) ** 2, 1.0), weights=weights)
    return float(missed * (1 - len(kinks) / max(gain, len(kinks))))


def sensitive_threshold(equation: Equation, case_scores: np.ndarray, weights: np.ndarray) -> float:
    """The highest risk that a new case is expected to reach nine times in ten.

    A new case falls below the k-th lowest of m held-out cases with probability k / (m + 1).
    """
    order = np.argsort(case_scores)
    allowed = (1 - TARGET_SENSITIVITY) * (weights.sum() + 1)
    last = max(np.searchsorted(np.cumsum(weights[order]), allowed + 1e-9) - 1, 0)
    # A hair lower, so that rounding cannot drop a patient who ties with that case.
    return float(expit(equation.logits(case_scores[order[[last]]]) - 1e-9)[0])
