"""Inputs that break: for the monitor, between two regimes, and in a diagnosis."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from regimelens._analysis import (
    ComeAlive,
    NewlyMissing,
    OutOfRange,
    Range,
    Stuck,
    TurnedToText,
)
from regimelens._api import binned_of, review_of
from tests.support import DEMO_INPUTS, DEMO_MODEL, monitor_of, read

START, REFERENCE = date(2024, 1, 1), 100
EVERY_DAY = rl.periods("day", every="1d")
ROW = pl.int_range(pl.len())


def label(day):
    return str(START + timedelta(days=day))


def days(count=130, rows=100, seed=0):
    """Inputs of several shapes. The SHAP values are bounded, as a tree's are, and ignore faults."""
    rng, total = np.random.default_rng(seed), count * rows
    number = np.arange(count).repeat(rows)
    inputs = {
        "hour": rng.integers(5, 24, total).astype(float),
        "income": rng.lognormal(10, 1, total),
        "heat": rng.normal(20, 5, count).repeat(rows) + rng.normal(0, 2, total),
        "rare": (rng.random(total) < 0.03).astype(float),
        "spare": np.zeros(total),
    }
    values = {f"shap_{name}": rng.uniform(-1, 1, total) for name in inputs}
    frame = pl.DataFrame(inputs | values | {"n": number})
    return frame.with_columns(day=pl.lit(START) + pl.duration(days="n"))


def broken(frame, name, value, first=110, last=10_000, where=True):
    hit = pl.col("n").is_between(first, last) & where
    return frame.with_columns(pl.when(hit).then(value).otherwise(name).alias(name))


def daily(frame, **options):
    return rl.summarize(frame, regime=EVERY_DAY, time=False, **options)


def halves(frame):
    return frame.with_columns(half=pl.col("n") >= 110).drop("day")


def approx(fault):
    return pytest.approx(np.hstack(list(vars(fault).values())).tolist(), rel=0.05, nan_ok=True)


FAULTS = [
    ("income", None, True, NewlyMissing(0, 1)),
    ("hour", None, ROW % 10 == 0, NewlyMissing(0, 0.1)),
    ("hour", 17, True, Stuck(Range(5, 23), Range(17, 17))),
    ("hour", pl.col("hour") * 100, ROW % 3 == 0, OutOfRange(Range(5, 23), Range(5, 2300))),
    ("hour", -999, ROW % 10 == 0, OutOfRange(Range(5, 23), Range(-999, 23))),
    ("spare", ROW % 2, True, ComeAlive(0)),
]


@pytest.mark.parametrize(("name", "value", "where", "fault"), FAULTS)
def test_the_monitor_findings_and_a_diagnosis_see_the_same_fault(name, value, where, fault):
    frame = broken(days(), name, value, where=where)
    table = daily(frame).monitor(REFERENCE)
    assert table["status"][REFERENCE:].to_list() == ["ok"] * 10 + ["alarm"] * 20
    assert daily(frame).alarms(REFERENCE).select("kind", "feature", "since", "until").rows() == [
        ("input", name, label(110), None)
    ]
    summary = rl.summarize(halves(frame), regime="half")
    assert summary.findings().select("kind", "feature").rows() == [("input", name)]
    assert repr(summary).count("An input looks broken.") == 1
    diagnosis = rl.diagnose(halves(frame), regime="half", baseline=False)
    (diagnosed,) = binned_of(diagnosis).faults((0, 1)).values()
    assert summary.findings()["text"][0].split(". ")[0] in repr(diagnosis)
    for found in (
        monitor_of(daily(frame), REFERENCE).judgements[-1].reason.fault,
        review_of(summary).comparisons[0].findings[0].breakage.fault,
        diagnosed,
    ):
        assert type(found) is type(fault)
        assert np.hstack(list(vars(found).values())).tolist() == approx(fault)


def test_the_tables_are_the_same_on_every_engine(engine):
    frame = broken(days(40, 20), "hour", 17, 33, 35)
    found = rl.summarize(engine.frame(frame), regime=EVERY_DAY, time=False)
    with pytest.warns(rl.RegimelensWarning, match="short"):
        alarms, lines = read(found.alarms(30)), read(found.monitor(30))
    assert alarms.select("kind", "feature", "since", "until").rows() == [
        ("input", "hour", label(33), label(35))
    ]
    assert lines["since"].drop_nulls().to_list() == [label(33)] * 3


@pytest.mark.parametrize("seed", range(8))
def test_ordinary_inputs_of_any_shape_are_not_broken(seed):
    frame = days(365, 60, seed)
    assert "input" not in daily(frame).alarms(REFERENCE)["kind"]
    assert "input" not in rl.summarize(halves(frame), regime="half").findings()["kind"]


def test_a_season_or_an_input_that_only_grows_is_told_as_a_shift():
    warming = 15 * (pl.col("n") - 60).clip(0, 200) / 60
    frame = days(400).with_columns(heat=pl.col("heat") + warming, rare=pl.col("day").dt.month())
    frame = frame.with_columns(shap_heat=pl.col("shap_heat") + (pl.col("n") > 250))
    alarms = daily(frame).alarms(REFERENCE)
    assert alarms.select("kind", "feature").rows() == [("feature", "heat")]
    assert "Seasons or growth" in alarms["text"][0]
    by_month = rl.summarize(frame, regime=rl.periods("day", every="1mo"))
    assert "input" not in by_month.findings()["kind"]


def test_an_input_that_has_one_value_a_day_is_stuck_once_that_stays():
    frame = days().with_columns(pl.col("heat").mean().over("n"))
    table = daily(broken(frame, "heat", 20)).monitor(REFERENCE).filter(status="alarm")
    assert table.select("regime", "feature", "since").row(0) == (label(113), "heat", label(110))


def test_one_wild_row_is_an_alarm_but_no_finding_between_regimes():
    frame = broken(days(), "hour", 1e6, where=ROW == 11_500)
    assert daily(frame).alarms(REFERENCE).select("since", "until").rows() == [(label(115),) * 2]
    assert "input" not in rl.summarize(halves(frame), regime="half").findings()["kind"]


def test_an_input_that_the_model_hardly_uses_is_passed_over():
    frame = broken(days(), "hour", None).with_columns(pl.col("shap_hour") / 1000)
    assert daily(frame).alarms(REFERENCE).is_empty()


def test_a_broken_input_is_one_cause_with_its_effect_and_ends_when_repaired():
    frame = broken(days(150), "hour", 17, 110, 119)
    frame = broken(frame, "shap_hour", 2.0, 110, 119)
    frame = broken(frame, "shap_heat", pl.col("shap_heat") + 0.5, 110, 119)
    (line,) = daily(frame, about={"scale": "log-odds"}).alarms(REFERENCE).to_dicts()
    assert (line["kind"], line["since"], line["until"]) == ("input", label(110), label(119))
    assert line["ratio"] == pytest.approx(4, rel=0.05)
    assert "average prediction rose by 2.0" in line["text"]
    assert "log-odds" in line["text"]
    assert "`heat` moved with it" in line["text"]


def test_a_gate_on_features_still_fails_when_a_broken_input_tells_the_change():
    frame = broken(broken(days(), "hour", 17), "shap_hour", 2.0)
    summary = rl.summarize(halves(frame), regime="half")
    assert summary.findings().filter(feature="hour")["kind"].to_list() == ["input"]
    passed = [summary.check(False, on=kind).passed for kind in ("input", "feature", "size")]
    assert passed == [False, False, True]


def test_periods_stored_without_inputs_are_judged_on_the_rest(tmp_path):
    frame, history = broken(days(), "hour", 17), rl.History(tmp_path)
    history.add(daily(frame.filter(pl.col("n") < 50), inputs=False))
    history.add(daily(frame.filter(pl.col("n").is_between(50, 119))))
    history.add(daily(frame.filter(pl.col("n") >= 120), inputs=False))
    table = history.summary().monitor(REFERENCE)
    assert table["status"][REFERENCE:].to_list() == ["ok"] * 10 + ["alarm"] * 10 + ["ok"] * 10
    assert "Inputs not checked" in table["text"][-1]
    assert history.check(REFERENCE).to_frame()["status"].to_list() == table["status"].to_list()
    stored = history.summary().inputs().drop_nulls("missing")
    assert_frame_equal(stored, daily(frame.filter(pl.col("n").is_between(50, 119))).inputs())


def test_numbers_that_arrive_as_text_are_a_fault():
    frame = days()
    later = frame.filter(pl.col("n") >= 110).with_columns(pl.col("hour").cast(pl.String))
    both = daily(frame.filter(pl.col("n") < 110)).merge(daily(later))
    assert monitor_of(both, REFERENCE).judgements[110].reason.fault == TurnedToText()


def test_the_demos_seasons_have_no_broken_input_until_a_label_is_renamed():
    import lightgbm

    rows, model = pl.read_parquet(DEMO_INPUTS), lightgbm.Booster(model_file=DEMO_MODEL)
    assert "input" not in rl.summarize(rows, regime="season", model=model).findings()["kind"]
    carrier = pl.col("carrier").cast(pl.String)
    renamed = pl.when((pl.col("season") == "summer") & (carrier == "UA")).then(pl.lit("United"))
    rows = rows.with_columns(carrier=renamed.otherwise(carrier))
    first = rl.summarize(rows, regime="season", model=model).findings("spring")
    assert first.filter(kind="input").select("regime_b", "feature").rows() == [
        ("summer", "carrier")
    ]


def scaled(frame, name, factor, first):
    return broken(frame, f"shap_{name}", pl.col(f"shap_{name}") * factor, first)


def test_a_flickering_input_is_told_as_such_and_hides_no_other_change():
    frame = broken(days(160), "income", None, where=pl.col("n") % 3 == 0)
    alarms = daily(scaled(frame, "hour", 1.3, 125)).alarms(REFERENCE)
    assert alarms.select("feature", "until").rows() == [("income", None), ("hour", None)]
    assert alarms["since"][0] == label(111)
    assert f"missing in all rows since {label(159)}" in alarms["text"][0]
    assert "17 of the 49 periods" in alarms["text"][0]


def test_a_larger_change_does_not_follow_from_a_broken_input():
    alarms = daily(scaled(broken(days(), "income", None), "hour", 10, 114)).alarms(REFERENCE)
    assert alarms["feature"].to_list() == ["income", "hour"]
    assert alarms["ratio"][1] == pytest.approx(10, rel=0.05)


def test_another_fault_or_direction_is_another_episode():
    frame = broken(broken(days(), "hour", None, 110, 114), "hour", 17, 115)
    assert daily(frame).alarms(REFERENCE)["since"].to_list() == [label(115), label(110)]
    frame = scaled(scaled(days(), "hour", 3, 110), "hour", 1 / 9, 120)
    alarms = daily(frame).alarms(REFERENCE)
    assert alarms["ratio"].to_list() == pytest.approx([1 / 3, 3], rel=0.1)


def test_one_outage_in_the_reference_hides_no_lasting_one():
    frame = broken(broken(days(), "income", None, 30, 30), "income", None, where=ROW % 2 == 0)
    assert daily(frame).alarms(REFERENCE).select("since", "until").rows() == [(label(110), None)]


@pytest.mark.parametrize(
    ("name", "value", "where", "is_broken"),
    [
        ("income", -999, ROW % 3 == 0, True),
        ("spare", 999, True, True),
        ("spare", 1, ROW == 11_005, False),
    ],
)
def test_a_sentinel_is_a_fault_and_one_rare_value_is_none(name, value, where, is_broken):
    alarms = daily(broken(days(), name, value, where=where)).alarms(REFERENCE)
    assert alarms["feature"].to_list() == [name] * is_broken


def test_an_alarm_stays_open_while_its_input_is_not_summed():
    frame = broken(days(), "income", None)
    early, late = frame.filter(pl.col("n") < 120), frame.filter(pl.col("n") >= 120)
    alarms = daily(early).merge(daily(late, inputs=False)).alarms(REFERENCE)
    assert alarms.select("feature", "until").rows() == [("income", None)]
