"""What newer libraries add is read rightly, and what no reader knows is caught."""

import itertools
import math
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from xgboost import __version__ as xgboost_version

import regimelens as rl
from regimelens.shapley._models import catboost, lightgbm, sklearn_trees, xgboost
from tests.shapley.examples import LABELLED, TARGETS, X, Y, tree_model
from tests.shapley.reference import assert_close, by_intervention, totals
from tests.shapley.trees import own_values
from tests.support import read

categorical_trees = pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeRegressor().get_params(),
    reason="Trees take categories from scikit-learn 1.10, which `make test-newest` installs.",
)
RANDOM = np.random.default_rng(5)
# The level 35 occurs once, in a row that an even spread of 64 passes over.
LEVELS = np.where(np.arange(1000) == 7, 35.0, RANDOM.choice([10, 20, 30, 40, np.nan], 1000))
CODED = np.column_stack([RANDOM.normal(size=1000), LEVELS, RANDOM.integers(40, size=1000)])
TARGET = CODED[:, 0] * (LEVELS == 20) + 10 * (LEVELS == 35) + 2 * (CODED[:, 2] % 3 == 0)


def by_paths(estimator, encoded):
    """Path-dependent values by their definition, with the tree's own routing at every split."""
    arrays, width = estimator.tree_, encoded.shape[1]
    cover = arrays.weighted_n_node_samples

    def goes_left(node, row):
        lone = starting_at(arrays, node)
        return lone.decision_path(row[None]).indices[1] == arrays.children_left[node]

    def expected(node, row, members):
        left, right = arrays.children_left[node], arrays.children_right[node]
        if left < 0:
            return arrays.value[node].ravel()[-1]
        if arrays.feature[node] in members:
            return expected(left if goes_left(node, row) else right, row, members)
        parts = (cover[child] * expected(child, row, members) for child in (left, right))
        return sum(parts) / cover[node]

    values = np.zeros(encoded.shape)
    for (number, row), order in itertools.product(
        enumerate(encoded), itertools.permutations(range(width))
    ):
        worths = [expected(0, row, order[:count]) for count in range(width + 1)]
        values[number, list(order)] += np.diff(worths) / math.factorial(width)
    return values


def starting_at(arrays, node):
    """A copy of a tree that starts at one of its nodes."""
    kind, arguments, state = arrays.__reduce__()
    nodes = state["nodes"].copy()
    nodes[0] = nodes[node]
    copy = kind(*arguments)
    copy.__setstate__(state | {"nodes": nodes})
    return copy


@categorical_trees
@pytest.mark.parametrize(
    "kind",
    [
        *(tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, tree.ExtraTreeRegressor),
        *(ensemble.RandomForestRegressor, ensemble.RandomForestClassifier),
        *(ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier),
    ],
)
def test_categorical_trees_of_sklearn_get_the_values_of_the_definitions(kind):
    model = kind(categorical_features=[1, 2], max_depth=5, random_state=0)
    model.set_params(**({"n_estimators": 3} if "n_estimators" in model.get_params() else {}))
    model.fit(CODED, TARGET > 1 if is_classifier(model) else TARGET)

    def predict(rows):
        return model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)

    assert_close(totals(rl.explain(model, CODED)), predict(CODED))
    rows = np.vstack([CODED[5:9], [0, 99, 0.5]])
    encoded = model._preprocess_X(rows, reset=False)
    each = [by_paths(member, encoded) for member in getattr(model, "estimators_", [model])]
    assert_close(rl.explain(model, rows).values, np.mean(each, axis=0))
    for background in (CODED[7:8], CODED[:60]):
        ours = rl.explain(model, rows, background=background)
        assert_close(ours.values, by_intervention(predict, rows, background))


@categorical_trees
def test_a_categorical_forest_takes_its_labels_from_every_engine(engine):
    kinds = [None if np.isnan(level) else f"kind {level:.0f}" for level in LEVELS]
    rows = pd.DataFrame({"x": CODED[:, 0], "kind": pd.Categorical(kinds)})
    with warnings.catch_warnings(action="ignore"):  # It warns of the names that it drops itself.
        model = tree_model("forest", categorical_features="from_dtype").fit(rows, TARGET)
    given = pl.DataFrame({"x": CODED[:, 0], "kind": kinds})
    found = read(rl.with_shap(engine.frame(given), model)).sort("x")
    sums = found.select("shap_x", "shap_kind", "shap_base_value").sum_horizontal()
    assert_close(sums, model.predict(rows.sort_values("x")))
    with pytest.raises(rl.RegimelensError, match="knows none of them"):
        rl.with_shap(engine.frame(given.with_columns(pl.col("kind").str.to_uppercase())), model)


@pytest.mark.parametrize(
    ("library", "fields"), [("forest", "_NODE_FIELDS"), ("histogram", "_HISTOGRAM_FIELDS")]
)
def test_a_tree_with_a_field_that_the_reader_does_not_know_is_not_read(
    library, fields, monkeypatch
):
    monkeypatch.setattr(
        sklearn_trees, fields, getattr(sklearn_trees, fields) - {"missing_go_to_left"}
    )
    model = tree_model(library).fit(X, Y)
    with pytest.raises(rl.RegimelensError, match=r"'missing_go_to_left'.*Pass background="):
        rl.explain(model, X)
    advised = rl.explain(model, X[:2], background=X[2:9])
    assert_close(advised.values, by_intervention(model.predict, X[:2], X[2:9]))


@categorical_trees
def test_a_kind_of_split_that_the_reader_does_not_know_is_not_read():
    model = tree.DecisionTreeRegressor(max_depth=3).fit(X, Y)
    model.tree_.split_kind[1] = 9
    with pytest.raises(rl.RegimelensError, match="a kind of split"):
        rl.explain(model, X)


@pytest.mark.parametrize("known_as_category", [False, True])
def test_a_misreading_of_one_rare_level_is_caught(known_as_category, monkeypatch):
    levels = np.where(np.arange(3000) == 7, 0, 1 + np.arange(3000) % 200)
    if known_as_category:  # No number of levels is too large then.
        levels = np.where(levels, np.arange(3000) % 700 + 1, 0)
    rows = np.column_stack([np.random.default_rng(0).normal(size=3000), levels])
    model = tree.DecisionTreeRegressor(max_depth=2).fit(rows, rows[:, 0] + 999 * (levels == 0))
    assert_close(totals(rl.explain(model, rows)), model.predict(rows))
    faithful = sklearn_trees._tree

    def careless(estimator):
        read = faithful(estimator)
        if known_as_category:
            return replace(read, categories={0: np.array([9999])})
        return replace(read, threshold=np.append(-1, read.threshold[1:]))

    monkeypatch.setattr(sklearn_trees, "_tree", careless)
    for given, background in [(rows, None), (rows, rows[:2]), (rows[:2], rows)]:
        with pytest.raises(rl.RegimelensError, match="miss the predictions"):
            rl.explain(model, given, background=background)


@pytest.mark.parametrize("bare", [False, True])
def test_quantiles_that_xgboost_sorts_are_not_called_predictions(bare):
    levels = np.array([0.45, 0.5, 0.55])
    model = tree_model("xgboost", objective="reg:quantileerror", quantile_alpha=levels).fit(X, Y)
    margins = model.predict(X, output_margin=True)
    assert (np.diff(margins) < -0.01).any()
    explanation = rl.explain(model.get_booster() if bare else model, X, output=1)
    assert_close(totals(explanation), margins[:, 1], 1e-5)
    is_prediction = np.array_equal(margins, model.predict(X))
    assert explanation.scale == ("prediction" if is_prediction else "raw score")


@pytest.mark.skipif(
    tuple(map(int, xgboost_version.split(".")[:2])) < (3, 4),
    reason="This needs XGBoost 3.4, which `make test-newest` installs.",
)
@pytest.mark.parametrize("levels", [[0.3], [0.2, 0.5, 0.8]])
def test_expectiles_go_through_the_engine_in_silence(levels, capfd):
    rows = LABELLED.join(pd.DataFrame(RANDOM.normal(size=(200, 36))).add_prefix("x"))
    options = {"objective": "reg:expectileerror", "expectile_alpha": levels}
    model = tree_model("xgboost", enable_categorical=True, **options).fit(rows, Y + 3)
    output = 2 if len(levels) > 1 else None
    own = own_values(model, rows).reshape(200, len(levels), -1)[:, -1, :-1]
    assert_close(rl.explain(model, rows, output=output).values, own, 1e-5)
    margins = model.predict(rows, output_margin=True).reshape(200, -1)[:, -1]
    assert_close(totals(rl.explain(model, rows, background=rows[:9], output=output)), margins, 1e-5)
    assert not capfd.readouterr().err


def objectives():
    for library, reader in {"xgboost": xgboost, "lightgbm": lightgbm, "catboost": catboost}.items():
        for scale, names in reader.OBJECTIVES.items():
            for name in sorted(names - {"survival:aft", "binary:logitraw", "MultiRMSE"}):
                yield pytest.param(library, name.partition(" ")[0], scale, id=name)


@pytest.mark.parametrize(("library", "objective", "scale"), [*objectives()])
def test_each_objective_leads_to_the_prediction_by_its_stated_scale(library, objective, scale):
    needs = {"Huber": ":delta=1", "Lq": ":q=2", "Tweedie": ":variance_power=1.5"}
    needs["Expectile"] = ":alpha=0.3"
    options = {"quantile_alpha": 0.3} if objective == "reg:quantileerror" else {}
    logistic = scale == "log-odds" and library == "catboost"
    model = tree_model(
        library, 1 + logistic, objective=objective + needs.get(objective, ""), **options
    )
    model.fit(X, TARGETS[2] if scale == "log-odds" else np.exp(Y / 4))
    explanation = rl.explain(model, X)
    assert explanation.scale == scale
    inverse_link = {"prediction": np.asarray, "log": np.exp, "log-odds": expit}[scale]
    predictions = model.predict_proba(X)[:, 1] if logistic else model.predict(X)
    assert_close(inverse_link(totals(explanation)), predictions, 1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows[:, 0] - rows[:, 0].mean(),
        lambda rows: rows[:, 0].argsort().argsort(),
        lambda rows: np.cumsum(rows[:, 1]),
        lambda rows: rows[:, 0] + RANDOM.normal(size=len(rows)),
    ],
    ids=["centred", "ranked", "running", "noisy"],
)
@pytest.mark.parametrize("size", [1, 20])
def test_a_function_of_the_batch_or_of_chance_is_refused(function, size):
    with pytest.raises(rl.RegimelensError, match="from that row alone"):
        rl.explain(function, X[:3], background=X[9 : 9 + size])
