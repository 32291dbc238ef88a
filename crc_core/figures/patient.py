"""One patient's gauge, and the reasons for their risk."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from crc_core.figures import theme
from crc_core.wording import percent

_LEAST = 0.0005


@dataclass(frozen=True)
class Scale:
    """Places from 0 to 1. Where the outcome is rare it is logarithmic, so 0.5 % and 5 % lie well apart."""

    logarithmic: bool

    def place(self, risk: float) -> float:
        return 1 - math.log(max(risk, _LEAST)) / math.log(_LEAST) if self.logarithmic else risk

    @property
    def ticks(self) -> dict[str, float]:
        risks = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1) if self.logarithmic else (0, 0.25, 0.5, 0.75, 1)
        return {f"{100 * risk:g} %": self.place(risk) for risk in risks}


def scale_for(average: float, threshold: float | None) -> Scale:
    return Scale(logarithmic=threshold is not None or average < 0.1)


def gauge(
    patient: pd.Series, average: float, threshold: float | None, is_overruled: bool = False
) -> go.Figure:
    """`patient` is a row of an assessment's table. An overruled figure is drawn small, grey and labelled."""
    scale, colour = scale_for(average, threshold), theme.BAND_COLOURS["" if is_overruled else patient["band"]]

    def mark(risk: float, colour: str, thickness: float) -> dict[str, object]:
        ends = [max(scale.place(risk) - 0.004, 0), min(scale.place(risk) + 0.004, 1)]
        return {"range": ends, "color": colour, "thickness": thickness}

    interval = [scale.place(patient["risk_low"]), scale.place(patient["risk_high"])]
    steps = [{"range": interval, "color": theme.tint(colour, 0.35)}, mark(average, theme.SLATE, 0.62)]
    key = [f'<span style="color:{theme.SLATE}">■</span> Setting average {percent(average)}']
    if threshold is not None:
        steps.append(mark(threshold, theme.RED, 1))
        key.append(f'<span style="color:{theme.RED}">┃</span> Referral threshold {100 * threshold:.3g} %')
    dial = go.Indicator(
        mode="gauge",
        value=scale.place(patient["risk"]),
        domain={"x": [0, 1], "y": [0.14, 1]},
        gauge={
            "axis": {
                "range": [0, 1],
                "tickvals": [*scale.ticks.values()],
                "ticktext": [*scale.ticks],
                "tickangle": 0,
            },
            "bar": {"color": colour, "thickness": 0.3},
            "bgcolor": theme.tint(theme.SLATE, 0.14),
            "borderwidth": 0,
            "steps": steps,
        },
    )
    span = f"95 % interval, shaded:<br>{percent(patient['risk_low'])} to {percent(patient['risk_high'])}"
    texts = [(f"<b>{percent(patient['risk'])}</b>", 0.34, 28), (span, 0.15, 13), ("    ".join(key), 0, 12)]
    annotations = [
        {"text": text, "x": 0.5, "y": y, "yanchor": "bottom", "font": {"size": size}, "showarrow": False}
        for text, y, size in texts
    ]
    annotations[0]["font"] = {"size": 28, "color": colour}
    if is_overruled:
        text = f"<b>Do not rely on this</b><br>{percent(patient['risk'])}"
        annotations[0] |= {"text": text, "font": {"size": 15}}
    return theme.figure([dial], 240, annotations=annotations, margin={"l": 44, "r": 52, "t": 28, "b": 4})


def contributions(reasons: pd.DataFrame) -> go.Figure:
    """`reasons` has a `label`, a `contribution` in log-odds, and its `effect` in words."""
    values = reasons["contribution"].to_numpy()
    reach = max(np.abs(values).max(), 0.2)
    bars = go.Bar(
        x=values,
        orientation="h",
        marker_color=np.where(values > 0, theme.RED, theme.TEAL),
        text=reasons["effect"],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    left, right = min(values.min(), 0), max(values.max(), 0)
    xaxis = {
        "range": [left - 0.75 * reach * (left < 0), right + 0.75 * reach * (right > 0) + 0.01],
        "showticklabels": False,
        "showgrid": False,
    }
    return theme.figure(
        [bars],
        30 + 30 * len(reasons),
        xaxis=xaxis,
        yaxis=theme.row_axis(reasons["label"].tolist()),
        shapes=[theme.reference_line("x", 0)],
    )
