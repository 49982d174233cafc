"""What holds for every method in the table."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import regimelens as rl
from regimelens.shapley._internal import METHOD_NAMES, prepare
from tests.shapley.examples import X, Y, tree_model
from tests.shapley.reference import assert_close, totals
from tests.shapley.test_explainer import run

ROWS = pl.DataFrame(X[:40], schema=[*"abc"])
# A model for each method that does not apply to a linear one.
MODELS = {"tree_path_dependent": tree_model("forest")}


@pytest.mark.parametrize("method", [name for name in METHOD_NAMES if name != "auto"])
def test_a_method_adds_up_survives_a_pickle_and_is_reached_from_summarize(method):
    model = MODELS.get(method, Ridge()).fit(ROWS, Y[:40])
    explanation = rl.explain(model, ROWS, method=method)
    assert explanation.method == method
    assert_close(totals(explanation), model.predict(ROWS))

    background = ROWS if explanation.background_drawn else None
    explainer = prepare(model, ROWS, background=background, method=method)
    assert_close(pickle.loads(pickle.dumps(explainer)).values(ROWS), explanation.values)

    rows = ROWS.with_columns(regime=pl.lit("calm")).lazy()
    summary = rl.summarize(rows, regime="regime", model=model, method=method)
    importance = summary.importance().sort("feature")["importance"]
    assert_close(importance, np.abs(explanation.values).mean(axis=0))


def test_listing_the_methods_loads_no_library():
    code = "import sys; from regimelens.shapley._internal import METHOD_NAMES; print(*sys.modules)"
    assert {"numpy", "narwhals", "numba", "polars"}.isdisjoint(run(code))
