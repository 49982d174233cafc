"""The sums of the inputs, against NumPy on the rows."""

import lightgbm
import numpy as np
import polars as pl
import pytest
import shap
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import regimelens as rl
from tests.support import read

NAMES = ["age", "stamp", "flag", "area", "void", "alone"]


def rows(count=240):
    """Inputs with gaps of every kind, one whose spread is tiny beside its mean, and one absent."""
    rng = np.random.default_rng(0)
    age = rng.normal(40, 10, count)
    age[[3, 50, 200, 201]] = np.nan, np.inf, -1e300, -5
    weight = rng.uniform(0.5, 2, count)
    weight[201] = 0
    frame = pl.DataFrame(
        {
            **{f"shap_{name}": rng.normal(size=count) for name in NAMES},
            "r": np.repeat(["a", "b"], count // 2),
            "t": np.arange(count) // 3,
            "id": np.arange(count) % 7,
            "w": weight,
            "age": age,
            "stamp": 10**9 + rng.integers(0, 1000, count),
            "flag": rng.random(count) < 0.3,
            "area": rng.choice(["N", "S"], count),
            "void": rng.normal(size=count),
        }
    )
    gaps = pl.when(pl.int_range(count) % 11 > 0).then(pl.col("age", "flag", "area"))
    return frame.with_columns(gaps, void=pl.when(r="a").then("void"))


def by_hand(frame, names, weight=None, known=None):
    lines = []
    for (regime,), own in frame.sort("r").group_by("r", maintain_order=True):
        w = own[weight].to_numpy() if weight else np.ones(len(own))
        for name in names:
            facts = [None] * 6
            if name in own and (own[name].dtype == pl.String or name in (known or {})):
                facts[0] = np.average(own[name].is_null(), weights=w)
                if name in (known or {}):
                    unseen = [x is not None and x not in known[name] for x in own[name]]
                    facts[1] = np.average(unseen, weights=w)
            elif name in own:
                x = own[name].cast(pl.Float64).to_numpy()
                facts[0] = np.average(~(np.abs(x) < 1e50), weights=w)
                if (kept := (np.abs(x) < 1e50) & (w > 0)).any():
                    mean = np.average(x[kept], weights=w[kept])
                    std = np.average((x[kept] - mean) ** 2, weights=w[kept]) ** 0.5
                    facts[2:] = mean, std, x[kept].min(), x[kept].max()
            lines.append((regime, name, *facts))
    numbers = dict.fromkeys(["missing", "unseen", "mean", "std", "min", "max"], pl.Float64)
    return pl.DataFrame(lines, {"regime": pl.String, "feature": pl.String, **numbers}, orient="row")


def check(summary, expected):
    found = read(summary.inputs()).sort("regime", maintain_order=True)
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=0)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "time": "t", "cluster": "id"}])
def test_inputs_beside_their_shap_columns(engine, options):
    check(engine.summarize(rows(), **options), by_hand(rows(), NAMES, options.get("weight")))


def test_more_features_than_spark_sums_side_by_side(engine):
    names = [f"x{j}" for j in range(52)]
    values = np.random.default_rng(0).normal(size=(20, 55))
    frame = pl.DataFrame(values, [*(f"shap_{x}" for x in names), "x51", "x0", "x7"], orient="row")
    frame = frame.with_columns(r=pl.lit("a"))
    check(engine.summarize(frame), by_hand(frame, names))


def test_rows_that_are_dropped_do_not_count(quick_engine):
    frame = rows().with_columns(shap_age=pl.when(pl.col("id") > 0).then("shap_age"))
    with pytest.warns(rl.RegimelensWarning, match="Dropped"):
        summary = quick_engine.summarize(frame, missing="drop")
    check(summary, by_hand(frame.drop_nulls("shap_age"), NAMES))


def test_a_feature_finds_its_input_with_its_mark_on_or_in_another_case():
    frame = rows().rename({"age": "AGE"})
    summary = rl.summarize(frame, regime="r", features=["shap_age"])
    check(summary, by_hand(rows().select("r", shap_age="age"), ["shap_age"]))


def test_they_are_merged_and_stored_and_unknown_where_some_rows_lack_them(tmp_path):
    halves = [rl.summarize(rows().gather_every(2, at), regime="r", weight="w") for at in (0, 1)]
    halves[0].merge(halves[1]).to_frame().write_csv(tmp_path / "s.csv")
    stored = pl.read_csv(tmp_path / "s.csv", infer_schema_length=None)
    check(rl.Summary.from_frame(stored), by_hand(rows(), NAMES, "w"))
    without = rl.summarize(rows().head(20), regime="r", inputs=False)
    merged = without.merge(rl.summarize(rows().slice(20), regime="r"))
    assert merged.inputs().filter(regime="a")["missing"].is_null().all()
    assert_frame_equal(merged.inputs()[6:], by_hand(rows(), NAMES)[6:])
    assert not any(name.startswith("input") for name in without.to_frame().columns)
    with pytest.raises(rl.RegimelensError, match="no sums of the inputs"):
        without.inputs()


def test_a_stream_is_still_read_once(connection):
    frame = rows().select("r", "age", "shap_age", "shap_alone")
    stream = connection.from_arrow(frame.to_arrow().to_reader())
    check(rl.summarize(stream, regime="r", time=False), by_hand(frame, ["age", "alone"]))


def model_rows():
    rng = np.random.default_rng(1)
    frame = pl.DataFrame({"age": rng.normal(40, 10, 400), "area": rng.choice([*"NSE"], 400)})
    target = frame["age"].to_numpy() + 10 * (frame["area"] == "N").to_numpy()
    later = pl.when(pl.int_range(400) % 9 == 0).then(pl.lit("W")).otherwise("area")
    return frame, target, frame.with_columns(area=later, r=np.repeat(["a", "b"], 200))


def booster(train, target, **options):
    data = lightgbm.Dataset(train, target, **options)
    return lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5)


@pytest.mark.parametrize("sample", [None, 20])
def test_a_models_inputs_come_from_all_rows(engine, sample):
    train, target, frame = model_rows()
    model = booster(train.to_pandas().astype({"area": "category"}), target)
    frame = frame.with_columns(pl.when(pl.int_range(400) % 13 > 0).then(pl.col("age", "area")))
    expected = by_hand(frame, ["age", "area"], known={"area": "NSE"})
    check(engine.summarize(frame, model=model, sample=sample), expected)


def test_labels_that_an_encoder_or_a_booster_of_codes_does_not_know():
    train, target, frame = model_rows()
    encoder = (OneHotEncoder(handle_unknown="ignore"), ["area"])
    model = make_pipeline(
        make_column_transformer(encoder, remainder="passthrough"), LinearRegression()
    ).fit(train.to_pandas(), target)
    expected = by_hand(frame, ["age", "area"], known={"area": "NSE"})
    categories = frame.to_pandas().astype({"area": "category"})
    check(rl.summarize(categories, regime="r", model=model), expected)

    codes = pl.col("area").replace_strict([*"NSEW"], [0, 1, 2, 99])
    options = {"feature_name": ["age", "area"], "categorical_feature": [1]}
    model = booster(train.with_columns(codes).to_numpy(), target, **options)
    check(rl.summarize(frame.with_columns(codes), regime="r", model=model), expected)
    array = frame.select("age", codes).to_numpy()
    check(rl.summarize(array, regime=frame["r"], model=model), expected)


def test_an_explanation_brings_its_data():
    frame = rows().select("r", "stamp", "w")
    ours = rl.explain(lambda x: x["w"].to_numpy(), frame.drop("r"), background=frame.drop("r")[:2])
    theirs = shap.Explanation(
        ours.values, ours.base_values, frame.drop("r").to_numpy(), feature_names=["stamp", "w"]
    )
    for explanation in (ours, theirs):
        check(rl.summarize(explanation, regime=frame["r"]), by_hand(frame, ["stamp", "w"]))
