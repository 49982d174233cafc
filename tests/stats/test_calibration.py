"""A small seeded run of the calibration study. The bounds allow for its few runs."""

import pytest

from benchmarks.calibration import Design, one_plan, one_run, rates


@pytest.mark.parametrize(
    "design",
    [
        Design("independent", "95% zeros"),
        Design("clusters", "lognormal"),
        Design("AR(1) 0.9", "Gaussian"),
        Design("independent", "lognormal", (30, 2000)),
    ],
    ids=str,
)
def test_intervals_cover_and_false_alarms_are_rare(design):
    found = rates(one_run, design, 50)
    assert all(89 <= found[name] <= 99.5 for name in ("importance", "share", "ratio"))
    assert found["tied ranks"] >= 93
    assert found["false alarms"] <= 12
    if design.dependence == "AR(1) 0.9":
        assert found["power"] >= 55
        assert found["bootstrap false alarms"] >= 90


def test_the_rows_that_a_plan_asks_for_are_enough():
    found = rates(one_plan, Design("AR(1) 0.5", "Gaussian"), 20)
    assert found["within ±5%"] >= 93
    assert found["leader settled"] >= 70
