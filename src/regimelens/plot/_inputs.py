"""One input's course through the regimes."""

import numpy as np
import plotly.graph_objects as go

from .._base import between, number, percent
from . import _theme as theme
from ._labels import clipped, hover, literal, shortened
from ._selection import Shown

_PANEL = 120


def input_course(shown: Shown, feature: int) -> go.Figure:
    """Its mean and range if it holds numbers, and how often it is missing or unknown if ever."""
    analysis, places = shown.analysis, np.arange(len(shown.positions))
    inputs = analysis.inputs.take(np.array(shown.positions))
    mean, least, greatest = (x[:, feature] for x in (inputs.mean, inputs.least, inputs.greatest))
    lacking = inputs.missing[:, feature] + np.nan_to_num(inputs.unseen[:, feature])
    ranges = (between(number(low), number(high)) for low, high in zip(least, greatest, strict=True))
    panels = []
    if has_numbers := bool(np.isfinite(mean).any()):
        tips = [f"{number(x)} ({ends})" for x, ends in zip(mean, ranges, strict=True)]
        panels.append(("Its mean, with its least and greatest value", mean, tips))
    if np.any(lacking > 0) or not has_numbers:
        panels.append(("Missing or unknown, in % of rows", 100 * lacking, [*map(percent, lacking)]))

    labels = [shortened(analysis.names, theme.REGIME_ROOM)[at] for at in shown.positions]
    x_axis, below = theme.along(labels) if analysis.has_periods else theme.across(labels, 600)
    title = f"The input {clipped(analysis.features[feature], theme.FEATURE_ROOM)}"
    body = len(panels) * (_PANEL + theme.HEADING)
    figure = theme.canvas(literal(title), [shown.omission], body, below=below)
    if has_numbers:
        figure.add_trace(theme.whiskers(least, greatest, places, theme.RULE, upright=True))
    for panel, (heading, values, tips) in enumerate(panels):
        axis = theme.add_panel(figure, panel, heading, _PANEL, len(panels))
        figure.add_scatter(
            x=places.tolist(),
            y=theme.cells(values),
            yaxis=axis,
            mode="lines+markers" if analysis.has_periods else "markers",
            line={"color": theme.BLUE, "width": 1.5},
            marker={"size": 8 if len(places) <= 60 else 3},
            hovertext=[hover(name, tip) for name, tip in zip(shown.names, tips, strict=True)],
            hoverinfo="text",
            cliponaxis=False,
        )
    return figure.update_layout(xaxis=x_axis | {"anchor": axis}, margin_r=theme.overhang(labels))
