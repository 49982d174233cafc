import datetime as dt

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.neural_network import MLPRegressor

import regimelens as rl
from tests.shapley.reference import by_intervention, quick, shap

frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def tangle(X):
    return np.sin(X @ np.arange(1, X.shape[1] + 1)) + X[:, 0] * X[:, -1]


def total(X):
    return np.asarray(X, dtype=float).sum(axis=1)


@quick
@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), st.integers(2, 6), st.integers(0, 999))
def test_values_match_the_definition_with_any_groups_and_ties(owners, levels, seed):
    rows = np.random.default_rng(seed).integers(levels, size=(9, len(owners)))
    groups = {f"g{owner}": np.flatnonzero(np.equal(owners, owner)).tolist() for owner in owners}
    explanation = rl.explain(tangle, rows[:3], background=rows[3:], groups=groups)
    expected = by_intervention(tangle, rows[:3], rows[3:], [*groups.values()])
    assert explanation.feature_names == [*groups]
    assert_allclose(explanation.values, expected, atol=1e-12)
    assert_allclose(explanation.base_values, tangle(rows[3:]).mean())


def test_a_neural_network_agrees_with_shaps_exact_explainer():
    X = np.random.default_rng(0).normal(size=(60, 7))
    network = MLPRegressor(hidden_layer_sizes=(8,), random_state=0).partial_fit(X, tangle(X))
    ours = rl.explain(network, X[:20], background=X[20:])
    theirs = shap.ExactExplainer(network.predict, X[20:])(X[:20], silent=True)
    assert ours.method == "exact"
    assert_allclose(ours.values, theirs.values, atol=1e-9)
    assert_allclose(ours.base_values, theirs.base_values, atol=1e-9)


@pytest.mark.parametrize(
    ("members", "features"), [("x0", ["g", "x1", "x2"]), ({"x2", "x0"}, ["g", "x1"])]
)
def test_a_model_and_stored_values_take_the_same_groups(members, features):
    rows, groups = np.eye(3), {"g": members}
    assert rl.explain(lambda X: X.sum(axis=1), rows, groups=groups).feature_names == features
    stored = rl.per_regime_importance(rows, ["x0", "x1", "x2"], ["a"] * 3, groups=groups)
    assert sorted(stored["a"].index) == features


def test_a_group_is_one_player_and_not_a_sum_of_players():
    arguments = (lambda X: 6 * X[:, 1:].prod(axis=1), np.ones((1, 4)))
    apart = rl.explain(*arguments, background=np.zeros((1, 4)))
    grouped = rl.explain(*arguments, background=np.zeros((1, 4)), groups={"abc": [0, 1, 2]})
    assert_allclose(apart.values, [[0, 2, 2, 2]])
    assert_allclose(grouped.values, [[3, 3]])


@pytest.mark.parametrize("last", [100, 1_500_000])
def test_the_whole_background_is_used(last):
    explanation = rl.explain(lambda X: X[:, 0], [[0]], background=np.arange(last + 1)[:, None])
    assert (explanation.base_values[0], explanation.values[0, 0]) == (last / 2, -last / 2)


def test_many_players_are_predicted_in_bounded_batches():
    X, sizes = np.random.default_rng(1).normal(size=(2, 19)), []
    X[1, 3] = 0

    def model(rows):
        sizes.append(len(rows))
        return total(rows) ** 2

    values = rl.explain(model, X, background=np.zeros((1, 19))).values
    assert_allclose(values, X * X.sum(axis=1, keepdims=True), atol=1e-12)
    assert max(sizes) == 2**16


@frames
def test_features_that_equal_the_background_are_not_enumerated(frame):
    columns, sizes = {f"c{j}": ["same"] for j in range(20)}, []

    def model(rows):
        sizes.append(len(rows))
        return nw.from_native(rows)["x"].to_numpy()

    X, background = frame({**columns, "x": [3]}), frame({**columns, "x": [1]})
    assert rl.explain(model, X, background=background).values.tolist() == [[0] * 20 + [2]]
    assert sum(sizes) == 3


def test_values_that_only_look_equal_are_still_explained():
    sign = rl.explain(lambda X: np.signbit(X[:, 0]), [[-0.0]], background=[[0.0]])
    X, background = pl.DataFrame({"a": [None]}, {"a": float}), pl.DataFrame({"a": [np.nan]})
    null = rl.explain(lambda X: X["a"].is_null(), X, background=background)
    assert sign.values[0, 0] == null.values[0, 0] == 1


def test_features_that_the_model_ignores_get_exactly_zero():
    X = np.random.default_rng(2).normal(size=(40, 6)).round(1)
    values = rl.explain(lambda rows: rows[:, 1] * rows[:, 4] + 0.1, X).values
    assert np.flatnonzero(values.any(axis=0)).tolist() == [1, 4]


def test_a_model_may_overwrite_its_input():
    def model(rows):
        rows *= 2
        return total(rows)

    X = np.arange(12.0).reshape(4, 3)
    assert_allclose(rl.explain(model, X).values, 2 * (X - X.mean(axis=0)))
    assert X[1, 0] == 3


@frames
def test_column_types_and_odd_names_reach_the_model_intact(frame):
    days = [dt.datetime(2024, 1, day) for day in (1, 2, 3, 4)]
    columns = {"^a.*$": ["u", None, "v", "u"], "a": [1, 2, 3, 4], "*": days, "kind": [*"xyxz"]}
    X = frame(columns)
    if frame is pd.DataFrame:
        X = X.astype({"kind": "category", "^a.*$": object, "a": "Int8"}).set_axis([9, 9, 2, 1])
    elif frame is pl.DataFrame:
        X = X.cast({"kind": pl.Categorical})
    else:
        X = X.set_column(3, "kind", X["kind"].dictionary_encode())

    def model(rows):
        assert type(rows) is type(X)
        rows = nw.from_native(rows)
        assert rows.schema == nw.from_native(X).schema
        text, kind = (np.array(rows.get_column(name).to_list()) for name in ("^a.*$", "kind"))
        return 4 * (text == "u") + rows["a"].to_numpy() + 8 * (kind == "z")

    expected = [[2, -1.5, 0, -2], [-2, -0.5, 0, -2], [-2, 0.5, 0, -2], [2, 1.5, 0, 6]]
    assert_allclose(rl.explain(model, X).values, expected)


@frames
def test_the_background_is_matched_by_name_and_not_rounded(frame):
    X, background = frame({"a": [1], "^b$": [10]}), frame({"id": [7], "^b$": [2.5], "a": [0.5]})
    assert_allclose(rl.explain(total, X, background=background).values, [[0.5, 7.5]])
    assert_allclose(rl.explain(total, X, background=[[0.5, 2.5]]).values, [[0.5, 7.5]])


def test_a_pandas_background_takes_the_categories_of_x():
    X = pd.DataFrame({0: pd.Categorical(["c"], categories=[*"abc"])}, index=["row"])
    background = pd.DataFrame({0: pd.Categorical(["b"])})
    explanation = rl.explain(lambda rows: rows[0].cat.codes, X, background=background)
    assert (explanation.values[0, 0], explanation.base_values[0]) == (1, 1)
    assert (explanation.feature_names, explanation.index.tolist()) == (["0"], ["row"])
    with pytest.raises(rl.RegimelensError, match="'c', which are not categories in X"):
        rl.explain(total, background, background=X)


def test_numbers_beside_text_in_a_list_stay_numbers():
    explanation = rl.explain(lambda X: X[:, 0] * (X[:, 1] == "on"), [[4, "on"], [0, "off"]])
    assert_allclose(explanation.values, [[1, 1], [-1, -1]])


@pytest.mark.parametrize(
    ("model", "X", "options", "message"),
    [
        (total, np.ones((1, 31)), {}, "31 players take up to 2,147,483,648 predictions.*groups="),
        (total, np.ones((10**5, 10)), {}, "100,000 background rows .* 119 days"),
        (lambda X: np.where(total(X) == 1, np.nan, 0), [[0, 0], [1, 1]], {}, "must be finite"),
        (lambda X: np.full(len(X), "yes"), [[1]], {}, "real numbers"),
        (np.sum, [[1]], {}, "one number per row"),
        (np.abs, [[1, 2]], {}, "outputs: 0, 1"),
        (total, [[1]], {"output": 1}, "has one output"),
        ("model.pkl", [[1]], {}, "no predict method"),
        (total, [1, 2], {}, "2-D"),
        (total, [[1, 2], [1]], {}, "unequal length"),
        (total, np.ones((0, 2)), {}, "at least one row"),
        (total, pl.LazyFrame({"a": [1]}), {}, "Collect it"),
        (total, pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "repeats a column name"),
        (total, [[1, 2]], {"background": [[1]]}, "1 column and X has 2"),
        (total, pa.table({"a": [1]}), {"background": pa.table({"b": [1]})}, "lacks 'a'"),
        (total, pa.table({"a": [1]}), {"background": pa.table({"a": ["1"]})}, "Cast both"),
        (total, pa.table({"a": [1]}), {"background": pl.DataFrame({"a": [1]})}, "Convert one"),
        (total, [[1]], {"method": "fast"}, "Use one of"),
        (total, [[1]], {"method": "linear"}, "does not apply"),
        (total, [[1, 2]], {"groups": {"g": [0], "h": ["x0"]}}, "grouped twice"),
        (total, [[1, 2]], {"groups": {"g": [2]}}, "not a column"),
        (total, [[1, 2]], {"groups": {"x1": [0]}}, "'x1' names both"),
        (total, [[1, 2]], {"groups": {"g": []}}, "is empty"),
        (total, [[1, 2]], {"groups": [[0, 1]]}, "Pass a mapping"),
        (total, [[1, 2]], {"groups": {1: [0], "1": [1]}}, "Duplicate group names"),
    ],
)
def test_what_cannot_be_explained_is_refused(model, X, options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.explain(model, X, **options)
