import datetime
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake import read_cohort
from crc_core.intake.cell_parsing import Reading, parse_number, parse_range, parse_yes_no
from crc_core.intake.columns.dates import parse_date
from crc_core.notes import InputError, Question
from tests.intake.sheets import as_csv, as_xlsx, places, read_column, values

FULL_WIDTH = str.maketrans("0123456789.<>", "０１２３４５６７８９．＜＞")
AMOUNTS = st.decimals(0, 10**7, places=2)


@given(
    AMOUNTS,
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("'", ".")]),
    st.sampled_from([("", ""), ("<", "<"), ("> ", ">"), ("≤", "<="), (">=", ">=")]),
    st.sampled_from(["", "g/L", "ng/mL", "mm", "%"]),
    st.sampled_from(["", " H", " L", "↑", " ↓", "*", " (H)", " high"]),
    st.booleans(),
)
def test_any_way_to_write_a_number_gives_that_number(amount, marks, bound, unit, flag, wide):
    digits = f"{amount:,}".translate({ord(","): marks[0], ord("."): marks[1]})
    text = f" {bound[0]}{digits} {unit}{flag}"
    assert parse_number(text.translate(FULL_WIDTH) if wide else text) == Reading(
        float(amount), bound[1], unit
    )


@given(st.text() | st.text("0123456789.,<>=-+eE x×/%'(): mHL"))
def test_no_text_breaks_a_parser_or_gives_an_infinite_number(text):
    reading = parse_number(text)
    assert reading is None or math.isfinite(reading.value)
    assert all(not low > high for low, high in parse_range(text) or ())
    assert parse_yes_no(text, "weight_loss") in (0, 1, None)
    assert isinstance(parse_date(text), datetime.date | None)


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=8), st.sampled_from(["{!r}", "{:.4f}", "{:.6e}"])
)
def test_a_column_of_numbers_equals_pythons_reading(numbers, style):
    texts = [style.format(number) for number in numbers]
    assert values(read_column("Zinc", texts)) == [float(text) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        "5-8",
        "120/80",
        "1.2.3",
        "12 13",
        "3a",
        "about 5",
        "2026-03-09",
        "12:30",
        "1,2,3",
        "5 or 6",
        "1/2",
        "12 Jan",
        "inf",
        "1:160",
    ],
)
def test_what_is_no_single_number_is_not_read_as_one(text):
    assert parse_number(text) is None


def test_a_limit_proves_only_what_it_says():
    cohort = read_column(
        "FIT (ng/mL)", ["<50", "≤50", ">2000", ">=50", "0", "50"], units={"fit": "OC-Sensor"}
    )
    assert values(cohort) == [5, 5, 400, 10, 0, 10]
    cells = cohort.censored["fit"]
    assert cells.index.tolist() == [0, 1, 2, 3] and cells["typed"].tolist() == ["<50", "≤50", ">2000", ">=50"]
    assert (cells["high"] >= 10).tolist() == [False, True, True, True]
    assert (cells["low"] > 400).tolist() == [False, False, True, False]
    assert cells["low"].tolist()[:2] == [0, 0]
    assert cohort.take([3, 4, 0]).censored["fit"]["typed"].to_dict() == {0: ">=50", 2: "<50"}


@pytest.mark.parametrize(
    ("header", "cells", "name", "expected"),
    [
        ("Hb", ["11.8 g/dL", "134 g/L", "12,1g/dl ↓"], "hemoglobin", [118, 134, 121]),
        (
            "Hb (g/L)",
            ["118L", "13.4 g/dL", "１２０", "118 (130-175)", "L 110"],
            "hemoglobin",
            [118, 134, 120, 118, 110],
        ),
        ("FIT", ["85 µg/g", "<10 ug Hb/g", "3"], "fit", [85, 5, 3]),
        ("FIT (µg/g)", ["85 (positive)", "negative", "-5", "Positive (40)"], "fit", [85, None, None, 40]),
        (
            "Platelets",
            ["250 x10^9/L", "300×10⁹/L", "180 K/uL", "200000/mm3"],
            "platelets",
            [250, 300, 180, 200],
        ),
        ("Age", ["64y", "52 years", "71岁", "90+", "45 y.o.", "064Y"], "age", [64, 52, 71, 90, 45, 64]),
        ("Height", ["1.8 m", "175cm", "5'10\""], "height", [180, 175, 177.8]),
        (
            "Polyp size",
            ["6mm", "1.2 cm", "6x8mm", "0.5×0.4cm", "none", "<5 mm"],
            "polyp_size",
            [6, 12, 8, 5, 0, 2.5],
        ),
        ("Number of polyps", ["None", "2", "n/a"], "polyp_count", [0, 2, None]),
        ("Haematocrit", ["42%", "38 %"], "hematocrit", [42, 38]),
        ("Nodule", ["6mm", "1.2 cm", "8 mm"], "Nodule", [6, 12, 8]),
        (
            "CEA",
            ["NA", "n/a", "-", "—", "?", ".", "未查", "not done", "NULL", "#N/A", "2"],
            "cea",
            [None] * 10 + [2],
        ),
        (
            "Sex",
            ["M", "female", "男", "Woman", "W", "unknown"],
            "sex",
            ["male", "female", "male", "female", "female", None],
        ),
        ("Sex (1=male, 2=female)", [1, 2], "sex", ["male", "female"]),
        ("性别（1男2女）", [1, 2], "sex", ["male", "female"]),
        ("Male", [1, 0], "sex", ["male", "female"]),
        ("Female", ["yes", "no"], "sex", ["female", "male"]),
        (
            "Smoking",
            ["never", "Former", "current smoker", "Ex-smoker", "non-smoker", "Never smoked", "20/day"],
            "smoker",
            [0, 1, 1, 1, 0, 0, 1],
        ),
        (
            "Rectal bleeding",
            ["Y", "no", "TRUE", "mild", "None", "有", "无", "yes, 3 weeks", "denies", "++"],
            "rectal_bleeding",
            [1, 0, 1, 1, 0, 1, 0, 1, 0, 1],
        ),
        ("Rectal bleeding (1=yes, 2=no)", [1, 2], "rectal_bleeding", [1, 0]),
        ("Weight loss", ["3 kg", "0 kg", "no", "severe", ">5%", "4"], "weight_loss", [1, 0, 0, 1, 1, 1]),
        ("Weight loss (kg)", [0, 3, 2], "weight_loss", [0, 1, 1]),
        ("Abdominal pain", ["x", "", "X"], "abdominal_pain", [1, None, 1]),
        ("FOBT", ["+", "-", "(+)", "阴性", "weakly positive", "Not detected"], "fobt", [1, 0, 1, 0, 1, 0]),
        ("FIT (µg/g)", ["Positive", "neg", "40"], "fobt", [1, 0, None]),
        ("Abdominal mass", ["RIF mass", "no mass", "soft, no mass"], "abdominal_mass", [1, 0, None]),
        ("rs4939827", [0, 2, -9], "rs4939827", [0, 2, None]),
        ("Alcohol", ["3-4 times a week", "Never", "monthly or less", "10 units"], "drinker", [1, 0, 1, 1]),
        ("FIT", ["Positive", "neg"], "fobt", [1, 0]),
        ("Family history", ["father", "None", "1", "0.0", "9"], "family_history", [1, 0, 1, 0, None]),
        ("Statin", ["Yes", "N", "n/a", "None"], "Statin", [1, 0, None, 0]),
        (
            "Medication",
            ["None", "aspirin", "Aspirin ", "aspirin", "NA"],
            "Medication",
            ["None", "aspirin", "aspirin", "aspirin", None],
        ),
        ("Dipstick", ["-", "+", "++", ""], "Dipstick", ["-", "+", "++", None]),
        ("rs6983267", ["GT", "T/G", "gg", "NN", "--"], "rs6983267", ["GT", "GT", "GG", None, None]),
        ("rs10046", ["0/0", "0|1", "1/1", "./."], "rs10046", [0, 1, 2, None]),
        ("ADH1B", ["AA", "Aa", "aa"], "ADH1B", ["AA", "Aa", "aa"]),
        ("Meals out", ["1-2", "3-4", "0", "5+"], "Meals out", ["1-2", "3-4", "0", "5+"]),
    ],
)
def test_cells(header, cells, name, expected):
    assert values(read_column(header, cells), name) == expected


def test_every_blanked_cell_is_named_even_among_many():
    cohort = read_column("Hb (g/L)", ["clotted"] * 60 + [120] * 200)
    assert [row for row, _ in places(cohort, "unreadable")] == list(range(2, 53))
    assert "rows 52, 53" in cohort.notes[50].text and "and 61" in cohort.notes[50].text


def test_a_slip_in_an_unknown_column_of_numbers_is_named():
    cohort = read_column("Zinc", [11.5, 12.1, "clotted", 14.2, "<2"])
    assert values(cohort) == [11.5, 12.1, None, 14.2, 1] and places(cohort, "unreadable") == [(4, "Zinc")]


@pytest.mark.parametrize(("header", "name"), [("Sex", "sex"), ("Rectal bleeding", "rectal_bleeding")])
def test_codes_are_never_guessed(header, name):
    cohort = read_column(header, [2, 1, 2])
    question = cohort.column_for(name).question
    assert name not in cohort.values and header in cohort.variables
    one, other = (
        values(read_column(header, [2, 1, 2], codes={question.key: choice})) for choice in question.choices
    )
    assert one[0] == one[2] == other[1] != one[1]
    with pytest.raises(InputError, match="cannot mean"):
        read_column(header, [2, 1, 2], codes={name: {1: "purple"}})


@pytest.mark.parametrize(("header", "cells"), [("Sexo", ["M", "M", "H"]), ("Smoking", ["N", "N", "F"])])
def test_letters_that_mean_two_things_are_asked_about(header, cells):
    assert read_column(header, cells).columns[1].question.argument == "codes"


def test_ids_stay_as_typed():
    ids = ["007", "NA", "1E5", "12.50", "7", "None", "=1+1", "110101196203021234"]
    assert read_cohort(as_csv([["ID", "Age"], *([typed, 50] for typed in ids)])).patient_ids.tolist() == ids


@given(st.dates(datetime.date(1915, 1, 1), datetime.date(2005, 1, 1)), st.integers(7000, 25000))
def test_age_is_in_completed_years(born, days):
    examined = born + datetime.timedelta(days)
    age = examined.year - born.year - ((examined.month, examined.day) < (born.month, born.day))
    for style in ("%Y-%m-%d", "%d %b %Y", "%Y%m%d"):
        rows = [["ID", "DOB", "Exam date"], [1, born.strftime(style), examined.strftime(style)]]
        assert values(read_cohort(as_csv(rows)), "age") == [age]


@pytest.mark.parametrize(
    ("born", "examined"),
    [
        ("25/03/1962", "09/03/2026 14:30"),
        ("3/25/62", "3/9/26"),
        ("25.03.1962", "2026-03-09T10:00:00"),
        ("1962年3月25日", "2026/3/9"),
        ("25-Mar-62", "March 9th, 2026"),
        (22730, 46090),
    ],
)
def test_ways_to_write_dates(born, examined):
    assert values(
        read_cohort(as_xlsx([["ID", "Date of birth", "Test date"], [1, born, examined]])), "age"
    ) == [63]


def test_the_order_of_day_and_month_is_asked_for_only_when_it_matters():
    def age(examined, **corrections):
        return values(read_cohort(as_csv([["DOB", "Date"], ["02/11/1960", examined]]), **corrections), "age")

    assert age("12/12/2020") == [60]
    with pytest.raises(Question, match="day or the month"):
        age("06/06/2020")
    assert age("06/06/2020", date_order="day-first") == [59] and age(
        "06/06/2020", date_order="month-first"
    ) == [60]


def test_birth_dates_alone_count_to_the_stated_day_which_a_study_must_give():
    content = as_csv([["ID", "DOB"], [1, "1960-05-01"], [2, "soon"], [3, "2030-01-01"]])
    assert values(read_cohort(content, as_of="2021-05-01"), "age") == [61, None, None]
    study = as_csv([["ID", "DOB", "Cancer"], [1, "1960-05-01", "yes"], [2, "1950-01-01", "no"]])
    assert read_cohort(study, outcome="Cancer").column_for("age").question.argument == "exam_date"
    cohort = read_cohort(content, exam_date="2020-04-30")
    assert values(cohort, "age") == [59, None, None]
    assert places(cohort, "unreadable-date", "impossible-age") == [(3, "DOB"), (4, "DOB")]
