"""What the look-up says of a feature's input and of its slope."""

from math import isnan

from .._analysis import Review
from .._base import input_value, whole_percent


def feature_facts(review: Review, feature: int) -> list[str]:
    """Of the baseline or the first regime, and of the last."""
    analysis, last = review.analysis, len(review.analysis.names) - 1
    ends = sorted({review.baseline or 0, last} if review.baseline != last else {0, last})
    inputs, slopes = [], []
    for regime in ends:
        name = analysis.names[regime]
        if analysis.has_inputs and (text := _input(review, regime, feature)):
            inputs.append(f"in {name}, {text}")
        own = analysis.accuracy.slopes(regime) if analysis.record.has_outcomes else None
        if own and not isnan(slope := own.fit.slope[feature]):
            slopes.append(f"{slope:z.2f} in {name}")
    facts = [f"Its input: {'; '.join(inputs)}."] if inputs else []
    if slopes:
        facts.append(f"Its slope, where 1 is right and 0 useless: {' and '.join(slopes)}.")
    return facts


def _input(review: Review, regime: int, feature: int) -> str:
    own = review.analysis.inputs.take(regime).take(feature)
    if isnan(own.missing):
        return ""
    parts = []
    if not isnan(own.mean):
        mean, least, most = (input_value(float(x)) for x in (own.mean, own.least, own.greatest))
        parts.append(f"a mean of {mean}, from {least} to {most}")
    parts.append(
        f"missing in {whole_percent(float(own.missing))}" if own.missing else "never missing"
    )
    if own.unseen > 0:
        parts.append(f"unknown to the model in {whole_percent(float(own.unseen))}")
    return ", ".join(parts)
