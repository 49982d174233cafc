"""To be summed, a relation's rows reach a model in large batches, and keep their labels."""

import numpy as np
import pytest

import regimelens as rl
from tests.support import assert_same, read

OPTIONS = {"features": ["x"], "background": np.zeros((1, 1)), "backend": "polars", "time": False}
# More rows than one batch holds.
MANY = "SELECT range % 2 AS r, range + 1.0::DOUBLE AS x FROM range(2200000)"


def doubled(rows):
    return 2 * np.asarray(rows["x"], dtype=float)


def test_a_sample_is_explained_in_few_calls(connection):
    calls = []

    def counted(rows):
        calls.append(len(rows))
        return doubled(rows)

    rows = connection.sql(MANY).limit(200_000)
    rl.summarize(rows, regime="r", model=counted, sample=10_000, **OPTIONS)
    assert len(calls) < 20


def test_every_batch_is_summed(connection):
    summary = rl.summarize(connection.sql(MANY), regime="r", model=doubled, **OPTIONS)
    assert summary.importance().sort("regime")["importance"].to_list() == [2_200_000, 2_200_002]


def test_a_failure_in_a_later_batch_is_raised_and_frees_the_connection(connection):
    def failing(rows):
        if np.max(np.asarray(rows["x"])) > 2_150_000:
            raise ZeroDivisionError("too late")
        return doubled(rows)

    with pytest.raises(Exception, match="too late"):
        rl.summarize(connection.sql(MANY), regime="r", model=failing, **OPTIONS)
    assert connection.sql("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("dtype", "cells"),
    [
        ("grade", ["'low'", "'high'"]),
        ("HUGEINT", [2**100, 2**100 + 1]),
        ("DECIMAL(30, 20)", ["'1.00000000000000000001'", "'1'"]),
        ("VARCHAR COLLATE NOCASE", ["'Ab'", "'aB'", "''"]),
        ("TIMESTAMPTZ", ["'2024-11-03 08:30Z'", "'2024-11-03 09:30Z'", "'1800-01-01 00:00Z'"]),
        ("UUID", [f"'00000000-0000-0000-0000-00000000000{digit}'" for digit in (1, 2)]),
        ("BOOLEAN", ["true", "false"]),
    ],
)
def test_labels_are_those_of_a_scan_without_a_model(connection, dtype, cells):
    connection.execute("CREATE TYPE grade AS ENUM ('low', 'high')")
    connection.execute(f"CREATE TEMP TABLE t (r {dtype}, x DOUBLE, w FLOAT)")
    for number, cell in enumerate([*cells, "NULL"], 1):
        connection.execute(
            f"INSERT INTO t SELECT {cell}, sin(range) * {number}, range FROM range(9)"
        )
    options = {"regime": "r", "weight": "w", "missing": "drop"}
    with pytest.warns(rl.RegimelensWarning):
        found = rl.summarize(connection.table("t"), model=doubled, **OPTIONS, **options)
    values = connection.sql("SELECT r, w, 2 * x AS x FROM t")
    with pytest.warns(rl.RegimelensWarning):
        expected = rl.summarize(values, backend="polars", time=False, **options)
    assert_same(read(found.importance()), read(expected.importance()))
