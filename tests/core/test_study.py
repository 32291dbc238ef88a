import hashlib
import html
import re
import shlex
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import recall_score, roc_auc_score

import crc_core as crc
from crc_core.evaluation import HeldOut
from crc_core.study import breakdowns, checks, curves
from crc_core.study.presets import PRESETS
from crc_core.study.verdict import differences, verdict
from tests.core.cohorts import labelled, patients


@pytest.fixture(scope="module")
def evaluation():
    return crc.evaluate(
        labelled(patients(400).assign(Hospital=np.arange(400) % 2)), "logistic", baselines=True
    )


def test_the_verdict_claims_only_what_the_data_show(evaluation):
    assert "cannot tell it from" in verdict(evaluation) and "clearly" not in verdict(evaluation)
    table = patients(400)
    table["marker"] = (table["Diagnosis"] == "CRC") * 2 + np.random.default_rng(7).normal(size=400)
    stronger = crc.evaluate(labelled(table), "logistic", baselines=True)
    assert verdict(stronger).startswith("Logistic regression did best")
    assert verdict(stronger).endswith("clearly ahead of FIT alone.")
    assert differences(stronger)["difference"][0] == pytest.approx(-stronger.summary()["auc"].diff()[1])
    table["Diagnosis"] = np.random.default_rng(0).permutation(table["Diagnosis"])
    assert verdict(crc.evaluate(labelled(table), ["lda", "tree"])).startswith("No algorithm clearly")


def test_roc_and_calibration_equal_scikit_learns(evaluation):
    held = evaluation.held_out("logistic")
    roc = curves.roc(evaluation).query("algorithm == 'logistic'")
    assert np.trapezoid(roc["sensitivity"], roc["false_positive_rate"]) == pytest.approx(
        roc_auc_score(held.outcomes, held.risks[0])
    )
    observed, predicted = calibration_curve(held.outcomes, held.risks[0], n_bins=10, strategy="quantile")
    groups = curves.calibration(evaluation).query("algorithm == 'logistic'")
    np.testing.assert_allclose(groups[["observed", "predicted"]].T, [observed, predicted])


@pytest.mark.parametrize(
    ("prevalence", "net_benefit", "everyone"),
    [
        (None, [0.1981578947, 0.08875, -0.08], [0.2, 0.05, -0.52]),
        (0.033, [0.0236947852, 0.004374138, -0.0114730424], [0.0229239027, -0.0086049544, -0.0781881533]),
    ],
)
def test_net_benefit_equals_dcurves(prevalence, net_benefit, everyone):
    """The expected values are from `dcurves.dca` 1.1.7, which cannot be installed beside pandas 3."""
    rows = np.arange(200)
    risks = (rows * 37 % 199 + 0.5) / 250
    held = HeldOut(rows, ((rows * 53 % 101) / 101 < risks * 0.6).astype(int), risks[None], risks[None])
    ours = curves.decision(SimpleNamespace(folds=["x"], held_out=lambda _: held), prevalence).iloc[
        [4, 19, 49]
    ]
    np.testing.assert_allclose(ours[["net_benefit", "everyone"]].T, [net_benefit, everyone], atol=1e-9)


def test_per_thousand_by_hand():
    summary = pd.DataFrame(
        [
            {
                "algorithm": "x",
                "sensitivity": 0.9,
                "specificity": 0.8,
                "sensitivity_low": 0.8,
                "sensitivity_high": 0.95,
            }
        ]
    )
    row = breakdowns.per_thousand(summary, "2%").iloc[0, 1:]
    assert row.tolist() == pytest.approx([18 + 196, 18, 2, 1, 4])


def test_subgroups_partition_the_patients(evaluation):
    table = breakdowns.subgroups(evaluation).query("algorithm == 'logistic'")
    assert table.groupby("by")["patients"].sum().to_dict() == {"Age": 400, "Sex": 400, "Site": 400}
    rows = evaluation.predictions.query("algorithm == 'logistic'")
    women = rows[evaluation.cohort.values["sex"].to_numpy()[rows["row"]] == "female"]
    ours = table.set_index("group").loc["female"]
    assert ours["auc"] == pytest.approx(roc_auc_score(women["outcome"], women["risk"]))
    assert ours["sensitivity"] == pytest.approx(
        recall_score(women["outcome"], women["risk"] >= women["threshold"])
    )


def test_the_referral_rule_is_the_patients_pages(evaluation):
    row = breakdowns.under_referral_rule(evaluation, "referred", 0.02).iloc[0]
    referred = (
        crc.train(evaluation).assess(evaluation.cohort, "referred", threshold=0.02).table["band"] == "refer"
    )
    is_case = evaluation.cohort.outcome.values == 1
    assert (row["tp"], row["fp"]) == (referred[is_case].sum(), referred[~is_case].sum())


def test_a_site_or_gaps_that_give_the_outcome_away_are_found(evaluation):
    assert checks.shortcuts(evaluation.cohort)["suspect"].tolist() == [False]
    table, rng = patients(400), np.random.default_rng(7)
    biased = (table["Diagnosis"] == "CRC") ^ (rng.random(400) < 0.25)
    table = table.assign(Hospital=np.where(biased, "North", "South"), noise=table["noise"].where(biased))
    assert checks.shortcuts(labelled(table))["suspect"].tolist() == [True, True]


def test_the_sample_size_check_only_advises():
    assert checks.sample_size(labelled(patients(400))).severity == "info"
    assert checks.sample_size(labelled(patients(80))).severity == "warning"


@pytest.mark.parametrize("name", list(PRESETS))
def test_each_preset_runs(name):
    preset = PRESETS[name]
    protocol = "holdout" if preset.protocol == "repeated" else preset.protocol
    result = crc.evaluate(
        labelled(patients(150)), preset.algorithms, protocol=protocol, options=preset.options, jobs=1
    )
    assert not result.failures and tuple(result.folds) == preset.algorithms


def test_the_report_holds_no_patient_and_its_command_repeats_the_study(crc_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = patients(150, prefix="Secret").rename(columns={"noise": "</script><b>x", "FIT (µg/g)": "FIT"})
    table.to_csv("my cohort.csv", index=False)
    options = [
        "--outcome",
        "Diagnosis",
        "--positive",
        "CRC",
        "--unit",
        "fit=ug/g",
        "--exclude",
        "Diet",
        "--seed",
        4,
    ]
    first = crc_cli(
        "compare",
        "my cohort.csv",
        *options,
        "--algorithms",
        "lda,dnn",
        "--protocol=4-fold",
        "--report",
        "r.html",
    )
    report = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert first.code == 0 and "Secret0" not in report and "</script><b>x" not in report
    assert hashlib.sha256((tmp_path / "my cohort.csv").read_bytes()).hexdigest() in report
    assert "27. Use in care" in report and "only the authors know" in report
    again = crc_cli(*shlex.split(html.unescape(re.search("<code>crc (.*?)</code>", report)[1])))
    assert "FIT alone" in report and again.table["algorithm"].tolist() == [
        "lda",
        "dnn",
        "logistic",
        "fit_alone",
    ]
    timeless = first.table.columns.drop(["seconds", "fit_seconds", "score_seconds"])
    pd.testing.assert_frame_equal(first.table[timeless], again.table[timeless][:2])
