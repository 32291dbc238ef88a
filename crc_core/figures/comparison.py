"""Figures that compare algorithms. `labels` maps each key to its name, and fixes its colour and dashes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from crc_core.figures import theme

Labels = Mapping[str, str]
_SHARE = {"range": [-0.01, 1.01], "tickformat": ".0%"}


def confusion_matrix(result: pd.Series) -> go.Figure:
    """`result` is a row of the summary. Shade is the share of the row, so a rare outcome still shows."""
    counts = result[["tp", "fn", "fp", "tn"]].to_numpy(int).reshape(2, 2)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    words = np.array([["found", "missed"], ["false alarms", "not flagged"]])
    cells = go.Heatmap(
        z=shares * [[1, -1], [-1, 1]],
        x=["Flagged", "Not flagged"],
        y=["Cases", "Controls"],
        zmin=-1,
        zmax=1,
        colorscale=[
            [0, theme.tint(theme.RED, 0.6)],
            [0.5, theme.tint(theme.SLATE, 0.06)],
            [1, theme.tint(theme.TEAL, 0.5)],
        ],
        showscale=False,
        xgap=3,
        ygap=3,
        hoverinfo="skip",
    )
    texts = [
        {
            "x": x,
            "y": y,
            "showarrow": False,
            "text": f'<span style="font-size:20px"><b>{count:,}</b></span><br>{words[y, x]}',
        }
        for (y, x), count in np.ndenumerate(counts)
    ]
    return theme.figure(
        [cells],
        180,
        annotations=texts,
        xaxis={"side": "top", "showgrid": False},
        yaxis={"autorange": "reversed", "showgrid": False, "tickangle": -90},
        margin={"l": 4, "r": 4, "t": 4, "b": 4},
    )


def roc(curves: pd.DataFrame, labels: Labels) -> go.Figure:
    lines = _lines(curves, labels, "false_positive_rate", "sensitivity")
    return _plot([_diagonal(1), *lines], "Controls flagged (1 − specificity)", "Sensitivity", _SHARE, _SHARE)


def precision_recall(curves: pd.DataFrame, labels: Labels) -> go.Figure:
    lines = _lines(curves, labels, "sensitivity", "precision")
    return _plot(lines, "Sensitivity (recall)", "Precision", _SHARE, _SHARE)


def calibration(groups: pd.DataFrame, labels: Labels) -> go.Figure:
    lines = _lines(groups, labels, "predicted", "observed")
    for line, (_, rows) in zip(lines, groups.groupby("algorithm", sort=False), strict=True):
        bars = theme.error_bars(
            rows["observed"], rows["low"], rows["high"], theme.tint(line.line.color, 0.45)
        )
        line.update(mode="lines+markers", error_y=bars)
    top = min(1.0, 1.05 * groups[["predicted", "high"]].to_numpy().max())
    axis = {"range": [-0.01 * top, 1.01 * top], "tickformat": ".1~%"}
    return _plot([_diagonal(top), *lines], "Predicted risk", "Share who were cases", axis, axis)


def decision(curves: pd.DataFrame, labels: Labels) -> go.Figure:
    first = curves.drop_duplicates("threshold")
    everyone = go.Scatter(x=first["threshold"], y=first["everyone"], name="Flag everyone", mode="lines")
    everyone.line = {"color": theme.tint(theme.SLATE, 0.5), "width": 4}
    top = curves[["net_benefit", "everyone"]].to_numpy().max()
    lines = [everyone, *_lines(curves, labels, "threshold", "net_benefit")]
    plot = _plot(
        lines, "Risk threshold", "Net benefit", {"tickformat": ".1~%"}, {"range": [-0.15 * top, 1.1 * top]}
    )
    return plot.update_layout(shapes=[theme.reference_line("y", 0)])


def learning_curve(history: pd.DataFrame, measure: str) -> go.Figure:
    """One network's `loss` or `accuracy` per epoch."""
    parts = {"training": "Training", "validation": "Validation"}
    long = history.melt("epoch", [f"{part}_{measure}" for part in parts], "algorithm")
    lines = _lines(long, {f"{part}_{measure}": name for part, name in parts.items()}, "epoch", "value")
    return _plot(lines, "Epoch", measure.title(), {}, {}).update_layout(height=300)


def differences(table: pd.DataFrame, labels: Labels) -> go.Figure:
    title = f"AUC lead of {labels[table['best'].iloc[0]]}"
    return _intervals(table, [f"over {labels[key]}" for key in table["algorithm"]], "difference", title, 0)


def run_times(table: pd.DataFrame, labels: Labels) -> go.Figure:
    table = table.sort_values("step", ascending=False, kind="stable")
    names = [f"{labels[key]}, {step}" for key, step in zip(table["algorithm"], table["step"], strict=True)]
    return _intervals(table, names, "seconds", "Seconds a split (range)", None)


def _intervals(
    table: pd.DataFrame, names: list[str], value: str, title: str, line_at: float | None
) -> go.Figure:
    """A dot and its `low` to `high` span for each row. With no `line_at`, the axis is logarithmic."""
    dots = go.Scatter(
        x=table[value],
        mode="markers",
        marker={"color": theme.TEAL, "size": 9},
        error_x=theme.error_bars(table[value], table["low"], table["high"], theme.TEAL),
        hovertemplate="%{y}: %{x:.3g}<extra></extra>",
    )
    scale = {"type": "log", "dtick": 1} if line_at is None else {}
    return theme.figure(
        [dots],
        80 + 28 * len(table),
        xaxis={"title": {"text": title}, "showgrid": True, **scale},
        yaxis=theme.row_axis(names),
        shapes=[] if line_at is None else [theme.reference_line("x", line_at)],
    )


def _lines(table: pd.DataFrame, labels: Labels, x: str, y: str) -> list[go.Scatter]:
    lines = []
    for key, rows in table.groupby("algorithm", sort=False):
        place = list(labels).index(key)
        style = {
            "color": theme.SERIES[place % len(theme.SERIES)],
            "dash": theme.DASHES[place % len(theme.DASHES)],
        }
        lines.append(
            go.Scatter(x=rows[x], y=rows[y], name=theme.plain(labels[key]), mode="lines", line=style)
        )
    return lines


def _diagonal(end: float) -> go.Scatter:
    line = {"color": theme.GRID, "width": 2}
    return go.Scatter(x=[0, end], y=[0, end], mode="lines", line=line, showlegend=False, hoverinfo="skip")


def _plot(lines: list[go.Scatter], x: str, y: str, xaxis: dict[str, Any], yaxis: dict[str, Any]) -> go.Figure:
    height = 380 + 12 * len(lines)
    return theme.figure(
        lines, height, xaxis={"title": {"text": x}, **xaxis}, yaxis={"title": {"text": y}, **yaxis}
    )
