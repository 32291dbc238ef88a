"""Figures about layers: who has which, a gene-by-sample heatmap, each layer alone, and a spectrogram."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from crc_core import spectrograms
from crc_core.figures import theme

_MOST_COMBINATIONS = 16
_DIVERGING = [[0, theme.TEAL], [0.5, theme.tint(theme.SLATE, 0.05)], [1, theme.RED]]


def overlap(table: pd.DataFrame) -> go.Figure:
    shown = table.head(_MOST_COMBINATIONS)
    bars = go.Bar(
        x=shown["patients"],
        orientation="h",
        text=shown["patients"],
        textposition="outside",
        cliponaxis=False,
        marker={"color": theme.TEAL},
        hoverinfo="skip",
    )
    return theme.figure(
        [bars],
        70 + 24 * len(shown),
        xaxis={"title": "Patients"},
        yaxis=theme.row_axis(shown["layers"].tolist()),
    )


def heatmap(table: pd.DataFrame, labels: Sequence[str]) -> go.Figure:
    """Of a `layer_views.heatmap` table. No id is drawn."""
    z, controls = table.iloc[:, 2:].to_numpy().T, int((table["outcome"] == 0).sum())
    cells = go.Heatmap(
        z=z.round(2),
        colorscale=_DIVERGING,
        zmin=-2.5,
        zmax=2.5,
        colorbar={"title": "z-score", "thickness": 10, "len": 160, "lenmode": "pixels", "outlinewidth": 0},
        hovertemplate="%{y}: %{z:.1f}<extra></extra>",
    )
    groups = {
        "tickvals": [controls / 2, (controls + len(table)) / 2],
        "ticktext": [f"Controls ({controls:,})", f"Cases ({len(table) - controls:,})"],
    }
    return theme.figure(
        [cells],
        60 + 17 * len(z),
        xaxis=groups | {"side": "top", "showgrid": False},
        yaxis=theme.row_axis(labels) | {"tickfont": {"size": 12}},
        shapes=[theme.reference_line("x", controls - 0.5) | {"line": {"color": theme.SLATE, "width": 2}}],
    )


def comparison(table: pd.DataFrame, names: Mapping[str, str]) -> go.Figure:
    """Each layer's AUC with its interval, from a `compare_layers` table. `names` labels the algorithms."""
    layers, table = table["layer"].unique().tolist(), table.dropna(subset="auc")
    keys, traces = table["algorithm"].unique(), []
    for at, key in enumerate(keys):
        rows, colour = table[table["algorithm"] == key], theme.SERIES[at % len(theme.SERIES)]
        points = go.Scatter(
            x=rows["auc"],
            y=rows["layer"].map(layers.index) + 0.7 * ((at + 0.5) / len(keys) - 0.5),
            error_x=theme.error_bars(rows["auc"], rows["auc_low"], rows["auc_high"], colour),
            mode="markers",
            marker={"color": colour, "size": 9, "symbol": at},
            name=theme.plain(names[key]),
            hovertemplate="AUC %{x:.2f}",
        )
        traces.append(points)
    return theme.figure(
        traces,
        110 + len(layers) * (16 + 13 * len(keys)),
        xaxis={"title": "AUC, with its 95 % interval"},
        yaxis=theme.row_axis(layers),
        shapes=[theme.reference_line("x", 0.5)],
        showlegend=True,
    )


def spectrogram(encoded: str) -> go.Figure:
    """A speaker's one-second windows, end to end."""
    levels = np.hstack(list(spectrograms.decode(encoded))) / 255
    ticks = [250, 500, 1000, 2000, 4000]
    bands = np.interp(ticks, spectrograms.band_edges()[1:-1], np.arange(spectrograms.BANDS))
    cells = go.Heatmap(
        z=((levels - 1) * spectrograms.DYNAMIC_RANGE).round(),
        dx=1 / spectrograms.FRAMES,
        colorscale="Viridis",
        colorbar={"title": "dB", "thickness": 10, "outlinewidth": 0},
        hoverinfo="skip",
    )
    return theme.figure(
        [cells],
        240,
        xaxis={"title": "Seconds", "showgrid": False},
        yaxis={"title": "Hz (mel scale)", "tickvals": bands, "ticktext": ticks, "showgrid": False},
    )
