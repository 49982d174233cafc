"""Periods as pandas labels them, years that could be counts, and the ends of the calendar."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regimelens as rl

VALUES = np.random.default_rng(0).normal(size=(70, 100, 3))
VALUES[65:, :, 1] *= 4
GAP = 62


def newest_first(labels):
    """70 periods of 100 rows, without the rows of one. From the 66th on, `y` matters more."""
    rows = pd.DataFrame(VALUES.reshape(-1, 3), columns=list("xyz")).assign(at=labels.repeat(100))
    return rows[rows["at"] != labels[GAP]][::-1]


@pytest.mark.parametrize("every", ["D", "W-WED", "MS", "ME", "QE"])
def test_midnights_are_periods_in_order_of_time_with_their_gaps(every):
    labels = pd.date_range("2005-01-01", periods=70, freq=every)
    table = rl.summarize(newest_first(labels), regime="at").monitor((labels[0], labels[59]))
    assert table.regime.tolist() == labels.tolist()
    assert table.status.tolist()[60:65] == ["ok", "ok", "no data", "ok", "ok"]
    # The alarm may take a period to come, and then lasts as long as the change.
    assert table.status.tolist()[66:] == ["alarm"] * 4


def test_so_are_days_that_an_engine_holds_as_timestamps_with_a_zone(quick_engine):
    labels = pd.date_range("2025-01-01", periods=70, tz="UTC")
    rows = pl.from_pandas(newest_first(labels))
    table = quick_engine.summarize(rows, regime="at", backend="polars").monitor(60)
    assert table["regime"].to_list() == labels.tolist()
    assert table["status"][GAP] == "no data"


def test_hours_are_monitored_in_order_of_time():
    labels = pd.date_range("2025-01-01", periods=70, freq="h")
    table = rl.summarize(newest_first(labels), regime="at").monitor(60, horizon=365)
    assert table.regime[table.status == "alarm"].tolist() == labels[65:].tolist()


def test_midnights_can_be_regrouped_stored_and_named_as_days(tmp_path):
    days = rl.summarize(newest_first(pd.date_range("2025-01-01", periods=70)), regime="at")
    sizes = days.regroup(rl.periods("at", every="1mo")).sample_sizes()
    assert dict(zip(sizes.regime, sizes.n_observations, strict=True)) == {
        "2025-01": 3100,
        "2025-02": 2800,
        "2025-03": 1000,
    }
    for day in ("2025-01-02", date(2025, 1, 2)):
        assert set(days.findings(day).regime_a) == {pd.Timestamp("2025-01-02")}
    rl.History(tmp_path).add(days)
    assert rl.History(tmp_path).summary().monitor(60)["status"].to_list()[66:] == ["alarm"] * 4


@pytest.mark.parametrize(
    "labels",
    [pd.period_range("2020-01", periods=70, freq="M").astype(str), pd.RangeIndex(1965, 2035)],
)
def test_a_year_is_not_taken_for_a_count(labels):
    summary = rl.summarize(newest_first(labels), regime="at")
    with pytest.raises(rl.RegimelensError, match=r"that many periods.*\(2024, 2024\)"):
        summary.monitor(2024)
    assert summary.monitor((labels[0], 2024)).status.tolist()[59:61] == ["reference", "ok"]


def test_the_ends_of_the_calendar_are_times_like_any_other():
    times = [datetime.min, *pd.date_range("2025-01-01", periods=98), datetime(9999, 12, 31)]
    rows = pl.DataFrame(VALUES[0]).with_columns(at=pl.Series(times, dtype=pl.Datetime("us")))
    years = rl.periods("at", every="1y")
    sizes = rl.summarize(rows, regime=years).regroup(years).sample_sizes()
    assert sizes.select("regime", "n_observations").rows() == [
        ("0001", 1),
        ("2025", 98),
        ("9999", 1),
    ]
    assert list(rl.detect_breaks(rows, time="at").ranges) == ["from 0001-01-01 00:00:00"]
    beyond = pd.DataFrame({"at": np.array(["20000-01-01"], "M8[s]")})
    with pytest.raises(rl.RegimelensError, match="outside the years 1 to 9999"):
        rl.regime_sample_sizes(beyond, regime=rl.periods("at", every="1d"))


def test_a_time_without_weight_is_no_break():
    weight = np.repeat([1.0, 0.0, 1.0], 1000)
    found = rl.detect_breaks(VALUES[:30].reshape(-1, 3), time=range(3000), weight=weight)
    assert list(found.ranges) == ["from 0"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.regroup({0: [1], 1: [2]}), "single value"),
        (lambda s: s.regroup({0: 1, 1: "1"}), "Duplicate labels"),
        (lambda s: s.findings([0, [1]]), "no regime"),
        (lambda s: rl.History("bucket://models/history"), "is an address"),
        (lambda s: rl.History("unused").add(s, late="no"), "True, False or None"),
    ],
)
def test_what_would_be_misread_is_refused(call, message):
    with pytest.raises(rl.RegimelensError, match=message):
        call(rl.summarize(VALUES[0], regime=[0, 1] * 50))


def test_a_history_may_lie_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    rl.History("~/days").add(rl.summarize(VALUES[0], regime=["2025-01-01"] * 100))
    assert (tmp_path / "home/days/history.parquet").exists()
