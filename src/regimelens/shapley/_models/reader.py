"""What a reader declares about the models of one library, or of one kind."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._rows.matrix import Categories
from .._rows.tables import Rows
from .model import Model

Adapter = Callable[[Any], Any]


@dataclass(frozen=True, kw_only=True)
class FileFormat:
    """A library's own files.

    Attributes:
        name: The format, as a message lists it.
        matches: Whether a file's content is in this format.
        load: Makes the library's model from the path and the content.
    """

    name: str
    matches: Callable[[bytes], bool]
    load: Callable[[Path, bytes], Any]


def says_it_is_fitted(model: Any) -> bool:
    """Ask by scikit-learn's protocol. A model that cannot say is taken to be fitted."""
    return not hasattr(model, "__sklearn_is_fitted__") or bool(model.__sklearn_is_fitted__())


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Each function takes the caller's model. Only `recognises` and `read` are required.

    Attributes:
        recognises: Whether the object is of this kind, or of a subclass.
        read: Finds the output to explain, and any shortcut that is exact for it.
        can_read: Whether `read` holds for a recognised object. A subclass that predicts in its own
            way is left to a later reader, while the other functions here still apply to it.
        library: The package that defines these models. Its errors are reworded as ours.
        is_booster: Whether the library is a booster's. `read` then gives `Model.names` and
            `Model.learnt`, and a category may arrive spelled as text.
        ignores_names: Whether the model reads a frame by position, whatever its columns' names.
        is_fitted: Whether the model has been fitted.
        predicts_scores: Whether `predict` gives scores although the model has classes.
        adapter: Gives the function that puts rows in a form that the model's methods take.
        categories: Given some rows too, the labels that the model learnt, by input position.
        codes: The codes that the model knows of each input that it was told is a category.
        state_missing: Tells the model which number marks a missing cell, if it is of a kind that
            needs to be told, and says whether it is.
        files: The library's own file format, if it has one.
    """

    recognises: Callable[[Any], bool]
    read: Callable[[Any], Model]
    can_read: Callable[[Any], bool] = lambda model: True
    library: str | None = None
    is_booster: bool = False
    ignores_names: bool = False
    is_fitted: Callable[[Any], bool] = says_it_is_fitted
    predicts_scores: Callable[[Any], bool] = lambda model: False
    adapter: Callable[[Any], Adapter] = lambda model: lambda rows: rows
    categories: Callable[[Any, Rows], dict[int, Categories]] = lambda model, rows: {}
    codes: Callable[[Any], dict[int, list[int]]] = lambda model: {}
    state_missing: Callable[[Any, float], bool] = lambda model, missing: False
    files: FileFormat | None = None
