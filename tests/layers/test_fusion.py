import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr

import crc_core as crc
from crc_core.cli import main
from crc_core.equation import logit
from crc_core.estimators.screening import FEWEST_KEPT, separation, strongest
from crc_core.layer_views import describe
from scripts import make_omics_sample
from tests.layers.made_up import matrix, staged, study

SAMPLE = make_omics_sample.FOLDER


def auc(cohort, key="logistic", **settings):
    return crc.evaluate(cohort, key, jobs=1, **settings).summary()["auc"].item()


def with_signal(rng, late, width, effect=1.0):
    values = rng.normal(size=(len(late), width))
    values[:, :4] += effect * late[:, None]
    return values


def test_separation_is_the_squared_correlation_times_the_count():
    _, late, rng = study(40)
    values = np.where(rng.random((40, 6)) < 0.2, np.nan, 1e6 + with_signal(rng, late, 6))
    rows = np.arange(40) < 30
    for column, found in zip(values.T, separation(values, 1.0 * late, 1.0 * rows[None])[0], strict=True):
        known = rows & ~np.isnan(column)
        assert found == pytest.approx(known.sum() * pearsonr(column[known], late[known]).statistic ** 2)


def test_few_strong_effects_keep_few_columns_and_many_weak_ones_keep_many():
    z = np.random.default_rng(0).normal(size=20_000)
    few, many = (
        strongest((z + size * (np.arange(len(z)) < count)) ** 2) for count, size in ((30, 7), (2000, 1.5))
    )
    assert set(range(30)) <= set(few) and len(few) < 60 and len(many) > 250


@pytest.mark.parametrize("key", ["auto", "forest", "knn"])
def test_having_a_layer_predicts_nothing(key):
    sheet, late, rng = study(240)
    has = rng.random(240) < np.where(late, 0.95, 0.15)
    layers = {
        "a": matrix(sheet, rng.normal(size=(240, 12)), has),
        "b": matrix(sheet, rng.normal(size=(240, 3))),
    }
    assert np.mean(has == late) > 0.85
    assert auc(staged(sheet, layers=layers), key) < 0.6


@pytest.mark.parametrize("seed", range(6))
def test_nor_does_a_chance_slope_in_a_layer_that_few_controls_have(seed):
    sheet, late, rng = study(300, seed)
    has = rng.random(300) < np.where(late, 0.97, 0.1)
    sheet["age"] = rng.integers(40, 80, 300)
    assert auc(staged(sheet, layers={"a": matrix(sheet, rng.normal(size=(300, 40)), has)})) < 0.6


def test_a_wide_layer_of_noise_neither_drowns_a_signal_nor_fakes_one():
    sheet, late, rng = study()
    narrow, wide = matrix(sheet, with_signal(rng, late, 6)), matrix(sheet, rng.normal(size=(160, 3000)))
    evaluation = crc.evaluate(staged(sheet, layers={"narrow": narrow, "wide": wide}), "lda", jobs=1)
    table = crc.compare_layers(evaluation, jobs=1).set_index("layer")
    assert table.loc["narrow", "auc"] > 0.85
    assert table.loc["all", "auc"] > table.loc["narrow", "auc"] - 0.02
    assert table.loc["wide", "auc"] < 0.6
    assert table.loc["wide", "brier"] < 0.26


def test_a_wide_model_keeps_few_features_and_finds_the_right_ones():
    sheet, late, rng = study()
    cohort = staged(sheet, layers={"wide": matrix(sheet, with_signal(rng, late, 3000, 1.5))})
    model = crc.train(crc.evaluate(cohort, "lda", jobs=1))
    assert model.summary["auc"] > 0.8
    assert {f"wide:G{number}" for number in range(4)} < set(model.inputs.variables)
    assert FEWEST_KEPT <= len(model.inputs.variables) < 1000


@pytest.fixture(scope="module")
def trained():
    sheet, late, rng = study()
    sheet["age"], sheet["sex"] = rng.integers(40, 80, 160), rng.choice(["f", "m"], 160)
    a, b = with_signal(rng, late, 8), np.exp(5 + with_signal(rng, late, 8))
    a[rng.random(a.shape) < 0.02] = np.nan
    layers = {"a": matrix(sheet, a, slice(140)), "b": matrix(sheet, b, slice(30, 150))}
    evaluation = crc.evaluate(staged(sheet, layers=layers), "logistic", options="em-imputation", jobs=1)
    return sheet, layers, evaluation, crc.train(evaluation, setting="cohort")


def test_a_saved_model_scores_new_files_however_they_are_ordered(trained):
    sheet, layers, _, model = trained
    loaded = crc.load_model(model.to_bytes())
    table = loaded.assess(sheet, layers=layers).table
    turned = {"B": layers["b"].iloc[::-1, ::-1].T, "A": layers["a"].T}
    np.testing.assert_allclose(loaded.assess(sheet[28:33], layers=turned).table["risk"], table["risk"][28:33])
    assert loaded.card.outcome == "late stage (III–IV)"
    assert (table["band"] == "").all()
    assert table["risk"][:150].notna().mean() > 0.9
    assert "does without a layer that is missing: b" in table["remarks"][0]
    assert table["risk"][150:].isna().all() and table["reason"][150:].str.contains("a or b").all()
    with pytest.raises(crc.InputError, match="the model learned it in log2"):
        loaded.assess(sheet, layers={"b": np.log2(layers["b"])})


def test_training_patients_get_their_held_out_risk_and_an_explanation_that_adds_up(trained):
    _, _, evaluation, model = trained
    assessment = model.assess(evaluation.cohort)
    held = evaluation.predictions.set_index("row")["risk"].sort_index()
    assert (assessment.table["risk"] - held).abs().median() < 1e-6
    reasons = assessment.explain(0)["contribution"]
    change = logit(assessment.table["risk"][0]) - logit(assessment.typical_risk(0))
    assert reasons.sum() == pytest.approx(change)
    assert not reasons.filter(like="b:").any()


def test_only_a_model_that_decides_no_referral_does_without_a_main_result_of_the_sheet():
    sheet, late, rng = study()
    sheet["marker"] = rng.normal(1.5 * late).round(2)
    layers = {"a": matrix(sheet, with_signal(rng, late, 6))}
    model = crc.train(crc.evaluate(staged(sheet, layers=layers), "lda", jobs=1), setting="cohort")
    for_cancer = replace(model, card=replace(model.card, is_cancer=True))
    bare = crc.read_cohort(sheet[["barcode"]], layers=layers)
    assert (model.assess(bare).table["filled_in"] == "marker").all()
    assert for_cancer.assess(bare).table["risk"].isna().all()


def test_each_layer_is_measured_on_its_own_patients(trained):
    _, _, evaluation, _ = trained
    table = crc.compare_layers(evaluation, jobs=1).set_index("layer")
    assert table["patients"].to_dict() == {"all": 160, "clinical": 160, "a": 140, "b": 120}
    assert table.loc["clinical", "auc_together"] == table.loc["all", "auc"]
    assert table.loc["clinical", "auc"] < 0.62 < table.loc["b", "auc"] < table.loc["b", "auc_together"]


def test_the_sample_is_what_its_script_writes_and_its_signal_shows():
    for file, table in make_omics_sample.tables().items():
        text = table.to_csv(sep="," if file.endswith(".csv") else "\t", lineterminator="\n")
        assert (SAMPLE / file).read_text(encoding="utf-8") == text
    cohort = staged(SAMPLE / "clinical.csv", layers={"mrna": SAMPLE / "mrna.tsv"})
    assert cohort.synthetic and [name for name in cohort.variables if ":" not in name] == [
        "age",
        "sex",
        "cea",
    ]
    ranking, heatmap = describe(cohort, "mrna", 10)
    assert sum(int(name[-3:]) <= make_omics_sample.SIGNAL_FEATURES for name in ranking["feature"][:8]) >= 5
    assert heatmap["outcome"].is_monotonic_increasing and heatmap.shape[1] == 12


def test_the_commands_take_layers(capsys, tmp_path):
    def run(*words):
        assert main([*map(str, words), "--layer", f"mirna={SAMPLE / 'mirna.tsv'}", "--jobs", "1"]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    sheet, model = SAMPLE / "clinical.csv", tmp_path / "stage.crcmodel"
    late = (sheet, "--outcome", "Stage", "--positive", "late")
    assert "mirna:syn-mir-1" in run("check", sheet)
    assert set(run("features", *late)["group"]) >= {"mirna", "demographic"}
    assert run("compare", *late, "--algorithms", "lda", "--by-layer")["layer"].tolist() == [
        *("all", "clinical", "mirna")
    ]
    run("train", *late, "--algorithm", "lda", "--setting", "cohort", "-o", model)
    assert run("predict", sheet, "--model", model)["risk"].notna().mean() > 0.7
    assert run("validate", *late, "--model", model)["auc"].item() > 0.7
    assert main(["compare", *map(str, late), "--by-layer"]) == 2
    assert main(["compare", *map(str, late), "--algorithms", "voice_cnn"]) == 2


def test_the_reference_model_imports_no_layer():
    code = (
        "import sys, crc_core as crc;"
        "crc.load_model('reference').assess(b'age,FIT (ug/g)\\n60,20', 'referred').table;"
        "print([m for m in sys.modules if m.endswith(('.joining', '.fusion', 'spectrograms', 'soundfile'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_stage_on_tcga_from_barcode_and_stage_alone(data_dir):
    folder = data_dir / "tcga_coadread"
    layers = {"mirna": folder / "mirna_rpm.tsv", "protein": folder / "rppa.tsv"}
    cohort = crc.read_cohort(
        folder / "clinical.tsv",
        outcome="pathologic_stage",
        positive="late",
        layers=layers,
        exclude="clinical",
    )
    assert 0.58 < auc(cohort, "dbn_elm_bp") < 0.85
    assert 0.63 < auc(cohort, "auto") < 0.85
