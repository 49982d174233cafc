"""From one regime's mean prediction to another's, step by step."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import Pair, Review, Thresholds, bridge_between, mean_prediction
from .._api import Summary, review_of
from .._base import RegimelensError, between, counted, level, number
from . import _theme as theme
from ._labels import hover, literal, shortened
from ._selection import feature_labels, leading
from ._waterfall import LINE, staircase


def bridge(
    summary: Summary,
    baseline: Any = None,
    regime: Any = None,
    *,
    confidence: float = 0.95,
    top: int = 8,
) -> go.Figure:
    """Each feature's step from the mean prediction of one regime to that of another.

    Args:
        summary: The result of `summarize`.
        baseline: The regime to start from; by default the first. A list of labels is pooled.
        regime: The one to end at; by default the last other one.
        confidence: The level of the intervals.
        top: How many features get a bar of their own. The others share one.

    Examples:
        >>> import regimelens as rl
        >>> summary = rl.summarize([[1, 0], [3, 2], [5, 0], [7, 0]], regime=list("aabb"), base=10)
        >>> figure = rl.plot.bridge(summary)
        >>> figure.data[0].text, figure.data[1].text
        (('+4.00', '−1.00'), ('13.00', '16.00'))
    """
    return bridge_of(*review_of_one_pair(summary, baseline, regime, confidence), top)


def review_of_one_pair(
    summary: Summary, baseline: Any, regime: Any, confidence: float
) -> tuple[Review, Pair]:
    """The regimes that a figure goes between: by default the first and the last."""
    review = review_of(
        summary, baseline, True if baseline is None else None, Thresholds(confidence=confidence)
    )
    review.require_pairs()
    start = review.baseline or 0
    others = [at for at in range(len(review.analysis.names)) if at != start]
    end = others[-1] if regime is None else review.analysis.position(regime)
    if end == start:
        raise RegimelensError(f"{str(regime)!r} is the baseline. Name another regime to end at.")
    return review, (start, end)


def bridge_of(review: Review, pair: Pair, top: int) -> go.Figure:
    """The figure of `bridge`."""
    analysis, alpha = review.compared, 1 - review.confidence
    if (found := bridge_between(analysis, pair)) is None:
        raise RegimelensError(
            "These values do not give the two mean predictions. That takes all of each row's "
            "signed values, and between two models their base values."
        )
    mean, estimates = mean_prediction(found), found.steps if found.by_feature else found.total
    factor = 100 if mean.quantity == "probability" else 1
    steps = factor * np.column_stack([estimates.value, *estimates.interval(alpha)])
    labels, tips, bars = ["Another model or base value"], ["The model"], [steps[-1]]
    if found.by_feature:
        count = len(analysis.features)
        chosen = leading(np.abs(steps[:count, 0]), top)
        labels, tips = (
            feature_labels(analysis.features, chosen),
            [analysis.features[j] for j in chosen],
        )
        bars = list(steps[chosen])
        rest = {
            counted(count - len(chosen), "other feature"): (
                count > len(chosen),
                np.array([np.delete(steps[:count, 0], chosen).sum(), np.nan, np.nan]),
            ),
            "Spread of the scores": (found.is_through_link, steps[count]),
            "Base value": (found.base_moved, steps[count + 1]),
        }
        for name in (name for name, (is_shown, _) in rest.items() if is_shown):
            labels, tips, bars = [*labels, name], [*tips, name], [*bars, rest[name][1]]
    moves, lows, highs = np.array(bars).T
    start = factor * np.nan_to_num(mean.before)
    ranges = (between(number(x), number(y)) for x, y in zip(lows, highs, strict=True))
    hovers = [
        hover(tip, f"{number(x, sign='+')} ({y})")
        for tip, x, y in zip(tips, moves, ranges, strict=True)
    ]
    first, last = (shortened(analysis.names, theme.REGIME_ROOM)[at] for at in pair)
    traces, x_axis, y_axis = staircase(start, moves.tolist(), [first, *labels, last], hovers)
    # An interval is drawn below its bar, where the bar would end if the step were at either end.
    feet = start + np.cumsum(moves) - moves
    places = np.arange(len(moves)) + 1.42
    traces.append(theme.whiskers(feet + lows, feet + highs, places, theme.INK))
    unit = {"probability": "%", "amount": "", "score": review.unit}[mean.quantity]
    what = "Average prediction" if found.has_bases else "Change in the average prediction"
    x_axis["title"] = {"text": literal(f"{what} ({unit})" if unit else what)}
    notes = [f"Lines are {level(review.confidence)} intervals of the steps."]
    figure = theme.canvas("How the average prediction moved", notes, (LINE + 4) * (len(moves) + 2))
    return figure.add_traces(traces).update_layout(xaxis=x_axis, yaxis=y_axis)
