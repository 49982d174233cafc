"""What the monitor's chart shows beneath its scores: for each alarm, the series that raised it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._analysis import Alarm, Breakage, Fit, Monitor, NewlyMissing, UnseenLabels
from .._stats import Chart, Floats
from .._words import LOSS_NAMES, as_told
from ._labels import clipped
from ._selection import leading

_LONGEST_NAME = 160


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


def monitor_panels(monitor: Monitor, fit: Fit, top: int) -> tuple[list[Panel], int]:
    """Those of the whole model and of up to `top` features, and how many features that is."""
    kinds = {episode.alarm.kind for episode in monitor.episodes}
    size = "All features together, over expected"
    panels: list[Panel] = [_departures(size, fit.levels.series, fit.chart, 0)]
    if "rows" in kinds:
        panels.append(Course("Rows", fit.volume.rows.astype(float)))
    if kinds & {"loss", "signal"}:
        accuracy = monitor.analysis.accuracy
        name, losses = LOSS_NAMES[accuracy.link], accuracy.errors.loss[fit.regimes]
        panels.append(Course(f"The {name}", as_told(losses, accuracy.link)))
    if "prediction" in kinds and np.isfinite(fit.mean_prediction).all():
        panels.append(Course("The average prediction", fit.mean_prediction))
    elif "prediction" in kinds:
        sums = np.nansum(fit.observed.mean, axis=1)
        panels.append(Course("The average prediction, less the base value", sums))
    chosen = _chosen(monitor, fit, top)
    panels += (_of_feature(monitor, fit, feature, alarm) for feature, alarm in chosen.items())
    return panels, len(chosen)


def _chosen(monitor: Monitor, fit: Fit, top: int) -> dict[int, Alarm | None]:
    """The features of the alarms, the open ones first, and then those nearest to one."""
    places = {name: place for place, name in enumerate(monitor.analysis.features)}
    chosen: dict[int, Alarm | None] = {}
    for episode in monitor.episodes:
        if episode.alarm.feature in places:
            chosen.setdefault(places[episode.alarm.feature], episode.alarm)
    for nearest in leading(fit.chart.scores[:, 1:].max(axis=0, initial=0), top):
        chosen.setdefault(int(fit.levels.watched[nearest]), None)
    return dict(list(chosen.items())[:top])


def _of_feature(monitor: Monitor, fit: Fit, feature: int, alarm: Alarm | None) -> Panel:
    name = clipped(monitor.analysis.features[feature], _LONGEST_NAME)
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
