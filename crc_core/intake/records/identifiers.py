"""What each table says about who its rows are: the ids that can be trusted, names, births and hospitals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crc_core.intake.columns.parsed_column import make_column_note
from crc_core.intake.formatting import format_list
from crc_core.intake.modalities.names import is_barcode, patient_key
from crc_core.intake.normalization import has_word, make_name_key, normalize_text
from crc_core.intake.records.persons import make_person_name_key
from crc_core.intake.table.fields import Field, Table, factorize_rows
from crc_core.notes import InputError, Note
from crc_core.vocabulary import WORDS

# Excel shows a long number as 1.10101E+17, and keeps only its first 15 digits.
_ROUNDED = r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+|[0-9]{15}0{2,}"
# pandas leaves a pattern with \s or \d to Python's engine, which is seven times slower than pyarrow's.
_SPACES = " \t\r\n\xa0\u2007\u202f\u3000"
_MAX_EXACT_NUMBER = 1e15
_PLACEHOLDERS = {make_name_key(word) for word in (*WORDS["missing"], *WORDS["placeholder_id"])}


@dataclass(eq=False)
class IdentityColumns:
    """A table's columns that tell people apart. The arrays have a value for each row.

    `ids` are the columns that may be the patient's id, best first. `births` are as in `persons.py`, and
    `years` are those of the rows' dates. `has_barcodes` lets the samples of one TCGA patient share an id.
    """

    table: Table
    ids: list[Field]
    is_id_stated: bool
    is_serial: bool
    has_barcodes: bool
    names: list[Field]
    hospital: Field | None
    births: np.ndarray
    sexes: np.ndarray
    ages: np.ndarray
    years: np.ndarray


@dataclass(eq=False)
class IdentifiedTable:
    """`persons` has a row for each distinct combination of identifiers, and `key` is "" without a usable id.

    `orphans` pairs each person that cannot be identified with the one above whom it may belong to, or itself.
    """

    persons: pd.DataFrame
    person_of_row: np.ndarray
    id_field: Field | None
    is_long: bool
    origin: str
    orphans: list[tuple[int, int]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def make_id_keys(ids: pd.Series) -> pd.Series:
    """What the spellings of an id share, or "" for one that identifies nobody.

    >>> make_id_keys(pd.Series(["ab 12-3", "AB123", "TBC", "1.10101E+17", "0000"])).tolist()
    ['ab123', 'ab123', '', '', '']
    """
    return _apply_to_irregular(ids, _normalize_ids, ids.str.lower())


def _apply_to_irregular(
    ids: pd.Series, function: Callable[[pd.Series], pd.Series], default: pd.Series | str
) -> pd.Series:
    """Most ids are a number after a prefix, for which `function` would give `default` and need not run."""
    is_irregular = ~ids.str.fullmatch("[1-8][0-9]{0,14}|[A-Za-z]{1,8}[0-9]{2,}")
    result = pd.Series(default, ids.index, dtype="str")
    return result.mask(is_irregular, function(ids[is_irregular])) if is_irregular.any() else result.copy()


def _normalize_ids(ids: pd.Series) -> pd.Series:
    if (is_wide := ~ids.str.isascii()).any():
        ids = ids.mask(is_wide, ids[is_wide].map(normalize_text))
    keys = ids.str.lower().str.replace(f"^'|^patient/|[{_SPACES}-]+", "", regex=True)
    is_placeholder = keys.str.strip(".,/?#_()[]*").str.replace("/", "").isin(_PLACEHOLDERS)
    return keys.mask(
        is_placeholder | ids.str.fullmatch(_ROUNDED) | keys.str.fullmatch(r"0{3,}|9{6,}|x{3,}"), ""
    )


def make_loose_keys(ids: pd.Series) -> pd.Series:
    """Without the leading zeros, final ".0", marks and remarks that may or may not make another id."""
    pattern = rf"[(（].*|\.0$|^[{_SPACES}0-]+|[{_SPACES}*#?!-]+"
    return _apply_to_irregular(
        ids, lambda own: own.str.lower().str.replace(pattern, "", regex=True), ids.str.lower()
    )


def identify_tables(tables: Sequence[IdentityColumns]) -> list[IdentifiedTable]:
    """Each table is keyed by the id that it shares with the others, such as the NHS or hospital number."""
    known: dict[str, pd.Series] = {}
    known_people: set[tuple[str, int]] = set()
    identified = {}
    for columns in sorted(tables, key=lambda columns: -len(columns.ids)):
        id_field, aliases = _choose_id_field(columns, known)
        identified[columns] = result = _list_persons(columns, id_field)
        persons = result.persons
        if aliases is not None:
            persons["key"] = persons["key"].map(aliases).astype("str").fillna(persons["key"])
        if len(tables) > 1:
            people = set(
                persons.loc[
                    (persons["name_key"] != "") & (persons["birth"] > 0), ["name_key", "birth"]
                ].itertuples(False, None)
            )
            if aliases is None and not people.isdisjoint(known_people):
                # The files number their patients differently, and only names and births can join them.
                persons.loc[(persons["name_key"] != "") & (persons["birth"] > 0), "key"] = ""
            known_people |= people
            known = _collect_aliases(columns, result) | known
    return [identified[columns] for columns in tables]


def _choose_id_field(
    columns: IdentityColumns, known: dict[str, pd.Series]
) -> tuple[Field | None, pd.Series | None]:
    """The id column that has most ids of an earlier table, and the patient's key for each of those ids."""
    candidates = columns.ids[: 1 if columns.is_id_stated else None]
    matches = []
    for position, candidate in enumerate(candidates if known and not columns.is_serial else ()):
        keys = make_id_keys(pd.Series(candidate.cells.factorize()[0], dtype="str"))
        for header, aliases in known.items():
            if count := int(keys.isin(aliases.index).sum()):
                matches.append((header == make_name_key(candidate.title), count, -position, header))
    if not matches:
        return next(iter(candidates), None), None
    _, _, position, header = max(matches)
    return candidates[-position], known[header]


def _collect_aliases(columns: IdentityColumns, table: IdentifiedTable) -> dict[str, pd.Series]:
    """For each id column, the patient's key by id, where an id has only one patient."""
    aliases = {}
    for candidate in () if columns.is_serial else columns.ids:
        if candidate is not table.id_field and has_word(candidate.title, "specimen_id"):
            continue
        texts, indices = candidate.cells.factorize()
        rows = factorize_rows(indices, table.person_of_row)[1]
        pairs = pd.DataFrame(
            {
                "id": make_id_keys(pd.Series(texts, dtype="str")).array[indices[rows]],
                "key": table.persons["key"].array[table.person_of_row[rows]],
            }
        )
        pairs = pairs[(pairs != "").all(axis=1)].drop_duplicates().drop_duplicates("id", keep=False)
        aliases[make_name_key(candidate.title)] = pairs.set_index("id")["key"]
    return aliases


def _factorize_column(column: Field | None, row_count: int) -> tuple[pd.Series, np.ndarray]:
    texts, indices = column.cells.factorize() if column else ([""], np.zeros(row_count, int))
    return pd.Series(texts, dtype="str"), indices


def _list_persons(columns: IdentityColumns, id_field: Field | None) -> IdentifiedTable:
    table, row_count = columns.table, len(columns.table.rows)
    typed_ids, id_indices = _factorize_column(id_field, row_count)
    if columns.has_barcodes:
        typed_ids, id_indices = _shorten_barcodes(typed_ids, id_indices)
    names = [_factorize_column(column, row_count) for column in columns.names]
    hospitals, hospital_indices = _factorize_column(columns.hospital, row_count)
    keys = _read_keys(columns, id_field, typed_ids, id_indices)
    ages = np.nan_to_num(columns.ages, nan=-1).astype(int) + 1
    details = [*(indices for _, indices in names), hospital_indices, columns.births, columns.sexes + 1, ages]
    has_name = np.any(
        [(texts != "").to_numpy()[indices] for texts, indices in names] or [np.zeros(row_count, bool)], axis=0
    )
    lacks_id = (keys == "").to_numpy()[id_indices]
    is_bare = ~has_name & (columns.births == 0) & (columns.sexes < 0) & (ages == 0)
    source_rows = _find_source_rows(
        table, id_indices, (typed_ids == "").to_numpy()[id_indices] & is_bare, details, id_field
    )
    is_alone = lacks_id & ~(has_name & table.is_long)
    if id_field is None and not names and table.is_long:
        _check_single_report(table)
        details, is_alone, source_rows = [], np.zeros(row_count, bool), None
    person_of_row, rows = factorize_rows(
        id_indices, *details, np.where(is_alone, np.arange(1, row_count + 1), 0)
    )
    if source_rows is not None:
        person_of_row, distinct = pd.factorize(person_of_row[source_rows])
        rows, lacks_id, has_name = rows[distinct], lacks_id[source_rows], has_name[source_rows]

    full_names = pd.Series("", range(len(rows)), dtype="str")
    for texts, indices in names:
        full_names = (full_names + " " + texts.array[indices[rows]]).str.strip()
    typed = pd.Series(typed_ids.array[id_indices[rows]])
    hospital_names = pd.Series(hospitals.array[hospital_indices[rows]])
    persons = pd.DataFrame(
        {
            "row": table.rows[rows],
            "typed_id": typed,
            "key": keys.array[id_indices[rows]],
            "grouping": _apply_to_irregular(typed, _describe_grouping, ""),
            "name": full_names,
            "name_key": _map_distinct(full_names, make_person_name_key),
            "birth": columns.births[rows],
            "sex": np.array(["", "female", "male"])[columns.sexes[rows] + 1],
            "age": np.where(
                np.isnan(columns.ages[rows]),
                _count_age(columns.births[rows], columns.years[rows]),
                columns.ages[rows],
            ),
            "hospital": _map_distinct(hospital_names, make_name_key),
            "hospital_name": hospital_names,
            "is_national": id_field is not None and has_word(id_field.title, "national_id"),
            "is_scoped": columns.is_serial,
        }
    )
    persons["birth_year"] = columns.years[rows] - persons["age"]
    # An id such as "NA" stays as typed if only one row has it, although it joins nothing.
    unkeyed = typed[persons["key"] == ""]
    is_named = (
        unkeyed.str.contains(r"[^\W\d]") & ~unkeyed.str.fullmatch(_ROUNDED) & ~unkeyed.duplicated(keep=False)
    )
    is_specimen = (make_id_keys(unkeyed) != "") & ~unkeyed.str.fullmatch(r"\d{16,}")
    persons["label"] = typed.mask(~(is_named | is_specimen).reindex(typed.index, fill_value=True), "")
    lacks_id &= ~is_specimen.reindex(typed.index, fill_value=False).to_numpy()[person_of_row]
    result = IdentifiedTable(persons, person_of_row, id_field, table.is_long, table.fields[0].origin)
    if id_field is None:
        text = "No column holds patients' ids, so each is named after the sheet's row."
        result.notes.append(Note("no-id", "info", f"{result.origin}: {text}" if result.origin else text))
    elif lacks_id.any():
        _report_unidentified(result, table, id_field, lacks_id, has_name)
    return result


def _shorten_barcodes(ids: pd.Series, indices: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Xena's sheets have a row for each sample."""
    shortened = ids.map(lambda name: patient_key(name) if is_barcode(name) else name)
    codes, distinct = pd.factorize(shortened)
    return (ids, indices) if len(distinct) == len(ids) else (pd.Series(distinct, dtype="str"), codes[indices])


def _read_keys(
    columns: IdentityColumns, id_field: Field | None, typed_ids: pd.Series, indices: np.ndarray
) -> pd.Series:
    """The key of each distinct id."""
    keys = make_id_keys(typed_ids)
    if id_field is None:
        return keys
    cells = id_field.cells
    keys.iloc[np.unique(indices[(cells.codes == 0) & (cells.numbers >= _MAX_EXACT_NUMBER)])] = ""
    has_people = bool(columns.names) and bool(columns.births.all())
    if has_people and not columns.is_id_stated and has_word(id_field.title, "specimen_id"):
        return keys.str.slice(0, 0)
    # A row number is an id only within its own file.
    return keys.mask(keys != "", columns.table.name + "\0" + keys) if columns.is_serial else keys


def _find_source_rows(
    table: Table,
    id_indices: np.ndarray,
    is_blank: np.ndarray,
    details: list[np.ndarray],
    id_field: Field | None,
) -> np.ndarray | None:
    """In a report that names each patient on their first line only, that line for each row."""
    if not table.is_long or not is_blank.any() or is_blank[0]:
        return None
    named = np.flatnonzero(~is_blank)
    persons = id_indices[named] if id_field else factorize_rows(*details)[0][named]
    if ((np.diff(named) == 1) & (np.diff(persons) == 0)).any():
        return None
    return np.maximum.accumulate(np.where(is_blank, 0, np.arange(len(is_blank))))


def _check_single_report(table: Table) -> None:
    if any(column.positions is not None and len(column.positions) > 1 for column in table.fields):
        raise InputError(
            "The sheet has one row per test, but no column says whose test it is. Add a column headed "
            '"Patient ID", or say which column holds the ids.'
        )


def _report_unidentified(
    result: IdentifiedTable, table: Table, id_field: Field, lacks_id: np.ndarray, has_name: np.ndarray
) -> None:
    is_orphan = lacks_id & ~has_name
    if table.is_long and is_orphan.mean() > 0.5:
        raise InputError(
            f"{id_field.location} has no usable id in row "
            f"{format_list(table.rows[is_orphan].tolist())}, and no "
            "name tells whose test each row is. Excel rounds long ids, as in 1.10101E+17: export the "
            "file again "
            "and open that column as text."
        )
    persons, person_of_row = result.persons, result.person_of_row
    ages, sexes, births = (persons[name].to_numpy() for name in ("age", "sex", "birth"))
    is_blank = (persons["typed_id"] == "").to_numpy()
    last_identified = np.maximum.accumulate(np.where(is_orphan, -1, np.arange(len(is_orphan))))
    for row in np.flatnonzero(is_orphan).tolist():
        person, above = person_of_row[row], person_of_row[last_identified[row]]
        differs = abs(ages[person] - ages[above]) > 1 or any(
            detail[person] and detail[above] and detail[person] != detail[above] for detail in (sexes, births)
        )
        if last_identified[row] >= 0 and is_blank[person] and not differs:
            result.orphans.append((person, above))
        elif table.is_long:
            result.orphans.append((person, person))
    text = f"has no usable id in row {format_list(table.rows[lacks_id].tolist())}. Such an id joins no rows."
    result.notes.append(make_column_note(id_field, "no-id", text, warning=True))


def _describe_grouping(ids: pd.Series) -> pd.Series:
    """Where spaces or hyphens stand between digits, since "1-12" and "11-2" are different ids."""
    is_grouped = ids.str.contains(f"[0-9][{_SPACES}-]+[0-9]")
    digits = ids.where(is_grouped, "").str.replace(f"[^0-9{_SPACES}-]", "", regex=True).str.strip(" -")
    return digits.str.replace(f"[{_SPACES}-]+", "-", regex=True)


def _map_distinct(texts: pd.Series, function: Callable[[str], str]) -> pd.Series:
    indices, distinct = pd.factorize(texts)
    return pd.Series(pd.array(list(map(function, distinct.tolist())), dtype="str")[indices])


def _count_age(births: np.ndarray, years: np.ndarray) -> np.ndarray:
    return np.where(births > 0, years - births // 10000, np.nan)
