import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crc_core.intake import read_cohort
from crc_core.intake.columns.leaks import _log_tail
from crc_core.notes import InputError, Question
from tests.intake.sheets import left_out, read_column


def outcome(header, cells, **corrections):
    return read_column(header, cells, outcome=header, **corrections).outcome


@pytest.mark.parametrize(
    ("header", "cells", "positive", "expected", "is_cancer"),
    [
        ("Outcome", [0, 1, "", "1.0"], None, [0, 1, None, 1], True),
        ("CRC", ["No", "yes", "Y", "pending"], None, [0, 1, 1, None], True),
        ("CRC", [1, 0, 9, -1], 1, [1, 0, None, None], True),
        ("CRC", ["+", "-"], None, [1, 0], True),
        (
            "dx",
            ["CRC", "Polyp", "Awaiting colonoscopy", "CRC?", "#REF!"],
            "CRC",
            [1, 0, None, None, None],
            True,
        ),
        ("ICD-10", ["C18.7", "K63.5", "C20"], ["C18.7", "C20"], [1, 0, 1], True),
        ("Group", ["case", "control"], None, [1, 0], True),
        ("Diagnosis", ["No cancer", "Colorectal cancer", "normal"], None, [0, 1, 0], True),
        ("诊断", ["结直肠癌", "正常", "非癌"], None, [1, 0, 0], True),
        ("dx", ["Cancer ", "adenoma", "None", "cancer"], "CANCER", [1, 0, 0, 1], True),
        ("dx", ["cancer", "adenoma", "normal"], ["cancer", "adenoma"], [1, 1, 0], False),
        ("dx", ["lung cancer", "normal"], "lung cancer", [1, 0], False),
        ("Status", [1, 2], 2, [0, 1], True),
        ("Status (1=control, 2=cancer)", [1, 2], None, [0, 1], True),
        ("Cancer", ["yes", "no"], "no", [0, 1], False),
        ("Adenoma", [1, 0], None, [1, 0], False),
        ("Cancer history", [1, 0], None, [1, 0], False),
        (
            "Stage",
            ["Stage IIIB", "stage ii", "4", "IA", "Stage X", ""],
            "late",
            [1, 0, 1, 0, None, None],
            False,
        ),
        ("Stage", ["Stage IIIB", "Stage IA", "I", "II"], "stage I", [0, 1, 1, 0], False),
        ("Dukes", ["A", "C", "D", "B"], "late", [0, 1, 1, 0], False),
        ("Stage", ["early", "late"], "late", [0, 1], False),
    ],
)
def test_outcomes(header, cells, positive, expected, is_cancer):
    for step in (1, -1):
        result = outcome(header, cells[::step], positive=positive)
        np.testing.assert_array_equal(result.values, np.array(expected[::step], float))
        assert result.is_cancer == is_cancer == (result.label == "colorectal cancer")


@pytest.mark.parametrize("cells", [["A", "B"], [1, 2], ["cancer", "adenoma", "normal"], [0, 1, 2]])
def test_the_cases_are_asked_for_and_never_guessed(cells):
    with pytest.raises(Question) as asked:
        outcome("dx", cells)
    assert asked.value.choices == tuple(sorted(map(str, cells)))


def test_cancer_under_a_second_name_does_not_become_a_control():
    with pytest.raises(Question, match="adenocarcinoma"):
        outcome("dx", ["cancer", "adenocarcinoma", "normal"], positive="cancer")


@pytest.mark.parametrize(
    ("cells", "positive"), [([1, 1], None), ([0, 0, ""], None), (["no", "N"], None), (["a", "b"], ["a", "b"])]
)
def test_one_class_is_refused(cells, positive):
    with pytest.raises(InputError, match="only one class"):
        outcome("dx", cells, positive=positive)


def test_a_label_says_what_a_case_is():
    assert not outcome("outcome", [0, 1], outcome_label="late stage").is_cancer
    assert outcome("Arm", ["A", "B"], positive="A", outcome_label="bowel cancer").is_cancer


def study(rows, prevalence=0.3, seed=0):
    random = np.random.default_rng(seed)
    return random, (np.arange(rows) < prevalence * rows)[random.permutation(rows)]


def test_leaks_are_left_out_and_strong_tests_stay():
    random, case = study(300)
    slips = np.arange(300) == 5
    leaks = {
        "recoded": np.where(case, "B", "A"),
        "reversed": 1 - case,
        "finer": np.where(case, random.choice([7, 8], 300), random.choice([1, 2, 9], 300)),
        "with a slip": (case ^ slips).astype(int),
        "with gaps": np.where(random.random(300) < 0.4, np.nan, case),
        "cases only": np.where(case & (random.random(300) < 0.4), random.normal(size=300), np.nan),
        "controls only": np.where(case, np.nan, random.normal(size=300)),
        "zero for controls": np.where(case & (random.random(300) < 0.8), random.uniform(1, 9, 300), 0),
        "with noise": case + random.uniform(0, 0.1, 300),
        "CEA (ng/mL)": np.where(case, random.uniform(1, 50, 300), np.nan),
    }
    honest = {
        "FIT (µg/g)": np.where(case, random.uniform(100, 400, 300), random.uniform(0, 20, 300)),
        "marker": 3 * case + random.normal(size=300),
        "quick test": (case ^ (random.random(300) < 0.06)).astype(int),
        "rare sign": (case & (random.random(300) < 0.2)).astype(int),
        "often missing": np.where(
            random.random(300) < np.where(case, 0.3, 0.7), np.nan, random.normal(size=300)
        ),
    }
    frame = pd.DataFrame({**leaks, **honest, "y": case})
    assert left_out(read_cohort(frame, outcome="y")) == set(leaks)
    cohort = read_cohort(frame, outcome="y", include="recoded")
    assert "recoded" in cohort.variables and "leak" in [note.code for note in cohort.notes]


@pytest.mark.parametrize(
    ("rows", "columns", "repeats"), [(6, 20, 1), (12, 3000, 1), (40, 3000, 1), (8, 300, 10)]
)
def test_chance_sets_off_no_rule(rows, columns, repeats):
    random, case = study(rows, prevalence=0.5)
    noise = random.integers(0, 2, (rows, columns)).astype(float)
    noise[:, ::2] = np.where(noise[:, ::2] == 0, np.nan, random.normal(size=noise[:, ::2].shape))
    frame = pd.DataFrame(noise).dropna(axis=1, how="all").add_prefix("x").assign(y=case, ID=range(rows))
    assert left_out(read_cohort(pd.concat([frame] * repeats), outcome="y")) == {"ID"}


def test_in_a_small_study_only_a_gulf_between_the_classes_is_a_leak():
    random, case = study(40)
    frame = pd.DataFrame({"gulf": case + random.random(40) / 9, "apart": case + random.random(40), "y": case})
    assert left_out(read_cohort(frame, outcome="y")) == {"gulf"}


def test_the_chance_of_a_one_sided_column_equals_scipys():
    random, case = study(200)
    marked = random.random(200) < np.where(case, 0.5, 0.05)
    expected = stats.hypergeom.logsf((marked & case).sum() - 1, 200, case.sum(), marked.sum())
    assert _log_tail(marked, case) == pytest.approx(expected)
