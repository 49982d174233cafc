"""Which columns the macros take for SHAP values, when none are named."""

import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens.sql._database import macros
from tests.support import DEMO

ROWS = 600
_rng = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "r": ["a"] * (ROWS // 2) + ["b"] * (ROWS // 2),
        "x": _rng.normal(size=ROWS) * np.repeat([1, 3], ROWS // 2),
        "y": _rng.normal(size=ROWS),
    }
)
NOISE = pl.Series(_rng.normal(50, 20, ROWS))
row, total = pl.int_range(ROWS), pl.col("x") + pl.col("y")


@pytest.fixture
def importance(connection):
    rl.sql.install(connection)

    def importance(frame, more="", macro="per_regime_importance"):
        connection.register("rows", frame.to_arrow())
        return connection.sql(f"FROM {macro}('rows', 'r'{more})").fetchall()

    return importance


def means(frame, names=None):
    """The importances of all but the label, by default under their own names."""
    columns = frame.drop("r").columns
    return sorted(
        (label, name, pytest.approx(np.abs(own[column].to_numpy()).mean()))
        for (label,), own in frame.group_by("r")
        for column, name in zip(columns, names or columns, strict=True)
    )


def marked(spelling):
    return CLEAN.rename({name: spelling.format(name) for name in "xy"})


@pytest.mark.parametrize("spelling", ["shap_{}", "SHAP_{}", "{}_shap", "{}_Shap", "{}_EXPLANATION"])
def test_only_marked_columns_are_features(importance, spelling):
    others = {"age": NOISE, "count": row, "gaps": pl.lit(None, pl.Float64), "zip": pl.lit("1011")}
    rows = marked(spelling).with_columns(**others)
    assert importance(rows) == means(marked(spelling))
    assert importance(rows.with_columns(x=NOISE)) == means(CLEAN)
    assert importance(rows.with_columns(y=pl.lit("high"))) == means(CLEAN)
    base = pl.lit(500.0).alias(spelling.format("base_value"))
    assert importance(rows.with_columns(base, x=NOISE)) == means(CLEAN)


@pytest.mark.parametrize("name", ["shap_x", "x_shap", "x_explanation"])
def test_one_marked_name_is_no_mark_without_its_input(importance, name):
    rows = CLEAN.rename({"x": name})
    assert importance(rows) == means(rows)
    assert importance(rows.with_columns(x=NOISE)) == means(CLEAN.drop("y"))


def test_a_marked_base_value_alone_marks_nothing(importance):
    rows = CLEAN.with_columns(SHAP_BASE_VALUE=500.0, SHAP_REMAINING_TOTAL=NOISE, shap_sum=total)
    assert importance(rows) == means(CLEAN)


@pytest.mark.parametrize("name", ["bias", "intercept", "sum", "store_id"])
def test_an_input_may_have_a_name_that_is_otherwise_left_out(importance, name):
    rows = CLEAN.rename({"x": f"shap_{name}", "y": "shap_y"}).with_columns(NOISE.alias(name))
    assert importance(rows.with_columns(y=NOISE)) == means(CLEAN, [name, "y"])


def test_known_names_are_left_out(importance):
    predictions = [
        *("Prediction", "predictions", "predicted", "pred", "y_pred", "prediction_value"),
        *("predicted_value", "model_output", "predicted_probability"),
    ]
    rows = CLEAN.with_columns(
        *((500 + total).alias(name) for name in predictions),
        *(row.alias(name) for name in ("ID", "index", "row", "row_number", "loan_id")),
        intercept=500.0,
    )
    assert importance(rows) == means(CLEAN)


INTRUDERS = {
    "an integer": row,
    "an id as floats": row + 1000.0,
    "a flag that is set only in late rows": (row >= ROWS - 10).cast(pl.Float64),
    "a constant": pl.lit(0.37),
    "a negative constant": pl.lit(-500.0),
    "a constant of each regime": pl.when(r="a").then(0.2).otherwise(0.7),
    "a constant in single precision": 0.37 + (row % 3) * 3e-8,
    "a total": 500 + total,
    "a probability": 1 / (1 + (-total).exp()),
    "the other class's probability": 1 / (1 + total.exp()),
    "a rounded total": total.round(2),
}


@pytest.mark.parametrize("spelling", ["{}", "shap_{}"])
@pytest.mark.parametrize("kind", INTRUDERS)
def test_a_column_that_may_be_no_shap_value_is_refused(importance, kind, spelling):
    rows = CLEAN.with_columns(extra=INTRUDERS[kind])
    rows = rows.rename({name: spelling.format(name) for name in rows.columns[1:]})
    with pytest.raises(duckdb.Error, match=r"regimelens: \w*extra .* features := "):
        importance(rows)
    assert importance(rows, f", features := {rows.columns[1:]}") == means(rows)


@pytest.mark.parametrize("kind", ["a constant", "a total"])
def test_a_lone_marked_column_does_not_hide_the_features(importance, kind):
    with pytest.raises(duckdb.Error, match="regimelens: shap_extra "):
        importance(CLEAN.with_columns(shap_extra=INTRUDERS[kind]))


def test_two_sets_of_marked_columns_are_refused(importance):
    with pytest.raises(duckdb.Error, match="several sets"):
        importance(marked("shap_{}").with_columns(x=NOISE, x_shap=NOISE))


# The columns of a table, and its features; or None where it has two readings.
TABLES = {
    "shap_x y z": "shap_x y z",
    "shap_x x y": "x",
    "shap_x shap_y u v": "shap_x shap_y",
    "shap_x shap_y u v w": None,
    "shap_x shap_y X v w": "x y",
    "shap_x shap_y u_shap": "shap_x shap_y",
    "shap_x shap_y u_shap v_shap": None,
    "x_shap y_shap base_value_shap": "x_shap y_shap",
    "x_shap y_shap prediction_shap": "x_shap y_shap",
    "x_shap prediction_shap prediction": "x prediction",
    "shap_x shap_y shap_base_value": "shap_x shap_y",
    "shap_x shap_y shap_base_value u": "x y",
    "shap_x shap_bias shap_base_value x": "x bias",
    "phi_x phi_y phi_base_value x y": "x y",
    "phi_x phi_base_value shap_x shap_base_value x": None,
    "phi_x phi_base_value u_shap v_shap x": "x",
    "x y shap_base_value shap_sum": "x y",
}


@pytest.mark.parametrize("columns", TABLES)
def test_the_macros_choose_the_features_that_python_does(importance, columns):
    rng = np.random.default_rng(1)
    rows = CLEAN.select("r", *(pl.Series(x, rng.normal(size=ROWS)) for x in columns.split()))
    if TABLES[columns] is None:
        with pytest.raises(rl.RegimelensError, match=r"Either|several sets"):
            rl.summarize(rows, regime="r")
        with pytest.raises(duckdb.Error, match=r"either|several sets"):
            importance(rows)
        return
    in_python = rl.summarize(rows, regime="r").importance()
    assert set(in_python["feature"]) == set(TABLES[columns].split())
    expected = sorted(in_python.select("regime", "feature", "importance").rows())
    assert importance(rows) == [(*keys, pytest.approx(value)) for *keys, value in expected]


FEATURES = {
    "zeros": pl.lit(0.0),
    "integer zeros": pl.lit(0),
    "tiny": pl.lit(NOISE) * 1e-200,
    "sparse": pl.when(row % 97 == 0).then(NOISE).otherwise(0.0),
    "sparse and whole": (row >= ROWS - 9).cast(pl.Float64),
    "whole and signed": (pl.lit(NOISE) - 50).round(),
    "one size and two signs": pl.when(row % 300 < 280).then(0.5).otherwise(-0.5),
    "constant in one regime": pl.when(r="a").then(0.5).otherwise(NOISE),
    "dominant": pl.lit(NOISE) * 1e6,
}


@pytest.mark.parametrize("kind", FEATURES)
def test_unusual_features_are_taken(importance, kind):
    rows = CLEAN.with_columns(z=FEATURES[kind])
    assert importance(rows) == means(rows)


def test_tables_in_which_no_column_stands_out_are_taken(importance):
    for rows in (
        CLEAN.with_columns(y=2 * pl.col("x")),
        CLEAN.with_columns(x=row % 7, y=row % 5),
        CLEAN.with_columns(x=1.5, y=2.5),
        pl.read_parquet(DEMO).drop("departure").rename({"season": "r"}).cast({"r": str}),
    ):
        assert importance(rows) == means(rows)


def test_the_regime_may_be_an_input(importance):
    rows = marked("shap_{}").with_columns(shap_r=INTRUDERS["a constant of each regime"])
    assert importance(rows) == means(rows, ["x", "y", "r"])


@pytest.mark.parametrize("seed", range(12))
def test_other_columns_give_the_clean_result_or_are_named(importance, seed):
    rng = np.random.default_rng(seed)
    known = {"loan_id": row, "intercept": pl.lit(3.0), "prediction": total + 3}
    others = known | {f"extra{n}": column for n, column in enumerate(INTRUDERS.values())}
    names = [*map(str, rng.choice([*others], rng.integers(1, 4), replace=False))]
    rows = CLEAN.with_columns(**{name: others[name] for name in names})
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    if unknown := [name for name in names if name not in known]:
        with pytest.raises(duckdb.Error, match=rf"({'|'.join(unknown)}) (is|holds|follows) "):
            importance(rows)
    else:
        assert importance(rows) == means(CLEAN)
    inputs = rows.with_columns(shap_x="x", shap_y="y", x=NOISE, y=-NOISE)
    assert importance(inputs) == means(CLEAN)


@pytest.mark.parametrize("prefix", ["shap_", "phi"])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize("later", [pl.col("r") == "b", row == 7], ids=["between", "within"])
def test_values_that_were_made_in_different_ways_are_refused(importance, prefix, dtype, later):
    def made(about):
        return marked(prefix + "{}").with_columns(about.cast(dtype).alias(f"{prefix}about"))

    assert importance(made(pl.lit("log-odds"))) == means(marked(prefix + "{}"))
    rows = made(pl.when(later).then(pl.lit("probability")).otherwise(pl.lit("log-odds")))
    for macro, more in {
        "per_regime_importance": f", features := ['{prefix}x']",
        "per_regime_rankings": "",
        "regime_stability": "",
        "regime_changes": ", 'a'",
    }.items():
        with pytest.raises(duckdb.Error, match=rf"{prefix}about says .*log-odds, and probability"):
            importance(rows, more, macro)


def test_other_text_about_something_may_vary(importance):
    assert importance(CLEAN.with_columns(about="r", note_about="r")) == means(CLEAN)


def test_a_pipe_gives_the_whole_result_or_is_refused():
    rows = CLEAN.sample(200_000, with_replacement=True, seed=0).with_columns(extra=total)
    columns = "{r: 'TEXT', x: 'DOUBLE', y: 'DOUBLE', extra: 'DOUBLE'}"
    view = f"FROM read_csv('/dev/stdin', columns = {columns}, header = true, auto_detect = false)"

    def shell(more):
        script = f"CREATE VIEW piped AS {view}; FROM per_regime_importance('piped', 'r'{more})"
        command = [Path(sys.executable).with_name("duckdb"), "-csv", "-c", macros(persistent=False)]
        return subprocess.run(
            [*command, "-c", script], input=rows.write_csv(), capture_output=True, text=True
        )

    assert "can be read only once" in shell("").stderr
    found = pl.read_csv(shell(", features := ['x', 'y']").stdout.encode())
    assert found.rows() == means(rows.drop("extra"))


@pytest.mark.parametrize("template", ["importance", "stability", "summary"])
def test_a_template_refuses_an_unnamed_integer_beside_floats(template):
    options = {"dialect": "duckdb", "table": "rows", "regime": "r"}
    options["types"] = {"r": "text", "x": "float", "account": "integer"}
    with pytest.raises(rl.RegimelensError, match="'account' would be ranked"):
        rl.sql.render(template, **options)
    assert '"account"' in rl.sql.render(template, features=["x", "account"], **options)
