"""Seeded SHAP values, and the queries that a user would write by hand."""

import duckdb
import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import compute


def make(rows=2_000_000, features=50, regimes=8, shuffled=True, seed=0):
    """The columns `f0`, `f1`, ... and the text label `regime`."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, regimes, rows)
    labels = pl.Series([f"regime {code}" for code in range(regimes)])
    values = {f"f{j}": rng.standard_normal(rows) * (1 + j % 7) for j in range(features)}
    return pl.DataFrame(values).with_columns(
        regime=labels.gather(codes if shuffled else np.sort(codes))
    )


def in_duckdb(frame):
    connection = duckdb.connect()
    connection.from_arrow(frame.to_arrow()).create("shap")
    return connection.table("shap")


def features_of(frame):
    names = nw.from_native(frame).collect_schema().names()
    return [name for name in names if name.startswith("f")]


def by_hand(frame):
    """Mean |x| by regime, the plain way in the frame's own engine."""
    names = features_of(frame)
    if isinstance(frame, duckdb.DuckDBPyRelation):
        means = ", ".join(f"avg(abs({name})) AS {name}" for name in names)
        return frame.aggregate(f"regime, {means}", "regime").pl()
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().group_by("regime").agg(pl.col(names).abs().mean()).collect()
    if isinstance(frame, pa.Table):
        magnitudes = {name: compute.abs(frame[name]) for name in names}
        groups = pa.table({"regime": frame["regime"], **magnitudes}).group_by("regime")
        return groups.aggregate([(name, "mean") for name in names])
    return frame[names].abs().groupby(frame["regime"]).mean().reset_index()


def fetched(result):
    """Run a result that is lazy, as a user would have to."""
    if isinstance(result, pl.LazyFrame):
        return result.collect()
    return result.pl() if isinstance(result, duckdb.DuckDBPyRelation) else result


def assert_agree(ours, theirs):
    """Ours has one column per regime, and theirs one row."""
    found = np.array([ours[label] for label in theirs["regime"]])
    np.testing.assert_allclose(
        found, np.array([theirs[x] for x in features_of(theirs)]).T, rtol=1e-10
    )
