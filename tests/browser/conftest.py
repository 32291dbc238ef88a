"""A real server and a real browser. Any request that would leave loopback fails the test."""

import http.client
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

from tests.conftest import unavailable
from tests.processes import CRC, answers, free_port, until

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--disable-gpu"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
expect.set_options(timeout=90_000)


class Server:
    def __init__(self, process, port, folder):
        self.process, self.port, self.folder = process, port, folder
        self.url = f"http://127.0.0.1:{port}"

    @property
    def log(self):
        return (self.folder / "log").read_text(encoding="utf-8")

    def workers(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return [child for child in children if child.is_running()]

    def ask(self, path="/", method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        connection.close()
        return response


@contextmanager
def serving(folder, *arguments, program=CRC, port=None, **environment):
    """`crc app`, with its own empty folder for temporary files."""
    port = port or free_port()
    (folder / "tmp").mkdir()
    env = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true", "TMPDIR": str(folder / "tmp")} | environment
    command = [*program, "app", "--port", str(port), *arguments]
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    server = Server(process, port, folder)
    try:
        until(lambda: process.poll() is not None or ("is running at" in server.log and answers(port)))
        assert process.poll() is None, server.log
        yield server
    finally:
        if process.poll() is None:
            for worker in server.workers():
                worker.kill()
        process.kill()
        process.wait()


class Dashboard:
    """One person's browser tab."""

    def __init__(self, browser, server, heading="Upload", path="", **options):
        self.context = browser.new_context(
            **{"viewport": {"width": 1366, "height": 900}, "reduced_motion": "reduce"} | options
        )
        self.context.set_default_timeout(90_000)
        self.outside = []
        self.context.on("request", self._note)
        self.page = self.context.new_page()
        self.page.goto(server.url + path)
        expect(self.page.get_by_role("heading", name=heading)).to_be_visible()
        if heading != "CRC Risk":  # the sign-in page runs no script
            self.settle()

    def _note(self, request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", None):
            self.outside.append(request.url)

    def settle(self):
        self.page.wait_for_timeout(250)
        self.page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")

    def upload(self, *paths, join=False):
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            self.page.locator("input[type=file]").nth(int(join)).set_input_files(paths)
        self.settle()

    def edit_column(self, row, field, text):
        """Type into the table of columns. `row` counts from 0, and `field` is Meaning, Unit or Role."""
        grid = self.page.locator('[data-stale=false] [aria-label^="Each column"]').first
        expect(grid.locator("td").first).to_be_attached()
        fields = grid.locator("th").all_text_contents()

        def locate_selected(index):
            return grid.locator(f"#glide-cell-{index}-{row}[aria-selected=true]")

        def select_first_cell():
            grid.locator(".dvn-scroller").click(position={"x": 30, "y": 35 * (row + 1.5)})
            with suppress(PlaywrightTimeoutError):
                locate_selected(0).wait_for(state="attached", timeout=3000)
            return locate_selected(0).count()

        # The grid ignores a click that comes just after it is drawn or scrolled.
        grid.scroll_into_view_if_needed()
        self.settle()
        until(select_first_cell)
        for index in range(1, fields.index(field) + 1):
            self.page.keyboard.press("ArrowRight")
            expect(locate_selected(index)).to_be_attached()
        self.page.keyboard.press("Enter")
        self.page.locator(".gdg-clip-region").locator("input, textarea").first.fill(text)
        self.page.wait_for_timeout(200)
        self.page.keyboard.press("Enter")
        self.settle()

    def find_grid_row(self, description, text):
        """The row that has `text`, in the copy of a grid that is kept for screen readers."""
        return self.page.locator(f'[data-stale=false] [aria-label^="{description}"] tr').filter(has_text=text)

    def press(self, name, role="button"):
        self.page.get_by_role(role, name=name).first.click()
        self.settle()

    def pick(self, text):
        """A radio button, pill or switch."""
        self.page.get_by_test_id("stMain").get_by_text(text, exact=True).first.click()
        self.settle()

    def select(self, label, option):
        menu = self.page.get_by_role("combobox", name=label)
        # Scrolling closes an open menu, so it comes first.
        menu.scroll_into_view_if_needed()
        self.settle()
        menu.click()
        self.page.get_by_role("option", name=option).first.click()
        self.settle()

    def fill(self, label, text):
        box = self.page.get_by_label(label).first
        box.fill(text)
        box.press("Enter")
        self.settle()

    def go(self, name):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=name).click()
        expect(self.page.get_by_role("heading", name=name, exact=True)).to_be_visible()
        self.settle()

    def download(self, name, folder):
        with self.page.expect_download() as event:
            self.page.get_by_role("button", name=name).first.click()
        path = folder / event.value.suggested_filename
        event.value.save_as(path)
        return path

    def chart(self, name):
        """The drawn figures whose description starts like this. A replaced one may linger, marked stale."""
        current = self.page.locator(f'[data-stale=false] [aria-label^="{name}"]')
        return current.filter(has=self.page.locator(".main-svg"))

    def shows(self, text):
        expect(self.page.get_by_test_id("stMain")).to_contain_text(text)

    def lacks(self, text):
        expect(self.page.get_by_test_id("stMain")).not_to_contain_text(text)


@pytest.fixture(scope="session")
def browser():
    # The headless shell is the same browser, and takes a fifth less time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        unavailable("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def app(browser, server):
    dashboard = Dashboard(browser, server)
    yield dashboard
    text = dashboard.page.locator("body").inner_text()
    dashboard.context.close()
    assert dashboard.outside == []
    assert "Traceback" not in text and "Something went wrong" not in text, server.log
