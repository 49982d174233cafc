"""SHAP values in long form: one line per row and feature, in the columns `item` and `amount`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError, check_size, counted, listing, number_groups, option, some
from .._engines import Engine, Frame, Table, Tally
from .._plan import COMPANION_NAMES, LongValues, Plan, TopValues, group_members
from .._stats import OF_NO_ROWS, Floats, mean_of
from .._sums import ABSOLUTE, CUT_BOUND, UNREPORTED, WITH_SPREAD, Quantity, Row
from .query import sum_terms
from .sums import LEVEL, Grouping, Sums, Values

_ITEM, _AMOUNT = nw.col("item"), nw.col("amount")
_FINITE = _AMOUNT.is_finite().fill_null(False)
# An unused slot of a top-k extract has neither a name nor a value.
_GAP = (~_FINITE & ~_ITEM.is_null()).cast(nw.Int64)


def _flag(condition: nw.Expr) -> nw.Expr:
    return condition.cast(nw.Int64)


def to_cells(plan: Plan, table: Table, frame: Frame) -> tuple[Frame, Values]:
    """Give the frame one line per value."""
    engine, zero, layout = table.engine, plan.missing == "zero", plan.values
    plan.check_shapes("block", "feature", where="a long or top-k table")
    if isinstance(layout, TopValues):
        cells = CellValues(table, ["position"], zero, top_k=True, names=layout.layout.names)
        return _unnested(engine, frame, layout), cells
    assert isinstance(layout, LongValues)
    traits = [name for name in ("time", *plan.roles) if name in frame.columns]
    if plan.buckets is not None and plan.buckets.basis != "rows":
        traits.append("unit")
    identity = [x for x in frame.columns if x.startswith(("line_id", "key"))] + traits
    levels = [name for name in identity if name.startswith(LEVEL)]
    frame = frame.with_columns(_ITEM.cast(nw.String), _AMOUNT.cast(nw.Float64))
    # A bias line shows that its row exists, which in a sparse table no other line may do.
    bias = _ITEM.str.to_lowercase().is_in(COMPANION_NAMES).fill_null(False)
    required = [x for x in identity if x == "weight" or x not in (*plan.roles, *levels)]
    rowless = nw.any_horizontal(nw.col(required).is_null(), ignore_nulls=True)
    frame = frame.filter(~(bias & rowless)).with_columns(
        is_feature=~bias, amount=nw.when(bias).then(0.0).otherwise("amount")
    )
    if layout.row is None:
        return frame, CellValues(table, [], zero, bias=COMPANION_NAMES)
    cells = CellValues(table, identity, zero, bias=COMPANION_NAMES, traits=[*traits, *levels])
    if not layout.groups:
        return frame, cells
    first = nw.col("position" if engine.ordered else "item").min().alias("appears")
    found = engine.collect(frame.filter(~bias).group_by("item").agg(first))
    items = found.drop_nulls().sort("appears")["item"].to_list()
    members = group_members(items, layout.groups)
    group_of = {items[place]: name for name, places in members.items() for place in places}
    return frame, replace(cells, names=list(members), group_of=group_of)


def _unnested(engine: Engine, frame: Frame, top: TopValues) -> Frame:
    types = {"item": nw.String(), "amount": nw.Float64()}
    if "entry" not in top.columns:
        slots = {stem: [x for x in top.columns if x.startswith(stem)] for stem in types}
        frame = frame.with_columns(nw.col(slots[stem]).cast(types[stem]) for stem in types)
        return engine.unnest(frame, {stem: engine.term("list", *slots[stem]) for stem in types})
    entries = engine.unnest(frame, {"entry": engine.term("column", "entry")}, outer=True)
    fields = {"item": top.layout.feature, "amount": top.layout.value}
    held = [field.name for field in getattr(entries.collect_schema()["entry"], "fields", ())]
    if not set(fields.values()) <= set(held):
        raise RegimelensError(
            f"Expected the struct fields {listing(fields.values())}, found "
            f"{listing(held) or 'none'}."
        )
    entry = nw.col("entry").struct
    return entries.with_columns(**{x: entry.field(fields[x]).cast(types[x]) for x in types})


@dataclass(frozen=True)
class _Zeros:
    """The rows that have no line for a feature, by group and feature. Their value counts as 0.

    Attributes:
        rows: Their number.
        others: The weight of the rows that do have a line.
        whole: The weight of each group.
        known: False if the values were cut off, so that 0 is only a bound.
    """

    rows: Floats
    others: Floats
    whole: Floats
    known: bool

    def added(self, quantity: Quantity, matrices: Mapping[str, Floats]) -> Floats:
        """A quantity of all rows, from that of the lines. It is NaN where the lines cannot tell."""
        sums, absent = matrices[quantity.name], self.rows > 0
        if quantity.roles or not (self.known or quantity in WITH_SPREAD):
            return np.where(absent, np.nan, sums)
        at_zero = pl.select(quantity.term(Row(pl.col, pl.lit(0.0)))).item()
        weight = self.whole[:, None] - self.others
        if quantity.merge == "centred":
            gap = matrices[quantity.mean] / np.where(self.others > 0, self.others, 1) - at_zero
            extended = sums + gap**2 * mean_of(self.others, self.whole) * weight
        elif quantity.merge == "add":
            extended = sums + at_zero * (weight if quantity.weighted else self.rows)
        else:
            extreme = np.minimum if quantity.merge == "least" else np.maximum
            extended = extreme(np.where(self.others > 0, sums, OF_NO_ROWS[quantity.merge]), at_zero)
        return np.where(absent, extended, sums)


@dataclass(frozen=True)
class CellValues(Values):
    """Long-form values.

    Attributes:
        table: Where the frame is.
        identity: The columns that together tell one row from another; none if nothing does.
        zero: Whether missing and absent values are read as 0.
        top_k: Whether an absent value was cut for being smaller than those of its row.
        names: All the features in order, if they are known.
        group_of: The feature to which each item is added within its row, if items are grouped.
        bias: Items, in lower case, that count towards the rows but are no features. The column
            `is_feature` is false on their lines.
        traits: The columns of `identity` that should follow from the others.
    """

    table: Table
    identity: Sequence[str]
    zero: bool
    top_k: bool = False
    names: Sequence[str] | None = None
    group_of: Mapping[str, str] | None = None
    bias: Sequence[str] = ()
    traits: Sequence[str] = ()

    def mark_complete(self, frame: Frame) -> Frame:
        gaps, values = (each.sum().over(*self.identity) for each in (_GAP, _flag(_FINITE)))
        return frame.with_columns(complete=(gaps == 0) & (values > 0))

    def count_missing(self, frame: Frame) -> Sequence[tuple[str, int]]:
        gaps = frame.with_columns(gaps=_GAP).group_by("item").agg(nw.col("gaps").sum())
        return [(name, int(n)) for name, n in self.table.engine.collect(gaps).sort("item").rows()]

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        engine, tallies = self.table.engine, dict(grouping.tallies)
        if engine.ordered:
            tallies["appears"] = Tally("min", "position")
        if self.identity:
            frame, per_row = self._within_rows(frame, grouping)
            tallies |= per_row
        else:
            frame = self._filled(frame)
        by_item = Grouping([*grouping.by, "item"], tallies, grouping.quantities)
        cells = sum_terms(engine, frame, by_item, [engine.term("column", "amount")])
        return cells if cells.groups.is_empty() else self._widen(cells, grouping)

    def _filled(self, frame: Frame) -> Frame:
        missing = nw.when(_ITEM.is_null()).then(0.0).otherwise(0.0 if self.zero else float("nan"))
        return frame.with_columns(amount=nw.when(_FINITE).then(_AMOUNT).otherwise(missing))

    def _within_rows(self, frame: Frame, grouping: Grouping) -> tuple[Frame, dict[str, Tally]]:
        """Work out what needs a row's other lines, and the tallies that carry it out."""
        row = [*self.identity, *(name for name in grouping.by if name == "margin")]
        frame = frame.with_columns(width=nw.len().over(*row), copies=nw.len().over(*row, "item"))
        tallies: dict[str, Tally] = {"repeats": Tally("max", "copies")}
        if self.traits:
            whole = nw.len().over(*(name for name in row if name not in self.traits))
            frame = frame.with_columns(elsewhere=whole - nw.col("width"))
            tallies["torn"] = Tally("max", "elsewhere")
        additive = {"n_rows": nw.lit(1.0)} | {
            alias: nw.col(name) for alias, (how, name) in grouping.tallies.items() if how == "sum"
        }
        if self.top_k:
            least = nw.when(_FINITE).then(_AMOUNT.abs())
            frame = frame.with_columns(least=least).with_columns(nw.col("least").min().over(*row))
            bound = nw.col("least").fill_null(0.0) * (
                nw.col("weight") if grouping.weighted else 1.0
            )
            frame = frame.with_columns(bound=bound)
            additive |= {"bound": nw.col("bound"), "blank": _flag(nw.col("least").is_null())}
            tallies["own_bound"] = Tally("sum", "bound")
        frame = self._filled(frame)
        lines = nw.col("width")
        if self.group_of:
            frame = frame.with_columns(members=_flag(nw.col("is_feature")).sum().over(*row))
            tallies["narrowest"] = Tally("min", "members")
            frame, lines = self._grouped(frame, row, self.group_of), nw.len().over(*row)
        # Each line carries its fraction of the row, so that the fractions add up to whole rows.
        frame = frame.with_columns(**{f"part_{k}": x / lines for k, x in additive.items()})
        return frame, tallies | {f"row_{k}": Tally("sum", f"part_{k}") for k in additive}

    def _grouped(self, frame: Frame, row: Sequence[str], group_of: Mapping[str, str]) -> Frame:
        team = _ITEM
        if renamed := {item: group for item, group in group_of.items() if item != group}:
            team = _ITEM.replace_strict(renamed, default=_ITEM, return_dtype=nw.String)
        within = [*row, "team"]
        return (
            frame.with_columns(team=team)
            .with_columns(
                nw.col("amount").sum().over(*within), nw.col("copies").max().over(*within)
            )
            .with_columns(leader=_ITEM.min().over(*within))
            .filter((nw.col("leader") == _ITEM) | _ITEM.is_null())
            .with_columns(item=nw.col("team"))
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _widen(self, cells: Sums, grouping: Grouping) -> Sums:
        lines = cells.groups.with_columns(line=number_groups(cells.groups, grouping.by))
        named = lines["item"].is_not_null().to_numpy()
        if cells.matrices[ABSOLUTE.name][~named].any() or not (self.top_k or named.all()):
            raise RegimelensError(
                "Some values have no feature name. Fill in or remove those lines."
            )
        groups = self._groups(lines, grouping)
        named = (
            named & ~lines["item"].str.to_lowercase().is_in(self.bias).fill_null(False).to_numpy()
        )
        if not named.any() and self.bias:
            raise RegimelensError("There are no features: every line holds the model's bias.")
        features = self._features(lines.filter(named))
        check_size(sums=len(groups) * len(features))
        place = lines["item"].filter(named).replace_strict(features, range(len(features)))

        def spread_out(values: Floats) -> Floats:
            matrix = np.zeros((len(groups), len(features)))
            matrix[lines["line"].to_numpy()[named], place.to_numpy()] = values.ravel()[named]
            return matrix

        matrices = {name: spread_out(values) for name, values in cells.matrices.items()}
        result = Sums(groups, matrices, features)
        present = spread_out(lines["n_rows"].to_numpy())
        absent = present < groups["n_rows"].to_numpy()[:, None]
        self._check(lines.filter(named), features, present, bool(absent.any()))
        if absent.any():
            rows = groups["n_rows"].to_numpy()[:, None] - present
            zeros = _Zeros(rows, spread_out(cells.weight), result.weight, known=not self.top_k)
            matrices |= {each.name: zeros.added(each, matrices) for each in grouping.quantities}
        if self.top_k:
            rest = groups["bound"].to_numpy()[:, None] - spread_out(lines["own_bound"].to_numpy())
            matrices[UNREPORTED.name] = groups["n_rows"].to_numpy()[:, None] - present
            matrices[CUT_BOUND.name] = np.where(absent, np.maximum(rest, 0), 0)
        return result

    def _groups(self, lines: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
        """Each group's tallies over rows, from those over its lines."""
        tallies = {
            alias: pl.col(alias).min() if how == "min" else pl.col(alias).max()
            for alias, (how, _) in grouping.tallies.items()
        }
        parts = [name for name in lines.columns if name.startswith("row_")]
        tallies |= {name.removeprefix("row_"): pl.col(name).sum() for name in parts}
        groups = lines.group_by("line").agg(pl.col(grouping.by).first(), **tallies).sort("line")
        if self.top_k and not self.zero:
            kept = groups.filter("complete") if "complete" in groups else groups
            if blank := round(kept["blank"].sum() / (1 + ("margin" in kept))):
                raise RegimelensError(
                    f"Found {counted(blank, 'row')} with no attributions. "
                    f"Pass {option('missing', 'drop')} to leave them out."
                )
        return groups.with_columns(pl.col("n_rows").cast(pl.Float64).round().cast(pl.Int64))

    def _features(self, lines: pl.DataFrame) -> list[str]:
        order = ["appears", "item"] if "appears" in lines and not self.top_k else ["item"]
        found = lines.sort(order)["item"].unique(maintain_order=True).to_list()
        if self.names is None:
            return found
        if unknown := sorted(set(found) - set(self.names)):
            raise RegimelensError(f"The data has features that names lacks: {listing(unknown)}.")
        return list(self.names)

    def _check(
        self, lines: pl.DataFrame, features: list[str], present: Floats, short: bool
    ) -> None:
        if self.identity:
            repeated = lines.filter(pl.col("repeats") > 1)["item"].drop_nulls().unique().sort()
            if len(repeated):
                raise RegimelensError(
                    f"Some rows have more than one value for {listing(repeated)}. Remove the "
                    "duplicates, keep one class, or use a row id that is unique within a regime."
                )
        if self.group_of:
            short |= (lines["narrowest"] < len(self.group_of)).any()
        # Parts that each hold every feature are rows of their own, as in a panel.
        if short and self.traits and (lines["torn"] > 0).any():
            raise RegimelensError(
                "Some rows have lines that differ in time, cluster or weight, or in their segment. "
                "Give all the lines of a row the same, and use a row id that is unique within a "
                "regime."
            )
        if short and not self.top_k and not (self.zero and self.identity):
            counts = sorted(zip(present.sum(axis=0), features, strict=True))
            raise RegimelensError(
                "Some rows lack some features (lines per feature: "
                f"{some(f'{name!r} {n:,.0f}' for n, name in counts)}). If absent values are zero, "
                f"give the layout a row id and pass {option('missing', 'zero')}. If they were cut "
                f"for being small, use a top-k layout."
            )
