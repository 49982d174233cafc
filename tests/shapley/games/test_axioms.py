import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regimelens as rl
from regimelens.shapley import check_axioms
from tests.shapley.reference import quick, shap


def gloves(members):
    """One left glove, two right ones, and a bystander who always brings 5."""
    return 7 + 6 * ("l" in members and bool({"r", "s"} & members)) + 5 * ("d" in members)


def test_shapley_values_pass_and_the_report_says_who_was_compared():
    report = check_axioms("lrds", gloves, second_game=len)
    assert report
    assert (report.symmetric_pairs, report.dummies) == ((("r", "s"),), ("d",))
    assert report.additivity == pytest.approx(0, abs=1e-12)


@quick
@given(st.integers(1, 6), st.integers(0, 1000), st.sampled_from([1e-12, 1, 1e12]))
def test_shapley_values_pass_in_any_game_and_shifted_ones_fail(players, seed, scale):
    first, second = np.random.default_rng(seed).normal(size=(2, 2**players)) * scale
    bits = 2 ** np.arange(players)
    game = (range(players), lambda matrix: first[matrix @ bits])
    assert check_axioms(*game, second_game=lambda matrix: second[matrix @ bits], vectorized=True)
    shifted = dict(enumerate(rl.shapley.from_table(first) + 1e-6 * scale))
    assert not check_axioms(*game, allocation=shifted, vectorized=True)


@pytest.mark.parametrize(
    ("shares", "residuals"),
    [((6, 1, 1, 5), (2, 0, 0)), ((4, 2, 0, 5), (0, 2, 0)), ((6, 1, 1, 3), (0, 0, 2))],
)
def test_each_axiom_can_fail_alone(shares, residuals):
    report = check_axioms("lrsd", gloves, allocation=dict(zip("lrsd", shares, strict=True)))
    assert not report.passed
    assert (report.efficiency, report.symmetry, report.dummy) == residuals
    assert report.additivity is None


def test_a_proportional_rule_fails_additivity():
    def proportional(players, worth):
        alone = {player: worth({player}) for player in players}
        return {each: worth(players) * alone[each] / sum(alone.values()) for each in players}

    # (1.8, 7.2) and (1, 1) apart; 11 in the ratio 2 to 5 together.
    report = check_axioms([1, 2], lambda c: sum(c) ** 2, allocation=proportional, second_game=len)
    assert report.additivity == pytest.approx(22 / 7 - 2.8)
    assert not report


def test_players_who_are_alike_only_when_alone_are_not_symmetric():
    report = check_axioms("abc", lambda members: {"a", "c"} <= members)
    assert (report.symmetric_pairs, report.dummies) == ((("a", "c"),), ("b",))


def test_the_worst_rows_come_first_even_beside_a_large_base_value():
    values = np.random.default_rng(0).normal(size=(50, 3))
    predictions = values.sum(axis=1) + 1e9
    assert check_axioms(values, predictions=predictions, base_values=1e9)
    values[[7, 31], 0] += [0.5, -2]
    report = check_axioms(values, predictions=predictions, base_values=1e9)
    assert not report
    np.testing.assert_allclose(report.worst_rows[:2], [(31, -2), (7, 0.5)], atol=1e-6)
    assert check_axioms(values, predictions=predictions, base_values=1e9, tolerance=3)


def test_explanations_bring_their_own_base_values():
    ours = rl.explain(lambda X: X.prod(axis=1), [[1, 2], [3, 4]])
    for explanation in (ours, shap.Explanation(ours.values, base_values=ours.base_values)):
        assert check_axioms(explanation, predictions=[2, 12])
        assert not check_axioms(explanation, predictions=[12, 2])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["ab"], {}, "neither form"),
        (["ab", len], {"predictions": [1]}, "neither form"),
        (["ab", len], {"allocation": {"a": 1}}, "a share for each of 'a', 'b'"),
        (["ab", len], {"allocation": {"a": 1, "b": np.nan}}, "finite"),
        (["ab", len], {"tolerance": np.nan}, "tolerance"),
        ([range(26), len], {}, "limit is 25"),
        ([[[1]]], {"predictions": [1]}, "base_values="),
        ([[[1], [2]]], {"predictions": [[1], [2]], "base_values": 0}, "shape"),
        ([[[np.nan]]], {"predictions": [1], "base_values": 0}, "finite"),
        (
            [pd.DataFrame({"a": [1, 2]})],
            {"predictions": pd.Series([1, 2], index=[1, 0]), "base_values": 0},
            "different pandas indexes",
        ),
    ],
)
def test_what_cannot_be_checked_is_refused(arguments, options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        check_axioms(*arguments, **options)
