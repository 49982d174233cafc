"""How often a diagnosis names the true cause, and what it costs.

`python -m benchmarks.why [RUNS]` prints the rates of docs/error-rates.md, and
`python -m benchmarks why` its speed and memory.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy import special

import regimelens as rl
from benchmarks import data
from benchmarks.findings import persistent
from benchmarks.harness import Result, at_most, in_own_process, race
from regimelens._analysis import NewlyMissing, Rescaled, causes_of, notable
from regimelens._api import binned_of


@dataclass(frozen=True)
class Case:
    """One input: its SHAP values in each regime, as functions of it and of another input."""

    cause: str
    before: Callable
    after: Callable | None = None
    shift: float = 0.0

    @cached_property
    def truth(self):
        """Mix and effect, by integrating Kitagawa's formula without any bins."""
        x, z = np.linspace(-8, 9, 17_001)[:, None], special.ndtri((np.arange(400) + 0.5) / 400)
        p_a, p_b = (np.exp(-((x[:, 0] - mean) ** 2) / 2) for mean in (0, self.shift))
        p_a, p_b = p_a / p_a.sum(), p_b / p_b.sum()
        g_a, g_b = (np.abs(f(x, z)).mean(axis=1) for f in (self.before, self.after or self.before))
        return {"mix": (p_b - p_a) @ (g_a + g_b) / 2, "effect": (p_a + p_b) @ (g_b - g_a) / 2}


CASES = {
    "shift, linear": Case("inputs", lambda x, z: x, shift=0.7),
    "shift, curved": Case("inputs", lambda x, z: x**2 - 1, shift=0.7),
    "shift, steps": Case("inputs", lambda x, z: np.floor(2 * x) + 0.5, shift=0.7),
    "shift, interacting": Case("inputs", lambda x, z: x * (1 + z / 2), shift=0.7),
    "coefficient × 1.5": Case("effect", lambda x, z: x, lambda x, z: 1.5 * x),
    "shift and coefficient": Case("both", lambda x, z: x, lambda x, z: 1.5 * x, shift=0.7),
    "negated": Case("reversed", lambda x, z: x * (1 + z / 2), lambda x, z: -x * (1 + z / 2)),
}


def two_regimes(rng, rows, phi, columns):
    """Unit normals as columns × (2 · rows), and the columns `t` and `regime`."""
    roles = {"t": np.arange(2 * rows), "regime": np.repeat(["a", "b"], rows)}
    return persistent(rng, 2 * rows, columns, phi).T, roles


def one_run(rows, phi, seed):
    """Every case, and two broken inputs, as the features of one frame."""
    rng = np.random.default_rng([seed, rows, int(10 * phi)])
    (z, lost, scaled, *inputs), frame = two_regimes(rng, rows, phi, len(CASES) + 3)
    later = frame["regime"] == "b"
    for (name, case), x in zip(CASES.items(), inputs, strict=True):
        frame[name] = x = x + case.shift * later
        frame[f"shap_{name}"] = np.where(
            later, (case.after or case.before)(x, z), case.before(x, z)
        )
    lost = np.where(later & (rng.random(2 * rows) < 0.3), np.nan, lost)
    scaled = np.exp(scaled / 2) * np.where(later, 100, 1)
    frame |= {"lost": lost, "shap_lost": np.nan_to_num(lost, nan=2)}
    frame |= {"scaled": scaled, "shap_scaled": np.minimum(scaled, 4) - 1}
    why = rl.diagnose(pl.DataFrame(frame), regime="regime", baseline="a", time="t" if phi else None)
    with warnings.catch_warnings(action="ignore", category=rl.RegimelensWarning):
        table = why.split()
    result = {
        ("30% null", "named"): NewlyMissing in moves_told(why, "lost"),
        ("other units", "named"): Rescaled in moves_told(why, "scaled"),
    }
    for line, (name, case) in zip(table.to_dicts(), CASES.items(), strict=False):
        result[name, "named"] = line["cause"] == case.cause
        result[name, "adds up"] = abs(line["mix"] + line["effect"] - line["change"]) < 1e-10
        for part, truth in case.truth.items():
            result[name, f"{part} covered"] = line[f"{part}_low"] <= truth <= line[f"{part}_high"]
    return result


def moves_told(why, feature):
    """The kinds of move that the printout tells of an input, if it is among the first three."""
    binned = binned_of(why)
    if (place := binned.features.index(feature)) not in notable(binned, (0, 1), 1)[:3]:
        return set()
    causes = causes_of(binned, (0, 1), place)
    return {type(each) for each in (causes.fault, *causes.moves)}


def product_run(rows, phi, seed):
    """For f = x₁·x₂ against a background of zero, each SHAP value is half the product."""
    (x1, x2), roles = two_regimes(np.random.default_rng([seed, 1]), rows, phi, 2)
    X, zero = np.column_stack([x1, x2 + 2 * (roles["regime"] == "b")]), np.zeros((1, 2))
    options = {"model": lambda X: X[:, 0] * X[:, 1], "background": zero}
    why = rl.diagnose(
        rl.explain(options["model"], X, background=zero),
        **{"regime": roles["regime"], "baseline": "a", "time": roles["t"] if phi else None},
        **{"backend": "polars", **options},
    )
    lines = {x["source"]: x for x in why.sources().filter(feature="x0").to_dicts()}
    folded = np.sqrt(2 / np.pi)
    truth = folded * (folded * np.exp(-2) + 2 * (1 - 2 * special.ndtr(-2)) - folded) / 2
    own, other = lines["x0"], lines["x1"]
    covered = [
        x["contribution_low"] <= t <= x["contribution_high"] for x, t in ((own, 0), (other, truth))
    ]
    return {
        ("x₁·x₂", "named"): other["contribution"] > 4 * abs(own["contribution"]),
        ("x₁·x₂", "x₁ covered"): covered[0],
        ("x₁·x₂", "x₂ covered"): covered[1],
    }


def calibrate(runs, rows, phi):
    outcomes = [one_run(rows, phi, seed) | product_run(rows, phi, seed) for seed in range(runs)]
    cells = {}
    for case, measure in outcomes[0]:
        rate = np.mean([outcome[case, measure] for outcome in outcomes])
        cells.setdefault(case, []).append(f"{measure} {rate:.1%}")
    print(f"\n{rows:,} rows a regime, {f'AR(1) {phi}' if phi else 'independent'}, {runs} runs")
    for case, rates in cells.items():
        print(f"| {case} | {' | '.join(rates)} |", flush=True)


def with_inputs(rows, features=20):
    frame = data.make(rows, features, regimes=2)
    return frame.with_columns((pl.col(data.features_of(frame)) / 2).name.prefix("shap_"))


def by_hand(frame, edges):
    """Mean SHAP value and mean |SHAP value| by regime and bin, with the edges already known."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        queries = (
            frame.lazy()
            .group_by("regime", pl.col(name).cut(own))
            .agg(
                pl.len(),
                signed=pl.col(f"shap_{name}").mean(),
                size=pl.col(f"shap_{name}").abs().mean(),
            )
            for name, own in edges.items()
        )
        return pl.collect_all(queries)
    tables = []
    for name, own in edges.items():
        cases = " ".join(f"WHEN {name} < {edge!r}::DOUBLE THEN {i}" for i, edge in enumerate(own))
        means = f"count(*), avg(shap_{name}), avg(abs(shap_{name}))"
        tables.append(frame.aggregate(f"regime, CASE {cases} END AS bin, {means}", "all").pl())
    return tables


def split(frame):
    return rl.diagnose(frame, regime="regime", baseline="regime 0", backend="polars").split()


def speed(engine):
    frame = with_inputs(2_000_000)
    cuts = np.arange(1, 20) / 20
    edges = {x: np.quantile(frame[x][:9999], cuts).tolist() for x in data.features_of(frame)}
    held = {
        "Polars": lambda: frame,
        "lazy Polars": frame.lazy,
        "DuckDB": lambda: data.in_duckdb(frame),
    }
    rows = held[engine]()
    ours, theirs = race(lambda: split(rows), lambda: by_hand(rows, edges), rounds=2)
    return at_most(f"`split`, 2M × 20, {engine}", ours, theirs, "a group-by", 2)


def memory(engine):
    opened = {"lazy Polars": "pl.scan_parquet", "DuckDB": "duckdb.read_parquet"}[engine]
    setup = (
        "import duckdb, polars as pl; from benchmarks.why import split, with_inputs;"
        "duckdb.sql('SET enable_progress_bar = false'); split(with_inputs(100_000))"
    )
    extra = []
    with TemporaryDirectory() as folder:
        with_inputs(1_000_000).write_parquet(f"{folder}/rows.parquet", row_group_size=100_000)
        for copies in (1, 4):
            work = f"split({opened}([{folder + '/rows.parquet'!r}] * {copies}))"
            extra.append(in_own_process(setup, work)["extra"])
    measured = f"{extra[0]:.0f} MB for 1M rows, {extra[1]:.0f} MB for 4M"
    work = f"Memory of `split`, 20 features in Parquet, {engine}"
    return Result(work, measured, "≤ 1.25× for 4× the rows", extra[1] <= 1.25 * extra[0])


def run():
    yield from map(speed, ("Polars", "lazy Polars", "DuckDB"))
    yield from map(memory, ("lazy Polars", "DuckDB"))


if __name__ == "__main__":
    for rows in (2000, 50_000):
        for phi in (0, 0.7):
            calibrate(int(sys.argv[1]) if sys.argv[1:] else 400, rows, phi)
