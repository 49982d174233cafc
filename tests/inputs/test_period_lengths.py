"""Periods of hours, and of several days, weeks, months or years."""

from collections import Counter
from datetime import date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest

import regimelens as rl
from regimelens._sums import Period
from tests.calendars import CUTS, INSTANTS, LENGTHS, expected_sizes, label_of, on_the_wall


def test_every_length_matches_pythons(engine):
    regime = [rl.periods("t", every=every, time_zone=zone) for every, zone in CUTS]
    assert engine.sizes({"t": INSTANTS}, regime) == expected_sizes()


@pytest.mark.parametrize(("every", "kind"), [("1h", "naive"), ("3d", "date"), ("2w", "naive")])
def test_times_without_a_zone_are_taken_as_they_stand(quick_engine, every, kind):
    times = [time.replace(tzinfo=None) for time in INSTANTS]
    given = [time.date() for time in times] if kind == "date" else times
    found = quick_engine.sizes({"t": given[::-1]}, rl.periods("t", every=every))
    assert list(found.items()) == list(Counter(label_of(time, every) for time in times).items())


def test_a_column_with_a_fixed_offset_of_half_an_hour():
    times = pd.DatetimeIndex(INSTANTS).tz_convert(timezone(-timedelta(hours=3, minutes=30)))
    found = rl.regime_sample_sizes(rl.periods(times, every="2h"))
    expected = Counter(label_of(time.replace(tzinfo=None), "2h") for time in times)
    assert dict(zip(found.regime, found.n_observations, strict=True)) == expected


@pytest.mark.parametrize("every", LENGTHS)
def test_a_label_says_its_start_and_length_and_sorts_in_time(every):
    times = on_the_wall("UTC")
    labels = [label_of(time, every) for time in times]
    assert labels == sorted(labels)
    for time, label in zip(times, labels, strict=True):
        period = Period.named(label)
        assert period.every == every
        assert period.start <= time.replace(microsecond=0) <= period.end


@pytest.mark.parametrize(
    "label",
    ["2024-03-31 17:00", "2024-03-31 17:00 (6h)", "2024-03-31 (1d)", "2024-02 (6mo)", "2024 (EU)"],
)
def test_other_text_names_no_period(label):
    assert Period.named(label) is None


def test_equal_lengths_are_the_same_periods():
    same = {"24h": "1d", "72h": "3d", "14d": "2w", "3mo": "1q", "2q": "6mo", "24mo": "2y"}
    assert {every: rl.periods("t", every=every).every for every in same} == same


@pytest.mark.parametrize(
    ("every", "message"),
    [
        ("1m", "minutes or months.*'1mo'"),
        ("5h", "divide a day"),
        ("36h", "divide a day"),
        ("5mo", "divide a year"),
        ("3q", "divide a year"),
        *[(every, "whole number") for every in ("0d", "-1d", "1.5h", "h", "30min", "", 6, ["1d"])],
    ],
)
def test_lengths_without_an_anchor_or_a_meaning_are_refused(every, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.periods("t", every=every)


def test_dates_have_no_hours(quick_engine):
    with pytest.raises(rl.RegimelensError, match="'t' holds only dates"):
        quick_engine.sizes({"t": [date(2024, 1, 1), date(2024, 1, 2)]}, rl.periods("t", every="6h"))


def test_midnights_are_dates_unless_there_is_only_one():
    rows = pl.DataFrame({"t": [datetime(2024, 1, 1), datetime(2024, 1, 2)] * 9, "x": range(18)})
    hours = rl.periods("t", every="1h")
    with pytest.raises(rl.RegimelensError, match="'t' holds only dates"):
        rl.summarize(rows.cast({"x": float}), regime=hours)
    assert rl.regime_sample_sizes(rows[::2], regime=hours)["regime"][0] == "2024-01-01 00:00 (1h)"
