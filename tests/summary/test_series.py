"""Findings over twelve or more equal periods."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import regimelens as rl

MONTHS = pl.date_range(date(2022, 1, 1), date(2024, 12, 1), "1mo", eager=True)
AFTER = np.arange(36) >= 24
SCALES = np.array([1, 0.8, 0.6, 0.4, 0.005])


def months(*, shocks=0.1, rows=300, labels=MONTHS, **courses):
    """Five features over 36 months. A course multiplies the feature of that name, or "every"."""
    rng = np.random.default_rng(0)
    factors = np.exp(shocks * rng.normal(size=(36, 5))) * SCALES
    for name, course in courses.items():
        factors[:, slice(None) if name == "every" else [int(name[1])]] *= np.c_[course]
    month = np.repeat(np.arange(36), rows)
    values = rng.normal(size=(len(month), 5)) * factors[month]
    return pl.DataFrame(values, [f"x{j}" for j in range(5)]).with_columns(
        month=labels.gather(month)
    )


def summary(frame, **options):
    return rl.summarize(frame, regime="month", **options)


def changes(table):
    return table.filter(pl.col("kind") != "none")


def test_ordinary_shocks_are_no_finding_though_the_rows_tell_the_months_apart():
    frame = months(shocks=0.13)
    assert changes(summary(frame).findings()).is_empty()
    assert "No change of note" in repr(summary(frame))
    few = summary(frame.filter(pl.col("month") < date(2022, 12, 1)))
    assert len(changes(few.findings())) > 5
    assert "whether that is unusual" in repr(few)


@pytest.mark.parametrize("time", [None, "month"], ids=["rows", "one date"])
def test_one_odd_month_is_found_going_in_and_coming_out(time):
    odd = summary(months(x1=np.where(np.arange(36) == 10, 4, 1)), time=time)
    table = odd.findings(consecutive=True)
    assert changes(table).select("regime_b", "feature", "since").rows() == [
        (MONTHS[10], "x1", None),
        (MONTHS[11], "x1", None),
    ]
    assert table["tested"].all()


@pytest.mark.parametrize("pairs", [{}, {"consecutive": True}, {"baseline": MONTHS[0]}])
def test_a_step_that_lasts_has_one_line_with_the_means_before_and_after(pairs):
    frame = months(x1=np.where(AFTER, 2, 1))
    (line,) = changes(summary(frame).findings(**pairs)).to_dicts()
    assert (line["feature"], line["since"], line["regime_b"]) == ("x1", MONTHS[24], MONTHS[24])
    sizes = frame["x1"].abs().to_numpy()
    assert line["after"] / line["before"] == pytest.approx(line["change"])
    assert line["change"] == pytest.approx(sizes[7200:].mean() / sizes[:7200].mean(), rel=0.02)
    assert line["change_low"] < 2 < line["change_high"]


def test_without_a_calendar_the_means_are_exactly_those_of_the_rows():
    frame = months(x1=np.where(AFTER, 2, 1), labels=pl.Series(range(1, 37)))
    (line,) = changes(summary(frame).findings()).to_dicts()
    sizes = frame["x1"].abs().to_numpy()
    assert line["since"] == 25
    assert [line["before"], line["after"]] == pytest.approx(
        [sizes[:7200].mean(), sizes[7200:].mean()]
    )


@pytest.mark.parametrize("baseline", [MONTHS[0], MONTHS[:6].to_list()], ids=["one", "pooled"])
def test_a_gate_fails_every_month_after_a_step_and_none_before(baseline):
    stepped = summary(months(x1=np.where(AFTER, 2, 1)))
    passed = [each["passed"] for each in stepped.check(baseline).to_dict()["regimes"]]
    assert passed == [True] * (len(passed) - 12) + [False] * 12
    assert not stepped.check(baseline, latest=True).passed


def test_a_step_too_young_to_have_lasted_does_not_pass_for_a_usual_one():
    young = summary(months(shocks=0.05, x1=np.where(np.arange(36) >= 34, 4, 1)))
    assert young.check(MONTHS[0], latest=True).exit_code == 1


def test_a_drift_is_told_from_the_first_month_to_the_last():
    drifting = summary(months(shocks=0.03, x2=np.linspace(1, 2, 36)))
    (line,) = changes(drifting.findings(consecutive=True)).to_dicts()
    ends = line["regime_a"], line["regime_b"], line["since"]
    assert (line["feature"], *ends) == ("x2", MONTHS[0], MONTHS[35], MONTHS[0])
    assert "drift" in line["text"]


SPELL = (np.arange(36) >= 8) & (np.arange(36) < 20)
HUMP = np.sin(np.linspace(0, np.pi, 36))


@pytest.mark.parametrize("factor", [4, 1.6, 0.6])
def test_a_step_that_was_taken_back_is_a_spell_with_the_means_inside_and_outside(factor):
    frame = months(x1=np.where(SPELL, factor, 1), labels=pl.Series(range(36)))
    (line,) = changes(summary(frame).findings(consecutive=True)).to_dicts()
    assert (line["feature"], line["regime_b"], line["since"], line["until"]) == ("x1", 8, 8, 19)
    sizes = frame["x1"].abs().to_numpy().reshape(36, -1)
    assert (line["before"], line["after"]) == pytest.approx(
        (sizes[~SPELL].mean(), sizes[SPELL].mean())
    )
    assert line["change_low"] < factor < line["change_high"]


@pytest.mark.parametrize("peak", [3, 6, 30, 1 / 3, 1 / 10])
def test_a_slow_rise_or_fall_that_came_back_is_found_among_neighbours(peak):
    found = summary(months(x2=peak**HUMP))
    (line,) = changes(found.findings(consecutive=True)).to_dicts()
    assert (line["feature"], line["change"] > 1) == ("x2", peak > 1)
    assert MONTHS[3] < line["since"] < MONTHS[12] < MONTHS[24] < line["until"] < MONTHS[32]
    assert "What drives the model changed for a time." in repr(found)


@pytest.mark.parametrize("turn", [8, 28])
def test_a_lopsided_spell_is_found_too(turn):
    course = 4 ** np.interp(np.arange(36), [0, 3, turn, 33, 35], [0, 0, 1, 0, 0])
    found = changes(summary(months(shocks=0.05, x2=course)).findings(consecutive=True))
    assert set(found["feature"]) == {"x2"}


def test_a_gate_fails_the_months_of_a_spell_and_no_other():
    found = summary(months(x1=np.where(SPELL, 1.6, 1)))
    passed = [each["passed"] for each in found.check(MONTHS[0]).to_dict()["regimes"]]
    assert passed == list(~SPELL[1:])


@pytest.mark.parametrize("seed", range(20))
def test_what_came_back_is_never_said_to_have_lasted(seed):
    rng = np.random.default_rng(seed)
    start, end = np.sort(rng.choice(range(3, 32), 2, replace=False))
    course = np.where((np.arange(36) >= start) & (np.arange(36) < end), rng.choice([0.2, 4, 10]), 1)
    frame = months(shocks=rng.choice([0.02, 0.1]), x1=course, labels=pl.Series(range(36)))
    found = changes(summary(frame).findings(consecutive=True))
    assert "x1" in found["feature"]
    assert found["since"].count() == found["until"].count()


def during(first, last, factor):
    return np.where((np.arange(36) >= first) & (np.arange(36) <= last), factor, 1)


def numbered(**courses):
    return months(shocks=0.05, labels=pl.Series(range(36)), **courses)


@pytest.mark.parametrize("spell", ["x1", "every"])
def test_a_spell_does_not_hide_a_later_step_or_count_it_as_usual(spell):
    courses = {"x1": during(30, 35, 1.6)}
    courses[spell] = courses.get(spell, 1) * during(8, 15, 3)
    found = summary(numbered(**courses))
    lines = changes(found.findings(consecutive=True)).sort("since")
    assert lines.select("since", "until").rows() == [(8, 15), (30, None)]
    assert lines["change"].to_list() == pytest.approx([3, 1.6], rel=0.1)
    assert not found.check(0, latest=True).passed
    assert "What drives the model changed." in repr(found)


def test_a_spell_that_came_only_partly_back_still_fails_the_gate():
    found = summary(numbered(x1=during(12, 23, 4) * during(24, 35, 1.7)))
    assert found.check(0, latest=True).exit_code == 1


@pytest.mark.parametrize("second", [during(24, 29, 1.7), during(15, 22, 3)], ids=["far", "near"])
def test_a_gate_fails_the_months_of_two_spells_and_not_those_between(second):
    course = during(5, 12, 3) * second
    regimes = summary(numbered(x1=course)).check(0).to_dict()["regimes"]
    assert [each["passed"] for each in regimes] == list(course[1:] == 1)


def test_a_segments_pair_refers_to_the_one_of_its_changes_that_it_spans():
    frame = numbered().with_columns(area=np.resize(["north", "south", "west"], 36 * 300))
    factor = pl.Series(np.repeat(during(8, 15, 5) * during(28, 35, 3), 300))
    frame = frame.with_columns(x1=pl.col("x1") * pl.when(area="west").then(factor).otherwise(1))
    table = summary(frame, by="area").findings(0).filter(pl.col("segment").is_not_null())
    assert "from 8 to 15" in table.filter(regime_b=12)["text"].item()
    assert "since 28" in table.filter(regime_b=32)["text"].item()


def test_an_input_that_recovered_is_not_said_to_be_broken_still():
    def broken(**spans):
        frame = numbered().select("month", pl.col("^x.$").name.prefix("shap_"), "^x.$")
        for name, span in spans.items():
            is_lost = pl.col("month").is_between(*span)
            frame = frame.with_columns(pl.when(~is_lost).then(name).alias(name))
        return repr(summary(frame))

    assert "An input looked broken from 8 to 19." in broken(x1=(8, 19))
    assert "An input has looked broken since 30, and 1 more" in broken(x1=(8, 19), x2=(30, 35))


def test_a_checks_dict_names_the_ends_of_a_spell():
    regimes = summary(months(x1=during(8, 19, 3))).check(MONTHS[0]).to_dict()["regimes"]
    (line,) = (x for each in regimes for x in each["findings"] if x["kind"] == "feature")
    assert (line["since"], line["until"]) == (str(MONTHS[8]), str(MONTHS[19]))


def test_a_step_that_was_only_partly_taken_back_has_lasted():
    found = summary(months(x1=np.repeat([1, 4, 3], 12))).findings(consecutive=True)
    assert changes(found).select("since", "until").rows() == [(MONTHS[12], None)]


def test_a_spell_of_the_predictions_and_of_the_loss():
    frame, rng = months(), np.random.default_rng(1)
    outcome = frame.select(pl.sum_horizontal("^x.$")).to_series() + rng.normal(size=len(frame))
    frame = frame.with_columns(pl.col("x0") + np.repeat(HUMP**2, 300), y=outcome)
    found = summary(frame, outcome="y", base=0)
    lines = changes(found.findings(consecutive=True)).filter(pl.col("until").is_not_null())
    assert {"loss", "prediction"} <= set(lines["kind"])
    assert "The model was worse from" in repr(found)
    assert "The predictions were higher from" in repr(found)


def test_a_spell_in_one_segment_is_told_of_that_segment():
    frame = months(rows=900).with_columns(area=np.resize(["north", "south", "west"], 36 * 900))
    inside = (pl.col("area") == "west") & pl.col("month").is_between(MONTHS[8], MONTHS[19])
    frame = frame.with_columns(pl.when(inside).then(3 * pl.col("x1")).otherwise("x1").alias("x1"))
    (line,) = changes(summary(frame, by="area").findings(consecutive=True)).to_dicts()
    assert (line["feature"], line["since"], line["until"]) == ("x1", MONTHS[8], MONTHS[19])
    assert "west" in line["segment"]


def test_what_all_features_do_together_is_one_line_and_what_one_does_beyond_is_another():
    together = np.where(AFTER, 2, 1)
    assert changes(summary(months(every=together)).findings())["kind"].to_list() == ["size"]
    both = changes(summary(months(every=together, x3=np.where(AFTER, 3, 1))).findings())
    assert set(both.select("kind", "feature").rows()) == {("size", None), ("feature", "x3")}


def test_a_minor_feature_does_not_head_the_printout_as_a_change_of_drivers():
    minor = summary(months(x4=np.where(AFTER, 3, 1)))
    assert changes(minor.findings()).select("feature", "minor").rows() == [("x4", True)]
    assert repr(minor).splitlines()[1] == "Only minor features changed."


@pytest.mark.parametrize("time", [None, "month"], ids=["rows", "one date"])
def test_lasting_changes_of_the_prediction_and_of_the_loss(time):
    frame, rng = months(shocks=0.02), np.random.default_rng(1)
    month = np.repeat(np.arange(36), 300)
    frame = frame.with_columns(pl.col("x0") + 0.8 * (month >= 12))
    score = frame.drop("month").sum_horizontal().to_numpy()
    frame = frame.with_columns(
        y=score + rng.normal(size=len(month)) * np.where(month >= 24, 1.5, 1)
    )
    table = summary(frame, time=time, outcome="y", base=0, about={"scale": "kg"}).findings()
    (moved,), (worse,) = (table.filter(kind=kind).to_dicts() for kind in ("prediction", "loss"))
    assert (moved["since"], moved["feature"], worse["since"]) == (MONTHS[12], "x0", MONTHS[24])
    assert moved["change_low"] < 0.8 < moved["change_high"]
    assert worse["change_low"] < 1.5**2 < worse["change_high"]


def test_an_input_that_stays_stuck_has_one_line_and_one_that_often_rests_has_none():
    frame, month = (
        months().rename(lambda x: x.replace("x", "shap_x")),
        np.repeat(np.arange(36), 300),
    )
    frame = frame.with_columns(
        x0=pl.when(pl.Series(month) >= 24).then(17).otherwise("shap_x0"),
        x1=pl.when(pl.Series(month) % 3 == 0).then(0).otherwise("shap_x1"),
    )
    found = changes(summary(frame).findings())
    assert found.select("kind", "feature", "since").rows() == [("input", "x0", MONTHS[24])]


def test_outages_that_keep_coming_never_pass_as_usual():
    outages = summary(months(x0=~np.isin(np.arange(36), [6, 14, 22, 35])))
    assert not outages.check(MONTHS[0], latest=True).passed
    assert not repr(outages).splitlines()[1].startswith("No change")


def test_a_minor_finding_does_not_hide_an_outage_in_the_same_month():
    outages, last = ~np.isin(np.arange(36), [6, 14, 22, 35]), np.arange(36) == 35
    both = summary(months(shocks=0.03, rows=1000, x0=outages, x4=np.where(last, 3, 1)))
    lines = both.findings(MONTHS[0]).filter(regime_b=MONTHS[35])
    assert lines.select("feature", "tested").rows() == [("x4", True), (None, False)]
    assert "`x0` went" in lines["text"][1]
    assert repr(both).splitlines()[1].startswith("Could not tell whether a large change")


def test_jumps_of_the_prediction_that_keep_coming_do_not_either():
    jumps = np.repeat(np.isin(np.arange(36), [6, 14, 22, 35]), 300)
    frame = months().with_columns(*(pl.col(f"x{j}") + 0.6 * jumps for j in range(4)))
    assert not summary(frame).check(MONTHS[0], latest=True, on="prediction").passed


@pytest.mark.parametrize("last", [1, 0], ids=["back", "dead"])
def test_a_step_that_ended_in_the_last_month_has_not_lasted(last):
    course = np.r_[np.where(AFTER, 3, 1)[:-1], last]
    table = summary(months(shocks=0.03, x1=course)).findings(MONTHS[0])
    assert table["since"].count() == table["until"].count()
    assert changes(table).filter(regime_b=MONTHS[35])["after"].to_list() == [0] * (1 - last)


def test_a_step_of_two_months_ago_is_not_dated_earlier():
    young = summary(months(shocks=0.03, x0=np.where(np.arange(36) >= 34, 3, 1)))
    assert changes(young.findings(consecutive=True))["since"].is_null().all()


@pytest.mark.parametrize("course", [5 ** np.linspace(0, 1, 36) ** 2, np.linspace(1, 0.1, 36)])
def test_a_curved_drift_is_named_among_neighbours(course):
    found = changes(summary(months(shocks=0.03, x3=course)).findings(consecutive=True))
    assert set(found["feature"]) == {"x3"}


def test_a_bias_that_creeps_in_is_found_from_the_first_month_to_the_last():
    frame, rng = months(shocks=0), np.random.default_rng(1)
    creep = np.repeat(np.linspace(0, 0.7, 36), 300) + rng.normal(size=len(frame))
    frame = frame.with_columns(y=frame.drop("month").sum_horizontal() - creep)
    table = summary(frame, outcome="y", base=0, about={"scale": "kg"}).findings(consecutive=True)
    assert changes(table)["kind"].to_list() == ["loss"]


def test_a_month_of_two_rows_moves_no_prediction():
    frame = months()[: 35 * 300 + 2].with_columns(
        x0=pl.col("x0") + (pl.int_range(pl.len()) >= 10_500) * 2
    )
    assert "prediction" not in summary(frame).findings(consecutive=True)["kind"]


def test_a_features_own_late_change_is_not_lost_in_that_of_all():
    late = np.where(np.arange(36) >= 34, 2.5, 1)
    both = summary(months(shocks=0.03, every=np.where(AFTER, 2, 1), x3=late))
    assert "x3" in both.findings(MONTHS[0]).filter(regime_b=MONTHS[35])["feature"]


def test_months_that_are_all_zero_print_without_a_warning():
    assert "This began in 2024-01-01" in repr(summary(months(every=~AFTER)))


def test_months_that_differ_wildly_are_not_called_calm():
    wild = summary(months(shocks=1))
    assert repr(wild).splitlines()[1].startswith("Could not tell")
    assert wild.check(MONTHS[0]).exit_code == 3


def test_each_segment_is_a_series_of_its_own():
    both = pl.concat(
        [
            months(x1=np.where(AFTER, 2, 1)).with_columns(area=pl.lit("north")),
            months().with_columns(area=pl.lit("south")),
        ]
    )
    found = changes(rl.summarize(both, regime=["area", "month"]).findings(consecutive=True))
    assert found.select("feature", "since").rows() == [("x1", "north / 2024-01-01")]


def two_years(factor, last_day=730):
    rng, day = np.random.default_rng(0), np.repeat(np.arange(last_day), 5)
    level = np.exp(np.log(2) * np.cos(2 * np.pi * day[:, None] / 365 + np.arange(4)))
    level[day >= 365, 2] *= factor
    return (rng.normal(size=level.shape) + 0.5) * level, pl.Series(
        np.datetime64("2022-01-01") + day
    )


def test_whole_years_are_compared_without_their_seasons():
    values, dates = two_years(1.5)
    years = rl.summarize(values, regime=dates.dt.year(), time=dates)
    assert changes(years.findings())["feature"].to_list() == ["x2"]
    line = years.changes().row(2, named=True)
    assert 1.3 < line["ratio_low"] < 1.5 < line["ratio_high"] < 1.75


def test_the_season_that_a_year_still_lacks_is_no_change():
    values, dates = two_years(1, last_day=640)
    years = rl.summarize(values, regime=dates.dt.year(), time=dates)
    assert changes(years.findings(min_ratio=1.05)).is_empty()


def test_winter_and_summer_differ_by_their_seasons():
    values, dates = two_years(1)
    season = dates.dt.month().replace_strict({1: "winter", 7: "summer"}, default="other")
    found = rl.summarize(values, regime=season, time=dates).findings(baseline="winter")
    assert "x0" in changes(found).filter(regime_b="summer")["feature"]


def test_all_classes_print_as_one_overview():
    values = np.random.default_rng(0).normal(size=(2000, 3, 2))
    values[1000:, 1, 1] *= 3
    classes = rl.summarize(
        values,
        features=rl.layouts.shap(["x0", "x1", "x2"]),
        regime=["a"] * 1000 + ["b"] * 1000,
        output="all",
    )
    lines = repr(classes).splitlines()
    assert isinstance(classes, dict)
    assert lines[1].startswith("0: No change of note")
    assert lines[2] == "1: What drives the model changed."
    assert "`x1`" in lines[3]
