"""How ranks move from regime to regime."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import fraction
from .._api import Summary, analysis_of
from .._base import between, fixed, level
from .._stats import rank_set
from . import _theme as theme
from ._labels import hover
from ._selection import Shown, feature_labels

# Beyond this rank, a linear axis would crowd the leading places.
_LINEAR_UP_TO = 20


def ranks(
    summary: Summary,
    *,
    confidence: float = 0.95,
    top: int = 8,
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """A line per feature through its rank in each regime, over the ranks that it may truly have.

    Args:
        summary: The result of `summarize`.
        confidence: The level of each rank set.
        top: The most features to show: those with the largest share in any regime shown.
        regimes: The labels to show. The default is up to 12: the last periods, or the largest.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[1, 3], [-1, 3], [6, 2], [6, -2]], regime=list("aabb"))
        >>> [line.y for line in rl.plot.ranks(summary).select_traces({"hoverinfo": "text"})]
        [(2.0, 1.0), (1.0, 2.0)]
    """
    shown = Shown.of(analysis_of(summary), regimes, most=12)
    return paths(shown, top, fraction(confidence, "confidence"))


def paths(shown: Shown, top: int, confidence: float) -> go.Figure:
    """The figure of `ranks`."""
    alpha, (chosen, omission) = 1 - confidence, shown.features(top)
    features, profiles = shown.analysis.features, shown.profiles
    rank, best, worst = np.stack(
        [
            (p.ranks, *rank_set(p, alpha, simultaneous=False, only=np.array(chosen)))
            for p in profiles
        ],
        axis=2,
    )[:, chosen]
    reliable = np.array([p.reliable[chosen] for p in profiles]).T
    labels = feature_labels(features, chosen)

    last = int(np.ceil(np.nanmax(np.fmax(rank, worst))))
    room = theme.WIDTH - 80
    x_axis, below = theme.across(shown.labels(), room)
    notes = [
        f"Rank 1 is the most important. Pale bars span the ranks that a feature may truly have, "
        f"at {level(confidence)} confidence.",
        "A hollow mark has an unreliable span, or none." if not reliable.all() else "",
        omission,
        *shown.notes(),
    ]
    body = max(min(36 * last, 420), 20 * len(chosen) + 20, 100)
    figure = theme.canvas("Ranks from regime to regime", notes, body, below=below + 60)
    # Features stand side by side within a regime, or their bars would hide each other.
    step = min(8 * len(profiles) / room, 0.8 / len(chosen))
    spans, lines = [], []
    for i, feature in enumerate(chosen):
        places = np.arange(len(profiles)) + (i - (len(chosen) - 1) / 2) * step
        marker = theme.series_marker(i, reliable[i])
        colour, group = marker["line"]["color"], str(i)
        span = theme.whiskers(
            best[i], worst[i], places, colour, upright=True, opacity=0.3, legendgroup=group
        )
        spans.append(span.update(line_width=max(step * room / len(profiles) - 1, 2)))
        tips = [
            hover(features[feature], name, f"rank {r:g} ({between(fixed(b, 0), fixed(w, 0))})")
            for name, r, b, w in zip(shown.names, rank[i], best[i], worst[i], strict=True)
        ]
        line = go.Scatter(
            x=places.tolist(),
            y=theme.cells(rank[i]),
            mode="lines+markers",
            line={"color": colour, "width": 1.8},
            marker=marker,
            hovertext=tips,
            hoverinfo="text",
            showlegend=False,
            legendgroup=group,
        )
        lines += [line, theme.legend_entry(i, labels[i])]
    figure.add_traces([*spans, *lines])
    return figure.update_layout(theme.LEGEND, xaxis=x_axis, yaxis=_rank_axis(last))


def _rank_axis(last: int) -> dict[str, Any]:
    if last <= _LINEAR_UP_TO:
        ticks = list(range(1, last + 1))
        return {"title": {"text": "Rank"}, "tickvals": ticks, "range": [last + 0.5, 0.5]}
    return {
        "title": {"text": "Rank (log scale)"},
        "type": "log",
        "tickvals": [lead * 10**power for power in range(5) for lead in (1, 2, 3, 5)],
        "tickformat": ",d",
        "range": [np.log10(last) + 0.06, -0.08],
    }
