"""Importance through time, with its findings."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from .._analysis import Review, Thresholds
from .._api import Summary, review_of
from .._base import RegimelensError, between, counted, level, listing, number, percent
from .._stats import Floats, around, importance_interval, share_interval
from .._words import describe, title
from . import _theme as theme
from ._labels import FOUND, hover, left_to_right, shortened
from ._selection import Measure, Shown, is_share

MOST_PERIODS = 400
_PANEL = 62
# Beyond this many periods, a dot for each would hide the line.
_DOTTED_UP_TO = 60
_BAND = "rgba(0,114,178,.18)"
_LOOKS = {
    "step": {"symbol": "diamond", "size": 10, "color": theme.VERMILION},
    "apart": {"symbol": "square-open", "size": 13, "color": theme.VERMILION, "line_width": 1.5},
    "shares": {"symbol": "circle-open", "size": 12, "color": theme.VERMILION, "line_width": 1.5},
    "untested": {"symbol": "x-thin-open", "size": 8, "color": theme.INK},
}


class Mark(NamedTuple):
    """What a comparison says of its second regime. `look` is a key of `_LOOKS`."""

    regime: int
    look: str
    words: tuple[str, str]


class Series(NamedTuple):
    """One panel, with a number for each period shown."""

    name: str
    heading: str
    value: Floats
    low: Floats
    high: Floats
    reliable: Sequence[bool]
    marks: Sequence[Mark]

    @property
    def roof(self) -> float:
        """The top of its axis."""
        return 1.08 * theme.reach(self.value, self.high)


def timeline(
    summary: Summary,
    *,
    measure: Measure = "magnitude",
    baseline: Any = None,
    tolerance: float = 0.05,
    min_ratio: float = 1.25,
    confidence: float = 0.95,
    top: int = 5,
    features: Iterable[str] | None = None,
    regimes: Iterable[Any] | None = None,
) -> go.Figure:
    """A panel per feature, with its importance from period to period and its findings marked.

    Each period is compared with the next, and the first with the last. Regimes that are not
    periods are taken in the order that they have.

    Args:
        summary: The result of `summarize`.
        measure: "magnitude" for mean |SHAP|, or "share" for its part of the regime's total.
        baseline: Compare this regime with each other one instead. A list of labels is pooled.
        tolerance: The share of importance that may move without counting as a change.
        min_ratio: The least factor by which an importance must have moved to be a finding.
        confidence: The level of the bands and tests.
        top: The most features to show: those with findings, then the most important.
        features: The names to show instead.
        regimes: The labels to show. The default is up to 400: the newest, and those that changed.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(4000, 3))
        >>> values[2000:, 2] *= 3
        >>> years = rl.summarize(values, regime=np.repeat([2021, 2022, 2023, 2024], 1000))
        >>> [marks.x for marks in rl.plot.timeline(years).select_traces({"name": "step"})]
        [(2,)]
    """
    thresholds, shares = Thresholds(tolerance, min_ratio, confidence), is_share(measure)
    review = review_of(summary, baseline, baseline is None, thresholds)
    shown = Shown.of(review.analysis, regimes, MOST_PERIODS, review.changed_pairs)
    chosen = None if features is None else _positions(review.analysis.features, features)
    return panels(
        shown.by_series() if regimes is None else shown, review, top, shares=shares, chosen=chosen
    )


def panels(
    shown: Shown,
    review: Review,
    top: int,
    *,
    shares: bool = False,
    chosen: Sequence[int] | None = None,
) -> go.Figure:
    """The figure of `timeline`, for any review."""
    omission, confidence = "", review.confidence
    if chosen is None:
        named = review.named_features(review.newest_first)
        picked, omission = shown.features(top, named)
        chosen = sorted(picked, key=lambda j: named.index(j) if j in named else len(named))
    series = _series(shown, chosen, _marks(review), 1 - confidence, shares=shares)
    looks = {mark.look for each in series for mark in each.marks if mark.regime in shown.positions}
    untested = len(review.with_outcome("untested"))
    cross = " (×)" if "untested" in looks else ""
    notes = [
        f"Bands are {level(confidence)} intervals. Each panel has its own scale, from zero.",
        "Some run past the top." if any(np.any(x.high > x.roof) for x in series) else "",
        f"{FOUND} marks a change from the period before." if "step" in looks else "",
        f"□ marks a change from {_others(review)}." if "apart" in looks else "",
        "○ marks the largest steps where shares moved." if "shares" in looks else "",
        f"{counted(untested, 'comparison')} could not be tested{cross}." if untested else "",
        "A hollow dot has an unreliable interval, or none."
        if not all(all(each.reliable) for each in series)
        else "",
        "The lines break where periods are left out or have no rows."
        if len(_runs(shown)) > 1
        else "",
        omission,
        *shown.notes(),
    ]
    x_axis, below = theme.along(labels := shown.labels(90))
    heading = "Share of importance over time" if shares else "Importance over time"
    figure = theme.canvas(heading, notes, len(series) * (_PANEL + theme.HEADING), below=below)
    for panel, each in enumerate(series):
        axis = theme.add_panel(figure, panel, each.heading, _PANEL, len(series))
        traces = [*_course(shown, each, shares=shares), *_marked(shown, each)]
        figure.add_traces([trace.update(yaxis=axis) for trace in traces])
        figure.layout[f"yaxis{axis[1:]}"].update(
            range=[0, each.roof],
            nticks=3,
            zeroline=True,
            tickformat="~%" if shares else None,
        )
    return figure.update_layout(xaxis=x_axis | {"anchor": axis}, margin_r=theme.overhang(labels))


def _positions(known: Sequence[str], features: Iterable[str]) -> list[int]:
    listed = isinstance(features, Iterable) and not isinstance(features, str)
    if not listed or not (names := list(dict.fromkeys(map(str, features)))):
        raise RegimelensError(f"features must be a list of one or more names, not {features!r}.")
    if unknown := [name for name in names if name not in known]:
        raise RegimelensError(
            f"There is no feature {unknown[0]!r}. The features are: {listing(known)}."
        )
    return [known.index(name) for name in names]


def _marks(review: Review) -> dict[str | None, list[Mark]]:
    """By feature, and under None those that are about all of them."""
    marks = defaultdict(list)
    stepped_into = {each.pair[1] for each in review.comparisons if each.adjacent}
    for each in review.comparisons:
        regime = each.pair[1]
        # A cross for a distant pair would deny the test that its period had against its neighbour.
        distant = not each.adjacent and regime in stepped_into
        if each.outcome == "nothing" or (distant and each.outcome == "untested"):
            continue
        for finding in (x for x in each.with_lasting if x.is_change or not x.tested):
            look = "step" if each.adjacent else "apart"
            look = {"none": "untested", "shares": "shares"}.get(finding.kind, look)
            words = left_to_right(title(each)), str(describe(finding, review.unit))
            names: Sequence[str | None] = finding.features if finding.is_change else []
            for name in names or [None]:
                marks[name].append(Mark(regime, look, words))
    return marks


def _others(review: Review) -> str:
    """The regime that those which are not its neighbours are compared with."""
    others = {each.pair[0] for each in review.comparisons if not each.adjacent}
    if len(others) != 1:
        return "an earlier period"
    return shortened(review.analysis.names, 150)[others.pop()]


@np.errstate(all="ignore")
def _series(
    shown: Shown,
    chosen: Sequence[int],
    marks: Mapping[str | None, Sequence[Mark]],
    alpha: float,
    *,
    shares: bool,
) -> list[Series]:
    """The features' panels, under one for the total if something is said of all features."""
    features, profiles = shown.analysis.features, shown.profiles
    bounds = share_interval if shares else importance_interval
    value, low, high = np.stack(
        [(p.share if shares else p.importance, *bounds(p, alpha)) for p in profiles], axis=2
    )
    short, common = shortened(features, 270), marks.get(None, ())
    series = [
        Series(
            features[j],
            short[j],
            value[j],
            low[j],
            high[j],
            reliable=[p.reliable[j] for p in profiles],
            marks=[*marks.get(features[j], ()), *(common if shares else ())],
        )
        for j in chosen
    ]
    if shares or not common:
        return series
    ends = [around(p.total, p.total_variance.over(np.array(p.total)), alpha) for p in profiles]
    low, high = np.array(ends)[:, :, 0].T
    high = high + [p.cut_bound.sum() for p in profiles]
    name, totals = "All features together", np.array([p.total for p in profiles])
    reliable = [p.reliable[p.leader] for p in profiles]
    return [Series(name, name, totals, low, high, reliable, common), *series]


def _runs(shown: Shown) -> list[list[int]]:
    """The places on the axis, in stretches of periods that follow each other directly."""
    analysis, runs = shown.analysis, [[0]]
    for place, (before, after) in enumerate(pairwise(shown.positions), 1):
        if calendar := analysis.calendar:
            unbroken = calendar[after].number == calendar[before].number + 1
        else:
            unbroken = analysis.follows(before, after)
        if not unbroken:
            runs.append([])
        runs[-1].append(place)
    return runs


def _course(shown: Shown, series: Series, *, shares: bool) -> list[go.Scatter]:
    """The band, the line and the dots."""
    runs, known = _runs(shown), np.isfinite(series.low) & np.isfinite(series.high)
    outline: list[tuple[float | None, float | None]] = []
    for run in runs:
        for places in (list(own) for drawn, own in groupby(run, known.__getitem__) if drawn):
            # A period on its own gets a band of some width, or its interval would not show.
            offsets = (-0.15, 0.15) if len(places) == 1 else (0,)
            steps = [(at + offset, at) for at in places for offset in offsets]
            outline += [(x, series.high[at]) for x, at in steps]
            outline += [*((x, series.low[at]) for x, at in steps[::-1]), (None, None)]
    line = [point for run in runs for point in (*((x, series.value[x]) for x in run), (None, None))]
    write, few = percent if shares else number, len(shown.positions) <= _DOTTED_UP_TO
    tips = [
        hover(series.name, name, f"{write(x)} ({between(write(low), write(high))})")
        for name, x, low, high in zip(
            shown.names, series.value, series.low, series.high, strict=True
        )
    ]
    dots = theme.series_marker(0, series.reliable) | {"size": 4 if few else 1.5}
    return [
        _scatter(outline, name="band", fill="toself", fillcolor=_BAND, line={"width": 0}),
        _scatter(line, name="line", line={"color": theme.BLUE, "width": 1.5}),
        go.Scatter(
            y=theme.cells(series.value),
            name="estimate",
            mode="markers",
            marker=dots,
            cliponaxis=False,
            hovertext=tips,
            hoverinfo="text",
        ),
    ]


def _scatter(points: Sequence[tuple[float | None, float | None]], **look: Any) -> go.Scatter:
    x, y = (theme.cells([point[side] for point in points]) for side in (0, 1))
    return go.Scatter(x=x, y=y, mode="lines", hoverinfo="skip", **look)


def _marked(shown: Shown, series: Series) -> list[go.Scatter]:
    """A feature that is gone has its mark on the axis."""
    places, traces = {regime: place for place, regime in enumerate(shown.positions)}, []
    for look, marker in _LOOKS.items():
        if own := [mark for mark in series.marks if mark.look == look and mark.regime in places]:
            x = [places[mark.regime] for mark in own]
            traces.append(
                go.Scatter(
                    x=x,
                    y=np.nan_to_num(series.value[x]).tolist(),
                    name=look,
                    mode="markers",
                    marker=marker,
                    cliponaxis=False,
                    hovertext=[hover(*mark.words) for mark in own],
                    hoverinfo="text",
                )
            )
    return traces
