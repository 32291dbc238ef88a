"""The outcome: which values are cases, and whether being a case means colorectal cancer."""

import re
from collections.abc import Sequence

import numpy as np

from crc_core.cohort import Outcome
from crc_core.intake.cell_parsing import parse_plain_yes_no
from crc_core.intake.columns.parsed_column import make_cell_notes, make_column_note
from crc_core.intake.columns.type_inference import parse_categories
from crc_core.intake.formatting import format_list, quote_list, suggest_choice
from crc_core.intake.headers import read_codes, read_header
from crc_core.intake.normalization import (
    GAP_CODES,
    collect_answer_keys,
    compile_word_pattern,
    make_answer_key,
    normalize_text,
    normalize_words,
)
from crc_core.intake.table.fields import Field
from crc_core.notes import InputError, Note, Question
from crc_core.vocabulary import WORDS

CANCER = "colorectal cancer"
_CANCER, _BOWEL, _GENERIC, _OTHER = (
    compile_word_pattern(WORDS[name]) for name in ("cancer", "bowel", "generic_outcome", "other_condition")
)
_UNSETTLED = compile_word_pattern(WORDS["no_outcome"])
_ICD_10 = re.compile(r"C(18|19|20)(\.?\d)?", re.IGNORECASE)
_CONTROL = collect_answer_keys("control")
_NEGATED = re.compile(r"(?:no|non|not|without) ?(.+)|(.+) free|[非无未](.+)")
_STAGE = re.compile(
    r"(?:stage|stadium|dukes'?|[pc])?(0|iv|i{1,3}|[1-4]|(?<=dukes)[a-d]|(?<=dukes')[a-d])([abc]\d?)?期?"
)
_STAGE_NUMBERS = {"0": 0} | {
    spelling: number
    for row in ("1234", "abcd", ("i", "ii", "iii", "iv"))
    for number, spelling in enumerate(row, 1)
}
_STAGE_GROUPS = {
    "late": ({3, 4}, "late stage (III–IV)"),
    "early": ({1, 2}, "early stage (I–II)"),
    make_answer_key("beyond-I"): ({2, 3, 4}, "stage II–IV"),
}


def parse_stage(text: str) -> int | None:
    """
    >>> [parse_stage(text) for text in ("Stage IIIB", "stage ii", "4", "Ⅲ期", "Dukes C", "Stage X")]
    [3, 2, 4, 3, 3, None]
    """
    found = _STAGE.fullmatch(make_answer_key(text))
    return _STAGE_NUMBERS[found[1]] if found else None


def classify_subject(text: str) -> str:
    """Whether a header or value names colorectal "cancer", is "generic", or names some "other" thing.

    >>> list(map(classify_subject, ["Sigmoid adenocarcinoma", "Diagnosis", "lung cancer", "non-cancer"]))
    ['cancer', 'generic', 'other', 'other']
    """
    if _ICD_10.fullmatch(text):
        return "cancer"
    words = normalize_words(text)
    rest = _GENERIC.sub("", _BOWEL.sub("", _CANCER.sub("", words)))
    if re.search(r"[^\W\d]", rest):
        return "other"
    return "cancer" if _CANCER.search(words) else "generic"


def _is_case(text: str) -> bool | None:
    """Only for words that leave no doubt. An adenoma is a case in some studies and a control in others."""
    if (answer := 0.0 if text == "-" else parse_plain_yes_no(text)) is not None:
        return bool(answer)
    negated = _NEGATED.fullmatch(normalize_words(text))
    if make_answer_key(text) in _CONTROL or (negated and _is_case("".join(filter(None, negated.groups())))):
        return False
    return (
        True
        if classify_subject(text) == "cancer" or make_answer_key(text) in ("case", "cases", "病例", "病例组")
        else None
    )


def read_outcome(field: Field, positive: Sequence[str], label: str | None) -> tuple[Outcome, list[Note]]:
    cells = parse_categories(*field.cells.factorize())
    cells = cells.remove_categories(_find_unsettled_levels(cells.categories.tolist(), positive))
    levels: list[str] = cells.categories.tolist()
    if not levels:
        raise InputError(
            f'Column "{field.header}" is empty, so it cannot be the outcome. Choose another column.'
        )
    title, _, remark = normalize_text(field.title).partition("(")
    legend = dict(
        read_codes(remark.rstrip(")")) or read_codes(field.unit if isinstance(field.unit, str) else "")
    )
    meanings = [legend.get(make_answer_key(level), level) for level in levels]
    title = title if legend or re.fullmatch(r"(?i)(y|yes|0|1) ?/ ?(n|no|0|1)\)", remark) else field.title
    is_stage = "stage" in read_header(title).items or any(
        re.match("(?i)stage|dukes", level) for level in levels
    )
    group = _STAGE_GROUPS.get(make_answer_key(positive[0])) if len(positive) == 1 else None
    if group and make_answer_key(positive[0]) not in map(make_answer_key, levels):
        prefix = "Dukes " if "dukes" in title.lower() else ""
        stages = [parse_stage(level) if len(level) > 1 else parse_stage(prefix + level) for level in levels]
        if all(stage is None for stage in stages):
            raise InputError(
                f'Column "{field.header}" has no stages, so "{positive[0]}" means nothing there.'
            )
        states = [np.nan if stage is None else float(stage in group[0]) for stage in stages]
        is_stage, default_label = True, group[1]
    else:
        states = (
            _classify_chosen_levels(field, levels, meanings, positive, is_stage)
            if positive
            else _classify_evident_levels(field, levels, meanings, is_stage)
        )
        default_label = ""
    values = np.append(states, np.nan)[cells.codes]
    cases = [index for index, state in enumerate(states) if state == 1]
    _check_classes(field, levels, states)
    is_cancer, assumed = (
        (False, False) if is_stage else _is_cancer(title, [meanings[index] for index in cases])
    )
    if label:
        is_cancer, assumed = classify_subject(label) == "cancer", False
    named = format_list(meanings[index] for index in cases).replace(" and ", " or ")
    is_plain_yes = all(parse_plain_yes_no(meanings[index]) == 1 for index in cases) and not is_stage
    fallback = (
        title.strip()
        if is_plain_yes
        else named
        if re.search(r"[^\W\d]{4}", named)
        else f"{title.strip()} {named}"
    )
    label = label or default_label or (CANCER if is_cancer else fallback)
    notes = make_cell_notes(field, np.isnan(values) & (cells.codes >= 0), "unreadable", "is not a stage")
    notes.append(_summarise_outcome(field, levels, states, values))
    if assumed:
        text = (
            f"does not name a disease, so its cases are taken to have {CANCER}. If not, give the outcome's "
            "name."
        )
        notes.append(make_column_note(field, "outcome-assumed", text))
    return Outcome(field.header, tuple(levels[index] for index in cases), label, is_cancer, values), notes


def _find_unsettled_levels(levels: list[str], positive: Sequence[str]) -> list[str]:
    """The values that say neither case nor control, unless the user counts them as cases."""
    keys = {level: make_answer_key(level) for level in levels}
    gap_codes = GAP_CODES if set(keys.values()) - GAP_CODES == {"0", "1"} else ()
    expected = set(map(make_answer_key, positive))
    return [
        level
        for level, key in keys.items()
        if key not in expected
        and (key in gap_codes or re.search(r"^#[A-Z]|\?", level) or _UNSETTLED.search(normalize_words(level)))
    ]


def _classify_evident_levels(
    field: Field, levels: list[str], meanings: list[str], is_stage: bool
) -> list[float]:
    states = [_is_case(meaning) for meaning in meanings]
    if len(levels) == 1:
        return [1.0]
    if None not in states and not is_stage:
        return [float(bool(state)) for state in states]
    if len(levels) > 50:
        raise InputError(
            f'Column "{field.header}" has {len(levels):,} different values. Choose a column that says '
            "who is a case, such as the diagnosis, or name the values that count as cases."
        )
    choices = ["late", *levels] if is_stage else levels
    example = next(
        (level for level in levels if classify_subject(level) == "cancer"),
        choices[0] if is_stage else "VALUE",
    )
    text = (
        f'Column "{field.header}" has the values {quote_list(levels, limit=15)}. Which of them count as '
        "cases?"
    )
    raise Question(text, "positive", f'--positive "{example}"', choices)


def _classify_chosen_levels(
    field: Field, levels: list[str], meanings: list[str], positive: Sequence[str], is_stage: bool
) -> list[float]:
    def is_same(expected: str, level: str) -> bool:
        key = make_answer_key(expected)
        if (
            is_stage
            and (found := _STAGE.fullmatch(key))
            and (own := _STAGE.fullmatch(make_answer_key(level)))
        ):
            return parse_stage(expected) == parse_stage(level) and found[2] in (None, own[2])
        return key == make_answer_key(level) or (
            parse_plain_yes_no(expected) is not None
            and parse_plain_yes_no(expected) == parse_plain_yes_no(level)
        )

    states = [0.0] * len(levels)
    for expected in positive:
        matches = [
            index
            for index, level in enumerate(levels)
            if is_same(expected, level) or is_same(expected, meanings[index])
        ]
        if not matches:
            raise InputError(
                f'No patient has "{expected}" in the column "{field.header}". '
                f"{suggest_choice(expected, levels)}"
            )
        for index in matches:
            states[index] = 1.0
    if any(make_answer_key(expected) in ("crc", "cancer", "colorectalcancer") for expected in positive):
        missed = [
            level
            for level, state in zip(levels, states, strict=True)
            if not state and classify_subject(level) == "cancer"
        ]
        if missed and len(missed) < states.count(0.0):
            text = (
                f'In the column "{field.header}", {quote_list(missed)} would count as free of cancer beside '
                f"{quote_list(positive)}. Which values count as cases?"
            )
            options = " ".join(f'--positive "{value}"' for value in [*positive, *missed[:6]])
            raise Question(text, "positive", options, levels)
    if is_stage:
        unstaged = [bool(re.fullmatch("stagex|x", make_answer_key(level))) for level in levels]
        return [np.nan if unknown else state for unknown, state in zip(unstaged, states, strict=True)]
    return states


def _check_classes(field: Field, levels: list[str], states: list[float]) -> None:
    if 0.0 not in states or 1.0 not in states:
        raise InputError(
            f'The outcome "{field.header}" has only one class: every patient with an outcome has '
            f"{quote_list(levels).replace(' and ', ' or ')}, all on the same side. "
            "Learning needs both cases and controls. Add the others, or read the file without an outcome."
        )


def _is_cancer(title: str, cases: list[str]) -> tuple[bool, bool]:
    """Whether the cases have colorectal cancer, and whether that is only assumed."""
    if all(classify_subject(case) == "cancer" for case in cases):
        return not _OTHER.search(normalize_words(title)), False
    plain = all(_is_case(case) for case in cases) or (
        len(cases) == 1 and cases[0].isdigit() and cases[0] != "0"
    )
    about = classify_subject(title)
    return plain and about != "other", plain and about == "generic"


def _summarise_outcome(field: Field, levels: list[str], states: list[float], values: np.ndarray) -> Note:
    def describe_class(state: float, noun: str) -> str:
        spelled = quote_list(level for level, own in zip(levels, states, strict=True) if own == state)
        return f"{noun}: {(values == state).sum():,} ({spelled})."

    text = f"is the outcome. {describe_class(1, 'Cases')} {describe_class(0, 'Controls')}"
    if gaps := np.isnan(values).sum():
        text += f" Rows with no outcome: {gaps:,}. A patient with none is scored but not learned from."
    return make_column_note(field, "outcome", text)
