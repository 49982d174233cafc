"""Sampled values: their error, their cost beside shap and shapiq, and their false findings.

`python -m benchmarks.sampled PART...` runs some parts. Times are CPU seconds. shapiq is left out
unless it is installed.
"""

import sys
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, faster, show
from regimelens.shapley._internal import prepare

ROWS, RUNS, MOST_PREDICTIONS = 2000, 5, 2500
REGIMES = np.repeat(["a", "b"], ROWS)
# A network has no exact values within reach. So many draws of each row stand in for them.
REFERENCE_DRAWS = 256


class Counted:
    """A black box that counts its predictions."""

    def __init__(self, function):
        self.function, self.count = function, 0

    def __call__(self, rows):
        self.count += rows.shape[0]
        return self.function(rows)


def numbers(features):
    """Rows to fit on, their outcomes, rows to explain and a background."""
    rng = np.random.default_rng(features)
    X = rng.normal(size=(10_000 + 2 * ROWS + 100, features))
    X[10_000 + ROWS : -100, 0] *= 1.5
    y = X @ np.geomspace(2, 0.05, features) + X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) * X[:, 3]
    y += (X[:, 4] > 0) * X[:, 5] * X[:, 6] + rng.normal(size=len(X))
    return X[:10_000], y[:10_000], X[10_000:-100], X[-100:]


def booster(features):
    import xgboost

    X, y, rows, background = numbers(features)
    model = xgboost.XGBRegressor(n_estimators=100, max_depth=5, n_jobs=1).fit(X, y)
    exact = np.abs(rl.explain(model, rows, background=background).values)
    return model.predict, rows, background, exact


def network():
    from sklearn.neural_network import MLPRegressor

    X, y, rows, background = numbers(30)
    model = MLPRegressor(hidden_layer_sizes=(64, 32), early_stopping=True, random_state=0).fit(X, y)
    explainer = prepare(model, rows, background=background, method="sampled")
    seeds = np.arange(len(rows), dtype=np.uint64)
    reference = explainer._with_draws(REFERENCE_DRAWS).estimates(rows, seeds).size
    return model.predict, rows, background, reference


def calibrated_pipeline():
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    folder, rng = Path(rl.__file__).parent / "_data", np.random.default_rng(0)
    delay = pl.read_parquet(folder / "demo.parquet").drop("departure", "season").sum_horizontal()
    columns = ["hour", "carrier", "origin", "distance", "temperature", "humidity", "wind_speed"]
    flights = pl.read_parquet(folder / "demo_inputs.parquet").select(columns)
    flights = flights.cast({"carrier": pl.String, "origin": pl.String}).to_pandas()
    late = delay.to_numpy() + rng.normal(0, 8, len(delay)) > 5
    encoder = make_column_transformer((OrdinalEncoder(), columns[1:3]), remainder="passthrough")
    trees = HistGradientBoostingClassifier(max_iter=40, categorical_features=[0, 1], random_state=0)
    model = make_pipeline(encoder, CalibratedClassifierCV(trees, cv=3, ensemble=False))
    model.fit(flights, late)
    chosen = flights.iloc[rng.permutation(len(flights))].reset_index(drop=True)
    rows, background = chosen[: 2 * ROWS], chosen[-100:]
    exact = np.abs(rl.explain(model, rows, background=background, method="exact").values)
    return lambda rows: model.predict_proba(rows)[:, 1], rows, background, exact


def shares(magnitudes):
    """Regimes × features."""
    means = magnitudes.reshape(2, -1, magnitudes.shape[1]).mean(axis=1)
    return means / means.sum(axis=1, keepdims=True)


def summarized(function, rows, background, run):
    """A row's draws depend on its position, so each order of the rows is a new run."""
    order = np.random.default_rng(run).permutation(2 * ROWS)
    shuffled = rows.iloc[order] if hasattr(rows, "iloc") else rows[order]
    options = {"model": function, "background": background, "backend": "polars"}
    summary = rl.summarize(shuffled, regime=REGIMES[order], **options)
    assert summary.about["method"] == "sampled"
    return summary.importance().sort("regime", maintain_order=True)


def accuracy(name, function, rows, background, exact):
    names = list(getattr(rows, "columns", [f"x{j}" for j in range(rows.shape[1])]))
    truth = {"share": shares(exact), "importance": exact.reshape(2, ROWS, -1).mean(axis=1)}
    errors, covered, model = [], [], Counted(function)
    for run in range(RUNS):
        table = summarized(model, rows, background, run)
        table = table.sort("regime", pl.col("feature").replace_strict(names, range(len(names))))
        errors += [*np.abs(table["share"].to_numpy().reshape(2, -1) - truth["share"]).max(axis=1)]
        for measure, true in truth.items():
            low, high = (table[f"{measure}_{end}"].to_numpy() for end in ("low", "high"))
            covered += [*((low <= true.ravel()) & (true.ravel() <= high))]
    error, cost = 100 * np.mean(errors), model.count / RUNS / len(rows)
    measured = f"{error:.2f} points; {np.mean(covered):.1%} covered; {cost:,.0f} predictions a row"
    met = error < 0.3 and np.mean(covered) >= 0.95 and cost <= MOST_PREDICTIONS
    yield Result(f"Largest error of a share: {name}", measured, "< 0.3; ≥ 95%; ≤ 2,500", met)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def peers(name, function, rows, background, exact):
    import shap

    model = Counted(function)
    ours = cpu_seconds(lambda: summarized(model, rows, background, 0))
    explainer, few = shap.Explainer(function, background), 40
    explainer(rows[:1], silent=True)  # It compiles on its first call.
    theirs = cpu_seconds(lambda: explainer(rows[:few], silent=True)) * len(rows) / few
    yield faster(f"{name}; shap's time is scaled from {few} rows", ours, theirs, "shap", 20)
    if find_spec("shapiq"):
        yield from by_shapiq(name, function, rows, background, exact, model.count // len(rows))


def by_shapiq(name, function, rows, background, exact, budget):
    """Its approximators at our number of predictions, against 1 to 8 background rows."""
    import shapiq

    rng, players, errors = np.random.default_rng(0), rows.shape[1], {}
    # SVARM is left out: in a trial it was the least accurate, and over ten times slower.
    kinds = ("KernelSHAP", "LeverageSHAP", "PermutationSamplingSV")
    for kind in (each for each in kinds if getattr(shapiq, each, None)):
        for others in (1, 2, 4, 8):
            values = []
            for row in rows[::4]:
                some = background[rng.choice(len(background), others, replace=False)]

                def game(coalitions, row=row, some=some):
                    mixed = np.where(np.atleast_2d(coalitions)[:, None], row, some)
                    return function(mixed.reshape(-1, players)).reshape(len(mixed), -1).mean(1)

                approximator = getattr(shapiq, kind)(n=players, random_state=len(values))
                found = approximator.approximate(budget // others, game)
                values.append([found[(j,)] for j in range(players)])
            error = np.abs(shares(np.abs(values)) - shares(exact[::4])).max(axis=1).mean()
            errors[f"{kind}, background rows: {others}"] = 100 * error
    best = min(errors, key=errors.get)
    work = f"{name}: shapiq's best at {budget:,} predictions a row, on a quarter of the rows"
    yield Result(work, f"{errors[best]:.2f} points ({best})")


def quiet(rows):
    return rows @ np.geomspace(1, 0.1, rows.shape[1])


def noisy(rows):
    """The same values as `quiet` against a mirrored background, but not in a single draw.

    The last column is 0 in the rows and ±1 in the background, so the product averages to nothing
    in every coalition.
    """
    return quiet(rows) + 0.6 * rows[:, -1] * rows[:, -4:-1].sum(axis=1)


def false_findings(runs=200):
    """Two models whose true values are equal, and of which only one has noisy draws."""
    found = plain = 0
    for run in range(runs):
        rng = np.random.default_rng(run)
        background = np.tile(rng.normal(size=(50, 12)), (2, 1))
        background[:, -1] = np.repeat([-1, 1], 50)
        rows = rng.normal(size=(2, ROWS, 12)) * np.r_[np.ones(11), 0]
        parts, values = [], []
        for model, own in zip((quiet, noisy), rows, strict=True):
            options = {"background": background, "method": "sampled"}
            labels = [model.__name__] * ROWS
            parts.append(rl.summarize(own, regime=labels, model=model, backend="polars", **options))
            values.append(rl.explain(model, own, **options).values)
        found += has_finding(parts[0].merge(parts[1]))
        plain += has_finding(rl.summarize(np.vstack(values), regime=REGIMES, backend="polars"))
    measured = f"{found / runs:.1%} of {runs} runs; {plain / runs:.0%} without the brackets"
    yield Result("Findings from unequal noise alone", measured, "≤ 7%", found <= 0.07 * runs)


def has_finding(summary):
    return bool((summary.findings()["kind"] != "none").any())


def of_model(name, make, *, with_peers=False):
    made = make()
    yield from accuracy(name, *made)
    if with_peers:
        yield from peers(name, *made)


PARTS = {
    "booster": lambda: of_model("XGBoost as a black box, 30", lambda: booster(30), with_peers=True),
    "wide": lambda: of_model("XGBoost as a black box, 100", lambda: booster(100)),
    "network": lambda: of_model("a neural network, 30", network, with_peers=True),
    "pipeline": lambda: of_model("a calibrated pipeline with categories, 7", calibrated_pipeline),
    "findings": false_findings,
}


def run(parts=PARTS):
    warnings.simplefilter("ignore")
    for part in parts:
        yield from PARTS[part]()


if __name__ == "__main__":
    show(run(sys.argv[1:] or PARTS))
