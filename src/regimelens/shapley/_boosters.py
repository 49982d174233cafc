"""XGBoost, LightGBM and CatBoost: their raw scores and their own path-dependent TreeSHAP."""

import json
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from regimelens._errors import require
from regimelens.shapley._model import Model, classes_of, inherits, unnamed
from regimelens.shapley._numbers import Floats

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


def read_booster(model: Any) -> Model | None:
    """Describe a gradient booster, or return None for any other model."""
    if inherits(model, "xgboost", "Booster", "XGBModel"):
        return _xgboost(model)
    if inherits(model, "lightgbm", "Booster", "LGBMModel"):
        return _lightgbm(model)
    if inherits(model, "catboost", "CatBoost"):
        return _catboost(model)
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


def _categories_via_pandas(rows: Any) -> Any:
    """LightGBM and CatBoost can crash the interpreter on categories from Polars or Arrow."""
    frame = nw.from_native(rows, pass_through=True)
    if isinstance(frame, nw.DataFrame) and any(
        dtype in (nw.Categorical, nw.Enum) for dtype in frame.schema.dtypes()
    ):
        require("pandas", extra="pandas", purpose="A booster with categorical columns")
        return frame.to_pandas()
    return rows


def _xgboost(model: Any) -> Model:
    import xgboost

    bare = isinstance(model, xgboost.Booster)
    booster = model if bare else model.get_booster()
    learner = json.loads(booster.save_config())["learner"]
    trees = learner["gradient_booster"]["name"] != "gblinear"
    # After early stopping, the estimator predicts with the best round and a Booster with all.
    best = None if bare or not trees else booster.attr("best_iteration")
    rounds = (0, 0 if best is None else int(best) + 1)

    def ask(rows: Any, **what: bool) -> Any:
        matrix = xgboost.DMatrix(
            rows,
            missing=np.nan if bare else model.missing,
            feature_names=booster.feature_names,
            feature_types=booster.feature_types if isinstance(rows, np.ndarray) else None,
            enable_categorical=True,
        )
        return booster.predict(matrix, iteration_range=rounds, **what)

    def margin(rows: Any) -> Any:
        return ask(rows, output_margin=True) if bare else model.predict(rows, output_margin=True)

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contribs=True), rows.shape[1])

    vector_leaves = learner["learner_train_param"].get("multi_strategy") == "multi_output_tree"
    return Model(
        margin,
        names=booster.feature_names or unnamed(booster.num_features()),
        tree_shap=tree_shap if trees and not vector_leaves else None,
        **_scale_and_classes(model, learner["objective"]["name"]),
    )


def _lightgbm(model: Any) -> Model:
    booster = getattr(model, "booster_", model)
    header = booster.model_to_string(num_iteration=1).partition("\n\n")[0].splitlines()
    settings = dict(line.partition("=")[::2] for line in header)
    # In random-forest mode the prediction averages the trees, but the raw score sums them.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    divisor = rounds if "average_output" in settings else 1

    def ask(rows: Any, **what: bool) -> Any:
        return booster.predict(_categories_via_pandas(rows), **what) / divisor

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contrib=True), rows.shape[1])

    linear_leaves = booster.params.get("linear_tree") or booster.params.get("linear_trees")
    return Model(
        lambda rows: ask(rows, raw_score=True),
        names=booster.feature_name(),
        tree_shap=None if linear_leaves else tree_shap,
        **_scale_and_classes(model, settings.get("objective", "")),
    )


def _catboost(model: Any) -> Model:
    import catboost

    def pooled(rows: Any) -> Any:
        arrow = nw.dependencies.is_pyarrow_table(rows)  # Which CatBoost cannot read.
        return catboost.Pool(
            rows.to_pandas() if arrow else _categories_via_pandas(rows),
            cat_features=model.get_cat_feature_indices(),
            text_features=model.get_text_feature_indices() or None,
            embedding_features=model.get_embedding_feature_indices() or None,
        )

    def tree_shap(rows: Any) -> Floats:
        contributions = model.get_feature_importance(pooled(rows), type="ShapValues")
        return outputs_last(contributions, rows.shape[1])

    return Model(
        lambda rows: catboost.CatBoost.predict(model, pooled(rows), "RawFormulaVal"),
        names=list(model.feature_names_),
        tree_shap=tree_shap,
        **_scale_and_classes(model, model.get_all_params()["loss_function"].partition(":")[0]),
    )
