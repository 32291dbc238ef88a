import pandas as pd
import pytest

from crc_core.intake import conform, read_cohort
from crc_core.notes import InputError, Question
from crc_core.vocabulary import Variable
from tests.intake.sheets import CLEAN, as_csv, read_column


def conformed(trained_on, header, cells, **corrections):
    variables = read_column(*trained_on).variables
    column = conform(read_column(header, cells, **corrections), variables)[next(iter(variables))]
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("trained_on", "header", "cells", "expected"),
    [
        (("Hb (g/L)", [120]), "血红蛋白 (g/dL)", [11.8], [118]),
        (("Hb (g/L)", [120]), "Platelets", [200], [None]),
        (("Zinc level", [12]), "ZINC_LEVEL", [9], [9]),
        (("Zinc (µmol/L)", [12]), "zinc [umol/l]", [9], [9]),
        (("Zinc (µmol/L)", [12]), "Zinc", [9], [9]),
        (("Nodule (mm)", [12]), "Nodule (cm)", [0.9], [9]),
        (("Vegetables", ["daily", "rarely"]), "蔬菜", ["Daily"], ["daily"]),
        (
            ("Job", ["Farm worker", "clerk"]),
            "job",
            ["farm-worker", "pilot", ""],
            ["Farm worker", "pilot", None],
        ),
        (("Class", ["1", "2", "3a", "3b"]), "Class", [2, "1.0"], ["2", "1"]),
        (("Medication", ["None", "aspirin"]), "Medication", ["none"], ["None"]),
        (("Snoring", ["yes", "no", "at times"]), "Snoring", ["No", "YES"], ["no", "yes"]),
        (("Statin", ["yes", "no"]), "Statin", ["None"], [0]),
        (("Statin", ["yes", "no"]), "Statin", [1, 0], [1, 0]),
        (("Statin", [1, 0]), "Statin", ["yes", "no"], [1, 0]),
        (("ADH1B", ["AG", "GG", "AA"]), "ADH1B", ["G/A"], ["AG"]),
        (("FIT", [3, 100]), "fit", [12], [12]),
        (("Zinc", [12]), "Zinc", [""], [None]),
        (("Zinc", [11.5, 12, 14]), "Zinc", ["<2"], [1]),
    ],
)
def test_a_new_sheet_is_matched_by_meaning(trained_on, header, cells, expected):
    assert conformed(trained_on, header, cells) == expected


def test_column_order_does_not_matter():
    cohort = read_cohort(as_csv(CLEAN))
    turned = read_cohort(as_csv([row[::-1] for row in CLEAN]))
    pd.testing.assert_frame_equal(conform(turned, cohort.variables), cohort.features)


def test_a_column_that_the_user_left_out_reaches_no_model():
    variables = read_cohort(as_csv(CLEAN)).variables
    values = conform(read_cohort(as_csv(CLEAN), exclude=["blood", "FIT (µg/g)"]), variables)
    assert values.columns[values.isna().all()].tolist() == ["hemoglobin", "fit", "cea"]


def test_a_model_that_knows_a_column_by_its_header_gets_that_column():
    """Models of format version 1 may hold such inputs, for headers that are now items of the vocabulary."""
    variables = {
        "Previous Hb": Variable("Previous Hb", "Previous Hb"),
        "Lynch": Variable("Lynch", "Lynch", kind="yes-no"),
    }
    cohort = read_cohort(as_csv([["ID", "Hb", "Previous Hb", "Lynch"], ["A", 120, 150, "yes"]]))
    assert conform(cohort, variables).iloc[0].tolist() == [150, 1]


def test_an_open_question_is_raised_only_if_the_model_needs_the_answer():
    with pytest.raises(Question, match="--unit fit"):
        conformed(("FIT (µg/g)", [3]), "FIT", [12])
    assert conformed(("Age", [60]), "FIT", [12]) == [None]


def test_a_model_that_learned_an_unconverted_column_gets_it_unconverted():
    assert conformed(("FIT (ng/mL)", [3]), "FIT (ng/mL)", [100], units={"fit": "oc-sensor"}) == [100]


@pytest.mark.parametrize(
    ("trained_on", "header", "cells", "message"),
    [
        (("Zinc (µmol/L)", [12]), "Zinc (µg/dL)", [80], "learned it in .mol/L"),
        (("Zinc", ["12 µmol/L"]), "Zinc", ["80 µg/dL"], "learned it in"),
        (("FIT", [3]), "FIT (µg/g)", [12], "without knowing its unit"),
        (("FIT", [3]), "FIT (ng/mL)", [12], "without knowing its unit"),
        (("Sex", [1, 2]), "Sex", ["M"], "without knowing its unit or codes"),
        (("rs10046", [0, 1, 2]), "rs10046", ["AG"], "row 2"),
        (("Statin", ["yes", "no"]), "Statin", [1, 2], "row 3"),
    ],
)
def test_what_cannot_be_matched_is_never_passed_on(trained_on, header, cells, message):
    with pytest.raises(InputError, match=message):
        conformed(trained_on, header, cells)
