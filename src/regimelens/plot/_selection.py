"""Which features and regimes a figure has room for, and the notes that say so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from .._analysis import Analysis, Pair
from .._base import RegimelensError, some
from .._stats import Profile
from .._words import ABSENT, CUT, DAGGER, DOUBT
from ._labels import shortened
from ._theme import FEATURE_ROOM, REGIME_ROOM

Measure = Literal["magnitude", "share"]

_SMALL_SAMPLE = 10


def is_share(measure: Measure) -> bool:
    """Check the option `measure`."""
    if measure not in ("magnitude", "share"):
        raise RegimelensError(f"measure must be 'magnitude' or 'share', not {measure!r}.")
    return measure == "share"


def leading(scores: Any, top: int) -> list[int]:
    """The positions of the `top` largest scores, from the largest down."""
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise RegimelensError(f"top must be a number of features, 1 or more, not {top!r}.")
    order: list[int] = np.argsort(-np.asarray(scores), kind="stable")[:top].tolist()
    return order


def doubtful(profile: Profile) -> bool:
    """Whether a regime is small, or even its leading feature has no reliable interval."""
    leader = profile.leader
    # What a top-k extract cut off has a note of its own, and more rows would not help.
    return profile.rows < _SMALL_SAMPLE or not (
        profile.reliable[leader] or profile.cut_bound[leader]
    )


@dataclass(frozen=True)
class Shown:
    """The regimes in a figure.

    Attributes:
        analysis: The statistics of all regimes.
        positions: The regimes that are shown.
        omission: A sentence on those that are not, or "".
    """

    analysis: Analysis
    positions: Sequence[int]
    omission: str = ""

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        regimes: Iterable[Any] | None,
        most: int,
        changed: Iterable[Pair] = (),
    ) -> Self:
        """The regimes asked for; else up to `most`, the latest of periods or the largest.

        The pairs that `changed` come before those, as far as they leave room for the newest.
        """
        count = len(analysis.names)
        if regimes is not None:
            chosen = positions_of(analysis, regimes)
            omission = f"Showing {len(chosen)} of {count:,} regimes."
            return cls(analysis, chosen, omission if len(chosen) < count else "")
        order, in_time = list(range(count)), analysis.has_periods
        if count <= most:
            return cls(analysis, order)
        # Regimes of one size may be periods after all, so the later ones win a tie.
        by_size = np.argsort([p.rows for p in analysis.profiles], kind="stable").tolist()
        usual = order if in_time else by_size
        kept = set(usual[-max(most // 3, 1) :] if in_time else ())
        for pair in changed:
            kept = wider if len(wider := kept | set(pair)) <= most else kept
        kept |= set([x for x in usual[::-1] if x not in kept][: most - len(kept)])
        which = "last" if in_time else "largest"
        omission = f"Showing the {which} {most} of {count:,} regimes."
        if kept != set(usual[-most:]):
            omission = f"Showing {most} of {count:,} regimes: the {which}, and the most changed."
        return cls(analysis, [x for x in order if x in kept], omission)

    def by_series(self) -> Self:
        """The same regimes, with each segment's periods next to each other."""
        shown = set(self.positions)
        return replace(
            self, positions=[x for run in self.analysis.series for x in run if x in shown]
        )

    @property
    def profiles(self) -> list[Profile]:
        """The shown regimes' estimates."""
        return [self.analysis.profiles[position] for position in self.positions]

    @property
    def names(self) -> list[str]:
        """Their full names."""
        return [self.analysis.names[position] for position in self.positions]

    def labels(self, room: float = REGIME_ROOM) -> list[str]:
        """Their names made short, with a dagger on the doubtful ones."""
        short = shortened(self.analysis.names, room)
        return [
            short[position] + (f" {DAGGER}" if doubtful(profile) else "")
            for position, profile in zip(self.positions, self.profiles, strict=True)
        ]

    def notes(self) -> list[str]:
        """What a reader of any figure of these regimes must know."""
        short = shortened(self.analysis.names, REGIME_ROOM)
        empty = [short[i] for i in self.positions if not self.analysis.profiles[i].total]
        return [
            self.omission,
            f"All values are zero, which leaves no shares, in: {some(empty, 2)}." if empty else "",
            CUT if self.analysis.is_cut else "",
            ABSENT if not self.analysis.present[list(self.positions)].all() else "",
            DOUBT if any(map(doubtful, self.profiles)) else "",
        ]

    def features(self, top: int, first: Sequence[int] = ()) -> tuple[list[int], str]:
        """The features to show, by mean share, and a sentence on the rest.

        After the `first`, they are picked by their peak, since a mean would hide what drives just
        one regime.
        """
        shares = np.nan_to_num([profile.share for profile in self.profiles])
        peak, mean = shares.max(axis=0), shares.mean(axis=0)
        peak[list(first)] = 1 + np.arange(len(first), 0, -1)
        chosen = leading(peak, top)
        chosen.sort(key=lambda feature: -mean[feature])
        if len(chosen) == len(mean):
            return chosen, ""
        if first:
            which = "those with findings, then the most important"
            return chosen, f"Showing {len(chosen)} of {len(mean):,} features: {which}."
        return chosen, f"Showing the top {len(chosen)} of {len(mean):,} features."


def feature_labels(names: Sequence[str], chosen: Sequence[int]) -> list[str]:
    """Short names of the chosen features, distinct from those of all the others too."""
    short = shortened(names, FEATURE_ROOM)
    return [short[feature] for feature in chosen]


def positions_of(analysis: Analysis, regimes: Iterable[Any]) -> list[int]:
    """Check the option `regimes`, and find each."""
    listed = isinstance(regimes, Iterable) and not isinstance(regimes, str)
    if not listed or not (labels := list(regimes)):
        raise RegimelensError(f"regimes must be a list of one or more labels, not {regimes!r}.")
    return list(dict.fromkeys(map(analysis.position, labels)))
