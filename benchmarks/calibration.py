"""How often the intervals cover and the tests cry wolf, on data whose truth is known.

Everything goes through the public API. `python -m benchmarks.calibration [RUNS]` prints the tables
of docs/error-rates.md.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
from scipy import signal, special, stats

import regimelens as rl

FEATURES = 20
# Falling importance with two exact ties, which rank sets must cover as well.
SCALE = 0.88 ** np.array([0, 1, 2, 2, *range(4, 10), 9, *range(11, FEATURES)])
CLUSTER_ROWS = 20
APART = CLUSTER_ROWS * 2**20
# The bootstrap takes most of a run's time, and its failures need few runs to show.
BOOTSTRAP_EVERY = 5
SPARSE_ABOVE = special.ndtri(0.975)
# Each turns a standard normal into SHAP values, whose mean magnitude is known.
SHAPES = {
    "Gaussian": (lambda z: z, np.sqrt(2 / np.pi)),
    "lognormal": (np.exp, np.exp(0.5)),
    "95% zeros": (lambda z: z * (np.abs(z) > SPARSE_ABOVE), 2 * stats.norm.pdf(SPARSE_ABOVE)),
}
DEPENDENCE = {"independent": None, "clusters": "cluster", "AR(1) 0.5": 0.5, "AR(1) 0.9": 0.9}


@dataclass(frozen=True)
class Design:
    dependence: str
    shape: str
    rows: tuple[int, int] = (2000, 2000)

    def values(self, rng, rows):
        """Unit normals, correlated 0.5 between features, then shaped and scaled."""

        def normals(count):
            return (rng.normal(size=(count, FEATURES)) + rng.normal(size=(count, 1))) / np.sqrt(2)

        z, kind = normals(rows), DEPENDENCE[self.dependence]
        if kind == "cluster":
            z = (z + normals(rows // CLUSTER_ROWS + 1)[np.arange(rows) // CLUSTER_ROWS]) / np.sqrt(
                2
            )
        elif kind:
            z = signal.lfilter([np.sqrt(1 - kind**2)], [1, -kind], z, axis=0, zi=kind * normals(1))[
                0
            ]
        return SHAPES[self.shape][0](z) * SCALE

    def summarize(self, *regimes):
        sizes = [len(values) for values in regimes]
        # Regimes lie far apart, so that they share no time and no cluster.
        place = np.concatenate([np.arange(n) + APART * k for k, n in enumerate(sizes)])
        kind = DEPENDENCE[self.dependence]
        blocks = (
            {"cluster": place // CLUSTER_ROWS}
            if kind == "cluster"
            else {"time": place}
            if kind
            else {}
        )
        labels = pl.Series(np.repeat(range(len(sizes)), sizes))
        return rl.summarize(np.concatenate(regimes), regime=labels, **blocks)


def covers(table, name, truth):
    """A null interval makes no claim, so it is counted neither way."""
    held = (table[f"{name}_low"] <= pl.Series(truth)) & (pl.Series(truth) <= table[f"{name}_high"])
    return held.mean()


def row_bootstrap(rng, a, b, truth, resamples=200):
    """Percentile coverage, and a Bonferroni test of the shares, taking rows as independent."""

    def means(x):
        counts = rng.multinomial(len(x), np.full(len(x), 1 / len(x)), resamples)
        return counts @ np.abs(x) / len(x)

    in_a, in_b = means(a), means(b)
    low, high = np.quantile(in_a, [0.025, 0.975], axis=0)
    with np.errstate(invalid="ignore"):
        step = in_b / in_b.sum(1, keepdims=True) - in_a / in_a.sum(1, keepdims=True)
        alarm = np.any(np.abs(step.mean(0)) > -special.ndtri(0.025 / FEATURES) * step.std(0))
    return np.mean((low <= truth) & (truth <= high)), bool(alarm)


def one_run(design, seed):
    rng = np.random.default_rng([seed, *design.rows])
    a, b = (design.values(rng, rows) for rows in design.rows)
    truth = SHAPES[design.shape][1] * SCALE
    same = design.summarize(a, b)
    own, changes, pair = same.importance().filter(regime=0), same.changes(), same.stability()
    # Only a tie puts a rank set to the test: a feature far from the others is always covered.
    best, worst = (stats.rankdata(-SCALE, method) for method in ("min", "max"))
    ranked = (own["rank_best"].to_numpy() <= best) & (own["rank_worst"].to_numpy() >= worst)
    raised = design.summarize(a, b * np.r_[1.3, np.ones(FEATURES - 1)])
    bootstrap = (None, None) if seed % BOOTSTRAP_EVERY else row_bootstrap(rng, a, b, truth)
    return {
        "importance": covers(own, "importance", truth),
        "share": covers(own, "share", truth / truth.sum()),
        "tied ranks": ranked[best < worst].mean(),
        "ratio": covers(changes, "ratio", [1.0]),
        "magnitude": covers(pair, "magnitude", [1.0]),
        "false alarms": bool(changes["changed"].any()),
        "power": bool(raised.changes()["changed"].any()),
        "bootstrap coverage": bootstrap[0],
        "bootstrap false alarms": bootstrap[1],
    }


def one_plan(design, seed):
    """Plan from a pilot, collect as many rows as it says, and see whether the goal is met."""
    rng = np.random.default_rng([seed, 1])
    pilot = design.summarize(design.values(rng, design.rows[0]))
    truth = SHAPES[design.shape][1] * SCALE
    rows = pilot.rows_needed(precision=0.05)["rows_needed"][0]
    found = np.abs(design.values(rng, rows)).mean(axis=0)
    for_top = min(pilot.rows_needed(top_k=1)["rows_needed"][0], 100_000)
    leader = design.summarize(design.values(rng, for_top)).importance().row(0, named=True)
    return {
        "within ±5%": np.mean(np.abs(found / truth - 1) <= 0.05),
        "leader settled": leader["rank_worst"] == 1,
    }


def rates(trial, design, runs, apply=map):
    """Each measure's mean over seeded runs, in percent."""
    trials = pl.DataFrame(
        list(apply(partial(trial, design), range(runs))), infer_schema_length=None
    )
    return {column.name: 100 * column.mean() for column in trials}


def print_table(trial, designs, runs, apply):
    for number, design in enumerate(designs):
        found = rates(trial, design, runs, apply)
        if number == 0:
            print(
                "\n| Rows | Values | Sizes |",
                " | ".join(found),
                "|\n" + "|---" * (len(found) + 3) + "|",
            )
        sizes = " and ".join(f"{rows:,}" for rows in dict.fromkeys(design.rows))
        figures = " | ".join(f"{rate:.1f}" for rate in found.values())
        print(f"| {design.dependence} | {design.shape} | {sizes} | {figures} |", flush=True)


@contextmanager
def on_all_cores():
    """A `map` that runs in other processes."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        yield partial(pool.map, chunksize=25)


def main(runs=1000):
    equal = [Design(dependence, shape) for dependence in DEPENDENCE for shape in SHAPES]
    unequal = [Design(d, s, (200, 2000)) for d in ("independent", "AR(1) 0.9") for s in SHAPES]
    unequal += [Design("independent", shape, (30, 2000)) for shape in SHAPES]
    with on_all_cores() as apply:
        print_table(one_run, equal, runs, apply)
        print_table(one_run, unequal, runs // 2, apply)
        print_table(one_plan, [Design(d, "Gaussian") for d in DEPENDENCE], runs // 4, apply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
