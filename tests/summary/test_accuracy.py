"""Whether the model got worse and which feature stopped working: between regimes, and by night."""

import numpy as np
import polars as pl
import pytest
from scipy import special

import regimelens as rl

WEIGHTS = np.array([1, 0.8, 0.6, 0.4])
NAMES = [f"shap_x{j}" for j in range(4)]


def scored(label, rows=4000, *, effect=1, offset=0, noise=1, shift=0, width=1, binary=False):
    """A linear model on correlated inputs. All changes but `offset` and `noise` are those of x1."""
    rng = np.random.default_rng(label)
    inputs = (rng.normal(size=(rows, 4)) + rng.normal(size=(rows, 1))) / np.sqrt(2)
    inputs[:, 1] = inputs[:, 1] * width + shift
    score = inputs * WEIGHTS @ [1, effect, 1, 1] - 2 + offset
    y = rng.random(rows) < special.expit(score) if binary else score + noise * rng.normal(size=rows)
    return pl.DataFrame(inputs * WEIGHTS, NAMES).with_columns(r=label, y=y)


def summary(*frames):
    scale = "log-odds" if frames[0]["y"].dtype == pl.Boolean else "minutes"
    return rl.summarize(pl.concat(frames), regime="r", outcome="y", base=-2, about={"scale": scale})


def changed(binary=False, **change):
    return summary(scored(0, binary=binary), scored(1, binary=binary, **change))


def pending(frame, keep):
    return frame.with_columns(y=pl.when(keep).then("y"))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("effect", "words"), [(0, "stopped working"), (-1, "reversed")])
def test_the_feature_is_named_and_not_those_that_correlate_with_it(binary, effect, words):
    found = changed(binary, effect=effect)
    (line,) = found.findings().filter(kind="signal").to_dicts()
    assert line["feature"] == "shap_x1"
    assert words in line["text"]
    assert line["after"] == pytest.approx(effect, abs=0.25 if binary else 0.1)
    assert found.check(0, on="signal").exit_code == 1


@pytest.mark.parametrize("change", [{}, {"shift": 1}, {"width": 0.1}])
@pytest.mark.parametrize("binary", [False, True])
def test_other_inputs_do_not_make_a_sound_model_worse(binary, change):
    assert {"loss", "signal"}.isdisjoint(changed(binary, **change).findings()["kind"])


def test_a_bias_can_be_recalibrated_away_and_noise_cannot():
    biased, noisy = (
        changed(**x).findings().row(0, named=True) for x in ({"offset": -1}, {"noise": 2})
    )
    assert (biased["kind"], noisy["kind"]) == ("loss", "loss")
    assert biased["change_low"] < 2 < biased["change_high"]
    assert noisy["change_low"] < 4 < noisy["change_high"]
    assert "too high" in biased["text"]
    assert "recover nearly all" in biased["text"]
    assert "recover little" in noisy["text"]


def test_the_part_to_recover_is_what_a_refitted_line_saves():
    first, second = scored(0), scored(1, offset=0.7, noise=1.3)
    losses = [((x["y"] + 2 - x[NAMES].sum_horizontal()) ** 2).mean() for x in (first, second)]
    (left,) = np.polyfit(second[NAMES].sum_horizontal(), second["y"], 1, full=True)[1] / len(second)
    part = (losses[1] - left) / (losses[1] - losses[0])
    assert f"about {round(part, 1):.0%}" in summary(first, second).findings()["text"][0]


def test_fewer_events_lower_the_loss_of_a_model_that_now_runs_too_high():
    line = changed(True, offset=-1).findings().row(0, named=True)
    assert (line["kind"], line["after"] < line["before"]) == ("loss", True)
    assert "now runs too high" in line["text"]


def test_harder_cases_are_told_as_such():
    found = changed(True, shift=2)
    assert "The cases were harder" in found.findings()["text"][-1]
    assert found.check(0, on="loss,signal").passed


def test_a_feature_that_is_zeroed_has_stopped_working():
    table = summary(scored(0), scored(1).with_columns(shap_x1=0.0)).findings()
    assert table["kind", "feature"].rows()[:2] == [("loss", None), ("signal", "shap_x1")]


def test_outcomes_that_arrive_selectively_are_no_finding_and_no_pass():
    first, second = scored(0, binary=True), scored(1, binary=True)
    found = summary(first, pending(second, pl.col("y") | (pl.col("shap_x0") > 0)))
    assert found.findings()["kind", "tested"].rows() == [("none", True), ("none", False)]
    assert "Accuracy could not be compared" in repr(found)
    assert [found.check(0, on=on).exit_code for on in ("any", "feature")] == [3, 0]


def test_a_large_rise_that_may_be_chance_is_not_passed_over():
    rows = pl.concat([scored(0), scored(1)]).with_row_index("t")
    drifting = (pl.col("t") - 4000.0).clip(0) ** 2 / 4000**2 * 6
    rows = rows.with_columns(pl.col("y") + drifting)
    found = rl.summarize(rows, regime="r", time="t", outcome="y", base=-2)
    assert "The model's error rose" in repr(found)
    assert found.check(0).exit_code == 3


def test_a_calm_result_says_whether_accuracy_was_examined():
    without = rl.summarize(pl.concat([scored(0), scored(1)]), regime="r")
    assert "Accuracy was not examined" in repr(without)
    assert "Accuracy was not examined" in repr(without.check(0))
    assert "No loss of accuracy was found" in repr(changed())
    with pytest.raises(rl.RegimelensError, match="no outcomes"):
        without.performance()


def test_pairing_sees_a_small_rise_between_two_models_on_the_same_rows():
    first = scored(0, 1000).with_row_index("id")
    noise = np.random.default_rng(1).normal(size=1000)
    both = pl.concat([first, first.with_columns(pl.col("shap_x3") + 0.4 * noise, r=1)])
    paired = rl.summarize(both, regime="r", cluster="id", outcome="y", base=-2).findings()
    errors = (both["y"] + 2 - both[NAMES].sum_horizontal()).to_numpy().reshape(2, -1) ** 2
    logs = np.diff(errors / errors.mean(axis=1, keepdims=True), axis=0)
    assert paired["kind"][0] == "loss"
    reach = np.log(paired["change_high"][0] / paired["change"][0])
    assert reach == pytest.approx(1.96 * logs.std() / np.sqrt(1000), rel=0.2)


def days(count, start=99, **change):
    return [scored(day, 300, **(change if day >= start else {})) for day in range(count)]


def test_the_monitor_names_the_loss_and_the_feature():
    alarms = summary(*days(75, 65, effect=-1)).alarms(60)
    assert alarms["kind", "feature", "since"].rows() == [
        ("loss", None, 65),
        ("signal", "shap_x1", 65),
    ]
    # The residual gains twice the feature's values, whose variance is 0.64.
    assert alarms["ratio"][0] == pytest.approx(1 + 4 * 0.64, rel=0.1)


@pytest.mark.parametrize("change", [{}, {"noise": 0.5}])
def test_a_model_that_is_no_worse_raises_no_alarm(change):
    assert summary(*days(80, 65, **change)).alarms(60).is_empty()


def test_a_period_that_awaits_its_outcomes_keeps_the_alarm():
    rows = pl.concat(days(75, 65, noise=2))
    assert summary(pending(rows, pl.col("r") < 65)).monitor(60)["status"][-1] == "ok"
    assert summary(pending(rows, pl.col("r") < 66)).monitor(60)["status"][-1] == "untested"
    last = summary(pending(rows, pl.col("r") < 70)).monitor(60).row(-1, named=True)
    assert (last["status"], last["kind"], last["since"]) == ("alarm", "loss", 65)
    assert "last judged in 69" in last["text"]


def test_a_history_judges_a_period_again_as_its_outcomes_arrive(tmp_path):
    history, rows = rl.History(tmp_path), pl.concat([*days(65), scored(65, 300, noise=3)])
    rows = pl.concat([rows, *days(69)[66:]])
    early, late = summary(pending(rows, pl.col("r") < 64)), summary(rows.filter(pl.col("r") >= 62))
    history.add(early)
    assert history.check(60, added=early).passed
    for _ in range(2):
        history.add(late)
        outcome = history.check(60, added=late).to_dict()
        assert (outcome["exit_code"], outcome["kind"], outcome["regime"]) == (1, "loss", "65")
    history.add(early)
    found, expected = history.summary(), summary(rows)
    np.testing.assert_allclose(found.performance()["loss"], expected.performance()["loss"])
    np.testing.assert_allclose(found.slopes()["slope"], expected.slopes()["slope"])
    assert found.sample_sizes()["n_observations"].sum() == len(rows)


def test_stored_outcomes_are_corrected_only_on_request(tmp_path):
    history, rows = rl.History(tmp_path), scored(0, 300)
    history.add(summary(rows))
    corrected = summary(rows.with_columns(pl.col("y") + 5))
    with pytest.raises(rl.RegimelensError, match="late=False"):
        history.add(corrected)
    history.add(corrected, late=False)
    assert history.summary().performance()["bias"][0] == pytest.approx(-5, abs=0.2)


def test_outcomes_for_a_part_of_a_period_are_refused(tmp_path):
    history, rows = rl.History(tmp_path), scored(0, 300)
    for part in (rows[:100], rows[100:]):
        history.add(summary(pending(part, pl.lit(False))), late=True)
    with pytest.raises(rl.RegimelensError, match="all the period's rows"):
        history.add(summary(rows[:100]), late=True)
    history.add(summary(rows))
    assert history.summary().performance()["n_outcomes"][0] == 300


def test_the_advice_on_a_scale_can_be_typed_as_it_stands():
    with pytest.raises(rl.RegimelensError, match=r"Pass about=\{'scale': 'log-odds'\} or"):
        rl.summarize([[1.0], [-1.0]], regime=["a", "a"], outcome=[1, 0], base=0)
