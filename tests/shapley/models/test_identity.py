"""What an explanation records of its model and its background."""

import inspect
import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import all_estimators

import regimelens as rl
from regimelens.shapley._explainer import prepare
from regimelens.shapley._models.files import load_model
from tests.shapley.examples import (
    FRAME,
    LABELLED,
    TARGETS,
    TREES,
    X,
    Y,
    categorical_model,
    tree_model,
)
from tests.shapley.models.test_load import FORMATS, save
from tests.shapley.reference import quick
from tests.shapley.test_explainer import run
from tests.support import DEMO_MODEL


def fingerprint(model, rows=X):
    return prepare(model, rows, method="exact").fingerprint


def background_id(rows):
    return rl.explain(lambda rows: np.zeros(rows.shape[0]), rows[:1], background=rows).background_id


VARIANTS = {
    "xgboost": [
        {},
        {"booster": "gblinear", "max_depth": None},
        {"rate_drop": 0.5, "booster": "dart"},
    ],
    "lightgbm": [{}, {"linear_tree": True}, {"min_child_samples": 150}],
    "catboost": [{}, {"grow_policy": "Depthwise"}],
}


@pytest.mark.parametrize(("library", "ending"), FORMATS)
def test_a_booster_keeps_its_fingerprint_in_its_own_files(library, ending, tmp_path):
    cases = [(tree_model(library, **each).fit(FRAME, Y), FRAME) for each in VARIANTS[library]]
    cases += [(tree_model(library, count).fit(X, TARGETS[count]), X) for count in (2, 3)]
    if (library, ending) != ("catboost", "json"):
        cases += [(categorical_model(library), LABELLED)]
    found = set()
    for model, rows in cases:
        loaded = load_model(save(model, library, ending, tmp_path), trust_pickle=False)
        copies = [model, loaded, pickle.loads(pickle.dumps(model))]
        (same,) = {fingerprint(each, rows) for each in copies}
        found.add(same)
    assert len(found - {None}) == len(cases)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_an_early_stopped_booster_is_the_rounds_that_it_predicts_with(library, tmp_path):
    model = tree_model(library, n_estimators=99, learning_rate=0.9, early_stopping_rounds=5)
    model.fit(FRAME[:150], Y[:150], eval_set=[(FRAME[150:], Y[150:])])
    loaded = load_model(save(model, library, "json", tmp_path), trust_pickle=False)
    assert fingerprint(loaded, FRAME) == fingerprint(model, FRAME)


@pytest.mark.parametrize("library", [*TREES, "linear"])
def test_another_fit_differs_even_with_the_same_base_value(library):
    def fitted(rows):
        return (Ridge() if library == "linear" else tree_model(library)).fit(rows, Y)

    swapped = FRAME.set_axis(["loan age", "size", "rate"], axis=1)
    first, *others = (rl.explain(fitted(x), x) for x in (FRAME, FRAME, FRAME * 2, swapped))
    assert [x.base_values[0] for x in others] == pytest.approx([first.base_values[0]] * 3)
    assert [x.fingerprint == first.fingerprint for x in others] == [True, False, False]


@pytest.mark.parametrize("library", [*TREES])
def test_a_fit_on_the_same_classes_in_another_order_differs(library):
    models = [tree_model(library, 3).fit(X, (TARGETS[3] + shift) % 3) for shift in range(3)]
    by_model = [
        {rl.explain(model, X[:2], output=output).fingerprint for output in range(3)}
        for model in models
    ]
    assert [len(found) for found in by_model] == [1, 1, 1]
    assert len(set.union(*by_model)) == 3


@pytest.mark.parametrize("ending", ["cbm", "json"])
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
def test_a_multiclass_catboost_model_keeps_its_fingerprint_in_its_files(policy, ending, tmp_path):
    model = tree_model("catboost", 3, grow_policy=policy, depth=6).fit(X, TARGETS[3])
    loaded = load_model(save(model, "catboost", ending, tmp_path), trust_pickle=False)
    assert fingerprint(loaded) == fingerprint(model) is not None


ESTIMATORS = [
    kind
    for _, kind in all_estimators(["regressor", "classifier"])
    if {"estimator", "estimators"}.isdisjoint(inspect.signature(kind).parameters)
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [*ESTIMATORS, ensemble.AdaBoostRegressor, ensemble.BaggingRegressor]
)
def test_each_estimator_of_sklearn_is_told_by_its_fit_and_not_by_its_use(kind):
    model = kind()
    small = {"n_estimators": 2, "max_iter": 3, "n_components": 1, "alpha": 0.01, "radius": 9.0}
    model.set_params(**{name: x for name, x in small.items() if name in model.get_params()})
    name, rows = type(model).__name__, np.abs(X[:60]) + 0.1
    rows = rows[:, :1] if name == "IsotonicRegression" else rows
    found = []
    for y in (np.abs(Y[:60]), np.abs(Y[60:120]) + rows[:, 0]):
        y = (y > 2).astype(int) if is_classifier(model) else y
        model.fit(rows, np.column_stack([y, y]) if name.startswith("MultiTask") else y)
        before = pickle.loads(pickle.dumps(model))
        model.predict(rows)
        (same,) = {prepare(each.predict, rows).fingerprint for each in (before, model)}
        found.append(same)
    assert None not in found
    assert found[0] != found[1]


class Doubling(TransformerMixin, BaseEstimator):
    calls = 0

    def fit(self, rows, y=None):
        return self

    def transform(self, rows):
        self.calls += 1
        return 2 * rows


class Clipped(ensemble.RandomForestRegressor):
    calls = 0

    def predict(self, rows):
        self.calls += 1
        return super().predict(rows).clip(0)


class Unknown(RegressorMixin, BaseEstimator):
    def fit(self, rows, y):
        self.inner, self.n_features_in_ = Ridge().fit(rows, y), rows.shape[1]
        return self

    def predict(self, rows):
        return self.inner.predict(rows)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), tree_model("xgboost", 2)),
        make_pipeline(Doubling(), FunctionTransformer(np.tanh), KNeighborsRegressor()),
        CalibratedClassifierCV(tree_model("xgboost", 2), cv=2),
        ensemble.VotingRegressor([("a", Ridge()), ("b", tree_model("catboost"))]),
        ensemble.StackingRegressor([("a", GridSearchCV(Ridge(), {"alpha": [1, 2]}))], cv=2),
        Clipped(2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_of_several_parts_is_told_by_them(model):
    first = fingerprint(model.fit(X, TARGETS[2]))
    assert first is not None
    assert fingerprint(model) == fingerprint(pickle.loads(pickle.dumps(model))) == first
    assert fingerprint(model.fit(X, TARGETS[2])) == first
    assert fingerprint(model.fit(X, TARGETS[2][::-1])) != first


@pytest.mark.parametrize("model", [LogisticRegression(), tree_model("xgboost", 2)], ids=type)
def test_the_way_of_asking_leaves_the_fingerprint_alone(model):
    model.fit(X, TARGETS[2])
    first = rl.explain(model, X).fingerprint
    for asked in (model, model.predict_proba, FrozenEstimator(model)):
        assert rl.explain(asked, X[:2], background=X[9:12], output=0).fingerprint == first
    assert pickle.loads(pickle.dumps(prepare(model, X))).fingerprint == first


def test_a_black_box_has_no_fingerprint():
    inner = Ridge().fit(X, Y)
    hidden = make_pipeline(StandardScaler(), Unknown()).fit(X, Y)
    boxes = [lambda rows: inner.predict(rows), Unknown().fit(X, Y), hidden, hidden.predict]
    assert [fingerprint(box) for box in boxes] == [None] * 4


def test_another_process_finds_the_same_digests(tmp_path):
    models = [*map(categorical_model, ["xgboost", "lightgbm", "catboost", "histogram"])]
    (path := tmp_path / "models").write_bytes(pickle.dumps((models, LABELLED[:3])))
    code = f"""if True:
        import pathlib, pickle, regimelens as rl
        models, rows = pickle.loads(pathlib.Path({str(path)!r}).read_bytes())
        for model in models:
            found = rl.explain(model, rows, background=rows)
            print(found.fingerprint, found.background_id)
    """
    here = [rl.explain(model, LABELLED[:3], background=LABELLED[:3]) for model in models]
    expected = [digest for each in here for digest in (each.fingerprint, each.background_id)]
    assert run(code, PYTHONHASHSEED="7") == expected


def test_a_background_is_recorded_whether_given_or_drawn_and_survives_indexing():
    model = Ridge().fit(FRAME, Y)
    drawn = rl.explain(model, FRAME.assign(other=1))[3:9]
    named = rl.explain(model, FRAME[:5], background=FRAME[::-1].iloc[:, ::-1])[0]
    assert (drawn.background_drawn, named.background_drawn) == (True, False)
    assert (drawn.background_id, drawn.fingerprint) == (named.background_id, named.fingerprint)
    assert rl.explain(model, FRAME[1:]).background_id not in (None, drawn.background_id)
    assert prepare(model, FRAME).background_id is None
    paths = rl.explain(tree_model("forest").fit(X, Y), X)
    assert (paths.background_id, paths.background_drawn) == (None, False)


CELLS = st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.0, 0.5, np.nan, np.inf])
TABLES = st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=3).map(np.array)


@quick
@given(TABLES, st.data())
def test_backgrounds_of_numbers_have_one_id_just_if_they_have_the_same_rows(first, data):
    cells = data.draw(st.permutations(first.ravel().tolist()))
    second = np.reshape(cells, first.shape) * data.draw(st.sampled_from([1, -1]))
    same = sorted(map(str, (first + 0).tolist())) == sorted(map(str, (second + 0).tolist()))
    assert (background_id(first) == background_id(second)) == same
    frame = pd.DataFrame(first[::-1], columns=[*"abc"])
    forms = [frame, pl.from_pandas(frame), pa.table(frame), sparse.csr_array(first)]
    forms += [first.astype(object), first.astype(np.float32), np.asfortranarray(first)]
    assert {background_id(form) for form in forms} == {background_id(first)}


def test_cells_of_every_type_have_one_id_in_every_library():
    rows = pl.DataFrame(
        {
            "text": ["ü", None, "007"],
            "count": [1, None, 3],
            "flag": [True, None, False],
            "day": [date(2024, 1, 1), None, date(2024, 1, 2)],
            "time": [datetime(2024, 1, 1, 9), None, datetime(1960, 1, 1)],
            "money": [Decimal("0.10"), None, Decimal("2.50")],
        }
    )
    frame = rows.to_pandas()
    forms = [rows.reverse(), rows.to_arrow(), frame, frame.to_numpy(), frame.convert_dtypes()]
    forms += [rows.cast({"text": pl.Categorical, "count": pl.String, "money": pl.Float64})]
    forms += [frame.astype({"text": "category", "count": "category"})]
    assert {background_id(form) for form in forms} == {background_id(rows)}
    others = [rows.with_columns(pl.col(name).reverse()) for name in rows.columns]
    others += [rows, rows.with_columns(text=pl.Series(["ü", None, "7"]))]
    assert len({background_id(other) for other in others}) == len(others)


def test_digests_that_a_release_has_stored_are_still_found():
    model = load_model(DEMO_MODEL, trust_pickle=False)
    assert prepare(model, columns=model.feature_name()).fingerprint == "6ad337efbeef115a"
    assert background_id([[1.5, "a"], [None, "b"]]) == "835a4b3d5d74992e"
