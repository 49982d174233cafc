"""Files that disagree, spell one label in two ways, or hold the same rows."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import polars as pl
import pytest

import regimelens as rl
from tests.support import series

ROWS = series(120)
NOON = datetime(2024, 1, 13, 12)


def lines(run, line, *more, value="importance"):
    said = json.loads(run(line, *more, "--format", "json").stdout)
    return [(each["regime"], each[value]) for each in said]


def sizes(run, line):
    return dict(lines(run, f"sizes {line}", value="n_observations"))


def refusals(run, line, *files):
    """The message for every order of the files."""
    return [run(line, *order, code=2).stderr.splitlines()[-1] for order in permutations(files)]


def save(**files):
    for name, columns in files.items():
        ending = name.partition("_")[2]
        rows = pl.DataFrame({"r": "a", "x": [1.5]} | columns)
        getattr(rows, f"write_{ending}")(name.replace("_", "."))
    return [name.replace("_", ".") for name in files]


def zoned(zone):
    return pl.Series([NOON.replace(tzinfo=UTC)]).dt.convert_time_zone(zone)


@pytest.mark.parametrize(
    ("one", "other", "words"),
    [
        ({"x": 1}, {"x": 1, "X": 100}, "'X', 'x'"),
        ({"a b": 1.5}, {"a b": 1.5, "a_b": 2.5}, "'a b', 'a_b'"),
        ({}, {"x": True}, "'x' holds"),
        ({}, {"x": "high"}, "'x' holds"),
        ({}, {"x": date(2024, 1, 1)}, "'x' holds"),
        ({}, {"x": [[1.5]]}, "'x' holds"),
        ({"r": 1}, {"r": date(2024, 1, 1)}, "'r' holds"),
        ({"t": NOON}, {"t": zoned("UTC")}, "'t' has a time zone in 'b.parquet', but none"),
        ({"r": NOON}, {"r": "2024-01-13T12:00Z"}, "'r' has a time zone in 'b.parquet', but none"),
        ({"t": "2024-01-13"}, {"t": "2024-01-13 12:00+01"}, "'t' has a time zone in 'b.parquet'"),
    ],
)
def test_files_that_disagree_are_named_in_either_order(run, one, other, words):
    for said in refusals(run, "importance --regime r", *save(a_parquet=one, b_parquet=other)):
        assert all(each in said for each in ("'a.parquet'", "'b.parquet'", words)), said


def test_names_that_every_file_tells_apart_stay_apart(run):
    files = save(a_csv={"x": 1.5, "X": 100.5}, b_parquet={"X": 200.5, "x": 2.5})
    assert lines(run, "importance --regime r", *files) == [("a", 2), ("a", 150.5)]


def test_a_disagreement_in_a_column_that_is_not_used_is_no_fault(run):
    files = save(a_parquet={"t": NOON, "n": [[1]]}, b_parquet={"t": zoned("UTC"), "n": "many"})
    assert lines(run, "importance --regime r --no-time", *files) == [("a", 1.5)]


def test_a_column_that_is_empty_in_one_file_has_missing_values(run):
    files = save(a_csv={"y": None}, b_csv={"y": 3.5})
    assert "'y' (1)" in run("importance --regime r", *files, code=2).stderr
    assert lines(run, "importance --regime r --missing zero", *files) == [("a", 1.5), ("a", 1.75)]


def test_periods_are_cut_in_one_time_zone(run):
    save(a_parquet={"t": zoned("Pacific/Auckland")}, b_csv={"t": zoned("UTC")})
    assert sizes(run, "b.csv a.parquet --every 1d") == {"2024-01-14": 2}
    files = ["a.parquet", *save(c_parquet={"t": zoned("Europe/Paris")})]
    assert all("--time-zone" in said for said in refusals(run, "sizes --every 1d", *files))
    assert sizes(run, "a.parquet c.parquet --every 1d --time-zone UTC") == {"2024-01-13": 2}


def test_each_file_has_its_own_spelling_of_dates_and_settles_the_doubt_of_another(run):
    save(a_csv={"t": "2024-03-01"}, b_csv={"t": "02/03/2024"}, c_csv={"t": "13/03/2024"})
    assert sizes(run, "*.csv --every 1mo") == {"2024-03": 3}
    assert "'t' of 'b.csv' are ambiguous" in run("sizes a.csv b.csv --every 1mo", code=2).stderr
    assert sizes(run, "a.csv b.csv --every 1mo --date-format %d/%m/%Y") == {"2024-03": 2}


SPELLINGS = [
    (NOON, "2024-01-13T12:00:00.000000"),
    (NOON.replace(tzinfo=UTC), "2024-01-13 13:00:00+01:00"),
    (NOON.date(), "2024-01-13 00:00:00"),
    (NOON.date(), datetime(2024, 1, 13)),
    (1.5, "1.50"),
    (Decimal("1.10"), 1.1),
    (pl.Series([0.1], dtype=pl.Float32), 0.1),
    (True, "t"),
    (True, 1),
]


@pytest.mark.parametrize("first", ["a.parquet", "stored.parquet"])
@pytest.mark.parametrize(("one", "other"), [*SPELLINGS, (NOON.date(), "13/01/2024")], ids=repr)
def test_one_label_in_two_spellings_is_one_regime(run, first, one, other):
    second = "b_csv" if isinstance(other, str) else "b_parquet"
    _, second = save(a_parquet={"r": one}, **{second: {"r": other, "x": 2.5}})
    run("summarize a.parquet --regime r -o stored.parquet")
    ((_, importance),) = lines(run, "importance --regime r --disjoint", second, first)
    assert importance == 2


@pytest.mark.parametrize("keys", [["r"], ["k", "r"]])
@pytest.mark.parametrize(("one", "other"), SPELLINGS, ids=repr)
def test_merge_knows_a_label_by_its_value(one, other, keys):
    if len(keys) > 1 and not isinstance(one, date):
        one, other = True, "TRUE"
    a, b = (
        rl.summarize(pl.DataFrame({"k": "k", "r": label, "x": [x]}), regime=keys)
        for label, x in ((one, 1.5), (other, 2.5))
    )
    for merged in (a.merge(b), b.merge(a)):
        assert merged.importance()["importance"].to_list() == [2]


def test_merge_keeps_apart_what_is_apart():
    def summary(*labels):
        return rl.summarize(pl.DataFrame({"r": labels, "x": 1.5}), regime="r")

    assert len(summary("1.0").merge(summary("1")).sample_sizes()) == 2
    for one, other in [
        (summary(1.1), summary("1.1", "1.10")),
        (summary(NOON), summary(NOON.replace(tzinfo=UTC))),
    ]:
        with pytest.raises(rl.RegimelensError, match="labels differ in type"):
            one.merge(other)


@pytest.mark.parametrize("command", ["findings", "why"])
def test_a_baseline_may_be_typed_in_any_spelling(run, command):
    rows = ROWS.select("a", shap_a="a", r=pl.col("r") == "calm")
    rows[::2].write_parquet("a.parquet")
    rows[1::2].write_csv("b.csv")
    assert "True → False" in run(f"{command} a.parquet b.csv --regime r --baseline true").stdout


@pytest.fixture
def folder(run):
    Path("data").mkdir()
    ROWS[:90].write_csv("data/old.csv")
    run("summarize data --regime r -o data/history.parquet")


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("files", ["data", "data/*", "data/history.parquet data/old.csv"])
def test_a_summary_does_not_count_beside_its_rows(run, files):
    said = run(f"sizes {files} --regime r", code=2).stderr
    assert "count twice" in said
    assert "'data/history.parquet'" in said


@pytest.mark.usefixtures("folder")
def test_nor_once_more_rows_have_come(run):
    series(120, seed=1)[::7].write_csv("data/new.csv")
    said = run("sizes data --regime r", code=2).stderr
    assert "count twice" in said
    assert "'data/old.csv'" in said
    named = "data/history.parquet data/new.csv --regime r"
    assert "would count twice" in run(f"sizes data/old.csv {named}", code=2).stderr
    # Without times, no sums show that the rows are the same.
    run("summarize data/old.csv --regime r --no-time -o data/history.parquet")
    named += " --no-time"
    assert "--disjoint" in run(f"sizes data/old.csv {named}", code=2).stderr
    assert sum(sizes(run, f"{named} --disjoint").values()) == 90 + 18


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("1.10", "1.1")])
def test_labels_that_are_one_number_are_refused_unless_they_are_meant_to_differ(run, one, other):
    save(a_csv={"r": one}, b_csv={"r": other})
    assert "are the same number" in run("sizes a.csv b.csv --regime r", code=2).stderr
    assert sizes(run, "a.csv b.csv --regime r --keep-case") == {one: 1, other: 1}


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("kept", "words"),
    [
        (pl.col("regime") != "crisis", "2 of its 3 regimes"),
        (pl.col("feature") != "c", "3 of its 4"),
    ],
)
def test_check_does_not_pass_a_summary_that_lost_its_change(run, form, kept, words):
    stored = rl.summarize(series(), regime="r", time="t").to_frame().filter(kept)
    getattr(stored, f"write_{form}")("cut")
    said = run("check cut --baseline calm", code=2).stderr
    assert "'cut'" in said
    assert words in said


def test_a_history_that_lost_a_period_is_refused_by_every_command(run):
    history = rl.History("store")
    for day, features in ((1, "ab"), (2, "abc")):
        history.add(rl.summarize(ROWS.select(*features), regime=[f"2024-01-0{day}"] * 120))
    file = "store/blocks-000001.parquet"
    pl.read_parquet(file).filter(regime="2024-01-01").write_parquet(file)
    assert "is not whole" in run("sizes store", code=2).stderr


@pytest.mark.parametrize("given", ["store", "store/*", "store/history.parquet", "link.parquet"])
def test_a_history_is_one_input_however_it_is_named(run, given):
    rl.History("store").add(rl.summarize(ROWS.select("a", "b"), regime=["2024-01-01"] * 120))
    Path("link.parquet").symlink_to("store/history.parquet")
    said = run(f"sizes {given} --format csv").stdout
    assert pl.read_csv(said.encode())["n_observations"].to_list() == [120]
