"""Decoding the bytes of a text format."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from crc_core.intake.readers.errors import FORMAT_ADVICE
from crc_core.notes import InputError, Question

_DETECTED_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252"]
ENCODING_CHOICES = ("utf-8", "utf-16", "cp1252", "gb18030", "big5", "cp1250", "cp1251", "shift_jis", "euc_kr")
# Files that declare these encodings are written in their supersets.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252", "big5": "cp950"}
_DECLARATION = re.compile(rb"""<(?:\?xml[^>]*\bencoding|meta[^>]*\bcharset)\s*=\s*["']?([\w-]+)""", re.I)
_NON_ASCII_FIELD = re.compile(rb"(?<![^\r\n\t,;])[^\r\n\t,;\x80-\xff]*+[\x80-\xff][^\r\n\t,;]*")
_SCAN_BYTES = 4096
SAMPLE_BYTES = 200_000


def detect_encoding(content: bytes) -> str | None:
    """The encoding that markup declares, or else the detected one. None if `content` is binary.

    >>> detect_encoding(b"a,b"), detect_encoding("FIT (µg/g)".encode("cp1252")), detect_encoding(bytes(9))
    ('utf-8', 'cp1252', None)
    """
    head = content[:SAMPLE_BYTES].lstrip()
    declaration = _DECLARATION.search(head) if head.startswith(b"<") else None
    if declaration and (declared := resolve_charset(declaration[1].decode())):
        return declared
    import chardet

    sample = _sample_content(content)
    encoding = chardet.detect(sample, include_encodings=_DETECTED_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if encoding == "ascii" else encoding


def _sample_content(content: bytes) -> bytes:
    """The distinct non-ASCII fields of `content`, from anywhere in it.

    Among mostly ASCII text, a few Chinese words would be detected as Windows-1252.
    """
    if b"\0" in content[:SAMPLE_BYTES]:
        # UTF-16 and binary data cannot be split at ASCII bytes.
        return content[: 2 * SAMPLE_BYTES]
    stream = io.BytesIO(content)
    blocks: Iterator[bytes] = iter(lambda: stream.read(_SCAN_BYTES) + stream.readline(), b"")
    text = b"".join(islice((block for block in blocks if not block.isascii()), SAMPLE_BYTES // _SCAN_BYTES))
    return b"\n".join(dict.fromkeys(_NON_ASCII_FIELD.findall(text)))


def resolve_charset(charset: str) -> str | None:
    """The codec for a declared `charset`. None if it is unknown, or says nothing about non-ASCII bytes.

    A declaration that was legible as ASCII cannot be in UTF-16, whatever it states.
    """
    try:
        name = codecs.lookup(charset).name
    except LookupError, ValueError:
        return None
    return None if name.startswith(("ascii", "utf-16", "utf-32")) else _SUPERSETS.get(name, name)


def choose_encoding(content: bytes, encoding: str | None) -> str:
    """`encoding` if it is given, or else that of `content`."""
    if chosen := encoding or detect_encoding(content):
        return chosen
    raise InputError(f"The file is no spreadsheet. {FORMAT_ADVICE}")


@contextmanager
def translate_decoding_errors(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise make_encoding_question(encoding) from None


def make_encoding_question(encoding: str) -> Question:
    choices = [choice for choice in ENCODING_CHOICES if choice != encoding]
    text = f'The file cannot be read as "{encoding}". Name another encoding.'
    return Question(text, "encoding", "--encoding NAME", choices)


def open_text(content: bytes, encoding: str) -> io.TextIOWrapper[io.BytesIO]:
    """A stream of the decoded text, in which every line end is a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError, ValueError:
        raise make_encoding_question(encoding) from None


def decode_text(content: bytes, encoding: str, max_length: int = -1) -> str:
    with open_text(content, encoding) as stream, translate_decoding_errors(encoding):
        return stream.read(max_length).removeprefix("\ufeff")
