"""Findings and verdicts in words that a risk manager knows."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._base.errors import some
from .._base.text import figure
from .._stats.change import Change
from .._stats.findings import Finding
from .._sums.record import Partial, Record

_VERDICTS = {
    "changed": "changed in shares",
    "unchanged": "unchanged in shares",
    "inconclusive": "inconclusive on shares",
}
_UNEVEN = " It moved within one of the two regimes: the change is clear, but its size is not."
# A test that could miss a typical feature changing by this factor is as good as none.
HOPELESS = 20


def describe(finding: Finding, change: Change, features: Sequence[str], unit: str = "") -> str:
    """One finding as a sentence or two, with importances in `unit`."""
    name = "" if finding.feature is None else f"`{features[finding.feature]}`"
    if finding.kind == "size":
        return _size(finding, change, unit) + _UNEVEN * bool(finding.uneven)
    if finding.kind == "feature":
        return _feature(finding, change, name, unit) + _UNEVEN * bool(finding.uneven)
    if finding.kind == "direction":
        return f"{name} {_turn(finding.before, finding.after, unit)}."
    if finding.kind == "shares":
        return _shares(change, features, unit)
    if finding.feature is not None:
        before, after = (regime.importance[finding.feature] for regime in (change.a, change.b))
        step = _step(before, after, unit)
        return (
            f"Could not be tested: {name} went {step}, but it varies too much within the regimes "
            "to tell that from chance."
        )
    if np.isnan(finding.hidden):
        return f"Could not be tested: {_why_untested(change)}."
    if finding.hidden > HOPELESS:
        return (
            "Could not be tested: the rows hold so little independent information that a change of "
            f"{HOPELESS} times could hide."
        )
    one = times(finding.hidden)
    return (
        f"Nothing found. To be noticed, a typical feature would have had to change {one} times, or "
        f"all of them together {times(finding.hidden_in_all)} times."
    )


def came_or_went(feature: str, before: float, after: float, unit: str = "") -> str:
    """A feature that only one of two regimes has throughout."""
    if np.isnan(before):
        return f"`{feature}` is new, with importance {_amount(after, unit)}: earlier rows lack it."
    return f"`{feature}` is gone, from importance {_amount(before, unit)}: later rows lack it."


def _extent(regime: str, part: Partial) -> str:
    where = "{:,} of {:,} periods".format(*part.periods) if part.periods else "only some rows"
    return f"{where} of {regime} (importance {figure(part.importance)} in those)"


def partly_present(feature: str, parts: Mapping[str, Partial]) -> str:
    """A feature that only some rows of these pooled regimes have."""
    extents = some((_extent(*each) for each in parts.items()), 3)
    return (
        f"`{feature}` is in {extents}, so it is left out and the shares are of the other features."
    )


def in_the_other(regime: str, importance: float) -> str:
    """What the second regime of a pair has of such a feature."""
    if np.isnan(importance):
        return f"It is absent from {regime}."
    return f"In {regime} its importance is {figure(importance)}."


def left_out(record: Record, regimes: Sequence[int] | None = None, most: int = 4) -> list[str]:
    """The partly present features of some regimes, or of all: the most important first."""
    found: dict[str, dict[str, Partial]] = {}
    for regime in range(len(record.labels)) if regimes is None else regimes:
        for name, part in record.partly(regime).items():
            found.setdefault(name, {})[str(record.labels[regime])] = part
    names = sorted(found, key=lambda name: -max(x.importance for x in found[name].values()))
    rest = [f"The same holds for {some((f'`{name}`' for name in names[most:]), 6)}."]
    return [partly_present(x, found[x]) for x in names[:most]] + rest * (len(names) > most)


def _why_untested(change: Change) -> str:
    """Why two regimes cannot be compared."""
    if change.a.cut_bound.any() or change.b.cut_bound.any():
        return "the extract holds only each row's top values, and a test needs them all"
    if not change.a.total and not change.b.total:
        return "every SHAP value is zero in both regimes"
    if change.a.both_errors is None or change.b.both_errors is None:
        return "a regime has fewer than three independent rows, times or clusters"
    return "the values do not vary in either regime"


def verdict_on_shares(change: Change, tolerance: float) -> str:
    """The verdict, worded so that it cannot pass for one on the whole model."""
    verdict = change.verdict_on_shares(tolerance)
    if np.isnan(change.p_value):
        return f"{_VERDICTS[verdict]}. They could not be tested."
    low, high = _bounds(change)
    extent = {
        "changed": f"{change.shift:.1%} ({low} to {high})",
        "unchanged": f"At most {high}",
        "inconclusive": f"Between {low} and {high}",
    }[verdict]
    return f"{_VERDICTS[verdict]}. {extent} of the importance moved between features."


def _bounds(change: Change) -> tuple[str, str]:
    """Rounded outward, so that a bound just past the tolerance does not read as on it."""
    low, high = change.shift_interval
    return f"{np.floor(low * 1000) / 10:g}%", f"{np.ceil(high * 1000) / 10:g}%"


def times(ratio: float) -> str:
    """A ratio, to as many digits as it deserves."""
    return f"{ratio:.2f}" if 0.1 <= ratio < 2 else figure(ratio, 2)


def how_much(ratio: float) -> str:
    """A rise as a factor and a fall as a percentage: nobody says "0.77 times as much"."""
    return f"{_fall(ratio)} less" if _is_fall(ratio) else f"{times(ratio)} times as much"


def _is_fall(ratio: float) -> bool:
    """Whether a percentage says it, without rounding to none or to all."""
    return 0.0005 < ratio < 0.995


def _fall(ratio: float) -> str:
    return f"{1 - ratio:.{int(ratio < 0.05)}%}"


def _interval(change: Change, low: str, high: str) -> str:
    return f"({100 * (1 - change.alpha):.10g}% interval {low} to {high})"


def _as_much(finding: Finding, change: Change) -> str:
    ratio, low, high = finding.change, finding.low, finding.high
    if not np.isfinite([low, high]).all():
        return how_much(ratio)
    if _is_fall(low) and _is_fall(high):
        return f"{how_much(ratio)} {_interval(change, _fall(high), _fall(low))}"
    return f"{times(ratio)} times as much {_interval(change, times(low), times(high))}"


def _amount(value: float, unit: str, sign: str = "") -> str:
    return f"{figure(value, sign=sign)} {unit}".rstrip()


def _step(before: float, after: float, unit: str, sign: str = "") -> str:
    return f"{figure(before, sign=sign)} → {_amount(after, unit, sign)}"


def _size(finding: Finding, change: Change, unit: str) -> str:
    totals = f"total importance {_step(finding.before, finding.after, unit)}"
    if not finding.after:
        return f"Every SHAP value is zero, so no feature moves the model: {totals}."
    if not finding.before:
        return f"Every SHAP value was zero, and now they are not: {totals}."
    moved = "grew" if finding.factor > 1 else "shrank"
    much = _as_much(finding, change)
    if 1 / 1.1 < finding.factor / finding.change < 1.1:
        return f"Most features {moved} together. In all they matter {much}: {totals}."
    return (
        f"Most features {moved} together, and matter {how_much(finding.factor)}. All of them "
        f"together matter {much}: {totals}."
    )


def _feature(finding: Finding, change: Change, name: str, unit: str) -> str:
    step = f"importance {_step(finding.before, finding.after, unit)}"
    if not finding.after:
        return f"{name} no longer matters at all: {step}."
    if not finding.before:
        return f"{name} did not matter at all, and now does: {step}."
    others = f", against {how_much(finding.factor)} for most features" * (finding.factor != 1)
    text = f"{name} matters {_as_much(finding, change)}{others}: {step}."
    if finding.turned:
        before, after = (float(x.signed_mean[finding.feature]) for x in (change.a, change.b))
        text += f" It {_turn(before, after, unit)}."
    return text


def _turn(before: float, after: float, unit: str) -> str:
    way = "up" if after > before else "down"
    # A mean near zero has no direction to reverse.
    reverses = before * after < 0 and min(abs(before), abs(after)) > abs(after - before) / 5
    how = f"now pushes predictions {way} on average, not {'down' if way == 'up' else 'up'}"
    how = how if reverses else f"moves predictions {way} compared with before"
    return f"{how}: its mean SHAP value went {_step(before, after, unit, '+')}"


def largest_steps(change: Change) -> list[int]:
    """The features that moved most in themselves. A share can move because only the others did."""
    steps = np.abs(change.b.importance - change.a.importance)
    return [int(j) for j in np.argsort(-steps, kind="stable")[:3] if steps[j] >= steps.max() / 4]


def _shares(change: Change, features: Sequence[str], unit: str) -> str:
    before, after, largest = change.a.importance, change.b.importance, largest_steps(change)
    moves = some(f"`{features[j]}` {_step(before[j], after[j], unit)}" for j in largest)
    interval = _interval(change, *_bounds(change))
    return (
        f"{change.shift:.1%} of the importance moved between features {interval}. "
        f"The largest steps, though not each is certain: {moves}."
    )
