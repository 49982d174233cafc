"""The monitor names the segment of a cause that is confined to one, and tells any other once."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import regimelens as rl

pytestmark = pytest.mark.filterwarnings("ignore::regimelens.RegimelensWarning")

FIRST, REFERENCE, COUNT, EACH = np.datetime64("2025-01-06"), 56, 66, 400
DAYS, AREA, DAY = rl.periods("day", every="1d"), pl.col("area"), pl.col("day")
BEGUN, SINCE = DAY >= FIRST + 60, "2025-03-07"
X = pl.col("shap_x")


@cache
def rows():
    """`office` is `area` in four rows of five. The area "d" has a twentieth of the rows."""
    rng, count = np.random.default_rng(0), COUNT * EACH
    area = rng.choice([*"abcd"], count, p=[0.4, 0.3, 0.25, 0.05])
    x, z, noise = rng.normal(size=(3, count))
    return pl.DataFrame(
        {
            "day": FIRST + np.arange(COUNT).repeat(EACH),
            "area": area,
            "office": np.where(rng.random(count) < 0.8, area, rng.choice([*"abcd"], count)),
            "x": x,
            "shap_x": x,
            "shap_z": z,
            "noise": noise,
        }
    )


def changed(condition, *columns, frame=None):
    frame = rows() if frame is None else frame
    hit = pl.when(BEGUN & condition)
    return frame.with_columns(hit.then(x).otherwise(x.meta.output_name()) for x in columns)


def summarize(frame, by="area", **options):
    return rl.summarize(frame, regime=DAYS, by=by, **options)


def alarms(frame, by="area", **options):
    table = summarize(frame, by, **options).alarms(REFERENCE)
    return table.select("kind", "feature", "segment").rows()


def test_a_change_that_is_lost_in_the_whole_is_named_and_its_likeness_is_not():
    frame = changed(AREA == "d", X * 2.5)
    assert alarms(frame, None) == []
    assert alarms(frame, ["office", "area"]) == [("feature", "x", "area = d")]


@pytest.mark.parametrize("broken", [pl.col("x") * 0, pl.col("x") * 100, pl.col("x") * None])
def test_a_broken_input_is_one_alarm_in_its_segment_or_everywhere(broken):
    assert alarms(changed(AREA == "b", broken, X * 0), ["office", "area"]) == [
        ("input", "x", "area = b")
    ]
    assert alarms(changed(True, broken, X * 0)) == [("input", "x", None)]


def test_a_brief_gap_in_a_small_segment_is_no_alarm_until_it_lasts():
    gap = (AREA == "d") & (pl.col("noise") > 0.7)
    assert alarms(changed(gap & (DAY == FIRST + 60), pl.col("x") * None)) == []
    assert alarms(changed(gap, pl.col("x") * None)) == [("input", "x", "area = d")]


def test_a_change_that_is_everywhere_is_one_alarm():
    assert alarms(changed(True, X * 2), ["office", "area"]) == [("feature", "x", None)]


def test_two_causes_are_two_alarms():
    frame = changed(AREA == "c", pl.col("shap_z") + 2, frame=changed(True, X * 3))
    assert {("feature", "x", None), ("direction", "z", "area = c")} <= set(alarms(frame))


def test_a_model_that_got_worse_in_one_segment():
    def worse_in(area):
        frame = changed(area == AREA, pl.col("noise") * 3)
        return frame.with_columns(y=X + pl.col("shap_z") + pl.col("noise")).drop("noise")

    assert alarms(worse_in("c"), outcome="y", base=0) == [("loss", None, "area = c")]
    last = summarize(worse_in("d"), outcome="y", base=0).monitor(REFERENCE).row(-1, named=True)
    assert last["status"] == "untested"
    assert "Where area is `d`: Could not be tested: the typical error" in last["text"]


def test_a_segment_that_stops_is_an_alarm_until_it_is_back():
    summary = summarize(rows().filter(~(BEGUN & (DAY < FIRST + 63) & (AREA == "c"))))
    found = summary.alarms(REFERENCE).select("kind", "segment", "since", "until")
    assert found.rows() == [("rows", "area = c", SINCE, "2025-03-09")]


def test_a_segment_that_rests_at_weekends_or_left_long_ago_is_not_missed():
    rests, left = (AREA == "b") & (DAY.dt.weekday() > 5), (AREA == "c") & (DAY > FIRST + 30)
    assert alarms(rows().filter(~rests & ~left)) == []


def test_a_new_level_is_said_to_be_untested():
    frame = changed(AREA == "d", AREA + "2", frame=rows())
    frame = pl.concat([frame, rows().filter(BEGUN, area="d")])
    last = summarize(frame).monitor(REFERENCE).row(-1, named=True)
    assert last["status"] == "ok"
    assert "too new or too unsteady): area is `d2`" in last["text"]


def test_no_line_depends_on_a_later_period():
    frame = changed(AREA == "d", X * 2.5)
    early = summarize(frame.filter(DAY < FIRST + 63)).monitor(REFERENCE)
    assert early.equals(summarize(frame).monitor(REFERENCE).head(63))


@pytest.mark.parametrize("flag", ["--by", "--regime"])
def test_the_nightly_command_with_segments_or_with_regimes_of_two_keys(run, tmp_path, flag):
    frame = changed(AREA == "b", X * 4).drop("office", "noise")
    frame.filter(~BEGUN).write_parquet("past.parquet")
    frame.filter(DAY == FIRST + 60).write_parquet("tonight.parquet")
    flags = f"--time day --every 1d {flag} area --reference {REFERENCE}"
    run(f"monitor store past.parquet {flags}")
    printed = run(f"monitor store tonight.parquet {flags} --report page.html", code=1).stdout
    assert printed.startswith(f"{SINCE}: alarm\n  Where area is `b`: `x` matters")
    assert "(area = b)" in (tmp_path / "page.html").read_text("utf-8")
    assert rl.History("store").check(REFERENCE).to_dict()["segment"] == "area = b"
