"""The time is found by one rule, and periods run forwards whatever the order of their rows."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import assert_same, dependence_of, read


def shocked(seed, days=40, rows=50):
    """Nothing changes, but the rows of a day share a shock."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(days * rows, 3)) * np.exp(rng.normal(0, 0.5, (days, 3))).repeat(
        rows, 0
    )
    day = (np.datetime64("2024-01-01") + np.arange(days)).repeat(rows)
    frame = pl.DataFrame(values, ["x", "y", "z"]).with_columns(day=day)
    return frame.with_columns(r=pl.when(pl.col("day") < day[len(day) // 2]).then(1).otherwise(2))


def test_days_that_share_shocks_give_few_false_findings():
    kinds = [rl.summarize(shocked(seed), regime="r").findings()["kind"][0] for seed in range(20)]
    assert kinds.count("none") >= 18


SPELLINGS = {
    "date": pl.col("day"),
    "text": pl.col("day").cast(pl.String),
    "text with a clock": pl.col("day").cast(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%SZ"),
    "number": pl.col("day").cast(pl.Int64) + 25_569,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_only_date_that_varies_is_the_time(engine, spelling):
    rows = shocked(0).with_columns(day=SPELLINGS[spelling], exported=date(2025, 1, 1))
    expected = rl.summarize(shocked(0), regime="r", time="day").importance()
    assert_same(engine.summarize(rows).importance(), expected)


def test_dates_that_never_vary_within_a_regime_leave_rows_independent(engine):
    rows = shocked(0).with_columns(day=pl.col("day").min().over("r"))
    assert dependence_of(engine.summarize(rows)) == []


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.col("day").reverse().alias("due"), "several date columns: 'day', 'due'"),
        (pl.when(pl.col("x") > 0).then("day").alias("day"), "Some rows lack a date in 'day'"),
        (pl.col("day").dt.to_string("%d/%m/%Y"), "'day' holds dates as text"),
    ],
)
def test_a_real_choice_is_refused(engine, column, message):
    rows = shocked(0).with_columns(column)
    with pytest.raises(rl.RegimelensError, match=f"{message}.*time=False"):
        engine.summarize(rows, missing="drop")
    assert dependence_of(engine.summarize(rows, time=False)) == []


def test_dates_as_text_in_what_may_be_a_stream_are_not_ignored(connection):
    rows = connection.from_arrow(shocked(0).with_columns(SPELLINGS["text"]).to_arrow())
    with pytest.raises(rl.RegimelensError, match="'day' holds dates"):
        rl.summarize(rows, regime="r")
    expected = rl.summarize(shocked(0), regime="r").importance()
    assert_same(rl.summarize(rows, regime="r", time="day").importance(), expected)


PERIODS = {
    "dates": [date(2023, 12, 31), date(2024, 1, 31), date(2024, 2, 29)],
    "times": [datetime(2024, 1, 1, hour) for hour in (9, 10, 11)],
    "years": [2023, 2024, 2025],
    "numbers": [9, 10, 11],
    "months": ["2023-12", "2024-01", "2024-03"],
    "named months": ["Dec 2023", "Feb 2024", "Mar 2024"],
    "quarters": ["Q4 2023", "Q1 2024", "Q2 2024"],
    "days first": ["31/12/2023", "31/01/2024", "01/03/2024"],
    "months first": ["12/31/2023", "01/31/2024", "03/01/2024"],
    "numbered": ["week 9", "week 10", "week 11"],
}


def tripled(labels, seed):
    """x triples in the last period. The rows come in any order, and first the newest first."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, 1500))
    rows = pl.DataFrame({"r": pl.Series(labels).gather(np.arange(1500) // 500), "y": y})
    rows = rows.with_columns(x=x * np.repeat([1, 1, 3], 500))
    return rows[rng.permutation(1500)] if seed else rows.reverse()


@pytest.mark.parametrize("kind", PERIODS)
def test_shuffling_the_rows_changes_no_pair(quick_engine, kind):
    labels = PERIODS[kind]
    for seed in range(3):
        summary = quick_engine.summarize(tripled(labels, seed), backend="polars")
        found = summary.findings(consecutive=True)
        assert found.select("regime_a", "regime_b").rows() == [(*labels[:2],), (*labels[1:],)]
        assert found["change"][1] == pytest.approx(3, rel=0.2)
        for table in (summary.stability(), summary.changes()):
            pairs = read(table).select("regime_a", "regime_b").rows()
            assert all(labels.index(a) < labels.index(b) for a, b in pairs)


@pytest.mark.parametrize("kind", PERIODS)
def test_shuffling_the_rows_changes_no_exit_code(run, kind):
    labels = [str(label) for label in PERIODS[kind]]
    for seed in range(3):
        tripled(labels, seed).write_csv("rows.csv")
        run("check rows.csv --regime r --latest --baseline", labels[0], code=1)
        tripled(labels, seed).filter(pl.col("r") != labels[2]).write_csv("calm.csv")
        run("check calm.csv --regime r --latest --baseline", labels[0])


def test_the_basic_functions_keep_the_order_of_the_rows():
    found = rl.per_regime_importance(tripled(PERIODS["years"], 0), regime="r")
    assert found.columns == ["feature", "2025", "2024", "2023"]


def test_no_guess_decides_which_regime_is_the_latest(run):
    tripled(["old", "recent", "new"], 0).write_csv("rows.csv")
    assert "Nothing says" in run("check rows.csv --regime r --latest --baseline old", code=2).stderr
    with pytest.raises(rl.RegimelensError, match="another order if the day is first"):
        rl.summarize(tripled(["01/02/2024", "02/01/2024", "03/01/2024"], 0), regime="r")
