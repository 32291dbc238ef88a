"""The dashboard in a real browser: its start beside an empty app, and 50,000 patients beside 500.

python -m benchmarks.dashboard
"""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.measuring import CRC, Cost, cost, report, seconds
from scripts.make_samples import CLINIC_COLUMNS, exam_reports

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
EMPTY_APP = "import streamlit as st\nst.title('Upload')\nst.file_uploader('File')\n"


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def opened(browser: Browser, command: list[str]) -> Iterator[tuple[Page, int]]:
    """Starts a server, whose command ends in its port option. Gives its Upload page and its process id."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    quiet = {"STREAMLIT_SERVER_HEADLESS": "true", "STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false"}
    server = subprocess.Popen(
        [*command, str(port)], env=os.environ | quiet, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        page = browser.new_page(viewport={"width": 1366, "height": 900})
        for _ in range(3000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        page.goto(f"http://127.0.0.1:{port}")
        # A locator's own waiting slows to a look every half second.
        shown = "() => document.querySelector('[data-testid=stFileUploaderDropzone]')?.offsetHeight"
        page.wait_for_function(shown, polling=10)
        yield page, server.pid
        page.close()
    finally:
        server.kill()
        server.wait()


def cold_start(browser: Browser, command: list[str]) -> float:
    start = time.perf_counter()
    with opened(browser, command):
        return time.perf_counter() - start


def go(page: Page, name: str) -> None:
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()


def until_shown(page: Page, action: Callable[[], object], text: str) -> None:
    action()
    found = "text => document.body.innerText.includes(text)"
    page.wait_for_function(found, arg=text, polling=10, timeout=900_000)
    page.wait_for_selector("[data-test-script-state=notRunning]", timeout=900_000)


def tour(sheet: str) -> Iterator[tuple[str, Cost]]:
    """All four pages with a labelled sheet. The memory is the server's, with its workers."""
    with chromium() as browser, opened(browser, [*CRC, "app", "--port"]) as (page, server):

        def press(name: str, role: Any = "button") -> Callable[[], None]:
            return page.get_by_role(role, name=name).first.click

        def download(name: str) -> None:
            with page.expect_download(timeout=900_000):
                press(name)()

        steps: dict[str, tuple[Callable[[], object], str]] = {
            "upload": (
                partial(page.locator("input[type=file]").first.set_input_files, sheet),
                "columns used",
            ),
            "setting": (page.get_by_text("Referred to hospital").click, "columns used"),
            "Patients": (partial(go, page, "Patients"), "Printable report"),
            "patient report": (partial(download, "Printable report"), ""),
            "list as .xlsx": (partial(download, "List (.xlsx)"), ""),
            "train": (press("Train a model on this cohort"), "trained on synthetic"),
            "Features": (partial(go, page, "Features"), "One feature"),
            "components": (press("Components", "tab"), "How many components?"),
            "three selectors": (press("Three selectors", "tab"), "Within each group"),
            "Compare, first matrix": (partial(go, page, "Compare"), "Flag a patient"),
            "Compare, the rest": (lambda: None, "All measures"),
            "study report": (partial(download, "Study report"), ""),
        }
        for name, (action, text) in steps.items():
            page.wait_for_timeout(0 if name.endswith("the rest") else 1500)
            yield name, cost(partial(until_shown, page, action, text), server)


def clicks(page: Page, path: Path) -> dict[str, float]:
    """The median seconds from an action to its result on screen."""

    def timed(action: Callable[[], object], text: str) -> float:
        page.wait_for_timeout(600)
        return seconds(partial(until_shown, page, action, text), 1)

    def enter(label: str, text: str) -> None:
        page.get_by_label(label).fill(text)
        page.get_by_label(label).press("Enter")

    def choose(row: int) -> None:
        before = page.locator(".crc-patient").inner_text()
        # Rows are 33 or 61 pixels high, so each of these steps reaches another one.
        page.locator(".dvn-scroller").click(position={"x": 100, "y": 45 + 61 * row})
        page.wait_for_function("was => document.querySelector('.crc-patient').innerText != was", arg=before)

    upload = timed(lambda: page.locator("input[type=file]").first.set_input_files(path), "columns used")
    page.get_by_text("Referred to hospital").click()
    first = timed(partial(go, page, "Patients"), "Printable report")
    choices = [timed(partial(choose, row), "Printable report") for row in range(1, 7)]
    page.get_by_text("Change the date").click()
    moves = [timed(partial(enter, "Referral threshold", f"{n}"), f"refer from {n} %") for n in range(4, 9)]
    there_and_back = [("Upload", "columns used"), ("Patients", "Printable report")] * 3
    switches = [timed(partial(go, page, name), text) for name, text in there_and_back]
    repeated = {"Choosing a patient": choices, "Moving the threshold": moves, "Switching page": switches}
    return {"Reading the file": upload, "First list": first} | {
        k: statistics.median(v) for k, v in repeated.items()
    }


def main() -> None:
    ours = [*CRC, "app", "--port"]
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "empty.py"
        script.write_text(EMPTY_APP, encoding="utf-8")
        empty = [
            sys.executable,
            "-m",
            "streamlit",
            "run",
            str(script),
            "--server.address",
            "127.0.0.1",
            "--server.port",
        ]
        starts = [(cold_start(browser, ours), cold_start(browser, empty)) for _ in range(7)]
        own, peer = map(statistics.median, zip(*starts, strict=True))
        report("Cold start", own, "empty app", peer)
        times = []
        for count in (50_000, 500):
            path = Path(folder) / f"{count}.csv"
            exam_reports(count, 0.05, seed=count)[CLINIC_COLUMNS].to_csv(path, index=False)
            with opened(browser, ours) as (page, _):
                times.append(clicks(page, path))
        for work in times[0]:
            report(f"{work}, 50,000 patients", times[0][work], "500 patients", times[1][work])


if __name__ == "__main__":
    main()
