"""Each cell goes where its library sends it: thresholds, gaps, categories and sparse rows."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from scipy import sparse

import regimelens as rl
from tests.shapley.examples import FRAME, KINDS, LABELLED, X, Y, categorical_model, tree_model
from tests.shapley.reference import assert_close, by_intervention, totals
from tests.shapley.trees import assert_as_defined, assert_as_library, fit, precision, predictor


def thresholds_of(model):
    if isinstance(model, xgboost.XGBModel):
        return model.get_booster().trees_to_dataframe()["Split"].dropna()
    if isinstance(model, lightgbm.LGBMModel):
        return model.booster_.trees_to_dataframe()["threshold"].dropna()
    if hasattr(model, "tree_"):
        return model.tree_.threshold
    return model._predictors[0][0].nodes["num_threshold"]


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "tree", "histogram"])
def test_rows_on_and_beside_a_threshold_go_where_the_model_sends_them(library):
    model = fit(library, 5, 0, X[:, :1], Y)
    exact = np.asarray(thresholds_of(model), dtype=np.float64)
    near = [
        np.nextafter(start, toward)
        for start in (exact, exact.astype(np.float32))
        for toward in (-np.inf, start, np.inf)
    ]
    rows = np.concatenate([*near, [0, 1e-36, -1e-36, -np.float32(1e-35)]])[:, None]
    for background in (None, rows[:1], rows):
        ours = rl.explain(model, rows, background=background)
        assert_close(totals(ours), predictor(model)(rows), precision(model))


def test_lightgbm_rounds_an_array_of_integers_to_float32():
    rows = 2**25 + np.arange(200)[:, None]
    model = tree_model("lightgbm").fit(rows.astype(float), Y)
    assert not np.allclose(*map(model.booster_.predict, (rows, rows.astype(float))))
    assert_as_library(model, rows)


@pytest.mark.parametrize(
    ("library", "options"),
    [
        ("lightgbm", {"zero_as_missing": True}),
        ("lightgbm", {"use_missing": False}),
        ("lightgbm", {"min_child_samples": 150}),
        ("xgboost", {"missing": 0.0}),
        ("xgboost", {"missing": 0.1}),
        ("xgboost", {"gamma": 20, "tree_method": "exact"}),
        ("xgboost", {"objective": "reg:gamma"}),
    ],
)
@pytest.mark.parametrize("trained_with_nan", [False, True])
def test_zeros_and_gaps_mean_what_the_model_takes_them_for(library, options, trained_with_nan):
    rows = np.where(np.abs(X) < 0.3, 0, X.round(1))
    gappy = np.where(np.roll(X, 1, axis=0) > 1, np.nan, np.where(rows == 1, 0.1, rows))
    target = np.exp(Y / 4) + 5 * (rows[:, 0] == 0)
    model = tree_model(library, **options).fit(gappy if trained_with_nan else rows, target)
    assert_as_library(model, gappy)
    if "objective" not in options:
        assert_as_defined(model, gappy[:3], gappy[3:30])


def test_lightgbm_trained_on_under_another_rule_for_zeros_keeps_its_own_values():
    rows = np.where(X > 1, np.nan, X.round())
    first = tree_model("lightgbm").fit(rows, Y).booster_
    assert_as_library(
        tree_model("lightgbm", zero_as_missing=True).fit(rows, Y, init_model=first), rows
    )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_categories_are_recoded_to_those_of_training(library):
    model, rows = categorical_model(library), LABELLED.copy()
    rows.loc[::7, "kind"] = None
    recoded = rows.assign(kind=rows["kind"].cat.set_categories([*"zcba"]))
    text = pl.from_pandas(rows).cast({"kind": pl.String})
    for other in (rows, recoded, text, text.to_arrow(), text.cast({"kind": pl.Enum([*"bca"])})):
        assert_as_library(model, rows, given=other)


def test_an_unseen_category_is_missing_to_lightgbm_and_refused_by_xgboost():
    rows = LABELLED.assign(kind=pd.Categorical(np.where(np.arange(200) == 101, "new", KINDS)))
    assert_as_library(categorical_model("lightgbm"), rows)
    with pytest.raises(rl.RegimelensError, match="'new', which the model was not fitted on"):
        rl.explain(categorical_model("xgboost"), rows)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_odd_codes_in_an_array_go_where_the_model_sends_them(library):
    codes = np.random.default_rng(3).integers(40, size=200)
    rows, target = np.column_stack([X[:, 0], codes]), Y + 9 * (codes % 3 == 0)
    if library == "xgboost":
        model = tree_model(library, feature_types=["q", "c"], enable_categorical=True)
        model.fit(rows, target)
    else:
        model = tree_model(library, min_data_per_group=2, cat_smooth=1)
        model.fit(rows, target, categorical_feature=[1])
    rows[:9, 1] = [-1, -0.5, 0.5, 3.9, 40, 64, 1e6, np.nan, 39]
    for background in (None, rows[:1], rows):
        ours = rl.explain(model, rows, background=background)
        assert_close(totals(ours), predictor(model)(rows), precision(model))
    with pytest.raises(rl.RegimelensError, match="no record of its categories"):
        rl.explain(model, pl.DataFrame({"a": [0.0], "b": ["u"]}).cast({"b": pl.Categorical}))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_numbers_that_could_be_categories_or_codes_are_refused(library):
    months = np.random.default_rng(4).integers(1, 5, 200)
    rows = FRAME.assign(month=pd.Categorical(months))
    options = {"enable_categorical": True} if library == "xgboost" else {}
    model = tree_model(library, **options).fit(rows, Y + 5 * (months == 2))
    plain = pl.DataFrame(FRAME.assign(month=months).to_dict("list"))
    with pytest.raises(rl.RegimelensError, match=r"or their codes.*to text"):
        rl.explain(model, plain)
    assert_as_library(model, rows, given=plain.cast({"month": pl.String}))
    assert_as_library(model, rows, given=np.column_stack([X, months - 1]))


def test_an_ordered_category_is_a_number_to_lightgbm():
    rows = LABELLED.assign(grade=pd.Categorical(np.roll(KINDS, 1), [*"cab"], ordered=True))
    model = tree_model("lightgbm").fit(rows, Y + 3 * rows["grade"].cat.codes + (KINDS == "b"))
    assert_as_library(model, rows, given=pl.from_pandas(rows).cast({"grade": pl.String}))


def with_enum(rows):
    labels = pl.Enum(rows["kind"].cat.categories.tolist())
    return pl.from_pandas(rows).cast({"kind": pl.String}).cast({"kind": labels})


@pytest.mark.parametrize("fitted_on", [pd.DataFrame, with_enum])
def test_xgboost_categories_beyond_ascii_are_confirmed_by_the_rows_or_refused(fitted_on):
    names, target = ["Zürich", "b", "c"], Y + 9 * (KINDS == "b")
    rows = LABELLED.assign(kind=LABELLED["kind"].cat.rename_categories(names))
    model = tree_model("xgboost", enable_categorical=True).fit(fitted_on(rows), target)
    assert_as_library(model, fitted_on(rows))
    part = pl.from_pandas(rows).filter(KINDS == "b")
    with pytest.raises(rl.RegimelensError, match=r"beyond ASCII.*Polars Enum"):
        rl.explain(model, part)
    advised = rl.explain(model, part.cast({"kind": pl.String}).cast({"kind": pl.Enum(names)}))
    assert_close(totals(advised), model.predict(fitted_on(rows))[KINDS == "b"], 1e-5)


def test_histogram_boosting_takes_text_categories_and_unseen_ones():
    model, rows = categorical_model("histogram"), LABELLED[:6].astype({"kind": "str"})
    rows.loc[0, "kind"] = "new"
    enumerated = rl.explain(model.predict, rows, background=rows)
    for table in (rows, pl.from_pandas(rows), pl.from_pandas(rows).to_arrow()):
        assert_close(rl.explain(model, table, background=table).values, enumerated.values)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "forest"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_an_absent_cell_of_a_sparse_matrix_means_what_it_does_to_the_model(library, form):
    dense = np.where(np.abs(X) < 0.6, 0, X)
    rows = sparse.csr_matrix(dense)
    rows.data[::9] = 0  # A stored zero is not absent.
    model = tree_model(library).fit(rows, Y + 4 * (dense[:, 0] == 0))
    meant = np.where(dense == 0, np.nan if library == "xgboost" else 0, rows.toarray())
    assert_as_library(model, rows if library == "xgboost" else meant, given=form(rows))
    expected = by_intervention(predictor(model), meant[:4], meant[4:12])
    for asked in (model, predictor(model)):
        ours = rl.explain(asked, form(rows[:4]), background=form(rows[4:12]))
        assert_close(ours.values, expected, precision(model))
