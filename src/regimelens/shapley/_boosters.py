"""XGBoost, LightGBM and CatBoost: their raw scores, their trees, and their own TreeSHAP."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Hashable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from regimelens._base.errors import ON_COMMAND_LINE, RegimelensError, counted, listing
from regimelens._stats.moments import Floats
from regimelens.shapley._conform import labels_via_pandas, wide_as_floats
from regimelens.shapley._inputs import columns_of, is_categorical, is_sparse
from regimelens.shapley._matrix import Categories, to_matrix
from regimelens.shapley._model import Model, classes_of, describe, inherits, unnamed
from regimelens.shapley._numbers import SINGLE, single
from regimelens.shapley._trees.ensemble import Ensemble
from regimelens.shapley._trees.from_boosters import from_lightgbm, from_xgboost, xgboost_trees

# What the raw score measures under each objective. Any other is reported as "raw score".
_OBJECTIVES = {
    "prediction": {
        *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:quantileerror"),
        *("reg:pseudohubererror", "regression", "regression_l1", "huber", "fair", "quantile"),
        *("mape", "RMSE", "MultiRMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq"),
    },
    "log-odds": {
        *("binary:logistic", "binary:logitraw", "reg:logistic"),
        *("binary sigmoid:1", "cross_entropy", "Logloss", "CrossEntropy"),
    },
    "log": {
        *("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"),
        *("poisson", "gamma", "tweedie", "Poisson", "Tweedie"),
    },
}
# The lines of a LightGBM model that decide its predictions and their SHAP values.
_LIGHTGBM_FIT = re.compile(
    r"\n(?:split_feature|threshold|decision_type|left_child|right_child|cat_threshold"
    r"|leaf_value|leaf_count|leaf_const|leaf_coeff)=.*"
)


def is_booster(model: Any) -> bool:
    """Whether this is a model of XGBoost, LightGBM or CatBoost."""
    return _reader_for(model) is not None


def read_booster(model: Any) -> Model | None:
    """Describe a gradient booster, or return None for any other model."""
    read = _reader_for(model)
    return None if read is None else read(model)


def _reader_for(model: Any) -> Callable[[Any], Model] | None:
    if inherits(model, "xgboost", "Booster", "XGBModel"):
        return _xgboost
    if inherits(model, "lightgbm", "Booster", "LGBMModel"):
        return _lightgbm
    if inherits(model, "catboost", "CatBoost"):
        return _catboost
    return None


def outputs_last(contributions: Any, columns: int) -> Floats:
    """Bring (n, p + 1), (n, K, p + 1) or LightGBM's (n, K·(p + 1)) to (n, p + 1, K)."""
    array = np.asarray(contributions, dtype=np.float64)
    return array.reshape(len(array), -1, columns + 1).transpose(0, 2, 1)


def _scale_and_classes(model: Any, objective: str) -> dict[str, Any]:
    scale = next((scale for scale, names in _OBJECTIVES.items() if objective in names), "raw score")
    # A bare booster keeps no labels, but a binary one was trained on 0 and 1.
    default = [0, 1] if scale == "log-odds" else None
    return {"scale": scale, "classes": classes_of(model) or default}


def _as_in_training(rows: Any, categories: dict[int, Categories]) -> bool:
    """Whether the library can read these rows unaided, which makes it a check on our reading."""
    if not nw.dependencies.is_pandas_dataframe(rows):
        return is_sparse(rows) or (isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf")
    return all(
        dtype == "category" and set(dtype.categories) == set(categories[position].labels or ())
        if position in categories
        else isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        for position, dtype in enumerate(rows.dtypes)
    )


def _xgboost(model: Any) -> Model:
    import xgboost

    bare = isinstance(model, xgboost.Booster)
    booster = model if bare else model.get_booster()
    learner = json.loads(booster.save_config())["learner"]
    trees = learner["gradient_booster"]["name"] != "gblinear"
    # After early stopping, the estimator predicts with the best round and a Booster with all.
    best = None if bare or not trees else booster.attr("best_iteration")
    rounds = 0 if best is None else int(best) + 1
    missing = np.nan if bare or model.missing is None else model.missing
    categories = _xgboost_categories(booster)

    def numbers(rows: Any) -> Any:
        return to_matrix(rows, categories, absent=np.nan)

    def readable(rows: Any) -> Any:
        return rows if _as_in_training(rows, categories) else numbers(rows)

    def ask(rows: Any, **what: bool) -> Any:
        rows = readable(rows)
        matrix = xgboost.DMatrix(
            rows,
            missing=missing,
            feature_names=booster.feature_names,
            feature_types=None
            if nw.dependencies.is_into_dataframe(rows)
            else booster.feature_types,
            enable_categorical=True,
        )
        return booster.predict(matrix, iteration_range=(0, rounds), **what)

    def margin(rows: Any) -> Any:
        if bare or not trees:
            return ask(rows, output_margin=True)
        return model.predict(readable(rows), output_margin=True)

    @functools.cache
    def ensemble() -> Ensemble | None:
        if not trees:
            return None
        return from_xgboost(booster[:rounds] if rounds else booster, numbers, missing)

    def learnt() -> Any:
        labels = [coding.labels for coding in categories.values()]
        if (read := ensemble()) is not None:
            fit = read.numbers()
        else:
            saved = json.loads((booster[:rounds] if rounds else booster).save_raw("json"))
            fit = [saved["learner"][part] for part in ("gradient_booster", "learner_model_param")]
        return [booster.feature_names, labels, float(missing), fit]

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contribs=True), rows.shape[1])

    objective = learner["objective"]["name"]
    if objective == "reg:quantileerror" and _sorts_quantiles(booster, learner):
        objective += ", sorted"
    vector_leaves = learner["learner_train_param"].get("multi_strategy") == "multi_output_tree"
    return Model(
        margin,
        description=describe(model),
        names=booster.feature_names or unnamed(booster.num_features()),
        ensemble=ensemble,
        categories=lambda rows: categories,
        learnt=learnt,
        tree_shap=tree_shap if trees and not vector_leaves else None,
        precision=SINGLE,
        **_scale_and_classes(model, objective),
    )


def _sorts_quantiles(booster: Any, learner: dict[str, Any]) -> bool:
    """Newer versions put each row's quantiles in order, so a prediction is no sum of trees."""
    import xgboost

    count = int(learner["learner_model_param"]["num_target"])
    row = xgboost.DMatrix(
        np.full((1, booster.num_features()), np.nan),
        base_margin=np.linspace([1e30], [-1e30], count, axis=1),
    )
    quantiles = booster.predict(row, validate_features=False).ravel()
    return bool(quantiles[0] < quantiles[-1])


def _xgboost_categories(booster: Any) -> dict[int, Categories]:
    coded = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if not coded:
        return {}
    stored = xgboost_trees(json.loads(booster.save_raw("json"))).get("cats", {}).get("enc")
    return {j: _stored_labels(stored[j]) if stored else Categories(None) for j in coded}


def _stored_labels(stored: dict[str, Any]) -> Categories:
    """Read one column's categories: numbers, or the bytes of text and the offsets that part them.

    From pandas, XGBoost counts the offsets in characters and drops the bytes past the last one.
    Beyond ASCII its record is then garbled, and its own recoding sends rows the wrong way. Such a
    record can only confirm a full list of labels that comes with the rows.
    """
    if "offsets" not in stored:
        return Categories(stored["values"], closed=True)
    text, offsets = bytes(byte % 256 for byte in stored["values"]), stored["offsets"]
    spans = itertools.pairwise(offsets)
    labels: list[Hashable] = [text[start:stop].decode(errors="replace") for start, stop in spans]
    if text.isascii():
        return Categories(labels, closed=True)

    def confirm(offered: list[Hashable]) -> list[Hashable] | None:
        if set(labels) <= set(offered):
            return labels
        first = [str(label) for label in offered[: len(labels)]]
        cuts = [0, *itertools.accumulate(map(len, first))]
        return [*first] if cuts == offsets and "".join(first).encode().startswith(text) else None

    return Categories(None, closed=True, confirm=confirm)


def _lightgbm(model: Any) -> Model:
    booster = getattr(model, "booster_", model)
    text = booster.model_to_string()
    settings = dict(line.partition("=")[::2] for line in text.partition("\n\n")[0].splitlines())
    # In random-forest mode the prediction averages the trees, but the raw score sums them.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    divisor = rounds if "average_output" in settings else 1
    declared = re.search(r"\n\[categorical_feature: ([\d,]+)\]", text)
    coded = sorted(map(int, declared[1].split(","))) if declared else []

    def categories(rows: Any) -> dict[int, Categories]:
        return _lightgbm_categories(rows, booster.pandas_categorical, coded)

    def numbers(rows: Any) -> Any:
        return to_matrix(rows, categories(rows))

    def ask(rows: Any, **what: bool) -> Any:
        if is_sparse(rows):  # Its contributions would be sparse too, and a list for classes.
            rows = rows.toarray()
        readable = rows if _as_in_training(rows, categories(rows)) else numbers(rows)
        return booster.predict(readable, **what) / divisor

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contrib=True), rows.shape[1])

    def learnt() -> Any:
        labels = [[*map(str, known)] for known in booster.pandas_categorical or ()]
        return [booster.feature_name(), labels, divisor, "".join(_LIGHTGBM_FIT.findall(text))]

    return Model(
        lambda rows: ask(rows, raw_score=True),
        description=describe(model),
        names=booster.feature_name(),
        ensemble=functools.cache(lambda: from_lightgbm(booster, text, numbers)),
        tree_shap=None if "\nis_linear=1" in text else tree_shap,
        categories=categories,
        learnt=learnt,
        **_scale_and_classes(model, settings.get("objective", "")),
    )


def _lightgbm_categories(
    rows: Any, labels: list[list[Hashable]] | None, coded: list[int]
) -> dict[int, Categories]:
    """LightGBM keeps a list of labels for each categorical column, but not whose list it is."""
    frame = nw.from_native(rows, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return {}
    typed = [j for j, dtype in enumerate(frame.schema.dtypes()) if is_categorical(dtype)]
    if not labels:
        return dict.fromkeys(typed if labels is None else [], Categories(None))
    # A column of nulls can have any type, so it says nothing.
    textual = [
        j
        for j, column in enumerate(columns_of(frame))
        if j in typed or (column.dtype == nw.String and column.null_count() < len(column))
    ]
    # The features declared as categorical leave out ordered columns, and may include plain codes.
    for positions in (textual, sorted({*textual, *coded})):
        if len(positions) == len(labels):
            return {j: Categories(known) for j, known in zip(positions, labels, strict=True)}
    raise RegimelensError(
        f"The model was fitted on {counted(len(labels), 'categorical column')}, and the rows have "
        f"{len(textual):,}. Give those columns, and no others, a categorical type"
        f"{' with --categorical' * ON_COMMAND_LINE.get()}."
    )


def _catboost(model: Any) -> Model:
    import catboost

    def pooled(rows: Any) -> Any:
        frame = nw.from_native(rows, pass_through=True)
        columns = columns_of(frame) if isinstance(frame, nw.DataFrame) else []
        labelled = (columns[j] for j in model.get_cat_feature_indices() if j < len(columns))
        # CatBoost refuses these too, but from Polars it may crash the interpreter instead.
        if floats := [column.name for column in labelled if column.dtype.is_float()]:
            raise RegimelensError(
                f"The model takes categories in {listing(floats)}, which holds floats. Cast it to "
                "integers or text, as for fitting."
            )
        return catboost.Pool(
            labels_via_pandas(wide_as_floats(rows)),
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices() or None,
            embedding_features=model.get_embedding_feature_indices() or None,
        )

    def raw_score(rows: Any) -> Any:
        pool = pooled(rows)
        return catboost.CatBoost.predict(model, pool, "RawFormulaVal")

    # CatBoost explains no model that has been rescaled, though the values only scale with it.
    factor, bias = model.get_scale_and_bias()
    unscaled = model
    if factor != 1:
        unscaled = model.copy()
        unscaled.set_scale_and_bias(1, np.zeros(np.size(bias)).tolist())

    def tree_shap(rows: Any) -> Floats:
        pool = pooled(rows)
        contributions = unscaled.get_feature_importance(pool, type="ShapValues")
        terms: Floats = factor * outputs_last(contributions, rows.shape[1])
        terms[:, -1] += 0 if unscaled is model else bias
        return terms

    def learnt() -> Any:
        # Its JSON files lose the last digits of a double, and the order of uneven trees' leaves.
        leaves = np.sort(single(model.get_leaf_values()))
        return [model.feature_names_, model.get_borders(), single(np.append(bias, factor)), leaves]

    return Model(
        raw_score,
        description=describe(model),
        names=list(model.feature_names_),
        tree_shap=tree_shap,
        learnt=learnt,
        **_scale_and_classes(model, _catboost_loss(model)),
    )


def _catboost_loss(model: Any) -> str:
    """A sum of models has no parameters, and keeps a loss only if its parts had one in common."""
    metadata = dict(model.get_metadata())
    loss = json.loads(metadata.get("params") or "{}").get("loss_function")
    return str((loss or json.loads(metadata.get("loss_function") or "{}")).get("type", ""))
