"""How far the mean prediction moved."""

from math import isnan

from .._analysis import MeanPrediction, PredictionChange, Quantity
from .._base import figure
from .parts import FeatureName, Number, Phrase, Sentence, list_of, say


def amount(value: float, quantity: Quantity, unit: str = "", digits: int = 3) -> Number:
    """A prediction or an outcome. `unit` is that of the SHAP values."""
    if quantity == "probability":
        return Number(f"{figure(100 * value, digits)}%")
    return Number(figure(value, digits), unit if quantity == "score" else "")


def two_amounts(
    first: float, second: float, quantity: Quantity, unit: str = ""
) -> tuple[Number, Number]:
    """The same for two, with the digits that show their gap, and the unit after the second."""
    gap, largest = abs(second - first), max(abs(first), abs(second))
    digits = next((count for count in range(3, 12) if gap * 10 ** (count - 1) >= largest), 3)
    return amount(first, quantity, "", digits), amount(second, quantity, unit, digits)


def difference(value: float, quantity: Quantity, unit: str = "", sign: str = "") -> Number:
    """A change of the prediction. That of a probability is in percentage points."""
    if quantity == "probability":
        return Number(figure(100 * value, 2, sign=sign), "points")
    return Number(figure(value, sign=sign), unit if quantity == "score" else "")


def moved(mean: MeanPrediction, change: float, unit: str) -> Sentence:
    """What the average prediction did: from where to where if that is known, else by how much."""
    way = "rose" if change > 0 else "fell"
    if isnan(mean.before + mean.after):
        return say("{} by {}", way, difference(abs(change), mean.quantity, unit))
    return say("{} from {} to {}", way, *two_amounts(*mean, unit))


def prediction_text(finding: PredictionChange, unit: str) -> Sentence:
    """The move, and its largest steps."""
    mean = finding.mean
    first = say("The average prediction {}", moved(mean, finding.change, unit))
    if isnan(mean.before + mean.after):
        first = say(
            "Through these features, the average prediction {}", moved(mean, finding.change, unit)
        )
    if not finding.by_feature:
        return say(
            "{}. The model or its base value changed, so this cannot be split by feature.", first
        )
    sizes: list[tuple[Phrase, float]] = [(FeatureName(x), y) for x, y in finding.steps.items()]
    if finding.spread:
        sizes.append(("the spread of the scores", finding.spread))
    sizes.sort(key=lambda each: -abs(each[1]))
    steps = [say("{} {}", name, difference(size, mean.quantity, sign="+")) for name, size in sizes]
    which = "step" if len(steps) == 1 else "steps"
    return say("{}. Largest {}: {}.", first, which, list_of(steps))
