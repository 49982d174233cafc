"""From a stored table of any version back to records, with the checks that it is whole."""

import json
from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
import polars as pl

from .._base import RegimelensError, check_size, listing, number_groups, option, some, warn
from .._stats import Floats, Ints, Moments
from .about import About
from .columns import read_quantities
from .keys import Key, Regime, cut_at_lengths, cut_at_separators, keys_from_json
from .merging import added_up
from .outcomes import with_checked_outcomes
from .overlap import repeated
from .products import PRODUCTS, read_products
from .quantities import OF_DRAWS
from .record import Basis, Margin, Record
from .segments import Segmentation, as_level, each_once
from .spellings import TRUTHS, agreed
from .storage import (
    ABOUT_COLUMNS,
    ALWAYS,
    BY_COLUMN,
    FORMAT_VERSION,
    KEY_COLUMNS,
    PER_BLOCK,
    SCHEMA,
    level_columns,
)
from .weights import TOO_SMALL_TO_TEST

# From the distinct cells of the column `regime` to the labels that they stand for.
ReadLabels = Callable[[pl.Series], Sequence[Any]]

_OPTIONAL = {"regime_start", "part_sum", "part_start", *ABOUT_COLUMNS, *KEY_COLUMNS}
_PART = ["part_start", "part_sum", "format_version"]
_WHOLE_PART = [
    "weighted",
    "signed",
    "n_dropped",
    "n_margins",
    "n_regimes",
    "n_features",
    "regime_keys",
    *ABOUT_COLUMNS,
]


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
    4: lambda lines: lines,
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
    by, cell = read_cells(lines) if lines["format_version"][0] >= 4 else (None, None)
    lines = lines.with_columns(cell=0 if cell is None else pl.Series(cell))
    cells = lines.select("regime", "margin", "block", "cell", "feature")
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
        _read_margin(own, features, regimes["regime_rows"].to_numpy(), by)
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
    keys, values = read_keys(whole["regime_keys"], labels, regimes["key_lengths"].to_list())
    about = About(*(None if whole[name] == "" else whole[name] for name in ABOUT_COLUMNS))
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
        origins=[about] * len(labels),
        products=_read_products(lines, len(labels), features),
        by=by,
    )
    return with_checked_outcomes(record).sorted(regimes["regime_order"].to_numpy()).settled()


def read_cells(lines: pl.DataFrame) -> tuple[Segmentation, Ints]:
    """The segments of stored lines, and each line's cell."""
    try:
        (text,) = lines[BY_COLUMN].unique()
        columns, found = [*map(str, json.loads(text))], {}
        for name, stored in zip(columns, level_columns(columns), strict=True):
            distinct, places = each_once(lines[stored])
            found[name] = [*map(as_level, distinct)], places
        return Segmentation.of(found)
    except RegimelensError:
        raise
    except (ValueError, TypeError, pl.exceptions.PolarsError) as error:
        raise damaged(f"its {BY_COLUMN} or its levels are missing or unreadable") from error


def _read_products(lines: pl.DataFrame, regimes: int, features: list[str]) -> Floats | None:
    if PRODUCTS not in lines:
        return None
    place = pl.col("feature").replace_strict(features, range(len(features)))
    try:
        return read_products(lines.select("regime", PRODUCTS, place=place), regimes, len(features))
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise damaged(f"its {PRODUCTS} cannot be read ({error!s:.80})") from error


def read_keys(
    stored: str | None, labels: Sequence[Any], lengths: Sequence[str | None]
) -> tuple[list[Key], list[Regime]]:
    """The keys and the regimes of stored labels. Before version 3, a table held only the labels."""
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
    is_sampled = _check_brackets(lines)
    for name in SCHEMA.keys() - {"regime", *_OPTIONAL}:
        column = lines[name]
        if column.has_nulls() or (column.dtype == pl.Float64 and not column.is_finite().all()):
            raise damaged(f"{name} has missing or unreadable values")
        may_be_negative = name == "sum_signed" or (name == "sum_abs" and is_sampled)
        if name in (*PER_BLOCK, *ALWAYS) and not may_be_negative and (column < 0).any():
            raise damaged(f"{name} has negative values")
    return lines


def _check_brackets(lines: pl.DataFrame) -> bool:
    """Whether a part is of sampled values. Without their brackets, those would pass for exact."""
    if not About(method=lines["about_method"][0]).is_sampled:
        return False
    for name in (quantity.column for quantity in OF_DRAWS):
        sums = lines[name].cast(pl.Float64, strict=False) if name in lines else None
        if sums is None or sums.has_nulls() or not (sums.is_finite() & (sums >= 0)).all():
            raise damaged(f"its values are sampled, but {name} is missing or unreadable")
    return True


def _read_margin(
    lines: pl.DataFrame, features: list[str], regime_rows: Floats, by: Segmentation | None
) -> Margin:
    (basis, column), *others = lines.select("basis", "block_column").unique().rows()
    if others or basis not in get_args(Basis):
        raise damaged("its lines differ in, or have unknown, basis or block_column")
    count = len(features)
    place = pl.col("feature").replace_strict(features, range(count))
    lines = lines.with_columns(place=place).sort("regime", "block", "cell", "place")
    blocks = lines.gather_every(count)

    def matrix(name: str) -> Floats:
        return lines[name].cast(pl.Float64).to_numpy(writable=True).reshape(-1, count)

    if (
        len(lines) % count
        or np.any(matrix("place") != np.arange(count))
        or any(np.ptp(matrix(name), axis=1).any() for name in ("regime", "block", "cell", "n_rows"))
    ):
        raise damaged("some blocks do not have exactly one line per feature")
    try:
        sums, bins = read_quantities(lines, count)
    except (ValueError, TypeError, pl.exceptions.InvalidOperationError) as error:
        raise damaged(f"one of its sums cannot be read ({error!s:.80})") from error
    moments = Moments(
        regime=blocks["regime"].to_numpy(),
        block=blocks["block"].to_numpy(),
        **{field: blocks[name].to_numpy() for name, field in PER_BLOCK.items()},
        sums=sums,
        bins=bins,
        cell=blocks["cell"].to_numpy() if by else None,
    )
    if np.any(np.bincount(moments.regime, moments.rows, len(regime_rows)) != regime_rows):
        raise damaged("the blocks of a regime do not add up to its regime_rows")
    if np.any(np.bincount(moments.regime, moments.weight) == 0):
        raise RegimelensError("The weights of a regime are all zero. Leave those rows out.")
    if np.any(np.bincount(moments.regime, moments.weight_squared) == 0):
        warn(TOO_SMALL_TO_TEST)
    return Margin(basis, column, moments)
