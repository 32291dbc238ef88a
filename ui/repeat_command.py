"""A dataset's files and answers as the arguments of `crc compare`, for the study report."""

from typing import Any

import crc_core as crc
from crc_core.notes import InputError
from ui.dataset import Dataset
from ui.source import Source


def build_cli_arguments(source: Source) -> dict[str, Any]:
    """On the command line a single file has no name, and a table has its sheet's only if several are joined.

    An option there applies to every file, so one on which the files differ is omitted.
    """
    tables, names = source.list_tables(), {}
    for table in tables:
        file_name = table.upload.name if len(source.uploads) > 1 else ""
        is_joined = len(source.list_sheets(table.upload)) > 1
        names[table.name] = f"{file_name} [{table.sheet}]".strip() if is_joined else file_name
    arguments = source.build_arguments(names)
    if sheets := list(dict.fromkeys(table.sheet for table in tables if table.sheet)):
        arguments["sheet"] = sheets
    options = [source.build_table_options(table) | {"encoding": table.upload.encoding} for table in tables]
    for argument in options[0]:
        if len(values := {own[argument] for own in options} - {None}) == 1:
            arguments[argument] = values.pop()
    return arguments


def is_repeatable(dataset: Dataset) -> bool:
    """Whether those arguments give the same cohort, although each applies to every file and sheet."""
    source = dataset.source
    tables = source.list_tables()
    has_file_options = any(
        table.sheet or table.upload.encoding or any(source.build_table_options(table).values())
        for table in tables
    )
    if len(tables) == 1 or not has_file_options:
        return True
    arguments = build_cli_arguments(source)
    encoding = arguments.pop("encoding", None)
    uploads = [
        upload.with_encoding(encoding) if upload.has_encoding and upload.encoding != encoding else upload
        for upload in source.uploads
    ]
    try:
        files = [crc.InputFile(upload.open(), upload.name if len(uploads) > 1 else "") for upload in uploads]
        repeated = crc.read_cohort(files, **arguments)
    except InputError:
        return False
    # A doubtful id is labelled with its table's name, which differs on the command line.
    return repeated.table().iloc[:, 1:].equals(dataset.cohort.table().iloc[:, 1:])
