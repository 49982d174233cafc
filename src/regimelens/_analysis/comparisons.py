"""What was found between two regimes, as lines of words and numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._stats.change import Change
from .._stats.findings import Finding, Kind
from .._stats.profile import Profile
from .._sums.record import Record
from .._words.sentences import (
    HOPELESS,
    came_or_went,
    describe,
    in_the_other,
    largest_steps,
    partly_present,
)

Pair = tuple[int, int]


class Line(NamedTuple):
    """A finding in words. `numbers` are those of its table, from `before` to `p_value`.

    `moved` is the importance that it moves, and `hidden` the ratio that "none" may have missed:
    NaN if there was no test worth the name.
    """

    kind: Kind
    feature: str | None
    numbers: tuple[float, ...]
    text: str
    moved: float
    hidden: float

    @property
    def tested(self) -> bool:
        """False if this line only says that a change could not have been seen."""
        return self.kind != "none" or not np.isnan(self.hidden)


@dataclass(frozen=True)
class Comparison:
    """One pair of regimes and all that was found between them: one line at least."""

    pair: Pair
    title: str
    change: Change
    tolerance: float
    lines: Sequence[Line]

    @property
    def outcome(self) -> Literal["found", "nothing", "untested"]:
        """Whether anything was found, or could have been."""
        first = self.lines[0]
        return (
            "found" if first.kind != "none" else "untested" if np.isnan(first.hidden) else "nothing"
        )

    @property
    def tested(self) -> bool:
        """Whether the features that both regimes have could be tested."""
        return all(line.tested for line in self.lines)

    def named_by(self, line: Line, features: Sequence[str]) -> list[str]:
        """The features that one of its findings tells of."""
        if line.kind == "shares":
            return [features[j] for j in largest_steps(self.change)]
        return [] if line.feature is None else [line.feature]


def tested_lines(
    findings: Sequence[Finding], change: Change, features: Sequence[str], unit: str
) -> list[Line]:
    """The findings on the features that both regimes have."""
    return [
        Line(
            kind=x.kind,
            feature=None if x.feature is None or x.kind == "none" else features[x.feature],
            numbers=(x.before, x.after, x.change, x.low, x.high, x.p_value),
            text=describe(x, change, features, unit),
            moved=x.moved,
            hidden=x.hidden if x.hidden <= HOPELESS else np.nan,
        )
        for x in findings
    ]


def with_absences(
    lines: list[Line], record: Record, profiles: Sequence[Profile], pair: Pair, unit: str
) -> list[Line]:
    """Add the features that came, went or are partly present.

    That the others could not be tested is still said.
    """
    before, after = (profiles[regime].importance for regime in pair)
    partial = dict.fromkeys(name for regime in pair for name in record.partly(regime))
    odd = [_partly(name, record, profiles, pair) for name in partial]
    for j in np.flatnonzero(np.isnan(before) != np.isnan(after)).tolist():
        if (name := record.features[j]) not in partial:
            numbers = (before[j], after[j], *[np.nan] * 4)
            text = came_or_went(name, before[j], after[j], unit)
            odd.append(Line("feature", name, numbers, text, np.fmax(before[j], after[j]), np.nan))
    if odd and not np.isnan(before + after).all():
        odd += [line for line in lines if line.kind != "none" or not line.tested]
    return sorted(odd, key=lambda line: -line.moved) or lines


def _partly(name: str, record: Record, profiles: Sequence[Profile], pair: Pair) -> Line:
    parts, whole, others = {}, [], []
    for regime in pair:
        label, known = str(record.labels[regime]), name in record.features
        whole.append(profiles[regime].importance[record.features.index(name)] if known else np.nan)
        if part := record.partly(regime).get(name):
            parts[label] = part
        else:
            others.append(in_the_other(label, whole[-1]))
    text = " ".join([partly_present(name, parts), *others])
    moved = float(np.nanmax([*whole, *(part.importance for part in parts.values())]))
    return Line("feature", name, (*whole, *[np.nan] * 4), text, moved, np.nan)
