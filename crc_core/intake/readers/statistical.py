"""Data sets of SPSS (.sav, .zsav), Stata (.dta) and SAS (.xpt, .sas7bdat), read with pyreadstat."""

import io
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np

from crc_core.intake.readers.builder import SheetBuilder
from crc_core.intake.readers.decoding import make_encoding_question
from crc_core.intake.readers.errors import translate_library_errors
from crc_core.intake.readers.grid import CellValue, Sheet, check_size, check_width
from crc_core.intake.readers.number_formats import apply_number_format, format_datetime
from crc_core.notes import InputError

# The signature of each format, by the name of its function in pyreadstat.
_SIGNATURES = {
    "read_sav": re.compile(rb"\$FL[23]@\(#\)"),
    # Before Stata 13: the release, the byte order, the file type and a zero.
    "read_dta": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00"),
    "read_xport": re.compile(rb"HEADER RECORD\*{7}LIB"),
    "read_sas7bdat": re.compile(rb"\x00{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf"),
}
# The formats that pad with zeros: N3 in SPSS, Z3 in SAS and %03.0f in Stata.
_PADDED_FORMAT = re.compile(r"[NZ](\d\d?)(?:\.0?)?|%0(\d\d?)\.0f")
_XPORT_RECORD_BYTES = 80
_DAMAGED_MESSAGE = "The data set is damaged or was not copied whole. Export it again, or save it as .csv."


def find_read_function(content: bytes) -> str | None:
    """The name of the pyreadstat function that reads `content`, or None if it is in no such format."""
    return next((name for name, signature in _SIGNATURES.items() if signature.match(content)), None)


def read_data_set(content: bytes, function_name: str, encoding: str | None) -> Sheet:
    """A sheet with a row of variable names, a row of variable labels if there are any, then the cases.

    Value labels replace their codes, and user-defined missing values are empty.
    """
    # The format stores no case count, so pyreadstat would read a truncated file without an error.
    if function_name == "read_xport" and len(content) % _XPORT_RECORD_BYTES:
        raise InputError(_DAMAGED_MESSAGE)
    _, metadata = _call_pyreadstat(content, function_name, encoding, metadataonly=True)
    check_width(metadata.number_columns)
    check_size((metadata.number_rows or 0) * metadata.number_columns)
    columns, metadata = _call_pyreadstat(content, function_name, encoding)
    if None in columns:
        raise InputError(_DAMAGED_MESSAGE)
    labels = {name: metadata.column_names_to_labels.get(name) or name for name in columns}
    has_labels = any(label.casefold() != name.casefold() for name, label in labels.items())
    builder = SheetBuilder()
    for column, (name, values) in enumerate(columns.items(), 1):
        headers = [name, labels[name]] if has_labels else [name]
        for row, value in enumerate([*headers, *_convert_column(values, name, metadata)], 1):
            builder.add_cell(row, column, value)
    return builder.build()


def _call_pyreadstat(
    content: bytes, function_name: str, encoding: str | None, metadataonly: bool = False
) -> tuple[Mapping[str, list[Any]], Any]:
    import pyreadstat

    read = getattr(pyreadstat, function_name)
    with translate_library_errors(_DAMAGED_MESSAGE):
        try:
            return read(
                io.BytesIO(content), metadataonly=metadataonly, encoding=encoding, output_format="dict"
            )
        except (UnicodeError, pyreadstat.ReadstatError) as error:
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                raise make_encoding_question(encoding or "utf-8") from None
            raise InputError(_DAMAGED_MESSAGE) from None


def _convert_column(values: list[Any], name: str, metadata: Any) -> list[CellValue]:
    value_labels = metadata.variable_value_labels.get(name, {})
    is_float32 = metadata.readstat_variable_types[name] == "float"
    padding = _PADDED_FORMAT.fullmatch(metadata.original_variable_types.get(name) or "")
    number_format = "0" * int(padding[1] or padding[2]) if padding else ""
    converted = {
        value: value_labels.get(value) or _convert_value(value, is_float32, number_format)
        for value in set(values)
    }
    return [converted[value] for value in values]


def _convert_value(value: Any, is_float32: bool, number_format: str) -> CellValue:
    if value is None or value != value:
        return ""
    if isinstance(value, int | float):
        # The shortest decimal form of a 32-bit float is the number that was entered: 9.6, not 9.600000381.
        number = float(str(np.float32(value)) if is_float32 else value)
        return apply_number_format(number, number_format) if number_format else number
    return format_datetime(value) if isinstance(value, datetime) else str(value)
