"""Choosing a file's reader by its content, whatever its name, within the limits on size.

Each reader is imported where it is called, so that only the library of the file's format is loaded.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crc_core.intake.readers.archives import decompress_gzip, open_zip, read_member
from crc_core.intake.readers.decoding import choose_encoding, decode_text
from crc_core.intake.readers.errors import FORMAT_ADVICE, PASSWORD_MESSAGE
from crc_core.intake.readers.grid import MAX_BYTES, MAX_TEXT_BYTES, Sheet, check_size
from crc_core.intake.readers.statistical import find_read_function, read_data_set
from crc_core.notes import InputError, Progress

GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_DOCUMENT_SIGNATURES = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"{\\rtf", b"II*\0", b"MM\0*")
_HEAD_LENGTH = 20_000
_MIME_HEADER = re.compile(rb"(\xef\xbb\xbf)?\s*([\w-]+:.*\n([ \t].*\n)*){0,30}?MIME-Version:", re.IGNORECASE)
_REFUSED_TEXT_FORMATS = {
    "an HL7 message": re.compile(r"(?m)(^|\x0b)(MSH|FHS|BHS)\|\^~"),
    "an analyser's ASTM message": re.compile(r"\A\W*\d?H\|\\\^&"),
    "an EDIFACT message": re.compile(r"\A(UNA:\+|UNB\+)"),
    "XML or JSON": re.compile(r'\A(<\?xml|<\w+\s+xmlns|\[\s*[{\[]|\{\s*")'),
}
_SALUTATION = re.compile(r"(?m)^\s*(Dear \w|尊敬的)")
_MAX_NUMBERS_IN_LETTER = 3


@dataclass(frozen=True, eq=False)
class OpenFile:
    """A file's sheets, parsed but not interpreted. `read_cohort` can read it any number of times."""

    sheets: tuple[Sheet, ...]
    encoding: str = ""
    """The encoding that the text was decoded with; empty for a binary format."""

    @property
    def sheet_names(self) -> list[str]:
        """The names of the non-empty sheets, the hidden ones last. A text file or data set has none."""
        return [sheet.name for sheet in sorted(self.sheets, key=lambda sheet: sheet.hidden) if sheet.name]


def open_file(
    source: str | os.PathLike[str] | bytes, encoding: str | None = None, on_progress: Progress | None = None
) -> OpenFile:
    """Parse a workbook, a text table, or a data set of SPSS, Stata or SAS.

    Parameters
    ----------
    source
        The file's path or content.
    encoding
        The encoding of its text. By default it is the declared one, or is detected among UTF-8, UTF-16,
        GB 18030 and Windows-1252.
    on_progress
        Called at intervals while a large file is read.
    """
    sheets, cell_count = [], 0
    try:
        content = _read_path(Path(source)) if isinstance(source, str | os.PathLike) else bytes(source)
        if content.startswith(GZIP_SIGNATURE):
            content = decompress_gzip(content, MAX_TEXT_BYTES)
        _check_length(len(content), MAX_TEXT_BYTES)
        all_sheets, used_encoding = _read_sheets(content, encoding, on_progress)
        for sheet in all_sheets:
            check_size(cell_count := cell_count + sheet.cells.codes.size)
            if len(sheet.rows):
                sheets.append(sheet)
    except MemoryError:
        raise InputError("This computer has too little memory for the file. Split it into parts.") from None
    if not sheets:
        raise InputError(f"The file is empty: it has no table. {FORMAT_ADVICE}")
    return OpenFile(tuple(sheets), used_encoding)


def _read_path(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        _check_length(size, MAX_TEXT_BYTES)
        with path.open("rb") as file:
            # The size of a pipe is reported as 0.
            return file.read((size or MAX_TEXT_BYTES) + 1)
    except FileNotFoundError:
        raise InputError(f'There is no file "{path}". Check its name and folder.') from None
    except OSError:
        problem = "is a folder" if path.is_dir() else "cannot be read; another program may have it open"
        raise InputError(f'"{path}" {problem}. Choose a spreadsheet that you can open.') from None


def _check_length(length: int, max_bytes: int) -> None:
    if length > max_bytes:
        raise InputError(
            f"The file is larger than the limit of {MAX_BYTES // 2**20} MB, or "
            f"{MAX_TEXT_BYTES // 2**20:,} MB for .csv and .tsv. Split it into parts."
        )


def _read_sheets(
    content: bytes, encoding: str | None, on_progress: Progress | None
) -> tuple[Iterable[Sheet], str]:
    """The sheets, and the encoding that was used."""
    if content.startswith(_DOCUMENT_SIGNATURES):
        raise InputError(f"This is a PDF, a picture or a letter, not a spreadsheet. {FORMAT_ADVICE}")
    function_name = find_read_function(content)
    is_web_archive = _MIME_HEADER.match(content[:_HEAD_LENGTH])
    if not (function_name or is_web_archive or content.startswith((ZIP_SIGNATURE, OLE_SIGNATURE))):
        encoding = choose_encoding(content, encoding)
        return _read_text(content, encoding, on_progress), encoding
    _check_length(len(content), MAX_BYTES)
    if function_name:
        return [read_data_set(content, function_name, encoding)], ""
    if is_web_archive:
        from crc_core.intake.readers.html_tables import read_html
        from crc_core.intake.readers.web_archive import extract_html

        text, encoding = extract_html(content, encoding)
        return read_html(text, on_progress), encoding
    read = _read_zip if content.startswith(ZIP_SIGNATURE) else _read_ole
    return read(content, on_progress), ""


def _read_zip(content: bytes, on_progress: Progress | None) -> Iterator[Sheet]:
    archive = open_zip(content)
    if b"encryption-data" in read_member(archive, "META-INF/manifest.xml"):
        raise InputError(PASSWORD_MESSAGE)
    if b"spreadsheet" in read_member(archive, "mimetype"):
        from crc_core.intake.readers.ods import read_ods

        return read_ods(archive, on_progress)
    if re.search(
        rb"(spreadsheetml|ms-excel)\.[\w.]+\.main\+xml", read_member(archive, "[Content_Types].xml")
    ):
        from crc_core.intake.readers.xlsx import read_xlsx

        return read_xlsx(content, on_progress)
    raise InputError(f"This is a zip archive or a kind of document that cannot be read. {FORMAT_ADVICE}")


def _read_ole(content: bytes, on_progress: Progress | None) -> Iterator[Sheet]:
    def has_stream(name: str) -> bool:
        return name.encode("utf-16-le") in content

    if has_stream("EncryptedPackage"):
        raise InputError(PASSWORD_MESSAGE)
    if has_stream("WordDocument") and not has_stream("Workbook"):
        raise InputError(f"This is a Word document, not a spreadsheet. {FORMAT_ADVICE}")
    from crc_core.intake.readers.xls import read_xls

    return read_xls(content, on_progress)


def _read_text(content: bytes, encoding: str, on_progress: Progress | None) -> Iterable[Sheet]:
    head = decode_text(content, encoding, _HEAD_LENGTH).lstrip()
    if head.startswith("<") and re.search(r"<(\w+:)?Workbook\b", head):
        from crc_core.intake.readers.excel_xml import read_excel_xml

        _check_length(len(content), MAX_BYTES)
        return read_excel_xml(decode_text(content, encoding).lstrip(), on_progress)
    if head.startswith("<") and re.search(r"<(html|table|!doctype html|meta|style)\b", head, re.IGNORECASE):
        from crc_core.intake.readers.html_tables import read_html

        _check_length(len(content), MAX_BYTES)
        return read_html(decode_text(content, encoding), on_progress)
    for description, pattern in _REFUSED_TEXT_FORMATS.items():
        if pattern.search(head):
            raise InputError(f"The file is {description}, not a table. {FORMAT_ADVICE}")
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", head)) > len(head) / 100:
        raise InputError(f"The file is no spreadsheet. {FORMAT_ADVICE}")
    from crc_core.intake.readers.delimited import read_delimited

    sheet = read_delimited(content, encoding, on_progress)
    if _SALUTATION.search(head) and np.isfinite(sheet.cells.numbers).sum() <= _MAX_NUMBERS_IN_LETTER:
        raise InputError(f"The file is a letter: it has no table. {FORMAT_ADVICE}")
    return [sheet]
