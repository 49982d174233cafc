"""Findings and verdicts in words that a risk manager knows."""

from collections.abc import Sequence

import numpy as np

from .._analysis import (
    MOST_HIDDEN,
    BrokenInput,
    CameOrWent,
    Comparison,
    DirectionChange,
    FeatureChange,
    Finding,
    GotWorse,
    MixChange,
    NothingFound,
    Obstacle,
    OnAccuracy,
    PartlyPresent,
    PredictionChange,
    ShareShift,
    SignalLost,
    Since,
    SizeChange,
    Step,
    ToldElsewhere,
    UncertainMove,
    UncertainSize,
    UncertainStep,
    Untested,
)
from .._base import figure, level, percent, times
from .._stats import Change
from .._sums import Partial
from .accuracy import note_text, signal_text, worse_text
from .faults import breakage_text
from .parts import (
    FeatureName,
    Number,
    Phrase,
    RegimeLabel,
    Sentence,
    feature_list,
    joined,
    list_of,
    say,
)
from .predictions import moved, prediction_text
from .sampling import TOO_COARSE, not_tested
from .segments import condition, of_the_rows

OBSTACLES = {
    Obstacle.VALUES_CUT_OFF: "the extract holds only each row's top values, and a test needs them "
    "all",
    Obstacle.SAMPLED_TOO_COARSELY: TOO_COARSE,
    Obstacle.ALL_ZERO: "every SHAP value is zero in both regimes",
    Obstacle.TOO_FEW_ROWS: "a regime has fewer than three independent rows, times or clusters",
    Obstacle.NO_VARIATION: "the values do not vary in either regime",
    Obstacle.TOO_LITTLE_INFORMATION: "the rows hold so little independent information that a "
    f"change of {MOST_HIDDEN} times could hide",
    Obstacle.LARGE_USUAL_STEPS: "ordinary periods differ so much that a change of "
    f"{MOST_HIDDEN} times in one of them could hide",
}
_VERDICTS = {
    "changed": "changed in shares",
    "unchanged": "unchanged in shares",
    "inconclusive": "inconclusive on shares",
}
_AS_OTHERS = "but other periods vary too much to call that unusual"
_WITHIN = "but it varies too much within the regimes to tell that from chance"
_UNEVEN = "It moved within one of the two regimes: the change is clear, but its size is not."
_SINGLE_FITS = (
    "Each version is a single fit, and a new seed alone can do as much: to tell, give several "
    "fits of each."
)
_MOST_LEFT_OUT, _MOST_EFFECTS = 4, 3


def title(comparison: Comparison) -> str:
    """The two regimes of a comparison."""
    return " → ".join(comparison.labels)


def describe(finding: Finding, unit: str = "") -> Sentence:
    """One finding as a sentence or two, with importances in `unit`."""
    if isinstance(finding, OnAccuracy | ToldElsewhere):
        return detail(finding, unit)
    if not finding.tested:
        return say("Could not be tested: {}", detail(finding, unit))
    if not finding.is_change:
        return say("Nothing found. {}", detail(finding, unit))
    return detail(finding, unit)


def detail(finding: Finding, unit: str = "") -> Sentence:
    """The same without the outcome, for a reader who sees that beside it."""
    spell, lasting = _when(finding.since) if finding.since else ("", "")
    where: Phrase = ""
    if finding.segment:
        where = say("Where {} ({}):", condition(finding.segment), of_the_rows(finding.fraction))
    return joined(
        [
            spell,
            where,
            _facts(finding, unit),
            lasting,
            _SINGLE_FITS if finding.of_single_fits else "",
        ]
    )


def _when(since: Since) -> tuple[Phrase, Phrase]:
    """What stands before and after the facts. Those of a spell are not about the pair itself."""
    first, last = RegimeLabel(since.label), RegimeLabel(since.until)
    if since.last is not None:
        return say("From {} to {}, against the other periods:", first, last), ""
    if since.is_drift:
        return "", say("This is a gradual drift, from {} to {}.", first, last)
    return "", say("This began in {} and has lasted.", first)


def _topic(finding: Finding) -> Sentence:
    """A lasting change in a few words."""
    since = finding.since
    assert since is not None
    subjects = {"size": "all features", "prediction": "the predictions", "loss": "the error"}
    subject = subjects.get(finding.kind) or _name(finding)
    if since.last is not None:
        return say("{} from {} to {}", subject, RegimeLabel(since.label), RegimeLabel(since.until))
    return say("{} since {}", subject, RegimeLabel(since.label))


def _facts(finding: Finding, unit: str) -> Sentence:
    match finding:
        case BrokenInput():
            return breakage_text(finding.breakage, unit, mean=finding.mean)
        case GotWorse():
            return worse_text(finding.losses, unit, only_bias=finding.only_bias)
        case SignalLost():
            return signal_text(_name(finding).name, finding.before, finding.after)
        case PredictionChange():
            return prediction_text(finding, unit)
        case OnAccuracy():
            return note_text(finding, unit)
        case SizeChange():
            return joined([_size(finding, unit), _UNEVEN if finding.uneven else ""])
        case FeatureChange():
            return joined([_feature(finding, unit), _UNEVEN if finding.uneven else ""])
        case DirectionChange():
            return say("{} {}.", _name(finding), _turn(finding.before, finding.after, unit))
        case ShareShift():
            return _shares(finding, unit)
        case MixChange():
            return say(
                "The mix of segments changed: rows where {} went from {} to {} of all. Little "
                "changed within the segments, but over all rows: {}",
                condition(finding.level),
                *map(percent, (finding.before, finding.after)),
                joined(_facts(each, unit) for each in finding.effects[:_MOST_EFFECTS]),
            )
        case CameOrWent():
            return _came_or_went(finding, unit)
        case PartlyPresent():
            return _partly_present(finding)
        case NothingFound():
            reach = say(
                "{}To be noticed, a typical feature would have had to change {} times, or all of "
                "them together {} times.",
                "They differ by no more than periods usually do. " if finding.differ else "",
                times(finding.hidden),
                times(finding.hidden_in_all),
            )
            return joined([reach, not_tested(finding.blurred)])
        case ToldElsewhere():
            has_lasted = all(each.has_lasted for each in finding.changes)
            what = "what has lasted" if has_lasted else "a change over many periods"
            return say("They differ by {}: {}.", what, list_of(map(_topic, finding.changes), 4))
        case UncertainSize():
            return say(
                "total importance went {}, {}.",
                from_to(finding.before, finding.after, unit),
                _AS_OTHERS,
            )
        case UncertainMove():
            return say(
                "the average prediction {}, {}.",
                moved(finding.mean, finding.change, unit),
                _AS_OTHERS if finding.between_periods else _WITHIN,
            )
        case Untested():
            return say("{}.", OBSTACLES[finding.obstacle])
        case UncertainStep(step=step):
            return say(
                "{} went {}, {}.",
                FeatureName(step.feature),
                from_to(step.before, step.after, unit),
                _AS_OTHERS if finding.between_periods else _WITHIN,
            )
    raise TypeError(f"Every kind of finding needs a case here: add {type(finding).__name__}.")


def left_out(findings: Sequence[PartlyPresent]) -> list[Sentence]:
    """The partly present features: the first few in full, and the others by name."""
    sentences = [_partly_present(each) for each in findings[:_MOST_LEFT_OUT]]
    if rest := [name for each in findings[_MOST_LEFT_OUT:] for name in each.features]:
        sentences.append(say("The same holds for {}.", feature_list(rest, 6)))
    return sentences


def verdict_on_shares(change: Change, tolerance: float) -> str:
    """The verdict, worded so that it cannot pass for one on the whole model."""
    verdict = change.verdict_on_shares(tolerance)
    if np.isnan(change.p_value):
        return f"{_VERDICTS[verdict]}. They could not be tested."
    low, high = _outward(*change.shift_interval)
    extent = {
        "changed": f"{change.shift:.1%} ({low} to {high})",
        "unchanged": f"At most {high}",
        "inconclusive": f"Between {low} and {high}",
    }[verdict]
    return f"{_VERDICTS[verdict]}. {extent} of the importance moved between features."


def how_much(ratio: float) -> str:
    """A rise as a factor and a fall as a percentage: nobody says "0.77 times as much"."""
    return f"{_fall(ratio)} less" if is_fall(ratio) else f"{times(ratio)} times as much"


def is_fall(ratio: float) -> bool:
    """Whether a percentage says it, without rounding to none or to all."""
    return 0.0005 < ratio < 0.995


def from_to(before: float, after: float, unit: str = "", sign: str = "") -> Sentence:
    """Two values, with the unit after the second."""
    return say("{} → {}", Number(figure(before, sign=sign)), Number(figure(after, sign=sign), unit))


def steps(each: Sequence[Step], unit: str = "", most: int = 12) -> Sentence:
    """Some features, each with its two importances."""
    told = (say("{} {}", FeatureName(x.feature), from_to(x.before, x.after, unit)) for x in each)
    return list_of(told, most)


def _name(finding: Finding) -> FeatureName:
    return FeatureName(*finding.features)


def _fall(ratio: float) -> str:
    decimals = 1 if ratio < 0.05 else 0
    return f"{1 - ratio:.{decimals}%}"


def _outward(low: float, high: float) -> tuple[str, str]:
    """Rounded outward, so that a bound just past the tolerance does not read as on it."""
    return f"{np.floor(low * 1000) / 10:g}%", f"{np.ceil(high * 1000) / 10:g}%"


def _interval(finding: Finding, low: str, high: str) -> str:
    return f"({level(finding.confidence)} interval {low} to {high})"


def _as_much(finding: Finding) -> str:
    ratio, low, high = finding.change, finding.low, finding.high
    if not np.isfinite([low, high]).all():
        return how_much(ratio)
    if is_fall(low) and is_fall(high):
        return f"{how_much(ratio)} {_interval(finding, _fall(high), _fall(low))}"
    return f"{times(ratio)} times as much {_interval(finding, times(low), times(high))}"


def _size(finding: SizeChange, unit: str) -> Sentence:
    totals = say("total importance {}", from_to(finding.before, finding.after, unit))
    if not finding.after:
        return say("Every SHAP value is zero, so no feature moves the model: {}.", totals)
    if not finding.before:
        return say("Every SHAP value was zero, and now they are not: {}.", totals)
    if np.isnan(finding.factor):
        return say("All features together matter {}: {}.", _as_much(finding), totals)
    way, much = "grew" if finding.factor > 1 else "shrank", _as_much(finding)
    if 1 / 1.1 < finding.factor / finding.change < 1.1:
        return say("Most features {} together. In all they matter {}: {}.", way, much, totals)
    return say(
        "Most features {} together, and matter {}. All of them together matter {}: {}.",
        *(way, how_much(finding.factor), much, totals),
    )


def _feature(finding: FeatureChange, unit: str) -> Sentence:
    name, step = _name(finding), say("importance {}", from_to(finding.before, finding.after, unit))
    if not finding.after:
        return say("{} no longer matters at all: {}.", name, step)
    if not finding.before:
        return say("{} did not matter at all, and now does: {}.", name, step)
    much = _as_much(finding)
    if finding.factor != 1:
        much += f", against {how_much(finding.factor)} for most features"
    sentence = say("{} matters {}: {}.", name, much, step)
    if finding.turn is None:
        return sentence
    return say("{} It {}.", sentence, _turn(*finding.turn, unit))


def _turn(before: float, after: float, unit: str) -> Sentence:
    way, other_way = ("up", "down") if after > before else ("down", "up")
    # A mean near zero has no direction to reverse.
    if before * after < 0 and min(abs(before), abs(after)) > abs(after - before) / 5:
        how = f"now pushes predictions {way} on average, not {other_way}"
    else:
        how = f"moves predictions {way} compared with before"
    return say("{}: its mean SHAP value went {}", how, from_to(before, after, unit, "+"))


def _shares(finding: ShareShift, unit: str) -> Sentence:
    return say(
        "{} of the importance moved between features {}. The largest steps, though not each is "
        "certain: {}.",
        f"{finding.change:.1%}",
        _interval(finding, *_outward(finding.low, finding.high)),
        steps(finding.steps, unit),
    )


def _came_or_went(finding: CameOrWent, unit: str) -> Sentence:
    name, importance = _name(finding), Number(figure(finding.moved), unit)
    if finding.of_versions and np.isnan(finding.before):
        return say("{} is a new input of the model, with importance {}.", name, importance)
    if finding.of_versions:
        return say("{} is no longer an input of the model: it had importance {}.", name, importance)
    if np.isnan(finding.before):
        return say("{} is new, with importance {}: earlier rows lack it.", name, importance)
    return say("{} is gone, from importance {}: later rows lack it.", name, importance)


def _partly_present(finding: PartlyPresent) -> Sentence:
    sentences = [
        say(
            "{} is in {}, so it is left out and the shares are of the other features.",
            _name(finding),
            list_of((_extent(*each) for each in finding.parts.items()), 3),
        )
    ]
    for label, importance in finding.others.items():
        if np.isnan(importance):
            sentences.append(say("It is absent from {}.", RegimeLabel(label)))
        else:
            amount = Number(figure(importance))
            sentences.append(say("In {} its importance is {}.", RegimeLabel(label), amount))
    return joined(sentences)


def _extent(label: str, part: Partial) -> Sentence:
    where = "{:,} of {:,} periods".format(*part.periods) if part.periods else "only some rows"
    importance = Number(figure(part.importance))
    return say("{} of {} (importance {} in those)", where, RegimeLabel(label), importance)
