"""A regime of several keys keeps them apart: in pairs, in regrouping, in merges and when stored."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._api.summary import analysis_of, review_of

DAYS = [date(2024, 1, 1) + timedelta(days=day) for day in range(91)]
ROWS = pl.DataFrame(
    [(area, day, day.strftime("%Y-%m")) for day in DAYS for area in ("EU", "US")] * 2,
    ["area", "day", "month"],
    orient="row",
).with_columns(
    x=pl.Series(np.random.default_rng(1).normal(size=364)),
    y=pl.Series(np.random.default_rng(2).normal(size=364)),
)
MONTHS, QUARTERS = (rl.periods("day", every=every) for every in ("1mo", "1q"))
IN_ONE_AREA = [
    ("EU / 2024-01", "EU / 2024-02"),
    ("EU / 2024-02", "EU / 2024-03"),
    ("US / 2024-01", "US / 2024-02"),
    ("US / 2024-02", "US / 2024-03"),
]


def summarize(rows, *regime):
    return rl.summarize(rows, regime=list(regime), features=["x", "y"], backend="polars")


def pairs(summary):
    return sorted(summary.stability(consecutive=True).select("regime_a", "regime_b").rows())


def importances(summary):
    return dict(summary.importance().filter(feature="x").select("regime", "importance").rows())


def by_hand(label):
    return pytest.approx(dict(ROWS.group_by(label).agg(pl.col("x").abs().mean()).rows()))


@pytest.mark.parametrize("period", [MONTHS, "month"])
def test_consecutive_pairs_keep_to_one_area(engine, period):
    assert pairs(summarize(engine.frame(ROWS.reverse()), "area", period)) == IN_ONE_AREA


def test_a_summary_from_sql_keeps_its_keys(connection):
    connection.register("shap", ROWS)
    options = {"regime": ["area", MONTHS], "features": ["x", "y"], "backend": "polars"}
    assert pairs(rl.sql.summarize(connection, table="shap", **options)) == IN_ONE_AREA


@pytest.mark.parametrize("days", [rl.periods("day", every="1d"), "day"])
def test_regrouping_replaces_only_the_period(days):
    daily = summarize(ROWS, days, "area")
    assert importances(daily.regroup(MONTHS)) == by_hand(pl.format("{} / {}", "month", "area"))
    quarterly = daily.regroup(MONTHS).regroup(QUARTERS)
    assert importances(quarterly) == by_hand(pl.format("2024-Q1 / {}", "area"))


def test_periods_cannot_regroup_keys_that_have_none():
    rows = ROWS.with_columns(channel=pl.lit("web"))
    with pytest.raises(rl.RegimelensError, match="would pool their segments"):
        summarize(rows, "area", "channel").regroup(QUARTERS)


def test_a_dict_pools_areas_on_request():
    new = {(area, month): month for area, month in ROWS.select("area", "month").unique().rows()}
    assert importances(summarize(ROWS, "area", MONTHS).regroup(new)) == by_hand("month")


def test_keys_that_hold_the_separator_are_stored_whole(connection):
    rows = ROWS.with_columns(pl.col("area").replace({"EU": "Ré / West"}))
    connection.register("shap", rows)
    options = {"regime": ["area", MONTHS], "features": ["x", "y"]}
    for made in (
        rl.summarize(rows, **options),
        rl.sql.summarize(connection, table="shap", **options),
    ):
        record = analysis_of(rl.Summary.from_frame(made.to_frame())).record
        assert [(key.name, key.kind) for key in record.keys] == [
            ("area", "segment"),
            ("day", "period"),
        ]
        assert ("Ré / West", "2024-02") in record.regimes


def test_keys_merge_by_name_in_any_order():
    first, second = ROWS.head(182), ROWS.tail(182)
    merged = summarize(first, "area", MONTHS).merge(summarize(second, MONTHS, "area"))
    assert importances(merged) == by_hand(pl.format("{} / {}", "area", "month"))


def test_a_table_of_version_2_gets_its_keys_back_and_merges():
    old = summarize(ROWS.head(182), "area", MONTHS).to_frame().with_columns(format_version=2)
    old = rl.Summary.from_frame(old.drop("regime_keys", "key_lengths"))
    merged = old.merge(summarize(ROWS.tail(182), "area", MONTHS))
    assert pairs(old) == pairs(merged) == IN_ONE_AREA
    assert importances(merged) == by_hand(pl.format("{} / {}", "area", "month"))


def test_labels_that_no_longer_fit_their_keys_are_refused():
    table = summarize(ROWS, "area", MONTHS).to_frame()
    with pytest.raises(rl.RegimelensError, match="key_lengths"):
        rl.Summary.from_frame(table.with_columns(pl.col("regime").str.replace("EU", "Europe")))


def test_drift_and_marks_keep_to_one_area():
    tripled = pl.when(area="US").then(3).otherwise(1) * pl.when(month="2024-03").then(4).otherwise(
        1
    )
    rows = pl.concat([ROWS.with_columns(pl.col("x") * sign * tripled) for sign in (1, -1)] * 8)
    summary = summarize(rows, "area", "month")
    review = review_of(summary, consecutive=True)
    drift = [("EU / 2024-01", "EU / 2024-03"), ("US / 2024-01", "US / 2024-03")]
    assert sorted(each.labels for each in review.comparisons if each.adjacent) == IN_ONE_AREA
    assert sorted(each.labels for each in review.comparisons if not each.adjacent) == drift
    figure = rl.plot.timeline(summary, features=["x"], min_ratio=2)
    (steps,), (line,) = (figure.select_traces({"name": name}) for name in ("step", "line"))
    assert steps.x == (2, 5)
    assert line.x == (0, 1, 2, None, 3, 4, 5, None)


def test_a_year_and_its_month_are_one_series():
    day = pl.col("day").dt.offset_by("-1mo")
    rows = ROWS.with_columns(day=day, year=day.dt.year(), month=day.dt.month())
    steps = [("2023 / 12", "2024 / 1"), ("2024 / 1", "2024 / 2")]
    assert pairs(summarize(rows, "year", "month")) == steps


def test_of_a_vintage_and_a_month_the_month_is_the_period():
    rows = ROWS.with_columns(vintage=pl.col("area").replace_strict({"EU": 2019, "US": 2020}))
    renamed = [tuple(x.replace("EU", "2019").replace("US", "2020") for x in p) for p in IN_ONE_AREA]
    assert pairs(summarize(rows, "vintage", "month")) == renamed
