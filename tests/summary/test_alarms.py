"""What the monitor watches beside importance, and its alarms as causes and episodes."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.summary.test_monitor import REFERENCE, days, label, summary, times


def noisy(count=160, seed=0):
    """Five features of normal values, with 400 rows a day."""
    frame = days(count, seed, rows=400)
    values = np.random.default_rng(seed).normal(size=(len(frame), 5))
    return frame.with_columns(pl.col(x).abs() * values[:, j] for j, x in enumerate("abcde"))


def after(frame, first, **columns):
    later = pl.when(pl.col("n") >= first)
    return frame.with_columns(
        later.then(x).otherwise(name).alias(name) for name, x in columns.items()
    )


def episodes(frame, *columns):
    return summary(frame).alarms(REFERENCE).select(*columns).rows()


@pytest.mark.parametrize("rows", [days, noisy])
def test_each_cause_has_its_own_size_end_and_panel(rows):
    frame = times(times(rows(170), "b", 3, 125, 134), "d", 2, 130)
    table = summary(frame).alarms(REFERENCE)
    assert table.columns == ["kind", "feature", "segment", "since", "until", "ratio", "text"]
    assert table.select("kind", "feature", "since", "until").rows() == [
        ("feature", "d", label(130), None),
        ("feature", "b", label(125), label(134)),
    ]
    assert table["ratio"].to_list() == pytest.approx([2, 3], rel=0.07)
    text = summary(frame).monitor(REFERENCE)["text"][132]
    assert "`b` matters 3." in text or "`b` matters 2.9" in text
    assert "`d` matters" in text
    titles = [x.text for x in rl.plot.monitor(summary(frame), REFERENCE, top=2).layout.annotations]
    assert titles[-2:] == ["d, beyond the others", "b, beyond the others"]


def test_a_cause_that_comes_back_is_a_new_episode_and_a_gap_ends_none():
    frame = times(times(days(180), "b", 3, 125, 127), "b", 3, 165).filter(pl.col("n") != 170)
    assert episodes(frame, "since", "until") == [(label(165), None), (label(125), label(127))]


def test_a_feature_that_keeps_its_importance_and_changes_its_sign_alarms():
    frame = noisy().with_columns(c=pl.col("c") + 2)
    assert episodes(after(frame, 140, c=-pl.col("c")), "kind", "feature", "since") == [
        ("direction", "c", label(140))
    ]


def test_a_feature_that_keeps_its_mean_and_stops_varying_alarms():
    frame = noisy().with_columns(c=pl.col("c") / 5 + 3)
    still = after(frame, 140, c=pl.col("c").mean().over("n"))
    assert episodes(still, "kind", "feature", "since") == [("spread", "c", label(140))]


def test_many_small_pushes_move_the_mean_prediction():
    rng, number = np.random.default_rng(0), np.arange(160).repeat(50)
    values = rng.normal(size=(len(number), 30)) + 0.1 * (number >= 140)[:, None]
    (line,) = rl.summarize(values, regime=number, backend="polars").alarms(REFERENCE).to_dicts()
    assert (line["kind"], line["until"]) == ("prediction", None)
    assert line["since"] == pytest.approx(140, abs=1)
    assert float(line["text"].split("rose by ")[1].split()[0]) == pytest.approx(3, abs=0.5)


def test_many_features_that_move_at_once_are_one_episode():
    rng, number = np.random.default_rng(0), np.arange(160).repeat(300)
    values = rng.normal(size=(len(number), 12))
    values[number >= 140, :3] *= [2, 0.5, 4]
    (line,) = rl.summarize(values, regime=number, backend="polars").alarms(REFERENCE).to_dicts()
    assert line["feature"] == "x2"
    assert "`x0`" in line["text"]
    assert "`x1`" in line["text"]


@pytest.mark.parametrize(("kept", "first"), [(1 / 20, 140), (0.4, 142)])
def test_a_collapse_in_the_rows_is_an_alarm(kept, first):
    frame = noisy().filter((pl.col("n") < 140) | (pl.int_range(pl.len()) % 400 < 400 * kept))
    table = summary(frame).monitor(REFERENCE).filter(status="alarm")
    assert table["regime"].to_list() == [*map(label, range(first, 160))]
    assert episodes(frame, "kind", "since", "ratio") == [("rows", label(140), pytest.approx(kept))]


def test_quiet_weekends_and_a_week_that_has_only_begun_are_no_collapse():
    frame = days(428, rows=40).filter((pl.col("n") % 7 < 5) | (pl.int_range(pl.len()) % 40 < 3))
    assert episodes(frame, "kind") == []
    assert summary(frame.head(-35), "1w").monitor(52)["status"][-1] == "no data"


@pytest.mark.filterwarnings("ignore:The reference is short")
def test_three_years_of_reference_allow_for_a_trend():
    growing = days(365 * 5, rows=2).with_columns(pl.col("a") * (pl.col("n") / 1500).exp())
    assert summary(growing, "1mo").alarms(48).is_empty()
    halted = times(growing, "a", 0.7, 1600)
    assert summary(halted, "1mo").alarms(48).select("feature", "until").rows() == [("a", None)]


def test_every_period_says_that_the_model_changed_until_the_reference_is_past_it():
    old, new = (
        rl.summarize(part.drop("n"), regime=rl.periods("day", every="1d"), about={"model": name})
        for name, part in zip("AB", (days(200)[:2500], days(200)[2500:]), strict=True)
    )

    def says_so(first, last):
        texts = old.merge(new).monitor((label(first), label(last)))["text"]
        return texts.str.contains("The model changed").to_list()

    assert says_so(0, 119) == [False] * 125 + [True] * 75
    assert says_so(100, 179) == [False] * 25 + [True] * 75
    assert not any(says_so(125, 189))
