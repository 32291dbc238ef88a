import gzip
import io
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake import open_file, read_cohort
from crc_core.intake.readers import files, grid
from crc_core.intake.readers.grid import MAX_TEXT_BYTES
from crc_core.notes import InputError
from tests.intake.readers.workbooks import READER_CASES, read_rows
from tests.intake.sheets import (
    CASES,
    CLEAN,
    as_csv,
    as_xlsx,
    rewritten,
)


def edit_sheets(change):
    return lambda name, text: change(text) if "worksheets/sheet" in name else text


def make_zip(**parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def make_ods_of_repeats():
    cell = (
        '<table:table-cell table:number-columns-repeated="16000" office:value-type="float" office:value="1"/>'
    )
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    source = zipfile.ZipFile(CASES / "formats.ods")
    content = source.read("content.xml").decode().replace("</table:table>", row + "</table:table>")
    return make_zip(**{"mimetype": source.read("mimetype"), "content.xml": content})


REFUSED = {
    "empty": (lambda: b"", "empty"),
    "blank": (lambda: b" \r\n\r\n", "empty"),
    "prose": (lambda: b"Dear colleague\nPlease see this patient\nYours", "no table"),
    "letter": (lambda: b"Surgery, High St\nDear Dr Lee,\nHer Hb is 101, age 70, sex F.\nYours, A", "letter"),
    "hl7": (lambda: (READER_CASES / "hl7.hl7").read_bytes(), "HL7"),
    "framed hl7": (lambda: b"\x0b" + (READER_CASES / "hl7.hl7").read_bytes() + b"\x1c\r", "HL7"),
    "pdf": (lambda: b"%PDF-1.7 ...", "PDF"),
    "json": (lambda: b'[{"age": 5, "sex": "M"},\n{"age": 6, "sex": "F"}]', "JSON"),
    "noise": (lambda: np.random.default_rng(0).bytes(5000), "spreadsheet|no table"),
    "zip": (lambda: make_zip(notes="x"), "zip archive"),
    "cut short": (lambda: as_xlsx(CLEAN)[:2000], "damaged"),
    "password": (lambda: (CASES / "password.xlsx").read_bytes(), "password"),
    "password, xls": (lambda: (CASES / "password.xls").read_bytes(), "password"),
    "password, ods": (lambda: (CASES / "password.ods").read_bytes(), "password"),
    "gzip of nothing": (lambda: gzip.compress(b"0," * 30_000_000), "expand"),
    "padded workbook": (
        lambda: rewritten(as_xlsx(CLEAN), edit_sheets(lambda text: text + " " * 50_000_000)),
        "expand",
    ),
    "one long text everywhere": (lambda: as_xlsx([["x" * 32_000] * 50] * 500), "expand"),
    "repeats": (make_ods_of_repeats, "expand"),
    "one endless row": (lambda: gzip.compress(b"a," * 200_000 + b"\n" + b"0," * 200_000), "100,000 columns"),
    "diagonal": (lambda: "".join("," * n + "1\n" for n in range(1500)).encode(), "scattered"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals_name_the_cause_and_need_little_memory(kind):
    make, message = REFUSED[kind]
    content = make()
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_cohort(content)
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


def test_limits_and_paths(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    for name, message in (("big.csv", "1,024 MB"), ("absent.csv", "no file"), ("", "is a folder")):
        with pytest.raises(InputError, match=message):
            read_cohort(tmp_path / name)
    monkeypatch.setattr(grid, "MAX_CELLS", 30)
    for save in (as_csv, as_xlsx):
        with pytest.raises(InputError, match="more than 30 cells"):
            read_cohort(save(CLEAN))


@given(
    st.sampled_from(
        ["same_clean.csv", "same_one_row_per_test.csv", "formats.xls", "formats.ods", "readers/html_xnum.xls"]
    ),
    st.data(),
)
def test_damage_never_ends_in_a_traceback(name, data):
    content = (CASES / name).read_bytes()
    start = data.draw(st.integers(0, len(content)))
    damaged = (
        content[:start] + data.draw(st.binary(max_size=4)) + content[start + data.draw(st.integers(0, 40)) :]
    )
    try:
        cohort = read_cohort(damaged)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert len(cohort.table()) == len(cohort.sheet_rows) > 0


def test_only_delimited_text_may_exceed_the_workbook_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 50)
    assert len(read_rows(as_csv(CLEAN))) == len(CLEAN)
    for content in (as_xlsx(CLEAN), pd.DataFrame(CLEAN).to_html().encode(), READER_CASES / "list.sav"):
        with pytest.raises(InputError, match="larger than the limit"):
            open_file(content)


def test_reading_text_imports_no_other_format_library():
    script = (
        "import sys; from crc_core.intake import open_file; open_file(b'a,b\\n1,2');"
        "assert not {'openpyxl', 'xlrd', 'pyreadstat'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=CASES.parents[2])
