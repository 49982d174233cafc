"""Which tables the page has, and what their columns are called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from .._analysis import Monitor, Review
from .._base import (
    fixed,
    growth,
    level,
    number,
    percent,
    points,
    printable,
    probability,
    typeset,
    whole_number,
)
from .._words import (
    DAGGER,
    DOUBT,
    OUTCOMES,
    Event,
    alarms_table,
    change_and_reasons,
    episode_event,
    finding_event,
    findings_table,
    periods_event,
)
from ..plot._internal import doubtful
from .table import WHOLE, Column, Table, estimates, numbers, order_by
from .text import Names, in_unit

_MOST_EVENTS, _FEWEST_EVENTS = 40, 6
# The ranges of all ranks take time as the square of the features, and say little of trailing ones.
_WIDE, _RANKED = 200, 50
_IN_BOTH = "Where one of two regimes lacks a feature, these numbers leave that feature out."


def _outward(frame: pl.DataFrame) -> pl.DataFrame:
    """Round the ends of the share shift as the findings' sentences do."""
    low, high = (1000 * pl.col(f"share_shift_{end}") for end in ("low", "high"))
    return frame.with_columns(
        share_shift_low=low.floor() / 1000, share_shift_high=high.ceil() / 1000
    )


@dataclass(frozen=True)
class Tables:
    """The tables of a review. Each method gives one, which may have no lines."""

    review: Review
    names: Names

    @cached_property
    def _regimes(self) -> list[str]:
        analysis = self.review.compared
        return [
            printable(name) + (f"\N{NO-BREAK SPACE}{DAGGER}" if doubtful(profile) else "")
            for name, profile in zip(analysis.names, analysis.profiles, strict=True)
        ]

    @property
    def _doubt(self) -> str:
        return DOUBT if any(map(doubtful, self.review.analysis.profiles)) else ""

    def _in_unit(self, heading: str) -> str:
        return in_unit(heading, self.review.unit)

    @property
    def _of_pairs(self) -> list[str]:
        """What a table of pairs leaves out."""
        drift = "The first regime against the last is only in the table of findings."
        untabled = len(self.review.comparisons) > len(self.review.pairs)
        return [
            "" if self.review.analysis.is_complete else _IN_BOTH,
            drift if untabled else "",
            self._doubt,
        ]

    def _regime(self, heading: str, positions: pl.Series) -> Column:
        """Periods sort by time, numbers by value and other names by their text."""
        at, labels = positions.to_list(), self.review.compared.labels
        keys = at if self.review.periods else None
        if keys is None and all(isinstance(label, int | float) for label in labels):
            keys = np.argsort(np.argsort(np.array(labels)))[at].tolist()
        return Column(heading, "name", self._regimes, keys, at)

    def _pair(self, frame: pl.DataFrame) -> list[Column]:
        return [self._regime("From", frame["regime_a"]), self._regime("To", frame["regime_b"])]

    def _feature(self, features: pl.Series) -> Column:
        places = {name: place for place, name in enumerate(self.review.analysis.features)}
        texts = [[self.names.of(name)] for name in places]
        return Column("Feature", "name", texts, at=[places[name] for name in features])

    def _estimates(
        self,
        heading: str,
        frame: pl.DataFrame,
        column: str,
        write: Callable[[Any], str],
        stem: str = "",
        *,
        drawn: bool = False,
    ) -> Column:
        ends = [frame[f"{stem or column}_{end}"] for end in ("low", "high")]
        hint = f"{level(self.review.confidence)} interval"
        return estimates(heading, frame[column], ends, write, hint, drawn=drawn)

    def _said(self, events: Sequence[Event], heading: str) -> list[Column]:
        labels = [event.label for event in events]
        texts = [self.names.within(event.text) for event in events]
        whys = [self.names.within(event.why) for event in events]
        return [Column("Outcome", "name", labels), Column(heading, "sentence", texts, details=whys)]

    def findings(self) -> Table:
        """Every line of every comparison."""
        review = self.review
        lines = [(each, line) for each in review.comparisons for line in each.findings]
        events = [finding_event(review, *both) for both in lines]
        frame, looks = findings_table(review.comparisons, review.unit), [*OUTCOMES, "plain"]
        order = sorted(
            range(len(lines)),
            key=lambda i: (looks.index(events[i].look), lines[i][1].rank, -lines[i][0].pair[1]),
        )
        columns = [*self._pair(frame), *self._said(events, "What happened")]
        if review.why:
            frame = frame.with_columns(why=pl.Series([str(x.why) for x in events], dtype=pl.String))
        notes = [
            "A finding is beyond chance and large enough to matter.",
            "Its reasons stand beneath it." if review.why else "",
            self._doubt,
        ]
        found, untested = (sum(x.look == look for x in events) for look in ("found", "untested"))
        most = min(max(found + min(untested, _FEWEST_EVENTS), _FEWEST_EVENTS), _MOST_EVENTS)
        first = "the largest findings" if found else "those not tested" if untested else ""
        named = review.compared.named(frame)
        return Table("findings", "Findings", notes, columns, named, order, first, most)

    def further(self) -> Table:
        """What a diagnosis adds to the findings."""
        review = self.review
        told = review.why.further(review.comparisons) if review.why else []
        schema = {"regime_a": pl.Int64, "regime_b": pl.Int64, "feature": str, "text": str}
        sentences = [change_and_reasons(each.causes) for each in told]
        lines = [
            (*each.comparison.pair, each.feature, str(sentence))
            for each, sentence in zip(told, sentences, strict=True)
        ]
        frame = pl.DataFrame(lines, schema, orient="row")
        texts = [*map(self.names.within, sentences)]
        columns = [*self._pair(frame), Column("What the diagnosis shows", "sentence", texts)]
        notes = [
            "These are not findings, whose tests are stricter. They are the steps behind a change "
            "of all features together, reversed effects, and inputs that look broken."
        ]
        named, order = review.compared.named(frame), list(range(len(told)))
        return Table("other_changes", "Other changes", notes, columns, named, order, "", 6)

    def alarms(self, monitor: Monitor) -> Table:
        """A monitor's episodes, gaps and news."""
        unit = self.review.unit
        found = [(x.places, episode_event(monitor, x, unit)) for x in monitor.episodes]
        found += [(places, periods_event(monitor, places, unit)) for places in monitor.stretches()]
        found.sort(key=lambda each: -each[0][-1])
        events, starts = [event for _, event in found], [places[0] for places, _ in found]
        wheres = [printable(event.where) for event in events]
        said = self._said(events, "In the last of them")
        columns, order = [Column("Periods", "name", wheres, starts), *said], [*range(len(found))]
        title, notes = "Alarms, gaps and changes", ["The download has a line for every alarm."]
        alarms = monitor.named(alarms_table(monitor, unit))
        return Table("alarms", title, notes, columns, alarms, order, "the newest")

    def features(self) -> Table:
        """Importance over all rows."""
        frame = self.review.analysis.global_importance()
        columns = [
            self._feature(frame["feature"]),
            numbers(self._in_unit("Importance"), frame["importance"], number),
            numbers("Share", frame["share"], percent),
            numbers("Rank", frame["rank"], typeset),
        ]
        partly = (
            "A feature that some regimes lack has its importance and rank from those that have it, "
            "and its share from all rows."
        )
        notes = [
            "All regimes' rows together.",
            "" if self.review.analysis.is_complete else partly,
            self._cut,
        ]
        order = order_by(frame, -pl.col("rank"))
        return Table("global_importance", "Features", notes, columns, frame, order, "the leading")

    @property
    def _cut(self) -> str:
        cut = "Only each row's top values are known: importance is a lower bound."
        return cut if self.review.analysis.is_cut else ""

    def importance(self) -> Table:
        """A line per regime and feature, in that order, on which the look-up relies."""
        review, is_wide = self.review, len(self.review.analysis.features) > _WIDE
        frame = (
            review.analysis.importance(review.confidence, ranked=_RANKED)
            if is_wide
            else review.importance
        )
        spans = [frame["rank_best"], frame["rank_worst"]]
        reliable = frame["reliable"].cast(pl.Int8).to_list()
        columns = [
            self._regime("Regime", frame["regime"]),
            self._feature(frame["feature"]),
            self._estimates(self._in_unit("Importance"), frame, "importance", number, drawn=True),
            self._estimates("Share", frame, "share", percent, drawn=True),
            estimates("Rank", frame["rank"], spans, typeset, "possible range"),
            numbers(self._in_unit("Average push"), frame["signed_mean"], number),
            numbers(self._in_unit("Spread"), frame["std"], number),
            Column("Reliable", "number", ["no", "yes"], reliable, reliable),
        ]
        regime, rank = pl.col("regime"), -pl.col("rank")
        by, first = (rank, -regime), "each regime's leaders"
        if len(frame) <= WHOLE:
            by = -regime, rank
        elif review.periods:
            by, first = (regime, rank), "the newest period's leaders"
        notes = [
            "Average push is the mean SHAP value with its sign: above zero, the feature raises "
            "predictions. Spread is the standard deviation. An interval is not reliable if it "
            "rests on too few independent values.",
            f"Ranks have a range only for each regime's leading {_RANKED}." if is_wide else "",
            *(self._cut, self._doubt),
        ]
        named, order = review.compared.named(frame), order_by(frame, *by)
        return Table("importance", "Importance", notes, columns, named, order, first)

    def comparisons(self) -> Table:
        """How much moved in each pair."""
        review, frame = self.review, self.review.stability
        outcomes = {each.pair: OUTCOMES[each.outcome] for each in review.comparisons}
        pairs, limit = (
            frame.select("regime_a", "regime_b").rows(),
            level(review.thresholds.tolerance),
        )
        words = {"changed": "yes", "unchanged": f"under {limit}"}
        shares = {
            x.pair: x.change.verdict_on_shares(review.thresholds.tolerance, high)
            for x, high in zip(
                review.comparisons, frame["share_shift_high"].to_numpy(), strict=False
            )
        }
        verdicts = [
            "not tested" if p_value is None else words.get(shares[pair], "cannot tell")
            for pair, p_value in zip(pairs, frame["p_value"], strict=True)
        ]
        columns = [
            *self._pair(frame),
            Column("Outcome", "name", [outcomes[pair] for pair in pairs]),
            self._estimates("Total importance", frame, "magnitude_ratio", growth, "magnitude"),
            self._estimates("Moved between features", _outward(frame), "share_shift", percent),
            Column("Shares moved", "number", verdicts),
        ]
        notes = [
            "Total importance is that of all features together. The last two columns leave it "
            "aside: they give the part of it that passed from some features to others, and whether "
            f"that is beyond chance with an estimate of {limit} or more.",
            *self._of_pairs,
        ]
        named = review.compared.named(frame)
        return Table("stability", "Comparisons", notes, columns, named, self._pairs, self._first)

    @property
    def _first(self) -> str:
        """The order of `_pairs` in words."""
        tabled = self.review.comparisons[: len(self.review.pairs)]
        if any(each.outcome == "found" for each in tabled):
            return "those that changed"
        return "the newest" if self.review.periods else ""

    @cached_property
    def _pairs(self) -> list[int]:
        """The pairs with findings first, and then the later ones."""
        quiet = [each.outcome != "found" for each in self.review.comparisons]
        way = -1 if self.review.periods else 1
        return sorted(range(len(self.review.pairs)), key=lambda at: (quiet[at], way * at))

    def shares(self) -> Table:
        """The shares that moved beyond chance."""
        frame = self.review.changes.filter("changed")
        columns = [
            *self._pair(frame),
            self._feature(frame["feature"]),
            numbers("Share before", frame["share_a"], percent),
            numbers("Share after", frame["share_b"], percent),
            self._estimates("Change, in points", frame, "share_change", points),
            self._estimates("Its importance", frame, "ratio", growth),
        ]
        notes = [
            "Shares that moved beyond chance, however little. Shares add up to 100%, so one can "
            "move because the others did: the last column shows whether the feature itself moved.",
            *self._of_pairs,
        ]
        title, named = "Features whose share changed", self.review.compared.named(frame)
        order = order_by(frame, pl.col("share_change").abs())
        return Table("changed_shares", title, notes, columns, named, order, "the largest")

    def regimes(self) -> Table:
        """How much each regime has to go on."""
        frame = self.review.analysis.sample_sizes()
        columns = [
            self._regime("Regime", frame["regime"]),
            numbers("Rows", frame["n_observations"], whole_number),
            numbers("Worth in independent rows", frame["n_effective"], whole_number),
        ]
        notes = [
            "Rows that depend on each other, such as neighbouring days, tell less than their "
            "number suggests. The last column is for the median feature.",
            self._doubt,
        ]
        order, first = list(range(len(frame))), ""
        if len(frame) > WHOLE:
            order, first = order_by(frame, -pl.col("n_observations")), "the smallest"
        named = self.review.compared.named(frame)
        return Table("sample_sizes", "Regimes", notes, columns, named, order, first)

    def agreement(self) -> Table:
        """The measures of rank agreement, for the appendix."""
        frame = self.review.stability
        columns = [
            *self._pair(frame),
            self._estimates("Rho", frame, "spearman_rho", fixed, "rho"),
            numbers("Rho if nothing changed", frame["rho_noise"], fixed),
            numbers("NDCG", frame["ndcg"], lambda value: fixed(value, 3)),
            numbers("p-value of shares", frame["p_value"], probability),
        ]
        title, named = "Agreement in the order of features", self.review.compared.named(frame)
        return Table("agreement", title, self._of_pairs, columns, named, self._pairs, self._first)
