import numpy as np
import pandas as pd
import pytest

import crc_core as crc
from crc_core.features import METHODS, affordable_sample, distribution
from tests.core.cohorts import labelled, patients


@pytest.mark.parametrize("method", METHODS)
def test_each_method_ranks_every_feature_once(method):
    table = crc.rank_features(labelled(patients()), method)
    assert list(table.columns[:3]) == ["feature", "weight", "selected"]
    assert sorted(table["feature"]) == ["Diet", "age", "fit", "hemoglobin", "noise", "sex"]
    assert table["weight"].is_monotonic_decreasing
    assert method in ("spca", "relief") or table.loc[0, ["feature", "selected"]].tolist() == ["fit", True]


def test_repeated_rows_do_not_change_a_ranking():
    table = patients()
    doubled = crc.rank_features(labelled(pd.concat([table, table[:150]])))
    pd.testing.assert_frame_equal(doubled, crc.rank_features(labelled(table)))


def test_only_real_effects_pass_the_chance_line():
    rng, false_alarms = np.random.default_rng(0), 0
    for _ in range(12):
        y = np.arange(200) < 50
        table = pd.DataFrame(np.hstack([rng.normal(size=(200, 5)), rng.random((200, 5)) < 0.4])).add_prefix(
            "x"
        )
        table = table.assign(real=y * 1.5 + rng.normal(size=200), Diagnosis=np.where(y, "CRC", "normal"))
        ranking = crc.rank_features(labelled(table), resamples=20).set_index("feature")
        clear = ranking["weight"] > ranking["chance"]
        assert clear.pop("real") and ranking["weight_low"]["real"] < ranking["weight_high"]["real"]
        false_alarms += clear.any()
    assert false_alarms <= 3


def test_h_shows_planted_blocks_and_needs_no_outcome():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(300, 3))
    table = pd.DataFrame(
        {f"{'abc'[i % 3]}_{i}": causes[:, i % 3] + rng.normal(0, 0.2, 300) for i in range(12)}
    )
    factors = crc.factorize(crc.read_cohort(table), 3)
    blocks = factors.h["feature"].str[0].to_numpy().reshape(3, 4)
    assert (blocks == blocks[:, :1]).all()
    product = factors.w.iloc[:, 2:].to_numpy() @ factors.h.iloc[:, 1:].to_numpy().T
    assert np.linalg.norm(product - factors.matrix) / np.linalg.norm(factors.matrix) == pytest.approx(
        factors.error, abs=1e-3
    )
    assert (factors.components()["stability"] > 0.95).all()

    cohort = labelled(
        table.assign(Diagnosis=np.where(causes[:, 0] + rng.normal(size=300) > 0.5, "CRC", "normal"))
    )
    with_outcome = crc.factorize(cohort, 3)
    pd.testing.assert_frame_equal(with_outcome.h, factors.h)
    differing = with_outcome.components().sort_values("q").iloc[0]
    assert differing["top_features"].startswith("a_") and differing["auc"] > 0.7


@pytest.mark.parametrize("name", ["fit", "age", "Diet", "noise"])
def test_a_distribution_accounts_for_every_patient(name):
    shares = distribution(labelled(patients()), name)
    assert shares[["cases", "controls"]].sum().tolist() == pytest.approx([1, 1])
    assert shares["bin"].is_unique and 3 <= len(shares) <= 10


def test_a_large_cohorts_sample_keeps_its_rare_cases():
    table = patients(6000).assign(Diagnosis=np.where(np.arange(6000) % 100 == 7, "CRC", "normal"))
    sample = affordable_sample(labelled(table))
    assert len(sample) < 4000 and sample.outcome.values.sum() == 60
