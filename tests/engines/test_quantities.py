"""A declared quantity is summed by every reducer, and survives merging and storing."""

import pickle

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._api.summary import analysis_of
from regimelens._engines.grouping import group_by
from regimelens._engines.sqltext import SqlEngine
from regimelens._sums import quantities
from regimelens._sums.quantities import Quantity

RANDOM = np.random.default_rng(22)
ROWS = pl.DataFrame(
    {
        "r": ["a"] * 150 + ["b"] * 150,
        "x": RANDOM.normal(size=300),
        "y": np.where(RANDOM.random(300) < 0.3, 0, RANDOM.normal(2, 1, size=300)),
        "w": RANDOM.uniform(0.5, 2, size=300),
    }
)
BY_FEATURE = [
    Quantity("positive", column="sum_positive", of=lambda row: row.value.clip(0, None)),
    Quantity("turned", column="sum_turned", of=lambda row: 1 - row.value, weighted=False),
    Quantity("lowest", merge="least", column="least_value", of=lambda row: row.value),
    Quantity("highest", merge="greatest", column="most_value", of=lambda row: row.value),
    Quantity(
        "scatter",
        merge="centred",
        mean="absolute",
        column="sum_scatter",
        of=lambda r: r.value.abs(),
    ),
    Quantity(
        "cubes", "block", column="sum_cubes", of=lambda r: r.role("weight") ** 2, roles=("weight",)
    ),
]


@pytest.fixture
def declare(monkeypatch):
    def declared(*more):
        monkeypatch.setattr(quantities, "OF_A_SUMMARY", [*quantities.OF_A_SUMMARY, *more])

    return declared


def by_hand(rows):
    x, w = rows.select("x", "y").to_numpy(), rows["w"].to_numpy()
    return {
        "positive": w @ np.maximum(x, 0),
        "turned": (1 - x).sum(axis=0),
        "lowest": x.min(axis=0),
        "highest": x.max(axis=0),
        "scatter": w @ (np.abs(x) - np.average(np.abs(x), axis=0, weights=w)) ** 2,
        "cubes": [(w**3).sum()],
    }


def check(summary, declared):
    record = analysis_of(summary).record
    whole = record.moments.with_features([record.features.index(x) for x in "xy"]).pooled()
    for place, label in enumerate(record.labels):
        expected = by_hand(ROWS.filter(r=label))
        for each in declared:
            np.testing.assert_allclose(whole.of(each.name)[place], expected[each.name], 1e-10)


def test_every_engine_sums_every_shape_and_merge_rule(engine, declare):
    declare(*BY_FEATURE)
    check(rl.summarize(engine.frame(ROWS), regime="r", weight="w"), BY_FEATURE)


def test_a_sparse_long_table_counts_absent_values_as_zeros(quick_engine, declare):
    declare(*BY_FEATURE)
    lines = ROWS.with_row_index("id").unpivot(["x", "y"], index=["id", "r", "w"])
    summary = rl.summarize(
        quick_engine.frame(lines.filter(pl.col("value") != 0)),
        features=rl.layouts.long(feature="variable", value="value", row="id"),
        regime="r",
        weight="w",
        missing="zero",
    )
    check(summary, BY_FEATURE)


def test_sql_sums_them_too(connection, declare):
    declare(*BY_FEATURE)
    connection.register("shap", ROWS)
    options = {"regime": "r", "weight": "w", "features": ["x", "y"]}
    check(rl.sql.summarize(connection, table="shap", **options), BY_FEATURE)
    query = rl.sql.render("summary", dialect="duckdb", table="shap", **options)
    check(rl.Summary.from_frame(connection.sql(query)), BY_FEATURE)


def test_they_are_merged_stored_and_pickled(declare, tmp_path):
    declare(*BY_FEATURE)
    even, odd = ROWS.gather_every(2), ROWS.gather_every(2, 1).select("r", "y", "x", "w")
    first, second = (rl.summarize(rows, regime="r", weight="w") for rows in (even, odd))
    first.merge(pickle.loads(pickle.dumps(second))).to_frame().write_csv(tmp_path / "s.csv")
    stored = pl.read_csv(tmp_path / "s.csv").sample(fraction=1, shuffle=True, seed=1)
    check(rl.Summary.from_frame(stored), BY_FEATURE)


def test_a_sum_that_some_rows_lack_is_not_known(declare):
    earlier = rl.summarize(ROWS.head(100), regime="r", weight="w")
    declare(*BY_FEATURE)
    merged = earlier.merge(rl.summarize(ROWS.slice(100), regime="r", weight="w"))
    whole = analysis_of(rl.Summary.from_frame(merged.to_frame())).record.moments.pooled()
    assert np.isnan(whole.of("positive")[0]).all()
    np.testing.assert_allclose(whole.of("positive")[1], by_hand(ROWS.tail(150))["positive"])


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_fast_paths_equal_the_general_reducer(engine, monkeypatch, declare, weight):
    def sums():
        summary = rl.summarize(engine.frame(ROWS), regime="r", features=["x", "y"], weight=weight)
        return analysis_of(summary).record

    fast = sums()
    monkeypatch.setattr(SqlEngine, "aggregate", group_by)
    declare(BY_FEATURE[0])  # The kernel makes only the usual sums.
    general = sums()
    for name in ("absolute", "signed", "centred"):
        expected = general.moments.pooled().of(name)
        np.testing.assert_allclose(fast.moments.pooled().of(name), expected, 1e-10)
