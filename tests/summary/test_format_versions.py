"""What users stored opens whole. The fixtures are never remade."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import assert_same, read, series

HERE = Path(__file__).parent
ROWS = pl.read_parquet(HERE / "version_1/rows.parquet")
BASES = {
    "timestamps": {"time": "t"},
    "numbers": {"time": "step", "weight": "w"},
    "integer_clusters": {"cluster": "id"},
    "text_clusters": {"cluster": "name"},
    "rows": {"time": False},
}


def summarize(rows, **options):
    return rl.summarize(rows, regime="r", features=["x", "y"], **options)


@pytest.mark.parametrize("writer", ["to_frame", "sql"])
@pytest.mark.parametrize("basis", BASES)
def test_version_1_gives_what_its_own_release_gave(basis, writer):
    opened = rl.Summary.from_frame(pl.read_parquet(HERE / f"version_1/{basis}_{writer}.parquet"))
    then = pl.read_csv(HERE / "version_1/importance.csv").filter(table=f"{basis}_{writer}")
    assert_same(opened.importance(), then.drop("table"), rel=1e-12)
    assert_same(opened.importance(), summarize(ROWS, **BASES[basis]).importance())
    assert opened.about == {}


@pytest.mark.parametrize("basis", BASES)
def test_version_1_merges_with_the_current_one(basis):
    old = pl.read_parquet(HERE / f"version_1/{basis}_to_frame.parquet")
    more = ROWS.with_columns(pl.col("t").dt.offset_by("1y"), x=pl.col("x") * 2, r=pl.lit("new"))
    new = summarize(more, about={"scale": "log-odds"}, **BASES[basis])
    expected = summarize(pl.concat([ROWS, more]), **BASES[basis]).importance()
    columns = ["regime", "feature", "importance", "std"] if basis == "rows" else expected.columns
    in_one_table = rl.Summary.from_frame(pl.concat([old, new.to_frame()], how="diagonal"))
    for both in (rl.Summary.from_frame(old).merge(new), in_one_table):
        assert_same(both.importance()[columns], expected[columns])
        assert both.about == {"scale": "log-odds"}


@pytest.mark.parametrize("output", [1, "1", True, "é"])
def test_what_is_known_of_the_values_survives_storage(engine, output):
    about = {"method": "exact", "scale": "probability", "output": output, "model": "v2"}
    stored = read(engine.summarize(series(30), time="t", about=about).to_frame())
    opened = rl.Summary.from_frame(engine.frame(stored)).about
    assert opened == about
    assert type(opened["output"]) is type(output)
    with pytest.raises(TypeError):
        opened["scale"] = "log"


def test_an_explanation_and_a_chosen_class_say_what_they_are():
    rows = np.random.default_rng(0).normal(size=(8, 2))
    explanation = rl.explain(lambda x: x[:, 0] * x[:, 1], rows)
    about = rl.summarize(explanation, regime=[0] * 8).about
    assert (about["method"], about["scale"]) == ("exact", "prediction")
    classes = rl.summarize(np.ones((4, 2, 5)), features=["a", "b"], regime=[0] * 4, output=3)
    assert classes.about == {"output": 3}


def test_different_scales_or_outputs_do_not_merge_nor_models_under_one_label():
    def part(rows, **about):
        return summarize(rows, time="t", about=about)

    first = part(ROWS[:400], scale="log-odds", output=1, model="a")
    for about in ({"scale": "probability"}, {"output": 0}):
        with pytest.raises(rl.RegimelensError, match=f"different {next(iter(about))}s"):
            first.merge(part(ROWS[400:], **about))
    with pytest.raises(rl.RegimelensError, match="different models"):
        first.merge(part(ROWS[400:], model="b"))
    both = first.merge(part(ROWS[400:].with_columns(r=pl.lit("later")), model="b"))
    assert both.about == {"scale": "log-odds", "output": 1, "model": "a; b"}
    with pytest.raises(rl.RegimelensError, match="about maps some of"):
        part(ROWS, unit="minutes")


def test_a_block_names_its_slice_or_bucket():
    """Every row of the table can be placed in its block from the stored columns alone."""
    rows = ROWS.filter(r="old").with_columns(t=pl.int_range(600) * 3)
    stored = summarize(rows, time="t").to_frame().filter(feature="x")
    assert set(stored["block_width"]) == {4}
    expected = rows.group_by(id=pl.col("t") // 4).agg(pl.col("x").abs().sum()).sort("id")
    assert (stored["block"] // 4).to_list() == expected["id"].to_list()
    np.testing.assert_allclose(stored["sum_abs"], expected["x"])
    widths = summarize(ROWS, cluster="id").to_frame().select("regime", "block_width").unique()
    assert dict(widths.rows()) == {"old": 256, "new": 0}


def test_version_2_with_two_margins_gives_what_its_own_release_gave():
    table = pl.read_parquet(HERE / "version_2/two_margins.parquet")
    assert set(table.select("format_version", "margin").rows()) == {(2, 1), (2, 2)}
    opened = rl.Summary.from_frame(table)
    assert_same(opened.importance(), pl.read_csv(HERE / "version_2/importance.csv"), rel=1e-12)
    direct = summarize(ROWS, time="t", cluster="id", weight="w")
    assert_same(opened.importance(), direct.importance())
    assert opened.about == {"scale": "log-odds", "output": 1, "model": "v2"}


def test_version_2_merges_with_the_current_one():
    old = pl.read_parquet(HERE / "version_2/two_margins.parquet")
    more = ROWS.with_columns(pl.col("t").dt.offset_by("1y"), x=pl.col("x") * 2, r=pl.lit("later"))
    roles = {"time": "t", "cluster": "id", "weight": "w"}
    new, expected = summarize(more, **roles), summarize(pl.concat([ROWS, more]), **roles)
    in_one_table = rl.Summary.from_frame(pl.concat([old, new.to_frame()], how="diagonal"))
    for both in (rl.Summary.from_frame(old).merge(new), in_one_table):
        assert_same(both.importance(), expected.importance())


def test_version_3_with_two_keys_gives_what_its_own_release_gave():
    table = pl.read_parquet(HERE / "version_3/two_keys.parquet")
    assert set(table["format_version"]) == {3}
    opened = rl.Summary.from_frame(table)
    assert_same(opened.importance(), pl.read_csv(HERE / "version_3/importance.csv"), rel=1e-12)
    # One area has the separator in its name, so only the stored keys can tell the parts.
    assert set(opened.stability(consecutive=True).select("regime_a", "regime_b").rows()) == {
        ("EU / north / 2024-Q1", "EU / north / 2024-Q2"),
        ("US / 2024-Q1", "US / 2024-Q2"),
    }
    years = opened.regroup(rl.periods("t", every="1y")).sample_sizes()
    assert years.select("regime", "n_observations").rows() == [
        ("EU / north / 2024", 450),
        ("US / 2024", 450),
    ]


def test_version_3_keeps_brackets_and_fits():
    """The first input had a coefficient of 2 in the old fit, and of 2.8 and 3.2 in the new."""
    opened = rl.Summary.from_frame(pl.read_parquet(HERE / "version_3/sampled_fits.parquet"))
    changes = read(opened.changes())
    assert_same(changes, pl.read_csv(HERE / "version_3/sampled_fits_changes.csv"))
    assert changes.filter(feature="a")["ratio"].item() == pytest.approx(1.5)
