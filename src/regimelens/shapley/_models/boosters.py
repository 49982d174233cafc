"""What the readers of the boosting libraries share."""

import json
import re
from collections.abc import Hashable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._stats import Floats
from .._rows.matrix import Categories
from .._rows.tables import is_sparse
from .classes import classes_of

# For each scale of the raw score, the library's objectives that have it.
Objectives = Mapping[str, set[str]]


def predicts_as_its_library(booster: Any, library: str) -> bool:
    """A subclass that clips or calibrates its output is no longer the sum of its trees."""
    methods = [getattr(booster, name, booster.predict) for name in ("predict", "predict_proba")]
    return all(method.__module__.partition(".")[0] == library for method in methods)


def scale_of(objective: str, objectives: Objectives) -> str:
    """What the raw score measures under an objective."""
    return next((scale for scale, names in objectives.items() if objective in names), "raw score")


def booster_classes(model: Any, scale: str) -> list[Hashable] | None:
    """A bare booster keeps no labels, but a binary one was trained on 0 and 1."""
    if classes := classes_of(model):
        return classes
    return [0, 1] if scale == "log-odds" else None


def outputs_last(contributions: Any, columns: int) -> Floats:
    """Bring (n, p + 1), (n, K, p + 1) or LightGBM's (n, K·(p + 1)) to (n, p + 1, K)."""
    array = np.asarray(contributions, dtype=np.float64)
    return array.reshape(len(array), -1, columns + 1).transpose(0, 2, 1)


def as_in_training(rows: Any, categories: dict[int, Categories]) -> bool:
    """Whether the library can read these rows unaided, which makes it a check on our reading."""
    if not nw.dependencies.is_pandas_dataframe(rows):
        return is_sparse(rows) or (isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf")
    return all(
        dtype == "category" and set(dtype.categories) == set(categories[position].labels or ())
        if position in categories
        else isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        for position, dtype in enumerate(rows.dtypes)
    )


def is_json_with(key: str, content: bytes) -> bool:
    """Whether a file is a JSON object with this key at its top."""
    if not re.match(rb"\s*\{", content) or f'"{key}"'.encode() not in content:
        return False
    try:
        return key in json.loads(content)
    except ValueError:
        return False
