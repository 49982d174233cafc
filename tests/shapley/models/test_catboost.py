"""CatBoost's trees in the engine, against its own values and against the definitions."""

import json
from functools import cache

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import regimelens as rl
from tests.shapley.examples import TARGETS, X, Y, tree_model
from tests.shapley.reference import assert_close, by_intervention, by_permutations, totals

POLICIES = ["SymmetricTree", "Depthwise", "Lossguide"]
RANDOM = np.random.default_rng(3)
GAPPY = np.where(RANDOM.random(X.shape) < [0.2, 0, 0.1], np.nan, X)
LOANS = pd.DataFrame(
    {
        "région": RANDOM.choice([*"abcdé"], 600),
        "debt": np.where(RANDOM.random(600) < 0.1, np.nan, RANDOM.normal(size=600)),
        "owner": RANDOM.choice(["yes", "no"], 600),
        "branch": RANDOM.integers(5, size=600),
    }
)
LABELS = ["région", "owner", "branch"]
LOSS = (
    2.0 * (LOANS["région"].map("abcdé".index) == LOANS["branch"])
    + (LOANS["debt"] > 0) * LOANS["région"].isin([*"ab"])
    + (LOANS["owner"] == "yes") * (LOANS["branch"] > 2)
)
# The last row has labels that no model here was fitted on.
NEW_LOANS = pd.concat([LOANS[:40], LOANS[:1].assign(région="z", owner="?", branch=9)])


def own_values(model, rows):
    pool = catboost.Pool(rows, cat_features=model.get_cat_feature_indices())
    return model.get_feature_importance(pool, type="ShapValues")


def with_base(explanation):
    return np.column_stack([explanation.values, explanation.base_values])


def assert_as_enumerated(model, rows, background, **options):
    def raw_score(rows):
        return model.predict(rows, prediction_type="RawFormulaVal")

    ours = rl.explain(model, rows, background=background, **options)
    expected = rl.explain(raw_score, rows, background=background, **options)
    assert_close(with_base(ours), with_base(expected))


def by_paths(model, rows, folder):
    """Path-dependent values of uneven trees on numbers, by their definition."""
    model.save_model(str(folder / "model.json"), format="json")
    trees = json.loads((folder / "model.json").read_text())["trees"]

    def cover(node):
        return cover(node["left"]) + cover(node["right"]) if "split" in node else node["weight"]

    def expected(node, row, members):
        if "split" not in node:
            return node["value"]
        column, sides = node["split"]["float_feature_index"], [node["left"], node["right"]]
        if column in members:
            return expected(sides[int(row[column] > node["split"]["border"])], row, members)
        means = [expected(side, row, members) for side in sides]
        return np.average(means, weights=[cover(side) + 1e-30 for side in sides])

    def explain(row):
        return by_permutations(len(row), lambda S: sum(expected(t, row, S) for t in trees))

    return np.array([explain(row) for row in rows.astype(np.float32)])


@pytest.mark.parametrize("depth", [1, 6, 11])
@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_symmetric_trees_agree_with_catboost_and_with_the_definition(depth, nan_mode):
    model = tree_model("catboost", depth=depth, nan_mode=nan_mode, iterations=4)
    model.fit(GAPPY, Y + 5 * np.isnan(GAPPY[:, 0]), sample_weight=1 + X[:, 1] ** 2)
    on_borders = [(borders or [0])[-1] for borders in model.get_borders().values()]
    extremes = [[np.nan] * 3, [np.inf, -np.inf, 1e300], on_borders, np.nextafter(on_borders, 9)]
    rows = np.vstack([extremes, GAPPY[:20]])
    assert_close(with_base(rl.explain(model, rows)), own_values(model, rows))
    for background in (GAPPY[:1], GAPPY[30:]):
        ours = rl.explain(model, rows[:6], background=background)
        assert_close(ours.values, by_intervention(model.predict, rows[:6], background))


@pytest.mark.parametrize("policy", POLICIES[1:])
def test_uneven_trees_get_the_values_of_the_definitions(policy, tmp_path):
    model = tree_model("catboost", grow_policy=policy, depth=5).fit(X, Y)
    assert_close(rl.explain(model, X[:4]).values, by_paths(model, X[:4], tmp_path))
    model = tree_model("catboost", grow_policy=policy, depth=5, nan_mode="Max").fit(GAPPY, Y)
    assert_close(totals(rl.explain(model, GAPPY)), model.predict(GAPPY))
    assert_as_enumerated(model, GAPPY[:9], GAPPY[9:40])
    assert_as_enumerated(model, GAPPY[:9], GAPPY[9:40], groups={"pair": [0, 2]})


@pytest.mark.parametrize("policy", POLICIES)
def test_each_class_has_its_own_values(policy):
    model = tree_model("catboost", 3, grow_policy=policy, depth=2).fit(X, TARGETS[3])
    for output in range(3):
        ours = rl.explain(model, X, output=output)
        assert_close(with_base(ours), own_values(model, X)[:, output])
        assert_as_enumerated(model, X[:3], X[3:9], output=output)


@cache
def loan_model(policy="SymmetricTree", **options):
    settings = {"cat_features": LABELS, "iterations": 30, "grow_policy": policy} | options
    return tree_model("catboost", **settings).fit(LOANS, LOSS)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("one_hot", [2, 9])
def test_categories_agree_with_catboost_and_with_enumeration(policy, one_hot):
    model = loan_model(policy, one_hot_max_size=one_hot, depth=2)
    assert_close(with_base(rl.explain(model, NEW_LOANS)), own_values(model, NEW_LOANS))
    assert_as_enumerated(model, NEW_LOANS[-5:], LOANS[50:70])


def test_combinations_of_columns_are_credited_as_catboost_does():
    model = loan_model(iterations=200, depth=4)
    assert_close(with_base(rl.explain(model, NEW_LOANS)), own_values(model, NEW_LOANS))
    for groups in (None, {"place": ["région", "branch"]}, {"all": [*LOANS]}):
        assert_as_enumerated(model, NEW_LOANS[-5:], LOANS[50:70], groups=groups)


@pytest.mark.parametrize("policy", POLICIES[:2])
@pytest.mark.parametrize(
    "options",
    [
        {"simple_ctr": ["Buckets", "Counter"]},
        {"simple_ctr": ["BinarizedTargetMeanValue"], "ctr_target_border_count": 3},
        {"simple_ctr": ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=3"]},
        {"loss_function": "MultiRMSE"},
    ],
    ids=["counts", "fractions", "two binnings", "two targets"],
)
def test_statistics_that_an_export_could_garble_give_the_right_values(policy, options):
    target, output = (np.c_[LOSS, LOSS % 2], 1) if "loss_function" in options else (LOSS, None)
    model = tree_model("catboost", cat_features=LABELS, grow_policy=policy, **options)
    model.fit(LOANS, target)
    assert_as_enumerated(model, NEW_LOANS[-5:], LOANS[50:70], output=output)
    if policy == "SymmetricTree":
        own = own_values(model, NEW_LOANS)
        ours = rl.explain(model, NEW_LOANS, output=output)
        assert_close(with_base(ours), own if output is None else own[:, output])


def test_more_rows_than_catboost_is_asked_about_at_once():
    model = loan_model(iterations=200, depth=4)
    ours = rl.explain(model, pd.concat([LOANS] * 71))
    assert_close(with_base(ours), np.tile(own_values(model, LOANS), (71, 1)))


def test_leaves_without_training_rows_count_under_a_monotone_constraint():
    model = tree_model("catboost", depth=7, monotone_constraints=[0, 0, 1]).fit(X, Y)
    assert model.get_leaf_values()[model.get_leaf_weights() == 0].any()
    rows = RANDOM.normal(size=(500, 3)) * 2
    assert_close(totals(rl.explain(model, rows)), model.predict(rows))
    assert_as_enumerated(model, rows[:5], rows[5:30])


def test_a_model_with_such_leaves_is_not_pooled_with_catboosts_own_values():
    model = tree_model("catboost", depth=5, monotone_constraints=[0, 0, 1])
    # Beside large weights the explained rows hardly count, so both have the same base value.
    model.fit(X, Y, sample_weight=np.full(len(X), 1e8))
    own, regime = own_values(model, X[:100]), ["a"] * 100
    assert np.abs(rl.explain(model, X[:100]).values - own[:, :-1]).max() > 0.01
    about = {"model": f"catboost.CatBoostRegressor, base value {own[0, -1]:.6g}"}
    stored = rl.summarize(own[:, :-1], regime=regime, about=about)
    with pytest.raises(rl.RegimelensError, match="different models"):
        stored.merge(rl.summarize(X[100:], regime=regime, model=model))


def test_such_leaves_are_refused_where_only_catboost_could_explain_them(monkeypatch, tmp_path):
    plain, monotone = (
        tree_model("catboost", depth=5, monotone_constraints=[0, 0, sign]).fit(X, Y)
        for sign in (0, 1)
    )
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert_close(with_base(rl.explain(plain, X)), own_values(plain, X))
    with pytest.raises(rl.RegimelensError, match="Pass background="):
        rl.explain(monotone, X)
    assert_as_enumerated(monotone, X[:3], X[3:9])


def test_categories_are_taken_from_any_kind_of_table():
    model = loan_model()
    expected = own_values(model, LOANS)
    as_text = LOANS.assign(debt=LOANS["debt"].map(repr))
    tables = [pl.from_pandas(LOANS), pa.table(LOANS), LOANS.to_numpy(), as_text]
    for table in [*tables, LOANS.astype(dict.fromkeys(LABELS, "category"))]:
        assert_close(with_base(rl.explain(model, table)), expected)


def test_a_sparse_matrix_holds_zeros():
    model = tree_model("catboost").fit(X.clip(0), Y)
    ours = rl.explain(model, sparse.csr_matrix(X.clip(0)))
    assert_close(with_base(ours), own_values(model, X.clip(0)))


WIDE = LOANS.join(pd.DataFrame(RANDOM.normal(size=(600, 36))).add_prefix("x"))


@pytest.mark.parametrize("policy", POLICIES)
def test_forty_inputs_are_explained_with_and_without_a_background(policy):
    model = tree_model("catboost", cat_features=LABELS, grow_policy=policy, depth=6)
    model.fit(WIDE, LOSS + WIDE.iloc[:, 4:].sum(axis=1))
    for background in (None, WIDE[:20]):
        assert_close(totals(rl.explain(model, WIDE, background=background)), model.predict(WIDE))


def test_combinations_against_a_background_need_their_columns_to_be_one_player():
    model = tree_model("catboost", cat_features=LABELS, iterations=200, rsm=1, border_count=4)
    rows = WIDE.assign(**dict.fromkeys(WIDE.columns[4:], 0.0))
    model.fit(rows, LOSS)
    with pytest.raises(rl.RegimelensError, match="max_ctr_complexity=1"):
        rl.explain(model, rows[:5], background=rows[5:9])
    joined = rl.explain(model, rows[:5], background=rows[5:9], groups={"loan": [*LOANS]})
    assert_close(joined.values[:, 0], model.predict(rows[:5]) - model.predict(rows[5:9]).mean())


def test_a_model_with_uncertainty_has_two_outputs_by_either_method():
    model = tree_model("catboost", loss_function="RMSEWithUncertainty").fit(X, Y)
    scores = model.predict(X, prediction_type="RawFormulaVal")
    for background in (None, X[:5]):
        with pytest.raises(rl.RegimelensError, match="outputs: 0, 1"):
            rl.explain(model, X, background=background)
        for output in (0, 1):
            ours = rl.explain(model, X, background=background, output=output)
            assert_close(totals(ours), scores[:, output])


def test_a_model_of_embeddings_gets_catboosts_own_values():
    rows = pd.DataFrame({"size": X[:, 2], "vector": list(X[:, :2])})
    model = tree_model("catboost", 2, embedding_features=["vector"]).fit(rows, TARGETS[2])
    pool = catboost.Pool(rows, embedding_features=["vector"])
    own = model.get_feature_importance(pool, type="ShapValues")
    assert_close(with_base(rl.explain(model, rows)), own)
