"""Ctrl-C ends a call at once, the model with it, and leaves the engine fit for use."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import read

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The tests send signals.")
ROWS = pl.select(r=pl.int_range(400_000) % 2, x=pl.int_range(400_000) + 1.0)
OPTIONS = {"features": ["x"], "background": -np.arange(50.0)[:, None]}
# Left alone, the model would be called more than 600 times.
FEW_CALLS = 40


@pytest.fixture(autouse=True)
def heeding_ctrl_c():
    """A shell starts a background job with Ctrl-C ignored, and Python leaves it so."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


class Interrupting:
    """A slow model, during whose eighth call a signal comes. It leaves a mark for each call."""

    def __init__(self, marks, number=signal.SIGINT):
        self.marks, self.pending = Path(marks), [number]

    def __call__(self, rows):
        with self.marks.open("a") as marks:
            marks.write(".")
        if self.calls >= 8 and self.pending:
            os.kill(os.getpid(), self.pending.pop())
        time.sleep(0.02)
        return np.asarray(rows["x"])

    @property
    def calls(self):
        return self.marks.stat().st_size


CALLS = {
    "summarize": lambda rows, model: rl.summarize(rows, regime="r", model=model, **OPTIONS),
    "diagnose": lambda rows, model: rl.diagnose(
        rows, regime="r", baseline=0, model=model, **OPTIONS
    ),
    "with_shap": lambda rows, model: rl.summarize(rl.with_shap(rows, model, **OPTIONS), regime="r"),
}


@pytest.mark.parametrize("name", CALLS)
def test_ctrl_c_stops_the_model_and_nothing_later(quick_engine, name, tmp_path):
    model, rows = Interrupting(tmp_path / "marks"), quick_engine.frame(ROWS)
    with pytest.raises(KeyboardInterrupt):
        CALLS[name](rows, model)
    time.sleep(0.2)
    settled = model.calls
    time.sleep(0.2)
    assert model.calls == settled < FEW_CALLS
    again = read(rl.with_shap(quick_engine.frame(ROWS[:2]), model, **OPTIONS))
    assert again["shap_x"].to_list() == pytest.approx([25.5, 26.5])


def test_ctrl_c_stops_a_scan_of_duckdb_without_a_model(connection):
    endless = connection.sql("SELECT range % 2 AS r, sin(range) AS x FROM range(1000000000000)")
    pressing = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    pressing.start()
    with pytest.raises(KeyboardInterrupt):
        rl.per_regime_importance(endless, regime="r")
    assert connection.sql("SELECT 1").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("line", "number"),
    [
        ("explain rows.duckdb -o out.parquet", signal.SIGINT),
        ("explain rows.parquet -o out.parquet", signal.SIGTERM),
        ("summarize rows.duckdb --regime r -o out.parquet", signal.SIGINT),
    ],
)
def test_a_command_stops_at_once_and_leaves_nothing(line, number, tmp_path):
    ROWS.write_parquet(tmp_path / "rows.parquet")
    with duckdb.connect(tmp_path / "rows.duckdb") as connection:
        connection.from_arrow(ROWS.to_arrow()).create("loans")
    model = Interrupting(tmp_path / "marks", number)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    flags = "--model model.pkl --trust-pickle --features x"
    found = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "-m", "regimelens", *line.split(), *flags.split()],
        env=os.environ | {"PYTHONPATH": found},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 128 + number, done.stderr
    assert model.calls < FEW_CALLS
    assert len(list(tmp_path.iterdir())) == 4
