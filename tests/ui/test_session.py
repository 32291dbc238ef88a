"""Loading, joining and correcting files, without a browser."""

import shlex
from datetime import date
from types import SimpleNamespace

import pytest

import crc_core as crc
import crc_core.intake
from crc_core.reports.study import Origin, command
from crc_core.reports.tables import to_csv
from tests.ui.files import load_session, make_csv, make_workbook
from ui.dataset import TriageTiming
from ui.messages import reword_options
from ui.repeat_command import build_cli_arguments, is_repeatable
from ui.state import Change, ChangeKind, Session
from ui.upload.column_editor import apply_edits
from ui.upload.column_edits import MEANING_LABELS, ROLE_LABELS, ColumnEdit, get_meaning
from ui.upload.values_table import format_values

CLINIC = make_csv("clinic.csv", "ID,Age,FIT (µg/g),Hb (g/L)\nA1,70,500,140\nA2,50,<50,88\n")
BLOOD = make_csv("blood.csv", "ID,Ferritin (ug/L)\nA2,8\nA3,90\n")
STOCK = make_csv("stock.csv", "Item,Boxes,Shelf\nGloves,12,4\nSwabs,30,2\n")
MONTHS = make_workbook("months.xlsx", March="ID,Age,FIT\nM1,70,500", April="ID,Age,FIT\nP1,61,40")


def edit_column(session, name, **changes):
    session.problem = None
    apply_edits(session, [ColumnEdit(session.dataset.find_named_column(name), **changes)])


def select_sheets(session, name, *sheets):
    session.apply(Change(ChangeKind.SHEETS, session.dataset.source.with_sheets(name, sheets)))


def load_months(*sheets):
    session = load_session(MONTHS)
    session.answer(session.pending.question, sheets)
    return session


def get_values(session, name):
    return session.dataset.cohort.values[name].tolist()


@pytest.mark.parametrize("unit", ["OC-Sensor", "ng/mL OC-Sensor", "0.2"])
def test_unit_correction_overrides_the_header(unit):
    session = load_session(CLINIC)
    edit_column(session, "FIT (µg/g)", unit=unit)
    assert format_values(session.dataset.cohort)["FIT (µg/g)"].tolist() == ["100", "<10"]
    edit_column(session, "FIT (µg/g)", unit="")
    assert format_values(session.dataset.cohort)["FIT (µg/g)"].tolist() == ["500", "<50"]


def test_unit_answer_applies_to_one_column_of_one_file():
    session = load_session(CLINIC, make_csv("other.csv", "ID,Age,FIT (µg/g)\nB1,60,500\n"))
    edit_column(session, "clinic.csv: FIT (µg/g)", unit="OC-Sensor")
    assert get_values(session, "fit") == [100, 5, 500]
    session.remove_file("clinic.csv")
    session.load_files([CLINIC], join=True)
    assert get_values(session, "fit") == [500, 500, 25]


def test_unit_answer_stays_with_its_sheet():
    session = load_months("March")
    session.answer(session.dataset.cohort.questions[0], "OC-Sensor")
    select_sheets(session, "months.xlsx", "March", "April")
    assert [question.key for question in session.dataset.cohort.questions] == ["months.xlsx [April]: FIT"]
    select_sheets(session, "months.xlsx", "March")
    assert get_values(session, "fit") == [100]


def test_workbook_is_parsed_once_and_reports_progress(monkeypatch):
    calls, steps, open_file = [], [], crc_core.intake.open_file
    monkeypatch.setattr(crc_core.intake, "open_file", lambda *args: calls.append(1) or open_file(*args))
    session = Session()
    session.load_files([MONTHS], on_progress=lambda done, total, step: steps.append(step))
    session.answer(session.pending.question, ["March"])
    edit_column(session, "FIT", unit="OC-Sensor")
    select_sheets(session, "months.xlsx", "April")
    assert len(calls) == 1 and "Reading months.xlsx" in steps


EDITS = [
    *({"role": role} for role in ROLE_LABELS),
    *({"meaning": meaning} for meaning in [*list(MEANING_LABELS)[:9], "fit", "cea", "sex", "rectal_mass"]),
    *({"unit": unit} for unit in ("g/dL", "furlongs")),
]
MIXED_HEADERS = ["ID", "DOB", "Sex", "Hb (g/L)", "Score", "Symptoms", "Symptoms: Rectal bleeding"]


@pytest.mark.parametrize("header", MIXED_HEADERS)
def test_every_edit_takes_effect_or_is_refused(header):
    text = (
        "ID,DOB,Sex,Hb (g/L),Score,Symptoms\nA1,1950-01-30,M,140,3,PR bleeding\nA2,1970-05-20,F,88,7,none\n"
    )
    loaded = load_session(make_csv("mixed.csv", text)).dataset
    for changes in EDITS:
        session = Session(loaded)
        edit_column(session, header, **changes)
        if session.problem or session.pending:
            assert session.dataset is loaded
            continue
        column = session.dataset.find_named_column(header)
        shown = {"meaning": get_meaning(column), "unit": column.unit, "role": column.role}
        assert changes.items() <= shown.items() or session.dataset.open_questions, changes


def test_derived_column_is_refused_with_its_source_named():
    session = load_session(make_csv("list.csv", "ID,Age,Symptoms\nA1,70,PR bleeding\n"))
    edit_column(session, "Symptoms: Rectal bleeding", role="left-out")
    assert 'read from the cells of "Symptoms"' in str(session.problem)


def test_left_out_fit_raises_a_flag_until_its_meaning_is_other():
    session, model = load_session(CLINIC), crc.load_model("reference")
    edit_column(session, "FIT (µg/g)", role="left-out")
    first = model.assess(session.dataset.cohort, "referred").table.iloc[0]
    assert first[["risk"]].isna().all() and "fit_positive" in first["flags"]
    edit_column(session, "FIT (µg/g)", meaning="other")
    first = model.assess(session.dataset.cohort, "referred").table.iloc[0]
    assert first["band"] == "needs-decision" and "fit_positive" not in first["flags"]


def test_only_an_evident_outcome_is_taken_unasked():
    session = load_session(make_csv("lab.csv", "ID,Age,Result\nA1,70,Positive\nA2,50,Negative\n"))
    assert session.dataset.cohort.outcome is None
    session.load_files(
        [make_csv("later.csv", "ID,Diagnosis\nA1,Colorectal cancer\nA2,No cancer\n")], join=True
    )
    assert session.dataset.cohort.outcome.values.tolist() == [1, 0]
    session.remove_file("later.csv")
    assert session.dataset.cohort.outcome is None and session.problem is None


@pytest.mark.parametrize("join", [False, True])
def test_file_without_a_known_item_needs_confirmation(join):
    session = load_session(CLINIC)
    loaded = session.dataset
    session.load_files([STOCK], join)
    assert session.dataset is loaded and session.pending.dataset
    session.confirm_pending()
    assert session.dataset.source.uploads[-1].name == "stock.csv"
    session.undo()
    assert session.dataset is loaded


def test_joining_after_a_replacement_keeps_the_answers():
    session = load_session(CLINIC)
    session.dataset.settings[True] = "referred"
    edit_column(session, "FIT (µg/g)", unit="OC-Sensor")
    session.load_files([BLOOD])
    assert session.dataset.settings == {}
    session.join_replaced_files()
    assert get_values(session, "fit")[:2] == [100, 5] and get_values(session, "ferritin")[1:] == [8, 90]
    assert session.dataset.settings == {True: "referred"}


def test_same_name_is_numbered_and_same_content_is_refused():
    session = load_session(CLINIC, ("clinic.csv", BLOOD[1]))
    assert session.dataset.source.name == "clinic.csv, clinic (2).csv"
    session.load_files([BLOOD], join=True)
    assert "same content as clinic (2).csv" in str(session.problem)


@pytest.mark.parametrize("join", [False, True])
def test_timing_survives_a_correction_but_not_a_new_file(join):
    session, timing = load_session(CLINIC), TriageTiming(date(2020, 1, 1), 6)
    session.dataset.timing = timing
    edit_column(session, "Hb (g/L)", role="left-out")
    assert session.dataset.timing == timing
    session.load_files([BLOOD], join)
    assert session.dataset.timing == TriageTiming()


def test_answer_that_settles_nothing_is_refused():
    session = load_session(make_csv("device.csv", "ID,Age,FIT (ng/mL)\nA1,70,500\n"))
    session.answer(session.dataset.cohort.questions[0], "ng/mL")
    assert "does not settle" in str(session.problem) and len(session.dataset.cohort.questions) == 1


@pytest.mark.parametrize("sheets", [["April"], ["March", "April"]])
@pytest.mark.parametrize("other_files", [[], [CLINIC]])
def test_repeat_command_gives_the_same_cohort(sheets, other_files, tmp_path, monkeypatch, crc_cli):
    session = load_months(*sheets)
    if other_files:
        session.load_files(other_files, join=True)
    for unit in ("OC-Sensor", "µg/g")[: len(sheets)]:
        session.answer(session.dataset.cohort.questions[0], unit)
    edit_column(session, "months.xlsx [April]: Age", role="left-out")
    source = session.dataset.source
    for name, content in [MONTHS, *other_files]:
        (tmp_path / name).write_bytes(content)
    monkeypatch.chdir(tmp_path)
    evaluation = SimpleNamespace(
        algorithms=["logistic"], study=SimpleNamespace(protocol="", options=(), seed=0)
    )
    origin = Origin({upload.name: upload.sha256 for upload in source.uploads}, build_cli_arguments(source))
    words = shlex.split(command(evaluation, origin))
    result = crc_cli("check", *words[2 : words.index("--algorithms")])
    assert result.out == to_csv(session.dataset.cohort.table()) and is_repeatable(session.dataset)


def test_files_in_two_encodings_are_reported_as_not_repeatable():
    session = load_session(CLINIC, make_csv("area.csv", "ID,Age,Район\nA1,70,Север\n", "cp1251"))
    session.correct(session.dataset.source.with_encoding("area.csv", "cp1251"))
    assert "Район" in session.dataset.cohort.values and not is_repeatable(session.dataset)


@pytest.mark.parametrize(
    "message",
    [
        "Leaving one site out needs a column of sites. Name it with --column HEADER=site.",
        "Give the same ids in both, or name the sheet's column of ids with --column HEADER=patient_id.",
        'if both sheets write it the same way, use --column "CEA=other".',
        "voice_cnn needs recordings. Add them with --layer voice=FOLDER.",
        str(crc.Question("Which column holds it?", "outcome", "--outcome COLUMN")),
    ],
)
def test_messages_name_no_command_line_option(message):
    assert "--" not in reword_options(message)
