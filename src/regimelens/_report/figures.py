"""Which figures the page has, and their form there. One that would say nothing is left out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import unescape
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from .._analysis import Found, Locator, Review, Subject, UncertainLoss
from .._base import printable
from .._stats import band, rank_matrix
from .._words import INPUTS, PREDICTIONS, QUESTIONS, Answer, Question, answers
from ..plot._internal import (
    MOST_PERIODS,
    MOST_REGIMES,
    Shown,
    agreement,
    bridge_of,
    chart,
    curves,
    dots,
    grid,
    input_course,
    literal,
    losses,
    panels,
    parts,
    paths,
    pixels,
    segments_of,
    shortened,
)
from ..plot._internal import _theme as theme
from .text import in_unit

_BANDS = 0.6, 0.3
# "Stable" beside a finding would read as a verdict, which a band of rho is not.
_BAND_WORDS = {
    "stable": "similar order",
    "moderately stable": "partly similar",
    "unstable": "other order",
}
# What a phone has room for: pixels for a name, and columns with a name and with a number.
_NAME_ROOM, _NAMED_COLUMNS, _NUMBERED_COLUMNS = 110, 12, 5
# Pixels for all the names along a horizontal axis.
_COLUMNS_ROOM = 240
# Beyond this many, regimes that are not periods stand side by side all the same.
_MOST_LINES = 40
_MOST_CURVES, _MOST_STEPS = 2, 5


class Picture(NamedTuple):
    """A figure whose title and notes are the page's own text, so that they wrap.

    `spec` has Plotly's `data` and `layout`, and under `narrow` what differs on a phone.
    """

    title: str
    notes: str
    spec: dict[str, Any]

    @classmethod
    def of(cls, figure: go.Figure) -> "Picture":
        """Take the words out of a figure."""
        spec = json.loads(figure.to_json())
        layout = spec["layout"]
        title, notes = layout.pop("title")["text"], layout.pop("meta")["notes"]
        layout["height"] -= layout["margin"]["t"] - 6
        layout["margin"] |= {"t": 6, "l": 4}
        return cls(unescape(title), unescape(notes), spec | {"narrow": _narrow(layout)})

    def with_key(self, shown: Shown) -> "Picture":
        """Spell out the regimes whose names were cut, since paper has no tooltips."""
        short = shortened(shown.analysis.names, theme.REGIME_ROOM)
        both = zip((short[at] for at in shown.positions), map(printable, shown.names), strict=True)
        key = "; ".join(f"“{cut}” is {whole}" for cut, whole in both if cut != whole)
        return self._replace(notes=f"{self.notes} {key}.".strip()) if key else self


def _narrow(layout: dict[str, Any]) -> dict[str, Any]:
    """Long names go on two lines, and of many columns only some are named."""
    axes, columns = {}, layout.get("xaxis", {}).get("ticktext", [])
    for key, axis in layout.items():
        names = [*map(unescape, axis.get("ticktext", ()))] if key.startswith("yaxis") else []
        if any(pixels(name) > _NAME_ROOM for name in names):
            ticks = axis | {"ticktext": [*map(_folded, names)]}
            # Two lines of a name need more height than that many lines have each.
            crowded = layout["height"] < 24 * len(names)
            axes[key] = (_thinned(ticks) if crowded else ticks) | {"tickfont": {"size": 9.5}}
    more_height = 0.0
    if len(columns) > _NAMED_COLUMNS:
        axes["xaxis"] = _thinned(layout["xaxis"])
    elif (
        "ticks" not in layout.get("xaxis", {})
        and sum(pixels(unescape(name)) + 8 for name in columns) > _COLUMNS_ROOM
    ):
        # Names that stand side by side on a page are turned upright, and need that much height.
        axes["xaxis"] = {"tickangle": -90}
        more_height = max(max(pixels(unescape(x)) for x in columns) + 20 - layout["margin"]["b"], 0)
    return {"axes": axes, "more": round(more_height), "numbers": len(columns) <= _NUMBERED_COLUMNS}


def _thinned(axis: dict[str, Any]) -> dict[str, Any]:
    step = ceil(len(axis["tickvals"]) / _NAMED_COLUMNS)
    return {part: axis[part][::-step] for part in ("tickvals", "ticktext")}


def _folded(name: str) -> str:
    half = ceil(len(name) / 2) if pixels(name) > _NAME_ROOM else len(name)
    return "<br>".join(literal(part) for part in (name[:half], name[half:]) if part)


@dataclass(frozen=True)
class Figures:
    """The figures of a review, by the part of the page that they stand in."""

    review: Review

    def _shown(self, most: int) -> Shown:
        return Shown.of(self.review.analysis, None, most, self.review.changed_pairs)

    @cached_property
    def _found(self) -> list[int]:
        return self.review.named_features(self.review.found)

    @property
    def _blank(self) -> bool:
        return not any(profile.total for profile in self.review.analysis.profiles)

    def alarms(self) -> list[Picture]:
        """The monitor's chart, with the features of its alarms or else the nearest to one."""
        if not (monitor := self.review.monitor) or not monitor.fit:
            return []
        named = {each.alarm.feature for each in monitor.episodes} - {None}
        return [Picture.of(chart(monitor, min(len(named), 4) or 1))]

    @cached_property
    def by_question(self) -> dict[str, list[Picture]]:
        """The pictures of each question's section, by its name."""
        if self._blank:
            return {question.name: [] for question in QUESTIONS}
        return {
            "inputs": self._inputs(),
            "accuracy": self._accuracy(),
            "predictions": self._predictions(),
            "drivers": self._importance(),
            "segments": self._segments(),
        }

    def leading(self) -> list[Picture]:
        """The one picture of the first question that has a finding, or else of importance."""
        replies = self._answers
        first = next((each.found[0] for each in replies if each.found), None)
        if (
            first
            and first.finding.segment
            and first.finding.kind != "input"
            and (where := self.by_question["segments"])
        ):
            return where
        for answer in replies:
            is_worse = any(isinstance(each.finding, UncertainLoss) for each in answer.notes)
            if (answer.found or is_worse) and (own := self.by_question.get(answer.question.name)):
                return own[:1]
        return self.by_question["drivers"][:1]

    @cached_property
    def _answers(self) -> list[Answer]:
        return answers(self.review) if self.review.comparisons else []

    def _first(self, question: Question) -> Sequence[Found]:
        return next((each.told for each in self._answers if each.question == question), [])

    def _inputs(self) -> list[Picture]:
        """The course of each input that looks broken."""
        review, names = self.review, [x.finding.feature for x in self._first(INPUTS)]
        if review.monitor:
            names += [x.alarm.feature for x in review.monitor.episodes if x.alarm.kind == "input"]
        features, shown = review.analysis.features, self._shown(MOST_PERIODS)
        broken = [features.index(name) for name in dict.fromkeys(names) if name in features]
        return [Picture.of(input_course(shown, j)) for j in broken[:_MOST_CURVES]]

    def _accuracy(self) -> list[Picture]:
        review = self.review
        if (
            "performance" not in review.analysis.further_tables
            or not review.analysis.accuracy.errors.rows.any()
        ):
            return []
        return [Picture.of(losses(self._shown(MOST_PERIODS), review.confidence, review.unit))]

    def _predictions(self) -> list[Picture]:
        """The bridge of a move between two regimes. One that lasted is of many, and has none."""
        of_all_rows = (each for each in self._first(PREDICTIONS) if not each.finding.segment)
        moves = [each for each in of_all_rows if not each.finding.since]
        return [
            Picture.of(bridge_of(self.review, x.comparison.pair, _MOST_STEPS)) for x in moves[:1]
        ]

    def _segments(self) -> list[Picture]:
        """Where the first finding that is confined to a segment lies."""
        told = (each for question in QUESTIONS for each in self._first(question))
        first = next((each for each in told if each.finding.segment), None)
        return self._where(first) if first else []

    def _where(self, found: Found) -> list[Picture]:
        """The segments, if the search for the finding's mean names the same one."""
        review, finding, pair = self.review, found.finding, found.comparison.pair
        subject = Subject(finding.kind)
        if finding.kind not in ("prediction", "loss"):
            subject = Subject("importance", finding.feature)
        if subject == Subject("importance"):
            return []
        location = Locator(review.compared, pair).locate(subject, 1 - review.confidence)
        if finding.segment not in (part.segment for part in location.segments):
            return []
        return [Picture.of(segments_of(review, pair, subject, _MOST_STEPS))]

    def _importance(self) -> list[Picture]:
        review = self.review
        if review.periods and len(review.analysis.names) > 1:
            figure = panels(self._shown(MOST_PERIODS), review, 4)
            unit = f", in {review.unit}" if review.unit else ""
            return [Picture.of(figure)._replace(title=f"Importance over time{unit}")]
        shown = self._shown(MOST_REGIMES)
        top = max(min(28 // len(shown.positions), 10), 5)
        figure = dots(shown, top, review.confidence, shares=False, found=self._found)
        figure.update_layout(xaxis_title_text=literal(in_unit("Importance", review.unit)))
        return [Picture.of(figure).with_key(shown)]

    def shares(self) -> list[Picture]:
        """Features by regimes, if there are several of both."""
        analysis = self.review.analysis
        if self._blank or min(len(analysis.names), len(analysis.features)) < 2:
            return []
        shown = self._shown(36)
        picture = Picture.of(grid(shown, 15, shares=True, first=self._found[:8])).with_key(shown)
        return [picture._replace(title="Share of importance in each regime")]

    def why(self) -> list[Picture]:
        """The diagnosis of the largest change."""
        why = self.review.why
        if not why or not (largest := why.largest_change(self.review.comparisons)):
            return []
        pair, features = largest
        heading = in_unit("Change in importance", self.review.unit)
        split = parts(why.binned, [pair]).update_layout(xaxis_title_text=literal(heading))
        figures = [split, *(curves(why.binned, j, pair) for j in features[:_MOST_CURVES])]
        return [*map(Picture.of, figures)]

    def orders(self) -> list[Picture]:
        """Ranks if a leading one moved, and their agreement if that is not all of a kind."""
        if not self.review.comparisons or self._blank:
            return []
        figures, few, many = [], self._shown(12), self._shown(36)
        ranks = np.array([profile.ranks for profile in few.profiles])[:, few.features(8)[0]]
        if np.any(ranks != ranks[0]):
            figures.append(paths(few, 8, self.review.confidence))
        rho = rank_matrix(np.array([profile.importance for profile in many.profiles]))
        if len({band(x, *_BANDS) for x in rho[np.triu_indices(len(rho), 1)]} - {None}) > 1:
            figures.append(agreement(many, _BANDS, _BAND_WORDS))
        return [*map(Picture.of, figures)]

    def course(self, *, shares: bool) -> Picture:
        """An empty figure of one feature in every regime, which the look-up fills."""
        review = self.review
        names = Shown(review.analysis, range(len(review.analysis.names))).labels(110)
        upright = review.periods or len(names) > _MOST_LINES
        title = "Share of importance" if shares else in_unit("Importance", review.unit)
        values = {"rangemode": "tozero", "zeroline": True, "tickformat": "~%" if shares else None}
        if upright:
            regimes, below = theme.along(names)
            figure = theme.canvas(title, [], 170, below=below)
            figure.update_layout(
                xaxis=regimes, yaxis=values | {"nticks": 5}, margin_r=theme.overhang(names)
            )
        else:
            figure = theme.canvas(title, [], 24 * len(names) + 10, below=28)
            regimes = theme.named_axis(names, downward=True)
            figure.update_layout(xaxis=values | {"nticks": 5, "tickangle": 0}, yaxis=regimes)
        bars = {"type": "data", "symmetric": False, "width": 0, "color": "rgba(0,114,178,.55)"}
        figure.add_scatter(
            mode="lines+markers" if review.periods else "markers",
            line={"color": theme.BLUE, "width": 1.2},
            marker=theme.series_marker(0, []) | {"size": 7 if len(names) <= _MOST_LINES else 3},
            cliponaxis=False,
            hoverinfo="text",
            **{"error_y" if upright else "error_x": bars},
        )
        found = {"symbol": "diamond", "size": 11, "color": theme.VERMILION}
        figure.add_scatter(mode="markers", marker=found, cliponaxis=False, hoverinfo="skip")
        picture = Picture.of(figure)
        return picture._replace(title=title, spec=picture.spec | {"upright": upright})
