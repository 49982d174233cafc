"""One result from several inputs, with each regime under one label and each row counted once.

The results are in Polars.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .._analysis import match_label, sizes_table, spelt_once
from .._base import RegimelensError, listing, option
from .._engines import PolarsLibrary
from .._plan import Arguments
from .._scan import run
from .._sums import Record, not_new, repeated, spellings
from .diagnosis import Diagnosis, binned_of
from .summary import Summary, analysis_of


class NamedSummary(NamedTuple):
    """A summary, and the inputs that it came from, as messages should call them."""

    summary: Summary
    inputs: Sequence[object]


def join_summaries(parts: Sequence[NamedSummary], *, disjoint: bool = False) -> Summary:
    """Merge summaries, unless some of their rows could count twice.

    This is stricter than `Summary.merge`, whose caller vouches that the rows differ.

    Args:
        parts: One summary at least.
        disjoint: Whether the user says that they hold different rows. Otherwise the parts that
            share a regime must have it for different times.
    """
    if len(parts) == 1:
        return parts[0].summary
    records = _of_one_family([analysis_of(part.summary).record for part in parts])

    def holders(label: Any) -> str:
        holding = (x for x, record in zip(parts, records, strict=True) if label in record.labels)
        return listing((name for part in holding for name in part.inputs), 5)

    if twice := repeated(records):
        raise RegimelensError(
            f"The rows of {listing(twice, 4)} would count twice: some of {holders(twice[0])} "
            "have the same sums for them. Give a summary or its rows, not both."
        )
    if not disjoint and (shared := not_new(records)):
        raise RegimelensError(
            f"Rows of {listing(shared, 4)} could count twice: they are in several of "
            f"{holders(shared[0])}, and not for different times. Give a summary or its rows, not "
            f"both. If the rows do differ, pass {option('disjoint', True, flag='--disjoint')}."
        )
    return reduce(Summary.merge, (Summary(record, PolarsLibrary()) for record in records))


def _of_one_family(records: Sequence[Record]) -> list[Record]:
    """Labels that share no type, such as 2024 and "calm", become text."""
    records = spellings.agreed(records)
    if len({spellings.family(record.labels[0]) for record in records}) == 1:
        return records
    return [
        record.renamed([tuple(map(str, regime)) for regime in record.regimes]) for record in records
    ]


def reconcile_summary(summary: Summary) -> Summary:
    """Pool the regimes that are one label in several spellings, and refuse doubtful twins."""
    record = analysis_of(summary).record
    regimes = spelt_once(record.regimes)
    if len(set(regimes)) == len(regimes):
        return summary
    return Summary(record.relabelled(regimes), PolarsLibrary())


def reconcile_diagnosis(diagnosis: Diagnosis, baseline: Sequence[str]) -> Diagnosis:
    """The same for a diagnosis against `baseline`."""
    binned = binned_of(diagnosis, pooled=False)
    regimes = spelt_once(binned.analysis.record.regimes)
    if len(set(regimes)) == len(regimes):
        return diagnosis
    return Diagnosis(binned.relabelled(regimes), list(baseline), PolarsLibrary())


def count_rows(data: Any, arguments: Mapping[str, Any], *, reconcile: bool) -> dict[str, int]:
    """Each regime's rows by its label as text, if need be with its spellings reconciled."""
    record, _, _ = run(data, Arguments(**arguments), "rows", "polars")
    labels = [*map(str, record.labels)]
    if reconcile:
        label_of = dict(zip(record.regimes, labels, strict=True))
        labels = [label_of[regime] for regime in spelt_once(record.regimes)]
    counts: Counter[str] = Counter()
    for label, rows in zip(labels, record.moments.rows.tolist(), strict=True):
        counts[label] += rows
    return counts


def rows_by_label(summary: Summary) -> dict[str, int]:
    """The same of a summary."""
    analysis = analysis_of(summary)
    return dict(zip(analysis.names, analysis.sample_sizes()["n_observations"], strict=True))


def named_sizes(counts: Mapping[str, int], threshold: int) -> pl.DataFrame:
    """The table of `regime_sample_sizes` for such counts."""
    table = sizes_table(np.array(list(counts.values())), threshold)
    return table.with_columns(regime=pl.Series(list(counts)))


def match_labels(typed: Iterable[str], summary: Summary) -> list[str]:
    """The labels that the user typed, as a summary spells them."""
    analysis = analysis_of(summary)
    regimes = dict(zip(analysis.names, analysis.record.regimes, strict=True))
    return [match_label(text, regimes) for text in typed]


def rename_features(summary: Summary, names: Sequence[str]) -> Summary:
    """The same features, in the same order, under other names."""
    return Summary(replace(analysis_of(summary).record, features=names), PolarsLibrary())
