"""Each template gives what Python gives."""

from datetime import UTC, datetime, timedelta
from importlib.resources import files

import jinja2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from tests.sql.warehouses import described
from tests.support import ONLY_BIAS, TORN, assert_same, series

NAMES = ["it's", 'a"b', "a`b", "a\\b\\", "5%% %s", "a$1 $$x", "{{ x }}", "a -- b", "a;\nb", "x_1"]


def expect(db, table, frame, templates=("rankings", "stability", "sample_sizes"), **options):
    options = {"regime": "r"} | options
    summary = rl.summarize(frame, time=False, **options)
    answers = {"stability": summary.stability(), "sample_sizes": summary.sample_sizes()}
    for template in templates:
        found = db.run(template, table, **options).drop("n_dropped", strict=False)
        expected = answers.get(template, summary.importance())
        assert_same(found, expected.select(found.columns), rel=1e-10)


def test_demo_data(real_db):
    frame = pl.read_parquet(files("regimelens") / "_data/demo.parquet").sort("season")
    frame = frame.with_columns(pl.col("season").cast(pl.String))
    table = real_db.store(frame)
    expect(real_db, table, frame, ("importance", "rankings", "stability"), regime="season")
    options = {"regime": "season", "time": "departure"}
    found, expected = real_db.summarize(table, **options), rl.summarize(frame, **options)
    assert_same(found.importance(), expected.importance(), rel=1e-10)


def test_ties_chain_and_a_regime_of_ties_has_no_rho(db):
    rows = [["a", 1, 1 + 6e-11, 1 + 12e-11, 0.5], ["b", 0, 0, 0, 0], ["c", 4, 3, 3, -9]] * 2
    frame = pl.DataFrame(rows, {"r": str, **dict.fromkeys("wxyz", float)}, orient="row")
    expect(db, db.store(frame), frame)


@pytest.mark.filterwarnings("ignore:Dropped")
def test_missing_values(db):
    x = [1.0, None, float("nan"), float("inf"), -3.0, 8.0]
    frame = pl.DataFrame({"r": "a", "x": x, "y": [1.0, 2, 3, 4, 5, 6]})
    table = db.store(frame)
    with pytest.raises(rl.RegimelensError, match=r"(?s)infinite\) in x.*The query was"):
        db.run("importance", table)
    with pytest.raises(rl.RegimelensError, match=r"'x' \(3\)"):
        db.summarize(table)
    expect(db, table, frame, ["importance"], missing="zero")
    assert db.run("importance", table, missing="drop").rows() == [
        ("a", "x", 4.0, 3),
        ("a", "y", 4.0, 3),
    ]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"r": ["a", "a", None, None]}, {}, "missing label"),
        ({"x": [1.0, None, 1.0, 1.0]}, {}, r"infinite\) in x"),
        ({"r": ["a", "a", "a", "b"]}, {}, "regime b has 1 observation"),
        ({"w": [1.0, -1.0, 1.0, 1.0]}, {"weight": "w"}, "negative weight"),
        ({"w": [0.0, 0.0, 1.0, 1.0]}, {"weight": "w"}, "weights of a are"),
        ({}, {"regime": rl.periods("w", [(5, 6)])}, "outside every period"),
        (
            {"r": ["a / b", "a / b", "a", "a"], "s": ["c", "c", "b / c", "b / c"]},
            {"regime": ["r", "s"]},
            "share the label a / b / c",
        ),
    ],
)
def test_rows_that_would_give_a_wrong_number_fail(quick_db, change, options, message):
    table = quick_db.store({"r": list("aabb"), "x": [1.0] * 4, "w": [1.0] * 4} | change)
    with pytest.raises(rl.RegimelensError) as caught:
        quick_db.run("rankings", table, features=["x"], **options)
    assert pytest.RaisesExc(match=message).matches(caught.value.__cause__)


def test_names_and_labels_come_back_intact(db):
    frame = pl.DataFrame({"day": [0, 0, 1, 1], **{n: [j + 1.0] * 4 for j, n in enumerate(NAMES)}})
    labels = [" ".join(NAMES), "${x}"]
    regime = rl.periods("day", {label: (day, day) for day, label in enumerate(labels)})
    table = db.store(frame)
    expected = [(label, name, j + 1.0) for label in labels for j, name in enumerate(NAMES)]
    assert db.run("importance", table, regime=regime).rows() == expected
    found = db.summarize(table, regime).importance()
    assert found.select("regime", "feature", "importance").rows() == expected


def test_dbt_leaves_names_alone(connection):
    connection.execute("""CREATE TABLE t AS SELECT 'a' r, 2.0 "{{ 1 }}{#" FROM range(2)""")
    model = rl.sql.render(
        "importance", dialect="duckdb", table="main.t", regime="r", features=["{{ 1 }}{#"]
    )
    connection.execute(f"CREATE VIEW v AS ({jinja2.Template(model).render()})")
    assert connection.sql("FROM v").fetchall() == [("a", "{{ 1 }}{#", 2.0)]


def test_a_thousand_features(real_db):
    values = np.random.default_rng(0).normal(size=(8, 1000)).astype("float32")
    frame = pl.DataFrame(values).with_columns(r=pl.Series(list("aaaabbbb")), t=pl.int_range(8))
    table, features = real_db.store(frame), frame.columns[:1000]
    expect(real_db, table, frame, ["rankings"], features=features)
    expected = rl.summarize(frame, regime="r", time="t").importance()
    assert_same(real_db.summarize(table, time="t").importance(), expected)


def test_calendar_periods_ignore_the_zone_of_the_session(db):
    start = datetime(2020, 12, 31, tzinfo=UTC)
    times = [start + timedelta(hours=3 * step) for step in range(40)]
    frame = pl.DataFrame({"t": times, "flag": [True, False] * 20, "day": [t.date() for t in times]})
    units = [rl.periods("t", every=u, time_zone="America/New_York") for u in ("1d", "1w", "1q")]
    ranges = rl.periods("t", [(None, "2021-01-01")], time_zone="Asia/Tokyo", outside="later")
    regime = [*units, rl.periods("t", every="1mo"), rl.periods("day", every="1y"), ranges, "flag"]
    regime += ["day", rl.periods("t", every="1d", time_zone="CET")]
    found = db.run("sample_sizes", db.store(frame), regime=regime)
    assert found.rows() == rl.regime_sample_sizes(frame, regime=regime).rows()


def test_groups_weights_and_affixes(db):
    frame = series(30).drop("t").rename(lambda c: c if c == "r" else f"shap_{c}")
    frame = frame.with_columns(w=pl.int_range(30) % 4)
    options = {"features": rl.layouts.columns(prefix="shap_"), "groups": {"bc": ["b", "c"]}}
    expect(db, db.store(frame), frame, ["rankings"], weight="w", **options)


@pytest.mark.filterwarnings("ignore:Dropped")
def test_long_tables(db):
    wide = series(30).drop("t").with_columns(id=pl.int_range(30), bias=9.0)
    frame = wide.unpivot(index=["r", "id"], variable_name="feature").sort("r", "feature")
    layout = rl.layouts.long(row="id")
    expected = db.run("rankings", db.store(frame), features=rl.layouts.long())
    assert_same(expected, rl.summarize(wide.drop("id"), regime="r").importance()[expected.columns])
    table = db.store(frame[1:])
    options = {"features": layout, "missing": "zero", "groups": {"cd": ["c", "d"]}}
    found = db.summarize(table, **options).importance()
    assert_same(found, rl.summarize(frame[1:], regime="r", **options).importance())


@pytest.mark.filterwarnings("ignore:Dropped")
def test_long_tables_with_absent_repeated_and_missing_lines(quick_db):
    wide = series(30).drop("t").with_columns(id=pl.int_range(30))
    frame = wide.unpivot(index=["r", "id"], variable_name="feature")
    for damaged in (frame[1:], pl.concat([frame, frame[:1]])):
        for row, message in ((None, "lack some features"), ("id", r"repeated\) in a")):
            with pytest.raises(rl.RegimelensError) as caught:
                quick_db.run(
                    "importance", quick_db.store(damaged), features=rl.layouts.long(row=row)
                )
            assert pytest.RaisesExc(match=message).matches(caught.value.__cause__)
    frame[0, "value"] = None
    options = {"features": rl.layouts.long(row="id"), "missing": "drop"}
    expect(quick_db, quick_db.store(frame), frame, ["importance", "sample_sizes"], **options)


def test_a_row_with_only_a_bias_line_still_counts(db):
    table = db.store(ONLY_BIAS)
    options = {"features": rl.layouts.long(row="id"), "missing": "zero"}
    assert db.run("importance", table, **options).rows() == [("a", "x", 1)]
    assert db.run("sample_sizes", table, **options)["n_observations"].to_list() == [4]


@pytest.mark.parametrize(("row", "message"), [(None, "lack some features"), ("id", "are absent")])
def test_a_row_with_only_a_bias_line_is_not_silently_zero(quick_db, row, message):
    with pytest.raises(rl.RegimelensError) as caught:
        quick_db.run("importance", quick_db.store(ONLY_BIAS), features=rl.layouts.long(row=row))
    assert pytest.RaisesExc(match=message).matches(caught.value.__cause__)


@pytest.mark.parametrize("role", ["time", "cluster", "weight"])
@pytest.mark.parametrize("missing", ["raise", "zero"])
def test_a_row_whose_lines_disagree_is_not_taken_for_two(quick_db, role, missing):
    options = {"features": rl.layouts.long(row="id"), "missing": missing, role: "t"}
    with pytest.raises(rl.RegimelensError, match="lines of one row that differ"):
        quick_db.summarize(quick_db.store(TORN), **options)
    one_unit = TORN.with_columns(id=pl.lit(1, pl.Int64), t="id")
    panel = quick_db.summarize(quick_db.store(one_unit), **options)
    assert panel.sample_sizes()["n_observations"].to_list() == [3]


def test_linear_shap(db):
    frame = series(12).with_columns(id=pl.int_range(12)).select("id", "a", "b")
    coef, table = {"a": 0.1, "b": -3}, db.store(frame)
    means = {"a": 1 / 3, "b": 2}
    for given, rows in ((None, None), (means, means), (db.store(frame[:5]), frame[:5])):
        found = db.run("linear_shap", table, coef=coef, background=given, keep=["id"])
        expected = rl.linear_shap(coef, frame, background=rows)
        assert_frame_equal(found.sort("id"), expected, rel_tol=1e-10, abs_tol=0)
    frame[0, "b"] = None
    with pytest.raises(rl.RegimelensError, match="missing values in b"):
        db.run("linear_shap", db.store(frame), coef=coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "dialect must be one of"),
        ({"template": "parts/rows"}, "template must be one of"),
        ({"features": None}, "cannot look up"),
        ({"features": ["x", "X"]}, "cannot tell 'x', 'X' apart"),
        ({"features": ["r"]}, "another role"),
        ({"features": ["{% endraw %}"]}, "dbt would obey"),
        ({"features": ["${x}"], "dialect": "spark"}, "as a variable"),
        ({"template": "changes"}, "needs one label"),
        ({"time": "t"}, "does not take 'time'"),
        ({"template": "summary", "time": "t"}, "Pass types="),
        ({"types": {"t": "timestamp"}}, "A type is one of"),
        ({"regime": rl.periods("t", every="1d"), "types": {"t": "float"}}, "need dates"),
    ],
)
def test_arguments_are_checked(options, message):
    usual = {"template": "importance", "dialect": "duckdb", "table": "t", "regime": "r"}
    with pytest.raises(rl.RegimelensError, match=message):
        rl.sql.render(**usual | {"features": ["x"]} | options)


def test_changes(db):
    frame = series(90).drop("t").with_columns(d=pl.when(r="calm").then(0.0).otherwise("d"))
    table = db.store(frame)
    found = db.run("changes", table, baseline="calm")
    assert_same(
        found, described(frame, "calm")[found.columns].sort("regime_b", maintain_order=True)
    )
    with pytest.raises(rl.RegimelensError) as caught:
        db.run("changes", table, baseline="Calm")
    assert "no regime Calm. Write the baseline like boom" in str(caught.value.__cause__)
