"""A layer as it was given, and as it is joined to the sheet."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from crc_core.vocabulary import Variable


@dataclass(frozen=True, eq=False)
class Uploaded:
    """A source that has no path, with the name of its file for reports."""

    name: str
    content: Any = field(repr=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Layer:
    """`values` has a row for each row of the sheet. Each of `notes` is a text, and whether it warns.

    `consumed` are the headers of the sheet's columns that it was made from.
    """

    variables: list[Variable]
    values: pd.DataFrame
    notes: list[tuple[str, bool]]
    consumed: tuple[str, ...] = ()
