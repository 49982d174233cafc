"""Helpers that move small tables in and out of the engines."""

import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from scipy import signal

import regimelens as rl
from regimelens._analysis import Monitor, causes_of
from regimelens._api import analysis_of, binned_of, review_of

DEMO = Path(rl.__file__).parent / "_data" / "demo.parquet"
DEMO_INPUTS = DEMO.with_name("demo_inputs.parquet")
DEMO_MODEL = DEMO.with_name("flights_model.txt")
# Long tables: one in which two rows are all zero, and one whose lines each have their own time.
ONLY_BIAS = pl.DataFrame(
    {"r": "a", "id": [1, 1, 2, 2, 3, 4], "feature": ["x", "bias"] * 2 + ["bias"] * 2}
).with_columns(value=pl.Series([1.0, 9, 3, 9, 9, None]))
TORN = pl.DataFrame(
    {"r": "a", "id": [1, 1, 2, 2, 3, 3], "t": range(1, 7), "feature": ["x", "y"] * 3}
).with_columns(value=pl.Series([1.0, 9, 3, 9, 8, 9]))


def unavailable(reason):
    """Skip on a developer's machine. In CI, nothing may skip."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def arrow(data):
    if isinstance(data, pl.DataFrame):
        return data.to_arrow(compat_level=pl.CompatLevel.oldest())
    return data if isinstance(data, pa.Table) else pa.table(data)


@dataclass
class Engine:
    name: str
    holder: Any = None

    @property
    def ordered(self):
        return self.name not in ("duckdb", "spark")

    def frame(self, data):
        """The engine's own frame, with exactly these column names."""
        table = arrow(data)
        names = table.column_names
        plain = table.rename_columns([f"c{i}" for i in range(len(names))])
        if self.name == "pandas":
            return plain.to_pandas().set_axis(names, axis=1)
        if self.name == "pyarrow":
            return table
        if self.name == "duckdb":
            quoted = [name.replace('"', '""') for name in names]
            stored = f"rows{len(self.holder.sql('SHOW TABLES'))}"
            self.holder.from_arrow(plain).create(stored)
            columns = ", ".join(f'c{i} AS "{name}"' for i, name in enumerate(quoted))
            return self.holder.table(stored).project(columns)
        if self.name == "spark":
            from pyspark.sql.pandas.types import from_arrow_schema

            schema = from_arrow_schema(plain.schema, prefer_timestamp_ntz=True)
            return self.holder.createDataFrame(plain.cast(_undictionaried(plain)), schema).toDF(
                *names
            )
        frame = pl.DataFrame(plain)
        frame.columns = names
        return frame.lazy() if self.name == "lazy" else frame

    def importance(self, data, features=None, regime="r", **options):
        return by_regime(
            rl.per_regime_importance(self.frame(data), features, regime=regime, **options)
        )

    def sizes(self, data, regime="r", **options):
        sizes = read(rl.regime_sample_sizes(self.frame(data), regime=regime, **options))
        return dict(sizes.select("regime", "n_observations").rows())

    def summarize(self, data, regime="r", **options):
        return rl.summarize(self.frame(data), regime=regime, **options)


def _undictionaried(table):
    return pa.schema(
        f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
        for f in table.schema
    )


def read(result):
    """Any engine's result as a Polars DataFrame."""
    if isinstance(result, pd.DataFrame):
        return pl.from_pandas(result)
    if isinstance(result, pl.LazyFrame):
        return result.collect()
    return pl.DataFrame(result.toArrow() if hasattr(result, "toArrow") else result)


def by_regime(result):
    """A table of features by regimes as {regime as text: {feature: value}}."""
    if isinstance(result, pd.DataFrame):
        return {str(label): column.to_dict() for label, column in result.items()}
    names = result.column_names if isinstance(result, pa.Table) else None
    if isinstance(result, pl.LazyFrame):
        result = result.collect()
    names = names or result.columns
    features, *columns = read(result).get_columns()
    assert names[0] == "feature"
    return {n: dict(zip(features, c, strict=True)) for n, c in zip(names[1:], columns, strict=True)}


def close(expected, rel=1e-10):
    """Compare with a nested result of `by_regime`."""
    return {regime: pytest.approx(values, rel=rel, abs=0) for regime, values in expected.items()}


def assert_same(found, expected, rel=1e-8):
    """Two tidy tables hold the same lines, in any order."""
    found, expected = read(found), read(expected)
    keys = [c for c in ("regime", "regime_a", "regime_b", "feature") if c in expected]
    found, expected = (
        t.with_columns(pl.col(keys).cast(pl.String)).sort(keys) for t in (found, expected)
    )
    assert_frame_equal(found, expected, rel_tol=rel, abs_tol=1e-13, check_dtypes=False)


def series(rows=1800, phi=0.7, seed=0):
    """Hourly, autocorrelated values in three successive regimes; `c` matters more in the last."""
    rng = np.random.default_rng(seed)
    noise = signal.lfilter([1], [1, -phi], rng.normal(size=(rows, 4)), axis=0)
    values = noise * [4, 2, 1, 0.5] + [1, 0, 0, 0]
    regime = np.repeat(
        ["calm", "boom", "crisis"], [rows // 2, rows // 3, rows - rows // 2 - rows // 3]
    )
    values[regime == "crisis", 2] *= 6
    start = datetime(2024, 1, 1)
    times = [start + timedelta(hours=hour) for hour in range(rows)]
    return pl.DataFrame({"t": times, "r": regime, **dict(zip("abcd", values.T, strict=True))})


# What lies behind the sentences. Only the tests in `words` read the sentences themselves.


def findings_of(summary, baseline=None, consecutive=False):
    review = review_of(summary, baseline, consecutive, drift=False)
    return [finding for each in review.comparisons for finding in each.findings]


def monitor_of(summary, reference):
    return Monitor.of(analysis_of(summary), reference, None, 1.1, 0.95)


def causes(diagnosis, feature):
    binned = binned_of(diagnosis)
    return causes_of(binned, (0, 1), binned.features.index(feature))


def record_of(summary):
    return analysis_of(summary).record


def dependence_of(summary):
    """The columns by which its rows are taken to depend on each other."""
    return [margin.column for margin in record_of(summary).margins if margin.basis != "rows"]
