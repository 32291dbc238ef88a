"""Who can reach the server, and what stays behind on it. Every request here goes to the test's own server."""

import logging
import os
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.browser.conftest import WEBSOCKET, Dashboard, serving
from tests.conftest import CLINIC, ROOT
from tests.processes import answers, free_port, until
from ui.guard import MOST_VISITORS
from ui.serving import _without_values

HEADLESS = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_foreign_host_or_origin_is_refused(server):
    assert "default-src 'self'" in server.ask().headers["Content-Security-Policy"]
    assert server.ask(Host=f"localhost:{server.port}").status == 200
    assert server.ask(Host="elsewhere.invalid").status == 403
    assert server.ask(Origin="http://elsewhere.invalid").status == 403
    assert server.ask("/_stcore/stream", Origin=server.url, **WEBSOCKET).status == 101
    # Streamlit itself would accept this other local origin, and looks nothing up for it.
    assert server.ask("/_stcore/stream", Origin="http://localhost:1", **WEBSOCKET).status == 403


@pytest.mark.parametrize(
    "launch",
    [
        "crc_core app --host 0.0.0.0 --port",
        "streamlit run app.py --server.address 0.0.0.0 --server.port",
        "uvicorn app:app --host 0.0.0.0 --port",
    ],
)
def test_it_refuses_to_serve_other_machines_however_it_is_launched(launch):
    command = [sys.executable, "-m", *launch.split(), str(free_port())]
    run = subprocess.run(command, cwd=ROOT, env=HEADLESS, capture_output=True, text=True, timeout=120)
    assert run.returncode == 2 and "this computer only" in run.stderr and "Traceback" not in run.stderr


def test_a_page_launched_by_itself_refuses_too(browser):
    port = free_port()
    launch = f"-m streamlit run pages/upload.py --server.address 0.0.0.0 --server.port {port}"
    server = subprocess.Popen(
        [sys.executable, *launch.split()], cwd=ROOT, env=HEADLESS, stderr=subprocess.PIPE
    )
    try:
        until(lambda: answers(port))
        with browser.new_page() as page:
            page.goto(f"http://127.0.0.1:{port}")
            assert b"not from one of its pages" in server.communicate(timeout=90)[1]
    finally:
        server.kill()


def test_two_browsers_share_nothing_and_nothing_stays_behind(app, browser, server, tmp_path):
    (tmp_path / "secret.csv").write_text(
        "ID,Age,FIT (ug/g)\nZX-4471,640,85\nZX-4472,70,100", encoding="utf-8"
    )
    app.upload(tmp_path / "secret.csv")
    app.pick("Referred to hospital (3.3 %)")
    other = Dashboard(browser, server)
    other.lacks("2 patients")
    other.upload(CLINIC)
    other.shows("30 patients")
    app.go("Patients")
    app.shows("ZX-4471")
    with app.page.expect_download() as download:
        app.press("List (CSV)")
    assert server.ask(download.value.url.removeprefix(server.url)).headers["Cache-Control"] == "no-store"
    other.context.close()
    left_behind = [path.read_bytes() for path in server.folder.rglob("*") if path.is_file()]
    assert left_behind and not any(b"ZX-447" in content for content in left_behind)


def test_an_exceptions_text_stays_out_of_the_log():
    cell = "ZX-4471"
    with pytest.raises(ValueError) as caught:
        float(cell)
    record = logging.LogRecord("x", 40, "", 0, "Uncaught", (), (caught.type, caught.value, caught.tb))
    assert _without_values(record)
    logged = logging.Formatter().format(record)
    assert "ValueError" in logged and "float(cell)" in logged and cell not in logged


def test_the_demonstration_takes_no_files(browser, tmp_path):
    with serving(tmp_path, "--demo") as demo:
        app = Dashboard(browser, demo)
        app.shows("This is a demonstration")
        expect(app.page.locator("input[type=file]")).to_have_count(0)
        app.press("sample clinic list")
        app.go("Patients")
        expect(app.chart("Risk gauge")).to_be_visible()
        app.press("Model", "tab")
        app.shows("Which model")
        expect(app.page.locator("input[type=file]")).to_have_count(0)
        app.press("Enter one by hand", "tab")
        app.shows("takes no patients of yours")
        app.context.close()
        assert demo.ask("/_stcore/upload_file/a/b", "PUT").status == 403


def test_a_full_demonstration_turns_visitors_away(tmp_path):
    with serving(tmp_path, "--demo") as demo:
        with ExitStack() as visitors:
            for _ in range(MOST_VISITORS):
                assert demo.ask().status == 200
                visitors.enter_context(connect(f"ws://127.0.0.1:{demo.port}/_stcore/stream", proxy=None))
            assert demo.ask().status == 503
            assert demo.ask("/_stcore/stream", **WEBSOCKET).status == 403
        until(lambda: demo.ask().status == 200)


def test_a_download_can_be_fetched_however_busy_the_server_is(browser, server):
    app, other = Dashboard(browser, server), Dashboard(browser, server)
    with app.page.expect_download() as download:
        app.press("Blank template")
    for page in ("Patients", "Features", "Compare"):
        other.go(page)
    assert server.ask(download.value.url.removeprefix(server.url)).status == 200
    app.context.close()
    other.context.close()
