"""The timeline draws the tables' numbers and findings, and all figures keep the newest periods."""

from datetime import datetime

import numpy as np
import pytest

import regimelens as rl
from tests.plot.cases import cut, months
from tests.plot.test_summaries import names, notes


def panel(figure, heading):
    """A panel's traces by name."""
    place = [note.text for note in figure.layout.annotations].index(heading)
    return {x.name: x for x in figure.select_traces({"yaxis": f"y{place + 1 if place else ''}"})}


def steady(labels, rows=30):
    values = np.random.default_rng(0).normal(size=(len(labels) * rows, 2))
    return rl.summarize(values, regime=[label for label in labels for _ in range(rows)])


@pytest.mark.parametrize(("measure", "column"), [("magnitude", "importance"), ("share", "share")])
def test_the_line_and_the_band_are_the_table_in_order_of_time(measure, column):
    drawn = panel(rl.plot.timeline(months(backward=True), measure=measure, confidence=0.8), "early")
    table = months(backward=True).importance(0.8).filter(feature="early").sort("regime")
    assert drawn["estimate"].y == drawn["line"].y[:-1] == pytest.approx(table[column].to_list())
    outline = [*table[f"{column}_high"], *table[f"{column}_low"].reverse()]
    assert drawn["band"].y[:-1] == pytest.approx(outline)


def test_what_changed_comes_first_and_a_step_is_marked_where_it_began():
    figure = rl.plot.timeline(months(), top=3)
    assert [note.text for note in figure.layout.annotations] == ["late", "early", "big"]
    assert panel(figure, "early")["step"].x == (6,)
    assert set(panel(figure, "big")) == {"band", "line", "estimate"}
    assert "Showing 3 of 4 features" in notes(figure)
    against = panel(rl.plot.timeline(months(), baseline="2022-03", features=["early"]), "early")
    assert against["apart"].x == tuple(range(6, 36))


def test_a_change_of_all_features_gets_a_panel_with_their_total():
    values = np.random.default_rng(0).normal(size=(900, 3)) * np.repeat([1, 1, 2], 300)[:, None]
    figure = rl.plot.timeline(rl.summarize(values, regime=np.repeat([2021, 2022, 2023], 300)))
    total, rows = panel(figure, "All features together"), np.abs(values).sum(1).reshape(3, -1)
    assert total["estimate"].y == pytest.approx(rows.mean(1))
    reach = np.array(total["band"].y[:3]) - rows.mean(1)
    assert reach == pytest.approx(2 * rows.std(1) / np.sqrt(300), rel=0.3)
    assert total["step"].x == (2,)


def test_what_could_not_be_tested_is_marked():
    figure = rl.plot.timeline(cut())
    assert panel(figure, "All features together")["untested"].x == (1,)
    assert "1 comparison could not be tested (×)" in notes(figure)


def test_of_too_many_periods_it_keeps_the_newest_and_those_that_changed():
    days = np.datetime64("2020-01-01") + np.arange(410)
    values = np.random.default_rng(0).normal(size=(410 * 100, 1))
    values[300:] *= 10
    figure = rl.plot.timeline(rl.summarize(values, regime=days.astype(str).repeat(100)))
    total = panel(figure, "All features together")
    assert "2020-01-04" in total["estimate"].hovertext[total["step"].x[0]]
    assert names(figure.layout.xaxis)[-1] == str(days[-1])
    assert total["line"].y.count(None) == 3
    assert "400 of 410 regimes: the last, and the most changed" in notes(figure)


def test_the_line_breaks_at_a_month_without_rows():
    line = panel(rl.plot.timeline(steady(["2024-01", "2024-02", "2024-04"])), "x0")["line"]
    assert line.x == (0, 1, None, 2, None)


@pytest.mark.parametrize("form", ["%Y-%m", "%b %Y", "%Y%m", "%m/%Y"])
def test_months_as_text_keep_their_newest_in_order(form):
    figure = rl.plot.ranks(months(backward=True, form=form))
    assert names(figure.layout.xaxis) == [datetime(2024, m, 1).strftime(form) for m in range(1, 13)]
    assert "the last 12 of 36" in notes(figure)


@pytest.mark.parametrize(
    "labels",
    [
        ["Q4 2023", "Q1 2024"],
        ["2023Q4", "2024Q1"],
        [2023, 2024],
        [datetime(2024, 1, 1, h) for h in (9, 10)],
    ],
)
def test_other_periods_are_put_in_order(labels):
    assert names(rl.plot.heatmap(steady(labels[::-1])).layout.xaxis) == [*map(str, labels)]


@pytest.mark.parametrize("labels", [["b", "a"], ["v2", "run 1"], [True, False]])
def test_labels_that_need_not_be_times_keep_their_order(labels):
    assert names(rl.plot.heatmap(steady(labels)).layout.xaxis) == [*map(str, labels)]


@pytest.mark.parametrize(
    ("features", "message"), [("big", "must be a list"), (["huge"], "no feature 'huge'")]
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.plot.timeline(months(), features=features)
