"""A summary as one flat table. docs/summary-format.md describes it; users keep it for years."""

from typing import Any, get_args

import numpy as np
import polars as pl

from .._engines import open_table
from .._engines.base import Home, Table
from .._engines.numbers import check_groups, number_groups
from .._engines.series import is_missing
from .._errors import RegimelensError, listing, some
from .._inputs.prepare import Basis
from .._stats.blocks import MAX_CELLS
from .._stats.moments import Floats, Moments
from .record import Record

FORMAT_VERSION = 1

_WHOLE_TABLE = {
    "format_version": pl.Int64,
    "basis": pl.String,
    "block_column": pl.String,
    "weighted": pl.Boolean,
    "signed": pl.Boolean,
    "n_dropped": pl.Int64,
}
_KEYS = {
    "regime": pl.Int64,
    "regime_order": pl.Int64,
    "regime_rows": pl.Int64,
    "feature": pl.String,
    "feature_order": pl.Int64,
    "block": pl.Float64,
}
_PER_BLOCK = {"n_rows": "rows", "weight": "weight", "weight_squared": "weight_squared"}
_PER_FEATURE = {
    "sum_abs": "absolute",
    "sum_signed": "signed",
    "sum_centred_squares": "centred",
    "n_reported": "reported",
    "sum_slack": "slack",
}
SCHEMA = {
    **_WHOLE_TABLE,
    **_KEYS,
    **{
        name: pl.Int64 if name.startswith("n_") else pl.Float64
        for name in (*_PER_BLOCK, *_PER_FEATURE, "n_missing")
    },
    "regime_start": pl.Float64,
}
_OPTIONAL = {"regime_start"}


TEXT_COLUMNS = ("regime", "feature", "basis", "block_column", "weighted", "signed")


def to_table(record: Record) -> pl.DataFrame:
    """One line per regime, block and feature, with regimes as positions."""
    moments, count = record.with_coverage(), len(record.features)
    regime = np.repeat(moments.regime, count)
    feature = np.tile(np.arange(count), len(moments.rows))
    lines = pl.DataFrame(
        {
            "regime": regime,
            "regime_order": (regime + 1) * (record.by_appearance and not record.in_time),
            "regime_rows": moments.pooled().rows[regime],
            "feature": pl.Series(values=record.features).gather(feature),
            "feature_order": feature + 1,
            "block": np.repeat(moments.block, count),
            **{name: np.repeat(getattr(moments, k), count) for name, k in _PER_BLOCK.items()},
            **{name: getattr(moments, k).ravel() for name, k in _PER_FEATURE.items()},
        }
    ).with_columns(
        format_version=FORMAT_VERSION,
        basis=pl.lit(record.basis),
        block_column=pl.lit(record.block_column),
        weighted=record.weighted,
        signed=record.signed,
        n_dropped=record.dropped,
        n_missing=0,
        regime_start=pl.lit(None) if record.starts is None else pl.Series(record.starts[regime]),
    )
    return lines.select(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items())


def is_stored(names: list[Any]) -> bool:
    """Whether a table with these columns claims to be a summary."""
    return {"format_version", "sum_abs"} <= {str(name).lower() for name in names}


def _damaged(problem: str) -> RegimelensError:
    return RegimelensError(
        f"This summary table is not whole: {problem}. Store each summary as it is, open each with "
        "Summary.from_frame, and add them with merge."
    )


def from_table(frame: Any) -> tuple[Record, Home]:
    """Read a stored table back, in any row order and letter case."""
    table = open_table(frame)
    place = {} if table is None else {str(name).lower(): p for p, name in enumerate(table.names)}
    if table is None or "format_version" not in place:
        raise RegimelensError(
            "Expected a table from Summary.to_frame, with a format_version column."
        )
    lines = _read(table, place)
    _check_complete(lines)
    whole = lines.select(*_WHOLE_TABLE).unique().to_dicts()
    if len(whole) > 1 or whole[0]["basis"] not in get_args(Basis):
        raise _damaged(f"its lines differ in, or have unknown, {', '.join(_WHOLE_TABLE)}")

    lines = lines.with_columns(regime=number_groups(lines, ["key0"]))
    regimes = lines.unique("regime").sort("regime")
    labels = table.decoder(place["regime"])(regimes["key0"])
    if any(map(is_missing, labels)):
        raise RegimelensError("Some rows have a missing label. Fill them in, or leave them out.")
    places = lines.group_by("feature").agg(pl.col("feature_order").min())
    features = places.sort("feature_order", "feature")["feature"].to_list()
    moments = _moments(lines, features)
    if np.any(np.bincount(moments.regime, moments.rows) != regimes["regime_rows"].to_numpy()):
        raise _damaged("the blocks of a regime do not add up to its regime_rows")
    if np.any(np.bincount(moments.regime, moments.weight) == 0):
        raise RegimelensError("The weights of a regime are all zero. Leave those rows out.")
    starts = regimes["regime_start"].to_numpy()
    record = Record(
        labels=labels,
        features=features,
        moments=moments,
        dropped=whole[0]["n_dropped"],
        by_appearance=bool(regimes["regime_order"].max()),
        starts=starts if np.isfinite(starts).all() else None,
        **{name: whole[0][name] for name in ("basis", "block_column", "weighted", "signed")},
    )
    ordered = record.sorted(regimes["regime_order"].to_numpy())
    return ordered.settled(), table.home(place["regime"])


def _read(table: Table, place: dict[str, int]) -> pl.DataFrame:
    columns = {
        "key0" if name == "regime" else name: place[name] for name in SCHEMA if name in place
    }
    # SQL may hand over slices a few times finer than those that are kept.
    lines = table.engine.collect(table.load(columns).head(4 * MAX_CELLS + 1))
    check_groups(-(-len(lines) // 4), 1)
    if lines.is_empty():
        raise RegimelensError("The input has no rows.")
    versions = set(lines["format_version"].cast(pl.Int64, strict=False))
    if versions != {FORMAT_VERSION}:
        raise RegimelensError(
            f"This table has format_version {some(map(str, versions))}, but "
            f"this release reads {FORMAT_VERSION}. If it is newer, upgrade regimelens."
        )
    if lacking := [name for name in SCHEMA if name not in {*place, *_OPTIONAL}]:
        raise _damaged(f"it lacks the columns {listing(lacking)}")
    lines = lines.with_columns(**dict.fromkeys(_OPTIONAL - place.keys()))
    types = {name: dtype for name, dtype in SCHEMA.items() if name != "regime"}
    lines = lines.with_columns(
        _flag(name) if dtype == pl.Boolean else pl.col(name).cast(dtype, strict=False)
        for name, dtype in types.items()
    )
    return lines.with_columns(pl.col("block_column").fill_null(""))


def _flag(name: str) -> pl.Expr:
    """Databases and their exports spell a boolean in many ways."""
    spellings = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
    return pl.col(name).cast(pl.String).str.to_lowercase().replace_strict(spellings, default=None)


def _check_complete(lines: pl.DataFrame) -> None:
    """SQL cannot raise everywhere, so it counts what is missing and leaves the refusal to us."""
    gaps = lines.group_by("feature").agg(pl.col("n_missing").sum()).filter(pl.col("n_missing") > 0)
    if len(gaps):
        found = some(f"{name!r} ({count:,})" for name, count in gaps.sort("feature").iter_rows())
        raise RegimelensError(
            f"Missing values (null, NaN or infinite) in {found}, or in those rows' label, time, "
            "cluster or weight, where a negative weight counts too. Repair them, or pass "
            "missing='drop' or missing='zero'. In a long table, also look for repeated lines, and "
            "for lines of one row that differ in time, cluster or weight."
        )
    for name in SCHEMA.keys() - {"regime", *_OPTIONAL}:
        column = lines[name]
        if column.has_nulls() or (column.dtype == pl.Float64 and not column.is_finite().all()):
            raise _damaged(f"{name} has missing or unreadable values")
        if name in _PER_BLOCK | _PER_FEATURE and name != "sum_signed" and (column < 0).any():
            raise _damaged(f"{name} has negative values")


def _moments(lines: pl.DataFrame, features: list[str]) -> Moments:
    count = len(features)
    column = pl.col("feature").replace_strict(features, range(count))
    lines = lines.with_columns(column=column).sort("regime", "block", "column")
    blocks = lines.gather_every(count)

    def matrix(name: str) -> Floats:
        return lines[name].cast(pl.Float64).to_numpy(writable=True).reshape(-1, count)

    if (
        len(lines) % count
        or np.any(matrix("column") != np.arange(count))
        or any(np.ptp(matrix(name), axis=1).any() for name in ("regime", "block", "n_rows"))
    ):
        raise _damaged("some blocks do not have exactly one line per feature")
    sums: dict[str, Any] = {field: matrix(name) for name, field in _PER_FEATURE.items()}
    if (lines["n_reported"] == lines["n_rows"]).all():
        sums["reported"] = sums["slack"] = np.empty((len(blocks), 0))
    per_block: dict[str, Any] = {
        field: blocks[name].to_numpy() for name, field in _PER_BLOCK.items()
    }
    return Moments(blocks["regime"].to_numpy(), blocks["block"].to_numpy(), **per_block, **sums)
