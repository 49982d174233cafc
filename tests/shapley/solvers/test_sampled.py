"""Sampled values of single rows, against the definition."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import regimelens as rl
from regimelens.shapley._internal import prepare
from tests.shapley.reference import assert_close, by_intervention, totals

X, BACKGROUND = np.split(np.random.default_rng(0).normal(size=(33, 5)), [3])


def curved(rows):
    return np.tanh(rows[:, 0] * rows[:, 1] + rows[:, 2]) * rows[:, 3]


def assert_unbiased(model, rows, exact, **options):
    """Each row is estimated 1,500 times, with other seeds."""
    explainer, repeats = prepare(model, rows, method="sampled", **options), 1500
    many = np.tile(np.arange(len(rows)), repeats)
    seeds = np.arange(len(many), dtype=np.uint64)
    found = explainer.estimates(rows.iloc[many] if hasattr(rows, "iloc") else rows[many], seeds)
    mean, _, below, above, noise = (x.reshape(repeats, *exact.shape) for x in found)
    size = found.size.reshape(mean.shape).mean(axis=0)
    error = 4 * mean.std(axis=0) / repeats**0.5 + 1e-12
    assert np.all(np.abs(mean.mean(axis=0) - exact) < error)
    assert np.all(size - below.mean(axis=0) - 2 * error < np.abs(exact))
    assert np.all(size + above.mean(axis=0) + error > np.abs(exact))
    np.testing.assert_allclose(noise.mean(axis=0), mean.var(axis=0), rtol=0.2, atol=1e-12)


@pytest.mark.parametrize("background", [BACKGROUND, np.tile(BACKGROUND, (10, 1)), BACKGROUND[:1]])
def test_draws_are_unbiased_and_bracket_the_magnitude(background):
    assert_unbiased(curved, X, by_intervention(curved, X, background), background=background)


def test_a_group_is_one_player():
    exact = by_intervention(curved, X, BACKGROUND, [[0, 2], [1], [3], [4]])
    assert_unbiased(curved, X, exact, background=BACKGROUND, groups={"g": [0, 2]})


def test_columns_of_any_kind_reach_the_model_as_they_are():
    def frame(cells):
        return pd.DataFrame(
            {
                "number": np.where(cells[:, 0] > 1, np.nan, cells[:, 0]),
                "text": np.where(cells[:, 1] > 0, "high", "low"),
                "level": pd.Categorical(np.where(cells[:, 2] > 0, "a", "b"), ["a", "b"]),
                "day": pd.to_datetime(np.where(cells[:, 3] > 0, "2024-01-06", "2024-01-08")),
            }
        )

    def model(rows):
        flags = (rows.text == "high") * (rows.level.cat.codes + 1) + rows.day.dt.day_of_week
        return np.tanh(rows.number.fillna(2) * flags / 4).to_numpy()

    exact = by_intervention(lambda cells: model(frame(cells)), X[:1, :4], BACKGROUND[:, :4])
    assert_unbiased(model, frame(X[:1]), exact, background=frame(BACKGROUND))


def test_rows_add_up_and_an_unused_input_gets_nothing():
    explanation = rl.explain(curved, X, background=BACKGROUND, method="sampled")
    assert_close(totals(explanation), curved(X))
    assert not explanation.values[:, 4].any()


def test_an_additive_model_of_many_inputs_has_no_noise():
    rows, background = np.split(np.random.default_rng(1).normal(size=(15, 60)), [5])
    options = {"background": sparse.csr_matrix(background), "method": "sampled"}
    found = rl.explain(lambda x: np.sin(x.toarray()).sum(1), sparse.csr_matrix(rows), **options)
    assert_close(found.values, np.sin(rows) - np.sin(background).mean(axis=0))


def test_the_first_of_two_classes_has_the_opposite_values():
    model = LogisticRegression().fit(BACKGROUND, BACKGROUND[:, 0] > 0)
    found = rl.explain(model, X, background=BACKGROUND, method="sampled", output=False)
    assert_close(found.values, -model.coef_ * (X - BACKGROUND.mean(axis=0)))


def test_a_row_gets_the_same_values_in_any_batch():
    explainer = prepare(curved, X, background=BACKGROUND, method="sampled")
    assert_close(explainer.values(X[::-1][:2]), explainer.values(X)[::-1][:2])


def test_single_rows_are_sampled_only_on_request():
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 34)))
    for call in (rl.explain, lambda model, rows: rl.with_shap(rows, model)):
        with pytest.raises(rl.RegimelensError, match="method='sampled'"):
            call(lambda batch: batch.sum_horizontal(), rows)


def test_a_model_that_looks_at_its_batch_is_refused():
    with pytest.raises(rl.RegimelensError, match="from that row alone"):
        rl.explain(lambda rows: rows[:, 0] / len(rows), X, background=BACKGROUND, method="sampled")


def test_too_many_players_are_refused_before_the_model_runs():
    with pytest.raises(rl.RegimelensError, match="1,000 players"):
        rl.explain(lambda rows: 1 / 0, np.zeros((2, 1001)), method="sampled")
