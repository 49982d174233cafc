"""Many regimes without an order, each against all the others pooled."""

from collections.abc import Sequence
from dataclasses import replace

from .._base import MAX_SUMS
from .._sums import merging, states_order
from .analysis import Analysis, Pair
from .comparisons import compare_pairs
from .options import Thresholds

#: Each pool takes a pass over all the sums, so more regimes than this are not pooled.
MOST_POOLED = 200
# So many regimes may be left out of the pools, and at most a third of all.
_MOST_LEFT_OUT = 5


def can_pool_others(analysis: Analysis) -> bool:
    """Whether the regimes have no order, and are alike and few enough to be pooled."""
    record, count = analysis.record, len(analysis.names)
    if analysis.has_periods or states_order(record) or len(analysis.series) > 1:
        return False
    lines = record.margins[0].lines
    # With segments, a pool may have as many lines as all regimes together.
    fits = count * len(lines.rows) * lines.breadth <= MAX_SUMS * (1 if record.by else 20)
    return fits and count <= MOST_POOLED and analysis.is_complete and not record.has_versions


def against_others(analysis: Analysis, thresholds: Thresholds) -> tuple[Analysis, list[Pair]]:
    """The regimes in their places, then a pool for each, and the pairs of a pool and its regime.

    One very odd regime moves every pool, and would make all the others look changed. So the oddest
    is left out of the pools for as long as that leaves fewer regimes with a finding.
    """
    count = len(analysis.names)
    pairs = [(count + regime, regime) for regime in range(count)]

    def changed(pooled: Analysis) -> list[int]:
        """From the one that moved most."""
        found = [x for x in compare_pairs(pooled, pairs, thresholds) if x.outcome == "found"]
        found.sort(key=lambda each: -max(finding.moved for finding in each.findings))
        return [each.pair[1] for each in found]

    left_out: list[int] = []
    best = _with_pools(analysis, left_out)
    odd, tried = changed(best), 0
    while tried < min(_MOST_LEFT_OUT, count // 3):
        if len(others := [regime for regime in odd if regime not in left_out]) < 2:
            break
        left_out, tried = [*left_out, others[0]], tried + 1
        if len(fewer := changed(pooled := _with_pools(analysis, left_out))) < len(odd):
            best, odd = pooled, fewer
    return best, pairs


def _with_pools(analysis: Analysis, left_out: Sequence[int]) -> Analysis:
    names = analysis.names
    record = replace(analysis.record, dropped=0).renamed([(name,) for name in names])
    pools, labels = [], list(names)
    for regime in range(len(names)):
        without = list(dict.fromkeys([regime, *left_out]))
        label = f"all but {', '.join(names[at] for at in without)}"
        while label in labels:
            label += " (pooled)"
        labels.append(label)
        own = record.only([at for at in range(len(names)) if at not in without])
        pools.append(own.relabelled([(label,)] * len(own.labels)))
    both = merging.added_up([record, *pools])
    place = {label: at for at, label in enumerate(both.labels)}
    return Analysis(both.only([place[label] for label in labels]))
