"""The largest changes and their causes, in words that a risk manager knows."""

from collections.abc import Sequence

import numpy as np

from .._analysis.analysis import Pair
from .._analysis.binned import BinnedAnalysis
from .._analysis.sources import OTHERS
from .._base.errors import counted, option, some
from .._base.text import figure
from .._stats.split import LEAST_PART, Estimate, Split
from .movement import movement, part
from .overview import assumption

# A part is worth telling from this fraction of the feature's importance, if it is beyond chance
# among all that were tested; and from the larger one if it is so taken by itself.
_SMALL, _LARGE = 0.05, 0.15
_LARGE_RATIO = 1.25
# A part that is so many times the whole change reads as a mistake unless the rest is told too.
_OVERSHOOT = 1.1
_MOST_PAIRS = 4


def alarming(binned: BinnedAnalysis, pair: Pair, pairs: int) -> list[int]:
    """The features that reversed or whose inputs look broken, which importance need not show."""
    turned = (
        binned.split(pair).reversed(binned.alpha / (pairs * len(binned.features))) & binned.signed
    )
    return [j for j in range(len(turned)) if turned[j] or movement(binned, pair, j).alarming]


def notable(binned: BinnedAnalysis, pair: Pair, pairs: int) -> list[int]:
    """The features to tell of in one of so many pairs: alarming ones, then the largest changes."""
    split = binned.split(pair)
    parts, scale = (split.change, split.mix, split.effect), np.maximum(split.before, split.after)
    among_all = binned.alpha / (pairs * len(binned.features))
    tests = [
        x.significant(alpha) & (np.abs(x.value) >= least * scale)
        for x in parts
        for alpha, least in ((among_all, _SMALL), (binned.alpha, _LARGE))
    ]
    moved, urgent = np.any(tests, axis=0), alarming(binned, pair, pairs)
    order = np.argsort(-np.max([np.abs(x.value) for x in parts], axis=0), kind="stable")
    found = [int(j) for j in order if moved[j] or j in urgent or _apart(binned, pair, j)]
    return sorted(found, key=lambda j: j not in urgent)


def reasons(binned: BinnedAnalysis, pair: Pair, feature: int) -> str:
    """Why one feature's importance changed, in a few sentences."""
    split, clauses = binned.split(pair), movement(binned, pair, feature).clauses
    sentences = [_cause(binned, pair, feature)]
    if clauses:
        text = "; ".join(clauses)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    if split.identified[feature] and split.shared[feature] < 0.9:
        sentences.append(_unshared(split, feature))
    if binned.mixer is not None:
        sentences.append(_sources(binned, pair, feature))
    return " ".join(filter(None, sentences))


def told(binned: BinnedAnalysis, pair: Pair, feature: int) -> str:
    """One feature's change, and the reasons for it."""
    return f"{_step(binned, pair, feature)} {reasons(binned, pair, feature)}"


def story(binned: BinnedAnalysis, pairs: Sequence[Pair], most: int = 3) -> list[str]:
    """The `most` largest changes of each of the pairs that changed most."""
    record, names = binned.analysis.record, binned.analysis.names
    found = {pair: notable(binned, pair, len(pairs)) for pair in pairs}
    ranked = sorted(pairs, key=lambda pair: -_moved(binned, pair, found[pair]))
    lines = [
        f"Diagnosis of {counted(int(record.moments.rows.sum()), 'row')}: "
        f"{counted(len(binned.features), 'feature')} against {names[pairs[0][0]]}"
    ]
    for pair in sorted(ranked[:_MOST_PAIRS]):
        lines.append(f"{names[pair[0]]} → {names[pair[1]]}")
        for j in found[pair][:most]:
            lines.append(f"  {told(binned, pair, j)}")
        if rest := found[pair][most:]:
            lines.append(f"  Also changed: {some((f'`{binned.features[j]}`' for j in rest), 6)}.")
        if not found[pair]:
            lines.append(f"  {_nothing(binned, pair)}")
        lines += _doubtful(binned, pair, found[pair])
    if rest_of_pairs := ranked[_MOST_PAIRS:]:
        changed = [names[b] for a, b in rest_of_pairs if found[a, b]]
        untested = sum(_untested(binned.split(pair)) for pair in rest_of_pairs)
        lines.append(
            f"And {counted(len(rest_of_pairs), 'more regime')}"
            f", with changes that stand out in {some(changed, 6) or 'none'}"
            f"{f'; {untested:,} could not be tested' * bool(untested)}."
        )
    causes = (binned.causes(pair)[j] for pair in pairs for j in found[pair])
    if binned.mixer is None and {"effect", "both"} & set(causes):
        lines.append(
            "The same values count differently under another model, or when inputs that they "
            f"interact with have moved. Pass {option('model')} to see which inputs."
        )
    dropped = [f"Dropped {counted(record.dropped, 'row')}."] * bool(record.dropped)
    level = f"Intervals are {100 * binned.confidence:.10g}%, each on its own."
    return [*lines, f"{level} {assumption(record)}", *dropped]


def _moved(binned: BinnedAnalysis, pair: Pair, features: Sequence[int]) -> float:
    split = binned.split(pair)
    # A reversal moves predictions by both importances, although it changes neither.
    turned = split.reversed(binned.alpha) * (split.before + split.after)
    return float((np.abs(split.mix.value) + np.abs(split.effect.value) + turned)[features].sum())


def _untested(split: Split) -> bool:
    return bool(np.isnan(split.change.variance.value).all())


def _apart(binned: BinnedAnalysis, pair: Pair, feature: int) -> bool:
    """Whether the regimes share no range of an input, and not just for want of rows."""
    split = binned.split(pair)
    return not split.identified[feature] and bool(movement(binned, pair, feature).clauses)


def _doubtful(binned: BinnedAnalysis, pair: Pair, found: Sequence[int]) -> list[str]:
    """Large steps that the rows cannot tell from chance, which must not pass for none."""
    split = binned.split(pair)
    low, high = np.sort([split.before, split.after], axis=0)
    large = (high > _LARGE_RATIO * low) & (high - low >= _SMALL * high.max())
    order = np.argsort(low - high, kind="stable")
    steps = [
        f"`{binned.features[j]}` {figure(split.before[j])} → {figure(split.after[j])}"
        for j in order.tolist()
        if large[j] and j not in found
    ]
    return [f"  Large, but too uncertain to tell: {some(steps, 3)}."] * bool(steps)


def _nothing(binned: BinnedAnalysis, pair: Pair) -> str:
    split = binned.split(pair)
    if _untested(split):
        return (
            "Could not be tested: a regime has fewer than three independent rows, times or "
            "clusters."
        )
    if not (split.before + split.after).any():
        return "Could not be tested: every SHAP value is zero in both regimes."
    reach = split.change.reach(binned.alpha)
    j = int(np.argmax(np.abs(split.change.value) + reach))
    return (
        "No change stands out from chance, which does not show that there is none: "
        f"`{binned.features[j]}`, at {figure(split.before[j])}, may have moved by "
        f"{_amount(split.change, j, binned.alpha)}."
    )


def _step(binned: BinnedAnalysis, pair: Pair, feature: int) -> str:
    split = binned.split(pair)
    before, after = split.before[feature], split.after[feature]
    step = f"{figure(before)} → {figure(after)}"
    if binned.causes(pair)[feature] == "reversed" or figure(before) == figure(after):
        return f"`{binned.features[feature]}`: {step}."
    if split.change.significant(binned.alpha)[feature]:
        return (
            f"`{binned.features[feature]}` matters {'more' if after > before else 'less'}: {step}."
        )
    return f"`{binned.features[feature]}`: {step}, which may be chance."


def _amount(estimate: Estimate, at: int | tuple[int, int], alpha: float) -> str:
    """A part and its interval, all to the decimal place that the larger of the two needs."""
    value, reach = estimate.value[at], estimate.reach(alpha)[at]
    scale = np.fmax(abs(value), reach)
    if not scale > 0:
        return "0"
    decimals = max(2 - int(np.floor(np.log10(scale))), 0)
    form = f"+z,.{decimals}f" if decimals < 8 else "+.2e"
    middle, low, high = (format(x, form) for x in (value, value - reach, value + reach))
    return middle if np.isnan(reach) or low == high else f"{middle} ({low} to {high})"


def _cause(binned: BinnedAnalysis, pair: Pair, feature: int) -> str:
    split, cause = binned.split(pair), binned.causes(pair)[feature]
    mix, effect = (_amount(each, feature, binned.alpha) for each in (split.mix, split.effect))
    if _untested(split):
        return "The cause could not be tested: there are too few independent rows."
    if not split.identified[feature]:
        return (
            "The cause is not identified: the regimes share too little of its range to compare "
            "what the same values count for."
        )
    parts = f"its own values account for {mix}, and what they count for {effect}"
    if cause == "reversed":
        return "Its effect reversed: the values that raised predictions now lower them."
    if cause == "both":
        return f"There are two causes: {parts}."
    if cause == "unclear":
        return f"The cause is unclear: {parts}."
    if cause == "inputs":
        named, text = split.mix, f"Its own values moved, which accounts for {mix}."
        rest = f"what they count for adds {effect}"
    else:
        way = "more" if split.effect.value[feature] > 0 else "less"
        named = split.effect
        text = f"The same values now count for {way}, which accounts for {effect}."
        rest = f"its own values add {mix}"
    if abs(named.value[feature]) > _OVERSHOOT * abs(split.change.value[feature]):
        text += f" The change is smaller, since {rest}."
    return text


def _unshared(split: Split, feature: int) -> str:
    """Both parts are given, since either may be larger than the change that they add up to."""
    change, beyond = split.change.value[feature], split.beyond[feature]
    whole, there, elsewhere = (figure(x, sign="+") for x in (change, beyond, change - beyond))
    return (
        f"Up to {part(1 - split.shared[feature])} of a regime's rows have values that the other "
        f"lacks. The change of {whole} is {there} from such rows, which is put down to its own "
        f"values, and {elsewhere} from the other rows."
    )


def _sources(binned: BinnedAnalysis, pair: Pair, feature: int) -> str:
    """The inputs that clearly contribute, unless that only repeats the cause."""
    names, found = binned.sources(pair)
    sizes = np.abs(found.value[:, feature])
    if np.isnan(sizes).any():
        return (
            "The change lies in rows too rare for the model's sample, so its source is not known."
        )
    clear = found.significant(binned.alpha)[:, feature] & (sizes >= LEAST_PART * sizes.sum())
    leaders = [int(at) for at in np.argsort(-sizes, kind="stable") if clear[at]][:3]
    only_own = [names[at] for at in leaders] == [binned.features[feature]]
    if not leaders or (only_own and binned.causes(pair)[feature] == "inputs"):
        return ""
    named = (
        f"{'the other inputs' if names[at] == OTHERS else f'`{names[at]}`'} "
        f"{_amount(found, (at, feature), binned.alpha)}"
        for at in leaders
    )
    each = found.value[:, feature]
    offset = ", which the rest partly offset" * bool(
        abs(each[leaders].sum()) > _OVERSHOOT * abs(each.sum())
    )
    return f"By the model, the change comes from the movement of {some(named)}{offset}."
