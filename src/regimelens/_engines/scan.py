"""The scan: one group-by in the caller's engine, and the checks that ride along with it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._errors import RegimelensError, counted, listing, some, warn
from .._limits import MAX_REGIMES
from .._stats.moments import Floats, Ints, Moments
from .base import Engine, Frame, StreamConsumedError
from .blocking import Blocking, add_blocks, check_regimes, count_regimes
from .numbers import Numbers, Request, Sums, Tally, number_groups
from .series import is_missing

KEY_SEPARATOR = " / "


@dataclass(frozen=True)
class Excluded:
    """Stands for the label of rows that cannot be used.

    Attributes:
        reason: Completes "3 rows with ...".
        remedy: What to do about it; None if the caller asked for such rows to be dropped.
    """

    reason: str
    remedy: str | None


@dataclass(frozen=True)
class Key:
    """One column of the regime: its name for messages, and how to read its labels back."""

    name: str
    decode: Callable[[pl.Series], list[Any]]


@dataclass(frozen=True)
class Rows:
    """A caller's table made regular.

    Attributes:
        engine: Where the frame is.
        frame: Has `key0`, `key1`, ... and, where they apply, `time` (a float), `unit` (an integer
            that rows of one block share), `weight`, `position` and `length`.
        outline: The same without the SHAP values, which is quicker to plan for.
        keys: One for each key column.
        numbers: The SHAP values; None to count rows only.
        features: Their names, if they are known before the scan.
        drop: Whether rows with anything missing are left out, rather than refused.
        blocking: How to form blocks; None when only means are needed.
        block_name: The time or cluster column, for messages.
        length: How long the vectors that hold the values must be.
    """

    engine: Engine
    frame: Frame
    outline: Frame
    keys: Sequence[Key]
    numbers: Numbers | None
    features: Sequence[Any]
    drop: bool
    blocking: Blocking | None = None
    block_name: str = ""
    length: int | None = None

    def lacking(self, what: str) -> Excluded:
        """Rows without a label, a time, a cluster or a weight."""
        remedy = "Fill them in, or pass missing='drop' to leave those rows out."
        return Excluded(f"a missing {what}", None if self.drop else remedy)


@dataclass(frozen=True)
class Scan:
    """What is left of the rows. `moments.regime` points into `labels`."""

    labels: list[Any]
    features: list[Any]
    moments: Moments
    dropped: int
    #: False if the labels are simply in their own order.
    by_appearance: bool
    #: Each regime's first time, if rows have one.
    starts: Floats | None


def scan(rows: Rows) -> Scan:
    """Reduce the rows to sums by regime and block."""
    frame, request = _plan(rows)
    if rows.numbers is None:
        terms = request.terms(rows.engine)
        sums = Sums(rows.engine.aggregate(frame, request.by, terms, 4 * MAX_REGIMES))
    else:
        sums = rows.numbers.reduce(frame, request)
    if sums.groups.is_empty():
        raise RegimelensError("The input has no rows.")

    _check_tallies(rows, sums.groups)
    labels, regime, dropped = _regimes(rows, sums.groups)
    features = sums.features or list(rows.features)
    moments = _moments(rows, sums, regime).take(regime >= 0)
    _check_finite(rows, moments, features)
    moments = moments.pooled(moments.block)
    if idle := [
        labels[i] for i in np.flatnonzero(np.bincount(moments.regime, moments.weight) == 0)
    ]:
        raise RegimelensError(f"The weights of {listing(idle)} are all zero. Leave those rows out.")
    starts = None
    if "time" in rows.frame.columns:
        starts = _earliest(sums.groups, regime, len(labels))
    return Scan(labels, features, moments, dropped, "earliest" in request.tallies, starts)


def _plan(rows: Rows) -> tuple[Frame, Request]:
    frame, columns = rows.frame, rows.frame.columns
    keys = [f"key{index}" for index in range(len(rows.keys))]
    tallies: dict[str, Tally] = {"n_rows": ("count", "")}
    if "time" in columns or rows.engine.ordered:
        tallies["earliest"] = ("min", "time" if "time" in columns else "position")
    if rows.length is not None:
        tallies |= {"shortest": ("min", "length"), "longest": ("max", "length")}

    # Rows to be dropped are grouped apart, not filtered out, so that this scan counts them too.
    flags = []
    if rows.drop and rows.numbers is not None:
        frame = rows.numbers.mark_complete(frame)
        flags.append("complete")
    if weighted := "weight" in columns:
        weight = nw.col("weight")
        frame = frame.with_columns(weighed=~weight.is_null(), squared=weight * weight)
        flags.append("weighed")
        tallies |= {
            "total_weight": ("sum", "weight"),
            "weight_squared": ("sum", "squared"),
            "lightest": ("min", "weight"),
        }
    by = [*keys, *flags]
    if rows.blocking is None:
        count_regimes(rows.engine, rows.outline, keys, peek=True)
    else:
        outline, features = frame if flags else rows.outline, len(rows.features)
        frame = add_blocks(rows.engine, frame, outline, keys, flags, rows.blocking, features)
        by.append("block")
    return frame, Request(by, tallies, weighted, spread=rows.blocking is not None)


def _regimes(rows: Rows, groups: pl.DataFrame) -> tuple[list[Any], Ints, int]:
    """The labels in order, each group's place among them (−1 if excluded), and the rows dropped."""
    keys = [f"key{index}" for index in range(len(rows.keys))]
    combination = number_groups(groups, keys)
    distinct = groups.select(keys)[np.unique(combination, return_index=True)[1]]
    check_regimes(len(distinct))
    decoded = [key.decode(column) for key, column in zip(rows.keys, distinct, strict=True)]
    found = [_label(rows, parts) for parts in zip(*decoded, strict=True)]

    excluded: Counter[Excluded] = Counter()
    sizes = groups["n_rows"].to_numpy()
    kept = np.array([not isinstance(parts, Excluded) for parts in found])[combination]
    for index in np.flatnonzero(~kept):
        excluded[found[combination[index]]] += int(sizes[index])
    for column, what in (("block", rows.block_name), ("weighed", "weight"), ("complete", "value")):
        if column in groups:
            fine = groups[column].is_not_null() if column == "block" else groups[column]
            lost = kept & ~fine.fill_null(False).to_numpy()
            excluded[rows.lacking(what)] += int(sizes[lost].sum())
            kept &= ~lost
    _report(+excluded, any_left=bool(kept.any()))

    earliest = _earliest(groups, np.where(kept, combination, -1), len(found))
    used = np.unique(combination[kept])
    ordered = dict.fromkeys(found[i] for i in in_order(used.tolist(), earliest, found))
    place = {parts: position for position, parts in enumerate(ordered)}
    regime = np.array([place.get(parts, -1) for parts in found])[combination]
    return _joined(list(ordered)), np.where(kept, regime, -1), excluded.total()


def _earliest(groups: pl.DataFrame, owner: Ints, owners: int) -> Floats:
    """The first time or position among each owner's groups. An owner of −1 is none."""
    earliest = np.full(owners, np.inf)
    if "earliest" in groups:
        first = groups["earliest"].cast(pl.Float64).to_numpy()
        np.fmin.at(earliest, owner[owner >= 0], first[owner >= 0])
    return earliest


def in_order(indices: list[int], earliest: Any, labels: Sequence[Any]) -> list[int]:
    """Sort by first time or appearance, then by label: as text, if labels cannot be compared."""
    try:
        return sorted(indices, key=lambda index: (earliest[index], labels[index]))
    except TypeError:
        return sorted(indices, key=lambda index: (earliest[index], str(labels[index])))


def _label(rows: Rows, parts: tuple[Any, ...]) -> Any:
    for key, part in zip(rows.keys, parts, strict=True):
        if isinstance(part, Excluded):
            return part
        if isinstance(part, list | dict):
            raise RegimelensError(
                f"Labels must be single values, but {key.name} holds {part!r:.40}."
            )
        if is_missing(part):
            return rows.lacking(key.name)
    # Adding zero turns −0.0 into 0.0, which engines otherwise disagree on.
    return tuple(part + 0.0 if isinstance(part, float) else part for part in parts)


def _joined(combinations: list[tuple[Any, ...]]) -> list[Any]:
    if len(combinations[0]) == 1:
        return [label for (label,) in combinations]
    labels = [KEY_SEPARATOR.join(map(str, parts)) for parts in combinations]
    if clashes := [label for label, count in Counter(labels).items() if count > 1]:
        raise RegimelensError(
            f"Different regimes would share the label {listing(clashes)}, because keys are joined "
            f"with {KEY_SEPARATOR!r}. Combine the keys into one column yourself."
        )
    return labels


def _report(excluded: Counter[Excluded], *, any_left: bool) -> None:
    for cause, count in excluded.items():
        if cause.remedy is not None:
            raise RegimelensError(
                f"Found {counted(count, 'row')} with {cause.reason}. {cause.remedy}"
            )
    dropped = some(f"{counted(n, 'row')} with {cause.reason}" for cause, n in excluded.items())
    if not any_left:
        raise RegimelensError(f"No rows are left after dropping {dropped}.")
    if excluded:
        warn(f"Dropped {dropped}.")


def _check_tallies(rows: Rows, groups: pl.DataFrame) -> None:
    if "lightest" in groups and (groups["lightest"] < 0).any():
        raise RegimelensError(f"Weights must not be negative; found {groups['lightest'].min()!r}.")
    if rows.length is None:
        return
    lengths = {*groups["shortest"].drop_nulls(), *groups["longest"].drop_nulls()}
    if odd := sorted(lengths - {rows.length}):
        raise RegimelensError(
            f"Every vector must hold {rows.length} values, but some hold {some(map(str, odd))}. "
            "Check names and bias; if there are several classes, pass output=."
        )


def _moments(rows: Rows, sums: Sums, regime: Ints) -> Moments:
    groups = sums.groups

    def floats(name: str) -> Any:
        return groups[name].cast(pl.Float64).to_numpy() if name in groups else None

    block = floats("earliest" if rows.blocking == "time" else "block")
    squared = floats("weight_squared")
    names = ("absolute", "signed", "centred", "reported", "slack")
    matrices = {name: sums.matrices.get(name, np.empty((len(groups), 0))) for name in names}
    return Moments(
        regime=regime,
        block=np.zeros(len(groups)) if block is None else block,
        rows=groups["n_rows"].cast(pl.Int64).to_numpy(),
        weight=sums.weight,
        weight_squared=sums.weight if squared is None else squared,
        **matrices,
    )


def _check_finite(rows: Rows, moments: Moments, features: Sequence[Any]) -> None:
    """A missing value spoils its sums. Only then is it worth a second scan to count them."""
    finite = np.isfinite(moments.absolute).all(axis=0)
    if moments.centred.size:
        finite &= np.isfinite(moments.centred).all(axis=0)
    if finite.all() or rows.numbers is None:
        return
    spoilt = listing(features[index] for index in np.flatnonzero(~finite).tolist())
    try:
        counts = {name: n for name, n in rows.numbers.count_missing(rows.frame).items() if n}
    except StreamConsumedError:
        found = spoilt
    else:
        if not counts:
            raise RegimelensError(f"The values of {spoilt} are too large to add up. Rescale them.")
        found = some(f"{str(name)!r} ({n:,})" for name, n in counts.items())
    raise RegimelensError(
        f"Missing values (null, NaN or infinite) in {found}. Pass missing='drop' to leave those "
        "rows out, or missing='zero' to read the values as 0."
    )
