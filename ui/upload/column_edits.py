"""An edit in the table of columns: the answers that it makes, and the check that it took effect."""

from dataclasses import dataclass

from crc_core.cohort import Cohort, Column
from crc_core.intake.columns.corrections import ROLES, UNKNOWN
from crc_core.intake.columns.units import parse_unit_choice
from crc_core.notes import InputError, Question
from crc_core.vocabulary import UNITS, VARIABLES
from ui.dataset import Dataset
from ui.source import AnswerKey, Source

ROLE_LABELS = {
    "feature": "Used",
    "left-out": "Left out",
    "id": "Patient id",
    "site": "Site",
    "outcome": "Outcome",
}
MEANING_LABELS = {
    UNKNOWN: "Other",
    "patient_id": "Patient id",
    "name": "Name",
    "site": "Site",
    "birth_date": "Date of birth",
    "exam_date": "Date of exam",
    "colonoscopy_date": "Date of colonoscopy",
    "diagnosis_date": "Date of diagnosis",
    "free_text": "Free text",
} | {name: variable.label for name, variable in sorted(VARIABLES.items(), key=lambda item: item[1].label)}
_MEANING_BY_ROLE = {"id": "patient_id", "site": "site"}


def get_meaning(column: Column) -> str:
    """A key of `MEANING_LABELS`."""
    if column.kind and column.kind in ROLES and column.kind in MEANING_LABELS:
        return column.kind
    return column.meaning if column.meaning and column.meaning in VARIABLES else UNKNOWN


def find_parent(cohort: Cohort, column: Column) -> Column | None:
    """The column from whose cells `column` was derived, if it is not one of the file's own."""
    parent_header = column.header.removesuffix(
        f": {VARIABLES.get(column.meaning or '', column.variable).label}"
    )
    if parent_header == column.header:
        return None
    return next((c for c in cohort.columns if (c.source, c.header) == (column.source, parent_header)), None)


@dataclass(frozen=True)
class ColumnEdit:
    """A field is None if it was not edited. An empty `unit` withdraws the user's earlier one."""

    column: Column
    meaning: str | None = None
    unit: str | None = None
    role: str | None = None

    def apply(self, cohort: Cohort, source: Source) -> Source:
        if parent := find_parent(cohort, self.column):
            raise self._make_error(f'It is read from the cells of "{parent.header}". Correct that column.')
        if self.meaning is not None:
            source = self._set_meaning(source, self.meaning)
        if self.unit is not None:
            if not self.unit and self._make_key("units") not in source.answers:
                raise self._make_error("Its unit was read from the file. Type the right one over it.")
            source = source.with_answer(self._make_key("units"), self.unit or None)
        return source if self.role is None else self._set_role(source, self.role)

    def verify(self, dataset: Dataset) -> None:
        """Raise `InputError` unless `dataset` shows the edit, or asks a question that follows from it."""
        column = dataset.find_column(self._make_key(""))
        if column is None:
            raise self._make_error("With that correction it would no longer be read as a column.")
        if self.meaning is not None and get_meaning(column) != self.meaning:
            raise self._make_error(f"Its cells cannot be read as {MEANING_LABELS[self.meaning]}.")
        if self.unit and not _has_unit(column, self.unit):
            raise self._make_error(f'It is not read as a measurement, so "{self.unit}" cannot be its unit.')
        problem = dataset.outcome_problem if self.role == "outcome" else None
        if problem and not isinstance(problem, Question):
            raise self._make_error(str(problem))
        if self.role is not None and not problem and column.role != self.role:
            raise self._make_error(
                f"It cannot have the role {ROLE_LABELS[self.role]}. {column.reason}".strip()
            )

    def _set_meaning(self, source: Source, meaning: str) -> Source:
        """A table has one id and one site, so an earlier answer that named another column is withdrawn."""
        if meaning in _MEANING_BY_ROLE.values():
            for key, value in list(source.answers.items()):
                if (key.argument, key.table, value) == ("columns", self.column.source, meaning):
                    source = source.with_answer(key, None)
        if meaning in ROLES:
            source = source.with_answer(self._make_key("include"), None)
        return source.with_answer(self._make_key("columns"), meaning)

    def _set_role(self, source: Source, role: str) -> Source:
        source = source.with_answer(self._make_key("include"), role == "feature" or None)
        source = source.with_answer(self._make_key("exclude"), role == "left-out" or None)
        if role in _MEANING_BY_ROLE:
            source = self._set_meaning(source, _MEANING_BY_ROLE[role])
        elif self.column.role in _MEANING_BY_ROLE:
            source = self._set_meaning(source, UNKNOWN)
        if role == "outcome":
            return source.with_outcome(self.column)
        is_outcome = source.get_option("outcome") == self._make_key("outcome")
        return source.with_outcome(None) if is_outcome else source

    def _make_key(self, argument: str) -> AnswerKey:
        return AnswerKey.for_column(argument, self.column)

    def _make_error(self, reason: str) -> InputError:
        return InputError(f'Column "{self.column.header}" was not changed. {reason}')


def _has_unit(column: Column, unit: str) -> bool:
    if column.variable.kind != "number" and column.question is None:
        return False
    if column.meaning is None or column.meaning not in UNITS:
        return column.unit == unit
    if column.question:
        return column.question.argument == "units"
    # A unit without a factor, such as ng/mL for FIT, is shown as the device that the header names.
    expected = parse_unit_choice(column.meaning, unit)
    return expected.factor is None or column.unit == expected.label
