import pickle
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import regimelens as rl
from regimelens._scan import TableExplainer
from tests.support import assert_same, series

ROWS = (
    series(600).with_columns(term=12 * (1 + pl.int_range(600) % 3), new=pl.col("d") > 0).drop("d")
)
X = ROWS.drop("t", "r").to_pandas()
MODEL = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1).fit(X, X.a + X.c * X.term / 12 + X.new)
THEIRS = MODEL.predict(X, pred_contrib=True)


@pytest.fixture
def run(run):
    MODEL.booster_.save_model("model.txt")
    ROWS.write_csv("rows.csv")
    return run


def table(result):
    return pl.read_csv(result.stdout.encode())


@pytest.mark.parametrize("regime", ["r", "term"])
def test_a_command_starts_from_a_model_file(run, regime):
    found = run(f"importance rows.csv --model model.txt --regime {regime} --format csv")
    expected = rl.summarize(THEIRS[:, :-1], features=X.columns, regime=ROWS[regime], time=ROWS["t"])
    assert_same(table(found)[expected.importance().columns], expected.importance())
    assert "Inputs (5): 'a', 'b', 'c', 'term', 'new'" in found.stderr


@pytest.mark.parametrize("source", ["rows.csv", "rows.duckdb"])
def test_explain_writes_what_the_other_commands_read(run, source):
    with duckdb.connect("rows.duckdb") as con:
        con.from_arrow(ROWS.to_arrow()).create("loans")
    run(f"explain {source} --model model.txt -o shap.parquet")
    np.testing.assert_allclose(pl.read_parquet("shap.parquet")[:, -7:-1], THEIRS, atol=1e-12)
    lines = ("shap.parquet", f"{source} --model model.txt")
    assert_same(*(table(run(f"findings {line} --regime r --format csv")) for line in lines))


def test_background_groups_and_sample_reach_the_library(run):
    ROWS[:20].write_parquet("typical.parquet")
    flags = "--background typical.parquet --group ab=a,b --sample 50 --format csv"
    options = {"background": ROWS[:20], "groups": {"ab": ["a", "b"]}, "sample": 50}
    expected = rl.summarize(ROWS, regime="r", time="t", model=MODEL, **options).changes()
    assert_same(table(run(f"changes rows.csv --model model.txt --regime r {flags}")), expected)


@pytest.mark.parametrize("missing", [-999, 0])
def test_xgboosts_mark_of_a_missing_cell_is_stated_by_a_flag(run, missing):
    rows = X.assign(a=X.a.where(X.a < 0.5, missing))
    model = xgboost.XGBRegressor(n_estimators=5, missing=missing).fit(rows, X.a)
    model.save_model("model.json")
    rows.to_parquet("marked.parquet")
    run(f"explain marked.parquet --model model.json --missing-value {missing} -o shap.parquet")
    found = pl.read_parquet("shap.parquet")[:, -7:-1].sum_horizontal()
    np.testing.assert_allclose(found, model.predict(rows), atol=1e-5)


def test_the_importances_of_a_models_classes_are_added(run):
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X, X.a.round().clip(-1, 1))
    model.booster_.save_model("classes.txt")
    own = model.predict(X, pred_contrib=True).reshape(len(X), 3, -1)[:, :, :-1]
    found = table(
        run("importance rows.csv --model classes.txt --regime r --class sum --format csv")
    )
    options = {"features": X.columns, "regime": ROWS["r"], "time": ROWS["t"], "output": "sum"}
    expected = rl.summarize(own.transpose(0, 2, 1), **options).importance()
    assert found["signed_mean"].is_null().all()
    np.testing.assert_allclose(found["importance"], expected["importance"], atol=1e-12)
    run("report rows.csv --model classes.txt --regime r --class sum -o report.html")
    line = "explain rows.csv --model classes.txt --class sum -o shap.parquet"
    assert "no output 'sum'" in run(line, code=2).stderr


def test_a_pickle_is_loaded_only_if_trusted(run):
    model = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X, X.term)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    line = "summarize rows.csv --model model.pkl --regime r --class 36 -o summary.parquet"
    assert "--trust-pickle" in run(line, code=2).stderr
    run(line, "--trust-pickle")
    assert rl.Summary.from_frame(pl.read_parquet("summary.parquet")).about["output"] == 36


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain rows.csv -o out.parquet", "with --model"),
        ("explain rows.csv --model model.txt -o out.csv", "as Parquet"),
        ("explain rows.csv --model model.txt -o model.txt", "is an input"),
        ("explain damaged.csv --model model.txt -o out.parquet", "first '1.2.3' in row 2"),
        ("findings rows.csv --regime r --missing-value 0", "needs --model"),
        ("findings rows.csv --regime r --sample 5", "need --model"),
        ("findings rows.csv --regime r --model model.txt --sample some", "--sample is a number"),
        ("findings rows.csv --regime r --model model.txt --exclude b", "lacks 'b'"),
        ("findings rows.csv --regime r --model rows.csv", "not a model file"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(run, line, message):
    ROWS.cast({"b": str}).with_columns(pl.col("b").shift(fill_value="1.2.3")).write_csv(
        "damaged.csv"
    )
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(line, code=2).stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_numbers_that_are_categories_can_be_named(run):
    typed = X.astype({"term": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(typed, X.term == 24)
    model.booster_.save_model("model.txt")
    line = "explain rows.csv --model model.txt -o shap.parquet"
    assert run(line, code=2).stderr.endswith("pass --categorical term.\n")
    run(line, "--categorical", "term")
    theirs = model.predict(typed, pred_contrib=True)
    np.testing.assert_allclose(pl.read_parquet("shap.parquet")[:, -7:-1], theirs, atol=1e-12)


def test_a_header_in_capitals_names_the_models_inputs(run):
    ROWS.rename(str.upper).write_csv("loud.csv")
    line = "importance --model model.txt --regime term --format csv"
    assert_same(table(run(line, "loud.csv")), table(run(line, "rows.csv")))
    assert "no column 'z'" in run(line, "rows.csv", "--exclude", "z", code=2).stderr


@pytest.mark.parametrize(
    ("levels", "typed", "flags"),
    [
        (["01", "02", "NA"], "02", "--categorical k"),
        (["1", "2", "3b"], "2", "--categorical k"),
        (["true", "false", "true"], "false", "--categorical k"),
        (["Bern", "Zürich", "Chur"], "Zürich", ""),
        (["Bern", "Zu\u0308rich", "Chur"], "Zu\u0308rich", "--keep-case"),
    ],
)
def test_categories_reach_the_model_as_it_knows_them(run, levels, typed, flags):
    rows = ROWS.select("a", k=pl.Series(levels * 200))
    known = rows.to_pandas().astype({"k": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(known, known.k.cat.codes)
    model.booster_.save_model("model.txt")
    rows.with_columns(pl.col("k").replace(levels[1], typed)).write_csv("rows.csv")
    run(f"explain rows.csv --model model.txt -o shap.parquet {flags}")
    theirs = model.predict(known, pred_contrib=True)
    np.testing.assert_allclose(pl.read_parquet("shap.parquet")[:, -4:-1], theirs, atol=1e-12)


def test_accents_apart_from_their_letters_are_not_joined_for_a_model_on_a_guess(run):
    rows = ROWS.select("a", k=pl.Series(["Bern"] * 599 + ["Zu\u0308rich"]))
    known = rows.to_pandas().astype({"k": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(known, known.a)
    model.booster_.save_model("model.txt")
    rows.write_csv("rows.csv")
    assert "--keep-case" in run("explain rows.csv --model model.txt -o s.parquet", code=2).stderr


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pl.lit(None).alias("a"), "'a' of 'rows.csv' is empty"),
        (pl.col("term").cast(str).str.zfill(3), "'012' looks like a code"),
        (pl.int_range(45_000, 45_600).alias("day"), "Time: 'day'"),
    ],
)
def test_an_input_that_may_be_misread_is_questioned(run, column, words):
    ROWS.drop("t").with_columns(column).write_csv("rows.csv")
    assert words in run("findings rows.csv --model model.txt --regime r").stderr


@pytest.mark.parametrize(("flags", "rows"), [("", 600), ("--sample 80 --group ab=a,b", 240)])
def test_a_report_explains_each_row_once_for_its_summary_and_its_why(run, monkeypatch, flags, rows):
    explained, summands = [], TableExplainer.summands

    def counting(self, advance):
        function = summands(self, advance)
        return lambda batch: explained.extend(batch["position"]) or function(batch)

    given = f"rows.csv --model model.txt --regime r --baseline calm {flags}"
    expected = table(run(f"why {given} --format csv"))
    monkeypatch.setattr(TableExplainer, "summands", counting)
    run(f"report {given} -o report.html --tables tables")
    assert len(explained) == len(set(explained)) == rows
    assert_same(pl.read_csv("tables/split.csv"), expected)


def test_named_models_are_versions_and_those_of_one_name_are_fits(run):
    fits = [clone(MODEL).fit(X, X.a + factor * X.c) for factor in (2, 3)]
    for number, fit in enumerate(fits):
        fit.booster_.save_model(f"{number}.txt")
    given = "rows.csv --model old=model.txt --model new=0.txt --model new=1.txt"
    expected = rl.summarize(ROWS, time="t", model={"old": MODEL, "new": fits}).changes()
    assert_same(table(run(f"changes {given} --format csv")), expected)
    run(f"summarize {given} -o versions.parquet")
    assert_same(table(run("changes versions.parquet --format csv")), expected)
    run(f"report {given} -o report.html")
    assert "takes one --model" in run(f"explain {given} -o shap.parquet", code=2).stderr
    assert "Name each" in run("changes rows.csv --model 0.txt --model 1.txt", code=2).stderr
