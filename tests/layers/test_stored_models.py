"""Version-1 model files, never to be written again. The voice ones only tell two synthetic vowels apart."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import crc_core as crc
from scripts.make_omics_sample import FOLDER
from tests.layers.made_up import speakers

STORED = Path(__file__).parent / "models_v1"


@pytest.mark.parametrize("name", ["omics", "voice_cnn", "voice_rnn", "voice_measures"])
def test_version_1_files_give_the_risks_that_they_gave(name, tmp_path):
    if name == "omics":
        sheet = pd.read_csv(FOLDER / "clinical.csv").head(12)
        layers = {layer: FOLDER / f"{layer}.tsv" for layer in ("mirna", "protein")}
    else:
        sheet, layers = speakers(tmp_path, 3), {"voice": tmp_path}
    expected = pd.read_csv(STORED / "expected.csv", index_col="model").loc[name]
    # The stored risks are of each recording. The networks give a speaker's two recordings the same.
    if name == "voice_measures":
        sheet = sheet.drop(columns="speaker")
    elif name != "omics":
        expected = expected[::2]
    table = crc.load_model(STORED / f"{name}.crcmodel").assess(sheet, "cohort", layers=layers).table
    # A spectrogram is rounded to bytes, and another platform may round a few of them the other way.
    np.testing.assert_allclose(table[expected.columns], expected, rtol=1e-5 if name == "omics" else 1e-3)
