"""Read the trees of scikit-learn, which already keeps them as arrays.

treelite would refuse a single tree, and categories that are text.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import listing
from ..._stats import Floats
from .._numbers import single
from .._rows.adapters import for_sklearn
from .._rows.matrix import to_matrix
from .classes import inherits, library_of, predicts_as
from .ensemble import Ensemble, Tree, UnreadableError

# All that a node may hold. Another field could send rows another way, so it stops the reading.
_NODE_FIELDS = {
    *("left_child", "right_child", "feature", "threshold", "missing_go_to_left", "impurity"),
    *("n_node_samples", "weighted_n_node_samples", "split_kind", "left_cat_bitset"),
}
_HISTOGRAM_FIELDS = {
    *("left", "right", "feature_idx", "num_threshold", "missing_go_to_left", "gain", "depth"),
    *("value", "count", "is_leaf", "bin_threshold", "is_categorical", "bitset_idx"),
}
_LEAF, _NUMERIC, _BY_SET, _BY_HASH = -1, 0, 1, 2


def tree_reader(model: Any) -> Callable[[Any], Ensemble] | None:
    """The function that reads this model, if it is made of trees."""
    readers = {
        "BaseDecisionTree": _forest,
        "ForestRegressor": _forest,
        "ForestClassifier": _forest,
        "BaseGradientBoosting": _gradient_boosting,
        "BaseHistGradientBoosting": _histogram_boosting,
        "IsolationForest": _isolation_forest,
    }
    found = next((read for name, read in readers.items() if inherits(model, "sklearn", name)), None)
    if found is None or library_of(model) == "sklearn":
        return found
    # A subclass's own `fit` may have made members of another kind.
    members = np.asarray(getattr(model, "estimators_", []), dtype=object).ravel()
    return found if all(map(_is_plain_tree, members)) else None


def _is_plain_tree(member: Any) -> bool:
    return inherits(member, "sklearn", "BaseDecisionTree") and predicts_as(member, "sklearn")


def _encode(rows: Any) -> NDArray[Any]:
    return single(to_matrix(rows))


def _require_known(nodes: NDArray[Any], fields: set[str]) -> None:
    if unknown := sorted(set(nodes.dtype.names or ()) - fields):
        raise UnreadableError(f"its nodes hold {listing(unknown)}, which regimelens does not know")


def _members(bitset: NDArray[Any]) -> NDArray[np.intp]:
    """The codes in a set that is stored as 32-bit words."""
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))


def _tree(estimator: Any, output: int = 0) -> Tree:
    arrays = estimator.tree_
    nodes = arrays.__getstate__()["nodes"]
    _require_known(nodes, _NODE_FIELDS)
    tree = Tree(
        left=arrays.children_left,
        right=arrays.children_right,
        feature=arrays.feature,
        threshold=arrays.threshold,
        missing_left=arrays.missing_go_to_left,
        cover=arrays.weighted_n_node_samples,
        values=arrays.value.reshape(arrays.node_count, -1),
        output=output,
    )
    if "split_kind" not in nodes.dtype.names:  # Before scikit-learn 1.10, all splits are numeric.
        return tree
    kinds, bitsets = nodes["split_kind"], nodes["left_cat_bitset"]
    if not np.isin(kinds, [_LEAF, _NUMERIC, _BY_SET, _BY_HASH]).all():
        raise UnreadableError("it has a kind of split that regimelens does not know")
    by_set, by_hash = (np.flatnonzero(kinds == kind).tolist() for kind in (_BY_SET, _BY_HASH))
    return replace(
        tree,
        categories={node: _members(bitsets[node]) for node in by_set},
        seeds=dict(zip(by_hash, bitsets[by_hash, 0].tolist(), strict=True)),
    )


def _forest(model: Any) -> Ensemble:
    def encode(rows: Any) -> NDArray[Any]:
        if getattr(model, "is_categorical_", None) is None:
            return _encode(rows)
        return _encode(model._preprocess_X(for_sklearn(rows), reset=False))

    trees = [_tree(estimator) for estimator in getattr(model, "estimators_", [model])]
    offsets = np.zeros(trees[0].values.shape[1])
    return Ensemble(trees=trees, offsets=offsets, encode=encode, weight=1 / len(trees))


def _gradient_boosting(model: Any) -> Ensemble:
    start = model.init_
    dummy = inherits(start, "sklearn", "DummyRegressor", "DummyClassifier")
    if start != "zero" and not (dummy and start.strategy != "stratified"):
        raise UnreadableError("its init= estimator is not a constant")
    trees = [_tree(tree, output) for (_, output), tree in np.ndenumerate(model.estimators_)]
    offsets = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
    return Ensemble(trees=trees, offsets=offsets, encode=_encode, weight=model.learning_rate)


def _isolation_forest(model: Any) -> Ensemble:
    """The outlier score is 2 ** -(mean path length / a typical one), so its log is a sum."""
    trees = []
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        tree, arrays = _tree(estimator), estimator.tree_
        lengths = arrays.compute_node_depths() - 1 + _typical_length(arrays.n_node_samples)
        if len(columns) < model.n_features_in_:  # Otherwise the list is drawn but not applied.
            tree = replace(tree, feature=columns[np.maximum(tree.feature, 0)])
        trees.append(replace(tree, values=lengths[:, None]))
    total = len(trees) * float(_typical_length(np.array(model.max_samples_)))
    if total == 0:  # Trees of one row isolate nothing, and every score is a half.
        return Ensemble(trees=[], offsets=np.log([0.5]), encode=_encode)
    return Ensemble(trees=trees, offsets=np.zeros(1), encode=_encode, weight=-math.log(2) / total)


def _typical_length(rows: NDArray[Any]) -> Floats:
    """The mean depth at which random splits isolate one of this many rows."""
    harmonic: Floats = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    lengths: Floats = 2 * harmonic - 2 * (rows - 1) / np.maximum(rows, 1)
    return np.where(rows > 2, lengths, np.maximum(rows - 1.0, 0))


def _histogram_boosting(model: Any) -> Ensemble:
    categorical = np.zeros(model.n_features_in_, bool)
    categorical |= False if model.is_categorical_ is None else model.is_categorical_
    # The model moves its categorical columns to the front, and numbers its features that way.
    order = np.argsort(~categorical, kind="stable")

    def encode(rows: Any) -> NDArray[Any]:
        if not categorical.any():
            return to_matrix(rows)
        return to_matrix(model._preprocess_X(for_sklearn(rows), reset=False))[:, np.argsort(order)]

    trees = [
        _histogram_tree(predictor, order, output)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    return Ensemble(trees=trees, offsets=np.ravel(model._baseline_prediction), encode=encode)


def _histogram_tree(predictor: Any, order: NDArray[np.intp], output: int) -> Tree:
    nodes = predictor.nodes
    _require_known(nodes, _HISTOGRAM_FIELDS)
    return Tree(
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        feature=order[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        values=nodes["value"][:, None],
        output=output,
        categories={
            node: _members(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"]).tolist()
        },
    )
