"""Where each class's features lie in a row of an array or a vector. An axis is never guessed."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._base import EachOutputError, RegimelensError, listing, option
from .layouts import Contributions, Layout, as_names
from .locating import check_features
from .schema import Schema

# Each feature's place among a row's numbers, by class.
Classes = Sequence[Sequence[int]]


def pick_classes(classes: Classes, output: Any, *, interactions: str = "") -> Classes:
    """The classes that count. `interactions` says how else the values could be read."""
    if output == "all":
        raise EachOutputError(range(len(classes)) if len(classes) > 1 else [None])
    if output == "sum" or (output is None and len(classes) == 1):
        return classes
    if isinstance(output, Integral) and len(classes) > 1 and 0 <= int(output) < len(classes):
        return [classes[int(output)]]
    if len(classes) == 1:
        chosen = option("output", output, flag=f"--class {output}")
        raise RegimelensError(f"{chosen} was given, but the values have only one output.")
    found = f"The values are for {len(classes)} classes. Pass"
    if interactions:
        found = f"{interactions} If they are for {len(classes)} classes, pass"
    raise RegimelensError(
        f"{found} {option('output', flag='--class')} a position from 0 to {len(classes) - 1}, or "
        f"{option('output', 'sum', flag='--class sum')} to add the classes' importances."
    )


def class_blocks(width: int, features: int, bias: str | None) -> list[range] | None:
    """Each class's places in a flat row of `width` numbers; None if it does not divide."""
    step, skip = features + (bias is not None), int(bias == "first")
    if width == 0 or width % step:
        return None
    return [range(start + skip, start + skip + features) for start in range(0, width, step)]


def in_array(schema: Schema, layout: Any, output: Any) -> tuple[Sequence[Any], Classes]:
    """An array's features, and their places in the classes that count."""
    shape, explained = schema.shape, schema.explained
    assert shape is not None
    if explained is not None and not isinstance(layout, Layout):
        layout = Contributions("shap", _explained_names(as_names(explained), layout, shape))
    if isinstance(layout, Layout) and not isinstance(layout, Contributions):
        raise RegimelensError("That layout is for frames. For an array, give the feature names.")
    if not isinstance(layout, Contributions):
        layout = _plain(shape, layout, output)
    check_features(layout.names)
    interactions = _as_interactions(shape)
    classes = pick_classes(_classes(shape, layout), output, interactions=interactions)
    if schema.symmetric:
        raise RegimelensError(
            "Each row's matrix is symmetric, like interaction values and unlike classes. "
            f"{interactions} If they are classes, pass one of them as values[:, :, k]."
        )
    return layout.names, classes


def _as_interactions(shape: tuple[int, ...]) -> str:
    """How to get SHAP values, if a shape is that of interaction values; else nothing."""
    if len(shape) not in (3, 4) or not (shape[2] > 1 and shape[2] in (shape[1], *shape[3:])):
        return ""
    return "If these are interaction values, pass values.sum(axis=2), which are the SHAP values."


def _explained_names(own: tuple[Any, ...], given: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if not own or given is None:
        return own or _names(given, shape)
    names = as_names(given)
    if own != names and set(own) & set(names):
        raise RegimelensError(
            f"The Explanation's features are {listing(own)}, not {listing(names)}. Pass no names."
        )
    return names


def _names(given: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    if given is None:
        return tuple(f"x{index}" for index in range(shape[1] if len(shape) > 1 else 0))
    return as_names(given)


def _plain(shape: tuple[int, ...], names: Any, output: Any) -> Contributions:
    """Read an array that came with bare names, if only one reading fits."""
    layouts = "pass layouts.shap, xgboost, lightgbm or catboost as names"
    readings = _as_interactions(shape)
    if len(shape) == 3:
        readings += f" If one axis holds classes, {layouts}, and pick a class with output=."
    readings = readings.strip()
    if len(shape) != 2 and (len(shape) != 3 or output is None or names is None):
        raise RegimelensError(
            f"SHAP values must be 2D (rows × features), not {shape}. {readings}".strip()
        )
    names = _names(names, shape)
    if len(shape) == 2 and shape[1] != len(names):
        raise RegimelensError(
            f"feature_names has {len(names)} names, but the values have {shape[1]} columns. "
            f"For a library's raw output, {layouts}."
        )
    if len(shape) == 3 and (shape[1] != len(names) or shape[2] in (len(names), len(names) + 1)):
        raise RegimelensError(
            f"Cannot tell which axis of shape {shape} holds the classes. {readings}"
        )
    return Contributions("shap", names)


def _classes(shape: tuple[int, ...], layout: Contributions) -> Classes:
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
        classes = class_blocks(width, count, "last") if fits else None
    if not classes:
        raise RegimelensError(
            f"With {count} features, {layout.library} gives shape {expected}, not {shape}. "
            f"{_as_interactions(shape)}".strip()
        )
    return classes
