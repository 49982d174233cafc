"""Read the trees of CatBoost from its JSON export, the only form that holds all of their splits.

A split on categories tests a hash of a label, or a statistic of the target for some combination
of labels and other columns. CatBoost itself answers those tests, and each answer becomes a derived
feature of 0 or 1.

Without a background, the categorical columns of a combination are one player, whose value they
share equally, as in CatBoost.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError
from .._numbers import single
from .._rows.adapters import labels_via_pandas, wide_as_floats
from .._rows.matrix import to_matrix
from .._rows.tables import columns_of, frame_of
from .ensemble import Derived, Ensemble, Tree

# A part of the export.
Json = dict[str, Any]
# A split's feature, its threshold, and whether NaN goes left.
Condition = tuple[int, float, bool]

# Reading the export takes over ten times the memory of the binary file, so that has a limit.
_MOST_BYTES = 2**26
_ON_NUMBERS, _ON_LABEL, _ON_STATISTIC = "FloatFeature", "OneHotFeature", "OnlineCtr"
_TESTS_PER_TREE = 8
# CatBoost gives a row's leaf in every tree at once, so it is asked for this many at a time.
_MOST_INDEXES = 2**23


def read_trees(model: Any, pooled: Callable[[Any], Any]) -> Ensemble | None:
    """Read a model, or give None if it cannot be read. `pooled` makes a `Pool` of some rows."""
    import catboost

    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return None
    try:
        document = _export(model) if model.tree_count_ else None
        return None if document is None else _ensemble(model, document, pooled)
    except (catboost.CatBoostError, OSError, ValueError):
        return None


def _export(model: Any) -> Json | None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model")
        model.save_model(str(file), format="cbm")
        if file.stat().st_size > _MOST_BYTES:
            return None
        model.save_model(str(file), format="json")
        document: Json = json.loads(file.read_bytes())
    return document


def _ensemble(model: Any, document: Json, pooled: Callable[[Any], Any]) -> Ensemble | None:
    is_symmetric = "oblivious_trees" in document
    if is_symmetric:
        saved = document["oblivious_trees"]
        splits = [split for tree in saved for split in tree["splits"] or ()]
        has_covers = all(tree.get("leaf_weights") for tree in saved)
    else:
        saved = [_nodes(root) for root in document["trees"]]
        splits = [node["split"] for nodes in saved for node in nodes if "split" in node]
        has_covers = all("split" in node or "weight" in node for nodes in saved for node in nodes)
    kinds = {split["split_type"] for split in splits}
    if not has_covers or not kinds <= {_ON_NUMBERS, _ON_LABEL, _ON_STATISTIC}:
        return None
    if not is_symmetric and not _keeps_statistics(document):
        return None

    features, width = document["features_info"], len(model.feature_names_)
    numeric = _by_index(features, "float_features")
    tests = {split["split_index"]: split for split in splits if split["split_type"] != _ON_NUMBERS}
    positions = {index: width + position for position, index in enumerate(tests)}

    def condition(split: Json) -> Condition:
        if split["split_type"] != _ON_NUMBERS:
            return positions[split["split_index"]], 0.5, True
        feature = numeric[split["float_feature_index"]]
        nan_is_high = feature["has_nans"] and feature["nan_value_treatment"] == "AsTrue"
        return feature["flat_feature_index"], float(np.float32(split["border"])), not nan_is_high

    columns = [feature["flat_feature_index"] for feature in numeric.values()]
    answer = None
    if tests:
        asker, asked = (model, saved) if is_symmetric else _asking_all(document, [*tests.values()])
        answer = _answering(asker, asked, list(tests))

    def encode(rows: Any) -> NDArray[Any]:
        if len(columns) == width:
            return _numbers(rows)
        matrix = np.zeros((rows.shape[0], width + len(tests)), np.float32, order="F")
        if columns:
            matrix[:, columns] = _numbers(_columns_at(rows, columns))
        if answer is not None:
            matrix[:, width:] = answer(pooled(rows))
        return matrix

    read = _symmetric_tree if is_symmetric else _uneven_tree
    trees = [read(tree, condition) for tree in saved]
    factor, bias = model.get_scale_and_bias()
    origins = _origins(features)
    return Ensemble(
        trees=trees,
        offsets=np.zeros(trees[0].values.shape[1]) + bias,
        encode=encode,
        weight=factor,
        derived=[origins[index] for index in tests],
        is_symmetric=is_symmetric,
    )


def _symmetric_tree(saved: Json, condition: Callable[[Json], Condition]) -> Tree:
    """Number the nodes level by level. The last split is the root: the top bit of a leaf."""
    conditions = [condition(split) for split in reversed(saved["splits"] or ())]
    leaves = 2 ** len(conditions)
    nodes = np.arange(2 * leaves - 1)
    levels = np.repeat(np.arange(len(conditions) + 1), 2 ** np.arange(len(conditions) + 1))
    feature, threshold, missing_left = map(np.array, zip(*conditions, (0, 0.0, True), strict=True))
    covers = [np.array(saved["leaf_weights"], np.float64)]
    while len(covers[-1]) > 1:
        covers.append(covers[-1].reshape(-1, 2).sum(axis=1))
    values = np.array(saved["leaf_values"], np.float64).reshape(leaves, -1)
    return Tree(
        left=np.where(nodes < leaves - 1, 2 * nodes + 1, -1),
        right=2 * nodes + 2,
        feature=feature[levels],
        threshold=threshold[levels],
        missing_left=missing_left[levels],
        cover=np.concatenate(covers[::-1]),
        values=np.vstack([np.zeros_like(values[1:]), values]),
    )


def _nodes(root: Json) -> list[Json]:
    """The nodes of an uneven tree, level by level."""
    nodes = [root]
    for node in nodes:
        if "split" in node:
            nodes += [node["left"], node["right"]]
    return nodes


def _uneven_tree(nodes: list[Json], condition: Callable[[Json], Condition]) -> Tree:
    is_split = np.array(["split" in node for node in nodes])
    left = np.where(is_split, 2 * is_split.cumsum() - 1, -1)
    conditions = [condition(node["split"]) if "split" in node else (0, 0.0, True) for node in nodes]
    feature, threshold, missing_left = map(np.array, zip(*conditions, strict=True))
    cover = np.array([node.get("weight", 0) for node in nodes], np.float64)
    for position in np.flatnonzero(is_split)[::-1]:
        cover[position] = cover[left[position]] + cover[left[position] + 1]
    leaves = np.array([np.ravel(node["value"]) for node in nodes if "split" not in node])
    values = np.zeros((len(nodes), leaves.shape[1]))
    values[~is_split] = leaves
    return Tree(
        left=left,
        right=left + 1,
        feature=feature,
        threshold=threshold,
        missing_left=missing_left,
        cover=cover,
        values=values,
    )


def _by_index(features: Json, kind: str) -> dict[int, Json]:
    """The features of one kind, by the index that splits use. Unused ones may have been dropped."""
    return {feature["feature_index"]: feature for feature in features.get(kind, ())}


def _origins(features: Json) -> list[Derived]:
    """The columns behind each `split_index`. It counts borders, then labels, then statistics."""
    numeric = _by_index(features, "float_features")
    categorical = _by_index(features, "categorical_features")

    def column(element: Json) -> int:
        if "float_feature_index" in element:
            return int(numeric[element["float_feature_index"]]["flat_feature_index"])
        return int(categorical[element["cat_feature_index"]]["flat_feature_index"])

    origins = []
    for listed, key in [(numeric, "borders"), (categorical, "values")]:
        for feature in listed.values():
            alone = frozenset({feature["flat_feature_index"]})
            origins += [Derived(columns=alone, credited=alone)] * len(feature.get(key) or ())
    for statistic in features.get("ctrs", ()):
        elements = statistic["elements"]
        # CatBoost credits the columns whose labels are combined, and not those that it only tests.
        labelled = [each for each in elements if each["combination_element"] == "cat_feature_value"]
        origin = Derived(
            columns=frozenset(map(column, elements)), credited=frozenset(map(column, labelled))
        )
        origins += [origin] * len(statistic["borders"])
    return origins


def _answering(model: Any, trees: list[Json], tests: list[int]) -> Callable[[Any], NDArray[Any]]:
    """The function from a `Pool` to its answers, (rows, tests), given symmetric trees that ask all.

    A row's leaf in a symmetric tree has a bit for its answer at each level.
    """
    places = {
        split["split_index"]: (number, level)
        for number, tree in enumerate(trees)
        for level, split in enumerate(tree["splits"] or ())
    }
    numbers, levels = np.array([places[index] for index in tests], np.uint32).T
    step = max(1, _MOST_INDEXES // len(trees))

    def answer(pool: Any) -> NDArray[Any]:
        count = pool.num_row()
        answers = np.empty((count, len(tests)), np.uint8)
        for start in range(0, count, step):
            part = pool if count <= step else pool.slice(np.arange(start, min(start + step, count)))
            answers[start : start + step] = (
                model.calc_leaf_indexes(part)[:, numbers] >> levels
            ) & 1
        return answers

    return answer


def _asking_all(document: Json, tests: list[Json]) -> tuple[Any, list[Json]]:
    """A model with the same statistics, and its symmetric trees, which only ask these tests.

    In an uneven tree, a row's leaf tells nothing of the splits that are off its path.
    """
    import catboost

    trees = []
    for start in range(0, len(tests), _TESTS_PER_TREE):
        splits = tests[start : start + _TESTS_PER_TREE]
        leaves = [0] * 2 ** len(splits)
        trees.append({"splits": splits, "leaf_values": leaves, "leaf_weights": leaves})
    kept = {key: document[key] for key in ("features_info", "ctr_data") if key in document}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tests.json")
        file.write_text(json.dumps(kept | {"oblivious_trees": trees}, ensure_ascii=False), "utf-8")
        return catboost.CatBoost().load_model(str(file), format="json"), trees


def _keeps_statistics(document: Json) -> bool:
    """Whether CatBoost gets the same statistics of categories back when it loads this export.

    It writes one table for each combination of columns and kind of statistic, although each target
    and each way to bin a target has its own. It also reads fractions as zero.
    """
    if not (tables := document.get("ctr_data")):
        return True
    params = document.get("model_info", {}).get("params", {})
    if not (options := params.get("cat_feature_params")):  # A sum of models keeps no parameters.
        return False
    loss = params["loss_function"]["type"]
    is_one_target = not loss.startswith(("MultiRMSE", "MultiLogloss", "MultiCross", "Survival"))
    kinds = [*options.get("simple_ctrs", ()), *options.get("combinations_ctrs", ())]
    kinds += [kind for listed in options.get("per_feature_ctrs", {}).values() for kind in listed]
    binnings = {str(kind["target_binarization"]) for kind in kinds if "target_binarization" in kind}
    cells = (cell for table in tables.values() for cell in table["hash_map"])
    return is_one_target and len(binnings) <= 1 and not any(type(cell) is float for cell in cells)


def _columns_at(rows: Any, positions: list[int]) -> Any:
    frame = nw.from_native(rows, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return rows[:, positions]
    columns = columns_of(frame)
    return frame_of({columns[j].name: columns[j] for j in positions}).to_native()


def _numbers(rows: Any) -> NDArray[Any]:
    """Numeric columns in float32, as CatBoost compares them."""
    import catboost

    try:
        return single(to_matrix(rows))
    except RegimelensError:  # CatBoost also reads numbers that are spelled as text, but slowly.
        return np.asarray(catboost.Pool(labels_via_pandas(wide_as_floats(rows))).get_features())
