"""A whole summary in a few lines."""

from collections.abc import Mapping

import numpy as np

from .._analysis import (
    FEW_REGIMES,
    Review,
)
from .._base import counted
from .._stats import SHORTEST_SERIES
from .caveats import assumption, caveats_of
from .events import finding_event
from .findings import describe, title
from .headline import headline
from .questions import Answer, answers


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
