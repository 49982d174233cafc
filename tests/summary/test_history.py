"""A history holds each period once, whatever happens to the job that feeds it."""

import json
import shutil
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from tests.support import assert_same, monitor_of, record_of

FIXTURE = Path(__file__).parent / "history_version_1"
DAYS = rl.periods("at", every="1d")
# The job of another process. With "die", it is killed when half of its file is on the disk.
JOB = """
import resource, signal, sys
import polars as pl, regimelens as rl
store, fate, *files = sys.argv[1:]
days = [rl.summarize(pl.read_parquet(x), regime=rl.periods("at", every="1d")) for x in files]
history = rl.History(store)
if fate == "die":
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
else:
    print("ready", flush=True)
    sys.stdin.readline()
for day in days:
    history.add(day)
"""


def rows(day, features="ab", count=48, seed=0):
    values = np.random.default_rng([day, seed]).normal(size=(count, len(features)))
    start = datetime(2025, 3, 1) + timedelta(days=day)
    times = [start + timedelta(days=row / count) for row in range(count)]
    return pl.DataFrame(values, schema=list(features)).with_columns(at=pl.Series(times))


def summary(frame, **options):
    return rl.summarize(frame, regime=DAYS, **options)


def sizes(history):
    return dict(history.summary().sample_sizes().select("regime", "n_observations").rows())


def stored_files(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


@pytest.fixture
def history(tmp_path):
    history = rl.History(tmp_path / "store")
    history.add(summary(pl.concat([rows(0), rows(1)]), about={"scale": "log-odds", "output": 1}))
    return history


@pytest.mark.skipif(sys.platform == "win32", reason="The kill needs POSIX limits")
def test_a_troubled_job_ends_with_the_store_of_one_clean_pass(tmp_path):
    days = {day: rows(day, "abc" if day >= 8 else "ab") for day in range(30) if day != 5}
    for day, frame in days.items():
        frame.write_parquet(tmp_path / f"{day}.parquet")
    store = tmp_path / "troubled"
    history = rl.History(store)

    def job(fate, numbers):
        files = [tmp_path / f"{day}.parquet" for day in numbers]
        command = [sys.executable, "-c", JOB, store, fate, *files]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    for day in (2, 3, 3):
        history.add(summary(days[day]))
    history.add(summary(rows(4, seed=1)))
    history.add(summary(days[4]), late=False)
    with pytest.raises(rl.RegimelensError, match="no rows"):
        history.add(summary(days[4].clear()))
    for day in (6, 7, 8):
        history.add(summary(days[day]))
    history.add(summary(pl.concat([days[0], days[1], days[2]])))

    before = stored_files(store)
    with job("die", [9]) as killed:
        assert killed.wait() < 0
    (draft,) = store.glob(".*/*")
    assert draft.stat().st_size == 8000
    assert stored_files(store) == before

    with job("live", range(9, 30, 2)) as one, job("live", range(10, 30, 2)) as other:
        assert [writer.stdout.readline() for writer in (one, other)] == [b"ready\n"] * 2
        for writer in (one, other):
            writer.stdin.close()
    assert (one.returncode, other.returncode) == (0, 0)
    assert not draft.exists()

    clean = rl.History(tmp_path / "clean")
    for era in (range(8), range(8, 30)):
        clean.add(summary(pl.concat(days[day] for day in era if day in days)))
    found, expected = (pl.read_parquet(x / "*.parquet") for x in (store, tmp_path / "clean"))
    assert_frame_equal(found, expected, rel_tol=1e-10, abs_tol=0)
    assert sizes(history) == {str(frame["at"][0].date()): 48 for frame in days.values()}


def test_duckdb_reads_the_folder_and_finds_no_zero_for_an_absent_feature(history, tmp_path):
    history.add(summary(rows(2, "ac")))
    query = f"""SELECT regime, feature, sum(sum_abs) / sum(weight)
        FROM '{tmp_path}/store/*.parquet' WHERE margin = 1 GROUP BY ALL"""
    expected = {
        (f"2025-03-0{day + 1}", name): rows(day, names)[name].abs().mean()
        for day, names in enumerate(["ab", "ab", "ac"])
        for name in names
    }
    assert {line[:2]: line[2] for line in duckdb.sql(query).fetchall()} == pytest.approx(expected)


def test_late_rows_are_added_on_request_and_only_once(history):
    late = rows(1, count=3, seed=5)
    with pytest.raises(rl.RegimelensError, match=r"other sums.*late=True.*late=False"):
        history.add(summary(late))
    history.add(summary(late), late=True)
    for again in (late, rows(1)):
        history.add(summary(again), late=True)
        history.add(summary(again))
    assert sizes(history) == {"2025-03-01": 48, "2025-03-02": 51}
    whole = summary(pl.concat([rows(0), rows(1), late]))
    columns = ["regime", "feature", "importance", "std"]
    assert_same(history.summary().importance()[columns], whole.importance()[columns])
    history.add(summary(late), late=False)
    assert sizes(history)["2025-03-02"] == 3


def week(*frames, **options):
    frame = pl.concat(frames)
    if "cluster" in options:
        frame = frame.with_columns(id=pl.int_range(pl.len()) % 37)
    return rl.summarize(frame, regime=rl.periods("at", every="1w"), **options)


@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"time": False}])
def test_the_next_day_does_not_silently_replace_its_week(tmp_path, options):
    history = rl.History(tmp_path)
    history.add(week(rows(3), **options))
    for day in (2, 4):
        with pytest.raises(rl.RegimelensError, match="other sums"):
            history.add(week(rows(day), **options))
    history.add(week(rows(4), **options), late=True)
    history.add(week(rows(3), rows(4), **options))
    assert sizes(history) == {"2025-W10": 96}


def test_a_part_of_a_period_does_not_replace_it(tmp_path):
    history = rl.History(tmp_path)
    history.add(week(rows(2), rows(3)))
    for part in ([rows(3)], [rows(3), rows(4)], [rows(2, count=1), rows(4), rows(5)]):
        with pytest.raises(rl.RegimelensError, match="other sums"):
            history.add(week(*part))
    assert sizes(history) == {"2025-W10": 96}


def test_stragglers_do_not_replace_yesterday(history):
    with pytest.raises(rl.RegimelensError, match="other sums"):
        history.add(summary(pl.concat([rows(1, count=12, seed=1), rows(2)])))
    assert list(sizes(history).values()) == [48, 48]


def test_late_rows_count_once_whatever_the_reruns(history, tmp_path):
    late = rows(1, count=3, seed=5)
    both = summary(pl.concat([rows(1), late]))
    with pytest.raises(rl.RegimelensError, match="could count twice"):
        history.add(both, late=True)
    history.add(summary(late), late=True)
    history.add(both)
    history.add(both)
    rl.History(tmp_path / "store").add(summary(late), late=True)
    assert sizes(history)["2025-03-02"] == 51
    history.add(summary(rows(1)), late=False)
    history.add(summary(late), late=True)
    assert sizes(history)["2025-03-02"] == 51
    history.add(summary(pl.concat([rows(1), late, rows(1, count=2, seed=6)])), late=False)
    with pytest.raises(rl.RegimelensError, match="could count twice"):
        rl.History(tmp_path / "store").add(summary(late), late=True)
    assert sizes(history)["2025-03-02"] == 53


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Paris"])
@pytest.mark.parametrize("day", [2, 3])
def test_another_time_zone_does_not_double_rows(tmp_path, zone, day):
    history, at = rl.History(tmp_path), pl.col("at")
    frame = pl.concat([rows(0), rows(1)]).with_columns(at.dt.replace_time_zone("UTC"))
    history.add(summary(frame))
    moved = frame.with_columns(at.dt.convert_time_zone(zone)).filter(at.dt.day() == day)
    with pytest.raises(rl.RegimelensError, match="same time zone"):
        history.add(summary(moved))
    assert list(sizes(history).values()) == [48, 48]


def test_a_wild_date_is_refused_and_periods_can_be_removed(history):
    with pytest.raises(rl.RegimelensError, match=r"9999-12-31.*History\.remove"):
        history.add(summary(rows(2, count=1).with_columns(at=datetime(9999, 12, 31))))
    with pytest.raises(rl.RegimelensError, match="no period '2025-03-09'"):
        history.remove(["2025-03-01", "2025-03-09"])
    history.remove(date(2025, 3, 1))
    assert sizes(history) == {"2025-03-02": 48}
    history.remove(["2025-03-02"])
    history.add(summary(rows(2)))
    assert sizes(history) == {"2025-03-03": 48}


def test_a_rerun_does_not_count_its_dropped_rows_twice(history):
    holed = rows(2).with_columns(a=pl.when(pl.int_range(48) > 1).then("a"))
    with pytest.warns(rl.RegimelensWarning, match="Dropped 2 rows"):
        day = summary(holed, missing="drop")
    history.add(day)
    history.add(day)
    assert record_of(history.summary()).dropped == 2


@pytest.mark.parametrize(
    ("make", "late", "message"),
    [
        (lambda: summary(rows(2), about={"scale": "probability"}), None, "different scales"),
        (lambda: summary(pl.concat([rows(0), rows(1)]), about={"output": 0}), None, "outputs"),
        (lambda: rl.summarize(rows(2), regime=rl.periods("at", every="1mo")), None, "another kind"),
        (lambda: rl.summarize(rows(2).drop("at"), regime=["x"] * 48), None, "nothing says when"),
        (lambda: summary(rows(1, "ac", seed=1)), True, "only one has the features 'b', 'c'"),
    ],
)
def test_what_does_not_fit_is_refused_and_changes_nothing(history, tmp_path, make, late, message):
    before = stored_files(tmp_path / "store")
    with pytest.raises(rl.RegimelensError, match=message):
        history.add(make(), late=late)
    assert stored_files(tmp_path / "store") == before


def test_named_periods_must_not_overlap(tmp_path):
    history = rl.History(tmp_path)
    history.add(rl.summarize(rows(0), regime=["../first"] * 48, time="at"))
    history.add(rl.summarize(rows(1), regime=["second"] * 48, time="at"))
    with pytest.raises(rl.RegimelensError, match="overlap those of the stored 'second'"):
        history.add(rl.summarize(rows(1), regime=["other"] * 48, time="at"))
    assert list(sizes(history)) == ["../first", "second"]


def test_a_date_and_its_text_are_one_period(tmp_path):
    history = rl.History(tmp_path)
    for label in (date(2025, 3, 1), "2025-03-01"):
        history.add(rl.summarize(np.ones((4, 2)), regime=[label] * 4))
    assert sizes(history) == {"2025-03-01": 4}


def test_each_period_keeps_its_model(tmp_path):
    history = rl.History(tmp_path)
    for day, model in enumerate(["v1", "wrong", "v2"]):
        history.add(summary(rows(day), about={"model": model}))
    history.add(summary(rows(1), about={"model": "v1"}), late=False)
    history = rl.History(tmp_path)
    assert history.summary().about == {"model": "v1; v2"}
    models = [each.news.models for each in monitor_of(history.summary(), 3).judgements]
    assert models == [None, None, ("v1", "v2")]


def test_a_foreign_damaged_or_newer_store_is_left_alone(history, tmp_path):
    file = tmp_path / "store/history.parquet"
    table = pl.read_parquet(file)
    newer = {"regimelens_history": json.dumps({"version": 5})}
    for spoil, message in [
        (lambda: table.write_parquet(file, metadata=newer), "Upgrade regimelens"),
        (lambda: file.write_bytes(file.read_bytes()[:500]), "Restore it"),
        (lambda: file.rename(file.with_name("other.parquet")), "is no history"),
    ]:
        spoil()
        with pytest.raises(rl.RegimelensError, match=message):
            history.add(summary(rows(2)))


def test_a_folder_of_version_1_opens_and_takes_more(tmp_path):
    """The fixture is never remade."""
    history = rl.History(shutil.copytree(FIXTURE / "store", tmp_path / "store"))
    given = pl.read_csv(FIXTURE / "rows.csv", try_parse_dates=True)
    lines = given.unpivot(["a", "b", "c"], index="at", variable_name="feature")
    expected = lines.group_by("feature", regime=pl.col("at").dt.date().cast(pl.String)).agg(
        importance=pl.col("value").abs().mean()
    )
    assert_same(history.summary().importance()[expected.columns], expected)
    assert history.summary().about == {"scale": "log-odds", "model": "v1; v2"}
    history.add(summary(given.filter("late").select("at", "a", "b")), late=True)
    history.add(summary(rows(9)))
    assert list(sizes(history).values()) == [24, 27, 24, 48]


def test_a_folder_of_version_2_opens_and_knows_its_rows_and_zone(tmp_path):
    """The fixture is never remade. It has a replaced addition and a late one."""
    stored = shutil.copytree(FIXTURE.with_name("history_version_2"), tmp_path / "store")
    history, at = rl.History(stored), pl.col("at")
    given = pl.read_csv(FIXTURE / "rows.csv", try_parse_dates=True).drop_nulls("b").drop("c")
    given = given.with_columns(at.dt.replace_time_zone("UTC"))
    assert_same(
        history.summary().importance()[:, :3], summary(given.drop("late")).importance()[:, :3]
    )
    history.add(summary(given.filter("late").drop("late")), late=True)
    assert list(sizes(history).values()) == [24, 27]
    elsewhere = rows(9).with_columns(at.dt.replace_time_zone("Asia/Tokyo"))
    with pytest.raises(rl.RegimelensError, match="the stored ones in UTC"):
        history.add(summary(elsewhere))


@pytest.mark.parametrize("roles", [{"time": False}, {"cluster": "id"}])
def test_another_time_zone_is_noticed_without_slices_of_time(tmp_path, roles):
    history, at = rl.History(tmp_path), pl.col("at")
    frame = rows(0).with_row_index("id").with_columns(at.dt.replace_time_zone("UTC"))
    history.add(summary(frame, features=["a", "b"], **roles))
    evening = frame[-12:].with_columns(at.dt.convert_time_zone("Asia/Tokyo"))
    with pytest.raises(rl.RegimelensError, match="cut in the time zone Asia/Tokyo"):
        history.add(summary(evening, features=["a", "b"], **roles))
    assert sizes(history) == {"2025-03-01": 48}
