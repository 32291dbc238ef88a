"""One browser's data. Patient data lives here and nowhere else: in no shared cache, and not on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import streamlit as st

from crc_core.notes import InputError, Progress, Question
from ui.dataset import Dataset, read_dataset
from ui.memory import require_free_memory
from ui.source import AnswerKey, Source, Upload, make_token

if TYPE_CHECKING:
    from crc_core.model import Model
    from ui.loading import LoadTask

TRAINED, LOADED, RECALIBRATED = "Trained here", "From a file", "Recalibrated"


class ChangeKind(Enum):
    REPLACE = auto()
    JOIN = auto()
    REMOVE = auto()
    SHEETS = auto()
    CORRECT = auto()


@dataclass(frozen=True, eq=False)
class Change:
    """A source that is to become the loaded one. `verify` raises `InputError` for an ignored edit."""

    kind: ChangeKind
    source: Source
    verify: Callable[[Dataset], None] | None = None


@dataclass(frozen=True, eq=False)
class PendingChange:
    """A change that waits for the answer to `question`, or for consent to an unrecognized `dataset`."""

    change: Change
    question: Question | None = None
    dataset: Dataset | None = None


@dataclass(frozen=True, eq=False)
class UndoPoint:
    """What was loaded before the last change of files."""

    kind: ChangeKind
    dataset: Dataset
    model_name: str | None


@dataclass(eq=False)
class Session:
    """`dataset` changes only when a change has been read without error and needs no answer.

    `models` are those trained, loaded or recalibrated, and `model_name` is None for the reference one.
    `trained_on` is the `Dataset.key` of the trained one. `typed` is the patient entered by hand. `problem` is
    shown once by the page.
    """

    dataset: Dataset | None = None
    pending: PendingChange | None = None
    undo_point: UndoPoint | None = None
    task: LoadTask | None = None
    typed: tuple[dict[str, str], Dataset] | None = None
    typed_settings: dict[bool, str] = field(default_factory=dict)
    models: dict[str, Model] = field(default_factory=dict)
    model_name: str | None = None
    trained_on: str | None = None
    problem: InputError | None = None
    key: str = field(default_factory=make_token)

    def load_files(
        self, files: Sequence[tuple[str, bytes]], join: bool = False, on_progress: Progress | None = None
    ) -> bool:
        """Read `files`, each a name and its content, in place of the loaded ones or joined to them."""
        kind = ChangeKind.JOIN if join and self.dataset else ChangeKind.REPLACE
        source = self.dataset.source if join and self.dataset else Source()
        try:
            with require_free_memory(sum(len(content) for _, content in files)):
                source = source.add_uploads(Upload.create(*file) for file in files)
                return self.apply(Change(kind, source), on_progress)
        except InputError as error:
            self._refuse_change(error)
            return False

    def remove_file(self, name: str) -> None:
        assert self.dataset is not None
        source = self.dataset.source.remove_upload(name)
        if source.uploads:
            self.apply(Change(ChangeKind.REMOVE, source))
            return
        self.dataset.end_jobs()
        self.undo_point = UndoPoint(ChangeKind.REMOVE, self.dataset, self.model_name)
        self.dataset = self.pending = None

    def correct(self, source: Source, verify: Callable[[Dataset], None] | None = None) -> bool:
        return self.apply(Change(ChangeKind.CORRECT, source, verify))

    def answer(self, question: Question, value: Any, on_progress: Progress | None = None) -> None:
        """Answer the pending change's question, or else one about the loaded dataset."""
        if self.pending and self.pending.question is question:
            change = self.pending.change
            self.apply(replace(change, source=change.source.answer_question(question, value)), on_progress)
            return
        assert self.dataset is not None

        def verify(dataset: Dataset) -> None:
            still_open = dataset.open_questions.get(AnswerKey.for_question(question))
            if isinstance(value, str) and still_open and still_open.text == question.text:
                raise InputError(f'"{value}" does not settle this. {question.text}')

        self.correct(self.dataset.source.answer_question(question, value), verify)

    def apply(self, change: Change, on_progress: Progress | None = None) -> bool:
        """Whether the change took effect. Otherwise `problem` or `pending` says why, and nothing is lost."""
        try:
            dataset = read_dataset(change.source, on_progress)
            if change.verify:
                change.verify(dataset)
        except Question as question:
            self.pending = PendingChange(change, question=question.with_traceback(None))
            return False
        except InputError as error:
            self._refuse_change(error)
            return False
        if self.list_unconfirmed_tables(change, dataset):
            self.pending = PendingChange(change, dataset=dataset)
            return False
        self._commit_change(change.kind, dataset)
        return True

    def list_unconfirmed_tables(self, change: Change, dataset: Dataset) -> list[str]:
        """The new tables that may be no tables of patients, if they would alter loaded data."""
        if self.dataset is None or change.kind in (ChangeKind.CORRECT, ChangeKind.REMOVE):
            return []
        loaded = () if change.kind is ChangeKind.REPLACE else self.dataset.cohort.matches.columns
        return [name for name in dataset.list_unrecognized_tables() if name not in loaded]

    def confirm_pending(self) -> None:
        if self.pending and self.pending.dataset:
            self._commit_change(self.pending.change.kind, self.pending.dataset)

    def cancel_pending(self) -> None:
        self.pending = None

    def undo(self) -> None:
        if (point := self.undo_point) is None:
            return
        if self.dataset:
            self.dataset.end_jobs()
        self.dataset, self.model_name = point.dataset, point.model_name
        self.pending = self.undo_point = None
        self._check_model(point.dataset)

    def join_replaced_files(self) -> None:
        """Turn the last replacement into a join. Each file keeps its answers unless it must be renamed."""
        if self.undo_point is None or self.dataset is None:
            return
        point, replacement = self.undo_point, self.dataset
        try:
            source = point.dataset.source.merge(replacement.source)
        except InputError as error:
            self._refuse_change(error)
            return
        if self.apply(Change(ChangeKind.JOIN, source)):
            self.dataset.settings, self.undo_point = point.dataset.settings | replacement.settings, None

    def use(self, name: str, model: Model) -> None:
        self.models[name], self.model_name = model, name

    def _refuse_change(self, error: InputError) -> None:
        outcome = f"Nothing changed: still loaded is {self.dataset.source.name}." if self.dataset else ""
        self.problem = InputError(f"{error} {outcome}".strip())

    def _commit_change(self, kind: ChangeKind, dataset: Dataset) -> None:
        if previous := self.dataset:
            previous.end_jobs()
            if kind is not ChangeKind.REPLACE:
                dataset.settings = dict(previous.settings)
            # An earlier as-of date would hide the results in a new file or sheet.
            if kind in (ChangeKind.CORRECT, ChangeKind.REMOVE):
                has_outcome = dataset.cohort.outcome is not None
                dataset.timing = replace(
                    previous.timing, uses_index_dates=previous.timing.uses_index_dates and has_outcome
                )
            if kind is ChangeKind.CORRECT and self.trained_on == previous.key:
                self.models.pop(TRAINED, None)
                self.trained_on = None
        if kind is not ChangeKind.CORRECT:
            self.undo_point = UndoPoint(kind, previous, self.model_name) if previous else None
        self.dataset, self.pending = dataset, None
        self._check_model(dataset)

    def _check_model(self, dataset: Dataset) -> None:
        """A model trained on synthetic data must not score real patients unless it is chosen again."""
        model = self.models.get(self.model_name or "")
        if model is None or (model.card.synthetic and not dataset.cohort.synthetic):
            self.model_name = None


def get_session() -> Session:
    return st.session_state.setdefault("crc", Session())


def clear() -> None:
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    if dataset := get_session().dataset:
        dataset.end_jobs()
    st.session_state.clear()
    # Streamlit would keep an upload's bytes until the browser leaves.
    if context := get_script_run_ctx():
        context.uploaded_file_mgr.remove_session_files(context.session_id)
