"""The synthetic, model-labelled cases in cases/, each of which stands for a kind of input."""

import csv
import shlex
from pathlib import Path

import pytest

from tests.triage.sheets import BORDERLINE, CLEAR, DECIDE, REFER, assess_cells

CASES = Path(__file__).parent / "cases"
ACCEPTED_BANDS = {
    "refer": {REFER},
    "flagged": {REFER, DECIDE, BORDERLINE},
    "clear": {CLEAR},
    "not-refer": {DECIDE, BORDERLINE, CLEAR},
    "any": {REFER, DECIDE, BORDERLINE, CLEAR},
}
TEXT_HEADERS = ("Symptoms", "Clinical details", "Reason for referral", "Comments", "主诉", "备注")
# These have only a yes-or-no stool test, from which the reference model gives no figure.
WITHOUT_FIGURE = ("column_stool_test_by_method.csv", "findings_chinese_checkup.csv")


def read_rows(name):
    with (CASES / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("case", read_rows("expected.csv"), ids=lambda case: case["file"])
def test_each_file_gets_its_bands(crc_cli, case):
    run = crc_cli("predict", CASES / case["file"], *shlex.split(case["options"]))
    assert run.code == 0, run.err
    rows = run.table.astype(object).fillna("").itertuples()
    for label, row in zip(case["bands"].split(), rows, strict=True):
        if label == "clear" and case["file"] in WITHOUT_FIGURE:
            assert (row.band, row.flags, row.unresolved) == (DECIDE, "", "") and "FIT" in row.reason
        else:
            assert row.band in ACCEPTED_BANDS[label], row


def test_each_phrase_gets_its_band():
    for index, row in enumerate(read_rows("phrases.csv")):
        result = assess_cells({TEXT_HEADERS[index % len(TEXT_HEADERS)]: row["text"]})
        assert result["band"] in ACCEPTED_BANDS[row["label"]], row["text"]


def test_each_column_gets_its_band():
    for row in read_rows("columns.csv"):
        assert assess_cells({row["header"]: row["value"]})["band"] in ACCEPTED_BANDS[row["label"]], row
