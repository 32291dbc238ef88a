"""One patient typed in, with no file. The values go through the same reading as a sheet's."""

import pandas as pd
import streamlit as st

import crc_core as crc
from crc_core.clinical.bands import Band
from crc_core.clinical.findings import SYMPTOMS
from crc_core.cohort import Cohort
from crc_core.model import Model
from crc_core.notes import InputError
from crc_core.vocabulary import VARIABLES
from ui import assessing, patient_panel, state, widgets
from ui.source import Source

_TYPED = {"age": "As in 64", "fit": "As in 85 or <10", "hemoglobin": "As in 118"}
_MOST_INPUTS = 20


def show(session: state.Session, model: Model) -> None:
    left, right = st.container(key="halves").columns([11, 10], gap="medium")
    with left:
        assessing.ask_setting(session.typed_settings, model)
        cells = _form(model)
    with right:
        if cells is None:
            st.info("Enter the age and the FIT result, and anything else that you know.")
            return
        if session.typed is None or session.typed[0] != cells:
            try:
                cohort = _read_cells(cells, model)
            except InputError as error:
                widgets.problem(error)
                return
            session.typed = (cells, state.Dataset(Source(), cohort, settings=session.typed_settings))
        _show_result(session.typed[1], cells, model)


def _show_result(dataset: state.Dataset, cells: dict[str, str], model: Model) -> None:
    variables, unread = model.inputs.variables | VARIABLES, _list_unread(dataset.cohort, cells)
    for name in unread:
        unit = variables[name].unit and f" in {variables[name].unit}"
        problem = f"“{cells[name]}” cannot be read as a value{unit}"
        widgets.caution(f"{variables[name].label}: {problem}. Correct it or empty it.")
    if any(column.question and column.meaning in model.inputs.variables for column in dataset.cohort.columns):
        return
    if model.setting is None and model.card.is_cancer not in dataset.settings:
        st.info("Choose the setting to see the risk.")
    elif (assessment := assessing.assess(dataset, model)) is not None:
        if unread and assessment.table["band"].iat[0] == Band.UNDER_THRESHOLD:
            st.info("No band is shown until every value can be read.")
        else:
            patient_panel.show(dataset, assessment, 0)


def _make_header(name: str) -> str:
    """A typed field's unit is in its header, so that a unit typed into the cell takes precedence."""
    return f"{VARIABLES[name].label} ({VARIABLES[name].unit})" if name in _TYPED else name


def _read_cells(cells: dict[str, str], model: Model) -> Cohort:
    variables = model.inputs.variables | VARIABLES
    filled = {name: cell for name, cell in cells.items() if cell}
    units = {name: variables[name].unit for name in filled if name not in _TYPED and variables[name].unit}
    row = {"patient_id": "Entered by hand"} | {_make_header(name): cell for name, cell in filled.items()}
    return crc.read_cohort(pd.DataFrame([row]), units=units)


def _list_unread(cohort: Cohort, cells: dict[str, str]) -> list[str]:
    """The names of the filled cells that gave no value. A FIT in words gives one in a derived column."""

    def is_read(header: str) -> bool:
        return any(
            column.question is None and cohort.get_column_values(column).notna().all()
            for column in cohort.columns
            if header in (column.header, column.header.rpartition(": ")[0])
            and (column.meaning or header not in map(_make_header, _TYPED))
        )

    return [name for name, cell in cells.items() if cell and not is_read(_make_header(name))]


def _form(model: Model) -> dict[str, str] | None:
    """Each variable's cell as a sheet would have it, or None while nothing is entered."""
    cells = {}
    with st.container(horizontal=True):
        for name, hint in _TYPED.items():
            label = _make_header(name)
            cells[name] = st.text_input(label, key=f"typed {name}", placeholder=hint, width=170).strip()
        cells["sex"] = st.selectbox("Sex", ["female", "male"], None, key="typed sex", width=170) or ""
    found = st.pills(
        "Findings",
        SYMPTOMS,
        selection_mode="multi",
        wrap=True,
        format_func=lambda name: VARIABLES[name].label,
    )
    others = [name for name in model.inputs.strongest(_MOST_INPUTS) if name not in (*cells, *SYMPTOMS)]
    for name, value in patient_panel.value_inputs(
        model.inputs, others, pd.Series(), f"typed {id(model)}"
    ).items():
        is_answer = model.inputs.variables[name].kind == "yes-no"
        cells[name] = "" if value is None else ("no", "yes")[int(value)] if is_answer else str(value)
    if not found and not any(cells.values()):
        return None
    return cells | {name: "yes" if name in found else "no" for name in SYMPTOMS}
