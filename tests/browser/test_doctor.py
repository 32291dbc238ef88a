"""From a file to a decision about a patient."""

import re
from pathlib import Path

import openpyxl
import pandas as pd
from playwright.sync_api import expect

import crc_core as crc
from tests.browser.conftest import Dashboard, serving
from tests.conftest import CLINIC
from tests.core.cohorts import patients

REFERRED = "Referred to hospital (3.3 %)"


def write(folder, text, name="clinic.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def shown_patient(app):
    return expect(app.page.locator(".crc-patient"))


def click_cell(app, table, row, x=100, height=61):
    grid = app.page.locator(f'[aria-label="{table}"]').first
    # The cells for screen readers come once the table has been drawn.
    expect(grid.locator("td").first).to_be_attached()
    grid.locator(".dvn-scroller").click(position={"x": x, "y": 35 + height * (row + 0.5)})
    app.settle()


def test_pages_with_nothing_to_show_say_what_they_need(app):
    for page in ("Patients", "Features", "Compare"):
        app.go(page)
        app.shows("This page needs")
        app.shows("It is not a medical device")


def test_four_clicks_from_the_drop_to_a_printed_page(app, tmp_path):
    app.upload(write(tmp_path, "ID,Age,Sex,FIT,Hb (g/dL)\n007,50,M,2,14.1\n008,70,F,100,10.2\n"))
    app.pick(REFERRED)
    app.pick("µg/g")
    app.press("See whom to refer first")
    shown_patient(app).to_contain_text("008")
    app.shows("About 26 in 100 people like this")
    report = app.download("Printable report", tmp_path)

    printed = app.context.new_page()
    printed.set_content(report.read_text(encoding="utf-8"))
    for text in ("Patient 008", "Refer · 26 %", "Anaemia", "10.2", "Reference model", "Referred to hospital"):
        expect(printed.locator("body")).to_contain_text(text)
    assert len(re.findall(rb"/Type\s*/Page\b", printed.pdf(prefer_css_page_size=True))) == 1


def test_no_risk_shows_until_the_setting_and_the_unit_are_given(app, tmp_path):
    app.upload(write(tmp_path, "ID,Age,FIT (ng/mL)\nA1,70,500\n"))
    app.go("Patients")
    app.shows("No risk is shown until")
    app.pick("OC-Sensor")
    app.shows("No risk is shown until")
    app.pick("Screening, no symptoms (0.5 %)")
    app.shows("About 5 in 100 people like this")


def test_working_through_the_list(app, tmp_path):
    app.press("sample clinic list")
    app.go("Patients")
    app.shows("Synthetic data")
    shown_patient(app).to_contain_text("SYNTH-1004")
    expect(app.chart("What raised and lowered")).to_be_visible()
    click_cell(app, "Patients, most urgent first", 1)
    shown_patient(app).to_contain_text("SYNTH-1008")
    app.select("Show", "Needs a decision")
    shown_patient(app).to_contain_text("SYNTH-1006")
    app.shows("No figure can be given")
    app.press("Clear value")
    click_cell(app, "Patients, most urgent first", 1)
    shown_patient(app).to_contain_text("SYNTH-1008")
    app.fill("Find a patient", "1013")
    shown_patient(app).to_contain_text("Borderline")
    app.shows("Rectal bleeding")
    app.press("What if", "tab")
    app.fill("FIT (µg/g)", "50")
    app.shows("Refer: 9.1 %")  # by the equation, at age 80 in primary care
    app.fill("Colonoscopy slots", "5")
    app.shows("Referrals left without a slot: 3")

    sheet = openpyxl.load_workbook(app.download("List (.xlsx)", tmp_path)).active
    listed = pd.DataFrame(list(sheet.values)[1:], columns=next(sheet.values))
    assert len(listed) == 30 and listed["band"][:8].eq("refer").all() and listed["risk"][8:10].isna().all()
    assert listed.loc[0, ["model", "setting"]].tolist() == ["Reference model (FIT and age)", "primary-care"]

    app.pick("Change the date, the setting or the threshold")
    app.fill("Referral threshold (%)", "0.1")
    app.shows("28 Refer")


def test_one_patient_by_hand(app):
    app.go("Patients")
    app.press("Enter one by hand", "tab")
    app.pick(REFERRED)
    app.fill("Age (years)", "50")
    app.fill("FIT (µg/g)", "<4")
    shown_patient(app).to_contain_text("Under threshold")
    expect(app.chart("Risk gauge")).to_contain_text("0.5 %")
    app.pick("Rectal mass")
    shown_patient(app).to_contain_text("Refer")


def test_a_bad_file_gets_one_sentence_and_what_was_loaded_stays(app, tmp_path):
    app.upload(CLINIC)
    (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04 half a workbook")
    app.upload(tmp_path / "broken.xlsx")
    expect(app.page.get_by_role("alert")).to_contain_text("damaged")
    app.shows("30 patients")
    app.press("Clear patient data")
    app.lacks("30 patients")
    app.go("Patients")
    app.shows("This page needs")


def test_a_page_opened_while_a_file_is_read_shows_that_file(app, tmp_path):
    app.press("sample clinic list")
    patients(100_000).to_csv(tmp_path / "today.csv", index=False)
    with app.page.expect_response(lambda response: "upload_file" in response.url):
        app.page.locator("input[type=file]").first.set_input_files(tmp_path / "today.csv")
    expect(app.page.locator(".st-key-loading").get_by_role("progressbar")).to_be_visible()
    app.go("Patients")
    expect(app.page.get_by_test_id("stSidebar")).to_contain_text("today.csv")
    app.lacks("made-up patients")


def test_an_ambiguous_file_is_asked_about(app):
    app.upload(Path(__file__).parent.parent / "intake" / "cases" / "ask_two_cea_columns.csv")
    app.shows("can be read in more than one way")
    app.page.get_by_test_id("stRadio").locator("label").last.click()
    app.shows("6 patients")


def test_a_column_is_corrected_in_the_table(app, tmp_path):
    app.upload(write(tmp_path, "ID,Age,Stool test\nA1,70,100\nA2,50,2\n"))
    app.edit_column(2, "Meaning", "FIT")
    app.shows('Column "Stool test" states no unit')
    app.edit_column(2, "Unit", "ug/g")
    app.pick(REFERRED)
    app.go("Patients")
    app.shows("About 26 in 100 people like this")


def test_users_text_stays_text(app, tmp_path):
    markup = "<img src=x onerror=alert(1)>**b**"
    header = "![i](http://example.invalid/i.png) :red[$x$] www.example.invalid"
    table = patients(60).rename(columns={"noise": header}).assign(Diet=[">100 *a*", "<b>b</b>"] * 30)
    table.loc[0, ["Patient ID", "Age", "FIT (µg/g)"]] = [markup, 85, 400]
    table["Diagnosis"] = table["Diagnosis"].where(table.index % 5 > 0, header)
    table.to_csv(tmp_path / "odd.csv", index=False)
    app.upload(tmp_path / "odd.csv")
    expect(app.page.get_by_role("button", name=re.compile(r":.?red\[\$x\$\]"))).to_be_visible()
    assert app.page.get_by_test_id("stMain").locator("img, a[href^=http]").count() == 0
    app.pick(REFERRED)
    app.go("Patients")
    shown_patient(app).to_contain_text(markup)
    assert "<img" not in app.download("Printable report", tmp_path).read_text(encoding="utf-8")
    app.go("Features")
    expect(app.chart("NMF H matrix")).to_contain_text(re.compile(r"Diet: (<b>b</b>|>100 \*a\*)"))


def test_train_on_three_sites_and_validate_on_the_fourth_in_a_fresh_process(
    app, browser, baxter_path, tmp_path
):
    cohort = pd.read_csv(baxter_path, sep="\t", dtype=str)
    fourth = cohort["Site"] == "Dana Farber"
    cohort[~fourth].to_csv(tmp_path / "three.csv", index=False)
    cohort[fourth].iloc[:, ::-1].to_csv(tmp_path / "fourth.csv", index=False)

    def load(tab, name):
        tab.upload(tmp_path / name)
        for answer in (REFERRED, "OC-Sensor", "cancer"):
            tab.pick(answer)
        tab.go("Patients")

    load(app, "three.csv")
    app.press("Train a model on this cohort")
    app.shows("Automatic blend, locally trained")
    app.press("Model", "tab")
    model = app.download("Save this model", tmp_path)

    (tmp_path / "fresh").mkdir()
    with serving(tmp_path / "fresh") as fresh:
        other = Dashboard(browser, fresh)
        load(other, "fourth.csv")
        other.press("Model", "tab")
        other.upload(model)
        other.shows(f"on {(~fourth).sum()} held-out patients")
        expect(other.chart("Calibration on this cohort")).to_contain_text("Automatic blend")
        assert 0.8 < float(other.page.locator(".crc-facts dd").first.inner_text()[:4]) < 0.99
        other.press("Recalibrate on this cohort")
        other.shows("locally trained, recalibrated")
        assert other.download("Save this model", tmp_path).stat().st_size > 1000
        other.context.close()


def test_the_keyboard_alone_leads_from_the_start_to_the_third_patients_report(app):
    def reach(name):
        for _ in range(60):
            app.page.keyboard.press("Tab")
            focused = app.page.evaluate("[document.activeElement.tagName, document.activeElement.innerText]")
            if focused[0] == "BUTTON" and name in focused[1]:
                return
        raise AssertionError(name)

    def enter():
        app.page.keyboard.press("Enter")
        app.settle()

    assessment = crc.load_model("reference").assess(CLINIC, setting="primary-care")
    ids = assessment.table["patient_id"].iloc[assessment.queue].tolist()
    for name in ("sample clinic list", "See whom to refer first"):
        reach(name)
        enter()
    shown_patient(app).to_contain_text(ids[0])
    expect(app.page.get_by_role("button", name="Previous")).to_be_disabled()
    reach("Next")
    for patient in ids[1:3]:
        enter()
        shown_patient(app).to_contain_text(patient)
    reach("Printable report")
    with app.page.expect_download() as download:
        enter()
    assert ids[2] in Path(download.value.path()).read_text(encoding="utf-8")
