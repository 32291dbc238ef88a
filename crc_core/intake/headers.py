"""What a header says: which item, in which unit, with which codes."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from crc_core.intake.cell_parsing import parse_range
from crc_core.intake.normalization import (
    collect_name_keys,
    compile_word_pattern,
    is_unit,
    make_name_key,
    make_unit_key,
    normalize_text,
    normalize_words,
)
from crc_core.intake.resemblance import (
    find_resembled_item,
    find_sequence,
    has_only_neutral_words,
    is_qualitative,
)
from crc_core.vocabulary import ENTRIES, NOT_FEATURES, STOOL_TESTS

_BRACKETS = re.compile(r"[(\[{【]([^()\[\]{}【】]*)[)\]}】]")
_BREAKS = re.compile(
    r"[\s_,;:/.\-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?=%)"
    r"|(?<=[\u4e00-\u9fff])(?=[!-~μ×])|(?<=[!-~])(?=[\u4e00-\u9fff])"
)
_CODE_FIRST = re.compile(
    r"(?<![\w.])(-?\d+) ?[=:\-] ?([^\W\d][^=:,;/\d]*)|(?<![\d.])(\d) ?([\u4e00-\u9fff]+)"
)
_CODE_LAST = re.compile(r"([^\W\d][^=:,;/\d]*?) ?[=:] ?(-?\d+)")
_EXTENT = re.compile(
    r"((in|within|for|over|the|last|past)[ _])*[>≥]?=? ?\d+[ _]?(kg|%|(week|month|year|wk|mo)s?)", re.I
)
_FOOTNOTE = re.compile(r"(?<!\d)(?<!/m)(?<!/mm)\^\w(?![\w/])")
# REDCap exports each box of a checkbox question as a column.
_CHECKBOX = re.compile(r".*\(choice=['\"]?(.*?)['\"]?\)")
_CUTOFF = re.compile(r"(cut.?off|threshold)\W*\d+", re.IGNORECASE)
_LIMIT = re.compile(r"[<>≤≥]=? ?\d+(\.\d+)?")
_QUALIFIERS = collect_name_keys("qualifiers")
_CHINESE_QUALIFIERS = re.compile("^(血清|血浆|全血|是否有|是否|有无)|(测定|结果)$")
_SEX_AS_YES_NO = {"male": ("female", "male"), "female": ("male", "female")}
_DEVICES = {make_name_key(device): device for entry in ENTRIES.values() for device in entry.devices}


@dataclass(frozen=True)
class Heading:
    """`stem` is the header without its unit. `items` are the variables that it may name, likeliest first.

    `resembles` is the decisive item that a header with no `items` may nevertheless hold. `sequence` orders
    the columns of a repeated test.
    """

    stem: str
    items: tuple[str, ...] = ()
    vague: frozenset[str] = frozenset()
    unit: str = ""
    device: str = ""
    reference: str = ""
    codes: tuple[tuple[str, str], ...] = ()
    resembles: str = ""
    sequence: int = 1


def _index_items() -> dict[str, dict[str, bool]]:
    """For each name, the items that go by it and whether only vaguely."""
    index: dict[str, dict[str, bool]] = defaultdict(dict)
    for name, entry in ENTRIES.items():
        for header in (name, entry.variable.label, *entry.variable.synonyms):
            index[make_name_key(header)][name] = False
    for name, entry in ENTRIES.items():
        for header in entry.vague:
            index[make_name_key(header)].setdefault(name, True)
    return dict(index)


_ITEMS = _index_items()
_KIND_OF_HEADER = {
    make_name_key(header): (kind, rank)
    for kind, facts in reversed(list(NOT_FEATURES.items()))
    for rank, header in enumerate(facts.get("headers", ()))
    if make_name_key(header)
}


@lru_cache(maxsize=1024)
def read_header(header: str) -> Heading:
    """A whole name, whose other words must be a unit, a range, codes or a synonym; or a decisive item's term.

    >>> [(h.items, h.unit) for h in map(read_header, ["Ferritin, ng/mL", "血红蛋白(HGB)(g/L)", "Hb A2"])]
    [(('ferritin',), 'ng/mL'), (('hemoglobin',), 'g/L'), ((), '')]
    >>> read_header("Previous POC Hb g/dL").sequence, read_header("Hb at discharge").resembles
    (-1, 'hemoglobin')
    """
    text = get_question_text(header)
    heading = _read_whole_name(text)
    if heading.items and heading.items[0] in STOOL_TESTS:
        # Any stool test may be given as a number or as a yes or a no. Its cells decide.
        heading = replace(heading, items=tuple(dict.fromkeys(heading.items + STOOL_TESTS)))
    if heading.items:
        is_repeatable = ENTRIES[heading.items[0]].is_decisive
        return replace(heading, sequence=find_sequence(text, numbered=False)) if is_repeatable else heading
    item = find_resembled_item(text)
    return heading if item is None else _read_resembling_name(text, item, heading)


def get_question_text(header: str) -> str:
    """The header without its footnote mark. Of a REDCap checkbox, only the choice."""
    text = _FOOTNOTE.sub("", normalize_text(header)[:200]).rstrip("*†?: ")
    return choice[1] if (choice := _CHECKBOX.fullmatch(text)) else text


def _read_resembling_name(text: str, item: str, unmatched: Heading) -> Heading:
    """Take the unit, range and codes out of `text`. It names `item` if only neutral words remain."""
    items = STOOL_TESTS[:: -1 if is_qualitative(text) else 1] if item == "fit" else (item,)
    heading, parts = Heading(text, items), [_BRACKETS.sub(" ", text)]
    for remark in _BRACKETS.findall(text):
        if explained := _apply_remark(heading, remark.strip(), depth=3):
            heading = explained
        else:
            parts.append(remark)
    rest = _CUTOFF.sub(" ", " ".join(parts))
    if limit := _LIMIT.search(rest):
        heading, rest = replace(heading, reference=limit[0]), rest.replace(limit[0], " ")
    unit, rest = _extract_unit(rest, item)
    heading = replace(heading, unit=heading.unit or unit, sequence=find_sequence(rest))
    if has_only_neutral_words(rest, item, text):
        return heading
    return replace(heading, stem=unmatched.stem, items=(), resembles=item)


def _extract_unit(text: str, item: str) -> tuple[str, str]:
    """The longest run of words in `text` that is a unit of `item`, and the text without it."""
    unit_keys = {make_unit_key(unit) for unit in (*ENTRIES[item].units, *ENTRIES[item].device_units)}
    words = re.split(r"[\s_,;:]+|(?<=[\u4e00-\u9fff])(?=[!-~μ×])", text)
    for length in (4, 3, 2, 1):
        for start in range(len(words) - length + 1):
            unit = " ".join(words[start : start + length])
            if re.match(r"[^\W_]|×", unit) and make_unit_key(unit) in unit_keys:
                return unit, " ".join(words[:start] + words[start + length :])
    return "", text


def _read_whole_name(text: str) -> Heading:
    # pandas renames a second "CEA" to "CEA.1".
    text = re.sub(r"(?<=\D)\.\d$", "", text)
    key = make_name_key(text)
    if sexes := _SEX_AS_YES_NO.get(key.removeprefix("is").removeprefix("sex").removeprefix("gender")):
        return Heading(text, ("sex",), frozenset(["sex"]), codes=(("no", sexes[0]), ("yes", sexes[1])))
    if key in _ITEMS:
        return _make_heading(text, _ITEMS[key])
    remarks = [remark.strip() for remark in _BRACKETS.findall(text)]
    stem = _BRACKETS.sub(" ", text).strip(" /,") if remarks else text
    for name, rest in _list_splits(stem):
        if (items := _find_items(name)) and (
            heading := _apply_remarks(_make_heading(name, items), [rest, *remarks])
        ):
            return heading
    if remarks and is_unit(remarks[-1]):
        return Heading(text[: text.rindex(remarks[-1])].rstrip(" ([{【/"), unit=remarks[-1])
    name, _, last = text.rpartition(" ")
    if name and is_unit(last) and ("/" in last or name.endswith(",")):
        return Heading(name.rstrip(","), unit=last)
    return Heading(text)


def read_header_as(header: str, heading: Heading, item: str) -> Heading:
    """Once the user has named the item, the header's unit and codes count whatever its first words are.

    >>> read_header_as("Blutfarbstoff_g_dl", Heading("Blutfarbstoff_g_dl"), "hemoglobin").unit
    'g_dl'
    """
    if item in heading.items or heading.unit:
        return heading
    rests = [
        rest
        for _, rest in reversed(_list_splits(re.sub(r"[()\[\]]", " ", normalize_text(header)).strip()))
        if len(rest) > 1
    ]
    explained = (_apply_remarks(Heading(header, (item,)), [rest]) for rest in rests)
    return next(filter(None, explained), heading)


def _make_heading(stem: str, items: dict[str, bool]) -> Heading:
    return Heading(stem, tuple(items), frozenset(name for name, vague in items.items() if vague))


def _list_splits(text: str) -> list[tuple[str, str]]:
    """Every way to cut a text in two between words, the longest first part first."""
    cuts = [(text[: cut.start()], text[cut.end() :]) for cut in _BREAKS.finditer(text) if cut.start()]
    return [(text, ""), *reversed(cuts[:12])]


def _find_items(name: str) -> dict[str, bool] | None:
    key = make_name_key(name)
    if key in _ITEMS:
        return _ITEMS[key]
    first, _, rest = normalize_words(name.replace("'s ", " ")).partition(" ")
    if first in _QUALIFIERS or first in ("s", "b", "p", "has"):
        return _ITEMS.get(make_name_key(rest)) if len(rest) > 1 else None
    return None if key.isascii() else _ITEMS.get(_CHINESE_QUALIFIERS.sub("", key))


def _apply_remarks(heading: Heading, remarks: list[str]) -> Heading | None:
    for remark in filter(None, remarks):
        if (explained := _apply_remark(heading, remark, depth=3)) is None:
            return None
        heading = explained
    return heading


def _apply_remark(heading: Heading, remark: str, depth: int) -> Heading | None:
    key = make_name_key(remark)
    if shared := [name for name in heading.items if name in _ITEMS.get(key, ())]:
        return replace(heading, items=tuple(shared))
    if re.fullmatch(r"[<>≤≥= ]*[\d.,]+( ?[-~] ?[\d.,]+)?", remark) and parse_range(remark):
        return replace(heading, reference=remark)
    if not key or key in _QUALIFIERS or key in ("ref", "range", "normal", "quantitative", "qualitative"):
        return heading
    if device := _DEVICES.get(key):
        return replace(heading, device=device)
    unit = re.sub(r"^in[ _]", "", remark)
    if is_unit(unit):
        return (
            None
            if heading.unit and make_unit_key(heading.unit) != make_unit_key(unit)
            else replace(heading, unit=unit)
        )
    if _EXTENT.fullmatch(remark) and all(ENTRIES[name].variable.group == "symptom" for name in heading.items):
        return heading
    if codes := read_codes(remark):
        return replace(heading, codes=codes)
    for first, rest in _list_splits(remark)[1:] if depth else ():
        half = _apply_remark(heading, first, 0)
        if half and (whole := _apply_remark(half, rest, depth - 1)):
            return whole
    return None


def read_codes(text: str) -> tuple[tuple[str, str], ...]:
    """
    >>> read_codes("1=male, 2=female"), read_codes("M=1 F=0")
    ((('1', 'male'), ('2', 'female')), (('1', 'M'), ('0', 'F')))
    """
    if re.match(r"-?\d", text):
        pairs = [(a or c, (b or d).strip()) for a, b, c, d in _CODE_FIRST.findall(text)]
        return tuple(pairs)
    return tuple((code, meaning.strip()) for meaning, code in _CODE_LAST.findall(text))


def get_named_kind(header: str) -> tuple[str, int] | None:
    """The key in NOT_FEATURES whose whole name this header is, and the name's rank there."""
    key = make_name_key(header)
    if key in _KIND_OF_HEADER:
        return _KIND_OF_HEADER[key]
    return _KIND_OF_HEADER.get(make_name_key(_BRACKETS.sub("", normalize_text(header)))) or (
        _KIND_OF_HEADER.get(key[:-1] + "no") if key.endswith("#") else None
    )


def get_header_rank(header: str) -> float:
    """Of several columns of one kind, such as ids, the one with the lowest rank is the best."""
    return (get_named_kind(header) or ("", math.inf))[1]


def get_header_kind(header: str) -> str | None:
    """The key in NOT_FEATURES that this header falls under, by its whole name or by one of its words.

    >>> [get_header_kind(header) for header in ("MRN", "Dx_Bin", "LargestPolypType", "Hx_of_Polyps")]
    ['patient_id', 'outcome', 'endoscopy', None]
    """
    if named := get_named_kind(header):
        return named[0]
    words = normalize_words(header)
    for kind, included, excluded in _compile_kind_patterns():
        if included.search(words) and not excluded.search(words):
            return kind
    return None


@cache
def _compile_kind_patterns() -> list[tuple[str, re.Pattern[str], re.Pattern[str]]]:
    return [
        (kind, compile_word_pattern(facts["words"]), compile_word_pattern(facts.get("unless", ())))
        for kind, facts in NOT_FEATURES.items()
        if "words" in facts
    ]


def is_known(header: str) -> bool:
    return bool(header) and bool(get_named_kind(header) or read_header(header).items)


def count_known(text: str) -> int:
    """How many of the first cells of a text file are known headers, units or words for a sex."""
    cells = {cell.strip('" ') for cell in re.split(r"[,;|\t\r\n<>]", text[:3000])[:300]}
    return sum(is_known(cell) or is_unit(cell) or cell in ("男", "女") for cell in cells if len(cell) < 60)
