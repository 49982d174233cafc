"""Read a model from a file. Its first bytes say what it is, whatever its name."""

import io
import os
import pickle
import re
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

from ..._base import RegimelensError, fork_safe, option
from .classes import describe
from .model import reason_of
from .readers import all_readers, reader_of

# A pickle of protocol 2 or later, and what joblib compresses one with: zlib, gzip, bz2, xz, lzma
# and lz4.
_PICKLED = re.compile(
    rb"\x80|x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\]\x00\x00|\x04\x22\x4d\x18"
)
_PICKLE_ENDINGS = {".pkl", ".pickle", ".joblib"}


@fork_safe
def load_model(
    path: str | os.PathLike[str], *, trust_pickle: bool = False, missing_value: float | None = None
) -> Any:
    """Load a model from a file, as `--model` does.

    Args:
        path: XGBoost's JSON or UBJSON, LightGBM's text, CatBoost's cbm or JSON, or a pickle.
        trust_pickle: Whether to load a pickle or joblib file, which runs any code that it holds.
        missing_value: The `missing` that an XGBoost model was fitted with, which its files do not
            record. It holds wherever regimelens runs the result.

    Returns:
        The library's own object, for `explain` or `model=`.

    Raises:
        RegimelensError: The file cannot be read, is in no known format, needs a library that is
            not installed, or is a pickle that is not trusted; or `missing_value` does not apply.

    Examples:
        >>> import tempfile, xgboost, regimelens as rl
        >>> X, y = [[-999], [0], [1], [2]], [9, 0, 0, 9]
        >>> fitted = xgboost.XGBRegressor(missing=-999).fit(X, y)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fitted.save_model(f"{folder}/model.json")
        ...     model = rl.shapley.load_model(f"{folder}/model.json", missing_value=-999)
        >>> rl.explain(model, X).values.round(1).ravel()
        array([ 4.5, -4.5, -4.5,  4.5])
    """
    given = option("missing_value", flag="--missing-value")
    if missing_value is not None and not isinstance(missing_value, Real):
        raise RegimelensError(f"{given} is {missing_value!r}. Pass a number.")
    model = _load(path, trust_pickle)
    if missing_value is None or reader_of(model).state_missing(model, float(missing_value)):
        return model
    raise RegimelensError(
        f"{given} is for XGBoost's own files, which do not record it. This one holds a "
        f"{describe(model)}, which knows what is missing to it. Leave the option out."
    )


def _load(path: str | os.PathLike[str], trust_pickle: bool) -> Any:
    file, name = Path(path), repr(os.fspath(path))
    try:
        content = file.read_bytes()
    except OSError as error:
        raise RegimelensError(
            f"The model file {name} cannot be read: {error.strerror}. Check its path."
        ) from error
    formats = [reader.files for reader in all_readers() if reader.files is not None]
    known = f"{', '.join(each.name for each in formats[:-1])}, or {formats[-1].name}"
    load = next((each.load for each in formats if each.matches(content)), None)
    if load is None and (_PICKLED.match(content) or file.suffix.lower() in _PICKLE_ENDINGS):
        if not trust_pickle:
            raise RegimelensError(
                f"{name} looks like a pickle or joblib file, and loading one runs any code that it "
                f"holds. If you trust its source, pass --trust-pickle. Otherwise use {known}."
            )
        load = _unpickle
    if load is None:
        raise RegimelensError(
            f"{name} is not a model file that regimelens knows. Use the model's save_model method "
            f"to write {known}; or pickle the model and pass --trust-pickle."
        )
    try:
        return load(file, content)
    except ModuleNotFoundError as error:
        raise RegimelensError(
            f"The model in {name} needs the module {error.name!r}, which is not installed. Install "
            "the library that the model was made with."
        ) from error
    except Exception as error:  # Each library has its own errors, and a pickle can raise any.
        reason = reason_of(error)
        raise RegimelensError(
            f"The model in {name} cannot be loaded: {reason}. Check that the file is whole, and "
            "that its library is no older here than where it was saved."
        ) from error


def _unpickle(_: Path, content: bytes) -> Any:
    try:
        joblib = import_module("joblib")
    except ModuleNotFoundError:
        if content[:1] != b"\x80" and _PICKLED.match(content):
            raise
        return pickle.loads(content)
    return joblib.load(io.BytesIO(content))
