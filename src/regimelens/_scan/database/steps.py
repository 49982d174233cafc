"""The SQL executor's half that needs no database: from a plan to a chain of steps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from ..._base import MAX_CELLS, MAX_MAGNITUDE, MAX_REGIMES, MAX_SUMS, RegimelensError
from ..._engines import Dialect, dialect
from ..._plan import LongValues, Plan, Schema, WideValues
from ..._stats import TIE, blocks
from ..._sums import WITH_SPREAD, level_columns
from ..blocks import by_value
from . import fields
from .input_fields import input_expressions
from .quoting import Quoting
from .rows import RowExpressions, numeric_roles
from .score_fields import has_products, score_fields, score_roles
from .source import Source
from .templates import fill, finished, repeater

# What follows the checked totals in each template.
_LAST_STEPS = {
    "importance": ["complete", "importances"],
    "rankings": ["complete", "importances", "ranks"],
    "stability": ["complete", "importances", "ranks", "chronology"],
    "changes": ["complete", "importances", "ranks", "chronology"],
    "sample_sizes": ["complete"],
    "summary": [],
}
_CTE = re.compile(r"^(\w+) AS ", re.MULTILINE)


@dataclass(frozen=True)
class Chain:
    """Writes the queries that carry out a plan.

    Attributes:
        blocked: Whether to make all the sums of a summary. If the plan has no blocks, each regime
            is one.
        widths: By label as text, the width of a slice of time. None leaves it to the query.
        row_buckets: How many buckets independent rows are dealt into.
        cluster_buckets: The same for clusters, if they are more.
        quick: Whether a missing value may spoil its sums, rather than be counted.
    """

    plan: Plan
    schema: Schema
    source: Source
    blocked: bool
    widths: Mapping[str, float] | None = None
    row_buckets: int = blocks.ROW_BUCKETS
    cluster_buckets: int = blocks.BLOCKS
    quick: bool = False

    def whole(self, template: str, **options: Any) -> str:
        """One SELECT that gives a template's result."""
        steps = [*self._summing(), *self._checking(), *_LAST_STEPS[template]]
        return self._written(template, steps, self.source.quoting, **options)

    def survey(self) -> str:
        """The times and the weight of each regime, or if there are `widths`, of each slice."""
        sliced = bool(self.widths)
        steps, options = self._reading(), {"by": "", "most": MAX_REGIMES + 1}
        if sliced:
            steps, options = [*steps, "given_slices"], {"by": ", slice", "most": MAX_SUMS}
        return self._written("lookups/survey", steps, self.source.quoting, **options)

    def cells(self) -> str:
        """The rows of each regime and cell."""
        quoting = self.source.quoting
        return self._written("lookups/cells", self._reading(), quoting, most=MAX_CELLS + 1)

    def totals(self) -> str:
        """The sums of each regime and block, as the database makes them."""
        return self._written("lookups/totals", self._summing(), self.source.quoting)

    def products(self) -> str | None:
        """The products of features by regime, if those are summed."""
        if not has_products(self.plan, self.width):
            return None
        steps = [*self._reading(), "scores", "products"]
        return self._written("lookups/products", steps, self.source.quoting)

    def stored(self) -> str:
        """In DuckDB, from `group_totals` and `feature_products` to the stored summary."""
        return self._written("summary", self._checking(), Quoting("duckdb"))

    @property
    def width(self) -> int:
        """The number of features, as far as the plan knows them."""
        return len(self._names)

    @property
    def has_quick_sums(self) -> bool:
        """Whether `quick` is possible, and worth it."""
        return bool(self._spelling.entries["quick_sums"]) and not self._centred

    @property
    def _spelling(self) -> Dialect:
        return dialect(self.source.quoting.dialect)

    @cached_property
    def _names(self) -> list[str]:
        values = self.plan.values
        return [*map(str, values.features)] if isinstance(values, WideValues) else [""]

    @property
    def _long(self) -> LongValues | None:
        return self.plan.values if isinstance(self.plan.values, LongValues) else None

    @property
    def _tall(self) -> bool:
        """Whether the features are in one column by the time that they are summed."""
        # A dialect's limit is that of the usual sums and their count.
        further = sum(x not in WITH_SPREAD and x.shape != "block" for x in self.plan.quantities)
        columns = self.width * (1 + further / (len(WITH_SPREAD) + 1))
        return self._long is not None or columns > self._spelling.entries["widest"]

    @property
    def _centred(self) -> bool:
        return self.plan.weight is not None or not self._spelling.entries["stable_variance"]

    def _reading(self) -> list[str]:
        long, surveyed = self._long, self.widths is not None
        return _needed(
            inputs=True,
            unestimated=surveyed and self._spelling.entries["unestimated"],
            rows=True,
            lines=long and not long.row,
            padding=long and long.row,
            groups=long and long.row and long.groups,
        )

    def _summing(self) -> list[str]:
        plan, counts_missing = self.plan, self.blocked and not self.quick
        return self._reading() + _needed(
            scores=plan.scoring,
            products=self.widths is None and has_products(plan, self.width),
            slices=plan.slices and self.widths is None,
            given_slices=plan.slices and self.widths is not None,
            hashes=plan.buckets,
            clusters=plan.buckets and plan.buckets.basis != "rows",
            one_margin=self.blocked and len(plan.margins) < 2,
            two_margins=self.blocked and len(plan.margins) == 2,
            cells=self._tall and not self._long,
            usable=counts_missing,
            centring=counts_missing and self._centred,
            totals=True,
        )

    def _checking(self) -> list[str]:
        return _needed(long_totals=self._long, wide_totals=not self._tall, checks=True)

    def _written(self, template: str, steps: Sequence[str], quoting: Quoting, **more: Any) -> str:
        values = self._fields(quoting) | more
        chain, previous = [], "group_totals"
        for step in steps:
            chain.append(fill(f"steps/{step}", quoting.dialect, previous=previous, **values))
            if step != "products":
                previous = _CTE.findall(chain[-1])[-1]
        query = fill(
            template, quoting.dialect, steps=",\n\n".join(chain), previous=previous, **values
        )
        return within_limit(finished(query), quoting.dialect)

    def _fields(self, quoting: Quoting) -> dict[str, Any]:
        plan, own, spelling = self.plan, self.source.quoting, dialect(quoting.dialect)
        used = [*(key.column for key in plan.keys), plan.time, *plan.roles.values(), *plan.by]
        positions = [x.position for x in used + [c for m in plan.margins for c in m.columns] if x]
        if isinstance(plan.values, WideValues) and isinstance(plan.values.numbers, list):
            positions += plan.values.numbers
        positions += [each.column.position for each in plan.inputs]
        positions += [x.position for x in plan.scoring.columns.values()] if plan.scoring else []
        own.refuse_twins(self.schema.names[position] for position in positions)

        levels = level_columns(plan.by)
        within = [*_needed(dropped=True, margin=self.blocked, block_id=self.blocked), *levels]
        by_feature = _needed(feature_order=self._tall and not self._long, feature=self._tall)
        row_groups, regime = ["regime", *within], spelling.spell("partition", "regime")
        groups = {"groups": ", ".join(row_groups + by_feature)}
        groups["partition"] = ", ".join([regime, *within, *by_feature])
        each = repeater([groups] * (1 if self._tall else self.width), numbered=not self._tall)
        tallies = fields.tallies(plan, spelling, blocked=self.blocked)
        sums = fields.sums(
            plan, spelling, blocked=self.blocked, centred=self._centred, quick=self.quick
        )
        rows = RowExpressions(
            plan, self.schema, own, self._spelling, self.source.row_address, self.widths is not None
        )
        roles = [*numeric_roles(plan), *score_roles(plan)]
        return {
            **rows.fields(),
            **fields.long_fields(self._long, plan, quoting, spelling),
            **fields.stored_fields(plan, self.width, quoting, spelling),
            **score_fields(plan, self.width, spelling),
            **fields.weight_fields(plan, blocked=self.blocked),
            **self._block_fields(),
            **groups,
            "model_inputs": input_expressions(plan, self.width, self._column, spelling),
            "cell_stems": _needed(x=True, v=plan.inputs),
            "table": self.source.relation(),
            "each": each,
            "matches": partial(spelling.spell, "matches"),
            "extract": partial(spelling.spell, "extract"),
            "unpivot": partial(fields.unpivot, spelling, [*map(quoting.literal, self._names)]),
            "regime": regime,
            "row_partition": ", ".join([regime, *within]),
            "carried": [*row_groups, "t", *roles, "split", "stray", "faulty"],
            "roles": ", ".join([*numeric_roles(plan), *levels]),
            "levels": levels,
            "further_roles": roles[1:],
            "offsets": each(fields.offsets(plan)),
            "tallied": [*row_groups, "n_rows", "n_faulty", *tallies],
            "tallies": ",\n".join(f"{x} AS {alias}" for alias, x in tallies.items()),
            "stems": list(sums),
            "sums": each(",\n".join(f"{x} AS {stem}#" for stem, x in sums.items())),
            "n_dropped": ", n_dropped" if plan.drops else "",
            "has_origin": plan.origin is not None,
            "drops_missing": plan.missing == "drop",
            "tie": TIE,
        }

    def _column(self, position: int) -> str:
        return f"src.{self.source.quoting.identifier(self.schema.names[position])}"

    def _block_fields(self) -> dict[str, Any]:
        plan, spelling, unit, block = self.plan, self._spelling, "unit", "0"
        if plan.buckets and not (plan.buckets.columns or self.source.row_address):
            # Without a stable row number, sorting by the values gives the same buckets every run.
            order = ", ".join([*(f"x_{j + 1}" for j in range(self.width)), "t", "w"])
            regime = spelling.spell("partition", "regime")
            by_values = f"row_number() OVER (PARTITION BY {regime} ORDER BY {order})"
            unit = spelling.entries["row_number"] or by_values
        if plan.slices:
            block = "slice"
        elif plan.buckets:
            block = f"mod(h3, {self.row_buckets})" if plan.buckets.basis == "rows" else "bucket"
        time = "t"
        if plan.time and plan.time.kind == "float":
            # PostgreSQL would overflow, before reading the summary could refuse such a time.
            time = f"CASE WHEN abs(t) > {MAX_MAGNITUDE} THEN sign(t) * {MAX_MAGNITUDE} ELSE t END"
        return {
            "bounded_time": time if time == "t" else f"{time} AS t",
            "blocks": blocks.BLOCKS,
            "cluster_buckets": self.cluster_buckets,
            "prime": blocks.HASH_PRIME,
            "multipliers": blocks.HASH_MULTIPLIERS,
            "increment": blocks.HASH_INCREMENT,
            "unit": unit,
            "slice": spelling.spell("floor", f"{time} / {self._slice_width()}"),
            "block": block,
        }

    def _slice_width(self) -> str:
        if self.widths is None:
            return "width"
        number, literal = partial(self._spelling.spell, "float"), self.source.quoting.literal
        (usual, _), *others = by_value(self.widths)
        label = self._spelling.translate("CAST(regime AS VARCHAR)")
        cases = "".join(
            f" WHEN {label} IN ({', '.join(map(literal, labels))}) THEN {number(width)}"
            for width, labels in others
        )
        return f"CASE{cases} ELSE {number(usual)} END" if cases else number(usual)


def _needed(**names: Any) -> list[str]:
    """The names of the steps or columns whose condition holds, in order."""
    return [name for name, condition in names.items() if condition]


def within_limit(query: str, dialect_name: str) -> str:
    """Refuse SQL that is longer than the database takes."""
    longest = dialect(dialect_name).entries["longest"]
    if longest and (length := len(query.encode())) > longest:
        raise RegimelensError(
            f"This SQL has {length:,} bytes; the limit of a {dialect_name} statement is "
            f"{longest:,}. Use fewer features or shorter names, or a long table with one line per "
            "row and feature, whose SQL does not grow with the features."
        )
    return query
