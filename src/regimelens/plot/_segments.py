"""Where a change lies."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import Locator, Pair, Part, Review, Subject
from .._api import Summary
from .._base import RegimelensError, between, level, number, percent
from .._words import part_text, segment_name, subject_name
from . import _theme as theme
from ._bridge import review_of_one_pair
from ._labels import hover, left_to_right, literal, shortened
from ._selection import leading

_LINE = 22


def segments(
    summary: Summary,
    baseline: Any = None,
    regime: Any = None,
    *,
    of: Any = "prediction",
    confidence: float = 0.95,
    top: int = 10,
) -> go.Figure:
    """The change in the segments that `Summary.locate` names, beside that in the other rows.

    Args:
        summary: The result of `summarize` with `by`.
        baseline: The regime to start from; by default the first. A list of labels is pooled.
        regime: The one to end at; by default the last other one.
        of: "prediction", "loss", or the name of a feature for its importance.
        confidence: The level of the intervals and tests.
        top: How many levels of the other rows are shown: those that differ most surely.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(3000, 2))
        >>> area, year = np.resize(["EU", "UK", "US"], 3000), np.repeat([2024, 2025], 1500)
        >>> values[(area == "UK") & (year == 2025)] += 1
        >>> figure = rl.plot.segments(rl.summarize(values, regime=year, by=area))
        >>> figure.layout.yaxis.ticktext[:2]
        ('segment = UK (33.3%)', 'All other rows (66.7%)')
    """
    review, pair = review_of_one_pair(summary, baseline, regime, confidence)
    return segments_of(review, pair, Subject.named(of, review.compared), top)


def segments_of(review: Review, pair: Pair, subject: Subject, top: int) -> go.Figure:
    """The figure of `segments`."""
    locator, alpha, link = Locator(review.compared, pair), 1 - review.confidence, review.link
    location = locator.locate(subject, alpha)
    rest = location.parts[len(location.segments)]
    if not location.is_known:
        raise RegimelensError(str(part_text(rest, location, link, review.unit)))
    levels = locator.levels(location, alpha)
    with np.errstate(all="ignore"):
        apart = [np.abs(x.change - rest.change) / (x.high - x.low) for x in levels]
    shown = sorted((levels[at] for at in leading(apart, top)), key=lambda x: -x.change)
    parts = [*location.parts, *shown]

    def name(part: Part) -> str:
        if part.kind == "mix":
            return "The mix of segments"
        return segment_name(part.segment) or ("All other rows" if location.segments else "All rows")

    names = [name(part) for part in parts]
    labels = [
        short if part.kind == "mix" else f"{short} ({percent(part.fraction)})"
        for part, short in zip(parts, shortened(names, theme.FEATURE_ROOM), strict=True)
    ]
    factor = 100 if location.quantity == "probability" else 1
    changes, lows, highs = factor * np.array([[x.change, x.low, x.high] for x in parts]).T
    first, last = (shortened(review.compared.names, theme.REGIME_ROOM)[at] for at in pair)
    which = "levels of the other rows" if location.segments else "levels"
    notes = [
        left_to_right(f"{first} → {last}."),
        "No segment stands out." if rest.kind != "untested" and not location.segments else "",
        "The segments are too small to test." if rest.kind == "untested" else "",
        "More segments stand out than are named." if location.has_more else "",
        f"In grey, the {len(shown)} of {len(levels):,} {which} that differ most." if shown else "",
        f"Lines are {level(review.confidence)} intervals, and percentages are of the rows.",
    ]
    what = str(subject_name(location, link)).replace("`", "")
    figure = theme.canvas(literal(f"Where {what} changed"), notes, _LINE * len(parts))
    ends = [0, len(location.segments), len(location.parts), len(parts)]
    colours = (theme.VERMILION, theme.INK, theme.RULE)
    for start, end, colour in zip(ends, ends[1:], colours, strict=False):
        own = np.arange(start, end)
        tips = [
            hover(names[at], number(changes[at], sign="+"), between(number(x), number(y)))
            for at, x, y in zip(own, lows[own], highs[own], strict=True)
        ]
        marks = {"x": changes[own].tolist(), "y": own.tolist(), "hovertext": tips}
        marker = {"color": colour, "size": 7 if colour == theme.RULE else 11}
        figure.add_trace(theme.whiskers(lows[own], highs[own], own, colour))
        figure.add_trace(go.Scatter(**marks, mode="markers", marker=marker, hoverinfo="text"))
    unit = {"probability": "points", "amount": "", "score": review.unit}[location.quantity]
    title = f"Change ({unit})" if unit and subject.kind != "loss" else "Change"
    return figure.update_layout(
        xaxis={"title": {"text": literal(title)}, "zeroline": True, "rangemode": "tozero"},
        yaxis=theme.named_axis(labels, downward=True),
        shapes=theme.stripes(len(parts)),
    )
