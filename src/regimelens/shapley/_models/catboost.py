"""CatBoost: its raw score, its trees, its own TreeSHAP, and its files."""

import functools
import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._base import RegimelensError, listing
from ..._stats import Floats
from .._numbers import single
from .._rows.adapters import labels_via_pandas, wide_as_floats
from .._rows.tables import columns_of
from .boosters import booster_classes, is_json_with, outputs_last, predicts_as_its_library, scale_of
from .catboost_trees import read_trees
from .classes import describe, inherits
from .model import Model
from .reader import FileFormat, Reader
from .readers import is_from_a_library

OBJECTIVES = {
    "prediction": {"RMSE", "MultiRMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq"},
    "log-odds": {"Logloss", "CrossEntropy"},
    "log": {"Poisson", "Tweedie"},
}
_CBM_START = b"CBM1"


def _read(model: Any) -> Model:
    import catboost

    def pooled(rows: Any) -> Any:
        frame = nw.from_native(rows, pass_through=True)
        columns = columns_of(frame) if isinstance(frame, nw.DataFrame) else []
        labelled = (columns[j] for j in model.get_cat_feature_indices() if j < len(columns))
        # CatBoost refuses these too, but from Polars it may crash the interpreter instead.
        if float_columns := [column.name for column in labelled if column.dtype.is_float()]:
            raise RegimelensError(
                f"The model takes categories in {listing(float_columns)}, which holds floats. "
                "Cast it to integers or text, as for fitting."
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
        if unscaled is not model:
            terms[:, -1] += bias
        return terms

    scale = scale_of(_loss(model), OBJECTIVES)
    known = Model(
        raw_score,
        description=describe(model),
        is_library_code=is_from_a_library(model),
        names=list(model.feature_names_),
        ensemble=functools.cache(lambda: read_trees(model, pooled)),
        tree_shap=tree_shap,
        learnt=lambda: _learnt(model),
        scale=scale,
        softmax=_loss(model) == "MultiClass",
        classes=booster_classes(model, scale),
    )
    return _with_filled_leaves(known, model) if _has_filled_leaves(model) else known


def _has_filled_leaves(model: Any) -> bool:
    """Whether a leaf that no training row reached has a value, as monotone constraints give it."""
    try:
        weights = model.get_leaf_weights()
    except AssertionError:  # It kept no weights, or has several outputs and so no constraints.
        return False
    values = model.get_leaf_values()
    return len(values) == len(weights) and bool(values[weights == 0].any())


def _with_filled_leaves(known: Model, model: Any) -> Model:
    """Keep CatBoost's own values of such a model apart from the engine's.

    CatBoost counts the explained rows as training rows, and takes a leaf that is still empty for 0.
    So its values never stand in for the engine's. Stored summaries may hold them, and the marks in
    the description and the fingerprint make those count as another model's.
    """

    def pathless() -> str | None:
        if known.ensemble() is not None:
            return None
        return "its trees cannot be read, and CatBoost's own values would depend on the batch"

    return replace(
        known,
        description=f"{known.description} with filled leaves",
        learnt=lambda: ["filled leaves", _learnt(model)],
        tree_shap=None,
        pathless=pathless,
    )


def _learnt(model: Any) -> Any:
    """What tells this fit from another, as far as CatBoost's JSON files keep it.

    They lose the last digits of a double, and the order of the leaves in uneven trees.
    """
    factor, bias = model.get_scale_and_bias()
    leaves, biases = single(model.get_leaf_values()), single(np.ravel(bias))
    if len(np.unique(biases)) < len(biases):
        # Equal biases, as classes have, do not say which output is which. The leaves then must,
        # or a fit on the same classes in another order would pass for this one.
        leaves = leaves.reshape(-1, len(biases)) + 0.0  # The sum turns -0.0 into 0.0.
    scale_and_bias = single(np.append(bias, factor))
    return [model.feature_names_, model.get_borders(), scale_and_bias, np.sort(leaves, axis=0)]


def _loss(model: Any) -> str:
    """A sum of models has no parameters, and keeps a loss only if its parts had one in common."""
    metadata = dict(model.get_metadata())
    loss = json.loads(metadata.get("params") or "{}").get("loss_function")
    return str((loss or json.loads(metadata.get("loss_function") or "{}")).get("type", ""))


def _is_model_file(content: bytes) -> bool:
    return content.startswith(_CBM_START) or is_json_with("features_info", content)


def _load(file: Path, content: bytes) -> Any:
    kind = "cbm" if content.startswith(_CBM_START) else "json"
    return import_module("catboost").CatBoost().load_model(str(file), format=kind)


READER = Reader(
    library="catboost",
    is_booster=True,
    recognises=lambda model: inherits(model, "catboost", "CatBoost"),
    can_read=lambda model: predicts_as_its_library(model, "catboost"),
    read=_read,
    is_fitted=lambda model: bool(model.is_fitted()),
    predicts_scores=lambda model: describe(model) == "catboost.CatBoost",
    adapter=lambda model: labels_via_pandas,
    files=FileFormat(name="CatBoost's cbm or JSON", matches=_is_model_file, load=_load),
)
