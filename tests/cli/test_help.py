"""A command's help has its options in sections, and ends with an example that works."""

import re
import shlex
import shutil

import click
import polars as pl
import pytest
from click.testing import CliRunner

from regimelens._cli import main
from tests.support import DEMO, DEMO_INPUTS, DEMO_MODEL


def help_of(*command):
    return CliRunner().invoke(main, [*command, "--help"]).stdout


def flags_by_section(name):
    sections = re.findall(r"^(\S.*):\n((?: .*\n)+)", help_of(name), re.MULTILINE)
    return {
        title: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
        for title, text in sections
    }


@pytest.mark.parametrize("name", main.commands)
def test_each_option_is_listed_once_in_a_short_section(name):
    sections = flags_by_section(name).values()
    options = [each for each in main.commands[name].params if isinstance(each, click.Option)]
    expected = ["--help", *(max(option.opts, key=len) for option in options)]
    assert sorted(flag for flags in sections for flag in flags) == sorted(expected)
    assert max(map(len, sections)) <= 12


def test_the_common_options_and_commands_come_first():
    first, *_ = flags_by_section("findings").values()
    assert {"--regime", "--model", "--outcome", "--baseline"} <= set(first)
    assert help_of().index("  findings ") < help_of().index("  changes ")


@pytest.mark.parametrize("name", sorted(main.commands.keys() - {"demo"}))
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO, "shap.parquet")
    shutil.copy(DEMO_MODEL, "model.txt")
    rows = pl.read_parquet(DEMO_INPUTS).filter(pl.col("season").is_in(["spring", "summer"]))
    rows.gather_every(200).write_parquet("rows.parquet")
    program, *arguments = shlex.split(help_of(name).splitlines()[-1])
    assert [program, arguments[0]] == ["regimelens", name]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code != 2, result.output
