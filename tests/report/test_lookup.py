"""The search, the fragment, sorting and downloads, in Chromium."""

from urllib.parse import quote

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import regimelens as rl
from tests.plot.cases import MARKUP, SCRIPT

pytestmark = pytest.mark.xdist_group("browser")

AWKWARD = [SCRIPT, MARKUP, "=1+1", "a`b", "50% #1 & more?", 'é, "月"', "__proto__", "f1", "F1"]
FEATURES = [*AWKWARD, *(f"f{j}" for j in range(10, 40))]
REGIMES = ["<i>%{y}$z$", "@b", "c"]

FILLED = "() => [...document.querySelectorAll('#feature .plot')].every(x => x.dataset.width)"


@pytest.fixture(scope="module")
def summary():
    """The last feature, far down every table, triples in the last regime, and so does "a`b"."""
    values = np.random.default_rng(0).normal(size=(900, len(FEATURES)))
    values /= np.arange(1, len(FEATURES) + 1)
    values[600:, [3, -1]] *= 3
    return rl.summarize(values, features=FEATURES, regime=np.repeat(REGIMES, 300), backend="polars")


@pytest.fixture(scope="module")
def path(summary, tmp_path_factory):
    return rl.report(summary, tmp_path_factory.mktemp("lookup") / "report.html")


def heading(page):
    return page.locator("#feature > h3")


def column(page, table, place):
    return page.locator(f"{table} td:nth-child({place})")


def test_every_name_is_found_by_keyboard_and_stays_text_in_the_page_and_the_fragment(tab, path):
    with tab.opened(path) as page:
        expect(page.locator("#matches a")).to_have_count(8)
        for name in AWKWARD:
            page.fill("#search", name)
            expect(page.locator("#matches bdi").first).to_have_text(name)
            page.keyboard.press("Enter")
            expect(heading(page)).to_have_text(name)
            expect(heading(page)).to_be_focused()
            assert page.evaluate("decodeURIComponent(location.hash)") == f"#feature={name}"
        page.fill("#search", "F3")
        expect(page.locator("#matches a")).to_have_count(10)
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(heading(page)).to_have_text("f39")
        page.fill("#search", ".*")
        expect(page.locator("form")).to_contain_text("Matches: 0 of 39")
        assert page.locator("img").count() == 0


def test_a_link_that_was_sent_on_opens_its_feature_and_back_returns_to_it(tab, path):
    with tab.opened(path, fragment=f"#feature={quote(SCRIPT, safe='')}") as page:
        expect(heading(page)).to_have_text(SCRIPT)
        expect(heading(page)).to_be_in_viewport()
        expect(page.locator("#feature .event.found")).to_have_count(0)
        page.locator("#finding").get_by_role("link", name="a`b").first.click()
        expect(page.locator("#feature .event").first).to_contain_text("a`b")
        page.go_back()
        expect(heading(page)).to_have_text(SCRIPT)
        for unknown in ("%3Cimg%20src%3Dx%3E", "%E0%A4%A"):
            page.evaluate("name => location.hash = `#feature=${name}`", unknown)
            expect(page.locator("form")).to_contain_text("This report has no feature")
            expect(page.locator("#feature")).to_be_hidden()
        assert page.locator("img").count() == 0


def test_a_feature_shows_the_summarys_numbers_and_findings(tab, summary, path):
    own = summary.importance().filter(feature="f39")
    with tab.opened(path) as page:
        page.evaluate("location.hash = '#feature=f39'")
        expect(heading(page)).to_have_text("f39")
        page.wait_for_function(FILLED)
        expect(page.locator("#feature .scatterlayer")).to_have_count(2)
        for plot, name in zip(
            page.locator("#feature .plot").all(), ("importance", "share"), strict=True
        ):
            dots, marks = plot.evaluate("plot => plot.data")
            x, bars = np.array(dots["x"]), dots["error_x"]
            drawn = np.column_stack([x, x - bars["arrayminus"], x + bars["array"]])
            assert drawn == pytest.approx(own[name, f"{name}_low", f"{name}_high"].to_numpy(), 1e-5)
            assert marks["y"] == [2]
        expect(column(page, "#feature", 1)).to_have_text(REGIMES)
        shown = [float(text.split()[0]) for text in column(page, "#feature", 2).all_inner_texts()]
        assert shown == pytest.approx(own["importance"].to_list(), rel=0.005)
        texts = [x.replace("`", "") for x in summary.findings().filter(feature="f39")["text"]]
        assert len(texts) == 2
        expect(page.locator("#feature .event")).to_contain_text(texts)
        page.locator("#feature .point").first.hover(force=True)
        expect(page.locator("#feature .hovertext")).to_contain_text(REGIMES[0])


def test_sorting_takes_in_the_lines_that_are_not_on_show(tab, summary, path):
    table, lines = "#table-importance", summary.importance()
    with tab.opened(path) as page:
        button = page.locator(table).get_by_role("button", name="Importance", exact=True)
        for order, descending in (("descending", True), ("ascending", False)):
            button.press("Enter")
            expect(page.locator(f"{table} [aria-sort={order}]")).to_contain_text("Importance")
            wanted = lines.sort("importance", descending=descending).head(12)
            expect(column(page, table, 1)).to_have_text(wanted["regime"].to_list())
            expect(column(page, table, 2)).to_have_text(wanted["feature"].to_list())
        page.locator(table).get_by_role("button", name="Regime").click()
        expect(column(page, table, 1).first).to_have_text("@b")
        page.locator(table).get_by_role("button", name="Feature").click()
        page.locator(table).get_by_role("button", name="Show more").click()
        expect(page.locator(table)).to_contain_text("Showing 112 of 117 lines. Sorted by Feature")
        names = column(page, table, 2).all_inner_texts()[::3]
        assert set(AWKWARD) <= set(names)
        assert [x for x in names if x not in AWKWARD] == FEATURES[len(AWKWARD) : -1]
        assert page.locator("img").count() == 0


def test_a_download_has_every_line_and_no_formula(tab, summary, path):
    with tab.opened(path) as page, page.expect_download() as waiting:
        page.get_by_role("button", name="Download CSV: Importance").press("Enter")
        waiting.value.save_as(file := path.with_name(waiting.value.suggested_filename))
    inert = {"=1+1": "'=1+1", "@b": "'@b"}
    wanted = summary.importance().with_columns(pl.col("regime", "feature").replace(inert))
    assert file.name == "importance.csv"
    assert_frame_equal(pl.read_csv(file), wanted, rel_tol=1e-5, abs_tol=0)


def test_what_is_not_known_sorts_last_and_is_not_said_to_be_tested(tab, tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 2))
    first = rl.summarize(values, features=["kept", "gone"], regime=[2023] * 200)
    second = rl.summarize(values[::-1, :1], features=["kept"], regime=[2024] * 200)
    history = rl.History(tmp_path / "store")
    for summary in (first, second):
        history.add(summary)
    path = rl.report(history.summary(), tmp_path / "report.html")
    with tab.opened(path, fragment="#feature=gone") as page:
        expect(page.locator("#feature-story")).to_contain_text("2024,")
        page.wait_for_function(FILLED)
        assert page.locator("#feature .plot").first.evaluate("plot => plot.data[1].y") == [0]
        for order in ("descending", "ascending"):
            page.locator("#feature").get_by_role("button", name="Share").click()
            expect(page.locator(f"#feature [aria-sort={order}]")).to_have_count(1)
            expect(column(page, "#feature", 3).last).to_have_text("n/a")
