"""The package as others get it: from a wheel or a git URL, in an environment outside the checkout."""

import io
import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.conftest import Dashboard, serving
from tests.conftest import CLINIC, ROOT

NO_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "cp1252"}


def run(*command, **settings):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=300, **settings)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def copy_checkout(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "tests"))


def new_environment(home):
    """Gives its site-packages and its scripts."""
    venv.create(home)
    places = sysconfig.get_paths("venv", {"base": str(home), "platbase": str(home)})
    packages = Path(places["purelib"])
    # The libraries are borrowed, which saves gigabytes. The checkout is not: a .pth file brings in no others.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    return packages, Path(places["scripts"])


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_works_when_installed(browser, crc_cli, tmp_path, origin):
    source, home = tmp_path / "source", tmp_path / "Dr Müller's 环境"
    copy_checkout(source)
    (source / ".streamlit" / "secrets.toml").write_text("not = 'to be shipped'", encoding="utf-8")
    packages, scripts = new_environment(home)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *offline, source, "-w", tmp_path)
        target = next(tmp_path.glob("*.whl"))
    else:
        git = ["git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@test.invalid"]
        for words in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
            run(*git, *words)
        target = f"git+{source.as_uri()}"
    python = shutil.which("python", path=scripts)
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", "--no-compile", target, cwd=tmp_path)
    landed = {path.name for path in packages.iterdir() if path.suffix not in (".dist-info", ".pth")}
    assert landed == {"crc_core"} and not list(packages.rglob("secrets.toml"))
    where = run(python, "-X", "utf8", "-c", "import crc_core; print(crc_core.__file__)", cwd=tmp_path)
    assert Path(where.decode().strip()).is_relative_to(packages)

    program, predict = [shutil.which("crc", path=scripts)], ["predict", CLINIC, "--setting", "referred"]
    printed = pd.read_csv(io.BytesIO(run(*program, *predict, cwd=tmp_path)), dtype={"patient_id": str})
    pd.testing.assert_frame_equal(printed, crc_cli(*predict).table)
    with serving(tmp_path, program=program) as server:
        app = Dashboard(browser, server)
        app.press("sample cohort")
        app.go("Patients")
        expect(app.chart("Risk gauge")).to_be_visible()
        app.go("Compare")
        expect(app.chart("Confusion matrix of Logistic")).to_be_visible()
        assert app.outside == [] and "Deploy" not in app.page.locator("body").inner_text()
        app.context.close()


def test_start_py_works_from_a_folder_whose_name_is_not_ascii(tmp_path):
    checkout = tmp_path / "Dr Müller's 环境"
    copy_checkout(checkout)
    new_environment(checkout / ".venv")
    # For pip, 0 turns a "no" option of this kind on.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    start = [sys.executable, checkout / "start.py"]
    run(*start, "--help", env=os.environ | offline | {"PIP_IGNORE_INSTALLED": "1"})
    listed = run(*start, "predict", CLINIC, "--setting", "referred", cwd=tmp_path, env=os.environ | NO_UTF8)
    assert len(pd.read_csv(io.BytesIO(listed))) == 30


def test_start_py_tells_a_usable_environment_from_a_missing_or_old_one(tmp_path):
    shutil.copy(ROOT / "start.py", tmp_path)
    start = runpy.run_path(str(tmp_path / "start.py"))
    assert not start["venv_works"]()
    packages, _ = new_environment(tmp_path / ".venv")
    assert start["venv_works"]()
    (packages / "old.pth").write_text("import sys; sys.version_info = (3, 13, 9)", encoding="ascii")
    assert not start["venv_works"]()


def test_nothing_needs_fork_or_utf8_by_default(tmp_path):
    """As on Windows, where files and pipes are not UTF-8 unless they are told so."""
    (tmp_path / "sitecustomize.py").write_text("import os\nos.fork = None\n", encoding="utf-8")
    env = os.environ | NO_UTF8 | {"PYTHONPATH": str(tmp_path)}
    text = CLINIC.with_name("synthetic_cohort.csv").read_text(encoding="utf-8-sig")
    (tmp_path / "my cohort.csv").write_text(
        text.replace("SYNTH-", "合成-"), encoding="utf-8-sig", newline="\r\n"
    )
    crc, labelled = [sys.executable, "-m", "crc_core"], ["my cohort.csv", "--outcome", "Diagnosis"]
    for words in (
        ["compare", "--help"],
        ["compare", *labelled, "--algorithms", "lda", "--jobs", "2", "--report", "study.html"],
        ["train", *labelled, "--algorithm", "lda", "--setting", "referred", "-o", "m.crcmodel"],
    ):
        run(*crc, *words, cwd=tmp_path, env=env)
    assert "µg/g" in (tmp_path / "study.html").read_text(encoding="utf-8")
    listed = run(*crc, "predict", "my cohort.csv", "--model", "m.crcmodel", cwd=tmp_path, env=env)
    assert "合成-" in listed.decode()
