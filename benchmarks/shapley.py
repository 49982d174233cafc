"""Exact Shapley values against shapiq, shapley-numba and shap."""

import time

import numba
import numpy as np
import shap
import shapiq
from shapley_numba import numba_game
from shapley_numba.shapley import shapley as numba_shapley
from sklearn.neural_network import MLPRegressor

import regimelens as rl
from benchmarks.harness import Result, at_most, faster, in_own_process, race, show


def squared_total(players):
    """A vectorised game and its weights. Player j's value is w[j] times the sum of w."""
    weights = np.linspace(1, 2, players)
    return (lambda coalitions: (coalitions @ weights) ** 2), weights


def solve(players, game):
    return list(rl.exact_cooperative_shapley(range(players), game, vectorized=True).values())


def against_shapiq():
    game, _ = squared_total(15)

    def theirs():
        values = shapiq.ExactComputer(n_players=15, game=game)("SV", order=1)
        return [values[(player,)] for player in range(15)]

    np.testing.assert_allclose(solve(15, game), theirs(), rtol=1e-9)
    seconds = race(lambda: solve(15, game), theirs, rounds=3)
    return faster("Game of 15 players", *seconds, "shapiq", 100)


@numba_game([("weights", numba.float64[:])])
class SquaredTotal:
    def __init__(self, weights):
        self.weights = weights

    def value(self, subset):
        total = 0.0
        for player in range(len(subset)):
            total += subset[player] * self.weights[player]
        return total**2


def against_shapley_numba():
    game, weights = squared_total(20)
    compiled = SquaredTotal(weights)
    # Checking the answers also compiles the peer, before the clock starts.
    np.testing.assert_allclose(solve(20, game), numba_shapley(compiled, 20), rtol=1e-9)
    seconds = race(lambda: solve(20, game), lambda: numba_shapley(compiled, 20))
    return faster("Game of 20 players", *seconds, "shapley-numba", 1)


def rows_and_background():
    rows = np.random.default_rng(0).normal(size=(150, 10))
    return rows[:100], rows[100:]


def against_shap():
    X, background = rows_and_background()
    weights = np.linspace(-1, 1, 10)

    def model(rows):
        return rows @ weights + rows[:, 0] * rows[:, 1]

    def ours():
        return rl.explain(model, X, background=background).values

    def theirs():
        return shap.ExactExplainer(model, background)(X, silent=True).values

    np.testing.assert_allclose(ours(), theirs(), atol=1e-9)
    work = "Cheap model: 100 rows, 10 features, 50 background rows"
    return faster(work, *race(ours, theirs), "shap", 5)


def against_predict_alone():
    X, background = rows_and_background()
    network = MLPRegressor(hidden_layer_sizes=(64, 32), random_state=0)
    network.partial_fit(X, X[:, 0] * X[:, 1])
    predicting = []

    def model(rows):
        start = time.perf_counter()
        predictions = network.predict(rows)
        predicting.append(time.perf_counter() - start)
        return predictions

    def once():
        predicting.clear()
        (total,) = race(lambda: rl.explain(model, X, background=background), rounds=1)
        return total, sum(predicting)

    theirs = shap.ExactExplainer(network.predict, background)(X[:5], silent=True).values
    ours = rl.explain(network, X[:5], background=background).values
    np.testing.assert_allclose(ours, theirs, atol=1e-9)
    seconds = min(once() for _ in range(3))
    return at_most("Neural network, same sizes", *seconds, "the time in predict", 1.3)


def memory_of_25_players():
    used = in_own_process(
        "import numpy as np, regimelens as rl; w = np.linspace(1, 2, 25)",
        "values = rl.exact_cooperative_shapley(range(25), lambda c: (c @ w) ** 2, vectorized=True)"
        "\nnp.testing.assert_allclose(list(values.values()), w * w.sum(), rtol=1e-9)",
    )
    measured = f"{used['peak']:.0f} MB for the whole process, {used['seconds']:.2g} s"
    return Result("Game of 25 players", measured, "< 1,000 MB", used["peak"] < 1000)


def run():
    yield against_shapiq()
    yield against_shapley_numba()
    yield against_shap()
    yield against_predict_alone()
    yield memory_of_25_players()


if __name__ == "__main__":
    show(run())
