"""Headers, units, and the user's corrections."""

import tomllib
from importlib import resources

import numpy as np
import pytest

from crc_core.intake import read_cohort
from crc_core.intake.headers import read_header
from crc_core.intake.normalization import make_unit_key
from crc_core.notes import InputError
from crc_core.vocabulary import ENTRIES, UNITS, VARIABLES
from tests.intake.sheets import CLEAN, PATIENTS, as_csv, assert_expected, left_out, read_column, values


@pytest.mark.parametrize("name", VARIABLES)
def test_each_entry_of_the_vocabulary_is_consistent(name):
    entry = ENTRIES[name]
    variable = entry.variable
    facts = tomllib.loads(resources.files("crc_core").joinpath("vocabulary.toml").read_text(encoding="utf-8"))
    assert facts["items"][variable.group][name]["source"] in facts["sources"]
    assert all(name in read_header(header).items for header in (name, variable.label, *variable.synonyms))
    assert len({(make_unit_key(unit), factor) for unit, factor in entry.units.items()}) == len(
        set(map(make_unit_key, entry.units))
    )
    for limits in filter(None, (entry.typical, variable.reference_male, entry.chinese.reference_female)):
        assert limits[0] < limits[1] <= variable.plausible[1]
    for unit, factor in entry.units.items():
        middle = np.mean(entry.typical or variable.plausible)
        cohort = read_column(f"{name} ({unit})", [f"{middle / factor:.8f}"])
        assert values(cohort, name) == pytest.approx([middle], rel=1e-5), unit


@pytest.mark.parametrize(
    ("header", "cell", "name", "expected"),
    [
        ("Hemoglobin, g/dL", 12, "hemoglobin", 120),
        ("hb_g_dl", 12, "hemoglobin", 120),
        ("Hb_gdl", 12, "hemoglobin", 120),
        ("HGB [mmol/L]", 8, "hemoglobin", 128.88),
        ("Haemoglobin (Hb) in g/dl", 12, "hemoglobin", 120),
        ("Hemoglobin [Mass/volume] in Blood", 12, "hemoglobin", 120),
        ("Hb (130-175 g/L)", 120, "hemoglobin", 120),
        ("血红蛋白HGB（g/L）", 120, "hemoglobin", 120),
        ("血红蛋白/(g·L-1)", 120, "hemoglobin", 120),
        ("Serum iron (mcg/dL)", 100, "iron", 17.9),
        ("S-Ferritin", 30, "ferritin", 30),
        ("PLT (×10⁹/L)", 250, "platelets", 250),
        ("Platelets (x10^3/uL)", 250, "platelets", 250),
        ("WBC (10*9/L)", 6, "wbc", 6),
        ("WBC count (cells/cumm)", 6000, "wbc", 6),
        ("Glucose (mg/dL)", 100, "glucose", 5.551),
        ("Creatinine (mg/dl)", 1, "creatinine", 88.4),
        ("CEA (pg/mL)", 2500, "cea", 2.5),
        ("CA 19-9 (kU/L)", 20, "ca19_9", 20),
        ("FIT result (µg Hb/g faeces)", 12, "fit", 12),
        ("fit_ug_g", 12, "fit", 12),
        ("FIT (OC-Sensor, ng/mL)", 100, "fit", 20),
        ("FOBT (µg/g)", 12, "fit", 12),
        ("RDW (fL)", 44, "rdw_sd", 44),
        ("RDW", 44, "rdw_sd", 44),
        ("RDW", 13, "rdw", 13),
        ("Neutrophils %", 60, "neutrophils_percent", 60),
        ("Neutrophils", 4, "neutrophils", 4),
        ("FITResult_ugg", 12, "fit", 12),
        ("Patient's age", 60, "age", 60),
        ("pt_age", 60, "age", 60),
        ("Weight loss >5% in the last 6 months", "yes", "weight_loss", 1),
        ("sx_rectal_bleeding", 1, "rectal_bleeding", 1),
        ("FIT (Âµg/g)", 12, "fit", 12),
        ("AgeYears", 60, "age", 60),
        ("Age at test (yrs)", 60, "age", 60),
        ("Weight (lbs)", 200, "weight", 90.718474),
        ("Alcohol (g/day)", 12, "alcohol", 12),
        ("Alcohol", "no", "drinker", 0),
        ("Smoker? (Y/N)", "Y", "smoker", 1),
        ("是否吸烟", "是", "smoker", 1),
    ],
)
def test_headers(header, cell, name, expected):
    assert values(read_column(header, [cell]), name) == pytest.approx([expected])


@pytest.mark.parametrize(
    "header",
    [
        "HbA1c",
        "糖化血红蛋白",
        "Hb A2",
        "Hb (urine)",
        "Urine glucose",
        "Glucose (urine)",
        "尿白细胞",
        "Transferrin",
        "Prealbumin",
        "前白蛋白",
        "hs-CRP",
        "MCHC",
        "Albumin/globulin",
        "Age of father",
        "Age at menarche",
        "Age >60",
        "FIT ≥10",
        "Fitness",
        "CEA (post-op)",
        "Iron binding capacity",
        "Platelet distribution width",
        "WBC (/HPF)",
        "Birth weight",
        "Dietary iron",
        "Hb change",
        "Sex hormone",
        "Non-HDL cholesterol",
        "Creatinine clearance",
        "Age <50",
        "Hb (<110)",
    ],
)
def test_look_alikes_are_other_tests(header):
    cohort = read_column(header, [1, 0] if set("<>≥") & set(header) else [35, 40])
    tests = {
        "hemoglobin",
        "glucose",
        "wbc",
        "ferritin",
        "albumin",
        "crp",
        "mch",
        "age",
        "fit",
        "cea",
        "iron",
        "platelets",
    }
    assert not set(cohort.values) & (tests | {"weight", "sex", "cholesterol", "hdl", "creatinine"})
    assert cohort.values.iloc[:, 1].notna().all()


@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [
        ("Hb", [11.8, 13.4], "g/dL"),
        ("Hb", [118, 134, 0], "g/L"),
        ("Hb", [8.1, 9.0], None),
        ("Hct", [0.41, 0.38], "L/L"),
        ("Platelets", [250000, 310000], "/µL"),
        ("Glucose", [95, 110], "mg/dL"),
        ("Creatinine", [0.9, 1.1], "mg/dL"),
        ("CRP", [0.4, 2.5], None),
        ("CEA", [2500, 1800], None),
        ("Height", [1.7, 1.8], "m"),
        ("FIT", [3, 1500], None),
        ("FIT (ng/mL)", [3, 1500], None),
        ("FIT (OC-Sensor)", [3, 1500], None),
        ("FIT (?g/g)", [3, 1500], None),
        ("FIT (mg/g)", [3, 1500], None),
        ("Hb (g/L)", [11.8, 13.4], None),
        ("Hb (g/dL)", [118, 134], None),
    ],
)
def test_a_unit_is_inferred_only_beyond_doubt(header, cells, unit):
    cohort = read_column(header, cells)
    column = cohort.columns[1]
    if unit is None:
        assert column.question.argument == "units" and set(column.question.choices) <= set(
            UNITS[column.meaning]
        )
        assert column.variable.name == header and values(cohort) == cells
    else:
        assert column.unit == unit and "unit-inferred" in [note.code for note in cohort.notes]
        assert values(cohort)[0] / column.factor == pytest.approx(cells[0])


@pytest.mark.parametrize(
    ("header", "unit", "expected"),
    [
        ("fit", "ug/g", 100),
        ("FIT", "oc-sensor", 20),
        ("FIT (ng/mL)", "0.17", 17),
        ("FIT (ng/mL)", 1, 100),
        ("FIT (µg/g)", "oc-sensor", 100),
    ],
)
def test_fit_takes_a_unit_a_device_or_a_factor(header, unit, expected):
    assert values(read_column(header, [100], units={"fit": unit}), "fit") == [expected]


def test_fit_in_ng_per_ml_is_never_converted_without_its_device():
    for cohort in (
        read_column("fit", [100], units={"fit": "ng/mL"}),
        read_column("FIT", ["5 µg/g", "100 ng/mL"]),
    ):
        assert "fit" not in cohort.values and "device" in cohort.column_for("fit").question.text


def test_corrections_name_any_column():
    rows = [
        ["Code", "Jahre alt", "S", "Blut", "Stuhl", "CEA (ng/mL)", "Hb", "Place"],
        *([*row, 1, "x"] for row in PATIENTS),
    ]
    columns = {
        "code": "patient_id",
        "Jahre alt": "age",
        "S": "sex",
        "Blut": "hemoglobin",
        "Stuhl": "fit",
        "Hb": "other",
        "Place": "site",
    }
    cohort = read_cohort(as_csv(rows), columns=columns, units={"Stuhl": "µg/g"})
    assert_expected(cohort)
    assert values(cohort, "Hb") == [1] * 6 and cohort.site.tolist() == ["x"] * 6


@pytest.mark.parametrize(
    ("corrections", "message"),
    [
        ({"outcome": "Sexx"}, 'Did you mean "[Ss]ex"'),
        ({"exclude": "hemoglobn"}, 'Did you mean "hemoglobin"'),
        ({"include": ["endoscpy"]}, 'Did you mean "endoscopy"'),
        ({"columns": {"Agee": "age"}}, 'Did you mean "Age"'),
        ({"columns": {"Age": "platlets"}}, 'Did you mean "platelets"'),
        ({"units": {"fit": "oc-senser"}}, 'Did you mean "OC-Sensor"'),
        ({"units": {"fit": -1}}, "no unit of FIT"),
        ({"units": {"fti": "ug/g"}}, "no column"),
        ({"units": {"ferritin": "furlongs"}}, "no unit of Ferritin"),
        ({"outcome": "Sex", "positive": "Mm"}, 'Did you mean "M"'),
        ({"positive": "M"}, "no outcome"),
        ({"decimal": "x"}, "decimal mark"),
        ({"date_order": "first"}, "day-first"),
        ({"codes": {"sex": "male"}}, "1:male"),
    ],
)
def test_a_mistyped_correction_is_never_ignored(corrections, message):
    with pytest.raises(InputError, match=message):
        read_cohort(as_csv(CLEAN), **corrections)


def test_exclude_and_include_take_headers_names_and_groups():
    rows = [
        ["ID", "Age", "Hb (g/L)", "CEA", "Polyp size (mm)", "Kudo", "Stage", "rs10046"],
        [1, 60, 120, 2, 6, "IV", "II", "AG"],
    ]

    def features(**corrections):
        return set(read_cohort(as_csv(rows), **corrections).variables)

    assert features() == {"age", "hemoglobin", "cea", "rs10046"}
    assert features(exclude=["blood", "snp"], include="cea") == {"age", "cea"}
    assert features(exclude="hemoglobin", include="endoscopy") == {
        "age",
        "cea",
        "rs10046",
        "polyp_size",
        "Kudo",
    }
    assert features(exclude=["AGE", "ferritin"], include="stage") == {"hemoglobin", "cea", "rs10046", "Stage"}


def test_the_same_result_in_two_units_needs_no_question():
    cohort = read_cohort(
        as_csv(
            [["Hb (g/L)", "Hb (g/dL)", "Age", "Age at diagnosis"], [118, 11.8, 60, 61], [134, 13.4, 50, ""]]
        )
    )
    assert list(cohort.variables) == ["hemoglobin", "age"] and values(cohort, "age") == [60, 50]


def test_a_list_of_symptoms_raises_each_of_them():
    cohort = read_column(
        "Symptoms", ["rectal bleeding; weight loss", "None", "便血，腹痛", "", "no weight loss, cough"]
    )
    assert values(cohort, "rectal_bleeding") == [1, 0, 1, None, 0]
    assert values(cohort, "weight_loss") == [1, 0, 0, None, 0]


def test_what_identifies_or_follows_the_diagnosis_is_left_out():
    random = np.random.default_rng(0)
    rows = range(40)
    dropped = {
        "Patient name": [f"Person {n}" for n in rows],
        "Phone": random.integers(10**9, 10**10, 40),
        "Home address": ["1 High St"] * 40,
        "身份证号": [f"11010119620302{n:04d}" for n in rows],
        "NHS number": random.integers(10**9, 10**10, 40),
        "Seen": [f"{n % 28 + 1}/3/2026" for n in rows],
        "Reach": [f"p{n}@example.org" for n in rows],
        "Who": [f"Ann{'e' * (n % 7)} Le{'e' * (n // 7)}" for n in rows],
        "Story": [f"came in with some trouble that began about {n} days before the visit" for n in rows],
        "Hospital": ["North", "South"] * 20,
        "Where": ["sigmoid colon", "rectum"] * 20,
        "pT": [1, 3] * 20,
        "PFS_MONTHS": random.normal(30, 5, 40).round(1),
        "Chemotherapy": ["yes", "no"] * 20,
        "Pathology report": ["adenoma", "normal"] * 20,
        "Largest adenoma type": ["villous", "tubular"] * 20,
    }
    kept = {
        "PT": random.normal(12, 1, 40).round(1),
        "History of polyps": ["yes", "no"] * 20,
        "Previous colonoscopy": ["yes", "no"] * 20,
        "Tumour marker CA242": random.normal(12, 1, 40).round(1),
        "Income": random.integers(10_000, 90_000, 40),
        "Occupation": ["farmer", "teacher"] * 20,
        "CKD stage": [1, 2] * 20,
        "GP visits": [1, 2] * 20,
    }
    table = {"Patient ID": [f"P{n}" for n in rows], **dropped, **kept}
    cohort = read_cohort(as_csv([table, *zip(*table.values(), strict=True)]))
    assert left_out(cohort) == {"Patient ID", *dropped}
    assert cohort.patient_ids[0] == "P0" and cohort.site[0] == "North"
    assert (
        "Hospital"
        in read_cohort(as_csv([table, *zip(*table.values(), strict=True)]), include="site").variables
    )


def test_genes_are_not_taken_for_blood_tests():
    headers = ["Age", "ALB", "GPT", "ALT", "ID1", "OS9", *(f"G{n}" for n in range(600))]
    numbers = np.random.default_rng(0).normal(50, 9, (5, len(headers))).round(2)
    assert list(read_cohort(as_csv([headers, *numbers])).variables) == ["age", *headers[1:]]


def test_the_number_of_a_bed_does_not_join_patients():
    rows = [["No.", "Bed", "Doctor ID", "Age"], [1, 4, "D1", 60], [2, 4, "D1", 70]]
    cohort = read_cohort(as_csv(rows))
    assert cohort.patient_ids.tolist() == ["1", "2"] and list(cohort.variables) == ["age"]


def test_rows_of_one_patient_become_one_record():
    rows = [
        ["Name", "DOB", "Age"],
        ["Ann Lee", "1960-01-01", 60],
        ["Ann Lee", "1950-01-01", 70],
        ["ANN LEE", "1960-01-01", 61],
    ]
    assert read_cohort(as_csv(rows)).patient_ids.tolist() == ["row 2", "row 3"]
    cohort = read_cohort(
        as_csv([["Sample ID", "Patient ID", "Age"], [1, "A", 60], [2, "A", 61], [3, "", 50], [4, "", 50]])
    )
    assert cohort.patient_ids.tolist() == ["A", "row 4", "row 5"]
    assert "repeated-patients" in [note.code for note in cohort.notes]
