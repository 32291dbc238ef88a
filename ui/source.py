"""The uploaded files and the user's answers about them, from which the arguments of `read_cohort` derive."""

import hashlib
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from crc_core.notes import InputError, Progress, Question

if TYPE_CHECKING:
    from crc_core.cohort import Column
    from crc_core.intake import OpenFile

TABLE_ARGUMENTS = ("decimal", "date_order", "missing_codes")
OUTCOME_ARGUMENTS = ("outcome", "positive", "outcome_label")
_MAPPING_ARGUMENTS = ("columns", "units", "codes")
_LIST_ARGUMENTS = ("exclude", "include")


def make_token() -> str:
    return secrets.token_hex(8)


@dataclass(eq=False, repr=False)
class Upload:
    """One file, parsed at most once. `encoding` is the one that the user named, if any."""

    name: str
    content: bytes
    sha256: str
    encoding: str | None = None
    _opened: OpenFile | None = None
    _default_sheet: str | None = None

    @classmethod
    def create(cls, name: str, content: bytes) -> Self:
        return cls(name, content, hashlib.sha256(content).hexdigest())

    def with_encoding(self, encoding: str | None) -> Upload:
        return Upload(self.name, self.content, self.sha256, encoding)

    def open(self, on_progress: Progress | None = None) -> OpenFile:
        from crc_core.intake import open_file

        if self._opened is None:
            self._opened = open_file(self.content, self.encoding, on_progress)
            if not self.has_encoding:
                self.content = b""
        return self._opened

    @property
    def has_encoding(self) -> bool:
        """Whether another encoding could change the text. A binary workbook states its own."""
        return bool(self.open().encoding or not self.open().sheet_names)

    def find_default_sheet(self) -> str:
        """The sheet that intake chooses, or "" if there is no choice. Raises a `Question` if several fit."""
        from crc_core.intake.table.sources import find_tables

        if self._default_sheet is None:
            has_choice = len(self.open().sheet_names) > 1
            self._default_sheet = next(iter(find_tables(self.open(), ()))) if has_choice else ""
        return self._default_sheet


class Table(NamedTuple):
    """One sheet of one file. `sheet` is empty unless the file has several."""

    upload: Upload
    sheet: str

    @property
    def name(self) -> str:
        """The `Column.source` of its columns. It includes the sheet, so no answer applies to another one."""
        return f"{self.upload.name} [{self.sheet}]" if self.sheet else self.upload.name


class AnswerKey(NamedTuple):
    """An argument of `read_cohort` for one column, for one table (no `header`), or for all (no `table`)."""

    argument: str
    table: str = ""
    header: str = ""

    @classmethod
    def for_column(cls, argument: str, column: Column) -> Self:
        return cls(argument, column.source, column.header)

    @classmethod
    def for_question(cls, question: Question) -> Self:
        return cls(question.argument, question.source, _strip_source(question.key or "", question.source))


def _strip_source(column_key: str, source: str) -> str:
    return column_key.removeprefix(f"{source}: ")


@dataclass(frozen=True, eq=False)
class Source:
    """Immutable, so that a refused change leaves nothing behind.

    `sheets` has the user's choice by file name. The answer for "outcome" is a column's `AnswerKey`, or None
    if the user wants no outcome. `questions` are those shown so far, in order, whether open or answered.
    """

    uploads: tuple[Upload, ...] = ()
    sheets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    answers: Mapping[AnswerKey, Any] = field(default_factory=dict)
    questions: Mapping[AnswerKey, Question] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return ", ".join(upload.name for upload in self.uploads)

    def list_sheets(self, upload: Upload) -> tuple[str, ...]:
        return self.sheets.get(upload.name) or (upload.find_default_sheet(),)

    def list_tables(self) -> list[Table]:
        return [Table(upload, sheet) for upload in self.uploads for sheet in self.list_sheets(upload)]

    def get_option(self, argument: str) -> Any:
        return self.answers.get(AnswerKey(argument))

    def add_uploads(self, uploads: Iterable[Upload]) -> Self:
        """A file whose name is taken gets a number. One with the same content as another is refused."""
        added = list(self.uploads)
        for upload in uploads:
            if same := next((other for other in added if other.sha256 == upload.sha256), None):
                raise InputError(f"{upload.name} has the same content as {same.name}. Load it only once.")
            path, name, number = PurePath(upload.name), upload.name, 1
            while any(other.name == name for other in added):
                number += 1
                name = f"{path.stem} ({number}){path.suffix}"
            added.append(replace(upload, name=name))
        return replace(self, uploads=tuple(added))

    def merge(self, other: Source) -> Self:
        """Add the files of `other` with their answers, except those of a file that must be renamed."""
        merged = self.add_uploads(other.uploads)
        for upload in self.uploads:
            other = other.remove_upload(upload.name)
        if AnswerKey("outcome") in self.answers:
            other = other._drop_answers(lambda key: key.argument in OUTCOME_ARGUMENTS)
        return replace(
            merged,
            sheets={**other.sheets, **self.sheets},
            answers={**other.answers, **self.answers},
            questions={**self.questions, **other.questions},
        )

    def remove_upload(self, name: str) -> Self:
        return replace(
            self._drop_file_answers(name),
            uploads=tuple(upload for upload in self.uploads if upload.name != name),
            sheets={other: sheets for other, sheets in self.sheets.items() if other != name},
        )

    def with_sheets(self, name: str, sheets: Sequence[str]) -> Self:
        return replace(self, sheets={**self.sheets, name: tuple(sheets)})

    def with_encoding(self, name: str, encoding: str | None) -> Self:
        """The file's headers and sheet names may change, so its answers are dropped."""
        uploads = (own.with_encoding(encoding) if own.name == name else own for own in self.uploads)
        return replace(self.remove_upload(name), uploads=tuple(uploads))

    def with_options(self, **options: Any) -> Self:
        """Set arguments that apply to the whole cohort."""
        return replace(self, answers={**self.answers, **{AnswerKey(a): v for a, v in options.items()}})

    def with_outcome(self, column: Column | None) -> Self:
        source = self._drop_answers(lambda key: key.argument in OUTCOME_ARGUMENTS)
        return source.with_options(outcome=column and AnswerKey.for_column("outcome", column))

    def with_answer(self, key: AnswerKey, value: Any) -> Self:
        """None withdraws the answer. A column's new meaning also withdraws its unit and codes."""
        source = self
        if key.argument == "columns":
            source = self._drop_answers({key._replace(argument=a) for a in ("units", "codes")}.__contains__)
        answers = {other: own for other, own in source.answers.items() if other != key}
        return replace(source, answers=answers if value is None else answers | {key: value})

    def answer_question(self, question: Question, value: Any) -> Self:
        key = AnswerKey.for_question(question)
        if question.argument == "sheet":
            return self.with_sheets(question.source, value)
        if question.argument == "encoding":
            return self.with_encoding(question.source, value)
        if question.argument == "exclude":
            return self.with_answer(key._replace(header=_strip_source(value, question.source)), True)
        return replace(self.with_answer(key, value), questions={**self.questions, key: question})

    def build_table_options(self, table: Table) -> dict[str, Any]:
        return {argument: self.answers.get(AnswerKey(argument, table.name)) for argument in TABLE_ARGUMENTS}

    def build_arguments(self, table_names: Mapping[str, str] | None = None) -> dict[str, Any]:
        """The arguments of `read_cohort` that are not per file. `table_names` renames tables in column keys.

        Answers about a sheet that is not selected are kept, but not passed.
        """
        from crc_core.cohort import make_column_key

        names = table_names or {table.name: table.name for table in self.list_tables()}
        arguments = {key.argument: value for key, value in self.answers.items() if not key.table and value}
        for key, value in self.answers.items():
            if key.table not in names:
                continue
            column_key = make_column_key(names[key.table], key.header)
            if key.argument in _MAPPING_ARGUMENTS:
                arguments.setdefault(key.argument, {})[column_key] = value
            elif key.argument in _LIST_ARGUMENTS:
                arguments[key.argument] = [*arguments.get(key.argument, ()), column_key]
        outcome = arguments.pop("outcome", None)
        if outcome and outcome.table in names:
            return arguments | {"outcome": make_column_key(names[outcome.table], outcome.header)}
        return {name: value for name, value in arguments.items() if name not in OUTCOME_ARGUMENTS}

    def drop_unavailable_outcome(self) -> Self:
        """Withdraw the outcome and its answers if its sheet is no longer selected."""
        outcome = self.get_option("outcome")
        if outcome is None or any(table.name == outcome.table for table in self.list_tables()):
            return self
        return self._drop_answers(lambda key: key.argument in OUTCOME_ARGUMENTS)

    def _drop_file_answers(self, name: str) -> Self:
        def is_in_file(table: str) -> bool:
            return table == name or table.startswith(f"{name} [")

        outcome = self.get_option("outcome")
        has_outcome = outcome is not None and is_in_file(outcome.table)
        return self._drop_answers(
            lambda key: is_in_file(key.table) or (has_outcome and key.argument in OUTCOME_ARGUMENTS)
        )

    def _drop_answers(self, is_dropped: Callable[[AnswerKey], bool]) -> Self:
        return replace(
            self,
            answers={key: value for key, value in self.answers.items() if not is_dropped(key)},
            questions={key: value for key, value in self.questions.items() if not is_dropped(key)},
        )
