"""A picture of what a sheet lacks."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from crc_core.figures import theme

_MOST_COLUMNS, _MOST_STRIPES = 40, 300


def missing_values(gaps: pd.DataFrame, labels: list[str], sheet_rows: np.ndarray) -> go.Figure:
    """The emptiest columns against the sheet's rows. In a long sheet each stripe stands for several rows."""
    shares = gaps.mean().to_numpy()
    shown = np.argsort(-shares, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(shares))]
    stripe = np.arange(len(gaps)) // -(-len(gaps) // _MOST_STRIPES)
    heatmap = go.Heatmap(
        z=gaps.iloc[:, shown].groupby(stripe).mean().to_numpy().T,
        x=np.sort(sheet_rows)[np.unique(stripe, return_index=True)[1]],
        colorscale=[[0, theme.tint(theme.SLATE, 0.1)], [1, theme.AMBER]],
        zmin=0,
        zmax=1,
        ygap=2,
        showscale=False,
        hovertemplate="%{y}<br>From row %{x}: %{z:.0%} missing<extra></extra>",
    )
    names = [f"{labels[column]} ({100 * shares[column]:.1f} %)" for column in shown]
    xaxis = {"title": {"text": "Row of the sheet; a mark is a gap"}, "showgrid": False}
    return theme.figure([heatmap], 80 + 22 * len(shown), xaxis=xaxis, yaxis=theme.row_axis(names))
