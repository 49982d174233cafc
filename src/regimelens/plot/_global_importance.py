"""Importance over all rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from .._api import Summary, analysis_of
from .._base import number, percent
from .._stats import Floats
from ..shapley._internal import finite
from ._explanation import Explained
from ._labels import hover, literal
from ._selection import feature_labels, leading
from ._theme import BLUE, canvas, named_axis


class Bars(NamedTuple):
    """A panel of sorted bars, and what its caption must say."""

    traces: list[go.Bar]
    x_axis: dict[str, Any]
    y_axis: dict[str, Any]
    notes: list[str]


def global_importance(source: Any, *, top: int = 15) -> go.Figure:
    """Sorted bars of mean |SHAP| over all rows.

    Args:
        source: A `Summary`, or an `Explanation`, ours or shap's.
        top: The most features to show.

    Examples:
        >>> import regimelens as rl
        >>> explanation = rl.explain(lambda X: X @ [1, 3], [[0, 0], [2, 2]])
        >>> rl.plot.global_importance(explanation).data[0].x
        (3.0, 1.0)
    """
    if isinstance(source, Summary):
        analysis = analysis_of(source)
        table = analysis.global_importance()
        most = table["importance_max"].to_numpy() if analysis.is_cut else None
        means = table["importance"].to_numpy()
        bars = _bars(analysis.features, means, analysis.rows, top, most=most)
    else:
        bars = bars_of(Explained.of(source, "a Summary or an Explanation"), top)
    figure = canvas("Importance over all rows", bars.notes, 26 * len(bars.y_axis["tickvals"]) + 10)
    figure.add_traces(bars.traces)
    return figure.update_layout(xaxis=bars.x_axis, yaxis=bars.y_axis, barmode="overlay")


def bars_of(explained: Explained, top: int) -> Bars:
    """The bars of an Explanation."""
    means = np.abs(finite(explained.values, "SHAP values")).mean(axis=0)
    return _bars(explained.names, means, len(explained.values), top, unit=explained.unit)


def _bars(
    names: Sequence[str],
    means: Floats,
    rows: int,
    top: int,
    *,
    most: Floats | None = None,
    unit: str = "",
) -> Bars:
    chosen = leading(means, top)
    notes = [f"The mean absolute SHAP value of {rows:,} {'row' if rows == 1 else 'rows'}."]
    if len(chosen) < len(names):
        notes.append(f"Showing the top {len(chosen)} of {len(names):,} features.")
        if means.any() and most is None:
            notes[-1] += f" They hold {percent(means[chosen].sum() / means.sum())} of the total."
    texts = [number(means[j]) for j in chosen]
    common = {"y": list(range(len(chosen))), "orientation": "h", "width": 0.68, "hoverinfo": "text"}
    traces = [go.Bar(x=means[chosen].tolist(), marker_color=BLUE, **common)]
    if most is not None:
        notes.append("Only each row's top values are known: pale bars reach the upper bounds.")
        texts = [
            f"{text} to {number(most[j])}" if most[j] > means[j] else text
            for j, text in zip(chosen, texts, strict=True)
        ]
        traces.append(go.Bar(x=most[chosen].tolist(), marker_color="rgba(0,114,178,.25)", **common))
    traces[-1].update(text=texts, textposition="outside", constraintext="none", cliponaxis=False)
    for trace in traces:
        trace.hovertext = [hover(names[j], text) for j, text in zip(chosen, texts, strict=True)]
    x_axis = {
        "title": {"text": literal(f"Mean |SHAP|{unit}")},
        "range": [0, max(traces[-1].x) * (1.2 if most is None else 1.4) or 1],
        "zeroline": True,
        "nticks": 7,
    }
    return Bars(traces, x_axis, named_axis(feature_labels(names, chosen), downward=True), notes)
