import re

import polars as pl
import pytest

import regimelens as rl
from tests.diagnosis.cases import diagnosed, mixed
from tests.report.pages import html_of, looked_up, words
from tests.support import assert_same

FRAME = mixed(900)


def page(frame, folder, diagnosis=None, **options):
    summary = rl.summarize(frame, regime="r", features=rl.layouts.columns(prefix="shap_"))
    why = diagnosis or diagnosed(frame)
    return words(html_of(rl.report(summary, folder / "r.html", diagnosis=why, **options)))


def test_the_why_stands_beside_its_finding_whatever_the_baseline(tmp_path):
    text = page(FRAME, tmp_path, baseline="b", tables=tmp_path)
    assert re.search(r"level matters \d+% less ((?!Changed).)* its own values moved", text)
    assert "grown matters less: 1.62 → 0.810. That is because the same values" in text
    assert_same(pl.read_csv(tmp_path / "split.csv"), diagnosed(FRAME, baseline="b").split())


def test_a_reversal_is_not_hidden_by_a_calm_headline(tmp_path):
    text = page(FRAME.select("r", "negated", "shap_negated"), tmp_path)
    assert "No change of note" not in text
    assert re.search(
        r"An effect reversed, or an input looks broken. Compared.* Its effect rev", text
    )


@pytest.mark.parametrize("early", ["z", "2019"])
def test_a_pooled_baseline_and_markup_in_a_level(tmp_path, early):
    """As years, the pooled regimes are in another order on the page than in the diagnosis."""
    labels = {"a": "a", "b": "b"} if early == "z" else {"a": "2018", "b": "2020"}
    frame = FRAME.select(
        pl.when(pl.col("t") < 300)
        .then(pl.lit(early))
        .otherwise(pl.col("r").replace(labels))
        .alias("r"),
        pl.col("level").replace("it's", "<img src=x>"),
        "shap_level",
    )
    why = diagnosed(frame, baseline=early)
    assert "<img src=x> went from 5% to 40%" in page(
        frame, tmp_path, why, baseline=[early, labels["a"]]
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (FRAME.head(1500), "differ on the importances in 'b'"),
        (FRAME.with_columns(pl.col("r").replace("b", "c")), "has 'b'"),
    ],
)
def test_a_diagnosis_of_other_rows_is_refused(tmp_path, other, message):
    with pytest.raises(rl.RegimelensError, match=message):
        page(FRAME, tmp_path, diagnosed(other))


def test_a_reversal_and_a_broken_input_are_told_on_the_first_screen_beside_findings(tmp_path):
    opening = page(FRAME, tmp_path).partition("Any part of its name")[0]
    assert re.search(
        r"driven differently\? Yes\..* a → b negated: [^:]* Its effect reversed", opening
    )
    assert re.search(r"broken\? It looks so\. a → b lost is now missing in 30% of rows", opening)


def test_the_look_up_does_not_pass_a_reversed_feature_off_as_quiet(tmp_path):
    page(FRAME, tmp_path)
    negated = looked_up(html_of(tmp_path / "r.html"))["negated"]
    assert negated["gist"].endswith("to check")
    assert (negated["remark"], negated["events"][0]["label"]) == ("", "To check")
