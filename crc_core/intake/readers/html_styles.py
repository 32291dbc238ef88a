"""The CSS properties of an HTML element that affect a table's data: visibility and font."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from crc_core.intake.readers.rich_text import PLAIN_FONT, Font

_COMMENT = re.compile(r"/\*.*?(\*/|\Z)|<!--|-->", re.DOTALL)
_MEDIA_BLOCK = re.compile(r"@media(?![^{]*\b(screen|all)\s*\{)[^{]*\{([^{}]*\{[^{}]*\})*[^{}]*\}", re.I)
_PROPERTIES = ("display", "visibility", "text-decoration", "text-decoration-line", "vertical-align")


class Style(NamedTuple):
    font: Font = PLAIN_FONT
    is_removed: bool = False
    """`display: none`: the element takes no space."""
    is_invisible: bool = False
    """`visibility: hidden`: the element keeps its space."""


class Stylesheet:
    """The rules whose selectors are `tag`, `.class`, `tag.class` or `#id`."""

    def __init__(self) -> None:
        self._rules: dict[str, dict[str, str]] = {}

    def add_rules(self, css: str) -> None:
        for rule in _MEDIA_BLOCK.sub("", _COMMENT.sub("", css)).lower().split("}"):
            selectors, _, body = rule.rpartition("{")
            for selector in selectors.rpartition("{")[2].split(",") if body else ():
                # In a selector with ancestors, only a class or id identifies the element by itself.
                *ancestors, subject = selector.replace(">", " ").split() or [""]
                if not ancestors or re.search("[.#]", subject):
                    self._rules.setdefault(subject, {}).update(_parse_declarations(body))

    def compute_style(self, tag: str, attributes: Mapping[str, str], parent: Style) -> Style:
        classes = attributes.get("class", "").lower().split()
        selectors = [
            tag,
            *(f"{prefix}.{name}" for prefix in ("", tag) for name in classes),
            "#" + attributes.get("id", "").lower(),
        ]
        properties = {"display": "none"} if "hidden" in attributes else {}
        for selector in selectors:
            properties |= self._rules.get(selector, {})
        if "style" in attributes:
            properties |= _parse_declarations(attributes["style"].lower())
        decoration = properties.get("text-decoration", "") + properties.get("text-decoration-line", "")
        font = Font(
            parent.font.is_struck or tag in ("s", "strike", "del") or "line-through" in decoration,
            parent.font.is_superscript or tag == "sup" or properties.get("vertical-align") == "super",
        )
        visibility = properties.get("visibility")
        return Style(
            font,
            parent.is_removed or properties.get("display") == "none",
            parent.is_invisible if visibility is None else visibility in ("hidden", "collapse"),
        )


def _parse_declarations(text: str) -> dict[str, str]:
    pairs = (declaration.partition(":") for declaration in text.split(";"))
    return {
        name.strip(): value.partition("!")[0].strip()
        for name, _, value in pairs
        if name.strip() in _PROPERTIES
    }
