"""How far the mean prediction moved, and through which features."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import regimelens as rl

ROWS = 4000
LOG_ODDS = {"base": -2, "about": {"scale": "log-odds"}}


def values(shift=0, width=1):
    both = np.random.default_rng(0).normal(size=(2, ROWS, 3)) * [0.8, 0.5, 0.3]
    both[1, :, 0] = both[1, :, 0] * width + shift
    return both


def summary(both, **options):
    return rl.summarize(
        np.concatenate(both),
        regime=pl.Series(["a", "b"]).gather(np.repeat([0, 1], ROWS)),
        **options,
    )


def steps(table):
    return {
        feature or step: change
        for step, feature, change in table["step", "feature", "change"].rows()
    }


def test_a_steps_interval_is_that_of_a_difference_of_means():
    both = values(0.5)
    line = summary(both).bridge().row(0, named=True)
    expected = stats.ttest_ind(both[1, :, 0], both[0, :, 0]).confidence_interval()
    assert line["change"] == pytest.approx(np.mean(expected))
    assert line["change_high"] - line["change_low"] == pytest.approx(np.ptp(expected), rel=0.15)


def test_in_probability_a_shift_goes_to_its_feature_and_a_widening_to_the_spread():
    first = values()[0] - values()[0].mean(axis=0)
    for second, cause in ((first + np.array([0.5, 0, 0]), "x0"), (first * [2, 1, 1], "spread")):
        found = steps(summary([first, second], **LOG_ODDS).bridge())
        truth = np.diff([special.expit(x.sum(axis=1) - 2).mean() for x in (first, second)])[0]
        assert found["total"] == pytest.approx(truth, rel=1e-10)
        assert found[cause] == pytest.approx(truth, rel=0.02)


def test_the_same_rows_twice_leave_no_doubt():
    first = values()[0]
    ids = np.tile(np.arange(ROWS), 2)
    line = (
        summary([first, first + np.array([0.01, 0, 0])], cluster=ids).bridge().row(-1, named=True)
    )
    assert (line["change_low"], line["change_high"]) == pytest.approx((0.01, 0.01), abs=1e-6)


def test_between_two_base_values_there_is_only_the_models_step():
    both = values()[[0, 0]]
    both[1, :, 0] -= 0.5
    found = summary(both, base=np.repeat([1.0, 2.5], ROWS))
    assert steps(found.bridge()) == pytest.approx({"model": 1, "total": 1})
    assert "cannot be split by feature" in found.findings()["text"][0]


def test_the_finding_names_the_step_which_gets_no_line_of_its_own():
    both = values(0.6)
    found = summary(both, **LOG_ODDS)
    table = found.findings()
    assert table["kind"][0] == "prediction"
    assert "direction" not in table["kind"]
    means = special.expit(both.sum(axis=2) - 2).mean(axis=1)
    assert table["before", "after"].row(0) == pytest.approx(tuple(means))
    assert f"from {means[0]:.1%} to {means[1]:.1%}. Largest step: `x0`" in table["text"][0]
    assert [found.check("a", on=kind).exit_code for kind in ("prediction", "direction")] == [1, 1]


@pytest.mark.parametrize(("shift", "is_found"), [(0.15, False), (0.25, True)])
def test_a_move_matters_from_a_fifth_of_the_standard_deviation(shift, is_found):
    first = values()[0]
    second = first + np.array([shift * first.sum(axis=1).std(), 0, 0])
    assert ("prediction" in summary([first, second]).findings()["kind"]) == is_found


def test_a_broken_input_tells_what_it_did_to_the_average_prediction():
    inputs = np.random.default_rng(0).normal(size=(2 * ROWS, 2))
    inputs[ROWS:, 0] = 1.5
    frame = pl.DataFrame(np.c_[inputs, inputs], ["u", "v", "shap_u", "shap_v"])
    table = rl.summarize(frame, regime=np.repeat([0, 1], ROWS), base=10).findings()
    assert table["kind"][0] == "input"
    assert "prediction" not in table["kind"]
    assert table["text"][0].endswith(f" to {10 + inputs[ROWS:].sum(axis=1).mean():.1f}.")


def test_magnitudes_summed_over_classes_have_no_bridge():
    classes = np.random.default_rng(0).normal(size=(100, 2, 3))
    with pytest.raises(rl.RegimelensError, match="do not add up to a prediction"):
        rl.summarize(
            classes, features=rl.layouts.shap(["u", "v"]), regime=[0, 1] * 50, output="sum"
        ).bridge()


def test_a_move_beyond_the_rows_own_spread_that_may_be_chance_is_not_passed():
    """The score falls steadily, so each regime holds one slow wave and little independent noise."""
    time = np.arange(2 * ROWS)
    rng = np.random.default_rng(0)
    both = rng.normal(size=(2 * ROWS, 5)) * 0.2
    both[:, 0] += np.linspace(1, -1, 2 * ROWS)
    found = summary(both.reshape(2, ROWS, 5), time=time)
    total = found.bridge().filter(step="total").row(0, named=True)
    assert total["change"] == pytest.approx(-1, abs=0.02)
    assert "prediction" not in found.findings()["kind"]
    assert found.check("a", on="prediction").exit_code == 3
    assert "Could not tell whether a large move of the predictions is chance." in repr(found)
