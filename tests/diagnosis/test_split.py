import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from benchmarks.why import one_run
from tests.diagnosis.cases import CAUSES, diagnosed, lines, mixed, one_input
from tests.support import assert_same, causes, read

FRAME = mixed()


def test_every_engine_names_the_causes_and_gives_the_same_tables(engine):
    options = {"time": "t", "cluster": "id", "weight": "w"}
    found, expected = diagnosed(engine.frame(FRAME), **options), diagnosed(FRAME, **options)
    assert {name: line["cause"] for name, line in lines(found.split()).items()} == CAUSES
    assert_same(found.split(), expected.split())
    assert_frame_equal(read(found.dependence()), expected.dependence(), rel_tol=1e-8, abs_tol=1e-12)
    assert repr(found) == repr(expected)
    own = engine.frame(FRAME.head(1))
    assert type(found.split()) is (pl.DataFrame if engine.name == "lazy" else type(own))


def test_the_compiled_loop_agrees_with_a_group_by(connection):
    frame = mixed(170_000).with_columns(
        pl.when(pl.col("t") % 997 > 0).then("shap_grown"),
        pl.when(pl.col("t") % 7 > 0).then("level"),
    )
    connection.from_arrow(frame.to_arrow()).create("rows")
    with pytest.warns(rl.RegimelensWarning, match="Dropped"):
        ours, theirs = (
            diagnosed(rows, weight="w", missing="drop")
            for rows in (frame.lazy(), connection.table("rows"))
        )
    assert_same(ours.split(), theirs.split())
    assert_frame_equal(ours.dependence(), read(theirs.dependence()), rel_tol=1e-8, abs_tol=1e-12)


def test_two_levels_give_the_textbook_decomposition():
    before, after = np.repeat(["p", "q"], [80, 20]), np.repeat(["p", "q"], [40, 60])
    frame = one_input(before, after, lambda x: 1 + 2 * (x == "q"), lambda x: -2 - 4 * (x == "q"))
    line = lines(diagnosed(frame).split())["x"]
    assert line["change"] == pytest.approx(4.4 - 1.4)
    assert line["mix"] == pytest.approx(-0.4 * 1.5 + 0.4 * 4.5)
    assert line["effect"] == pytest.approx(0.6 * 1 + 0.4 * 3)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_straight_line_is_split_exactly_however_far_from_zero(offset):
    rng = np.random.default_rng(0)
    before, after = rng.uniform(1, 2, 3000), 1 + rng.beta(1.3, 1, 3000)
    frame = one_input(before, after, lambda x: x, lambda x: 3 * x)
    line = lines(diagnosed(frame.with_columns(pl.col("x") + offset)).split())["x"]
    assert line["mix"] == pytest.approx(2 * (after.mean() - before.mean()), rel=1e-5)
    assert line["effect"] == pytest.approx(after.mean() + before.mean(), rel=1e-5)


def test_the_parts_add_up_to_the_change_in_importance():
    table = diagnosed(FRAME).split()
    means = FRAME.group_by("r").agg(pl.col("^shap_.*$").abs().mean()).sort("r").drop("r").to_numpy()
    np.testing.assert_allclose(table["mix"] + table["effect"], means[1] - means[0], atol=1e-12)


def test_intervals_cover_the_truth_on_a_time_series():
    runs = [one_run(2000, 0.7, seed) for seed in range(25)]
    for measure in ("named", "mix covered", "effect covered"):
        assert np.mean([run[key] for run in runs for key in run if key[1] == measure]) > 0.9


@pytest.mark.parametrize("role", ["time", "cluster"])
def test_copies_of_a_row_add_no_certainty_once_their_dependence_is_named(role):
    def width(frame, **options):
        line = lines(diagnosed(frame, **options).split())["shifted"]
        return line["mix_high"] - line["mix_low"]

    copies = FRAME.select(pl.all().gather(np.arange(len(FRAME)).repeat(9)))
    assert width(copies, **{role: "t"}) == pytest.approx(width(FRAME), rel=0.35)
    assert width(copies) < width(FRAME) / 2


def test_two_models_on_the_same_rows_are_paired():
    x = np.random.default_rng(0).normal(size=1000)
    frame = one_input(x, x, lambda x: x, lambda x: 1.02 * x).with_columns(id=pl.row_index() % 1000)
    line = lines(diagnosed(frame, cluster="id").split())["x"]
    assert line["cause"] == "effect"
    assert line["mix_high"] - line["mix_low"] < 1e-6


def test_whole_weights_count_as_copies():
    bins = {name: [-1, 0, 1] for name in ("shifted", "grown", "negated", "lost")}
    copies = FRAME.select(pl.all().gather(np.arange(len(FRAME)).repeat(FRAME["w"])))
    weighted, plain = diagnosed(FRAME, weight="w", bins=bins), diagnosed(copies, bins=bins)
    np.testing.assert_allclose(weighted.split()["mix"], plain.split()["mix"], atol=1e-12)


def test_a_list_of_labels_is_pooled_into_one_baseline():
    halves = FRAME.with_columns(r=pl.when(pl.col("t") < 700).then(pl.lit("z")).otherwise("r"))
    bins = {name: [-1, 0, 1] for name in ("shifted", "grown", "negated", "lost")}
    pooled, whole = diagnosed(halves, baseline=["z", "a"], bins=bins), diagnosed(FRAME, bins=bins)
    assert_same(pooled.split(), whole.split().with_columns(regime_a=pl.lit("z + a")))
    assert repr(pooled).replace("z + a", "a") == repr(whole)


@pytest.mark.parametrize("after", [lambda x: x + 1.01, lambda x: 100 * x, lambda x: x * np.nan])
def test_regimes_that_share_no_range_are_not_identified(after):
    before, other = np.random.default_rng(0).uniform(1, 2, size=(2, 2000))
    why = diagnosed(one_input(before, after(other), lambda x: np.nan_to_num(np.sin(5 * x) + x)))
    with pytest.warns(rl.RegimelensWarning, match="not identified for 'x' in 'b'"):
        line = lines(why.split())["x"]
    assert (line["effect"], line["effect_low"], line["cause"]) == (0, None, "unclear")
    assert line["mix"] == line["change"]
    assert not causes(why, "x").identified


def test_a_move_among_rare_levels_is_not_called_an_effect():
    rng = np.random.default_rng(0)
    before, after = (rng.integers(low, 900, 3000).astype(str) for low in (0, 450))
    why = diagnosed(one_input(before, after, lambda x: x.astype(float)))
    with pytest.warns(rl.RegimelensWarning, match="not identified"):
        assert lines(why.split())["x"]["cause"] == "unclear"
    assert why.dependence().filter(level="(other levels)")["n_observations"].min() > 2500


def test_dependence_is_a_group_by_of_the_given_bins():
    table = diagnosed(FRAME, features=["lost"], bins={"lost": [1, -1]}).dependence()
    assert table.filter(regime="b").select("bin", "low", "high", "level").rows() == [
        (0, None, -1, None),
        (1, -1, 1, None),
        (2, 1, None, None),
        (3, None, None, "(missing)"),
    ]
    place = (pl.col("lost") >= -1).cast(int) + (pl.col("lost") >= 1)
    value = pl.col("shap_lost")
    expected = FRAME.group_by(regime="r", bin=place.fill_null(3)).agg(
        n_observations=pl.len(), signed_mean=value.mean(), importance=value.abs().mean()
    )
    found = table.drop_nulls("importance").select(expected.columns)
    assert_frame_equal(found, expected.sort("regime", "bin"), check_dtypes=False)


def test_a_value_that_most_rows_have_gets_its_own_bin():
    rain = np.random.default_rng(0).exponential(size=(2, 2000)) * (np.arange(2000) % 5 == 0)
    table = diagnosed(one_input(*rain, np.sqrt)).dependence()
    assert table.filter(bin=0).select("n_observations", "importance").rows() == [(1600, 0)] * 2


def test_engines_agree_on_sampled_regimes_given_the_same_bins(engine):
    frame = mixed(9000).select("r", "t", "shifted", "shap_shifted")
    options = {"time": "t", "bins": {"shifted": np.linspace(-2, 3, 21)}}
    assert_same(
        diagnosed(engine.frame(frame), **options).split(), diagnosed(frame, **options).split()
    )
