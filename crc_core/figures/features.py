"""Figures about features: the NMF matrices, weights, the selectors' overlap, distributions."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from crc_core.figures import theme

MOST_FEATURES = 60
MOST_WEIGHTS = 20
_SELECTORS = {"spca": "Sparse PCA", "entropy": "Entropy", "relief": "Relief"}


def h_matrix(h: pd.DataFrame, labels: pd.Series) -> go.Figure:
    """Of a wide table, only each component's strongest features are drawn."""
    weights = h.iloc[:, 1:]
    places = weights.rank(ascending=False, method="first").min(axis=1)
    shown = places.nsmallest(MOST_FEATURES).index.sort_values()
    # Each component is scaled to its strongest feature, or broad components would fade beside narrow ones.
    shades = (weights / weights.max().replace(0, 1)).loc[shown]
    heatmap = go.Heatmap(
        z=shades.to_numpy(),
        customdata=weights.loc[shown].to_numpy(),
        colorscale=theme.HEAT,
        zmin=0,
        zmax=1,
        xgap=1,
        ygap=1,
        colorbar={
            "thickness": 10,
            "len": 140,
            "lenmode": "pixels",
            "y": 1,
            "yanchor": "top",
            "outlinewidth": 0,
        },
        hovertemplate="%{y}<br>Component %{x}: %{customdata:.2f}<extra></extra>",
    )
    return theme.figure(
        [heatmap],
        70 + len(shown) * (16 if len(shown) > 24 else 26),
        xaxis=_component_axis(weights.shape[1]) | {"side": "top"},
        yaxis=theme.row_axis(labels[shown].tolist()) | {"tickfont": {"size": 12}},
    )


def w_matrix(w: pd.DataFrame) -> go.Figure:
    """Patients by component, grouped by outcome and then by their strongest component. No id is drawn."""
    loads = w.iloc[:, 2:] / w.iloc[:, 2:].max().replace(0, 1)
    groups = w["outcome"].map({1.0: "Cases", 0.0: "Controls"}).fillna("No outcome").to_numpy(str)
    order = np.lexsort((loads.to_numpy().argmax(axis=1), groups))
    names, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    heatmap = go.Heatmap(z=loads.to_numpy()[order], colorscale=theme.HEAT, showscale=False, hoverinfo="skip")
    ticks = [f"{name}<br>({size:,})" for name, size in zip(names, sizes, strict=True)]
    return theme.figure(
        [heatmap],
        460,
        xaxis=_component_axis(loads.shape[1]) | {"side": "top"},
        yaxis={"tickvals": starts + sizes / 2, "ticktext": ticks, "autorange": "reversed", "showgrid": False},
        shapes=[theme.reference_line("y", at - 0.5) | {"line": {"color": theme.RED}} for at in starts[1:]],
    )


def weights(ranking: pd.DataFrame, title: str) -> go.Figure:
    """The heaviest features of a `rank_features` table. Those not selected are hollow."""
    top = ranking.head(MOST_WEIGHTS)
    bars = go.Bar(
        x=top["weight"],
        orientation="h",
        marker={
            "color": np.where(top["selected"], theme.TEAL, theme.tint(theme.TEAL, 0.08)),
            "line": {"color": theme.TEAL, "width": 1},
        },
        hovertemplate="%{y}: %{x:.3f}<extra></extra>",
    )
    traces = [bars]
    if "chance" in top:
        low, high = (
            np.minimum(top["weight_low"], top["weight"]),
            np.maximum(top["weight_high"], top["weight"]),
        )
        bars.update(error_x=theme.error_bars(top["weight"], low, high, theme.AMBER), showlegend=False)
        steps = (np.arange(len(top))[:, None] + [-0.5, 0.5]).ravel()
        line = {"color": theme.RED, "dash": "dot", "width": 1.5}
        name = "What shuffled outcomes reach"
        traces.append(go.Scatter(x=top["chance"].repeat(2), y=steps, mode="lines", line=line, name=name))
    return theme.figure(
        traces,
        90 + 24 * len(top),
        xaxis={"title": {"text": title}, "showgrid": True},
        yaxis=theme.row_axis(top["label"].tolist()),
        showlegend=len(traces) > 1,
    )


def venn(consensus: pd.DataFrame) -> go.Figure:
    """How many of these features each combination of the three selectors picks."""
    centres = np.array([[-0.55, 0.32], [0.55, 0.32], [0, -0.63]])
    picks = consensus[list(_SELECTORS)].to_numpy(bool)
    spots, counts, names = [], [], []
    for code in range(1, 8):
        inside = np.array([code >> bit & 1 for bit in range(3)], dtype=bool)
        members = consensus["label"][(picks == inside).all(axis=1)]
        spots.append(centres[inside].mean(axis=0) * {1: 1.7, 2: 2.0, 3: 1.0}[int(inside.sum())])
        counts.append(f"<b>{len(members)}</b>" if inside.sum() > 1 else str(len(members)))
        names.append("<br>".join(map(theme.plain, members.head(12))) + ("<br>…" if len(members) > 12 else ""))
    x, y = np.array(spots).T
    numbers = go.Scatter(
        x=x, y=y, mode="text", text=counts, textfont={"size": 16}, hovertext=names, hoverinfo="text"
    )
    circles = [
        {"type": "circle", "x0": cx - 1, "x1": cx + 1, "y0": cy - 1, "y1": cy + 1, "layer": "below"}
        | {"fillcolor": theme.tint(colour, 0.18), "line": {"color": colour, "width": 1}}
        for (cx, cy), colour in zip(centres, theme.SERIES, strict=False)
    ]
    titles = [
        {"text": text, "x": tx, "y": ty, "showarrow": False}
        for text, (tx, ty) in zip(_SELECTORS.values(), [(-0.85, 1.55), (0.85, 1.55), (0, -1.85)], strict=True)
    ]
    return theme.figure(
        [numbers],
        250,
        shapes=circles,
        annotations=titles,
        xaxis={"visible": False, "range": [-1.7, 1.7]},
        yaxis={"visible": False, "range": [-2.1, 1.8], "scaleanchor": "x"},
    )


def distribution(shares: pd.DataFrame, title: str) -> go.Figure:
    bars = [
        go.Bar(
            y=shares[name],
            name=name.title(),
            marker={"color": colour, "pattern": {"shape": pattern, "fillmode": "overlay"}},
        )
        for name, colour, pattern in (("controls", theme.TEAL, ""), ("cases", theme.RED, "/"))
    ]
    return theme.figure(
        bars,
        320,
        xaxis=theme.label_axis(shares["bin"], title={"text": theme.plain(title)}),
        yaxis={"title": {"text": "Share of the group"}, "tickformat": ".0%"},
    )


def component_sweep(sweep: pd.DataFrame) -> go.Figure:
    error = sweep["reconstruction_error"] / sweep["reconstruction_error"].max()
    series = {
        "Precision": sweep["precision"],
        "Recall": sweep["recall"],
        "Error, as a share of the largest": error,
    }
    lines = [
        go.Scatter(x=sweep["k"], y=values, name=name, mode="lines", line={"color": colour, "dash": dash})
        for (name, values), colour, dash in zip(series.items(), theme.SERIES, theme.DASHES, strict=False)
    ]
    return theme.figure(lines, 340, xaxis={"title": {"text": "Components (k)"}}, yaxis={"range": [0, 1.02]})


def _component_axis(count: int) -> dict[str, object]:
    return theme.label_axis(range(1, count + 1), title={"text": "Component"}, tickangle=0)
