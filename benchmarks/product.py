"""Relief, intervals, explanations and the command line, each beside its peer in the same run.

python -m benchmarks.product [relief] [interval] [explain] [predict] [jobs]
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import crc_core as crc
from benchmarks.measuring import CRC, report, seconds
from crc_core import metrics
from scripts.make_samples import FOLDER, exam_reports

_RELIEF = """
import sys, timeit, numpy as np
from {} import ReliefF
X, y = np.load(sys.argv[1]).values()
print(min(timeit.repeat(lambda: ReliefF(n_neighbors=10, {}).fit(X, y), number=1, repeat=int(sys.argv[2]))))
"""


def run(*command: object) -> bytes:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True).stdout


def relief() -> None:
    """fast-select needs an older NumPy than CRC Risk's, so CRC_PEER_PYTHON names a Python that has it."""
    import skrebate

    rng, peer = np.random.default_rng(0), os.environ.get("CRC_PEER_PYTHON")
    for rows, columns in ((3000, 30), (200, 5000)):
        X = rng.normal(size=(rows, columns))
        y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows) > 0.5).astype(int)
        work, ours = f"ReliefF, {rows} x {columns}", seconds(partial(crc.ReliefF().fit, X, y))
        report(work, ours, "skrebate", seconds(partial(skrebate.ReliefF(n_neighbors=10).fit, X, y), 1))
        if not peer:
            print(f"{work}: fast-select is left out, since CRC_PEER_PYTHON is not set")
            continue
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder) / "table.npz", X, y)
            own_fits = partial(run, sys.executable, "-c", _RELIEF.format("crc_core", ""), path)
            peer_fits = partial(run, peer, "-c", _RELIEF.format("fast_select", "backend='cpu'"), path)
            report(work, ours, "fast-select, warm", float(peer_fits(4)))
            ours, theirs = (seconds(partial(fits, 1), 2) for fits in (own_fits, peer_fits))
            report(f"{work}, in a new process", ours, "fast-select, cold", theirs)


def interval() -> None:
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)

    def loop(y: np.ndarray, risks: np.ndarray) -> None:
        for _ in range(1000):
            rows = rng.integers(len(y), size=len(y))
            roc_auc_score(y[rows], risks[rows])

    for count in (500, 20_000):
        y = (rng.random(count) < 0.2).astype(int)
        risks = y + rng.normal(size=count)
        ours, theirs = seconds(partial(metrics.auc, y, risks)), seconds(partial(loop, y, risks), 1)
        report(f"AUC and interval, {count} patients", ours, "1,000 resamples", theirs)


def explain() -> None:
    import shap

    table = exam_reports(1000, 0.25, seed=11).drop(columns=["Sex", "Physical activity"])
    cohort = crc.read_cohort(table, outcome="Diagnosis")
    for key in ("auto", "ecp"):
        model = crc.load_model(crc.train(crc.evaluate(cohort, key)).to_bytes())
        assessment = model.assess(cohort, "referred")
        values, row = assessment.values, int(assessment.table["risk"].idxmax())

        def logits(
            rows: np.ndarray, model: crc.Model = model, names: pd.Index = values.columns
        ) -> np.ndarray:
            return model.predictor.logits(pd.DataFrame(rows, columns=names))

        explainer = shap.PermutationExplainer(logits, values.to_numpy()[:100])
        theirs = seconds(partial(explainer, values.to_numpy()[[row]], silent=True), 2)
        report(f"Explaining one patient, {key}", seconds(partial(assessment.explain, row)), "SHAP", theirs)


def predict() -> None:
    ours = seconds(
        partial(run, *CRC, "predict", FOLDER / "synthetic_clinic_list.csv", "--setting", "referred"), 7
    )
    report(
        "crc predict, 30 patients",
        ours,
        "import pandas",
        seconds(partial(run, sys.executable, "-c", "import pandas"), 7),
    )


def jobs() -> None:
    command = [
        *CRC,
        "compare",
        FOLDER / "synthetic_cohort.csv",
        "--outcome",
        "Diagnosis",
        "--algorithms",
        "all",
    ]
    pairs = [[seconds(partial(run, *command, "--jobs", count), 1) for count in (2, 1)] for _ in range(3)]
    two, one = np.median(pairs, axis=0)
    report("crc compare, all algorithms, 2 jobs", two, "1 job", one)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (relief, interval, explain, predict, jobs)}
    for name in sys.argv[1:] or parts:
        parts[name]()
