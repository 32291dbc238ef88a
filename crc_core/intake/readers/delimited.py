"""Delimited text: CSV, TSV and columns aligned with spaces."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crc_core.intake.readers.builder import Block, stack_blocks
from crc_core.intake.readers.decoding import open_text, translate_decoding_errors
from crc_core.intake.readers.grid import Cells, Sheet, check_size, check_width, to_mask
from crc_core.intake.readers.tokenizer import (
    Records,
    count_single_values,
    detect_separator,
    mask_quoted_text,
    split_columns,
    split_records,
)
from crc_core.notes import InputError, Progress

_CHUNK_LENGTH = 2**23
# pyarrow releases the GIL while it parses.
_THREAD_COUNT = min(4, os.process_cpu_count() or 1)
_MAX_OPEN_RECORD_LENGTH = 4 * 2**20
_MAX_LINE_LENGTH = 32 * 2**20
_SAMPLE_LINE_COUNT = 100
_SEPARATORS = "\t;,|，"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
# `format_number` restores the text of such a number, so the text is not stored. 1.250 might mean 1,250.
_BARE_NUMBER = r"^-?((0|[1-9]\d{0,14})(\.(\d?|\d{3,})[1-9])?|0\.\d\d[1-9])$"


class _ParsedChunk(NamedTuple):
    text: str
    records: Records
    values: Cells
    """The cell for each of `records.texts`."""


def read_delimited(content: bytes, encoding: str, on_progress: Progress | None = None) -> Sheet:
    separator, chunks = _resolve_separator(_read_chunks(content, encoding, on_progress))
    blocks, widths, first_row = [], [], 1
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        parsed_chunks = executor.map(partial(_parse_chunk, separator), chunks, buffersize=2 * _THREAD_COUNT)
        for _, records, values in _resolve_open_quotes(parsed_chunks, separator):
            blocks.append(_make_block(first_row, records, values))
            check_width(len(blocks[-1].columns))
            widths.append(records.widths[blocks[-1].rows - first_row])
            first_row += len(records.widths)
    return replace(stack_blocks("", blocks), separator=separator, widths=np.concatenate(widths))


def _read_chunks(content: bytes, encoding: str, on_progress: Progress | None) -> Iterator[str]:
    """The text in chunks of whole lines, each ending with a line feed. This bounds the parser's memory."""
    with open_text(content, encoding) as stream, translate_decoding_errors(encoding):
        while chunk := stream.read(_CHUNK_LENGTH):
            line_end = stream.readline(_MAX_LINE_LENGTH)
            if len(line_end) == _MAX_LINE_LENGTH:
                raise InputError(
                    f"A line has more than {_MAX_LINE_LENGTH:,} characters, which is the limit. "
                    "Put each row of the table on its own line."
                )
            chunk = (chunk + line_end).removeprefix("\ufeff")
            yield chunk if chunk.endswith("\n") else chunk + "\n"
            if on_progress:
                on_progress(stream.buffer.tell(), len(content), "Reading the file")


def _resolve_separator(chunks: Iterator[str]) -> tuple[str, Iterable[str]]:
    """The separator, and the chunks with exactly one separator between adjacent fields."""
    head = next(chunks, "\n")
    if declaration := _SEPARATOR_LINE.match(head):
        # Excel does not show this line, so it gets no row number.
        return declaration[1], chain([head[declaration.end() :]], chunks)
    lines = [line for line in head.split("\n", _SAMPLE_LINE_COUNT)[:-1] if line.strip()]
    all_chunks: Iterable[str] = chain([head], chunks)
    if lines and "  " in lines[0].strip() and not any(separator in lines[0] for separator in _SEPARATORS):
        all_chunks = list(all_chunks)
        aligned = [_replace_spaces(chunk, " {2,}", "\t") for chunk in all_chunks]
        # A missing value would shift the rest of its line, so every line must have the same field count.
        if len({line.count("\t") for chunk in aligned for line in chunk.split("\n") if line}) == 1:
            return "\t", aligned
    separator = detect_separator(lines, _SEPARATORS)
    if len(lines) > 1 and separator not in lines[0] and _is_space_separated(lines, separator):
        return " ", (_replace_spaces(chunk, " +", " ") for chunk in all_chunks)
    return separator, all_chunks


def _replace_spaces(chunk: str, pattern: str, separator: str) -> str:
    return "\n".join(re.sub(pattern, separator, line.strip()) for line in chunk.split("\n"))


def _is_space_separated(lines: list[str], other_separator: str) -> bool:
    widths = {len(mask_quoted_text(line).split()) for line in lines}
    return (
        len(widths) == 1
        and widths != {1}
        and count_single_values(lines, " ") > 2 * count_single_values(lines, other_separator)
    )


def _parse_chunk(separator: str, text: str) -> _ParsedChunk:
    if rectangle := split_columns(text, separator):
        row_count, width = rectangle[1].shape
        records = Records(*rectangle, np.full(row_count, width), "")
    else:
        records = split_records(text, separator)
    return _ParsedChunk(text, records, _convert_fields(records.texts))


def _resolve_open_quotes(chunks: Iterable[_ParsedChunk], separator: str) -> Iterator[_ParsedChunk]:
    """Parse again each chunk that starts inside a quoted field, and refuse a quote that is never closed."""
    first_line, field_count, max_width, remainder = 1, 0, 2, ""
    for chunk in chunks:
        if remainder:
            chunk = _parse_chunk(separator, remainder + chunk.text)
        records = chunk.records
        check_size(field_count := field_count + int(records.widths.sum()))
        if pc.any(pc.match_substring(records.texts, "\n")).as_py() and len(records.widths):
            line_counts = 1 + np.add.reduceat(records.count_per_field("\n"), records.starts)
            index = _find_runaway_quote(records, separator, max_width, has_header=first_line == 1)
            if index is not None:
                raise _make_quote_error(first_line + int(line_counts[:index].sum()))
            first_line += int(line_counts.sum())
        else:
            first_line += len(records.widths)
        if len(remainder := records.remainder) > _MAX_OPEN_RECORD_LENGTH:
            break
        max_width = records.widths.max(initial=max_width)
        yield chunk
    if remainder:
        raise _make_quote_error(first_line)


def _find_runaway_quote(records: Records, separator: str, max_width: int, has_header: bool) -> int | None:
    """The index of the first record in which a multi-line field contains a whole row of the table.

    That is the result of a stray quotation mark that a later one closes, and it would drop patients.
    """
    # A separator before a space and a word is punctuation.
    escaped = rf"\x{{{ord(separator):x}}}"
    separator_counts = records.count_per_field(escaped) - records.count_per_field(escaped + r" \pL")
    separator_counts[records.count_per_field("\n") == 0] = 0
    preceding_widths = np.maximum.accumulate(np.append(max_width, records.widths[:-1]))
    is_runaway = np.maximum.reduceat(separator_counts, records.starts) >= preceding_widths - 1
    is_runaway[0] &= not has_header
    return int(is_runaway.argmax()) if is_runaway.any() else None


def _make_quote_error(line_number: int) -> InputError:
    return InputError(
        f'Line {line_number} opens a quotation mark (") that is not closed, or has a cell that is far '
        "too long. Correct that line."
    )


def _make_block(first_row: int, records: Records, values: Cells) -> Block:
    widths = records.widths
    if records.indices.ndim == 2:
        return Block.from_matrix(first_row, records.indices, values)
    if len(widths) and widths.min() == widths.max():
        return Block.from_matrix(first_row, records.indices.reshape(len(widths), -1)[:, :-1], values)
    rows = np.repeat(np.arange(len(widths)) + first_row, widths + 1)
    columns = np.arange(1, len(rows) + 1) - np.repeat(records.starts, widths + 1)
    return Block.from_coordinates(rows, columns, records.indices, values)


def _convert_fields(fields: pa.Array) -> Cells:
    is_bare = to_mask(pc.match_substring_regex(fields, _BARE_NUMBER))
    numbers = np.full(len(fields), np.nan)
    numbers[is_bare] = fields.filter(is_bare).cast(pa.float64()).to_numpy()
    # Exports write ="007" to stop Excel from dropping the zeros.
    texts = pc.replace_substring_regex(fields.filter(~is_bare), r'^="(.*)"$', r"\1")
    return Cells.of(texts, np.cumsum(~is_bare, dtype=np.int32) * ~is_bare, numbers)
