"""Pairs of regimes run forwards in time, in the macros and in every dialect's templates."""

from datetime import date, datetime
from itertools import combinations

import duckdb
import polars as pl
import pytest

import regimelens as rl

DAYS = [date(2023, 4, 30), date(2023, 12, 1), date(2024, 2, 13), date(2024, 10, 2)]
SPELLINGS = [
    *("%Y-%m", "%Y/%m", "%Y%m", "%YM%m", "%m/%Y", "%m-%Y", "%m.%Y", "%Y %b", "%b %Y", "%B %Y"),
    *("%b-%y", "%Y-%m-%d", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d/%m/%Y", "%m/%d/%Y"),
    "Denmark / %b %Y",
]
# Each from the oldest to the newest.
LABELS = {
    "dates": DAYS,
    "timestamps": [datetime(2024, 3, 1, hour) for hour in (2, 9, 10)],
    "years": [1999, 2000, 2024],
    "integers": [-2000, 9, 10, 2024, 20000],
    "floats": [-1.5, 2024.25, 2024.5],
    "numbers as text": ["9", "10", "100"],
    "unpadded months": ["2023-11", "2024-2", "2024-10"],
    "unpadded months first": ["11/2023", "2/2024", "10/2024"],
    "quarters": ["Q4 2023", "Q1 2024", "Q2 2024"],
    "halves": ["H2-2023", "H1-2024"],
    "fiscal quarters": ["FY2023 Q4", "FY2024 Q1"],
    "weeks": ["2023-W52", "2024-W2", "2024-W10"],
    "centuries": ["Dec-99", "Jan-00"],
    "days of a month": ["9 Mar 2024", "10 Mar 2024"],
    "firsts of months": ["01/12/2023", "01/02/2024", "01/03/2024"],
    "no times": ["boom", "calm", "crisis"],
    **{spelling: [f"{day:{spelling}}" for day in DAYS] for spelling in SPELLINGS},
}
AMBIGUOUS = ["01/02/2024", "02/01/2024"]


def newest_first(labels):
    """The importance of x triples from each regime to the next."""
    rows = [(label, sign * 3.0**n, sign / 2) for n, label in enumerate(labels) for sign in (1, -1)]
    return pl.DataFrame(rows[::-1], ["r", "x", "y"], orient="row")


def run_forwards(labels, stability, changes):
    assert stability.select("regime_a", "regime_b").rows() == [*combinations(labels, 2)]
    found = changes.filter(feature="x").select("regime_b", "ratio").rows()
    assert found == [(label, 3.0**n) for n, label in enumerate(labels) if n]


def templates_run_forwards(db, labels):
    table = db.store(newest_first(labels))
    run_forwards(labels, db.run("stability", table), db.run("changes", table, baseline=labels[0]))


@pytest.mark.parametrize("kind", LABELS)
def test_macros(connection, kind):
    labels = LABELS[kind]
    rl.sql.install(connection)
    connection.from_arrow(newest_first(labels).to_arrow()).create("t")
    stability = connection.sql("FROM regime_stability('t', 'r')").pl()
    changes = connection.sql(f"FROM regime_changes('t', 'r', '{labels[0]}')").pl()
    run_forwards(labels, stability, changes)


@pytest.mark.parametrize("kind", LABELS)
def test_templates(quick_db, kind):
    templates_run_forwards(quick_db, LABELS[kind])


@pytest.mark.parametrize(
    "labels",
    [
        ["calm", "Dec-99", "Q4 2022", "3/2023", "9 Apr 2023", "30/04/2023", "01/12/2023"],
        LABELS["numbers as text"],
    ],
    ids=["spellings", "numbers"],
)
def test_every_dialect_reads_the_spellings(db, labels):
    templates_run_forwards(db, labels)


def test_templates_refuse_days_whose_order_is_unknown(db):
    with pytest.raises(rl.RegimelensError) as caught:
        db.run("stability", db.store(newest_first(AMBIGUOUS)))
    assert "Cast the labels to dates" in str(caught.value.__cause__)


def test_macros_refuse_days_whose_order_is_unknown(connection):
    rl.sql.install(connection)
    connection.from_arrow(newest_first(AMBIGUOUS).to_arrow()).create("t")
    with pytest.raises(duckdb.Error, match="Cast the labels to dates"):
        connection.sql("FROM regime_stability('t', 'r')").fetchall()
