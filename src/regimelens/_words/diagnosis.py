"""The largest changes and their causes, in words that a risk manager knows."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._analysis import (
    Amount,
    BinnedAnalysis,
    Causes,
    Obstacle,
    Pair,
    Traced,
    causes_of,
    moved,
    notable,
    uncertain_steps,
    was_tested,
    why_nothing,
)
from .._base import counted, figure, level, option, some, whole_percent, with_ends
from .caveats import assumption
from .faults import effect_text, fault_text
from .findings import OBSTACLES, from_to, steps
from .movement import moves_text
from .parts import FeatureName, Phrase, Sentence, feature_list, joined, list_of, say

_MOST_PAIRS, _MOST_FEATURES = 4, 3


def reasons(causes: Causes) -> Sentence:
    """Why one feature's importance changed, in a few sentences."""
    traced = "" if causes.traced is None else _traced(causes.traced)
    if causes.fault:
        fault = fault_text(causes.step.feature, causes.fault)
        return joined([fault, moves_text(causes.moves), traced])
    return joined([_cause(causes), moves_text(causes.moves), _unshared(causes), traced])


def change_and_reasons(causes: Causes) -> Sentence:
    """One feature's change, and the reasons for it. A broken input comes before its effect."""
    if causes.fault:
        effect = effect_text(causes.push, (causes.step.before, causes.step.after))
        return joined([reasons(causes), effect])
    return joined([_step(causes), reasons(causes)])


def story(binned: BinnedAnalysis, pairs: Sequence[Pair]) -> list[str]:
    """The printout of a diagnosis: the largest changes of the pairs that changed most."""
    analysis = binned.analysis
    found = {pair: notable(binned, pair, len(pairs)) for pair in pairs}
    ranked = sorted(pairs, key=lambda pair: -moved(binned, pair, found[pair]))
    lines = [
        f"Diagnosis of {counted(analysis.rows, 'row')}: "
        f"{counted(len(binned.features), 'feature')} against {analysis.names[pairs[0][0]]}",
        _broken_inputs(binned, found),
        "Which features matter differently, and why?",
    ]
    for a, b in sorted(ranked[:_MOST_PAIRS]):
        lines.append(f"{analysis.names[a]} → {analysis.names[b]}")
        lines += (f"  {phrase}" for phrase in _of_pair(binned, (a, b), found[a, b]))
    if len(ranked) > _MOST_PAIRS:
        lines.append(_other_pairs(binned, {pair: found[pair] for pair in ranked[_MOST_PAIRS:]}))
    causes = (binned.causes(pair)[j] for pair in pairs for j in found[pair])
    if binned.mixer is None and {"effect", "both"} & set(causes):
        lines.append(
            "The same values count differently under another model, or when inputs that they "
            f"interact with have moved. Pass {option('model')} to see which inputs."
        )
    lines.append(f"Each test is at {level(binned.confidence)}. {assumption(analysis)}")
    if dropped := analysis.record.dropped:
        lines.append(f"Dropped {counted(dropped, 'row')}.")
    return lines


def _broken_inputs(binned: BinnedAnalysis, found: Mapping[Pair, Sequence[int]]) -> str:
    """The first question. Each broken input is among the notable features of its pair."""
    causes = (causes_of(binned, pair, j, trace=False) for pair, own in found.items() for j in own)
    broken = dict.fromkeys(each.step.feature for each in causes if each.fault)
    reply = say("It looks so: {}.", feature_list(broken, 6)) if broken else "None looks broken."
    return f"Is an input broken? {reply}"


def _of_pair(binned: BinnedAnalysis, pair: Pair, found: Sequence[int]) -> list[Phrase]:
    told, others = found[:_MOST_FEATURES], found[_MOST_FEATURES:]
    phrases: list[Phrase] = [change_and_reasons(causes_of(binned, pair, j)) for j in told]
    if others:
        phrases.append(
            say("Also changed: {}.", feature_list((binned.features[j] for j in others), 6))
        )
    if not found:
        phrases.append(_nothing(binned, pair))
    if uncertain := uncertain_steps(binned, pair, found):
        phrases.append(say("Large, but too uncertain to tell: {}.", steps(uncertain, most=3)))
    return phrases


def _other_pairs(binned: BinnedAnalysis, found: Mapping[Pair, Sequence[int]]) -> str:
    changed = [binned.analysis.names[b] for (_, b), features in found.items() if features]
    text = (
        f"And {counted(len(found), 'more regime')}, with changes that stand out in "
        f"{some(changed, 6) or 'none'}"
    )
    if untested := sum(not was_tested(binned.split(pair)) for pair in found):
        text += f"; {untested:,} could not be tested"
    return f"{text}."


def _nothing(binned: BinnedAnalysis, pair: Pair) -> Sentence:
    if isinstance(fact := why_nothing(binned, pair), Obstacle):
        return say("Could not be tested: {}.", OBSTACLES[fact])
    return say(
        "No change stands out from chance, which does not show that there is none: {}, at {}, may "
        "have moved by {}.",
        *(FeatureName(fact.step.feature), figure(fact.step.before), _amount(fact.change)),
    )


def _step(causes: Causes) -> Sentence:
    feature, before, after = causes.step
    name, step = FeatureName(feature), from_to(before, after)
    if causes.cause == "reversed" or figure(before) == figure(after):
        return say("{}: {}.", name, step)
    if causes.significant:
        return say("{} matters {}: {}.", name, "more" if after > before else "less", step)
    return say("{}: {}, which may be chance.", name, step)


def _amount(amount: Amount) -> str:
    middle, low, high = with_ends(*amount)
    return middle if np.isnan(amount.reach) or low == high else f"{middle} ({low} to {high})"


def _cause(causes: Causes) -> str:
    if not causes.tested:
        return "The cause could not be tested: there are too few independent rows."
    if not causes.identified:
        return "Its values lie so far from what they were that their effect cannot be compared."
    if causes.cause == "reversed":
        return "Its effect reversed: the values that raised predictions now lower them."
    mix, effect, change = causes.mix.value, causes.effect.value, causes.change
    counts = f"the same values now count for {'more' if effect > 0 else 'less'}"
    if causes.cause == "unclear":
        return "Why is unclear: it may be its own values, or what the same values count for."
    if causes.cause == "both" and mix * effect > 0:
        part = whole_percent(mix / change)
        return f"Of that, {part} is because its own values moved, and the rest because {counts}."
    if causes.cause == "both":
        own = "raised" if mix > 0 else "lowered"
        return f"Two causes pull against each other: its own values {own} it, and {counts}."
    cause = "its own values moved" if causes.cause == "inputs" else counts
    return f"That is because {cause}." if causes.significant else f"But {cause}."


def _unshared(causes: Causes) -> str:
    if causes.unshared is None:
        return ""
    return (
        f"Up to {whole_percent(causes.unshared)} of a regime's rows have values that the "
        "other lacks, and their part is put down to its own values."
    )


def _source(name: str | None) -> Phrase:
    return "the other inputs" if name is None else FeatureName(name)


def _traced(traced: Traced) -> Phrase:
    if not traced.leaders:
        return (
            "The change lies in rows too rare for the model's sample, so its source is not known."
        )
    named = (
        say("{} ({})", _source(name), figure(amount.value, sign="+"))
        for name, amount in traced.leaders
    )
    offset = ", which the rest partly offset" if traced.offset else ""
    return say("By the model, the change comes from the movement of {}{}.", list_of(named), offset)
