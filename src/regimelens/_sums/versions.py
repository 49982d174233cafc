"""One record of several versions of a model, each of one or more fits, over the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._stats import Floats, Moments, Summed, mean_of
from .about import pooled
from .keys import Key, as_regime
from .merging import added_up
from .record import Margin, Record


class Fit(NamedTuple):
    """The record of one fit, and a number by which that fit is known in any other record."""

    record: Record
    number: int


def of_versions(versions: Mapping[str, Sequence[Fit]], *, has_regimes: bool) -> Record:
    """Make the version one more key, or without `has_regimes` the only one."""
    has_fits = any(len(fits) > 1 for fits in versions.values())
    key, records = Key("model", "version", order=tuple(versions)), []
    for name, fits in versions.items():
        record = _averaged([fit.record for fit in fits])
        margins = [*record.margins, _by_fit(fits)] if has_fits else record.margins
        keys = [*record.keys, key] if has_regimes else [key]
        regimes = [as_regime([*own, name] if has_regimes else [name]) for own in record.regimes]
        records.append(replace(record, keys=keys, regimes=regimes, margins=margins))
    # Each version has counted the same dropped rows.
    return replace(added_up(records), dropped=records[0].dropped)


def _averaged(records: Sequence[Record]) -> Record:
    """Each sum's mean over the fits.

    Importances are averaged, not SHAP values: the values of different fits would partly cancel.
    """
    first, *others = records
    if not others:
        return first
    margins = [
        replace(margin, lines=_mean([each.margins[place].lines for each in records]))
        for place, margin in enumerate(first.margins)
    ]
    products = [each.products for each in records if each.products is not None]
    return replace(
        first,
        margins=margins,
        products=np.mean(products, axis=0) if len(products) == len(records) else None,
        origins=[pooled(each.origins[0] for each in records)] * len(first.regimes),
    )


def _mean(fits: Sequence[Moments]) -> Moments:
    """Of tables that have the same lines."""
    kinds = dict.fromkeys(kind for each in fits for kind in each.sums)
    fits = [each.including(kinds) for each in fits]
    sums = {kind: np.mean([each.sums[kind] for each in fits], axis=0) for kind in kinds}
    # The mean of the fits' spreads includes how differently their means vary between blocks.
    offsets = [
        mean_of(each.signed, each.weight) - _regime_means(each)[each.regime] for each in fits
    ]
    centred = next(kind for kind in kinds if kind.name == "centred")
    sums[centred] += fits[0].weight[:, None] * np.var(offsets, axis=0)
    return replace(fits[0], sums=sums)


def _regime_means(blocks: Moments) -> Floats:
    whole = blocks.pooled()
    return mean_of(whole.signed, whole.weight)


def _by_fit(fits: Sequence[Fit]) -> Margin:
    """A block for each fit, which stands for an equal part of the rows.

    The variance between those blocks is then that between the fits, over their number.
    """
    count, lines = len(fits), []

    def part(kind: Summed, sums: Floats) -> Floats:
        return sums if kind.merge in ("least", "greatest") else sums / count

    for place, (record, number) in enumerate(fits):
        whole = record.margins[0].lines.pooled(by_cell=True)
        own = replace(
            whole,
            block=np.full(len(whole.rows), float(number)),
            rows=(whole.rows + place) // count,
            weight=whole.weight / count,
            weight_squared=whole.weight_squared / count,
            sums={kind: part(kind, sums) for kind, sums in whole.sums.items()},
        )
        lines.append(own)
    stacked = Moments.stacked(lines)
    return Margin("fits", "", stacked.pooled(stacked.block, by_cell=True))
