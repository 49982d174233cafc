import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.diagnosis.cases import diagnosed, lines, mixed
from tests.support import assert_same, causes, read

ZERO = pl.DataFrame({"p": [0.0], "q": [0.0]})


def product(rows):
    numbers = np.asarray(rows)
    return numbers[:, 0] * numbers[:, 1]


def shifted(names, rows=800):
    """Positive inputs, of which only the last moves."""
    values = np.random.default_rng(0).uniform(1, 2, size=(2 * rows, len(names)))
    values[rows:, -1] += 0.5
    return pl.DataFrame(values, schema=list(names)).with_columns(r=np.repeat(["a", "b"], rows))


def test_an_interaction_gives_the_change_to_the_input_that_moved(quick_engine):
    frame, zero = quick_engine.frame(shifted("pq")), quick_engine.frame(ZERO)
    why = diagnosed(frame, model=product, background=zero)
    sources, split = lines(read(why.sources()).filter(feature="p"), "source"), lines(why.split())
    # Each SHAP value is pq/2, so q's step of 0.5 adds 1.5 · 0.5 / 2.
    assert sources["q"]["contribution_low"] < 0.375 < sources["q"]["contribution_high"] < 0.45
    assert abs(sources["p"]["contribution"]) < 0.375 / 5
    assert sum(x["contribution"] for x in sources.values()) == pytest.approx(split["p"]["change"])
    assert split["p"]["cause"] == "effect"
    assert [name for name, _ in causes(why, "p").traced.leaders] == ["q"]


def test_every_engine_gives_the_same_sources_from_a_model(engine):
    frame = shifted("pq", 150).with_columns(t=pl.row_index().cast(int))
    model = LinearRegression().fit(frame.select("p", "q"), frame["p"] + 2 * frame["q"])
    options = {"model": model, "background": ZERO, "time": "t"}
    found, expected = diagnosed(engine.frame(frame), **options), diagnosed(frame, **options)
    assert_same(found.split(), expected.split())
    np.testing.assert_allclose(
        read(found.sources())["contribution"], expected.sources()["contribution"], atol=1e-10
    )


def test_a_model_gives_what_its_stored_values_give():
    frame = shifted("pq")
    model = LinearRegression().fit(frame.select("p", "q"), frame["p"] + 2 * frame["q"])
    stored, fresh = (
        diagnosed(rl.with_shap(frame, model), model=model),
        diagnosed(frame, model=model),
    )
    assert_same(stored.split(), fresh.split())
    assert stored.sources().equals(fresh.sources())


def test_inputs_that_hardly_moved_are_one_player():
    frame = shifted("abcdefghi")
    inputs = frame.drop("r").to_pandas()
    model = LinearRegression().fit(inputs, inputs.sum(axis=1))
    why = diagnosed(rl.explain(model, inputs), regime=frame["r"], model=model, backend="polars")
    of_last = why.sources().filter(feature="i")
    assert len(of_last) == 7
    assert (of_last["source"][0], of_last["source"][-1]) == ("i", "(other inputs)")
    assert of_last["contribution"][1:].abs().max() < 1e-12


def test_a_model_that_did_not_make_the_values_is_refused():
    stored = rl.with_shap(shifted("pq"), product, background=ZERO, features=["p", "q"])
    with pytest.raises(rl.RegimelensError, match="does not give the SHAP values"):
        diagnosed(stored, model=product, background=ZERO.with_columns(p=1.0))


def test_without_a_model_it_says_what_to_pass():
    with pytest.raises(rl.RegimelensError, match="Pass model="):
        diagnosed(mixed(100)).sources()
