"""Adding up the records of different rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import Floats, Ints, Moments, row_buckets
from .about import About, check_comparable, check_one_model
from .keys import check_distinct, common_keys
from .levels import have_same_columns, united
from .record import Margin, Record
from .segments import Segmentation
from .spellings import agreed, family, with_as_many_keys
from .weights import check_same_scale

_BASES = {
    "rows": "independent rows",
    "timestamps": "dates",
    "numbers": "numeric time",
    "integer_clusters": "clusters with numeric ids",
    "text_clusters": "clusters with text ids",
    "fits": "several fits of a model",
}


def merged(records: Sequence[Record]) -> Record:
    """The record of all their rows. Features match by name, and regimes by their label's value."""
    records = agreed(records)
    check_models(records)
    return added_up(records)


def added_up(records: Sequence[Record]) -> Record:
    """The same, for records whose labels are spelt alike.

    A feature that a record lacks is absent from that record's regimes.
    """
    records = with_as_many_keys(records)
    for other in records[1:]:
        check_fit(records[0], other)
    features = list(dict.fromkeys(name for record in records for name in record.features))
    first, *_ = records = _with_same_cells([_with_all(record, features) for record in records])
    absent = ~np.concatenate([record.present for record in records])
    origins = [origin for record in records for origin in record.origins]
    check_comparable(origins)
    regimes = [regime for record in records for regime in record.regimes]
    check_distinct(regimes)
    starts = [record.starts for record in records if record.starts is not None]
    return replace(
        first,
        keys=common_keys([record.keys for record in records]),
        regimes=regimes,
        margins=[_stacked(records, margin) for margin in range(len(first.margins))],
        dropped=sum(record.dropped for record in records),
        starts=np.concatenate(starts) if len(starts) == len(records) else None,
        origins=origins,
        absent=absent if absent.any() else None,
        products=_stacked_products(records),
        partial={label: own for record in records for label, own in record.partial.items()},
    ).relabelled(regimes)


def _with_all(record: Record, features: Sequence[str]) -> Record:
    """The record with these features, in this order."""
    if list(record.features) == features:
        return record
    column = {name: index for index, name in enumerate(record.features)}
    lacking = np.array([name not in column for name in features])
    wider = record.with_features([column.get(name, 0) for name in features])
    margins = [replace(margin, lines=margin.lines.zeroed(lacking)) for margin in wider.margins]
    return replace(wider, features=features, margins=margins, absent=~wider.present | lacking)


def _with_same_cells(records: Sequence[Record]) -> Sequence[Record]:
    """Levels come and go, so each record's lines must point into the cells of all."""
    parts = [record.by for record in records if record.by]
    if all(part == parts[0] for part in parts):
        return records
    by, places = united(parts)

    def moved(margin: Margin, own: Ints) -> Margin:
        return replace(margin, lines=replace(margin.lines, cell=own[margin.lines.cell]))

    return [
        replace(record, by=by, margins=[moved(margin, own) for margin in record.margins])
        for record, own in zip(records, places, strict=True)
    ]


def _stacked(records: Sequence[Record], margin: int) -> Margin:
    """One margin's lines from every record, whose regimes are numbered one after the other."""
    first, parts, offset = records[0], [], 0
    seen = dict.fromkeys((label for record in records for label in record.labels), 0)
    buckets = row_buckets(len(seen), first.margins[0].lines.breadth)
    for record in records:
        part = record.margins[margin].lines
        if first.margins[margin].basis == "rows":
            # Every part numbers its rows from 0, so small parts would all fill the same buckets.
            turn = np.array([seen[label] for label in record.labels])[part.regime]
            part = replace(part, block=(part.block + turn) % buckets)
            for label, rows in zip(record.labels, np.bincount(part.regime, part.rows), strict=True):
                seen[label] += rows
        parts.append(replace(part, regime=part.regime + offset))
        offset += len(record.labels)
    return replace(first.margins[margin], lines=Moments.stacked(parts))


def _stacked_products(records: Sequence[Record]) -> Floats | None:
    if all(record.products is None for record in records):
        return None
    square = (len(records[0].features),) * 2
    return np.concatenate(
        [
            np.full((len(each.labels), *square), np.nan) if each.products is None else each.products
            for each in records
        ]
    )


def check_same_features(a: Record, b: Record) -> None:
    """Refuse to pool rows with different features, which would leave some of those unknown."""
    if odd := sorted(set(a.features) ^ set(b.features)):
        raise RegimelensError(
            f"Cannot merge these summaries: only one has the features {listing(odd)}. Make both "
            "the same way. Features may come and go only between the periods of a History."
        )


def check_fit(a: Record, b: Record) -> None:
    """Refuse records whose blocks, weights or labels are of different kinds."""
    check_same_scale(a.weight_factor, b.weight_factor)
    bases = [" and ".join(_BASES[margin.basis] for margin in each.margins) for each in (a, b)]
    clusters = [each.row_margins[-1].column for each in (a, b)]
    problem = None
    if bases[0] != bases[1]:
        problem = f"one rests on {bases[0]}, the other on {bases[1]}"
    elif (
        a.row_margins[-1].basis.endswith("clusters") and clusters[0].lower() != clusters[1].lower()
    ):
        problem = f"they are clustered by {listing(clusters)}"
    elif a.weighted != b.weighted:
        problem = "only one is weighted"
    elif a.signed != b.signed:
        problem = "only one adds up classes"
    elif not have_same_columns(a.by, b.by):
        problem = f"one has {_segments(a.by)}, the other {_segments(b.by)}"
    elif a.margins[0].lines.bins != b.margins[0].lines.bins:
        problem = "their inputs are cut into different bins"
    elif {*map(family, a.labels)}.isdisjoint(map(family, b.labels)):
        problem = f"their labels differ in type ({a.labels[0]!r}, {b.labels[0]!r})"
    if problem:
        raise RegimelensError(f"Cannot merge these summaries: {problem}. Make both the same way.")


def _segments(by: Segmentation | None) -> str:
    return f"the segments {listing(by.columns)}" if by else f"no {option('by')}"


def check_models(records: Sequence[Record]) -> None:
    """Refuse records in which one label stands for the values of different models."""
    origins: dict[Any, list[About]] = {}
    for record in records:
        for label, origin in zip(record.labels, record.origins, strict=True):
            origins.setdefault(label, []).append(origin)
    for label, own in origins.items():
        check_one_model(label, own)
