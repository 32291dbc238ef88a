"""Which rows of which tables are one patient. Rows are never joined on a doubtful id."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from crc_core.intake.formatting import format_list
from crc_core.intake.records.identifiers import IdentifiedTable, make_loose_keys
from crc_core.intake.records.persons import find_contradictions, has_agreeing_identifier
from crc_core.notes import Note

_MAX_COMPARED = 50


@dataclass(frozen=True, eq=False)
class Identities:
    """`patients` has, for each table, the patient of each row. Patients are numbered as they first appear.

    `table` has each patient's `patient_id`, `name`, and the `table` and `row` of their first appearance.
    `doubts` has a `patient` and a `text` for each doubt about who a patient is.
    """

    patients: list[np.ndarray]
    table: pd.DataFrame
    doubts: pd.DataFrame
    notes: list[Note]


def resolve_identities(tables: Sequence[IdentifiedTable]) -> Identities:
    """Each table's rows are already reduced to persons: distinct combinations of id, name, sex and so on."""
    persons = pd.concat(
        [table.persons.assign(table=index) for index, table in enumerate(tables)], ignore_index=True
    )
    _assign_keys_by_name(persons, np.array([table.is_long for table in tables])[persons["table"]])
    resolver = _Resolver(persons, [table.origin for table in tables])
    resolver.split_contradictions()
    resolver.doubt_namesakes()
    resolver.doubt_similar_ids()
    resolver.doubt_unjoined_tables()
    patient_of_person = pd.factorize(resolver.groups)[0]
    offsets = np.cumsum([0, *(len(table.persons) for table in tables)])
    for table, offset in zip(tables, offsets, strict=False):
        resolver.doubt_orphans(np.array(table.orphans, int).reshape(-1, 2) + offset)
    patients = [
        patient_of_person[offset + table.person_of_row]
        for table, offset in zip(tables, offsets, strict=False)
    ]
    doubts = pd.DataFrame(resolver.doubts, columns=["patient", "text"])
    doubts = doubts.assign(patient=patient_of_person[doubts["patient"].to_numpy(int)]).drop_duplicates()
    notes = [note for table in tables for note in table.notes]
    if len(doubts):
        text = (
            f"Patients whose identity is in doubt: {doubts['patient'].nunique():,}. {doubts['text'].iat[0]}"
        )
        notes.append(Note("identity", "warning", text))
    return Identities(patients, resolver.label_patients(patient_of_person), doubts, notes)


def _assign_keys_by_name(persons: pd.DataFrame, is_long: np.ndarray) -> None:
    """A person with no usable id joins others by name and birth date; within a list of tests, by name."""
    lacks_id = (persons["key"] == "").to_numpy()
    persons["has_id"] = ~lacks_id
    if not lacks_id.any():
        return
    has_name = (persons["name_key"] != "").to_numpy()
    is_known = has_name & (persons["birth"] % 10000 > 0).to_numpy()
    person_keys = "\0" + persons["name_key"] + "\0" + persons["birth"].astype(str)
    ids = persons["key"][is_known & ~lacks_id].groupby(person_keys).agg(["first", "nunique"])
    by_birth = person_keys.map(ids["first"][ids["nunique"] == 1]).astype("str").fillna(person_keys)
    by_name = "\0" + persons["name_key"] + "\0" + persons["table"].astype(str) + "\0" + persons["typed_id"]
    alone = "\0" + persons.index.astype(str)
    persons["key"] = np.select(
        [~lacks_id, is_known, has_name & is_long], [persons["key"], by_birth, by_name], alone
    )


class _Resolver:
    """`groups` has one number for all persons of one patient. `doubts` pairs a person with a text."""

    def __init__(self, persons: pd.DataFrame, origins: list[str]) -> None:
        self._persons, self._origins = persons, origins
        self.groups = pd.factorize(persons["key"])[0]
        self.doubts: list[tuple[int, str]] = []

    def split_contradictions(self) -> None:
        """Rows that share an id are different patients if anything else about them disagrees."""
        next_group = self.groups.max() + 1
        for members in self._list_groups(self.groups, self._find_disagreeing()):
            clusters = _cluster_persons(members)
            if len(clusters) > 1:
                clusters = _cluster_persons(members, is_id_shared=True)
            for cluster in clusters[1:]:
                self.groups[[person.Index for person in cluster]] = next_group
                next_group += 1
            for one, other in combinations(clusters[:_MAX_COMPARED], 2):
                differences = {name for a in one for b in other for name in find_contradictions(a, b, 0)}
                # Two hospitals may each number their patients from 1, and namesakes have no id in common.
                if one[0].has_id and ("hospital" not in differences or len(differences) == 1):
                    what = format_list(sorted(differences)) or "details"
                    self._doubt_both(one[0], other[0], f'have the id "{one[0].typed_id}" but another {what}')
            self.doubts += [
                (cluster[0].Index, "The id is shared by many different people.")
                for cluster in clusters[_MAX_COMPARED:]
            ]

    def _find_disagreeing(self) -> np.ndarray:
        """Marks the persons whose group has two different values of anything. Few do."""
        disagrees = np.zeros(self.groups.max() + 1, bool)
        if len(disagrees) == len(self.groups):
            return disagrees
        for name, gap in (("name_key", ""), ("birth", 0), ("sex", ""), ("hospital", ""), ("grouping", "")):
            is_known = (self._persons[name] != gap).to_numpy()
            codes, groups = pd.factorize(self._persons[name])[0][is_known], self.groups[is_known]
            last = np.zeros(len(disagrees), int)
            last[groups] = codes
            disagrees[groups[last[groups] != codes]] = True
        ages = self._persons["age"].groupby(self.groups)
        return disagrees[self.groups] | (ages.transform("max") - ages.transform("min") > 2).to_numpy()

    def doubt_namesakes(self) -> None:
        """Two patients with one name may be one person, whose results are then split between them."""
        keys = pd.factorize(self._persons["name_key"])[0]
        has_name = (self._persons["name_key"] != "").to_numpy()
        for one, other in self._list_pairs(keys, has_name):
            has_same_birth = one.birth and one.birth == other.birth
            is_alike = not find_contradictions(one, other, max_age_gap=1)
            if is_alike and (has_same_birth or not (one.has_id and other.has_id)):
                self._doubt_both(one, other, "have one name but no id in common, and may be one person")

    def doubt_similar_ids(self) -> None:
        """ "007" and "7" are two ids within a file, but may be one if Excel dropped the zeros of another."""
        has_id = self._persons["has_id"].to_numpy()
        keys = pd.factorize(make_loose_keys(self._persons["typed_id"]))[0]
        for one, other in self._list_pairs(keys, has_id):
            differs_in_zeros = one.key.lstrip("0") == other.key.lstrip("0")
            is_separate = one.key == other.key or (one.table == other.table and differs_in_zeros)
            if (
                not is_separate
                and not (one.is_scoped or other.is_scoped)
                and not find_contradictions(one, other)
            ):
                text = f'have the ids "{one.typed_id}" and "{other.typed_id}", which may be one id'
                self._doubt_both(one, other, text)

    def doubt_unjoined_tables(self) -> None:
        """Where a file shares no patient with the others, one date of birth in both may be a failed join."""
        tables, births = self._persons["table"].to_numpy(), self._persons["birth"].to_numpy()
        if len(self._origins) == 1:
            return
        is_joined = pd.Series(tables).groupby(self.groups).transform("nunique").to_numpy() > 1
        unjoined = set(range(len(self._origins))) - set(tables[is_joined].tolist())
        for one, other in self._list_pairs(pd.factorize(births)[0], births % 10000 > 0) if unjoined else ():
            is_candidate = one.table != other.table and not unjoined.isdisjoint((one.table, other.table))
            if (
                is_candidate
                and not self._have_distinct_ids(one, other)
                and not find_contradictions(one, other)
            ):
                self._doubt_both(one, other, "have one date of birth, and may be one person")

    @staticmethod
    def _have_distinct_ids(one: Any, other: Any) -> bool:
        """Whether the two have ids of one form, such as two NHS numbers, which then tell them apart."""
        forms = {re.sub(r"\d", "0", person.key) for person in (one, other)}
        return one.has_id and other.has_id and len(forms) == 1

    def doubt_orphans(self, pairs: np.ndarray) -> None:
        """A row with no id and no name may continue the row above it. Each of `pairs` has the two persons."""
        for person, above in zip(*map(self._get_persons, pairs.T), strict=True):
            text = f"R{self._describe_location(person)[1:]} has no usable id and no name, and may belong to "
            text += "another patient." if above.Index == person.Index else f'"{above.typed_id}" above it.'
            self.doubts += [(person.Index, text), (above.Index, text)]

    def label_patients(self, patient_of_person: np.ndarray) -> pd.DataFrame:
        """Each patient's id as first typed, made unique by their hospital or row."""
        persons = self._persons
        first = persons.groupby(patient_of_person)[["table", "row", "hospital_name"]].first()
        typed = persons["label"].replace("", None).groupby(patient_of_person).first()
        names = persons["name"].replace("", None).groupby(patient_of_person).first()
        labels = typed.fillna("").astype("str")
        if (is_unclear := (labels == "") | labels.duplicated(keep=False)).any():
            unclear = first[is_unclear]
            origins = np.array([origin and f" of {origin}" for origin in self._origins], object)
            rows = "row " + unclear["row"].astype("str") + origins[unclear["table"]]
            by_hospital = labels[is_unclear] + " (" + unclear["hospital_name"] + ")"
            is_distinct = (unclear["hospital_name"] != "") & ~by_hospital.duplicated(keep=False)
            suffixed = by_hospital.where(is_distinct, labels[is_unclear] + " (" + rows + ")")
            labels[is_unclear] = suffixed.where(labels[is_unclear] != "", rows)
        return first[["table", "row"]].assign(patient_id=labels, name=names.astype("str"))

    def _get_persons(self, indices: np.ndarray) -> list[Any]:
        return list(self._persons.iloc[indices].itertuples()) if len(indices) else []

    def _list_groups(self, keys: np.ndarray, mask: np.ndarray) -> list[list[Any]]:
        by_key = defaultdict(list)
        for person in self._get_persons(np.flatnonzero(mask)):
            by_key[keys[person.Index]].append(person)
        return list(by_key.values())

    def _list_pairs(self, keys: np.ndarray, mask: np.ndarray) -> Iterable[tuple[Any, Any]]:
        """The pairs of persons in `mask` who share a key and are different patients."""
        last = np.zeros(keys.max() + 1, int)
        last[keys[mask]] = self.groups[mask]
        shared = np.isin(keys, keys[mask & (last[keys] != self.groups)])
        for members in self._list_groups(keys, mask & shared):
            # Among many namesakes, only those of a similar birth date and age can be one person.
            members.sort(key=lambda person: (person.birth, np.nan_to_num(person.age)))
            for position, one in enumerate(members):
                for other in members[position + 1 : position + _MAX_COMPARED]:
                    if self.groups[one.Index] != self.groups[other.Index]:
                        yield one, other

    def _describe_location(self, person: Any) -> str:
        origin = self._origins[person.table]
        return f"row {person.row}" + (origin and f" of {origin}")

    def _doubt_both(self, one: Any, other: Any, statement: str) -> None:
        first, second = sorted((one, other), key=lambda person: person.Index)
        text = f"R{self._describe_location(first)[1:]} and {self._describe_location(second)} {statement}."
        self.doubts += [(one.Index, text), (other.Index, text)]


def _cluster_persons(members: list[Any], is_id_shared: bool = False) -> list[list[Any]]:
    """Groups without a contradiction. The most complete persons come first, so row order does not matter.

    Once an id is known to be shared, it no longer excuses a difference in age.
    """

    def has_contradiction(one: Any, other: Any) -> bool:
        is_vouched = not is_id_shared or has_agreeing_identifier(one, other)
        return bool(find_contradictions(one, other) if is_vouched else find_contradictions(one, other, 0))

    def get_rank(person: Any) -> tuple[Any, ...]:
        details = (person.name_key, person.birth, person.sex, person.hospital, np.nan_to_num(person.age))
        return -sum(map(bool, details)), -len(person.name_key), details

    clusters: list[list[Any]] = []
    for person in sorted(members, key=get_rank):
        fitting = [
            cluster
            for cluster in clusters[-_MAX_COMPARED:]
            if not any(has_contradiction(person, other) for other in cluster[:_MAX_COMPARED])
        ]
        if len(fitting) > 1:
            fitting = [cluster for cluster in fitting if has_agreeing_identifier(person, cluster[0])]
        if len(fitting) == 1:
            fitting[0].append(person)
        else:
            clusters.append([person])
    return clusters
