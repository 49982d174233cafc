"""What the monitor says of changes that were planted, and of periods it cannot judge."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import regimelens as rl
from benchmarks.monitor import World, count_breaks
from regimelens._analysis import Dominant, Lost, OddPeriods, ShortReference, StepsInReference
from tests.plot.cases import months
from tests.support import monitor_of

START, REFERENCE = date(2023, 1, 2), 120


def label(day):
    return str(START + timedelta(days=day))


def days(count=160, seed=0, rows=20):
    """Five features with a shock a day. A day's mean magnitude is its level, to within 2%."""
    rng = np.random.default_rng(seed)
    levels = np.exp(0.05 * rng.normal(size=(count, 5))).repeat(rows, axis=0) * [5, 4, 3, 2, 1]
    values = levels * rng.choice([-1, 1], levels.shape) * rng.uniform(0.9, 1.1, levels.shape)
    number = pl.Series("n", np.arange(count).repeat(rows))
    frame = pl.DataFrame(values, schema=list("abcde")).with_columns(number)
    return frame.with_columns(day=pl.lit(START) + pl.duration(days="n"))


def times(frame, features, factor, first, last=10_000):
    within = pl.when(pl.col("n").is_between(first, last)).then(factor).otherwise(1)
    return frame.with_columns(pl.col(list(features)) * within)


def summary(frame, every="1d"):
    return rl.summarize(frame.drop("n"), regime=rl.periods("day", every=every))


def monitor(frame, reference=REFERENCE, **options):
    return summary(frame).monitor(reference, **options)


def alarms(table):
    return table.filter(status="alarm")


def test_ordinary_days_are_ok():
    table = monitor(days())
    assert " ".join(table.columns) == "regime status kind feature ratio since text segment"
    assert table["status"].to_list() == ["reference"] * 120 + ["ok"] * 40
    assert table.equals(monitor(days(), (label(0), START + timedelta(days=119))))


@pytest.mark.parametrize(
    ("features", "factor", "kind", "named"),
    [
        ("d", 1.5, "feature", "d"),
        ("d", 100, "feature", "d"),
        ("a", 0, "feature", "a"),
        ("abcde", 0.5, "size", None),
        ("abcde", 0, "size", None),
    ],
)
def test_a_step_is_named_measured_and_dated(features, factor, kind, named):
    found = alarms(monitor(times(days(), features, factor, 140)))
    assert found["regime"].to_list()[-18:] == [label(day) for day in range(142, 160)]
    assert set(found.select("kind", "feature").rows()) == {(kind, named)}
    assert found["since"][-1] == label(140)
    assert found["ratio"][-1] == pytest.approx(factor, rel=0.05)


@pytest.mark.parametrize("factor", [0, 10, 100])
def test_one_wild_day_alarms_that_day_only(factor):
    found = alarms(monitor(times(days(), "abcde", factor, 130, 130)))
    assert found.select("regime", "since").rows() == [(label(130), label(130))]


def test_an_alarm_needs_the_least_ratio():
    assert alarms(monitor(times(days(), "d", 1.5, 140), min_ratio=2)).is_empty()


def test_a_status_never_depends_on_later_periods():
    frame = times(times(days(), "b", 1.2, 125), "abcde", 3, 150)
    whole = monitor(frame)
    for last in (120, 127, 135, 150):
        assert monitor(frame.filter(pl.col("n") <= last)).equals(whole[: last + 1])


def test_a_weekly_cycle_is_expected_and_its_absence_is_not():
    weekend = pl.col("n") % 7 > 4
    cyclic = days().with_columns(a=pl.col("a") * (1 + 2 * (weekend & (pl.col("n") != 145))))
    found = alarms(monitor(cyclic))
    assert found.select("regime", "feature").rows() == [(label(145), "a")]
    assert found["ratio"][0] == pytest.approx(1 / 3, rel=0.15)


def test_two_years_of_reference_teach_the_yearly_cycle():
    season = (pl.col("n") * 2 * np.pi / 365.25).sin().exp()
    frame = times(days(1092, rows=2).with_columns(a=pl.col("a") * season), "a", 1.5, 1001)
    found = alarms(summary(frame, "1w").monitor(104, horizon=52))
    assert found["regime"][0] in ("2025-W40", "2025-W41")


def test_a_period_of_few_rows_gets_wider_limits():
    rng = np.random.default_rng(0)
    number = np.arange(160).repeat([400] * 120 + [4] * 40)
    values = rng.normal(size=(len(number), 5))
    assert rl.summarize(values, regime=number).alarms(120).kind.tolist() == ["rows"]


def test_a_gap_is_no_data_and_does_not_hide_a_change():
    frame = times(days(), "c", 2, 140).filter(~pl.col("n").is_in([3, 139, 141]))
    table = monitor(frame, (label(0), label(119)))
    assert table.filter(status="no data")["regime"].to_list() == [*map(label, (3, 139, 141))]
    assert table["status"][140:143].to_list() == ["alarm", "no data", "alarm"]


def test_a_feature_that_never_mattered_alarms_when_it_does():
    table = monitor(times(days(), "e", 0, 0, 149))
    assert alarms(table).select("regime", "feature").row(0) == (label(150), "e")


def test_features_that_come_and_go_are_reported_and_never_judged_as_zero(tmp_path):
    history, frame = rl.History(tmp_path), days()
    history.add(summary(frame.filter(pl.col("n") < 130).drop("a")))
    history.add(summary(frame.filter(pl.col("n").is_between(130, 139))))
    history.add(summary(frame.filter(pl.col("n") >= 140).drop("b")))
    table = history.summary().monitor(REFERENCE)
    gone = [(label(day), "b", None) for day in range(140, 160)]
    assert alarms(table).select("regime", "feature", "ratio").rows() == gone
    judgements = monitor_of(history.summary(), REFERENCE).judgements
    assert (judgements[130].news.came, judgements[139].unwatched) == (["a"], ["a"])
    history.add(summary(frame.filter(pl.col("n") >= 158).select("day", "n", other="c")), late=False)
    assert history.summary().monitor(REFERENCE)["status"][-2:].to_list() == ["alarm"] * 2


def eras(frame, first, before, after):
    """The days, with other features from the `first` on."""
    early = pl.col("n") < first
    parts = (
        frame.filter(early).select("n", "day", *before),
        frame.filter(~early).select("n", "day", *after),
    )
    return rl.Summary.from_frame(pl.concat(summary(part).to_frame() for part in parts))


def test_an_idle_feature_that_dominates_through_a_few_rows_a_day_is_never_ok():
    few = (pl.col("n") >= 130) & (pl.col("n") < 150) & (pl.int_range(pl.len()) % 5 == 0)
    frame = days().with_columns(e=pl.col("e") * 1000 * few)
    table = monitor(frame)
    expected = ["ok"] * 10 + ["untested"] * 2 + ["alarm"] * 18 + ["ok"] * 10
    assert table["status"][120:].to_list() == expected
    assert set(alarms(table).select("feature", "since").rows()) == {("e", label(130))}
    for last in (130, 132):
        assert monitor(frame.filter(pl.col("n") <= last)).equals(table[: last + 1])


def test_rare_values_at_their_usual_rate_do_not_add_up_to_an_alarm():
    rare = (pl.col("n") % 8 == 0) & (pl.int_range(pl.len()) % 5 == 0)
    assert alarms(monitor(days().with_columns(e=pl.col("e") * 5 * rare))).is_empty()


@pytest.mark.parametrize("first", [115, 130])
def test_a_new_feature_alarms_while_it_holds_most_of_the_importance(first):
    frame = times(days(), "e", 126, 0, 149)
    daily = eras(frame, first, "abcd", "abcde")
    found = alarms(daily.monitor(REFERENCE))
    assert found["regime"].to_list() == [*map(label, range(max(first, 120), 150))]
    assert set(found.select("feature", "since").rows()) == {("e", label(first))}
    reason = monitor_of(daily, REFERENCE).judgements[max(first, 120)].reason
    assert reason == Dominant(["e"], pytest.approx(0.9, abs=0.015))


@pytest.mark.parametrize("first", [110, 119, 120])
def test_features_lost_within_the_reference_alarm_for_as_long_as_they_are_gone(first):
    daily = eras(days(), first, "edcba", "bcd")
    found = alarms(daily.monitor(REFERENCE))
    assert found.select("regime", "feature", "since").rows() == [
        (label(day), "a", label(first)) for day in range(120, 160)
    ]
    assert monitor_of(daily, REFERENCE).judgements[120].reason == Lost(["a", "e"], partly=False)


@pytest.mark.parametrize(("before", "after"), [("abcd", "abcde"), ("abcde", "abcd")])
def test_a_week_that_has_a_leading_feature_on_some_days_alarms_and_says_so(before, after):
    daily = eras(times(days(399, rows=4), "e", 100, 0), 395, before, after)
    with pytest.warns(rl.RegimelensWarning, match="`e`"):
        weeks = daily.regroup(rl.periods("day", every="1w"))
    last = weeks.monitor(56).row(-1, named=True)
    assert (last["status"], last["feature"]) == ("alarm", "e")
    news = monitor_of(weeks, 56).judgements[-1].news
    assert [x.periods for x in news.partly_present[0].parts.values()] == [
        (4 if "e" in after else 3, 7)
    ]
    assert not news.went


@pytest.mark.parametrize(("features", "stated"), [(1, 1.1), (2, 1.11), (5, 1.11)])
def test_the_stated_change_in_one_feature_is_the_least_that_shows(features, stated):
    """Where days hardly vary, that is about min_ratio."""
    number = np.arange(160).repeat(2)
    levels = np.exp(0.002 * np.random.default_rng(0).normal(size=(160, features))).repeat(2, axis=0)

    def last(factor):
        values = levels * np.tile([[1], [-1]], (160, 1))
        values[number >= 130, 0] *= factor
        return monitor_of(rl.summarize(values, regime=number), REFERENCE).judgements[-1]

    assert last(1).reason.hidden == pytest.approx(stated, abs=0.005)
    assert [last(stated + step).status for step in (-0.02, 0.02)] == ["ok", "alarm"]


@pytest.mark.parametrize(
    ("frame", "reference", "doubt"),
    [
        (days(), 20, ShortReference(20)),
        (times(days(), "b", 1.5, 60), 120, StepsInReference([label(60)])),
        (times(days(), "abcde", 0, 7, 7), 120, OddPeriods([label(7)])),
        (times(days(), "abcde", 50, 7, 7), 120, OddPeriods([label(7)])),
    ],
)
def test_a_poor_reference_is_said_to_be_so(frame, reference, doubt):
    with pytest.warns(rl.RegimelensWarning):
        monitor(frame, reference)
    watched = monitor_of(summary(frame), reference)
    assert doubt in watched.doubts
    assert all(each.doubted for each in watched.judgements if each.status == "ok")


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (5, "too short"),
        (0, "number of periods"),
        ((label(50), label(10)), "ends before it starts"),
        (("2001", "2002"), "No period lies in the reference"),
        (("spring", "summer"), "Cannot read 'spring'"),
    ],
)
def test_a_reference_that_cannot_serve_is_refused(reference, message):
    with pytest.raises(rl.RegimelensError, match=message):
        monitor(days(), reference)


def test_periods_go_by_the_time_that_their_labels_name():
    with pytest.warns(rl.RegimelensWarning, match="24"):
        table = months(backward=True, form="%b %Y").monitor(("Jul 2022", "Jun 2024"))
    assert table.select("regime", "status", "feature").row(-1) == ("Dec 2024", "alarm", "late")


def test_regimes_side_by_side_are_no_periods():
    segments = rl.summarize(days().drop("n"), regime=[0, 1] * 1600, time="day")
    with pytest.raises(rl.RegimelensError, match="overlap in time"):
        segments.monitor(1)


def test_the_table_comes_in_the_library_of_the_input():
    frame = times(days(), "d", 3, 159).drop("day").to_pandas()
    table = rl.summarize(frame, regime="n").monitor(REFERENCE)
    assert isinstance(table, pd.DataFrame)
    assert table["since"].dropna().tolist() == [159]


def test_the_figure_marks_the_alarms_and_shows_names_as_text():
    frame = times(days(), "d", 3, 157).rename({"d": "<b>d"})
    figure = rl.plot.monitor(summary(frame), REFERENCE, top=1)
    marks = next(figure.select_traces({"name": "alarm"}))
    assert marks.x == (157, 158, 159)
    assert min(marks.y) > next(figure.select_traces({"name": "limit"})).y[0]
    assert figure.layout.annotations[-1].text.startswith("&#60;b&#62;d")


def test_false_alarms_are_rare():
    """A rate of 5% passes 6 in 40 once in 300. benchmarks/monitor.py measures it closely."""
    world = World(0.8, tail=5, weekend=0.3)
    assert sum("alarm" in world.monitor(seed)["status"] for seed in range(40)) <= 6


def test_the_number_of_breaks_is_chosen():
    assert sum(bool(count_breaks(seed, 0.9)) for seed in range(15)) <= 2
    assert count_breaks(0, 0.5, step=1) == [pytest.approx(600, abs=4)]
    values = np.random.default_rng(0).normal(size=(3000, 3))
    values[1000:1500, 1] *= 2
    starts = [span[0][0] for span in rl.detect_breaks(values, time=range(3000)).ranges.values()]
    assert starts[1:] == pytest.approx([1000, 1500], abs=40)
    assert len(rl.detect_breaks(np.ones((50, 2)), time=range(50)).ranges) == 1
    with pytest.raises(rl.RegimelensError, match="tell a break from chance"):
        rl.detect_breaks(values[:8], time=range(8))


@pytest.mark.filterwarnings("ignore::regimelens.RegimelensWarning")
def test_a_large_lasting_change_is_never_ok_however_wide_its_limits():
    # Within a short reference, a slow swing makes one feature's limits hopelessly wide.
    swing = (0.25 * (pl.col("n") / 4).sin()).exp()
    steady = days(60).with_columns(pl.col("c") * swing)
    after = monitor(times(steady, "c", 3, 30), 28)[34:]
    assert "ok" not in after["status"]
    assert after["text"].str.contains("`c`").all()
    assert "untested" in after["status"]
    assert set(monitor(steady, 28)[28:]["status"]) == {"ok"}


@pytest.mark.filterwarnings("ignore::regimelens.RegimelensWarning")
@pytest.mark.parametrize(("factor", "status"), [(0, "alarm"), (100, "alarm"), (12, "untested")])
def test_a_gross_change_in_a_leading_feature_is_not_ok_even_for_a_day(factor, status):
    # Within a short reference, a slow swing makes this feature's limits hopelessly wide.
    swinging = days(60).with_columns(pl.col("c") * (0.25 * (pl.col("n") / 4).sin()).exp())
    after = monitor(times(swinging, "c", factor, 30), 28)[30:]
    assert set(after["status"]) <= {status, "alarm"}
    if status == "alarm":
        assert set(after.select("feature", "since").rows()) == {("c", label(30))}
