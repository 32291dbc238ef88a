"""Small made-up cohorts with a known truth."""

import numpy as np
import pandas as pd

import crc_core as crc


def patients(count=300, seed=0, prefix="P"):
    """FIT and age matter; `noise` and `Diet` do not."""
    rng = np.random.default_rng(seed)
    age, fit = rng.integers(40, 86, count), np.exp(rng.normal(2, 1.5, count)).clip(0, 900).round(1)
    logits = -3.6 + 1.1 * np.log(fit + 1) + 0.04 * (age - 60)
    return pd.DataFrame(
        {
            "Patient ID": [f"{prefix}{number:05}" for number in range(count)],
            "Age": age,
            "Sex": rng.choice(["M", "F"], count),
            "FIT (µg/g)": fit,
            "Hb (g/L)": rng.normal(145, 6, count).round(),
            "noise": rng.normal(size=count).round(4),
            "Diet": rng.choice(["mixed", "vegetarian", "fish"], count),
            "Diagnosis": np.where(rng.random(count) < 1 / (1 + np.exp(-logits)), "CRC", "normal"),
        }
    )


def labelled(table, **reading):
    return crc.read_cohort(table, **{"outcome": "Diagnosis", "positive": "CRC"} | reading)


def trained(table, algorithm="logistic", **reading):
    return crc.train(crc.evaluate(labelled(table, **reading), algorithm, jobs=1))


def sheet(header, *rows):
    return "\n".join([header, *rows]).encode()
