"""Spark frames work when the executors are processes of their own."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import regimelens as rl
from tests.conftest import start_spark
from tests.support import Engine, assert_same, by_regime, close, read, series, unavailable


def compare_with_polars():
    session = start_spark("local-cluster[2,1,1024]")
    local = series(600)
    # Without this wait, the first executor to start could take every task.
    scheduler = session.sparkContext._jsc.sc()
    while scheduler.getExecutorMemoryStatus().size() < 3:  # The driver counts as one.
        time.sleep(0.1)
    frame = Engine("spark", session).frame(local).repartition(2)
    found, expected = (by_regime(rl.per_regime_importance(f, regime="r")) for f in (frame, local))
    assert found == close(expected)
    assert_same(*(rl.summarize(f, regime="r", time="t").importance() for f in (frame, local)))
    found = read(rl.linear_shap({"a": 2.0}, frame, prefix="shap_")).sort("t")
    expected = 2 * (local["a"] - local["a"].mean())
    assert found["shap_a"].to_list() == pytest.approx(expected.to_list(), rel=1e-9)
    compare_a_model(frame, local)
    session.stop()


def compare_a_model(frame, local):
    import lightgbm

    X = local.select("a", "b", "c").to_pandas()
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, X.a * X.b + X.c)
    own = model.predict(X, pred_contrib=True)
    found = read(rl.with_shap(frame, model)).sort("t")
    columns = ["shap_a", "shap_b", "shap_c", "shap_base_value"]
    np.testing.assert_allclose(found.select(columns), own, atol=1e-12)
    summary = rl.summarize(frame, regime="r", time="t", model=model, inputs=False)
    expected = rl.summarize(own[:, :-1], features=X.columns, regime=local["r"], time=local["t"])
    assert_same(read(summary.importance())[expected.importance().columns], expected.importance())


@pytest.mark.xdist_group("spark")
def test_executors_in_separate_processes():
    if not shutil.which("java"):
        unavailable("Spark needs Java")
    # A process holds one Spark session, and the other tests share a local one.
    code = "from tests.sql.test_cluster import compare_with_polars; compare_with_polars()"
    subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True, timeout=600
    )
