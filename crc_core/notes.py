"""What the core has to tell a user: notes, errors that they can fix, and questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Progress = Callable[[int, int, str], None]
"""Called by slow functions with the steps done, the steps in all, and a few words on the last one."""


@dataclass(frozen=True)
class Note:
    """One plain sentence. `row` is the sheet's own row number and `column` its own header.

    `text` stands alone: it names the place itself.
    """

    code: str
    severity: Literal["info", "warning"]
    text: str
    row: int | None = None
    column: str | None = None


class InputError(ValueError):
    """Something that the user can fix. The message gives the place, the problem and the remedy."""


class Question(InputError):
    """The input is ambiguous, and an argument would settle it.

    The dashboard shows `text` with `choices` and passes the answer as `argument`. If that argument is a
    mapping (`units`, `columns`), the answer goes under `key`. `option` is the same remedy as typed on the
    command line, such as `--unit fit=ug/g`. `source` is the name of the file concerned, if it has one.
    """

    def __init__(
        self,
        text: str,
        argument: str,
        option: str,
        choices: Sequence[str] = (),
        key: str | None = None,
        source: str = "",
    ) -> None:
        super().__init__(text, argument, option, tuple(choices), key, source)
        self.text = text
        self.argument = argument
        self.option = option
        self.choices = tuple(choices)
        self.key = key
        self.source = source

    def __str__(self) -> str:
        return f"{self.text} Use {self.option} (in Python, the argument `{self.argument}`)."
