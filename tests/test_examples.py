"""The examples run as their readers would run them, and find what was planted in their data."""

import re
import subprocess
import sys
from pathlib import Path

import polars as pl

import regimelens as rl

EXAMPLES = Path(__file__).parents[1] / "examples"
# What a cell only prints does not show under `marimo run`.
COUNT_BLANK_CELLS = """
import runpy, sys
outputs, _ = runpy.run_path(sys.argv[1])["app"].run()
print("Blank cells:", sum(output is None for output in outputs))
"""


def run(name, folder, *python):
    command = [sys.executable, "-X", "utf8", *python, EXAMPLES / name]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    assert "RegimelensWarning" not in done.stderr
    return done.stdout


def test_the_tour_goes_from_a_model_to_why_and_no_cell_is_blank(tmp_path):
    printed = run("tour.py", tmp_path, "-c", COUNT_BLANK_CELLS)
    # The one is that which defines `say`.
    assert "Blank cells: 1" in printed
    assert re.search(r"`hour` matters more.* the same values now count for more", printed)
    assert "{'small': 33.33, 'medium': 83.33, 'large': 183.33}" in printed
    residuals = re.findall(r"(?:from shap|Residual of \w+): (\S+)", printed)
    assert len(residuals) == 5
    assert max(map(float, residuals)) < 1e-9
    assert "overcharges the helicopter by 60" in printed
    assert "add up to the predictions: True" in printed
    assert "The average prediction rose from 10.4 to 16.3 minutes" in printed


def test_the_polars_pipeline_finds_the_jump_in_arrears(tmp_path):
    printed = run("polars_pipeline.py", tmp_path)
    assert re.search(r"2024-Q4: `arrears` matters", printed)
    stored = rl.Summary.from_frame(pl.read_parquet(tmp_path / "loans/summary.parquet"))
    verdicts = stored.stability(baseline="2024-Q1")["verdict"].to_list()
    assert verdicts == ["unchanged", "unchanged", "changed"]
    page = (tmp_path / "loans/report.html").read_text(encoding="utf-8")
    assert "What drives the model changed" in page
