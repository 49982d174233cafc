"""What a monitor can say of a period, and of its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .faults import Breakage
from .findings import Losses, MeanPrediction, PartlyPresent
from .segments import Segment

Status = Literal["reference", "ok", "alarm", "untested", "no data"]
# From the one that is told first.
AlarmKind = Literal[
    "input", "rows", "loss", "signal", "size", "feature", "direction", "prediction", "spread"
]
OF_ACCURACY = ("loss", "signal")


@dataclass(frozen=True)
class InReference:
    """The period is part of the reference."""


@dataclass(frozen=True)
class NoRows:
    """The period has no rows."""


@dataclass(frozen=True)
class FewRows:
    """The period is too thin to speak for itself."""

    rows: int
    usual: int


@dataclass(frozen=True)
class WithinLimits:
    """No alarm, and the lasting ratios that would show: of all features, and of a typical one."""

    hidden_in_all: float
    hidden: float


@dataclass(frozen=True)
class LimitsTooWide:
    """A change as large as `HOPELESS` could hide."""


@dataclass(frozen=True)
class UnprovenMove:
    """A large move, in the last few periods, of a feature whose limits are too wide for it."""

    feature: str
    ratio: float
    periods: int


@dataclass(frozen=True)
class UnprovenLoss:
    """A loss far beyond any in the reference, within limits that are wider still."""

    losses: Losses


@dataclass(frozen=True)
class UnprovenInSegment:
    """A level has had such a move or loss for more than one period."""


@dataclass(frozen=True)
class InputShift:
    """An input that is not broken moved: its mean, and whether that lies outside its old range."""

    before: float
    after: float
    is_outside: bool


@dataclass(frozen=True)
class Departed:
    """Importance left its limits.

    Attributes:
        feature: The one that moved; None if most features moved together.
        ratio: The importance over what was expected.
        typical: The same for the median feature, if the alarm rests on that.
    """

    feature: str | None
    ratio: float
    typical: float | None


@dataclass(frozen=True)
class Turned:
    """A feature's mean SHAP value left its limits."""

    feature: str
    expected: float
    seen: float


@dataclass(frozen=True)
class PredictionMoved:
    """The mean prediction left its limits. `change` and its largest `steps` are of the score."""

    change: float
    steps: Mapping[str, float]
    mean: MeanPrediction


@dataclass(frozen=True)
class Worse:
    """The loss left its limits, or with `only_bias` the bias did."""

    losses: Losses
    only_bias: bool


@dataclass(frozen=True)
class Weakening:
    """A feature's slope left its limits."""

    feature: str
    expected: float
    seen: float


@dataclass(frozen=True)
class SpreadMoved:
    """The standard deviation of a feature's SHAP values, or of most features' in proportion."""

    feature: str | None
    expected: float
    seen: float


@dataclass(frozen=True)
class Collapsed:
    """There are far fewer rows in a period than were expected."""

    rows: int
    expected: int


@dataclass(frozen=True)
class Stopped:
    """A segment has no rows, where it had so many in a typical period."""

    usual: int


@dataclass(frozen=True)
class AllZero:
    """Every SHAP value is zero."""


@dataclass(frozen=True)
class AllGone:
    """None of the reference's features is in the rows."""


@dataclass(frozen=True)
class Lost:
    """Features of the reference that the rows stopped having, or that only some rows have."""

    features: Sequence[str]
    partly: bool


@dataclass(frozen=True)
class NewlyActive:
    """A feature that hardly mattered in the reference, and does now."""

    feature: str


@dataclass(frozen=True)
class Dominant:
    """Features that cannot be tested, the largest first, hold most of the importance."""

    features: Sequence[str]
    share: float


Reason = (
    InReference
    | NoRows
    | FewRows
    | WithinLimits
    | LimitsTooWide
    | UnprovenMove
    | UnprovenLoss
    | UnprovenInSegment
    | Breakage
    | Departed
    | Turned
    | PredictionMoved
    | Worse
    | Weakening
    | SpreadMoved
    | Collapsed
    | Stopped
    | AllZero
    | AllGone
    | Lost
    | NewlyActive
    | Dominant
)


class News(NamedTuple):
    """How a period differs from the one before. `models` are the two names, if it has another."""

    came: Sequence[str] = ()
    went: Sequence[str] = ()
    partly_present: Sequence[PartlyPresent] = ()
    models: tuple[str | None, str | None] | None = None

    def __bool__(self) -> bool:
        return any(self)


class Pending(NamedTuple):
    """A period's accuracy cannot be judged yet.

    Attributes:
        arrived: The fraction of its rows that has an outcome.
        usual: The same in the reference; NaN if too few of its periods have theirs.
        judged: The last period before it whose accuracy was judged, if any was.
    """

    arrived: float
    usual: float
    judged: str | None = None


class Since(NamedTuple):
    """A place on the timeline, and its label as text."""

    place: int
    label: str


class Alarm(NamedTuple):
    """One cause for alarm in one period.

    Attributes:
        kind: What sort of cause.
        reason: The facts.
        since: When it began.
        feature: The feature, if it is about one.
        ratio: The importance, spread or number of rows over what was expected since then.
        shift: How the feature's input moved, if that is known and it did.
        moved: About how far it moves a prediction, by which causes of one kind are ranked.
        followers: The alarms that began with this one, and are told beneath it.
        segment: The level that it is confined to, whose figures these are.
        clearest_in: The same for a cause that is everywhere, though only some levels show it.
    """

    kind: AlarmKind
    reason: Reason
    since: Since
    feature: str | None = None
    ratio: float | None = None
    shift: InputShift | None = None
    moved: float = 0.0
    followers: Sequence["Alarm"] = ()
    segment: Segment | None = None
    clearest_in: Segment | None = None

    @property
    def cause(self) -> tuple[str, str | None, Segment | None]:
        """What stays the same through an episode. A feature's kinds of change are one cause."""
        is_change = self.feature is not None and self.kind not in ("input", "signal")
        return "change" if is_change else self.kind, self.feature, self.segment


class Judgement(NamedTuple):
    """What is said of one period.

    Attributes:
        status: The verdict.
        reason: Why; of an alarm, that of the first.
        alarms: Each cause for alarm, from the one that is told first.
        absent: Features that were not tested, because the period lacks them.
        unwatched: Features that were not tested, because the reference has too little of them.
        blurred: Features that were not tested, because their values are sampled too coarsely.
        unchecked_inputs: Features whose input only one of the period and the reference has sums of.
        pending: Why its accuracy was not judged, if there are outcomes at all.
        news: What came, went or was replaced.
        other_model: Since when the model has been another than in some of the reference.
        doubted: Whether it is `ok` against a reference that is in doubt.
        untested_segments: The levels of `by` that could not be judged on their own.
        unproven: Those of them that moved far, and how.
    """

    status: Status
    reason: Reason
    alarms: Sequence[Alarm] = ()
    absent: Sequence[str] = ()
    unwatched: Sequence[str] = ()
    blurred: Sequence[str] = ()
    unchecked_inputs: Sequence[str] = ()
    pending: Pending | None = None
    news: News = News()
    other_model: Since | None = None
    doubted: bool = False
    untested_segments: Sequence[Segment] = ()
    unproven: Sequence[tuple[Segment, UnprovenMove | UnprovenLoss]] = ()


@dataclass(frozen=True)
class ShortReference:
    """The reference has so few periods that the limits are wide."""

    periods: int


@dataclass(frozen=True)
class StepsInReference:
    """The reference holds changes itself, which start in these periods."""

    labels: Sequence[str]


@dataclass(frozen=True)
class OddPeriods:
    """Single periods of the reference that would have raised an alarm."""

    labels: Sequence[str]


Doubt = ShortReference | StepsInReference | OddPeriods
