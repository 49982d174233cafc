import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import regimelens as rl
from tests.shapley.reference import by_permutations, quick

tables = st.integers(1, 5).flatmap(
    lambda p: st.lists(st.floats(-1e3, 1e3), min_size=2**p, max_size=2**p)
)


def test_the_runway_is_shared_by_the_length_that_each_aircraft_needs():
    shares = rl.exact_cooperative_shapley([100, 200, 300], lambda users: max(users, default=0))
    assert shares == pytest.approx({100: 100 / 3, 200: 250 / 3, 300: 550 / 3})


@quick
@given(tables)
def test_every_form_of_a_game_agrees_with_the_average_over_permutations(table):
    players, bits = len(table).bit_length() - 1, 2 ** np.arange(len(table).bit_length() - 1)

    def worth(members):
        return table[sum(2**member for member in members)]

    expected = by_permutations(players, worth)
    one_by_one = rl.exact_cooperative_shapley(range(players), worth)
    at_once = rl.exact_cooperative_shapley(
        range(players), lambda matrix: np.take(table, matrix @ bits), vectorized=True
    )
    for values in ([*one_by_one.values()], [*at_once.values()], rl.shapley.from_table(table)):
        assert_allclose(values, expected, atol=1e-9)


def test_each_coalition_is_evaluated_once():
    seen = []
    values = rl.exact_cooperative_shapley(range(15), lambda c: seen.append(c) or sum(c) ** 2)
    assert len(seen) == len(set(seen)) == 2**15
    assert_allclose([*values.values()], np.arange(15) * 105)


def test_25_players_arrive_in_bounded_batches_that_the_game_may_overwrite():
    weights, sizes = np.linspace(-1, 2, 25), []

    def game(matrix):
        sizes.append(len(matrix))
        values = (matrix @ weights) ** 2
        matrix[:] = False
        return values

    values = rl.exact_cooperative_shapley(range(25), game, vectorized=True)
    assert_allclose([*values.values()], weights * weights.sum(), atol=1e-11)
    assert (max(sizes), sum(sizes)) == (8192, 2**25)


def test_players_who_never_matter_get_exactly_zero():
    weights = np.random.default_rng(0).normal(size=16)
    weights[[0, 7, 14]] = 0
    table = np.sin(sum((np.arange(2**16) >> j & 1) * weights[j] for j in range(16)))
    assert np.flatnonzero(rl.shapley.from_table(table) == 0).tolist() == [0, 7, 14]


def test_a_large_value_of_the_empty_coalition_costs_no_digits():
    values = rl.exact_cooperative_shapley(range(10), lambda c: 1e15 + sum(c))
    assert_allclose([*values.values()], range(10), atol=1e-12)


def test_further_axes_of_a_table_are_separate_games():
    batch = np.random.default_rng(1).normal(size=(16, 3, 700))
    values = rl.shapley.from_table(batch)
    assert values.shape == (4, 3, 700)
    assert_allclose(
        values[:, 2, 5], by_permutations(4, lambda c: batch[sum(2**j for j in c), 2, 5])
    )


def test_a_game_may_have_no_players():
    assert rl.exact_cooperative_shapley([], len) == {}
    assert rl.shapley.from_table([3]).shape == (0,)


@pytest.mark.parametrize(
    ("players", "game", "message"),
    [
        (range(31), len, "2,147,483,648 coalitions: about 36 minutes .* limit is 30"),
        (range(5000), len, r"10\^1505 coalitions"),
        ("aba", len, "repeat: 'a'"),
        (3, len, "collection"),
        ([[1]], len, "hashable"),
        ("ab", {}, "from_table"),
        ("ab", lambda c: np.nan if c == {"b"} else 0, r"\{'b'\} has the value nan"),
        ("ab", lambda c: len(c) or None, r"\{\} has the value None"),
        ("ab", lambda c: "1", "real numbers"),
        ("ab", lambda c: 1j, "real numbers"),
        ("ab", lambda c: (1, 2), "one number per coalition"),
    ],
)
def test_a_game_that_cannot_be_solved_is_refused(players, game, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.exact_cooperative_shapley(players, game)


def test_a_vectorised_game_that_forgets_its_axis_is_refused():
    with pytest.raises(rl.RegimelensError, match=r"shape \(\) for 4 coalitions"):
        rl.exact_cooperative_shapley("ab", np.sum, vectorized=True)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2, 3], r"2\*\*p entries"),
        ([], r"2\*\*p entries"),
        ([0, np.inf], "finite"),
        ([-1e308, 1e308], "overflow"),
        (np.ma.array([0, 1], mask=[0, 1]), "masked"),
    ],
)
def test_a_bad_table_is_refused(table, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.shapley.from_table(table)
