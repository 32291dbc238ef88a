"""Patient data leaves the server's memory when it is cleared, and when its browser has gone."""

import json
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import Dashboard, serving
from tests.core.cohorts import patients
from tests.processes import alive, until


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    program = [sys.executable, "-P", str(Path(__file__).with_name("census.py"))]
    brief = {"STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL": "10"}
    with serving(tmp_path_factory.mktemp("census"), program=program, **brief) as running:
        yield running


def held(server):
    (server.folder / "count").touch()
    until(lambda: not (server.folder / "count").exists())
    return json.loads((server.folder / "counted").read_text(encoding="utf-8"))


@pytest.mark.parametrize("leaving", ["cleared", "closed"])
def test_nothing_is_held_afterwards(browser, server, tmp_path, leaving):
    # Over 1 MB, so that the upload passes through a temporary file.
    patients(600, prefix="ZX-").assign(Comment="ZX-remark " * 200).to_csv(
        tmp_path / "cohort.csv", index=False
    )
    app = Dashboard(browser, server)
    app.upload(tmp_path / "cohort.csv")
    app.pick("Referred to hospital (3.3 %)")
    app.go("Compare")
    app.pick("Compare other algorithms")
    app.press("ECP paper")
    app.go("Patients")
    expect(app.chart("Risk gauge")).to_be_visible()
    with app.page.expect_download() as download:
        app.press("List (CSV)")
    path, workers = download.value.url.removeprefix(server.url), server.workers()
    assert workers and server.ask(path).status == 200
    assert {"Cohort", "Assessment", "Source"} <= set(held(server))

    if leaving == "cleared":
        app.press("Clear patient data")
        app.shows("This page needs")
    else:
        app.context.close()
    try:
        until(lambda: not held(server), 15)
    finally:
        assert held(server) == {}
    assert server.ask(path).status == 404 and not alive(workers)
    files = [path.read_bytes() for path in server.folder.rglob("*") if path.is_file()]
    assert files and not any(b"ZX-" in content for content in files)
    app.context.close()
