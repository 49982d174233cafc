"""What shap, Spark ML and DuckDB hand over, as they hand it over."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
import xgboost
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.support import assert_same, by_regime, close, read

NAMES = ["x", "y", "z"]
X = np.random.default_rng(0).normal(size=(60, 3))
LABELS = np.where(X[:, 0] > 0, "high", "low")


def importances(values, labels=LABELS):
    means = {str(r): np.abs(values[labels == r]).mean(axis=0) for r in set(labels)}
    return close({r: dict(zip(NAMES, own, strict=True)) for r, own in means.items()}, 1e-5)


@pytest.fixture(scope="module")
def booster():
    return xgboost.train({"nthread": 1}, xgboost.DMatrix(X, X[:, 0] * X[:, 1] + X[:, 2]), 5)


def test_the_advice_on_interaction_values_leads_to_the_shap_values(booster):
    raw = booster.predict(xgboost.DMatrix(X), pred_interactions=True)
    expected = importances(booster.predict(xgboost.DMatrix(X), pred_contribs=True)[:, :-1])
    bare = raw[:, :-1, :-1]
    for values, names in [
        (bare, NAMES),
        (bare, rl.layouts.shap(NAMES)),
        (raw, rl.layouts.xgboost(NAMES)),
        (shap.Explanation(bare, feature_names=NAMES), None),
    ]:
        with pytest.raises(
            rl.RegimelensError, match=r"interaction.*sum\(axis=2\).*classes.*output"
        ):
            rl.per_regime_importance(values, names, LABELS)
        summed = np.sum(getattr(values, "values", values), axis=2)
        assert by_regime(rl.per_regime_importance(summed, names or NAMES, LABELS)) == expected
    with pytest.raises(rl.RegimelensError, match="symmetric, like interaction values"):
        rl.per_regime_importance(bare, rl.layouts.shap(NAMES), LABELS, output="sum")


def test_the_advice_on_a_list_of_classes_leads_to_their_values():
    classes = [X, 2 * X]
    with pytest.raises(rl.RegimelensError, match=r"np.stack\(values, axis=-1\)"):
        rl.per_regime_importance(classes, NAMES, LABELS)
    found = rl.per_regime_importance(
        np.stack(classes, -1), rl.layouts.shap(NAMES), LABELS, output=1
    )
    assert by_regime(found) == importances(2 * X)


def test_cohorts_are_regimes():
    whole = shap.Explanation(X * [1, 2, 3], np.zeros(60), X, feature_names=NAMES)
    for cohorts in (whole.cohorts(list(LABELS)), {r: whole[r == LABELS] for r in ("low", "high")}):
        assert by_regime(rl.per_regime_importance(cohorts)) == importances(whole.values)
        sizes = rl.summarize(cohorts).sample_sizes()
        assert dict(zip(sizes.regime, sizes.n_observations, strict=True)) == {
            r: np.sum(r == LABELS) for r in ("low", "high")
        }
        assert rl.regime_sample_sizes(cohorts).n_observations.sum() == 60


def test_cohorts_that_do_not_line_up_are_refused():
    whole = shap.Explanation(X, np.zeros(60), X, feature_names=NAMES)
    cohorts = whole.cohorts(list(LABELS))
    for call, message in [
        (lambda: rl.summarize(cohorts, time=range(60)), "cannot be lined up"),
        (lambda: rl.summarize(cohorts.abs.mean(0)), "before any mean"),
        (lambda: rl.summarize({"a": whole, "b": whole[:, ::-1]}), "differ in 'feature_names'"),
        (lambda: rl.diagnose(cohorts, regime=LABELS, baseline="low"), "not this Cohorts"),
    ]:
        with pytest.raises(rl.RegimelensError, match=message):
            call()


def test_a_columns_name_beside_an_explanation_says_what_to_pass():
    inputs = pd.DataFrame(X, columns=NAMES).assign(segment=LABELS)
    model = LinearRegression().fit(inputs[NAMES], X @ [1, 2, 3])
    explanation = rl.explain(model, inputs)
    for data, options in [
        (explanation, {"regime": "segment"}),
        (explanation, {"regime": LABELS, "cluster": "segment"}),
        (X, {"regime": rl.periods("segment", every="1d")}),
        (X, {"regime": "segment", "model": model}),
    ]:
        with pytest.raises(rl.RegimelensError, match=r"like frame\['segment'\].*model=") as error:
            rl.summarize(data, **options)
        assert "'0'" not in str(error.value)
    by_labels = rl.summarize(explanation, regime=inputs["segment"]).global_importance()
    assert_same(by_labels, rl.summarize(inputs, regime="segment", model=model).global_importance())


STORED = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32())}
    | {"values": pa.list_(pa.float64())}
)
VECTOR = rl.layouts.vector("v", ["x", "y"], bias="first")


def dense(*values):
    return {"type": 1, "values": values}


def sparse(size, cells):
    return {"type": 0, "size": size, "indices": list(cells), "values": list(cells.values())}


def stored(cells, dtype=STORED):
    return pa.table({"r": ["a"] * len(cells), "v": pa.array(cells, dtype)})


def test_stored_vectors_may_be_dense_or_sparse(engine):
    cells = [dense(9, 1, -2), sparse(3, {0: 9, 2: 4}), sparse(3, {}), sparse(3, {1: -7})]
    assert engine.importance(stored(cells), VECTOR) == {"a": {"x": 2, "y": 1.5}}
    gappy = stored([None, *cells, sparse(3, {1: np.nan})])
    with pytest.raises(rl.RegimelensError, match=r"'x' \(2\), 'y' \(1\)"):
        engine.importance(gappy, VECTOR)
    with pytest.raises(rl.RegimelensError, match="some hold 2, 2000000000"):
        engine.importance(stored([*cells, sparse(2_000_000_000, {5: 1}), dense(1, 2)]), VECTOR)


def test_a_list_of_stored_vectors_holds_classes(engine):
    cells = [[dense(9, 1, 2), sparse(3, {2: -4})], [sparse(3, {1: 3}), dense(9, 5, 0)]]
    found = engine.importance(stored(cells, pa.list_(STORED)), VECTOR, output=1)
    assert found == {"a": {"x": 2.5, "y": 2}}


@pytest.mark.xdist_group("spark")
def test_sparks_own_file_and_objects_are_read(spark, connection, tmp_path):
    from pyspark.ml.linalg import Vectors

    cells = [Vectors.sparse(3, {2: 4}), Vectors.dense(9, 1, -2)]
    path = tmp_path / "vectors"
    spark.createDataFrame([("a", cell) for cell in cells], ["r", "v"]).write.parquet(str(path))
    files = str(path / "*.parquet")
    objects = pd.DataFrame({"r": "a", "v": pd.Series(cells, dtype=object)})
    for rows in (pl.scan_parquet(files), connection.read_parquet(files), objects):
        found = rl.per_regime_importance(rows, VECTOR, regime="r")
        assert by_regime(found) == {"a": {"x": 0.5, "y": 3}}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_duckdb_takes_pandas_times_of_any_unit(connection, unit, zone):
    times = pd.date_range("2024-01-30 18:00", periods=60, freq="h", tz=zone, unit=unit)
    frame = pd.DataFrame(X, columns=NAMES).assign(t=times)
    relation = connection.from_arrow(pa.table(frame))
    months = rl.periods("t", every="1mo", time_zone=zone)
    found = rl.per_regime_importance(relation, regime=months)
    assert by_regime(found) == importances(X, np.repeat(["2024-01", "2024-02"], 30))
    both = (
        rl.summarize(x, regime=months, backend="polars").importance() for x in (relation, frame)
    )
    assert_same(*both)
    assert len(read(rl.regime_sample_sizes(relation, regime="t")).unique("regime")) == 60
    model = LinearRegression().fit(frame[NAMES], X[:, 0])
    assert rl.with_shap(relation, model).select("t").fetchall() == relation.select("t").fetchall()


def test_the_last_nanosecond_of_a_month_stays_in_it(engine):
    february = int(datetime(2024, 2, 1, tzinfo=UTC).timestamp()) * 10**9
    step = 1000 if engine.name == "spark" else 1
    times = pa.array([february - step, february], pa.timestamp("ns", "UTC"))
    if engine.name == "spark":
        times = times.cast(pa.timestamp("us", "UTC"))
    assert engine.sizes({"t": times}, rl.periods("t", every="1mo")) == {"2024-01": 1, "2024-02": 1}
