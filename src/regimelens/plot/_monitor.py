"""The monitor's chart: each period against the limits."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from .._analysis import Fit, Monitor
from .._api import Summary, analysis_of
from .._base import RegimelensError, level, number
from .._stats import Floats
from .._words import judgement_text, reference_doubts
from . import _theme as theme
from ._labels import clipped, hover
from ._monitor_panels import Course, Departures, monitor_panels

_PANEL = 88
_RATIOS = (1.1, 1.25, 1.5, 2, 3, 5, 10, 100)


def monitor(
    summary: Summary,
    reference: Any,
    *,
    horizon: int | None = None,
    min_ratio: float = 1.1,
    confidence: float = 0.95,
    top: int = 3,
) -> go.Figure:
    """How near each period came to an alarm, and below that the importances behind it.

    The arguments not listed here are those of `Summary.monitor`.

    Args:
        summary: A summary by period, such as that of a `History`.
        reference: The ordinary periods: (first label, last label), or a count from the first.
        horizon: The number of periods over which the chance of a false alarm is counted. The
            default is one year of them.
        min_ratio: The least factor, either way, that is worth an alarm.
        confidence: The chance of no false alarm at all within the horizon.
        top: The most features to draw: those named in alarms, then those nearest to one.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(100 * 200, 3))
        >>> values[97 * 200 :, 1] *= 3
        >>> days = rl.summarize(values, regime=np.arange(100).repeat(200))
        >>> next(rl.plot.monitor(days, 90).select_traces({"name": "alarm"})).x
        (97, 98, 99)
    """
    return chart(Monitor.of(analysis_of(summary), reference, horizon, min_ratio, confidence), top)


def chart(monitor: Monitor, top: int = 3) -> go.Figure:
    """The figure of a monitor that has run."""
    if (fit := monitor.fit) is None:
        raise RegimelensError("No period follows the reference yet, so there is nothing to draw.")
    panels, shown = monitor_panels(monitor, fit, top)
    notes = [
        f"The shaded periods are the reference. Its limits leave a {level(1 - monitor.confidence)} "
        f"chance of any false alarm in {monitor.horizon:,} periods. In the lower panels, dotted "
        "lines are the limits for a single period, and dashed ones for a change that lasts."
    ]
    if shown < (features := len(monitor.analysis.features)):
        notes.append(f"Showing {shown} of {features:,} features.")
    notes += reference_doubts(monitor)
    titles = ["Distance to the limit: above 1 is an alarm", *(x.panel.title for x in panels)]
    body = len(titles) * (_PANEL + theme.HEADING)
    labels = [clipped(str(label), 90) for label in monitor.timeline.labels]
    x_axis, below = theme.along(labels)
    figure = theme.canvas("Each period against the reference", notes, body, below=below)
    for panel, title in enumerate(titles):
        axis = theme.add_panel(figure, panel, title, _PANEL, len(titles))
        figure.add_shape(
            **{"type": "rect", "fillcolor": theme.PALE, "line_width": 0, "layer": "below"},
            **{"xref": "x", "x0": -0.5, "x1": monitor.timeline.reference - 0.5},
            **{"yref": f"{axis} domain", "y0": 0, "y1": 1},
        )
    _draw_scores(figure, monitor, fit)
    for place, (each, own, own_fit) in enumerate(panels, 2):
        if isinstance(each, Course):
            _draw_course(figure, own, own_fit, each, f"y{place}")
        else:
            _draw_series(figure, own, own_fit, each, f"y{place}")
    return figure.update_layout(
        xaxis=x_axis | {"anchor": f"y{len(titles)}"}, margin_r=theme.overhang(labels)
    )


def _on_timeline(monitor: Monitor, fit: Fit, values: Floats) -> Floats:
    """Spread the values of the chart's last lines over the timeline, with NaN for the others."""
    whole = np.full(len(monitor.timeline.labels), np.nan)
    regimes = fit.regimes[len(fit.regimes) - len(values) :]
    whole[[monitor.timeline.places[regime] for regime in regimes]] = values
    return whole


def _line(values: Floats, axis: str, colour: str, dash: str = "solid") -> go.Scatter:
    line = {"color": colour, "width": 1.2, "dash": dash}
    return go.Scatter(y=theme.cells(values), yaxis=axis, mode="lines", line=line, hoverinfo="skip")


def _draw_scores(figure: go.Figure, monitor: Monitor, fit: Fit) -> None:
    """Alarms that have no score, such as a period of zeros, stand at the top."""
    scores = _on_timeline(monitor, fit, fit.scores).clip(max=2)
    figure.add_trace(_line(np.ones(len(scores)), "y", theme.VERMILION).update(name="limit"))
    figure.add_trace(_line(scores, "y", theme.RULE))
    looks = {
        "ok": (scores, theme.BLUE, "circle", 3),
        "alarm": (np.where(scores > 1, scores, 2), theme.VERMILION, "diamond", 6),
        "untested": (np.zeros(len(scores)), theme.MUTED, "circle-open", 5),
        "no data": (np.zeros(len(scores)), theme.MUTED, "x-thin-open", 6),
    }
    labels, judgements, unit = monitor.timeline.labels, monitor.judgements, monitor.analysis.unit
    for status, (heights, colour, symbol, size) in looks.items():
        places = [at for at, each in enumerate(monitor.judgements) if each.status == status]
        figure.add_scatter(
            x=places,
            y=theme.cells(heights[places]),
            name=status,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": size},
            cliponaxis=False,
            hovertext=[
                hover(f"{labels[at]}: {status}", str(judgement_text(judgements[at], unit)))
                for at in places
            ],
            hoverinfo="text",
        )
    figure.layout.yaxis.update(range=[0, 2.1], tickvals=[0, 1, 2], ticktext=["0", "1", "≥ 2"])


def _draw_course(figure: go.Figure, monitor: Monitor, fit: Fit, course: Course, axis: str) -> None:
    labels = monitor.timeline.labels
    for end in course.ends:
        figure.add_trace(_line(_on_timeline(monitor, fit, end), axis, theme.MUTED))
    values = _on_timeline(monitor, fit, course.values)
    tips = [hover(str(label), number(x)) for label, x in zip(labels, values, strict=True)]
    figure.add_trace(
        _line(values, axis, theme.BLUE).update(
            mode="lines+markers", marker_size=2, hovertext=tips, hoverinfo="text"
        )
    )
    figure.layout[f"yaxis{axis[1:]}"].update(nticks=4)


def _draw_series(
    figure: go.Figure, monitor: Monitor, fit: Fit, panel: Departures, axis: str
) -> None:
    logs = _on_timeline(monitor, fit, panel.series)
    lasting, single = (_on_timeline(monitor, fit, each) for each in (panel.lasting, panel.single))
    for reach, dash in ((single, "dot"), (lasting, "dash")):
        figure.add_traces([_line(sign * reach, axis, theme.VERMILION, dash) for sign in (1, -1)])
    tips = zip(monitor.timeline.labels, np.exp(logs), strict=True)
    figure.add_trace(
        _line(logs, axis, theme.BLUE).update(
            mode="lines+markers",
            marker_size=2,
            hovertext=[hover(str(label), f"about {number(x)} times") for label, x in tips],
            hoverinfo="text",
        )
    )
    # Limits far beyond all the values would flatten those.
    farthest = max(np.nanmax(np.abs(logs)), np.log(1.1))
    edge = 1.1 * max(farthest, min(np.nanmax([0, *single]), 2 * farthest))
    tick = max(ratio for ratio in _RATIOS if np.log(ratio) <= 0.95 * edge)
    figure.layout[f"yaxis{axis[1:]}"].update(
        range=[-edge, edge],
        tickvals=[-np.log(tick), 0, np.log(tick)],
        ticktext=[f"÷ {tick:g}", "1", f"× {tick:g}"],
    )
