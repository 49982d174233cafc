"""What is said of a period, of a reference, and of a check."""

from math import nan
from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest

import regimelens as rl
import regimelens._analysis.judgements as facts
from regimelens._analysis import (
    Breakage,
    ComeAlive,
    NewlyMissing,
    OutOfRange,
    Range,
    Stuck,
    TurnedToText,
    UnseenLabels,
)
from regimelens._words import judgement_text, reference_doubts
from tests.summary.cases import one, regimes


def broken(fault):
    return Breakage("x", fault, 0.5, (1, 1))


REASONS = [
    (facts.InReference(), "Part of the reference."),
    (facts.NoRows(), "There are no rows"),
    (facts.FewRows(3, 2000), "only 3 rows, where 2,000 are usual"),
    (facts.WithinLimits(1.1, 1.5), "1.50 times in a typical feature, or 1.10 times in all"),
    (facts.LimitsTooWide(), "a change of 20 times could hide"),
    (facts.UnprovenMove("x", 3, 4), "the importance of `x` was 3.0 times what was expected"),
    (facts.Departed("x", 0.5, 1), "`x` matters 50% less than expected since May"),
    (facts.Departed("x", 0, 1), "`x` has not mattered at all since May."),
    (facts.Departed(None, 3, 3), "since May they matter 3.0 times as much as expected."),
    (facts.Departed(None, 1.2, 0.5), "shrank together: since May a typical one matters 50% less"),
    (facts.Turned("x", 0.1, -0.5), "`x` has pushed predictions lower since May"),
    (
        facts.PredictionMoved(-2, {"x": -1.5}, facts.MeanPrediction(nan, nan, "score")),
        "fell by 2.00 against the reference, most through `x`",
    ),
    (
        facts.PredictionMoved(1, {"x": 1}, facts.MeanPrediction(0.199, 0.293, "probability")),
        "Since May the average prediction rose from 19.9% to 29.3% against the reference",
    ),
    (
        facts.Worse(facts.Losses("identity", 4, 9, 5, 5, False, 0.05, 1), only_bias=False),
        "has been worse since May: its typical error (RMSE) rose from 2.00 to 3.00. A recal",
    ),
    (
        facts.UnprovenLoss(facts.Losses("logistic", 0.3, 0.9, 5, 5, False, 0, 1)),
        "Could not be tested: the log loss rose from 0.300 to 0.900",
    ),
    (facts.Weakening("x", 1, -0.9), "`x` has reversed since May"),
    (facts.SpreadMoved("x", 2, 0), "the effect of `x` no longer differs from row to row"),
    (facts.SpreadMoved(None, 1, 2), "most features differs from row to row 2.0 times as much"),
    (facts.Collapsed(3, 2000), "3 a period, where 2,000 were expected"),
    (broken(NewlyMissing(0, 0.4)), "missing in 40% of rows since May, against none in the"),
    (broken(UnseenLabels(0.01, 1)), "labels that the model does not know in all rows since May"),
    (broken(TurnedToText()), "`x` has been text since May"),
    (broken(Stuck(Range(5, 23), Range(17, 17))), "`x` has been stuck at 17 since May"),
    (broken(ComeAlive(0)), "`x` has come alive since May: in the reference it was always 0."),
    (broken(OutOfRange(Range(1, 9), Range(1, 900))), "from 1 to 900, against 1 to 9 in the"),
    (broken(TurnedToText()), "Through it, the average prediction rose by 0.500."),
    (facts.Stopped(1200), "No rows have arrived since May, against 1,200 in a typical period"),
    (facts.UnprovenInSegment(), "All rows together are within the limits."),
    (facts.AllZero(), "Every SHAP value is zero"),
    (facts.AllGone(), "whether they were renamed"),
    (facts.Lost(["x", "y"], partly=True), "`x`, `y` drove the model in the reference, and are no"),
    (facts.NewlyActive("x"), "`x` hardly mattered in the reference, and now matters."),
    (facts.Dominant(["x"], 0.9), "90% of the importance is in `x`"),
]


@pytest.mark.parametrize(("reason", "words"), REASONS)
def test_each_reason_has_its_words(reason, words):
    alarm = facts.Alarm("feature", reason, facts.Since(0, "May"))
    assert words in str(judgement_text(facts.Judgement("alarm", reason, [alarm])))


def test_no_reason_is_left_out():
    assert {type(reason) for reason, _ in REASONS} == set(get_args(facts.Reason))


def test_what_was_not_tested_what_is_new_and_a_doubt_follow_the_reason():
    news = facts.News(came=["c"], went=["d"], models=("v1", "v2"))
    judgement = facts.Judgement(
        "ok", facts.InReference(), absent=["a"], unwatched=["b"], news=news, doubted=True
    )
    assert str(judgement_text(judgement)) == (
        "Part of the reference. Not tested (absent): `a`. Not tested (too little of it in the "
        "reference): `b`. New in this period: `c`. Gone in this period: `d`. The model changed "
        "from v1 to v2. The reference is short or not steady, so this says less than it might."
    )


def test_each_doubt_names_its_periods():
    doubts = [facts.ShortReference(20), facts.StepsInReference(["May"]), facts.OddPeriods(["June"])]
    short, steps, odd = reference_doubts(SimpleNamespace(doubts=doubts))
    assert "is short, at 20 periods" in short
    assert "holds a change itself, at May" in steps
    assert "would have raised an alarm: June" in odd


def test_a_gate_never_words_as_passed_what_it_spared_or_could_not_test():
    assert repr(regimes(1).check(0)).endswith("Passed against 0.")
    spared = repr(regimes(one(0, 3)).check(0, on="size"))
    assert spared.endswith("No failure against 0. Without on=, 2 more findings would fail.")
    untested = repr(regimes(1, rows=2).check(0))
    assert untested.startswith("not tested  1")
    assert "pass" not in untested.lower()
    bounded = repr(regimes(4).check(0, max_magnitude_ratio=2))
    assert bounded.startswith("FAIL  1: ")
    assert "magnitude_ratio is 4" in bounded


def test_a_nightly_check_tells_of_older_alarms_and_of_what_the_reference_lacks(tmp_path):
    values = np.random.default_rng(0).normal(size=(70 * 200, 3))
    values[62 * 200 : 63 * 200] *= 10
    days, history = rl.summarize(values, regime=np.arange(70).repeat(200)), rl.History(tmp_path)
    history.add(days)
    assert "1 other alarm. The first:\n  62: Most features" in repr(history.check(60, added=days))
    assert "it takes 8 more periods" in repr(history.check(78))
    assert repr(history.check(60, no_rows=True)).startswith("no data\n  The input has no rows")
