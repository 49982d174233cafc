"""Values that differ for another reason than their rows or their model are never compared."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import regimelens as rl
from tests.support import read, record_of

X = pl.DataFrame(np.random.default_rng(0).normal(size=(800, 2)), ["x", "y"])
A = X[:400].with_columns(r=pl.lit("a"))
B = X[400:].with_columns(pl.col("x") + 3, r=pl.lit("b"))
MODEL = LinearRegression().fit(X, X["x"] + X["y"])
# The same base value, so only what it learnt tells it from the first.
REFIT = LinearRegression().fit(X, X["y"] + X["x"].mean() * 2 - X["x"])


def explained(rows, model=MODEL, **options):
    return rl.explain(model, rows.drop("r"), **options)


def summary(rows, model=MODEL, **options):
    return rl.summarize(rows, regime="r", model=model, **options)


def of_explanation(rows, **options):
    return rl.summarize(explained(rows, **options), regime=rows["r"])


def test_each_regime_as_its_own_background_is_refused():
    with pytest.raises(rl.RegimelensError, match="own rows"):
        rl.summarize({"a": explained(A), "b": explained(B)})
    for make in (summary, of_explanation):
        with pytest.raises(rl.RegimelensError, match="own rows"):
            make(A).merge(make(B))


def test_one_background_shows_the_shift():
    both = explained(pl.concat([A, B]))
    parts = {"a": explained(A, background=X), "b": explained(B, background=X.to_pandas())}
    merged = summary(A, background=X).merge(of_explanation(B, background=X.reverse()))
    for each in (rl.summarize(parts), merged, rl.summarize({"a": both[:400], "b": both[400:]})):
        assert "x" in read(each.findings())["feature"]


def test_two_given_backgrounds_are_refused_also_once_stored(tmp_path):
    first = rl.Summary.from_frame(summary(A, background=X).to_frame())
    second = summary(B, background=X + 3)
    with pytest.raises(rl.RegimelensError, match="different backgrounds"):
        first.merge(second)
    with pytest.raises(rl.RegimelensError, match="different backgrounds"):
        rl.Summary.from_frame(pl.concat([first.to_frame(), second.to_frame()]))
    history = rl.History(tmp_path)
    history.add(summary(A.with_columns(r=1), background=X))
    with pytest.raises(rl.RegimelensError, match="different backgrounds"):
        history.add(summary(B.with_columns(r=2), background=X + 3))
    history.add(summary(B.with_columns(r=2), REFIT, background=X + 3))


def test_two_models_do_not_share_a_label(tmp_path):
    first, second = (
        summary(rows.with_columns(r=1), model, background=X)
        for rows, model in ((A, MODEL), (B, REFIT))
    )
    with pytest.raises(rl.RegimelensError, match="different models"):
        first.merge(second)
    history = rl.History(tmp_path)
    history.add(first)
    with pytest.raises(rl.RegimelensError, match="different models"):
        history.add(second, late=True)


def stacked_frames():
    classifier = LogisticRegression().fit(X, X["x"] > 0)
    on_x = {"background": X[:20], "features": ["x", "y"]}
    probability = lambda rows: classifier.predict_proba(rows)[:, 1]  # noqa: E731
    first = rl.with_shap(A, MODEL, **on_x)
    return {
        "own rows": [rl.with_shap(A, MODEL), rl.with_shap(B, MODEL)],
        "different backgrounds": [first, rl.with_shap(B, MODEL, background=X + 3)],
        "different scales": [
            rl.with_shap(A, classifier, **on_x),
            rl.with_shap(B, probability, **on_x),
        ],
        "different models": [first, rl.with_shap(A, REFIT, **on_x)],
    }


STACKS = {message: pl.concat(frames) for message, frames in stacked_frames().items()}


@pytest.mark.parametrize("message", STACKS)
def test_stacked_frames_are_refused(engine, message):
    for call in (engine.summarize, engine.importance):
        for features in (None, ["shap_x", "shap_y"]):
            with pytest.raises(rl.RegimelensError, match=message):
                call(STACKS[message], features=features)


@pytest.mark.parametrize("message", STACKS)
def test_so_they_are_in_a_diagnosis_a_database_and_files(run, connection, message):
    rows = STACKS[message]
    with pytest.raises(rl.RegimelensError, match=message):
        rl.diagnose(rows, regime="r", baseline="a")
    connection.from_arrow(rows.to_arrow()).create("stacked")
    with pytest.raises(rl.RegimelensError, match=message):
        rl.sql.summarize(connection, "stacked", regime="r")
    rows.write_csv("rows.csv")
    assert message in run("importance rows.csv --regime r", code=2).stderr


def test_frames_of_two_models_are_compared_under_their_own_labels(engine):
    frames = [rl.with_shap(rows, model, background=X) for rows, model in ((A, MODEL), (B, REFIT))]
    found = engine.summarize(pl.concat(frames))
    assert found.about["scale"] == "prediction"
    assert record_of(found).about.several_models
