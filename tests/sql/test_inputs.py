"""The sums of the inputs in a database."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.engines.test_inputs import NAMES, by_hand, check, rows


@pytest.mark.parametrize("weight", [None, "w"])
def test_inputs_beside_their_shap_columns(db, weight):
    check(db.summarize(db.store(rows()), time="t", weight=weight), by_hand(rows(), NAMES, weight))


def test_more_features_than_are_summed_side_by_side(postgres):
    names = [f"x{j}" for j in range(120)]
    values = np.random.default_rng(0).normal(size=(20, 122))
    frame = pl.DataFrame(values, [*(f"shap_{x}" for x in names), "x119", "x7"], orient="row")
    frame = frame.with_columns(r=pl.lit("a"))
    check(postgres.summarize(postgres.store(frame)), by_hand(frame, names))


def test_the_template_sums_the_inputs_whose_types_it_is_given(connection):
    connection.register("scored", rows())
    options = {"dialect": "duckdb", "table": "scored", "regime": "r"}
    options |= {"features": ["shap_age", "shap_area"], "types": {"age": "float", "area": "text"}}
    stored = connection.sql(rl.sql.render("summary", **options))
    renamed = rows().select("r", shap_age="age", shap_area="area")
    check(rl.Summary.from_frame(stored), by_hand(renamed, ["shap_age", "shap_area"]))
    assert "input_sum" not in rl.sql.render("summary", inputs=False, **options)
