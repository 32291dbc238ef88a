import math

import pandas as pd
import pytest

from crc_core.intake import read_cohort
from crc_core.notes import InputError, Question
from tests.intake.sheets import CLEAN, HEADER, PATIENTS, as_csv, as_xlsx, assert_expected, places, values

BARE = ["Patient ID", "Age", "Sex", "Hb", "FIT", "CEA"]
UNITS = ["", "years", "", "g/L", "µg/g", "ng/mL"]
RANGES = ["Reference range", "", "", "M 130-170 F 110-150", "<10", "0 - 5"]
LAYOUTS = {
    "titles": [["St Mary's"], ["Endoscopy list, January"], [], *CLEAN],
    "export details": [
        ["Hospital:", "St Mary's", "Date:", "2026-01-05"],
        ["Patients", 6],
        ["Age", "all"],
        *CLEAN,
    ],
    "long preamble": [*([f"Filter {n}", "on"] for n in range(40)), *CLEAN],
    "offset": [[], [], *(["", "", *row] for row in CLEAN)],
    "empty column inside": [[*row[:2], "", *row[2:]] for row in CLEAN],
    "empty rows": [HEADER, [], *PATIENTS[:2], [], [" "], *PATIENTS[2:]],
    "groups above": [["Patient", "", "", "Blood", "Stool", "Tumour markers"], *CLEAN],
    "groups in the same row": [
        ["Patient ID", "Age", "Sex", "Laboratory"],
        ["", "", "", *HEADER[3:]],
        *PATIENTS,
    ],
    "names and units in one row": [[*BARE[:5], "Markers"], ["", "", "", "g/L", "(µg/g)", "CEA"], *PATIENTS],
    "centred title": [["", "", "Colonoscopy list"], *CLEAN],
    "two languages": [["住院号", "年龄", "性别", "血红蛋白", "便潜血定量", "癌胚抗原"], *CLEAN],
    "codes above names": [[f"V{n}" for n in range(6)], *CLEAN],
    "unit row": [BARE, UNITS, *PATIENTS],
    "labelled unit row": [BARE, ["Unit", "(y)", "M/F", "[g/L]", "(ug Hb/g)", "µg/L"], *PATIENTS],
    "one unit": [[*HEADER[:4], "FIT", HEADER[5]], ["", "", "", "", "µg/g", ""], *PATIENTS],
    "dashes for units": [HEADER, ["", "-", "", "-", "-", "-"], *PATIENTS],
    "range row": [BARE, UNITS, RANGES, *PATIENTS],
    "range row first": [BARE, ["", *RANGES[1:]], UNITS, *PATIENTS],
    "ranges with units": [BARE, ["", "", "", "130-175 g/L", "<10 µg/g", "<5 ng/mL"], *PATIENTS],
    "units with ranges": [
        BARE,
        ["Unit / range", "", "", "g/L (130-175)", "µg/g (<10)", "<5 ng/mL"],
        *PATIENTS,
    ],
    "data elements": [HEADER, [f"CDE_ID:200{n}" for n in range(6)], *PATIENTS],
    "average with a remark": [*CLEAN, ["Mean", 61.7, "mixed", 129.3, 84.4, 5.4]],
    "bare limits": [HEADER, ["", "", "", ">120", "<10", "<5"], *PATIENTS],
    "descriptions": [
        HEADER,
        ["As on the card", "At the visit", "Stated", "Venous", "Stool test", "Marker"],
        *PATIENTS,
    ],
    "low and high rows": [
        HEADER,
        ["Lower limit", "", "", 130, 0, 0],
        ["Upper limit", "", "", 175, 10, 5],
        *PATIENTS,
    ],
    "range row last": [*CLEAN, RANGES],
    "line breaks in headers": [[name.replace(" (", "\n(") for name in HEADER], *PATIENTS],
    "totals": [
        *CLEAN,
        ["Total", 370, "", 776, 506.5, 27.2],
        ["Mean (SD)", "61.7 (12)"],
        ["n", 6, 6, 6, 6, 5],
    ],
    "chinese total": [*CLEAN, ["合计", "6人"], ["制表人：王", "", "", "审核人：李"]],
    "unlabelled total": [*CLEAN, ["", 370, "", 776, 506.5, 27.2]],
    "label beside the ids": [*CLEAN, ["", "", "Average", 129.3, 84.4, 5.4]],
    "subtotals": [HEADER, *PATIENTS[:3], ["Subtotal", 187], *PATIENTS[3:], ["Subtotal", 183]],
    "footnotes": [
        *CLEAN,
        [],
        ["Printed by", "Dr Lee"],
        ["Number of patients:", 6],
        ["(6 rows affected)"],
        ["Confidential"],
    ],
    "statistics": [
        *CLEAN,
        ["N", 6, 6, 6],
        ["%", 100],
        ["Missing", 0, 0, 0, 0, 1],
        ["IQR", 20],
        ["Range", "45-80"],
    ],
    "key below": [
        *CLEAN,
        [],
        ["Key:"],
        ["M", "Male"],
        ["FIT", "faecal immunochemical test"],
        [],
        ["High", 3],
    ],
    "numbered footnotes": [*CLEAN, ["1. FIT by OC-Sensor", "values under 2 shown as 2"], ["2) Ages at test"]],
    "count below": [*CLEAN, ["6 patients"], ["Exported 2026-01-05"]],
    "section headings": [HEADER, ["Ward A"], *PATIENTS[:3], ["Outpatients"], *PATIENTS[3:]],
    "pages": [["List"], BARE, UNITS, *PATIENTS[:3], ["Page 1 of 2"], ["List"], BARE, UNITS, *PATIENTS[3:]],
    "stray note": [*CLEAN, [], ["", "", "", "", "", "", "", "call the lab"]],
    "reversed": [row[::-1] for row in [*CLEAN, ["Mean", 61.7, "", 129.3, 84.4, 5.4]]],
    "index column": [["", *HEADER], *([n, *row] for n, row in enumerate(PATIENTS))],
    "counter before the id": [["No.", *HEADER], *([n, *row] for n, row in enumerate(PATIENTS, 1))],
    "unit columns": [
        [*BARE[:5], "FIT unit", "CEA", "Unit"],
        *([*row[:5], "µg/g", row[5], "ng/mL"] for row in PATIENTS),
    ],
}


@pytest.mark.parametrize("save", [as_csv, as_xlsx])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, save):
    assert_expected(read_cohort(save(LAYOUTS[layout])))


def test_notes_give_the_sheets_own_rows():
    rows = [["Title"], [], HEADER, PATIENTS[0], [], ["0120", 520, "F", 134, 2, 1.1], ["Total", 584]]
    for save in (as_csv, as_xlsx):
        cohort = read_cohort(save(rows))
        assert cohort.sheet_rows.tolist() == [4, 6]
        assert places(cohort, "impossible") == [(6, "Age")]
        assert places(cohort, "row-skipped") == [(7, None)]


@pytest.mark.parametrize(
    "row",
    [
        ["0400"],
        ["NA", 60],
        ["Max", 60, "M", 120, 3, 1],
        ["MIN-22", 60, "", 120, 3, 1],
        ["REF-104", 60, "", 120, "<10", 1],
        ["", 60, "F", 120, 3, 1],
        ["0400", "n/a", "M", "n/a", "<10", "n/a"],
        ["AB", "", "M", "haemolysed", "pending", "lost"],
    ],
)
@pytest.mark.parametrize("place", [1, 4, 7])
def test_odd_patients_are_kept(row, place):
    assert len(read_cohort(as_csv([*CLEAN[:place], row, *CLEAN[place:]]))) == 7


def test_names_that_sound_like_totals_are_patients():
    rows = [["Name", "Age"], ["Ann Lee", 60], ["Sum Wong", 44], ["Min Li", 50], ["Max", 70], ["Mean age", 56]]
    assert values(read_cohort(as_csv(rows)), "age") == [60, 44, 50, 70]


def test_the_sheets_own_range_wins_and_is_converted():
    rows = [
        ["ID", "Sex", "Hb", "MCV", "FIT"],
        ["Unit", "", "g/dL", "fL", "µg/g"],
        ["Normal range", "", "M 13.5-17 F 11-15", "", "<20"],
    ]
    cohort = read_cohort(as_csv([*rows, [1, "M", 14, 90, 3], [2, "F", 12, 88, 4], [3, "", 12, 88, 4]]))
    assert [limit.tolist() for limit in cohort.reference_limits("hemoglobin")] == [
        [135, 110, 110],
        [170, 150, 170],
    ]
    assert [limit.tolist() for limit in cohort.reference_limits("mcv")] == [[80, 81, 80], [94, 99, 99]]
    assert cohort.reference_limits("fit")[1].tolist() == [20] * 3


def test_a_header_and_a_unit_row_that_disagree_are_asked_about():
    cohort = read_cohort(as_csv([["ID", "FIT (µg/g)"], ["", "ng/mL"], [1, 100]]))
    assert "row of units says ng/mL" in cohort.column_for("fit").question.text


def test_a_range_row_for_each_sex():
    rows = [
        ["ID", "Sex", "Hb (g/L)"],
        ["Ref male", "", "135-170"],
        ["Ref female", "", ">110"],
        [1, "M", 140],
        [2, "F", 120],
    ]
    assert [limit.tolist() for limit in read_cohort(as_csv(rows)).reference_limits("hemoglobin")] == [
        [135, 110],
        [170, math.inf],
    ]


def test_chinese_headers_bring_chinese_ranges():
    cohort = read_cohort(as_csv([["性别", "血红蛋白", "Platelets"], ["女", 120, 200]]))
    assert cohort.reference_limits("hemoglobin") == (115, 150)
    assert cohort.reference_limits("platelets") == (150, 400)


def test_a_group_above_tells_urine_from_blood():
    rows = [
        ["", "Blood", "", "Urine", "", "Polyp", ""],
        ["ID", "WBC", "Glucose", "WBC", "RBC", "Size (mm)", "Site"],
    ]
    rows += [[n, 6.1, 5.2, 3, 4, 8, "rectum"] for n in range(3)]
    for content in (as_csv(rows), as_xlsx(rows, merged=["B1:C1", "D1:E1", "F1:G1"])):
        cohort = read_cohort(content)
        assert values(cohort, "wbc") == [6.1] * 3 and values(cohort, "polyp_size") == [8] * 3
        assert "rbc" not in cohort.values and cohort.site is None


def test_cells_merged_down_repeat_their_value():
    rows = [["ID", "Age", "FIT (µg/g)"], ["A1", 60, 3], [None, None, 12], ["B2", 70, 5]]
    cohort = read_cohort(as_xlsx(rows, merged=["A2:A3", "B2:B3"]))
    assert cohort.patient_ids.tolist() == ["A1", "B2"] and values(cohort, "fit") == [12, 5]


def test_unknown_headers_below_a_title():
    cohort = read_cohort(
        as_csv(
            [
                ["Study of things"],
                ["Group one", "", "Group two", ""],
                ["alpha", "beta", "gamma", "delta"],
                *[[1.5, 2, 3, 4]] * 4,
            ]
        )
    )
    assert list(cohort.variables) == ["alpha", "beta", "gamma", "delta"]
    assert cohort.patient_ids.tolist() == ["row 4", "row 5", "row 6", "row 7"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (PATIENTS, "headers"),
        ([[f"P{n}", 50 + n, "male", "yes", "cancer", 3.5] for n in range(8)], "headers"),
        ([HEADER], "no patients"),
        (
            [*CLEAN, ["Patient ID", "Sex", "Age", *HEADER[3:]], ["9", "M", 70, 120, 3, 1]],
            "Row 8 starts a second table",
        ),
        (
            [*CLEAN, [*HEADER[:3], "Hb (g/dL)", *HEADER[4:]], ["9", 70, "M", 12, 3, 1]],
            "Row 8 starts a second table",
        ),
        (list(zip(*CLEAN, strict=True)), "a column for each patient"),
    ],
)
def test_tables_that_cannot_be_read_safely(rows, message):
    with pytest.raises(InputError, match=message):
        read_cohort(as_csv(rows))


def test_the_patient_sheet_is_found_among_others():
    others = {
        "Notes": [["Read me"], ["Ages are in years"]],
        "Dictionary": [
            ["Variable", "Description", "Unit"],
            *([name, "Some words", "g/L"] for name in HEADER * 5),
        ],
        "Summary": [["Sex", "Count"], ["M", 3], ["F", 3]],
        "Old": CLEAN[:3],
    }
    content = as_xlsx(CLEAN, hidden=["Old"], **others)
    assert_expected(read_cohort(content))
    assert len(read_cohort(content, sheet="old")) == 2
    with pytest.raises(InputError, match='Did you mean "Data"'):
        read_cohort(content, sheet="Date")


def test_two_patient_sheets_are_asked_about():
    with pytest.raises(Question) as asked:
        read_cohort(as_xlsx(CLEAN, January=CLEAN[:3]))
    assert (asked.value.argument, asked.value.choices) == ("sheet", ("January", "Data"))


LONG = ["MRN", "Sex", "Collection date", "Test name", "Result", "Units", "Reference range", "Flag"]


def test_one_row_per_test_with_units_ranges_and_repeats():
    rows = [
        LONG,
        ["A", "F", "2026-01-05", "Hb", "11.8", "g/dL", "12-16", "L"],
        ["A", "", "2026-01-09", "FIT", "<10", "µg/g", "<10", ""],
        ["B", "M", "2026-01-05", "Haemoglobin", "140", "g/L", "135-170", ""],
        ["B", "M", "2026-01-05", "Haemoglobin", "140", "g/L", "135-170", ""],
        ["B", "M", "2026-01-05", "Zinc", "12", "µmol/L", "", ""],
        ["B", "M", "2026-06-01", "FIT", "lost", "µg/g", "", ""],
        ["B", "M", "2026-06-01", "HGB", "120", "g/L", "135-170", "L"],
    ]
    cohort = read_cohort(as_csv(rows))
    assert cohort.patient_ids.tolist() == ["A", "B"]
    assert values(cohort, "hemoglobin") == [118, 120] and values(cohort, "fit") == [5, None]
    assert cohort.reference_limits("hemoglobin")[0].tolist() == [120, 135]
    assert cohort.variables["Zinc"].unit == "µmol/L"
    assert places(cohort, "unreadable") == [(7, "FIT")]


def test_one_row_per_test_keeps_urine_apart_and_asks_for_the_device():
    rows = [
        ["患者编号", "标本类型", "检验项目", "结果", "单位"],
        [1, "血液", "白细胞", 6.5, "10^9/L"],
        [1, "尿", "白细胞", 12, "/µL"],
        [1, "粪便", "FIT", 100, "ng/mL"],
    ]
    cohort = read_cohort(as_csv(rows))
    assert values(cohort, "wbc") == [6.5]
    assert "OC-Sensor" in cohort.column_for("fit").question.choices
    assert values(read_cohort(as_csv(rows), units={"fit": "oc-sensor"}), "fit") == [20]


def test_one_row_per_test_under_other_headers():
    rows = [["subject_code", "lab_item", "lab_reading", "lab_uom"]]
    rows += [
        [who, *test]
        for who in ("A", "B")
        for test in (["Hb", 12, "g/dL"], ["CEA", 3.5, "ng/mL"], ["Age", 60, "years"])
    ]
    cohort = read_cohort(as_csv(rows))
    assert cohort.patient_ids.tolist() == ["A", "B"] and values(cohort, "hemoglobin") == [120, 120]


def test_one_patients_report_needs_no_id_but_several_do():
    rows = [
        ["Test", "Result", "Unit"],
        ["Age", 64, ""],
        ["Sex", "M", ""],
        ["Hb", 118, "g/L"],
        ["FIT", 85, "µg/g"],
    ]
    assert read_cohort(as_csv(rows)).table().iloc[0, 1:].tolist() == [64, "male", 118, 85]
    with pytest.raises(InputError, match="whose test"):
        read_cohort(as_csv(rows + rows[1:]))


def test_a_data_frame_keeps_its_index_types_and_gaps():
    frame = pd.DataFrame(PATIENTS, columns=HEADER).astype(
        {"Age": "Int64", "Sex": "category", "Hb (g/L)": object}
    )
    assert_expected(read_cohort(frame))
    assert_expected(read_cohort(frame.set_index("Patient ID")))
    assert list(read_cohort(pd.DataFrame([[1.5, 2.5], [3.5, math.inf]])).variables) == ["0", "1"]
