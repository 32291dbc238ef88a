"""A source read into a cohort, with the results computed from it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING, Any

import crc_core as crc
from crc_core.notes import InputError, Progress, Question
from ui.source import OUTCOME_ARGUMENTS, AnswerKey, Source, make_token

if TYPE_CHECKING:
    from crc_core.background import Job
    from crc_core.cohort import Cohort, Column


@dataclass(frozen=True)
class TriageTiming:
    """The user's choices on Patients. `day` is None for today, and `valid_months` for the default."""

    day: date | None = None
    valid_months: int | None = None
    uses_index_dates: bool = False

    def get_as_of(self) -> date | None:
        return None if self.uses_index_dates else self.day or date.today()


@dataclass(eq=False)
class Dataset:
    """A source as it is understood now. Any correction makes a new one, so no result outlives its data.

    `outcome_problem` says why the chosen outcome is not in `cohort`. `settings` has the answer for models of
    cancer (under True) and for others. `key` tells this dataset's widgets from an earlier one's.
    """

    source: Source
    cohort: Cohort
    outcome_problem: InputError | None = None
    settings: dict[bool, str] = field(default_factory=dict)
    timing: TriageTiming = field(default_factory=TriageTiming)
    jobs: dict[str, Job] = field(default_factory=dict)
    key: str = field(default_factory=make_token)
    _results: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @property
    def open_questions(self) -> dict[AnswerKey, Question]:
        questions = [*self.cohort.questions, self.outcome_problem]
        return {AnswerKey.for_question(own): own for own in questions if isinstance(own, Question)}

    def find_column(self, key: AnswerKey) -> Column | None:
        return next((c for c in self.cohort.columns if (c.source, c.header) == (key.table, key.header)), None)

    def find_named_column(self, name: str) -> Column:
        """`name` is from `outcome_candidates`: a key, or a bare header if there is only one table."""
        return next(column for column in self.cohort.columns if name in (column.key, column.header))

    def list_unrecognized_tables(self) -> list[str]:
        """The tables that have no item of the vocabulary and no patient in common with another."""
        cohort = self.cohort
        recognized = {column.source for column in cohort.columns if column.meaning}
        shared = cohort.matches[cohort.matches.sum(axis=1) > 1]
        return [name for name in cohort.matches if name not in recognized and not shared[name].any()]

    def get_or_compute[Value](self, name: str, inputs: Hashable, compute: Callable[[], Value]) -> Value:
        """The last result under this name, unless its `inputs` have changed."""
        if name not in self._results or self._results[name][0] != inputs:
            self._results[name] = (inputs, compute())
        return self._results[name][1]

    def start(self, name: str, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> None:
        from crc_core.background import Job

        if name in self.jobs:
            self.jobs[name].cancel()
        self.jobs[name] = Job(function, *arguments, **keywords)

    def end_jobs(self) -> None:
        for job in self.jobs.values():
            job.cancel()


def read_dataset(source: Source, on_progress: Progress | None = None) -> Dataset:
    """Only an evident outcome is taken unasked. An outcome that cannot be read stops no scoring."""
    _open_uploads(source, on_progress)
    if on_progress:
        on_progress(1, 1, "Finding the patients and their results")
    source = source.drop_unavailable_outcome()
    dataset = _read_with_outcome(source)
    if AnswerKey("outcome") not in source.answers and (evident := dataset.cohort.evident_outcome):
        dataset = _read_with_outcome(source.with_outcome(dataset.find_named_column(evident)), dataset.cohort)
    source, open_questions = dataset.source, dataset.open_questions
    kept = {
        key: own for key, own in source.questions.items() if key in source.answers or key in open_questions
    }
    dataset.source = replace(source, questions=kept | open_questions)
    return dataset


def _open_uploads(source: Source, on_progress: Progress | None) -> None:
    """Parse each file and choose its sheet. An error or a question names the file."""
    for upload in source.uploads:

        def report(done: int, total: int, _: str, name: str = upload.name) -> None:
            if on_progress:
                on_progress(done, total, f"Reading {name}")

        try:
            report(0, 1, "")
            upload.open(report)
            source.list_sheets(upload)
        except Question as asked:
            text = f"{upload.name}: {asked.text}"
            raise Question(text, asked.argument, asked.option, asked.choices, source=upload.name) from None
        except InputError as error:
            raise InputError(f"{upload.name}: {error}") from None


def _read_with_outcome(source: Source, unlabelled: Cohort | None = None) -> Dataset:
    """`unlabelled` is the cohort without an outcome, if that has been read already."""
    files = [
        crc.InputFile(
            table.upload.open(), table.name, table.sheet or None, **source.build_table_options(table)
        )
        for table in source.list_tables()
    ]
    arguments, problem = source.build_arguments(), None
    if "outcome" in arguments:
        try:
            return Dataset(source, crc.read_cohort(files, **arguments))
        except InputError as error:
            problem = error.with_traceback(None)
    if unlabelled is None:
        unlabelled = crc.read_cohort(
            files, **{k: v for k, v in arguments.items() if k not in OUTCOME_ARGUMENTS}
        )
    return Dataset(source, unlabelled, problem)
