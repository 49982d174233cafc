import doctest

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.diagnosis.cases import diagnosed, mixed, one_input

BEFORE, OTHER = np.random.default_rng(0).normal(size=(2, 3000))


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("grown", "The same values now count for more"),
        ("negated", "Its effect reversed"),
        ("lost", "`lost` is now missing in 30% of rows, against none before."),
        ("level", "the level `it's` went from 5% to 40% of rows"),
    ],
)
def test_each_cause_has_its_words(feature, words):
    assert words.lower() in repr(diagnosed(mixed(), features=[feature])).lower()


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (np.arange(3000) % 5, np.arange(3000) % 5 + 1, "The median went from 2 to 3."),
        (
            50 + 9 * BEFORE,
            5000 + 900 * OTHER,
            "about 100 times what they were, as if in other units",
        ),
        (50 + 9 * BEFORE, 0.5 + 0.09 * OTHER, "about 1/99 of"),
        (15 + 8 * BEFORE, 59 + 14.4 * OTHER, "degrees Fahrenheit for Celsius"),
        (50 + 9 * BEFORE, 1.61 * (50 + 9 * OTHER), "about 1.6 times what they were"),
        (37 + 9 * BEFORE, 61 + 12 * OTHER, "The median went from 3"),
        (BEFORE, 3 * OTHER, "The middle 80% of its values went from -1."),
    ],
)
def test_it_says_how_a_number_moved(before, after, words):
    text = repr(diagnosed(one_input(before, after, lambda x: x)))
    assert words in text
    assert ("other units" in text) == ("median" not in words and "middle" not in words)


def test_a_broken_input_is_told_although_importance_stays():
    frame = one_input(BEFORE, np.where(OTHER > 0.5, np.nan, OTHER), np.ones_like)
    assert "now missing in 3" in repr(diagnosed(frame))


def test_an_input_that_is_stuck_is_told():
    assert "`x` is now stuck at -1." in repr(
        diagnosed(one_input(BEFORE, OTHER * 0 - 1, np.ones_like))
    )


def test_no_change_is_not_worded_as_certain():
    text = repr(diagnosed(one_input(BEFORE, OTHER, lambda x: x)))
    assert "No change stands out from chance, which does not show that there is none" in text


def test_too_few_rows_could_not_be_tested():
    why = diagnosed(one_input(np.zeros(2), np.zeros(2), lambda x: x + 1, lambda x: x + 9))
    assert "Could not be tested" in repr(why)
    assert "`x` 1.00 → 9.00" in repr(why)
    assert why.split().select("mix_low", "cause").row(0) == (None, "unclear")


def test_regimes_beyond_the_room_are_still_named():
    step = pl.row_index() % 7
    frame = pl.DataFrame({"x": np.r_[BEFORE, OTHER]}).with_columns(
        r=step, shap_x=pl.col("x") * (1 + step)
    )
    assert "And 2 more regimes, with changes that stand out in 2, 1." in repr(
        diagnosed(frame, baseline=0)
    )


def test_names_cannot_steer_a_terminal_or_a_notebook():
    why = diagnosed(mixed(200).with_columns(pl.col("r").replace("b", "\x1b[2J<b>")))
    assert "\\x1b[2J<b>" in repr(why)
    assert "<b>" not in why._repr_html_()


def test_the_examples_of_the_class_run():
    """pytest passes over them, since the class gives the package as its module."""
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(rl.Diagnosis, module=False):
        runner.run(example)
    assert (runner.failures, runner.tries) == (0, 20)


HALVES = np.repeat(["a", "b"], 3000)
LATER, COIN = HALVES == "b", np.r_[BEFORE, OTHER] > 0


def of_columns(x, values):
    rows = pl.DataFrame({"r": HALVES, "x": x, "shap_x": values})
    return rl.diagnose(rows, regime="r", baseline="a")


@pytest.mark.parametrize("dtype", [bool, float])
def test_a_flag_that_got_stuck_is_named_although_its_importance_is_the_same(dtype):
    flag = COIN & ~LATER
    assert "stuck at 0" in " ".join(repr(of_columns(flag.astype(dtype), flag - 0.5)).split())


def test_a_slight_wiggle_that_turned_is_no_reversal():
    values = np.where(LATER, 3 - 0.02 * COIN, 1 + 0.02 * COIN)
    assert of_columns(COIN, values).split()["cause"].item() == "effect"


@pytest.mark.parametrize("x", [np.ones(6000), COIN * 1.0])
def test_a_negated_level_is_a_reversal(x):
    assert (
        of_columns(x, (1 + 0.02 * x) * np.where(LATER, -1, 1)).split()["cause"].item() == "reversed"
    )


def test_rare_levels_that_are_all_new_are_no_effect():
    levels = np.arange(6000) % 600 + 600 * LATER
    with pytest.warns(rl.RegimelensWarning, match="not identified"):
        line = of_columns(levels.astype(str), 1.0 + LATER).split().row(0, named=True)
    assert (line["effect"], line["mix"], line["cause"]) == (0, 1, "unclear")


def test_a_change_in_rows_too_rare_for_the_pairs_has_no_source_of_zero():
    def sources(row):
        rows = pl.DataFrame(
            {"r": HALVES, "x": (np.arange(6000) == row) * 1.0, "z": np.r_[BEFORE, OTHER]}
        )
        options = {"model": lambda x: 900 * x["x"] + x["z"], "background": rows[:1, 1:]}
        found = rl.diagnose(rows, regime="r", baseline="a", **options).sources()
        return found.filter(feature="x", source="x")["contribution"].item()

    found = [sources(row) for row in range(3000, 3004)]
    assert None in found
    assert all(each is None or each == pytest.approx(0.3) for each in found)


def test_rows_with_values_that_one_regime_lacks_are_told_of():
    """Half of the rows go from 1 to 5."""
    x = np.where(LATER & (np.arange(6000) % 2 == 0), 5.0, 1.0)
    text = " ".join(repr(of_columns(x + np.arange(6000) % 3 / 100, x)).split())
    assert "Up to 50% of a regime's rows have values that the other lacks" in text


def test_a_cause_is_not_given_as_the_reason_for_a_change_that_may_be_chance():
    """A flag goes from 20% to 40% of rows and counts a quarter less: 0.175 - 0.075 = 0.1."""
    flag = np.arange(6000) % 5 < 1 + LATER
    erratic = 150 * (np.arange(6000) % 500 == 0)
    text = " ".join(repr(of_columns(flag, np.where(LATER, erratic, 1.0 * flag))).split())
    assert "which may be chance. But its own values moved." in text
