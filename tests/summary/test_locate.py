"""`locate` names the segments in which a change was planted, and no others."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import special

import regimelens as rl

ROWS = 12_000
LATER, REGION, WEB = pl.col("r") == "new", pl.col("region"), pl.col("channel") == "web"
X = pl.col("shap_x")


@cache
def rows():
    """`office` is `region` in four rows of five, and `x` matters twice as much on the web."""
    rng = np.random.default_rng(0)
    region, channel = rng.integers(10, size=ROWS), rng.choice(["web", "shop", None], ROWS)
    x, z, noise = rng.normal(size=(3, ROWS))
    return pl.DataFrame(
        {
            "r": np.repeat(["old", "new"], ROWS // 2),
            "region": region,
            "office": np.where(rng.random(ROWS) < 0.8, region, rng.integers(10, size=ROWS)),
            "channel": channel.tolist(),
            "shap_x": x * np.where(channel == "web", 2, 1),
            "shap_z": z,
            "noise": noise,
        }
    )


def changed(condition, column, frame=None):
    frame = rows() if frame is None else frame
    name = column.meta.output_name()
    return frame.with_columns(pl.when(LATER & condition).then(column).otherwise(name))


def summarize(frame, by=("office", "region", "channel"), **options):
    return rl.summarize(frame, regime="r", by=by, features=["shap_x", "shap_z"], **options)


def told(table):
    return table["segment"].fill_null(table["kind"]).to_list()


def step(frame, value):
    before, after = (frame.filter(r=r).select(value.mean()).item() for r in ("old", "new"))
    return after - before


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (REGION == 3, ["region = 3", "none"]),
        ((REGION == 3) & WEB, ["region = 3 & channel = web", "none"]),
        (pl.col("channel").is_null(), ["channel is null", "none"]),
        (pl.lit(True), ["everywhere"]),
        (pl.lit(False), ["none"]),
    ],
)
def test_what_was_planted_is_named(condition, expected):
    assert told(summarize(changed(condition, X * 2)).locate(of="shap_x")) == expected


def test_the_figures_are_those_of_the_rows():
    frame = changed(REGION == 6, X - 2, changed(REGION == 3, X + 3, changed(True, X + 0.5)))
    table, score = summarize(frame, "region").locate(), X + pl.col("shap_z")
    assert told(table) == ["region = 3", "region = 6", "everywhere"]
    for line, own in zip(table.to_dicts(), (frame.filter(region=x) for x in (3, 6)), strict=False):
        assert line["change"] == pytest.approx(step(own, score))
        assert line["fraction"] == pytest.approx(len(own) / ROWS)
        error = own.group_by("r").agg(v=score.var() / pl.len())["v"].sum() ** 0.5
        assert line["change_high"] - line["change"] == pytest.approx(1.96 * error, rel=0.25)


def test_a_change_of_mix_adds_up_with_the_rest():
    frame = rows().filter(~(LATER & WEB & (pl.col("noise") > -0.5)))
    table = summarize(frame).locate(of="shap_x")
    assert told(table) == ["none", "mix"]
    assert table["contribution"].sum() == pytest.approx(step(frame, X.abs()))


def test_a_new_level_is_mix_and_is_said_to_be_untested():
    frame = changed(REGION == 3, (REGION * 0 + 99), changed(REGION == 3, X + 5))
    table = summarize(frame, "region").locate()
    assert told(table) == ["none", "mix"]
    assert "too small or too new" in table["text"][0]


def test_one_step_in_every_score_is_everywhere_in_probabilities_too():
    frame = changed(True, X + 1, rows().with_columns(X / 4 + 3 * WEB.fill_null(False)))
    table = summarize(frame, base=-4, about={"scale": "log-odds"}).locate()
    assert told(table) == ["everywhere"]
    probability = (X + pl.col("shap_z") - 4).map_batches(special.expit, pl.Float64)
    assert table["change"][0] == pytest.approx(step(frame, probability), abs=0.005)


def test_the_loss_is_of_the_outcomes_that_have_arrived():
    frame = changed(REGION == 3, pl.col("noise") * 3).with_row_index()
    y = X + pl.col("shap_z") + pl.col("noise")
    frame = frame.with_columns(y=pl.when(pl.col("index") % 3 > 0).then(y))
    table = summarize(frame, "region", outcome="y", base=0).locate(of="loss")
    assert told(table) == ["region = 3", "none"]
    own = frame.drop_nulls("y").filter(region=3)
    assert table["change"][0] == pytest.approx(step(own, pl.col("noise") ** 2))
    late = frame.with_columns(pl.when(~LATER | (REGION < 3)).then("y"))
    assert told(summarize(late, outcome="y", base=0).locate(of="loss")) == ["untested"]


def test_one_cluster_does_not_speak_for_its_segment():
    frame = changed(REGION == 3, X + 3).with_columns(
        id=pl.when(REGION == 3).then(pl.int_range(ROWS) % 2).otherwise(pl.int_range(ROWS))
    )
    table = summarize(frame, "region", cluster="id").locate()
    assert table["segment"].is_null().all()
    assert "too small or too new" in table["text"][0]


def test_too_few_rows_are_never_told_as_steady():
    assert told(summarize(rows().gather_every(200)).locate()) == ["untested"]


def test_values_that_differ_by_rounding_are_no_change():
    frame = rows().with_columns(shap_x=0.1 * REGION + 1 / 3, shap_z=0.7 * pl.col("office"))
    assert told(summarize(frame).locate()) == ["none"]


def test_more_than_five_segments_are_said_to_be_more():
    frame = changed(REGION < 7, X + 2.0**REGION)
    table = summarize(frame, "region").locate()
    assert told(table) == [*(f"region = {n}" for n in (6, 5, 4, 3, 2)), "everywhere"]
    assert "More segments stand out" in table["text"][-1]


@pytest.mark.parametrize(
    ("by", "of", "message"),
    [
        (None, "prediction", "no segments"),
        ("region", "loss", "no outcomes"),
        ("region", "y", "of="),
    ],
)
def test_refusals(by, of, message):
    with pytest.raises(rl.RegimelensError, match=message):
        summarize(rows(), by).locate(of=of)


def test_the_figure_leads_with_the_segment_and_keeps_names_as_text():
    frame = changed(REGION == 3, X + 2).with_columns(pl.format("<b>{}", REGION).alias("region"))
    summary = summarize(frame)
    figure, table = rl.plot.segments(summary, top=4), summary.locate()
    names = figure.layout.yaxis.ticktext
    assert (len(names), names[0].split(" (")[0]) == (6, "region = &#60;b&#62;3")
    assert [figure.data[at].x[0] for at in (1, 3)] == table["change"].to_list()


def test_the_command(run):
    changed(REGION == 3, X * 2).drop("noise").write_parquet("rows.parquet")
    flags = "--regime r --by office --by region --show segments --of shap_x"
    assert "Where region is `3`" in run(f"findings rows.parquet {flags}").stdout
