"""What an input's values count for in each regime, over where those values lie."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import BinnedAnalysis, levels_of
from .._api import Diagnosis, binned_of, pairs_of
from .._base import RegimelensError, input_value, listing, number, percent
from .._plan import Levels
from . import _theme as theme
from ._labels import clipped, hover, literal, shortened
from ._selection import leading, positions_of

_MOST_REGIMES, _MOST_TICKS = 4, 8
_FEW_ROWS = 10


def dependence(
    diagnosis: Diagnosis, feature: str, *, regimes: Iterable[Any] | None = None
) -> go.Figure:
    """Each regime's mean SHAP value by bin of one input, above its rows in those bins.

    Curves that lie on each other over different rows mean that the input moved. Curves that part
    mean that its effect changed.

    Args:
        diagnosis: The result of `diagnose`.
        feature: The input's name.
        regimes: The labels to show. By default, the baseline and the 3 that differ most from it.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> frame = pl.DataFrame({"r": [1, 1, 2, 2], "x": list("abab"), "shap_x": [-1.0, 1, -3, 3]})
        >>> figure = rl.plot.dependence(rl.diagnose(frame, regime="r", baseline=1), "x")
        >>> [curve.y for curve in figure.select_traces({"type": "scatter", "hoverinfo": "text"})]
        [(-1.0, 1.0), (-3.0, 3.0)]
    """
    binned, pairs = binned_of(diagnosis), pairs_of(diagnosis)
    if str(feature) not in binned.features:
        raise RegimelensError(
            f"There is no feature {feature!r}. The features are: {listing(binned.features)}."
        )
    j = binned.features.index(str(feature))
    if regimes is not None:
        return curves(binned, j, positions_of(binned.analysis, regimes))
    sizes = [
        abs(x.mix.value[j]) + abs(x.effect.value[j]) + x.reversed(binned.alpha)[j] * 2 * x.after[j]
        for x in map(binned.split, pairs)
    ]
    others = sorted(pairs[at][1] for at in leading(sizes, _MOST_REGIMES - 1))
    return curves(binned, j, [pairs[0][0], *others])


def curves(binned: BinnedAnalysis, feature: int, regimes: Sequence[int]) -> go.Figure:
    """The figure of `dependence`, for regimes by position."""
    bins, name = binned.bins[feature], binned.features[feature]
    found = [binned.curve(regime, feature) for regime in regimes]
    used = np.flatnonzero(np.any([curve.rows > 0 for curve in found], axis=0))
    described = _described(binned, feature)
    ranged = not isinstance(bins, Levels)
    measure = "SHAP value" if binned.signed else "|SHAP|"
    notes = [
        "Curves that part show a changed effect, and bars that differ show that the input moved.",
        "In each bin, the bars stand in the order of the key.",
        "Bins are drawn equally wide, so the axis is not to scale." if ranged else "",
        f"A hollow mark has fewer than {_FEW_ROWS} rows."
        if any(((x.rows > 0) & (x.rows < _FEW_ROWS)).any() for x in found)
        else "",
        f"Showing {len(regimes)} of {len(binned.regimes):,} regimes."
        if len(regimes) < len(binned.regimes)
        else "",
    ]
    if ranged:
        axis, below = _edges_axis(binned, feature, used.tolist()), 36.0
    else:
        axis, below = theme.across(shortened([described[at] for at in used], 110), 560)
    title = literal(f"What {clipped(name, 170)} counts for")
    figure = theme.canvas(title, notes, 330, below=below + 54)
    names = shortened(binned.analysis.names, theme.REGIME_ROOM)
    for index, (regime, curve) in enumerate(zip(regimes, found, strict=True)):
        means = (curve.signed_mean if binned.signed else curve.importance)[used]
        tips = [
            hover(
                binned.analysis.names[regime],
                described[at],
                f"{curve.rows[at]:,.0f} rows ({percent(curve.fraction[at])})",
                f"mean {measure} {number(mean)}",
            )
            for at, mean in zip(used, means, strict=True)
        ]
        colour, places = theme.COLOURS[index % len(theme.COLOURS)], list(range(len(used)))
        series = {"legendgroup": str(index), "showlegend": False, "x": places}
        tipped = {"hovertext": tips, "hoverinfo": "text", **series}
        if ranged:
            # Missing values have no place on the line.
            joined = theme.cells(np.where(used < len(bins) - 1, means, np.nan))
            figure.add_scatter(
                y=joined, mode="lines", line_color=colour, hoverinfo="skip", **series
            )
        marker = theme.series_marker(index, curve.rows[used] >= _FEW_ROWS) | {"size": 7}
        figure.add_scatter(y=theme.cells(means), mode="markers", marker=marker, **tipped)
        figure.add_bar(
            y=theme.cells(curve.fraction[used]),
            marker=theme.hatched(index, colour),
            yaxis="y2",
            **tipped,
        )
        figure.add_trace(theme.legend_entry(index, names[regime]))
    return figure.update_layout(
        xaxis=axis | {"anchor": "y2", "title": {"text": literal(clipped(name, 280))}},
        yaxis={"domain": [0.36, 1], "zeroline": True, "title": {"text": f"Mean {measure}"}},
        yaxis2={"domain": [0, 0.28], "tickformat": ".0%", "nticks": 4, "title": {"text": "Rows"}},
        **theme.LEGEND,
    )


def _described(binned: BinnedAnalysis, feature: int) -> list[str]:
    """Each bin in words."""
    bins = binned.bins[feature]
    edges = [] if isinstance(bins, Levels) else [input_value(edge, 6) for edge in bins.edges]
    ranges = (
        f"{low} to below {high}"
        if low and high
        else f"from {low}"
        if low
        else f"below {high or '∞'}"
        for low, high in zip(["", *edges], [*edges, ""], strict=True)
    )
    return [next(ranges) if level is None else level for level in levels_of(bins)]


def _edges_axis(binned: BinnedAnalysis, feature: int, used: list[int]) -> dict[str, Any]:
    """Label some of the bins by the mean of their values, over all regimes."""
    everywhere = [binned.curve(regime, feature) for regime in range(len(binned.regimes))]
    sums = np.nansum([curve.mean_input * curve.fraction for curve in everywhere], axis=0)
    means = sums[used] / np.sum([curve.fraction for curve in everywhere], axis=0)[used]
    # Taking off a centre and adding it back leaves a rounding error where there was a zero.
    means[np.abs(means) < 1e-12 * np.abs(means).max()] = 0
    digits = next(
        (n for n in range(2, 12) if len({input_value(x, n) for x in means}) == len(means)), 3
    )
    texts, step = [input_value(mean, digits) for mean in means], -(-len(used) // _MOST_TICKS)
    ticks = list(range(len(used) - 1, -1, -step))
    if used[-1] == len(binned.bins[feature]) - 1:
        texts[-1] = "missing"
    shown = {"tickvals": ticks, "ticktext": [texts[at] for at in ticks]}
    return theme.named_axis(texts) | shown
