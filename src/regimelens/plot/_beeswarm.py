"""Every row's SHAP values, coloured by its inputs, in a panel per regime."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from .._analysis import RowsByRegime, input_columns
from .._base import number
from .._engines import series
from .._plan import NUMERIC
from .._stats import Floats
from . import _theme as theme
from ._explanation import Explained
from ._labels import hover, literal, shortened
from ._selection import feature_labels, leading, positions_of

_MOST_REGIMES, _MOST_ROWS = 4, 400
_LINE, _HEADING, _GAP, _STEPS = 36, 24, 0.03, 60
_SCALE = [[0, theme.BLUE], [0.5, "#b9a6c9"], [1, theme.VERMILION]]


def beeswarm(
    explanation: Any, *, regime: Any, top: int = 10, regimes: Iterable[Any] | None = None
) -> go.Figure:
    """A dot for each row and feature at its SHAP value, with the regimes side by side.

    The panels share their axis and their colours, which give an input's rank over all regimes.
    Of a regime with more than 400 rows, a fixed sample is drawn.

    Args:
        explanation: An `Explanation`, ours or shap's, of one output.
        regime: One label per row, `periods(...)` of one time per row, or a list of such keys.
        top: The most features to show: those that matter most in any regime.
        regimes: The labels to show. By default, the 4 with the most rows.

    Examples:
        >>> import regimelens as rl
        >>> explanation = rl.explain(lambda X: 2 * X[:, 0], [[1], [2], [3]], background=[[0]])
        >>> [sorted(dots.x) for dots in rl.plot.beeswarm(explanation, regime=list("aab")).data]
        [[2.0, 4.0], [6.0]]
    """
    explained = Explained.of(explanation)
    values, regimes_rows = explained.values, RowsByRegime.of(explanation, regime)
    analysis, sizes = regimes_rows.analysis, regimes_rows.sizes
    shown = sorted(leading(sizes, _MOST_REGIMES))
    shown = shown if regimes is None else positions_of(analysis, regimes)
    chosen = leading(regimes_rows.importance[shown].max(axis=0), top)
    rows = [regimes_rows.sample[at][:_MOST_ROWS] for at in shown]
    data = {} if explanation.data is None else input_columns(explanation.data, explained.names)
    colours = [_ranks(data.get(explained.names[j]), len(values)) for j in chosen]
    notes = [
        "Each dot is a row. Grey ones have an input that is missing or is no number.",
        f"Showing up to {_MOST_ROWS} rows of a regime." if sizes[shown].max() > _MOST_ROWS else "",
        f"Showing {len(shown)} of {len(analysis.names):,} regimes."
        if len(shown) < len(analysis.names)
        else "",
        f"Showing the top {len(chosen)} of {values.shape[1]:,} features."
        if len(chosen) < values.shape[1]
        else "",
    ]
    body = _HEADING + max(_LINE * len(chosen), 120)
    figure = theme.canvas("Each row's SHAP values, by regime", notes, body, below=56)
    drawn = values[np.concatenate(rows)][:, chosen]
    span = np.ptp(drawn) or 1.0
    names, wide = shortened(analysis.names, 480 / len(shown)), (1 + _GAP) / len(shown)
    for place, (at, own) in enumerate(zip(shown, rows, strict=True)):
        x = f"x{place + 1 if place else ''}"
        figure.layout[f"xaxis{x[1:]}"] = {
            "domain": [place * wide, min((place + 1) * wide - _GAP, 1)],
            "range": [drawn.min() - span / 25, drawn.max() + span / 25],
            **{"zeroline": True, "nticks": 5, "tickangle": 0},
        }
        for line, (j, colour) in enumerate(zip(chosen, colours, strict=True)):
            dots = _dots(values[own, j], colour[own], line, span / _STEPS, explained.names[j])
            figure.add_traces([each.update(xaxis=x) for each in dots])
        where = {"xref": f"{x} domain", "x": 0.5, "yref": "paper", "y": 1, "showarrow": False}
        figure.add_annotation(text=literal(names[at]), font={"weight": 600}, **where)
    figure.add_annotation(
        text=literal(f"SHAP value{explained.unit}"),
        font={"color": theme.MUTED},
        **{"xref": "paper", "x": 0.5, "yref": "paper", "y": 0, "yshift": -46, "showarrow": False},
    )
    key = {
        "tickvals": [0, 1],
        "ticktext": ["low input", "high input"],
        "thickness": 8,
        "outlinewidth": 0,
    }
    lines = theme.named_axis(feature_labels(explained.names, chosen), downward=True)
    return figure.update_layout(
        yaxis=lines | {"domain": [0, 1 - _HEADING / body]},
        coloraxis={
            "colorscale": _SCALE,
            "cmin": 0,
            "cmax": 1,
            "colorbar": key,
        },
    )


def _ranks(inputs: Any, rows: int) -> Floats:
    """Each row's place between the least and the greatest input; NaN where it has none."""
    column = None if inputs is None else series.as_column(inputs, "The data")[0]
    if column is None or series.column_kind(column) not in (*NUMERIC, "boolean"):
        return np.full(rows, np.nan)
    numbers = series.to_series(column).cast(pl.Float64)
    ranks = numbers.set(~numbers.is_finite().fill_null(False), None).rank().to_numpy()
    if np.isnan(ranks).all() or np.nanmin(ranks) == np.nanmax(ranks):
        return np.asarray(ranks * 0 + 0.5)
    return np.asarray((ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks)))


def _dots(values: Floats, colours: Floats, line: int, step: float, name: str) -> list[go.Scatter]:
    """Stack the dots of each narrow step of values outward from the feature's line."""
    steps = pl.DataFrame({"step": np.floor(values / step)})
    depth = steps.select(pl.int_range(pl.len()).over("step")).to_series().to_numpy()
    offsets = (depth + 1) // 2 * np.where(depth % 2, 1, -1)
    heights = line + 0.4 * offsets / max(np.abs(offsets).max(), 8)
    known = ~np.isnan(colours)
    looks = [{"color": theme.RULE}, {"color": colours[known].tolist(), "coloraxis": "coloraxis"}]
    return [
        go.Scatter(
            x=values[own].tolist(),
            y=heights[own].tolist(),
            mode="markers",
            marker={"size": 3.5, **look},
            hovertext=[hover(name, f"SHAP value {number(value)}") for value in values[own]],
            hoverinfo="text",
        )
        for own, look in zip((~known, known), looks, strict=True)
        if own.any()
    ]
