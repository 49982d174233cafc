"""A summary as one flat table. docs/summary-format.md describes it; users keep it for years."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from .._base.errors import RegimelensError, listing, option, some, warn
from .._base.limits import MAX_SUMS, check_size
from .._engines.series import is_missing
from .._engines.table import Table
from .._scan.sums import number_groups
from .._stats.moments import Floats, Moments
from .about import About
from .merging import added_up
from .overlap import repeated
from .record import Basis, Margin, Record
from .spellings import agreed

FORMAT_VERSION = 3
# SQL may hand over slices a few times finer than those that are kept.
MOST_LINES = 4 * MAX_SUMS

_PER_BLOCK = {
    "block_width": "width",
    "n_rows": "rows",
    "weight": "weight",
    "weight_squared": "weight_squared",
}
_PER_FEATURE = {
    "sum_abs": "absolute",
    "sum_signed": "signed",
    "sum_centred_squares": "centred",
    "n_reported": "reported",
    "sum_slack": "cut_bound",
}
_ABOUT = [f"about_{name}" for name in About._fields]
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
        for name in ("n_rows", "weight", "weight_squared", *_PER_FEATURE, "n_missing")
    },
    "regime_start": pl.Float64,
}
SCHEMA = {
    **_VERSION_1,
    "margin": pl.Int64,
    "block_width": pl.Float64,
    **dict.fromkeys(("n_margins", "n_regimes", "n_features"), pl.Int64),
    **dict.fromkeys(("part_sum", "part_start"), pl.Float64),
    **dict.fromkeys(_ABOUT, pl.String),
}
_OPTIONAL = {"regime_start", "part_sum", "part_start", *_ABOUT}
_PART = ["format_version", "part_sum", "part_start"]
_WHOLE_PART = ["weighted", "signed", "n_dropped", "n_margins", "n_regimes", "n_features", *_ABOUT]
TEXT_COLUMNS = ("regime", "feature", "basis", "block_column", "weighted", "signed", *_ABOUT)


def to_table(record: Record) -> pl.DataFrame:
    """The stored table, with regimes as positions.

    Regimes with other features, or periods of another model, make a part of their own. So an
    absent feature has no line, and a query cannot take it for a zero.
    """
    kinds: dict[tuple[bytes, About | None], list[int]] = {}
    for place, (present, origin) in enumerate(zip(record.present, record.origins, strict=True)):
        kind = present.tobytes(), None if record.starts is None else origin
        kinds.setdefault(kind, []).append(place)
    if len(kinds) == 1 and record.absent is None:
        return _part_table(record)
    return pl.concat(
        _part_table(
            replace(record.only(places), dropped=record.dropped * (0 in places))
        ).with_columns(regime=pl.lit(pl.Series(places)).gather(pl.col("regime")))
        for places in kinds.values()
    )


def _part_table(record: Record) -> pl.DataFrame:
    """One line per margin, regime, block and feature."""
    count, margins = len(record.features), []
    for number, margin in enumerate(record.margins, 1):
        moments = margin.moments.with_coverage()
        regime = np.repeat(moments.regime, count)
        feature = np.tile(np.arange(count), len(moments.rows))
        in_order = record.by_appearance and not record.margins[0].in_time
        lines = {
            "regime": regime,
            "regime_order": (regime + 1) * in_order,
            "regime_rows": np.bincount(moments.regime, moments.rows)[regime],
            "regime_start": None if record.starts is None else record.starts[regime],
            "feature": pl.Series(values=record.features).gather(feature),
            "feature_order": feature + 1,
            "block": np.repeat(moments.block, count),
            **{name: np.repeat(getattr(moments, k), count) for name, k in _PER_BLOCK.items()},
            **{name: getattr(moments, k).ravel() for name, k in _PER_FEATURE.items()},
            **{"margin": number, "basis": margin.basis, "block_column": margin.column},
        }
        margins.append(pl.DataFrame(lines))
    whole = {
        "format_version": FORMAT_VERSION,
        "weighted": record.weighted,
        "signed": record.signed,
        "n_dropped": record.dropped,
        "n_missing": 0,
        "n_margins": len(record.margins),
        "n_regimes": len(record.labels),
        "n_features": count,
        "part_sum": record.moments.absolute.sum(),
        "part_start": None if record.starts is None else record.starts.min(),
        **stored_about(record.about),
    }
    columns = ((pl.lit(whole[x]) if x in whole else pl.col(x)).alias(x) for x in SCHEMA)
    return pl.concat(margins).select(columns).cast(pl.Schema(SCHEMA))


def stored_about(about: About) -> dict[str, str | None]:
    """The `about_` columns. The output is JSON, so that the class 1 is not the class "1"."""
    output = None if about.output is None else json.dumps(about.output, ensure_ascii=False)
    facts = about._asdict() | {"output": output}
    return {f"about_{name}": fact for name, fact in facts.items()}


def is_stored(names: list[Any]) -> bool:
    """Whether a table with these columns claims to be a summary."""
    return {"format_version", "sum_abs"} <= {str(name).lower() for name in names}


def label_position(table: Table | None) -> int:
    """Where a stored table has its labels."""
    names = [] if table is None else [str(name).lower() for name in table.names]
    if "format_version" not in names:
        raise RegimelensError(
            "Expected a table from Summary.to_frame, with a format_version column."
        )
    if "regime" not in names:
        raise _damaged("it lacks the columns 'regime'")
    return names.index("regime")


def from_table(table: Table, label: int) -> Record:
    """Read a stored table back. Several parts are merged."""
    parts = read_parts(table, label)
    if len(parts) == 1:
        return parts[0]
    if twice := repeated(parts):
        raise RegimelensError(
            f"This table holds the same rows of {listing(twice)} twice, in parts with the same "
            "sums. Delete one of those parts; part_start and part_sum tell them apart."
        )
    return added_up(agreed(parts))


def read_parts(table: Table, label: int) -> list[Record]:
    """The summaries in a stored table, whatever its order of rows and its letter case."""
    place = {str(name).lower(): position for position, name in enumerate(table.names)}
    columns = {name: place[name] for name in SCHEMA if name in place and name != "regime"}
    lines = table.engine.collect(table.load({"key": label, **columns}).head(MOST_LINES + 1))
    check_size(sums=-(-len(lines) // 4))
    if lines.is_empty():
        raise RegimelensError("The input has no rows.")
    lines = lines.with_columns(
        _flag(name) if SCHEMA[name] == pl.Boolean else pl.col(name).cast(SCHEMA[name], strict=False)
        for name in columns
    ).with_columns(pl.lit(None, SCHEMA[name]).alias(name) for name in _OPTIONAL - columns.keys())
    if odd := set(lines["format_version"].unique()) - _MIGRATIONS.keys():
        raise RegimelensError(
            f"This table has format_version {some(map(str, odd))}, but this release reads up to "
            f"{FORMAT_VERSION}. If it is newer, upgrade regimelens."
        )
    return [
        _read_part(_MIGRATIONS[part["format_version"][0]](part), table, label)
        for part in lines.sort("part_start", "part_sum", maintain_order=True).partition_by(_PART)
    ]


def _from_version_1(lines: pl.DataFrame) -> pl.DataFrame:
    """It has one margin, and leaves its grid to be worked out. Its counts cannot be checked."""
    counts = {"n_regimes": pl.col("key").n_unique()}
    if "feature" in lines:
        counts["n_features"] = pl.col("feature").n_unique()
    return lines.with_columns(margin=1, n_margins=1, block_width=0.0, **counts)


# From each version that was ever written to the current one.
_MIGRATIONS: dict[int, Callable[[pl.DataFrame], pl.DataFrame]] = {
    1: _from_version_1,
    2: lambda lines: lines,
    3: lambda lines: lines,
}


def _damaged(problem: str) -> RegimelensError:
    return RegimelensError(
        f"This summary table is not whole: {problem}. Store each summary as it is, and once."
    )


def _flag(name: str) -> pl.Expr:
    """Databases and their exports spell a boolean in many ways."""
    spellings = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
    return pl.col(name).cast(pl.String).str.to_lowercase().replace_strict(spellings, default=None)


def _read_part(lines: pl.DataFrame, table: Table, label: int) -> Record:
    lines = _checked(lines).with_columns(regime=number_groups(lines, ["key"]))
    whole, *others = lines.select(_WHOLE_PART).unique().to_dicts()
    if others:
        raise _damaged(f"its lines differ in one of {', '.join(_WHOLE_PART)}")
    regimes = lines.unique("regime").sort("regime")
    labels = table.labels(label, regimes["key"])
    if any(map(is_missing, labels)):
        raise RegimelensError("Some rows have a missing label. Fill them in, or leave them out.")
    keys = lines.select("regime", "margin", "block", "feature")
    # A sound table is spared the full search, since its first line has no twin.
    twins = keys.join(keys.head(1), on=keys.columns, how="semi", nulls_equal=True)
    if len(twins) > 1 and keys.is_duplicated().all():
        raise _damaged(
            f"it holds the same rows of {listing(labels)} twice, so those blocks do not have "
            "exactly one line per feature"
        )
    places = lines.group_by("feature").agg(pl.col("feature_order").min())
    features = places.sort("feature_order", "feature")["feature"].to_list()
    margins = [
        _read_margin(own, features, regimes["regime_rows"].to_numpy())
        for own in lines.sort("margin").partition_by("margin")
    ]
    for what, found in {"regimes": labels, "features": features, "margins": margins}.items():
        if len(found) != whole[f"n_{what}"]:
            raise _damaged(f"it has {len(found):,} of its {whole[f'n_{what}']:,} {what}")
    starts, output = regimes["regime_start"].to_numpy(), whole["about_output"]
    try:
        whole["about_output"] = json.loads(output or "null")
    except ValueError as error:
        raise _damaged(f"about_output is {output!r}, which is not JSON") from error
    record = Record(
        labels=labels,
        features=features,
        margins=margins,
        weighted=whole["weighted"],
        signed=whole["signed"],
        dropped=whole["n_dropped"],
        by_appearance=bool(regimes["regime_order"].max()),
        starts=starts if np.isfinite(starts).all() else None,
        origins=[About(*(None if whole[x] == "" else whole[x] for x in _ABOUT))] * len(labels),
    )
    return record.sorted(regimes["regime_order"].to_numpy()).settled()


def _checked(lines: pl.DataFrame) -> pl.DataFrame:
    if lacking := [name for name in SCHEMA if name not in {*lines.columns, "regime"}]:
        raise _damaged(f"it lacks the columns {listing(lacking)}")
    lines = lines.with_columns(pl.col("block_column").fill_null(""))
    # SQL cannot raise everywhere, so it counts what is missing and leaves the refusal to us.
    gaps = lines.filter(pl.col("n_missing") > 0, margin=1).group_by("feature")
    if counts := gaps.agg(pl.col("n_missing").sum()).sort("feature").rows():
        raise RegimelensError(
            f"Missing values (null, NaN or infinite) in {some(f'{x!r} ({n:,})' for x, n in counts)}"
            ", or in those rows' label, time, cluster or weight, where a negative weight counts "
            f"too. Repair them, or pass {option('missing', 'drop')} or {option('missing', 'zero')}"
            ". In a long table, also look for repeated lines, and for lines of one row that "
            "differ in time, cluster or weight."
        )
    for name in SCHEMA.keys() - {"regime", *_OPTIONAL}:
        column = lines[name]
        if column.has_nulls() or (column.dtype == pl.Float64 and not column.is_finite().all()):
            raise _damaged(f"{name} has missing or unreadable values")
        if name in _PER_BLOCK | _PER_FEATURE and name != "sum_signed" and (column < 0).any():
            raise _damaged(f"{name} has negative values")
    return lines


def _read_margin(lines: pl.DataFrame, features: list[str], regime_rows: Floats) -> Margin:
    (basis, column), *others = lines.select("basis", "block_column").unique().rows()
    if others or basis not in get_args(Basis):
        raise _damaged("its lines differ in, or have unknown, basis or block_column")
    count = len(features)
    place = pl.col("feature").replace_strict(features, range(count))
    lines = lines.with_columns(place=place).sort("regime", "block", "place")
    blocks = lines.gather_every(count)

    def matrix(name: str) -> Floats:
        return lines[name].cast(pl.Float64).to_numpy(writable=True).reshape(-1, count)

    if (
        len(lines) % count
        or np.any(matrix("place") != np.arange(count))
        or any(np.ptp(matrix(name), axis=1).any() for name in ("regime", "block", "n_rows"))
    ):
        raise _damaged("some blocks do not have exactly one line per feature")
    sums: dict[str, Any] = {field: matrix(name) for name, field in _PER_FEATURE.items()}
    if (lines["n_reported"] == lines["n_rows"]).all():
        sums["reported"] = sums["cut_bound"] = np.empty((len(blocks), 0))
    sums |= {field: blocks[name].to_numpy() for name, field in _PER_BLOCK.items()}
    moments = Moments(regime=blocks["regime"].to_numpy(), block=blocks["block"].to_numpy(), **sums)
    if np.any(np.bincount(moments.regime, moments.rows, len(regime_rows)) != regime_rows):
        raise _damaged("the blocks of a regime do not add up to its regime_rows")
    if np.any(np.bincount(moments.regime, moments.weight) == 0):
        raise RegimelensError("The weights of a regime are all zero. Leave those rows out.")
    if np.any(np.bincount(moments.regime, moments.weight_squared) == 0):
        warn(
            "The weights in this summary were too small to be squared, so nothing can be tested. "
            "Make it again, with all weights multiplied by one number that brings them near 1."
        )
    return Margin(basis, column, moments)
