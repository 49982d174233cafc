"""A whole summary in a few lines."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .._analysis import (
    Finding,
    HarderCases,
    LossFell,
    OutcomesPending,
    Review,
    TooFewOutcomes,
    UncertainLoss,
    least_sensitive,
)
from .._base import counted
from .accuracy import NOT_EXAMINED
from .caveats import assumption, caveats_of
from .findings import describe, title

_MOST_LINES = 6
_MOVES_OF_LOSS = {
    UncertainLoss: "The model's error rose, though chance cannot be ruled out.",
    HarderCases: "The cases got harder.",
    LossFell: "The model's error fell.",
}


def headline(review: Review) -> str:
    """The answer in a sentence or two."""
    if not review.comparisons:
        return "There is only one regime, so there is nothing to compare."
    tally = Counter[str](each.outcome for each in review.comparisons)
    total = len(review.comparisons)

    def where(outcome: str, every: str) -> str:
        part = every if tally[outcome] == total else f"{tally[outcome]:,} of"
        return f" in {part} {total:,} comparisons" if total > 1 else ""

    notes = [each.on_accuracy for each in review.comparisons if each.on_accuracy]
    answers = _answers([each.finding for each in review.largest_first])
    is_said = any(each.finding.kind in ("loss", "input") for each in review.largest_first)
    first = "" if is_said else _on_accuracy(notes)
    if tally["untested"] == total:
        return f"{first}Whether anything{' else' if first else ''} changed could not be tested."
    rest = f" {tally['untested']:,} could not be tested." if tally["untested"] else ""
    if pending := sum(isinstance(each, OutcomesPending | TooFewOutcomes) for each in notes):
        part = f" in {pending:,} of {total:,} comparisons" if pending < total else ""
        rest += f" Accuracy could not be compared{part}."
    if not answers:
        other = "other " if first else ""
        return f"{first}No {other}change was found{where('nothing', 'any of')}.{rest}"
    if len(answers) == 1 and review.largest_first[0].finding.kind != "input":
        return f"{first}{answers[0]}{where('found', 'all')}.{rest}"
    return f"{first}{'. '.join(answers)}.{rest}"


def _on_accuracy(notes: Sequence[Finding]) -> str:
    """A move of the loss that is no finding must still keep the headline from being calm."""
    sorts = {type(each) for each in notes}
    return next((f"{words} " for sort, words in _MOVES_OF_LOSS.items() if sort in sorts), "")


def _answers(findings: Sequence[Finding]) -> list[str]:
    """A clause for each question that has a finding. A broken input stands for what follows it."""
    kinds, answers = {each.kind for each in findings}, []
    if broken := {each.feature for each in findings if each.kind == "input"}:
        subject = "An input looks" if len(broken) == 1 else f"{len(broken):,} inputs look"
        answers.append(f"{subject} broken")
    if "loss" in kinds:
        answers.append("The model got worse")
    elif "signal" in kinds:
        answers.append("A feature works less well than it did")
    if "prediction" in kinds and not broken:
        answers.append("The predictions moved")
    if kinds - {"loss", "signal", "prediction"} and not broken:
        answers.append("What drives the model changed")
    return answers


def printout(review: Review) -> list[str]:
    """The printout of a summary: what drives the model, and what changed."""
    lines = _drivers(review)
    if review.comparisons:
        lines += [headline(review), *_largest_findings(review)]
        if review.consecutive:
            lines.append("Each regime was compared with the next, and the first with the last.")
        tolerance = review.thresholds.tolerance
        verdicts = Counter(each.change.verdict_on_shares(tolerance) for each in review.comparisons)
        tally = (f"{verdicts[x]:,} {x}" for x in ("changed", "unchanged", "inconclusive"))
        lines.append(f"Verdicts on shares alone: {', '.join(tally)}.")
    return [*lines, assumption(review.analysis), *map(str, caveats_of(review.analysis))]


def _drivers(review: Review) -> list[str]:
    features, names = review.analysis.features, review.analysis.names
    lines = [
        f"Summary of {counted(review.analysis.rows, 'row')}: "
        f"{counted(len(features), 'feature')} in {counted(len(names), 'regime')}"
    ]
    for name, profile in zip(names[:_MOST_LINES], review.analysis.profiles, strict=False):
        leaders = [j for j in np.argsort(profile.ranks, kind="stable")[:3] if profile.share[j] > 0]
        shares = ", ".join(f"{features[j]} {profile.share[j]:.0%}" for j in leaders)
        lines.append(f"  {name} ({counted(profile.rows, 'row')}): {shares or 'all zero'}")
    if len(names) > _MOST_LINES:
        lines.append(f"  and {len(names) - _MOST_LINES:,} more")
    return lines


def _largest_findings(review: Review) -> list[str]:
    """The largest in the order of their pairs, and a speaker for the pairs that have none."""
    found = review.largest_first
    shown = {id(each.finding) for each in found[:_MOST_LINES]}
    lines = [
        f"  {title(each)}: {describe(finding, review.unit)}"
        for each in review.comparisons
        for finding in each.findings
        if id(finding) in shown
    ]
    if len(found) > _MOST_LINES:
        lines.append(f"  and {counted(len(found) - _MOST_LINES, 'more finding')}")
    for each in review.accuracy_notes:
        lines.append(f"  {title(each.comparison)}: {describe(each.finding, review.unit)}")
    for outcome in ["untested"] if found else ["untested", "nothing"]:
        if quiet := review.with_outcome(outcome):
            speaker = least_sensitive(quiet)
            lines.append(f"  {title(speaker)}: {describe(speaker.findings[0], review.unit)}")
    if not (found or review.analysis.record.has_outcomes):
        lines.append(NOT_EXAMINED)
    return lines
