import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake.readers.number_formats import apply_displayed_text, apply_number_format

NUMBERS = st.integers(10, 10**7).map(float) | st.floats(10, 1e7).map(lambda number: round(number, 3))


def extract_number(value):
    return value if isinstance(value, float) else float(re.search(r"\d[\d.]*", value)[0])


@given(
    NUMBERS,
    st.sampled_from(["", '"<"', "$", '"1"', '"0."', "[Red]", "_("]),
    st.text("0#?.,", min_size=1, max_size=7),
    st.sampled_from(["", '" g/L"', '"000"', '".5"', '"E3"', "E+00", '" 10^9/L"']),
)
def test_format_never_changes_the_magnitude(number, prefix, placeholders, suffix):
    assert extract_number(apply_number_format(number, prefix + placeholders + suffix)) == number


@given(
    NUMBERS,
    st.integers(0, 3),
    st.sampled_from([",.", ".,", "\xa0,", "'."]),
    st.sampled_from([1, 1000]),
    st.sampled_from(["{}", ">{}", "{} µg/g"]),
)
def test_displayed_text_never_changes_the_magnitude(number, decimal_count, marks, scale, template):
    displayed = f"{number / scale:,.{decimal_count}f}".translate(str.maketrans(",.", marks))
    value = apply_displayed_text(number, template.format(displayed))
    assert extract_number(value) == number
    if scale == 1:
        assert re.sub(r"\d[\d.]*", "{}", str(value)) == template


@pytest.mark.parametrize(
    ("number", "text", "expected"),
    [
        (46090, "09/03/2026", "2026-03-09"),
        (46090, "9-Mar", "2026-03-09"),
        (46090, "2026年3月9日", "2026-03-09"),
        (120, "29-Apr", 120),
        (0.4375, "10:30", "10:30:00"),
        (0.425, "43 %", "42.5%"),
        (0, "#DIV/0!", "#DIV/0!"),
        (0, "Err:502", "Err:502"),
        (7, "A1-007", "A1-007"),
        (0.5, ",50", 0.5),
    ],
)
def test_displayed_text(number, text, expected):
    assert apply_displayed_text(float(number), text) == expected
