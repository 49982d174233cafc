"""Every row of a folder counts once, or the folder is refused."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support import series

ROWS = series(120)
COUNTS = {"calm": 60, "boom": 40, "crisis": 20}


@pytest.fixture
def run(run):
    Path("data").mkdir()
    return run


def sizes(run, files="data"):
    lines = json.loads(run(f"sizes {files} --regime r --format json").stdout)
    return {line["regime"]: line["n_observations"] for line in lines}


def refusal(run, files="data"):
    return run(f"sizes {files} --regime r", code=2).stderr


def place(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(name)


@pytest.mark.parametrize("name", ["b.txt", "b.TXT", "b.psv", "000000_0", "more/b.tab"])
def test_a_crisis_is_read_whatever_its_ending(run, name):
    ROWS[:100].write_csv("data/a.csv")
    ROWS[100:].write_csv(place(f"data/{name}"))
    assert sizes(run) == COUNTS


@pytest.mark.parametrize("name", ["b.dat", "b.csv.bak", "b.zip", "_b.csv", ".b.csv", "_old/b.csv"])
def test_a_file_that_may_hold_rows_is_refused_by_name(run, name):
    ROWS[:100].write_csv("data/a.csv")
    ROWS[100:].write_csv(place(f"data/{name}"))
    assert repr(f"data/{name}") in refusal(run)
    assert sizes(run, f"data/a.csv data/{name}") == COUNTS


def test_text_that_is_no_table_is_refused_by_name(run):
    ROWS.write_csv("data/a.csv")
    Path("data/notes.txt").write_text("Exported on Monday.\nAsk the risk team.\n")
    assert "'data/notes.txt'" in refusal(run)


def test_notes_and_markers_are_passed_over(run):
    ROWS.write_csv("data/a.csv")
    for name in ("README.txt", "a.md", ".a.csv.crc", ".DS_Store", "~$a.xlsx", "_temporary/a.csv"):
        place(f"data/{name}").write_text("some words")
    Path("data/_SUCCESS").touch()
    assert sizes(run) == COUNTS


def test_links_are_followed_and_count_once(run):
    ROWS[:100].write_csv("data/a.csv")
    ROWS[100:].write_csv(place("elsewhere/b.csv"))
    for name, target in (("linked", "elsewhere"), ("loop", "data"), ("b.csv", "data/a.csv")):
        Path("data", name).symlink_to(Path(target).resolve())
    assert sizes(run) == COUNTS


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
@pytest.mark.parametrize("files", ["data", "data/t", "data/t/rows", "data/t/rows/*.parquet"])
def test_a_table_that_keeps_replaced_files_is_refused(run, log, kind, files):
    place(f"data/t/{log}").write_text("{}")
    ROWS.write_parquet(place("data/t/rows/old.parquet"))
    series(120, seed=1).write_parquet("data/t/rows/new.parquet")
    assert f"{kind} table" in refusal(run, files)
    assert sizes(run, "data/t/rows/new.parquet") == COUNTS


COPIES = {
    "whole": ROWS,
    "the start": ROWS[:50],
    "the middle": ROWS[30:70],
    "shuffled": ROWS.sample(fraction=1, shuffle=True, seed=0),
    "single precision": ROWS.cast({pl.Float64: pl.Float32}),
    "columns reversed": ROWS.select(ROWS.columns[::-1]),
}


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
@pytest.mark.parametrize("how", COPIES)
def test_a_file_beside_its_copy_is_refused(run, how, form):
    ROWS.write_parquet("data/a.parquet")
    getattr(COPIES[how], f"write_{form}")(f"data/b.{form}")
    assert f"'data/a.parquet' and 'data/b.{form}' hold some of the same rows" in refusal(run)


def test_a_copy_may_spell_its_dates_in_another_way(run):
    ROWS.write_csv("data/a.csv")
    ROWS.write_csv("data/b.csv", datetime_format="%d %b %Y %H:%M")
    assert "same rows" in refusal(run)


@pytest.mark.parametrize("overlap", [1, 4, 30])
def test_exports_that_overlap_are_refused(run, overlap):
    ROWS[: 60 + overlap].write_csv("data/a.csv")
    ROWS[60:].write_csv("data/b.csv")
    assert "same rows" in refusal(run)


def test_a_copy_with_few_different_rows_is_refused(run):
    pl.DataFrame({"r": "a", "x": [0.0] * 50 + [0.5, 0.0] * 25}).write_csv("data/a.csv")
    shutil.copy("data/a.csv", "data/a (1).csv")
    assert "same rows" in refusal(run)


@pytest.mark.parametrize("leaves", [2, 8, 60])
def test_rows_that_are_equal_by_nature_are_no_copies(run, leaves):
    rng = np.random.default_rng(0)
    values = pl.DataFrame(rng.normal(size=(leaves, 3)), schema=["x", "y", "z"])
    for part in range(40):
        rows = values[rng.integers(leaves, size=50)].with_columns(r=pl.lit("a"))
        rows.write_parquet(f"data/{part}.parquet")
    assert sizes(run) == {"a": 2000}


def test_the_same_values_in_other_regimes_are_no_copy(run):
    for regime in "ab":
        ROWS.drop("r").write_parquet(place(f"data/r={regime}/0.parquet"))
    assert sizes(run) == {"a": 120, "b": 120}
