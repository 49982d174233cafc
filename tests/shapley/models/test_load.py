import pickle
from pathlib import Path

import catboost
import joblib
import numpy as np
import pytest
import xgboost

import regimelens as rl
from regimelens.shapley._models.files import load_model
from tests.shapley.examples import KINDS, LABELLED, TARGETS, X, Y, categorical_model, tree_model
from tests.shapley.reference import assert_close, totals

FORMATS = [
    *[("xgboost", "json"), ("xgboost", "ubj"), ("lightgbm", "txt")],
    *[("catboost", "cbm"), ("catboost", "json")],
]


def save(model, library, ending, folder):
    path = folder / f"model.{ending}"
    options = {"format": ending} if library == "catboost" else {}
    getattr(model, "booster_", model).save_model(str(path), **options)
    return path.rename(folder / "misnamed.pkl")


@pytest.mark.parametrize(("library", "ending"), FORMATS)
def test_a_librarys_own_file_explains_as_the_model_did(library, ending, tmp_path):
    cases = [(tree_model(library, 2).fit(X, TARGETS[2]), X, None)]
    cases += [(tree_model(library, 3).fit(X, TARGETS[3]), X, 2)]
    if (library, ending) != ("catboost", "json"):  # Which needs the training data for categories.
        cases += [(categorical_model(library), LABELLED, None)]
    for model, rows, output in cases:
        loaded = load_model(save(model, library, ending, tmp_path), trust_pickle=False)
        before, after = (rl.explain(each, rows, output=output) for each in (model, loaded))
        assert (after.scale, after.output) == (before.scale, before.output)
        assert_close(after.values, before.values)


@pytest.mark.parametrize("ending", ["cbm", "json"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_sum_of_catboost_models_is_read_from_its_file(classes, ending, tmp_path):
    parts = [tree_model("catboost", classes, depth=d).fit(X, TARGETS[classes]) for d in (2, 3)]
    model = catboost.sum_models(parts)
    loaded = load_model(save(model, "catboost", ending, tmp_path), trust_pickle=False)
    before, after = (rl.explain(each, X, output=classes - 1) for each in (model, loaded))
    assert_close(totals(after), model.predict(X, "RawFormulaVal").reshape(len(X), -1)[:, -1])
    assert (after.scale, after.fingerprint) == (before.scale, before.fingerprint)


def test_an_early_stopped_xgboost_file_keeps_the_rounds_that_its_writer_predicted_with(tmp_path):
    model = tree_model("xgboost", n_estimators=99, learning_rate=0.9, early_stopping_rounds=5)
    model.fit(X[:150], Y[:150], eval_set=[(X[150:], Y[150:])], verbose=False)
    booster = model.get_booster()
    for writer, expected in [
        (model, model.predict(X)),
        (booster, booster.predict(xgboost.DMatrix(X))),
    ]:
        loaded = load_model(save(writer, "xgboost", "ubj", tmp_path), trust_pickle=False)
        assert_close(totals(rl.explain(loaded, X)), expected, 1e-5)


def test_an_early_stopped_xgboost_file_keeps_the_labels_of_its_categories(tmp_path):
    options = {"n_estimators": 99, "learning_rate": 0.9, "early_stopping_rounds": 5}
    model, target = (
        tree_model("xgboost", enable_categorical=True, **options),
        Y + 9 * (KINDS == "b"),
    )
    rows = LABELLED.rename(columns={"rate": "Größe"})
    model.fit(rows[:150], target[:150], eval_set=[(rows[150:], target[150:])], verbose=False)
    loaded = load_model(save(model, "xgboost", "json", tmp_path), trust_pickle=False)
    lacking = rows[KINDS != "a"].astype({"kind": str}).astype({"kind": "category"})
    explanation = rl.explain(loaded, lacking)
    assert_close(totals(explanation), model.predict(rows)[KINDS != "a"], 1e-5)
    assert explanation.fingerprint == rl.explain(model, rows).fingerprint


@pytest.mark.parametrize(("library", "ending"), FORMATS)
def test_a_file_cut_short_is_refused(library, ending, tmp_path):
    path = save(tree_model(library).fit(X, Y), library, ending, tmp_path).rename(tmp_path / "cut")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(rl.RegimelensError, match=r"cannot be loaded|not a model file"):
        load_model(path, trust_pickle=False)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("compress", [None, 0, 3, "gzip", "bz2", "xz", "lzma"])
def test_a_pickle_runs_only_when_trusted(compress, tmp_path):
    path, mark, model = tmp_path / "model.json", tmp_path / "mark", tree_model("forest").fit(X, Y)
    model.extra = LeavesAMark(mark)
    if compress is None:
        path.write_bytes(pickle.dumps(model))
    else:
        joblib.dump(model, path, compress=compress)
    with pytest.raises(rl.RegimelensError, match=r"runs any code.*--trust-pickle"):
        load_model(path, trust_pickle=False)
    assert not mark.exists()
    assert_close(load_model(path, trust_pickle=True).predict(X), model.predict(X))
    assert mark.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent", None, "cannot be read"),
        ("empty", b"", "not a model file"),
        ("rows.csv", b"a,b\n1,2\n", "not a model file"),
        ("dump.json", b'{"name": "tree", "tree_info": []}', "save_model"),
        ("model.pkl", b"cno_such_library\nModel\n.", "needs the module 'no_such_library'"),
        ("model.pkl", b"\x80\x04", "cannot be loaded"),
    ],
)
def test_any_other_file_is_refused(name, content, message, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(rl.RegimelensError, match=message):
        load_model(tmp_path / name, trust_pickle=True)


def test_a_file_of_lightgbm_2_is_read_unless_it_is_cut_short(tmp_path):
    file = Path(__file__).with_name("lightgbm_2_1.txt")
    rows = np.array([[np.nan, -0.13, 2], [0.1, -0.54, 1], [1.3, 0.95, 1], [-2.33, -0.22, 3]])
    # As LightGBM 2.1.1, which wrote the file, predicts them.
    expected = [4.833453973660898, 3.0283997166619816, 3.383058955859268, 3.4217401511242116]
    assert_close(totals(rl.explain(load_model(file, trust_pickle=False), rows)), expected)
    (cut := tmp_path / "cut.txt").write_text(file.read_text().partition("Tree=2")[0])
    with pytest.raises(rl.RegimelensError, match="ends too soon"):
        load_model(cut, trust_pickle=False)


@pytest.mark.parametrize("missing", [-999, 0])
def test_an_xgboost_file_is_told_what_was_missing_in_training(missing, tmp_path):
    rows = np.where(X > 0.5, missing, X)
    model = tree_model("xgboost", missing=missing).fit(rows, Y)
    file = save(model, "xgboost", "json", tmp_path)
    untold = rl.explain(rl.shapley.load_model(file), rows)
    assert np.abs(totals(untold) - model.predict(rows)).max() > 0.1
    told = rl.shapley.load_model(file, missing_value=missing)
    for each in (told, pickle.loads(pickle.dumps(told))):
        explanation = rl.explain(each, rows)
        assert_close(totals(explanation), model.predict(rows), 1e-5)
        assert explanation.fingerprint == rl.explain(model, rows).fingerprint != untold.fingerprint
    assert_close(totals(rl.explain(told.predict, rows[:9])), model.predict(rows[:9]), 1e-5)


def test_a_missing_value_is_refused_where_it_would_have_no_effect(tmp_path):
    estimator = tmp_path / "estimator.pkl"
    estimator.write_bytes(pickle.dumps(tree_model("xgboost").fit(X, Y)))
    for file in (estimator, save(tree_model("lightgbm").fit(X, Y), "lightgbm", "txt", tmp_path)):
        with pytest.raises(rl.RegimelensError, match="for XGBoost's own files"):
            rl.shapley.load_model(file, trust_pickle=True, missing_value=-999)
    with pytest.raises(rl.RegimelensError, match="Pass a number"):
        rl.shapley.load_model(estimator, missing_value="NA")
