"""Summaries of sampled values, against a model whose exact values have a closed form."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import regimelens as rl
from tests.support import assert_same, findings_of, monitor_of, read, record_of

NAMES = [*"abcdefgh"]
WEIGHTS = np.array([2, 1.5, 1, 0.7, 0.1, 0.1, 0.1, 0.3])
RNG = np.random.default_rng(0)
# The last input is ±1 in two halves that are otherwise alike.
BACKGROUND = pl.DataFrame(np.tile(RNG.normal(size=(15, 8)), (2, 1)), NAMES).with_columns(
    h=np.repeat([-1.0, 1.0], 15)
)


def model(rows):
    x = rows.to_numpy()
    return x @ WEIGHTS + 0.6 * x[:, 4] * x[:, 5] * x[:, 6]


def exact(rows):
    """In a product of three, an input joins first or last twice as often as after just one."""
    x, b = rows.select(NAMES).to_numpy()[:, None], BACKGROUND.to_numpy()[None]
    values = (x - b) * WEIGHTS
    for own, one, other in [(4, 5, 6), (5, 4, 6), (6, 4, 5)]:
        alike = x[..., one] * x[..., other] + b[..., one] * b[..., other]
        mixed = x[..., one] * b[..., other] + b[..., one] * x[..., other]
        values[..., own] += 0.6 * (x - b)[..., own] * (alike / 3 + mixed / 6)
    return pl.DataFrame(values.mean(axis=1), NAMES)


def inputs(rows, regimes="xy", seed=1):
    cells = np.random.default_rng(seed).normal(size=(rows * len(regimes), 8))
    return pl.DataFrame(cells, NAMES).with_columns(r=np.repeat([*regimes], rows))


ROWS = inputs(1500)
SAMPLED = {"model": model, "background": BACKGROUND, "method": "sampled"}


@cache
def summary():
    return rl.summarize(ROWS, regime="r", **SAMPLED)


def by_line(table):
    return table.sort("regime", "feature")


def test_estimates_lie_near_the_exact_ones_and_intervals_hold_them():
    true = by_line(rl.summarize(exact(ROWS), regime=ROWS["r"]).importance())
    found = by_line(summary().importance())
    assert (found["share"] - true["share"]).abs().max() < 0.002
    np.testing.assert_allclose(found["std"], true["std"], rtol=0.1)
    noisy = true["feature"].is_in([*"efg"])
    for name in ("importance", "share"):
        assert true[name].is_between(found[f"{name}_low"], found[f"{name}_high"]).all()
        widths = (each[f"{name}_high"] - each[f"{name}_low"] for each in (found, true))
        assert (next(widths) > 1.5 * next(widths)).filter(noisy).all()


def test_engines_agree(engine):
    rows = ROWS[::15].with_columns(w=1 + pl.int_range(200) % 3, t=pl.int_range(200), y=pl.col("a"))
    options = {"regime": "r", "weight": "w", "time": "t", "outcome": "y", **SAMPLED}
    # Spark's executors get a copy of a function only if it has no name that they could import.
    options["model"] = lambda batch: np.tanh(np.asarray(batch.to_numpy()).prod(axis=1))
    options["background"] = BACKGROUND[:5].select(NAMES[:4])
    options["features"] = NAMES[:4]
    expected = rl.summarize(rows, **options)
    frame = engine.frame(rows)
    if engine.name == "spark":
        frame = frame.coalesce(1)
    if engine.name in ("pandas", "pyarrow"):
        options["background"] = engine.frame(options["background"])
        options["model"] = lambda batch: np.tanh(np.asarray(batch).prod(axis=1))
    assert_same(rl.summarize(frame, **options).importance(), expected.importance())


def test_auto_samples_only_where_enumeration_costs_more():
    def method(columns):
        options = {"model": lambda rows: rows.sum_horizontal(), "features": NAMES[:columns]}
        return rl.summarize(ROWS[::100], regime="r", **options).about["method"]

    assert (method(5), method(6)) == ("exact", "sampled")


def test_sampled_values_take_a_sample_of_the_rows_unless_told_otherwise():
    rows = inputs(4000, "x").with_columns(pl.col("a") + 20)
    options = {"regime": "r", "model": lambda x: x.sum_horizontal(), "background": BACKGROUND}
    assert record_of(rl.summarize(rows, **options, method="sampled")).sampled
    assert not record_of(rl.summarize(rows, **options, method="sampled", sample="all")).sampled


def test_equal_rows_do_not_share_their_noise():
    rows = pl.concat([ROWS[:1]] * 1000)
    found = rl.summarize(rows, regime="r", **SAMPLED).importance().sort("feature")
    np.testing.assert_allclose(found["signed_mean"], exact(rows[:1]).row(0), atol=0.02)


def quiet(rows):
    return rows.to_numpy() @ WEIGHTS


def noisy(rows):
    """Where h is 0, this has the values of `quiet`: the product averages to 0 in any coalition."""
    return quiet(rows) + 0.5 * (rows["h"] * rows.select(NAMES[4:7]).sum_horizontal()).to_numpy()


def of_each(models, rows, regime="r"):
    """One summary, in which each part of the rows is explained by its own function."""
    parts = [
        rl.summarize(own, regime=regime, **SAMPLED | {"model": each}, about={"model": "one"})
        for each, own in zip(models, rows, strict=True)
    ]
    return parts[0].merge(*parts[1:])


def test_unequal_noise_is_no_finding_but_a_real_change_is():
    x, y = inputs(1500).with_columns(h=0.0).partition_by("r")
    both = of_each([quiet, noisy], [x, y])
    (nothing,) = findings_of(both)
    assert (nothing.kind, nothing.tested, list(nothing.blurred)) == ("none", True, ["h"])
    changes = both.changes()
    assert not changes["changed"].any()
    assert changes.filter(pl.col("feature") != "h")["ratio_low"].max() < 1
    assert not both.importance().filter(regime="y", feature="h")["reliable"].item()

    found = of_each([quiet, noisy], [x, y.with_columns(pl.col("d") * 2)]).findings()
    assert found.select("kind", "feature").rows() == [("feature", "d")]


def test_the_same_noise_taken_for_exact_would_be_a_finding():
    x, y = inputs(1500).with_columns(h=0.0).select(NAMES).iter_slices(1500)
    options = {"background": BACKGROUND, "method": "sampled"}
    values = [rl.explain(*each, **options).values for each in ((quiet, x), (noisy, y))]
    plain = rl.summarize(np.vstack(values), regime=ROWS["r"], features=NAMES, backend="polars")
    assert "h" in plain.findings()["feature"]


def test_noise_that_swamps_the_values_is_not_called_calm():
    def swamped(rows):
        return 1e-3 * quiet(rows) + (rows["h"] * rows["a"]).to_numpy()

    rows = inputs(40).with_columns(h=0.0)
    found = rl.summarize(rows, regime="r", **SAMPLED | {"model": swamped})
    assert not found.findings()["tested"].any()
    assert found.check("x").exit_code == 3


def test_a_monitor_alarms_on_a_change_and_not_on_more_noise():
    rows = inputs(300, range(40)).with_columns(h=0.0)
    rows = rows.with_columns(d=pl.col("d") * (1 + 2 * (pl.col("r") >= 38)))
    parts = rows.filter(pl.col("r") < 30), rows.filter(pl.col("r") >= 30)
    judgements = monitor_of(of_each([quiet, noisy], parts), 30).judgements[30:]
    assert [each.status for each in judgements] == ["ok"] * 8 + ["alarm"] * 2
    assert [alarm.feature for alarm in judgements[-1].alarms] == ["d"]


def test_brackets_are_stored_and_a_table_without_them_is_refused():
    table = summary().to_frame()
    assert_same(rl.Summary.from_frame(table).importance(), summary().importance())
    with pytest.raises(rl.RegimelensError, match="sum_abs_below is missing"):
        rl.Summary.from_frame(table.drop("sum_abs_below"))


def test_a_negative_size_of_a_block_is_stored_but_never_shown():
    rows = inputs(4).with_columns(h=0.0, r=pl.int_range(8))
    table = rl.summarize(rows, regime="r", **SAMPLED | {"model": noisy}).to_frame()
    assert table["sum_abs"].min() < 0
    opened = rl.Summary.from_frame(table)
    assert opened.importance()["importance"].min() >= 0
    assert opened.global_importance()["importance"].min() >= 0


def test_the_loss_is_exact_and_the_slopes_are_left_out():
    rows = ROWS[::10]
    rows = rows.with_columns(y=model(rows.select(NAMES)) + np.tile([-2.0, 2.0], 150))
    found = rl.summarize(rows, regime="r", outcome="y", **SAMPLED)
    np.testing.assert_allclose(found.performance()["mean_absolute_error"], 2)
    assert record_of(found).products is None


def test_the_classes_importances_add_up():
    rows = ROWS[::10]
    fitted = LogisticRegression().fit(rows.select(NAMES[:3]), rows["a"].round().clip(-1, 1))
    options = {"regime": "r", "model": fitted.predict_proba, "background": BACKGROUND}
    found, true = (
        by_line(rl.summarize(rows, output="sum", method=method, **options).importance())
        for method in ("sampled", "exact")
    )
    np.testing.assert_allclose(found["share"], true["share"], atol=0.005)


def test_sampled_rows_are_never_summarised_as_exact(quick_engine):
    rows = ROWS[::100]
    stored = rl.with_shap(rows, **SAMPLED, features=NAMES)
    explanation = rl.explain(model, rows.select(NAMES), background=BACKGROUND, method="sampled")
    frame = quick_engine.frame(stored)
    for call in (
        lambda: rl.summarize(frame, regime="r", about={"method": "exact"}),
        lambda: read(rl.per_regime_importance(frame, ["shap_a", "shap_e"], regime="r")),
        lambda: rl.diagnose(frame, regime="r", baseline="x"),
        lambda: rl.summarize(explanation, regime=rows["r"]),
    ):
        with pytest.raises(rl.RegimelensError, match="were sampled"):
            call()


def test_a_diagnosis_of_sampled_values_holds_the_exact_one(quick_engine):
    engine = quick_engine
    rows = inputs(500).with_columns(pl.col("a", "e") * (1 + (pl.col("r") == "y")))
    stored = rows.hstack(exact(rows).select(pl.all().name.prefix("shap_")))
    true = rl.diagnose(stored, regime="r", baseline="x").split().sort("feature")
    weights = WEIGHTS.tolist()

    def copied(batch):
        x = np.asarray(batch)
        return x @ weights + 0.6 * x[:, 4] * x[:, 5] * x[:, 6]

    background = engine.frame(BACKGROUND) if engine.name in ("pandas", "pyarrow") else BACKGROUND
    options = {"model": copied, "background": background, "method": "sampled"}
    found = rl.diagnose(engine.frame(rows), regime="r", baseline="x", **options)
    split = read(found.split()).sort("feature")
    for part in ("mix", "effect"):
        assert true[part].is_between(split[f"{part}_low"], split[f"{part}_high"]).all()
    assert split.filter(feature="a")["cause"].item() == "inputs"
    if engine.name == "polars":
        sources = found.sources().filter(feature="f").sort("contribution")
        assert sources["source"][-1] == "e"
