"""The reference ranges that a sheet gives for a column."""

import numpy as np
import pandas as pd

from crc_core.intake.cell_parsing import parse_range
from crc_core.intake.headers import Heading
from crc_core.intake.table.fields import Field, factorize_rows
from crc_core.vocabulary import ENTRIES, Variable


def read_ranges(field: Field, heading: Heading, variable: Variable, factors: np.ndarray) -> np.ndarray | None:
    """For each cell, the low and high limit for men and then for women, multiplied by `factors`."""
    reference = field.reference
    if isinstance(reference, str):
        if not (reference or heading.reference):
            return None
        texts, indices = [reference or heading.reference], np.zeros(len(field.cells), int)
    else:
        texts, indices = reference.factorize()
    parsed = [np.ravel(parse_range(text) or [np.nan] * 4) for text in texts]
    # Each pair of a range and a factor is converted once.
    factor_indices, distinct_factors = pd.factorize(
        np.broadcast_to(factors, len(indices)), use_na_sentinel=False
    )
    pairs, first_rows = factorize_rows(indices, factor_indices)
    ranges = np.array(parsed)[indices[first_rows]] * distinct_factors[factor_indices[first_rows], None]
    ranges = np.round(ranges, 10).reshape(-1, 2, 2)
    lowest, highest = variable.plausible or (-np.inf, np.inf)
    # A range that no living patient could be in was given in some other unit than its column.
    is_invalid = (ranges[..., 0] > highest) | (ranges[..., 1] < lowest)
    if variable.name in ENTRIES and ENTRIES[variable.name].low_is_worse:
        # "<130" beside haemoglobin marks the abnormal values, and would pass any anaemia as normal.
        is_invalid |= ranges[..., 0] <= lowest
    ranges[is_invalid] = np.nan
    return None if np.isnan(ranges).all() else ranges.reshape(-1, 4).take(pairs, axis=0)
