"""From a model and rows of Parquet to findings: time, peak memory, and DuckDB against Polars.

`python -m benchmarks.model PART...` runs some parts.
"""

import functools
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, at_most, in_own_process, race, show

ROWS, FEATURES, MONTHS = 10_000_000, 30, 12
# With fewer rows, the cost of each call to the model counts for more.
RACE_ROWS = 300_000
SOURCES = {"lazy Polars": "pl.scan_parquet(rows)", "DuckDB": "duckdb.read_parquet(rows)"}
SETUP = """
import duckdb, polars as pl, regimelens as rl
rows, model = {rows!r}, rl.shapley.load_model({model!r})
"""
WORK = """
options = dict(regime="month", time="t", model=model, sample={sample!r}, backend="polars")
summary = rl.summarize({source}, **options)
assert summary.findings(baseline=0).filter(regime_b={last})["feature"][0] == "f0"
"""


def inputs(rng, rows):
    return pl.DataFrame(
        rng.standard_normal((rows, FEATURES), "float32"), [f"f{j}" for j in range(FEATURES)]
    )


def write(folder, rows):
    """The rows, in whose last month `f0` swings twice as far, and two boosters."""
    import lightgbm
    import xgboost

    rng, step = np.random.default_rng(0), rows // MONTHS + 1
    for month in range(MONTHS):
        part = inputs(rng, min(step, rows - month * step))
        part = part.with_columns(pl.col("f0") * (1 + (month == MONTHS - 1)), month=month)
        part.with_row_index("t", month * step).write_parquet(folder / f"{month:02}.parquet")
    X = inputs(rng, 50_000).to_pandas()
    y = X @ np.geomspace(3, 0.1, FEATURES) + X.f1 * X.f2 + rng.normal(size=len(X))
    xgboost.XGBRegressor(n_estimators=300, max_depth=6).fit(X, y).save_model(
        folder / "XGBoost.json"
    )
    lightgbm.LGBMRegressor(n_estimators=300, verbose=-1).fit(X, y).booster_.save_model(
        folder / "LightGBM.txt"
    )


def at_scale(sample):
    with TemporaryDirectory() as name:
        write(folder := Path(name), ROWS)
        for model in ("LightGBM.txt", "XGBoost.json")[: 2 if sample else 1]:
            setup = SETUP.format(rows=f"{folder}/*.parquet", model=str(folder / model))
            for engine, source in SOURCES.items():
                found = in_own_process(
                    setup, WORK.format(source=source, sample=sample, last=MONTHS - 1)
                )
                work = f"10M rows × 30, {Path(model).stem}, {engine}, sample={sample!r}"
                measured = f"{found['seconds']:.0f} s, {found['peak']:,.0f} MB peak"
                met = found["peak"] < 1500 and (not sample or found["seconds"] < 60)
                yield Result(work, measured, "< 1.5 GB" + "; < 60 s" * bool(sample), met)


def duckdb_against_polars():
    from sklearn.linear_model import Ridge

    with TemporaryDirectory() as name:
        write(folder := Path(name), RACE_ROWS)
        files, X = f"{folder}/*.parquet", inputs(np.random.default_rng(0), 1000)
        models = {
            "LightGBM": rl.shapley.load_model(folder / "LightGBM.txt"),
            "a linear model": Ridge().fit(X, X.sum_horizontal()),
        }
        for label, model in models.items():
            for sample in ("auto", None):
                options = {"regime": "month", "time": "t", "model": model, "sample": sample}
                calls = [
                    functools.partial(rl.summarize, rows, backend="polars", **options)
                    for rows in (duckdb.read_parquet(files), pl.scan_parquet(files))
                ]
                work = f"{RACE_ROWS:,} rows × 30, {label}, DuckDB, sample={sample!r}"
                yield at_most(work, *race(*calls, rounds=3), "lazy Polars", 2)


PARTS = {
    "auto": lambda: at_scale("auto"),
    "all": lambda: at_scale(None),
    "duckdb": duckdb_against_polars,
}


def run(parts=PARTS):
    for part in parts:
        yield from PARTS[part]()


if __name__ == "__main__":
    show(run(sys.argv[1:] or PARTS))
