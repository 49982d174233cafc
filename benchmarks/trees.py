"""Tree SHAP against each library's own, Woodelf, shap and `predict`. All get the same cores.

Every time includes reading the model. `python -m benchmarks.trees PART...` runs some parts.
"""

import contextlib
import functools
import io
import os
import pickle
import sys
import tempfile
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import xgboost
from sklearn.ensemble import RandomForestRegressor
from woodelf import WoodelfExplainer

import regimelens as rl
from benchmarks.harness import Result, at_most, faster, in_own_process, race, show

ROWS, FEATURES, TRAINING, BACKGROUND = 100_000, 30, 20_000, 100
# These peers take minutes or hours for all rows, and their time is linear in the rows.
LIBRARY_ROWS, SHAP_ROWS = 20_000, 500


@functools.cache
def data():
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, FEATURES))
    y = X @ np.linspace(1, 0.2, FEATURES) + np.sin(X[:, :10] * X[:, 10:20]).sum(axis=1)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(FEATURES)])
    return frame, y + random.normal(size=ROWS)


@functools.cache
def fitted(name):
    X, y = data()
    model = {
        "XGBoost": xgboost.XGBRegressor(n_estimators=300, max_depth=6, learning_rate=0.1),
        "LightGBM": lightgbm.LGBMRegressor(n_estimators=300, num_leaves=31, verbose=-1),
        "CatBoost": catboost.CatBoostRegressor(
            iterations=300, depth=6, verbose=0, allow_writing_files=False
        ),
        "Forest": RandomForestRegressor(20, max_features=0.3, n_jobs=-1, random_state=0),
    }[name]
    return model.fit(X[:TRAINING], y[:TRAINING])


def ours(model, rows, background=None):
    return rl.explain(model, rows, background=background).values


def own(model, rows, background=None):
    if isinstance(model, xgboost.XGBModel):
        return model.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True)[:, :-1]
    if isinstance(model, catboost.CatBoost):
        return model.get_feature_importance(catboost.Pool(rows), type="ShapValues")[:, :-1]
    return model.predict(rows, pred_contrib=True)[:, :-1]


def by_woodelf(model, rows, background=None):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def by_shap(model, rows, background=None):
    with contextlib.redirect_stderr(io.StringIO()):
        return shap.TreeExplainer(model, background).shap_values(rows, check_additivity=False)


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def assert_agree(values, theirs):
    # A peer that compares in another precision sends the odd row the other way.
    gaps = np.abs(values[: len(theirs)] - theirs).max(axis=1)
    assert np.quantile(gaps, 0.9) < 1e-4, np.quantile(gaps, [0.5, 0.9, 1])


def booster(name, with_background):
    model, X = fitted(name), data()[0]
    background = X[-BACKGROUND:] if with_background else None
    work = f"{name}, {f'{BACKGROUND} background rows' if with_background else 'path-dependent'}"
    values = ours(model, X, background)
    seconds, predicting = race(
        lambda: ours(model, X, background), lambda: model.predict(X), rounds=3
    )
    yield at_most(work, seconds, predicting, "predict", 3)

    peer, label, rows, least = (own, name, LIBRARY_ROWS, 8 if name == "XGBoost" else 20)
    if with_background:
        peer, label, rows, least = (by_shap, "shap", SHAP_ROWS, 100)
    _, fixed = timed(peer, model, X[:1], background)
    theirs, spent = timed(peer, model, X[:rows], background)
    assert_agree(values, theirs)
    whole = fixed + (spent - fixed) * ROWS / rows
    yield faster(work, seconds, whole, f"{label}, scaled from {rows:,} rows", least)

    theirs, spent = timed(by_woodelf, model, X, background)
    assert_agree(values, theirs)
    yield faster(work, seconds, spent, "Woodelf", 4)


def against_catboost():
    """Its own values have a fixed cost for each tree, so they are timed on all rows."""
    model, X = fitted("CatBoost"), data()[0]
    np.testing.assert_allclose(ours(model, X), own(model, X), rtol=0, atol=1e-9)
    seconds, theirs = race(lambda: ours(model, X), lambda: own(model, X), rounds=3)
    yield faster("CatBoost, path-dependent", seconds, theirs, "CatBoost", 5)


def against_shap(name, rows, with_background):
    model, X = fitted(name), data()[0]
    arguments = (model, X[TRAINING : TRAINING + rows], X[-BACKGROUND:] if with_background else None)
    values = ours(*arguments)
    theirs, spent = timed(by_shap, *arguments)
    assert_agree(values, theirs)
    (seconds,) = race(lambda: ours(*arguments), rounds=3)
    if spent < 2:
        spent = min(spent, *race(lambda: by_shap(*arguments), rounds=2))
    kind = f"{BACKGROUND} background rows" if with_background else "path-dependent"
    return faster(f"{name}, {rows} rows, {kind}", seconds, spent, "shap", 1)


def small():
    for name in ("XGBoost", "LightGBM", "Forest"):
        yield against_shap(name, 100, with_background=False)
        yield against_shap(name, 100, with_background=True)


def first_calls():
    """A background of 1 row and one of 100 take different kernels, so this compiles them all."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "model.pickle")
        saved.write_bytes(pickle.dumps((fitted("XGBoost"), data()[0][:100])))
        setup = (
            f"import os, pickle; os.environ['NUMBA_CACHE_DIR'] = {os.fspath(folder)!r}\n"
            f"model, X = pickle.load(open({os.fspath(saved)!r}, 'rb'))"
        )
        work = (
            "import regimelens as rl\n"
            "for background in (None, X[:1], X): rl.explain(model, X, background=background)"
        )
        for when, limit in [("ever", 20), ("in a later process", 2)]:
            seconds = in_own_process(setup, work)["seconds"]
            label = f"First call {when}, of all three kernels"
            yield Result(label, f"{seconds:.2g} s", f"≤ {limit} s", seconds <= limit)


PARTS = {
    "xgboost": lambda: booster("XGBoost", with_background=False),
    "lightgbm": lambda: booster("LightGBM", with_background=False),
    "xgboost-background": lambda: booster("XGBoost", with_background=True),
    "lightgbm-background": lambda: booster("LightGBM", with_background=True),
    "catboost": against_catboost,
    "small": small,
    "first-calls": first_calls,
}


def run(parts=PARTS):
    for part in parts:
        yield from PARTS[part]()


if __name__ == "__main__":
    show(run(sys.argv[1:] or PARTS))
