"""What omics and voice layers add to each page. Without a layer, only the folded expander shows."""

from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

import crc_core as crc
from crc_core.notes import InputError
from ui import guard, state, widgets
from ui.memory import require_free_memory
from ui.source import Source

if TYPE_CHECKING:
    from crc_core.cohort import Cohort
    from crc_core.evaluation import Evaluation

_EXAMPLE = Path(__file__).resolve().parent.parent / "sample_data" / "omics"
_OMICS = ("mrna", "mirna", "methylation", "protein")
_MOST_NOTES = 12
_HEATMAP_FEATURES = 30
_PROBLEM = "layer problem"
_BY_LAYER = "layer comparison"


def has_layers(cohort: Cohort) -> bool:
    return any(column.variable.layer and column.role == "feature" for column in cohort.columns)


def add_more(session: state.Session) -> None:
    """The Upload page's expander."""
    dataset = session.dataset
    with st.expander("Add more data", key="more data", on_change="rerun") as expander:
        if not expander.open:
            return
        st.caption(
            "For research: join omics matrices (TCGA, cBioPortal or Xena, gzipped or not) to the sheet by "
            "patient, or a zip of the voice recordings that a column of the sheet names."
        )
        if dataset is None:
            st.caption("Upload the clinical sheet first.")
        elif not guard.is_demo():
            _uploader(session, dataset)
        if dataset is not None and dataset.cohort.layers:
            _joined(session, dataset)
        else:
            note = "180 made-up tumours with their stage and four layers"
            st.button("Load the multi-omics example", help=note, on_click=_load_example, args=(session,))


def _uploader(session: state.Session, dataset: state.Dataset) -> None:
    names = [name for name in (*_OMICS, "voice") if name not in dataset.cohort.layers]
    with st.container(horizontal=True, vertical_alignment="center"):
        name = st.selectbox("Layer", names, key=f"layer {dataset.key}", accept_new_options=True, width=190)
        key = f"layer file {dataset.key} {name}"

        def add() -> None:
            if file := st.session_state[key]:
                _add(session, dataset.source, {name: (file.name, file.getvalue())})
                # The page would show it at its top, out of sight from here.
                st.session_state[_PROBLEM], session.problem = session.problem, None

        label = "A zip of WAV, FLAC or MP3 files" if name == "voice" else "Its matrix"
        st.file_uploader(label, key=key, on_change=add, disabled=not name)
    if problem := st.session_state.pop(_PROBLEM, None):
        widgets.problem(problem)


def _add(session: state.Session, source: Source, files: dict[str, tuple[str, bytes]]) -> None:
    """A matrix is parsed once here, as every later correction reads the cohort again."""
    from crc_core.intake.modalities.joining import layer_name
    from crc_core.intake.modalities.layer import Uploaded
    from crc_core.intake.modalities.matrices import read_matrix
    from crc_core.vocabulary import VOICE

    layers = dict(source.get_option("layers") or {})
    try:
        with require_free_memory(sum(len(content) for _, content in files.values())):
            for typed, (file, content) in files.items():
                name = layer_name(typed)
                layers[name] = Uploaded(file, content if name == VOICE else read_matrix(content))
            session.correct(source.with_options(layers=layers))
    except InputError as error:
        session.problem = error


def _load_example(session: state.Session) -> None:
    if not session.load_files([("synthetic_tumours.csv", (_EXAMPLE / "clinical.csv").read_bytes())]):
        return
    assert session.dataset is not None
    files = {name: (f"{name}.tsv", (_EXAMPLE / f"{name}.tsv").read_bytes()) for name in _OMICS}
    source = session.dataset.source.with_outcome(session.dataset.find_named_column("Stage"))
    _add(session, source.with_options(positive=["late"]), files)
    session.dataset.settings[False] = "cohort"


def _joined(session: state.Session, dataset: state.Dataset) -> None:
    from crc_core.figures import layers as figures
    from crc_core.intake.modalities.presence import overlap

    source = dataset.source

    def remove(name: str) -> None:
        layers = {other: file for other, file in source.get_option("layers").items() if other != name}
        session.correct(source.with_options(layers=layers))

    with st.container(horizontal=True):
        for name, file in source.get_option("layers").items():
            label, file_name = widgets.literal(f"Remove {name}"), widgets.literal(file)
            st.button(label, help=file_name, on_click=remove, args=(name,), icon=":material/close:")
    left, right = st.columns(2, gap="large")
    with left:
        table = dataset.get_or_compute("overlap", None, lambda: overlap(dataset.cohort))
        widgets.chart(figures.overlap(table), "Patients by the layers that they have", table)
    with right:
        notes = [note for note in dataset.cohort.notes if note.code == "layer"]
        for note in notes[:_MOST_NOTES]:
            widgets.show_note(note)
        if len(notes) > _MOST_NOTES:
            st.caption(f"The Notes tab has {len(notes) - _MOST_NOTES:,} more.")


def features(dataset: state.Dataset) -> None:
    """One layer's ranking and heatmap. The cohort needs an outcome."""
    from crc_core.features import MOST_OF_A_LAYER
    from crc_core.figures import features as feature_figures
    from crc_core.figures import layers as figures
    from crc_core.layer_views import describe, layer_names

    names = [name for name in layer_names(dataset.cohort) if name in dataset.cohort.layers]
    name = st.radio("Layer", names, format_func=widgets.literal, horizontal=True, key=f"shown {dataset.key}")
    try:
        ranking, table = dataset.get_or_compute(
            "layer features", name, lambda: describe(dataset.cohort, name, _HEATMAP_FEATURES)
        )
    except InputError as error:
        widgets.problem(error)
        return
    st.caption(
        f"On {len(table):,} patients who have this layer and an outcome. Of a wider layer, this page "
        f"describes the {MOST_OF_A_LAYER} features that vary most; models and `crc features` see them all."
    )
    left, right = st.container(key="halves").columns([2, 3], gap="large")
    with left:
        st.subheader("Relief weights")
        widgets.chart(
            feature_figures.weights(ranking, "Relief weight"), "Relief weights in the layer", ranking
        )
    with right:
        st.subheader("Features by patient")
        labels = ranking.set_index("feature")["label"][table.columns[2:]].tolist()
        widgets.chart(figures.heatmap(table, labels), "Heatmap of features by patient", table)
        st.caption("Features and patients are ordered by the outcome, so even noise shows some pattern.")


def comparison(dataset: state.Dataset, evaluation: Evaluation) -> None:
    """Each layer alone against all together, for the algorithms of a finished comparison."""
    from crc_core.evaluation import label
    from crc_core.figures import layers as figures
    from crc_core.wording import with_interval

    dataset.get_or_compute(
        _BY_LAYER, evaluation, lambda: dataset.start(_BY_LAYER, crc.compare_layers, evaluation)
    )
    job = dataset.jobs[_BY_LAYER]
    table = job.status.result
    widgets.watch(job, _BY_LAYER, table)
    if table is None:
        if job.status.finished:
            st.button("Try again", on_click=dataset.start, args=(_BY_LAYER, crc.compare_layers, evaluation))
        return
    st.caption(
        "Each layer is measured on the patients who have it. The last column gives all layers together on "
        "those same patients."
    )
    names = {key: label(key) for key in table["algorithm"]}
    left, right = st.container(key="halves").columns([4, 5], gap="large")
    with left:
        widgets.chart(figures.comparison(table, names), "AUC of each layer alone and of all together", table)
    with right:
        shown = {
            "Layer": table["layer"],
            "Algorithm": table["algorithm"].map(names),
            "Patients": table["patients"],
            "AUC": list(map(with_interval, table["auc"], table["auc_low"], table["auc_high"], strict=True)),
            "All together": table["auc_together"].map("{:.2f}".format, na_action="ignore"),
        }
        widgets.grid(table.assign(**shown)[list(shown)], "Each layer alone", height="content")
    for row in table[table["error"] != ""].drop_duplicates(["layer", "error"]).itertuples():
        widgets.caution(f"No result for {row.layer} alone. {row.error}")


def spectrogram(cohort: Cohort, row: int) -> None:
    """What the voice networks hear of this row's speaker, if there is a recording."""
    name = next((column.variable.name for column in cohort.columns if column.role == "recording"), None)
    if name and isinstance(encoded := cohort.values[name].iat[row], str):
        from crc_core.figures import layers as figures

        widgets.chart(figures.spectrogram(encoded), "Spectrogram")
        widgets.text("The one-second windows of this speaker's recordings, end to end.", "quiet")
