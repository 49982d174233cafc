"""Periods of hours and of multiples, in every dialect."""

from itertools import combinations

import numpy as np
import polars as pl

import regimelens as rl
from tests.calendars import CUTS, INSTANTS, expected_sizes, label_of, on_the_wall
from tests.support import assert_same


def test_every_length_matches_pythons(db):
    regime = [rl.periods("t", every=every, time_zone=zone) for every, zone in CUTS]
    found = db.run("sample_sizes", db.store(pl.DataFrame({"t": INSTANTS})), regime=regime)
    assert dict(found.select("regime", "n_observations").rows()) == expected_sizes()


def test_hours_are_summed_and_paired_in_order_of_time(quick_db):
    values = np.random.default_rng(0).normal(size=(len(INSTANTS), 3))
    frame = pl.DataFrame(values, schema=list("abc")).with_columns(t=pl.Series(INSTANTS))
    table, regime = quick_db.store(frame), rl.periods("t", every="6h", time_zone="Asia/Kolkata")
    expected = rl.summarize(frame, regime=regime).importance()
    assert_same(quick_db.summarize(table, regime=regime).importance(), expected)
    labels = sorted({label_of(time, "6h") for time in on_the_wall("Asia/Kolkata")})
    pairs = quick_db.run("stability", table, regime=regime)
    assert [row[:2] for row in pairs.rows()] == list(combinations(labels, 2))
