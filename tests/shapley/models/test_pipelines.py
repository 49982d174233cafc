import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn import preprocessing as steps
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union

import regimelens as rl
from tests.shapley.examples import FRAME, KINDS, X, Y, tree_model
from tests.shapley.reference import assert_close, by_intervention, totals

RANDOM = np.random.default_rng(5)
ROWS = FRAME.assign(
    rate=FRAME["rate"].where(X[:, 1] < 1),
    kind=KINDS,
    town=RANDOM.choice([*"pqrstu"], 200, p=[0.4, 0.3, 0.2, 0.04, 0.03, 0.03]),
)
TARGET = Y + 4 * (KINDS == "b") * X[:, 0] + 3 * (ROWS["town"] == "q") + 2 * ROWS["rate"].isna()
TEXT, NUMBERS = ["town", "kind"], ["size", "rate", "loan age"]


def columnwise(text, *numbers, **options):
    numeric = make_pipeline(*numbers or [SimpleImputer()])
    return make_column_transformer((text, TEXT), (numeric, NUMBERS), **options)


ENCODINGS = {
    "one-hot": columnwise(steps.OneHotEncoder(), SimpleImputer(), steps.StandardScaler()),
    "sparse": columnwise(steps.OneHotEncoder(), sparse_threshold=1),
    "rare": columnwise(steps.OneHotEncoder(min_frequency=20, drop="first")),
    "ordinal": columnwise(steps.OrdinalEncoder(), SimpleImputer(add_indicator=True)),
    "target": columnwise(steps.TargetEncoder(), SimpleImputer(), steps.SplineTransformer()),
    "bins": columnwise(
        "drop", SimpleImputer(), steps.KBinsDiscretizer([2, 3, 4], strategy="uniform")
    ),
    "union": columnwise("drop", make_union(MissingIndicator(), SimpleImputer())),
    "frames": columnwise(steps.OneHotEncoder(sparse_output=False)).set_output(transform="pandas"),
    "selected": make_pipeline(
        columnwise(steps.OneHotEncoder(), SimpleImputer(), steps.FunctionTransformer(np.tanh)),
        SelectKBest(f_regression, k=6),
    ),
    "remainder": make_column_transformer(
        (SimpleImputer(), [1]), (steps.OneHotEncoder(), slice(3, 5)), remainder="passthrough"
    ),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("last", ["linear", "xgboost"])
def test_with_a_background_a_columns_encodings_are_one_player(encoding, last):
    model = Ridge() if last == "linear" else tree_model(last, max_depth=5)
    pipeline = make_pipeline(ENCODINGS[encoding], model).fit(ROWS, TARGET)
    options = {"background": ROWS[8:20], "groups": {"pair": ["size", "town"]}}
    ours = rl.explain(pipeline, ROWS[:8], **options)
    enumerated = rl.explain(pipeline.predict, ROWS[:8], **options)
    assert ours.feature_names == ["loan age", "rate", "pair", "kind"]
    assert_close(ours.values, enumerated.values, 1e-5)
    assert_close(totals(ours), pipeline.predict(ROWS[:8]), 1e-5)
    fast = "linear" if last == "linear" else "tree_path_dependent"
    assert rl.explain(pipeline, ROWS[:8]).method == fast


@pytest.mark.parametrize("encoding", ["one-hot", "sparse"])
def test_without_a_background_a_columns_encodings_are_summed(encoding):
    pipeline = make_pipeline(ENCODINGS[encoding], tree_model("xgboost")).fit(ROWS, TARGET)
    matrix = xgboost.DMatrix(pipeline[0].transform(ROWS))
    terms = pipeline[-1].get_booster().predict(matrix, pred_contribs=True)[:, :-1]
    made = pipeline[0].get_feature_names_out()
    expected = [terms[:, [f"__{column}" in name for name in made]].sum(axis=1) for column in ROWS]
    assert_close(rl.explain(pipeline, ROWS).values, np.transpose(expected), 1e-5)


@pytest.mark.parametrize("last", ["linear", "forest", "catboost"])
def test_forty_columns_go_at_the_last_steps_speed_through_any_wrapper(last):
    rows = RANDOM.normal(size=(60, 40))
    scaler, model = (
        steps.StandardScaler().fit(rows),
        Ridge() if last == "linear" else tree_model(last),
    )
    inner = GridSearchCV(make_pipeline(steps.MinMaxScaler(), model), {}, cv=2)
    pipeline = make_pipeline(FrozenEstimator(scaler), inner).fit(rows, rows[:, :5].sum(axis=1))
    best = inner.best_estimator_
    scaled = best[0].transform(scaler.transform(rows))
    for size in (None, 9):
        ours = rl.explain(pipeline, rows, background=size and rows[:size])
        alone = rl.explain(best[1], scaled, background=size and scaled[:size])
        assert_close(ours.values, alone.values)


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
def test_a_column_that_an_imputer_drops_gets_nothing():
    rows = np.column_stack([np.full(200, np.nan), X])
    pipeline = make_pipeline(SimpleImputer(), Ridge()).fit(rows, Y)
    ours = rl.explain(pipeline, rows)
    assert ours.method == "linear"
    assert_close(ours.values, np.c_[np.zeros(200), pipeline[1].coef_ * (X - X.mean(axis=0))])


class Centred(steps.StandardScaler):
    def transform(self, X):
        return X - X.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "step",
    [PCA(), steps.Normalizer(), KNNImputer(), steps.FunctionTransformer(np.fliplr), Centred()],
)
def test_a_step_that_may_mix_columns_is_enumerated(step):
    pipeline = make_pipeline(step, tree_model("forest")).fit(X, Y)
    ours = rl.explain(pipeline, X[:4])
    assert ours.method == "exact"
    assert_close(ours.values, by_intervention(pipeline.predict, X[:4], X[:4]))


@pytest.mark.parametrize("fitted_on", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("imputed", [False, True])
def test_missing_text_from_polars_or_arrow_is_what_the_pipeline_learnt(fitted_on, imputed):
    rows = ROWS.assign(kind=ROWS["kind"].where(KINDS != "a"))
    imputer = [SimpleImputer(strategy="most_frequent")] * (imputed and fitted_on is pd.DataFrame)
    text = make_pipeline(*imputer, steps.OneHotEncoder(handle_unknown="ignore"))
    pipeline = make_pipeline(columnwise(text), Ridge()).fit(
        fitted_on(rows), TARGET + (KINDS == "a")
    )
    for given in (pl.from_pandas(rows), pl.from_pandas(rows).to_arrow()):
        assert_close(totals(rl.explain(pipeline, given)), pipeline.predict(fitted_on(rows)))
