"""Read a model from a file. Its first bytes say what it is, whatever its name."""

import io
import json
import os
import pickle
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from regimelens._base.errors import RegimelensError
from regimelens._base.forks import fork_safe
from regimelens.shapley._trees.from_boosters import xgboost_trees

_FORMATS = "XGBoost's JSON or UBJSON, LightGBM's text, or CatBoost's cbm or JSON"
# A pickle of protocol 2 or later, and what joblib compresses one with: zlib, gzip, bz2, xz, lzma
# and lz4.
_PICKLED = re.compile(
    rb"\x80|x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00\x00|\x04\x22\x4d\x18"
)
_PICKLE_ENDINGS = {".pkl", ".pickle", ".joblib"}


@fork_safe
def load_model(path: str | os.PathLike[str], *, trust_pickle: bool) -> Any:
    """Load a booster from its library's own format, or any model from a pickle if trusted.

    Raises:
        RegimelensError: The file cannot be read, is in no known format, needs a library that is
            not installed, or is a pickle that is not trusted.
    """
    file, name = Path(path), repr(os.fspath(path))
    try:
        content = file.read_bytes()
    except OSError as error:
        raise RegimelensError(
            f"The model file {name} cannot be read: {error.strerror}. Check its path."
        ) from error
    load = _own_format(content)
    if load is None and (_PICKLED.match(content) or file.suffix.lower() in _PICKLE_ENDINGS):
        if not trust_pickle:
            raise RegimelensError(
                f"{name} looks like a pickle or joblib file, and loading one runs any code that it "
                f"holds. If you trust its source, pass --trust-pickle. Otherwise use {_FORMATS}."
            )
        load = _unpickle
    if load is None:
        raise RegimelensError(
            f"{name} is not a model file that regimelens knows. Use the model's save_model method "
            f"to write {_FORMATS}; or pickle the model and pass --trust-pickle."
        )
    try:
        return load(file, content)
    except ModuleNotFoundError as error:
        raise RegimelensError(
            f"The model in {name} needs the module {error.name!r}, which is not installed. Install "
            "the library that the model was made with."
        ) from error
    except Exception as error:  # Each library has its own errors, and a pickle can raise any.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise RegimelensError(
            f"The model in {name} cannot be loaded: {reason}. Check that the file is whole, and "
            "that its library is no older here than where it was saved."
        ) from error


def _own_format(content: bytes) -> Callable[[Path, bytes], Any] | None:
    if content.startswith(b"CBM1"):
        return _catboost
    if re.match(rb"tree\r?\n", content):
        return _lightgbm
    if not re.match(rb"\s*\{", content):
        return None
    if re.match(rb'\s*\{\s*"learner"|\{[LlIiU].{1,8}learner', content, re.DOTALL):
        return _xgboost
    try:
        keys = json.loads(content)
    except ValueError:
        return None
    return _xgboost if "learner" in keys else _catboost if "features_info" in keys else None


def _xgboost(_: Path, content: bytes) -> Any:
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
    if "cats" in xgboost_trees(whole):
        xgboost_trees(part)["cats"] = xgboost_trees(whole)["cats"]
    return type(booster)(model_file=bytearray(json.dumps(part, ensure_ascii=False).encode()))


def _lightgbm(_: Path, content: bytes) -> Any:
    text = content.decode().replace("\r\n", "\n")
    # LightGBM would read past the end of the trees, or go on without its lists of categories.
    if "\nend of trees" not in text or ("\nparameters:" in text) != ("end of parameters" in text):
        raise EOFError("it ends too soon")
    return import_module("lightgbm").Booster(model_str=text)


def _catboost(file: Path, content: bytes) -> Any:
    kind = "cbm" if content.startswith(b"CBM1") else "json"
    return import_module("catboost").CatBoost().load_model(str(file), format=kind)


def _unpickle(_: Path, content: bytes) -> Any:
    try:
        joblib = import_module("joblib")
    except ModuleNotFoundError:
        if content[:1] != b"\x80" and _PICKLED.match(content):
            raise
        return pickle.loads(content)
    return joblib.load(io.BytesIO(content))
