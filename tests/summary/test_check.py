"""The gate and the nightly check in Python. The commands call them, and have tests of their own."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.support import read


def rows(scales, count=1500, seed=0):
    """For each label, normal values of these scales."""
    noise = np.random.default_rng(seed)
    return pl.concat(
        pl.DataFrame(noise.normal(size=(count, 3)) * scale, list("abc")).with_columns(r=pl.lit(r))
        for r, scale in scales.items()
    )


def failures(check):
    return {each["regime"]: each["failures"] for each in check.to_dict()["regimes"]}


YEARS = rl.summarize(rows({"2021": 1, "2022": [1, 3, 1], "2023": 4, "2024": 1}), regime="r")


def test_any_finding_fails_unless_on_narrows_it():
    check = YEARS.check("2021")
    assert (check.passed, bool(check), check.exit_code) == (False, False, 1)
    assert failures(check) == {"2022": ["feature"], "2023": ["size"], "2024": []}
    for on in ("size", ["size", "direction"], "direction, size"):
        assert failures(YEARS.check("2021", on=on)) == {"2022": [], "2023": ["size"], "2024": []}
    assert YEARS.check("2021", on="direction")


def test_bounds_fail_beside_the_findings():
    check = YEARS.check("2021", on="direction", max_magnitude_ratio=2)
    assert failures(check) == {"2022": [], "2023": ["magnitude_ratio"], "2024": []}
    ratios = [each["magnitude_ratio"] for each in check.to_dict()["regimes"]]
    assert ratios == pytest.approx([5 / 3, 4, 1], rel=0.05)


def test_latest_judges_the_newest_period_of_every_segment():
    assert failures(YEARS.check("2021", latest=True)) == {"2024": []}
    north = rows({"2023": 1, "2024": 3}).with_columns(area=pl.lit("north"))
    south = rows({"2023": 5, "2024": 1}, seed=1).with_columns(area=pl.lit("south"))
    both = rl.summarize(pl.concat([north, south]), regime=["area", "r"])
    check = both.check(("north", "2023"), latest=True)
    assert failures(check) == {"north / 2024": ["size"], "south / 2024": []}


def test_what_could_not_be_tested_does_not_pass():
    summary = rl.summarize(pl.concat([rows({"old": 1}), rows({"new": 1}, 2)]), regime="r")
    assert (summary.check("old").passed, summary.check("old").exit_code) == (False, 3)
    assert summary.check("old", allow_untested=True).exit_code == 0


def test_the_table_comes_in_the_library_of_the_input(engine):
    summary = rl.summarize(engine.frame(rows({1: 1, 2: 3}, 300)), regime="r")
    table = summary.check(1).to_frame()
    assert type(table) is type(summary.importance())
    assert read(table).select("baseline", "regime", "failures").rows() == [("1", "2", "size")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": None}, "Name the regime"),
        ({"on": "sizes"}, "takes any, or some of"),
        ({"min_ndcg": 2}, "min_ndcg must"),
        ({"max_magnitude_ratio": 0.5}, "max_magnitude_ratio must"),
        ({"baseline": "2024", "latest": True}, "nothing to judge"),
    ],
)
def test_a_gate_that_could_not_fail_is_refused(options, cause):
    with pytest.raises(rl.RegimelensError, match=cause):
        YEARS.check(**{"baseline": "2021", **options})


def days(scales, first=0):
    dated = {date(2025, 1, 1) + timedelta(first + n): x for n, x in enumerate(scales)}
    return rl.summarize(rows(dated, 300, seed=first), regime="r")


@pytest.fixture
def history(tmp_path):
    history = rl.History(tmp_path / "store")
    history.add(days([1] * 61))
    return history


def test_the_worst_period_that_a_run_added_decides(history):
    assert history.check(60).to_dict()["status"] == "ok"
    weekend = days([[1, 0, 1], 1], first=61)
    for _ in ("first try", "retry"):
        history.add(weekend)
        outcome = history.check(60, added=weekend).to_dict()
        assert (outcome["regime"], outcome["feature"]) == ("2025-03-03", "b")
        assert (outcome["exit_code"], outcome["added"]) == (1, ["2025-03-03", "2025-03-04"])


def test_an_empty_export_does_not_pass_for_yesterday(history, tmp_path):
    for each in (history, rl.History(tmp_path / "none")):
        check = each.check(60, no_rows=True)
        assert (check.exit_code, check.to_frame()["status"][-1]) == (3, "no data")
        assert each.check(60, no_rows=True, allow_untested=True).passed


def test_strict_fails_while_the_reference_is_filling(history):
    assert (history.check(90).exit_code, history.check(90, strict=True).exit_code) == (0, 1)


def test_the_commands_give_what_python_gives(history, run):
    YEARS.to_frame().write_parquet("years.parquet")
    gate, night = YEARS.check("2021"), history.check(60)
    lines = {"check years.parquet --baseline 2021": gate, "monitor store --reference 60": night}
    for line, check in lines.items():
        assert (
            json.loads(run(line, "--format", "json", code=check.exit_code).stdout)
            == check.to_dict()
        )
        assert run(line, code=check.exit_code).stdout == f"{check!r}\n"


def test_rows_that_were_never_added_are_not_passed_on_an_older_period(history):
    for new in (days([100], first=61), days([100], first=60)):
        with pytest.raises(rl.RegimelensError, match="Add them first"):
            history.check(60, added=new)


def test_latest_is_refused_if_no_key_is_known_to_be_the_period():
    weeks = rows({"week 1": 1, "week 2": 5}).with_columns(t=pl.int_range(3000))
    both = pl.concat(weeks.with_columns(area=pl.lit(area)) for area in ("north", "south"))
    with pytest.raises(rl.RegimelensError, match=r"which key .* is the period"):
        rl.summarize(both, regime=["area", "r"], time="t").check("north / week 1", latest=True)
