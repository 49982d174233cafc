"""Versions of a model: findings between fits that differ only in their seed, and after a real cut.

`python -m benchmarks.versions [RUNS]`. Every run fits its own boosters to the demo's flights.
"""

import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, show

FITS, TRAINING_ROWS, ROWS = 5, 6000, 2000
SETTINGS = {"bagging_fraction": 0.7, "bagging_freq": 1, "feature_fraction": 0.7, "num_leaves": 15}
FOLDER = Path(rl.__file__).parent / "_data"


def fits(inputs, delay, seeds):
    data = lightgbm.Dataset(inputs, delay)
    quiet = {"verbose": -1, "num_threads": 1}
    return [lightgbm.train(SETTINGS | quiet | {"seed": int(seed)}, data, 50) for seed in seeds]


def run(runs=100):
    warnings.simplefilter("ignore")
    effects = pl.read_parquet(FOLDER / "demo.parquet").drop("departure", "season")
    flights = pl.read_parquet(FOLDER / "demo_inputs.parquet")
    flights = flights.select("departure", *effects.columns).cast({pl.String: pl.Categorical})
    importance = np.abs(effects.to_numpy()).mean(axis=0)
    large = np.compress(importance >= 0.05 * importance.sum(), effects.columns)
    single = five = lone = found = 0
    for number in range(runs):
        rng = np.random.default_rng(number)
        training, held_out = np.split(rng.permutation(len(flights)), [TRAINING_ROWS])
        delay = effects.sum_horizontal().to_numpy() + rng.normal(0, 10, len(flights))
        feature = str(large[number % len(large)])
        after_cut = delay - 2 / 3 * effects[feature].to_numpy()
        inputs = flights[training].drop("departure").to_pandas()
        first, second, cut = (
            fits(inputs, target[training], rng.integers(2**30, size=FITS))
            for target in (delay, delay, after_cut)
        )
        rows = flights.with_columns(delay=delay)[held_out[:ROWS]]
        single += len(findings(rows, first[0], second[0])) > 0
        lone += len(findings(rows, first[0], second)) > 0
        five += len(findings(rows, first, second)) > 0
        found += feature in findings(rows, first, cut)["feature"]
    for work, count in [("One seed against another", single), ("One against five", lone)]:
        yield Result(f"{work}: any finding", f"{count} of {runs}")
    yield Result("Five against five: any finding", f"{five} of {runs}", "≤ 7%", five <= 0.07 * runs)
    work = f"Five against five: one of the {len(large)} large features cut to a third is named"
    yield Result(work, f"{found} of {runs}", "≥ 90%", found >= 0.9 * runs)


def findings(rows, old, new):
    summary = rl.summarize(rows, model={"old": old, "new": new}, time="departure", outcome="delay")
    return summary.findings().filter(pl.col("kind") != "none")


if __name__ == "__main__":
    show(run(*map(int, sys.argv[1:])))
