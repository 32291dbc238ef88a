"""One patient with a low FIT and one more cell or column: what it raises, and what it leaves open."""

import pytest

import crc_core as crc
from tests.triage.sheets import BORDERLINE, CLEAR, DECIDE, REFER, assess_cells, assess_sheets, get_bands


@pytest.mark.parametrize(
    ("cells", "flag", "band"),
    [
        ({"Hb (g/L)": 79}, "severe_anaemia", BORDERLINE),
        ({"Hb (g/L)": 129, "Ferritin (ug/L)": 44}, "iron_deficiency_anaemia", REFER),
        ({"Hb (g/L)": 129, "Ferritin (ug/L)": 45}, "anaemia", BORDERLINE),
        ({"IDA": "yes"}, "iron_deficiency_anaemia", REFER),
        ({"Ferritin (ug/L)": 29}, "iron_deficiency", BORDERLINE),
        ({"Hct (%)": 25}, "possible_anaemia", BORDERLINE),
        ({"MCV": 79.9}, "low_mcv", BORDERLINE),
        ({"Platelets": 401}, "high_platelets", BORDERLINE),
        ({"CEA (ng/mL)": 10.1}, "high_cea", BORDERLINE),
        ({"Hb (g/L)": 140, "Previous Hb (g/L)": 160}, "hemoglobin_fall", BORDERLINE),
        ({"Hb 1 (g/dL)": 16.1, "Hb 2 (g/dL)": 14.1}, "hemoglobin_fall", BORDERLINE),
        ({"Hb 2025": 165, "Hb 2026": 140}, "hemoglobin_fall", BORDERLINE),
        ({"FOBT": "positive"}, "fobt_positive", REFER),
        ({"FOBT": "±"}, "fobt_trace", BORDERLINE),
        ({"便潜血": "弱阳性"}, "fobt_trace", BORDERLINE),
        ({"Bowel obstruction": "yes"}, "obstruction", REFER),
        ({"CT result": "sigmoid thickening suspicious for malignancy"}, "suspicious_imaging", REFER),
        ({"Lynch syndrome": "yes"}, "high_risk_history", BORDERLINE),
        ({"Previous adenoma": "Y"}, "high_risk_history", BORDERLINE),
        ({"Diagnosis": "Colorectal cancer"}, "previous_colorectal_cancer", BORDERLINE),
        ({"Relatives affected": 2}, "family_risk", BORDERLINE),
        ({"Family history": "father bowel cancer aged 52"}, "family_risk", BORDERLINE),
        (
            {"Previous FIT (ug/g)": 90, "Previous FIT date": "2024-05-01"},
            "earlier_positive_stool_test",
            BORDERLINE,
        ),
        ({"Hb (g/L)": 100, "Hb date": "2024-05-01"}, "earlier_anaemia", BORDERLINE),
    ],
)
def test_each_finding_raises_its_flag_with_a_next_step(cells, flag, band):
    row = assess_cells(cells)
    assert flag in row["flags"].split(";") and row["band"] == band
    assert row["next_step"] and "No referral" not in row["next_step"]


@pytest.mark.parametrize(
    "cells",
    [
        {"Hb (g/L)": 130, "Ferritin (ug/L)": 30, "MCV": 80, "Platelets": 400, "CEA (ng/mL)": 10},
        {"Hb (g/L)": 141, "Previous Hb (g/L)": 160},
        {"Hb (g/L)": 165, "Previous Hb (g/L)": 135},
        {"Hb (g/L)": 140, "Previous Hb (g/L)": 170, "Previous Hb date": "2023-06-01"},
        {"Previous FIT (ug/g)": 90, "Previous FIT date": "2024-05-01", "Last colonoscopy": "2024-06-20"},
        {"Family history": "mother's sister had bowel cancer at 45"},
        {"Family history": "father bowel cancer aged 82"},
        {"Hb (g/L)": "not done", "Rectal mass": "not examined", "Ferritin": "n/a"},
        {"Rectal mass": "none felt", "Weight loss": "stable", "Rectal bleeding": "No bleeding reported"},
        {"No rectal bleeding": "Yes"},
        {"Priority": "2WW", "Authorizing Provider": "Smith, Al MD", "Weight change (kg)": 1},
        {"FIT <10": "yes"},
        {"Hb >120": "yes"},
        {"FIT kit sent": "Yes", "FIT returned": "Y", "FIT kit number": 4821, "FIT cut-off": 10},
        {"Fit for colonoscopy": "Yes", "Hb taken": "yes"},
        {"Hb at discharge": 145},
        {"HbA1c (mmol/mol)": 48, "Urine Hb": "++", "Mean platelet volume": 11},
        {"Occupation": "retired long distance lorry driver", "Address": "12 Mill Lane, Upper Town"},
        {"Referral source": "GP direct access pathway", "Status": "Awaiting triage by team"},
        {"Tumour marker CA242": 8, "肿瘤坏死因子α": 7.1},
        {"Smoking status": "gave up years ago", "Ethnicity": "Any other white background"},
    ],
    ids=str,
)
def test_harmless_cells_stay_under_threshold(cells):
    assert assess_cells(cells)[["band", "unresolved"]].tolist() == [CLEAR, ""]


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[
            ("Hb (g/L)", cell)
            for cell in ("8S", "?", "#N/A", "#REF!", "pending", "clotted", "low", "1200", "12¹")
        ],
        *[("Ferritin (ug/L)", "see report"), ("Platelets", "clumped"), ("MCV", "7 8"), ("CEA", "raised")],
        *[("Repeat FIT (ug/g)", cell) for cell in ("awaited", "insufficient", "1O0", "2026-03-04", "5-12")],
        *[("Rectal mass", cell) for cell in ("?", "unsure", "no idea", "see letter", "not excluded")],
        *[("Rectal bleeding", "no better"), ("Weight loss", "not intentional"), ("Anaemia", "9")],
        *[
            ("Hb at discharge", 85),
            ("Hb low", "yes"),
            ("Hb <110", "yes"),
            ("Hb normal", "no"),
            ("Hb taken", 85),
        ],
        *[("FIT negative", "No"), ("FIT done", "Positive"), ("隐血", "阳性"), ("Result", "Positive")],
        *[("FIT comment", "second sample 180"), ("Platelet count", 2.5), ("Ferritin (furlongs)", 5)],
        *[("symptoms___3", 1), ("Symptoms", 2), ("Red flags", "Yes"), ("Tumour size (cm)", 4)],
        *[
            ("Rectal bleeding duration (weeks)", 6),
            ("Notes", "Blut im Stuhl"),
            ("Misc", "sangre en las heces"),
        ],
    ],
)
def test_what_is_not_understood_needs_a_decision_and_is_quoted(header, cell):
    row = assess_cells({header: cell, "Weight (kg)": 80})
    assert row["band"] == DECIDE
    assert f'"{header}", row 2' in row["unresolved"] and f'"{cell}"' in row["unresolved"]


@pytest.mark.parametrize(
    "cells",
    [
        {"FIT 2": 180},
        {"FIT result (cut-off 10) ug/g": 180},
        {"2nd qFIT (µg Hb/g)": ">400"},
        {"Feacal immunochemical test (ug/g)": 55},
        {"FIT <10": "no"},
        {"FIT positive?": 1},
        {"Stool haemoglobin": "Detected"},
        {"FIT flag": "Positive"},
        {"Rectal lesion on DRE": "yes"},
        {"Rectal bleeding": "no, but rectal mass on DRE"},
        {"Abdominal pain": "Yes - also anal ulcer"},
        {"CEA": "not done, rectal mass"},
        {"Ward": "rectal mass"},
        {"Name": "Ann Lee (rectal mass)"},
        {"": "rectal mass"},
        {"Notes": "FIT 186 ug/g"},
        {"DRE": "4 cm mass"},
    ],
    ids=str,
)
def test_a_referring_finding_is_found_wherever_it_is(cells):
    assert assess_cells(cells)["band"] == REFER


def test_iron_deficiency_refers_a_woman_from_50():
    cells = {"Hb (g/L)": 105, "Ferritin (ug/L)": 6}
    assert [assess_cells(cells, age=age, sex="F")["band"] for age in (49, 50)] == [BORDERLINE, REFER]
    assert assess_cells({"Ferritin (ug/L)": 6}, age=49, sex="F")["band"] == CLEAR


def test_an_urgent_finding_gives_the_next_step_in_any_band():
    assert "today" in assess_cells({"Hb (g/L)": 62}, fit=400)["next_step"]
    assert "today" in assess_cells({"Hb (g/L)": 62}, fit="")["next_step"]


def test_a_repeated_missing_code_is_asked_about():
    sheet = "ID,Age,FIT (ug/g),Hb (g/L)\nA,60,999,140\nB,60,999,140\nC,60,3,140"
    assessment = assess_sheets(sheet)
    (question,) = assessment.cohort.questions
    assert assessment.table["band"].tolist() == [DECIDE, DECIDE, CLEAR] and question.choices == (
        "999",
        "none",
    )
    assert get_bands(sheet, missing_codes="none") == [REFER, REFER, CLEAR]
    assert "no current stool test" in assess_sheets(sheet, missing_codes=999).table["unresolved"][0]
    assert assess_cells({}, fit=999)["band"] == REFER


def test_a_resembling_header_is_asked_about_and_the_answer_settles_it():
    sheet = "ID,Age,Sex,FIT (ug/g),Hb at discharge\nA,60,M,2,85"
    (question,) = assess_sheets(sheet).cohort.questions
    bands = [get_bands(sheet, columns={question.key: choice}) for choice in question.choices]
    assert bands == [[BORDERLINE], [CLEAR]]


def test_an_abbreviation_with_two_meanings_is_settled_by_its_values_or_asked_about():
    def read_column(header, value):
        return crc.read_cohort(f"ID,{header}\nA,{value}".encode()).columns[1]

    settled = [
        ("Ht", 41),
        ("Ht", 0.41),
        ("Ht", 172),
        ("Ht", 1.72),
        ("Fbg", 6.4),
        ("Fbg", 2.4),
        ("Fbg (g/L)", 4),
    ]
    meanings = ["hematocrit"] * 2 + ["height"] * 2 + ["glucose"] + ["fibrinogen"] * 2
    assert [(own.meaning, own.question) for own in (read_column(*pair) for pair in settled)] == [
        (m, None) for m in meanings
    ]
    assert set(read_column("Ht", 62).question.choices) == {"height", "hematocrit"}
    assert set(read_column("Fbg", 4.2).question.choices) == {"glucose", "fibrinogen"}


def test_a_left_out_fit_gives_no_risk_but_still_raises_its_flag():
    table = assess_sheets("ID,Age,FIT (ug/g)\nA,60,200\nB,60,2", exclude="FIT (ug/g)").table
    assert table["risk"].isna().all() and table["band"].tolist() == [REFER, DECIDE]


def test_a_unit_for_a_column_beats_its_header_but_a_device_for_the_item_does_not():
    sheet = "ID,Age,FIT (µg/g)\nA,60,40"
    assert assess_sheets(sheet, units={"FIT (µg/g)": "OC-Sensor"}).values["fit"][0] == 8
    kept = assess_sheets(sheet, units={"fit": "OC-Sensor"})
    assert kept.values["fit"][0] == 40 and "unit-kept" in [note.code for note in kept.cohort.notes]


def test_a_device_for_the_item_reaches_only_the_columns_in_ng_per_ml():
    first, second = "ID,Age,FIT (µg/g)\nA,60,40", "ID,Age,FIT (ng/mL)\nB,60,40"
    assert assess_sheets(first, second, units={"fit": "oc-sensor"}).values["fit"].tolist() == [40, 8]
    with pytest.raises(crc.Question, match='--unit "file 1: FIT"='):
        assess_sheets("ID,Age,FIT\nA,60,40", second, units={"fit": "oc-sensor"})


def test_each_run_says_which_decisive_items_it_found():
    (note,) = assess_sheets("ID,Age,FIT (ug/g),Hb,Rectal mass\nA,60,2,140,no").notes
    found, lacking = note.text.split("Not recorded")
    assert "stool test, haemoglobin, rectal mass" in found and "ferritin" in lacking


@pytest.mark.parametrize(
    ("header", "value"),
    [("Weight change (kg)", -15), ("Age of youngest relative", 45), ("Number of relatives", 2), ("DRE", 1)],
)
def test_a_number_that_may_stand_for_a_finding_is_quoted(header, value):
    row = assess_cells({header: value})
    assert row["band"] == DECIDE and f'"{value}"' in row["unresolved"]


@pytest.mark.parametrize(
    ("header", "alarming", "reassuring"),
    [
        *((header, "No", "Yes") for header in ("DRE normal", "Weight stable", "Passing wind", "Hb normal")),
        *((header, "Yes", "No") for header in ("Hb below normal", "FIT above normal", "Hb not normal")),
        ("指检正常", "否", "是"),
        ("Abdomen normal", 0, 1),
        ("rb", 1, 0),
    ],
)
def test_the_header_decides_which_answer_is_alarming(header, alarming, reassuring):
    sheet = f"ID,Age,Sex,FIT (ug/g),{header}\nA,60,M,2,{alarming}\nB,60,M,2,{reassuring}"
    first, second = get_bands(sheet)
    assert first != CLEAR and second == CLEAR


@pytest.mark.parametrize("text", ["see attached letter", "As above", "ditto", "同上", "详见病历"])
def test_a_text_that_points_to_another_is_not_clear(text):
    assert assess_cells({"Clinical details": text})["band"] == DECIDE


def test_a_quoted_result_keeps_the_comparator_of_another_column():
    sheet = "ID,Age,Test,Comparator,Result,Units,Date\nA,45,FIT,GT,400,ug/g,2024-01-20"
    assert '">400"' in assess_sheets(sheet).table["unresolved"][0]


@pytest.mark.parametrize(
    "cells",
    [
        *[{"Haem": 85}, {"H'globin": 85}, {"Stool test": "positive"}, {"Stool test": 180}],
        *[{"Referral criteria": "RM"}, {"Alarm features": 2}, {"Mass": "R"}, {"Klachten": "bloedverlies"}],
    ],
)
def test_a_vague_header_does_not_hide_a_finding(cells):
    assert assess_cells(cells)["band"] == DECIDE


@pytest.mark.parametrize("headers", ["Question,Answer", "Symptom,Present"])
def test_a_sheet_of_questions_and_answers_is_read(headers):
    results = "Patient ID,Age,Sex,FIT (ug/g)\nP1,60,M,2\nP2,60,M,2\nP3,60,M,2"
    answers = f"""
        Patient ID,{headers}
        P1,Have you noticed blood in your stool?,Yes
        P2,Have you noticed blood in your stool?,No
        P2,Rectal mass,No
        P3,Rectal mass,Yes
    """
    assert get_bands(results, answers) == [BORDERLINE, CLEAR, REFER]
