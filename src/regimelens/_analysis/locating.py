"""Where the change between two regimes lies: in a few segments, everywhere, or in their mix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import nan
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import (
    MOST_SEGMENTS,
    Account,
    Bools,
    ChosenCells,
    Estimates,
    Floats,
    Guard,
    Moments,
    Search,
    SplitBlocks,
    Standout,
    Summand,
    arrived_alike,
    column,
    in_proportion,
    of_outcomes,
)
from .analysis import Analysis, Pair
from .findings import Quantity
from .predictions import bridge_between, check_predictions, quantity_of
from .segments import Segment, segmentation_of

# The parts of the error rate of a table of `locate`.
_OF_SEGMENTS, _OF_THE_REST, _OF_THE_MIX = 0.7, 0.15, 0.15
# A change below this part of the mean's size comes from rounding.
_ROUNDING = 1e-9

PartKind = Literal["segment", "everywhere", "mix", "none", "untested"]


class Subject(NamedTuple):
    """The mean whose change is located: "prediction", "loss", or a feature's "importance".

    Findings also search a feature's "direction" and its "input".
    """

    kind: str
    feature: str | None = None

    @classmethod
    def named(cls, of: Any, analysis: Analysis) -> Self:
        """Read the option `of`, and refuse what the summary has no sums for."""
        segmentation_of(analysis.record)
        name = str(of)
        if name == "prediction":
            check_predictions(analysis)
            return cls(name)
        if name == "loss":
            analysis.accuracy.check_outcomes()
            return cls(name)
        # A feature may be called "loss" itself.
        name = name if name in analysis.features else name.removeprefix("feature:")
        if name not in analysis.features:
            raise RegimelensError(
                f"{option('of')} is 'prediction', 'loss' or a feature, not {of!r:.60}. The "
                f"features are: {listing(analysis.features)}."
            )
        if analysis.is_cut:
            raise RegimelensError(
                "This extract holds only each row's top values, and a test needs them all. "
                "Export every feature."
            )
        return cls("importance", name)


class Searched(NamedTuple):
    """A subject's sums, and how to search them."""

    search: Search
    summand: Summand
    guard: Guard | None = None
    quantity: Quantity = "score"

    def standouts(self, alpha: float) -> Iterator[Standout]:
        """The segments that stand out, from the one that explains most."""
        return self.search.standouts(self.summand, self.guard, alpha)


class Part(NamedTuple):
    """One line of `Summary.locate`.

    Attributes:
        kind: "everywhere" and "none" are of the rows outside the segments, which changed or not.
        segment: The levels, if it is one.
        fraction: Its part of the rows, averaged over the two regimes.
        change: That of the mean within it, at a fixed mix of its cells.
        low: The lower end of the interval.
        high: The upper end.
        p_value: Of the change, or for a segment of its excess over the others; adjusted.
        overlaps: Whether a segment shares rows with an earlier one, which are left out of it.
    """

    kind: PartKind
    segment: Segment | None = None
    fraction: float = nan
    change: float = nan
    low: float = nan
    high: float = nan
    p_value: float = nan
    overlaps: bool = False

    @property
    def contribution(self) -> float:
        """Its part in the change of the mean of all rows."""
        return self.change if self.kind == "mix" else self.fraction * self.change


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where one mean changed between two regimes.

    Attributes:
        pair: Their positions.
        subject: The mean.
        quantity: What it is in.
        parts: The segments, the other rows, and the mix if that changed the mean.
        is_known: False if one of the regimes does not give the mean, or not comparably.
        has_more: Whether further segments stand out than are named.
        untested: The fraction of the rows whose level of some column is too small to test.
        remaining: The cells outside the segments.
    """

    pair: Pair
    subject: Subject
    parts: Sequence[Part]
    quantity: Quantity = "score"
    is_known: bool = True
    has_more: bool = False
    untested: float = 0.0
    remaining: Bools | None = None

    @property
    def segments(self) -> list[Part]:
        """The parts that are segments."""
        return [part for part in self.parts if part.segment]


@dataclass(frozen=True)
class Locator:
    """Locates changes between one pair of regimes."""

    analysis: Analysis
    pair: Pair

    @cached_property
    def _lines(self) -> list[list[Moments]]:
        return [self.analysis.cell_lines[regime] for regime in self.pair]

    def summand(self, sums: Callable[[Moments], Floats]) -> Summand:
        """Some sums on all the lines."""
        return [[sums(lines) for lines in side] for side in self._lines]

    def search_among(self, counted: Callable[[Moments], Moments]) -> Search:
        """A search with the rows and weights that a function gives the lines."""
        by, sides = segmentation_of(self.analysis.record), []
        for regime, side in zip(self.pair, self._lines, strict=True):
            margins = zip(self.analysis.blocks[regime], map(counted, side), strict=True)
            sides.append([SplitBlocks(whole, lines, by.cells) for whole, lines in margins])
        cells = ChosenCells(sides, by.codes, np.ones(by.cells, dtype=bool))
        return Search(cells.among(cells.weight.sum(axis=0) > 0))

    @cached_property
    def search(self) -> Search:
        """The search among all rows."""
        return self.search_among(lambda lines: lines)

    @property
    def has_candidates(self) -> bool:
        """Whether any segment is large enough to test."""
        return bool(self.search.candidates(self.search.cells.chosen).columns)

    def searched(self, subject: Subject) -> Searched | None:
        """None if the two regimes' means are not both known, or cannot be compared."""
        analysis = self.analysis
        if subject.kind == "prediction":
            return self._predictions()
        if subject.kind == "loss":
            if not arrived_alike(*map(analysis.accuracy.errors.at, self.pair)):
                return None
            losses = self.summand(lambda lines: np.nan_to_num(column(lines, "outcome_loss")))
            return Searched(self.search_among(of_outcomes), losses, in_proportion)
        j = analysis.features.index(subject.feature)
        is_blurred = any(analysis.profiles[regime].blurred[j] for regime in self.pair)
        if is_blurred or not analysis.present[list(self.pair), j].all():
            return None
        return Searched(self.search, self.summand(lambda x: x.absolute[:, j]), in_proportion)

    def _predictions(self) -> Searched | None:
        if (bridge := bridge_between(self.analysis, self.pair)) is None:
            return None

        def score(lines: Moments) -> Floats:
            bases = column(lines, "base") if bridge.has_bases else 0
            return np.asarray(lines.signed.sum(axis=1) + bases)

        scores, quantity = self.summand(score), quantity_of(bridge.link, bridge.is_through_link)
        if bridge.is_through_link:
            # The same step in every score moves some predictions further than others.
            predicted = self.summand(lambda lines: column(lines, "predicted"))
            return Searched(self.search, predicted, lambda *_: scores, quantity)
        cells = self.search.cells
        are_amounts = bridge.has_bases and np.all(cells.levels @ cells.totals(scores).T >= 0)
        return Searched(self.search, scores, in_proportion if are_amounts else None, quantity)

    def segment(self, found: Standout) -> Segment:
        """A segment's levels by their names."""
        return Segment.of(segmentation_of(self.analysis.record), found.levels)

    def locate(self, subject: Subject, alpha: float, pairs: int = 1) -> Location:
        """`alpha` is that of the intervals, and the error rate of a table of so many pairs."""
        if (searched := self.searched(subject)) is None:
            unknown = [Part("untested")]
            return Location(pair=self.pair, subject=subject, parts=unknown, is_known=False)
        cells, chance = searched.search.cells, alpha / pairs
        found = list(islice(searched.standouts(chance * _OF_SEGMENTS), MOST_SEGMENTS + 1))
        named, remaining = found[:MOST_SEGMENTS], cells.chosen
        for each in named:
            remaining = remaining & ~each.cells
        account = Account.of(cells, searched.summand, [*(x.cells for x in named), remaining])
        size = np.abs(cells.totals(searched.summand)).sum() / cells.weight.sum()

        def part(kind: PartKind, change: Estimates, share: float, **more: Any) -> Part:
            (value,), ((low,), (high,)) = change.value, change.interval(alpha)
            p_value = change.p_value()[0] * pairs / share if abs(value) > _ROUNDING * size else 1
            return Part(kind, change=value, low=low, high=high, p_value=p_value)._replace(**more)

        parts, by = [], segmentation_of(self.analysis.record)
        for each, fraction, change in zip(named, account.fractions, account.changes, strict=False):
            segment, p_value = self.segment(each), each.p_value * pairs / _OF_SEGMENTS
            overlaps = bool((segment.cells(by) & cells.chosen & ~each.cells).any())
            fields = {"segment": segment, "fraction": fraction, "overlaps": overlaps}
            parts.append(part("segment", change, _OF_SEGMENTS, p_value=p_value, **fields))
        rest = part("none", account.changes[-1], _OF_THE_REST, fraction=account.fractions[-1])
        untested = _untested(searched.search)
        is_testable = cells.are_alike and searched.search.candidates(cells.chosen).columns
        if np.isnan(rest.low) or not is_testable:
            rest = Part("untested", fraction=rest.fraction)
        elif rest.p_value <= alpha:
            rest = rest._replace(kind="everywhere")
        mix = part("mix", account.mix, _OF_THE_MIX)
        return Location(
            pair=self.pair,
            subject=subject,
            quantity=searched.quantity,
            parts=[*parts, rest, *([mix] if cells.are_alike and mix.p_value <= alpha else [])],
            has_more=len(found) > len(named),
            untested=untested,
            remaining=remaining,
        )

    @np.errstate(all="ignore")
    def levels(self, location: Location, alpha: float) -> list[Part]:
        """The change in each level that is large enough to test, outside the named segments."""
        searched = self.searched(location.subject)
        assert searched is not None
        assert location.remaining is not None
        candidates = searched.search.candidates(location.remaining)
        cells, single = candidates.cells, np.flatnonzero(candidates.sizes == 1).tolist()
        if not single:
            return []
        members, by = candidates.cells_of(single), segmentation_of(self.analysis.record)
        found = cells.changes(cells.residuals(searched.summand).lines, members)
        whole = searched.search.cells.weight.sum(axis=1)
        fractions = (members @ cells.weight.T / whole).mean(axis=1)
        lines = zip(single, fractions, found.value, *found.interval(alpha), strict=True)
        return [
            Part("none", Segment.of(by, candidates.levels_of(at)), *line) for at, *line in lines
        ]


def _untested(search: Search) -> float:
    """The fraction of the second regime's weight that has a level which is no candidate."""
    cells = search.cells
    candidates = search.candidates(cells.chosen)
    tested = candidates.members[np.flatnonzero(candidates.sizes == 1)].sum(axis=0)
    # A column with one level has nothing to tell apart.
    columns = sum(len(np.unique(codes[cells.chosen])) > 1 for codes in cells.codes.T)
    return float(cells.weight[1] @ (tested < columns) / cells.weight[1].sum())


def locations(
    analysis: Analysis, pairs: Sequence[Pair], of: Any, confidence: float
) -> list[Location]:
    """Those of `Summary.locate`, with one error rate for them all."""
    subject = Subject.named(of, analysis)
    return [Locator(analysis, pair).locate(subject, 1 - confidence, len(pairs)) for pair in pairs]
