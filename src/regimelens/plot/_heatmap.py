"""Features by regimes, as colour."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._api import Summary, analysis_of
from .._base import number, percent
from . import _theme as theme
from ._labels import hover, literal, pixels
from ._selection import Measure, Shown, feature_labels, is_share

_BLUES = [[0, "#f3f8fc"], [0.35, "#9ccbe8"], [0.7, theme.BLUE], [1, "#08345a"]]
# Under numbers the colours stay light: neither black nor white reads well on a middle blue.
_TINTS = [[0, "#f7fbfe"], [1, "#4fa8de"]]


def heatmap(
    summary: Summary,
    *,
    measure: Measure = "share",
    top: int = 20,
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """Importance as colour, with a line per feature and a column per regime.

    Args:
        summary: The result of `summarize`.
        measure: "share" for a feature's part of the regime's total, or "magnitude" for mean |SHAP|.
        top: The most features to show: those with the largest share in any regime shown.
        regimes: The labels to show. The default is up to 36: the last periods, or the largest.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[3, 1], [-3, 1], [6, 2], [6, -2]], regime=list("aabb"))
        >>> rl.plot.heatmap(summary, measure="magnitude").data[0].z
        ([3.0, 6.0], [1.0, 2.0])
    """
    return grid(Shown.of(analysis_of(summary), regimes, most=36), top, shares=is_share(measure))


def grid(shown: Shown, top: int, *, shares: bool, first: Sequence[int] = ()) -> go.Figure:
    """The figure of `heatmap`, which has room for the `first` features before any other."""
    chosen, omission = shown.features(top, first)
    features, write = shown.analysis.features, percent if shares else number
    values = np.array([p.share if shares else p.importance for p in shown.profiles]).T[chosen]
    texts = [[write(value) for value in line] for line in values]
    labels = feature_labels(features, chosen)

    room = theme.WIDTH - max(map(pixels, labels)) - 100
    x_axis, below = theme.across(shown.labels(), room)
    legible = max(pixels(text) for line in texts for text in line) + 4 <= room / len(shown.names)
    what = "Each feature's share of the regime's total." if shares else "Mean absolute SHAP values."
    body = max(26 * len(chosen), 110)
    figure = theme.canvas("Features by regime", [what, omission, *shown.notes()], body, below=below)
    figure.add_heatmap(
        z=theme.cells(values),
        zmin=0,
        zmax=np.nan_to_num(values).max() or 1,
        colorscale=_TINTS if legible else _BLUES,
        colorbar={
            "thickness": 10,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": min(body, 240),
            "y": 1,
            "yanchor": "top",
            "tickformat": "~%" if shares else None,
            "exponentformat": "power",
            "minexponent": 6,
            "separatethousands": True,
        },
        xgap=1,
        ygap=1,
        text=[
            [literal(text) if np.isfinite(x) else "" for x, text in zip(*line, strict=True)]
            for line in zip(values, texts, strict=True)
        ],
        texttemplate="%{text}" if legible else None,
        textfont={"color": theme.INK},
        hovertext=[
            [hover(features[j], name, text) for name, text in zip(shown.names, line, strict=True)]
            for j, line in zip(chosen, texts, strict=True)
        ],
        hoverinfo="text",
    )
    # A blank cell would pass for the palest colour, which is zero.
    lines, columns = np.nonzero(np.isnan(values))
    if len(lines):
        cross = {"symbol": "x-thin", "size": 7, "line": {"color": theme.MUTED, "width": 1}}
        figure.add_scatter(
            x=columns.tolist(), y=lines.tolist(), mode="markers", marker=cross, hoverinfo="skip"
        )
    return figure.update_layout(xaxis=x_axis, yaxis=theme.named_axis(labels, downward=True))
