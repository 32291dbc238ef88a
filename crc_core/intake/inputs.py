"""The files that `read_cohort` is given, each opened and arranged as one or more tables."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from crc_core.intake.columns.corrections import to_string_list
from crc_core.intake.columns.dates import ORDERS
from crc_core.intake.columns.void_cells import NO_CODES
from crc_core.intake.normalization import make_name_key
from crc_core.intake.readers.files import OpenFile, open_file
from crc_core.intake.table.fields import Table
from crc_core.intake.table.sources import arrange_fields, find_tables
from crc_core.notes import InputError, Progress, Question

type Source = str | os.PathLike[str] | bytes | pd.DataFrame | OpenFile
_FILE_OPTIONS = ("encoding", "decimal", "date_order", "missing_codes")


@dataclass(frozen=True, eq=False)
class InputFile:
    """One of several files, with the arguments of `read_cohort` that apply to it alone.

    Parameters
    ----------
    source
        A path, bytes or a DataFrame.
    name
        The file's name in messages, and in corrections written as ``"name: header"``. By default, the last
        part of its path.
    sheet, encoding, decimal, date_order, missing_codes
        As in `read_cohort`, whose own arguments apply where these are None.
    """

    source: Source
    name: str = ""
    sheet: str | Sequence[str] | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing_codes: str | float | Sequence[float] | None = None

    def parse_missing_codes(self) -> list[float] | None:
        """None if the user has not said whether there are any."""
        if self.missing_codes is None:
            return None
        texts = ",".join(to_string_list(self.missing_codes)).split(",")
        try:
            return [float(text) for text in texts if text.strip().lower() not in ("", NO_CODES)]
        except ValueError:
            raise InputError(
                f'The missing codes must be numbers, as in 999,-9, or "{NO_CODES}", not '
                f'"{self.missing_codes}".'
            ) from None


def load_tables(
    sources: Source | InputFile | Sequence[Source | InputFile],
    defaults: InputFile,
    on_progress: Progress | None,
) -> list[tuple[Table, InputFile]]:
    """Each table with its file's options. Those that a file lacks are taken from `defaults`."""
    files = _name_files(sources if isinstance(sources, list | tuple) else [sources], defaults)
    opened, tables = [], []
    for file in files:
        with _name_file_in_errors(file, len(files) > 1):
            opened.append(_open_source(file, on_progress))
    for file, content, sheets in zip(
        files, opened, _assign_sheets(files, opened, defaults.sheet), strict=True
    ):
        with _name_file_in_errors(file, len(files) > 1):
            found = find_tables(content, sheets)
        for sheet, table in found.items():
            name = f"{file.name} [{sheet}]".strip() if len(found) > 1 else file.name
            tables.append((table, name, file))
    return [
        (arrange_fields(table, name, name if len(tables) > 1 else ""), file) for table, name, file in tables
    ]


def _name_files(sources: Sequence[Source | InputFile], defaults: InputFile) -> list[InputFile]:
    if not sources:
        raise InputError("No file was given. Name at least one.")
    files, counts = [], Counter[str]()
    for number, source in enumerate(sources, 1):
        file = source if isinstance(source, InputFile) else InputFile(source)
        name = file.name
        if not name and len(sources) > 1:
            name = Path(file.source).name if isinstance(file.source, str | os.PathLike) else f"file {number}"
        counts[name] += 1
        options = {key: getattr(defaults, key) for key in _FILE_OPTIONS if getattr(file, key) is None}
        file = replace(file, name=name if counts[name] == 1 else f"{name} ({counts[name]})", **options)
        if file.date_order not in (None, *ORDERS):
            raise InputError(
                f'The order of dates must be "day-first" or "month-first", not "{file.date_order}".'
            )
        files.append(file)
    return files


def _open_source(file: InputFile, on_progress: Progress | None) -> OpenFile | pd.DataFrame:
    if isinstance(file.source, OpenFile | pd.DataFrame):
        return file.source
    return open_file(file.source, file.encoding, on_progress)


def _assign_sheets(
    files: list[InputFile], opened: list[OpenFile | pd.DataFrame], shared: str | Sequence[str] | None
) -> list[list[str]]:
    """A sheet named for all files is read from those that have it. If none has, each workbook says so."""
    own_keys = [set(map(make_name_key, c.sheet_names)) if isinstance(c, OpenFile) else set() for c in opened]
    names = to_string_list(shared)
    absent = [name for name in names if not any(make_name_key(name) in keys for keys in own_keys)]
    return [
        to_string_list(file.sheet) or absent + [name for name in names if make_name_key(name) in keys]
        for file, keys in zip(files, own_keys, strict=True)
    ]


@contextmanager
def _name_file_in_errors(file: InputFile, is_one_of_several: bool) -> Iterator[None]:
    prefix = f"{file.name}: " if is_one_of_several else ""
    try:
        yield
    except Question as asked:
        raise Question(
            prefix + asked.text, asked.argument, asked.option, asked.choices, asked.key, file.name
        ) from None
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
