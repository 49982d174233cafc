import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import regimelens as rl
from regimelens.shapley._explainer import prepare
from tests.shapley.examples import FRAME, LABELLED, TARGETS, X, Y, categorical_model, tree_model
from tests.shapley.reference import assert_close, shap

ROWS = pl.from_pandas(LABELLED[:70]).with_columns(regime=pl.lit("calm")).select(pl.all().reverse())


def encoded(last):
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=SimpleImputer())
    return make_pipeline(columns, last).fit(LABELLED, Y)


@pytest.fixture(
    scope="module",
    params=[
        *("xgboost", "lightgbm", "histogram", "catboost"),
        *("xgboost+", "lightgbm+", "catboost+", "linear+", "pipeline+"),
    ],
)
def case(request):
    """A model and its background: a plus means that it has one."""
    name, background = request.param.rstrip("+"), ROWS[:5] if "+" in request.param else None
    if name in ("linear", "pipeline"):
        return encoded(Ridge() if name == "linear" else tree_model("forest")), background
    return categorical_model(name), background


def test_a_rows_values_do_not_depend_on_its_batch(case):
    model, background = case
    whole = rl.explain(model, ROWS, background=background).values
    explainer = prepare(model, ROWS[:1], background=background)
    assert explainer.columns == explainer.players == [*LABELLED]
    one_kind = (ROWS["kind"] == "c").to_numpy()
    lone = ROWS.filter(one_kind).cast({"kind": pl.String}).to_pandas().astype({"kind": "category"})
    gaps = ROWS["rate"].is_null().to_numpy()
    for rows, batch in [
        (one_kind, lone),
        (gaps, ROWS.filter(gaps).with_columns(rate=None)),
        (gaps, ROWS.filter(gaps).to_pandas().assign(rate=None)),
        (slice(33, 66), ROWS[33:66].to_arrow().to_batches()[0]),
        (slice(69, 70), ROWS[69:].select(ROWS.columns[::-1])),
    ]:
        assert len(batch)
        assert_close(explainer.values(batch), whole[rows], 1e-12)
    for empty in (ROWS[:0], ROWS[:0].to_arrow(), ROWS[:0].to_pandas(), np.empty((0, 4))):
        assert explainer.values(empty).shape == (0, 4)


def test_names_alone_a_pickle_and_threads_give_the_same_values(case):
    model, background = case
    whole = rl.explain(model, ROWS, background=background)
    for explainer in (
        prepare(model, columns=ROWS.columns, background=background),
        prepare(model, ROWS[:0], background=background),
        pickle.loads(pickle.dumps(prepare(model, ROWS, background=background))),
    ):
        assert (explainer.method, explainer.scale) == (whole.method, whole.scale)
        assert explainer.base_value == pytest.approx(whole.base_values[0], abs=1e-12)
        with ThreadPoolExecutor(4) as pool:
            parts = [*pool.map(explainer.values, ROWS.iter_slices(18))]
        assert_close(np.concatenate(parts), whole.values, 1e-12)


@pytest.mark.parametrize("background", [None, X[:1], X[:40]])
def test_the_engine_gives_the_same_digits_in_any_batch(background):
    model, rows = tree_model("forest", max_depth=8).fit(X, Y), np.tile(X, (30, 1))
    explainer, done = prepare(model, X, background=background), []
    assert_array_equal(explainer.values(rows, advance=done.append)[-7:], explainer.values(X[-7:]))
    assert sum(done) == len(rows)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "histogram"])
@pytest.mark.parametrize("name", ["rate", "kind"])
def test_a_column_of_nulls_is_missing_whatever_its_type(library, name):
    model = categorical_model(library)
    explainer = prepare(model, columns=[*LABELLED])
    gaps = LABELLED.assign(**{name: LABELLED[name].where(np.zeros(200, bool))})
    for batch in (
        LABELLED.assign(**{name: None}),
        pl.from_pandas(gaps).with_columns(**{name: None}),
    ):
        sums = explainer.values(batch).sum(axis=1) + explainer.base_value
        assert_close(sums, model.predict(gaps), 1e-5)


def test_a_function_sees_the_samples_category_codes_and_types_in_every_batch():
    sample = pd.DataFrame({"kind": pd.Categorical([*"abc"])})
    explainer = prepare(lambda rows: rows["kind"].cat.codes, sample, background=sample[:1])
    assert explainer.values(pd.DataFrame({"kind": pd.Categorical(["c"])})).tolist() == [[2]]
    assert explainer.values(pd.DataFrame({"kind": [None]})).tolist() == [[-1]]


def test_a_missing_background_is_reported_and_never_taken_from_a_batch():
    model = Ridge().fit(FRAME, Y)
    explainer = prepare(model, columns=["id", *FRAME])
    assert (explainer.needs_background, explainer.description) == (True, "sklearn.Ridge")
    assert not prepare(tree_model("forest").fit(X, Y), X).needs_background
    with pytest.raises(rl.RegimelensError, match="Pass background="):
        explainer.values(FRAME)
    fixed = pickle.loads(pickle.dumps(explainer.with_background(FRAME)))
    assert_close(fixed.values(FRAME[:2]), model.coef_ * (X[:2] - X.mean(axis=0)))


@pytest.mark.parametrize("library", ["forest", "linear"])
def test_every_batch_is_checked_against_the_model(library):
    model = (Ridge() if library == "linear" else tree_model(library)).fit(X, Y)
    explainer = prepare(model, X, background=X)
    explainer.values(X)
    if library == "linear":
        model.coef_ = model.coef_ * 1.001
    else:
        model.estimators_[0].tree_.value[:] *= 1.001
    with pytest.raises(rl.RegimelensError, match="miss the predictions"):
        explainer.values(X)


def test_a_wide_encoding_is_never_dense_for_the_whole_batch():
    rows = np.random.default_rng(0).integers(4000, size=(16_000, 1))
    pipeline = make_pipeline(OneHotEncoder(), tree_model("forest", n_estimators=1))
    explainer = prepare(pipeline.fit(rows, rows[:, 0] % 7), rows)
    explainer.values(rows[:1])
    tracemalloc.start()
    try:
        values = explainer.values(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < len(rows) * 4000 * 8 / 3
    assert_close(values[:, 0] + explainer.base_value, pipeline.predict(rows))


def run(code, **environment):
    line = [sys.executable, "-c", code]
    done = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_numba_and_treelite_load_only_for_a_tree_model():
    code = "import sys, regimelens as rl; rl.explain(lambda X: X[:, 0], [[1]]); print(*sys.modules)"
    assert {"numba", "treelite", "shap"}.isdisjoint(run(code))


def test_compiled_code_is_kept_when_neither_package_nor_home_can_be_written_to(tmp_path):
    package = shutil.copytree(
        Path(rl.__file__).parent, tmp_path / "regimelens", ignore=lambda *_: ["__pycache__"]
    )
    # A file where the folder should be stops every user, and permissions would not stop root.
    blocked = package / "shapley/_solvers/trees/__pycache__"
    blocked.touch()
    code = """if True:
        import numpy as np
        from regimelens.shapley._solvers.trees.layout import SPLIT, add_leaves as kernel
        kernel(np.zeros(0, SPLIT), np.zeros((0, 2), int), np.zeros(0, "u1"), np.eye(1), np.ones(1))
        print(len(kernel.stats.cache_hits), kernel.stats.cache_path)
    """
    places = {
        "PYTHONPATH": tmp_path,
        "TMPDIR": tmp_path,
        "HOME": blocked,
        "XDG_CACHE_HOME": blocked,
    }
    environment = {name: str(path) for name, path in places.items()} | {"NUMBA_CACHE_DIR": ""}
    (first, _), (later, folder) = (run(code, **environment) for _ in range(2))
    assert (first, later) == ("0", "1")
    assert Path(folder).is_relative_to(tmp_path / f"regimelens-{os.getuid()}")


@pytest.mark.parametrize("library", ["lightgbm", "forest"])
def test_the_sum_of_the_classes_adds_their_magnitudes(library):
    model = tree_model(library, 3).fit(X, TARGETS[3])
    summing = prepare(model, X, output="sum", may_sum=True)
    expected = np.abs(shap.TreeExplainer(model)(X).values).sum(axis=2)
    assert_close(pickle.loads(pickle.dumps(summing)).values(X), expected)
    assert (summing.output, summing.is_signed) == ("sum", False)
    with pytest.raises(rl.RegimelensError, match="no output 'sum'"):
        rl.explain(model, X, output="sum")


def test_the_sum_of_a_functions_outputs_waits_for_a_background():
    summing = prepare(lambda rows: rows[:, :2] * [1, -2], X, output="sum", may_sum=True)
    assert_close(summing.with_background(np.zeros((1, 3))).values(X), np.abs(X) * [1, 2, 0])


def test_a_single_score_or_a_class_that_is_called_sum_keeps_its_signs():
    for target, label in [(TARGETS[2], 1), (np.array(["mean", "sum", "max"])[TARGETS[3]], "sum")]:
        model = tree_model("lightgbm", 2).fit(X, target)
        explainer = prepare(model, X, output="sum", may_sum=True)
        assert (explainer.output, explainer.is_signed) == (label, True)
        assert_close(explainer.values(X), rl.explain(model, X, output=label).values)
