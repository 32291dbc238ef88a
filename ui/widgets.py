"""Small parts that several pages use. A user's text goes through `text`, `callout` or `literal`."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import streamlit as st

from crc_core import wording
from crc_core.notes import InputError, Note, Progress, Question
from ui import serving, state
from ui.messages import reword_options
from ui.source import make_token

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

    from crc_core.background import Job

_MAX_NAMES = 8
_RESET_COUNT = "reset count"


def literal(value: object) -> str:
    """For labels and messages, where Markdown, maths, colours, emoji and bare links are all live."""
    # Only what Markdown would read is escaped, since screen readers speak a label's backslashes.
    words = " ".join(str(value).split())
    escaped = re.sub(r"[\\`*_\[\]<>&$~|#:@]|^[-+]|(?<=\d)[.)](?= |$)", r"\\\g<0>", words)
    # Links, emoji and arrows are found after escapes are resolved; a word joiner breaks them up unseen.
    return re.sub(r"\\:(?=\S)|\\@|www(?=\.)|-(?=-|\\>)|\\[<>~](?=[-=])", "\\g<0>\u2060", escaped)


def text(value: str, style: str = "plain") -> None:
    st.html(f'<p class="crc-text crc-{style}">{html.escape(reword_options(value))}</p>')


def callout(value: str, colour: str, title: str = "", source: str = "", separator: str = ".") -> None:
    title, source = (
        title and f"<b>{html.escape(title)}{separator}</b> ",
        source and f" ({html.escape(source)})",
    )
    body = f'{title}{html.escape(reword_options(value))}<span class="crc-quiet">{source}</span>'
    st.html(f'<p class="crc-text crc-callout" style="--colour:{colour}">{body}</p>')


def bullet_callout(title: str, items: Sequence[str], colour: str) -> None:
    bullets = "".join(f"<li>{html.escape(item)}</li>" for item in items)
    body = f"<b>{html.escape(title)}</b><ul>{bullets}</ul>"
    st.html(f'<div class="crc-text crc-callout" style="--colour:{colour}">{body}</div>')


def text_table(table: pd.DataFrame, alt: str) -> None:
    """A small table whose cells wrap, where `grid` would cut them off."""
    markup = table.to_html(index=False, escape=True, border=0, justify="left")
    st.html(f'<div class="crc-table" role="group" aria-label="{html.escape(alt)}">{markup}</div>')


def caution(value: str) -> None:
    from crc_core.figures.theme import AMBER

    callout(value, AMBER)


def show_note(note: Note) -> None:
    if note.severity == "warning":
        caution(note.text)
    else:
        text(note.text, "quiet")


def join_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def make_key(name: str, dataset: state.Dataset | None) -> str:
    """The key of a control that shows the loaded state. It changes with `dataset` and `reset_controls`."""
    return f"{name} {dataset and dataset.key} {st.session_state.get(_RESET_COUNT, 0)}"


def reset_controls() -> None:
    """Redraw those controls from the loaded state, so that a refused value does not stay on screen."""
    st.session_state[_RESET_COUNT] = st.session_state.get(_RESET_COUNT, 0) + 1


def tiles(counts: dict[str, tuple[int, str]]) -> None:
    """A row of counts, each with its caption and colour."""
    cells = "".join(
        f'<div class="crc-callout" style="--colour:{colour}"><b>{count:,}</b> {html.escape(caption)}</div>'
        for caption, (count, colour) in counts.items()
    )
    st.html(f'<div class="crc-tiles">{cells}</div>')


def problem(error: InputError) -> None:
    st.error(literal(reword_options(error.text if isinstance(error, Question) else str(error))))


def pending_problem() -> None:
    """What went wrong in the last click's callback."""
    session = state.get_session()
    if session.problem:
        problem(session.problem)
        session.problem = None


def show_pending_notice() -> None:
    """For the pages other than Upload, which still show the files from before a pending change."""
    if pending := state.get_session().pending:
        caution(
            f"Your last change is not applied: {pending.change.source.name} needs an answer on Upload first."
        )


def title(name: str, dataset: state.Dataset | None) -> None:
    serving.require_guard()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(name, width="content")
        if dataset and dataset.cohort.synthetic:
            st.badge("Synthetic data: made-up patients", color="orange", help=wording.SYNTHETIC)


def needs(what: str) -> None:
    """The empty state of a page."""
    st.info(what)
    if st.button("Choose a file", type="primary"):
        st.switch_page("pages/upload.py")


def chart(figure: go.Figure, alt: str, table: pd.DataFrame | None = None) -> None:
    """`alt` names the figure for screen readers. `table` is what it was drawn from, for downloading."""
    from crc_core.figures.theme import CONFIG

    st.plotly_chart(figure, config=CONFIG, key=f"chart {alt}", alt=alt)
    if table is not None:
        table_download(table, alt)


def grid(table: pd.DataFrame, alt: str, **settings: Any) -> Any:
    return st.dataframe(table, hide_index=True, placeholder="", alt=alt, **settings)


def table_download(table: pd.DataFrame, name: str) -> None:
    from crc_core.reports.tables import to_csv_file

    download("Table (CSV)", lambda: to_csv_file(table), name, "csv", type="tertiary")


def download(
    label: str,
    content: Callable[[], bytes | str],
    name: str,
    ending: str,
    about: state.Dataset | None = None,
    **settings: Any,
) -> None:
    """The file is made on the click. Its address derives from its name, so the name has a secret part."""
    dataset = about or state.get_session().dataset
    synthetic = "synthetic-" if dataset and dataset.cohort.synthetic else ""
    stem = re.sub(r"\W+", "-", name.lower()).strip("-")
    file_name = f"{synthetic}{stem}-{make_token()}.{ending}"
    key = f"download {name}.{ending}"
    st.download_button(
        label, content, file_name, key=key, on_click="ignore", icon=":material/download:", **settings
    )


def facts(figures: dict[str, str]) -> None:
    rows = "".join(
        f"<dt>{html.escape(name)}</dt><dd>{html.escape(value)}</dd>" for name, value in figures.items()
    )
    st.html(f'<dl class="crc-facts">{rows}</dl>')


def algorithm_choices(dataset: state.Dataset | None) -> list[str]:
    from crc_core.catalog import available

    return available(dataset.cohort if dataset else None)


@contextmanager
def progress() -> Iterator[Progress]:
    """A bar for work that is done inside the page."""
    bar = st.empty()

    def report(done: int, total: int, step: str) -> None:
        bar.progress(done / total, literal(step))

    yield report
    bar.empty()


def on_request(dataset: state.Dataset, name: str, button: str, function: Callable[..., Any]) -> Any:
    """A button that runs `function` on the cohort in the background, and its result once there is one."""
    job = dataset.jobs.get(name)
    result = job and job.status.result
    if job is None or (job.status.finished and result is None):
        st.button(button, on_click=dataset.start, args=(name, function, dataset.cohort))
    if job is not None:
        watch(job, name, result)
    return result


def watch(job: Job, name: str, drawn: object = None) -> bool:
    """Whether a job has ended; until then, progress and Cancel. A result not yet `drawn` redraws."""
    status = job.status
    if status.finished and status.result is not drawn:
        st.rerun()
    if status.finished:
        if status.error:
            problem(status.error)
        elif status.cancelled:
            st.caption("Cancelled.")
        return True

    @st.fragment(run_every=0.5)
    def poll() -> None:
        if status.finished or status.result is not drawn:
            st.rerun()
        done, total, step = status.progress
        with st.container(horizontal=True, vertical_alignment="center"):
            st.progress(min(done / total, 1.0), literal(f"{step} ({done} of {total})" if done else step))
            if st.button("Cancel", key=f"cancel {name}"):
                job.cancel()
                st.rerun()

    poll()
    return False
