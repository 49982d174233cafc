"""Several inputs diagnosed as one, against the single input that says the same."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.diagnosis.cases import diagnosed, lines
from tests.support import assert_same

RNG = np.random.default_rng(0)
KINDS = np.r_[RNG.choice(3, 400, p=[0.7, 0.2, 0.1]), RNG.choice(3, 400, p=[0.3, 0.3, 0.4])]
INPUTS = pl.DataFrame(
    {"van": (KINDS == 1) * 1.0, "bus": (KINDS == 2) * 1.0, "age": RNG.normal(size=800)}
)
ROWS = INPUTS.with_columns(r=np.repeat(["a", "b"], 400))
MODEL = LinearRegression().fit(INPUTS, INPUTS.to_numpy() @ [-1, 3, 1])
GROUPS = {"kind": ["van", "bus"]}
VALUES = (INPUTS.to_numpy() - INPUTS.to_numpy().mean(axis=0)) * [-1, 3, 1]
STORED = ROWS.hstack(pl.DataFrame(VALUES, [f"shap_{name}" for name in INPUTS.columns]))
AS_ONE = STORED.select(
    "r",
    "age",
    "shap_age",
    kind=KINDS.astype(str),
    shap_kind=VALUES[:, :2].sum(axis=1),
)


def test_the_stored_values_of_a_one_hot_code_are_diagnosed_as_its_category(quick_engine):
    found = diagnosed(quick_engine.frame(STORED), groups=GROUPS).split()
    assert_same(found, diagnosed(AS_ONE).split())
    assert lines(found)["kind"]["cause"] == "inputs"


def test_a_model_takes_a_group_as_one_player_and_one_source():
    found = diagnosed(ROWS, model=MODEL, background=INPUTS, groups=GROUPS)
    assert_same(found.split(), diagnosed(AS_ONE).split())
    sources = lines(found.sources().filter(feature="kind"), "source")
    assert sources["kind"]["contribution"] == pytest.approx(lines(found.split())["kind"]["change"])


def test_a_group_needs_its_inputs():
    with pytest.raises(rl.RegimelensError, match="'bus'"):
        diagnosed(STORED.drop("bus"), groups=GROUPS)
