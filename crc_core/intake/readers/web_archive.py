"""MIME web archives (Excel's "single file web page"), unpacked with the standard library's parser."""

import email
from typing import cast

from crc_core.intake.readers.decoding import choose_encoding, decode_text, resolve_charset
from crc_core.intake.readers.errors import translate_library_errors


def extract_html(content: bytes, encoding: str | None) -> tuple[str, str]:
    """The archive's stylesheets and pages as one HTML text, and the encoding of the last page."""
    with translate_library_errors():
        parts = list(email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip()).walk())
    stylesheets, pages, page_encoding = [], [], ""
    for part in parts:
        if part.get_content_type() == "text/css":
            # The selectors and properties that matter are ASCII.
            css = cast(bytes, part.get_payload(decode=True)).decode("ascii", "replace")
            stylesheets.append(f"<style>{css}</style>")
        elif part.get_content_type() == "text/html":
            payload = cast(bytes, part.get_payload(decode=True))
            page_encoding = choose_encoding(
                payload, encoding or resolve_charset(part.get_content_charset(""))
            )
            pages.append(decode_text(payload, page_encoding))
    return "".join(stylesheets + pages), page_encoding
