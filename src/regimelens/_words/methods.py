"""What the page says of its data and its methods."""

from .._analysis import Analysis, Monitor, Review
from .._base import counted, level
from .caveats import assumption

_OF_A_DIAGNOSIS = (
    "A change is put down to a feature's own values as far as the regimes' rows differ in them, "
    "and the rest to what the same values count for. That rest may be another model, or an "
    "interaction with inputs that moved. Neither part is a cause in the world."
)
_SCALES = {
    "prediction": "The model's prediction",
    "probability": "Probability",
    "log-odds": "Log-odds",
    "log": "Logarithm of the prediction",
    "raw score": "The model's raw score",
}


def basis(review: Review) -> dict[str, str]:
    """What was compared, on how many rows, and in which terms."""
    record, names = review.whole.record, review.analysis.names
    noun = "period" if review.periods else "regime"
    regimes = counted(len(record.labels), noun)
    if review.periods and not review.monitor and review.baseline is None:
        regimes += f", {names[0]} to {names[-1]}"
    elif review.baseline is not None and not review.monitor:
        # A baseline may be several regimes pooled.
        regimes = f"the baseline and {counted(len(names) - 1, f'other {noun}')}"
    rows, scale = counted(review.whole.rows, "row"), record.about.scale
    facts = {
        "Compared": _design(review),
        "Data": f"{rows}, {counted(len(record.features), 'feature')}, {regimes}",
        "Scale": _SCALES.get(scale, scale) if scale else "Not recorded",
    }
    return facts if review.unit == scale else facts | {"Unit": review.unit or "Not stated"}


def _design(review: Review) -> str:
    designs, noun = [], "period" if review.periods else "regime"
    if review.monitor:
        designs.append(f"Each period with the reference, {_reference(review.monitor)}")
    if not review.pairs:
        return designs[0] if designs else "Nothing"
    names = review.analysis.names
    if review.baseline is not None:
        designs.append(f"Each {noun} with {names[review.baseline]}")
    elif len(names) == 2:
        designs.append(f"{names[0]} with {names[1]}")
    elif review.with_pools:
        designs.append("Each regime with the others pooled")
    elif review.consecutive:
        designs.append(f"Each {noun} with the next, and the first with the last")
    elif review.analysis.record.on_same_rows:
        designs.append("Each version with every other, on the same rows")
    else:
        designs.append(f"Each {noun} with every other")
    return ". ".join(designs)


def _reference(monitor: Monitor) -> str:
    reference = monitor.timeline.labels[: monitor.timeline.reference]
    return f"{reference[0]} to {reference[-1]}"


def terms(review: Review) -> dict[str, str]:
    """The methods, each in a line."""
    confidence, tolerance = level(review.confidence), level(review.thresholds.tolerance)
    found = {
        "Regime": "A group of rows, such as a period, a segment or a model version.",
        "SHAP value": "How far one feature moved one prediction from the model's average.",
        "Importance": "The average size of a feature's SHAP values, whether up or down.",
        "Share": "A feature's part of the importance of all features in that regime.",
        f"{confidence} interval": "The range in which the true value may lie. Such ranges hold it "
        f"{confidence} of the time. Ranges in brackets are these too.",
    }
    if monitor := review.monitor:
        found["Alarm"] = (
            "An input looks broken, the rows collapsed, or the SHAP values lie outside the way in "
            f"which the reference's periods vary, by {monitor.min_ratio:g} times or more either "
            "way. The chance of any false alarm in "
            f"{counted(monitor.horizon, 'period')} is about {level(1 - monitor.confidence)}. An "
            "alarm is open until a period is tested and is without its cause."
        )
    if not review.comparisons:
        return found
    min_ratio = review.thresholds.min_ratio
    return found | {
        "Finding": f"A change that is beyond chance at {confidence} confidence, allowing for all "
        "features and comparisons, and large enough to matter: an importance moved "
        f"{min_ratio:g} times or more either way, a feature's average push moved by half "
        f"its importance, or {tolerance} of all importance moved between features. A feature "
        "that came or went is a finding too, without a test.",
        "Nothing found": "The test showed no such change, but one may be there. Its sentence says "
        "how large a change would have had to be to be noticed.",
        "Could not be tested": "The rows allow no useful test. Anything may have happened.",
        "Shares moved": f"“Yes” if the estimate is {tolerance} or more and some share moved beyond "
        "chance, with Holm's allowance for all the tests. The interval may still reach below that. "
        f"“Under {tolerance}” if even its upper end is. If every importance doubles, no share "
        "moves.",
        "Rho": "Spearman's rank correlation: 1 if two regimes put the features in the same order, "
        "0 if their orders are unrelated. Chance alone can keep it below 1. It is no test: "
        "importance can change a great deal while the order stays.",
        "NDCG": "Like rho, but the leading features count most. It is 1 if the order is kept.",
        "p-value": "How often chance alone would move the shares this far.",
    }


def assumptions(review: Review) -> list[str]:
    """What the numbers take for granted, and what they do not say."""
    sentences = [
        _dependence(review.analysis),
        "SHAP values describe the model, not causes in the world, and not the model's accuracy.",
        "The fitted model is held fixed. Refitting it can move the ranks by more than the "
        "intervals show.",
        "A regime far from the background data has large SHAP values through its level alone. "
        "Read the average push and the spread beside the importance.",
    ]
    if review.comparisons:
        sentences.append(
            "Regimes that share times or clusters are compared on those, and others as independent "
            "samples. They are taken as chosen without looking at the SHAP values."
        )
    if monitor := review.monitor:
        cycles = ", ".join(monitor.fit.cycles.names if monitor.fit else ()) or "none"
        sentences.append(
            f"Cycles that the alarms allow for: {cycles}. Any other cycle, or variation slower "
            "than the reference, looks like change."
        )
        if monitor.fit and monitor.fit.cycles.trend is not None:
            sentences.append("The reference's trend is expected to go on.")
        if not monitor.analysis.has_inputs:
            sentences.append("The inputs were not summed, so most broken ones would not show.")
    if review.why:
        sentences.append(_OF_A_DIAGNOSIS)
    return sentences


def _dependence(analysis: Analysis) -> str:
    record = analysis.record
    if record.margins[0].in_time:
        return (
            f"{assumption(analysis)} The intervals allow for that. Trend and season within a "
            "regime count as noise, and a regime that is short beside its slowest swings gets "
            "intervals that are too narrow, which the mark of unreliability does not always "
            "catch."
        )
    if record.margins[0].basis == "rows":
        return (
            "Rows are taken as independent. If they form a time series, or come in clusters such "
            "as customers, the intervals are too narrow and changes are declared too readily."
        )
    return f"{assumption(analysis)} Different clusters are taken as independent."


def provenance(analysis: Analysis) -> dict[str, str]:
    """What the summary remembers of its input, apart from the features."""
    record = analysis.record
    facts = {"Rows used": f"{analysis.rows:,}"}
    facts["Rows dropped"] = f"{record.dropped:,}" if record.dropped else "None"
    for margin in record.row_margins if record.margins[0].basis != "rows" else ():
        role = "Time column" if margin.in_time else "Cluster column"
        facts[role] = margin.column or "Given apart from the table"
    about = record.about._asdict().items()
    facts |= {name.capitalize(): str(fact) for name, fact in about if fact is not None}
    facts["Row weights"] = "Yes: means are weighted" if record.weighted else "None"
    if not record.signed:
        facts["Classes"] = "Magnitudes are added over the classes, which leaves no sign"
    return facts
