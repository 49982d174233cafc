"""The tree engine against each library's own values, and against the definition."""

import itertools
import json

import lightgbm
import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.dummy import DummyRegressor

import regimelens as rl
from tests.shapley.examples import X, Y, tree_model
from tests.shapley.reference import assert_close, by_intervention, quick, shap, totals
from tests.shapley.trees import (
    assert_as_defined,
    assert_as_library,
    fit,
    own_values,
    precision,
)

LIBRARIES = ["xgboost", "lightgbm", "tree", "forest", "boosting", "histogram"]
some = settings(quick, max_examples=12)
seeds, depths = st.integers(0, 10**6), st.sampled_from([1, 2, 4, 7, 30])


def random_problem(library, depth, seed, columns):
    """Training has even numbers, so the odd ones among the explained rows lie on thresholds."""
    random = np.random.default_rng(seed)
    rows = 2.0 * random.integers(-4, 5, size=(200, columns))
    target = np.sin(rows @ random.normal(size=columns)) + rows[:, 0] * rows[:, -1] / 20
    fresh = random.integers(-9, 10, size=(150, columns)).astype(float)
    if library != "boosting":
        rows[random.random(200) < 0.2, 0] = np.nan
        fresh[random.random(fresh.shape) < 0.1] = np.nan
    return fit(library, depth, seed, rows, target, random.uniform(0.5, 3, 200)), fresh


@pytest.mark.parametrize("library", LIBRARIES)
@some
@given(depths, seeds, st.sampled_from([1, 2, 5, 12]))
def test_path_dependent_values_match_the_library(library, depth, seed, columns):
    assert_as_library(*random_problem(library, depth, seed, columns))


@pytest.mark.parametrize("library", LIBRARIES)
@some
@given(depths, seeds, st.lists(st.integers(0, 2), min_size=1, max_size=6), st.sampled_from([1, 70]))
def test_interventional_values_match_the_definition(library, depth, seed, owners, background):
    model, rows = random_problem(library, depth, seed, len(owners))
    groups = [np.flatnonzero(np.equal(owners, owner)).tolist() for owner in dict.fromkeys(owners)]
    assert_as_defined(model, rows[:2], rows[-background:], groups)


@pytest.mark.parametrize("background", [1, 64, 130])
@pytest.mark.parametrize("depth", [12, 20, 26])
def test_a_long_chain_of_distinct_features_has_its_closed_form(depth, background):
    # The tree is 1 only where every feature is. The k that a row of zeros lacks share that evenly.
    rows = np.vstack([1 - np.eye(depth), np.ones(depth)])
    model = tree.DecisionTreeRegressor().fit(rows, rows.all(axis=1))
    reference = np.random.default_rng(0).random((background, depth)) < 0.5
    values = rl.explain(model, rows[-1:], background=reference).values
    assert model.get_depth() == depth
    assert_close(values[0], (~reference / (~reference).sum(axis=1, keepdims=True)).mean(axis=0))
    assert_as_library(model, rows)


@pytest.mark.parametrize("library", ["lightgbm", "forest"])
@pytest.mark.parametrize("background", [3, 100])
def test_forty_features_with_a_background_agree_with_shap(library, background):
    rows = np.random.default_rng(1).integers(9, size=(400, 40)).astype(float)
    model = fit(library, 30, 0, rows, np.sin(rows).sum(axis=1))
    ours = rl.explain(model, rows[:40], background=rows[-background:])
    theirs = shap.TreeExplainer(model, rows[-background:]).shap_values(rows[:40])
    assert_close(ours.values, theirs, 1e-6)


GRID = np.array([*itertools.product(range(3), range(4), range(5))], dtype=float)
NOISE = np.random.default_rng(2).normal(size=(len(GRID), 2))
CLASSES = np.digitize(NOISE[:, 0], [-0.5, 0.5])
HISTOGRAM = {"max_iter": 3, "min_samples_leaf": 2, "categorical_features": [2, 1]}


@pytest.mark.parametrize(
    ("model", "target", "output", "method"),
    [
        (tree_model("histogram", **HISTOGRAM), NOISE[:, 0], None, "predict"),
        (tree_model("histogram", 3, **HISTOGRAM), CLASSES, 1, "decision_function"),
        (ensemble.GradientBoostingClassifier(n_estimators=3), CLASSES, 2, "decision_function"),
        (ensemble.GradientBoostingRegressor(n_estimators=3, init="zero"), CLASSES, None, "predict"),
        (
            ensemble.GradientBoostingRegressor(
                n_estimators=3, init=DummyRegressor(strategy="constant", constant=7)
            ),
            CLASSES,
            None,
            "predict",
        ),
        (ensemble.ExtraTreesClassifier(3), CLASSES, 0, "predict_proba"),
        (ensemble.ExtraTreesRegressor(3), NOISE, 1, "predict"),
        (tree_model("xgboost", multi_strategy="multi_output_tree"), NOISE, 1, "predict"),
        (tree_model("xgboost", num_parallel_tree=2), NOISE, 1, "predict"),
        (tree_model("xgboost", booster="dart", rate_drop=0.5), CLASSES, None, "predict"),
        (ensemble.IsolationForest(n_estimators=3), None, None, "score_samples"),
        (ensemble.IsolationForest(n_estimators=3, max_features=2), None, None, "score_samples"),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "fit") else "",
)
def test_on_a_full_grid_both_methods_give_the_definition(model, target, output, method):
    # Its columns are independent, so following the cover is drawing from the grid.
    model.set_params(random_state=0).fit(GRID, target)

    def predict(rows):
        scores = getattr(model, method)(rows).reshape(len(rows), -1)[:, output or 0]
        return np.log(-scores) if method == "score_samples" else scores

    expected = by_intervention(predict, GRID[::25], GRID)
    for background, name in [(None, "tree_path_dependent"), (GRID, "exact")]:
        ours = rl.explain(model, GRID[::25], background=background, output=output)
        assert ours.method == name
        assert_close(ours.values, expected, precision(model))
        assert_close(totals(ours), predict(GRID[::25]), precision(model))


def test_a_lightgbm_random_forest_is_the_mean_of_its_trees():
    model = tree_model("lightgbm", boosting_type="rf", subsample=0.5, subsample_freq=1).fit(X, Y)
    assert_close(rl.explain(model, X).values, own_values(model, X)[:, :-1] / 8)
    assert_as_defined(model, X[:2], X[2:9])


def test_a_branch_that_no_training_row_took_has_no_weight():
    booster = tree_model("xgboost", n_estimators=1, max_depth=2).fit(X[:, 2:], Y).get_booster()
    document = json.loads(booster.save_raw("json"))
    cover = document["learner"]["gradient_booster"]["model"]["trees"][0]["sum_hessian"]
    cover[0], cover[1], cover[3], cover[4] = cover[2], 0.0, 0.0, 0.0
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    matrix = xgboost.DMatrix(X[:, 2:])
    predictions, leaves = booster.predict(matrix), booster.predict(matrix, pred_leaf=True).ravel()
    ours = rl.explain(booster, X[:, 2:])
    assert_close(ours.values[:, 0], predictions - predictions[leaves > 4].mean(), 1e-5)


@pytest.mark.parametrize("background", [None, X[:1], X[:50]])
def test_a_large_constant_in_every_leaf_costs_no_digits_and_unused_features_get_zero(background):
    model = tree.DecisionTreeRegressor(max_depth=6, random_state=0).fit(X * [1, 0, 1], Y)
    model.tree_.value[:] = model.tree_.value.round()
    before = rl.explain(model, X, background=background).values
    model.tree_.value[:] += 2.0**40
    assert_close(rl.explain(model, X, background=background).values, before, 1e-12)
    assert not before[:, 1].any()


def test_lightgbm_leaves_out_the_rounds_that_it_keeps_past_its_best():
    settings = {"learning_rate": 0.9, "early_stopping_round": 5, "verbose": -1, "num_threads": 1}
    training, held_out = lightgbm.Dataset(X[:150], Y[:150]), lightgbm.Dataset(X[150:], Y[150:])
    booster = lightgbm.train(settings, training, 99, [held_out], keep_training_booster=True)
    assert booster.best_iteration < booster.current_iteration()
    assert_close(rl.explain(booster, X).values, booster.predict(X, pred_contrib=True)[:, :-1])


@pytest.mark.parametrize("background", [5, 100])
def test_large_trees_have_their_values_and_a_limit_on_pairs_of_rows(background):
    rows = np.random.default_rng(6).normal(size=(2000, 3))
    model = tree_model("forest", max_depth=None).fit(rows, rows.prod(axis=1))
    assert min(each.get_n_leaves() for each in model.estimators_) > 1000
    assert_as_defined(model, X[:2], X[-background:])
    with pytest.raises(rl.RegimelensError, match=r"4 large trees.*smaller background="):
        rl.explain(model, np.tile(X, (1000, 1)), groups={"pair": [0, 1]})


def test_an_early_stopped_gradient_boosting_uses_the_stages_that_it_kept():
    options = {"n_iter_no_change": 2, "learning_rate": 0.9, "random_state": 0}
    model = ensemble.GradientBoostingRegressor(**options).fit(X, Y)
    assert model.n_estimators_ < model.n_estimators
    assert_as_library(model, X)


def test_a_row_that_the_model_refuses_is_refused_wherever_it_lies():
    model, rows = fit("boosting", 2, 0, X, Y), X.copy()
    rows[101, 1] = np.nan
    with pytest.raises(rl.RegimelensError, match=r"cannot take these rows.*NaN"):
        rl.explain(model, rows)
