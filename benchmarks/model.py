"""From a model and 10 million rows of Parquet to findings: time and peak memory."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.harness import Result, in_own_process, show

ROWS, FEATURES, MONTHS = 10_000_000, 30, 12
SOURCES = {"lazy Polars": "pl.scan_parquet(rows)", "DuckDB": "duckdb.read_parquet(rows)"}
SETUP = """
import duckdb, polars as pl, regimelens as rl
from regimelens.shapley._internal import load_model
rows, model = {rows!r}, load_model({model!r}, trust_pickle=False)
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


def write(folder):
    """The rows, in whose last month `f0` swings twice as far, and two boosters."""
    import lightgbm
    import xgboost

    rng, step = np.random.default_rng(0), ROWS // MONTHS + 1
    for month in range(MONTHS):
        part = inputs(rng, min(step, ROWS - month * step))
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


def run(samples=("auto", None)):
    with TemporaryDirectory() as name:
        write(folder := Path(name))
        for sample in samples:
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


if __name__ == "__main__":
    show(run([None if x == "all" else x for x in sys.argv[1:]] or ("auto", None)))
