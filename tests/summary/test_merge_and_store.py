from datetime import date
from functools import reduce
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regimelens as rl
from tests.support import assert_same, read, series

DATA = series().with_columns(id=pl.int_range(pl.len()) % 300, w=pl.int_range(pl.len()) % 3 + 0.5)
FEATURES = list("abcd")


def summarize(rows, features=FEATURES, **options):
    return rl.summarize(rows, regime="r", features=features, **(options or {"time": "t"}))


@pytest.mark.parametrize(
    "options", [{"time": "t"}, {"cluster": "id"}, {"time": "t", "weight": "w"}]
)
@given(cuts=st.sets(st.integers(1, len(DATA) - 1), max_size=4), shuffle=st.booleans())
def test_merged_partitions_give_the_whole_tables_intervals(options, cuts, shuffle):
    rows = DATA.sample(fraction=1, shuffle=shuffle, seed=0)
    edges = [0, *sorted(cuts), len(rows)]
    parts = [summarize(rows[a:b], **options) for a, b in pairwise(edges)]
    assert_same(
        reduce(rl.Summary.merge, parts[::-1]).importance(), summarize(DATA, **options).importance()
    )


@pytest.mark.parametrize("options", [{"cluster": "id"}, {"time": False}])
def test_periods_stay_in_order_of_time_when_an_early_one_comes_late(engine, options):
    rows = DATA.drop("r").with_columns(t=pl.int_range(pl.len()))
    regime = rl.periods("t", {"spring": (0, 99), "summer": (100, 199), "autumn": (200, None)})
    late, early = (
        rl.summarize(engine.frame(part), regime=regime, features=FEATURES, **options).to_frame()
        for part in (rows[200:], rows[:200])
    )
    merged = rl.Summary.from_frame(late).merge(rl.Summary.from_frame(early))
    assert read(merged.sample_sizes())["regime"].to_list() == ["spring", "summer", "autumn"]


def test_many_small_parts_of_independent_rows_still_give_intervals():
    rows = pl.DataFrame({"r": "a", "x": np.random.default_rng(0).normal(size=600)})
    parts = [rl.summarize(part, regime="r") for part in rows.iter_slices(2)]
    found = reduce(rl.Summary.merge, parts).importance().row(0, named=True)
    half_width = 1.96 * rows["x"].abs().std() / 600**0.5
    assert found["reliable"]
    assert found["importance_high"] - found["importance"] == pytest.approx(half_width, rel=0.4)


def test_merging_matches_features_by_name(engine):
    old = engine.summarize(DATA[:1000], features=FEATURES, time=False)
    new = engine.summarize(DATA[1000:], features=FEATURES[::-1], time=False)
    columns = ["regime", "feature", "importance", "signed_mean", "std"]
    found = read(old.merge(new).importance())[columns]
    assert_same(found, summarize(DATA).importance()[columns], rel=1e-10)
    order = ["calm", "boom", "crisis"]
    assert found["regime"].unique(maintain_order=True).to_list() == (
        order if engine.ordered else sorted(order)
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: summarize(DATA, list("abc")), "only one has the features 'd'"),
        (lambda: summarize(DATA, time=False), "dates, the other on independent rows"),
        (lambda: summarize(DATA, time="id"), "numeric time"),
        (lambda: summarize(DATA, time="t", weight="w"), "only one is weighted"),
        (lambda: summarize(DATA.with_columns(r=1)), "labels differ in type"),
        (lambda: summarize(DATA).to_frame(), "from_frame"),
    ],
)
def test_summaries_that_do_not_fit_are_refused(other, message):
    with pytest.raises(rl.RegimelensError, match=message):
        summarize(DATA).merge(other())


def test_merging_the_same_rows_twice_is_refused():
    with pytest.raises(rl.RegimelensError, match="count twice"):
        summarize(DATA).merge(summarize(DATA))


@pytest.mark.parametrize(
    "options", [{"time": "t", "weight": "w"}, {"cluster": "id"}, {"time": False}]
)
def test_a_stored_summary_survives_parquet_and_a_database(engine, options, tmp_path):
    rows = DATA.with_columns(r=pl.col("r").replace_strict({"calm": 3, "boom": 1, "crisis": 2}))
    summary = engine.summarize(rows, features=FEATURES[::-1], **options)
    read(summary.to_frame()).sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "s")
    stored = pl.read_parquet(tmp_path / "s").rename(str.upper)
    opened = rl.Summary.from_frame(engine.frame(stored))
    assert repr(opened) == repr(summary)
    assert read(opened.importance()).equals(read(summary.importance()))
    assert read(opened.stability()).equals(read(summary.stability()))


def test_labels_keep_their_type_in_storage():
    stored = summarize(DATA.with_columns(r=pl.col("t").dt.date().dt.month_start())).to_frame()
    assert rl.Summary.from_frame(stored).sample_sizes()["regime"][0] == date(2024, 1, 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: t.head(1000), "do not add up"),
        (lambda t: t[1:], "exactly one line per feature"),
        (lambda t: pl.concat([t, t]), "exactly one line per feature"),
        (lambda t: t.drop("sum_signed"), "lacks the columns 'sum_signed'"),
        (lambda t: t.drop("format_version"), "format_version column"),
        (lambda t: t.with_columns(format_version=5), "format_version 5.*upgrade"),
        (lambda t: t.with_columns(sum_abs=np.nan), "sum_abs has missing"),
        (lambda t: t.with_columns(sum_abs=-1), "sum_abs has negative"),
        (lambda t: t.with_columns(basis=pl.lit("dice")), "unknown"),
        (lambda t: t.clear(), "no rows"),
        (lambda t: t.filter(pl.col("regime") != "crisis"), "2 of its 3 regimes"),
        (lambda t: t.filter(pl.col("feature") != "b"), "3 of its 4 features"),
        (lambda t: t.drop("n_regimes"), "lacks the columns 'n_regimes'"),
        (
            lambda t: pl.concat([t, t.with_columns(pl.col("part_sum") * (1 + 1e-14))]),
            "same rows of 'calm', 'boom', 'crisis' twice",
        ),
    ],
)
def test_a_damaged_table_is_refused(damage, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.Summary.from_frame(damage(summarize(DATA).to_frame()))


def test_format_version_1_opens_whole():
    """The fixture is never remade: it stands for what users have stored."""
    stored = pl.read_csv(Path(__file__).with_name("format_version_1.csv"))
    summary = rl.Summary.from_frame(stored)
    rows = pl.DataFrame(
        {
            "r": ["old"] * 4 + ["new"] * 4,
            "day": range(8),
            "y": [1.0, -3, 2, 6, 1, 1, -2, 0],
            "x": [0.5, 0, 1, 2, 4, -8, 3, 9],
        }
    )
    assert summary.importance()["importance"].to_list() == [3, 0.875, 1, 6]
    assert_same(summary.importance(), rl.summarize(rows, regime="r", time="day").importance())
    assert "(day)" in repr(summary)
