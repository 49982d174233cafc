"""Each feature's change in importance, as the part of its own values and that of their effect."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import BinnedAnalysis, Pair
from .._api import Diagnosis, binned_of, pairs_of
from .._base import RegimelensError, between, level, number
from . import _theme as theme
from ._labels import hover, left_to_right, literal, shortened
from ._selection import feature_labels, leading, positions_of

_MOST_PAIRS = 3
_LINE, _HEADING = 30, 26
_PARTS = {"mix": "Its own values moved (mix)", "effect": "They count differently (effect)"}


def split(
    diagnosis: Diagnosis, *, top: int = 10, regimes: Iterable[Any] | None = None
) -> go.Figure:
    """The mix and the effect of each feature with their intervals, in a panel per regime.

    Args:
        diagnosis: The result of `diagnose`.
        top: The most features to show: those with the largest parts.
        regimes: The labels to set against the baseline. Of more than 3, those that changed most
            are shown.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> frame = pl.DataFrame({"r": [1, 2] * 4, "x": True, "shap_x": [1.0, 3.0] * 4})
        >>> figure = rl.plot.split(rl.diagnose(frame, regime="r", baseline=1))
        >>> [bars.x for bars in figure.select_traces({"type": "bar"})]
        [(0.0,), (2.0,)]
    """
    binned, pairs = binned_of(diagnosis), pairs_of(diagnosis)
    if regimes is not None:
        wanted = positions_of(binned.analysis, regimes)
        if not (pairs := [(a, b) for a, b in pairs if b in wanted]):
            raise RegimelensError(
                "regimes names only the baseline. Name a regime to set against it."
            )
    return parts(binned, pairs, top)


def parts(binned: BinnedAnalysis, pairs: Sequence[Pair], top: int = 10) -> go.Figure:
    """The figure of `split`, for any pairs."""
    sizes = np.array([abs(x.mix.value) + abs(x.effect.value) for x in map(binned.split, pairs)])
    kept = sorted(leading(sizes.sum(axis=1), _MOST_PAIRS))
    shown = [pairs[at] for at in kept]
    turned = np.any([np.array(binned.causes(pair)) == "reversed" for pair in shown], axis=0)
    chosen = leading(sizes[kept].max(axis=0) + turned * (sizes.max() + 1), top)
    notes = [
        f"The two bars add up to the change. Lines are {level(binned.confidence)} intervals, each "
        "on its own, and the word at the right is the cause: “inputs” is the mix.",
        f"Showing the {len(shown)} of {len(pairs):,} regimes that changed most."
        if len(shown) < len(pairs)
        else "",
        f"Showing the {len(chosen)} of {len(binned.features):,} features that changed most."
        if len(chosen) < len(binned.features)
        else "",
    ]
    body = len(shown) * (_HEADING + _LINE * len(chosen))
    figure = theme.canvas("Why importance changed", notes, body, below=84)
    names, labels = shortened(binned.analysis.names, 110), feature_labels(binned.features, chosen)
    shapes = []
    for place, pair in enumerate(shown):
        y, head = f"y{place + 1 if place else ''}", 1 - place / len(shown)
        figure.layout[f"yaxis{y[1:]}"] = theme.named_axis(labels, downward=True) | {
            "domain": [max(head - 1 / len(shown), 0), head - _HEADING / body]
        }
        figure.add_traces([x.update(yaxis=y) for x in _bars(binned, pair, chosen, keyed=not place)])
        shapes += theme.stripes(len(chosen), "x", y)
        beside = {"xref": "paper", "xanchor": "left", "showarrow": False}
        heading = literal(left_to_right(f"{names[pair[0]]} → {names[pair[1]]}"))
        above = {"yref": f"{y} domain", "y": 1, "yanchor": "bottom"}
        figure.add_annotation(text=heading, font={"weight": 600}, x=0, **beside, **above)
        causes = binned.causes(pair)
        for line, j in enumerate(chosen):
            cause = causes[j] if binned.split(pair).identified[j] else "not identified"
            font = {"color": theme.MUTED if cause == "unclear" else theme.INK}
            figure.add_annotation(text=cause, font=font, x=1.01, yref=y, y=line, **beside)
    axis = {"title": {"text": "Change in mean |SHAP|"}, "zeroline": True, "anchor": y}
    return figure.update_layout(
        xaxis=axis | {"zerolinecolor": theme.MUTED},
        shapes=shapes,
        barmode="overlay",
        margin={"r": 84},
        **theme.LEGEND,
    )


def _bars(binned: BinnedAnalysis, pair: Pair, chosen: list[int], *, keyed: bool) -> list[Any]:
    traces: list[Any] = []
    for side, (name, meaning) in enumerate(_PARTS.items()):
        estimate = getattr(binned.split(pair), name)
        value, reach = estimate.value[chosen], estimate.reach(binned.alpha)[chosen]
        places = np.arange(len(chosen)) + (side - 0.5) * 0.38
        tips = [
            hover(
                binned.features[j],
                f"{name} {number(x, sign='+')} ({between(number(x - r), number(x + r))})",
            )
            for j, x, r in zip(chosen, value, reach, strict=True)
        ]
        bars = go.Bar(
            x=theme.cells(value),
            y=places.tolist(),
            orientation="h",
            width=0.36,
            marker=theme.hatched(side, (theme.COLOURS[5], theme.ORANGE)[side]),
            name=meaning,
            legendgroup=name,
            showlegend=keyed,
            hovertext=tips,
            hoverinfo="text",
        )
        lines = theme.whiskers(value - reach, value + reach, places, theme.INK)
        traces += [bars, lines.update(line={"width": 1.2})]
    return traces
