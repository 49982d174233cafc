"""Labels reach a model as it learnt them, or are refused: never lost in silence."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

import regimelens as rl
from tests.shapley.examples import KINDS, X, Y, tree_model
from tests.shapley.reference import assert_close, totals
from tests.support import read

ROWS = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.char.upper(KINDS))})
TARGET = Y + 9 * (KINDS == "b")
LOWER = ROWS.assign(kind=pd.Categorical(KINDS))
LIGHTGBM = tree_model("lightgbm").fit(ROWS, TARGET)
# Saved by XGBoost 3.0.5, from a frame of `x` and the kinds a, b and c, of which b adds 9.
OLD_XGBOOST = Path(__file__).with_name("xgboost_3_0.json")


def columns(step):
    return make_column_transformer((step, ["kind"]), remainder="passthrough")


def lenient_models():
    """Each would take an unknown label without a word."""
    one_hot = OneHotEncoder(handle_unknown="ignore")
    scaled = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    return {
        "lightgbm": tree_model("lightgbm"),
        "histogram": tree_model("histogram"),
        "search": GridSearchCV(tree_model("lightgbm"), {}, cv=2),
        "one-hot": make_pipeline(
            columns(make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot)), Ridge()
        ),
        "target": make_pipeline(columns(TargetEncoder()), tree_model("forest")),
        "passed on": make_pipeline(scaled.set_output(transform="pandas"), tree_model("lightgbm")),
    }


@pytest.mark.parametrize("name", lenient_models())
def test_a_column_in_another_spelling_is_refused(name):
    model = lenient_models()[name].fit(ROWS, TARGET)
    for asked in (model, model.predict):
        assert_close(totals(rl.explain(asked, ROWS[:9])), model.predict(ROWS[:9]))
        with pytest.raises(rl.RegimelensError, match=r"'kind' of the rows holds 'a'.*on 'A'"):
            rl.explain(asked, LOWER[:9])
        with pytest.raises(rl.RegimelensError, match="'kind' of the background holds 'a'"):
            rl.explain(asked, ROWS[:9], background=LOWER[:9])


def test_an_array_of_labels_in_another_spelling_is_refused():
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [1]))
    model = make_pipeline(encoder, Ridge()).fit(ROWS.to_numpy(), TARGET)
    assert_close(totals(rl.explain(model, ROWS.to_numpy())), model.predict(ROWS.to_numpy()))
    with pytest.raises(rl.RegimelensError, match="Column 1 of the rows holds 'a'"):
        rl.explain(model, LOWER.to_numpy())


@pytest.mark.parametrize("name", ["histogram", "one-hot", "target"])
def test_numbers_spelt_out_are_refused_where_the_model_learnt_numbers(name):
    numbers = ROWS.assign(kind=ROWS["kind"].cat.rename_categories([1, 2, 3]))
    model = lenient_models()[name].fit(numbers, TARGET)
    plain = pl.DataFrame(numbers.to_dict("list"))
    assert_close(totals(rl.explain(model, plain)), model.predict(numbers))
    with pytest.raises(rl.RegimelensError, match=r"holds '1', '2', '3'.*fitted on 1, 2, 3"):
        rl.explain(model, plain.cast({"kind": pl.String}))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_text_that_spells_numbers_is_never_taken_for_codes(library):
    rows = ROWS.assign(kind=ROWS["kind"].cat.rename_categories(["1", "2", "3"]))
    options = {"enable_categorical": True} if library == "xgboost" else {}
    model = tree_model(library, **options).fit(rows, TARGET)
    numbers = rows.astype({"kind": int})
    for asked in (model, model.predict):
        with pytest.raises(rl.RegimelensError, match="or their codes"):
            rl.explain(asked, numbers)
    advised = rl.explain(model, numbers.astype({"kind": "category"}))
    assert_close(totals(advised), model.predict(rows), 1e-5)


def table(rows):
    return pl.DataFrame(rows.to_dict("list")).with_columns(r=pl.int_range(pl.len()) % 2)


ENTRY_POINTS = {
    "with_shap": rl.with_shap,
    "summarize": lambda rows, model: rl.summarize(rows, regime="r", model=model),
    "diagnose": lambda rows, model: rl.diagnose(rows, regime="r", baseline=0, model=model),
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_every_entry_point_refuses_labels_that_cannot_be_read(engine, name):
    after_gaps = table(LOWER).with_columns(kind=pl.when(pl.int_range(200) > 50).then("kind"))
    for rows in (table(LOWER), after_gaps):
        with pytest.raises(rl.RegimelensError, match="knows none of them"):
            ENTRY_POINTS[name](engine.frame(rows), LIGHTGBM)
    lacking = table(LOWER).filter(pl.col("kind") != "a").cast({"kind": pl.Enum(["b", "c"])})
    with pytest.raises(rl.RegimelensError, match="no record of its categories"):
        ENTRY_POINTS[name](engine.frame(lacking), xgboost.Booster(model_file=OLD_XGBOOST))


@pytest.mark.parametrize("first", ["new", None])
def test_whole_batches_of_new_or_missing_labels_are_explained(engine, first):
    rows = pl.DataFrame({"x": np.linspace(-1, 1, 5001), "kind": [first] * 5000 + ["B"]})
    found = read(rl.with_shap(engine.frame(rows), LIGHTGBM)).sort("x")
    theirs = LIGHTGBM.predict(rows.to_pandas().astype({"kind": "category"}), pred_contrib=True)
    assert_close(found["shap_kind"], theirs[:, 1])


def test_a_column_without_any_label_or_whose_type_lists_known_ones_is_explained():
    for kind in (pd.Categorical(["new"], ["A", "new"]), pd.Categorical([None], ["new"])):
        row = ROWS[:1].assign(kind=kind)
        assert_close(totals(rl.explain(LIGHTGBM, row)), LIGHTGBM.predict(row))


def test_a_booster_without_a_record_of_its_labels_takes_only_codes():
    codes = np.column_stack([X[:, 0], LOWER["kind"].cat.codes])
    on_codes = tree_model("lightgbm").fit(codes, TARGET, categorical_feature=[1]).booster_
    old = xgboost.XGBRegressor(enable_categorical=True)
    old.load_model(OLD_XGBOOST)
    batch = LOWER[KINDS != "a"]
    lacking = batch.assign(kind=batch["kind"].cat.remove_unused_categories())
    for model in (on_codes, old):
        for asked in (model, model.predict):
            with pytest.raises(rl.RegimelensError, match=r"no record.*Pass the codes"):
                rl.explain(asked, lacking)
        advised = rl.explain(model, batch.assign(kind=batch["kind"].cat.codes))
        assert_close(totals(advised), model.predict(codes[KINDS != "a"]), 1e-5)
        assert ((advised.values[:, 1] > 0) == (batch["kind"] == "b")).all()


def test_the_commands_refuse_such_labels_too(run):
    LIGHTGBM.booster_.save_model("model.txt")
    table(LOWER).write_csv("rows.csv")
    for line in ("explain rows.csv -o out.parquet", "findings rows.csv --regime r"):
        assert "knows none of them" in run(line, "--model", "model.txt", code=2).stderr
        assert "no record" in run(line, "--model", OLD_XGBOOST, code=2).stderr
    numbers = ROWS.assign(kind=ROWS["kind"].cat.rename_categories([1, 2, 3]))
    model = tree_model("histogram").fit(numbers, TARGET)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    table(numbers).write_csv("rows.csv")
    line = "explain rows.csv -o out.parquet --model model.pkl --trust-pickle"
    assert "out of --categorical" in run(line, "--categorical", "kind", code=2).stderr
    run(line)
    sums = pl.read_parquet("out.parquet").select("shap_x", "shap_kind", "shap_base_value")
    assert_close(sums.sum_horizontal(), model.predict(numbers))
