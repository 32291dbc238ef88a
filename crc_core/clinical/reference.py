"""The reference model: FIT and age, fitted on the 490 people of Baxter et al. (Genome Medicine 2016).

`python -m scripts.fit_reference` writes reference.json from that cohort.
"""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

# In µg/g. Below the first, devices cannot measure; above the second, many stop counting.
FIT_LIMITS = (2.0, 400.0)
CENTRE_AGE = 60.0


@dataclass(frozen=True)
class ReferenceTerms:
    """The two terms of the equation: ln FIT, and age in decades from 60."""

    def scores(self, inputs: pd.DataFrame) -> np.ndarray:
        fit, age = inputs["fit"].to_numpy(float), inputs["age"].to_numpy(float)
        return np.column_stack([np.log(np.clip(fit, *FIT_LIMITS)), (age - CENTRE_AGE) / 10])


def shipped_fit() -> dict[str, Any]:
    """The coefficients and their covariance, the cohort's size and ages, and the measured AUCs."""
    return json.loads(files(__package__).joinpath("reference.json").read_text(encoding="utf-8"))
