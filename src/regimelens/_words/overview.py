"""A whole summary in a few lines."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from .._analysis import (
    FEW_REGIMES,
    Finding,
    Found,
    HarderCases,
    LossFell,
    NothingFound,
    OutcomesPending,
    Review,
    TooFewOutcomes,
    UncertainLoss,
    UncertainSize,
    UncertainStep,
    least_sensitive,
)
from .._base import counted, times
from .._stats import SHORTEST_SERIES
from .caveats import assumption, caveats_of
from .events import finding_event
from .findings import describe, title
from .questions import Answer, answers
from .segments import condition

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
    clauses = _clauses(review.largest_first)
    is_said = any(each.finding.kind in ("loss", "input") for each in review.largest_first)
    first = "" if is_said else _on_accuracy(notes)
    if tally["untested"] == total and all(each.in_series for each in review.comparisons):
        return f"{first}Could not tell whether single periods changed. No change was found to last."
    if tally["untested"] == total:
        return f"{first}Could not tell whether anything{' else' if first else ''} changed."
    rest = (
        f" {counted(tally['untested'], 'comparison')} could not be tested."
        if tally["untested"]
        else ""
    )
    if pending := sum(isinstance(each, OutcomesPending | TooFewOutcomes) for each in notes):
        part = f" in {pending:,} of {total:,} comparisons" if pending < total else ""
        rest += f" Accuracy could not be compared{part}."
    lines = (line for each in review.comparisons for line in each.findings)
    is_calm = all(each.finding.minor for each in review.largest_first)
    if is_calm and any(isinstance(line, UncertainStep | UncertainSize) for line in lines):
        first += "Could not tell whether a large change in importance is chance. "
    if not clauses:
        other = "other " if first else ""
        calm = f"No {other}change of note{where('nothing', 'any of')}{_ruled_out(review)}."
        doubt = " The predictions may have moved." if review.unsure_move else ""
        return f"{first}{calm}{doubt}{rest}"
    if len(clauses) > 1 or review.largest_first[0].finding.kind == "input":
        return f"{first}{'. '.join(clauses)}.{rest}"
    if any(each.finding.since for each in review.largest_first):
        return f"{first}{clauses[0]}.{rest}"
    return f"{first}{clauses[0]}{where('found', 'all')}.{rest}"


def _ruled_out(review: Review) -> str:
    line = least_sensitive(review.with_outcome("nothing")).findings[0]
    if not isinstance(line, NothingFound):
        return ""
    return f": a typical feature changing {times(line.hidden)} times would have shown"


def _on_accuracy(notes: Sequence[Finding]) -> str:
    """A move of the loss that is no finding must still keep the headline from being calm."""
    sorts = {type(each) for each in notes}
    return next((f"{words} " for sort, words in _MOVES_OF_LOSS.items() if sort in sorts), "")


def _clauses(found: Sequence[Found]) -> list[str]:
    """A clause for each question that has a finding. A broken input stands for what follows it."""
    findings, clauses = [each.finding for each in found], []
    kinds = {each.kind for each in findings}
    if broken := [each for each in findings if each.kind == "input"]:
        clauses.append(_broken(broken))
    if "loss" in kinds:
        clauses.append(f"The model got worse{_when(_lasting(findings, 'loss'))}")
    elif "signal" in kinds:
        clauses.append("A feature works less well than it did")
    explained = {x.pair for x, _ in found if any("input" in y.kinds for y in x.findings)}
    others = [finding for comparison, finding in found if comparison.pair not in explained]
    if lasting := _lasting(others, "prediction"):
        clauses.append(
            f"The predictions {'rose' if lasting.change > 0 else 'fell'}{_when(lasting)}"
        )
    elif any(each.kind == "prediction" for each in others):
        clauses.append("The predictions moved")
    drivers = [each for each in others if each.kind not in ("loss", "signal", "prediction", "mix")]
    if not all(each.minor for each in drivers):
        clauses.append("What drives the model changed")
    if "mix" in kinds:
        clauses.append("The mix of segments changed")
    if clauses and len(segments := {each.segment for each in findings}) == 1:
        clauses[-1] += "".join(f" where {condition(each)}" for each in segments if each)
    return clauses or (["Only minor features changed"] if drivers else [])


def _broken(findings: Sequence[Finding]) -> str:
    """An input that is still broken matters more than those that were for a while."""
    count = len({each.feature for each in findings})
    if not (lasting := [each.since for each in findings if each.since]):
        return "An input looks broken" if count == 1 else f"{count:,} inputs look broken"
    others = f", and {count - 1:,} more at times" if count > 1 else ""
    return f"An input has looked broken since {lasting[0].label}{others}"


def _lasting(findings: Sequence[Finding], kind: str) -> Finding | None:
    return next((each for each in findings if each.kind == kind and each.since), None)


def _when(lasting: Finding | None) -> str:
    if lasting is None or (since := lasting.since) is None:
        return ""
    if since.is_drift:
        return f" gradually from {since.label} to {since.until}"
    return f" in {since.label}"


def printout(review: Review) -> list[str]:
    """The printout of a summary: the headline, and the answer to each question."""
    analysis = review.analysis
    lines = [
        f"Summary of {counted(analysis.rows, 'row')}: "
        f"{counted(len(analysis.features), 'feature')} in {counted(len(analysis.names), 'regime')}"
    ]
    if review.comparisons:
        lines += [headline(review), ""]
        for answer in answers(review):
            lines += _answer_lines(answer, review)
        lines.append("")
    lines += ["What drives it most", *_leaders(review)]
    notes = [_pairs_compared(review), assumption(analysis), *map(str, caveats_of(analysis))]
    return [*lines, *filter(None, notes)]


def _answer_lines(answer: Answer, review: Review) -> list[str]:
    """With a diagnosis, each finding has its reasons."""
    lines, shown, unit = [f"{answer.question.text} {answer.reply}"], answer.told, review.unit
    for comparison, finding in shown:
        lines.append(f"  {title(comparison)}: {describe(finding, unit)}")
        if why := str(finding_event(review, comparison, finding).why):
            lines.append(f"    {why}")
    if rest := len(answer.found) - len(shown):
        lines.append(f"  and {counted(rest, 'more finding')}")
    lines += (f"  {title(x.comparison)}: {describe(x.finding, unit)}" for x in answer.notes)
    return lines


def _leaders(review: Review) -> list[str]:
    """Of each regime, or of the first and the last of many."""
    analysis, lines = review.analysis, []
    count = len(analysis.names)
    for at in range(count) if count <= FEW_REGIMES else (0, count - 1):
        profile = analysis.profiles[at]
        leaders = [j for j in np.argsort(profile.ranks, kind="stable")[:3] if profile.share[j] > 0]
        shares = ", ".join(f"{analysis.features[j]} {profile.share[j]:.0%}" for j in leaders)
        rows = counted(profile.rows, "row")
        lines.append(f"  {analysis.names[at]} ({rows}): {shares or 'all zero'}")
    return lines


def _pairs_compared(review: Review) -> str:
    if any(each.in_series for each in review.comparisons):
        return "A step between periods counts if it is beyond the usual one, or if it lasts."
    notes = []
    if review.with_pools:
        notes.append("Each regime was compared with the others pooled.")
    if review.consecutive:
        notes.append("Each regime was compared with the next, and the first with the last.")
    if review.periods and review.found:
        notes.append(
            f"These periods differ. To tell whether that is unusual takes {SHORTEST_SERIES} of "
            "equal length."
        )
    return " ".join(notes)


def classes_printout(reviews: Mapping[str, Review]) -> list[str]:
    """A headline for each class of a model, with the finding that leads."""
    analysis = next(iter(reviews.values())).analysis
    lines = [
        f"Summaries of {len(reviews):,} classes, from {counted(analysis.rows, 'row')}: "
        f"{counted(len(analysis.features), 'feature')} in {counted(len(analysis.names), 'regime')}"
    ]
    for name, review in reviews.items():
        lines.append(f"{name}: {headline(review)}")
        for comparison, finding in review.found[:1]:
            lines.append(f"  {title(comparison)}: {describe(finding, review.unit)}")
    return [*lines, "Print one class's summary for all its answers."]
