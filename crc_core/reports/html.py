"""Fills the report templates. Everything put into them is escaped unless it is marked safe."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from crc_core import wording
from crc_core.figures import theme

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        values, theme=theme, wording=wording, version=version("crc-risk")
    )
