"""What can be found between two regimes. Each kind of fact has a class, and `_words` a sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import nan
from typing import ClassVar, Literal, NamedTuple

from .._stats import Kind, Link
from .._sums import Partial
from .faults import Breakage
from .segments import Segment

# A monitor that could miss a typical feature changing by this factor is as good as none.
HOPELESS = 20
# A comparison asks for more: that of a monitor is repeated every period, and this one is not.
MOST_HIDDEN = 5
# A change of one feature is minor if it moves less than this part of all the importance.
MINOR = 0.01
# The owner's questions come in this order, and all others after them.
_LEADING: tuple[Kind, ...] = ("input", "loss", "signal", "prediction")

# What a mean prediction is of. A score is in the unit of the SHAP values.
Quantity = Literal["probability", "amount", "score"]


class Step(NamedTuple):
    """A feature's importance in two regimes."""

    feature: str
    before: float
    after: float


class MeanPrediction(NamedTuple):
    """The mean prediction before, or as expected, and after; NaN without the base value."""

    before: float
    after: float
    quantity: Quantity


class Since(NamedTuple):
    """When a lasting step, a drift or a spell began.

    Attributes:
        position: That of the first period after the step, or of the drift's first.
        label: That period as text.
        until: The last period, in which it still held.
        is_drift: Whether it came gradually.
        last: For a spell, which has ended, the position of that last period.
    """

    position: int
    label: str
    until: str
    is_drift: bool
    last: int | None = None


class Losses(NamedTuple):
    """The mean loss before, or as expected, and after.

    Attributes:
        link: That which gives the loss.
        before: The earlier loss.
        after: The later one.
        prediction: The later mean prediction, of the rows that have an outcome.
        outcome: Their mean outcome.
        is_biased: Whether those two lie far enough apart to tell of.
        recoverable: The part of a rise that a recalibration would take back.
        arrived: The least fraction of either's rows that has an outcome.
    """

    link: Link
    before: float
    after: float
    prediction: float
    outcome: float
    is_biased: bool
    recoverable: float
    arrived: float


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One line of `Summary.findings`. NaN is "does not apply", or "cannot be told".

    Attributes:
        kind: Its name in that table, and for the gate.
        tested: False if it only says that a change could not have been seen.
        feature: The one feature that it is about, if there is one.
        before: An importance, a signed mean, the mean prediction, the loss or a slope.
        after: The same in the second regime.
        change: For importance and loss their ratio, for shares the shift, and else the difference.
        low: The lower end of the interval of `change`.
        high: Its upper end.
        confidence: The level of that interval.
        p_value: Adjusted for the whole table.
        moved: How much it moves, by which findings of one question are ranked.
        covers: The kinds of other findings that this one tells instead.
        since: For a lasting step, a drift or a spell. `before` and `after` are then means.
        minor: Whether it is about one feature, and moves under 1% of all the importance.
        segment: The rows that it is confined to, and that its figures are of; None for all.
        fraction: Their part of the rows.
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
    of_single_fits: bool = False
    covers: frozenset[Kind] = frozenset()
    since: Since | None = None
    minor: bool = False
    segment: Segment | None = None
    fraction: float = 1.0

    @property
    def is_spell(self) -> bool:
        """Whether it is about a stretch of periods that has ended."""
        return self.since is not None and self.since.last is not None

    @property
    def has_lasted(self) -> bool:
        """Whether it is about a step or a drift that still held in the last period."""
        return self.since is not None and not self.is_spell

    @property
    def topic(self) -> tuple[Kind, str | None, str | None]:
        """What tells one change over time from another: its subject, and a spell's last period."""
        return self.kind, self.feature, self.since.until if self.since and self.is_spell else None

    @property
    def kinds(self) -> set[Kind]:
        """The kinds for which it fails a gate."""
        return {self.kind, *self.covers}

    @property
    def rank(self) -> tuple[int, float]:
        """What findings are sorted by: the order of the questions, and then what moved most."""
        if self.kind in _LEADING:
            return _LEADING.index(self.kind), -self.moved
        return len(_LEADING) + (not self.is_change), -self.moved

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
        mean: The mean prediction, if it moved through this feature alone.
    """

    kind = "input"
    breakage: Breakage
    mean: MeanPrediction | None = None


@dataclass(frozen=True, kw_only=True)
class GotWorse(Finding):
    """The loss rose, or with `only_bias` the predictions moved away from the outcomes."""

    kind = "loss"
    losses: Losses
    only_bias: bool


@dataclass(frozen=True, kw_only=True)
class SignalLost(Finding):
    """A feature's slope fell, or with NaN for `after` its values hardly vary any more."""

    kind = "signal"


@dataclass(frozen=True, kw_only=True)
class PredictionChange(Finding):
    """The mean prediction moved.

    Attributes:
        mean: From where to where.
        steps: The largest features' parts in the change.
        spread: The part of the scores' spread, if that is as large; else 0.
        by_feature: False if the model or its base value changed, so that no feature has a step.
    """

    kind = "prediction"
    mean: MeanPrediction
    steps: Mapping[str, float]
    spread: float
    by_feature: bool

    @property
    def features(self) -> list[str]:
        """Those of the largest steps."""
        return list(self.steps)


@dataclass(frozen=True, kw_only=True)
class OnAccuracy(Finding):
    """What the outcomes say, where it is no finding. It follows a pair's other lines."""

    kind = "none"


@dataclass(frozen=True, kw_only=True)
class HarderCases(OnAccuracy):
    """The loss rose, about as much as the model itself expected of these cases."""

    losses: Losses


@dataclass(frozen=True, kw_only=True)
class LossFell(OnAccuracy):
    """The loss fell."""

    losses: Losses


@dataclass(frozen=True, kw_only=True)
class LossHeld(OnAccuracy):
    """The test showed no change of the loss, though with `is_large` it rose past the tolerance."""

    losses: Losses
    is_large: bool = False


@dataclass(frozen=True, kw_only=True)
class UncertainLoss(OnAccuracy):
    """The loss rose far, but varies too much within the regimes to tell that from chance."""

    tested = False
    losses: Losses


@dataclass(frozen=True, kw_only=True)
class OutcomesPending(OnAccuracy):
    """The fractions of the rows that have an outcome differ, or are 0."""

    tested = False
    arrived: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class TooFewOutcomes(OnAccuracy):
    """The outcomes hold too little independent information for a test worth the name."""

    tested = False


@dataclass(frozen=True, kw_only=True)
class SizeChange(Finding):
    """Most features moved together.

    Attributes:
        factor: What most features were multiplied by; NaN if only their total surely moved.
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
class MixChange(Finding):
    """Rows moved between segments, and little changed within them.

    Attributes:
        level: The one that did most. `before` and `after` are its part of the rows.
        effects: What that did to all rows together.
    """

    kind = "mix"
    level: Segment
    effects: Sequence[Finding]

    @property
    def features(self) -> list[str]:
        """Those of its effects."""
        return list(dict.fromkeys(name for each in self.effects for name in each.features))


@dataclass(frozen=True, kw_only=True)
class CameOrWent(Finding):
    """Only one of the two regimes has this feature. Its importance in the other is NaN."""

    kind = "feature"
    of_versions: bool = False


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
        differ: Whether two periods differ, though by no more than periods usually do.
        blurred: The features whose values are sampled too coarsely to be tested.
    """

    kind = "none"
    hidden: float
    hidden_in_all: float
    blurred: Sequence[str] = ()
    differ: bool = False


@dataclass(frozen=True, kw_only=True)
class ToldElsewhere(Finding):
    """The pair spans lasting `changes`, each of which has its line in another pair."""

    kind = "none"
    changes: Sequence[Finding]


class Obstacle(Enum):
    """What keeps two regimes from being compared."""

    VALUES_CUT_OFF = auto()
    SAMPLED_TOO_COARSELY = auto()
    ALL_ZERO = auto()
    TOO_FEW_ROWS = auto()
    NO_VARIATION = auto()
    TOO_LITTLE_INFORMATION = auto()
    LARGE_USUAL_STEPS = auto()


@dataclass(frozen=True, kw_only=True)
class Untested(Finding):
    """There was no test worth the name."""

    kind = "none"
    tested = False
    obstacle: Obstacle


@dataclass(frozen=True, kw_only=True)
class UncertainStep(Finding):
    """A feature moved far, but varies too much to tell: within regimes, or `between_periods`."""

    kind = "none"
    tested = False
    step: Step
    between_periods: bool = False

    @property
    def features(self) -> list[str]:
        """The one that moved."""
        return [self.step.feature]


@dataclass(frozen=True, kw_only=True)
class UncertainSize(Finding):
    """The total importance doubled or halved, as it does between other periods of the series."""

    kind = "none"
    tested = False


@dataclass(frozen=True, kw_only=True)
class UncertainMove(Finding):
    """The mean prediction moved by its rows' standard deviation, but that may be chance.

    Either the regimes vary too much within, or the predictions do `between_periods`.
    """

    kind = "none"
    tested = False
    mean: MeanPrediction
    between_periods: bool = False
