"""The report when a monitor leads."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from tests.plot.cases import months
from tests.report.pages import figure_titles, first_screen, html_of, looked_up, table, words
from tests.summary.test_monitor import days, label, summary, times

ROWS = days(70)


@pytest.fixture
def write(tmp_path):
    def page(rows, monitor=60, **options):
        return html_of(rl.report(summary(rows), tmp_path / "r.html", monitor=monitor, **options))

    return page


def test_the_chart_and_the_open_alarm_lead_and_a_closed_one_is_only_listed(write, tmp_path):
    rows = times(times(ROWS, "a", 5, 61, 61), "b", 3, 67)
    page, judged = write(rows, tables=tmp_path), summary(rows).monitor(60)
    text = words(first_screen(page))
    assert f"Alarm in {label(69)}." in text
    assert (
        f"driven differently? Yes. {label(67)} to {label(69)} {judged['text'][-1].replace('`', '')}"
        in text
    )
    assert "a matters" not in text
    assert figure_titles(page)[0] == "Each period against the reference"
    assert table(page, "Alarms, gaps and changes")[-1][:2] == [label(61), "Alarm"]
    assert not table(page, "Findings")
    assert_frame_equal(pl.read_csv(tmp_path / "monitor.csv"), judged)


def test_a_period_without_a_test_does_not_close_an_alarm(write):
    rows = times(ROWS, "b", 3, 66).filter(pl.col("n") != 68)
    page = write(rows)
    assert f"driven differently? Yes. {label(66)} to {label(69)}" in words(first_screen(page))
    assert looked_up(page)["b"]["gist"].endswith("named in an alarm")
    assert [x["where"] for x in looked_up(page)[None]] == [label(68)]


def test_the_monitors_options_are_passed_on(write):
    rows = times(ROWS, "b", 2, 66)
    text = words(write(rows, {"reference": 60, "min_ratio": 4, "horizon": 52}))
    assert f"No alarm in {label(69)}." in text
    assert "false alarm in 52 periods" in text


def test_a_reference_that_is_not_complete_is_not_worded_as_calm(write):
    page = write(ROWS, (label(0), label(99)))
    assert "nothing was tested" in words(first_screen(page))
    assert figure_titles(page)[0] == "Importance over time"


def test_comparisons_that_are_asked_for_follow_the_monitor(write):
    text = words(first_screen(write(times(ROWS, "b", 3, 69), baseline=[*map(label, range(68))])))
    assert text.index("Alarm in") < text.index("Could not tell whether")


def test_months_named_in_words_are_watched_from_the_oldest_whatever_their_order(tmp_path):
    backward, reference = months(backward=True, form="%b %Y"), ("Jul 2022", "Jun 2024")
    text = words(first_screen(html_of(rl.report(backward, tmp_path / "r.html", monitor=reference))))
    assert "Alarm in Dec 2024." in text
    assert rl.plot.monitor(backward, 24).layout.xaxis.ticktext[-1] == "Dec 2024"
