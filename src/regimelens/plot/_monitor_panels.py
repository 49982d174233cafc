"""What the monitor's chart shows beneath its scores: for each alarm, the series that raised it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._analysis import Alarm, Breakage, Fit, Monitor, NewlyMissing, Segment, UnseenLabels
from .._stats import Chart, Floats
from .._words import LOSS_NAMES, as_told, segment_name
from ._labels import clipped
from ._selection import leading

_LONGEST_NAME = 160
_OF_THE_MODEL = ("size", "rows", "loss", "prediction")


class Departures(NamedTuple):
    """A series on a log scale, with its limits for a single period and for a lasting change."""

    title: str
    series: Floats
    single: Floats
    lasting: Floats


class Course(NamedTuple):
    """Some values as they are, perhaps between two others."""

    title: str
    values: Floats
    ends: Sequence[Floats] = ()


Panel = Departures | Course


class Placed(NamedTuple):
    """A panel, and the monitor and fit of the rows that it shows."""

    panel: Panel
    monitor: Monitor
    fit: Fit


def monitor_panels(monitor: Monitor, fit: Fit, top: int) -> tuple[list[Placed], int]:
    """Those of the whole model and of up to `top` features, and how many features that is.

    An alarm in a segment is shown by that segment's series, since it may be lost in the whole.
    """
    sources = {x.segment: (x.monitor, x.monitor.fit) for x in monitor.levels if x.monitor}

    def placed(segment: Segment | None, panel: Callable[[Monitor, Fit], Panel]) -> Placed:
        if segment not in sources:
            return Placed(panel(monitor, fit), monitor, fit)
        own, own_fit = sources[segment]
        assert own_fit is not None
        made, name = panel(own, own_fit), clipped(str(segment_name(segment)), _LONGEST_NAME)
        return Placed(made._replace(title=f"{made.title} ({name})"), own, own_fit)

    alarms = [episode.alarm for episode in monitor.episodes]
    wanted: dict[tuple[Segment | None, str], None] = {(None, "size"): None}
    for kind in _OF_THE_MODEL:
        for alarm in alarms:
            if ("loss" if alarm.kind == "signal" else alarm.kind) == kind:
                wanted[_shown_in(alarm), kind] = None
    of_segments = [key for key in wanted if key[0] in sources][:top]
    kept = [key for key in wanted if key[0] is None] + of_segments
    panels = [placed(segment, partial(_of_model, kind=kind)) for segment, kind in kept]
    chosen = _chosen(monitor, fit, top)
    for (segment, name), first in chosen.items():
        panels.append(placed(segment, partial(_of_feature, feature_name=name, alarm=first)))
    return panels, len({name for _, name in chosen})


def _shown_in(alarm: Alarm) -> Segment | None:
    return alarm.segment or alarm.clearest_in


def _of_model(monitor: Monitor, fit: Fit, kind: str) -> Panel:
    if kind == "size":
        return _departures("All features together, over expected", fit.levels.series, fit.chart, 0)
    if kind == "rows":
        return Course("Rows", fit.volume.rows.astype(float))
    if kind == "loss":
        accuracy = monitor.analysis.accuracy
        name, losses = LOSS_NAMES[accuracy.link], accuracy.errors.loss[fit.regimes]
        return Course(f"The {name}", as_told(losses, accuracy.link))
    if np.isfinite(fit.mean_prediction).all():
        return Course("The average prediction", fit.mean_prediction)
    sums = np.nansum(fit.observed.mean, axis=1)
    return Course("The average prediction, less the base value", sums)


def _chosen(monitor: Monitor, fit: Fit, top: int) -> dict[tuple[Segment | None, str], Alarm | None]:
    """The features of the alarms, the open ones first, and then those nearest to one."""
    features = monitor.analysis.features
    chosen: dict[tuple[Segment | None, str], Alarm | None] = {}
    for alarm in (episode.alarm for episode in monitor.episodes):
        if alarm.feature is not None and alarm.feature in features:
            chosen.setdefault((_shown_in(alarm), alarm.feature), alarm)
    for nearest in leading(fit.chart.scores[:, 1:].max(axis=0, initial=0), top):
        chosen.setdefault((None, features[fit.levels.watched[nearest]]), None)
    return dict(list(chosen.items())[:top])


def _of_feature(monitor: Monitor, fit: Fit, feature_name: str, alarm: Alarm | None) -> Panel:
    feature = monitor.analysis.features.index(feature_name)
    name = clipped(feature_name, _LONGEST_NAME)
    if alarm and isinstance(alarm.reason, Breakage):
        inputs = fit.inputs.take((slice(None), feature))
        if isinstance(alarm.reason.fault, UnseenLabels):
            return Course(f"{name}: % of rows with unknown labels", 100 * inputs.unseen)
        if isinstance(alarm.reason.fault, NewlyMissing) or np.isnan(inputs.mean).all():
            return Course(f"{name}: % of rows missing", 100 * inputs.missing)
        ends = inputs.least, inputs.greatest
        return Course(f"{name}: least, mean and greatest value", inputs.mean, ends)
    if alarm and alarm.kind == "signal":
        fits = (monitor.analysis.accuracy.fit([regime]) for regime in fit.regimes)
        slopes = [each.slope[feature] if each else np.nan for each in fits]
        return Course(f"{name}: slope, where 1 is right", np.array(slopes))
    if alarm and alarm.kind == "direction":
        return Course(f"{name}: mean SHAP value", fit.observed.mean[:, feature])
    if alarm and alarm.kind == "spread":
        return Course(f"{name}: spread of its SHAP values", fit.observed.std[:, feature])
    if feature not in fit.levels.watched:
        return Course(f"{name}: importance", fit.observed.importance[:, feature])
    series = 1 + int(np.searchsorted(fit.levels.watched, feature))
    return _departures(f"{name}, beyond the others", fit.levels.series, fit.chart, series)


def _departures(title: str, series: Floats, chart: Chart, column: int) -> Departures:
    single = chart.windows[0].reach[:, column]
    return Departures(title, series[:, column], single, chart.reach[:, column])
