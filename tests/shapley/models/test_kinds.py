"""Models that give labels, that were changed after fitting, or that get unusual tables."""

import pickle
import re
import warnings
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy.special import expit
from sklearn import cluster, covariance, ensemble, linear_model, mixture, neighbors, svm
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators

import regimelens as rl
from tests.shapley.examples import (
    BOOSTERS,
    FRAME,
    LABELLED,
    TARGETS,
    TREES,
    X,
    Y,
    categorical_model,
    tree_model,
)
from tests.shapley.reference import assert_close, by_intervention, totals


@pytest.mark.parametrize("offset", [0, 1e5, 1e6])
def test_the_check_has_the_same_outcome_at_any_offset(offset):
    # A model with embeddings is left to CatBoost, whose values for uneven trees do not add up.
    rows = FRAME.assign(vector=list(X[:, :2]))
    options = {"embedding_features": ["vector"], "depth": 6, "iterations": 30}
    sound = tree_model("catboost", **options).fit(rows, Y + offset)
    assert_close(totals(rl.explain(sound, rows)), sound.predict(rows))
    model = tree_model("catboost", grow_policy="Depthwise", **options).fit(rows, Y + offset)
    pool = catboost.Pool(rows, embedding_features=["vector"])
    own = model.get_feature_importance(pool, type="ShapValues")
    if np.abs(own.sum(axis=1) - model.predict(rows)).max() < 1e-3:
        pytest.skip("This CatBoost explains its own asymmetric trees correctly.")
    with pytest.raises(rl.RegimelensError, match=r"miss the predictions.*Pass background="):
        rl.explain(model, rows)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_float32_rounding_round_a_large_base_value_passes_the_check(offset):
    model = tree_model("xgboost", n_estimators=200).fit(X, Y + offset)
    assert_close(totals(rl.explain(model, X)), model.predict(X), 1e-5)
    rows = (X + offset / 100).astype(np.float32)
    for fitted_on in (rows, rows.astype(np.float64)):
        linear = linear_model.Ridge().fit(fitted_on, (Y + offset).astype(fitted_on.dtype))
        assert_close(rl.explain(linear, rows).values, linear.coef_ * (X - X.mean(axis=0)), 1e-3)


@pytest.mark.parametrize(
    "model",
    [
        svm.OneClassSVM(),
        linear_model.SGDOneClassSVM(random_state=0),
        neighbors.LocalOutlierFactor(novelty=True),
        covariance.EllipticEnvelope(random_state=0),
    ],
    ids=type,
)
def test_an_outlier_detector_is_explained_by_its_score(model):
    values = rl.explain(model.fit(X), X[:2], background=X[2:9]).values
    assert_close(values, by_intervention(model.decision_function, X[:2], X[2:9]))


def test_an_isolation_forest_is_explained_by_the_log_of_its_outlier_score():
    model = ensemble.IsolationForest(n_estimators=20, max_samples=64, random_state=0).fit(X)
    rows = np.vstack([[0, 9, 0], X])
    explanation = rl.explain(model, rows)
    assert_close(np.exp(totals(explanation)), -model.score_samples(rows))
    assert explanation.values[0].argmax() == 1


def test_a_label_is_never_explained_as_a_number():
    clusters = cluster.KMeans(3, random_state=0).fit(X)
    scaled = make_pipeline(StandardScaler(), cluster.KMeans(3, random_state=0)).fit(X)
    classifier = make_pipeline(StandardScaler(), tree_model("forest", 3)).fit(X, TARGETS[3])
    for model, advice in [
        *((each, "== 2") for each in (clusters, clusters.predict, scaled, scaled.predict)),
        (mixture.GaussianMixture(2, random_state=0).fit(X).predict, "== 2"),
        (svm.OneClassSVM().fit(X).predict, "the model itself"),
        (classifier.predict, "output="),
    ]:
        with pytest.raises(rl.RegimelensError, match=advice):
            rl.explain(model, X[:5])
    indicator = tree_model("forest", 2).fit(X, TARGETS[2]).predict
    assert_close(totals(rl.explain(indicator, X[:9])), indicator(X[:9]))


@pytest.mark.parametrize("change", ["sum", "mixed sum", "rescale", "shrink", "classifiers"])
def test_a_catboost_model_may_be_merged_or_altered(change):
    classes = 2 if change == "classifiers" else 1
    first = tree_model("catboost", classes).fit(X, TARGETS[classes])
    loss = {"loss_function": "Poisson"} if change == "mixed sum" else {}
    second = tree_model("catboost", classes, **loss).fit(X, TARGETS[2])

    def own(model):
        return model.get_feature_importance(catboost.Pool(X), type="ShapValues")[:, :-1]

    if change == "rescale":
        model, expected = first, -2 * own(first)
        model.set_scale_and_bias(-2, [5])
    elif change == "shrink":
        first.shrink(5, 2)
        model, expected = first, own(first)
    else:
        model, expected = (
            catboost.sum_models([first, second], [0.5, 2]),
            own(first) / 2 + 2 * own(second),
        )
    explanation = rl.explain(model, X)
    assert_close(explanation.values, expected)
    assert_close(totals(explanation), model.predict(X, "RawFormulaVal"))
    if change == "classifiers":
        assert (explanation.scale, explanation.output) == ("log-odds", 1)


def test_xgboost_and_lightgbm_may_be_sliced_trained_on_or_altered():
    first = categorical_model("xgboost").get_booster()
    matrix = xgboost.DMatrix(LABELLED, -Y, enable_categorical=True)
    for booster in (first[2:8:2], xgboost.train({}, matrix, 2, xgb_model=first)):
        own = booster.predict(matrix, pred_contribs=True)[:, :-1]
        coded = LABELLED.assign(kind=LABELLED["kind"].cat.codes)  # A slice may lose its labels.
        assert_close(rl.explain(booster, coded).values, own, 1e-5)
    first = tree_model("lightgbm").fit(X, Y).booster_
    altered = pickle.loads(pickle.dumps(first)).set_leaf_output(1, 2, 50.0)
    more = tree_model("lightgbm").fit(X, -Y, init_model=first).booster_
    sliced = lightgbm.Booster(model_str=first.model_to_string(3, 2))
    for booster in (altered, more, sliced, first.refit(X, Y**2)):
        assert_close(rl.explain(booster, X).values, booster.predict(X, pred_contrib=True)[:, :-1])


def test_merged_forests_and_sparse_coefficients_explain_what_they_predict():
    forest = tree_model("forest").fit(X, Y)
    forest.estimators_ += tree_model("forest").fit(X, Y**2).estimators_
    forest.n_estimators = len(forest.estimators_)
    for model in (forest, linear_model.SGDRegressor(random_state=0).fit(X, Y).sparsify()):
        values = rl.explain(model, X[:2], background=X[2:9]).values
        assert_close(values, by_intervention(model.predict, X[:2], X[2:9]))


PLAIN = pd.DataFrame({"^a.*$": X[:, 0].round(2), "*": TARGETS[3], "flag": X[:, 1] > 0})
GAPPY = PLAIN.assign(**{"^a.*$": PLAIN["^a.*$"].where(X[:, 0] < 1)})


@pytest.mark.parametrize("library", TREES)
def test_every_type_of_number_gives_the_same_values(library):
    plain = GAPPY.set_axis(["a", "b", "flag"], axis=1)
    model, in_polars = tree_model(library).fit(plain, Y), pl.from_pandas(plain)
    tables = [
        plain.convert_dtypes(),
        plain.convert_dtypes(dtype_backend="pyarrow"),
        plain.astype({"a": object}),
        plain.astype({"a": "Sparse[float]"}),
        in_polars.cast({"a": pl.Decimal(9, 2), "b": pl.Int128}),
        pa.concat_tables([pa.table(plain[:5]), pa.table(plain[5:])]),
    ]
    for size in (None, 3):
        expected = rl.explain(model, plain[:20], background=size and plain[:size]).values
        for table in tables:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "pandas.DataFrame with sparse columns")
                values = rl.explain(model, table[:20], background=size and table[:size]).values
            assert_close(values, expected)


def test_names_that_polars_reads_as_patterns_are_only_names():
    model = tree_model("xgboost").fit(GAPPY, Y)
    rows = pl.DataFrame({name: GAPPY[name].to_numpy() for name in GAPPY})
    assert_close(totals(rl.explain(model, rows)), model.predict(GAPPY), 1e-5)


def test_text_where_a_model_takes_numbers_is_refused_by_name():
    with pytest.raises(rl.RegimelensError, match=r"'rate' is String.*Convert it"):
        rl.explain(tree_model("forest").fit(FRAME, Y), FRAME.astype({"rate": "str"}))


@pytest.mark.parametrize("library", BOOSTERS)
def test_a_bound_predict_takes_categories_from_any_library(library):
    model, rows = categorical_model(library), LABELLED[:8]
    owners = [model, make_pipeline(model)]
    if library == "lightgbm":
        owners += [model.booster_, GridSearchCV(model, {}, cv=2).fit(LABELLED, Y)]
    for owner in owners:
        for given in (pl.from_pandas(rows), pa.table(rows)):
            assert_close(totals(rl.explain(owner.predict, given)), owner.predict(rows), 1e-5)


def test_the_bound_predict_of_a_bare_xgboost_booster_takes_plain_rows():
    model = tree_model("xgboost", 2).fit(FRAME, TARGETS[2])
    explanation = rl.explain(model.get_booster().predict, FRAME[:8])
    assert_close(totals(explanation), model.predict_proba(FRAME[:8])[:, 1], 1e-5)


def documented_models():
    page = (Path(__file__).parents[3] / "docs/models.md").read_text("utf-8")
    table = page.partition("| Model | Classes | `method` | `scale` |\n")[2].partition("\n\n")[0]
    lines = table.splitlines()[1:]
    assert lines
    for line in lines:
        models, classes, method, scale = (cell.strip(' `"') for cell in line.split("|")[1:5])
        for model in re.findall(r"`(.*?)`", f"`{models}`"):
            for count in re.findall(r"\d", classes) or ["1"]:
                yield pytest.param(model, int(count), method, scale, id=f"{model}-{count}")


@pytest.fixture(scope="module")
def estimators():
    return dict(all_estimators()) | vars(catboost) | vars(lightgbm) | vars(xgboost)


@pytest.mark.filterwarnings("ignore")  # The fits are too short to converge.
@pytest.mark.parametrize(("text", "classes", "method", "scale"), [*documented_models()])
def test_the_manuals_table_of_models_is_true(estimators, text, classes, method, scale):
    model = eval(text if "(" in text else f"{text}()", dict(estimators))
    small = {"n_estimators": 3, "max_iter": 5, "random_state": 0, "n_jobs": 1}
    if text.startswith("CatBoost"):
        model.set_params(**TREES["catboost"][2])
    else:
        model.set_params(**{name: small[name] for name in small.keys() & model.get_params().keys()})
    model.fit(X, TARGETS[classes] if classes > 1 else np.exp(Y / 4))
    if method == "refused":
        with pytest.raises(rl.RegimelensError, match="Pass"):
            rl.explain(model, X[:5], output=2 if classes == 3 else None)
        return
    explanation = rl.explain(model, X[:5], output=2 if classes == 3 else None)
    assert (explanation.method, explanation.scale) == (method, scale)
    sums = totals(explanation)
    if scale in ("probability", "log-odds"):
        probabilities = sums if scale == "probability" else expit(sums)
        assert_close(probabilities, model.predict_proba(X[:5])[:, -1], 1e-5)
    elif scale != "raw score" and text != "IsolationForest":
        assert not is_classifier(model)
        assert_close(np.exp(sums) if scale == "log" else sums, model.predict(X[:5]), 1e-5)


def test_catboost_refuses_floats_for_categories_without_crashing():
    rows = pd.DataFrame({"k": [10, 20, 30] * 9, "x": np.arange(27.0)})
    options = {"iterations": 3, "verbose": 0, "allow_writing_files": False, "cat_features": ["k"]}
    model = catboost.CatBoostRegressor(**options).fit(rows, rows.k)
    with pytest.raises(rl.RegimelensError, match="categories in 'k', which holds floats"):
        rl.explain(model, pl.from_pandas(rows).cast(pl.Float64))


def test_a_model_of_spark_is_refused_with_what_to_pass():
    regression = pytest.importorskip("pyspark.ml.regression")
    model = regression.DecisionTreeRegressionModel()
    for given in (model, model.predict):
        with pytest.raises(rl.RegimelensError, match=r"Spark ML.*Pass a model"):
            rl.explain(given, X)
