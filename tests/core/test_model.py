"""Trained models: what they say about new patients, and when they say nothing."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import crc_core as crc
from crc_core.explain import contributions
from tests.core.cohorts import labelled, patients, trained

NEW = patients(40, seed=1, prefix="N").drop(columns="Diagnosis")


@pytest.fixture(scope="module")
def model():
    return trained(patients(500))


def risks(model, table, setting="referred"):
    return model.assess(table, setting).table["risk"]


def test_the_shipped_model_is_the_classifier_corrected_to_the_setting(model):
    cohort = labelled(patients(500))
    classifier = crc.classifier("logistic").fit(cohort.features, cohort.outcome.values)
    expected = classifier.predict_proba(crc.read_cohort(NEW).features)[:, 1]
    np.testing.assert_allclose(risks(model, NEW, "cohort"), expected, atol=1e-9)
    shift = logit(0.033) - logit(cohort.outcome.values.mean())
    np.testing.assert_allclose(risks(model, NEW), expit(logit(expected) + shift), atol=1e-9)
    with pytest.raises(crc.Question, match="--setting"):
        model.assess(NEW)


def test_a_new_sheet_is_matched_by_meaning_and_unit(model):
    other = NEW.rename(
        columns={"Hb (g/L)": "Haemoglobin (g/dL)", "FIT (µg/g)": "f-Hb (ng/mL)", "Diet": "DIET"}
    )
    other["Haemoglobin (g/dL)"] /= 10
    other["f-Hb (ng/mL)"] *= 5
    other["DIET"] = other["DIET"].str.title()
    table = model.assess(other.iloc[:, ::-1], "referred", units={"fit": "oc-sensor"}).table
    np.testing.assert_allclose(table["risk"], risks(model, NEW), atol=1e-9)


@pytest.mark.parametrize("protocol", ["5-fold", "holdout"])
def test_training_patients_get_their_held_out_risk(protocol):
    table = patients(250)
    table["Diagnosis"] = np.random.default_rng(0).permutation(table["Diagnosis"])
    cohort = labelled(table)
    forest = crc.train(crc.evaluate(cohort, "forest", protocol=protocol, jobs=1))
    result = forest.assess(pd.concat([table, NEW]), "cohort").table
    assert result["held_out"].tolist() == [True] * 250 + [False] * 40
    assert roc_auc_score(cohort.outcome.values, result["risk"][:250]) < 0.62
    saved = crc.load_model(forest.to_bytes()).assess(table, "cohort")
    assert roc_auc_score(cohort.outcome.values, saved.table["risk"]) > 0.8
    assert [note.code for note in saved.notes] == ["training-data", "decisive-items"]


def test_a_reason_takes_the_place_of_a_risk(model):
    odd = NEW[:6].astype({"FIT (µg/g)": object, "Hb (g/L)": object})
    odd.loc[0, "FIT (µg/g)"], odd.loc[1, "Age"], odd.loc[2, "Hb (g/L)"] = "", 15, ""
    odd.loc[3, "Diet"], odd.loc[4, "noise"] = "carnivore", 1e6
    table = model.assess(odd, "referred").table
    assert table["risk"].isna().tolist() == [True, True, False, False, False, False]
    assert "FIT" in table["reason"][0] and "Age 15" in table["reason"][1]
    assert table["filled_in"][2] == "Haemoglobin" and '"carnivore"' in table["remarks"][3]
    assert "noise" in table["remarks"][4] and abs(logit(table["risk"][4]) - logit(risks(model, NEW)[4])) < 1


def test_a_sheet_without_the_models_inputs_gets_no_risks(model):
    assessment = model.assess(NEW[["Patient ID", "Sex"]], "referred")
    assert assessment.table["risk"].isna().all() and (assessment.table["band"] == "needs-decision").all()
    assert "FIT" in assessment.notes[0].text


def test_a_censored_cell_widens_a_trained_models_interval(model):
    same = pd.concat([NEW[:1]] * 4, ignore_index=True).assign(**{"FIT (µg/g)": ["<10", "0", "5", "9.99999"]})
    same["Patient ID"] = list("ABCD")
    table = model.assess(same, "referred").table
    assert table["risk"][0] == table["risk"][2]
    assert table["risk_low"][0] == pytest.approx(table["risk_low"][1])
    assert table["risk_high"][0] == pytest.approx(table["risk_high"][3], rel=1e-4)


def test_only_a_model_of_cancer_before_colonoscopy_gives_bands():
    table = patients().assign(**{"Polyp size (mm)": np.arange(300) % 11})
    endoscopic = trained(table, include="endoscopy").assess(table, "referred")
    assert (endoscopic.table["band"] == "").all() and "colonoscopy" in endoscopic.notes[0].text
    staged = table.assign(Stage=table.pop("Diagnosis").map({"CRC": "Stage III", "normal": "Stage I"}))
    late = trained(staged, outcome="Stage", positive="late")
    assert (late.assess(staged, "cohort").table[["band", "flags"]] == "").all(axis=None)
    with pytest.raises(crc.Question, match="predicts something else"):
        late.assess(staged, "referred")


def test_training_asks_for_fits_unit():
    with pytest.raises(crc.Question, match="--unit fit="):
        trained(patients().rename(columns={"FIT (µg/g)": "FIT"}))


def test_contributions_are_shapley_values():
    def logits(rows):
        return (rows["a"] * rows["b"] + rows["c"] ** 2 + (rows["d"] == "y") * rows["a"]).to_numpy()

    pair = pd.DataFrame(
        {"a": [1.0, 3.0], "b": [2.0, -1.0], "c": [0.0, 2.0], "d": ["x", "y"], "e": [5.0, 5.0]}
    )
    exact = dict.fromkeys(pair, 0.0)
    for order in permutations(pair):
        row = pair[:1].copy()
        for name in order:
            before, row[name] = logits(row)[0], pair[name][1]
            exact[name] += (logits(row)[0] - before) / 120
    np.testing.assert_allclose(contributions(logits, pair, np.ones(5)), list(exact.values()), atol=1e-12)


def test_contributions_of_a_wide_table_still_add_up():
    pair = pd.DataFrame(np.random.default_rng(0).normal(size=(2, 1200)))
    parts = contributions(lambda rows: np.tanh(rows.to_numpy()).sum(axis=1), pair, np.arange(1200.0))
    exact = np.diff(np.tanh(pair), axis=0)[0]
    assert parts.sum() == pytest.approx(exact.sum())
    np.testing.assert_allclose(parts[-500:], exact[-500:], atol=1e-9)


@pytest.mark.parametrize("algorithm", ["logistic", "auto"])
def test_intervals_cover_the_rate_among_patients_with_that_score(algorithm):
    """Trained on case-control samples, and judged where cases are as rare as the setting says."""
    rng, shift, covered = np.random.default_rng(0), np.array([1.2, 0.7, 0.4, 0, 0]), []

    def people(cases, controls):
        y = np.arange(cases + controls) < cases
        return pd.DataFrame(rng.normal(size=(len(y), 5)) + np.outer(y, shift)).add_prefix("marker_"), y

    (population, is_case), tried = people(4000, 4000), people(6, 6)[0]
    for _ in range(40):
        table, y = people(60, 140)
        # The protocol only measures: the saved model is the same under each, and two folds are quickest.
        cohort = labelled(table.assign(Diagnosis=np.where(y, "CRC", "normal")))
        model = crc.train(crc.evaluate(cohort, algorithm, protocol="2-fold", jobs=1))
        steps = model.predictor.steps
        curve = [np.vander(steps.scores(rows), 4) for rows in (population, tried)]
        truth = expit(curve[1] @ sm.Logit(is_case, curve[0]).fit(disp=0).params + logit(0.033))
        result = model.assess(tried, "referred").table.assign(truth=truth).dropna(subset="risk")
        covered += result["truth"].between(result["risk_low"], result["risk_high"]).tolist()
    assert len(covered) > 400 and np.mean(covered) >= 0.9


def test_validation_equals_its_references_and_recalibration_mends_it(model):
    local = labelled(patients(600, seed=5, prefix="L"))
    y, predicted = local.outcome.values, risks(model, local)
    known = predicted.notna()
    validation = crc.validate(local, model, setting="referred")
    row = validation.summary().iloc[0]
    assert row["auc"] == pytest.approx(roc_auc_score(y[known], predicted[known]))
    assert row["oe_ratio"] == pytest.approx(y[known].sum() / predicted.sum()) and row["oe_ratio_low"] > 2
    recalibrated = crc.load_model(validation.recalibrate().to_bytes())
    after = crc.validate(local, recalibrated).summary().iloc[0]
    assert after[["oe_ratio", "calibration_slope", "auc"]].tolist() == pytest.approx([1, 1, row["auc"]])
    with pytest.raises(crc.InputError, match="trained the model"):
        crc.validate(labelled(patients(500)), model).recalibrate()


def test_the_recalibrated_reference_model_has_statsmodels_intervals():
    local, reference = labelled(patients(400, seed=6)), crc.load_model("reference")
    design = sm.add_constant(logit(risks(reference, local)))
    expected = sm.GLM(local.outcome.values, design, sm.families.Binomial()).fit().get_prediction(design)
    saved = crc.validate(local, reference, setting="referred").recalibrate("cohort").to_bytes()
    table = crc.load_model(saved).assess(local).table
    np.testing.assert_allclose(table[["risk_low", "risk_high"]], expected.conf_int(), atol=1e-6)


@pytest.mark.parametrize("spelling", ["fraction", "percent header", "percent cells"])
def test_any_column_of_risks_can_be_validated(spelling):
    table = patients()
    score = expit(np.log(table["FIT (µg/g)"] + 1) - 3.5).round(4)
    header = "Theirs (%)" if spelling == "percent header" else "Theirs"
    cells = {
        "fraction": score,
        "percent header": 100 * score,
        "percent cells": (100 * score).map("{:.2f}%".format),
    }
    row = (
        crc.validate(labelled(table.assign(**{header: cells[spelling]})), risk_column=header)
        .summary()
        .iloc[0]
    )
    assert row["oe_ratio"] == pytest.approx((table["Diagnosis"] == "CRC").sum() / score.sum())


def test_a_column_of_points_is_not_taken_for_risks():
    with pytest.raises(crc.InputError, match="row 4: a risk must lie between 0 and 1"):
        crc.validate(labelled(patients().assign(Points=np.arange(300) % 7)), risk_column="Points")
