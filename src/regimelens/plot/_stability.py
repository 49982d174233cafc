"""How far the regimes' rankings agree."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import check_bands
from .._api import Summary, analysis_of
from .._base import fixed
from .._stats import band, rank_matrix
from . import _theme as theme
from ._labels import hover, pixels
from ._selection import Shown

# The bands differ in lightness too, so that they survive a grey printer.
_FILLS = {
    None: theme.PALE,
    "unstable": "#b84a00",
    "moderately stable": "#f2b84b",
    "stable": "#b5daf0",
}


def stability(
    summary: Summary,
    *,
    bands: tuple[float, float] = (0.6, 0.3),
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """Spearman's rho between the rankings of every two regimes, coloured by band.

    Args:
        summary: The result of `summarize`.
        bands: The values of rho above which a pair is stable, and moderately stable.
        regimes: The labels to show. The default is up to 36: the last periods, or the largest.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[1, 3], [-1, 3], [6, 2], [6, -2]], regime=list("aabb"))
        >>> rl.plot.stability(summary).data[0].customdata
        ([1.0, -1.0], [-1.0, 1.0])
    """
    check_bands(bands)
    return agreement(Shown.of(analysis_of(summary), regimes, most=36), bands, {})


def agreement(shown: Shown, bands: tuple[float, float], words: Mapping[str, str]) -> go.Figure:
    """The figure of `stability`, in which some bands may go by other `words`."""
    rho = rank_matrix(np.array([profile.importance for profile in shown.profiles]))
    names, labels, count = shown.names, shown.labels(), len(rho)

    room = theme.WIDTH - max(map(pixels, labels)) - 170
    x_axis, below = theme.across(labels, room)
    notes = [
        "Spearman's rho of two regimes' rankings: 1 is the same order. It describes, and is no "
        "test of change.",
        "It is undefined where all features tie." if np.isnan(rho).any() else "",
        *shown.notes(),
    ]
    body = max(min(48 * count, 460), 13 * count, 144)
    figure = theme.canvas("Agreement between rankings", notes, body, below=below)
    fills, banded = list(_FILLS), [[band(value, *bands) for value in line] for line in rho]
    said = {name: words.get(name, name) if name else "undefined" for name in fills}
    high, low = (f"{limit:g}".replace("-", "−") for limit in bands)
    figure.add_heatmap(
        z=[[fills.index(name) for name in line] for line in banded],
        customdata=theme.cells(rho),
        zmin=-0.5,
        zmax=3.5,
        colorscale=[
            [(i + end) / 4, _FILLS[name]] for i, name in enumerate(fills) for end in (0, 1)
        ],
        colorbar={
            "tickvals": [0, 1, 2, 3],
            "ticktext": [
                "undefined",
                f"{said['unstable']}<br>up to {low}",
                f"{said['moderately stable']}<br>above {low}",
                f"{said['stable']}<br>above {high}",
            ],
            "thickness": 12,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 144,
            "y": 1,
            "yanchor": "top",
            "ypad": 0,
        },
        xgap=1,
        ygap=1,
        text=[[fixed(value) for value in line] for line in rho],
        texttemplate="%{text}" if room / count >= 36 else None,
        hovertext=[
            [
                hover(names[a], names[b], f"rho {fixed(rho[a, b], 3)}", said[banded[a][b]])
                for b in range(count)
            ]
            for a in range(count)
        ],
        hoverinfo="text",
    )
    return figure.update_layout(xaxis=x_axis, yaxis=theme.named_axis(labels, downward=True))
