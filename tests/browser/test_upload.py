"""Several files, and corrections that take effect or are refused in view."""

import re

import openpyxl
from playwright.sync_api import expect

REFERRED = "Referred to hospital (3.3 %)"
COLUMNS, PATIENTS = "Each column", "Patients, most urgent first"


def write_text(directory, name, text, encoding="utf-8"):
    (directory / name).write_text(text, encoding=encoding)
    return directory / name


def expect_files(app, *names):
    """The file list names exactly these, and no uploader names any."""
    expect(app.page.locator(".st-key-files .crc-strong")).to_have_text(list(names))
    for uploader in app.page.get_by_test_id("stFileUploader").all():
        expect(uploader).not_to_contain_text(re.compile(r"\.(csv|xlsx)"))


def expect_refusal(app, text):
    alert = app.page.get_by_test_id("stAlertContentError")
    expect(alert).to_contain_text(text)
    expect(alert).to_be_in_viewport()


def test_sample_referrals_run_from_upload_to_the_gauge(app, tmp_path):
    app.press("sample referrals")
    app.shows('Only in this file: "SYNTH-2040"')
    app.shows("Decisive items found: stool test, haemoglobin")
    app.press("See whom to refer first")
    expect(app.chart("Risk gauge")).to_be_visible()
    app.shows("As of 2026-12-31")
    app.fill("Find a patient", "2019")
    expect(app.find_grid_row(PATIENTS, "SYNTH-2019")).to_contain_text(
        re.compile('Needs a decision.*unreliable.*"Sample clotted"')
    )
    expect(app.page.locator(".crc-callout li")).to_contain_text('"Sample clotted"')
    expect(app.chart("Risk gauge")).to_contain_text("Do not rely on this")
    app.lacks("people like this")

    printed = app.context.new_page()
    printed.set_content(app.download("Printable report", tmp_path).read_text(encoding="utf-8"))
    for text in ("Next step: Chase or repeat", '"Sample clotted"', "FIT <7 µg/g", "no reassurance"):
        expect(printed.locator("body")).to_contain_text(text)
    assert len(re.findall(rb"/Type\s*/Page\b", printed.pdf(prefer_css_page_size=True))) == 1


def test_column_edits_take_effect_or_are_refused_in_view(app, tmp_path):
    text = "ID,Age,FIT (µg/g),Result\nA1,70,500,Positive\nA2,50,<50,Negative\n"
    app.upload(write_text(tmp_path, "clinic.csv", text))
    app.pick(REFERRED)
    app.lacks("Counted as cases")

    app.edit_column(2, "Unit", "furlongs")
    expect_refusal(app, '"furlongs" is no unit of FIT')
    expect(app.find_grid_row(COLUMNS, "FIT (µg/g)")).not_to_contain_text("furlongs")

    app.edit_column(2, "Unit", "ng/mL")
    device = app.page.locator(".st-key-edit-result").get_by_text("OC-Sensor", exact=True)
    expect(device).to_be_in_viewport()
    device.click()
    expect(app.find_grid_row(COLUMNS, "FIT (µg/g)")).to_contain_text("OC-Sensor")
    app.press("Values", "tab")
    expect(app.find_grid_row("The table as understood", "Patient ID")).to_contain_text("FIT (µg/g)")
    expect(app.find_grid_row("The table as understood", "A2")).to_contain_text("<10")
    app.go("Patients")
    app.shows("About 26 in 100 people like this")  # at 100 µg/g, not 500

    app.go("Upload")
    app.edit_column(2, "Role", "Left out")
    expect(app.page.locator(".st-key-edit-result")).to_contain_text("still raise flags; the meaning Other")
    app.go("Patients")
    expect(app.find_grid_row(PATIENTS, "A1")).to_contain_text(re.compile("Refer.*no figure.*Raised FIT"))


def test_controls_name_the_loaded_sheet_and_an_answer_stays_with_its_sheet(app, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "March"
    sheets = {
        "March": [["ID", "Age", "FIT"], ["M1", 70, 500], ["M2", 50, 20]],
        "April": [["ID", "Age", "FIT"], ["A1", 61, 40], ["A2", 52, 3], ["A3", 66, 2]],
        "Rota": [["Day", "Nurse"], ["Monday", "Ann"], ["Tuesday", "Raj"]],
    }
    for name, rows in sheets.items():
        sheet = workbook[name] if name in workbook else workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "clinic.xlsx")
    app.upload(tmp_path / "clinic.xlsx")
    app.pick("March")
    app.pick("OC-Sensor")
    expect(app.page.get_by_role("radio", name="OC-Sensor")).to_be_checked()

    app.select("Sheet of clinic.xlsx", "Rota")
    expect_refusal(app, "does not look like a table of patients")
    expect(app.page.get_by_role("combobox", name="Sheet of clinic.xlsx")).to_have_value("Sheet: March")
    app.shows("2 patients")

    app.select("Sheet of clinic.xlsx", "April")
    app.shows("3 patients")
    expect(app.page.get_by_role("radio", name="OC-Sensor")).not_to_be_checked()


def test_files_are_joined_replaced_and_restored(app, tmp_path):
    referrals = write_text(tmp_path, "referrals.csv", "ID,Age,Район\nA1,70,Север\nA2,50,Юг\n", "cp1251")
    laboratory = write_text(tmp_path, "laboratory.csv", "ID,FIT (ug/g)\nA1,100\nA3,2\n")
    app.upload(referrals, laboratory)
    expect_files(app, "referrals.csv", "laboratory.csv")
    app.shows("3 patients")
    app.select("Encoding of referrals.csv", "cp1251")
    expect(app.find_grid_row(COLUMNS, "Район")).to_have_count(1)

    (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04 half a workbook")
    app.upload(tmp_path / "broken.xlsx", join=True)
    expect_refusal(app, "broken.xlsx: The file is damaged")
    expect_files(app, "referrals.csv", "laboratory.csv")

    app.upload(write_text(tmp_path, "stock.csv", "Item,Boxes,Shelf\nGloves,12,4\nSwabs,30,2\n"))
    app.shows("Is stock.csv a table of patients?")
    app.press("Keep what is loaded")

    app.upload(write_text(tmp_path, "blood.csv", "ID,Hb (g/L)\nA2,88\n"))
    expect_files(app, "blood.csv")
    app.press("Join them instead")
    expect_files(app, "referrals.csv", "laboratory.csv", "blood.csv")
    app.press("Remove")
    expect_files(app, "laboratory.csv", "blood.csv")
    app.press("Undo")
    expect(app.find_grid_row(COLUMNS, "Район")).to_have_count(1)
