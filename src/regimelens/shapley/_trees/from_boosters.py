"""Read the trees of XGBoost and LightGBM through treelite, and add what it leaves out."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regimelens.shapley._numbers import single
from regimelens.shapley._trees.ensemble import Ensemble, Tree

Encode = Callable[[Any], NDArray[Any]]

_NUMERIC_NODE, _CATEGORICAL_NODE = 1, 2
_LESS_THAN, _AT_MOST = 2, 3
# LightGBM reads anything this near to zero as zero.
_LIGHTGBM_ZERO = float(np.float32(1e-35))
# These bits of its decision type say that a split is numeric, and what it takes as missing.
_KIND, _ON_ZERO, _ON_NAN = 0b1101, 0b0100, 0b1000


def xgboost_trees(document: dict[str, Any]) -> Any:
    """The part of a saved XGBoost model that holds its trees and the labels of its categories."""
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def from_xgboost(booster: Any, numbers: Encode, missing: float) -> Ensemble | None:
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
            xgboost_trees(document).pop("cats", None)
            model = treelite.frontend.from_xgboost_json(json.dumps(document))
        else:
            model = treelite.frontend.from_xgboost(booster)
    except treelite.TreeliteError:
        return None
    return _ensemble(model, "sum_hess", encode)


def from_lightgbm(booster: Any, text: str, numbers: Encode) -> Ensemble | None:
    """Read the rounds that a booster predicts with. `text` is its saved form."""
    import treelite

    zero_missing, nan_missing = _missing_types(text)
    if set(zero_missing) & set(nan_missing):  # Training went on under another rule.
        return None
    if zero_missing:  # treelite knows only NaN as missing, so the splits and the rows say NaN.
        booster = type(booster)(model_str=_zero_splits_as_nan(text))
    try:
        model = treelite.frontend.from_lightgbm(booster)
    except treelite.TreeliteError:
        return None

    def encode(rows: Any) -> NDArray[Any]:
        matrix = numbers(rows)
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu":
            matrix = single(matrix)
        matrix = np.where(np.abs(matrix) <= _LIGHTGBM_ZERO, 0.0, matrix)
        matrix[:, zero_missing] = np.where(matrix[:, zero_missing], matrix[:, zero_missing], np.nan)
        return matrix

    return _ensemble(model, "data_count", encode)


def _missing_types(text: str) -> tuple[list[int], list[int]]:
    """The features with a numeric split that takes zero as missing, and those with NaN alone."""
    features, decisions = (
        np.array(" ".join(re.findall(f"\n{key}=(.*)", text)).split(), dtype=np.int64)
        for key in ("split_feature", "decision_type")
    )
    zero, nan = (np.unique(features[decisions & _KIND == kind]) for kind in (_ON_ZERO, _ON_NAN))
    return zero.tolist(), nan.tolist()


def _zero_splits_as_nan(text: str) -> str:
    def rewrite(line: re.Match[str]) -> str:
        decisions = np.array(line[0].split(), dtype=np.int64)
        decisions[decisions & _KIND == _ON_ZERO] += _ON_NAN - _ON_ZERO
        return " ".join(map(str, decisions))

    # The trees change in length, and LightGBM can do without the list of their lengths.
    return re.sub("(?<=\ndecision_type=).*", rewrite, re.sub("\ntree_sizes=.*", "", text))


def _ensemble(model: Any, cover: str, encode: Encode) -> Ensemble | None:
    header = model.get_header_accessor()
    offsets = header.get_field("base_scores").astype(np.float64)
    # A model has several targets or several classes. A tree that serves all of them has -1.
    outputs = np.maximum(header.get_field("target_id") + header.get_field("class_id"), 0)
    width = int(header.get_field("leaf_vector_shape").prod())
    accessors = [model.get_tree_accessor(number) for number in range(len(outputs))]
    if not all(map(_has_known_splits, accessors)):
        return None
    trees = [
        _tree(accessor, cover, int(output), width)
        for accessor, output in zip(accessors, outputs, strict=True)
    ]
    if any(len(tree.cover) != len(tree.left) or tree.cover.min() < 0 for tree in trees):
        return None
    averaged = header.get_field("average_tree_output")[0]
    weight = len(offsets) / len(trees) if averaged else 1.0
    return Ensemble(trees=trees, offsets=offsets, encode=encode, weight=weight)


def _has_known_splits(accessor: Any) -> bool:
    kinds, comparisons = accessor.get_field("node_type"), accessor.get_field("cmp")
    used = set(comparisons[kinds == _NUMERIC_NODE].tolist())
    return bool(kinds.max() <= _CATEGORICAL_NODE) and used <= {_LESS_THAN, _AT_MOST}


def _tree(accessor: Any, cover: str, output: int, width: int) -> Tree:
    def read(name: str) -> NDArray[Any]:
        return np.array(accessor.get_field(name))  # A copy, since the model owns the original.

    left, threshold = read("cleft"), read("threshold").astype(np.float64)
    if width == 1:
        values = read("leaf_value")[:, None]
    else:
        starts = np.where(left < 0, read("leaf_vector_begin").astype(np.intp), 0)
        values = read("leaf_vector")[starts[:, None] + np.arange(width)]
    tree = Tree(
        left=left,
        right=read("cright"),
        feature=read("split_index"),
        threshold=np.where(read("cmp") == _LESS_THAN, np.nextafter(threshold, -np.inf), threshold),
        missing_left=read("default_left").astype(bool),
        cover=read(cover),
        values=values,
        output=output,
    )
    nodes = np.flatnonzero(read("node_type") == _CATEGORICAL_NODE).tolist()
    if not nodes:
        return tree
    codes, begin, end = (read(f"category_list{part}") for part in ("", "_begin", "_end"))
    swap = read("category_list_right_child").astype(bool)
    return replace(
        tree,
        left=np.where(swap, tree.right, tree.left),
        right=np.where(swap, tree.left, tree.right),
        missing_left=tree.missing_left ^ swap,
        categories={node: codes[begin[node] : end[node]] for node in nodes},
    )
