import inspect
import re
import shlex
import shutil

import pytest

import crc_core as crc
from crc_core.catalog import ALGORITHMS
from crc_core.cli.arguments import parser
from tests.conftest import SAMPLES
from tests.manual import PAGES, examples


@pytest.fixture
def beside_the_samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


def test_the_examples_run(beside_the_samples, crc_cli):
    commands = "".join(examples("sh", "commands.md")).splitlines()
    programs = examples("python", "README.md", "commands.md")
    assert commands and programs
    for command in commands:
        run = crc_cli(*shlex.split(command)[1:])
        assert run.code == 0, run.err
    for program in programs:
        exec(program, {})


def test_the_omics_example_runs(beside_the_samples, monkeypatch):
    monkeypatch.chdir("sample_data/omics")
    shutil.copy("clinical.csv", "new.csv")
    shutil.copy("mrna.tsv", "new_mrna.tsv")
    (program,) = examples("python", "omics.md")
    exec(program, names := {})
    assert len(names["risks"]) == len(names["cohort"].values)


def test_an_editor_can_show_every_public_signature():
    """Annotations are then evaluated, so they must not name what is imported for type checks alone."""
    public = [getattr(crc, name) for name in crc.__all__]
    public += [member for kind in public if inspect.isclass(kind) for member in vars(kind).values()]
    assert len([inspect.signature(member) for member in public if inspect.isfunction(member)]) > 20


def test_commands_on_the_readers_own_files_are_well_formed():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES.values())
    lines = re.findall(r"^    (?:crc|python3 start.py) +(?![# ]|test)(.*)", text, re.M)
    assert len(lines) >= 8
    for line in lines:
        given = vars(parser().parse_args(shlex.split(line)))
        assert set(given.get("algorithms", ())) <= {"all", *ALGORITHMS}


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
