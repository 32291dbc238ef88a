"""Splitting delimited text into fields, with pyarrow's CSV parser.

That parser requires the same field count in every record, and is slow on thousands of columns.
`split_columns` gives it the plain rectangles that make up most of a large file. Exports also have title lines
and ragged rows, which `split_records` gives it as a single column: each separator becomes a line end, and
each line end becomes a line that holds a marker. The substitution is reversed in quoted fields.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from crc_core.intake.readers.grid import to_mask

_MARKER = b"\xff"  # This byte does not occur in UTF-8.
_RECORD_END = b"\n" + _MARKER + b"\n"
_SPACES_BEFORE_QUOTE = re.compile(rb'\n +(?="(?!")|""\n)')
_PARSE_OPTIONS = pyarrow.csv.ParseOptions(delimiter="\x1f", newlines_in_values=True, ignore_empty_lines=False)
_QUOTED_TEXT = re.compile(r'"[^"]*"')
_SEVERAL_VALUES = re.compile(r"[\t;|，]|,.*,|(?<!\d),\S")
_SAMPLE_LINE_LENGTH = 2000
_MAX_PLAIN_WIDTH = 200
_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.binary())


@dataclass(frozen=True, eq=False)
class Records:
    """Records in row-major order. Each takes `width + 1` entries of `indices`: its fields, then an empty one.

    From `split_columns`, `indices` is instead a matrix with a row for each record.

    `indices` point into `texts`, whose first entry is empty. `remainder` is the text of a last record whose
    quotation mark is still open; that record is not included.
    """

    texts: pa.Array
    indices: np.ndarray
    widths: np.ndarray
    remainder: str

    def count_per_field(self, pattern: str) -> np.ndarray:
        """The number of matches of the regular expression `pattern` in each entry of `indices`."""
        return pc.count_substring_regex(self.texts, pattern).to_numpy()[self.indices]

    @property
    def starts(self) -> np.ndarray:
        """The offset of each record in `indices`."""
        return np.cumsum(self.widths + 1) - self.widths - 1


def split_records(text: str, separator: str, deduplicate: bool = True) -> Records:
    """Tokenize `text`, in which every line ends with a line feed alone.

    With `deduplicate`, equal fields share an entry of `texts`, which pays unless nearly all fields differ.

    >>> records = split_records('title\\na, "b,c"\\n"open\\n', ",")
    >>> records.texts.take(records.indices).to_pylist(), records.widths.tolist(), records.remainder
    (['title', '', 'a', 'b,c', ''], [1, 2], '"open\\n')
    """
    separator_bytes = separator.encode()
    # The leading marker gives every marker the index 0.
    column = _MARKER + b"\n" + _convert_to_column(text, separator_bytes)
    read_options = pyarrow.csv.ReadOptions(column_names=["field"], use_threads=False, block_size=len(column))
    field_type = _DICTIONARY_TYPE if deduplicate else pa.binary()
    convert_options = pyarrow.csv.ConvertOptions(column_types={"field": field_type})
    table = pyarrow.csv.read_csv(pa.BufferReader(column), read_options, _PARSE_OPTIONS, convert_options)
    fields = table["field"].chunk(0)
    if deduplicate:
        texts, indices = fields.dictionary, fields.indices.to_numpy()[1:]
    else:
        texts, indices = fields, (np.arange(len(fields)) * to_mask(pc.not_equal(fields, _MARKER)))[1:]
    ends = np.flatnonzero(indices == 0)
    end = ends[-1] + 1 if len(ends) else 0
    remainder = ""
    if end < len(indices):
        line_count = sum(field.count(_RECORD_END) for field in texts.take(indices[end:]).to_pylist())
        remainder = "\n".join(text.rsplit("\n", line_count + 1)[-line_count - 1 :])
    if '"' in text:
        texts = _restore_quoted_fields(texts, separator_bytes)
    texts = pc.if_else(pc.equal(texts, _MARKER), b"", texts).cast(pa.large_string())
    return Records(texts, indices[:end], np.diff(ends, prepend=-1) - 1, remainder)


def split_columns(text: str, separator: str) -> tuple[pa.Array, np.ndarray] | None:
    """Texts, and a matrix of indices into them. None unless each line is one record of the same few fields.

    >>> texts, matrix = split_columns('a,"b,c"\\na,\\n', ",")
    >>> texts.to_pylist(), matrix.tolist(), split_columns("title\\na,b\\n", ",")
    (['', 'a', 'b,c', ''], [[1, 2], [1, 3]], None)
    """
    width = mask_quoted_text(text[: text.find("\n")]).count(separator) + 1
    is_plain = separator.isascii() and "\x1f" not in text and not ('"' in text and ' "' in text)
    if not is_plain or not 1 < width <= _MAX_PLAIN_WIDTH:
        return None
    content, names = text.encode(errors="replace"), list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content)),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _DICTIONARY_TYPE)),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) for column in table.columns]
    texts = pa.concat_arrays([pa.array([b""]), *(column.dictionary for column in columns)])
    if pc.any(pc.match_substring(texts, "\n")).as_py():
        return None
    matrix, offset = np.empty((len(table), width), np.int32, order="F"), 1
    for index, column in enumerate(columns):
        np.add(column.indices.to_numpy(), offset, out=matrix[:, index])
        offset += len(column.dictionary)
    return texts.cast(pa.large_string()), matrix


def _convert_to_column(text: str, separator: bytes) -> bytes:
    # The parser's own delimiter, the control character U+001F, must not occur.
    column = text.replace("\x1f", " ").encode(errors="replace").replace(b"\n", _RECORD_END)
    if len(separator) == 1:
        column = column.translate(bytes.maketrans(separator, b"\n"))
    else:
        column = column.replace(separator, b"\n")
    return _SPACES_BEFORE_QUOTE.sub(b"\n", b"\n" + column)[1:] if '"' in text and ' "' in text else column


def _restore_quoted_fields(texts: pa.Array, separator: bytes) -> pa.Array:
    """The text has no carriage returns, so one holds the position of each line end meanwhile."""
    for old, new in ((_RECORD_END, b"\r"), (b"\n", separator), (b"\r", b"\n")):
        texts = pc.replace_substring(texts, old, new)
    return texts


def detect_separator(lines: Sequence[str], candidates: str) -> str:
    """The candidate that splits `lines` into the most single values, so a decimal comma is not chosen.

    >>> detect_separator(["a;b", "1,5;2,5"], ",;")
    ';'
    """
    return max(candidates, key=lambda separator: count_single_values(lines, separator))


def count_single_values(lines: Sequence[str], separator: str) -> int:
    rows = (mask_quoted_text(line[:_SAMPLE_LINE_LENGTH]).split(separator) for line in lines)
    return sum(not _SEVERAL_VALUES.search(field) for row in rows if len(row) > 1 for field in row)


def mask_quoted_text(line: str) -> str:
    """`line` with each quoted text replaced by one letter, for counting the separators outside quotes."""
    return _QUOTED_TEXT.sub("x", line)
