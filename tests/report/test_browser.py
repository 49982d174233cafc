"""The report and the figures as Chromium draws them, with no network."""

import re
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from sklearn.linear_model import Ridge

import regimelens as rl
from regimelens._cli.main import main
from tests.diagnosis.cases import diagnosed, mixed
from tests.plot import cases
from tests.plot.cases import MARKUP, SCRIPT
from tests.report.pages import DESKTOP, PHONE
from tests.summary import test_monitor as nightly

pytestmark = pytest.mark.xdist_group("browser")

TEXT_BOXES = """plot => {
    const frame = plot.querySelector("svg").getBoundingClientRect();
    return [...plot.querySelectorAll("text")].filter(text => text.textContent).map(text => {
        const box = text.getBoundingClientRect();
        return {
            text: text.textContent,
            x: [box.left - frame.left, box.right - frame.left, frame.width],
            y: [box.top - frame.top, box.bottom - frame.top, frame.height],
        };
    });
}"""
ALL_DRAWN = """() => [...document.querySelectorAll(".plot")].every(plot =>
    !plot.clientWidth || plot.querySelector("svg")?.width.baseVal.value === plot.clientWidth)"""
AS_WIDE_AS_THE_PAGE = """() => [...document.querySelectorAll(".main-svg")].every(svg =>
    svg.getBoundingClientRect().width === document.body.clientWidth)"""
TOO_WIDE = """() => [...document.querySelectorAll("html, main *:not(.plot *)")]
    .filter(box => box.clientWidth && box.scrollWidth > box.clientWidth + 1)
    .map(box => box.outerHTML.slice(0, 80))"""
LOOK = """event => [
    getComputedStyle(event).borderLeftStyle,
    getComputedStyle(event.querySelector(".sign"), "::before").content,
]"""
LEFTS = """(line, words) => words.map(word => {
    const text = line.lastChild, start = text.data.indexOf(word), range = new Range();
    range.setStart(text, start);
    range.setEnd(text, start + word.length);
    return range.getBoundingClientRect().left;
})"""
NORTH, SOUTH = "צפון", "جنوب"
A4_ROOM = (210 - 2 * 12) / 25.4 * 96


def collisions(page):
    """The texts in figures that are cut off, or that overlap by more than a line's padding."""
    found, plots = [], page.locator(".js-plotly-plot").evaluate_all(f"x => x.map({TEXT_BOXES})")
    assert plots
    for boxes in plots:
        assert len(boxes) >= 2
        found += [b["text"] for b in boxes for k in "xy" if b[k][0] < -1 or b[k][1] > b[k][2] + 1]
        found += [
            (a["text"], b["text"])
            for a, b in combinations(boxes, 2)
            if all(min(a[k][1], b[k][1]) - max(a[k][0], b[k][0]) > 1.5 for k in "xy")
        ]
    return found


def explained():
    frame = mixed(600).with_columns(calm=pl.col("t") % 7, shap_calm=pl.col("t") % 7 - 3.0)
    summary = rl.summarize(frame, regime="r", features=rl.layouts.columns(prefix="shap_"))
    return summary, {"diagnosis": diagnosed(frame)}


def monitored():
    return nightly.summary(nightly.times(nightly.days(70), "b", 3, 66)), {"monitor": 60}


def long_names():
    """With outcomes and a broken input, so that the page has every section."""
    rng, names = np.random.default_rng(0), ["debt_to_income_ratio", "months_since_last_arrears"]
    books = ["Consumer credit cards", "Small business loans"]
    books += [f"Retail mortgages / West Midlands / {x} customers" for x in ("existing", "new")]
    values = rng.normal(size=(1200, 2)) + np.repeat([0, 0, 0, 1], 300)[:, None]
    frame = pl.DataFrame(values, [f"shap_{name}" for name in names]).with_columns(
        pl.Series(names[0], np.where(np.arange(1200) < 900, values[:, 0], 7)),
        book=np.repeat(books, 300),
        y=values[:, 1] + rng.normal(size=1200),
    )
    return rl.summarize(frame, regime="book", outcome="y", base=0), {"baseline": books[0]}


def broken_in_a_segment():
    x, place = np.random.default_rng(0).normal(size=(2, 3600)), np.arange(3600)
    area, year = np.resize(["north", "south", "west"], 3600), 2024 + place // 1800
    x[0, (area == "west") & (year == 2025)] = 2
    frame = pl.DataFrame({"a": x[0], "shap_a": x[0], "shap_b": x[1], "area": area, "year": year})
    return rl.summarize(frame, regime="year", by="area")


def versions():
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(500, 2)), ["a", "b"])
    champion, challenger = (Ridge().fit(rows, rows["a"] + k * rows["b"]) for k in (1, 3))
    return rl.summarize(rows, model={"champion": champion, "challenger": challenger})


def awkward():
    return cases.awkward(), {"title": SCRIPT, "details": {SCRIPT: SCRIPT}, "unit": MARKUP}


def right_to_left():
    """Against the first regime, one has nothing found, one a change and one too few rows."""
    values = np.random.default_rng(0).normal(size=(901, 2))
    values[600:, 0] *= 4
    summary = rl.summarize(values, regime=np.repeat([NORTH, "b", SOUTH, "d"], [300, 300, 300, 1]))
    return summary, {"baseline": NORTH}


@pytest.fixture(scope="module")
def path_of(tmp_path_factory):
    """A case's report, written once. Tests of one case follow each other, to share its loading."""

    @cache
    def written(case):
        summary, options = made if isinstance(made := case(), tuple) else (made, {})
        return rl.report(summary, tmp_path_factory.mktemp("case") / "report.html", **options)

    return written


def assert_fits_a_desktop_a_phone_and_paper(page):
    page.locator("#matches a").first.click()
    expect(page.locator("#feature .scatterlayer")).to_have_count(2)
    for width in (DESKTOP, PHONE):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(ALL_DRAWN)
        assert (width, collisions(page), page.evaluate(TOO_WIDE)) == (width, [], [])
    expect(page.locator("figure").filter(has_not=page.locator(".trace, .hm"))).to_have_count(0)

    page.set_viewport_size({"width": int(A4_ROOM), "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.wait_for_function(ALL_DRAWN)
    assert (collisions(page), page.evaluate(TOO_WIDE)) == ([], [])


@pytest.mark.parametrize("case", [cases.large, cases.cut, cases.alone, monitored, cases.ordinary])
def test_nothing_overlaps_or_is_cut_off(tab, path_of, case):
    with tab.opened(path_of(case)) as page:
        assert_fits_a_desktop_a_phone_and_paper(page)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_first_screen_has_the_headline_and_every_answer(tab, path_of, width):
    with tab.opened(path_of(cases.ordinary), width) as page:
        parts = (".headline", ".replies")
        for part in parts if width == PHONE else (*parts, ".basis", ".plot"):
            expect(page.locator(part).first).to_be_in_viewport(ratio=0.9)


def test_names_show_as_text_everywhere(tab, path_of):
    with tab.opened(path_of(awkward)) as page:
        page.wait_for_function(ALL_DRAWN)
        assert page.title() == page.inner_text("h1") == SCRIPT
        for section in ("#finding", "#findings", "#drivers", "#data"):
            assert SCRIPT in page.inner_text(section)
        names = {SCRIPT, MARKUP, "1.10", "2024", "1.10 †", "<i>%{y}$z$"}
        figures = page.locator("figure.drawn").all()
        assert len(figures) == 3
        for figure in figures:
            texts = figure.locator("text").all_text_contents()
            assert names <= {text.removeprefix("◆ ") for text in texts}
        assert f"Importance ({MARKUP})" in figures[0].locator("text").all_text_contents()

        figures[0].locator(".point").first.hover(force=True)
        expect(figures[0].locator(".hovertext")).to_contain_text(re.compile(re.escape(SCRIPT)))
        assert page.locator("img").count() == 0


def test_awkward_names_fit(tab, path_of):
    with tab.opened(path_of(awkward)) as page:
        assert_fits_a_desktop_a_phone_and_paper(page)


def test_long_names_fit_and_each_can_be_told_on_paper(tab, path_of):
    with tab.opened(path_of(long_names)) as page:
        assert_fits_a_desktop_a_phone_and_paper(page)
        assert page.inner_text("#finding figure h3") == "The input debt_to_income_ratio"
        for section in ("#inputs", "#accuracy", "#predictions"):
            expect(page.locator(f"{section} table").first).to_be_visible()
        key = page.locator("#drivers figcaption").last.inner_text()
        assert "” is Retail mortgages / West Midlands / new customers" in key
        assert "a mean of 7, from 7 to 7" in page.inner_text("#feature-story")


@pytest.mark.parametrize(
    ("case", "story"),
    [(broken_in_a_segment, "In which rows? Where area is west"), (versions, "b matters 3.0 times")],
)
def test_segments_and_versions_fit_and_lead_with_their_story(tab, path_of, case, story):
    with tab.opened(path_of(case)) as page:
        assert story in page.inner_text(".replies")
        assert_fits_a_desktop_a_phone_and_paper(page)


def test_the_demos_page_fits_and_its_first_screen_says_what_the_terminal_does(tab, tmp_path):
    printed = CliRunner().invoke(main, ["demo", "-o", str(tmp_path / "demo.html")]).stdout
    with tab.opened(tmp_path / "demo.html") as page:
        expect(page.locator(".replies")).to_be_in_viewport(ratio=0.9)
        assert page.inner_text(".headline") in printed
        replies = re.findall(r"^(?:Is|Did) .*\? .*", printed, flags=re.MULTILINE)
        assert [reply in page.inner_text(".replies") for reply in replies] == [True] * 4
        assert_fits_a_desktop_a_phone_and_paper(page)


def test_a_diagnosis_fits(tab, path_of):
    with tab.opened(path_of(explained)) as page:
        assert_fits_a_desktop_a_phone_and_paper(page)


def test_a_diagnosis_says_why_for_every_feature(tab, path_of):
    looks = {"level": "found", "negated": "found", "calm": "plain"}
    with tab.opened(path_of(explained)) as page:
        for name, look in looks.items():
            page.locator("#matches").get_by_role("link", name=name).click()
            expect(page.locator("#feature > h3")).to_have_text(name)
            expect(page.locator(f"#feature-story .event.{look}").first).to_contain_text(name)


def test_outcomes_differ_by_more_than_colour(tab, path_of):
    with tab.opened(path_of(cases.ordinary)) as page:
        first, looks = page.locator("#finding .event").first, []
        for outcome in ("found", "nothing", "untested"):
            first.evaluate(f"event => event.className = 'event {outcome}'")
            looks.append(first.evaluate(LOOK))
        borders, signs = zip(*looks, strict=True)
    assert len(borders) == len(set(borders)) == len(set(signs)) == 3


def test_an_arrow_points_from_before_to_after_in_any_script(tab, path_of):
    with tab.opened(path_of(right_to_left)) as page:
        page.locator("#matches a").first.click()
        for part in ("#finding", "#feature"):
            lefts = page.locator(f"{part} .found .about").first.evaluate(LEFTS, [NORTH, "→", SOUTH])
            assert lefts == sorted(lefts)


def notebook(figures, path):
    """Figures below each other, each in a cell of the page's width."""
    parts = [f.to_html(full_html=False, include_plotlyjs=not i) for i, f in enumerate(figures)]
    cells = "".join(f"<div>{part}</div>" for part in parts)
    path.write_text(f'<!doctype html><meta charset="utf-8">{cells}', encoding="utf-8")
    return path


def test_figures_take_the_width_that_they_are_given(tab, tmp_path):
    names = "timeline importance heatmap ranks stability changes global_importance"
    figures = [getattr(rl.plot, name)(cases.ordinary()) for name in names.split()]
    with tab.opened(notebook(figures, tmp_path / "figures.html"), PHONE) as page:
        expect(page.locator(".gtitle")).to_have_count(len(figures))
        for width in (PHONE, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            page.wait_for_function(AS_WIDE_AS_THE_PAGE)
            assert collisions(page) == []


def test_the_figures_of_an_explanation_fit_and_keep_names_as_text(tab, tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 200)) / np.arange(1, 201)
    names = [SCRIPT, MARKUP, *map(cases.long_name, range(198))]
    large = cases.explanation(values, names, base=31234.5, data=np.full(values.shape, "<b>red"))
    small = [cases.explanation([[0.0]], base=0), cases.explanation([[3e-9, -1e-12]], base=0)]
    figures = [
        draw(e, 0) for e in [large, *small] for draw in (rl.plot.waterfall, rl.plot.overview)
    ]
    with tab.opened(notebook(figures, tmp_path / "figures.html")) as page:
        expect(page.locator(".gtitle")).to_have_count(6)
        texts = page.locator("text").all_text_contents()
        assert {f"{SCRIPT} = <b>red", f"{MARKUP} = <b>red", SCRIPT} <= set(texts)
        assert collisions(page) == []
