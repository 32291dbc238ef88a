"""Staging, voice and large layers: `python -m benchmarks.layers staging|voice|size [FEATURES PATIENTS]`.

The first two read the public cohorts in the folder that CRC_DATA_DIR names.
"""

import io
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import crc_core as crc
from benchmarks.measuring import CRC, command_cost

SEEDS = 5
SIGNAL_FEATURES = 20
_FILES = {
    "mirna": "mirna_rpm.tsv",
    "protein": "rppa.tsv",
    "mrna": "mrna_zscores.tsv",
    "methylation": "methylation_500cpg_tumour.tsv",
}


def show(table: pd.DataFrame, by: list[str], *measures: str) -> None:
    print(table.groupby(by, sort=False)[list(measures)].agg(["mean", "min", "max"]).round(3).to_string())


def staging() -> None:
    folder, rows = Path(os.environ["CRC_DATA_DIR"]) / "tcga_coadread", []
    layers = {name: folder / file for name, file in _FILES.items()}
    for left_out in ([], ["mrna", "methylation"], ["mrna", "methylation", "clinical"]):
        cohort = crc.read_cohort(
            folder / "clinical.tsv",
            outcome="pathologic_stage",
            positive="late",
            layers=layers,
            exclude=left_out,
        )
        for seed in range(3):
            evaluation = crc.evaluate(cohort, ["auto", "dbn_elm_bp"], seed=seed, jobs=1)
            table = evaluation.summary() if left_out else crc.compare_layers(evaluation, jobs=1)
            rows.append(table.assign(layer="without " + ", ".join(left_out)) if left_out else table)
            rows[-1]["patients"] = table[["tp", "fp", "fn", "tn"]].sum(axis=1)
    show(pd.concat(rows), ["layer", "patients", "algorithm"], "auc")


def voice() -> None:
    folder, rows = Path(os.environ["CRC_DATA_DIR"]) / "voice_als", []
    start = time.process_time()
    cohort = crc.read_cohort(
        folder / "manifest.csv", outcome="label", positive="als", layers={"voice": folder}, exclude="clinical"
    )
    print(f"Read and measured {len(cohort)} speakers in {time.process_time() - start:.1f} CPU seconds")
    assert cohort.outcome is not None
    for seed in range(10, 10 + SEEDS):
        shuffled = np.random.default_rng(seed).permutation(cohort.outcome.values)
        by_chance = replace(cohort, outcome=replace(cohort.outcome, values=shuffled))
        for labels, data in (("real", cohort), ("shuffled", by_chance)):
            evaluation = crc.evaluate(data, ["voice_cnn", "voice_rnn", "auto"], seed=seed, jobs=1)
            rows.append(evaluation.summary().assign(labels=labels))
    show(pd.concat(rows), ["labels", "algorithm"], "auc")


def size(features: int = 60_000, patients: int = 1000) -> None:
    """The whole `crc compare` on a made-up matrix, in which a few features follow the stage."""
    rng, late = np.random.default_rng(0), np.arange(patients) % 2
    ids = [f"TCGA-AA-{number:04}" for number in range(patients)]
    values = rng.standard_normal((patients, features), np.float32)
    values[:, :SIGNAL_FEATURES] += 0.5 * late[:, None]
    with tempfile.TemporaryDirectory() as folder:
        sheet, layer = Path(folder) / "sheet.csv", Path(folder) / "layer.csv"
        pd.DataFrame({"barcode": ids, "stage": 1 + 2 * late}).to_csv(sheet, index=False)
        genes = [f"G{number}" for number in range(features)]
        pyarrow.csv.write_csv(pa.table([genes, *values.round(4)], ["gene", *ids]), layer)
        del values
        study = ["--outcome", "stage", "--positive", "late", "--algorithms", "auto"]
        spent, table = command_cost(*CRC, "compare", sheet, "--layer", f"wide={layer}", *study)
        auc = pd.read_csv(io.BytesIO(table))["auc"].item()
        megabytes = layer.stat().st_size / 1e6
    print(f"{features:,} x {patients:,} in {megabytes:.0f} MB of text: AUC {auc:.2f}")
    print(f"{spent.megabytes / 1000:.1f} GB of memory at most, {spent.seconds:.0f} seconds")


if __name__ == "__main__":
    {"staging": staging, "voice": voice, "size": size}[sys.argv[1]](*map(int, sys.argv[2:]))
