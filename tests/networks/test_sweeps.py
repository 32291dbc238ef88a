import numpy as np
import pandas as pd
import pytest

import crc_core as crc
from crc_core import sweeps
from crc_core.equation import expit


def sheet(rows=150):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "Patient ID": [f"P{number}" for number in range(rows)],
            "Sex": rng.choice(["male", "female"], rows),
            "Hemoglobin (g/L)": rng.normal(130, 20, rows).round(),
            "Platelets (10^9/L)": rng.normal(330, 80, rows).round(),
            "Marker": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        }
    )
    return table.assign(Cancer=(rng.random(rows) < expit((125 - table["Hemoglobin (g/L)"]) / 8)).astype(int))


def read(table):
    return crc.read_cohort(table, outcome="Cancer", positive="1")


@pytest.fixture
def two_networks(monkeypatch):
    monkeypatch.setattr(sweeps, "NETWORKS", ((1, 3), (1, 10)))


def test_the_component_sweep_is_the_evaluation_of_each_k_that_the_table_allows():
    cohort, steps = read(sheet()), []
    table = sweeps.sweep_components(cohort, seed=3, on_progress=lambda *step: steps.append(step))
    assert table["k"].tolist() == [1, 2, 3, 4]
    assert steps == [(k, 4, f"k = {k}") for k in table["k"]]
    assert (np.diff(table["reconstruction_error"]) < 0).all()
    assert table["auc"].is_unique
    expected = crc.evaluate(cohort, "ecp", parameters={"n_components": 2}, seed=3).summary().iloc[0]
    found = table.loc[1, ["precision", "recall", "f1", "auc"]]
    assert found.tolist() == expected[["precision", "sensitivity", "f1", "auc"]].tolist()


def test_the_network_sweep_trains_the_ten_networks():
    table = sweeps.sweep_networks(read(sheet())).set_index(["layers", "units"])
    assert len(table) == 10
    assert table.loc[(5, 40), "weights"] == (4 + 1) * 40 + 4 * 41 * 40 + 41
    assert (table["epochs"] - table["best_epoch"] == 6).all()
    assert (table["gradient"] > 0).all()
    assert (table.loc[1, "test_auc"] > 0.75).all()
    assert (table.loc[1, "test_mse"] < table.loc[1, "baseline_mse"]).all()


def test_the_index_is_learnt_without_an_outcome(two_networks):
    table = sweeps.sweep_networks(crc.read_cohort(sheet(400).drop(columns="Cancer")), target="index")
    assert "test_auc" not in table
    assert (table["test_mse"] < 0.2 * table["baseline_mse"]).all()


def test_repeated_rows_of_a_patient_cannot_be_memorised(two_networks):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 30))).add_prefix("Marker ")
    table = table.assign(**{"Patient ID": sheet()["Patient ID"], "Cancer": rng.integers(2, size=150)})
    result = sweeps.sweep_networks(read(pd.concat([table] * 4, ignore_index=True)))
    assert (result["test_mse"] > 0.8 * result["baseline_mse"]).all()


def test_a_sample_of_rows_keeps_the_share_of_each_outcome():
    kinds = (np.arange(5000) < 100).astype(int)
    shares = sweeps._sample_shares(kinds, np.random.default_rng(0))
    assert np.bincount(kinds, shares > 0).tolist() == [1000, 100]
    assert np.bincount(kinds, shares) == pytest.approx([0.98, 0.02])


@pytest.mark.parametrize(
    ("columns", "target", "message"),
    [
        (["Patient ID", "Marker"], "index", "out-of-range index"),
        (["Patient ID", "Marker"], "outcome", "each patient's outcome"),
        (["Patient ID", "Marker"], "stage", 'no target "stage"'),
    ],
)
def test_a_target_that_the_sheet_lacks_is_refused(columns, target, message):
    with pytest.raises(crc.InputError, match=message):
        sweeps.sweep_networks(crc.read_cohort(sheet()[columns]), target=target)
