"""Findings of all rows that come only from another mix of the segments."""

from collections.abc import Sequence

import numpy as np

from .._stats import Account
from .findings import CameOrWent, Finding, GotWorse, MixChange, PartlyPresent
from .locating import Locator, Searched, Subject
from .segments import Segment, segmentation_of

# A change is one of mix if less than this part of it is left at a fixed mix.
_LEFT_WITHIN = 0.25


def with_mix(findings: Sequence[Finding], locator: Locator, alpha: float) -> list[Finding]:
    """Put one finding of the kind `mix` in the place of those that the mix explains."""
    effects, first = [], None
    for finding in findings:
        if (searched := _searched(finding, locator)) and _is_mix(searched, alpha):
            effects.append(finding)
            first = first or searched
    if first is None:
        return list(findings)
    segment, before, after = _largest_mover(first, locator)
    mix = MixChange(
        before=before,
        after=after,
        change=after - before,
        p_value=float(np.fmin.reduce([each.p_value for each in effects])),
        moved=max(each.moved for each in effects),
        covers=frozenset(kind for each in effects for kind in each.kinds),
        level=segment,
        effects=effects,
    )
    return [mix, *(each for each in findings if each not in effects)]


def _searched(finding: Finding, locator: Locator) -> Searched | None:
    """The mean that a finding of one pair is about, if it is about one."""
    if not finding.is_change or finding.since or isinstance(finding, CameOrWent | PartlyPresent):
        return None
    if finding.kind == "prediction" or (isinstance(finding, GotWorse) and not finding.only_bias):
        return locator.searched(Subject(finding.kind))
    if finding.kind in ("feature", "shares") and finding.features:
        return locator.searched(Subject("importance", finding.features[0]))
    if finding.kind == "size":
        return Searched(locator.search, locator.summand(lambda x: x.absolute.sum(axis=1)))
    if finding.kind == "direction":
        j = locator.analysis.features.index(finding.feature)
        return Searched(locator.search, locator.summand(lambda x: x.signed[:, j]))
    return None


def _is_mix(searched: Searched, alpha: float) -> bool:
    cells = searched.search.cells
    if not cells.are_alike:
        return False
    account = Account.of(cells, searched.summand, [cells.chosen])
    within, mix = account.changes[0].value[0], account.mix.value[0]
    return bool(
        abs(within) < _LEFT_WITHIN * abs(within + mix) and account.mix.p_value()[0] <= alpha
    )


@np.errstate(all="ignore")
def _largest_mover(searched: Searched, locator: Locator) -> tuple[Segment, float, float]:
    """The level whose growth or decline moved the mean most, and its two parts of the rows."""
    cells, by = searched.search.cells, segmentation_of(locator.analysis.record)
    sums, weight = cells.totals(searched.summand).sum(axis=0), cells.weight
    best, found = -1.0, None
    for place, codes in enumerate(by.codes.T):
        before, after = (np.bincount(codes, own) / own.sum() for own in weight)
        usual = np.bincount(codes, sums) / np.bincount(codes, weight.sum(axis=0))
        effects = np.nan_to_num(abs((after - before) * (usual - sums.sum() / weight.sum())))
        if effects[at := int(effects.argmax())] > best:
            best, found = effects[at], (Segment.of(by, [(place, at)]), before[at], after[at])
    assert found is not None
    return found
