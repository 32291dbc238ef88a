import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from crc_core.intake.readers.grid import Cells

TEXTS = ["a", "7", " a ", "", "007"]


@given(st.lists(st.tuples(st.integers(0, len(TEXTS)), st.sampled_from([np.nan, 7.0, 0.5, -1.0]))))
def test_factorize_agrees_with_to_strings(pairs):
    codes, numbers = np.array([code for code, _ in pairs], int), np.array([number for _, number in pairs])
    cells = Cells.of(TEXTS, codes, numbers)
    texts, indices = cells.factorize()
    assert texts == list(dict.fromkeys(cells.to_strings()))
    assert [texts[index] for index in indices] == cells.to_strings()
