"""Helpers for the XML formats that are read with ElementTree."""

from collections.abc import Iterator
from typing import IO, Any
from xml.etree.ElementTree import Element, iterparse

from crc_core.intake.readers.errors import DAMAGED_MESSAGE, translate_iterator_errors
from crc_core.notes import InputError


def iterate_elements(stream: IO[Any]) -> Iterator[Element]:
    """Each element of the document, once its end tag has been parsed."""
    return (element for _, element in translate_iterator_errors(iterparse(stream)))


def get_count(element: Element, attribute: str, default: int) -> int:
    """The value of an attribute that must be a non-negative integer."""
    text = element.get(attribute)
    if text is None:
        return default
    if not text.strip().isdecimal() or len(text) > 12:
        raise InputError(DAMAGED_MESSAGE)
    return int(text)


def parse_float(text: str | None) -> float | None:
    try:
        return float(text or "")
    except ValueError:
        return None
