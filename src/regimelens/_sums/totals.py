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
from .products import PRODUCTS, read_products, written_products
from .reading import read_keys
from .record import Margin, Record
from .storage import FORMAT_VERSION


def totals_of(record: Record) -> Record:
    """The totals of a record whose regimes have first times, as they are once stored."""
    if record.absent is not None:
        record = record.with_features(np.flatnonzero(record.present.any(axis=0)).tolist())
    assert record.starts is not None
    whole, lasts = record.moments.pooled(), last_times(record, record.starts)
    margins = [
        _spanning(margin._replace(moments=whole), record.starts, lasts) for margin in record.margins
    ]
    return replace(record, margins=margins, partial={})


def _spanning(margin: Margin, firsts: Floats, lasts: Floats) -> Margin:
    """Make a block of each regime's one line. In time, a block without rows marks its last time."""
    zeros = np.zeros(len(firsts))
    whole = replace(margin.moments, block=firsts if margin.in_time else zeros, width=zeros)
    if not margin.in_time:
        return margin._replace(moments=whole)
    empty = replace(
        whole,
        block=lasts,
        rows=np.zeros_like(whole.rows),
        weight=zeros,
        weight_squared=zeros,
        sums={x: np.broadcast_to(OF_NO_ROWS[x.merge], own.shape) for x, own in whole.sums.items()},
    )
    both = Moments.stacked([whole, empty])
    return margin._replace(moments=both.pooled(both.block))


def totals_table(totals: Record, labels: pl.Series) -> pl.DataFrame:
    """A line for each regime and feature, in that order. `labels` are those to be stored."""
    assert totals.starts is not None
    whole, count = totals.moments.pooled(), len(totals.features)
    regimes = pl.DataFrame(
        {
            "regime": labels,
            "key_lengths": pl.Series(values=map(lengths_as_json, totals.regimes), dtype=pl.String),
            "first_time": totals.starts,
            "last_time": last_times(totals, totals.starts),
            "n_rows": whole.rows,
            "weight": whole.weight,
            "weight_squared": whole.weight_squared,
        }
    )
    sums = written_quantities(whole)
    if totals.products is not None:
        sums[PRODUCTS] = written_products(totals.products, len(labels), count)
    return regimes[np.repeat(np.arange(len(labels)), count)].with_columns(
        # With this column, a command that is given the table takes it for no rows of values.
        format_version=FORMAT_VERSION,
        feature=pl.Series(values=totals.features).gather(np.tile(np.arange(count), len(labels))),
        present=pl.Series(totals.present.ravel()),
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
    count = len(lines) // len(notes["about"])
    regimes = lines.gather_every(count)
    firsts, lasts = (regimes[name].to_numpy() for name in ("first_time", "last_time"))
    sums, bins = read_quantities(lines, count)
    whole = Moments(
        regime=np.arange(len(regimes)),
        block=firsts,
        width=np.zeros(len(regimes)),
        rows=regimes["n_rows"].to_numpy(),
        weight=regimes["weight"].to_numpy(),
        weight_squared=regimes["weight_squared"].to_numpy(),
        sums=sums,
        bins=bins,
    )
    labels, lengths = (regimes[name].to_list() for name in ("regime", "key_lengths"))
    keys, values = read_keys(notes["regime_keys"], labels, lengths)
    absent = ~lines["present"].to_numpy().reshape(-1, count)
    products = None
    if PRODUCTS in lines:
        line = pl.int_range(pl.len())
        cells = lines.select(PRODUCTS, regime=line // count, place=line % count)
        products = read_products(cells, len(regimes), count)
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
    )
