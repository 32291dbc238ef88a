import base64
import csv
import gzip
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake import open_file, read_cohort
from crc_core.intake.readers import delimited
from crc_core.intake.readers.tokenizer import split_columns, split_records
from crc_core.notes import InputError, Question
from tests.intake.readers.workbooks import (
    get_texts,
    read_rows,
    read_sheet,
)
from tests.intake.sheets import (
    CLEAN,
    HEADER,
    PATIENTS,
    as_csv,
    assert_expected,
    places,
    values,
)

DECIMAL_COMMA_ROWS = [[str(cell).replace(".", ",") if cell else "" for cell in row] for row in CLEAN]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(("rows", "line_end"), [(CLEAN, "\n"), (DECIMAL_COMMA_ROWS, "\r\n"), (CLEAN, "\r")])
def test_separators_encodings_and_line_ends(separator, encoding, rows, line_end):
    assert_expected(read_cohort(as_csv(rows, separator, encoding, lineterminator=line_end)))


TEXTS = {
    "sep line": b"sep=;\r\n" + as_csv(DECIMAL_COMMA_ROWS, ";"),
    "all quoted": as_csv(CLEAN, quoting=csv.QUOTE_ALL),
    "gzip": gzip.compress(as_csv(CLEAN)),
    "ids as formulas": re.sub(rb"(?m)^(\d\w+)", rb'="\1"', as_csv(CLEAN)),
    "capitals in UTF-8": as_csv([[name.upper() for name in HEADER], *PATIENTS]),
    "spaces": as_csv([[cell or "NA" for cell in row] for row in CLEAN], " "),
    "lined up": "\n".join("".join(f"{cell or 'NA':<14}" for cell in row) for row in CLEAN).encode(),
    "row names of R": as_csv([HEADER, *([n, *row] for n, row in enumerate(PATIENTS, 1))], "\t"),
    "web archive": b"MIME-Version: 1.0\nContent-Type: text/html; charset=utf-8\n"
    + b"Content-Transfer-Encoding: base64\n\n"
    + base64.encodebytes(pd.DataFrame(DECIMAL_COMMA_ROWS[1:], columns=HEADER).to_html(index=False).encode()),
    "markdown": b"```\n" + as_csv([["", *row, ""] for row in [HEADER, ["---"] * 6, *PATIENTS]], "|") + b"```",
    "semicolons in notes": as_csv(
        [[*HEADER, "Notes"], *([*row, "a; b; c; d; e; f; g; h"] for row in PATIENTS)]
    ),
    "line break in a note": as_csv(
        [[*HEADER, "Notes"], *([*row, "one, two, three\nfour, five, six, seven, eight"] for row in PATIENTS)]
    ),
}


@pytest.mark.parametrize("kind", TEXTS)
def test_text_files(kind):
    assert_expected(read_cohort(TEXTS[kind]))


def test_another_encoding_can_be_named():
    content = as_csv([["ID", "Город"], [1, "Омск"]], encoding="cp1251")
    assert values(read_cohort(content, encoding="cp1251"), "Город") == ["Омск"]
    with pytest.raises(InputError, match="another encoding"):
        read_cohort(content, encoding="klingon")


def test_values_pushed_into_the_wrong_columns_are_refused():
    with pytest.raises(InputError, match="Row 3 has 7 values"):
        read_cohort(as_csv(CLEAN).replace(b"1.1", b"1,1"))
    with pytest.raises(InputError, match="Row 3 has 9 values"):
        read_cohort(as_csv([[*row, "", ""] for row in CLEAN]).replace(b"1.1", b"1,1"))
    assert places(read_cohort(as_csv(CLEAN).replace(b"151,5", b"151,5,5")), "uneven-row") == [(5, None)]
    with pytest.raises(InputError, match="Line 3 opens a quotation mark"):
        read_cohort(as_csv(CLEAN).replace(b"0120", b'"0120'))


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ["1,250", "12.5"], [1250, 12.5]),
        (";", ["1.250", "12,5"], [1250, 12.5]),
        (";", ["1,250", "12,5"], [1.25, 12.5]),
        (",", ["1.250", "12"], [1.25, 12]),
        ("\t", ["1 250,5", "1'250", "1.250,5", ">1.000"], [1250.5, 1250, 1250.5, 1000]),
    ],
)
def test_thousands_separators(separator, cells, expected):
    rows = [["ID", "FIT (µg/g)"], *enumerate(cells)]
    assert values(read_cohort(as_csv(rows, separator)), "fit") == expected


@pytest.mark.parametrize(
    ("separator", "cell", "answers"), [(",", "1,250", (1250, 1.25)), (";", "1.250", (1.25, 1250))]
)
def test_a_number_that_could_be_either_is_asked_about(separator, cell, answers):
    content = as_csv([["ID", "FIT (µg/g)"], ["a", 12], ["b", cell]], separator)
    with pytest.raises(Question, match=f'row 3.*"{cell}"') as asked:
        read_cohort(content)
    assert (
        tuple(values(read_cohort(content, decimal=mark), "fit")[1] for mark in asked.value.choices) == answers
    )


FIELD = st.text('ab1,;"\t\n血|', max_size=6)


@given(
    st.lists(st.lists(FIELD, min_size=1, max_size=5), max_size=6), st.sampled_from(",;\t|，"), st.booleans()
)
def test_tokenizer_round_trip(rows, separator, deduplicate):
    records = split_records(as_csv(rows, separator, lineterminator="\n").decode(), separator, deduplicate)
    assert records.texts.take(records.indices).to_pylist() == [field for row in rows for field in [*row, ""]]
    assert (records.widths.tolist(), records.remainder) == ([len(row) for row in rows], "")


@given(st.lists(st.lists(st.text('a," \n', max_size=3), min_size=2, max_size=2), min_size=1, max_size=4))
def test_a_rectangle_is_split_like_any_other_text(rows):
    text = "".join(";".join(row) + "\n" for row in rows)
    if rectangle := split_columns(text, ";"):
        records = split_records(text, ";")
        fields = records.texts.take(records.indices).to_pylist()
        expected = [
            fields[start : start + width] for start, width in zip(records.starts, records.widths, strict=True)
        ]
        actual = [rectangle[0].take(row).to_pylist() for row in rectangle[1].copy()]
        assert list(filter(any, actual)) == list(filter(any, expected)) and not records.remainder
    else:
        assert re.search('["\n]', "".join(map("".join, rows)))


CELL_TEXT = st.sampled_from(["", "007", "1.250", "12.5", "-3", "1e5", "a, b", 'say "x"', "two\nlines", "血"])


@given(st.lists(st.lists(CELL_TEXT, min_size=1, max_size=6), max_size=12), st.integers(1, 60))
def test_cells_and_widths_do_not_depend_on_the_chunk_length(rows, chunk_length):
    rows = [list("abcdef"), *rows]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(delimited, "_CHUNK_LENGTH", chunk_length)
        sheet = read_sheet(as_csv(rows, ";"), encoding="utf-8")
    assert get_texts(sheet) == {
        (row, column): text
        for row, texts in enumerate(rows, 1)
        for column, text in enumerate(texts, 1)
        if text
    }
    assert sheet.widths.tolist() == [len(row) for row in rows if any(row)]
    assert len(sheet.cells.texts.unique()) == len(sheet.cells.texts)
    assert sheet.cells.codes.flags.f_contiguous and sheet.cells.numbers.flags.f_contiguous


@pytest.mark.parametrize("chunk_length", [8, 1000])
@pytest.mark.parametrize("last_lines", ['B,"4,x\nC,5,y\nD,6,z', 'B,"4,x\nC,5,y\nD,6",z', 'B,4,"x'])
def test_stray_quote_is_refused_with_its_line_number(monkeypatch, chunk_length, last_lines):
    monkeypatch.setattr(delimited, "_CHUNK_LENGTH", chunk_length)
    with pytest.raises(InputError, match="Line 4 opens a quotation mark"):
        open_file(f'ID,FIT,Note\nA,3,"two\nlines"\n{last_lines}\n'.encode())


def test_quotes_after_spaces_and_inside_fields():
    assert read_rows(b'ID, Note, Height\nA, "x, y", 5\'10"\nB, "", 6\'\n')[1:] == [
        ["A", "x, y", "5'10\""],
        ["B", "", "6'"],
    ]


def test_one_row_with_many_trailing_separators_adds_no_columns():
    content = b"ID,FIT\nA,1" + b"," * 16_000 + b"\n" + b"B,2\n" * 20_000
    assert read_sheet(content).cells.codes.shape == (20_002, 2)
