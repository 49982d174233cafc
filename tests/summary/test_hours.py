"""Periods of hours and of multiples, once summed: regrouped, stored and monitored."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regimelens as rl
from regimelens._analysis import Monitor
from regimelens._api import analysis_of
from tests.support import assert_same

NEW_YORK = "America/New_York"


def rows(start, days, zone="UTC", seed=0, an_hour=4):
    """Three features that follow the local hour and the weekend, with a shock an hour."""
    rng = np.random.default_rng(seed)
    step = timedelta(hours=1) / an_hour
    times = pd.date_range(start, periods=days * 24 * an_hour, freq=step, tz=zone)
    cycle = 0.5 * np.sin(times.hour.to_numpy() * np.pi / 12) + 0.3 * (times.day_of_week >= 5)
    shocks = 0.04 * rng.normal(size=(days * 24, 3)).repeat(an_hour, axis=0)
    values = np.exp(shocks + np.outer(cycle, [1, -1, 0])) * rng.uniform(0.9, 1.1, shocks.shape)
    frame = pl.DataFrame(values * rng.choice([-1, 1], values.shape), schema=list("abc"))
    return frame.with_columns(at=pl.Series(times))


def summary(frame, every, zone=None):
    return rl.summarize(frame, regime=rl.periods("at", every=every, time_zone=zone))


def monitor_of(summary, reference):
    return Monitor.of(analysis_of(summary), reference, None, 1.1, 0.95)


def estimates(summary):
    return summary.importance().select("regime", "feature", "importance")


def with_status(table, status):
    return table.filter(status=status)["regime"].to_list()


@pytest.mark.parametrize("start", ["2024-03-08", "2024-11-01"])
def test_regrouping_gives_what_the_rows_give_over_a_clock_change(start):
    frame = rows(start, 4, NEW_YORK)
    for short, long in [("1h", "3h"), ("3h", "1d"), ("2h", "3d"), ("1w", "2w"), ("1d", "6mo")]:
        pooled = summary(frame, short).regroup(rl.periods("at", every=long))
        assert_same(estimates(pooled), estimates(summary(frame, long)))


def test_hours_are_pooled_into_the_days_of_another_zone_if_they_fit():
    frame = rows("2024-11-01", 4)
    hours = summary(frame, "1h")
    days = hours.regroup(rl.periods("at", every="1d", time_zone=NEW_YORK))
    assert_same(estimates(days), estimates(summary(frame, "1d", NEW_YORK)))
    with pytest.raises(rl.RegimelensError, match="cannot be cut finer"):
        hours.regroup(rl.periods("at", every="1d", time_zone="Asia/Kolkata"))


@pytest.mark.parametrize(("stored", "wanted"), [("1d", "6h"), ("4h", "6h"), ("3d", "1w")])
def test_periods_that_do_not_fit_are_not_regrouped(stored, wanted):
    with pytest.raises(rl.RegimelensError, match="cannot be cut finer"):
        summary(rows("2024-01-01", 15), stored).regroup(rl.periods("at", every=wanted))


@pytest.mark.filterwarnings("ignore:The reference")
@pytest.mark.parametrize(
    ("zone", "start"),
    [(NEW_YORK, "2024-03-08"), (NEW_YORK, "2024-11-01"), ("Australia/Lord_Howe", "2024-10-04")],
)
def test_a_nightly_history_has_no_gap_at_a_clock_change(tmp_path, zone, start):
    frame, history = rows(start, 4, zone), rl.History(tmp_path)
    for _, night in frame.group_by(pl.col("at").dt.date(), maintain_order=True):
        history.add(summary(night, "1h"))
    table = history.summary().monitor((start, start))
    hours = frame["at"].dt.strftime("%Y-%m-%d %H:00 (1h)").unique(maintain_order=True)
    assert table["regime"].to_list() == hours.to_list()
    assert with_status(table, "no data") == []
    assert history.summary().sample_sizes()["n_observations"].sum() == len(frame)
    with pytest.raises(rl.RegimelensError, match="of another kind"):
        history.add(summary(rows("2025-01-01", 1, zone), "6h"))


@pytest.mark.filterwarnings("ignore:The reference")
def test_a_skipped_hour_in_the_reference_does_not_move_its_end():
    table = summary(rows("2024-03-08", 6, NEW_YORK), "1h").monitor(("2024-03-08", "2024-03-11"))
    assert with_status(table, "reference")[-1] == "2024-03-11 23:00 (1h)"


def test_the_daily_and_weekly_cycles_are_expected_and_a_smaller_change_is_seen():
    frame = rows("2025-01-01", 45).filter(
        pl.col("at").dt.truncate("1h") != datetime(2025, 2, 3, 7, tzinfo=UTC)
    )
    changed = pl.col("at") >= datetime(2025, 2, 14, 20, tzinfo=UTC)
    hours = summary(frame.with_columns(pl.col("a") * pl.when(changed).then(1.6).otherwise(1)), "1h")
    table = hours.monitor("2025-01")
    assert len(with_status(table, "reference")) == 31 * 24
    assert with_status(table, "no data") == ["2025-02-03 07:00 (1h)"]
    assert with_status(table, "alarm") == [f"2025-02-14 {hour}:00 (1h)" for hour in range(20, 24)]
    assert monitor_of(hours, "2025-01").fit.cycles.names == ("daily", "weekly")
    assert monitor_of(hours, 7 * 24).fit.cycles.names == ("daily",)
    assert monitor_of(hours, 3 * 24).fit.cycles.names == ()
    assert len(next(rl.plot.monitor(hours, "2025-01").select_traces({"name": "alarm"})).x) == 4


def test_the_ends_of_a_reference_may_be_days_times_or_labels():
    quarters = summary(rows("2025-01-01", 10), "6h")
    ends = ["2025-01-08", date(2025, 1, 8), "2025-01-08 19:30", "2025-01-08 18:00 (6h)"]
    for end in [*ends, datetime(2025, 1, 8, 18)]:
        assert monitor_of(quarters, ("2025-01-02", end)).timeline.reference == 7 * 4


MONTHS = pd.date_range("2022-07-01", periods=30, freq="MS")
HOURS = pd.date_range("2022-07-01", periods=30, freq="h")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (HOURS.strftime("%Y-%m-%d %H:00 (1h)"), 8766),
        ([f"2024-W{week:02} (2w)" for week in range(1, 30, 2)], 26),
        (MONTHS.strftime("%b %Y"), 12),
        (MONTHS.strftime("%b %Y").delete([3, 4, 9]), 12),
        (MONTHS.strftime("%m/%d/%Y"), 12),
        (MONTHS.strftime("%d/%m/%Y"), 12),
        ([f"Q{quarter} {year}" for year in (2022, 2023) for quarter in range(1, 5)], 4),
        (HOURS[::6].to_pydatetime(), 1461),
        (range(2001, 2020), 1),
        (range(30), 365),
        (list("abcdef"), 365),
        (["Jul 2022"], 365),
    ],
)
def test_the_default_horizon_is_a_year_of_the_labels(labels, expected):
    values = np.random.default_rng(0).normal(size=(5 * len(labels), 2))
    found = rl.summarize(values, regime=[label for label in labels for _ in range(5)])
    assert monitor_of(found, 1).horizon == expected


def test_hours_on_the_command_line(run):
    frame = rows("2025-01-01", 33)
    frame.write_csv("rows.csv")
    run("monitor store rows.csv --time at --every 6h --reference 2025-01")
    run("summarize store -o hours.parquet")
    run("summarize hours.parquet --every 3d -o days.parquet")
    days = rl.Summary.from_frame(pl.read_parquet("days.parquet"))
    assert_same(estimates(days), estimates(summary(frame, "3d")))
    assert "minutes or months" in run("findings rows.csv --time at --every 1m", code=2).stderr
    frame.with_columns(pl.col("at").dt.date()).write_csv("dates.csv")
    assert "only dates" in run("findings dates.csv --time at --every 1h", code=2).stderr
