"""How far the mean prediction moved between two regimes, and through which features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from .._base import RegimelensError, option
from .._stats import ALPHA_PARTS, Bridge, Change, Floats
from .._sums import link_of
from . import tables
from .analysis import Analysis, Pair
from .findings import (
    DirectionChange,
    Finding,
    MeanPrediction,
    PredictionChange,
    Quantity,
    UncertainMove,
    Untested,
)
from .series import InSeries

# A finding names so many steps, of those that are at least this part of the largest.
_MOST_STEPS, _LEAST_STEP = 3, 0.25


def bridge_between(analysis: Analysis, pair: Pair) -> Bridge | None:
    """None if the sums do not give both mean predictions, not even up to the same constant."""
    record, (a, b) = analysis.record, pair
    if not record.signed or record.cut or record.partly(a) or record.partly(b):
        return None
    first, second = record.origins[a], record.origins[b]
    is_one_model = not (first.other_model(second) or first.other_background(second))
    bridge = Bridge(
        a=analysis.predicted.at(a),
        b=analysis.predicted.at(b),
        margins=(analysis.blocks[a], analysis.blocks[b]),
        link=link_of(record.about.scale),
        comparable=is_one_model and np.array_equal(record.present[a], record.present[b]),
    )
    return bridge if bridge.comparable or bridge.has_bases else None


def mean_prediction(bridge: Bridge) -> MeanPrediction:
    """The two ends of a bridge, and what they are."""
    return MeanPrediction(*bridge.ends, quantity_of(bridge.link, bridge.is_through_link))


def quantity_of(link: str, is_through_link: bool) -> Quantity:
    """What a mean is of: the prediction, or without the link's sums the score."""
    if link == "probability" or (link == "logistic" and is_through_link):
        return "probability"
    return "amount" if is_through_link else "score"


def check_predictions(analysis: Analysis) -> None:
    """Refuse values that give no prediction."""
    if "bridge" not in analysis.further_tables:
        raise RegimelensError(
            "These values do not add up to a prediction: they are only each row's top ones, or "
            "magnitudes summed over classes. Take all the values of one "
            f"{option('output', flag='--class')}."
        )


def bridge_table(analysis: Analysis, pairs: Sequence[Pair], confidence: float) -> pl.DataFrame:
    """The table of `Summary.bridge`."""
    check_predictions(analysis)
    lines: list[tuple[object, ...]] = []
    for pair in pairs:
        if (bridge := bridge_between(analysis, pair)) is None:
            lines.append((*pair, "total", None, np.nan, np.nan, np.nan))
            continue
        found = bridge.steps if bridge.by_feature else bridge.total
        *features, total = zip(found.value, *found.interval(1 - confidence), strict=True)
        if bridge.by_feature:
            *features, spread, base = features
            named = zip(analysis.features, features, analysis.present[pair[0]], strict=True)
            lines += [(*pair, "feature", name, *step) for name, step, has in named if has]
            if bridge.is_through_link:
                lines.append((*pair, "spread", None, *spread))
            if bridge.base_moved:
                lines.append((*pair, "model", None, *base))
        else:
            lines.append((*pair, "model", None, *total))
        lines.append((*pair, "total", None, *total))
    return tables.stack(tables.BRIDGE, lines)


def prediction_change(
    mean: MeanPrediction,
    total: float,
    sizes: Floats | None,
    features: Sequence[str],
    *,
    through_link: bool,
) -> PredictionChange:
    """A move by `total`, told by the largest of the features' steps if those `sizes` are known."""
    steps, spread = {}, 0.0
    if sizes is not None:
        spread = total - sizes.sum() if through_link else 0.0
        least = _LEAST_STEP * max(np.abs(sizes).max(), abs(spread))
        largest = np.argsort(-np.abs(sizes), kind="stable")[:_MOST_STEPS].tolist()
        steps = {features[j]: float(sizes[j]) for j in largest if abs(sizes[j]) >= least}
        spread = spread if abs(spread) >= least else 0.0
    return PredictionChange(
        feature=next(iter(steps)) if len(steps) == 1 else None,
        before=mean.before,
        after=mean.after,
        change=total,
        mean=mean,
        steps=steps,
        spread=spread,
        by_feature=sizes is not None,
    )


def with_prediction(
    findings: list[Finding], analysis: Analysis, pair: Pair, change: Change, place: InSeries | None
) -> list[Finding]:
    """Add a move of the mean prediction. The features that it names get no `direction` line."""
    bridge = bridge_between(analysis, pair)
    if bridge is None or not bridge.is_large:
        return findings
    total, through_link = bridge.total, bridge.is_through_link
    if place:
        usual = place.usual(place.series.of_predictions)
        total = total.no_surer_than(usual.take(np.array([int(through_link)])))
    p_value = total.p_value()[0] * change.pairs / ALPHA_PARTS["prediction"]
    mean, value = mean_prediction(bridge), float(total.value[0])
    if not p_value <= change.alpha:
        is_striking = abs(bridge.score_change) > max(bridge.a.score_std, bridge.b.score_std) > 0
        # Outside a series, a pair that could not be tested at all says so once.
        if is_striking and (place or not any(isinstance(x, Untested) for x in findings)):
            return [*findings, UncertainMove(mean=mean, change=value, between_periods=bool(place))]
        return findings
    sizes = None
    if bridge.by_feature:
        sizes = bridge.factor * np.nan_to_num(change.b.signed_mean - change.a.signed_mean)
    moved = prediction_change(mean, value, sizes, analysis.features, through_link=through_link)
    kept = [
        x for x in findings if not (isinstance(x, DirectionChange) and x.feature in moved.steps)
    ]
    (low,), (high,) = total.interval(change.alpha)
    moved = replace(
        moved,
        low=low,
        high=high,
        confidence=1 - change.alpha,
        p_value=p_value,
        moved=abs(bridge.score_change),
        covers=frozenset(["direction"] if len(kept) < len(findings) else []),
    )
    return [moved, *kept]
