"""The nightly command: what it stores, says and exits with."""

import json
import re
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from lightgbm import LGBMRegressor

import regimelens as rl
from tests.summary.test_monitor import days, label, times
from tests.support import series

ROWS = days(64).rename({"d": "<i>d"})
NIGHTLY = f"monitor store --time day --every 1d --exclude n --reference {label(0)}..{label(59)}"


@pytest.fixture(autouse=True)
def backfilled(run):
    ROWS.filter(pl.col("n") < 62).write_parquet("past.parquet")
    run(NIGHTLY, "past.parquet")


def tonight(rows=ROWS, day=62):
    rows.filter(n=day).write_csv("tonight.csv")
    return "tonight.csv"


def stored():
    return rl.History("store").summary().sample_sizes()["n_observations"].to_list()


def test_a_rerun_changes_nothing(run):
    first, second = (run(NIGHTLY, tonight()).stdout for _ in range(2))
    assert first == second
    assert first.startswith(f"{label(62)}: ok")
    assert stored() == [20] * 63


def test_an_alarm_exits_with_1_and_is_told_in_json_and_on_the_page(run):
    file = tonight(times(ROWS, ["<i>d"], 10, 62))
    said = json.loads(run(NIGHTLY, file, "--format", "json", "--report", "a.html", code=1).stdout)
    assert (said["regime"], said["status"], said["feature"]) == (label(62), "alarm", "<i>d")
    assert said["ratio"] == pytest.approx(10, rel=0.15)
    page = Path("a.html").read_text("utf-8")
    assert re.search(f'verdict found"><h2[^<]*{label(62)}', page)
    assert "<bdi>&lt;i&gt;d</bdi>" in page
    assert "<i>d" not in page


def test_an_alarm_in_any_new_day_fails_also_when_retried(run):
    times(ROWS, "abc", 10, 62, 62).write_parquet("all.parquet")
    for _ in range(2):
        assert run(NIGHTLY, "all.parquet", code=1).stdout.startswith(f"{label(62)}: alarm")
    # The next night's export holds the old alarm too.
    pl.concat([pl.read_parquet("all.parquet"), dated(64, 20)]).write_parquet("all.parquet")
    assert run(NIGHTLY, "all.parquet").stdout.startswith(f"{label(64)}: ok")


def test_filling_a_new_history_passes_over_old_alarms_and_tells_of_them(run):
    times(ROWS, "abc", 10, 61, 61).write_parquet("all.parquet")
    for _ in range(2):
        said = run(NIGHTLY.replace("store", "other"), "all.parquet", "--format", "json").stdout
        assert [line["regime"] for line in json.loads(said)["alarms_in_added"]] == [label(61)]


def test_a_day_of_far_too_few_rows_is_an_alarm(run):
    dated(62, 2).write_csv("thin.csv")
    assert "2 a period, where 20 were expected" in run(NIGHTLY, "thin.csv", code=1).stdout
    run(NIGHTLY, code=1)
    run(NIGHTLY, "thin.csv", "--allow-untested", code=1)
    dated(63, 2).with_columns(pl.col("a", "b", "c") * 1000).write_csv("wild.csv")
    run(NIGHTLY, "wild.csv", "--allow-untested", code=1)


def test_a_filling_reference_fails_only_if_strict(run):
    run("monitor store --reference 70")
    run("monitor store --reference 70 --strict", code=1)


def test_a_history_knows_its_features(run):
    stuck = ROWS.with_columns(e=1.0, loan_id=pl.int_range(pl.len()))
    assert "`e` no longer differs" in run(NIGHTLY, tonight(stuck), code=1).stdout
    marked = ROWS.rename(lambda x: x if x in ("n", "day") else f"shap_{x}")
    assert run(NIGHTLY, tonight(marked, 63)).stdout.startswith(f"{label(63)}: ok")
    assert set(rl.History("store").summary().importance()["feature"]) == {*"abce", "<i>d"}


def test_a_second_file_for_a_stored_day_loses_nothing(run):
    other = tonight(days(64, seed=1).rename({"d": "<i>d"}), 61)
    assert "--replace" in run(NIGHTLY, other, code=2).stderr
    assert stored()[-1] == 20
    for _ in range(2):
        run(NIGHTLY, other, "--late")
    assert stored()[-1] == 40


@pytest.mark.parametrize("name", ["header.csv", "empty.parquet", "blank.csv"])
def test_no_rows_is_no_data_and_does_not_pass(run, name):
    ROWS.clear().write_csv("header.csv")
    ROWS.clear().write_parquet("empty.parquet")
    Path("blank.csv").touch()
    assert run(NIGHTLY, name, "--report", "a.html", code=3).stdout.startswith("no data")
    run(NIGHTLY, name, "--allow-untested")
    assert "verdict untested" in Path("a.html").read_text("utf-8")
    run(NIGHTLY, name, "--strict", code=1)
    run(NIGHTLY, name, tonight(), "--strict")
    assert stored() == [20] * 63


def test_late_rows_need_a_choice(run):
    ROWS.filter(n=61).head(1).write_csv("late.csv")
    assert "--late" in run(NIGHTLY, "late.csv", code=2).stderr
    run(NIGHTLY, "late.csv", "--late")
    assert stored()[-1] == 21


def test_bad_input_exits_with_2_and_loses_nothing(run):
    before = Path("store/history.parquet").read_bytes()
    run(NIGHTLY, "missing.csv", code=2)
    run(NIGHTLY, tonight(ROWS.with_columns(a=float("inf"))), code=2)
    run(NIGHTLY, tonight(), "--report", "store/history.parquet", code=2)
    run(NIGHTLY, tonight(), "--reference", "soon", code=2)
    run("monitor nowhere --reference 60", code=2)
    assert Path("store/history.parquet").read_bytes() == before


def test_other_commands_take_the_store_and_regroup_it(run):
    months = json.loads(run("sizes store --every 1mo --format json").stdout)
    assert [line["n_observations"] for line in months] == [30 * 20, 28 * 20, 4 * 20]
    both = run("sizes store --time day --every 1mo --exclude n --format json", tonight())
    assert json.loads(both.stdout)[-1]["n_observations"] == 5 * 20
    run("check store --every 1mo --baseline 2023-01")


def test_a_model_and_its_inputs_serve_as_rows(run):
    inputs = ROWS.select("a", "b").to_pandas()
    model = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(inputs, inputs["a"])
    model.booster_.save_model("model.txt")
    line = "monitor other past.parquet --time day --every 1d --model model.txt --reference 60"
    assert run(line).stdout.startswith(f"{label(61)}: ok")
    assert "model" in rl.History("other").summary().about


def dated(day, count):
    return ROWS.filter(n=0).head(count).with_columns(pl.col("day") + pl.duration(days=day))


@pytest.mark.parametrize(("day", "count"), [(63, 2), (427, 1), (427, 20)])
def test_stray_dates_do_not_hide_tonights_alarm(run, day, count):
    changed = times(ROWS, "abc", 100, 62).filter(n=62)
    dated(day, count).write_parquet("stray.parquet")
    changed.write_parquet("changed.parquet")
    first = ["changed.parquet"] * (count < 20)
    run(NIGHTLY, "stray.parquet", *first, code=len(first))
    said = run(NIGHTLY, "changed.parquet", "--report", "a.html", code=1).stdout
    assert said.startswith(f"{label(62)}: alarm")
    assert label(day) in said
    assert re.search(f'verdict found"><h2[^<]*{label(62)}', Path("a.html").read_text("utf-8"))
    run(NIGHTLY, "--remove", label(day), code=1)
    assert stored() == [20] * 63


def test_a_backfill_does_not_fail_for_an_old_alarm(run):
    said = run(NIGHTLY, tonight(times(ROWS, "abc", 10, 60, 60), day=60), "--replace").stdout
    assert said.startswith(f"{label(61)}: ok")


def test_a_year_is_no_count_and_a_filling_reference_says_what_remains(run):
    assert "2025..2025" in run("monitor store --reference 2025", code=2).stderr
    for reference in (70, f"{label(0)}..{label(69)}"):
        assert " 8 " in run("monitor store --reference", reference).stdout


def test_a_feature_in_capitals_is_the_stored_one(run):
    assert run(NIGHTLY, tonight(ROWS.rename({"a": "A"}))).stdout.startswith(f"{label(62)}: ok")
    assert set(rl.History("store").summary().importance()["feature"]) == {*"abce", "<i>d"}


def hourly(count, seed):
    at = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 3), "15m", eager=True)[:-1]
    rows = series(len(at), seed=seed).select("a", "b", at=at.dt.replace_time_zone("UTC"))
    return rows.with_row_index("id")[:count]


WAYS = ["", "--no-time", "--cluster id"]
OTHER = "monitor other --time at --every 1d --features a,b --reference 20"


@pytest.mark.parametrize("way", WAYS)
def test_rows_in_another_time_zone_do_not_count_twice(run, way):
    hourly(192, 0).write_parquet("all")
    hourly(192, 0)[-36:].write_parquet("evening")
    run(f"{OTHER} all {way}")
    said = run(f"{OTHER} evening {way} --time-zone Asia/Tokyo", code=2).stderr
    assert "could count twice" in said
    run(f"{OTHER} all {way} --time-zone Etc/UTC")
    assert rl.History("other").summary().sample_sizes()["n_observations"].to_list() == [96, 96]
