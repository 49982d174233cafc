"""A history's files: a night touches few of them, and they change all at once."""

import pickle
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from regimelens._api import check_with_review
from regimelens._api.history_files import read_folder
from regimelens._api.history_format import Stored
from regimelens._engines import PolarsLibrary
from regimelens._sums import Quantity, quantities
from tests.summary.test_history import DAYS, rows, sizes, stored_files, summary
from tests.support import assert_same, record_of

HERE = Path(__file__).parent
# A file takes 64 of these small days, so the second has six.
PAST, REFERENCE = 70, 60
OLD, NEWEST = "blocks-000001.parquet", "blocks-000002.parquet"
# A job that copies its folder before each file is renamed or deleted, as a kill would leave it.
COPYING_JOB = """
import pickle, shutil, sys
from pathlib import Path
import regimelens as rl

def copy(event, arguments):
    if event in ("os.rename", "os.remove"):
        shutil.copytree(store, copies / f"{len(list(copies.iterdir())):03}")

work = pickle.load(sys.stdin.buffer)
sys.addaudithook(copy)
for store, copies, method, given, options in work:
    getattr(rl.History(store), method)(given, **options)
"""


def days(numbers, **options):
    return pl.concat(rows(day, count=12, **options) for day in numbers)


def label(day):
    return str(date(2025, 3, 1) + timedelta(days=day))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    rl.History(folder).add(summary(days(range(PAST))))
    return folder


@pytest.fixture
def store(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "store")


def rows_by_query(folder):
    query = f"""SELECT regime, sum(n_rows) FROM '{folder}/*.parquet'
        WHERE margin = 1 AND feature = 'a' GROUP BY regime"""
    return dict(duckdb.sql(query).fetchall())


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


def test_a_night_neither_reads_nor_writes_old_blocks(store):
    history, tonight = rl.History(store), summary(days([PAST]))
    flip_a_bit(store / OLD)
    before = (store / OLD).stat()
    history.add(tonight)
    history.add(summary(days([PAST - 1], seed=1)), late=True)
    history.add(summary(days([0])))
    assert history.check(REFERENCE, added=tonight).to_dict()["regime"] == label(PAST)
    after = (store / OLD).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    for needs_them in (history.summary, lambda: history.remove(label(0))):
        with pytest.raises(rl.RegimelensError, match=f"{OLD}.*checksum"):
            needs_them()


@pytest.mark.parametrize("name", [OLD, NEWEST, "totals.arrow", "history.parquet"])
@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_bytes(b"PAR1")])
def test_a_night_notices_any_file_that_is_gone_or_cut(store, name, spoil):
    spoil(store / name)
    history, before = rl.History(store), stored_files(store)
    for call in (lambda: history.add(summary(days([PAST]))), lambda: history.check(REFERENCE)):
        with pytest.raises(rl.RegimelensError, match=name):
            call()
    assert stored_files(store) == before


def test_an_index_from_a_backup_deletes_no_newer_blocks(store):
    history, backup = rl.History(store), (store / "history.parquet").read_bytes()
    history.add(summary(days(range(PAST, 130))))
    (store / "history.parquet").write_bytes(backup)
    before = stored_files(store)
    with pytest.raises(rl.RegimelensError, match="not whole"):
        history.add(summary(days([130])))
    assert stored_files(store) == before


def test_a_write_that_is_killed_at_any_step_is_whole_or_absent(filled, tmp_path):
    late = summary(days([0, PAST - 1, PAST], seed=1))
    in_utc = summary(days([9]).with_columns(pl.col("at").dt.replace_time_zone("UTC")))
    writes = {
        "night": (filled, "add", summary(days([PAST])), {}),
        "late": (filled, "add", late, {"late": True}),
        "removal": (filled, "remove", [*map(label, range(63, PAST))], {}),
        "migration": (HERE / "history_version_2", "add", in_utc, {}),
    }
    work, before = [], {}
    for name, (start, *call) in writes.items():
        store, copies = shutil.copytree(start, tmp_path / name), tmp_path / f"{name}-copies"
        copies.mkdir()
        before[store] = sizes(rl.History(store))
        work.append((store, copies, *call))
    subprocess.run([sys.executable, "-c", COPYING_JOB], input=pickle.dumps(work), check=True)

    for store, copies, method, given, options in work:
        old, new, states = before[store], sizes(rl.History(store)), []
        for copy in sorted(copies.iterdir()):
            history = rl.History(copy)
            states.append(sizes(history))
            if (copy / "write-unfinished.parquet").exists():
                assert store.name != "night"
                with pytest.raises(duckdb.Error, match="write-unfinished"):
                    rows_by_query(copy)
            else:
                assert rows_by_query(copy) in (old, new)
            if method == "add" or states[-1] == old:
                getattr(history, method)(given, **options)
            else:
                history.add(summary(days([0])))
            assert rows_by_query(copy) == new
            assert {x.name for x in copy.iterdir()} - {".lock"} == stored_files(store).keys()
        changed = states.index(new)
        assert changed > 0
        assert states == [old] * changed + [new] * (len(states) - changed)


def test_a_reader_starts_again_if_a_writer_overtakes_it(store):
    writes = [summary(days([0, PAST - 1], seed=1))]

    def read(index):
        stored = Stored.of(index)
        if writes:
            rl.History(store).add(writes.pop(), late=True)
        return stored.all_blocks()

    assert read_folder(store, read).moments.rows.sum() == 12 * (PAST + 2)


@pytest.mark.parametrize(
    "roles", [{"weight": "w"}, {"time": False}, {"cluster": "id", "time": "at"}, {"cluster": "id"}]
)
@pytest.mark.filterwarnings("ignore::regimelens.RegimelensWarning")
def test_the_totals_are_judged_as_the_blocks_are(tmp_path, roles):
    def add(frame, **options):
        frame = frame.with_columns(id=pl.int_range(pl.len()) % 5, w=1 + pl.int_range(pl.len()) % 3)
        features = [name for name in frame.columns if name in "abc"]
        history.add(summary(frame, features=features, **roles), **options)

    history = rl.History(tmp_path)
    add(days(range(2, 95)))
    add(days(range(95, 105), features="cba").with_columns(pl.col("a") * 30))
    add(days([0, 1], features="ba"))
    add(days([3, 90], seed=1), late=True)
    history.remove(label(80))
    whole, weeks = history.summary(), rl.periods("at", every="1w")
    assert record_of(whole).features == ["a", "b", "c"]
    assert "alarm" in whole.monitor(REFERENCE)["status"]
    assert_frame_equal(history.check(REFERENCE).to_frame(), whole.monitor(REFERENCE))
    by_week = history.check(13, periods=weeks).to_frame()
    assert_frame_equal(by_week, whole.regroup(weeks).monitor(13))


def test_the_totals_still_show_that_periods_overlap(tmp_path):
    history = rl.History(tmp_path)
    history.add(rl.summarize(rows(0), regime=["north", "south"] * 24, time="at"))
    with pytest.raises(rl.RegimelensError, match="overlap in time"):
        history.check(1)


@pytest.mark.parametrize("periods", [None, rl.periods("at", every="1w")])
def test_the_page_has_the_intervals_of_the_blocks(store, periods):
    history = rl.History(store)
    options = dict.fromkeys(("added", "no_rows", "strict", "allow_untested", "horizon"))
    _, review = check_with_review(
        history, PAST, periods=periods, min_ratio=1.1, confidence=0.95, **options
    )
    whole = history.summary().regroup(periods) if periods else history.summary()
    assert_frame_equal(review.analysis.named(review.importance), whole.importance())


def test_sums_that_only_later_periods_have_are_kept_whatever_their_values(store, monkeypatch):
    tonight, without_them = record_of(summary(days([PAST]))), summary(days([PAST + 1]))
    further = {
        Quantity("plain", column="plain", of=None): [1.0, np.nan],
        Quantity("lowest", merge="least", column="lowest", of=None): [3.0, np.inf],
        Quantity("highest", merge="greatest", column="highest", of=None): [-3.0, -np.inf],
    }
    monkeypatch.setattr(quantities, "OF_A_SUMMARY", [*quantities.OF_A_SUMMARY, *further])
    blocks = len(tonight.moments.rows)
    sums = {each.summed: np.tile(values, (blocks, 1)) for each, values in further.items()}
    moments = replace(tonight.moments, sums={**tonight.moments.sums, **sums})
    tonight = replace(tonight, margins=[replace(tonight.margins[0], lines=moments)])
    history = rl.History(store)
    history.add(rl.Summary(tonight, PolarsLibrary()))
    history.add(without_them)

    for record in (record_of(history.summary()), read_folder(store, Stored.of).contents.record):
        whole = record.moments.pooled()
        for each in further:
            expected = np.full((PAST + 2, 2), np.nan)
            expected[PAST] = moments.pooled().of(each.name)[0]
            np.testing.assert_array_equal(whole.of(each.name), expected)
    query = f"SELECT DISTINCT regime FROM '{store}/*.parquet' WHERE lowest = 3"
    assert duckdb.sql(query).fetchall() == [(label(PAST),)]


def test_all_files_have_labels_of_one_type(tmp_path):
    history, values = rl.History(tmp_path), pl.DataFrame({"a": np.arange(PAST, dtype=float)})
    history.add(rl.summarize(values, regime=np.arange(PAST)))
    history.add(rl.summarize(values[:1], regime=[PAST + 0.5]))
    expected = {str(name): 1 for name in [*range(PAST), PAST + 0.5]}
    assert rows_by_query(tmp_path) == sizes(history) == expected


def test_the_files_of_blocks_are_one_stored_summary(store):
    history = rl.History(store)
    holed = days([PAST]).with_columns(a=pl.when(pl.int_range(12) > 1).then("a"))
    with pytest.warns(rl.RegimelensWarning, match="Dropped 2 rows"):
        history.add(summary(holed, missing="drop"))
    opened = rl.Summary.from_frame(pl.read_parquet(store / "*.parquet"))
    assert_frame_equal(opened.to_frame(), history.summary().to_frame())
    assert record_of(opened).dropped == 2


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_new_files_are_as_private_as_the_index(store):
    (store / "history.parquet").chmod(0o640)
    rl.History(store).add(summary(days([PAST])))
    for name in ("history.parquet", "totals.arrow", NEWEST):
        assert stat.S_IMODE((store / name).stat().st_mode) == 0o640


@pytest.mark.parametrize("start", ["history_version_1/store", "history_version_2"])
def test_the_first_write_moves_an_older_folder_whole_into_the_present_format(tmp_path, start):
    store = shutil.copytree(HERE / start, tmp_path / "store")
    history = rl.History(store)
    before, batches = history.summary().to_frame(), read_folder(store, Stored.of).contents.batches
    history.add(summary(days([9])))
    assert stored_files(store).keys() == {"history.parquet", "totals.arrow", OLD}
    assert rows_by_query(store) == sizes(history)
    history.remove(label(9))
    # Version 1 did not know the name of its key.
    assert_frame_equal(history.summary().to_frame().drop("regime_keys"), before.drop("regime_keys"))
    assert read_folder(store, Stored.of).contents.batches == batches


@pytest.mark.filterwarnings("ignore::regimelens.RegimelensWarning")
def test_a_folder_of_version_3_opens_and_takes_more(tmp_path):
    """The fixture is never remade. It has late rows, a replacement, and a new model and feature."""
    store = shutil.copytree(HERE / "history_version_3/store", tmp_path / "store")
    given = pl.read_csv(
        HERE / "history_version_3/rows.csv",
        schema_overrides={"at": pl.Datetime("us", "UTC"), "c": pl.Float64},
    )
    history, value = rl.History(store), pl.col("value").abs()
    lines = given.unpivot(["a", "b", "c"], index=["at", "w"], variable_name="feature").drop_nulls()
    expected = lines.group_by("feature", regime=pl.col("at").dt.date().cast(pl.String)).agg(
        importance=(value * pl.col("w")).sum() / pl.col("w").sum()
    )
    whole = history.summary()
    assert_same(whole.importance()[expected.columns].drop_nulls(), expected)
    assert whole.about == {"scale": "log-odds", "model": "v1; v2"}
    assert_frame_equal(history.check(REFERENCE).to_frame(), whole.monitor(REFERENCE))

    late = given.filter("late").drop("late", "c")
    for frame in (late, late.with_columns(pl.col("at") + timedelta(days=PAST))):
        history.add(rl.summarize(frame, regime=DAYS, weight="w"), late=True)
    assert list(sizes(history).values()) == [3] * PAST + [1]
