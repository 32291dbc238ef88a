"""The reference model, and the clinical rules around any model."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import crc_core as crc
from crc_core.clinical.index import out_of_range_index
from crc_core.clinical.reference import shipped_fit
from scripts.fit_reference import fit_reference
from tests.core.cohorts import sheet

BASIC = "ID,Age,Sex,FIT (µg/g)"


def assess(header, *rows, setting="referred", **arguments):
    return crc.load_model("reference").assess(sheet(header, *rows), setting, **arguments)


def one(extra="", cells="", fit="2", age=45, sex="M", **arguments):
    header, row = (
        ",".join(filter(None, [BASIC, extra])),
        f"A1,{age},{sex},{fit}" + (f",{cells}" if extra else ""),
    )
    return assess(header, row, **arguments).table.iloc[0]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("screening", [0.00068, 0.00508, 0.05013]),
        ("primary-care", [0.00179, 0.01321, 0.12151]),
        ("referred", [0.00462, 0.03352, 0.26383]),
        ("3.3%", [0.00462, 0.03352, 0.26383]),
        (0.005, [0.00068, 0.00508, 0.05013]),
    ],
)
def test_check_values(setting, expected):
    table = assess(BASIC, "A1,50,M,2", "A2,65,F,10", "A3,70,M,100", setting=setting).table
    np.testing.assert_allclose(table["risk"], expected, atol=1e-5)


def test_the_shipped_coefficients_are_the_cohorts(baxter_path):
    for name, value in fit_reference(baxter_path).items():
        np.testing.assert_allclose(shipped_fit()[name], value, rtol=1e-7, err_msg=name)


def test_risks_and_intervals_equal_statsmodels(baxter_path):
    raw = pd.read_csv(baxter_path, sep="\t")
    terms = sm.add_constant(np.column_stack([np.log((raw["fit_result"] / 5).clip(2, 400)), raw["Age"]]))
    fitted = sm.GLM(raw["dx"] == "cancer", terms, sm.families.Binomial()).fit()
    expected = fitted.get_prediction(terms).summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    table = crc.load_model("reference").assess(baxter_path, "cohort", units={"fit": "oc-sensor"}).table
    np.testing.assert_allclose(table[["risk", "risk_low", "risk_high"]], expected, atol=1e-6)


@pytest.mark.parametrize("setting", [None, "hospital", "0", "1", "3.3", "nan"])
def test_the_setting_is_never_assumed(setting):
    with pytest.raises(crc.InputError, match=r"setting|prevalence"):
        one(setting=setting)


@pytest.mark.parametrize("header", ["FIT", "FIT (ng/mL)"])
def test_fits_unit_or_device_is_never_assumed(header):
    with pytest.raises(crc.Question, match="--unit fit="):
        assess(f"ID,Age,{header}", "A1,60,100")
    converted = assess(f"ID,Age,{header}", "A1,60,100", units={"fit": "oc-sensor"}).table
    assert converted["risk"][0] == pytest.approx(one(fit=20, age=60)["risk"])


@pytest.mark.parametrize(
    ("fit", "flags", "band"),
    [
        ("10", "fit_positive", "refer"),
        (">400", "fit_positive", "refer"),
        ("9.9", "", "under-threshold"),
        ("<10", "", "under-threshold"),
        ("<=10", "fit_undetermined", "borderline"),
        ("<20", "fit_undetermined", "borderline"),
        (">5", "fit_undetermined", "borderline"),
    ],
)
def test_a_fit_is_raised_only_if_the_cell_proves_it(fit, flags, band):
    assert one(fit=fit, setting="primary-care")[["flags", "band"]].tolist() == [flags, band]


def test_a_censored_fit_spans_all_its_values_and_refers_only_if_all_do():
    censored, lowest, middle, highest = (one(fit=fit, age=88) for fit in ("<10", "0", "5", "9.999999"))
    assert censored["risk"] == middle["risk"] > 0.03
    assert censored["risk_low"] == pytest.approx(lowest["risk_low"])
    assert censored["risk_high"] == pytest.approx(highest["risk_high"], rel=1e-5)
    assert (middle["band"], censored["band"]) == ("refer", "borderline")


@pytest.mark.parametrize(
    ("extra", "cells", "sex", "flags", "band"),
    [
        ("Hb (g/L)", "125", "M", "anaemia", "borderline"),
        ("Hb (g/dL)", "11.9", "F", "anaemia", "borderline"),
        ("Hb (g/L)", "125", "F", "", "under-threshold"),
        ("Hb (g/L)", "125", "", "possible_anaemia", "borderline"),
        ("Rectal bleeding", "yes", "M", "rectal_bleeding", "borderline"),
        ("Rectal bleeding", "no", "M", "", "under-threshold"),
        ("Weight loss", "yes", "M", "weight_loss", "borderline"),
        ("Abdominal mass", "yes", "M", "abdominal_mass", "borderline"),
        ("Rectal mass", "yes", "M", "rectal_mass", "refer"),
    ],
)
def test_a_low_fit_does_not_reassure_against_a_finding(extra, cells, sex, flags, band):
    assert one(extra, cells, sex=sex)[["flags", "band"]].tolist() == [flags, band]


def test_a_finding_counts_even_when_left_out_of_models():
    assert one("Rectal bleeding", "yes", exclude="symptom")["band"] == "borderline"


def test_the_sheets_own_range_wins():
    table = assess(f"{BASIC},Hb (g/L)", "Reference range,,,,135-175", "A1,45,M,2,132", "A2,45,M,2,140").table
    assert table["flags"].tolist() == ["anaemia", ""]


def test_screening_refers_at_the_programmes_cutoff_but_symptoms_keep_nices():
    screening = {"setting": "screening", "fit": "30"}
    assert one(**screening)["band"] == "refer"
    assert one(**screening, fit_cutoff=80)["band"] == "under-threshold"
    assert one("Abdominal pain", "yes", **screening, fit_cutoff=80)["band"] == "refer"
    assert one(fit="30", setting="primary-care", fit_cutoff=80)["band"] == "refer"


@pytest.mark.parametrize(
    ("age", "extra", "cells", "offered"),
    [
        (30, "Change in bowel habit", "yes", True),
        (50, "Abdominal pain", "yes", True),
        (49, "Abdominal pain", "yes", False),
        (40, "Abdominal pain,Weight loss", "yes,yes", True),
        (39, "Abdominal pain,Weight loss", "yes,yes", False),
        (35, "Abdominal pain,Rectal bleeding", "yes,yes", True),
        (60, "Hb (g/L)", "110", True),
        (59, "Hb (g/L)", "110", False),
        (45, "Hb (g/L),Ferritin (µg/L)", "110,8", True),
    ],
)
def test_when_to_offer_a_fit(age, extra, cells, offered):
    assert ("offer_fit" in one(extra, cells, fit="", age=age)["flags"]) == offered
    assert "offer_fit" not in one(extra, cells, fit="3", age=age)["flags"]


def test_the_queue_and_the_slots():
    rows = [
        "low,45,M,2",
        "nofit,60,F,",
        "high,70,M,200",
        "child,9,M,50",
        "close,66,M,8",
        "mid,60,M,40",
        "high,69,M,20",
    ]
    assessment = assess(BASIC, *rows)
    ids, table = assessment.cohort.patient_ids, assessment.table
    assert ids[assessment.queue].tolist() == ["child", "high", "mid", "nofit", "close", "low"]
    assert list(assessment.count_bands().values()) == [3, 1, 1, 1]
    assert (
        np.isnan(table["risk"][[1, 3]]).all()
        and "FIT" in table["reason"][1]
        and "Age 9" in table["reason"][3]
    )
    assert table["band"].tolist()[:5] == ["under-threshold", "needs-decision", "refer", "refer", "borderline"]
    assert assessment.allocate(4).query("slot")["patient_id"].tolist() == ["child", "high", "mid", "nofit"]
    assert assessment.with_threshold("0.2%").table["band"][0] == "refer"


def test_the_reference_explanation_is_its_two_terms():
    assessment = assess(BASIC, "A1,75,M,80")
    parts = assessment.explain(0)["contribution"]
    assert assessment.typical_risk(0) == pytest.approx(0.033)
    assert parts["age"] == pytest.approx(0.3284 * 1.5, abs=1e-4)
    assert expit(logit(0.033) + parts.sum()) == pytest.approx(assessment.table["risk"][0])


def test_what_if_equals_a_sheet_with_that_value():
    changed = assess(BASIC, "A0,40,F,3", "A1,70,M,<10").what_if(1, {"fit": 50}).table.iloc[0]
    pd.testing.assert_series_equal(changed, one(fit=50, age=70))
    with pytest.raises(crc.InputError, match="not a possible value"):
        assess(BASIC, "A1,70,M,5").what_if(0, {"age": 700})


SCORED = "Family history,Smoker,Pack-years,BMI,Relatives affected,Relative's age at diagnosis"


@pytest.mark.parametrize(
    ("age", "sex", "cells", "apcs", "kaminski"),
    [
        (45, "F", "no,no,,25,,", 0, 0),
        (52, "F", "no,yes,12,31,,", 3, 3),
        (66, "M", "yes,yes,10,31,1,55", 6, 8),
        (57, "M", "yes,yes,5,22,1,70", 6, 5),
        (72, "M", "yes,yes,20,22,2,", 7, None),
        (55, "M", "yes,no,,22,,", 5, None),
        (55, "M", ",no,,22,,", None, None),
    ],
)
def test_published_scores(age, sex, cells, apcs, kaminski):
    row = one(SCORED, cells, age=age, sex=sex, setting="screening")
    assert [None if pd.isna(row[key]) else row[key] for key in ("apcs", "kaminski")] == [apcs, kaminski]
    assert one(SCORED, cells, age=age, sex=sex, setting="referred")[["apcs", "kaminski"]].isna().all()


def test_the_index_by_hand():
    cohort = crc.read_cohort(
        sheet("ID,Sex,CRP (mg/L),Smoker", "A1,M,10,yes", "A2,M,2,no", "A3,M,,yes", "A4,M,<8,no")
    )
    # CRP's limit is 5, so 10 deviates by 1 where the most is 4; smoking by 1 where the most is 1.
    weights = {"uniform": (0.5, 0.5), "proportional": (0.8, 0.2), "blend": (0.65, 0.35)}
    for weighting, (crp, smoking) in weights.items():
        expected = [(crp + smoking) / (4 * crp + smoking), 0, 1, 0]
        np.testing.assert_allclose(out_of_range_index(cohort, weighting), expected)
