"""What each column is for: an exam item, the patient's id, the site, or something that models leave out."""

import re
from dataclasses import dataclass, replace

import numpy as np

from crc_core.intake.cell_parsing import is_positive_result, parse_leading_yes_no
from crc_core.intake.columns.item_choice import choose_item
from crc_core.intake.columns.kind_inference import infer_kind
from crc_core.intake.columns.outcomes import classify_subject
from crc_core.intake.columns.text import TextReader
from crc_core.intake.headers import (
    Heading,
    get_header_kind,
    get_header_rank,
    get_named_kind,
    get_question_text,
    read_codes,
    read_header,
)
from crc_core.intake.normalization import (
    is_missing,
    make_name_key,
    normalize_text,
)
from crc_core.intake.table.fields import Field
from crc_core.vocabulary import ENTRIES, NOT_FEATURES, RESEMBLANCE, STOOL_TESTS, VARIABLES

_MIN_OMICS_WIDTH = 500
_MIN_ASSAY_ROWS = 20
_SAMPLE_SIZE = 300
_NEVER_FRACTIONS = ("patient_id", "counter", "name", "contact", "site", "free_text")
_WEAK_OUTCOMES = ("case", "class", "group", "status", "result", "y", "disease", "condition", "分组", "组别")


@dataclass(eq=False)
class ColumnPlan:
    """`item` is a name in the vocabulary and `kind` a key of NOT_FEATURES. `stated` means by the user.

    A column that lost its item to another keeps its `former_group`, and names the column that it `repeats`.
    `is_negated` says that a yes denies the item. `parent` is the column in whose cells this one was found.
    `identifies_patients` marks an id with an unknown header whose repeats were seen to be the same patients.
    `is_assay` marks one of hundreds of measurements that every patient has, whose header states no finding.
    """

    field: Field
    heading: Heading
    item: str | None = None
    kind: str | None = None
    stated: bool = False
    repeats: str = ""
    former_group: str = ""
    is_negated: bool = False
    parent: ColumnPlan | None = None
    identifies_patients: bool = False
    is_assay: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.field.cells.is_filled.any()

    @property
    def group(self) -> str:
        """The group that the column belongs to before its cells are read."""
        return (
            VARIABLES[self.item].group
            if self.item
            else NOT_FEATURES.get(self.kind or "", {}).get("group", self.former_group)
        )

    @property
    def rank(self) -> tuple[bool, float]:
        """Of several columns of one kind, the lowest rank is the one to use."""
        return not self.stated, get_header_rank(self.field.title)


def plan_column(field: Field, width: int, reader: TextReader) -> ColumnPlan:
    heading = read_header(field.title)
    if isinstance(field.unit, str) and field.unit and not heading.codes:
        heading = replace(heading, codes=read_codes(field.unit))
    numbers = field.cells.numbers[:_SAMPLE_SIZE]
    has_fractions = bool((numbers != np.floor(numbers))[~np.isnan(numbers)].any())
    # Among thousands of genes, ALB and ID1 are genes.
    if width > _MIN_OMICS_WIDTH and re.fullmatch(r"[A-Z\d.-]+", field.title) and not np.isnan(numbers).all():
        is_clinical = any(VARIABLES[name].group in ("demographic", "stool") for name in heading.items)
        if not is_clinical and (has_fractions or not get_named_kind(field.title)):
            return ColumnPlan(field, Heading(field.title), is_assay=has_fractions)
    if heading.items:
        return _plan_item(field, heading)
    kind = get_header_kind(field.title)
    is_numeric = not field.cells[:_SAMPLE_SIZE].is_text.any() and not np.isnan(numbers).all()
    if (has_fractions and kind in _NEVER_FRACTIONS and not get_named_kind(field.title)) or (
        is_numeric and kind == "name"
    ):
        kind = None
    if (
        kind is None
        and not has_fractions
        and not heading.resembles
        and (plan := _plan_finding(field, heading, reader))
    ):
        return plan
    if kind in (None, "site") and not has_fractions and field.positions is None:
        found = infer_kind(field)
        kind = found if kind is None or found == "endoscopy" else kind
    is_assay = width > _MIN_OMICS_WIDTH and has_fractions and not np.isnan(numbers).any()
    return ColumnPlan(field, heading, kind=kind, is_assay=is_assay and len(numbers) >= _MIN_ASSAY_ROWS)


def _plan_item(field: Field, heading: Heading) -> ColumnPlan:
    """A numeric item's name above a column of yes and no asks a question about it, as "Age >60" does."""
    is_stool_test = heading.items[0] in STOOL_TESTS
    if is_stool_test and heading.reference and has_yes_no_cells(field):
        is_negated = heading.reference.lstrip().startswith(("<", "≤"))
        return ColumnPlan(field, replace(heading, unit=""), "fobt", is_negated=is_negated)
    item = choose_item(field, heading)
    entry = ENTRIES[item]
    if entry.variable.kind == "number" and not is_stool_test:
        resembles = item if item in RESEMBLANCE["items"] else ""
        is_question = heading.reference or (
            resembles and field.cells.is_text.any() and np.isnan(field.cells.numbers).all()
        )
        if is_question and has_yes_no_cells(field):
            return ColumnPlan(field, Heading(field.title, reference=heading.reference, resembles=resembles))
    return ColumnPlan(field, heading, item)


def _plan_finding(field: Field, heading: Heading, reader: TextReader) -> ColumnPlan | None:
    """A header that states a finding in its own words, above a column of yes and no."""
    if not has_yes_no_cells(field, min_share=0.5):
        return None
    reading = reader.read(get_question_text(field.title))
    findings = [mention for mention in reading.mentions if VARIABLES[mention.item].kind == "yes-no"]
    # Further findings in the header are added when the column's text is searched.
    first = min(findings, key=lambda m: (not m.value, not ENTRIES[m.item].is_decisive), default=None)
    if first is None or (not first.value and len(findings) > 1):
        return None
    codes = next(
        filter(None, map(read_codes, re.findall(r"\((.*?)\)", normalize_text(field.title)))), heading.codes
    )
    return ColumnPlan(
        field, Heading(heading.stem, (first.item,), codes=codes), first.item, is_negated=not first.value
    )


def has_yes_no_cells(field: Field, min_share: float = 1.0) -> bool:
    """Whether at least `min_share` of the cells with a value, and at least one, are a yes or a no."""
    numbers = field.cells.numbers
    if np.count_nonzero(np.abs(numbers) > 2) > (1 - min_share) * len(numbers):
        return False
    texts, indices = field.cells.factorize()
    if len(texts) > _SAMPLE_SIZE:
        return False
    counts = np.bincount(indices, minlength=len(texts)) * np.array([not is_missing(text) for text in texts])
    is_answer = [parse_leading_yes_no(text) is not None for text in texts]
    return bool(counts[is_answer].sum() >= max(min_share * counts.sum(), 1))


def find_best_column(plans: list[ColumnPlan], kind: str) -> ColumnPlan | None:
    return min(
        (plan for plan in plans if plan.kind == kind and not plan.is_empty),
        key=lambda plan: plan.rank,
        default=None,
    )


def rank_outcome_candidates(plans: list[ColumnPlan]) -> list[ColumnPlan]:
    """The columns that look like an outcome, best first."""
    ranked = []
    for index, plan in enumerate(plans):
        key = make_name_key(plan.heading.stem)
        if plan.kind == "outcome":
            tier = 0
        elif (
            plan.kind is None
            and plan.item is None
            and (key in _WEAK_OUTCOMES or re.search("^(?!.*(fam|relat)).*(cancer|crc)", key))
        ):
            tier = 1
        elif plan.item == "stage":
            tier = 2
        else:
            continue
        count = sum(not is_missing(text) for text in plan.field.cells.factorize()[0])
        if 2 <= count <= 20:
            ranked.append((tier, plan.rank[1], index))
    return [plans[index] for *_, index in sorted(ranked)]


def is_evident_outcome(plan: ColumnPlan) -> bool:
    """Whether the column may be taken as the outcome unasked. A laboratory's Positive is no diagnosis."""
    if plan.kind != "outcome":
        return False
    texts = plan.field.cells.factorize()[0]
    return classify_subject(plan.field.title) == "cancer" or not any(map(is_positive_result, texts))
