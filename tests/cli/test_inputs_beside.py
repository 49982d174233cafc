"""Inputs beside the SHAP values, in a file of text."""

import io

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

VALUES = np.random.default_rng(0).normal(size=100)
ROWS = pl.DataFrame({"r": "x", "shap_a": VALUES, "shap_flag": VALUES[::-1], "flag": VALUES > 0})


def inputs(run, name):
    result = run(f"findings {name} --regime r --show inputs --format csv")
    return pl.read_csv(io.StringIO(result.stdout)), result.stderr


def test_truth_values_are_summed_as_in_a_typed_file(run):
    ROWS.write_csv("rows.csv")
    ROWS.write_parquet("rows.parquet")
    assert_frame_equal(inputs(run, "rows.csv")[0], inputs(run, "rows.parquet")[0])


def test_numbers_among_text_are_not_missing(run):
    ROWS.with_columns(a=pl.Series(["1", "2", "3", None, "5+"] * 20)).write_csv("rows.csv")
    table, said = inputs(run, "rows.csv")
    assert table["missing"].to_list() == [0.2, 0]
    assert "first '5+' in row 6" in said
