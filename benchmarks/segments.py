"""How often segments are named rightly and wrongly, and what `by` costs.

Everything is seeded, and goes through the public API. `python -m benchmarks.segments [PART ...]`
prints the table of docs/segments.md. The parts are `locate`, `findings`, `monitor`, `scan` and
`night`. `--runs` sets the number of simulations. `--flights FILE` adds an outage at one airport.
"""

import argparse
import time
from functools import partial

import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.findings import persistent
from benchmarks.harness import Result, at_most, show

ROWS, CLUSTER = 20_000, 20
WEIGHTS = [1.0, 0.8, 0.6, 0.4, 0.2]
COLUMNS = ["region", "channel", "tier", "office"]
DEPENDENCE = {"independent": {}, "clustered": {"cluster": "id"}, "AR(1) 0.8": {"time": "t"}}
LEVEL, PAIR = "region = 7", "region = 7 & channel = 1"


def regime(rng, rows, label, change=None):
    """Segments differ in their usual importance. `office` is `region` in 80% of the rows."""
    region, tier = rng.integers(50, size=ROWS), rng.integers(3, size=ROWS)
    channel = rng.choice(4, ROWS, p=[0.1, 0.2, 0.3, 0.4] if change == "mix" else None)
    office = np.where(rng.random(ROWS) < 0.8, region, rng.integers(50, size=ROWS))
    z = persistent(rng, ROWS, len(WEIGHTS), 0.8 if rows == "AR(1) 0.8" else 0)
    if rows == "clustered":
        z = (z + rng.normal(size=(ROWS // CLUSTER, len(WEIGHTS))).repeat(CLUSTER, 0)) / 2**0.5
    usual = np.array([0.6, 1, 1.2, 1.6])[channel] * (0.9 + 0.2 * np.sin(region - 7) + 0.1 * tier)
    values = z * WEIGHTS * usual[:, None]
    factors = {
        "level": np.where(region == 7, 1.5, 1),
        "pair": np.where((region == 7) & (channel == 1), 2, 1),
        "uniform": 1.3,
    }
    values[:, 0] *= factors.get(change, 1)
    t = label * ROWS + np.arange(ROWS)
    return pl.DataFrame(values, [f"x{j}" for j in range(len(WEIGHTS))]).with_columns(
        r=label, t=t, id=t // CLUSTER, region=region, channel=channel, tier=tier, office=office
    )


def two_regimes(rows, change, seed):
    rng = np.random.default_rng(seed)
    frame = pl.concat([regime(rng, rows, 0), regime(rng, rows, 1, change)])
    features = [f"x{j}" for j in range(len(WEIGHTS))]
    return rl.summarize(frame, regime="r", by=COLUMNS, features=features, **DEPENDENCE[rows])


def located(rows, change, seed):
    """The segments that are named, and the other kinds of change."""
    table = two_regimes(rows, change, seed).locate(of="x0").filter(pl.col("kind") != "none")
    return table["segment"].fill_null(table["kind"]).to_list()


def rate(work, outcomes, *, least=None, most=None):
    found = np.mean(outcomes)
    measured = f"{found:.1%} of {len(outcomes)}"
    if least is not None:
        return Result(work, measured, f"≥ {least:.0%}", found >= least)
    if most is not None:
        return Result(work, measured, f"≤ {most:.0%}", found <= most)
    return Result(work, measured)


def locate(runs):
    seeds = range(runs)
    for rows in DEPENDENCE:
        cases = {
            "A level of 2% × 1.5 is exactly what is named": ("level", LEVEL, 0.75),
            "A pair of 0.5% × 2, likewise": ("pair", PAIR, 0.75 if rows == "independent" else None),
            "A uniform change is told as such": ("uniform", "everywhere", 0.95),
            "A change of mix is told as such": ("mix", "mix", 0.95),
        }
        for work, (change, truth, least) in cases.items():
            exact = [located(rows, change, seed) == [truth] for seed in seeds]
            yield rate(f"{work}, {rows}", exact, least=least)
        named = [any("=" in x for x in located(rows, None, seed)) for seed in seeds]
        yield rate(f"A segment is named without a change, {rows}", named, most=0.05)


def processor_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def scan(runs):
    rng, count = np.random.default_rng(0), 2_000_000
    features = [f"x{j}" for j in range(50)]
    rows = pl.DataFrame({name: rng.normal(size=count) for name in features}).with_columns(
        t=np.arange(count),
        r=np.arange(count) * 2 // count,
        region=pl.Series([f"region {n}" for n in range(50)]).gather(rng.integers(50, size=count)),
    )
    sources = {"Polars": rows, "lazy Polars": rows.lazy()}
    for engine, source in sources.items():
        for what, options in {"independent rows": {}, "with a time": {"time": "t"}}.items():
            call = partial(rl.summarize, source, regime="r", features=features, **options)
            both = [partial(call, by="region"), call]
            ours, plain = np.min([[*map(processor_seconds, both)] for _ in range(4)], axis=0)
            work = f"Processor time by 50 levels, 2M × 50, {engine}, {what}"
            yield at_most(work, ours, plain, "without", 2)


PARTS = {"locate": locate, "scan": scan}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    show(result for part in given.parts for result in PARTS[part](given.runs))
