"""Equal sums change nothing, and other sums for a stored period must say what they are."""

import os
import shutil
import stat
import threading
import warnings
from random import Random

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression

import regimelens as rl
from regimelens._api.history_files import locked
from regimelens._cli import main
from tests.summary.test_history import FIXTURE, rows, summary
from tests.summary.test_monitor import days, label, times

PAST = 30


@pytest.mark.parametrize("seed", range(4))
def test_each_accepted_row_is_held_once_and_a_retry_exits_alike(tmp_path, seed):
    random, file, store = Random(seed), tmp_path / "rows.parquet", tmp_path / "store"

    def night(frame, *flags):
        frame.drop("n").write_parquet(file)
        line = ["monitor", store, file, "--every=1d", f"--reference={PAST - 2}", *flags]
        return CliRunner().invoke(main, [*map(str, line)], catch_exceptions=False).exit_code

    def delivery(day, count=20):
        return days(day + 1, random.randrange(10**6)).filter(n=day).head(count)

    held = {day: [delivery(day)] for day in range(PAST)}
    night(pl.concat(own[0] for own in held.values()))
    for _ in range(10):
        action = random.choice(["add", "add", "rerun", "whole", "late", "replace", "unsaid"])
        day, flags, expected = random.choice(range(PAST - 2, len(held))), [], None
        if action == "add":
            new = {len(held) + k: delivery(len(held) + k) for k in range(random.randint(1, 3))}
            is_crisis = random.random() < 0.5
            if is_crisis:
                new[min(new)] = times(new[min(new)], "abcde", 10, 0)
            held |= {number: [own] for number, own in new.items()}
            frame, expected = pl.concat(new.values()), 1 if is_crisis else None
        elif action in ("rerun", "whole"):
            frame = random.choice(held[day]) if action == "rerun" else pl.concat(held[day])
            frame, flags = frame.reverse(), random.choice([[], ["--late"]])
        else:
            frame = delivery(day, 4 if action == "late" else 20)
            if action == "unsaid":
                expected = 2
            else:
                flags, held[day] = [f"--{action}"], [*held[day] * (action == "late"), frame]
        code = night(frame, *flags)
        assert code == expected if expected else code != 2
        assert night(frame, *flags) == code
        stored = rl.History(store).summary()
        whole = {label(number): pl.concat(own) for number, own in held.items()}
        sizes = stored.sample_sizes().select("regime", "n_observations").rows()
        assert dict(sizes) == {name: len(own) for name, own in whole.items()}
        found = stored.importance().filter(feature="a")["importance"]
        np.testing.assert_allclose(found, [own["a"].abs().mean() for own in whole.values()])


@pytest.mark.parametrize("change", [{"a": -pl.col("a")}, {"a": "b", "b": "a"}])
def test_sums_that_differ_only_in_sign_or_feature_are_other_sums(tmp_path, change):
    history = rl.History(tmp_path)
    history.add(summary(rows(0)))
    with pytest.raises(rl.RegimelensError, match="other sums"):
        history.add(summary(rows(0).with_columns(**change)))


@pytest.mark.parametrize("name", ["history.parquet", "totals.arrow", "blocks-000001.parquet"])
def test_any_flipped_bit_is_refused(tmp_path, name):
    rl.History(tmp_path).add(summary(pl.concat([rows(0), rows(1)])))
    file = tmp_path / name
    data = file.read_bytes()
    places = [*np.linspace(0, len(data) - 1, 100).astype(int)]
    if name == "history.parquet":
        places += [data.index(b"regimelens_sha256") + offset for offset in (0, 30)]
    for place in places:
        file.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        with pytest.raises(rl.RegimelensError, match="Restore it"):
            rl.History(tmp_path).summary()


def test_a_changed_sum_in_a_folder_of_version_1_is_refused(tmp_path):
    file = shutil.copytree(FIXTURE / "store", tmp_path / "store") / "history.parquet"
    notes = {"regimelens_history": pl.read_parquet_metadata(file)["regimelens_history"]}
    table = pl.read_parquet(file)
    table[5, "sum_abs"] = 1e77
    table.write_parquet(file, metadata=notes)
    with pytest.raises(rl.RegimelensError, match="not whole"):
        rl.History(file.parent).summary()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_any_account_may_take_the_lock(tmp_path):
    history = rl.History(tmp_path)
    with locked(tmp_path):
        assert stat.S_IMODE((tmp_path / ".lock").stat().st_mode) == 0o666
    (tmp_path / ".lock").unlink(missing_ok=True)
    (tmp_path / ".lock").mkdir()
    with pytest.raises(rl.RegimelensError, match=r"\.lock'"):
        history.add(summary(rows(0)))


def test_a_part_that_repeats_some_days_is_refused():
    def month(*numbers):
        return rl.summarize(pl.concat(map(rows, numbers)), regime=rl.periods("at", every="1mo"))

    first, second = month(*range(14)), month(*range(10, 28))
    with pytest.raises(rl.RegimelensError, match="count twice"):
        first.merge(second)
    with pytest.raises(rl.RegimelensError, match="twice"):
        rl.Summary.from_frame(pl.concat([first.to_frame(), second.to_frame()]))
    whole = first.merge(month(*range(14, 28)))
    assert whole.sample_sizes()["n_observations"].item() == 28 * 48


def test_threads_leave_the_warning_filters_alone():
    frame = rows(0).drop("at").with_columns(r=1)
    model, before = LinearRegression().fit(frame["a", "b"], frame["a"]), warnings.filters
    filters = list(before)

    def work():
        for _ in range(5):
            rl.summarize(frame, regime="r", model=model)

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert warnings.filters == filters
