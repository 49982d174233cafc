"""`--outcome`, `--base` and `--scale`."""

import io

import polars as pl
import pytest

import regimelens as rl
from tests.engines.test_outcomes import classified, rows
from tests.summary.test_accuracy import days, pending, scored
from tests.support import assert_same


@pytest.mark.parametrize("name", ["performance", "slopes", "bridge"])
def test_the_tables_are_those_of_the_library(run, name):
    frame = rows("log-odds").with_columns(pl.col("y").cast(pl.Boolean))
    frame.with_columns(pl.col("y").cast(pl.String).str.to_uppercase()).write_csv("rows.csv")
    line = f"findings rows.csv --regime r --outcome Y --scale log-odds --show {name}"
    expected = rl.summarize(frame, regime="r", outcome="y", about={"scale": "log-odds"})
    assert_same(
        pl.read_csv(io.StringIO(run(f"{line} --format csv").stdout)), getattr(expected, name)()
    )
    assert "interval" in run(line).stdout


def test_a_check_fails_on_the_loss_and_names_the_unit(run):
    pl.concat([scored(0), scored(1, noise=2)]).write_parquet("rows.parquet")
    line = "check rows.parquet --regime r --baseline 0 --outcome y --base -2 --scale minutes"
    assert "minutes" in run(f"{line} --on loss", code=1).stdout


def test_a_damaged_outcome_is_not_taken_for_one_that_is_to_come(run):
    frame = scored(0, 50).with_columns(pl.col("y").cast(pl.String))
    frame[7, "y"] = "1.2.3"
    frame.write_csv("rows.csv")
    assert "1.2.3" in run("findings rows.csv --regime r --outcome y --base -2", code=2).stderr


def test_a_report_on_a_model_has_the_tables(run, tmp_path):
    model, frame = classified([0, 1])
    model.booster_.save_model("model.txt")
    frame.with_columns(r=pl.int_range(pl.len()) % 2).write_csv("rows.csv")
    run("report rows.csv --model model.txt --regime r --outcome y -o page.html --tables out")
    written = {path.stem for path in (tmp_path / "out").iterdir()}
    assert written >= {"performance", "slopes", "bridge", "split"}


def test_a_night_that_only_brings_outcomes(run):
    frame = pl.concat(days(66, 63, noise=3))
    pending(frame, pl.col("r") < 62).write_parquet("early.parquet")
    frame.filter(pl.col("r") >= 60).write_parquet("late.parquet")
    flags = "--regime r --outcome y --base -2 --reference 60"
    assert "awaits its outcomes" in run(f"monitor store early.parquet {flags}").stdout
    night = run(f"monitor store late.parquet {flags} --report page.html", code=1)
    assert "has been worse since 63" in night.stdout
