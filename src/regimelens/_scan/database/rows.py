"""A plan's columns as SQL expressions: what fills in steps/inputs.sql and rows.sql."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import isinf

from ..._base import RegimelensError, listing
from ..._engines import Dialect
from ..._plan import (
    COMPANION_NAMES,
    TEMPORAL,
    Column,
    Edges,
    LongValues,
    Plan,
    RegimeKey,
    Schema,
    WideValues,
    refuse_duplicates,
)
from ..._stats import HASH_PRIME, ID_BASE
from ..._sums import KEY_SEPARATOR, Length, length_of, level_columns
from .quoting import Quoting

# Brackets round this many terms keep a large group from overflowing the parser's stack.
_TERMS_AT_ONCE = 32
BIAS_LIST = ", ".join(f"'{name}'" for name in COMPANION_NAMES)


def role_alias(role: str) -> str:
    """What the steps call the column of a numeric role."""
    return "w" if role == "weight" else f"role_{role}"


def numeric_roles(plan: Plan) -> list[str]:
    """Those columns. Rows always have a weight, if only of 1."""
    return list(dict.fromkeys(map(role_alias, ["weight", *plan.roles])))


@dataclass(frozen=True)
class RowExpressions:
    """Writes the expressions that make a table regular.

    Attributes:
        fetched: Whether the labels go straight to Python. If a collation took two spellings for
            one, each block would bring either of them.
    """

    plan: Plan
    schema: Schema
    quoting: Quoting
    dialect: Dialect
    row_address: Sequence[str]
    fetched: bool

    def fields(self) -> dict[str, str]:
        """The placeholders of the step."""
        plan, values = self.plan, self._values()
        numbered = list(enumerate(plan.keys, 1))
        inputs = {f"key_{n}": self._key(key) for n, key in numbered} | self._roles() | values
        inputs |= dict(zip(level_columns(plan.by), map(self._level, plan.by), strict=True))
        parts = {f"part_{n}": self._part(key, f"key_{n}") for n, key in numbered}
        lengths = [self._cast(f"length({self._cast(part)})") for part in list(parts)[:-1]]

        def outside(policy: str) -> str:
            tests = [
                f"(key_{n} IS NOT NULL AND part_{n} IS NULL)"
                for n, key in numbered
                if key.periods and key.periods.spans and key.periods.outside == policy
            ]
            return " OR ".join(tests) or "FALSE"

        needed = {"t": plan.time, "unit": plan.buckets and plan.buckets.columns, "w": plan.weight}
        lacking = " OR ".join(f"{x} IS NULL" for x in ["regime", *filter(needed.get, needed)])
        dropped = outside("drop")
        if plan.missing == "drop":
            unless = "is_bias AND NOT " if isinstance(plan.values, LongValues) else ""
            finite = (self.dialect.spell("finite", x) for x in values if x.startswith("x"))
            gaps = "".join(f"\nOR NOT {unless}{test}" for test in finite)
            dropped = f"NOT stray AND ({lacking}{gaps})"
        return {
            "inputs": ",\n".join(f"{x} AS {alias}" for alias, x in inputs.items()),
            "parts": ",\n".join(f"{x} AS {alias}" for alias, x in parts.items()),
            "label": f" || '{KEY_SEPARATOR}' || ".join(parts),
            "split": " || ',' || ".join(lengths) or "0",
            "stray": outside("raise"),
            "dropped": dropped,
            "lacking": lacking,
        }

    def _cast(self, expression: str, sql_type: str = "VARCHAR") -> str:
        return f"CAST({expression} AS {self.dialect.translate(sql_type)})"

    def _source(self, position: int) -> str:
        return f"src.{self.quoting.identifier(self.schema.names[position])}"

    def _clock(self, column: Column) -> str:
        source = self._source(column.position)
        if column.kind in TEMPORAL:
            return self.dialect.spell("microseconds", source, case=column.kind)
        if column.kind == "text":
            time = self.dialect.spell("time_of_text", source)
            return self.dialect.spell("microseconds", time, case="datetime")
        return self.dialect.spell("finite_or_null", self._cast(source, "DOUBLE"))

    def _key(self, key: RegimeKey) -> str:
        if key.periods:
            return self._clock(key.column)
        if len(self.plan.keys) > 1 and key.column.kind in ("float", "datetime", "instant"):
            raise RegimelensError(
                f"Each database writes {listing([key.column.name])} as different text, so it "
                "cannot be one of several keys. Use periods, or cast it to text in a view."
            )
        source = self._source(key.column.position)
        if key.column.kind == "float":
            return self.dialect.spell("finite_or_null", source)
        return self._exact(source, "time" if key.column.kind in TEMPORAL else key.column.kind)

    def _level(self, column: Column) -> str:
        """The text that `as_level` gives."""
        x = self._source(column.position)
        text = self._cast(x)
        if column.kind == "boolean":
            text = f"CASE WHEN {x} THEN 'true' WHEN NOT {x} THEN 'false' END"
        elif column.kind == "date":
            text = self.dialect.spell("period", x, case="1d")
        elif column.kind == "float":
            whole = self._cast(self._cast(x, "BIGINT"))
            finite = self.dialect.spell("finite", self._cast(x, "DOUBLE"))
            text = f"CASE WHEN {_is_whole(x)} THEN {whole} WHEN {finite} THEN {text} END"
        return self._exact(text, "text")

    def _exact(self, label: str, kind: str) -> str:
        return self.dialect.spell("exact_label", label, case=kind) if self.fetched else label

    def _roles(self) -> dict[str, str]:
        time, weight, buckets = self.plan.time, self.plan.weight, self.plan.buckets
        unit = self._cast("NULL", "BIGINT")
        if buckets and buckets.columns:
            digits = map(self._id, buckets.columns)
            unit = reduce(lambda x, digit: f"mod({x} * {ID_BASE} + {digit}, {HASH_PRIME})", digits)
        elif buckets and self.row_address:
            unit = " + ".join(
                self.dialect.spell("address_number", f"src.{x}", case=x) for x in self.row_address
            )
        w = self._clock(weight) if weight else "1"
        if (factor := self.plan.weight_factor) != 1:
            w += f" * {self.dialect.spell('float', factor)}"
        origin = self.plan.origin
        return {
            **({"origin": self._source(origin.position)} if origin else {}),
            "t": self._cast(self._clock(time) if time else "NULL", "DOUBLE"),
            "unit": unit,
            **{role_alias(role): self._clock(x) for role, x in self.plan.roles.items()},
            "w": w,
            **self._scoring(),
        }

    def _scoring(self) -> dict[str, str]:
        """A base value that is missing spoils its sum. An outcome is null until it has arrived."""
        found = {}
        for role, column in (self.plan.scoring.columns if self.plan.scoring else {}).items():
            source = self._source(column.position)
            if role == "base":
                number = self.dialect.spell("nan_for_null", source)
            elif column.kind == "boolean":
                truth = f"CASE WHEN {source} THEN 1 WHEN NOT {source} THEN 0 END"
                number = self._cast(truth, "DOUBLE")
            else:
                number = self._clock(column)
            found[role_alias(role)] = number
        return found

    def _id(self, column: Column) -> str:
        """An id as an integer below the prime."""
        x = self._source(column.position)
        number = self.dialect.spell("digest", x)
        if column.kind in TEMPORAL:
            number = self._clock(column)
        elif column.kind == "integer":
            number = x
        elif column.kind == "float":
            whole = f"{_is_whole(x)} THEN {self._cast(x, 'BIGINT')}"
            finite = self.dialect.spell("finite", self._cast(x, "DOUBLE"))
            number = f"CASE\n    WHEN {whole}\n    WHEN {finite} THEN {number}\nEND"
        remainder = self._cast(f"mod({number}, {HASH_PRIME})", "BIGINT")
        return f"mod({remainder} + {HASH_PRIME}, {HASH_PRIME})"

    def _values(self) -> dict[str, str]:
        values = self.plan.values
        if isinstance(values, LongValues):
            item = self._exact(self._cast(self._source(values.item.position)), "text")
            row = {"row_id": self._source(values.row.position)} if values.row else {}
            bias = f"lower(coalesce({item}, '')) IN ({BIAS_LIST})"
            return row | {"item": item, "is_bias": bias, "x": self._value(values.amount.position)}
        if not isinstance(values, WideValues):
            # Rows are counted as those of one feature that is always there.
            return {"x_1": self._cast("0", "DOUBLE")}
        assert isinstance(values.numbers, list)
        sums = {}
        for number, (members,) in enumerate(values.features.values(), 1):
            sums[f"x_{number}"] = added([self._value(values.numbers[x]) for x in members])
        return sums

    def _value(self, position: int) -> str:
        source = self._source(position)
        if self.plan.missing == "zero":
            return self.dialect.spell("finite_or_zero", self._cast(source, "DOUBLE"))
        return self.dialect.spell("nan_for_null", source)

    def _part(self, key: RegimeKey, x: str) -> str:
        """One key's part of the label."""
        periods, spell = key.periods, self.dialect.spell
        if periods and periods.every:
            return self._period(x, str(key.zone), length_of(periods.every))
        if periods:
            return self._ranges(key, x)
        if len(self.plan.keys) == 1:
            return x
        if key.column.kind == "boolean":
            return f"CASE WHEN {x} THEN 'True' WHEN NOT {x} THEN 'False' END"
        return spell("period", x, case="1d") if key.column.kind == "date" else self._cast(x)

    def _period(self, x: str, zone: str, length: Length) -> str:
        """The label that `Period` gives."""
        spell = self.dialect.spell
        day = spell("day", x, zone, case=zone)
        if not length.suffix:
            return spell("period", day, case=str(length))

        def rounded(number: str, step: int, start: int = 0) -> str:
            """Down to the nearest of `start`, `start + step` and so on, in both directions."""
            if not start:
                return spell("multiple_below", number, step)
            return f"{spell('multiple_below', f'({number} {-start:+})', step)} {start:+}"

        if length.unit == "h":
            hour = spell("padded", rounded(spell("hour", x, zone, case=zone), length.hours), 2)
            start = f"{spell('period', day, case='1d')} || ' ' || {hour} || ':00'"
        elif length.unit == "mo":
            month = spell("padded", rounded(spell("month", day), length.months, 1), 2)
            start = f"{spell('period', day, case='1y')} || '-' || {month}"
        elif length.unit == "y":
            start = spell("padded", rounded(spell("year", day), length.multiple), 4)
        else:
            first = rounded(spell("day_number", day), length.hours // 24, -length.days_before_1970)
            start = spell("period", spell("numbered_day", first), case=f"1{length.unit}")
        return f"{start} || '{length.suffix}'"

    def _ranges(self, key: RegimeKey, x: str) -> str:
        periods, literal = key.periods, self.quoting.literal
        assert periods is not None
        labels = dict.fromkeys(span.label for span in periods.spans)
        refuse_duplicates(labels, "period labels")
        labelled = periods.outside not in ("raise", "drop")
        counted = len(self.plan.keys) == 1 and not labelled and {*map(type, labels)} == {int}

        def case(edges: Edges) -> str:
            span, whole = edges.span, key.column.kind in TEMPORAL
            tests = [
                f"{x} {sign} {int(end) if whole else self.dialect.spell('float', float(end))}"
                for sign, end in ((">=", edges.start), ("<", edges.stop))
                if not isinf(end)
            ]
            label = str(span.label) if counted else literal(str(span.label))
            ends = f"{span.start or '...'} to {span.end or '...'}"
            return f"WHEN {' AND '.join(tests) or f'{x} IS NOT NULL'} THEN {label}  -- {ends}"

        cases = [case(edges) for edges in periods.edges(key.zone)]
        cases += [f"WHEN {x} IS NOT NULL THEN {literal(periods.outside)}"] if labelled else []
        return "\n    ".join(["CASE", *cases]) + "\nEND"


def _is_whole(x: str) -> str:
    return f"abs({x}) < {2**53} AND floor({x}) = {x}"


def added(terms: Sequence[str]) -> str:
    """The sum of any number of expressions."""
    starts = range(0, len(terms), _TERMS_AT_ONCE)
    batches = ["\n    + ".join(terms[at : at + _TERMS_AT_ONCE]) for at in starts]
    brackets = "({})" if len(batches) > 1 else "{}"
    return "\n    + ".join(map(brackets.format, batches))
