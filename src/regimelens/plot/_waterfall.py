"""One prediction, step by step."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._base import counted, number, printable
from ..shapley._internal import finite
from ._explanation import Explained
from ._labels import clipped, hover, literal, pixels
from ._selection import feature_labels, leading
from ._theme import BLUE, INK, RULE, VERMILION, canvas, named_axis

LINE = 28


def waterfall(explanation: Any, row: int, *, top: int = 10) -> go.Figure:
    """From the base value E f(X), through each feature's contribution, to one prediction f(x).

    Args:
        explanation: An `Explanation`, ours or shap's, of one output.
        row: The row's position. A negative one counts from the end.
        top: How many features get a bar of their own. The others share one.

    Examples:
        >>> import regimelens as rl
        >>> explanation = rl.explain(lambda X: X @ [2, -1], [[4, 3]], background=[[1, 1]])
        >>> rl.plot.waterfall(explanation, 0).data[0].text
        ('+6.00', '−2.00')
    """
    explained = Explained.of(explanation)
    row = explained.position(row)
    traces, x_axis, y_axis = steps(explained, row, top)
    note = f"What each feature adds to the base value, in the row at position {row:,}."
    figure = canvas("How one prediction comes about", [note], LINE * len(y_axis["tickvals"]))
    return figure.add_traces(traces).update_layout(xaxis=x_axis, yaxis=y_axis)


def steps(
    explained: Explained, row: int, top: int
) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """The waterfall's traces and its two axes."""
    values = finite(explained.values[row], "The row's SHAP values")
    chosen, inputs = leading(np.abs(values), top), explained.inputs(row)
    labels, tips = feature_labels(explained.names, chosen), [explained.names[j] for j in chosen]
    for place, feature in enumerate(chosen):
        if (given := inputs[feature]) is not None:
            labels[place] += f" = {clipped(printable(given), 90)}"
            tips[place] += f" = {given}"
    moves = values[chosen].tolist()
    if rest := len(values) - len(chosen):
        moves.append(math.fsum(np.delete(values, chosen)))
        labels.append(counted(rest, "other feature"))
        tips.append(labels[-1])

    hovers = [hover(tip, number(move, sign="+")) for tip, move in zip(tips, moves, strict=True)]
    labels = ["Base value E f(X)", *labels, "Prediction f(x)"]
    traces, x_axis, y_axis = staircase(explained.base(row), moves, labels, hovers)
    return traces, x_axis | {"title": {"text": literal(f"Model output{explained.unit}")}}, y_axis


def staircase(
    start: float, moves: list[float], labels: list[str], hovers: list[str]
) -> tuple[list[Any], dict[str, Any], dict[str, Any]]:
    """Bars that each begin where the last ended. The first and last of the labels name the ends."""
    levels = np.cumsum([start, *moves]).tolist()
    texts = [number(move, sign="+") for move in moves]
    bars = go.Bar(
        x=moves,
        y=list(range(1, len(levels))),
        base=levels[:-1],
        orientation="h",
        width=0.68,
        marker_color=[VERMILION if move > 0 else BLUE for move in moves],
        text=texts,
        textposition="outside",
        constraintext="none",
        cliponaxis=False,
        hovertext=hovers,
        hoverinfo="text",
    )
    ends = _ends(levels, max(map(abs, moves)))
    links = go.Scatter(
        x=[x for level in levels for x in (level, level, None)],
        y=[y for line in range(len(levels)) for y in (line, line + 1, None)],
        mode="lines",
        line={"color": RULE, "width": 1},
        hoverinfo="skip",
        zorder=-1,
    )
    # The labels stand beyond the bars' ends, and need a part of the panel's 300 or so pixels.
    part = min((max(map(pixels, [*texts, *ends.text])) + 16) / 300, 0.35)
    margin = (np.ptp(levels) or abs(levels[0]) or 1) * part / (1 - 2 * part)
    x_axis = {"range": [min(levels) - margin, max(levels) + margin], "nticks": 6}
    y_axis = named_axis(labels, downward=True)
    for end in (0, -1):
        y_axis["ticktext"][end] = f"<b>{y_axis['ticktext'][end]}</b>"
    return [bars, ends, links], x_axis, y_axis


def _ends(levels: list[float], largest: float) -> go.Scatter:
    """The two ends, in enough digits for the steps to show in them."""
    ends = [levels[0], levels[-1]]
    size = max(map(abs, ends))
    extra = (
        math.floor(math.log10(size)) - math.floor(math.log10(largest)) if size and largest else 0
    )
    return go.Scatter(
        x=ends,
        y=[0, len(levels)],
        mode="markers+text",
        marker={"color": INK, "symbol": "diamond", "size": 9},
        text=[number(end, min(3 + max(extra, 0), 15)) for end in ends],
        textposition="middle right",
        textfont={"weight": "bold"},
        cliponaxis=False,
        hoverinfo="skip",
    )
