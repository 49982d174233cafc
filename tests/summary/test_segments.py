"""Segments through merging, regrouping and a history, and their limits."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._plan import segmenting
from tests.support import assert_same, record_of

DAYS = rl.periods("day", every="1d")


def days(count=6, each=60):
    """The area "north" leaves after three days, and "west" comes then."""
    rng = np.random.default_rng(1)
    number = np.arange(count).repeat(each)
    area = rng.choice(["north", "south", None], count * each)
    x, z = rng.normal(size=(2, count * each))
    return pl.DataFrame(
        {
            "day": [date(2025, 1, 29) + timedelta(int(n)) for n in number],
            "area": np.where((area == "north") & (number > 2), "west", area).tolist(),
            "tier": rng.integers(2, size=count * each),
            "shap_x": x,
            "shap_z": z,
            "y": x + z + rng.normal(size=count * each),
        }
    )


def summarize(frame, by=("area", "tier"), regime=DAYS):
    return rl.summarize(frame, regime=regime, by=by, outcome="y", base=0)


def assert_segments(summary, frame, period="%Y-%m-%d"):
    for area in ("north", "west", None):
        own = frame.filter(pl.col("area").eq_missing(area), tier=1)
        expected = own.group_by(regime=pl.col("day").dt.strftime(period)).agg(
            importance=pl.col("shap_x").abs().mean(), std=pl.col("shap_x").std()
        )
        found = summary.segment(area=area).segment(tier=1).importance().filter(feature="shap_x")
        assert_same(found.select(expected.columns), expected)


def test_parts_with_other_levels_and_columns_in_another_order_merge():
    frame = days()
    merged = summarize(frame[:200]).merge(summarize(frame[200:], ["tier", "area"]))
    assert_segments(merged, frame)


def test_a_level_that_a_file_spells_otherwise_is_the_same_one():
    frame = days()
    respelt = frame[200:].with_columns(pl.col("tier").cast(pl.Float64).cast(pl.String))
    assert_segments(summarize(frame[:200]).merge(summarize(respelt)), frame)


@pytest.mark.parametrize("time", [None, False])
def test_regrouping_keeps_the_segments(time):
    daily = rl.summarize(days().drop("y"), regime=DAYS, by=["area", "tier"], time=time)
    assert_segments(daily.regroup(rl.periods("day", every="1mo")), days(), "%Y-%m")


@pytest.mark.parametrize("other", [None, "area"])
def test_summaries_by_other_columns_do_not_merge(other):
    with pytest.raises(rl.RegimelensError, match="one has the segments 'area', 'tier', the other"):
        summarize(days()[:200]).merge(summarize(days()[200:].drop("tier"), other))


def test_regimes_with_keys_do_not_merge_with_those_without():
    frame = days().drop_nulls().drop("tier")
    with pytest.raises(rl.RegimelensError, match="have the keys 'area', 'day'"):
        summarize(frame[:99], None, ["area", DAYS]).merge(summarize(frame[99:], None))


def test_a_history_keeps_levels_that_come_and_go(tmp_path):
    frame, history = days(), rl.History(tmp_path)
    for part in (frame[:120], frame[120:270], frame[300:], frame[:120]):
        history.add(summarize(part))
    history.add(summarize(frame[270:300]), late=True)
    assert_segments(history.summary(), frame)
    slopes = ["regime", "feature", "slope"]
    assert_same(history.summary().slopes()[slopes], summarize(frame).slopes()[slopes])
    with pytest.raises(rl.RegimelensError, match="the other no by="):
        history.add(summarize(days(7)[360:].drop("tier"), None))


def test_replacing_a_period_corrects_its_segments(tmp_path):
    history = rl.History(tmp_path)
    history.add(summarize(days().with_columns(1 - pl.col("tier"))))
    history.add(summarize(days()), late=False)
    assert_segments(history.summary(), days())


def test_a_table_and_a_history_of_version_4_open():
    folder = Path(__file__).with_name("version_4")
    frame = pl.read_csv(folder / "rows.csv", try_parse_dates=True)
    assert_segments(rl.Summary.from_frame(pl.read_parquet(folder / "segments.parquet")), frame)
    assert_segments(rl.History(folder / "store").summary(), frame)


def test_many_cells_get_fewer_blocks_that_still_pair(monkeypatch):
    """The two regimes hold the same clusters with the same values, so they differ by nothing."""
    rng = np.random.default_rng(0)
    once = pl.DataFrame({"id": range(4000), "area": rng.integers(9, size=4000)})
    frame = pl.concat(
        once.with_columns(r=pl.lit(r), x=np.sin(np.arange(4000)), z=np.cos(np.arange(4000)))
        for r in "ab"
    )
    for module in (segmenting, rl._stats.blocks):
        monkeypatch.setattr(module, "MAX_SUMS", 3000)
    summary = rl.summarize(frame, regime="r", by="area", cluster="id")
    assert set(record_of(summary).moments.width) == {32}
    assert summary.changes()["ratio_high"].max() == pytest.approx(1, abs=1e-6)
    monkeypatch.setattr(segmenting, "MAX_SUMS", 200)
    with pytest.raises(rl.RegimelensError, match=r"more than 200 sums.*Give fewer columns"):
        rl.summarize(frame, regime="r", by="area", cluster="id")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: summarize(days(), "tier", "tier"), "both in the regime and in by="),
        (lambda: summarize(days(), ["tier", "tier"]), "Duplicate"),
        (lambda: summarize(days(), DAYS, "tier"), "Periods are regimes"),
        (lambda: summarize(days()).segment(), "Give a level"),
        (lambda: summarize(days()).segment(town="x"), "Name one of 'area', 'tier'"),
        (lambda: summarize(days()).segment(area="east"), "no level 'east'.*'north'"),
        (lambda: summarize(days()).segment(area="west").slopes(), "not kept by segment"),
        (lambda: summarize(days(), None).segment(area="west"), "no segments"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rl.RegimelensError, match=message):
        call()


def test_the_flag(run):
    days().write_csv("rows.csv")
    flags = "--time day --every 1d --by area --by tier --outcome y --base 0"
    run(f"summarize rows.csv {flags} -o s.parquet")
    assert_segments(rl.Summary.from_frame(pl.read_parquet("s.parquet")), days())
