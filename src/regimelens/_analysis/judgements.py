"""What a monitor can say of a period, and of its reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .findings import PartlyPresent

Status = Literal["reference", "ok", "alarm", "untested", "no data"]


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
class Departed:
    """Importance left its limits.

    Attributes:
        together: Whether most features moved together. `features` then moved beyond that.
        features: Those that moved, the clearest first.
        ratio: The importance over what was expected.
        typical: The same for the median feature, if the alarm rests on that.
        since: The label of the period in which it began.
    """

    together: bool
    features: Sequence[str]
    ratio: float
    typical: float | None
    since: str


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
    """Features that hardly mattered in the reference, and do now."""

    features: Sequence[str]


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
    | Departed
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


class Judgement(NamedTuple):
    """What is said of one period.

    Attributes:
        status: The verdict.
        reason: Why.
        kind: Of an alarm, "size" or "feature".
        feature: The feature of an alarm.
        ratio: Its importance over what was expected.
        since: The place on the timeline at which it began.
        absent: Features that were not tested, because the period lacks them.
        unwatched: Features that were not tested, because the reference has too little of them.
        news: What came, went or was replaced.
        doubted: Whether it is `ok` against a reference that is in doubt.
    """

    status: Status
    reason: Reason
    kind: str | None = None
    feature: str | None = None
    ratio: float | None = None
    since: int | None = None
    absent: Sequence[str] = ()
    unwatched: Sequence[str] = ()
    news: News = News()
    doubted: bool = False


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
