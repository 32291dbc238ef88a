"""The files in cases/, the sample sheets saved in other ways, and the public cohorts."""

import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from crc_core.intake import open_file, read_cohort, template
from crc_core.notes import InputError, Question
from tests.intake.sheets import CASES, as_csv, as_xlsx, assert_expected, left_out, places, values

SAMPLES = sorted((Path(__file__).parents[2] / "sample_data").glob("*.csv"))


@pytest.mark.parametrize(
    "path", [*sorted(CASES.glob("same_*")), CASES / "limit_stray_far_cell.xlsx"], ids=lambda p: p.name
)
def test_each_case_gives_the_expected_table_from_any_source(path):
    for source in (path, str(path), path.read_bytes(), open_file(path)):
        assert_expected(read_cohort(source))


def test_fit_without_a_unit_is_read_but_not_converted():
    cohort = read_cohort(CASES / "ask_fit_without_unit.csv")
    assert "fit" not in cohort.values
    assert cohort.features["FIT"].tolist() == [85, 2, 400, 5, 12.5, 2]
    question = cohort.column_for("fit").question
    assert '"FIT"' in str(question) and "--unit fit=ug/g" in str(question)
    assert_expected(
        read_cohort(CASES / "ask_fit_without_unit.csv", units={question.key: question.choices[0]})
    )


def test_two_columns_of_one_item_are_asked_about():
    with pytest.raises(Question, match=r"column F.*column G") as asked:
        read_cohort(CASES / "ask_two_cea_columns.csv")
    first, second = asked.value.choices
    assert_expected(read_cohort(CASES / "ask_two_cea_columns.csv", exclude=second))
    assert values(read_cohort(CASES / "ask_two_cea_columns.csv", exclude=first), "cea") == [9.9] * 6


def test_bad_cells_are_blanked_and_named():
    cohort = read_cohort(CASES / "note_impossible_values.csv")
    assert values(cohort, "age") == [None, 52, 71, 45, 58, 80]
    assert values(cohort, "hemoglobin") == [118, None, 102, 151, None, 125]
    assert places(cohort, "impossible", "unreadable") == [(2, "Age"), (3, "Hb (g/L)"), (6, "Hb (g/L)")]


def _stored(text):
    try:
        return float(text)
    except ValueError:
        return text


RESAVED = {
    "workbook": lambda rows: as_xlsx([[_stored(cell) for cell in row] for row in rows]),
    "workbook of text": as_xlsx,
    "german": lambda rows: as_csv([[cell.replace(".", ",") for cell in row] for row in rows], ";", "cp1252"),
    "unicode text": lambda rows: as_csv([["Export"], [], *rows], "\t", "utf-16"),
    "data frame": lambda rows: pd.read_csv(io.BytesIO(as_csv(rows))),
    "web page": lambda rows: pd.DataFrame(rows[1:], columns=rows[0]).to_html(index=False).encode(),
}


@pytest.mark.parametrize("way", RESAVED)
@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_samples_read_the_same_however_they_are_saved(path, way):
    rows = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_numpy().tolist()
    original, resaved = read_cohort(path), read_cohort(RESAVED[way](rows))
    pd.testing.assert_frame_equal(resaved.table(), original.table())
    assert resaved.synthetic
    assert not [note for note in resaved.notes if note.severity == "warning"]


def test_a_filled_in_template_is_understood_without_a_question():
    with pytest.raises(InputError, match="no patients"):
        read_cohort(template())
    book = openpyxl.load_workbook(io.BytesIO(template()))
    answers = ["007", 64, "male", 85, 118, 80, 300, 7, 20, 3, *["yes"] * 10, 12, 180, 100, "cancer"]
    for column, answer in enumerate(answers, 1):
        book["Patients"].cell(2, column, answer)
    book.save(content := io.BytesIO())
    cohort = read_cohort(content.getvalue())
    assert len(cohort.variables) == len(answers) - 2
    assert all(
        column.meaning and not column.question for column in cohort.columns if column.role == "feature"
    )


def test_baxter(baxter_path):
    cohort = read_cohort(baxter_path, outcome="dx", positive="cancer", units={"fit": "oc-sensor"})
    raw = pd.read_csv(baxter_path, sep="\t")
    assert left_out(cohort) == {"sample", "Site", "Dx_Bin", "stage", "Location"}
    assert cohort.patient_ids.tolist() == raw["sample"].astype(str).tolist()
    assert cohort.site.tolist() == raw["Site"].tolist()
    assert cohort.values["fit"].tolist() == pytest.approx((raw["fit_result"] / 5).tolist())
    assert cohort.outcome.values.tolist() == (raw["dx"] == "cancer").tolist()
    assert cohort.outcome.is_cancer and cohort.outcome_candidates[0] == "dx"


def test_baxter_leaks_are_found_under_any_header(baxter_path):
    raw = pd.read_csv(baxter_path, sep="\t").rename(
        columns={"Dx_Bin": "a", "stage": "b", "Location": "c", "fit_result": "d"}
    )
    raw["a"] = raw["a"].astype("category").cat.codes
    assert left_out(read_cohort(raw, outcome="dx", positive="cancer")) == {"sample", "Site", "a", "b", "c"}


def test_nhanes(data_dir):
    cohort = read_cohort(data_dir / "cohorts" / "nhanes.csv.gz", outcome="crc_history")
    leaks = {"MCQ220", "MCQ230A", "MCQ230B", "MCQ230C", "crc_age_at_diagnosis"}
    assert left_out(cohort) == {"SEQN", "cycle", *leaks}
    assert not cohort.outcome.is_cancer


def test_tcga_stage(data_dir):
    cohort = read_cohort(
        data_dir / "tcga_coadread" / "clinical.tsv", outcome="pathologic_stage", positive="late"
    )
    stages = pd.read_csv(data_dir / "tcga_coadread" / "clinical.tsv", sep="\t")["pathologic_stage"]
    assert set(cohort.variables) == {"age", "sex", "cea", "disease_code"}
    assert (cohort.outcome.values == 1).tolist() == stages.str.match("stage (iii|iv)").tolist()
    assert pd.isna(cohort.outcome.values).tolist() == stages.isna().tolist()
    assert not cohort.outcome.is_cancer


def test_benchmark_tasks_lose_no_column_and_no_value(data_dir):
    for path in sorted((data_dir / "tasks").glob("*.csv.gz")):
        cohort, raw = read_cohort(path, outcome="outcome"), pd.read_csv(path).drop(columns="outcome")
        assert cohort.features.notna().sum().tolist() == raw.notna().sum().tolist(), path.name
