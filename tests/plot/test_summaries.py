"""What the figures draw is what the tables say."""

from html import unescape

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._words import CUT, DOUBT
from tests.plot.cases import alone, awkward, cut, large, long_name, ordinary, zeros
from tests.support import read

every_case = pytest.mark.parametrize("case", [ordinary, awkward, cut, zeros])


def names(axis):
    return [unescape(text).removesuffix(" †") for text in axis.ticktext]


def notes(figure):
    return unescape(figure.layout.title.subtitle.text.replace("<br>", " "))


def legend(figure):
    return {t.legendgroup: unescape(t.name).removesuffix(" †") for t in figure.data if t.name}


def points(traces, along="x"):
    """{position on the axis of names: [estimate, low, high]} of one series."""
    found = {}
    for trace in sorted(traces, key=lambda trace: trace.hoverinfo != "text"):
        values, places = (trace.x, trace.y) if along == "x" else (trace.y, trace.x)
        for value, place in zip(values, places, strict=True):
            if place is not None:
                found.setdefault(round(place), []).append(value)
    return {place: [*values, None, None][:3] for place, values in found.items()}


def expected(table, keys, columns):
    rows = read(table).select(*keys, *columns).rows()
    return {row[: len(keys)]: pytest.approx(list(row[len(keys) :])) for row in rows}


@every_case
@pytest.mark.parametrize(("measure", "column"), [("magnitude", "importance"), ("share", "share")])
def test_importance_and_its_intervals(case, measure, column):
    figure = rl.plot.importance(case(), measure=measure, confidence=0.8)
    drawn = {
        (regime, names(figure.layout.yaxis)[place]): values
        for group, regime in legend(figure).items()
        for place, values in points(figure.select_traces({"legendgroup": group})).items()
    }
    columns = [column, f"{column}_low", f"{column}_high"]
    assert drawn == expected(case().importance(0.8), ["regime", "feature"], columns)


def test_unreliable_marks_are_hollow_and_doubtful_regimes_carry_a_dagger():
    figure = rl.plot.importance(awkward())
    solid = {
        (legend(figure)[marks.legendgroup], feature): [colour != "white"]
        for marks in figure.select_traces({"hoverinfo": "text"})
        for feature, colour in zip(names(figure.layout.yaxis), marks.marker.color, strict=True)
    }
    assert solid == expected(awkward().importance(), ["regime", "feature"], ["reliable"])
    assert [t.name for t in figure.data if t.name and "†" in t.name] == ["1.10 †", "=1+1 †"]
    assert DOUBT in notes(figure)
    assert "†" not in notes(rl.plot.importance(ordinary()))


@every_case
@pytest.mark.parametrize(("measure", "column"), [("magnitude", "importance"), ("share", "share")])
def test_heatmap_cells(case, measure, column):
    figure = rl.plot.heatmap(case(), measure=measure)
    drawn = {
        (regime, feature): [value]
        for feature, line in zip(names(figure.layout.yaxis), figure.data[0].z, strict=True)
        for regime, value in zip(names(figure.layout.xaxis), line, strict=True)
    }
    assert drawn == expected(case().importance(), ["regime", "feature"], [column])
    crosses = sum(len(trace.x) for trace in figure.data[1:])
    assert crosses == list(drawn.values()).count([None])


@every_case
def test_ranks_and_their_sets(case):
    figure = rl.plot.ranks(case(), confidence=0.999)
    drawn = {
        (names(figure.layout.xaxis)[place], feature): values
        for group, feature in legend(figure).items()
        for place, values in points(figure.select_traces({"legendgroup": group}), "y").items()
    }
    columns = ["rank", "rank_best", "rank_worst"]
    assert drawn == expected(case().importance(0.999), ["regime", "feature"], columns)


@every_case
@pytest.mark.parametrize("bands", [(0.6, 0.3), (0.9, 0.1), (1, 0.9)])
def test_stability_cells_and_bands(case, bands):
    figure = rl.plot.stability(case(), bands=bands)
    cells, regimes = figure.data[0], names(figure.layout.xaxis)
    key = [text.split("<br>")[0] for text in cells.colorbar.ticktext]
    for pair in read(case().stability(bands=bands)).iter_rows(named=True):
        a, b = regimes.index(pair["regime_a"]), regimes.index(pair["regime_b"])
        assert cells.customdata[a][b] == cells.customdata[b][a] == pair["spearman_rho"]
        assert key[cells.z[a][b]] == (pair["band"] or "undefined")


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (ordinary, {"confidence": 0.8}),
        (ordinary, {"baseline": "crisis"}),
        (ordinary, {"consecutive": True}),
        (awkward, {}),
        (cut, {}),
        (zeros, {}),
    ],
)
def test_changes_and_their_intervals(case, options):
    figure, drawn = rl.plot.changes(case(), **options), {}
    for heading in figure.layout.annotations[:-1]:
        text = unescape(heading.text.replace("<br>", " ")).replace(" †", "")
        traces = list(figure.select_traces({"xaxis": heading.xref.split()[0]}))
        for place, values in points(traces).items():
            changed = traces[-1].marker.symbol[place] == "diamond"
            drawn[*text.split(" → "), names(figure.layout.yaxis)[place]] = [*values, changed]
    columns = ["share_change", "share_change_low", "share_change_high"]
    table = read(case().changes(**options)).with_columns(
        pl.col(columns) * 100, pl.col("changed").fill_null(False)
    )
    assert drawn == expected(table, ["regime_a", "regime_b", "feature"], [*columns, "changed"])


def test_showing_fewer_pairs_does_not_loosen_the_tests():
    values = np.random.default_rng(3).normal(size=(3000, 2))
    values[1000:, 0] *= 1.05
    summary = rl.summarize(values, regime=np.repeat(list("abc"), 1000))
    p_value = summary.changes()["p_value"][0]
    assert 0.002 < p_value < 0.5
    figure = rl.plot.changes(summary, regimes=["a", "b"])
    assert f"p-value {p_value:.3f}" in figure.data[-1].hovertext[0]
    assert "Showing 1 of 3 pairs." in notes(figure)


def test_a_large_summary_shows_the_top_and_says_so():
    figure = rl.plot.importance(large())
    assert "10 of 200 features" in notes(figure)
    assert "the last 6 of 36 regimes" in notes(figure)
    assert "the last 12 of 36 regimes" in notes(rl.plot.ranks(large()))
    assert "6 of 35 pairs" in notes(rl.plot.changes(large(), consecutive=True))
    assert len(set(rl.plot.stability(large()).layout.xaxis.ticktext)) == 36


def test_a_feature_that_drives_just_one_regime_is_not_cut():
    assert long_name(150) not in large().global_importance().sort("rank")["feature"][:3]
    for draw in (rl.plot.heatmap, rl.plot.changes):
        assert any("150_" in name for name in names(draw(large(), top=3).layout.yaxis))


def test_regimes_that_are_not_periods_are_picked_by_size_or_by_hand():
    labels = np.repeat(list("abcdefgh"), [50, 20, 60, 70, 30, 80, 90, 40])
    rng = np.random.default_rng(0)
    values, times = rng.normal(size=(len(labels), 2)), rng.permutation(len(labels))
    summary = rl.summarize(values, regime=labels, time=times)
    figure = rl.plot.importance(summary)
    assert set(legend(figure).values()) == set("acdfgh")
    assert "the largest 6 of 8" in notes(figure)
    assert names(rl.plot.heatmap(summary, regimes=["e", "b"]).layout.xaxis) == ["e", "b"]


@pytest.mark.parametrize("figure", ["importance", "heatmap", "ranks", "stability", "changes"])
def test_a_top_k_extract_is_announced(figure):
    assert CUT in notes(getattr(rl.plot, figure)(cut()))


@pytest.mark.parametrize(
    ("figure", "options", "message"),
    [
        ("importance", {"measure": "rank"}, "'magnitude' or 'share'"),
        ("importance", {"confidence": 95}, "between 0 and 1"),
        ("heatmap", {"top": 0}, "1 or more"),
        ("ranks", {"regimes": "calm"}, "must be a list"),
        ("ranks", {"regimes": []}, "must be a list"),
        ("stability", {"regimes": ["storm"]}, "no regime 'storm'"),
        ("stability", {"bands": (0.3, 0.6)}, "two falling values"),
        ("changes", {"regimes": ["calm"]}, "no pair"),
    ],
)
def test_bad_options_are_refused(figure, options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        getattr(rl.plot, figure)(ordinary(), **options)


def test_changes_need_two_regimes_and_figures_need_a_summary():
    with pytest.raises(rl.RegimelensError, match="two regimes or more"):
        rl.plot.changes(alone())
    with pytest.raises(rl.RegimelensError, match="Expected a Summary"):
        rl.plot.heatmap(ordinary().importance())
