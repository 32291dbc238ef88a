"""Everyone in the file, those to refer first, beside the chosen patient."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from crc_core import wording
from crc_core.assessment import Assessment
from crc_core.figures.theme import BAND_COLOURS
from crc_core.reports.patient import tabulate_patients
from crc_core.reports.tables import to_csv_file, to_xlsx
from ui import assessing, patient_panel, state, timing, widgets

# A table with selections is sent to the browser whole, so a long list comes a page at a time.
_PAGE = 1000
# The grid wraps text only in rows that are higher than 4 rem.
_ROW_HEIGHT, _WRAPPED_ROW_HEIGHT, _MAX_TABLE_HEIGHT = 33, 61, 463
_HEADER_HEIGHT, _DETAILS_WIDTH, _SLOT_WIDTH = 36, 265, 45
_STEPPED = "stepped"


def show(dataset: state.Dataset, assessment: Assessment) -> None:
    counts = dataset.get_or_compute("counts", assessment, lambda: _counts(assessment))
    widgets.tiles(counts)
    notes = [note for note in assessment.notes if note.code != "model"]
    notes += [note for note in assessment.cohort.notes if note.code == "unused-results"]
    # One container, so that the list keeps its index on the page when a warning comes or goes.
    with st.container():
        for note in notes:
            if note.severity == "warning":
                widgets.show_note(note)
    left, right = st.container(key="halves").columns([13, 10], gap="medium")
    with left:
        with st.container():
            timing.show_timing_notice(dataset, assessment)
            chosen, among = _lists(dataset, assessment)
        assessing.settings(dataset, assessment)
        _exports(assessment)
        for note in notes:
            if note.severity != "warning":
                widgets.show_note(note)
    if chosen is not None:
        with right:
            patient_panel.show(dataset, assessment, chosen, lambda: _steps(dataset, among, chosen))


def _steps(dataset: state.Dataset, rows: np.ndarray, chosen: int) -> None:
    """The way through the list for a keyboard, and on a tablet, where the list is out of sight from here."""
    place = int(np.flatnonzero(rows == chosen)[0])
    for label, icon, to in (("Previous", "arrow_upward", place - 1), ("Next", "arrow_downward", place + 1)):
        exists = 0 <= to < len(rows)
        move = {f"patient {dataset.key}": int(rows[to]), _STEPPED: True} if exists else {}
        st.button(
            label,
            icon=f":material/{icon}:",
            disabled=not exists,
            on_click=st.session_state.update,
            args=(move,),
        )


def _counts(assessment: Assessment) -> dict[str, tuple[int, str]]:
    if not assessment.card.gives_bands:
        scored = int(assessment.scored["risk"].notna().sum())
        unscored = len(assessment.cohort) - scored
        return {
            "with a figure": (scored, BAND_COLOURS["under-threshold"]),
            "with none": (unscored, BAND_COLOURS[""]),
        }
    return {
        wording.BAND_LABELS[band]: (count, BAND_COLOURS[band])
        for band, count in assessment.count_bands().items()
    }


def _lists(dataset: state.Dataset, assessment: Assessment) -> tuple[int | None, np.ndarray]:
    """Draws the filters and the list. Gives the row of the patient to show, and the rows that it is among."""
    slots = None
    groups = {**wording.BAND_LABELS} if assessment.card.gives_bands else {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        kept: dict[str, Any] = {"persist_state": "session"}
        search = st.text_input(
            "Find a patient", placeholder="Id", key=f"search {dataset.key}", **kept
        ).strip()
        key = f"band {dataset.key} {len(groups)}"
        band = st.selectbox("Show", groups, None, groups.__getitem__, key=key, placeholder="All", **kept)
        if assessment.card.gives_bands:
            slots = st.number_input(
                "Colonoscopy slots", 0, None, None, key="slots", placeholder="Any", **kept
            )

    def matching(rows: np.ndarray) -> np.ndarray:
        ids = assessment.cohort.patient_ids.iloc[rows]
        return rows[ids.str.contains(search, case=False, regex=False)] if search else rows

    def filtered() -> np.ndarray:
        queue = assessment.queue
        return matching(queue if band is None else queue[assessment.table["band"].iloc[queue] == band])

    queue = dataset.get_or_compute("filtered", (assessment, search, band), filtered)
    given = None
    if slots is not None:
        given, sentence = dataset.get_or_compute(
            "slots", (assessment, slots), lambda: _allocation(assessment, slots)
        )
        widgets.text(sentence)
    chosen = st.session_state.get(f"patient {dataset.key}")
    if chosen is None or chosen not in queue:
        chosen = int(queue[0]) if len(queue) else None
    if chosen is None:
        st.caption("No patient matches.")
    else:
        _table(dataset, assessment, queue, chosen, given)
    return chosen, queue


def _allocation(assessment: Assessment, slots: int) -> tuple[pd.Index, str]:
    patients = assessment.allocate(slots)
    inside, outside = patients[patients["slot"]], patients[~patients["slot"]]
    found, left = (
        f"{n:,.0f}" if n >= 10 else f"{n:.1f}" for n in (inside["risk"].sum(), outside["risk"].sum())
    )
    sentence = (
        f"Expect about {found} cancers among the {len(inside):,} who get a slot, and {left} among the other "
        f"{len(outside):,}."
    )
    if waiting := (outside["band"] == "refer").sum():
        sentence += f" Referrals left without a slot: {waiting:,}."
    if undecided := (outside["band"] == "needs-decision").sum():
        sentence += f" Patients without a slot who still need a decision: {undecided:,}."
    sentence += " Both numbers rest on the figures alone, without the flags."
    if assessment.scored["risk"].isna().any():
        sentence += " Patients with no figure add to neither number."
    return inside.index, sentence


def _table(
    dataset: state.Dataset, assessment: Assessment, rows: np.ndarray, chosen: int, given: pd.Index | None
) -> None:
    place, stepped = st.container(), st.session_state.pop(_STEPPED, False) and chosen in rows
    if len(rows) > _PAGE:
        key = f"page {len(rows)}"
        if stepped:
            st.session_state[key] = int(np.flatnonzero(rows == chosen)[0]) // _PAGE + 1
        label = f"Page, of {-(-len(rows) // _PAGE):,} with {_PAGE:,} rows each"
        page = st.number_input(label, 1, -(-len(rows) // _PAGE), key=key, width=240)
        rows = rows[(page - 1) * _PAGE : page * _PAGE]
    table = tabulate_patients(assessment, rows)
    if given is not None:
        table.insert(1, "Slot", np.where(np.isin(rows, given), "Yes", ""))
    details_width = _DETAILS_WIDTH - _SLOT_WIDTH * (given is not None)
    row_height = _WRAPPED_ROW_HEIGHT if len(assessment.matters) else _ROW_HEIGHT

    # The key changes with the rows and the choice, so the highlight always marks the patient on show.
    key = f"queue {dataset.key} {hash(rows.tobytes())} {chosen in rows}"

    def choose() -> None:
        selection = st.session_state[key]["selection"]
        picked = [cell[0] for cell in selection["cells"]] or selection["rows"]
        # A click outside the table also reports here, with the row that was already chosen.
        if picked and rows[picked[0]] != chosen:
            st.session_state[f"patient {dataset.key}"] = int(rows[picked[0]])
        highlighted = picked[:1] or np.flatnonzero(rows == chosen).tolist()
        st.session_state[key] = {"selection": {"rows": highlighted, "cells": []}}

    selected = {"selection": {"rows": np.flatnonzero(rows == chosen).tolist()}}
    if stepped:
        st.session_state[key] = selected
    with place:
        widgets.grid(
            table,
            "Patients, most urgent first",
            key=key,
            on_select=choose,
            selection_mode=["single-row", "single-cell"],
            selection_default=selected,
            row_height=row_height,
            height=min(_HEADER_HEIGHT + row_height * len(rows), _MAX_TABLE_HEIGHT),
            column_config={table.columns[-1]: st.column_config.TextColumn(width=details_width)},
        )


def _exports(assessment: Assessment) -> None:
    def whole_list() -> pd.DataFrame:
        return assessment.table.iloc[assessment.queue]

    with st.container(horizontal=True):
        widgets.download("List (.xlsx)", lambda: to_xlsx(whole_list()), "patient-list", "xlsx")
        widgets.download("List (CSV)", lambda: to_csv_file(whole_list()), "patient-list", "csv")
