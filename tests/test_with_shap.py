"""From a model and its rows to SHAP columns and to a summary, in every engine."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import regimelens as rl
from tests.support import assert_same, read, series

INPUTS = list("abcd")
ROWS = series(600).with_columns(
    id=pl.int_range(600) % 30, a=pl.when(pl.int_range(600) % 50 > 0).then("a")
)
X = ROWS.select(INPUTS).to_pandas()
Y = X.a.fillna(9) * (X.b > 0) + 3 * X.c
MODEL = lightgbm.LGBMRegressor(n_estimators=20, verbose=-1).fit(X, Y)
# LightGBM's own values, with the base value last.
THEIRS = MODEL.predict(X, pred_contrib=True)
EXPLAINED = ROWS.with_columns(**dict(zip(INPUTS, THEIRS.T, strict=False)))
COLUMNS = [f"shap_{name}" for name in (*INPUTS, "base_value")]


def test_the_frame_gains_the_librarys_own_values(engine):
    frame = engine.frame(ROWS)
    result = rl.with_shap(frame, MODEL)
    assert type(result) is type(frame)
    found = read(result).sort("t")
    assert_frame_equal(found.drop(*COLUMNS, "shap_about"), ROWS, check_dtypes=False)
    np.testing.assert_allclose(found.select(COLUMNS), THEIRS, atol=1e-12)


@pytest.mark.parametrize("prefix", ["shap_", "φ "])
def test_summarize_takes_just_the_shap_columns_of_the_result(quick_engine, prefix):
    result = rl.with_shap(quick_engine.frame(ROWS), MODEL, prefix=prefix)
    found = rl.summarize(result, regime="r", time="t").importance()
    assert_same(found, rl.summarize(EXPLAINED.drop("id"), regime="r", time="t").importance())


@pytest.mark.parametrize("groups", [{"ab": ["a", "b"], "cd": ["c", "d"]}, {"all": INPUTS}])
def test_groups_are_found_although_no_input_has_their_name(groups):
    explained = rl.with_shap(ROWS.drop("id", "t"), MODEL, groups=groups)
    assert rl.per_regime_importance(explained, regime="r")["feature"].to_list() == list(groups)


def test_shap_columns_without_a_base_value_are_found():
    bare = rl.with_shap(ROWS.drop("id", "t").fill_null(0), MODEL)[:, :-2]
    marked = rl.per_regime_importance(bare, rl.layouts.columns(prefix="shap_"), regime="r")
    assert rl.per_regime_importance(bare, regime="r").equals(marked)


@pytest.mark.parametrize(
    ("columns", "exclude", "features"),
    [
        (["shap_a", "shap_b"], [], ["shap_a", "shap_b"]),
        (["a", "shap_a"], ["a"], ["shap_a"]),
        (["a", "shap_remaining_total"], ["shap_remaining_total"], ["a"]),
    ],
)
def test_other_extracts_keep_their_names(columns, exclude, features):
    frame = pl.DataFrame(dict.fromkeys([*columns, "shap_base_value"], (1.0, 2.0)))
    found = rl.per_regime_importance(frame, rl.layouts.columns(exclude=exclude), [0, 0])
    assert found["feature"].to_list() == features


@pytest.mark.parametrize("options", [{"time": "t"}, {"time": "t", "cluster": "id", "weight": "id"}])
def test_a_model_gives_the_summary_of_its_shap_values(engine, options):
    found = engine.summarize(ROWS, model=MODEL, **options)
    expected = rl.summarize(EXPLAINED, regime="r", features=INPUTS, **options)
    assert_same(found.importance(), expected.importance())
    assert_same(found.findings(), expected.findings())
    about = {"method": "tree_path_dependent", "scale": "prediction"}
    assert found.about == about | {
        "model": f"lightgbm.LGBMRegressor, base value {THEIRS[0, -1]:.6g}"
    }


class Counting:
    """f = a + 2b, which notes how often it is asked about each row of a table of positive a."""

    def __init__(self):
        self.seen = []

    def __call__(self, rows):
        rows = np.asarray(rows.to_numpy() if hasattr(rows, "to_numpy") else rows.to_pandas())
        self.seen += rows[(rows[:, 0] > 0) & (rows[:, 1] > 0), 0].tolist()
        return rows[:, 0] + 2 * rows[:, 1]


def numbered(count):
    step = pl.int_range(count)
    return pl.select(r=step * 3 // count, t=step, id=step % 7, a=step + 1.0, b=1.0 + step % 5)


ORIGIN = np.zeros((1, 2))


@pytest.mark.parametrize("options", [{}, {"time": "t"}, {"time": "t", "cluster": "id"}])
def test_the_model_sees_each_row_once(quick_engine, options):
    model = Counting()
    given = {"model": model, "background": ORIGIN, "features": ["a", "b"], "missing": "drop"}
    quick_engine.summarize(numbered(5000), **given, **options)
    assert sorted(model.seen) == list(range(1, 5001))


@pytest.mark.parametrize("name", ["lazy", "duckdb"])
def test_nothing_is_explained_until_a_lazy_result_is_run(name, connection):
    model, rows = Counting(), numbered(5000)
    frame = rows.lazy() if name == "lazy" else connection.from_arrow(rows.to_arrow())
    result = rl.with_shap(frame, model, background=ORIGIN, features=["a", "b"])
    assert model.seen == []
    assert read(result)["shap_b"].to_list() == (2 * rows["b"]).to_list()


def test_one_background_serves_every_batch(engine):
    rows = numbered(9000).select("a", "b")
    model = LinearRegression().fit(rows, 3 * rows["a"])
    found = read(rl.with_shap(engine.frame(rows), model)).sort("a")
    np.testing.assert_allclose(found["shap_a"], 3 * (rows["a"] - 4500.5), atol=1e-6)


def test_a_drawn_or_lazy_background_is_the_same_in_every_engine(quick_engine):
    rows = numbered(3000).select("a", "b")

    def product(rows):
        return np.asarray(rows["a"]) * np.asarray(rows["b"])

    for background in (None, rows[:7]):
        expected = rl.with_shap(rows, product, background=background)
        given = None if background is None else quick_engine.frame(background)
        found = rl.with_shap(quick_engine.frame(rows), product, background=given)
        assert_frame_equal(read(found), expected)
    assert expected["shap_base_value"][0] == product(rows[:7]).mean()


def test_other_columns_pass_through_a_relation_unchanged(connection):
    rows = pl.DataFrame(
        {
            **{name: [1.0, None, float("nan")] for name in INPUTS},
            "big": [2**62 + 1, None, -1],
            "money": [Decimal("12345678901234567890.12"), None, Decimal("0.10")],
            "text": ["it's", None, ""],
            "when": [datetime(2024, 11, 3, 8, 30, 0, 1, tzinfo=UTC), None, None],
            "day": [date(1, 1, 1), None, None],
            "list": [["a,b", None, "'"], None, []],
            "flag": [True, None, False],
            "^x.*$": [b"\xff\x00", None, b""],
        }
    )
    relation = connection.from_arrow(rows.to_arrow())
    result = rl.with_shap(relation, MODEL)
    assert result.types[: len(rows.columns)] == relation.types
    own = result.project(", ".join(f"#{place + 1}" for place in range(len(rows.columns))))
    assert len(own.except_(relation)) == 0
    assert len(own) == 3


def test_categories_and_a_pandas_index_survive(quick_engine):
    rows = ROWS.select("r", "b").to_pandas().astype({"r": "category"})
    target = (rows.r == "crisis") * 5 + rows.b
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(rows, target)
    # In this order the labels appear otherwise than in training.
    found = read(rl.with_shap(quick_engine.frame(ROWS.select("r", "b").reverse()), model))
    theirs = model.predict(rows, pred_contrib=True)[::-1]
    np.testing.assert_allclose(found.select("shap_r", "shap_b"), theirs[:, :2], atol=1e-12)
    shuffled = rows.sample(frac=1, random_state=0)
    assert rl.with_shap(shuffled, model).shap_r.sort_index().tolist() == pytest.approx(
        theirs[::-1, 0]
    )


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_arrays_take_a_model_too(kind):
    inputs = X.fillna(0).to_numpy()
    model = DecisionTreeRegressor(max_depth=3, random_state=0).fit(inputs, Y)
    found = rl.summarize(kind(inputs), regime=ROWS["r"], model=model).importance()
    assert_same(found, rl.summarize(rl.explain(model, inputs), regime=ROWS["r"]).importance())
    with pytest.raises(rl.RegimelensError, match="5 entries, but there are 600"):
        rl.summarize(kind(inputs), regime=ROWS["r"][:5], model=model)


def test_a_class_is_chosen_by_its_label():
    model = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, ROWS["r"])
    summary = rl.summarize(ROWS, regime="r", time="t", model=model, output="crisis")
    assert (summary.about["output"], summary.about["scale"]) == ("crisis", "probability")
    in_crisis = summary.importance().filter(regime="crisis")["signed_mean"].sum()
    assert in_crisis == pytest.approx(model.predict_proba(X[500:])[:, 2].mean() - 1 / 6)


def uneven(seed=0):
    """A large regime and a small one, whose SHAP values are their inputs."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(20_300, 2)) * np.repeat([[1, 1], [9, 1]], [20_000, 300], axis=0)
    return pl.DataFrame(values, ["a", "b"]).with_columns(
        r=pl.Series(np.repeat([0, 1], [20_000, 300])), t=pl.int_range(20_300)
    )


ADDING = {
    "model": LinearRegression().fit(pd.DataFrame(np.eye(3, 2), columns=["a", "b"]), [1, 1, 0])
}
ADDING["background"] = pl.DataFrame({"a": [0.0], "b": [0.0]})


def test_a_sample_is_at_most_so_large_and_spread_over_time(quick_engine):
    model = Counting()
    options = {"model": model, "background": ORIGIN, "features": ["a", "b"], "time": "t"}
    quick_engine.summarize(numbered(30_000), sample=400, **options)
    drawn = np.array(model.seen) - 1
    assert np.bincount((drawn // 10_000).astype(int)).tolist() == [400] * 3
    assert np.bincount((drawn // 2500).astype(int)).min() > 60


def test_a_sample_still_describes_all_rows(engine):
    rows = uneven()
    whole = rl.summarize(rows, regime="r", time="t")
    summary = engine.summarize(rows, time="t", sample=500, **ADDING)
    for each in (summary, rl.Summary.from_frame(summary.to_frame())):
        sizes, pooled = read(each.sample_sizes()), read(each.global_importance())["importance"]
        assert sizes["n_observations"].to_list() == [20_000, 300]
        assert 300 < sizes["n_effective"][0] < 800
        # Pooling the sample as it is would give 3.2.
        assert pooled[0] == pytest.approx(whole.global_importance()["importance"][0], rel=0.1)
        assert "on a sample" in repr(each)
    assert_same(read(summary.importance()).filter(regime=1), whole.importance().filter(regime=1))
    assert_same(
        engine.summarize(rows, time="t", sample=500, **ADDING).importance(), summary.importance()
    )


@pytest.mark.parametrize("options", [{"time": "t"}, {"time": False}, {"time": "t", "weight": "w"}])
def test_intervals_include_the_sampling(options):
    count, regimes = 2000, 100
    values = np.random.default_rng(0).normal(size=(count * regimes, 2))
    step = pl.int_range(len(values))
    rows = pl.DataFrame(values, ["a", "b"]).with_columns(r=step // count, t=step, w=1 + step % 4)
    table = rl.summarize(rows, regime="r", sample=150, **ADDING, **options).importance()
    truth = np.sqrt(2 / np.pi)
    assert (
        0.9
        <= ((table["importance_low"] < truth) & (table["importance_high"] > truth)).mean()
        < 0.99
    )


def test_a_sample_copes_with_rows_that_are_dropped(quick_engine):
    rows = uneven().with_columns(w=pl.when(pl.col("t") % 2 == 0).then(1.0))
    with pytest.warns(rl.RegimelensWarning, match="10,150 rows with a missing weight"):
        summary = quick_engine.summarize(rows, weight="w", missing="drop", sample=200, **ADDING)
    found = read(summary.importance()).sort("regime")["importance"].to_list()
    assert found == pytest.approx(np.sqrt(2 / np.pi) * np.array([1, 1, 9, 1]), rel=0.25)


def test_rows_needed_does_not_grow_with_the_rows_left_unexplained():
    needed = rl.summarize(uneven(), regime="r", sample=500, **ADDING).rows_needed()["rows_needed"]
    assert needed[0] == pytest.approx(1.96**2 * (np.pi / 2 - 1) / 0.1**2, rel=0.5)


def test_summaries_that_each_drew_their_background_do_not_merge():
    parts = uneven().partition_by("r")
    first, second = (rl.summarize(part, regime="r", model=ADDING["model"]) for part in parts)
    with pytest.raises(rl.RegimelensError, match="same background="):
        rl.Summary.from_frame(first.to_frame()).merge(second)
    with pytest.raises(rl.RegimelensError, match="same background="):
        rl.summarize(parts[0], regime="r", time=False, **ADDING).merge(second)


def test_an_automatic_sample_keeps_every_share_within_half_a_point():
    values = np.random.default_rng(0).normal(size=(600_000, 2))
    rows = pl.DataFrame(values, ["a", "b"]).with_columns(r=pl.int_range(600_000) % 3)
    summary = rl.summarize(rows.lazy(), regime="r", sample="auto", **ADDING)
    error = summary.importance()["share"] - rl.summarize(rows, regime="r").importance()["share"]
    assert error.abs().max() < 0.005
    assert summary.sample_sizes()["n_effective"].max() < 60_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: rl.with_shap(f(ROWS.drop("c")), MODEL), "lacks 'c'"),
        (
            lambda f: rl.with_shap(f(ROWS.with_columns(SHAP_A=1)), MODEL),
            "two columns named 'shap_a'",
        ),
        (lambda f: rl.with_shap(X.to_numpy(), MODEL), "use explain"),
        (lambda f: rl.summarize(f(ROWS), regime="r", time="t", sample=5), "needs a model"),
        (
            lambda f: rl.summarize(f(ROWS), regime="r", model=MODEL, sample=0.1),
            "above 1, or 'auto'",
        ),
        (lambda f: rl.summarize(f(ROWS), regime="a", time="t", model=MODEL), "missing label"),
        (lambda f: rl.summarize(f(ROWS), regime="r", time="t", **ADDING), "^For a linear model"),
    ],
)
def test_bad_input_is_refused(quick_engine, call, message):
    with pytest.raises(rl.RegimelensError, match=message):
        call(quick_engine.frame)


def test_a_file_of_float32_on_the_default_connection(tmp_path):
    ROWS.cast({pl.Float64: pl.Float32}).write_parquet(path := tmp_path / "rows.parquet")
    options = {"regime": "r", "time": "t", "model": MODEL, "sample": "auto"}
    found = rl.summarize(duckdb.read_parquet(str(path)), **options).importance()
    assert_same(found, rl.summarize(pl.read_parquet(path), **options).importance())


def test_the_other_columns_of_a_lazy_result_are_read_without_the_model():
    seen = []

    def model(inputs):
        seen.append(len(inputs))
        return np.asarray(inputs).sum(axis=1)

    rows = pl.LazyFrame({"x": [1.0, 2.0]})
    explained = rl.with_shap(rows, model)
    seen.clear()
    assert explained.select("x").collect()["x"].to_list() == [1, 2]
    assert not seen
