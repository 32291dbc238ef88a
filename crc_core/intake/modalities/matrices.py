"""A large table of numbers, read a block at a time. Which axis holds the patients is decided later."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.readers.decoding import SAMPLE_BYTES, detect_encoding
from crc_core.intake.readers.files import GZIP_SIGNATURE, OLE_SIGNATURE, ZIP_SIGNATURE, open_file
from crc_core.intake.readers.grid import to_mask
from crc_core.intake.readers.tokenizer import detect_separator, mask_quoted_text, split_records
from crc_core.notes import InputError

MAX_VALUES = 250_000_000
MAX_LINES = 1_000_000
_MAX_LINE_LENGTH = 32 * 2**20
_MAX_TEXT_LENGTH = 24 * MAX_VALUES
_BLOCK_LENGTH = 4 * 2**20
_HEAD_LINE_COUNT = 200
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_MISSING_VALUES = pa.array(
    ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "null", "NULL", "None", "#N/A", "-", "--", ".", "?"],
    pa.large_string(),
)
_NO_TABLE_MESSAGE = "The file is no table. Give a text table (it may be gzipped) or a workbook."

type _Line = tuple[int, str]
"""A line's number and text."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """`values` has a row for each of `labels` and a column for each of `headers`.

    `measures` is the line of text under the headers, in files that give several columns for each sample.
    `unreadable` counts the cells that held neither a number nor a missing-value marker.
    """

    headers: list[str] = field(repr=False)
    labels: list[str] = field(repr=False)
    values: np.ndarray = field(repr=False)
    measures: list[str] | None = field(repr=False)
    unreadable: int


def read_matrix(source: str | os.PathLike[str] | bytes | pd.DataFrame) -> Matrix:
    """Text with tabs, commas, semicolons or spaces, gzipped or not; a workbook; or a DataFrame.

    >>> matrix = read_matrix(b"# synthetic\\ngene,kind,A,B\\nTP53,coding,1.5,NA\\nKRAS,coding,2,3\\n")
    >>> matrix.headers, matrix.labels, matrix.values.tolist()
    (['A', 'B'], ['TP53', 'KRAS'], [[1.5, nan], [2.0, 3.0]])
    """
    if isinstance(source, pd.DataFrame):
        source = source.to_csv(sep="\t", index=not isinstance(source.index, pd.RangeIndex)).encode()
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            return _parse_lines(_read_lines(file))
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise InputError("The compressed file is damaged or was not copied whole. Fetch it again.") from None
    except OSError as error:
        raise InputError(f'"{error.filename}" cannot be opened: {error.strerror}.') from None
    except MemoryError:
        raise InputError("This computer has too little memory for the file. Keep fewer features.") from None


def _read_lines(file: IO[bytes]) -> Iterator[_Line]:
    """The non-empty lines. A workbook's rows are joined with tabs."""
    signature = file.read(4)
    file.seek(0)
    if signature in (ZIP_SIGNATURE, OLE_SIGNATURE):
        sheet = min(open_file(file.read()).sheets, key=lambda sheet: sheet.hidden)
        for index, row in enumerate(sheet.rows):
            cells = sheet.cells[index, :]
            texts = cells.to_strings()
            for column in np.flatnonzero(cells.is_text):
                texts[column] = '"' + " ".join(texts[column].split()).replace('"', '""') + '"'
            if sheet.struck is not None:
                # A struck-out measurement is missing.
                for column in np.flatnonzero(sheet.struck[index] & ~cells.is_text):
                    texts[column] = ""
            yield row, "\t".join(texts)
        return
    stream = gzip.GzipFile(fileobj=file) if signature.startswith(GZIP_SIGNATURE) else file
    encoding = detect_encoding(stream.read(SAMPLE_BYTES) + stream.readline(_MAX_LINE_LENGTH))
    if encoding is None:
        raise InputError(_NO_TABLE_MESSAGE)
    stream.seek(0)
    length = 0
    with io.TextIOWrapper(stream, encoding, errors="replace") as text:
        for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_LENGTH), ""), start=1):
            length += len(line)
            _check_limits(number <= MAX_LINES and len(line) < _MAX_LINE_LENGTH and length <= _MAX_TEXT_LENGTH)
            if line.strip("\t,; \n"):
                yield number, line.rstrip("\n")


def _check_limits(is_within_limits: bool) -> None:
    if not is_within_limits:
        raise InputError(
            f"A layer may have {MAX_VALUES:,} values, and {MAX_LINES:,} lines or columns. This file has "
            "more. Keep fewer features, such as those that vary most."
        )


def _is_comment(line: str) -> bool:
    return line.lstrip('"').startswith(("#", "!"))


def _parse_lines(lines: Iterator[_Line]) -> Matrix:
    separator, headers, body = _parse_header(lines)
    width = len(headers)
    _check_limits(width <= MAX_LINES)
    blocks, labels, measures, unreadable_count = [], [], None, 0
    is_data: np.ndarray | None = None
    for block in _group_lines(body):
        texts, indices = _split_block(block, separator, width)
        if is_data is None:
            is_text = _parse_numbers(texts, separator)[1][indices]
            is_data = is_text.mean(axis=0) <= 0.5
            is_data[0] = False
            if not is_data.any():
                raise InputError("The file has no columns of numbers. A layer is a table of measurements.")
            if is_text[0, is_data].mean() > 0.5:
                measures = texts.take(indices[0, is_data]).to_pylist()
        numbers, is_text = _parse_numbers(texts.take(indices[:, is_data].ravel()), separator)
        numbers, is_text = numbers.reshape(len(block), -1), is_text.reshape(len(block), -1)
        is_measured = is_text.mean(axis=1) <= 0.5
        blocks.append(numbers[is_measured])
        unreadable_count += int(is_text[is_measured].sum())
        names, alternatives = (texts.take(indices[is_measured, column]).to_pylist() for column in (0, 1))
        # cBioPortal leaves some symbols empty, and has the gene's number in the next column.
        has_alternative = not is_data[1] or "entrez" in headers[1].lower()
        labels += [
            alternative if has_alternative and name in ("", "NA", "?") else name
            for name, alternative in zip(names, alternatives, strict=True)
        ]
        _check_limits(len(labels) * int(is_data.sum()) <= MAX_VALUES)
    if is_data is None or not labels:
        raise InputError("The file has no lines of numbers. A layer is a table of measurements.")
    data_headers = [header for header, is_kept in zip(headers, is_data, strict=True) if is_kept]
    return Matrix(data_headers, labels, np.concatenate(blocks), measures, unreadable_count)


def _parse_header(lines: Iterator[_Line]) -> tuple[str, list[str], Iterator[_Line]]:
    """The separator, the headers, and the lines below them. Titles and comments above are skipped."""
    head = list(islice(lines, _HEAD_LINE_COUNT))
    sample = [line for _, line in head if not _is_comment(line)]
    typical_line = mask_quoted_text(sample[len(sample) // 2]) if sample else ""
    candidates = "".join(separator for separator in "\t;," if separator in typical_line)
    separator = detect_separator(sample, candidates or " ")
    if separator not in typical_line:
        raise InputError(_NO_TABLE_MESSAGE)

    def split_line(index: int) -> list[str]:
        records = split_records(head[index][1] + "\n", separator)
        return [text.strip() for text in records.texts.take(records.indices[:-1]).to_pylist()]

    width = typical_line.count(separator) + 1
    header_indices = (
        index
        for index, (_, line) in enumerate(head)
        if not _is_comment(line) and len(fields := split_line(index)) >= width - 1 and any(fields[1:])
    )
    if (index := next(header_indices, None)) is None:
        raise InputError(_NO_TABLE_MESSAGE)
    # The header line may itself start with a comment sign.
    if index and len(split_line(index - 1)) == width and _is_mostly_numeric(split_line(index)[1:]):
        index -= 1
    headers = split_line(index)
    # R writes no header above the row names.
    headers = [""] * (width - len(headers)) + headers
    return separator, headers, (line for line in chain(head[index + 1 :], lines) if not _is_comment(line[1]))


def _is_mostly_numeric(fields: list[str]) -> bool:
    return 2 * sum(bool(re.match(_NUMBER, text)) or text in ("", "NA") for text in fields) > len(fields)


def _group_lines(lines: Iterator[_Line]) -> Iterator[list[_Line]]:
    block, length = [], 0
    for line in lines:
        block.append(line)
        # Columns are classified on the first block, so annotation lines must be a minority of it.
        if (length := length + len(line[1])) > _BLOCK_LENGTH and len(block) >= 20:
            yield block
            block, length = [], 0
    if block:
        yield block


def _split_block(block: list[_Line], separator: str, width: int) -> tuple[pa.Array, np.ndarray]:
    """The fields, and a matrix of indices into them with a row for each line."""
    records = split_records("".join(line + "\n" for _, line in block), separator, deduplicate=False)
    if len(records.widths) != len(block):
        number = next(number for number, line in block if split_records(line + "\n", separator).remainder)
        raise InputError(f'Line {number:,} opens a quotation mark (") that is not closed. Correct that line.')
    if (records.widths != width).any():
        index = int((records.widths != width).argmax())
        raise InputError(
            f"Line {block[index][0]:,} has {records.widths[index]:,} cells where {width:,} are expected. The "
            "file may not have been copied whole. Fetch it again, or correct that line."
        )
    return pc.ascii_trim_whitespace(records.texts), records.indices.reshape(len(block), -1)[:, :-1]


def _parse_numbers(texts: pa.Array, separator: str) -> tuple[np.ndarray, np.ndarray]:
    """Each text's number or NaN, and the mask of those that are neither a number nor a missing value."""
    is_missing = to_mask(pc.is_in(texts, _MISSING_VALUES))
    is_number = ~is_missing
    try:
        numbers = texts.filter(is_number).cast(pa.float32())
    except pa.ArrowInvalid:
        if separator != "," and _has_decimal_commas(texts):
            texts = pc.replace_substring(texts, ",", ".")
        is_number = to_mask(pc.match_substring_regex(texts, _NUMBER))
        numbers = texts.filter(is_number).cast(pa.float32())
    values = np.full(len(texts), np.nan, np.float32)
    values[is_number] = numbers.to_numpy()
    values[np.isinf(values)] = np.nan
    return values, ~is_number & ~is_missing


def _has_decimal_commas(texts: pa.Array) -> bool:
    """Whether any number has a comma that cannot be a thousands separator."""
    return bool(
        to_mask(pc.match_substring_regex(texts, r"^-?(0,\d+|\d+,(\d\d?|\d{4,}))([eE][-+]?\d+)?$")).any()
    )
