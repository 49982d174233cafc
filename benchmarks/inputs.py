"""What the sums of the inputs add to a call with a model."""

from functools import partial

import duckdb
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import at_most, race

ROWS, FEATURES = 500_000, 30


def run():
    import lightgbm

    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(ROWS, FEATURES)), [f"f{j}" for j in range(FEATURES)])
    train = rows[:50_000].to_pandas()
    target = train @ np.geomspace(3, 0.1, FEATURES) + train.f1 * train.f2
    rows = rows.with_row_index("t").with_columns(month=pl.col("t") * 12 // ROWS)
    sources = {"pandas": rows.to_pandas(), "lazy Polars": rows.lazy()}
    sources["DuckDB"] = duckdb.from_arrow(rows.to_arrow())
    model = lightgbm.LGBMRegressor(n_estimators=100, verbose=-1).fit(train, target)
    for engine, source in sources.items():
        call = partial(rl.summarize, source, regime="month", time="t", model=model)
        seconds = race(call, partial(call, inputs=False), rounds=3)
        work = f"A model of 100 trees on 500,000 × 30, with the inputs summed, {engine}"
        yield at_most(work, *seconds, "without", 1.15)
