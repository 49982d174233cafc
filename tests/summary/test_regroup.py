"""Regrouping a summary gives what scanning the rows into those regimes gives."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

import regimelens as rl
from tests.support import assert_same, findings_of

HOURS = pl.datetime_range(datetime(2023, 12, 1), datetime(2025, 1, 31, 21), "3h", eager=True)
ROWS = pl.DataFrame(
    np.random.default_rng(0).normal(size=(len(HOURS), 2)), schema=["a", "b"]
).with_columns(at=HOURS.dt.replace_time_zone("UTC"))
ESTIMATES = ["regime", "feature", "importance", "share", "signed_mean", "std"]
WINTERS = {"winter": [("2023-12-01", "2024-02-29"), ("2024-12-01", None)]}


def scan(rows=ROWS, *ranges, **options):
    return rl.summarize(rows, regime=rl.periods("at", *ranges, **options))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
@pytest.mark.parametrize("every", ["1w", "1mo", "1q", "1y"])
def test_days_become_calendar_periods_in_the_zone_of_the_scan(every, zone):
    pooled = scan(every="1d", time_zone=zone).regroup(rl.periods("at", every=every))
    direct = scan(every=every, time_zone=zone)
    assert_same(pooled.importance()[ESTIMATES], direct.importance()[ESTIMATES])


def test_days_become_named_periods():
    days = scan(every="1d")
    pooled = days.regroup(rl.periods("at", WINTERS, outside="rest"))
    assert_same(pooled.importance(), scan(ROWS, WINTERS, outside="rest").importance())
    with pytest.warns(rl.RegimelensWarning, match=f"Dropped {275 * 8:,} rows"):
        winter = days.regroup(rl.periods("at", WINTERS, outside="drop"))
    assert_same(winter.importance(), pooled.importance().filter(regime="winter"))
    with pytest.raises(rl.RegimelensError, match="outside every period"):
        days.regroup(rl.periods("at", WINTERS))


def test_a_dict_must_name_every_regime():
    years = scan(every="1y")
    pooled = years.regroup({2023: "old", "2024": "old", "2025": "new"})
    assert pooled.sample_sizes()["n_observations"].to_list() == [(31 + 366) * 8, 31 * 8]
    with pytest.raises(rl.RegimelensError, match="'2025' have no new label"):
        years.regroup({"2023": "old", "2024": "old"})


def test_a_regime_cannot_be_cut():
    with pytest.raises(rl.RegimelensError, match="cannot be cut finer"):
        scan(every="1w").regroup(rl.periods("at", every="1mo"))
    with pytest.raises(rl.RegimelensError, match="cannot be cut finer"):
        scan(every="1mo").regroup(rl.periods("at", every="1d"))
    with pytest.raises(rl.RegimelensError, match="no times"):
        rl.summarize([[1.0]], regime=["a"]).regroup(rl.periods("at", every="1d"))


def test_days_without_blocks_of_time_become_a_time_series():
    """The rows of a day share a shock that lasts. As independent rows, under half would cover."""
    rng, days, features = np.random.default_rng(1), 365, 200
    shocks = lfilter([1], [1, -0.5], rng.normal(size=(days, features)), axis=0)
    values = 20 + shocks.repeat(10, axis=0) + rng.normal(size=(days * 10, features))
    labels = (np.datetime64("2023-01-01") + np.arange(days)).astype(str).repeat(10)
    daily = rl.summarize(values, regime=labels.tolist(), backend="polars")
    year = daily.regroup(rl.periods("day", every="1y")).importance()
    assert 0.9 <= ((year["importance_low"] < 20) & (year["importance_high"] > 20)).mean() < 1


def width(summary):
    table = summary.importance()
    return (table["importance_high"] - table["importance_low"]).to_numpy()


@pytest.mark.parametrize("labels", ["1d", "1w", "dates", "midnights"])
def test_a_dict_makes_a_time_series_as_periods_do(labels):
    rng, every = np.random.default_rng(2), "1w" if labels == "1w" else "1d"
    values = 20 + rng.normal(size=(26, 2)).repeat(700, axis=0) + rng.normal(size=(18_200, 2))
    day = (np.datetime64("2024-01-01") + np.arange(182)).repeat(100)
    rows = pl.DataFrame(values, schema=["a", "b"]).with_columns(at=day)
    parts = rl.summarize(rows, regime=rl.periods("at", every=every), time=False)
    expected = width(parts.regroup(rl.periods("at", every="1y")))
    if labels != every:
        kind = pl.Date if labels == "dates" else pl.Datetime
        parts = rl.summarize(rows.cast({"at": kind}), regime="at", time=False)
    found = width(parts.regroup(dict.fromkeys(parts.sample_sizes()["regime"], "all")))
    assert found == pytest.approx(expected)
    assert found == pytest.approx(width(scan(rows, every="1y")), rel=0.3)


def test_new_names_alone_leave_the_intervals():
    days = rl.summarize(ROWS[:80], regime=rl.periods("at", every="1d"), time=False)
    renamed = days.regroup({day: f"on {day}" for day in days.sample_sizes()["regime"]})
    assert width(renamed) == pytest.approx(width(days))


def half_year(odd, *, on_odd, otherwise):
    """The days of two quarters, of which the `odd` ones have other features. |z| is 9."""
    rows = ROWS.filter(pl.col("at").dt.year() == 2024, pl.col("at").dt.month() <= 6)
    rows, odd = rows.with_columns(z=9 * pl.col("a").sign()), odd(pl.col("at").dt.ordinal_day())
    parts = rows.filter(odd).select("at", *on_odd), rows.filter(~odd).select("at", *otherwise)
    return rl.Summary.from_frame(pl.concat(scan(x, every="1d").to_frame() for x in parts))


def pooled_with_warning(summary, regimes, warning):
    with pytest.warns(rl.RegimelensWarning, match=warning):
        return summary.regroup(regimes)


@pytest.mark.parametrize(
    ("days", "other"),
    [
        (half_year(lambda day: day > 92, on_odd="abz", otherwise="ab"), np.nan),
        (half_year(lambda day: day == 125, on_odd="ab", otherwise="abz"), 9),
    ],
)
def test_a_feature_in_some_of_the_pooled_periods_is_said_to_be_so(days, other):
    quarters = pooled_with_warning(days, rl.periods("at", every="1q"), "`z`.*2024-Q2")
    (found,) = findings_of(quarters)
    assert (found.feature, found.parts["2024-Q2"].periods) == ("z", (90, 91))
    assert found.parts["2024-Q2"].importance == pytest.approx(9, rel=0.1)
    assert found.others == {"2024-Q1": pytest.approx(other, rel=0.1, nan_ok=True)}


def test_a_partly_present_feature_outlasts_further_pooling():
    days = half_year(lambda day: (day > 92) & (day < 100), on_odd="abz", otherwise="ab")
    months = pooled_with_warning(days, rl.periods("at", every="1mo"), "7.*30.*2024-04")
    said = "`z`.*2024-Q2"
    quarters = pooled_with_warning(months, rl.periods("at", every="1q"), said)
    (found,) = findings_of(quarters)
    assert (found.feature, found.parts["2024-Q2"].periods) == ("z", None)


def test_a_pooled_baseline_says_what_it_leaves_out():
    days = half_year(lambda day: day == 2, on_odd="ab", otherwise="abz")
    with pytest.warns(rl.RegimelensWarning, match=r"`z`.*2024-01-01 \+"):
        found = findings_of(days, ["2024-01-01", "2024-01-02", "2024-01-03"])
    parts = [part for each in found if each.feature == "z" for part in each.parts.values()]
    assert [part.periods for part in parts] == [(2, 3)] * 179
