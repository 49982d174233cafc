import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap

import regimelens as rl
from tests.plot.cases import cut, explanation, ordinary


def names(axis):
    return list(axis.ticktext)


def test_the_waterfall_walks_from_the_base_value_to_the_prediction():
    X = np.random.default_rng(0).normal(size=(20, 5))

    def model(rows):
        return rows[:, 0] * rows[:, 1] + rows @ [1, 2, 3, 4, 5] + 100

    explained = rl.explain(model, X)
    figure = rl.plot.waterfall(explained, 7, top=3)
    bars, ends, _ = figure.data
    order = np.argsort(-abs(explained.values[7]))
    assert bars.x[:3] == tuple(explained.values[7, order[:3]])
    assert bars.x[3] == pytest.approx(explained.values[7, order[3:]].sum())
    assert ends.x == pytest.approx((model(X).mean(), model(X)[7]))
    assert [ends.x[0], *np.add(bars.base, bars.x)] == pytest.approx([*bars.base, ends.x[1]])
    labels = names(figure.layout.yaxis)
    assert labels[4] == "2 other features"
    for label, j in zip(labels[1:4], order, strict=False):
        name, value = label.replace("−", "-").split(" = ")
        assert (name, float(value)) == (f"x{j}", pytest.approx(X[7, j], rel=1e-3))


def test_the_ends_have_the_digits_to_show_small_steps():
    ends = rl.plot.waterfall(explanation([[0.25, -0.125]], base=31234.5), 0).data[1]
    assert ends.text == ("31,234.500", "31,234.625")


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, lambda d: pd.DataFrame(d, [1, 0])])
def test_inputs_are_found_by_name_and_by_the_row_position(frame):
    data = frame({"c": [0.5, None], "b": ["red", "blue"], "a": [1, 2024], "d": [0, 0]})
    explained = explanation([[1, 1, 1, 1], [4, 3, 2, 1]], ["a", "b", "c", "group"], data=data)
    labels = names(rl.plot.waterfall(explained, -1).layout.yaxis)
    assert labels[1:-1] == ["a = 2024", "b = blue", "c = missing", "group"]


def test_a_group_of_array_columns_is_not_given_one_columns_value():
    explained = rl.explain(lambda X: X.sum(axis=1), [[1, 2, 3], [5, 7, 4]], groups={"g": [0, 1]})
    assert names(rl.plot.waterfall(explained, 1).layout.yaxis)[1:-1] == ["g", "x2"]


def test_shaps_explanation_and_its_rows_draw_like_ours():
    values, data = np.array([[1.0, -3.0], [2.0, 0.5]]), np.array([[7.0, 8.0], [9.0, 6.0]])
    theirs = shap.Explanation(values, np.full(2, 10.0), data, feature_names=["a", "b"])
    ours = explanation(values, data=data)
    assert rl.plot.overview(theirs, 1) == rl.plot.overview(ours, 1)
    assert rl.plot.waterfall(theirs[1], 0).data == rl.plot.waterfall(ours, 1).data


def test_several_classes_are_refused_even_for_one_row():
    classes = shap.Explanation(np.ones((4, 3, 3)), np.zeros((4, 3)), np.ones((4, 3)))
    for given in (classes, classes[0]):
        with pytest.raises(rl.RegimelensError, match="pick a class"):
            rl.plot.waterfall(given, 0)


def test_global_bars_are_sorted_means_and_say_what_is_left_out():
    figure = rl.plot.global_importance(explanation([[1, -6, 2], [-1, 6, -4]]), top=2)
    assert (figure.data[0].x, names(figure.layout.yaxis)) == ((6, 3), ["b", "c"])
    assert "top 2 of 3 features. They hold 90.0%" in figure.layout.title.subtitle.text


def test_global_bars_of_a_summary_are_its_table():
    figure, table = rl.plot.global_importance(ordinary()), ordinary().global_importance()
    drawn = zip(names(figure.layout.yaxis), figure.data[0].x, strict=True)
    assert list(drawn) == table.sort("rank").select("feature", "importance").rows()


def test_a_top_k_extract_shows_both_bounds():
    low, high = rl.plot.global_importance(cut()).data
    table = cut().global_importance().sort("rank")
    assert (low.x, high.x) == (tuple(table["importance_min"]), tuple(table["importance_max"]))


def test_the_overview_holds_both_figures():
    explained = explanation([[1, -6, 2], [-1, 6, -4]])
    bars = {bar.xaxis: bar.x for bar in rl.plot.overview(explained, 1).data if bar.type == "bar"}
    assert bars == {None: (6, -4, -1), "x2": (6, 3, 1)}


@pytest.mark.parametrize(
    ("given", "row", "message"),
    [
        (explanation([[1, 2]]), 1, "from 0 to 0, not 1"),
        (explanation([[1, 2]]), "a", "must be a position"),
        (explanation([[1, np.nan]]), 0, "must be finite"),
        (explanation([[1, 2]], base=np.nan), 0, "base value must be finite"),
        (explanation([[1, 2]], ["a"]), 0, "1 feature name for 2 columns"),
        (shap.Explanation(np.ones((2, 2))), 0, "Set base_values"),
        (np.ones((2, 2)), 0, "Expected an Explanation"),
    ],
)
def test_what_cannot_be_drawn_is_refused(given, row, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.plot.waterfall(given, row)
