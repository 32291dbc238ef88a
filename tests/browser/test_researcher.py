"""The Features and Compare pages."""

import time

import pandas as pd
from playwright.sync_api import expect

from tests.core.cohorts import patients


def sees_the_main_charts(app):
    app.go("Patients")
    expect(app.chart("Risk gauge").locator(".indicatorlayer .trace")).to_be_visible()
    app.go("Features")
    expect(app.chart("NMF H matrix").locator(".hm image")).to_be_visible()
    expect(app.chart("Relief weights")).to_contain_text("FIT")
    app.go("Compare")
    app.shows("All measures")
    expect(app.chart("Confusion matrix")).to_have_count(4)


def counts(app):
    cells = app.chart("Confusion matrix").first.locator(".annotation-text").all_text_contents()
    return [int("".join(filter(str.isdigit, cell))) for cell in cells]


def test_baxter_from_the_upload_to_every_chart(app, baxter_path):
    app.upload(baxter_path)
    for answer in ("Referred to hospital (3.3 %)", "OC-Sensor", "cancer"):
        app.pick(answer)
    for text in (
        "490 patients",
        "120 cases",
        "Dx_Bin. It states a diagnosis",
        "Location. It is known only after",
    ):
        app.shows(text)
    sees_the_main_charts(app)
    assert sum(counts(app)) == 490
    app.shows("The site or batch alone predicts the outcome")


def test_the_sample_needs_no_further_click_and_every_view_draws(app, tmp_path):
    app.press("sample cohort")
    sees_the_main_charts(app)
    app.shows("Synthetic data")
    trained = counts(app)
    app.page.get_by_role("slider").press("End")
    app.shows("chosen by hand on these results")
    expect(app.chart("Confusion matrix").first).not_to_contain_text(f"{trained[0]}found")
    assert sum(counts(app)) == 600
    app.pick("Referral rule, as on Patients")
    app.shows("Flagged by a guideline")

    for tab, chart in (
        ("Curves", "Calibration"),
        ("Per 1,000", "Decision curves"),
        ("Time and training", "Loss"),
    ):
        app.press(tab, "tab")
        expect(app.chart(chart)).to_be_visible()
    app.press("Subgroups", "tab")
    app.shows("Sex: female")
    app.press("Checks", "tab")
    app.shows("Which values are missing alone")

    report = app.context.new_page()
    report.set_content(app.download("Study report", tmp_path).read_text(encoding="utf-8"))
    expect(report.locator(".js-plotly-plot")).to_have_count(13)
    assert "SYNTH-0" not in report.content() and "Synthetic data" in report.inner_text("body")

    app.go("Features")
    assert pd.read_csv(app.download("Table (CSV)", tmp_path)).shape[1] == 15
    app.select("Feature", "Haemoglobin")
    expect(app.chart("Distribution")).to_contain_text("Haemoglobin (g/L)")
    app.press("Components", "tab")
    expect(app.chart("NMF W matrix")).to_contain_text("Cases")
    app.press("Three selectors", "tab")
    expect(app.chart("Selectors' overlap in blood")).to_be_visible()


def test_a_long_run_survives_a_page_switch_and_cancel_ends_its_workers(app, server):
    app.press("sample cohort")
    app.go("Compare")
    app.pick("Compare other algorithms")
    app.press("ECP paper")
    app.shows("of 1000)")
    app.go("Patients")
    assert server.workers()
    app.go("Compare")
    app.shows("So far: ECP")
    workers = server.workers()
    app.press("Cancel")
    app.shows("Cancelled.")
    expect(app.chart("Confusion matrix of ECP")).to_be_visible()
    time.sleep(1)
    assert workers and not [
        worker for worker in workers if worker.is_running() and worker.status() != "zombie"
    ]


def test_results_do_not_outlive_their_data(app, tmp_path):
    patients(120).to_csv(tmp_path / "first.csv", index=False)
    app.upload(tmp_path / "first.csv")
    app.go("Features")
    app.press("Components", "tab")
    app.press("Try every k")
    expect(app.chart("Sweep of components")).to_be_visible()
    app.go("Compare")
    app.shows("did best")
    app.go("Upload")
    app.select("Which column holds the outcome?", "None: just score")
    app.go("Compare")
    app.shows("This needs each patient's outcome")
    app.lacks("did best")
    app.go("Features")
    expect(app.chart("NMF H matrix")).to_be_visible()
    expect(app.chart("Relief weights")).to_have_count(0)


def test_any_protocol_the_network_sweep_and_a_column_of_risks(app, tmp_path):
    table = patients(150).assign(**{"Polyp size (mm)": [3, 8, 12] * 50})
    table.assign(Theirs=table["FIT (µg/g)"] / 1000).to_csv(tmp_path / "cohort.csv", index=False)
    app.upload(tmp_path / "cohort.csv")
    app.pick("Own figure")
    app.fill("Share of patients with cancer (%)", "2")
    app.shows("7 columns used")
    app.pick("Use endoscopy findings, for research: such a model gives no referral band")
    app.shows("8 columns used")

    app.go("Compare")
    app.shows("All measures")
    app.lacks("Referral rule")
    app.pick("Compare other algorithms")
    app.select("Protocol", "80 % to train")
    app.press("Run")
    app.shows("20 % to test; each held-out patient counts once")
    app.shows("All measures")
    assert sum(counts(app)) == 30
    app.press("Time and training", "tab")
    app.press("Train the ten networks")
    app.shows("Baseline MSE")

    app.go("Patients")
    app.shows("Own prevalence (prevalence 2 %)")
    app.press("Model", "tab")
    app.select("Check", "Theirs")
    expect(app.chart("Calibration on this cohort")).to_contain_text("Theirs")
