"""Running a Python function over a DuckDB relation, in large batches.

On its own connection, a relation hands a function 2,048 rows at a time, or what a filter left of
them, and for a fast model the calls cost more than the rows. Rows that are only to be summed can
leave: they stream out as Arrow, through the function, and into a second connection.
"""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any
from weakref import WeakKeyDictionary

import duckdb
import polars as pl

from .duckdb_map import Relation, can_travel, carrier, mapped
from .protocol import BatchFunction

_BATCH_CELLS = 2**21
# The connection from which each second connection gets its rows.
_SOURCES: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def interrupt(relation: Relation) -> None:
    """Stop a relation's query, and any that streams rows into it."""
    # A relation does not offer its connection. Without it, only a model can be stopped early.
    if (connection := getattr(relation, "_con", None)) is None:
        return
    connection.interrupt()
    if (source := _SOURCES.get(connection)) is not None:
        source.interrupt()


def streamed(
    relation: Relation,
    function: BatchFunction,
    inputs: Sequence[str],
    kept: Sequence[str],
    outputs: Sequence[str],
) -> Relation:
    """As `mapped`, which it falls back on, but the result may be on another connection."""
    types = dict(zip(relation.columns, relation.types, strict=True))
    if find_spec("pyarrow") is None or not all(can_travel(types[name]) for name in kept):
        return mapped(relation, function, inputs, kept, outputs)
    # Arrow would change some types of labels, such as an ENUM or a HUGEINT.
    carriers = {name: carrier(name, types[name]) for name in kept}
    items = [f"{name} AS taken_{name}" for name in inputs]
    items += [each.outward for each in carriers.values()]
    stream = _Stream(relation.project(", ".join(items)), function, inputs, outputs)
    connection = duckdb.connect()
    _SOURCES[connection] = getattr(relation, "_con", None)
    back = [f"{each.back} AS {name}" for name, each in carriers.items()]
    return connection.from_arrow(stream).project(", ".join([*back, *outputs]))


class _Stream:
    """Rows whose first columns, the `inputs`, are exchanged for `outputs` anew at each scan."""

    def __init__(
        self,
        rows: Relation,
        function: BatchFunction,
        inputs: Sequence[str],
        outputs: Sequence[str],
    ) -> None:
        import pyarrow as pa

        self._rows, self._function, self._inputs = rows, function, list(inputs)
        passed = list(rows.limit(0).to_arrow_table().schema)[len(inputs) :]
        self.schema = pa.schema([*passed, *(pa.field(name, pa.float64()) for name in outputs)])

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        import pyarrow as pa

        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[Any]:
        import pyarrow as pa

        count = len(self._inputs)
        # An open reader would keep the caller's connection from running anything else.
        with self._rows.to_arrow_reader(max(1, _BATCH_CELLS // count)) as reader:
            for batch in reader:
                taken = pa.record_batch(batch.columns[:count], names=self._inputs)
                computed = map(pa.array, self._function(pl.DataFrame(taken)).T)
                yield pa.record_batch([*batch.columns[count:], *computed], schema=self.schema)
