"""From the groups of a scan to a record: regimes in order, without the rows that cannot count."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
import polars as pl

from .._base import (
    NoRowsError,
    RegimelensError,
    check_size,
    counted,
    listing,
    number_groups,
    option,
    some,
    warn,
)
from .._engines import Table, is_missing
from .._plan import ALL_ROWS, Blocking, Plan, RegimeKey, Vector, WideValues
from .._stats import Bools, Floats, Ints, Moments, Summed
from .._sums import (
    BIN_BRACKET,
    DAY,
    About,
    Margin,
    Period,
    Record,
    Regime,
    Segmentation,
    as_level,
    as_regime,
    check_comparable,
    check_distinct,
    check_one_model,
    check_weights,
    each_once,
    earliest,
    in_order,
    label_of,
    pooled,
    refuse_sampled_rows,
    storable,
)
from .grouping import key_names, level_names, per_block
from .outcomes import check_labels
from .products import by_regime
from .query import as_matrix
from .roles import OUTSIDE, period_labels
from .sums import Sums


@dataclass(frozen=True)
class Excluded:
    """Stands for the label of rows that cannot be used.

    Attributes:
        reason: Completes "3 rows with ...".
        remedy: What to do about it, unless the caller asked for such rows to be dropped.
        dropped: Whether the caller did.
    """

    reason: str
    remedy: str
    dropped: bool

    @classmethod
    def lacking(cls, what: str, plan: Plan) -> "Excluded":
        """Rows without a label, a time, a cluster, a weight or a value."""
        remedy = f"Fill them in, or pass {option('missing', 'drop')} to leave those rows out."
        return cls(f"a missing {what}", remedy, plan.missing == "drop")


class _Regimes(NamedTuple):
    """The regimes in order, each group's place among them or −1, and the rows dropped."""

    regimes: list[Regime]
    place: Ints
    dropped: Counter[Excluded]


def to_record(plan: Plan, table: Table, sums: Sums) -> Record:
    """Check the groups, and keep those that count."""
    groups, wide = sums.groups, plan.values if isinstance(plan.values, WideValues) else None
    if groups.is_empty():
        raise NoRowsError("The input has no rows.")
    if plan.weight and (groups["lightest"] < 0).any():
        raise RegimelensError(f"Weights must not be negative; found {groups['lightest'].min()!r}.")
    if wide and isinstance(wide.numbers, Vector):
        _check_lengths(groups, wide.numbers.width)

    if plan.scoring and plan.scoring.outcome and plan.scoring.labels:
        check_labels(plan.scoring.outcome, plan.scoring.labels, table, groups)

    def floats(name: str, default: Floats) -> Floats:
        return groups[name].cast(pl.Float64).to_numpy() if name in groups else default

    zeros = np.zeros(len(groups))
    first, margin = floats("earliest", zeros), floats("margin", zeros)
    rows = groups["n_rows"].cast(pl.Int64).to_numpy()
    regimes, regime, dropped = _regimes(plan, table, groups, np.where(margin == 0, rows, 0), first)
    labels = [label_of(each) for each in regimes]
    _check_times_of_day(plan, first[regime >= 0])
    by, cell = _cells(plan, table, groups, regime >= 0) if plan.by else (None, None)
    moments = Moments(
        regime=regime,
        block=np.where((margin == 0) & bool(plan.slices), first, floats("block", zeros)),
        width=zeros,
        rows=rows,
        weight=sums.weight,
        weight_squared=floats("weight_squared", sums.weight),
        sums=_by_quantity(plan, sums),
        bins=plan.binning.counts if plan.binning else (),
        cell=cell,
    )
    margins = []
    for index, blocking in enumerate(plan.margins or [Blocking("rows")]):
        own = moments.take((regime >= 0) & (margin == index))
        with np.errstate(all="ignore"):
            margins.append(
                Margin(blocking.basis, blocking.name, own.pooled(own.block, by_cell=True))
            )
    totals = np.bincount(own.regime, own.weight).astype(float)
    check_weights(totals, labels, squared=bool(plan.margins))
    features = list(wide.features) if wide else sums.features or []
    return Record(
        keys=[each.key for each in plan.keys],
        regimes=regimes,
        features=features,
        margins=margins,
        weighted=plan.weight is not None,
        signed=not wide or wide.is_signed,
        dropped=dropped.total(),
        dropped_why=_reasons(dropped),
        by_appearance="earliest" in groups,
        starts=earliest(first, regime, len(labels)) if plan.time else None,
        origins=_origins(plan, table, groups, regime, labels),
        products=by_regime(groups, np.where(margin == 0, regime, -1), len(labels), len(features)),
        weight_factor=plan.weight_factor,
        by=by,
    )


def _cells(
    plan: Plan, table: Table, groups: pl.DataFrame, kept: Bools
) -> tuple[Segmentation, Ints]:
    """The cells of the groups that are kept, and each such group's place among them."""
    found = {}
    for column, codes in zip(plan.by, groups.select(level_names(plan)).filter(kept), strict=True):
        distinct, places = each_once(codes)
        values = table.labels(column.position, distinct)
        if odd := [value for value in values if isinstance(value, list | dict)]:
            raise RegimelensError(
                f"Levels must be single values, but {column.name!r} holds {odd[0]!r:.40}."
            )
        found[column.name] = [None if is_missing(x) else as_level(x) for x in values], places
    cell = np.zeros(len(groups), dtype=np.int64)
    by, cell[kept] = Segmentation.of(found)
    return by, cell


def _check_times_of_day(plan: Plan, firsts: Floats) -> None:
    """Pandas and files of text hold dates as midnights. A single one may be a job's first hour."""
    for key in plan.keys:
        is_the_time = key.column == plan.time and key.column.kind == "datetime"
        if key.periods and is_the_time and np.ptp(firsts) > 0 and not np.any(firsts % DAY):
            key.periods.check_dates_suffice(key.column.name)


def _by_quantity(plan: Plan, sums: Sums) -> dict[Summed, Floats]:
    matrices = dict(sums.matrices)
    for quantity in per_block(plan):
        matrices[quantity.name] = as_matrix(sums.groups.select(quantity.column), quantity)
    # Only a scan can tell whether values were cut off or sampled, and which scores a model gives.
    declared = (*plan.quantities, *storable(), BIN_BRACKET)
    return {each.summed: matrices[each.name] for each in declared if each.name in matrices}


def _origins(
    plan: Plan, table: Table, groups: pl.DataFrame, regime: Ints, labels: Sequence[Any]
) -> list[About]:
    if plan.origin is None:
        return [plan.about] * len(labels)
    lines = groups.select("one_origin", "other_origin", regime=pl.Series(regime))
    found = lines.unpivot(index="regime").select("regime", "value").unique(maintain_order=True)
    texts = table.labels(plan.origin.position, found["value"])
    return origins_of(plan, labels, zip(found["regime"], texts, strict=True))


def origins_of(plan: Plan, labels: Sequence[Any], texts: Iterable[tuple[int, Any]]) -> list[About]:
    """How each regime's values were made, from what its rows say and what the caller states."""
    found: list[list[About]] = [[] for _ in labels]
    for regime, text in texts:
        if regime >= 0 and isinstance(text, str):
            found[regime].append(About.from_text(text))
    refuse_sampled_rows(about for own in found for about in own)
    check_comparable(about for own in found for about in own)
    for label, own in zip(labels, found, strict=True):
        check_one_model(label, own)
    return [pooled([About(), *own])._replace(**plan.about.known()) for own in found]


def _check_lengths(groups: pl.DataFrame, expected: int) -> None:
    lengths = {*groups["shortest"].drop_nulls(), *groups["longest"].drop_nulls()}
    if odd := sorted(lengths - {expected}):
        raise RegimelensError(
            f"Every vector must hold {expected} values, but some hold {some(map(str, odd))}. Check "
            "names and bias; if there are several classes, "
            f"pass {option('output', flag='--class')}."
        )


def rows_by_label(plan: Plan, table: Table, rows: pl.DataFrame) -> dict[Any, pl.DataFrame]:
    """Sort collected rows into their regimes, leaving out those that have none."""
    combination, found = _combinations(plan, table, rows)
    members: dict[Any, list[int]] = {}
    for index, parts in enumerate(found):
        if not isinstance(parts, Excluded):
            members.setdefault(label_of(parts), []).append(index)
    return {label: rows.filter(np.isin(combination, own)) for label, own in members.items()}


def _combinations(plan: Plan, table: Table, groups: pl.DataFrame) -> tuple[Ints, list[Any]]:
    """Number each line's combination of keys, and give each one's parts, or why it has none."""
    keys = key_names(plan)
    combination = number_groups(groups, keys)
    distinct = groups.select(keys)[np.unique(combination, return_index=True)[1]]
    check_size(regimes=len(distinct))
    decoded = [_decode(plan, table, *key) for key in zip(plan.keys, distinct, strict=True)]
    found = [
        next((part for part in parts if isinstance(part, Excluded)), parts)
        for parts in zip(*decoded, strict=True)
    ]
    return combination, found


def _regimes(plan: Plan, table: Table, groups: pl.DataFrame, rows: Ints, first: Floats) -> _Regimes:
    combination, found = _combinations(plan, table, groups)
    excluded: Counter[Excluded] = Counter()
    kept = np.array([not isinstance(parts, Excluded) for parts in found])[combination]
    for index in np.flatnonzero(~kept):
        excluded[found[combination[index]]] += int(rows[index])
    blocks = " or ".join(
        f"{'time' if x is plan.slices else 'cluster'} in {x.name!r}" if x.name else "row id"
        for x in plan.margins
    )
    for column, what in (("block", blocks), ("weighed", "weight"), ("complete", "value")):
        if column in groups:
            fine = groups[column].is_not_null() if column == "block" else groups[column]
            lost = kept & ~fine.fill_null(False).to_numpy()
            excluded[Excluded.lacking(what, plan)] += int(rows[lost].sum())
            kept &= ~lost
    _check_excluded(+excluded, any_left=bool(kept.any()))
    left = {found[index] for index in np.unique(combination[kept]).tolist()}
    if emptied := [
        x for x in dict.fromkeys(found) if not isinstance(x, Excluded) and x not in left
    ]:
        refuse_emptied([label_of(parts) for parts in emptied])

    places = earliest(first, np.where(kept, combination, -1), len(found))
    used = np.unique(combination[kept]).tolist()
    ordered = dict.fromkeys(found[index] for index in in_order(used, places, found))
    place = {parts: position for position, parts in enumerate(ordered)}
    regime = np.array([place.get(parts, -1) for parts in found])[combination]
    check_distinct(list(ordered))
    return _Regimes([as_regime(parts) for parts in ordered], np.where(kept, regime, -1), +excluded)


def _decode(plan: Plan, table: Table, key: RegimeKey, codes: pl.Series) -> list[Any]:
    """One key's part of each label, or why there is none."""
    periods, name = key.periods, key.column.name
    if key is ALL_ROWS:
        return ["all rows"] * len(codes)
    if periods is None:
        parts = table.labels(key.column.position, codes)
    elif periods.every:
        parts = [None if code is None else Period(periods.every, code).label for code in codes]
    else:
        outside: Any = periods.outside
        if outside in ("raise", "drop"):
            other = option("outside", "some label", flag="--outside LABEL")
            remedy = f"Widen the periods, or give them {option('outside', 'drop')} or {other}."
            outside = Excluded("a time outside every period", remedy, outside == "drop")
        labels = {**dict(enumerate(period_labels(key))), OUTSIDE: outside}
        parts = [labels.get(code) for code in codes]
    what = f"{'time' if periods else 'label'} in {name!r}"
    if odd := [part for part in parts if isinstance(part, list | dict)]:
        raise RegimelensError(f"Labels must be single values, but {what} holds {odd[0]!r:.40}.")
    # Adding zero turns −0.0 into 0.0, which engines otherwise disagree on.
    return [
        Excluded.lacking(what, plan) if is_missing(x) else x + 0.0 if isinstance(x, float) else x
        for x in parts
    ]


def _check_excluded(excluded: Counter[Excluded], *, any_left: bool) -> None:
    for cause, count in excluded.items():
        if not cause.dropped:
            raise RegimelensError(
                f"Found {counted(count, 'row')} with {cause.reason}. {cause.remedy}"
            )
    if excluded and not any_left:
        raise RegimelensError(f"No rows are left after dropping {_reasons(excluded)}.")


def _reasons(excluded: Counter[Excluded]) -> str:
    return some(f"{counted(n, 'row')} with {cause.reason}" for cause, n in excluded.items())


def refuse_emptied(labels: Sequence[Any]) -> NoReturn:
    """A regime that is gone from the result would pass every check."""
    raise RegimelensError(
        f"Every row of {listing(labels, 4)} has something missing, so "
        f"{option('missing', 'drop')} would leave the whole regime out. Repair those rows, or "
        "filter them out if they are not to be judged."
    )


def warn_of_dropped(record: Record) -> None:
    """Say which rows were left out on request."""
    if record.dropped:
        warn(f"Dropped {record.dropped_why}.")
