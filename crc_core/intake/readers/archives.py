"""Opening zip and gzip containers, with guards against decompression bombs."""

import gzip
import io
from zipfile import ZipFile

from crc_core.intake.readers.errors import EXPANSION_MESSAGE, translate_library_errors
from crc_core.intake.readers.grid import MAX_BYTES
from crc_core.notes import InputError

_MAX_EXPANSION_RATIO = 100
_EXPANSION_ALLOWANCE_BYTES = 8 * 2**20
_MAX_MEMBER_BYTES = 10 * MAX_BYTES


def decompress_gzip(content: bytes, max_bytes: int) -> bytes:
    """The decompressed content, truncated after `max_bytes + 1` bytes."""
    expansion_limit = _get_expansion_limit(len(content))
    with translate_library_errors():
        decompressed = gzip.GzipFile(fileobj=io.BytesIO(content)).read(min(max_bytes, expansion_limit) + 1)
    if len(decompressed) > expansion_limit:
        raise InputError(EXPANSION_MESSAGE)
    return decompressed


def open_zip(content: bytes) -> ZipFile:
    with translate_library_errors():
        archive = ZipFile(io.BytesIO(content))
    members = archive.infolist()
    total_limit = _MAX_EXPANSION_RATIO * len(content) + _EXPANSION_ALLOWANCE_BYTES
    if sum(member.file_size for member in members) > total_limit or any(
        member.file_size > min(_MAX_MEMBER_BYTES, _get_expansion_limit(member.compress_size))
        for member in members
    ):
        raise InputError(EXPANSION_MESSAGE)
    return archive


def read_member(archive: ZipFile, name: str) -> bytes:
    """The content of the member `name`, or no bytes if there is none."""
    with translate_library_errors():
        return archive.read(name) if name in archive.namelist() else b""


def _get_expansion_limit(compressed_size: int) -> int:
    return max(_EXPANSION_ALLOWANCE_BYTES, _MAX_EXPANSION_RATIO * compressed_size)
