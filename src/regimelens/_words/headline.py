"""All the comparisons of a summary in a sentence or two."""

from collections.abc import Sequence

from .._analysis import (
    Finding,
    Found,
    HarderCases,
    LossFell,
    NothingFound,
    OutcomesPending,
    Review,
    TooFewOutcomes,
    UncertainLoss,
    UncertainMove,
    UncertainSize,
    UncertainStep,
    least_sensitive,
)
from .._base import counted, times
from .segments import condition

_MOVES_OF_LOSS = {
    UncertainLoss: "The model's error rose, though chance cannot be ruled out.",
    HarderCases: "The cases got harder.",
    LossFell: "The model's error fell.",
}


def headline(review: Review) -> str:
    """The answer in a sentence or two."""
    comparisons = review.comparisons
    if not comparisons:
        return "There is only one regime, so there is nothing to compare."
    doubts = _on_accuracy(review)
    if len(review.with_outcome("untested")) == len(comparisons):
        return " ".join([*doubts, _all_untested(review, bool(doubts))])
    doubts += _large_doubts(review)
    main = _found(review) or _nothing_found(review, bool(doubts))
    return " ".join([*doubts, main, *_left_out(review)])


def _all_untested(review: Review, follows_another: bool) -> str:
    if all(each.in_series for each in review.comparisons):
        return "Could not tell whether single periods changed. No change was found to last."
    return f"Could not tell whether anything{' else' if follows_another else ''} changed."


def _large_doubts(review: Review) -> list[str]:
    """Large changes that may be chance. They lead, unless something that matters was found."""
    if not all(each.finding.minor for each in review.largest_first):
        return []
    sorts = {type(line) for each in review.comparisons for line in each.findings}
    subjects = ["move of the predictions"] if UncertainMove in sorts else []
    if sorts & {UncertainStep, UncertainSize}:
        subjects.append("change in importance")
    return [f"Could not tell whether a large {each} is chance." for each in subjects]


def _found(review: Review) -> str:
    """The findings in a few words, or "" if there are none."""
    found = review.largest_first
    if not (clauses := _clauses(found)):
        return ""
    is_dated = found[0].finding.kind == "input" or any(each.finding.since for each in found)
    if len(clauses) > 1 or is_dated:
        return f"{'. '.join(clauses)}."
    return f"{clauses[0]}{_in_comparisons(review, 'found', 'all')}."


def _nothing_found(review: Review, follows_another: bool) -> str:
    where = _in_comparisons(review, "nothing", "any of")
    calm = f"No {'other ' if follows_another else ''}change of note{where}{_ruled_out(review)}."
    lines = (line for each in review.comparisons for line in each.findings)
    if review.unsure_move and not any(isinstance(line, UncertainMove) for line in lines):
        return f"{calm} The predictions may have moved."
    return calm


def _in_comparisons(review: Review, outcome: str, every: str) -> str:
    count, total = len(review.with_outcome(outcome)), len(review.comparisons)
    part = every if count == total else f"{count:,} of"
    return f" in {part} {total:,} comparisons" if total > 1 else ""


def _left_out(review: Review) -> list[str]:
    """What could not be judged, beside what could."""
    sentences, total = [], len(review.comparisons)
    if untested := len(review.with_outcome("untested")):
        sentences.append(f"{counted(untested, 'comparison')} could not be tested.")
    notes = (each.on_accuracy for each in review.comparisons)
    if pending := sum(isinstance(each, OutcomesPending | TooFewOutcomes) for each in notes):
        part = f" in {pending:,} of {total:,} comparisons" if pending < total else ""
        sentences.append(f"Accuracy could not be compared{part}.")
    return sentences


def _ruled_out(review: Review) -> str:
    line = least_sensitive(review.with_outcome("nothing")).findings[0]
    if not isinstance(line, NothingFound):
        return ""
    return f": a typical feature changing {times(line.hidden)} times would have shown"


def _on_accuracy(review: Review) -> list[str]:
    """A move of the loss that is no finding must still keep the headline from being calm."""
    if any(each.finding.kind in ("loss", "input") for each in review.largest_first):
        return []
    sorts = {type(each.on_accuracy) for each in review.comparisons}
    return [words for sort, words in _MOVES_OF_LOSS.items() if sort in sorts][:1]


def _clauses(found: Sequence[Found]) -> list[str]:
    """A clause for each question that has a finding. A broken input stands for what follows it."""
    findings, clauses = [each.finding for each in found], []
    kinds = {each.kind for each in findings}
    if broken := [each for each in findings if each.kind == "input"]:
        clauses.append(_broken(broken))
    if losses := [each for each in findings if each.kind == "loss"]:
        dated = _dated(losses)
        verb = "was" if dated and dated.is_spell else "got"
        clauses.append(f"The model {verb} worse{_when(dated)}")
    elif "signal" in kinds:
        clauses.append("A feature works less well than it did")
    explained = {x.pair for x, _ in found if any("input" in y.kinds for y in x.findings)}
    others = [finding for comparison, finding in found if comparison.pair not in explained]
    if moves := [each for each in others if each.kind == "prediction"]:
        clauses.append(f"The predictions {_movement(_dated(moves))}")
    drivers = [each for each in others if each.kind not in ("loss", "signal", "prediction", "mix")]
    if major := [each for each in drivers if not each.minor]:
        has_ended = all(each.is_spell for each in major)
        clauses.append(f"What drives the model changed{' for a time' if has_ended else ''}")
    if "mix" in kinds:
        clauses.append("The mix of segments changed")
    if clauses and len(segments := {each.segment for each in findings}) == 1:
        clauses[-1] += "".join(f" where {condition(each)}" for each in segments if each)
    return clauses or (["Only minor features changed"] if drivers else [])


def _broken(findings: Sequence[Finding]) -> str:
    """An input that is still broken matters more than those that were for a while."""
    count = len({each.feature for each in findings})
    if lasting := next((each.since for each in findings if each.has_lasted), None):
        others = f", and {count - 1:,} more at times" if count > 1 else ""
        return f"An input has looked broken since {lasting.label}{others}"
    if all(each.is_spell for each in findings):
        when = _when(findings[0]) if len(findings) == 1 else " for a time"
        return f"{'An input' if count == 1 else counted(count, 'input')} looked broken{when}"
    return "An input looks broken" if count == 1 else f"{count:,} inputs look broken"


def _dated(findings: Sequence[Finding]) -> Finding | None:
    """The one that says when: a change that has lasted, or a spell if there are only those."""
    if all(each.is_spell for each in findings):
        return findings[0]
    return next((each for each in findings if each.has_lasted), None)


def _movement(dated: Finding | None) -> str:
    if dated is None:
        return "moved"
    up, down = ("were higher", "were lower") if dated.is_spell else ("rose", "fell")
    return f"{up if dated.change > 0 else down}{_when(dated)}"


def _when(lasting: Finding | None) -> str:
    if lasting is None or (since := lasting.since) is None:
        return ""
    if since.is_drift:
        return f" gradually from {since.label} to {since.until}"
    if lasting.is_spell:
        return f" from {since.label} to {since.until}"
    return f" in {since.label}"
