"""XGBoost: its raw score, its trees, its own TreeSHAP, and its files."""

import functools
import itertools
import json
import re
from collections.abc import Hashable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._stats import Floats
from .._numbers import SINGLE, single
from .._rows.adapters import labels_via_pandas
from .._rows.matching import placeholders
from .._rows.matrix import Categories, to_matrix
from .._rows.tables import Rows
from .boosters import (
    as_in_training,
    booster_classes,
    is_json_with,
    outputs_last,
    predicts_as_its_library,
    scale_of,
)
from .classes import describe, inherits
from .ensemble import Ensemble
from .model import Model
from .reader import Adapter, FileFormat, Reader
from .readers import is_from_a_library
from .treelite_trees import Encode, from_treelite

OBJECTIVES = {
    "prediction": {
        "reg:squarederror",
        "reg:squaredlogerror",
        "reg:absoluteerror",
        "reg:quantileerror",
        "reg:pseudohubererror",
    },
    "log-odds": {"binary:logistic", "binary:logitraw", "reg:logistic"},
    "log": {"count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"},
}
_EXPECTILE = "reg:expectileerror"
# A Booster does not know which number marks a missing cell, so `load_model` notes it under this
# attribute. XGBoost keeps attributes in every copy.
_MISSING = "regimelens_missing"


def _is_bare(model: Any) -> bool:
    """Whether this is a Booster, and not one of the estimators that hold one."""
    return inherits(model, "xgboost", "Booster")


def _booster_of(model: Any) -> Any:
    return model if _is_bare(model) else model.get_booster()


def _missing_of(model: Any) -> float:
    """The number that marks a missing cell, as NaN always does."""
    stated = model.attr(_MISSING) if _is_bare(model) else model.missing
    return np.nan if stated is None else float(stated)


def _state_missing(model: Any, missing: float) -> bool:
    if _is_bare(model):
        model.set_attr(**{_MISSING: repr(missing)})
    return _is_bare(model)


def _read(model: Any) -> Model:
    import xgboost

    bare, booster = _is_bare(model), _booster_of(model)
    learner = json.loads(booster.save_config())["learner"]
    has_trees = learner["gradient_booster"]["name"] != "gblinear"
    is_expectile = learner["objective"]["name"] == _EXPECTILE
    # After early stopping, the estimator predicts with the best round and a Booster with all.
    best = None if bare or not has_trees else booster.attr("best_iteration")
    rounds = 0 if best is None else int(best) + 1
    missing = _missing_of(model)
    categories = _stored_categories(booster)

    def numbers(rows: Any) -> Any:
        return to_matrix(rows, categories, absent=np.nan)

    def readable(rows: Any) -> Any:
        return rows if as_in_training(rows, categories) else numbers(rows)

    def ask(rows: Any, **what: bool) -> Any:
        rows = readable(rows)
        is_frame = nw.dependencies.is_into_dataframe(rows)
        matrix = xgboost.DMatrix(
            rows,
            missing=missing,
            feature_names=booster.feature_names,
            feature_types=None if is_frame else booster.feature_types,
            enable_categorical=True,
        )
        return booster.predict(matrix, iteration_range=(0, rounds), **what)

    def margin(rows: Any) -> Any:
        if bare or not has_trees:
            return ask(rows, output_margin=True)
        return model.predict(readable(rows), output_margin=True)

    @functools.cache
    def ensemble() -> Ensemble | None:
        if not has_trees:
            return None
        used = booster[:rounds] if rounds else booster
        return (_expectile_ensemble if is_expectile else _ensemble)(used, numbers, missing)

    def learnt() -> Any:
        labels = [coding.labels for coding in categories.values()]
        # Stored summaries know a model of expectiles by its saved form.
        if not is_expectile and (read := ensemble()) is not None:
            fit = read.numbers()
        else:
            saved = json.loads((booster[:rounds] if rounds else booster).save_raw("json"))
            fit = [saved["learner"][part] for part in ("gradient_booster", "learner_model_param")]
        return [booster.feature_names, labels, missing, fit]

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contribs=True), rows.shape[1])

    objective = learner["objective"]["name"]
    if objective == "reg:quantileerror" and _sorts_quantiles(booster, learner):
        objective += ", sorted"
    scale = scale_of(objective, OBJECTIVES)
    vector_leaves = learner["learner_train_param"].get("multi_strategy") == "multi_output_tree"
    return Model(
        margin,
        description=describe(model),
        is_library_code=is_from_a_library(model),
        names=booster.feature_names or placeholders(booster.num_features()),
        ensemble=ensemble,
        learnt=learnt,
        tree_shap=tree_shap if has_trees and not vector_leaves else None,
        precision=SINGLE,
        scale=scale,
        softmax=objective.startswith("multi:soft"),
        classes=booster_classes(model, scale),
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


def _stored_categories(booster: Any) -> dict[int, Categories]:
    coded = [position for position, kind in enumerate(booster.feature_types or []) if kind == "c"]
    if not coded:
        return {}
    stored = _trees_of(json.loads(booster.save_raw("json"))).get("cats", {}).get("enc")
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


def _categories(model: Any, rows: Rows) -> dict[int, Categories]:
    """Only a frame holds labels. An array holds their codes."""
    return _stored_categories(_booster_of(model)) if isinstance(rows, nw.DataFrame) else {}


def _adapter(model: Any) -> Adapter:
    if not _is_bare(model):
        return labels_via_pandas
    import xgboost

    names, missing = model.feature_names, _missing_of(model)
    return lambda rows: xgboost.DMatrix(
        labels_via_pandas(rows), missing=missing, feature_names=names, enable_categorical=True
    )


def _trees_of(document: dict[str, Any]) -> Any:
    """The part of a saved XGBoost model that holds its trees and the labels of its categories."""
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _ensemble(booster: Any, numbers: Encode, missing: float) -> Ensemble | None:
    """Read all rounds of a booster. `numbers` turns rows into a matrix, categories as codes."""
    import treelite

    coded = [j for j, kind in enumerate(booster.feature_types or []) if kind == "c"]

    def encode(rows: Any) -> NDArray[Any]:
        matrix = single(numbers(rows))
        matrix[matrix == np.float32(missing)] = np.nan
        # A code between -1 and 0 is no category here, though its whole part is 0.
        matrix[:, coded] = np.floor(matrix[:, coded])
        return matrix

    try:
        if coded:  # treelite refuses a model that stores the names of its categories.
            document = json.loads(booster.save_raw("json"))
            _trees_of(document).pop("cats", None)
            model = treelite.frontend.from_xgboost_json(json.dumps(document))
        else:
            model = treelite.frontend.from_xgboost(booster)
    except treelite.TreeliteError:
        return None
    return from_treelite(model, "sum_hess", encode)


def _expectile_ensemble(booster: Any, numbers: Encode, missing: float) -> Ensemble | None:
    """Read the trees under an objective that treelite knows, and ask XGBoost for their offsets."""
    import xgboost

    document = json.loads(booster.save_raw("json"))
    plain = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
    document["learner"]["objective"] = plain
    _trees_of(document).pop("cats", None)
    relabelled = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    if (ensemble := _ensemble(relabelled, numbers, missing)) is None:
        return None
    row = np.full((1, booster.num_features()), np.nan)
    whole, trees_alone = (
        booster.inplace_predict(row, predict_type="margin", validate_features=False, base_margin=x)
        for x in (None, np.zeros((1, len(ensemble.offsets))))
    )
    return replace(ensemble, offsets=np.ravel(whole).astype(np.float64) - np.ravel(trees_alone))


def _is_model_file(content: bytes) -> bool:
    """The key `learner` usually comes first, in JSON or UBJSON, which saves parsing the file."""
    if re.match(rb'\s*\{\s*"learner"|\{[LlIiU].{1,8}learner', content, re.DOTALL):
        return True
    return is_json_with("learner", content)


def _load(_: Path, content: bytes) -> Any:
    booster = import_module("xgboost").Booster(model_file=bytearray(content.lstrip()))
    best = booster.attr("best_iteration")
    linear = json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear"
    # The estimator that wrote the file predicted with its best round, and a Booster uses all.
    if best is not None and booster.attr("scikit_learn") is not None and not linear:
        return _first_rounds(booster, int(best) + 1)
    return booster


def _first_rounds(booster: Any, rounds: int) -> Any:
    """Slice an XGBoost model. Some versions drop the labels of its categories in doing so."""
    if "c" not in (booster.feature_types or ()):
        return booster[:rounds]
    whole, part = (json.loads(each.save_raw("json")) for each in (booster, booster[:rounds]))
    if "cats" in _trees_of(whole):
        _trees_of(part)["cats"] = _trees_of(whole)["cats"]
    return type(booster)(model_file=bytearray(json.dumps(part, ensure_ascii=False).encode()))


READER = Reader(
    library="xgboost",
    is_booster=True,
    recognises=lambda model: inherits(model, "xgboost", "Booster", "XGBModel"),
    can_read=lambda model: predicts_as_its_library(model, "xgboost"),
    read=_read,
    adapter=_adapter,
    categories=_categories,
    state_missing=_state_missing,
    files=FileFormat(name="XGBoost's JSON or UBJSON", matches=_is_model_file, load=_load),
)
