"""LightGBM: its raw score, its trees, its own TreeSHAP, and its files."""

import functools
import re
from collections.abc import Hashable
from importlib import import_module
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._base import ON_COMMAND_LINE, RegimelensError, counted
from ..._stats import Floats
from .._numbers import single
from .._rows.adapters import labels_via_pandas
from .._rows.matrix import Categories, to_matrix
from .._rows.tables import Rows, columns_of, is_categorical, is_sparse, native
from .boosters import (
    as_in_training,
    booster_classes,
    outputs_last,
    predicts_as_its_library,
    scale_of,
)
from .classes import describe, inherits
from .ensemble import Ensemble
from .model import Model
from .reader import FileFormat, Reader
from .readers import is_from_a_library
from .treelite_trees import Encode, from_treelite

OBJECTIVES = {
    "prediction": {"regression", "regression_l1", "huber", "fair", "quantile", "mape"},
    "log-odds": {"binary sigmoid:1", "cross_entropy"},
    "log": {"poisson", "gamma", "tweedie"},
}
# The lines of a LightGBM model that decide its predictions and their SHAP values.
_FIT_LINES = re.compile(
    r"\n(?:split_feature|threshold|decision_type|left_child|right_child|cat_threshold"
    r"|leaf_value|leaf_count|leaf_const|leaf_coeff)=.*"
)
# LightGBM reads anything this near to zero as zero.
_NEAR_ZERO = float(np.float32(1e-35))
# These bits of its decision type say that a split is numeric, and what it takes as missing.
_KIND, _ON_ZERO, _ON_NAN = 0b1101, 0b0100, 0b1000


def _booster_of(model: Any) -> Any:
    return getattr(model, "booster_", model)


def _read(model: Any) -> Model:
    booster = _booster_of(model)
    text = booster.model_to_string()
    settings = dict(line.partition("=")[::2] for line in text.partition("\n\n")[0].splitlines())
    # In random-forest mode the prediction averages the trees, but the raw score sums them.
    rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    divisor = rounds if "average_output" in settings else 1
    coded = _declared_categorical(text)
    scale = scale_of(settings.get("objective", ""), OBJECTIVES)

    def categories(rows: Any) -> dict[int, Categories]:
        return _place_labels(rows, booster.pandas_categorical, coded)

    def numbers(rows: Any) -> Any:
        return to_matrix(rows, categories(rows))

    def ask(rows: Any, **what: bool) -> Any:
        if is_sparse(rows):  # Its contributions would be sparse too, and a list for classes.
            rows = rows.toarray()
        readable = rows if as_in_training(rows, categories(rows)) else numbers(rows)
        return booster.predict(readable, **what) / divisor

    def tree_shap(rows: Any) -> Floats:
        return outputs_last(ask(rows, pred_contrib=True), rows.shape[1])

    def learnt() -> Any:
        labels = [[*map(str, known)] for known in booster.pandas_categorical or ()]
        return [booster.feature_name(), labels, divisor, "".join(_FIT_LINES.findall(text))]

    return Model(
        lambda rows: ask(rows, raw_score=True),
        description=describe(model),
        is_library_code=is_from_a_library(model),
        names=booster.feature_name(),
        ensemble=functools.cache(lambda: _ensemble(booster, text, numbers)),
        tree_shap=None if "\nis_linear=1" in text else tree_shap,
        learnt=learnt,
        scale=scale,
        softmax=settings.get("objective", "").startswith("multiclass "),
        classes=booster_classes(model, scale),
    )


def _declared_categorical(text: str) -> list[int]:
    declared = re.search(r"\n\[categorical_feature: ([\d,]+)\]", text)
    return sorted(map(int, declared[1].split(","))) if declared else []


def _categories(model: Any, rows: Rows) -> dict[int, Categories]:
    booster = _booster_of(model)
    coded = _declared_categorical(booster.model_to_string())
    return _place_labels(native(rows), booster.pandas_categorical, coded)


def _codes(model: Any) -> dict[int, list[int]]:
    """A number is listed by its range in brackets, and a category by its codes, −1 for the rest."""
    text = _booster_of(model).model_to_string(num_iteration=1)
    listed = text.partition("\nfeature_infos=")[2].partition("\n")[0].split()
    return {
        position: [int(code) for code in own.split(":") if code != "-1"]
        for position, own in enumerate(listed)
        if own != "none" and not own.startswith("[")
    }


def _place_labels(
    rows: Any, labels: list[list[Hashable]] | None, coded: list[int]
) -> dict[int, Categories]:
    """LightGBM keeps a list of labels for each categorical column, but not whose list it is."""
    frame = nw.from_native(rows, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return {}
    typed = [j for j, dtype in enumerate(frame.schema.dtypes()) if is_categorical(dtype)]
    if not labels:
        return dict.fromkeys(typed if labels is None else [], Categories(None))
    # A column of nulls can have any type, so it says nothing.
    textual = [
        j
        for j, column in enumerate(columns_of(frame))
        if j in typed or (column.dtype == nw.String and column.null_count() < len(column))
    ]
    # The features declared as categorical leave out ordered columns, and may include plain codes.
    for positions in (textual, sorted({*textual, *coded})):
        if len(positions) == len(labels):
            return {j: Categories(known) for j, known in zip(positions, labels, strict=True)}
    how = " with --categorical" if ON_COMMAND_LINE.get() else ""
    raise RegimelensError(
        f"The model was fitted on {counted(len(labels), 'categorical column')}, and the rows have "
        f"{len(textual):,}. Give those columns, and no others, a categorical type{how}."
    )


def _ensemble(booster: Any, text: str, numbers: Encode) -> Ensemble | None:
    """Read the rounds that a booster predicts with. `text` is its saved form."""
    import treelite

    zero_missing, nan_missing = _missing_types(text)
    if set(zero_missing) & set(nan_missing):  # Training went on under another rule.
        return None
    if zero_missing:  # treelite knows only NaN as missing, so the splits and the rows say NaN.
        text = _zero_splits_as_nan(text)
    # A custom objective has no name, and for classes treelite wants one. It changes no raw score.
    classes = booster.num_model_per_iteration()
    is_unnamed = classes > 1 and "\nobjective=multiclass" not in text.partition("\n\n")[0]
    if is_unnamed:
        named = f"\nobjective=multiclass num_class:{classes}\nfeature_names="
        text = re.sub("(\nobjective=.*)?\nfeature_names=", named, text, count=1)
    if zero_missing or is_unnamed:
        booster = type(booster)(model_str=text)
    try:
        model = treelite.frontend.from_lightgbm(booster)
    except treelite.TreeliteError:
        return None

    def encode(rows: Any) -> NDArray[Any]:
        matrix = numbers(rows)
        if isinstance(rows, np.ndarray) and rows.dtype.kind in "iu":
            matrix = single(matrix)
        matrix = np.where(np.abs(matrix) <= _NEAR_ZERO, 0.0, matrix)
        matrix[:, zero_missing] = np.where(matrix[:, zero_missing], matrix[:, zero_missing], np.nan)
        return matrix

    return from_treelite(model, "data_count", encode)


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


def _is_model_file(content: bytes) -> bool:
    return content.startswith((b"tree\n", b"tree\r\n"))


def _load(_: Path, content: bytes) -> Any:
    text = content.decode().replace("\r\n", "\n")
    # Early files of version 2 do not mark the end of the trees, but go on to the importances.
    has_all_trees = "\nend of trees" in text or "\nfeature importances:" in text
    # LightGBM would read past the end of the trees, or go on without its lists of categories.
    if not has_all_trees or ("\nparameters:" in text) != ("end of parameters" in text):
        raise EOFError("it ends too soon")
    return import_module("lightgbm").Booster(model_str=text)


READER = Reader(
    library="lightgbm",
    is_booster=True,
    ignores_names=True,
    recognises=lambda model: inherits(model, "lightgbm", "Booster", "LGBMModel"),
    can_read=lambda model: predicts_as_its_library(model, "lightgbm"),
    read=_read,
    adapter=lambda model: labels_via_pandas,
    categories=_categories,
    codes=_codes,
    files=FileFormat(name="LightGBM's text", matches=_is_model_file, load=_load),
)
