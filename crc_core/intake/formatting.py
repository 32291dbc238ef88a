"""Lists, quotations and suggestions for messages about a file."""

import difflib
from collections.abc import Iterable


def quote_list(texts: Iterable[str], limit: int = 8) -> str:
    """
    >>> quote_list(["a", "b", "c"]), quote_list(["a", "b", "c"], limit=2)
    ('"a", "b" and "c"', '"a", "b" and 1 more')
    """
    return format_list([f'"{truncate_text(text)}"' for text in texts], limit)


def format_list(items: Iterable[object], limit: int = 8) -> str:
    shown = [str(item) for item in items]
    if len(shown) > limit:
        shown[limit:] = [f"{len(shown) - limit} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def truncate_text(text: str, limit: int = 60) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 3] + "..."


def suggest_choice(typed: str, choices: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    by_key = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(typed.casefold(), by_key, n=1, cutoff=0.55)
    if nearest:
        return f"Did you mean {quote_list([by_key[nearest[0]]])}?"
    return f"The choices are {quote_list(by_key.values(), limit=12)}."
