"""CI tries the lowest versions that the package allows."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_the_lowest_constraints_are_the_lower_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    _, *pins = (ROOT / "constraints-lowest.txt").read_text("utf-8").splitlines()
    lowest = (line.partition(",")[0] for line in project["dependencies"])
    bounds = [Requirement(line.replace(">=", "==")) for line in lowest]
    assert [Requirement(pin) for pin in pins] == bounds
