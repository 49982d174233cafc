"""What can be found between two regimes. Each kind of fact has a class, and `_words` a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import nan
from typing import ClassVar, NamedTuple

from .._stats import Kind
from .._sums import Partial
from .faults import Breakage

# A test that could miss a typical feature changing by this factor is as good as none.
HOPELESS = 20


class Step(NamedTuple):
    """A feature's importance in two regimes."""

    feature: str
    before: float
    after: float


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One line of `Summary.findings`. NaN is "does not apply", or "cannot be told".

    Attributes:
        kind: Its name in that table, and for the gate.
        tested: False if it only says that a change could not have been seen.
        feature: The one feature that it is about, if there is one.
        before: The total importance, the feature's importance, or its signed mean.
        after: The same in the second regime.
        change: Their ratio; for a direction their difference; for shares the shift.
        low: The lower end of the interval of `change`.
        high: Its upper end.
        confidence: The level of that interval.
        p_value: Adjusted for the whole table.
        moved: How much importance it moves, by which findings are ranked.
    """

    kind: ClassVar[Kind]
    tested: ClassVar[bool] = True

    feature: str | None = None
    before: float = nan
    after: float = nan
    change: float = nan
    low: float = nan
    high: float = nan
    confidence: float = nan
    p_value: float = nan
    moved: float = 0.0

    @property
    def kinds(self) -> set[Kind]:
        """The kinds for which it fails a gate."""
        return {self.kind}

    @property
    def rank(self) -> tuple[int, float]:
        """What findings are sorted by: a broken input leads, and then what moved most."""
        return 0 if self.kind == "input" else 1, -self.moved

    @property
    def is_change(self) -> bool:
        """False for the line that stands in a pair's findings when it has none."""
        return self.kind != "none"

    @property
    def features(self) -> list[str]:
        """The features that it is about, which figures mark and the look-up lists it under."""
        return [] if self.feature is None else [self.feature]


@dataclass(frozen=True, kw_only=True)
class BrokenInput(Finding):
    """An input looks broken. `before` and `after` are its feature's importance.

    Attributes:
        breakage: How, and to what effect.
        covers: The kinds of the feature's other findings, which this one tells instead.
    """

    kind = "input"
    breakage: Breakage
    covers: frozenset[Kind]

    @property
    def kinds(self) -> set[Kind]:
        """Its own, and those that it covers."""
        return {self.kind, *self.covers}


@dataclass(frozen=True, kw_only=True)
class SizeChange(Finding):
    """Most features moved together.

    Attributes:
        factor: What most features were multiplied by.
        uneven: Whether it moved within one regime, so that only the other's noise could judge it.
    """

    kind = "size"
    factor: float
    uneven: bool


@dataclass(frozen=True, kw_only=True)
class FeatureChange(Finding):
    """One feature moved, beyond what most did.

    Attributes:
        factor: What most features were multiplied by.
        uneven: As for `SizeChange`.
        turn: Its signed mean in the two regimes, if its direction moved too.
    """

    kind = "feature"
    factor: float
    uneven: bool
    turn: tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class DirectionChange(Finding):
    """A feature pushes predictions another way."""

    kind = "direction"


@dataclass(frozen=True, kw_only=True)
class ShareShift(Finding):
    """Importance moved between features in some other way. `steps` are the largest."""

    kind = "shares"
    steps: Sequence[Step]

    @property
    def features(self) -> list[str]:
        """Those of the largest steps."""
        return [step.feature for step in self.steps]


@dataclass(frozen=True, kw_only=True)
class CameOrWent(Finding):
    """Only one of the two regimes has this feature. Its importance in the other is NaN."""

    kind = "feature"


@dataclass(frozen=True, kw_only=True)
class PartlyPresent(Finding):
    """Only some rows of a pooled regime have this feature.

    Attributes:
        parts: By label, the regimes of which that is so.
        others: By label, its importance in the other regime, or NaN if that lacks it.
    """

    kind = "feature"
    parts: Mapping[str, Partial]
    others: Mapping[str, float]


@dataclass(frozen=True, kw_only=True)
class NothingFound(Finding):
    """The test showed no change.

    Attributes:
        hidden: The smallest ratio that would have shown in a typical feature.
        hidden_in_all: The same for all features together.
    """

    kind = "none"
    hidden: float
    hidden_in_all: float


class Obstacle(Enum):
    """What keeps two regimes from being compared."""

    VALUES_CUT_OFF = auto()
    ALL_ZERO = auto()
    TOO_FEW_ROWS = auto()
    NO_VARIATION = auto()
    TOO_LITTLE_INFORMATION = auto()


@dataclass(frozen=True, kw_only=True)
class Untested(Finding):
    """There was no test worth the name."""

    kind = "none"
    tested = False
    obstacle: Obstacle


@dataclass(frozen=True, kw_only=True)
class UncertainStep(Finding):
    """A feature moved far, but varies too much within the regimes to tell that from chance."""

    kind = "none"
    tested = False
    step: Step

    @property
    def features(self) -> list[str]:
        """The one that moved."""
        return [self.step.feature]
