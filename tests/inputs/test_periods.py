from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import regimelens as rl
from tests.support import assert_same, read, series

HOURS = [datetime(2024, 1, 30) + timedelta(hours=h) for h in range(96)]
NEW_YORK = ZoneInfo("America/New_York")
SPELLINGS = {
    "1d": lambda t: f"{t:%Y-%m-%d}",
    "1w": lambda t: f"{t:%G-W%V}",
    "1mo": lambda t: f"{t:%Y-%m}",
    "1q": lambda t: f"{t.year}-Q{'111222333444'[t.month - 1]}",
    "1y": lambda t: str(t.year),
}
# Around 1970, the turn of an ISO year, and the hours that the connection's zone skips and repeats.
STARTS = [
    datetime(1969, 12, 27),
    datetime(2020, 12, 27),
    datetime(2024, 3, 9),
    datetime(2024, 10, 30),
]
EDGES = [
    start + timedelta(minutes=90 * step, microseconds=-1) for start in STARTS for step in range(150)
]


@pytest.mark.parametrize("every", SPELLINGS)
@pytest.mark.parametrize("kind", ["naive", "date", "instant"])
def test_calendar_periods_match_pythons(engine, every, kind):
    given = {
        "naive": EDGES,
        "date": [t.date() for t in EDGES],
        "instant": [t.replace(tzinfo=UTC) for t in EDGES],
    }[kind]
    local = [t.astimezone(NEW_YORK) for t in given] if kind == "instant" else given
    found = engine.sizes(
        {"t": given[::-1]}, rl.periods("t", every=every, time_zone="America/New_York")
    )
    assert list(found.items()) == list(Counter(map(SPELLINGS[every], local)).items())


def test_a_period_that_ends_on_a_date_has_that_whole_day(engine):
    ranges = {"jan": ("2024-01-01", date(2024, 1, 31)), "feb": ("2024-02-01", None)}
    assert engine.sizes({"t": HOURS}, rl.periods("t", ranges)) == {"jan": 48, "feb": 48}


def test_a_period_that_ends_on_a_time_has_that_instant(engine):
    ranges = [(None, "2024-01-30 05:00"), ("2024-01-30 05:00:01", None)]
    expected = {"until 2024-01-30 05:00:00": 6, "from 2024-01-30 05:00:01": 90}
    assert engine.sizes({"t": HOURS}, rl.periods("t", ranges)) == expected


def test_dates_are_read_in_the_given_zone_or_the_columns_and_never_the_connections(engine):
    instants = pa.array(
        [t.replace(tzinfo=UTC) for t in HOURS], pa.timestamp("us", "America/New_York")
    )
    ranges = {"jan": (None, "2024-01-31"), "feb": ("2024-02-01", None)}
    for how in ({"ranges": ranges}, {"every": "1mo"}):
        counts = [
            list(engine.sizes({"t": instants}, rl.periods("t", **how, time_zone=zone)).values())
            for zone in ("Asia/Tokyo", None)
        ]
        assert counts == [[39, 57], [53, 43] if engine.ordered else [48, 48]]


@pytest.mark.parametrize("zone", ["America/New_York", timezone(timedelta(hours=-5))])
def test_a_datetime_index(zone):
    index = pd.DatetimeIndex(HOURS, tz="UTC").tz_convert(zone)
    frame = pd.DataFrame({"x": np.ones(96)}, index=index)
    for column in ("index", index):
        sizes = rl.regime_sample_sizes(frame, regime=rl.periods(column, every="1mo"))
        assert sizes.n_observations.tolist() == [53, 43]
    assert len(rl.regime_sample_sizes(rl.periods(index, every="1d"))) == 5


def test_rows_outside_every_period(engine):
    def sizes(**options):
        return engine.sizes(
            {"t": HOURS}, rl.periods("t", {"x": ("2024-01-31", "2024-01-31")}, **options)
        )

    with pytest.raises(rl.RegimelensError, match="72 rows with a time outside every period"):
        sizes()
    with pytest.warns(rl.RegimelensWarning, match="Dropped 72 rows"):
        assert sizes(outside="drop") == {"x": 24}
    assert sizes(outside="rest") == {"rest": 72, "x": 24}


def test_a_missing_time_is_not_outside(engine):
    with pytest.raises(rl.RegimelensError, match="1 row with a missing time in 't'"):
        engine.sizes({"t": [1.0, np.nan]}, rl.periods("t", [(0, 5)], outside="rest"))


def test_one_label_with_several_periods_is_one_regime(engine):
    ranges = {
        "odd": [(n, n) for n in range(1, 80, 2)],
        "even": [(n, n + 0.5) for n in range(0, 80, 2)],
    }
    assert engine.sizes({"t": range(80)}, rl.periods("t", ranges)) == {"even": 40, "odd": 40}


def test_periods_imply_time(engine):
    data = series().with_columns(r=pl.col("t").dt.strftime("%Y-%m"))
    found = engine.summarize(data.drop("r"), regime=rl.periods("t", every="1mo"))
    assert_same(found.importance(), rl.summarize(data, regime="r", time="t").importance())


def test_periods_combine_with_other_keys(engine):
    sizes = engine.sizes({"t": HOURS, "r": ["a", "b"] * 48}, ["r", rl.periods("t", every="1y")])
    assert sizes == {"a / 2024": 48, "b / 2024": 48}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"ranges": {"a": ("2024-01-01", "2024-02-01"), "b": ("2024-02-01", None)}},
            "'a' .* and 'b' .* overlap",
        ),
        ({"ranges": {"a": ("2024-02-01", "2024-01-31")}}, "end before they start: 'a'"),
        ({"ranges": [("01/02/2024", None)]}, "Cannot read '01/02/2024'"),
        ({"ranges": {"a": "2024-01-01"}}, "is a pair"),
        ({"ranges": [(1, 2)]}, "need numbers, but 't' holds dates"),
        ({"ranges": [("2024-01-01 00:00Z", None)]}, "has none"),
        ({"every": "daily"}, "every must be"),
        ({"every": "1d", "time_zone": "Mars/'Olympus"}, "Unknown time zone"),
        ({}, "either ranges or every"),
    ],
)
def test_bad_periods_are_named(options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.regime_sample_sizes(pl.DataFrame({"t": HOURS}), regime=rl.periods("t", **options))


def test_calendar_periods_need_dates():
    with pytest.raises(rl.RegimelensError, match="need dates, but 't' holds numbers"):
        rl.regime_sample_sizes(pl.DataFrame({"t": [1]}), regime=rl.periods("t", every="1d"))


@pytest.mark.parametrize(
    "times",
    [
        pl.col("t"),
        pl.col("t").dt.replace_time_zone("UTC"),
        pl.col("t").dt.date(),
        pl.int_range(pl.len()),
    ],
    ids=["timestamps", "instants", "dates", "numbers"],
)
def test_a_break_is_found_within_one_block(engine, times):
    frame = engine.frame(series().drop("r").with_columns(t=times))
    found = rl.detect_breaks(frame, time="t", n_breaks=1)
    with pytest.warns(rl.RegimelensWarning, match="optimistic"):
        sizes = read(rl.summarize(frame, regime=found).sample_sizes())["n_observations"]
    assert sizes.to_list() == pytest.approx([1500, 300], abs=24)


def test_more_breaks_than_the_times_allow_are_refused():
    with pytest.raises(rl.RegimelensError, match="at most 4"):
        rl.detect_breaks(np.ones((20, 1)), time=range(20), n_breaks=5)
