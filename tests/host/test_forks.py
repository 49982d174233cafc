"""A call in a forked process gives its result, or says to spawn. It never hangs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks by default.")
# These touch no rows and no model.
WITHOUT_ROWS = {"exact_cooperative_shapley", "periods", "sql.install", "sql.render"}


def outcomes(use, folder):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("forked.py"), use],
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "failed" not in done.stdout, done.stderr
    return dict(line.split() for line in done.stdout.splitlines())


def test_a_child_forked_before_any_use_gets_its_result(tmp_path):
    assert outcomes("imported", tmp_path) == {"summarize": "result"}


def test_a_child_forked_after_models_have_run_gets_their_values(tmp_path):
    found = outcomes("models", tmp_path)
    assert found == dict.fromkeys(["lightgbm", "xgboost", "histogram"], "result")


def test_a_child_forked_after_other_code_used_polars_is_told_to_spawn(tmp_path):
    assert outcomes("polars_alone", tmp_path) == {"summarize": "spawn"}


def test_no_entry_point_hangs_in_a_child_forked_after_use(tmp_path):
    found = outcomes("everything", tmp_path)
    assert found["summarize"] == found["command"] == found["thread"] == "spawn"
    pinned = (Path(__file__).parents[1] / "public_api.txt").read_text("utf-8")
    public = set(re.findall(r"^rl\.(?!layouts|shapley)([\w.]+)\(", pinned, re.MULTILINE))
    assert public - set(found) == WITHOUT_ROWS
