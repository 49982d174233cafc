"""Each feature's change in share, pair by pair."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import Analysis, Pair, Thresholds
from .._api import Summary, review_of
from .._base import RegimelensError, between, level, percent, points, probability
from .._stats import Change
from . import _theme as theme
from ._labels import hover, left_to_right, literal, pixels
from ._selection import Shown, feature_labels, leading

_MOST_PAIRS = 6
# Pixels for a feature's line, for a panel's heading, for its ticks and between panels.
_LINE, _HEADING, _TICKS, _GAP = 21, 40, 36, 22


def changes(
    summary: Summary,
    *,
    baseline: Any = None,
    consecutive: bool = False,
    confidence: float = 0.95,
    top: int = 12,
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """Each feature's change in share with its interval, in a panel per pair of regimes.

    The marks are those of `Summary.changes` with the same options: the tests allow for every pair,
    shown or not. Of more than 6 pairs, those that changed most are shown.

    Args:
        summary: The result of `summarize`, with two regimes or more.
        baseline: Compare this regime with each other one, instead of all pairs.
        consecutive: Compare each regime with the next.
        confidence: The level of the intervals and tests.
        top: The most features to show: first those that changed, then those that moved most.
        regimes: Show only the pairs among these labels.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[1, 3], [-1, 3], [6, 2], [6, -2]], regime=list("aabb"))
        >>> [marks.x for marks in rl.plot.changes(summary).select_traces({"hoverinfo": "text"})]
        [(50.0, -50.0)]
    """
    review = review_of(summary, baseline, bool(consecutive), Thresholds(confidence=confidence))
    analysis, pairs = review.analysis, review.pairs
    panels = _panels(analysis, pairs, confidence, regimes)
    shown = Shown(analysis, sorted({position for pair in panels for position in pair}))
    features = analysis.features
    # A change in share is at most 1, so adding 2 puts whatever was shown to change first.
    scores = [np.nan_to_num(abs(c.share_change)) + 2 * _changed(c) for c in panels.values()]
    chosen = leading(np.max(scores, axis=0), top)
    labels = feature_labels(features, chosen)

    ends = np.array([c.share_change_interval() for c in panels.values()])[..., chosen]
    moves = np.array([c.share_change[chosen] for c in panels.values()])
    largest = np.nan_to_num(np.abs(moves)).max()
    farthest = max(np.nan_to_num(np.abs(ends)).max(), largest) or 0.01
    edge = 1.1 * min(farthest, max(3 * largest, 0.05))
    which = ", those that changed most" if regimes is None or len(panels) == _MOST_PAIRS else ""
    notes = [
        "Coloured marks changed beyond chance, allowing for all the tests made; grey ones are not "
        f"shown to have changed. Lines are {level(confidence)} intervals, each on its own.",
        "Some run past the edge." if farthest > edge else "",
        "A hollow mark could not be tested." if np.isnan(ends).any() else "",
        f"Showing {len(panels)} of {len(pairs):,} pairs{which}."
        if len(panels) < len(pairs)
        else "",
        f"Showing the {len(chosen)} of {len(features):,} features that changed most."
        if len(chosen) < len(features)
        else "",
        *shown.notes(),
    ]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, tall = ceil(len(panels) / columns), _LINE * len(chosen) + 6
    body = rows * (_HEADING + tall + _TICKS) - _TICKS
    figure = theme.canvas("How the shares changed, feature by feature", notes, body, below=56)
    room = theme.WIDTH - max(map(pixels, labels)) - 40
    wide = (room + _GAP) / columns - _GAP
    names = dict(zip(shown.positions, shown.labels(min(wide - 28, 240)), strict=True))

    shapes = []
    for place, ((a, b), change) in enumerate(panels.items()):
        row, column = divmod(place, columns)
        left, head = column * (wide + _GAP) / room, 1 - (row * (_HEADING + tall + _TICKS)) / body
        suffix = str(place + 1) if place else ""
        x, y, roof = f"x{suffix}", f"y{suffix}", head - _HEADING / body
        figure.layout[f"xaxis{suffix}"] = {
            "anchor": y,
            "domain": [left, min(left + wide / room, 1)],
            "range": [-100 * edge, 100 * edge],
            "zeroline": True,
            "zerolinecolor": theme.MUTED,
            "tickformat": "+~g",
            "labelalias": {"+0": "0"},
            "tickangle": 0,
            "nticks": 5,
        }
        figure.layout[f"yaxis{suffix}"] = theme.named_axis(labels, downward=True) | {
            "anchor": x,
            "domain": [max(roof - tall / body, 0), roof],
            "showticklabels": column == 0,
        }
        pair = left_to_right(f"{analysis.names[a]} → {analysis.names[b]}")
        traces = _marks(change, chosen, features, pair)
        figure.add_traces([trace.update(xaxis=x, yaxis=y) for trace in traces])
        shapes += theme.stripes(len(chosen), x, y)
        joint = " " if pixels(f"{names[a]} → {names[b]}") * 1.1 < wide else "<br>"
        figure.add_annotation(
            text=left_to_right(f"{literal(names[a])}{joint}→ {literal(names[b])}"),
            font={"weight": 600 if joint == " " else "normal"},
            **{"xref": f"{x} domain", "x": 0.5, "xanchor": "center", "showarrow": False},
            **{"yref": f"{y} domain", "y": 1, "yanchor": "bottom", "yshift": 2},
        )
    figure.add_annotation(
        text="Change in share of importance, in percentage points",
        font={"color": theme.MUTED},
        **{"xref": "paper", "x": 0.5, "xanchor": "center", "showarrow": False},
        **{"yref": "paper", "y": 0, "yanchor": "top", "yshift": -28},
    )
    return figure.update_layout(shapes=shapes)


def _changed(change: Change) -> Any:
    return change.p_values <= change.alpha


def _panels(
    analysis: Analysis, pairs: Sequence[Pair], confidence: float, regimes: Iterable[Any] | None
) -> dict[Pair, Change]:
    """Test all the pairs, and keep those that there is room for."""
    among = set(Shown.of(analysis, regimes, most=len(analysis.names)).positions)
    tested = zip(pairs, analysis.compare(pairs, confidence), strict=True)
    found = [(pair, change) for pair, change in tested if among.issuperset(pair)]
    if not found:
        raise RegimelensError(
            "There is no pair of regimes to draw. The summary needs two regimes or more, and "
            "regimes=, if given, both sides of a pair that is compared."
        )
    # Pairs with a change come first, and last those whose shift, being untested, may be all noise.
    scores = [
        np.nan_to_num(c.shift) + 2 * _changed(c).any() - np.isnan(c.p_value) for _, c in found
    ]
    return dict(found[place] for place in sorted(leading(scores, _MOST_PAIRS)))


def _marks(
    change: Change, chosen: list[int], features: Sequence[str], pair: str
) -> list[go.Scatter]:
    move, p_values = change.share_change[chosen], change.p_values[chosen]
    low, high = (end[chosen] for end in change.share_change_interval())
    places = np.arange(len(chosen))
    colours = np.where(
        _changed(change)[chosen], np.where(move > 0, theme.VERMILION, theme.BLUE), theme.RULE
    )
    tips = [
        hover(
            features[j],
            pair,
            f"share {percent(change.a.share[j])} → {percent(change.b.share[j])}",
            f"{points(move[i])} points ({between(points(low[i]), points(high[i]))})",
            f"adjusted p-value {probability(p_values[i])}",
        )
        for i, j in enumerate(chosen)
    ]
    marks = go.Scatter(
        x=theme.cells(100 * move),
        y=places.tolist(),
        mode="markers",
        marker={
            "color": np.where(np.isnan(p_values), "white", colours).tolist(),
            "line": {"color": colours.tolist(), "width": 1.5},
            "symbol": np.where(colours == theme.RULE, "circle", "diamond").tolist(),
            "size": np.where(colours == theme.RULE, 6, 8).tolist(),
            "opacity": 1,
        },
        hovertext=tips,
        hoverinfo="text",
    )
    lines = [
        theme.whiskers(100 * low[own], 100 * high[own], places[own], colour)
        for colour in dict.fromkeys(colours.tolist())
        for own in [colours == colour]
    ]
    return [*lines, marks]
