"""What the nightly command costs, with one year and with three years in its history.

Each day has 48 times and 100 features. Every run adds a new day, so that it also writes.
"""

import os
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import regimelens as rl
from benchmarks.harness import Result, in_own_process, show

FIRST_DAY = np.datetime64("2023-01-02")
PER_DAY, FEATURES, NIGHTS = 48, 100, 3
MOST_SECONDS, MOST_MEGABYTES = 5, 500

# The command's own output is set aside, since the harness reads what the process prints.
_NIGHT = """
import contextlib, io, runpy, sys
sys.argv = {arguments!r}
try:
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        with contextlib.redirect_stderr(io.TextIOWrapper(io.BytesIO())):
            runpy.run_module("regimelens", run_name="__main__")
except SystemExit as end:
    assert not end.code or end.code == 1, end.code
"""


def rows_of(days):
    values = np.random.default_rng(0).normal(size=(days * PER_DAY, FEATURES))
    step = np.timedelta64(86_400_000 // PER_DAY, "ms")
    return pl.DataFrame(values).with_columns(at=FIRST_DAY + np.arange(len(values)) * step)


def night(arguments):
    """One run's `seconds`, those of the `processor`, and its `peak` MB."""
    before = os.times()
    measured = in_own_process("", _NIGHT.format(arguments=arguments))
    after = os.times()
    user = after.children_user - before.children_user
    return measured | {"processor": user + after.children_system - before.children_system}


def store(name, days):
    """The first two thirds of the days are the reference."""
    rows, past = rows_of(days + NIGHTS), days * PER_DAY
    with tempfile.TemporaryDirectory() as folder:
        history, tonight = Path(folder, "history"), Path(folder, "tonight.parquet")
        rl.History(history).add(rl.summarize(rows[:past], regime=rl.periods("at", every="1d")))
        arguments = ["regimelens", "monitor", str(history), str(tonight), "--time", "at"]
        arguments += ["--every", "1d", "--reference", f"{FIRST_DAY}..{FIRST_DAY + days * 2 // 3}"]
        nights = []
        for day in rows[past:].iter_slices(PER_DAY):
            day.write_parquet(tonight)
            nights.append(night(arguments))
        size = sum(file.stat().st_size for file in history.iterdir()) / 1e6
    seconds, peak = median(x["seconds"] for x in nights), max(x["peak"] for x in nights)
    work = f"The nightly command, {name}"
    yield Result(
        f"{work}: start to end", f"{seconds:.1f} s", f"≤ {MOST_SECONDS} s", seconds <= MOST_SECONDS
    )
    yield Result(f"{work}: processor time", f"{median(x['processor'] for x in nights):.1f} s")
    yield Result(
        f"{work}: peak memory", f"{peak:.0f} MB", f"< {MOST_MEGABYTES} MB", peak < MOST_MEGABYTES
    )
    yield Result(f"The history on disk, {name}", f"{size:.1f} MB", "< 50 MB", size < 50)


def run():
    yield from store("one year", 365)
    yield from store("three years", 1096)


if __name__ == "__main__":
    show(run())
