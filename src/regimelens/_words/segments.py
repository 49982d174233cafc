"""In which rows something happened."""

from .._analysis import Location, Part, Segment
from .._base import percent, whole_percent
from .._stats import FEWEST_ROWS, MOST_SEGMENTS, Link
from .accuracy import LOSS_NAMES
from .parts import FeatureName, LevelName, Number, Phrase, Sentence, joined, say
from .predictions import difference


def segment_name(segment: Segment | None) -> str | None:
    """What the column `segment` holds: "region = EU & channel is null"."""
    if segment is None:
        return None
    parts = (f"{name} is null" if x is None else f"{name} = {x}" for name, x in segment.levels)
    return " & ".join(parts)


def condition(segment: Segment) -> Sentence:
    """The same within a sentence."""
    parts = (
        say("{} is {}", name, "missing" if level is None else LevelName(level))
        for name, level in segment.levels
    )
    return joined(parts, " and ")


def of_the_rows(fraction: float) -> str:
    """A segment's size."""
    return f"{percent(fraction) if fraction < 0.095 else whole_percent(fraction)} of the rows"


def subject_name(location: Location, link: Link) -> Phrase:
    """The mean that was located. `link` is that of the loss."""
    if (feature := location.subject.feature) is not None:
        return say("the importance of {}", FeatureName(feature))
    if location.subject.kind == "prediction":
        return "the average prediction"
    return f"the {'mean squared error' if link == 'identity' else LOSS_NAMES[link]}"


def part_text(part: Part, location: Location, link: Link, unit: str) -> Sentence:
    """One line of `Summary.locate`."""
    what = subject_name(location, link)
    unit = "" if location.subject.kind == "loss" else unit

    def amount(value: float, sign: str = "", unit: str = unit) -> Number:
        return difference(value, location.quantity, unit, sign)

    if not location.is_known:
        why = {
            "prediction": "the regimes have other models or features, and no base values",
            "loss": "the outcomes have not arrived equally in both regimes",
            "importance": "some rows lack it, or its values are sampled too coarsely",
        }
        return say("Could not tell where {} changed: {}.", what, why[location.subject.kind])
    moved = say("{} by {}", "rose" if part.change > 0 else "fell", amount(abs(part.change)))
    if part.segment:
        others = ", without those above" if part.overlaps else ""
        return say(
            "Where {} ({}{}), {} {}. That moves it by {} over all rows.",
            *(condition(part.segment), of_the_rows(part.fraction), others, what, moved),
            amount(part.contribution, "+"),
        )
    if part.kind == "mix":
        return say("Because the mix of the segments changed, {} {}.", what, moved)
    if part.kind == "untested":
        return say(
            "Could not tell where {} changed: the segments are too small, or mostly new. Each "
            "takes {} rows in both regimes, spread over several times or clusters.",
            *(what, str(FEWEST_ROWS)),
        )
    where = "In the other rows" if location.segments else "Across the segments"
    if part.kind == "everywhere":
        first = say("{}, {} {}", where, what, moved)
    else:
        ends = amount(part.low, "+", "").digits, amount(part.high, "+")
        first = say("{}, no change was found in {} (between {} and {})", where, what, *ends)
    last = "" if location.segments else ", and no segment stands out"
    if location.has_more:
        last = f". More segments stand out than the {MOST_SEGMENTS} that are named"
    return joined([say("{}{}.", first, last), _too_small(location)])


def _too_small(location: Location) -> str:
    if not location.untested:
        return ""
    return f"Levels that hold {of_the_rows(location.untested)} are too small or too new to test."
