"""The loss, and the mean prediction beside the mean outcome, regime by regime."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._api import Summary, analysis_of
from .._base import between, counted, level, number
from .._stats import Floats
from .._words import LOSS_NAMES, OUTCOME_QUANTITIES, as_told
from . import _theme as theme
from ._labels import hover, shortened
from ._selection import Shown

_MOST_REGIMES, _PANEL = 400, 150


def performance(
    summary: Summary, *, confidence: float = 0.95, regimes: Iterable[Any] | None = None
) -> go.Figure:
    """The model's error in each regime, and whether it runs too high or too low.

    Args:
        summary: The result of `summarize` with an `outcome`.
        confidence: The level of the intervals.
        regimes: The labels to show. The default is up to 400: the last periods, or the largest.

    Examples:
        >>> import regimelens as rl
        >>> values, outcome = [[1], [-1], [1], [-1]], [2, 0, 4, 2]
        >>> roles = {"regime": list("aabb"), "outcome": outcome, "base": 0}
        >>> summary = rl.summarize(values, **roles, about={"scale": "prediction"})
        >>> next(rl.plot.performance(summary).select_traces({"hoverinfo": "text"})).y
        (1.0, 3.0)
    """
    return losses(Shown.of(analysis_of(summary), regimes, _MOST_REGIMES), confidence, "")


def losses(shown: Shown, confidence: float, unit: str) -> go.Figure:
    """The figure of `performance`. `unit` takes the place of the scale's."""
    analysis, link = shown.analysis, shown.analysis.accuracy.link
    table = analysis.accuracy.performance_table(confidence)[list(shown.positions)]
    loss, low, high = (
        as_told(table[x].to_numpy(), link) for x in ("loss", "loss_low", "loss_high")
    )
    quantity, places = OUTCOME_QUANTITIES[link], np.arange(len(table))
    unit = {"probability": "%", "amount": "", "score": unit or analysis.unit}[quantity]
    factor, in_unit = 100 if quantity == "probability" else 1, f", in {unit}" if unit else ""
    is_whole = analysis.accuracy.arrived_as_in(shown.positions)[list(shown.positions)]

    def marks(index: int, values: Floats, tips: Iterable[str], axis: str) -> go.Scatter:
        marker = theme.series_marker(index, is_whole) | {"size": 8 if len(places) <= 60 else 4}
        return go.Scatter(
            x=places.tolist(),
            y=theme.cells(values),
            yaxis=axis,
            mode="lines+markers" if analysis.has_periods else "markers",
            line={"color": theme.COLOURS[index], "width": 1.5},
            marker=marker,
            hovertext=[hover(name, tip) for name, tip in zip(shown.names, tips, strict=True)],
            hoverinfo="text",
            showlegend=False,
            cliponaxis=False,
        )

    notes = [
        f"Bars are {level(confidence)} intervals.",
        "" if is_whole.all() else "A hollow mark lacks some of its outcomes.",
        shown.omission,
    ]
    labels = [shortened(analysis.names, theme.REGIME_ROOM)[at] for at in shown.positions]
    x_axis, below = theme.along(labels) if analysis.has_periods else theme.across(labels, 600)
    body = 2 * (_PANEL + theme.HEADING)
    figure = theme.canvas("How right the model is", notes, body, below=below + 32)
    heading = f"The {LOSS_NAMES[link]}{in_unit if link == 'identity' else ''}"
    upper = theme.add_panel(figure, 0, heading, _PANEL, 2)
    lower = theme.add_panel(figure, 1, f"Average prediction and outcome{in_unit}", _PANEL, 2)
    tips = (
        f"{number(x)} ({between(number(lo), number(hi))}), on {counted(rows or 0, 'outcome')}"
        for x, lo, hi, rows in zip(loss, low, high, table["n_outcomes"], strict=True)
    )
    figure.add_trace(theme.whiskers(low, high, places, theme.RULE, upright=True))
    figure.add_trace(marks(0, loss, tips, upper))
    for index, name in ((1, "prediction"), (2, "outcome")):
        means = factor * table[f"mean_{name}"].to_numpy()
        figure.add_trace(marks(index, means, (f"{name} {number(x)}" for x in means), lower))
        figure.add_trace(theme.legend_entry(index, name.capitalize()))
    return figure.update_layout(
        theme.LEGEND,
        xaxis=x_axis | {"anchor": lower},
        yaxis={"range": [0, 1.06 * theme.reach(loss, high)]},
        margin={"r": theme.overhang(labels)},
    )
