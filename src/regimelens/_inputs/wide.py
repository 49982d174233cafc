"""Layouts that give each row all its values: columns, vectors and arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from .._engines.base import NUMERIC, Table, Vector
from .._engines.memory import MemoryTable
from .._errors import RegimelensError, listing
from .columns import (
    BIAS_NAMES,
    candidates,
    check_features,
    find,
    own_positions,
    refuse_damaged,
    require_numeric,
)
from .layouts import Columns, Contributions, Layout, Vectors, as_names

Groups = Mapping[Any, Sequence[Any]] | None


@dataclass(frozen=True)
class Wide:
    """Where each feature's values are.

    Attributes:
        numbers: The columns, or the vector, to read.
        names: The features.
        classes: For each class that counts, every feature's place among the numbers.
        suspects: Features that were picked unasked although they are integers beside floats.
        left_out: Columns that were passed over for not being numeric.
    """

    numbers: Sequence[int] | Vector
    names: Sequence[Any]
    classes: Sequence[Sequence[int]]
    suspects: Sequence[Any] = field(default=())
    left_out: Sequence[int] = field(default=())


def _pick_classes(classes: Sequence[Sequence[int]], output: Any) -> Sequence[Sequence[int]]:
    if output == "sum" or (output is None and len(classes) == 1):
        return classes
    if isinstance(output, Integral) and len(classes) > 1 and 0 <= int(output) < len(classes):
        return [classes[int(output)]]
    if len(classes) == 1:
        raise RegimelensError(f"output={output!r} was given, but the values have only one output.")
    raise RegimelensError(
        f"The values are for {len(classes)} classes. Pass output= a position from 0 to "
        f"{len(classes) - 1}, or output='sum' to add the classes' importances."
    )


def _class_blocks(width: int, features: int, bias: str | None) -> list[range] | None:
    """Each class's places in a flat row of `width` numbers; None if it does not divide."""
    step, skip = features + (bias is not None), int(bias == "first")
    if width == 0 or width % step:
        return None
    return [range(start + skip, start + skip + features) for start in range(0, width, step)]


def from_table(table: Table, layout: Any, taken: Collection[int], output: Any) -> Wide:
    """Find the features of a frame."""
    if isinstance(layout, Vectors):
        return _from_vector(table, layout, output)
    if isinstance(layout, Contributions):
        raise RegimelensError(f"The {layout.library} layout is for arrays. Use layouts.vector.")
    suspects, left_out = [], []
    if layout is not None and not isinstance(layout, Columns):
        names = list(as_names(layout))
        positions = find(table, names)
        if both := [table.names[position] for position in positions if position in taken]:
            raise RegimelensError(f"{listing(both)} cannot be a feature and have another role too.")
    else:
        layout = layout or Columns()
        named = affixed(table, layout, taken)
        if not (layout.prefix or layout.suffix):
            left_out = [position for position in named if table.kind(position) not in NUMERIC]
            named = {p: name for p, name in named.items() if table.kind(p) in NUMERIC}
        if not named:
            refuse_damaged(table, left_out)
            there = listing(table.names[position] for position in own_positions(table))
            raise RegimelensError(f"Found no numeric feature columns among {there}.")
        if "float" in map(table.kind, named):
            suspects = [name for p, name in named.items() if table.kind(p) == "integer"]
        positions, names = list(named), list(named.values())
    check_features(names)
    require_numeric(table, positions)
    return Wide(positions, names, _pick_classes([range(len(names))], output), suspects, left_out)


def affixed(table: Table, layout: Columns, taken: Collection[int]) -> dict[int, Any]:
    """The free columns that carry the affixes, and their names without them."""
    named = {position: table.names[position] for position in candidates(table, taken)}
    if layout.prefix or layout.suffix:
        start, end = len(layout.prefix), len(layout.suffix)
        named = {
            position: name[start : len(name) - end]
            for position, name in ((position, str(name)) for position, name in named.items())
            if len(name) > start + end
            and name[:start].lower() == layout.prefix.lower()
            and name[len(name) - end :].lower() == layout.suffix.lower()
        }
        named = {p: name for p, name in named.items() if name.lower() not in BIAS_NAMES}
    find(table, [name for name in layout.exclude if name not in named.values()])
    return {
        p: name for p, name in named.items() if {name, table.names[p]}.isdisjoint(layout.exclude)
    }


def _from_vector(table: Table, layout: Vectors, output: Any) -> Wide:
    (position,) = find(table, [layout.column])
    check_features(layout.names)
    if table.kind(position) != "list":
        raise RegimelensError(f"Column {layout.column!r} does not hold lists or vectors.")
    # One class needs no look at the data, which leaves a stream unread.
    width = len(layout.names) + (layout.bias is not None)
    if output is not None:
        width = table.length(position)
    classes = _class_blocks(width, len(layout.names), layout.bias)
    if classes is None:
        raise RegimelensError(
            f"The vectors hold {width} values, which is no multiple of {len(layout.names)} names"
            f"{' and a bias' if layout.bias else ''}."
        )
    return Wide(Vector(position, width), layout.names, _pick_classes(classes, output))


def from_array(data: Any, layout: Any, output: Any) -> tuple[Table, Wide]:
    """Take an array, or an Explanation of ours or of shap's."""
    index = None
    if hasattr(data, "base_values"):
        index, known, data = getattr(data, "index", None), data.feature_names, data.values
        if layout is None or not isinstance(layout, Layout):
            layout = Contributions("shap", _explained_names(known, layout, np.shape(data)))
    values = _as_floats(data)
    if isinstance(layout, Layout) and not isinstance(layout, Contributions):
        raise RegimelensError("That layout is for frames. For an array, give the feature names.")
    if not isinstance(layout, Contributions):
        layout = _plain(values.shape, layout, output)
    check_features(layout.names)
    classes = _classes(values.shape, layout)
    flat = values.reshape(len(values), int(np.prod(values.shape[1:])))
    chosen = _pick_classes(classes, output)
    numbers = [place for places in chosen for place in places]
    count = len(layout.names)
    renumbered = [range(start, start + count) for start in range(0, len(numbers), count)]
    return MemoryTable.of_array(flat, index), Wide(numbers, layout.names, renumbered)


def _explained_names(known: Any, given: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if known is None or given is None:
        return _names(given if known is None else known, shape)
    own, names = as_names(known), as_names(given)
    if own != names and set(own) & set(names):
        raise RegimelensError(
            f"The Explanation's features are {listing(own)}, not {listing(names)}. Pass no names."
        )
    return names


def _names(given: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if given is None:
        return tuple(f"x{index}" for index in range(shape[1] if len(shape) > 1 else 0))
    return as_names(given)


def _as_floats(data: Any) -> Any:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    if hasattr(data, "toarray"):
        raise RegimelensError("SHAP values must be dense. Call .toarray() on the sparse matrix.")
    try:
        values = np.asarray(data)
        if values.dtype.kind not in "fiuO":
            raise TypeError(f"their type is {values.dtype}")
        return values.astype(float) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise RegimelensError(
            f"SHAP values must be a frame or a numeric array, but {error}."
        ) from error


def _plain(shape: tuple[int, ...], names: Any, output: Any) -> Contributions:
    """Read an array that came with bare names, if only one reading fits."""
    hint = "For a library's raw output, pass layouts.shap, xgboost, lightgbm or catboost as names."
    if len(shape) != 2 and (len(shape) != 3 or output is None or names is None):
        more = f" {hint} Then pick a class with output=." if len(shape) == 3 else ""
        raise RegimelensError(f"SHAP values must be 2D (rows × features), not {shape}.{more}")
    names = _names(names, shape)
    if len(shape) == 2 and shape[1] != len(names):
        raise RegimelensError(
            f"feature_names has {len(names)} names, but the values have {shape[1]} columns. {hint}"
        )
    if len(shape) == 3 and (shape[1] != len(names) or shape[2] in (len(names), len(names) + 1)):
        raise RegimelensError(f"Cannot tell which axis of shape {shape} holds the classes. {hint}")
    return Contributions("shap", names)


def _classes(shape: tuple[int, ...], layout: Contributions) -> Sequence[Sequence[int]]:
    """Each class's places in a flattened row."""
    count, width = len(layout.names), int(np.prod(shape[1:]))
    if layout.library == "shap":
        expected, fits = (
            f"(n, {count}) or (n, {count}, K)",
            len(shape) in (2, 3) and shape[1] == count,
        )
        classes = [range(k, width, width // count) for k in range(width // count)] if fits else None
    else:
        flat = layout.library == "LightGBM"
        expected = f"(n, {count + 1}) or " + (
            f"(n, K·{count + 1})" if flat else f"(n, K, {count + 1})"
        )
        fits = len(shape) == 2 if flat else len(shape) in (2, 3) and shape[-1] == count + 1
        classes = _class_blocks(width, count, "last") if fits else None
    if not classes:
        raise RegimelensError(
            f"With {count} features, {layout.library} gives shape {expected}, not {shape}."
        )
    return classes


def group_members(names: Sequence[Any], groups: Groups) -> dict[Any, list[int]]:
    """Each feature after grouping, in the place of its first member, with its members' places."""
    group_of: dict[Any, Any] = {}
    known = set(names)
    for group, given in (groups or {}).items():
        members = as_names(given)
        if unknown := [member for member in members if member not in known]:
            raise RegimelensError(
                f"Group {group!r} has no feature {listing(unknown)}. There are: {listing(names)}."
            )
        if not members or len({*members, *group_of}) < len(members) + len(group_of):
            raise RegimelensError(
                f"Group {group!r} is empty, or has a feature that is grouped twice."
            )
        group_of |= dict.fromkeys(members, group)
    if clashes := [group for group in groups or () if group in known and group not in group_of]:
        raise RegimelensError(f"{listing(clashes)} names both a group and a feature outside it.")
    result: dict[Any, list[int]] = {}
    for place, name in enumerate(names):
        result.setdefault(group_of.get(name, name), []).append(place)
    return result
