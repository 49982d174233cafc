"""Turn a model of treelite, which parses XGBoost and LightGBM, into an `Ensemble`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ensemble import Ensemble, Tree

Encode = Callable[[Any], NDArray[Any]]


_NUMERIC_NODE, _CATEGORICAL_NODE = 1, 2
_LESS_THAN, _AT_MOST = 2, 3


def from_treelite(model: Any, cover: str, encode: Encode) -> Ensemble | None:
    """`cover` names the field of the nodes' weights. None if some tree cannot be read exactly."""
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
