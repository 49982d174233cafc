"""Wrappers go through the fast solvers where that is exact, and only there."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import logit
from sklearn import ensemble
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE, RFECV, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, PoissonRegressor, RANSACRegressor, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import regimelens as rl
from regimelens.shapley._explainer import prepare
from tests.shapley.examples import FOREST, KINDS, LABELLED, Y, categorical_model, tree_model
from tests.shapley.reference import assert_close, shap, totals

WIDE = np.random.default_rng(7).normal(size=(150, 40))
NARROW = WIDE[:, :4]
SCORE = WIDE[:, 0] * WIDE[:, 1] + WIDE[:, 2] - np.abs(WIDE[:, 3])
TARGETS = {
    "number": SCORE,
    "count": np.exp(SCORE / 3),
    "numbers": np.column_stack([SCORE, WIDE[:, 3]]),
    "counts": np.exp(np.column_stack([SCORE, WIDE[:, 3]]) / 3),
    "some flags": np.where(np.arange(150) % 9, SCORE > -1, -1),
    "flags": np.column_stack([SCORE > -1, WIDE[:, 3] > 0, WIDE[:, 0] > 0]).astype(int),
    "word": np.where(SCORE > -1, "yes", "no"),
    "words": np.array([*"abc"])[np.digitize(SCORE, [-1.5, 0])],
}
TREE = DecisionTreeRegressor(max_depth=3, random_state=0)
PATHS = "tree_path_dependent"


def named(*members):
    return [(f"m{number}", member) for number, member in enumerate(members)]


def vote(*members, **options):
    return ensemble.VotingRegressor(named(*members), **options)


def soft_vote(*members, **options):
    return ensemble.VotingClassifier(named(*members), voting="soft", **options)


def stack(*members, **options):
    return ensemble.StackingRegressor(named(*members), cv=2, **options)


def bag(member, kind=ensemble.BaggingRegressor, **options):
    return kind(member, n_estimators=3, random_state=0, **options)


class Logged(ensemble.RandomForestRegressor):
    def fit(self, rows, y):
        self.rows_ = len(rows)
        return super().fit(rows, y)


class Renamed(LogisticRegression):
    pass


class OwnPipeline(Pipeline):
    pass


class OwnSearch(GridSearchCV):
    pass


def prediction(model, rows):
    return model.predict(rows).reshape(len(rows), -1)[:, -1]


def log(model, rows):
    return np.log(prediction(model, rows))


def probability(model, rows):
    return model.predict_proba(rows)[:, -1]


def log_odds(model, rows):
    return logit(probability(model, rows).astype(np.float64))


def score(model, rows):
    return model.decision_function(rows)[:, -1]


def last_members(model, rows):
    return probability(model.estimators_[-1], rows)


def last_targets(model, rows):
    return logit(model.predict_proba(rows)[-1][:, 1])


SCALES = {prediction: "prediction", log: "log", probability: "probability", score: "raw score"}
SCALES |= {log_odds: "log-odds", last_members: "raw score", last_targets: "log-odds"}
FOREST_1, FOREST_2, LIGHT_2 = (
    tree_model("forest"),
    tree_model("forest", 2),
    tree_model("lightgbm", 2),
)
# For each: the wrapper, its target, the output that is explained, and the default method.
FAST = {
    "fixed threshold": (FixedThresholdClassifier(LIGHT_2, threshold=0.2), "word", log_odds, PATHS),
    "tuned threshold": (TunedThresholdClassifierCV(FOREST_2, cv=2), "word", probability, PATHS),
    "elimination": (RFE(FOREST_1, n_features_to_select=3, step=20), "number", prediction, PATHS),
    "linear elimination": (RFECV(LogisticRegression(), step=20, cv=2), "word", log_odds, "linear"),
    "consensus": (RANSACRegressor(max_trials=3, random_state=0), "number", prediction, "linear"),
    "self-training": (
        SelfTrainingClassifier(FOREST_2, max_iter=1),
        "some flags",
        probability,
        PATHS,
    ),
    "targets": (MultiOutputRegressor(tree_model("xgboost")), "numbers", prediction, PATHS),
    "targets with a link": (MultiOutputRegressor(PoissonRegressor()), "counts", log, "linear"),
    "binary targets": (MultiOutputClassifier(LIGHT_2), "flags", last_targets, PATHS),
    "rest, two classes": (OneVsRestClassifier(LIGHT_2), "word", log_odds, PATHS),
    "rest, linear": (OneVsRestClassifier(LogisticRegression()), "words", score, "linear"),
    "rest, forests": (OneVsRestClassifier(FOREST_2), "words", last_members, PATHS),
    "rest, labels": (OneVsRestClassifier(FOREST_2), "flags", probability, PATHS),
    "vote of boosters": (
        vote(*map(tree_model, ["xgboost", "lightgbm", "catboost"]), "drop", weights=[1, 2, 5, 9]),
        *("number", prediction, PATHS),
    ),
    "vote of lines": (vote(Ridge(), Ridge(99)), "number", prediction, "linear"),
    "mixed vote": (vote(Ridge(), bag(TREE), FOREST_1), "number", prediction, "exact"),
    "soft vote": (
        soft_vote(FOREST_2, DecisionTreeClassifier(max_depth=2), weights=[3, 1]),
        *("words", probability, PATHS),
    ),
    "bag": (bag(TREE, max_features=0.75, bootstrap_features=True), "number", prediction, PATHS),
    "bag of targets": (bag(Ridge(), max_features=0.5), "numbers", prediction, "linear"),
    "bag of classes": (bag(None, ensemble.BaggingClassifier), "words", probability, PATHS),
    "stack": (stack(FOREST_1, tree_model("xgboost")), "number", prediction, PATHS),
    "stack with inputs": (stack(TREE, Ridge(), passthrough=True), "number", prediction, "exact"),
    "steps on both sides": (
        make_pipeline(
            SelectKBest(f_regression, k=3), vote(make_pipeline(StandardScaler(), TREE), FOREST_1)
        ),
        *("number", prediction, PATHS),
    ),
    "subclass of a forest": (Logged(**FOREST), "number", prediction, PATHS),
    "subclass of a line": (Renamed(), "word", log_odds, "linear"),
    "subclass of a pipeline": (
        OwnPipeline(named(StandardScaler(), LIGHT_2)),
        *("word", log_odds, PATHS),
    ),
    "subclass of a search": (OwnSearch(TREE, {}, cv=2), "number", prediction, PATHS),
}


@cache
def fitted(name):
    wrapper, kind, _, _ = FAST[name]
    return clone(wrapper).fit(NARROW, TARGETS[kind])


def last_output(target):
    if target.ndim == 2:
        return target.shape[1] - 1
    return "c" if "c" in target.tolist() else None


def assert_as_enumerated(model, function, output=None, rows=NARROW, groups=None):
    options = {"background": rows[5:12], "groups": groups}
    ours = rl.explain(model, rows[:4], output=output, **options)
    expected = rl.explain(lambda mixed: function(model, mixed), rows[:4], **options)
    relative = 1e-5 if "XGB" in repr(model) else 1e-9
    assert_close(
        np.c_[ours.values, totals(ours)], np.c_[expected.values, totals(expected)], relative
    )
    assert ours.scale == SCALES[function]


@pytest.mark.parametrize("name", FAST)
def test_a_wrapper_agrees_with_enumeration_on_four_inputs_and_runs_on_forty(name):
    wrapper, kind, function, method = FAST[name]
    target, output = TARGETS[kind], last_output(TARGETS[kind])
    narrow, wide = fitted(name), clone(wrapper).fit(WIDE, target)
    assert_as_enumerated(narrow, function, output)
    assert_as_enumerated(narrow, function, output, groups={"pair": [0, 3]})
    default = rl.explain(wide, WIDE, output=output)
    assert default.method == method
    for explanation in (default, rl.explain(wide, WIDE, background=WIDE[:9], output=output)):
        assert_close(totals(explanation), function(wide, WIDE), 1e-5)


@pytest.mark.parametrize("name", [name for name in FAST if name != "binary targets"])
def test_a_wrapper_is_known_as_itself_and_not_as_a_member(name):
    model = fitted(name)
    explainer = prepare(model, NARROW, method="exact")
    library = type(model).__module__.partition(".")[0]
    assert explainer.description.split()[0] == f"{library}.{type(model).__name__}"
    black_box = getattr(model, "predict_proba", model.predict)
    assert explainer.fingerprint == prepare(black_box, NARROW).fingerprint is not None


def test_path_dependent_values_are_the_weighted_sum_of_the_members():
    model = bag(TREE, max_features=0.5, bootstrap_features=True).fit(WIDE, SCORE)
    expected = np.zeros(WIDE.shape)
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        np.add.at(expected.T, columns, shap.TreeExplainer(member)(WIDE[:, columns]).values.T / 3)
    assert_close(rl.explain(model, WIDE).values, expected)
    assert_close(rl.explain(model, sparse.csr_matrix(WIDE)).values, expected)
    assert_close(pickle.loads(pickle.dumps(prepare(model, WIDE))).values(WIDE), expected)


def test_the_first_of_two_classes_is_explained_when_asked_for():
    for name in ("fixed threshold", "rest, two classes"):
        model = fitted(name)
        assert_close(totals(rl.explain(model, NARROW, output="no")), -log_odds(model, NARROW))


def test_a_class_that_members_of_a_bag_never_met_gets_nothing_from_them():
    member = make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=2))
    target = np.append([3, 2, 2, 2], SCORE[4:] > -1)
    model = bag(member, ensemble.BaggingClassifier, max_samples=40).fit(NARROW, target)
    assert len({tuple(each.classes_) for each in model.estimators_}) > 1
    for label in range(4):
        explanation = rl.explain(model, NARROW, output=label)
        assert_close(totals(explanation), model.predict_proba(NARROW)[:, label])


class Floored(ensemble.VotingRegressor):
    def predict(self, rows):
        return super().predict(rows).clip(-1)


class Median(ensemble.VotingRegressor):
    def _predict(self, rows):
        return np.median(super()._predict(rows), axis=1, keepdims=True)


class Rounding(ensemble.RandomForestRegressor):
    def _validate_X_predict(self, rows):
        return super()._validate_X_predict(rows.round())


class FlooredTree(DecisionTreeRegressor):
    def predict(self, rows, check_input=True):
        return super().predict(rows, check_input).clip(-1)


class OfFlooredTrees(ensemble.RandomForestRegressor):
    def fit(self, rows, y):
        super().fit(rows, y).estimators_[0] = FlooredTree(max_depth=3).fit(rows, y)
        return self


class Squaring:
    def predict_proba(self, rows):
        return super().predict_proba(rows) ** 2


class SquaredBoosting(Squaring, ensemble.HistGradientBoostingClassifier):
    pass


class SquaredThreshold(Squaring, FixedThresholdClassifier):
    pass


class SquaredPipeline(Squaring, Pipeline):
    pass


class SquaredSearch(Squaring, GridSearchCV):
    pass


SLOW = {
    "own predict": (Floored(named(TREE, FOREST_1)), "number", prediction),
    "own helper": (Median(named(TREE, FOREST_1, Ridge())), "number", prediction),
    "own inputs": (Rounding(**FOREST), "number", prediction),
    "own members": (OfFlooredTrees(**FOREST), "number", prediction),
    "own probabilities": (SquaredBoosting(max_iter=3), "word", probability),
    "own threshold": (SquaredThreshold(LIGHT_2), "word", probability),
    "own pipeline": (SquaredPipeline(named(StandardScaler(), LIGHT_2)), "word", probability),
    "own search": (SquaredSearch(LIGHT_2, {}, cv=2), "word", probability),
    "a member's own predict": (bag(FlooredTree()), "number", prediction),
    "a black box among trees": (vote(TREE, KNeighborsRegressor()), "number", prediction),
    "a member with a link": (vote(TREE, PoissonRegressor()), "count", prediction),
    "probabilities of boosters": (soft_vote(LIGHT_2, FOREST_2), "word", probability),
    "a bag of boosters": (bag(LIGHT_2, ensemble.BaggingClassifier), "word", probability),
    "a tree on top": (stack(TREE, Ridge(), final_estimator=TREE), "number", prediction),
    "a link on top": (stack(TREE, final_estimator=PoissonRegressor()), "count", prediction),
    "steps on top": (
        stack(TREE, final_estimator=make_pipeline(StandardScaler(), Ridge())),
        *("number", prediction),
    ),
    "a weighted median": (ensemble.AdaBoostRegressor(n_estimators=3), "number", prediction),
}


@pytest.mark.parametrize("name", SLOW)
def test_a_wrapper_that_predicts_in_another_way_is_enumerated(name):
    wrapper, kind, function = SLOW[name]
    model = clone(wrapper).fit(NARROW, TARGETS[kind])
    assert_as_enumerated(model, function)
    assert rl.explain(model, NARROW[:3]).method == "exact"


def test_a_forest_that_only_keeps_a_best_estimator_is_explained_as_itself():
    model = Logged(**FOREST).fit(NARROW, SCORE)
    model.best_estimator_ = clone(TREE).fit(NARROW, -SCORE)
    assert_as_enumerated(model, prediction)


def test_a_method_that_was_replaced_on_the_object_is_what_is_explained():
    model = vote(TREE, FOREST_1).fit(NARROW, SCORE)
    original = model.predict
    model.predict = lambda rows: original(rows).clip(-1)
    assert_as_enumerated(model, prediction)


def test_what_gives_no_single_number_is_still_refused():
    hard = ensemble.VotingClassifier(named(FOREST_2)).fit(NARROW, TARGETS["word"])
    with pytest.raises(rl.RegimelensError, match="labels but no probabilities"):
        rl.explain(hard, NARROW)
    several = MultiOutputClassifier(FOREST_2).fit(NARROW, TARGETS["flags"].cumsum(axis=1))
    with pytest.raises(rl.RegimelensError, match="several targets"):
        rl.explain(several, NARROW, output=0)


def test_frozen_members_that_take_other_columns_are_not_read_by_position():
    rows = pd.DataFrame(NARROW, columns=[*"abcd"])
    fits = [tree_model("catboost").fit(each, SCORE) for each in (rows, rows.iloc[:, ::-1])]
    model = vote(*map(FrozenEstimator, fits)).fit(rows, SCORE)
    assert_as_enumerated(model, prediction, rows=rows)


def test_a_frozen_member_that_is_handed_its_columns_in_another_order_is_refused():
    rows = pd.DataFrame(NARROW, columns=[*"abcd"])
    fits = [tree_model("lightgbm").fit(each, SCORE) for each in (rows, rows.iloc[:, ::-1])]
    model = vote(*map(FrozenEstimator, fits)).fit(rows, SCORE)
    for each in (model, model.predict, FrozenEstimator(model)):
        with pytest.raises(rl.RegimelensError, match="by position"):
            rl.explain(each, rows[:5])


def test_members_take_labels_from_any_library_and_refuse_another_spelling():
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    members = [*map(categorical_model, ["lightgbm", "xgboost"]), make_pipeline(encode, FOREST_1)]
    model = vote(*members).fit(LABELLED, Y + 9 * (KINDS == "b"))
    assert_as_enumerated(model, prediction, rows=LABELLED)
    for table in (LABELLED.iloc[:, ::-1], pl.from_pandas(LABELLED), pa.table(LABELLED)):
        assert_close(totals(rl.explain(model, table)), model.predict(LABELLED), 1e-5)
    shouting = LABELLED.assign(kind=LABELLED["kind"].cat.rename_categories(str.upper))
    for each in (model, make_pipeline(model)):
        with pytest.raises(rl.RegimelensError, match="knows none of them"):
            rl.explain(each, shouting)


def test_missing_text_means_to_a_vote_what_it_means_to_its_pipelines():
    rows = pd.DataFrame({"kind": np.where(KINDS == "b", None, KINDS), "y": Y}).astype(
        {"kind": "str"}
    )
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"]))
    model = vote(make_pipeline(encode, TREE)).fit(rows, 9.0 * (KINDS == "b"))
    assert_close(totals(rl.explain(model, pl.from_pandas(rows))), model.predict(rows))


def test_a_wrapper_explains_a_lazy_frame():
    rows = pd.DataFrame(WIDE).add_prefix("x")
    model = stack(FOREST_1, tree_model("lightgbm")).fit(rows, SCORE)
    lazy = pl.from_pandas(rows).lazy()
    found = rl.with_shap(lazy, model).collect().select([f"shap_{name}" for name in rows])
    assert_close(found.to_numpy(), rl.explain(model, rows).values)


def test_the_samplers_of_imbalanced_learn_take_no_part_in_predicting():
    pytest.importorskip("imblearn")
    from imblearn import ensemble, over_sampling, pipeline

    sampler = over_sampling.RandomOverSampler(random_state=0)
    for wrapper, function in [
        (pipeline.make_pipeline(StandardScaler(), sampler, LIGHT_2), log_odds),
        (pipeline.make_pipeline(sampler, LogisticRegression()), log_odds),
        (ensemble.BalancedRandomForestClassifier(**FOREST), probability),
        (bag(None, ensemble.BalancedBaggingClassifier), probability),
    ]:
        assert_as_enumerated(clone(wrapper).fit(NARROW, TARGETS["word"]), function)
        wide = clone(wrapper).fit(WIDE, TARGETS["word"])
        assert_close(totals(rl.explain(wide, WIDE)), function(wide, WIDE))
