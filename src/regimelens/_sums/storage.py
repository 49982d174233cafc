"""A summary as one flat table. docs/summary-format.md describes it; users keep it for years."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from .._base import (
    MAX_SUMS,
    RegimelensError,
    check_size,
    listing,
    number_groups,
    option,
    some,
    warn,
)
from .._stats import Floats, Moments
from .about import About
from .columns import read_quantities, written_quantities
from .keys import (
    Key,
    Regime,
    cut_at_lengths,
    cut_at_separators,
    keys_as_json,
    keys_from_json,
    lengths_as_json,
)
from .merging import added_up
from .overlap import repeated
from .quantities import storable
from .record import Basis, Margin, Record
from .spellings import TRUTHS, agreed
from .weights import TOO_SMALL_TO_TEST

# From the distinct cells of the column `regime` to the labels that they stand for.
ReadLabels = Callable[[pl.Series], Sequence[Any]]

FORMAT_VERSION = 3
# SQL may hand over slices a few times finer than those that are kept.
MOST_LINES = 4 * MAX_SUMS

_PER_BLOCK = {
    "block_width": "width",
    "n_rows": "rows",
    "weight": "weight",
    "weight_squared": "weight_squared",
}
# Every table has the columns of these quantities. It has those of others only if they were summed.
_ALWAYS = ("sum_abs", "sum_signed", "sum_centred_squares", "n_reported", "sum_slack")
_KEYS = ("regime_keys", "key_lengths")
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
        for name in ("n_rows", "weight", "weight_squared", *_ALWAYS, "n_missing")
    },
    "regime_start": pl.Float64,
}
SCHEMA = {
    **_VERSION_1,
    "margin": pl.Int64,
    "block_width": pl.Float64,
    **dict.fromkeys(("n_margins", "n_regimes", "n_features"), pl.Int64),
    **dict.fromkeys(("part_sum", "part_start"), pl.Float64),
    **dict.fromkeys((*_ABOUT, *_KEYS), pl.String),
}
_OPTIONAL = {"regime_start", "part_sum", "part_start", *_ABOUT, *_KEYS}
_PART = ["part_start", "part_sum", "format_version"]
_WHOLE_PART = [
    "weighted",
    "signed",
    "n_dropped",
    "n_margins",
    "n_regimes",
    "n_features",
    "regime_keys",
    *_ABOUT,
]
TEXT_COLUMNS = ("regime", "feature", "basis", "block_column", "weighted", "signed", *_ABOUT, *_KEYS)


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
    parts = []
    for places in kinds.values():
        # The dropped rows belong to no regime, so the first part counts them all.
        part = replace(record.only(places), dropped=record.dropped if 0 in places else 0)
        position = pl.lit(pl.Series(places)).gather(pl.col("regime"))
        parts.append(_part_table(part).with_columns(regime=position))
    return pl.concat(parts)


def _part_table(record: Record) -> pl.DataFrame:
    """One line per margin, regime, block and feature."""
    count, margins = len(record.features), []
    lengths = pl.Series(values=map(lengths_as_json, record.regimes), dtype=pl.String)
    for number, margin in enumerate(record.margins, 1):
        moments = margin.moments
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
            **{name: np.repeat(getattr(moments, k), count) for name, k in _PER_BLOCK.items()},
            **written_quantities(moments),
            "key_lengths": lengths.gather(regime),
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
        "regime_keys": keys_as_json(record.keys),
        **stored_about(record.about),
    }
    table = pl.concat(margins).with_columns(**{name: pl.lit(x) for name, x in whole.items()})
    return table.select(*SCHEMA, pl.exclude(list(SCHEMA))).cast(pl.Schema(SCHEMA))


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
    return list(dict.fromkeys([*SCHEMA, *(quantity.column for quantity in storable())]))


def dispensable(lines: pl.DataFrame) -> list[str]:
    """The columns that a table of an earlier version may lack, and still take these lines."""
    all_null = [name for name in _ABOUT if lines[name].is_null().all()]
    regimes = lines.select(pl.col("regime").cast(pl.String), "key_lengths").unique()
    several = regimes["key_lengths"].is_not_null().any()
    cut = map(lengths_as_json, cut_at_separators(regimes["regime"].to_list()))
    if several and list(cut) != regimes["key_lengths"].to_list():
        return all_null
    return [*all_null, *_KEYS]


def joined(parts: Sequence[Record]) -> Record:
    """One record of all the parts of a table."""
    if len(parts) == 1:
        return parts[0]
    if twice := repeated(parts):
        raise RegimelensError(
            f"This table holds the same rows of {listing(twice)} twice, in parts with the same "
            "sums. Delete one of those parts; part_start and part_sum tell them apart."
        )
    return added_up(agreed(parts))


def read_parts(lines: pl.DataFrame, read_labels: ReadLabels) -> list[Record]:
    """The summaries among lines in any order, whose labels are in the column `key`."""
    check_size(sums=-(-len(lines) // 4))
    if lines.is_empty():
        raise RegimelensError("The input has no rows.")
    lines = lines.with_columns(
        _flag(name) if SCHEMA[name] == pl.Boolean else pl.col(name).cast(SCHEMA[name], strict=False)
        for name in SCHEMA.keys() & lines.columns
    )
    lines = lines.with_columns(
        pl.lit(None, SCHEMA[name]).alias(name) for name in _OPTIONAL - set(lines.columns)
    )
    if odd := set(lines["format_version"].unique()) - _MIGRATIONS.keys():
        raise RegimelensError(
            f"This table has format_version {some(map(str, odd))}, but this release reads up to "
            f"{FORMAT_VERSION}. If it is newer, upgrade regimelens."
        )
    return [
        _read_part(_MIGRATIONS[part["format_version"][0]](part), read_labels)
        for part in _split(lines, _PART)
    ]


def _split(lines: pl.DataFrame, by: list[str]) -> list[pl.DataFrame]:
    """The lines of each value of these columns, in their order. A single group is not copied."""
    if lines.select(by).n_unique() == 1:
        return [lines]
    return lines.sort(by, maintain_order=True).partition_by(by)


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


def damaged(problem: str) -> RegimelensError:
    """The error for a table that was altered or cut."""
    return RegimelensError(
        f"This summary table is not whole: {problem}. Store each summary as it is, and once."
    )


def _flag(name: str) -> pl.Expr:
    """Databases and their exports spell a boolean in many ways."""
    return pl.col(name).cast(pl.String).str.to_lowercase().replace_strict(TRUTHS, default=None)


def _read_part(lines: pl.DataFrame, read_labels: ReadLabels) -> Record:
    lines = _checked(lines).with_columns(regime=number_groups(lines, ["key"]))
    whole, *others = lines.select(_WHOLE_PART).unique().to_dicts()
    if others:
        raise damaged(f"its lines differ in one of {', '.join(_WHOLE_PART)}")
    regimes = lines.unique("regime").sort("regime")
    labels = read_labels(regimes["key"])
    cells = lines.select("regime", "margin", "block", "feature")
    # A sound table is spared the full search, since its first line has no twin.
    twins = cells.join(cells.head(1), on=cells.columns, how="semi", nulls_equal=True)
    if len(twins) > 1 and cells.is_duplicated().all():
        raise damaged(
            f"it holds the same rows of {listing(labels)} twice, so those blocks do not have "
            "exactly one line per feature"
        )
    places = lines.group_by("feature").agg(pl.col("feature_order").min())
    features = places.sort("feature_order", "feature")["feature"].to_list()
    margins = [
        _read_margin(own, features, regimes["regime_rows"].to_numpy())
        for own in _split(lines, ["margin"])
    ]
    for what, found in {"regimes": labels, "features": features, "margins": margins}.items():
        if len(found) != whole[f"n_{what}"]:
            raise damaged(f"it has {len(found):,} of its {whole[f'n_{what}']:,} {what}")
    starts, output = regimes["regime_start"].to_numpy(), whole["about_output"]
    try:
        whole["about_output"] = json.loads(output or "null")
    except ValueError as error:
        raise damaged(f"about_output is {output!r}, which is not JSON") from error
    keys, values = _read_keys(whole["regime_keys"], labels, regimes["key_lengths"].to_list())
    record = Record(
        keys=keys,
        regimes=values,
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


def _read_keys(
    stored: str | None, labels: Sequence[Any], lengths: Sequence[str | None]
) -> tuple[list[Key], list[Regime]]:
    """Before version 3, a table held only the labels."""
    if not stored:
        regimes = cut_at_separators(labels)
        return [Key()] * len(regimes[0]), regimes
    try:
        keys = keys_from_json(stored)
        if len(keys) == 1:
            return keys, [(label,) for label in labels]
        regimes = [cut_at_lengths(x, own or "") for x, own in zip(labels, lengths, strict=True)]
        if any(len(regime) != len(keys) for regime in regimes):
            raise ValueError(stored)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise damaged(
            "its labels do not fit its regime_keys and key_lengths. If you changed the labels, "
            "make both columns null"
        ) from error
    return keys, regimes


def _checked(lines: pl.DataFrame) -> pl.DataFrame:
    if lacking := [name for name in SCHEMA if name not in {*lines.columns, "regime"}]:
        raise damaged(f"it lacks the columns {listing(lacking)}")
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
            raise damaged(f"{name} has missing or unreadable values")
        if name in (*_PER_BLOCK, *_ALWAYS) and name != "sum_signed" and (column < 0).any():
            raise damaged(f"{name} has negative values")
    return lines


def _read_margin(lines: pl.DataFrame, features: list[str], regime_rows: Floats) -> Margin:
    (basis, column), *others = lines.select("basis", "block_column").unique().rows()
    if others or basis not in get_args(Basis):
        raise damaged("its lines differ in, or have unknown, basis or block_column")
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
        raise damaged("some blocks do not have exactly one line per feature")
    try:
        sums, bins = read_quantities(lines, count)
    except (ValueError, TypeError, pl.exceptions.InvalidOperationError) as error:
        raise damaged(f"one of its sums cannot be read ({error!s:.80})") from error
    moments = Moments(
        regime=blocks["regime"].to_numpy(),
        block=blocks["block"].to_numpy(),
        **{field: blocks[name].to_numpy() for name, field in _PER_BLOCK.items()},
        sums=sums,
        bins=bins,
    )
    if np.any(np.bincount(moments.regime, moments.rows, len(regime_rows)) != regime_rows):
        raise damaged("the blocks of a regime do not add up to its regime_rows")
    if np.any(np.bincount(moments.regime, moments.weight) == 0):
        raise RegimelensError("The weights of a regime are all zero. Leave those rows out.")
    if np.any(np.bincount(moments.regime, moments.weight_squared) == 0):
        warn(TOO_SMALL_TO_TEST)
    return Margin(basis, column, moments)
