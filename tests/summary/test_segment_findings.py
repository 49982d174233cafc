"""`findings` and `check` with segments, and many regimes against the others pooled."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.summary.test_locate import LATER, REGION, WEB, X, changed, rows, step, summarize

INPUT = pl.col("x")


def found(summary, *columns, **options):
    table = summary.findings(**options).filter(pl.col("kind") != "none")
    return table.select(columns or ("kind", "feature", "segment")).rows()


def test_a_change_that_is_lost_in_the_whole_is_found_and_fails_the_check():
    frame = changed(REGION == 3, X * 1.8)
    assert summarize(frame, None).check("old").passed
    summary = summarize(frame)
    assert found(summary) == [("feature", "shap_x", "region = 3")]
    before, after = found(summary, "before", "after")[0]
    assert after - before == pytest.approx(step(frame.filter(region=3), X.abs()))
    assert summary.check("old").exit_code == 1
    assert "In which rows? Where region is `3`." in repr(summary)


def test_what_a_segment_explains_of_the_whole_is_not_told_again():
    frame = changed(REGION == 3, X * 8)
    assert found(summarize(frame, None)) == [("feature", "shap_x", None)]
    assert found(summarize(frame)) == [("feature", "shap_x", "region = 3")]


def test_a_change_everywhere_is_told_once_and_beside_one_in_a_segment():
    everywhere = changed(True, X * 2)
    assert found(summarize(everywhere)) == [("feature", "shap_x", None)]
    both = changed(REGION == 3, pl.col("shap_z") + 1, everywhere)
    assert set(found(summarize(both), "feature", "segment")) == {
        ("shap_x", None),
        ("shap_z", "region = 3"),
    }


def test_no_change_is_no_finding():
    assert found(summarize(rows())) == []
    assert "No segment that is large enough to test stands out" in repr(summarize(rows()))
    assert "the segments are too small to test" in repr(summarize(rows().gather_every(200)))


@pytest.mark.parametrize("broken", [INPUT * 0, INPUT * None, INPUT * 100 + 500])
def test_a_broken_input_in_one_segment(broken):
    """The input's mean is 0, and its SHAP values stay as they were."""
    frame = rows().with_columns(x=X).drop("noise")
    by = ["office", "region", "channel"]
    summary = rl.summarize(changed(REGION == 3, broken, frame), regime="r", by=by)
    assert found(summary) == [("input", "x", "region = 3")]


def test_a_change_of_mix_is_told_as_such_and_still_fails():
    frame = rows().with_columns(X + 3 * WEB.fill_null(False))
    summary = summarize(frame.filter(~(LATER & WEB.fill_null(False) & (pl.col("noise") > -1))))
    ((kind, before, after),) = found(summary, "kind", "before", "after")
    assert (kind, before, after) == ("mix", pytest.approx(1 / 3, 0.05), pytest.approx(0.074, 0.1))
    assert not summary.check("old", on="prediction").passed
    assert "Did its predictions move? Yes, through the mix of segments." in repr(summary)


def test_levels_that_are_all_new_do_not_pass_a_change_off_as_mix():
    summary = summarize(changed(True, REGION + 10, changed(True, X * 2)))
    assert found(summary) == [("feature", "shap_x", None)]
    assert summary.locate(of="shap_x")["kind"].to_list() == ["untested"]


def weeks(factor):
    """Each area's importances differ from week to week by more than its rows' noise."""
    rng = np.random.default_rng(0)
    week, area = np.divmod(np.arange(24 * 8).repeat(150), 8)
    values = rng.normal(size=(len(week), 3)) * np.exp(0.2 * rng.normal(size=(24, 8, 3)))[week, area]
    values[(week >= 15) & (area == 5), 1] *= factor
    frame = pl.DataFrame(values, [*"xyz"]).with_columns(
        day=np.datetime64("2025-01-06") + 7 * week, area=area
    )
    return rl.summarize(frame, regime=rl.periods("day", every="1w"), by="area", time=False)


def test_in_a_time_series_a_segment_is_held_to_its_own_usual_step():
    assert found(weeks(1), consecutive=True) == []
    summary = weeks(2.5)
    expected = [("y", "area = 5", "2025-W17")]
    assert found(summary, "feature", "segment", "since", consecutive=True) == expected
    assert summary.check(["2025-W02", "2025-W03"], latest=True).exit_code == 1


def test_the_report_shows_the_segment_as_text(write_page):
    frame = changed(REGION == 3, X + 2).with_columns(pl.format("<b>{}", REGION).alias("region"))
    page = write_page(summarize(frame))
    assert "Where the average prediction changed" in page
    assert "&lt;b&gt;3" in page
    assert "<b>3" not in page


def test_check_sets_each_segment_of_a_keyed_regime_against_its_own_period():
    frame = rows().drop_nulls().with_columns(month=pl.when(LATER).then(202502).otherwise(202501))

    def failed(frame):
        summary = rl.summarize(frame, regime=["channel", "month"], features=["shap_x", "shap_z"])
        return summary.check(202501).to_frame().filter(~pl.col("passed")).rows()

    assert failed(frame) == []
    assert [x[:2] for x in failed(changed(WEB, X * 2, frame))] == [("web / 202501", "web / 202502")]


@pytest.mark.parametrize("factor", [2, 20])
def test_of_many_regimes_without_order_only_the_odd_one_is_marked(factor, tmp_path):
    rng = np.random.default_rng(0)
    branch = np.repeat(["Ayr", "Bath", "Cork", "Derby", "Ely", "Fife", "Hull"], 1500)
    values = rng.normal(size=(len(branch), 3))
    values[branch == "Cork", 1] *= factor
    summary = rl.summarize(values, regime=branch)
    assert "What drives the model changed in 1 of 7 comparisons." in repr(summary)
    rl.report(summary, tmp_path / "page.html", tables=tmp_path)
    table = pl.read_csv(tmp_path / "findings.csv").filter(pl.col("kind") != "none")
    assert table.select("regime_a", "regime_b", "feature").rows() == [
        ("all but Cork", "Cork", "x1")
    ]
    assert table["before"][0] == pytest.approx(np.abs(values[branch != "Cork", 1]).mean())
