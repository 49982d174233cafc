import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import regimelens as rl
from tests.shapley.examples import FRAME, LABELLED, X, Y, categorical_model, tree_model
from tests.shapley.reference import shap

MODEL = tree_model("xgboost").fit(X, Y)
INDEXED = FRAME.set_axis(np.arange(200)[::-1] * 10)


@pytest.mark.parametrize("table", [X, INDEXED, pl.from_pandas(FRAME), pa.table(FRAME)], ids=type)
@pytest.mark.parametrize(
    "rows", [slice(5, None, -2), [7, 7, -1], X[:, 0] > 1, pl.Series(X[:, 0] > 1), -3, []], ids=type
)
def test_some_rows_keep_their_values_data_and_index(table, rows):
    whole, positions = rl.explain(MODEL, table), np.atleast_1d(np.arange(200)[rows])
    part = whole[rows]
    assert_array_equal(part.values, whole.values[positions])
    assert (type(part.data), part.base_values.shape) == (type(table), positions.shape)
    assert_array_equal(np.asarray(part.data).reshape(-1, 3), X[positions])
    assert (part.method, part.feature_names) == (whole.method, whole.feature_names)
    if table is INDEXED:
        assert part.index.tolist() == (1990 - 10 * positions).tolist()


@pytest.mark.parametrize(
    "rows", [200, "rate", (0, 1), [True], [[0]], None, True, pd.Series(X[:, 0] > 0)], ids=type
)
def test_what_does_not_name_rows_is_refused(rows):
    with pytest.raises(rl.RegimelensError, match=r"Index an Explanation|different pandas indexes"):
        rl.explain(MODEL, INDEXED)[rows]


def test_shap_gets_each_value_beside_its_own_input():
    grouped = rl.explain(MODEL, pl.from_pandas(FRAME), groups={"both": ["loan age", "rate"]})
    converted = grouped.to_shap()
    assert converted.feature_names == ["both", "size"]
    assert_array_equal(converted.values, grouped.values)
    assert_array_equal(converted.data, np.column_stack([np.full(200, np.nan), X[:, 2]]))
    assert_array_equal(rl.explain(MODEL, sparse.csr_array(X))[3:5].to_shap().data, X[3:5])


@pytest.mark.filterwarnings("ignore")  # shap's plots make deprecated Matplotlib calls.
def test_shaps_plots_draw_a_converted_explanation():
    mpl.use("agg")
    from matplotlib import pyplot

    converted = rl.explain(categorical_model("lightgbm"), LABELLED)[:30].to_shap()
    shap.plots.waterfall(converted[0], show=False)
    labels = [label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels()]
    assert f"{LABELLED['kind'][0]} = kind" in labels
    for plot, drawn in [("beeswarm", converted), ("scatter", converted[:, "size"])]:
        pyplot.close("all")
        getattr(shap.plots, plot)(drawn, show=False)
    pyplot.close("all")
