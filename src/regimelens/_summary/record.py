"""What a summary keeps, and how two are added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from numbers import Number
from typing import Any, Self

import numpy as np

from .._engines.numbers import check_groups
from .._engines.scan import in_order
from .._errors import RegimelensError, listing, warn
from .._inputs.prepare import Basis
from .._stats.blocks import row_buckets, settle_buckets, settle_slices
from .._stats.moments import Floats, Moments

_BASES = {
    "rows": "independent rows",
    "timestamps": "dates",
    "numbers": "numeric time",
    "integer_clusters": "clusters with numeric ids",
    "text_clusters": "clusters with text ids",
}


@dataclass(frozen=True)
class Record:
    """Block sums, and all that is needed to read them.

    Attributes:
        labels: The regimes, in order. `moments.regime` points into them.
        features: The features, in order.
        moments: The sums.
        basis: What the blocks are made of.
        block_column: The name of the time or cluster column, or "".
        weighted: Whether rows had weights.
        signed: False if the classes' magnitudes were added, which leaves no sign.
        dropped: The number of rows that were left out.
        by_appearance: Whether regimes keep the order given, rather than that of time or label.
        starts: Each regime's first time, if known. It orders periods whose blocks are not of time.
    """

    labels: Sequence[Any]
    features: Sequence[str]
    moments: Moments
    basis: Basis
    block_column: str
    weighted: bool
    signed: bool
    dropped: int
    by_appearance: bool
    starts: Floats | None

    @property
    def in_time(self) -> bool:
        """Whether the blocks are slices of time."""
        return self.basis in ("timestamps", "numbers")

    @property
    def cut(self) -> bool:
        """Whether values were cut off by a top-k extract."""
        return bool(np.any(self.moments.reported < self.moments.rows[:, None]))

    def settled(self) -> Self:
        """Put the regimes in order and the blocks on their final grid."""
        moments = self.moments
        if self.basis == "rows":
            moments = moments.pooled(moments.block)
        else:
            moments = (settle_slices if self.in_time else settle_buckets)(moments)
        check_groups(len(moments.rows), len(self.features))
        record = replace(self, moments=moments)
        if self.in_time:
            record = replace(record, starts=moments.pooled().block)
        if record.starts is not None:
            return record.sorted(record.starts)
        return record if self.by_appearance else record.sorted(np.zeros(len(self.labels)))

    def sorted(self, places: Floats) -> Self:
        """Order the regimes by one number each, then by label."""
        order = in_order(list(range(len(self.labels))), places, self.labels)
        if order == sorted(order):
            return self
        moments = replace(self.moments, regime=np.argsort(order)[self.moments.regime])
        labels = [self.labels[index] for index in order]
        starts = None if self.starts is None else self.starts[order]
        return replace(self, labels=labels, moments=moments.pooled(moments.block), starts=starts)

    def relabelled(self, labels: Sequence[Any]) -> Self:
        """Give each regime a new label. Regimes that then share one are pooled."""
        place = {label: i for i, label in enumerate(dict.fromkeys(labels))}
        target, starts = np.array([place[label] for label in labels]), None
        if self.starts is not None:
            starts = np.full(len(place), np.inf)
            np.minimum.at(starts, target, self.starts)
        moments = replace(self.moments, regime=target[self.moments.regime])
        return replace(self, labels=list(place), moments=moments, starts=starts).settled()

    def with_coverage(self) -> Moments:
        """The sums with `reported` and `slack` filled in, even where nothing was cut."""
        moments = self.moments
        if moments.slack.shape[1]:
            return moments
        nothing = np.zeros_like(moments.absolute)
        return replace(moments, reported=nothing + moments.rows[:, None], slack=nothing)

    def merged(self, other: Self) -> Self:
        """The record of both sets of rows."""
        self._check_fit(other)
        ours, theirs = self.moments, other.moments
        if ours.slack.shape[1] != theirs.slack.shape[1]:
            ours, theirs = self.with_coverage(), other.with_coverage()
        place = {label: i for i, label in enumerate(dict.fromkeys([*self.labels, *other.labels]))}
        column = {name: index for index, name in enumerate(other.features)}
        theirs = theirs.with_features([column[name] for name in self.features])
        regime = np.array([place[label] for label in other.labels])[theirs.regime]
        if _repeats(ours, replace(theirs, regime=regime)):
            warn("These summaries have blocks with identical sums: rows may be counted twice.")
        if self.basis == "rows":
            # Every part numbers its rows from 0, so small parts would all fill the same buckets.
            turn = np.bincount(ours.regime, ours.rows, len(place))[regime]
            buckets = row_buckets(len(place), len(self.features))
            theirs = replace(theirs, block=(theirs.block + turn) % buckets)
        starts = None
        if self.starts is not None and other.starts is not None:
            starts = np.r_[self.starts, other.starts]
        moments = ours.joined(replace(theirs, regime=theirs.regime + len(self.labels)))
        both = replace(self, moments=moments, dropped=self.dropped + other.dropped, starts=starts)
        return both.relabelled([*self.labels, *other.labels])

    def _check_fit(self, other: Self) -> None:
        problem = None
        if odd := sorted(set(self.features) ^ set(other.features)):
            problem = f"only one has the features {listing(odd)}"
        elif self.basis != other.basis:
            problem = f"one rests on {_BASES[self.basis]}, the other on {_BASES[other.basis]}"
        elif (
            self.basis.endswith("clusters")
            and self.block_column.lower() != other.block_column.lower()
        ):
            problem = f"they are clustered by {listing([self.block_column, other.block_column])}"
        elif self.weighted != other.weighted:
            problem = "only one is weighted"
        elif self.signed != other.signed:
            problem = "only one adds up classes"
        elif {*map(_family, self.labels)}.isdisjoint(map(_family, other.labels)):
            problem = f"their labels differ in type ({self.labels[0]!r}, {other.labels[0]!r})"
        if problem:
            raise RegimelensError(
                f"Cannot merge these summaries: {problem}. Make both the same way."
            )


def _family(label: Any) -> type:
    return next((t for t in (str, bool, Number, datetime, date) if isinstance(label, t)), object)


def _repeats(a: Moments, b: Moments) -> bool:
    """Whether some regime has the very same varying sums on both sides."""
    seen = {(int(m.regime[0]), m.absolute.tobytes()) for m in a.by_regime() if len(m.rows) > 2}
    return any(
        (int(m.regime[0]), m.absolute.tobytes()) in seen and np.ptp(m.importance, axis=0).any()
        for m in b.by_regime()
    )
