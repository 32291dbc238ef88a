"""Sign-in over TLS, against an OIDC provider that runs on loopback."""

import json
import subprocess
import sys
import tomllib

import pytest
import trustme
from playwright.sync_api import expect

from tests.browser.conftest import WEBSOCKET, Dashboard, serving
from tests.browser.provider import providing
from tests.conftest import CLINIC
from tests.core.cohorts import patients
from tests.manual import examples
from tests.processes import CRC, free_port, until

DOCTOR, LEAVER = "doctor@clinic.invalid", "leaver@clinic.invalid"
ACCOUNTS = [
    {"sub": "doctor", "email": "Doctor@Clinic.invalid", "email_verified": True},
    {"sub": "leaver", "email": LEAVER},
    {"sub": "stranger", "email": "<b>stranger</b>@clinic.invalid", "email_verified": True},
    {"sub": "unverified", "email": DOCTOR, "email_verified": False},
]

# `crc`, on a machine with as many MB free as the file "free" says.
WITH_GIVEN_MEMORY = """
import pathlib, psutil, crc_core.cli
real = psutil.virtual_memory()
psutil.virtual_memory = lambda: real._replace(available=int(pathlib.Path("free").read_text()) * 2**20)
crc_core.cli.main()
"""


def write_secrets(folder, url, provider=1, **changes):
    """The manual's example, with this server's values under its keys."""
    ours = {
        "redirect_uri": f"{url}/oauth2callback",
        "cookie_secret": "a made-up secret, for the tests alone",
        "client_id": "crc",
        "client_secret": "made up",
        "server_metadata_url": f"http://127.0.0.1:{provider}/.well-known/openid-configuration",
        "allowed_users": [DOCTOR, LEAVER],
    }
    auth = {key: ours[key] for key in tomllib.loads(*examples("toml", "running.md"))["auth"]}
    lines = [f"{key} = {json.dumps(value)}" for key, value in (auth | changes).items()]
    (folder / ".streamlit").mkdir(exist_ok=True)
    (folder / ".streamlit" / "secrets.toml").write_text("\n".join(["[auth]", *lines]), encoding="utf-8")


@pytest.fixture(scope="module")
def provider():
    with providing(ACCOUNTS) as port:
        yield port


@pytest.fixture(scope="module")
def server(browser, provider, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("signed"), free_port()
    url, keys = f"https://127.0.0.1:{port}", str(folder / "server.pem")
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(keys)
    write_secrets(folder, url, provider)
    tls = {"STREAMLIT_SERVER_SSL_CERT_FILE": keys, "STREAMLIT_SERVER_SSL_KEY_FILE": keys}
    (folder / "free").write_text("8000")
    program = [sys.executable, "-P", "-c", WITH_GIVEN_MEMORY]
    with serving(folder, "--host", "0.0.0.0", program=program, port=port, **tls) as running:
        running.url = url
        yield running


@pytest.fixture
def visit(browser, server):
    """Opens a new browser at `path`, and signs in with `account` if one is named."""
    opened = []

    def visit(account=None, path=""):
        app = Dashboard(browser, server, "CRC Risk", path, ignore_https_errors=True)
        opened.append(app)
        if account:
            app.page.get_by_role("link", name="Sign in").click()
            app.page.get_by_role("link", name=account, exact=True).click()
            app.page.wait_for_url(f"{server.url}/")
        return app

    yield visit
    for app in opened:
        app.context.close()


def status(app, url, **settings):
    return app.context.request.fetch(url, **settings).status


@pytest.mark.parametrize("path", ["/", "/patients", "/compare?embed=true", "/_stcore/metrics"])
def test_a_deep_link_shows_only_the_way_to_sign_in(visit, path):
    app = visit(path=path)
    expect(app.page.get_by_role("link", name="Sign in")).to_be_visible()
    expect(app.page.locator("script")).to_have_count(0)


def test_a_download_needs_an_allowed_users_sign_in_and_signing_out_ends_it(visit, server):
    app = visit("doctor")
    app.upload(CLINIC)
    app.pick("Referred to hospital (3.3 %)")
    app.go("Patients")
    expect(app.chart("Risk gauge")).to_be_visible()
    cookies = [cookie for cookie in app.context.cookies() if "_streamlit" in cookie["name"]]
    assert cookies and all(cookie["secure"] for cookie in cookies)
    stranger, nobody = visit("stranger"), visit()
    with app.page.expect_download() as download:
        app.page.get_by_role("button", name="List (CSV)").click()
    url = download.value.url
    assert [status(person, url) for person in (app, stranger, nobody)] == [200, 403, 401]
    assert status(nobody, f"{server.url}/_stcore/upload_file/a/b", method="PUT") == 401
    assert status(app, server.url, headers={"Host": "elsewhere.invalid"}) == 403
    assert status(app, server.url, headers={"Origin": "https://elsewhere.invalid"}) == 403

    app.page.get_by_role("button", name="Sign out").click()
    expect(app.page.get_by_role("link", name="Sign in")).to_be_visible()
    assert status(app, url) == 401


@pytest.mark.parametrize("account", ACCOUNTS[2:], ids=lambda account: account["sub"])
def test_the_providers_other_users_are_turned_away(visit, account):
    app = visit(account["sub"])
    expect(app.page.locator("body")).to_contain_text(f"{account['email']} is not among")


def test_a_changed_cookie_is_no_sign_in(visit, server):
    app = visit("doctor")
    cookie = next(cookie for cookie in app.context.cookies() if cookie["name"] == "_streamlit_user")
    assert status(app, server.url) == 200
    app.context.add_cookies([cookie | {"value": cookie["value"][:-6] + "AAAAAA"}])
    assert status(app, server.url) == 401


def test_a_file_that_would_exhaust_the_server_is_refused_and_nothing_is_lost(visit, server, tmp_path):
    large = tmp_path / "large.csv"
    patients(600).assign(Comment="remark " * 800).to_csv(large, index=False)
    app = visit("doctor")
    (server.folder / "free").write_text("550")
    try:
        app.upload(CLINIC)
        app.shows("30 patients")
        app.upload(large)
        app.shows("too little free memory")
        app.shows("30 patients")
        (server.folder / "free").write_text("400")
        app.pick("Add more data")
        app.press("Load the multi-omics example")
        app.shows("too little free memory")
        app.shows("30 patients")
    finally:
        (server.folder / "free").write_text("8000")
    with app.page.expect_file_chooser() as chooser:
        app.page.get_by_test_id("stFileUploaderDropzone").first.click(position={"x": 400, "y": 10})
    chooser.value.set_files(large)
    app.shows("600 patients")


def test_taking_a_user_off_the_list_ends_their_open_session(visit, server, provider):
    app = visit("leaver")
    app.press("sample clinic list")
    write_secrets(server.folder, server.url, provider, allowed_users=[DOCTOR])
    until(lambda: status(app, server.url) == 403, 30)
    app.page.get_by_test_id("stSidebarNav").get_by_role("link", name="Patients").click()
    app.shows("not signed in as an allowed user")
    app.lacks("Refer")


def test_no_session_opens_without_sign_in(tmp_path):
    write_secrets(tmp_path, "https://crc.clinic.invalid")
    with serving(tmp_path) as proxied:
        ours = {"Host": "crc.clinic.invalid", "Origin": "https://crc.clinic.invalid"}
        assert proxied.ask(**ours).status == 401
        assert proxied.ask("/_stcore/stream", **ours, **WEBSOCKET).status == 403
        assert proxied.ask().status == 403 and proxied.ask("/_stcore/health").status == 200


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"allowed_users": []}, "lacks allowed_users"),
        ({"allowed_users": DOCTOR}, "must be a list"),
        ({"cookie_secret": "xxx"}, "at least 32"),
        ({"redirect_uri": "http://crc.clinic.invalid/oauth2callback"}, "https://"),
    ],
)
def test_unsafe_settings_stop_the_start(tmp_path, changes, message):
    write_secrets(tmp_path, "https://crc.clinic.invalid", **changes)
    command = [*CRC, "app", "--port", str(free_port())]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 2 and message in run.stderr and "Traceback" not in run.stderr
