"""Twenty browsers at once on one server."""

import contextlib

import pandas as pd
import psutil
from playwright.sync_api import expect

import crc_core as crc
from tests.browser.conftest import Dashboard, serving
from tests.core.cohorts import patients

REFERRED = "Referred to hospital (3.3 %)"
SMALL = {"viewport": {"width": 800, "height": 600}}


def megabytes(processes):
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss / 1e6
    return total


def test_each_of_twenty_gets_their_own_right_answer(browser, tmp_path):
    sheets = [tmp_path / f"ward{number}.csv" for number in range(18)]
    for number, sheet in enumerate(sheets):
        patients(2000, seed=number, prefix=f"W{number}-").to_csv(sheet, index=False)
    (tmp_path / "broken.xlsx").write_bytes(b"PK\x03\x04" + bytes(range(256)) * 40)

    with serving(tmp_path) as server, contextlib.ExitStack() as tabs:
        researcher, unlucky, *doctors = everyone = [Dashboard(browser, server, **SMALL) for _ in range(20)]
        for app in everyone:
            tabs.callback(app.context.close)
        for app in doctors[1:]:
            # Starting the chart and grid libraries in every tab would take the test's browser minutes.
            network = app.context.new_cdp_session(app.page)
            network.send("Network.enable")
            network.send("Network.setBlockedURLs", {"urls": ["*/PlotlyChart*", "*/DataFrame*"]})
        researcher.press("sample cohort")
        researcher.go("Compare")
        researcher.pick("Compare other algorithms")
        researcher.press("ECP paper")
        researcher.shows("of 1000)")
        for worker in server.workers():  # or the test's own browser would get too little of two cores
            worker.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 10))
        dashboard = [psutil.Process(server.process.pid)]
        before = megabytes(dashboard)

        # Each step is taken in every browser before any is waited for, so the server has them all at once.
        for app, sheet in zip([unlucky, *doctors], [tmp_path / "broken.xlsx", *sheets], strict=True):
            app.page.locator("input[type=file]").set_input_files(sheet)
        expect(unlucky.page.get_by_test_id("stAlertContentError")).to_contain_text("damaged")
        assert server.workers()
        for app in doctors:
            app.page.get_by_text(REFERRED).click()
        for app in doctors:
            app.page.get_by_role("button", name="See whom to refer first").click()
        for number, (app, sheet) in enumerate(zip(doctors, sheets, strict=True)):
            expect(app.page.locator(".crc-patient")).to_contain_text(f"W{number}-")
            listed = pd.read_csv(app.download("List (CSV)", tmp_path)).sort_values("patient_id")
            expected = crc.load_model("reference").assess(sheet, setting="referred").table
            assert listed["patient_id"].tolist() == expected["patient_id"].tolist()
            assert listed["band"].tolist() == expected["band"].tolist()
            assert abs(listed["risk"].to_numpy() - expected["risk"].to_numpy()).max() < 1e-4
        expect(researcher.chart("Confusion matrix of ECP")).to_be_visible()
        assert megabytes(dashboard) - before < 20 * len(doctors)
        assert "Traceback" not in server.log
