"""One record per patient: layouts, dates, and several files."""

import io

import numpy as np
import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font

import crc_core as crc
from tests.triage.sheets import (
    BORDERLINE,
    CLEAR,
    DECIDE,
    REFER,
    REFERENCE,
    assess_sheets,
    encode_sheet,
    get_bands,
)

LONG = "ID,Age,Sex,Date,Test,Result,Unit"
REFERRALS = """
    NHS No,Surname,Forename,DOB,Gender,Date referred,Clinical details
    999 000 0018,LEE,Ann,14/03/1951,F,20/12/2026,tired
    999 000 0026,KHAN,Omar,22/07/1958,M,20/12/2026,constipation
    999 000 0034,ROSS,Ian,23/11/1962,M,21/12/2026,bloating
"""
LABORATORY = """
    Lab No,NHS Number,Patient Name,Date of Birth,Collected,Test Code,Test Name,Comparator,Result,Units,Status
    H1,9990000026,Mr Omar Khan,1958-07-22,2026-12-18 09:10,QFIT,Quantitative FIT,<,4,ug/g,Final
    H2,9990000018,Ann Lee,1951-03-14,2026-12-17 10:00,QFIT,Quantitative FIT,<,4,ug/g,Final
    H3,9990000018,Ann Lee,1951-03-14,2026-12-15 10:00,HB,Haemoglobin estimation,,88,g/L,Final
    H3,9990000018,Ann Lee,1951-03-14,2026-12-15 10:00,FER,Serum ferritin,,6,ug/L,Final
    H4,9990000042,Sue Park,1960-01-30,2026-12-19 08:00,QFIT,Quantitative FIT,>,400,ug/g,Final
"""
EXPORTS = {
    "a report that names each patient once": (
        """
        Patient ID,Name,Age,Sex,Test,Result,Unit
        A1,Ann Lee,70,F,FIT,3,ug/g
        ,,,,Hb,88,g/L
        B2,Bob Roe,60,M,Hb,150,g/L
        ,,,,FIT,2,ug/g
        """,
        [BORDERLINE, CLEAR],
    ),
    "numbered pairs of test and result": (
        """
        ID,Age,Sex,Test 1,Result 1,Unit 1,Test 2,Result 2,Unit 2
        A,60,M,FIT,2,ug/g,Hb,85,g/L
        B,60,M,Hb,14.5,g/dL,FIT,2,ug/g
        """,
        [BORDERLINE, CLEAR],
    ),
    "pairs of test and result with the same headers": (
        "ID,Age,Sex,Test,Result,Test,Result\nA,60,M,FIT (ug/g),2,Hb,85\nB,60,M,FIT (ug/g),2,Hb,145",
        [BORDERLINE, CLEAR],
    ),
    "two results of each test": (
        """
        ID,Age,Sex,Test,Result 1,Result 2,Unit
        A,60,M,FIT,2,150,ug/g
        B,60,M,FIT,2,3,ug/g
        B,60,M,Hb,150,,g/L
        """,
        [REFER, CLEAR],
    ),
    "a previous result beside each test": (
        """
        ID,Age,Sex,Date,Test,Result,Unit,Previous result,Previous date
        A,60,M,2026-12-01,FIT,2,ug/g,,
        A,60,M,2026-12-01,Hb,135,g/L,165,2026-01-01
        B,60,M,2026-12-01,FIT,2,ug/g,180,2026-11-01
        C,60,M,2026-12-01,FIT,2,ug/g,3,2025-11-01
        """,
        [BORDERLINE, REFER, CLEAR],
    ),
    "coded entries among the tests": (
        """
        EMIS Number,Age,Gender,Code Term,Value,Unit,Associated Text
        1,70,Male,Quantitative faecal immunochemical test,3,ug Hb/g,
        1,70,Male,O/E - PR - rectal mass,,,
        2,70,Male,Quantitative faecal immunochemical test,,,>400 ug/g
        3,70,Male,Quantitative faecal immunochemical test,3,ug Hb/g,
        3,70,Male,Faecal occult blood positive,,,
        4,70,Male,Quantitative faecal immunochemical test,3,ug Hb/g,
        4,70,Male,Essential hypertension,,,
        """,
        [REFER, REFER, REFER, CLEAR],
    ),
    "the colour of a stool specimen": (
        """
        病人ID,性别,年龄,标本类型,项目名称,结果,单位
        1,男,70,粪便,粪便隐血定量,2,μg/g
        1,男,70,粪便,颜色,柏油样,
        2,男,70,粪便,粪便隐血定量,2,μg/g
        2,男,70,粪便,颜色,黄色,
        """,
        [BORDERLINE, CLEAR],
    ),
    "an id under a local name": (
        "Clinic ref,Age,Sex,FIT (ug/g),Hb\nX1,70,F,2,\nX1,70,F,,88\nX2,60,M,2,150",
        [BORDERLINE, CLEAR],
    ),
    "a bed number, which is no patient's id": (
        "Bed no,Age,Sex,FIT (ug/g),Hb\n1,70,F,2,140\n1,70,F,2,88",
        [CLEAR, BORDERLINE],
    ),
    "a footnote that names a patient": (
        """
        ID,Age,Sex,FIT (ug/g)
        P1,60,M,2
        P2,60,M,2
        * P1 has a rectal mass
        Key: IDA = iron deficiency anaemia
        """,
        [DECIDE, CLEAR],
    ),
    "a finding as the heading of a section": (
        "ID,Age,Sex,FIT (ug/g)\nP1,60,M,2\n\nRectal bleeding\nP2,60,M,2\n\nRoutine list\nP3,60,M,2",
        [CLEAR, DECIDE, CLEAR],
    ),
    "a relative's group of columns": (
        ",,,,Father,\nID,Age,Sex,FIT (ug/g),Bowel cancer,Age\nA,60,M,2,Y,45\nB,60,M,2,N,",
        [DECIDE, CLEAR],
    ),
    "a cumulative report": (
        """
        ID,Age,Sex,Test,Unit,01/06/2026,15/12/2026
        A,60,M,FIT,ug/g,,2
        A,60,M,Hb,g/L,150,90
        B,60,M,FIT,ug/g,2,180
        C,60,M,FIT,ug/g,2,
        """,
        [BORDERLINE, REFER, CLEAR],
    ),
    "one test under unknown headers": (
        """
        ID,Age,Sex,FIT (ug/g),Investigation performed,Numeric,Units
        A,60,M,2,Haemoglobin,85,g/L
        B,60,M,2,Haemoglobin,140,g/L
        """,
        [BORDERLINE, CLEAR],
    ),
    "a test's name with no result that can be found": (
        "ID,Age,Sex,FIT (ug/g),Extra,Reading\nA,60,M,2,Haemoglobin,85\nB,60,M,2,,",
        [DECIDE, CLEAR],
    ),
    "a panel beside each test": (
        """
        MRN,Age,Sex,Test,Component,Value,Units,Flag
        1,70,M,CBC,HGB,8.9,g/dL,L
        1,70,M,CBC,Total white cell count,7,10*9/L,
        1,70,M,FIT,FIT result,2,ug/g,
        2,60,M,CBC,HGB,14.9,g/dL,
        2,60,M,CBC,MCV,90,fL,
        2,60,M,CBC,PLT,250,10*9/L,
        2,60,M,FIT,FIT result,2,ug/g,
        """,
        [BORDERLINE, CLEAR],
    ),
    "tests in the first column": (
        """
        Test,Patient ID,Result,Units
        Age,A,60,years
        Age,B,60,years
        FIT,A,2,ug/g
        FIT,B,2,ug/g
        Mean cell volume,A,70,fL
        Total haemoglobin,B,90,g/L
        """,
        [BORDERLINE, BORDERLINE],
    ),
    "only LOINC codes": (
        """
        subject,age,gender,loinc,value,unit
        A,60,male,27396-1,2,ug/g
        A,60,male,718-7,9.1,g/dL
        B,60,male,27396-1,2,ug/g
        B,60,male,4321-0,5,g/dL
        C,60,male,27396-1,2,ug/g
        """,
        [BORDERLINE, DECIDE, CLEAR],
    ),
    "a result in words beside an empty number": (
        """
        ID,Age,Test,Numeric result,Text result,Unit
        A,60,FIT,400,>400,ug/g
        B,60,FIT,,Positive,
        C,60,FIT,10,<10,ug/g
        D,60,FIT,3,Negative,ug/g
        E,60,FIT,,,
        """,
        [REFER, REFER, CLEAR, CLEAR, DECIDE],
    ),
    "specimens": (
        """
        患者编号,性别,年龄,标本类型,检验项目,结果,单位
        1,男,60,粪便,便隐血定量,2,μg/g
        1,男,60,尿液,隐血,阳性,
        2,男,60,粪便,便隐血定量,2,μg/g
        2,男,60,粪便,隐血,阳性,
        3,男,60,粪便,便隐血定量,2,μg/g
        3,男,60,EDTA抗凝全血,血红蛋白,90,g/L
        """,
        [CLEAR, REFER, BORDERLINE],
    ),
    "statuses": (
        """
        ID,Age,Date,Test,Result,Unit,Result status
        A,60,2026-12-01,FIT,200,ug/g,Cancelled
        A,60,2026-12-05,FIT,2,ug/g,Final
        B,60,2026-12-01,FIT,,ug/g,Rejected
        B,60,2026-12-05,FIT,2,ug/g,Final
        C,60,2026-12-01,FIT,2,ug/g,Final
        C,60,2026-12-05,FIT,,ug/g,Pending
        D,60,2026-12-01,FIT,2,ug/g,Q7
        E,60,2026-12-01,FIT,200,ug/g,Preliminary
        """,
        [CLEAR, CLEAR, DECIDE, DECIDE, REFER],
    ),
    "REDCap's repeating instruments": (
        """
        record_id,redcap_repeat_instrument,redcap_repeat_instance,age,sex,lab_date,fit_ug_g,hb_g_l,labs_complete
        1,,,60,M,,,,
        1,labs,1,,,2026-10-01,2,150,2
        1,labs,2,,,2026-12-01,,120,2
        2,,,60,M,,,,
        2,labs,1,,,2024-10-01,2,150,2
        3,,,60,M,,,,
        3,labs,1,,,2026-10-01,2,150,2
        """,
        [BORDERLINE, DECIDE, CLEAR],
    ),
    "a date after each test": (
        """
        ID,Age,Sex,FIT (ug/g),Date,Hb (g/L),Date
        A,60,M,2,2024-01-05,150,2026-12-01
        B,60,M,2,2026-12-01,150,2024-01-05
        """,
        [DECIDE, CLEAR],
    ),
    "numbered repeats with their dates": (
        """
        ID,Age,FIT 1 (ug/g),FIT 1 date,FIT 2 (ug/g),FIT 2 date
        A,60,90,2023-01-05,2,2026-12-01
        B,60,2,2023-01-05,2,2026-12-01
        C,60,2,2023-01-05,,
        D,60,insufficient,2026-11-01,2,2026-12-01
        """,
        [BORDERLINE, CLEAR, DECIDE, CLEAR],
    ),
    "text that runs on to the next row": (
        """
        ID,Age,Sex,FIT (ug/g),Notes
        A,60,M,2,constipation and
        ,,,,rectal mass
        B,60,M,2,
        """,
        [DECIDE, REFER, CLEAR],
    ),
    "odd ids at the end": (
        """
        ID,Age,FIT (ug/g),Hb,MCV,CEA,BMI,Platelets
        P1,60,2,140,90,1,25,200
        P2,62,2,140,90,1,25,200
        Note 7,78,400,,,,,
        Max,88,300,,,,,
        *P9: new,81,200,,,,,
        Authorised by:,Dr Lee,,,,,,
        """,
        [CLEAR, CLEAR, REFER, REFER, REFER],
    ),
    "dates that cannot be right": (
        """
        ID,Age,FIT (ug/g),FIT date
        A,60,2,last spring
        B,60,2,2026-12-01
        """,
        [DECIDE, CLEAR],
    ),
    "only an earlier FIT": ("ID,Age,FIT (ug/g),Previous FIT (ug/g)\nA,60,,2\nB,60,2,2", [DECIDE, CLEAR]),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_exports_give_one_band_for_each_patient(kind):
    sheet, expected = EXPORTS[kind]
    assert get_bands(sheet) == expected


def test_a_referral_list_joins_its_laboratory_extract():
    assessment = assess_sheets(REFERRALS, LABORATORY)
    table, cohort = assessment.table, assessment.cohort
    assert table["patient_id"].tolist() == ["999 000 0018", "999 000 0026", "999 000 0034", "9990000042"]
    assert table["band"].tolist() == [REFER, CLEAR, DECIDE, REFER]
    assert cohort.matches.to_numpy().tolist() == [[True, True], [True, True], [True, False], [False, True]]
    assert cohort.values["age"].tolist() == [75, 68, 64, 66]
    assert any('Only in this file: "9990000042"' in note.text for note in cohort.notes)


def test_the_command_line_joins_files_and_takes_the_as_of_date(crc_cli, tmp_path):
    paths = [tmp_path / "referrals.csv", tmp_path / "lab.csv"]
    for path, sheet in zip(paths, (REFERRALS, LABORATORY), strict=True):
        path.write_bytes(encode_sheet(sheet))
    run = crc_cli("predict", *paths, "--setting", "primary-care", "--as-of", "2026-12-17")
    assert run.table["band"].tolist() == [REFER, DECIDE, DECIDE, DECIDE] and set(run.table["as_of"]) == {
        "2026-12-17"
    }
    assert "lab.csv has 3 patients, of whom 2" in run.err and "Decisive items found" in run.err
    assert (
        crc_cli("check", *paths, "--exclude", "lab.csv: Serum ferritin")
        .table.columns.tolist()
        .count("ferritin")
        == 0
    )


def test_two_sheets_of_a_workbook_are_joined():
    book = openpyxl.Workbook()
    for name, sheet in (("Referrals", REFERRALS), ("Results", LABORATORY)):
        own = book.create_sheet(name)
        for line in encode_sheet(sheet).decode().splitlines():
            own.append(line.split(","))
    book.save(content := io.BytesIO())
    with pytest.raises(crc.Question, match="once for each sheet"):
        get_bands(content.getvalue())
    assert get_bands(content.getvalue(), sheet=["Referrals", "Results"]) == [REFER, CLEAR, DECIDE, REFER]


DATABASES = {
    "OMOP": (
        "person_id,gender_concept_id,year_of_birth\n11,8532,1956\n12,8507,1960",
        """
        measurement_id,person_id,measurement_concept_id,measurement_date,operator_concept_id,value_as_number,unit_concept_id,measurement_source_value,unit_source_value
        1,11,3000963,2026-11-05,4172703,10.4,8713,,
        2,11,0,2026-11-05,4171756,10,0,FIT,ug/g
        3,12,3000963,2026-11-06,4172703,14.4,8713,,
        4,12,0,2026-11-06,4171756,10,0,FIT,ug/g
        """,
    ),
    "MIMIC": (
        "subject_id,gender,anchor_age\n11,F,70\n12,M,66",
        """
        labevent_id,subject_id,hadm_id,itemid,charttime,value,valuenum,valueuom,ref_range_lower,ref_range_upper,flag
        1,11,7,51222,2026-11-05 09:00:00,___,10.4,g/dL,11.2,15.7,abnormal
        2,12,8,51222,2026-11-06 09:00:00,14.4,14.4,g/dL,13.7,17.5,
        """,
        "subject_id,FIT (ug/g)\n11,<10\n12,<10",
    ),
    "Synthea": (
        "Id,BIRTHDATE,FIRST,LAST,GENDER\n11,1956-02-01,Ann1,Lee2,F\n12,1960-03-01,Bob3,Roe4,M",
        """
        DATE,PATIENT,ENCOUNTER,CATEGORY,CODE,DESCRIPTION,VALUE,UNITS,TYPE
        2026-11-05T09:00Z,11,e1,lab,718-7,Hemoglobin [Mass/volume] in Blood,10.4,g/dL,numeric
        2026-11-05T09:00Z,11,e1,lab,27396-1,Hemoglobin.gastrointestinal [Mass/mass] in Stool,<10,ug/g,numeric
        2026-11-06T09:00Z,12,e2,lab,718-7,Hemoglobin [Mass/volume] in Blood,14.4,g/dL,numeric
        2026-11-06T09:00Z,12,e2,lab,27396-1,Hemoglobin.gastrointestinal [Mass/mass] in Stool,<10,ug/g,numeric
        2026-11-06T09:00:00Z,12,e2,survey,72166-2,Tobacco smoking status,Never smoked tobacco (finding),,text
        """,
    ),
}


@pytest.mark.parametrize("kind", DATABASES)
def test_database_tables_join(kind):
    assessment = assess_sheets(*DATABASES[kind])
    assert assessment.table["band"].tolist() == [BORDERLINE, CLEAR]
    expected = [[70, "female", 104, 5], [66, "male", 144, 5]]
    assert assessment.cohort.values[["age", "sex", "hemoglobin", "fit"]].to_numpy().tolist() == expected


def test_a_model_gets_the_highest_current_fit_and_the_latest_of_other_tests():
    lines = [
        ("2025-11-01", 400, 100),
        ("2026-03-01", 30, 150),
        ("2026-09-01", 4, 140),
        ("2027-01-02", 900, 60),
    ]
    sheet = "ID,DOB,Date,FIT (ug/g),Hb (g/L)\n" + "\n".join(f"A,1960-10-01,{d},{f},{h}" for d, f, h in lines)
    names = ["age", "fit", "hemoglobin"]
    assert assess_sheets(sheet).cohort.values[names].iloc[0].tolist() == [65, 30, 140]
    assert assess_sheets(sheet, valid_months=24).cohort.values[names].iloc[0].tolist() == [65, 400, 140]
    assert assess_sheets(sheet, as_of="2025-12-01").cohort.values[names].iloc[0].tolist() == [65, 400, 100]


def test_a_result_is_current_for_twelve_months_to_the_day():
    assert get_bands(f"{LONG}\nA,60,M,2025-12-31,FIT,2,ug/g\nB,60,M,2025-12-30,FIT,2,ug/g") == [CLEAR, DECIDE]


def test_a_cohort_is_triaged_as_of_today_however_it_was_read():
    cohort = crc.read_cohort(f"{LONG}\nA,60,M,2020-01-05,FIT,2,ug/g".encode())
    assert cohort.values["fit"][0] == 2
    assert REFERENCE.assess(cohort, "screening").table["band"][0] == DECIDE
    assert REFERENCE.assess(cohort.take([0]), "screening", as_of="2020-06-01").table["band"][0] == CLEAR


def test_a_result_dated_in_the_future_is_not_lost():
    table = assess_sheets(f"{LONG}\nA,60,M,,FIT,2,ug/g\nA,60,M,2096-12-01,Hb,80,g/L", as_of=None).table
    assert table["band"][0] == DECIDE and "in the future" in table["unresolved"][0]


def test_the_order_of_day_and_month_is_asked_for_only_if_it_changes_a_record():
    sheet = f"{LONG}\nA,60,M,02/11/2026,FIT,2,ug/g"
    assert get_bands(sheet) == [CLEAR]
    with pytest.raises(crc.Question, match="day or the month"):
        get_bands(sheet, as_of="2026-06-01")
    assert get_bands(sheet, as_of="2026-06-01", date_order="month-first") == [CLEAR]


def test_training_uses_nothing_after_the_colonoscopy():
    results = f"""
        {LONG}
        A,60,M,2020-01-05,FIT,30,ug/g
        A,60,M,2020-01-05,Hb,140,g/L
        A,60,M,2020-04-01,Hb,90,g/L
        B,60,M,2021-01-05,FIT,2,ug/g
        B,60,M,2021-03-05,Hb,150,g/L
        C,60,M,2021-01-05,FIT,2,ug/g
    """
    outcomes = "ID,Colonoscopy date,Diagnosis\nA,2020-02-20,cancer\nB,,normal"
    cohort = crc.read_cohort([encode_sheet(results), outcomes.encode()], outcome="Diagnosis")
    np.testing.assert_array_equal(cohort.outcome.values, [1, 0, np.nan])
    np.testing.assert_array_equal(
        cohort.values[["fit", "hemoglobin"]], [[30, 140], [2, 150], [np.nan, np.nan]]
    )
    assert cohort.index_dates[:2].astype(str).tolist() == ["2020-02-20", "2021-03-05"]
    # The outcome must not decide the band that is then measured against it.
    assert REFERENCE.assess(cohort, "screening").table["flags"][0] == "fit_positive"


def test_validation_scores_the_records_that_triage_does():
    lines = [
        f"P{n},60,M,2026-0{month}-01,FIT,{fit},ug/g,{'cancer' if n % 2 else 'normal'}"
        for n in range(24)
        for month, fit in ((3, 2 + n + 20 * (n % 2)), (4, 2))
    ]
    sheet = "\n".join([f"{LONG},Diagnosis", *lines])
    validation = crc.validate(
        crc.read_cohort(sheet.encode(), outcome="Diagnosis"), REFERENCE, setting="primary-care"
    )
    np.testing.assert_allclose(validation.patients["risk"], assess_sheets(sheet).table["risk"])


def test_comments_and_marked_rows_of_a_workbook():
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [["ID", "Age", "FIT (ug/g)"], *([name, 60, 2] for name in "ABCDE")]:
        sheet.append(row)
    sheet["C2"].comment, sheet["A3"].comment = Comment("repeat 180", ""), Comment("rectal mass", "")
    sheet["C4"].font, sheet.row_dimensions[5].hidden = Font(strike=True), True
    book.save(content := io.BytesIO())
    assessment = assess_sheets(content.getvalue())
    assert assessment.table["band"].tolist() == [DECIDE, REFER, DECIDE, CLEAR, CLEAR]
    assert assessment.values["fit"][0] == 2 and "struck out" in assessment.table["unresolved"][2]
    assert {(note.code, note.row) for note in assessment.cohort.notes} >= {
        ("hidden-row", 5),
        ("struck-row", 4),
    }


def test_what_if_replaces_every_result_of_the_item():
    assessment = assess_sheets("ID,Age,FIT (ug/g),Repeat FIT (ug/g)\nA,60,90,1O0")
    assert assessment.what_if(0, {"fit": 2}).table[["band", "flags", "unresolved"]].iloc[0].tolist() == [
        CLEAR,
        "",
        "",
    ]


def test_tests_with_a_column_for_each_patient_are_refused():
    with pytest.raises(crc.InputError, match='"P1" and "P2" could each hold the results'):
        get_bands("Test,P1,P2\nHb (g/L),85,140\nMCV,70,90")
