from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import crc_core as crc
from crc_core import metrics, protocols
from tests.core.cohorts import labelled, patients


@pytest.fixture(scope="module")
def visits():
    """200 patients at three hospitals. Half have two rows, and ten have no outcome."""
    table = patients(200).assign(Hospital=np.arange(200) % 3)
    table.loc[190:, "Diagnosis"] = ""
    return labelled(pd.concat([table, table[:100].assign(Age=table["Age"][:100] + 1)], ignore_index=True))


@pytest.mark.parametrize(
    ("protocol", "splits", "tested"),
    [
        *[("5-fold", 5, 190), ("25-fold", 25, 190), ("190-fold", 190, 190), ("repeated", 100, 1900)],
        *[("holdout", 1, 38), ("70/10/20", 1, 38), ("60/20/20", 1, 38), ("site", 3, 190)],
    ],
)
def test_no_protocol_splits_a_patient_or_uses_an_unlabelled_one(visits, protocol, splits, tested):
    parts = protocols.split(visits, protocol, seed=0)
    ids = visits.patient_ids
    assert len(parts) == splits
    assert sum(ids[part.test].nunique() for part in parts) == tested
    for part in parts:
        assert not set(ids[part.train]) & set(ids[part.test])
        assert len(part.train) + len(part.test) == 190
        assert protocol != "site" or visits.site[part.test].nunique() == 1


@pytest.mark.parametrize("protocol", ["5-fold", "repeated", "site"])
def test_each_patient_counts_once(visits, protocol):
    row = crc.evaluate(visits, "lda", protocol=protocol, jobs=1).summary().iloc[0]
    assert row[["tp", "fp", "fn", "tn"]].sum() == 190
    assert row["tp"] + row["fn"] == visits.patient_ids[visits.outcome.values == 1].nunique()


def test_predictions_are_those_of_the_classifier_refitted_in_each_fold():
    cohort = labelled(patients())
    evaluation = crc.evaluate(cohort, "logistic", seed=3)
    folds = StratifiedKFold(5, shuffle=True, random_state=3)
    classifier = crc.classifier("logistic", random_state=3)
    expected = cross_val_predict(
        classifier, cohort.features, cohort.outcome.values, cv=folds, method="predict_proba"
    )
    np.testing.assert_allclose(evaluation.predictions.sort_values("row")["risk"], expected[:, 1], atol=1e-9)
    assert tuple(evaluation.summary().columns[: len(metrics.COLUMNS)]) == metrics.COLUMNS


def test_a_held_out_patient_moves_neither_their_folds_threshold_nor_its_other_risks():
    table = patients()
    before = crc.evaluate(labelled(table), "logistic").predictions.query("split == 0")
    table.loc[before["row"].iloc[0], ["FIT (µg/g)", "noise"]] = [5000, 1000]
    after = crc.evaluate(labelled(table), "logistic").predictions.query("split == 0")
    pd.testing.assert_frame_equal(before[1:], after[1:])
    assert before["risk"].iloc[0] != after["risk"].iloc[0]


def test_one_failure_keeps_the_other_results_and_quotes_no_value(monkeypatch):
    def broken():
        raise RuntimeError("P00017 has FIT 85")

    monkeypatch.setitem(crc.ALGORITHMS, "lda", replace(crc.ALGORITHMS["lda"], build=broken))
    summary = crc.evaluate(labelled(patients()), ["lda", "logistic"], jobs=1).summary()
    assert "RuntimeError" in summary["error"][0] and "P00017" not in summary["error"][0]
    assert np.isnan(summary["auc"][0]) and summary["auc"][1] > 0.75
    with pytest.raises(crc.InputError, match="failed"):
        crc.evaluate(labelled(patients()), "lda", jobs=1)


def test_two_jobs_give_the_results_of_one():
    one, two = (crc.evaluate(labelled(patients()), ["auto", "ecp"], jobs=jobs).predictions for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_the_default_comparison_has_the_baselines_that_the_sheet_allows():
    assert crc.evaluate(labelled(patients())).algorithms == ("auto", "logistic", "fit_alone")
    without_fit = labelled(patients(), exclude="fit")
    assert crc.evaluate(without_fit, "lda", baselines=True).algorithms == ("lda", "logistic")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithms": "xgb"}, 'no algorithm "xgb"'),
        ({"protocol": "loo"}, 'no protocol "loo"'),
        ({"protocol": "1-fold"}, "cannot make 1 folds"),
        ({"protocol": "site"}, "column of sites"),
        ({"options": "smote"}, 'no option "smote"'),
        ({"jobs": 0}, "at least 1"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(crc.InputError, match=message):
        crc.evaluate(labelled(patients()), **arguments)


def test_nine_cases_are_refused_and_ten_are_not():
    table = patients(60).assign(Diagnosis="normal")
    table.loc[:8, "Diagnosis"] = "CRC"
    with pytest.raises(crc.InputError, match="cases: 9"):
        crc.evaluate(labelled(table))
    table.loc[9, "Diagnosis"] = "CRC"
    assert crc.evaluate(labelled(table)).summary().eval("tp + fn").tolist() == [10, 10, 10]
