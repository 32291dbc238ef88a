"""The Patients page and the patient's report, without a browser."""

import html
from datetime import date, timedelta

import pytest
from streamlit.testing.v1 import AppTest

import crc_core as crc
from crc_core.reports.patient import PatientReport, tabulate_patients
from tests.conftest import ROOT
from tests.ui.files import load_session, make_csv
from ui.samples import SAMPLES
from ui.state import Session


def open_patients_page(session, tab="List"):
    page = AppTest.from_file(ROOT / "pages" / "patients.py", default_timeout=60)
    page.session_state["crc"], page.session_state["patients tab"] = session, tab
    return run_page(page)


def run_page(page):
    page.run()
    assert not page.exception
    return page


def get_text(page):
    return html.unescape(" ".join(element.proto.body for element in page.get("html")))


def find_widget(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def load_dated_session(days_ago, outcomes=("", "")):
    day, header = date.today() - timedelta(days_ago), "Diagnosis" if any(outcomes) else "Comment"
    text = f"ID,Age,Date,FIT (ug/g),{header}\nA1,45,{day},2,{outcomes[0]}\nA2,46,{day},2,{outcomes[1]}\n"
    session = load_session(make_csv("dated.csv", text))
    session.dataset.settings[True] = "referred"
    return session


def test_day_and_months_decide_what_is_current_and_stay_in_view():
    page = open_patients_page(load_dated_session(days_ago=500))
    assert "<b>2</b> Needs a decision" in get_text(page) and "(today)" in get_text(page)
    find_widget(page.number_input, "A result is current").set_value(24)
    assert "<b>2</b> Under threshold" in get_text(run_page(page))
    assert "current for 24 months, not 12" in get_text(page)
    day = date.today() - timedelta(600)
    find_widget(page.date_input, "Triage as of").set_value(day)
    assert f"As of {day}, not today" in get_text(run_page(page))
    assert "<b>2</b> Needs a decision" in get_text(page)


def test_cohort_with_outcomes_is_triaged_for_today_unless_index_dates_are_chosen():
    page = open_patients_page(load_dated_session(500, ("Colorectal cancer", "No cancer")))
    assert "<b>2</b> Needs a decision" in get_text(page)
    find_widget(page.toggle, "Use each patient's own index date").set_value(True)
    assert "own index date, not today" in get_text(run_page(page))
    assert "<b>0</b> Needs a decision" in get_text(page)


def test_date_order_is_asked_when_the_day_makes_it_matter():
    session = load_session(make_csv("dated.csv", "ID,Age,Date,FIT (ug/g)\nA1,45,01/12/2020,2\n"))
    session.dataset.settings[True] = "referred"
    page = open_patients_page(session)
    find_widget(page.date_input, "Triage as of").set_value(date(2021, 6, 1))
    find_widget(run_page(page).radio, "Column").set_value("day-first")
    assert "<b>1</b> Under threshold" in get_text(run_page(page))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("hemoglobin", cell) for cell in ("9.8", "low", "8o", "?", "1400")),
        *(("fit", cell) for cell in ("4 ng/mL", "see note", "-3")),
        ("age", "fifty"),
    ],
)
def test_hand_entry_is_not_under_threshold_with_an_unread_value(name, cell):
    page = open_patients_page(Session(typed_settings={True: "referred"}), "Enter one by hand")
    for own_name, own_cell in {"age": "45", "fit": "<4", "hemoglobin": "14.5 g/dL"}.items():
        page.text_input(f"typed {own_name}").set_value(own_cell)
    page.session_state["patients tab"] = "Enter one by hand"
    assert "Under threshold" in get_text(run_page(page)) and "cannot be read" not in get_text(page)
    page.text_input(f"typed {name}").set_value(cell)
    page.session_state["patients tab"] = "Enter one by hand"
    assert "Under threshold" not in get_text(run_page(page))
    assert f"“{cell}” cannot be read" in get_text(page)


@pytest.fixture(scope="module")
def sample():
    session = Session()
    SAMPLES[0].load(session)
    dataset = session.dataset
    assert not dataset.cohort.questions
    return crc.load_model("reference").assess(dataset.cohort, "referred", as_of=dataset.timing.get_as_of())


@pytest.mark.parametrize(
    ("patient_id", "band", "risk", "reason"),
    [
        ("SYNTH-2003", "Refer", "overruled", "Rectal mass"),
        ("SYNTH-2006", "Needs a decision", "no figure", 'FIT: "Insufficient sample"'),
        ("SYNTH-2010", "Needs a decision", "no figure", "is over 12 months old"),
        ("SYNTH-2015", "Needs a decision", "no figure", "no current stool test"),
        ("SYNTH-2019", "Needs a decision", "unreliable", 'Haemoglobin: "Sample clotted"'),
    ],
)
def test_sample_rows_give_their_reason_and_no_low_figure(sample, patient_id, band, risk, reason):
    row = tabulate_patients(sample, sample.queue).set_index("Patient").loc[patient_id]
    assert row.iloc[:2].tolist() == [band, risk] and reason in row.iloc[2]
    assert "people like this" not in PatientReport(sample, int(patient_id[-2:]) - 1).to_html()


def test_long_quotation_hides_no_flag():
    text = f"ID,Age,Sex,FIT (ug/g),Hb (g/L),Clinical details\nA1,45,F,2,70,{'something felt on PR ' * 9}\n"
    assessment = crc.load_model("reference").assess(text.encode(), "referred")
    reasons = tabulate_patients(assessment, assessment.queue).iloc[0, -1]
    assert reasons.startswith("TODAY: Severe anaemia") and '"something felt' in reasons and len(reasons) < 120


def test_record_shows_a_comparator_from_its_own_column(sample):
    record = PatientReport(sample, 12).record.set_index("Read as")
    assert record.loc["FIT >400 µg/g", "As written"] == ">400"


def test_quoted_text_is_escaped():
    markup = "<img src=x> lump? **see letter**"
    session = load_session(make_csv("list.csv", f"ID,Age,FIT (ug/g),Clinical details\nA1,45,2,{markup}\n"))
    session.dataset.settings[True] = "referred"
    page = open_patients_page(session)
    assert markup in get_text(page) and not any("<img" in element.proto.body for element in page.get("html"))
    report = PatientReport(
        crc.load_model("reference").assess(session.dataset.cohort, "referred"), 0
    ).to_html()
    assert "&lt;img" in report and "<img" not in report
