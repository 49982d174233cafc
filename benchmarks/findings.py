"""How often findings are false, missed or misnamed, on data whose truth is known.

Everything goes through the public API. `python -m benchmarks.findings [RUNS]` prints the tables of
docs/error-rates.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import signal

import regimelens as rl
from benchmarks.calibration import CLUSTER_ROWS, on_all_cores, rates

ROWS = 2000
KINDS = ("independent", "clusters", "AR(1) 0.5")
# Persistent and skewed values are the likeliest to pass for a step.
HARD = ("AR(1) 0.9", "AR(1) 0.9, lognormal")


def persistent(rng, steps, features, phi):
    """Unit normals that follow AR(1) down each column."""
    noise, start = rng.normal(size=(steps, features)), phi * rng.normal(size=(1, features))
    return signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], noise, axis=0, zi=start)[0]


@dataclass(frozen=True)
class Design:
    rows: str
    features: int
    regimes: int = 2

    @property
    def scale(self):
        return np.geomspace(1, 0.05, self.features)

    def values(self, rng):
        """One regime. Features are correlated 0.5, and their means are 0.5 standard deviations."""
        phi = float(self.rows[6:9]) if self.rows.startswith("AR") else 0
        z = persistent(rng, ROWS, self.features + 1, phi)
        if self.rows == "clusters":
            shared = rng.normal(size=(ROWS // CLUSTER_ROWS, self.features + 1))
            z = (z + shared.repeat(CLUSTER_ROWS, axis=0)) / np.sqrt(2)
        z = (z[:, 1:] + z[:, :1]) / np.sqrt(2)
        return (np.exp(z) if "lognormal" in self.rows else z + 0.5) * self.scale

    def summarize(self, *regimes):
        place = np.arange(ROWS * len(regimes))
        blocks = {"clusters": {"cluster": place // CLUSTER_ROWS}, "independent": {}}
        labels = pl.Series(place // ROWS)
        return rl.summarize(
            np.concatenate(regimes), regime=labels, **blocks.get(self.rows, {"time": place})
        )


def found(summary):
    return summary.findings().filter(pl.col("kind") != "none")


def no_change(design, seed):
    rng = np.random.default_rng([seed, 0])
    summary = design.summarize(*(design.values(rng) for _ in range(design.regimes)))
    return {"any finding": not found(summary).is_empty()}


def changes(design, seed):
    rng = np.random.default_rng([seed, 1])
    a, b = design.values(rng), design.values(rng)
    result = {}
    for name, factor in {"all × 10: size alone": 10, "all zero": 0}.items():
        kinds = found(design.summarize(a, b * factor))["kind"]
        # The means are not zero, so the mean prediction truly moves too.
        result[name] = set(kinds) - {"prediction"} == {"size"}
    others = []
    for name, place, factor in [
        ("first × 3", 0, 3),
        ("middle × 3", design.features // 2 - 1, 3),
        ("dies", seed % 2 * (design.features // 2 - 1), 0),
        ("flips", seed % 2 * (design.features // 2 - 1), -1),
    ]:
        altered = b * np.where(np.arange(design.features) == place, factor, 1)
        named = set(found(design.summarize(a, altered))["feature"].drop_nulls())
        result[name] = f"x{place}" in named
        others.append(bool(named - {f"x{place}"}))
    later = np.arange(ROWS)[:, None] >= ROWS // 2
    stepped = b * np.where(later & (np.arange(design.features) == 0), 3, 1)
    result["× 3 from halfway"] = "x0" in set(found(design.summarize(a, stepped))["feature"])
    return result | {"another named": np.mean(others)}


def shift_bounds(design, seed):
    """Every other feature grows by what makes the true shift 0, 2% or 8%."""
    rng = np.random.default_rng([seed, 2])
    a, b = design.values(rng), design.values(rng)
    leading = np.arange(design.features) % 2 == 0
    share, result = design.scale[leading].sum() / design.scale.sum(), {}
    for shift in (0, 0.02, 0.08):
        factor = (share + shift) / (1 - share - shift) * (1 - share) / share
        line = design.summarize(a, b * np.where(leading, factor, 1)).stability().row(0, named=True)
        low, high = line["share_shift_low"], line["share_shift_high"]
        result[f"covers {shift:.0%}"] = low <= shift <= high
    return result | {"mean low": low, "mean high": high}


def shared_blocks(case, seed):
    """Two regimes that share their rows, their dates, or their customers and dates."""
    rng, scale = np.random.default_rng([seed, 3]), np.geomspace(1, 0.05, 20)
    day, customer = np.divmod(np.arange(ROWS), 10)
    noise = rng.normal(size=(2, ROWS, 20))
    shocks, blocks = 0.3 * persistent(rng, ROWS // 10, 20, 0.5)[day], {"time": np.tile(day, 2)}
    if case == "same rows":
        noise[1], levels = noise[0] + 0.1 * noise[1], [0, 0]
        noise[1] /= np.sqrt(1.01)
        blocks = {"cluster": np.tile(np.arange(ROWS), 2)}
    elif case == "panel":
        # The same 40 customers on 50 dates, and then on 50 more.
        day, customer = np.divmod(np.arange(2 * ROWS), 40)
        by_day, own = persistent(rng, 100, 20, 0.5)[day], rng.normal(size=(80, 20))
        levels = np.split(0.3 * (by_day + own[customer + 40 * (day >= 50)]), 2)
        blocks = {"time": day, "cluster": customer}
    else:
        levels = [shocks, shocks if case == "common shocks" else -shocks]
    a, b = (z * np.exp(level) * scale for z, level in zip(noise, levels, strict=True))
    labels = pl.Series(np.repeat([0, 1], ROWS))
    same = rl.summarize(np.r_[a, b], regime=labels, **blocks)
    raised = rl.summarize(np.r_[a, b * np.r_[1.05, np.ones(19)]], regime=labels, **blocks)
    table = same.changes()
    return {
        "a share changed": bool(table["changed"].any()),
        "any finding": not found(same).is_empty(),
        "ratio covers": ((table["ratio_low"] <= 1) & (table["ratio_high"] >= 1)).mean(),
        "sees × 1.05": bool(raised.changes()["changed"][0]),
    }


def print_table(trial, designs, runs, apply):
    for number, design in enumerate(designs):
        measured = rates(trial, design, runs, apply)
        head = {"Design": design} if isinstance(design, str) else vars(design)
        if number == 0:
            names = [*map(str.capitalize, head), *measured]
            print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")
        cells = [*map(str, head.values()), *(f"{rate:.1f}" for rate in measured.values())]
        print(f"| {' | '.join(cells)} |", flush=True)


def main(runs=400):
    def designs(features, regimes=2):
        return [Design(rows, count, regimes) for rows in KINDS for count in features]

    cases = ["same rows", "common shocks", "opposite shocks", "panel"]
    with on_all_cores() as apply:
        print_table(no_change, designs([5, 20, 200]) + [Design(x, 20) for x in HARD], runs, apply)
        print_table(no_change, designs([5, 20, 200], 12), runs // 2, apply)
        print_table(changes, designs([20, 200]), runs // 4, apply)
        print_table(shift_bounds, designs([5, 20, 200]), runs // 2, apply)
        print_table(shared_blocks, cases, runs, apply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
