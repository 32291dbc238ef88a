"""The synthetic exports in cases/exports, each of which stands for a kind of file."""

import pytest

from crc_core.intake import read_cohort
from crc_core.notes import InputError
from tests.intake.sheets import CASES, as_xlsx, values

EXPORTS = CASES / "exports"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("age_limit.csv", {"age": [None, 72, None, 61, 80]}),
        ("dob_ym.csv", {"age": [63] * 4}),
        ("sas_dates.csv", {"age": [70, 77]}),
        ("family_other.csv", {"family_history": [0, 0, 0]}),
        ("smoke_passive.csv", {"smoker": [0, 0, 0, 1, None, 1, 0]}),
        ("fluid_column.csv", {"wbc": [None, 7.1], "glucose": [None, 5.27345], "hemoglobin": [131, 104]}),
        ("ht_hematocrit.csv", {"hematocrit": [41, 44, 38]}),
        ("thousands.csv", {"wbc": [7.2, 11.4, 5.9]}),
        ("qualtrics.csv", {"age": [61, 55, 70], "rectal_bleeding": [1, 0, 0], "fit": [4, 40, 2]}),
        ("page_footers.xlsx", {"age": [70, 55, 64, 66]}),
        ("readme_sheet.xlsx", {"age": [61, 72, 55]}),
        (
            "loinc_names.csv",
            {"hemoglobin": [104, 114], "platelets": [455, 456], "mcv": [76, 77], "ferritin": [8, 9]}
            | {"wbc": [7, 8], "cea": [4, 5], "fit": [150, 151]},
        ),
    ],
)
def test_values_are_read(name, expected):
    cohort = read_cohort(EXPORTS / name)
    assert {variable: values(cohort, variable) for variable in expected} == expected


def test_chinese_laboratory_names():
    cohort = read_cohort(EXPORTS / "chinese_headers.csv")
    assert cohort.patient_ids.tolist() == ["12", "40", "33"]
    expected = {"age", "sex", "mcv", "mch", "mchc", "rdw", "mpv", "lymphocytes", "alt", "肿瘤坏死因子α"}
    assert set(cohort.variables) == expected


def test_a_past_colonoscopy_does_not_set_the_age():
    assert values(read_cohort(EXPORTS / "past_colonoscopy.csv", as_of="2026-06-01"), "age") == [76, 75]


def test_platelets_in_lakhs_are_asked_about():
    cohort = read_cohort(EXPORTS / "plt_lakh.csv")
    (question,) = cohort.questions
    assert "platelets" not in cohort.values and "lakh/µL" in question.choices
    assert values(read_cohort(EXPORTS / "plt_lakh.csv", units={question.key: "lakh/µL"}), "platelets") == [
        250,
        310,
        460,
    ]


def test_a_laboratory_result_is_not_the_evident_outcome():
    assert read_cohort(EXPORTS / "result_column.xlsx").evident_outcome is None
    assert read_cohort(b"ID,Outcome\nA,Positive\nB,Negative").evident_outcome is None
    assert read_cohort(b"ID,Diagnosis\nA,cancer\nB,normal").evident_outcome == "Diagnosis"


def test_a_rota_is_refused():
    with pytest.raises(InputError, match="does not look like a table of patients"):
        read_cohort(EXPORTS / "rota.xlsx")


def test_a_second_sheet_of_notes_on_the_patients_is_not_passed_over():
    rows = [["ID", "Age", "FIT (ug/g)"], *([f"P{number}", 60, 2] for number in range(30))]
    with pytest.raises(InputError, match='"Letters" and "Data"'):
        read_cohort(as_xlsx(rows, Letters=[["ID", "Text"], ["P1", "rectal mass"]]))
