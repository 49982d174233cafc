"""The sentence of each kind of finding, and the printout of a summary."""

import numpy as np
import pytest

import regimelens as rl
from regimelens import _analysis as facts
from regimelens._analysis import (
    Breakage,
    BrokenInput,
    CameOrWent,
    DirectionChange,
    FeatureChange,
    Finding,
    NewlyMissing,
    NothingFound,
    Obstacle,
    PartlyPresent,
    ShareShift,
    SizeChange,
    Step,
    UncertainStep,
    Untested,
)
from regimelens._sums import Partial
from regimelens._words import describe
from tests.summary.cases import one, regimes
from tests.support import series

TRIPLED = {"before": 1, "after": 3, "change": 3, "low": 2.5, "high": 3.5, "confidence": 0.9}
HALVED = {"before": 2, "after": 1, "change": 0.5, "low": 0.4, "high": 0.6, "confidence": 0.95}
DOUBLED = facts.Losses("identity", 25, 100, 72, 60, True, 0.78, 1)
FEWER_DEFAULTS = facts.Losses("logistic", 0.3, 0.2, 0.1, 0.05, True, np.nan, 0.6)
RISKIER = facts.MeanPrediction(0.199, 0.293, "probability")
SENTENCES = [
    (
        facts.MixChange(
            before=0.25,
            after=0.4,
            level=facts.Segment((("channel", "web"),)),
            effects=[facts.DirectionChange(feature="x", before=0.1, after=0.5)],
        ),
        "The mix of segments changed: rows where channel is `web` went from 25.0% to 40.0% of all. "
        "Little changed within the segments, but over all rows: `x` moves predictions up compared "
        "with before: its mean SHAP value went +0.100 → +0.500 min.",
    ),
    (
        facts.GotWorse(losses=DOUBLED, only_bias=False),
        "The model got worse: its typical error (RMSE) rose from 5.00 to 10.0 min. It runs too "
        "high: it predicts 72.0 on average, where outcomes average 60.0 min. A recalibration would "
        "recover about 80% of the rise.",
    ),
    (
        facts.GotWorse(losses=FEWER_DEFAULTS, only_bias=True),
        "The model now runs too high: it predicts 10.0% on average, where outcomes average 5.00%. "
        "A recalibration would remove that bias. Outcomes are known for 60% of the rows.",
    ),
    (
        facts.SignalLost(feature="x", before=1.02, after=-0.001),
        "`x` has stopped working: outcomes no longer follow it (slope 1.02 → 0.00, where 1 is "
        "right).",
    ),
    (
        facts.PredictionChange(
            change=0.094, mean=RISKIER, steps={"x": 0.06}, spread=0.03, by_feature=True
        ),
        "The average prediction rose from 19.9% to 29.3%. Largest steps: `x` +6.0 points, the "
        "spread of the scores +3.0 points.",
    ),
    (
        facts.PredictionChange(
            change=-2,
            mean=facts.MeanPrediction(np.nan, np.nan, "score"),
            steps={"x": -2},
            spread=0,
            by_feature=True,
        ),
        "Through these features, the average prediction fell by 2.00 min. Largest step: `x` -2.00.",
    ),
    (
        facts.HarderCases(losses=FEWER_DEFAULTS._replace(after=0.4)),
        "The cases were harder: the log loss rose from 0.300 to 0.400, mostly as the model itself "
        "expected of them.",
    ),
    (
        facts.LossFell(losses=FEWER_DEFAULTS),
        "The model did better: its log loss fell from 0.300 to 0.200.",
    ),
    (
        facts.LossHeld(losses=DOUBLED._replace(after=26), high=1.2),
        "No loss of accuracy was found: the typical error (RMSE) went from 5.00 to 5.10 min. A "
        "rise of more than 10% is ruled out.",
    ),
    (
        facts.UncertainLoss(losses=DOUBLED._replace(is_biased=False)),
        "The model did worse: its typical error (RMSE) rose from 5.00 to 10.0 min. But the errors "
        "vary too much within the regimes to tell that from chance.",
    ),
    (
        facts.OutcomesPending(arrived=(1, 0.4)),
        "Accuracy could not be compared: outcomes have arrived for 40% of the rows, against 100% "
        "before. Late ones may differ from early ones.",
    ),
    (
        facts.TooFewOutcomes(),
        "Accuracy could not be compared: the outcomes hold too little independent information.",
    ),
    (
        BrokenInput(
            feature="x", breakage=Breakage("x", NewlyMissing(0, 0.3), 0, (1, 2)), covers=set()
        ),
        "`x` is now missing in 30% of rows, against none before. "
        "Its importance went from 1.00 to 2.00 min.",
    ),
    (
        SizeChange(**TRIPLED, factor=3, uneven=True),
        "Most features grew together. In all they matter 3.0 times as much (90% interval 2.5 to "
        "3.5): total importance 1.00 → 3.00 min. It moved within one of the two regimes: the "
        "change is clear, but its size is not.",
    ),
    (
        SizeChange(before=0, after=2, factor=np.nan, uneven=False),
        "Every SHAP value was zero, and now they are not: total importance 0 → 2.00 min.",
    ),
    (
        FeatureChange(feature="x", **HALVED, factor=2, uneven=False, turn=(1, -1)),
        "`x` matters 50% less (95% interval 40% to 60%), against 2.0 times as much for most "
        "features: importance 2.00 → 1.00 min. It now pushes predictions down on average, not up: "
        "its mean SHAP value went +1.00 → -1.00 min.",
    ),
    (
        DirectionChange(feature="x", before=-0.01, after=2),
        "`x` moves predictions up compared with before: its mean SHAP value went -0.0100 → +2.00 "
        "min.",
    ),
    (
        ShareShift(change=0.1, low=0.0499, high=0.1501, confidence=0.95, steps=[Step("x", 1, 2)]),
        "10.0% of the importance moved between features (95% interval 4.9% to 15.1%). The largest "
        "steps, though not each is certain: `x` 1.00 → 2.00 min.",
    ),
    (
        CameOrWent(feature="x", after=2, moved=2),
        "`x` is new, with importance 2.00 min: earlier rows lack it.",
    ),
    (
        CameOrWent(feature="x", before=2, moved=2),
        "`x` is gone, from importance 2.00 min: later rows lack it.",
    ),
    (
        PartlyPresent(feature="x", parts={"Q2": Partial(2, 18, (90, 91))}, others={"Q1": np.nan}),
        "`x` is in 90 of 91 periods of Q2 (importance 9.00 in those), so it is left out and the "
        "shares are of the other features. It is absent from Q1.",
    ),
    (
        NothingFound(hidden=1.5, hidden_in_all=1.3),
        "Nothing found. To be noticed, a typical feature would have had to change 1.50 times, or "
        "all of them together 1.30 times.",
    ),
    (
        Untested(obstacle=Obstacle.TOO_FEW_ROWS),
        "Could not be tested: a regime has fewer than three independent rows, times or clusters.",
    ),
    (
        UncertainStep(step=Step("x", 1, 5)),
        "Could not be tested: `x` went 1.00 → 5.00 min, but it varies too much within the regimes "
        "to tell that from chance.",
    ),
    (
        facts.ToldElsewhere(
            changes=[SizeChange(factor=2, uneven=False, since=facts.Since(3, "May", "July", False))]
        ),
        "They differ by what has lasted: all features since May.",
    ),
    (
        facts.UncertainSize(before=1, after=3),
        "Could not be tested: total importance went 1.00 → 3.00 min, but other periods vary too "
        "much to call that unusual.",
    ),
    (
        facts.UncertainMove(
            mean=facts.MeanPrediction(1, 3, "score"), change=2, between_periods=True
        ),
        "Could not be tested: the average prediction rose from 1.00 to 3.00 min, but other periods "
        "vary too much to call that unusual.",
    ),
]


@pytest.mark.parametrize(("finding", "text"), SENTENCES)
def test_a_finding_has_its_sentence_which_names_its_features(finding, text):
    sentence = describe(finding, "min")
    assert str(sentence) == text
    assert sentence.features == finding.features


def test_no_kind_of_finding_and_no_obstacle_lacks_a_sentence():
    kinds = {*Finding.__subclasses__(), *facts.OnAccuracy.__subclasses__()} - {facts.OnAccuracy}
    assert {type(finding) for finding, _ in SENTENCES} == kinds
    assert len({str(describe(Untested(obstacle=each))) for each in Obstacle}) == len(Obstacle)


@pytest.mark.parametrize(
    ("summary", "words"),
    [
        (regimes(1), "No change of note: a typical feature changing 1.27 times would have shown."),
        (
            regimes(0.1, mean=0),
            "Is it driven differently? Yes.\n  0 → 1: Most features shrank together",
        ),
        (regimes(0), "Every SHAP value is zero"),
        (regimes(one(7, 0)), "`x7` no longer matters at all"),
        (regimes(1, rows=2), "Could not tell whether anything changed."),
        (regimes(1), "Rows are taken as independent"),
        (regimes(1, time=np.arange(4000), cluster=np.arange(4000) % 99), "or of one cluster"),
        (rl.summarize(series(), regime="r"), "Rows close in time (t) may depend"),
    ],
)
def test_the_printout_gives_the_answer_and_the_assumption(summary, words):
    assert words in repr(summary)


def test_the_printout_says_what_was_dropped_and_which_models_were_mixed():
    values = np.random.default_rng(0).normal(size=(100, 2))
    first = rl.summarize(values, regime=[1] * 100, about={"model": "v1"})
    with pytest.warns(rl.RegimelensWarning):
        second = rl.summarize(
            values, regime=[2] * 98 + [None] * 2, about={"model": "v2"}, missing="drop"
        )
    assert "different models: 'v1', 'v2'.\nDropped 2 rows." in repr(first.merge(second))
