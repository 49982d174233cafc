"""Importance per regime, with intervals."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import fraction
from .._api import Summary, analysis_of
from .._base import between, level, number, percent
from .._stats import importance_interval, share_interval
from . import _theme as theme
from ._labels import FOUND, hover
from ._selection import Measure, Shown, feature_labels, is_share

MOST_REGIMES = 6


def importance(
    summary: Summary,
    *,
    measure: Measure = "magnitude",
    confidence: float = 0.95,
    top: int = 10,
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """Each feature's importance in each regime, with its interval.

    Args:
        summary: The result of `summarize`.
        measure: "magnitude" for mean |SHAP|, or "share" for its part of the regime's total.
        confidence: The level of the intervals.
        top: The most features to show: those with the largest share in any regime shown.
        regimes: The labels to show. The default is up to 6: the last periods, or the largest.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[1, 3], [-1, 3], [6, 2], [6, -2]], regime=list("aabb"))
        >>> figure = rl.plot.importance(summary, measure="share")
        >>> [marks.x for marks in figure.select_traces({"hoverinfo": "text"})]
        [(0.25, 0.75), (0.75, 0.25)]
    """
    shown = Shown.of(analysis_of(summary), regimes, most=MOST_REGIMES)
    return dots(shown, top, fraction(confidence, "confidence"), shares=is_share(measure))


def dots(
    shown: Shown, top: int, confidence: float, *, shares: bool, found: Sequence[int] = ()
) -> go.Figure:
    """The figure of `importance`. The features `found` to have changed get room, and a mark."""
    alpha, (chosen, omission) = 1 - confidence, shown.features(top, found)
    features, profiles = shown.analysis.features, shown.profiles
    bounds, write = (share_interval, percent) if shares else (importance_interval, number)
    value, low, high = np.stack(
        [(p.share if shares else p.importance, *bounds(p, alpha)) for p in profiles], axis=1
    )[:, :, chosen]
    reliable = np.array([p.reliable[chosen] for p in profiles])

    edge = 1.04 * theme.reach(value, high)
    notes = [
        f"Lines are {level(confidence)} intervals.",
        f"{FOUND} marks a feature that a finding names." if found else "",
        "Some run past the edge." if np.any(high > edge) else "",
        "A hollow mark has an unreliable interval, or none." if not reliable.all() else "",
        omission,
        *shown.notes(),
    ]
    count = len(profiles)
    body = max(len(chosen) * max(10 * count + 12, 28), 20 * count + 20)
    title = "Share of importance in each regime" if shares else "Importance in each regime"
    figure = theme.canvas(title, notes, body, below=84)
    for i, (name, label) in enumerate(zip(shown.names, shown.labels(), strict=True)):
        places = np.arange(len(chosen)) + (i - (count - 1) / 2) / (count + 1)
        marker = theme.series_marker(i, reliable[i])
        tips = [
            hover(features[j], name, f"{write(x)} ({between(write(lo), write(hi))})")
            for j, x, lo, hi in zip(chosen, value[i], low[i], high[i], strict=True)
        ]
        marks = go.Scatter(
            x=theme.cells(value[i]),
            y=places.tolist(),
            mode="markers",
            marker=marker,
            cliponaxis=False,
            hovertext=tips,
            hoverinfo="text",
            showlegend=False,
            legendgroup=str(i),
        )
        lines = theme.whiskers(low[i], high[i], places, marker["line"]["color"], legendgroup=str(i))
        figure.add_traces([lines, marks, theme.legend_entry(i, label)])
    labels = zip(chosen, feature_labels(features, chosen), strict=True)
    marked = [f"{FOUND} {label}" if j in found else label for j, label in labels]
    return figure.update_layout(
        theme.LEGEND,
        shapes=theme.stripes(len(chosen)),
        xaxis={
            "title": {"text": "Share of the regime's total" if shares else "Mean |SHAP|"},
            "range": [0, edge],
            "tickformat": "~%" if shares else None,
            "zeroline": True,
            "tickangle": 0,
        },
        yaxis=theme.named_axis(marked, downward=True),
    )
