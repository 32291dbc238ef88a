import datetime
import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from crc_core.intake import open_file, read_cohort
from crc_core.notes import InputError
from tests.intake.readers.workbooks import READER_CASES, read_rows
from tests.intake.sheets import (
    values,
)

WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda *arguments, **options: pyreadstat.write_sav(*arguments, compress=True, **options),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.fixture
def write_data_set(tmp_path):
    def write(kind, columns, **options):
        WRITERS[kind](pd.DataFrame(columns), tmp_path / "data", **options)
        return (tmp_path / "data").read_bytes()

    return write


@pytest.mark.parametrize("name", ["list.sav", "list.dta", "list.xpt"])
def test_data_set_equals_the_csv(name):
    expected = read_cohort(b"ID,Age,Sex,Hb\nA,61,M,141\nB,72,F,104\nC,55,F,133\n")
    pd.testing.assert_frame_equal(read_cohort(READER_CASES / name).table(), expected.table())


@pytest.mark.parametrize("kind", WRITERS)
def test_ids_numbers_dates_and_missing_values(write_data_set, kind):
    columns = {
        "id": ["007", "1E5"],
        "fit": [9.6, np.nan],
        "born": [datetime.date(1950, 2, 1), None],
        "seen": pd.to_datetime(["2026-03-09 10:30", "2026-03-10 00:00"]),
    }
    assert read_rows(write_data_set(kind, columns)) == [
        list(columns),
        ["007", "9.6", "1950-02-01", "2026-03-09 10:30:00"],
        ["1E5", "", "", "2026-03-10"],
    ]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_replace_their_codes(write_data_set, kind):
    content = write_data_set(
        kind, {"sex": [1, 2, 3]}, variable_value_labels={"sex": {1: "male", 2: "female"}}
    )
    assert read_rows(content) == [["sex"], ["male"], ["female"], ["3"]]


@pytest.mark.parametrize(
    ("kind", "code", "options"),
    [
        ("sav", 999, {"missing_ranges": {"fit": [999]}, "variable_value_labels": {"fit": {999: "not done"}}}),
        ("dta", "a", {"missing_user_values": {"fit": ["a"]}}),
    ],
)
def test_user_defined_missing_values_are_empty(write_data_set, kind, code, options):
    content = write_data_set(kind, {"id": ["A", "B"], "fit": [4, code]}, **options)
    assert read_rows(content)[1:] == [["A", "4"], ["B", ""]]


@pytest.mark.parametrize("kind", WRITERS)
def test_variable_labels_are_a_second_header_row(write_data_set, kind):
    columns = {"id": ["A", "B"], "age": [61, 72], "v1": [4, 120], "v2": [141, 104]}
    content = write_data_set(kind, columns, column_labels={"v1": "FIT (ug/g)", "v2": "Haemoglobin (g/L)"})
    assert read_rows(content)[:2] == [list(columns), ["id", "age", "FIT (ug/g)", "Haemoglobin (g/L)"]]
    cohort = read_cohort(content)
    assert (values(cohort, "fit"), values(cohort, "hemoglobin")) == ([4, 120], [141, 104])


def test_float32_keeps_its_decimal_form():
    pd.DataFrame({"fit": np.float32([9.6])}).to_stata(content := io.BytesIO(), write_index=False)
    assert read_rows(content.getvalue()) == [["fit"], ["9.6"]]


def test_format_pads_an_id(write_data_set):
    assert read_rows(write_data_set("sav", {"id": [7]}, variable_format={"id": "N3"})) == [["id"], ["007"]]


@pytest.mark.parametrize(("name", "length"), [("list.sav", -20), ("list.dta", -20), ("list.xpt", -70)])
def test_truncated_data_set_is_refused(name, length):
    with pytest.raises(InputError, match="not copied whole"):
        open_file((READER_CASES / name).read_bytes()[:length])
