"""Read a model from a file. Its first bytes say what it is, whatever its name."""

import io
import os
import pickle
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from ..._base import RegimelensError, fork_safe
from .model import reason_of
from .readers import all_readers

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
