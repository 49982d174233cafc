"""The monitor's error rates and delays, and those of detect_breaks.

    python -m benchmarks.monitor [false_alarms] [delays] [breaks] [--runs N] [--only TEXT]

All are seeded, and go through the public API.
"""

import argparse
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

import regimelens as rl
from benchmarks.harness import Result, show

REFERENCE, FEATURES, MOVED = 182, 20, 3
FIRST_DAY = np.datetime64("2023-01-02")


def ar1(rng, length, columns, phi, tail=None):
    """Stationary AR(1) series of unit variance, with normal or t shocks."""
    shape = (length + 100, columns)
    shocks = rng.standard_t(tail, shape) * np.sqrt(1 - 2 / tail) if tail else rng.normal(size=shape)
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks, axis=0)[100:]


@dataclass(frozen=True)
class World:
    """Each day's log importances have AR(1) noise of sd 0.1 of their own, and as much in common.

    With `rows`, each day has a number of normal rows between those two, evenly on a log scale.
    Without, it has two rows that carry its importances exactly.
    """

    phi: float = 0.5
    tail: float | None = None
    weekend: float = 0.0
    rows: tuple[int, int] | None = None
    sparse: int = 0
    gaps: float = 0.0
    reference: int = REFERENCE

    def monitor(self, seed, days=365, factors=1.0):
        """The lines after the reference. `factors` multiplies their days × features."""
        rng, length = np.random.default_rng(seed), self.reference + days
        logs = 0.1 * sum(ar1(rng, length, x, self.phi, self.tail) for x in (FEATURES, 1))
        logs += self.weekend * np.outer(np.arange(length) % 7 > 4, rng.normal(size=FEATURES))
        scale = np.exp(logs) / np.sqrt(np.arange(1, FEATURES + 1))
        scale[self.reference :] *= factors
        counts = np.full(length, 2)
        if self.rows:
            counts = np.exp(rng.uniform(*np.log(self.rows), length)).astype(int)
        counts[1:-1] *= rng.random(length - 2) >= self.gaps
        values = np.repeat(scale.astype(np.float32), counts, axis=0)
        if self.rows:
            values *= rng.standard_normal(values.shape, dtype=np.float32)
        for feature, rate in enumerate(np.geomspace(0.1, 0.001, self.sparse), 1):
            values[:, -feature] *= rng.random(len(values)) < rate
        day = FIRST_DAY + np.repeat(np.arange(length), counts)
        summary = rl.summarize(values, regime=rl.periods(day, every="1d"), backend="polars")
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always")
            table = summary.monitor((str(FIRST_DAY), str(FIRST_DAY + self.reference - 1)))
        return table[self.reference :].with_columns(doubted=bool(doubts))


def false_alarms(runs, wanted):
    uneven = World(rows=(50, 5000))
    worlds = {
        **{f"normal shocks, φ = {phi}": (World(phi), 0.07) for phi in (0, 0.5, 0.8)},
        "a weekly cycle": (World(weekend=0.3), 0.1),
        **{f"t(5) shocks, φ = {phi}": (World(phi, tail=5), 0.1) for phi in (0, 0.5)},
        "a tenth of the days missing": (World(gaps=0.1), None),
        "a reference of 28 days": (World(reference=28), None),
        "50 to 5,000 rows a day": (uneven, 0.1),
        "five sparse features, 50 to 500 rows": (replace(uneven, rows=(50, 500), sparse=5), None),
    }
    for name, (world, most) in worlds.items():
        if wanted in name:
            years = [world.monitor(seed) for seed in range(10_000, 10_000 + runs)]
            rate = np.mean([(year["status"] == "alarm").any() for year in years])
            doubted = np.mean([year["doubted"][0] for year in years])
            measured = f"{rate:.1%} of {runs} (reference doubted in {doubted:.1%})"
            target = (f"≤ {most:.0%}", bool(rate <= most)) if most else ()
            yield Result(f"Years with a false alarm: {name}", measured, *target)


def delays(runs, wanted):
    """Changes begin on the 31st day, so that the windows are full of ordinary days."""
    for step, most in ((1.5, 7), (1.3, 25)):
        factors, days, right = np.ones((120, FEATURES)), [], []
        factors[30:, MOVED] = step
        for seed in range(20_000, 20_000 + runs):
            after = World().monitor(seed, 120, factors)[30:].with_row_index("day", 1)
            first = after.filter(status="alarm").head(1)
            days.append(first["day"][0] if len(first) else np.inf)
            right.append(first["feature"].to_list() == [f"x{MOVED}"])
        median, named = np.median(days), np.mean(right)
        work = f"A step of × {step} in one feature"
        yield Result(f"{work}: median days", f"{median:g} in {runs}", f"≤ {most}", median <= most)
        yield Result(f"{work}: named rightly", f"{named:.1%} of {runs}", "≥ 90%", named >= 0.9)
    days = {"all × 10": 10, "one feature × 10": np.where(np.arange(FEATURES), 1, 10), "all zero": 0}
    for name, factor in days.items():
        for tail in (None, 5)[: 1 + bool(np.any(factor))]:
            lines = (World(tail=tail).monitor(seed, 1, factor) for seed in range(runs // 2))
            seen = np.mean([line["status"][0] == "alarm" for line in lines])
            target = () if tail else ("100%", seen == 1)
            work = f"One day with {name}{', t(5) shocks' * bool(tail)}: alarm that day"
            yield Result(work, f"{seen:.1%} of {runs // 2}", *target)


def count_breaks(seed, phi, step=0.0, tail=None):
    """In 1,000 rows of five features, whose logs have AR(1) noise of sd 0.2."""
    logs = 0.2 * ar1(np.random.default_rng(seed), 1000, 5, phi, tail)
    logs[600:, 0] += step
    ranges = rl.detect_breaks(np.exp(logs), time=np.arange(1000)).ranges
    return [start for ((start, _),) in ranges.values()][1:]


def breaks(runs, wanted):
    for phi, tail in ((0, None), (0.5, None), (0.9, None), (0.974, None), (0.5, 5)):
        name, promised = f"AR(1) {phi}{', t(5) shocks' * bool(tail)}", phi <= 0.9 and not tail
        none = np.mean([not count_breaks(seed, phi, tail=tail) for seed in range(runs)])
        target = ("≥ 93%", none >= 0.93) if promised else ()
        yield Result(f"No break found where none is: {name}", f"{none:.1%} of {runs}", *target)
        found = [count_breaks(seed, phi, np.log(2), tail) for seed in range(runs)]
        one = np.mean([len(x) == 1 and abs(x[0] - 600) <= 20 for x in found])
        target = ("≥ 90%", one >= 0.9) if promised else ()
        yield Result(f"Just the one step of × 2 found: {name}", f"{one:.1%} of {runs}", *target)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (false_alarms, delays, breaks)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", default="", help="The false alarms whose name holds this.")
    given = parser.parse_args()
    show(result for name in given.parts for result in parts[name](given.runs, given.only))
