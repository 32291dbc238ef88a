"""Refit the reference model: `python -m scripts.fit_reference baxter2016.tsv`."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import crc_core as crc
from crc_core import metrics, protocols
from crc_core.clinical import reference
from crc_core.equation import Equation, expit


def fit_reference(path: Path) -> dict[str, Any]:
    cohort = crc.read_cohort(path, outcome="dx", positive="cancer", units={"fit": "oc-sensor"})
    terms, outcomes = reference.ReferenceTerms().scores(cohort.values), cohort.outcome.values

    def held_out(protocol: str) -> np.ndarray:
        risks = np.empty(len(cohort))
        for part in protocols.split(cohort, protocol, seed=0):
            fold = Equation.fit(terms[part.train], outcomes[part.train])
            risks[part.test] = expit(fold.logits(terms[part.test]))
        return risks

    equation = Equation.fit(terms, outcomes)
    other_site = held_out("site")
    return {
        "coefficients": equation.coefficients.tolist(),
        "covariance": equation.covariance.tolist(),
        "patients": len(cohort),
        "cases": int(outcomes.sum()),
        "ages": [cohort.values["age"].min(), cohort.values["age"].max()],
        "auc": list(metrics.auc(outcomes, held_out("5-fold"))),
        "auc_other_site": metrics.auc(outcomes, other_site).value,
        "slope_other_site": metrics.calibration_slope(outcomes, other_site).value,
    }


if __name__ == "__main__":
    target = Path(reference.__file__).with_suffix(".json")
    target.write_text(json.dumps(fit_reference(Path(sys.argv[1])), indent=2) + "\n", encoding="utf-8")
    print(f"Wrote {target}")
