"""The manual's examples run, and print what it says they print.

A page's `python`, `pycon` and `console` blocks run in order, in a folder that holds the demo
extract as shap.parquet, its inputs as flights.parquet and its model as flights_model.txt. The
tutorial's folder is empty. tests/sql/test_macros.py runs the `sql` block.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from regimelens._cli import main
from tests.support import DEMO, DEMO_INPUTS, DEMO_MODEL

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_session(text, names, page):
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    test.globs = names
    assert not doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False).failed


def run_commands(text):
    for line, shown in re.findall(r"^\$ regimelens (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        result = CliRunner().invoke(main, shlex.split(line, comments=True), catch_exceptions=False)
        assert result.exit_code == ("# exits with 1" in line), result.output
        if shown:
            assert doctest.OutputChecker().check_output(shown, result.stdout, LOOSELY), (
                result.stdout
            )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name != "tutorial.md":
        shutil.copy(DEMO, "shap.parquet")
        shutil.copy(DEMO_INPUTS, "flights.parquet")
        shutil.copy(DEMO_MODEL, "flights_model.txt")
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(text, str(page), "exec"), names)
        elif language == "pycon":
            run_session(text, names, page)
        else:
            run_commands(text)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
                assert anchor in slugs, (page.name, target, anchor)


def test_no_command_stands_in_a_block_that_is_not_run():
    for page in PAGES:
        assert not re.search(r"^regimelens [a-z]+ .*--", page.read_text("utf-8"), re.MULTILINE), (
            page
        )


def test_each_page_is_one_step_from_the_readme():
    readme, *others = PAGES
    assert [
        page.name for page in others if f"(docs/{page.name})" not in readme.read_text("utf-8")
    ] == []


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 20_000
