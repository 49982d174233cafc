"""A digest of what a model has learnt, by which its values are told from those of another fit.

Summaries store it, so it must not change with the process, the model's file or the release. That
rules out a pickle, whose bytes depend on which objects are shared and on caches that use fills.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import fork_safe
from .._rows.background_id import DIGITS
from .._rows.tables import is_sparse
from .classes import PREDICTING
from .model import Model
from .readers import is_fitted, read_booster
from .sklearn_state import is_from_sklearn, learnt_state


class _BlackBoxError(Exception):
    """Some part of the model predicts from a state that cannot be read."""


@fork_safe
def fingerprint(model: Any, known: Model) -> str | None:
    """Identify a fitted model, which `read_model` described as `known`.

    A function, or a class of another library, gets None. Its code does not show what it closes
    over, and its attributes may change with every call.
    """
    owner = getattr(model, "__self__", model)
    if known.learnt is not None:
        parts = known.learnt()
    elif not _predicts(owner) and not is_from_sklearn(owner):
        return None
    elif owner is model or model.__name__ in PREDICTING:
        parts = owner
    else:
        parts = [model.__name__, owner]
    digest = hashlib.sha256()
    try:
        for piece in _pieces(parts):
            digest.update(piece)
    except _BlackBoxError:
        return None
    return digest.hexdigest()[:DIGITS]


def _pieces(value: Any) -> Iterator[Any]:
    """Spell a value as bytes, in one way only."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | bytes | int | float):
        yield f"{value!a},".encode()
    elif isinstance(value, np.ndarray):
        yield from _array_pieces(value)
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}:".encode()
        for item in value:
            yield from _pieces(item)
    else:
        yield from _pieces(_contents(value))


def _array_pieces(array: NDArray[Any]) -> Iterator[Any]:
    if array.dtype.names:  # The padding between a record's fields may hold anything.
        yield from _pieces([array[name] for name in array.dtype.names])
    elif array.dtype.kind in "biuf":
        yield f"{array.shape}".encode()
        yield np.ascontiguousarray(array, dtype="<f8").ravel()
    else:
        yield from _pieces(array.tolist())


def _contents(value: Any) -> Any:
    """What identifies an object, as simpler values."""
    if isinstance(value, Mapping):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if is_sparse(value) and len(value.shape) == 1:  # Coefficients, which SciPy cannot sort.
        return value.toarray()
    if is_sparse(value):
        rows = value.tocsr().sorted_indices()
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    if isinstance(value, type) or hasattr(value, "__qualname__") or isinstance(value, np.ufunc):
        return value.__name__
    if _predicts(value) and not is_fitted(value):  # An ensemble keeps the pattern of its members.
        return None
    if (booster := read_booster(value)) and booster.learnt:
        return booster.learnt()
    if is_from_sklearn(value):
        return learnt_state(value)
    if _predicts(value):
        raise _BlackBoxError
    # What an unknown transformer learnt shows in the fit of the steps after it.
    return type(value).__name__


def _predicts(value: Any) -> bool:
    return any(hasattr(value, name) for name in PREDICTING)
