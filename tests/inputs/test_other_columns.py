"""Whatever stands beside the SHAP columns, the result is the clean one or a refusal."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import regimelens as rl
from regimelens._cli import main
from tests.inputs.others import assert_clean_or_refused, others, shap_table
from tests.support import by_regime, read

SEEDS = range(26)


def in_b(table):
    return dict(read(table).filter(regime="b").select("feature", "importance").rows())


@pytest.mark.parametrize("seed", SEEDS)
def test_on_every_engine(quick_engine, seed):
    assert_clean_or_refused(lambda rows: quick_engine.importance(rows)["b"], seed)
    assert_clean_or_refused(lambda rows: in_b(quick_engine.summarize(rows).importance()), seed)


@pytest.mark.parametrize("seed", [0, 3, 11])
def test_on_spark_too(engine, seed):
    assert_clean_or_refused(lambda rows: engine.importance(rows)["b"], seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_from_a_file(tmp_path, seed):
    def call(rows):
        rows.write_csv(file := tmp_path / "rows.csv")
        said = CliRunner().invoke(main, ["importance", str(file), "--regime=r", "--format=json"])
        if said.exit_code:
            raise ValueError(said.stderr.splitlines()[-1])
        return in_b(pl.DataFrame(json.loads(said.stdout)))

    assert_clean_or_refused(call, seed)


@pytest.mark.parametrize("mark", ["shap_{}", "{}_SHAP", "{}_explanation"])
def test_marked_values_alone_are_taken(engine, mark):
    table = shap_table(0)
    inputs = table.select(pl.exclude("r") * 100 + 7)
    marked = table.rename(lambda name: name if name == "r" else mark.format(name))
    dirty = marked.hstack(inputs).with_columns(
        **{k: pl.Series(x) for k, x in others(table, 0).items()}
    )
    assert engine.importance(dirty)["b"] == pytest.approx(engine.importance(table)["b"])
    found = read(engine.summarize(dirty).findings())
    assert found.select("kind", "feature").rows()[0] == ("feature", "x")


def test_marked_values_without_inputs_keep_their_names():
    table = shap_table(0).select("r", shap_x="x", shap_y="y", balance=pl.col("x") + 99)
    assert [*by_regime(rl.per_regime_importance(table, regime="r"))["a"]] == ["shap_x", "shap_y"]


def test_two_readings_of_the_marks_are_refused():
    table = shap_table(0).with_columns(shap_total=pl.col("x") + pl.col("y"), shap_max="x")
    with pytest.raises(rl.RegimelensError, match="Either 'shap_total', 'shap_max'"):
        rl.summarize(table, regime="r")
    with pytest.raises(rl.RegimelensError, match="selector gives 'x'"):
        rl.summarize(table, regime="r", features=pl.selectors.float())


def test_sparse_tiny_and_unused_features_are_taken(engine):
    assert engine.importance(shap_table(1))["a"].keys() == {"x", "y", "sparse", "tiny", "unused"}


def test_a_total_in_a_long_table_or_a_stream_is_refused(connection):
    table = shap_table(2).with_columns(margin=pl.sum_horizontal(pl.exclude("r")) + 3)
    lines = table.with_row_index().unpivot(index=["r", "index"], variable_name="feature")
    with pytest.raises(rl.RegimelensError, match="'margin' would be ranked"):
        rl.summarize(lines, regime="r", features=rl.layouts.long(row="index"))
    confirmed = rl.layouts.long(row="index", confirmed=["margin"])
    assert "margin" in in_b(rl.summarize(lines, regime="r", features=confirmed).importance())
    with pytest.raises(rl.RegimelensError, match="'margin' would be ranked"):
        rl.summarize(connection.from_arrow(table.to_arrow().to_reader()), regime="r")


def test_a_constant_of_each_regime_is_refused_without_intervals_too(quick_engine):
    table = shap_table(3).with_columns(offset=pl.when(r="a").then(5.5).otherwise(7.25))
    lines = table.unpivot(index="r", variable_name="feature")
    for rows, layout in ((table, None), (lines, rl.layouts.long())):
        with pytest.raises(rl.RegimelensError, match="'offset' would be ranked"):
            quick_engine.importance(rows, layout)
    found = quick_engine.importance(table, rl.layouts.columns(confirmed=["offset"]))
    assert found["b"]["offset"] == 7.25


def test_dropping_never_removes_a_whole_regime(engine):
    table = shap_table(4).with_columns(y=pl.when(r="a").then("y"))
    for call in (engine.summarize, engine.importance):
        with pytest.raises(rl.RegimelensError, match="Every row of 'b'"):
            call(table, missing="drop")
    assert np.isfinite(engine.importance(table, missing="zero")["b"]["y"])
