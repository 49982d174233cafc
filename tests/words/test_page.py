"""What the report says of its comparisons, and in which order."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.plot.cases import alone, awkward, cut, months, noise, ordinary
from tests.report.pages import first_screen, looked_up, table, words
from tests.support import series


def test_what_happened_comes_first_and_the_methods_last(write_page):
    text = words(write_page(ordinary(), title="Q3 <review>"))
    landmarks = [
        *(
            "Q3 <review>",
            "changed in 2 of 3 comparisons",
            "Each period with every other",
            "1,800 rows",
        ),
        *("boom → crisis c matters", "Importance over time", "Any part of its name", "Findings"),
        *("Terms and methods", "Rho", "NDCG", "Assumptions and limits", "Time column t"),
    ]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)
    assert not any(word in text for word in ("`", "stable", "steady", "Rows needed"))


def test_the_first_screen_has_the_findings_sentences_with_their_scale_and_unit(write_page):
    summary = rl.summarize(series(), regime="r", time="t", about={"scale": "log-odds"})
    text = words(first_screen(write_page(summary, unit="points", confidence=0.9)))
    sentences = summary.findings(confidence=0.9).filter(kind="feature")["text"]
    assert len(sentences) == 2
    for sentence in sentences:
        assert "(90% interval " in sentence
        assert f"{sentence.replace('`', '').removesuffix(' log-odds.')} points." in text
    assert "Scale Log-odds Unit points" in text


def test_a_fall_is_a_percentage_with_its_interval_from_least_to_most(write_page):
    line = ordinary().findings("crisis").row(0, named=True)
    fall, least, most = (1 - line[x] for x in ("change", "change_high", "change_low"))
    said = f"c matters {fall:.0%} less (95% interval {least:.0%} to {most:.0%})"
    assert said in words(first_screen(write_page(ordinary(), baseline="crisis")))


def test_months_are_compared_in_order_of_time_and_the_newest_change_leads(write_page):
    events = words(first_screen(write_page(months(backward=True))).partition('class="replies"')[2])
    assert events.index("2024-11 → 2024-12 late matters 2.") < events.index(
        "2022-06 → 2022-07 early"
    )


def test_untested_pairs_are_not_passed_over_for_those_that_changed(write_page):
    text = words(first_screen(write_page(awkward())))
    assert "Could not be tested 2 comparisons" in text


@pytest.mark.parametrize(
    ("summary", "sentence"),
    [
        (lambda: noise(20_000, 2), "No change of note: a typical feature changing"),
        (lambda: noise(100, 3), "No change of note in any of 3 comparisons:"),
        (lambda: noise(300, 2), "a typical feature would have had to change"),
        (lambda: noise(2, 2), "Could not tell whether anything changed."),
        (lambda: noise(300, 2), "Rows are taken as independent."),
        (alone, "only one regime"),
        (cut, "importances are lower bounds"),
    ],
)
def test_the_opening_fits_the_outcome(write_page, summary, sentence):
    assert sentence in words(first_screen(write_page(summary())))


@pytest.mark.parametrize(
    ("regimes", "options", "pairs"),
    [(5, {}, 10), (6, {}, 5), (6, {"consecutive": False}, 15), (6, {"baseline": 0}, 5)],
)
def test_many_regimes_are_compared_in_sequence_unless_told_otherwise(
    write_page, regimes, options, pairs
):
    page = write_page(noise(30, regimes), **options)
    assert len(table(page, "Comparisons")) == pairs
    assert ("Each regime with the next" in page) == (regimes == 6 and not options)


def test_a_table_that_is_cut_keeps_the_changes_and_says_so(write_page):
    page = write_page(months())
    assert "Showing 12 of 144 lines: the newest period&#39;s leaders first." in page
    assert "Showing 12 of 35 lines: those that changed first." in page
    lines = [cells[1:3] for cells in table(page, "Comparisons")]
    assert lines[:3] == [
        ["2024-12", "Changed"],
        ["2022-07", "Changed"],
        ["2024-11", "Nothing found"],
    ]


def test_the_data_section_has_dropped_rows_and_the_callers_details(write_page):
    rows = series().with_columns(pl.when(pl.int_range(1800) >= 7).then("a").alias("a"))
    with pytest.warns(rl.RegimelensWarning):
        summary = rl.summarize(rows, regime="r", time="t", missing="drop")
    text = words(write_page(summary, details={"File": "<q3>.csv"}))
    assert "File <q3>.csv Rows used 1,793 Rows dropped 7" in text


def test_one_change_seen_in_many_pairs_does_not_crowd_out_another(write_page):
    values = np.random.default_rng(0).normal(size=(2500, 5))
    values[2000:, 0] *= 9
    values[:500, 1] *= 2
    text = words(
        first_screen(write_page(rl.summarize(values, regime=np.repeat(list("abcde"), 500))))
    )
    assert "x0 matters" in text
    assert "x1 matters" in text


def test_a_pooled_baseline_is_not_counted_as_one_period_and_the_newest_is_pointed_out(write_page):
    values = np.random.default_rng(0).normal(size=(602, 2))
    summary = rl.summarize(values, regime=np.repeat(range(2020, 2025), [200, 200, 200, 1, 1]))
    text = words(first_screen(write_page(summary, baseline=[2020, 2021])))
    assert "602 rows, 2 features, the baseline and 3 other periods" in text
    assert "Could not be tested 2 comparisons, the newest among them" in text


def test_tables_say_that_they_leave_out_a_feature_that_went(write_page, tmp_path):
    values, history = np.random.default_rng(0).normal(size=(400, 2)), rl.History(tmp_path / "store")
    history.add(rl.summarize(values[:200], features=["kept", "gone"], regime=[2023] * 200))
    history.add(rl.summarize(values[200:, :1], features=["kept"], regime=[2024] * 200))
    text = words(page := write_page(history.summary()))
    assert looked_up(page)["kept"]["gist"] == "100.0% of importance in 2024"
    assert looked_up(page)["gone"]["gist"] == "absent from 2024, 1 finding"
    assert "these numbers leave that feature out" in text.partition("Comparisons")[2][:400]
    assert "its share from all rows" in text
    assert "leave that feature out" not in words(write_page(ordinary()))


def test_the_look_up_keeps_a_change_of_all_features_in_sight_of_untested_periods(write_page):
    values = np.random.default_rng(0).normal(size=(606, 3))
    values[300:] *= 3
    years = np.repeat(range(2010, 2018), [300, 300] + [1] * 6)
    found = looked_up(write_page(rl.summarize(values, regime=years)))
    assert [(x["label"], x["where"][:11]) for x in found[None]] == [
        ("Changed", "2010 → 2011"),
        ("Could not be tested", "2016 → 2017"),
    ]
    assert found["x0"]["marks"] == [1]
    assert "features changed together" in found["x0"]["remark"]


def test_a_large_step_that_could_not_be_tested_is_told_under_its_own_feature_only(write_page):
    values = np.random.default_rng(2003).normal(size=(2003, 3)) * [3, 2, 1]
    values[2000:, 2] *= 10
    found = looked_up(write_page(rl.summarize(values, regime=["a"] * 2000 + ["b"] * 3)))
    assert "varies too much" in str(found["x2"]["events"])
    assert "x2" not in str([found["x0"], found[None]])
