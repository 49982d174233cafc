import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import regimelens as rl
from regimelens._report.tables import TABLE_NAMES
from tests.plot.cases import alone, awkward, noise, ordinary, zeros
from tests.report.pages import figure_titles, table, words


def numbers(cell):
    return [float(part.rstrip("%")) for part in cell.replace("−", "-").split() if part != "to"]


@pytest.mark.parametrize(
    ("summary", "titles"),
    [
        (alone, ["Importance in each regime"]),
        (zeros, []),
        (
            lambda: noise(300, 3),
            ["Importance in each regime", "Share of importance in each regime"],
        ),
    ],
)
def test_a_figure_that_would_say_nothing_is_left_out(write_page, summary, titles):
    assert figure_titles(write_page(summary())) == titles


def test_the_agreement_is_drawn_if_it_differs_and_never_called_stable(write_page):
    page = write_page(ordinary())
    assert figure_titles(page)[-2:] == ["Ranks from regime to regime", "Agreement between rankings"]
    assert "stable" not in page.partition("Agreement between rankings")[2].partition("</figure>")[0]


def test_the_printed_tables_are_the_summarys_rounded(write_page):
    page = write_page(ordinary(), baseline="crisis", tolerance=0.2, confidence=0.8)
    pairs = ordinary().stability("crisis", tolerance=0.2, confidence=0.8)
    tables = table(page, "Comparisons"), table(page, "Agreement in the order of features")
    for cells, ranks, line in zip(*tables, pairs.reverse().to_dicts(), strict=True):
        assert cells[:2] == ranks[:2] == [line["regime_a"], line["regime_b"]]
        shift = [100 * line[f"share_shift{end}"] for end in ("", "_low", "_high")]
        size = [100 * line[f"magnitude_{end}"] - 100 for end in ("ratio", "low", "high")]
        rho = [line[c] for c in ("spearman_rho", "rho_low", "rho_high", "rho_noise", "ndcg")]
        shift[1:] = np.floor(10 * shift[1]) / 10, np.ceil(10 * shift[2]) / 10
        assert numbers(" ".join(cells[3:5])) == pytest.approx(size + shift, abs=0.05)
        assert (cells[5], line["verdict"]) == ("yes", "changed")
        assert numbers(" ".join(ranks[2:5])) == pytest.approx(rho, abs=0.005)

    moved = ordinary().changes("crisis", confidence=0.8).filter("changed").to_dicts()
    moved.sort(key=lambda line: -abs(line["share_change"]))
    assert {("calm", "c"), ("boom", "c")} <= {(line["regime_b"], line["feature"]) for line in moved}
    for cells, line in zip(table(page, "Features whose share changed"), moved, strict=True):
        assert cells[1:3] == [line["regime_b"], line["feature"]]
        shares = [
            100 * line[f"share_{c}"] for c in ("a", "b", "change", "change_low", "change_high")
        ]
        assert numbers(" ".join(cells[3:6])) == pytest.approx(shares, abs=0.05)

    lines = {(row[0], row[1]): row[2:-2] for row in ordinary().importance(0.8).rows()}
    for regime, feature, *cells, _ in table(page, "Importance"):
        wanted = np.multiply(lines.pop((regime, feature)), [1] * 3 + [100] * 3 + [1] * 5)
        assert numbers(" ".join(cells)) == pytest.approx(wanted, rel=0.012)
    assert not lines
    assert [cells[1] for cells in table(page, "Regimes")] == ["900", "600", "300"]
    assert "80% confidence" in page
    assert "95%" not in words(page)


def test_what_is_not_known_is_not_printed_as_zero(write_page):
    page = write_page(awkward())
    assert table(page, "Comparisons")[2][2:] == ["Changed", "n/a", "n/a", "not tested"]
    single = [cells[2] for cells in table(page, "Importance") if cells[0].startswith("=1+1")]
    assert len(single) == 4
    assert all(cell.endswith("no interval") for cell in single)


def test_the_page_holds_aggregates_only_and_repeats_exactly(write_page):
    small, big = write_page(noise(200, 2)), write_page(noise(50_000, 2))
    assert len(big) < 1.05 * len(small)
    assert small == write_page(noise(200, 2))


def test_csv_files_are_the_summarys_tables_in_full(write_page, tmp_path):
    summary, folder = ordinary(), tmp_path / "new" / "tables"
    write_page(summary, tables=folder, consecutive=True, tolerance=0.5, confidence=0.9)
    wanted = {
        "findings": summary.findings(tolerance=0.5, confidence=0.9)[[0, 2, 1]],
        "importance": summary.importance(0.9),
        "global_importance": summary.global_importance(),
        "sample_sizes": summary.sample_sizes(),
        "stability": summary.stability(consecutive=True, tolerance=0.5, confidence=0.9),
        "stability_matrix": summary.stability_matrix(),
        "changes": summary.changes(consecutive=True, confidence=0.9),
        "rows_needed": summary.rows_needed(confidence=0.9),
        "bridge": summary.bridge(consecutive=True, confidence=0.9),
    }
    assert {file.stem for file in folder.iterdir()} == set(wanted) == {*TABLE_NAMES, "bridge"}
    for name, frame in wanted.items():
        assert_frame_equal(pl.read_csv(folder / f"{name}.csv"), frame, check_exact=True)


def test_labels_in_csv_are_not_formulas_and_do_not_clash_with_headers(write_page, tmp_path):
    values = np.random.default_rng(0).normal(size=(40, 2))
    write_page(rl.summarize(values, regime=["=1+1", "regime"] * 20), tables=tmp_path)
    square = pl.read_csv(tmp_path / "stability_matrix.csv")
    assert square.columns == ["regime_", "'=1+1", "regime"]
    assert pl.read_csv(tmp_path / "importance.csv")["regime"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "storm"}, "no regime 'storm'"),
        ({"baseline": "calm", "consecutive": True}, "not both"),
        ({"tolerance": 5}, "tolerance must be"),
        ({"tables": True}, "must be a path"),
        ({"unit": 5}, "unit must be text"),
        ({"monitor": {"horizon": 5}}, "monitor is a reference"),
        ({"details": "notes"}, "must map"),
        ({"tables": "report.html"}, "Cannot make the folder"),
        ({"tables": "."}, "changes.csv.*not a regular file"),
    ],
)
def test_a_failure_leaves_the_old_report_and_no_litter(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "changes.csv").mkdir()
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(rl.RegimelensError, match=message):
        rl.report(ordinary(), "report.html", **options)
    assert (tmp_path / "report.html").read_text() == "old"
    assert {file.name for file in tmp_path.iterdir()} == {"changes.csv", "report.html"}


def test_too_many_regimes_for_the_matrix_still_give_the_other_tables(write_page, tmp_path):
    with pytest.warns(rl.RegimelensWarning, match="stability_matrix.csv is not written"):
        write_page(noise(2, 448), tables=tmp_path)
    assert {file.stem for file in tmp_path.glob("*.csv")} == {*TABLE_NAMES, "bridge"} - {
        "stability_matrix"
    }


def test_a_table_of_steps_says_that_it_lacks_the_first_against_the_last(write_page):
    note = "The first regime against the last is only in the table of findings."
    assert note in write_page(noise(30, 6))
    assert note not in write_page(noise(30, 6), baseline=0)


def test_comparisons_that_were_not_tested_do_not_flood_the_findings(write_page):
    labels = np.repeat([f"branch {number}" for number in range(30)], 2)
    few_rows = rl.summarize(np.random.default_rng(0).normal(size=(60, 3)), regime=labels)
    assert "Showing 6 of 30 lines: those not tested first." in write_page(
        few_rows, consecutive=True
    )


def test_the_steps_of_the_largest_move_stay_together(write_page):
    values = np.random.default_rng(0).normal(size=(900, 2)) + np.repeat([0, 1, 1.5], 300)[:, None]
    page = write_page(rl.summarize(values, regime=np.repeat(["a", "b", "c"], 300)))
    pairs = [line[0] + line[1] for line in table(page, "Steps of the prediction")]
    assert pairs == ["ac"] * 3 + ["ab"] * 3 + ["bc"] * 3


def test_every_column_of_shap_values_has_the_unit(write_page):
    text = words(write_page(alone(), unit="MW"))
    assert "Average push (MW) Spread (MW)" in text
