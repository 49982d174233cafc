"""How often the findings on predictions and accuracy are false, missed or misnamed.

Everything goes through the public API. `python -m benchmarks.accuracy [RUNS]` prints the tables of
docs/error-rates.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

import regimelens as rl
from benchmarks.calibration import on_all_cores
from benchmarks.findings import found, persistent, print_table

ROWS, FEATURES, CLUSTER = 5000, 8, 20
WEIGHTS = np.geomspace(0.8, 0.25, FEATURES)
BASE = -1.5
# The feature that changes is the third of the eight by importance.
ONE = np.arange(FEATURES) == 2
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(60)


@dataclass(frozen=True)
class Design:
    rows: str
    loss: str

    def normals(self, rng, columns):
        z = persistent(rng, ROWS, columns, 0.8 if self.rows == "AR(1) 0.8" else 0)
        if self.rows == "clusters":
            z = (z + rng.normal(size=(ROWS // CLUSTER, columns)).repeat(CLUSTER, axis=0)) / 2**0.5
        return z

    def regime(
        self, rng, *, shift=0, width=1, effect=1, noise=1, offset=0, shuffled=False, which=2
    ):
        """A linear model's SHAP values, and outcomes whose noise is as dependent as the inputs."""
        z = self.normals(rng, FEATURES + 2)
        inputs = (z[:, 2:] + z[:, :1]) / 2**0.5 * np.where(ONE, width, 1) + shift * ONE
        values = inputs * WEIGHTS
        score = BASE + offset + values @ np.where(np.arange(FEATURES) == which, effect, 1)
        if self.loss == "squared":
            outcome = score + 1.5 * noise * z[:, 1]
        else:
            outcome = special.ndtr(z[:, 1]) < special.expit(score / noise)
        if shuffled:
            values[:, ONE] = rng.permutation(values[:, ONE])
        return values, outcome

    def summarize(self, first, second):
        place = np.arange(2 * ROWS)
        blocks = {"clusters": {"cluster": place // CLUSTER}, "independent": {}}
        values, outcome = (np.concatenate(each) for each in zip(first, second, strict=True))
        return rl.summarize(
            values,
            regime=pl.Series(place // ROWS),
            outcome=outcome,
            base=BASE,
            about={"scale": "prediction" if self.loss == "squared" else "log-odds"},
            **blocks.get(self.rows, {"time": place}),
        )

    def true_change(self, shift):
        """Of the mean prediction, by quadrature over the normal scores."""
        step = shift * WEIGHTS[ONE][0]
        if self.loss == "squared":
            return step
        scores = BASE + NODES * np.sqrt((WEIGHTS @ WEIGHTS + WEIGHTS.sum() ** 2) / 2)
        return np.average(
            special.expit(scores + step) - special.expit(scores), weights=NODE_WEIGHTS
        )


def bridges(design, seed):
    rng = np.random.default_rng([seed, 0])
    table = design.summarize(design.regime(rng), design.regime(rng, shift=1)).bridge()
    truth, change = design.true_change(1), table["change"].to_numpy()
    true_steps = np.r_[truth * ONE, [0] * (len(table) - FEATURES - 1), truth]
    covers = (table["change_low"] <= true_steps) & (table["change_high"] >= true_steps)
    return {
        "adds up to 1e-9": bool(abs(change[:-1].sum() - change[-1]) < 1e-9),
        "step, % of the true one": change[2] / truth,
        "steps covered": covers[:FEATURES].mean(),
        "total covered": covers[-1],
    }


def broken(design, seed):
    rng = np.random.default_rng([seed, 1])
    first, named = design.regime(rng), {}
    cases = {"vanishes": {"effect": 0}, "reverses": {"effect": -1}, "shuffled": {"shuffled": True}}
    cases |= {"halves": {"effect": 0.5}, "the leading one vanishes": {"effect": 0, "which": 0}}
    for case, change in cases.items():
        table = design.summarize(first, design.regime(rng, **change)).findings()
        named[case] = table.filter(kind="signal")["feature"].first() == f"x{change.get('which', 2)}"
    return named


def harmless(design, seed):
    rng = np.random.default_rng([seed, 2])
    first = design.regime(rng)
    cases = {
        "no change": {},
        "shifted": {"shift": 1},
        "narrowed": {"width": 0.5},
        "more noise": {"noise": 1.5},
        "prevalence": {"offset": 0.7},
    }
    kinds = {
        case: found(design.summarize(first, design.regime(rng, **change)))["kind"]
        for case, change in cases.items()
    }
    return {
        **{f"signal: {case}": "signal" in own for case, own in kinds.items()},
        "any finding: no change": len(kinds["no change"]) > 0,
        "loss: shifted": "loss" in kinds["shifted"],
    }


def main(runs=400):
    kinds = ("independent", "clusters", "AR(1) 0.8")
    designs = [Design(rows, loss) for loss in ("squared", "log") for rows in kinds]
    with on_all_cores() as apply:
        print_table(bridges, designs, runs, apply)
        print_table(broken, designs, runs // 2, apply)
        print_table(harmless, designs, runs, apply)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
