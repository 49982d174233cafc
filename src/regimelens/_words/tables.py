"""The tables that have a sentence on each line."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from .._analysis import FINDINGS, LOCATE, Comparison, Monitor, Review, locations, stack
from .findings import describe
from .monitor import episode_text, judgement_text
from .segments import part_text, segment_name

MONITOR = pl.Schema(
    {
        **{"regime": pl.Int64(), "status": pl.String(), "kind": pl.String()},
        **{"feature": pl.String(), "ratio": pl.Float64(), "since": pl.Int64(), "text": pl.String()},
        "segment": pl.String(),
    }
)
ALARMS = pl.Schema(
    {
        **{"kind": pl.String(), "feature": pl.String(), "segment": pl.String()},
        **{"since": pl.Int64(), "until": pl.Int64(), "ratio": pl.Float64(), "text": pl.String()},
    }
)


def findings_table(comparisons: Sequence[Comparison], unit: str = "") -> pl.DataFrame:
    """The table of `Summary.findings`, with regimes as positions."""
    lines = [
        (
            *(*comparison.pair, x.kind, x.feature, x.before, x.after, x.change, x.low, x.high),
            *(x.p_value, str(describe(x, unit)), x.tested),
            *(x.since.position if x.since else None, x.minor, segment_name(x.segment)),
            x.since.last if x.since else None,
        )
        for comparison in comparisons
        for x in comparison.findings
    ]
    return stack(FINDINGS, lines)


def locate_table(review: Review, of: Any = "prediction") -> pl.DataFrame:
    """The table of `Summary.locate`, likewise."""
    lines = [
        (
            *(*location.pair, segment_name(x.segment), x.fraction, x.change, x.low, x.high),
            *(x.contribution, str(part_text(x, location, review.link, review.unit)), x.kind),
        )
        for location in locations(review.compared, review.pairs, of, review.confidence)
        for x in location.parts
    ]
    return stack(LOCATE, lines)


def monitor_table(monitor: Monitor, unit: str = "") -> pl.DataFrame:
    """The table of `Summary.monitor`, with periods as places on the timeline."""
    lines, unit = [], unit or monitor.analysis.unit
    for place, each in enumerate(monitor.judgements):
        first = each.alarms[0] if each.alarms else None
        cause = (first.kind, first.feature, first.ratio, first.since.place) if first else [None] * 4
        segment = segment_name(first.segment) if first else None
        lines.append((place, each.status, *cause, str(judgement_text(each, unit)), segment))
    return pl.DataFrame(lines, MONITOR, orient="row")


def alarms_table(monitor: Monitor, unit: str = "") -> pl.DataFrame:
    """The table of `Summary.alarms`, likewise."""
    lines, unit = [], unit or monitor.analysis.unit
    for episode in monitor.episodes:
        alarm = episode.alarm
        span, text = (episode.since.place, episode.until), str(episode_text(episode, unit))
        lines.append(
            (alarm.kind, alarm.feature, segment_name(alarm.segment), *span, alarm.ratio, text)
        )
    return pl.DataFrame(lines, ALARMS, orient="row")
