import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import ensemble, linear_model, svm
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import regimelens as rl
from regimelens.shapley._models.boosters import outputs_last
from tests.shapley.examples import (
    BOOSTERS,
    FRAME,
    KINDS,
    LABELLED,
    TARGETS,
    TREES,
    X,
    Y,
    categorical_model,
    tree_model,
)
from tests.shapley.reference import assert_close, by_intervention, shap, totals


def test_the_closed_form_the_exact_path_and_shap_agree_on_a_linear_regression():
    rows = np.random.default_rng(1).normal(size=(2000, 4))
    model = linear_model.LinearRegression().fit(rows, rows @ [3, -2, 1, 0.5] + rows[:, 0] ** 2)
    closed, exact = rl.explain(model, rows), rl.explain(model, rows, method="exact")
    masker = shap.maskers.Independent(rows, max_samples=2000)
    assert (closed.method, exact.method) == ("linear", "exact")
    predictions = model.predict(rows)
    for ours in (closed, exact):
        assert_allclose(ours.values, shap.LinearExplainer(model, masker)(rows).values, 0, 1e-9)
        assert_allclose(ours.values.sum(axis=1), predictions - predictions.mean(), 0, 1e-9)
        assert_allclose(ours.base_values, predictions.mean(), 0, 1e-9)


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (linear_model.Ridge(), "prediction"),
        (linear_model.SGDRegressor(random_state=0), "prediction"),
        (linear_model.TweedieRegressor(power=0), "prediction"),
        (PLSRegression(), "prediction"),
        (svm.SVR(kernel="linear"), "prediction"),
        (linear_model.PoissonRegressor(), "log"),
        (linear_model.GammaRegressor(), "log"),
        (linear_model.TweedieRegressor(power=1.5), "log"),
        (linear_model.TweedieRegressor(power=0, link="log"), "log"),
    ],
)
def test_linear_regressors_are_explained_before_their_link(model, scale):
    model.fit(X + 1, np.exp(Y / 4))
    explanation = rl.explain(model, X[:3], background=X[3:20], groups={"g": [0, 2]})
    link = np.log if scale == "log" else np.asarray
    expected = by_intervention(
        lambda rows: link(model.predict(rows)), X[:3], X[3:20], [[0, 2], [1]]
    )
    assert (explanation.method, explanation.scale) == ("linear", scale)
    assert_allclose(explanation.values, expected, atol=1e-9)
    assert_allclose(totals(explanation), link(model.predict(X[:3])))


@pytest.mark.parametrize("method", ["linear", "exact"])
def test_a_binary_logistic_model_gives_the_log_odds_of_either_class(method):
    model = linear_model.LogisticRegression().fit(X, np.where(Y > 0, "up", "down"))
    for output, label, column in [(None, "up", 1), ("up", "up", 1), ("down", "down", 0)]:
        explanation = rl.explain(model, X[:9], output=output, method=method)
        assert (explanation.scale, explanation.output) == ("log-odds", label)
        assert_allclose(expit(totals(explanation)), model.predict_proba(X[:9])[:, column])


def test_classes_are_chosen_by_label_and_listed_when_none_is():
    model = linear_model.LogisticRegression().fit(X, TARGETS[3] + 1)
    scores = [totals(rl.explain(model, X, output=label)) for label in (1, 2, 3)]
    assert_allclose(softmax(scores, axis=0).T, model.predict_proba(X))
    probability = rl.explain(model.predict_proba, X[:9], output=1)
    assert (probability.scale, rl.explain(model, X, output=1).scale) == ("probability", "raw score")
    assert_allclose(totals(probability), model.predict_proba(X[:9])[:, 0])
    for output in (None, 0):
        with pytest.raises(rl.RegimelensError, match="classes: 1, 2, 3"):
            rl.explain(model, X, output=output)


@pytest.mark.parametrize("parent", [linear_model.LinearRegression, xgboost.XGBRegressor])
def test_coefficients_or_trees_are_no_shortcut_when_the_prediction_is_something_else(parent):
    class Floored(parent):
        def predict(self, X):
            return super().predict(X).clip(0)

    floored, votes = Floored().fit(X, Y), svm.SVC(kernel="linear").fit(X, TARGETS[3])
    for model, output, predict in [
        (floored, None, floored.predict),
        (votes, 2, lambda rows: votes.decision_function(rows)[:, 2]),
    ]:
        values = rl.explain(model, X[:2], background=X[2:9], output=output).values
        assert_allclose(values, by_intervention(predict, X[:2], X[2:9]), atol=1e-6)


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier")
@pytest.mark.parametrize("classes", TARGETS)
@pytest.mark.parametrize("library", TREES)
def test_tree_models_agree_with_shaps_tree_explainer(library, classes):
    model = tree_model(library, classes).fit(X, TARGETS[classes])
    ours = rl.explain(model, X, output=2 if classes == 3 else None)
    assert ours.method == "tree_path_dependent"
    assert_allclose(
        ours.values, np.atleast_3d(shap.TreeExplainer(model)(X).values)[..., -1], 0, 1e-5
    )
    if ours.scale == "raw score":
        scores = [totals(rl.explain(model, X, output=label)) for label in range(3)]
        assert_allclose(softmax(scores, axis=0).T, model.predict_proba(X), atol=1e-5)
    else:
        predictions = model.predict(X) if classes == 1 else model.predict_proba(X)[:, -1]
        inverse_link = expit if ours.scale == "log-odds" else np.asarray
        assert_allclose(inverse_link(totals(ours)), predictions, atol=1e-5)


def test_class_blocks_are_split_with_the_bias_last():
    for layout in ([[1, 2, 9, 3, 4, 8]], [[[1, 2, 9], [3, 4, 8]]]):
        assert outputs_last(layout, 2).tolist() == [[[1, 3], [2, 4], [9, 8]]]


@pytest.mark.parametrize("library", TREES)
def test_a_tree_model_with_a_background_or_groups_is_interventional(library):
    model = tree_model(library).fit(X, Y)
    values = rl.explain(model, X[:2], background=X[2:9]).values
    assert_allclose(values, by_intervention(model.predict, X[:2], X[2:9]), atol=1e-5)
    grouped = rl.explain(model, X[:9], groups={"g": [0, 1]})
    assert grouped.method == "exact"
    expected = by_intervention(model.predict, X[:9], X[:9], [[0, 1], [2]])
    assert_allclose(grouped.values, expected, atol=1e-5)
    with pytest.raises(rl.RegimelensError, match="ignore the background"):
        rl.explain(model, X, background=X, method="tree_path_dependent")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("library", [*BOOSTERS, "forest", "linear"])
@pytest.mark.parametrize("with_background", [False, True])
def test_columns_are_matched_to_the_model_by_name(library, frame, with_background):
    model = (linear_model.Ridge() if library == "linear" else tree_model(library)).fit(FRAME, Y)
    shuffled = frame(FRAME[:9].assign(regime="calm").iloc[:, ::-1].to_dict("list"))
    ours = rl.explain(model, shuffled, background=shuffled if with_background else None)
    expected = rl.explain(model, FRAME[:9], background=FRAME[:9] if with_background else None)
    assert ours.feature_names == ["loan age", "rate", "size"]
    assert_allclose(ours.values, expected.values)
    assert_allclose(totals(ours), model.predict(FRAME[:9]), atol=1e-5)


def test_a_bound_method_is_matched_by_name_too():
    model = tree_model("lightgbm").fit(FRAME, Y)
    explanation = rl.explain(model.predict, FRAME.iloc[:9, ::-1])
    assert_allclose(totals(explanation), model.predict(FRAME[:9]))


@pytest.mark.parametrize("library", BOOSTERS)
def test_a_booster_reads_arrays_and_frames_whichever_it_was_fitted_on(library):
    on_frame, on_array = tree_model(library).fit(FRAME, Y), tree_model(library).fit(X, Y)
    assert_allclose(rl.explain(on_frame, X).values, rl.explain(on_array, FRAME).values)
    assert rl.explain(on_array, X).feature_names == ["x0", "x1", "x2"]


@pytest.mark.parametrize("library", BOOSTERS)
def test_categories_and_missing_values_reach_a_booster_intact(library):
    rows, model = LABELLED, categorical_model(library)
    in_polars = pl.from_pandas(rows, nan_to_null=False)
    others = [in_polars, in_polars.cast({"kind": pl.Enum([*"cab"])}), pa.table(rows)]
    for given, background in [(rows.iloc[:, ::-1], rows[:5]), *((each, None) for each in others)]:
        explanation = rl.explain(model, given, background=background)
        assert np.abs(explanation.values).mean(axis=0).argmax() == 3
        assert_allclose(totals(explanation), model.predict(rows), atol=1e-4)


@pytest.mark.parametrize("library", BOOSTERS)
def test_an_early_stopped_booster_explains_what_it_predicts(library):
    rounds = {"iterations" if library == "catboost" else "n_estimators": 99}
    model = tree_model(library, learning_rate=0.9, early_stopping_rounds=5, **rounds)
    held_out = {"eval_set": [(X[150:], Y[150:])]}
    if library == "lightgbm":
        held_out = {"eval_X": X[150:], "eval_y": Y[150:]}
    model.fit(X[:150], Y[:150], **held_out)
    assert_allclose(totals(rl.explain(model, X)), model.predict(X), atol=1e-5)
    assert_allclose(totals(rl.explain(model, X, background=X[:2])), model.predict(X), atol=1e-5)
    if library == "xgboost":
        all_rounds = model.get_booster().predict(xgboost.DMatrix(X))
        assert not np.allclose(all_rounds, model.predict(X), atol=0.1)
        assert_allclose(totals(rl.explain(model.get_booster(), X)), all_rounds, atol=1e-5)
    if library == "lightgbm":
        assert_allclose(totals(rl.explain(model.booster_, X)), model.predict(X))


@pytest.mark.parametrize(
    ("library", "options", "scale"),
    [
        ("xgboost", {"objective": "count:poisson"}, "log"),
        ("xgboost", {"missing": X[0, 2]}, "prediction"),
        ("xgboost", {"booster": "dart", "rate_drop": 0.5}, "prediction"),
        ("xgboost", {"booster": "gblinear", "max_depth": None}, "prediction"),
        ("lightgbm", {"objective": "tweedie"}, "log"),
        ("lightgbm", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, "prediction"),
        ("lightgbm", {"linear_tree": True}, "prediction"),
        ("catboost", {"loss_function": "Tweedie:variance_power=1.5"}, "log"),
        ("histogram", {"loss": "poisson"}, "log"),
    ],
)
def test_unusual_boosters_sum_to_their_prediction_on_the_stated_scale(library, options, scale):
    model = tree_model(library, **options).fit(X, np.exp(Y / 4))
    explanation = rl.explain(model, X[:20])
    constant_leaves = options.get("booster") != "gblinear" and "linear_tree" not in options
    assert explanation.method == ("tree_path_dependent" if constant_leaves else "exact")
    inverse_link = np.exp if scale == "log" else np.asarray
    assert explanation.scale == scale
    assert_allclose(inverse_link(totals(explanation)), model.predict(X[:20]), atol=1e-5)


def test_a_pipeline_is_explained_in_its_raw_columns_on_the_scale_of_its_last_step():
    rows = FRAME.assign(kind=KINDS)
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    pipeline = make_pipeline(encode, linear_model.LogisticRegression()).fit(rows, Y > 0)
    explanation = rl.explain(pipeline, rows.iloc[:20, ::-1])
    terms = pipeline[0].transform(rows[:20]) * pipeline[-1].coef_
    terms -= terms.mean(axis=0)
    assert (explanation.feature_names, explanation.scale) == ([*rows], "log-odds")
    assert_allclose(explanation.values, np.c_[terms[:, 3:], terms[:, :3].sum(axis=1)], atol=1e-12)


def test_a_frozen_model_keeps_its_link():
    frozen = FrozenEstimator(linear_model.PoissonRegressor().fit(X, np.exp(Y / 4)))
    assert_allclose(np.exp(totals(rl.explain(frozen, X))), frozen.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        linear_model.Ridge(),
        linear_model.RidgeClassifier(),
        tree_model("forest"),
        tree_model("xgboost", classes=2),
        tree_model("xgboost", multi_strategy="multi_output_tree"),
    ],
)
def test_one_of_two_targets_must_be_chosen(model):
    model.fit(X, (X[:, :2] > 0).astype(int))
    with pytest.raises(rl.RegimelensError, match="No output was chosen"):
        rl.explain(model, X[:30])
    for output in (0, 1):
        values = rl.explain(model, X[:30], output=output).values
        assert np.abs(values).mean(axis=0).argmax() == output


def test_a_search_is_explained_by_its_best_estimator():
    search = GridSearchCV(DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}).fit(X, Y)
    best = shap.TreeExplainer(search.best_estimator_)(X)
    assert_allclose(rl.explain(search, X).values, best.values, atol=1e-9)
    assert_allclose(totals(rl.explain(search, X)), search.predict(X))


def test_boosting_from_a_model_that_is_no_tree_needs_a_background():
    model = ensemble.GradientBoostingRegressor(n_estimators=2, init=linear_model.Ridge())
    rows = X.round().clip(0)
    with pytest.raises(rl.RegimelensError, match="Pass background="):
        rl.explain(model.fit(rows, Y), rows)
    assert_allclose(totals(rl.explain(model, rows, background=rows[:3])), model.predict(rows))


@pytest.mark.parametrize("library", TREES)
def test_an_unfitted_model_is_refused(library):
    for model in (tree_model(library), make_pipeline(StandardScaler(), tree_model(library))):
        with pytest.raises(rl.RegimelensError, match="not fitted"):
            rl.explain(model, X)


@pytest.mark.parametrize(
    ("rows", "background", "message"),
    [
        (FRAME.drop(columns="rate"), None, "lacks 'rate'"),
        (FRAME.assign(loan_age=1), None, "same name: 'loan age', 'loan_age'"),
        (FRAME.iloc[:, ::-1], X, "order is ambiguous"),
        (X[:, :2], None, "2 columns and the model takes 3"),
    ],
)
def test_columns_that_cannot_be_matched_are_refused(rows, background, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.explain(tree_model("lightgbm").fit(FRAME, Y), rows, background=background)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_the_engine_reads_lightgbm_under_a_custom_objective_for_classes(zero_as_missing, capfd):
    def objective(labels, scores):
        chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        return chances - np.eye(3)[labels.astype(int)], chances * (1 - chances)

    rows = np.hstack([X.round(), np.tile(X, 12)])
    model = tree_model("lightgbm", 3, objective=objective, zero_as_missing=zero_as_missing)
    model.fit(rows, TARGETS[3])
    own = model.predict(rows, pred_contrib=True).reshape(len(rows), 3, -1)
    for output in range(3):
        assert_close(rl.explain(model, rows, output=output).values, own[:, output, :-1])
        exact = rl.explain(model, rows, background=rows[:5], output=output)
        assert_close(totals(exact), own[:, output].sum(axis=1))
        assert exact.scale == "raw score"
    assert not capfd.readouterr().err
