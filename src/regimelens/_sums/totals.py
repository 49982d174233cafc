"""A record's totals: each regime's pooled sums and the times that it spans, without its blocks.

They are a record themselves, so they merge, regroup and are monitored like any other. They give
every estimate, but no interval, since those rest on how the blocks vary.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .._stats import OF_NO_ROWS, Floats, Moments
from .about import About
from .calendar import last_times
from .columns import read_quantities, written_quantities
from .keys import keys_as_json, lengths_as_json
from .products import PRODUCTS, read_products
from .reading import read_cells, read_keys
from .record import Margin, Record
from .storage import BY_COLUMN, products_column, version_of, written_levels


def totals_of(record: Record) -> Record:
    """The totals of a record whose regimes have first times, as they are once stored."""
    if record.absent is not None:
        record = record.with_features(np.flatnonzero(record.present.any(axis=0)).tolist())
    assert record.starts is not None
    whole, lasts = record.margins[0].lines.pooled(by_cell=True), last_times(record, record.starts)
    margins = [
        _spanning(replace(margin, lines=whole), record.starts, lasts) for margin in record.margins
    ]
    return replace(record, margins=margins, partial={})


def _spanning(margin: Margin, firsts: Floats, lasts: Floats) -> Margin:
    """Make a block of each regime's sums. In time, a block without rows marks its last time."""
    regime = margin.lines.regime
    block = firsts[regime] if margin.in_time else np.zeros(len(regime))
    whole = replace(margin.lines, block=block, width=np.zeros(len(regime)))
    if not margin.in_time:
        return replace(margin, lines=whole)
    one_each, zeros = whole.take(np.unique(regime, return_index=True)[1]), np.zeros(len(firsts))
    empty = replace(
        one_each,
        block=lasts,
        rows=np.zeros_like(one_each.rows),
        weight=zeros,
        weight_squared=zeros,
        sums={
            x: np.broadcast_to(OF_NO_ROWS[x.merge], own.shape) for x, own in one_each.sums.items()
        },
    )
    both = Moments.stacked([whole, empty])
    return replace(margin, lines=both.pooled(both.block, by_cell=True))


def totals_table(totals: Record, labels: pl.Series) -> pl.DataFrame:
    """A line for each regime, cell and feature, in that order. `labels` are those to be stored."""
    assert totals.starts is not None
    whole, count = totals.margins[0].lines.pooled(by_cell=True), len(totals.features)
    regimes = pl.DataFrame(
        {
            "regime": labels,
            "key_lengths": pl.Series(values=map(lengths_as_json, totals.regimes), dtype=pl.String),
            "first_time": totals.starts,
            "last_time": last_times(totals, totals.starts),
        }
    )
    cells = regimes[whole.regime].with_columns(
        n_rows=whole.rows,
        weight=whole.weight,
        weight_squared=whole.weight_squared,
        **written_levels(totals.by, whole.cell),
    )
    sums = written_quantities(whole)
    if totals.products is not None:
        sums[PRODUCTS] = products_column(totals, whole, is_first=True)
    return cells[np.repeat(np.arange(len(cells)), count)].with_columns(
        # With this column, a command that is given the table takes it for no rows of values.
        format_version=version_of(has_segments=totals.by is not None),
        feature=pl.Series(values=totals.features).gather(np.tile(np.arange(count), len(cells))),
        present=pl.Series(totals.present[whole.regime].ravel()),
        **sums,
    )


def totals_notes(totals: Record) -> dict[str, Any]:
    """What that table leaves out, as JSON can hold it."""
    return {
        "regime_keys": keys_as_json(totals.keys),
        "margins": [[margin.basis, margin.column] for margin in totals.margins],
        "weighted": totals.weighted,
        "signed": totals.signed,
        "n_dropped": totals.dropped,
        "about": [origin.known() for origin in totals.origins],
    }


def read_totals(lines: pl.DataFrame, notes: Mapping[str, Any]) -> Record:
    """The totals of a table and its notes, which must be just as they were written."""
    count = lines["feature"].n_unique()
    cells = lines.gather_every(count)
    regime = cells["regime"].rle_id().cast(pl.Int64).to_numpy()
    opens = np.unique(regime, return_index=True)[1]
    regimes = cells[opens]
    by, cell = read_cells(cells) if BY_COLUMN in cells else (None, None)
    firsts, lasts = (regimes[name].to_numpy() for name in ("first_time", "last_time"))
    sums, bins = read_quantities(lines, count)
    whole = Moments(
        regime=regime,
        block=firsts[regime],
        width=np.zeros(len(cells)),
        rows=cells["n_rows"].to_numpy(),
        weight=cells["weight"].to_numpy(),
        weight_squared=cells["weight_squared"].to_numpy(),
        sums=sums,
        bins=bins,
        cell=cell,
    )
    labels, lengths = (regimes[name].to_list() for name in ("regime", "key_lengths"))
    keys, values = read_keys(notes["regime_keys"], labels, lengths)
    absent = ~lines["present"].to_numpy().reshape(-1, count)[opens]
    products = None
    if PRODUCTS in lines:
        owner, place = pl.Series(np.repeat(regime, count)), pl.int_range(pl.len()) % count
        listed = lines.select(PRODUCTS, regime=owner, place=place)
        products = read_products(listed, len(regimes), count)
    return Record(
        keys=keys,
        regimes=values,
        features=lines["feature"].head(count).to_list(),
        margins=[
            _spanning(Margin(basis, column, whole), firsts, lasts)
            for basis, column in notes["margins"]
        ],
        weighted=notes["weighted"],
        signed=notes["signed"],
        dropped=notes["n_dropped"],
        by_appearance=False,
        starts=firsts,
        origins=[About(**known) for known in notes["about"]],
        absent=absent if absent.any() else None,
        products=products,
        by=by,
    )
