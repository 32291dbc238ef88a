"""Write the synthetic multi-omics sample: `python -m scripts.make_omics_sample`.

Nobody in it exists, and neither do its genes. Each file is laid out as a different source would do it.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from crc_core.cohort import SYNTHETIC_PREFIX

FOLDER = Path(__file__).resolve().parent.parent / "sample_data" / "omics"
PATIENTS = 180
SIGNAL_FEATURES = 8


def tables(seed: int = 0) -> dict[str, pd.DataFrame]:
    """By file name. The first features of each layer but methylation follow the stage."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"{SYNTHETIC_PREFIX}T{number:03}" for number in range(1, PATIENTS + 1)], name="patient")
    stage = rng.choice(4, PATIENTS, p=[0.17, 0.37, 0.3, 0.16])

    def layer(name: str, width: int, effect: float, share: float) -> pd.DataFrame:
        """Patients by features, as z-scores. A few hidden causes tie the features together."""
        values = rng.normal(size=(PATIENTS, 4)) @ rng.normal(0, 0.25, (4, width))
        values += rng.normal(0, 0.85, values.shape)
        programme = effect * (stage - stage.mean()) + rng.normal(0, 0.7, PATIENTS)
        values[:, :SIGNAL_FEATURES] += np.outer(programme, np.resize([1, -1], SIGNAL_FEATURES))
        table = pd.DataFrame(values, ids, [name.format(number) for number in range(1, width + 1)])
        return table[rng.random(PATIENTS) < share].sample(frac=1, random_state=rng)

    clinical = {
        "Stage": np.array(["Stage I", "Stage IIA", "Stage IIIB", "Stage IV"])[stage],
        "Age": rng.normal(66, 11, PATIENTS).clip(33, 90).round().astype(int),
        "Sex": rng.choice(["female", "male"], PATIENTS),
        "CEA (ng/mL)": np.exp(rng.normal(0.7 + 0.3 * stage, 1)).round(1),
        "Pathologic M": np.where(stage == 3, "M1", "M0"),
        "Survival (months)": rng.exponential(70 - 15 * stage).round(),
    }
    mrna, mirna = layer("GENE{:03}", 150, 0.6, 0.9), layer("syn-mir-{}", 60, 0.4, 0.85)
    methylation, protein = layer("cg{:04}", 80, 0, 0.6), layer("PROT{:02}", 30, 0.3, 0.75)
    depth = rng.lognormal(0, 0.3, (len(mrna), 1))
    counts = rng.poisson(depth * np.exp(rng.normal(5, 0.8, mrna.shape[1]) + 0.5 * mrna))
    return {
        "clinical.csv": pd.DataFrame(clinical, ids),
        "mrna.tsv": pd.DataFrame(counts, mrna.index, mrna.columns).T.rename_axis("gene"),
        "mirna.tsv": np.exp(rng.normal(4, 1.2, mirna.shape[1]) + 0.6 * mirna).round(1).T.rename_axis("mirna"),
        "methylation.tsv": (1 / (1 + np.exp(-methylation))).round(2).T.rename_axis("probe"),
        "protein.tsv": protein.round(2).mask(rng.random(protein.shape) < 0.03),
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, table in tables().items():
        table.to_csv(FOLDER / file, sep="," if file.endswith(".csv") else "\t", lineterminator="\n")
