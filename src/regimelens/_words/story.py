"""The largest changes and their causes, in words that a risk manager knows."""

from collections.abc import Sequence

import numpy as np

from .._analysis.analysis import Pair
from .._analysis.sources import OTHERS
from .._analysis.study import Study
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


def alarming(study: Study, pair: Pair, pairs: int) -> list[int]:
    """The features that reversed or whose inputs look broken, which importance need not show."""
    turned = study.split(pair).reversed(study.alpha / (pairs * len(study.features))) & study.signed
    return [j for j in range(len(turned)) if turned[j] or movement(study, pair, j).alarming]


def notable(study: Study, pair: Pair, pairs: int) -> list[int]:
    """The features to tell of in one of so many pairs: alarming ones, then the largest changes."""
    split = study.split(pair)
    parts, scale = (split.change, split.mix, split.effect), np.maximum(split.before, split.after)
    among_all = study.alpha / (pairs * len(study.features))
    tests = [
        x.significant(alpha) & (np.abs(x.value) >= least * scale)
        for x in parts
        for alpha, least in ((among_all, _SMALL), (study.alpha, _LARGE))
    ]
    moved, urgent = np.any(tests, axis=0), alarming(study, pair, pairs)
    order = np.argsort(-np.max([np.abs(x.value) for x in parts], axis=0), kind="stable")
    found = [int(j) for j in order if moved[j] or j in urgent or _apart(study, pair, j)]
    return sorted(found, key=lambda j: j not in urgent)


def reasons(study: Study, pair: Pair, feature: int) -> str:
    """Why one feature's importance changed, in a few sentences."""
    split, clauses = study.split(pair), movement(study, pair, feature).clauses
    sentences = [_cause(study, pair, feature)]
    if clauses:
        text = "; ".join(clauses)
        sentences.append(f"{text[0].upper()}{text[1:]}.")
    if split.identified[feature] and split.shared[feature] < 0.9:
        sentences.append(_unshared(split, feature))
    if study.mixer is not None:
        sentences.append(_sources(study, pair, feature))
    return " ".join(filter(None, sentences))


def told(study: Study, pair: Pair, feature: int) -> str:
    """One feature's change, and the reasons for it."""
    return f"{_step(study, pair, feature)} {reasons(study, pair, feature)}"


def story(study: Study, pairs: Sequence[Pair], most: int = 3) -> list[str]:
    """The `most` largest changes of each of the pairs that changed most."""
    record, names = study.analysis.record, study.analysis.names
    found = {pair: notable(study, pair, len(pairs)) for pair in pairs}
    ranked = sorted(pairs, key=lambda pair: -_moved(study, pair, found[pair]))
    lines = [
        f"Diagnosis of {counted(int(record.moments.rows.sum()), 'row')}: "
        f"{counted(len(study.features), 'feature')} against {names[pairs[0][0]]}"
    ]
    for pair in sorted(ranked[:_MOST_PAIRS]):
        lines.append(f"{names[pair[0]]} → {names[pair[1]]}")
        for j in found[pair][:most]:
            lines.append(f"  {told(study, pair, j)}")
        if rest := found[pair][most:]:
            lines.append(f"  Also changed: {some((f'`{study.features[j]}`' for j in rest), 6)}.")
        if not found[pair]:
            lines.append(f"  {_nothing(study, pair)}")
        lines += _doubtful(study, pair, found[pair])
    if rest_of_pairs := ranked[_MOST_PAIRS:]:
        changed = [names[b] for a, b in rest_of_pairs if found[a, b]]
        untested = sum(_untested(study.split(pair)) for pair in rest_of_pairs)
        lines.append(
            f"And {counted(len(rest_of_pairs), 'more regime')}"
            f", with changes that stand out in {some(changed, 6) or 'none'}"
            f"{f'; {untested:,} could not be tested' * bool(untested)}."
        )
    causes = (study.causes(pair)[j] for pair in pairs for j in found[pair])
    if study.mixer is None and {"effect", "both"} & set(causes):
        lines.append(
            "The same values count differently under another model, or when inputs that they "
            f"interact with have moved. Pass {option('model')} to see which inputs."
        )
    dropped = [f"Dropped {counted(record.dropped, 'row')}."] * bool(record.dropped)
    level = f"Intervals are {100 * study.confidence:.10g}%, each on its own."
    return [*lines, f"{level} {assumption(record)}", *dropped]


def _moved(study: Study, pair: Pair, features: Sequence[int]) -> float:
    split = study.split(pair)
    # A reversal moves predictions by both importances, although it changes neither.
    turned = split.reversed(study.alpha) * (split.before + split.after)
    return float((np.abs(split.mix.value) + np.abs(split.effect.value) + turned)[features].sum())


def _untested(split: Split) -> bool:
    return bool(np.isnan(split.change.variance.value).all())


def _apart(study: Study, pair: Pair, feature: int) -> bool:
    """Whether the regimes share no range of an input, and not just for want of rows."""
    split = study.split(pair)
    return not split.identified[feature] and bool(movement(study, pair, feature).clauses)


def _doubtful(study: Study, pair: Pair, found: Sequence[int]) -> list[str]:
    """Large steps that the rows cannot tell from chance, which must not pass for none."""
    split = study.split(pair)
    low, high = np.sort([split.before, split.after], axis=0)
    large = (high > _LARGE_RATIO * low) & (high - low >= _SMALL * high.max())
    order = np.argsort(low - high, kind="stable")
    steps = [
        f"`{study.features[j]}` {figure(split.before[j])} → {figure(split.after[j])}"
        for j in order.tolist()
        if large[j] and j not in found
    ]
    return [f"  Large, but too uncertain to tell: {some(steps, 3)}."] * bool(steps)


def _nothing(study: Study, pair: Pair) -> str:
    split = study.split(pair)
    if _untested(split):
        return (
            "Could not be tested: a regime has fewer than three independent rows, times or "
            "clusters."
        )
    if not (split.before + split.after).any():
        return "Could not be tested: every SHAP value is zero in both regimes."
    reach = split.change.reach(study.alpha)
    j = int(np.argmax(np.abs(split.change.value) + reach))
    return (
        "No change stands out from chance, which does not show that there is none: "
        f"`{study.features[j]}`, at {figure(split.before[j])}, may have moved by "
        f"{_amount(split.change, j, study.alpha)}."
    )


def _step(study: Study, pair: Pair, feature: int) -> str:
    split = study.split(pair)
    before, after = split.before[feature], split.after[feature]
    step = f"{figure(before)} → {figure(after)}"
    if study.causes(pair)[feature] == "reversed" or figure(before) == figure(after):
        return f"`{study.features[feature]}`: {step}."
    if split.change.significant(study.alpha)[feature]:
        return (
            f"`{study.features[feature]}` matters {'more' if after > before else 'less'}: {step}."
        )
    return f"`{study.features[feature]}`: {step}, which may be chance."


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


def _cause(study: Study, pair: Pair, feature: int) -> str:
    split, cause = study.split(pair), study.causes(pair)[feature]
    mix, effect = (_amount(each, feature, study.alpha) for each in (split.mix, split.effect))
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


def _sources(study: Study, pair: Pair, feature: int) -> str:
    """The inputs that clearly contribute, unless that only repeats the cause."""
    names, found = study.sources(pair)
    sizes = np.abs(found.value[:, feature])
    if np.isnan(sizes).any():
        return (
            "The change lies in rows too rare for the model's sample, so its source is not known."
        )
    clear = found.significant(study.alpha)[:, feature] & (sizes >= LEAST_PART * sizes.sum())
    leaders = [int(at) for at in np.argsort(-sizes, kind="stable") if clear[at]][:3]
    only_own = [names[at] for at in leaders] == [study.features[feature]]
    if not leaders or (only_own and study.causes(pair)[feature] == "inputs"):
        return ""
    named = (
        f"{'the other inputs' if names[at] == OTHERS else f'`{names[at]}`'} "
        f"{_amount(found, (at, feature), study.alpha)}"
        for at in leaders
    )
    each = found.value[:, feature]
    offset = ", which the rest partly offset" * bool(
        abs(each[leaders].sum()) > _OVERSHOOT * abs(each.sum())
    )
    return f"By the model, the change comes from the movement of {some(named)}{offset}."
