"""How often each algorithm's 95 % intervals hold the share of cases among new patients with that score.

python -m benchmarks.coverage [KEY ...]
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import crc_core as crc
from crc_core.catalog import TABULAR
from crc_core.equation import Z_95

COHORTS, SIZES = 20, (200, 1000)


def people(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A quarter are cases. A skewed marker, two even ones and a symptom matter, and eight columns do not."""
    y = np.arange(count) < count // 4
    X = rng.normal(size=(count, 12)) + np.outer(y, [1.1, 0.6, 0.4, 0.6, *[0] * 8])
    X[:, 0], X[:, 3] = np.exp(X[:, 0]), X[:, 3] > 1
    return X, y


def coverage(key: str, size: int) -> float:
    """The truth is a smooth curve through 20,000 new patients' scores and outcomes."""
    rng = np.random.default_rng(size)
    population, outcomes = people(20_000, rng)
    covered = []
    for seed in range(COHORTS):
        model = crc.classifier(key, random_state=seed).fit(*people(size, rng))
        scores = model.scores(population)[:, None]
        curve = make_pipeline(SplineTransformer(4), LogisticRegression(alpha=0.01, max_iter=500))
        errors = curve.fit(scores, outcomes).decision_function(scores) - model.equation_.logits(scores)
        covered.append(np.mean(np.abs(errors) <= Z_95 * model.equation_.standard_errors(scores)))
    return float(np.mean(covered))


if __name__ == "__main__":
    for key in sys.argv[1:] or TABULAR:
        print(key, *(f"{size} patients: {coverage(key, size):.1%}" for size in SIZES), sep="\t", flush=True)
