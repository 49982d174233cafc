"""A summary as one flat table. docs/summary-format.md describes it; users keep it for years.

Here are its columns and how it is written. `reading.py` opens it.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .._base import MAX_SEGMENT_COLUMNS, MAX_SUMS
from .._stats import Ints, Moments
from .about import About
from .columns import written_quantities
from .keys import cut_at_separators, keys_as_json, lengths_as_json
from .products import PRODUCTS, written_products
from .quantities import OF_INPUTS, OF_PREDICTIONS, storable
from .record import Record
from .segments import Segmentation

FORMAT_VERSION = 4
# SQL may hand over slices a few times finer than those that are kept.
MOST_LINES = 4 * MAX_SUMS

PER_BLOCK = {
    "block_width": "width",
    "n_rows": "rows",
    "weight": "weight",
    "weight_squared": "weight_squared",
}
# Every table has the columns of these quantities. It has those of others only if they were summed.
ALWAYS = ("sum_abs", "sum_signed", "sum_centred_squares", "n_reported", "sum_slack")
KEY_COLUMNS = ("regime_keys", "key_lengths")
# Only a table with segments has these: the names in `by`, and a level for each of them.
BY_COLUMN = "segment_columns"
LEVEL_COLUMNS = [f"level_{number + 1}" for number in range(MAX_SEGMENT_COLUMNS)]
ABOUT_COLUMNS = [f"about_{name}" for name in About._fields]
_VERSION_1 = {
    "format_version": pl.Int64,
    **dict.fromkeys(("basis", "block_column"), pl.String),
    **dict.fromkeys(("weighted", "signed"), pl.Boolean),
    **dict.fromkeys(("n_dropped", "regime", "regime_order", "regime_rows"), pl.Int64),
    "feature": pl.String,
    "feature_order": pl.Int64,
    "block": pl.Float64,
    **{
        name: pl.Int64 if name.startswith("n_") else pl.Float64
        for name in ("n_rows", "weight", "weight_squared", *ALWAYS, "n_missing")
    },
    "regime_start": pl.Float64,
}
SCHEMA = {
    **_VERSION_1,
    "margin": pl.Int64,
    "block_width": pl.Float64,
    **dict.fromkeys(("n_margins", "n_regimes", "n_features"), pl.Int64),
    **dict.fromkeys(("part_sum", "part_start"), pl.Float64),
    **dict.fromkeys((*ABOUT_COLUMNS, *KEY_COLUMNS), pl.String),
}
TEXT_COLUMNS = (
    "regime",
    "feature",
    "basis",
    "block_column",
    "weighted",
    "signed",
    *ABOUT_COLUMNS,
    *KEY_COLUMNS,
    BY_COLUMN,
    *LEVEL_COLUMNS,
)


def version_of(*, has_segments: bool) -> int:
    """The oldest format that can hold a summary, so that earlier releases may open it too."""
    return FORMAT_VERSION if has_segments else 3


def level_columns(by: Sequence[object]) -> list[str]:
    """The columns of the levels of these segment columns."""
    return LEVEL_COLUMNS[: len(by)]


def names_as_json(names: Sequence[str]) -> str:
    """The stored column `segment_columns`."""
    return json.dumps(list(names), ensure_ascii=False, separators=(",", ":"))


def written_levels(by: Segmentation | None, cells: Ints | None) -> dict[str, pl.Series]:
    """The columns that say to which cell each line belongs."""
    if by is None or cells is None:
        return {}
    levels = (pl.Series(values=own, dtype=pl.String) for own in by.levels)
    names = pl.Series([names_as_json(by.columns)]).new_from_index(0, len(cells))
    columns = zip(level_columns(by.columns), levels, by.codes.T, strict=True)
    return {BY_COLUMN: names, **{name: own.gather(codes[cells]) for name, own, codes in columns}}


def to_table(record: Record) -> pl.DataFrame:
    """The stored table, with regimes as positions.

    Regimes with other features, or periods or versions of another model, make a part of their own.
    So an absent feature has no line, and a query cannot take it for a zero.
    """
    kinds: dict[tuple[bytes, About | None], list[int]] = {}
    for place, (present, origin) in enumerate(zip(record.present, record.origins, strict=True)):
        kind = (
            present.tobytes(),
            origin if record.starts is not None or record.has_versions else None,
        )
        kinds.setdefault(kind, []).append(place)
    if len(kinds) == 1 and record.absent is None:
        return _part_table(record)
    parts = []
    for places in kinds.values():
        # The dropped rows belong to no regime, so the first part counts them all.
        part = replace(record.only(places), dropped=record.dropped if 0 in places else 0)
        position = pl.lit(pl.Series(places)).gather(pl.col("regime"))
        parts.append(_part_table(part).with_columns(regime=position))
    return pl.concat(parts)


def _part_table(record: Record) -> pl.DataFrame:
    """One line per margin, regime, block, cell and feature."""
    count, margins = len(record.features), []
    lengths = pl.Series(values=map(lengths_as_json, record.regimes), dtype=pl.String)
    for number, margin in enumerate(record.margins, 1):
        moments = margin.lines
        cells = None if moments.cell is None else np.repeat(moments.cell, count)
        regime = np.repeat(moments.regime, count)
        feature = np.tile(np.arange(count), len(moments.rows))
        in_order = record.by_appearance and not record.margins[0].in_time
        lines = {
            "regime": regime,
            "regime_order": regime + 1 if in_order else 0,
            "regime_rows": np.bincount(moments.regime, moments.rows)[regime],
            "regime_start": None if record.starts is None else record.starts[regime],
            "feature": pl.Series(values=record.features).gather(feature),
            "feature_order": feature + 1,
            "block": np.repeat(moments.block, count),
            **{name: np.repeat(getattr(moments, k), count) for name, k in PER_BLOCK.items()},
            **written_levels(record.by, cells),
            **written_quantities(moments),
            "key_lengths": lengths.gather(regime),
            **{"margin": number, "basis": margin.basis, "block_column": margin.column},
        }
        if "outcome_rows" in lines:
            lines[PRODUCTS] = products_column(record, moments, is_first=number == 1)
        margins.append(pl.DataFrame(lines))
    whole = {
        "format_version": version_of(has_segments=record.by is not None),
        "weighted": record.weighted,
        "signed": record.signed,
        "n_dropped": record.dropped,
        "n_missing": 0,
        "n_margins": len(record.margins),
        "n_regimes": len(record.labels),
        "n_features": count,
        "part_sum": record.moments.absolute.sum(),
        "part_start": None if record.starts is None else record.starts.min(),
        "regime_keys": keys_as_json(record.keys),
        **stored_about(record.about),
    }
    table = pl.concat(margins).with_columns(**{name: pl.lit(x) for name, x in whole.items()})
    return table.select(*SCHEMA, pl.exclude(list(SCHEMA))).cast(pl.Schema(SCHEMA))


def products_column(record: Record, moments: Moments, *, is_first: bool) -> pl.Series:
    """A regime's products stand on the lines of its first block."""
    count = len(record.features)
    cells = written_products(record.products if is_first else None, len(record.labels), count)
    opens = np.repeat(np.diff(moments.regime, prepend=-1) != 0, count)
    places = np.add.outer(moments.regime * count, np.arange(count)).ravel()
    return cells.gather(pl.Series(places).set(pl.Series(~opens), None))


def stored_about(about: About) -> dict[str, str | None]:
    """The `about_` columns. The output is JSON, so that the class 1 is not the class "1"."""
    output = None if about.output is None else json.dumps(about.output, ensure_ascii=False)
    facts = about._asdict() | {"output": output}
    return {f"about_{name}": fact for name, fact in facts.items()}


def is_stored(names: list[Any]) -> bool:
    """Whether a table with these columns claims to be a summary."""
    return {"format_version", "sum_abs"} <= {str(name).lower() for name in names}


def stored_columns() -> list[str]:
    """The columns that are read, if a table has them."""
    sums = (quantity.column for quantity in storable())
    return list(dict.fromkeys([*SCHEMA, BY_COLUMN, *LEVEL_COLUMNS, *sums, PRODUCTS]))


def dispensable(lines: pl.DataFrame) -> list[str]:
    """The columns that an older table may lack, and still take these lines.

    They say nothing, or are sums of the inputs or the predictions, without which a summary is
    still whole.
    """
    spare = [name for name in ABOUT_COLUMNS if lines[name].is_null().all()]
    spare += [each.column for each in (*OF_INPUTS, *OF_PREDICTIONS)]
    regimes = lines.select(pl.col("regime").cast(pl.String), "key_lengths").unique()
    several = regimes["key_lengths"].is_not_null().any()
    cut = map(lengths_as_json, cut_at_separators(regimes["regime"].to_list()))
    if several and list(cut) != regimes["key_lengths"].to_list():
        return spare
    return [*spare, *KEY_COLUMNS]
