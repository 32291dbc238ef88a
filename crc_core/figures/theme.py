"""The colours and layout shared by pages, figures and reports. Each colour reads on light and on dark."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import plotly.graph_objects as go

TEAL, RED, AMBER, SLATE, VIOLET = "#0f8391", "#cf4436", "#c77d0a", "#76869a", "#7f62c7"
BAND_COLOURS = {
    "refer": RED,
    "needs-decision": VIOLET,
    "borderline": AMBER,
    "under-threshold": TEAL,
    "": SLATE,
}
SERIES = (TEAL, AMBER, VIOLET, SLATE, RED, "#3d7fd9", "#5c9a3a", "#c4579b")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
HEAT = [[0, "rgba(15,131,145,0.04)"], [1, "rgba(15,131,145,1)"]]
GRID = "rgba(118,134,154,0.2)"
FONT = '"Source Sans", "Segoe UI", system-ui, sans-serif'
CONFIG = {"displaylogo": False, "showSendToCloud": False, "displayModeBar": False, "responsive": True}

_AXIS = {
    "gridcolor": GRID,
    "zeroline": False,
    "automargin": True,
    "fixedrange": True,
    "title": {"standoff": 8},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": FONT, "size": 13},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def figure(traces: Sequence[Any], height: int, **layout: Any) -> go.Figure:
    shared = {
        "template": _TEMPLATE,
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
    }
    return go.Figure(list(traces), shared | layout)


def tint(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*bytes.fromhex(colour[1:]), opacity)


def plain(text: object, width: int = 44) -> str:
    """A user's text as a label. Plotly would read tags in it, and `%{…}` in a hover template."""
    text = str(text)
    short = text if len(text) <= width else f"{text[: width - 13]}…{text[-12:]}"
    return html.escape(short, quote=False).replace("%{", "%&#123;")


def label_axis(labels: Iterable[object], **settings: Any) -> dict[str, Any]:
    """An axis with one label at each of 0, 1, …, so that equal or numeric labels stay apart."""
    texts = [plain(label) for label in labels]
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "showgrid": False, **settings}


def row_axis(labels: Sequence[object]) -> dict[str, Any]:
    """A `label_axis` that reads from the top down."""
    return label_axis(labels, range=[len(labels) - 0.5, -0.5])


def error_bars(value: Any, low: Any, high: Any, colour: str = SLATE) -> dict[str, Any]:
    return {"array": high - value, "arrayminus": value - low, "color": colour, "thickness": 1.2, "width": 0}


def reference_line(axis: str, at: float) -> dict[str, Any]:
    """A dashed line across the plot, as a layout shape."""
    other = "y" if axis == "x" else "x"
    ends = {f"{axis}0": at, f"{axis}1": at, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "line": {"color": SLATE, "dash": "dash", "width": 1}, **ends}
