"""The manual's pages, and the examples in them."""

import re

from tests.conftest import ROOT

PAGES = {page.name: page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def examples(language, *names):
    text = "".join(PAGES[name].read_text(encoding="utf-8") for name in names)
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)
