"""Whatever a model's library prints, standard output holds the result alone."""

import ctypes
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import series

ROWS = series(300).drop("t")
LINE = "importance rows.csv --regime r --format json --model"


class Chatty:
    """A model that prints from Python, from C, and straight to the descriptor."""

    def __call__(self, rows):
        print("from Python")
        os.write(1, b"to the descriptor\n")
        ctypes.CDLL(None).puts(b"from C")
        return np.asarray(rows["a"])


def in_process(line):
    found = os.pathsep.join([str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": found, "PYTHONUNBUFFERED": ""}
    line = [sys.executable, "-m", "regimelens", *line.split()]
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=True)


def test_lightgbm_may_complain_of_an_old_file(run):
    ROWS.write_csv("rows.csv")
    inputs = ROWS.drop("r").to_pandas()
    text = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(inputs, inputs.a).booster_
    Path("new.txt").write_text(text := text.model_to_string())
    Path("old.txt").write_text(
        text.replace("\nparameters:\n", "\nparameters:\n[max_position: 20]\n")
    )
    done = in_process(f"{LINE} old.txt")
    assert "max_position" in done.stderr
    old, new = (pl.DataFrame(json.loads(x.stdout)) for x in (done, run(LINE, "new.txt")))
    assert_frame_equal(old, new, rel_tol=1e-10, abs_tol=0)


@pytest.mark.skipif(os.name != "posix", reason="The test finds the C library as POSIX does.")
@pytest.mark.usefixtures("run")
def test_a_model_may_print_in_any_way():
    ROWS.write_csv("rows.csv")
    Path("model.pkl").write_bytes(pickle.dumps(Chatty()))
    done = in_process(f"{LINE} model.pkl --trust-pickle --features a,b")
    assert {line["feature"] for line in json.loads(done.stdout)} == {"a", "b"}
    assert {"from Python", "to the descriptor", "from C"} <= set(done.stderr.splitlines())
