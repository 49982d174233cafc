"""What `explain` needs to know of a model, whichever library it comes from."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regimelens._base.errors import EachOutputError, RegimelensError, some
from regimelens._base.forks import Lock
from regimelens._stats.moments import Floats
from regimelens.shapley._matrix import Categories
from regimelens.shapley._numbers import DOUBLE, finite
from regimelens.shapley._trees.ensemble import Ensemble

_LIBRARIES = ("sklearn.", "xgboost.", "lightgbm.", "catboost.")
# Engines call from several threads, so libraries take turns. scikit-learn swaps the process's
# warning filters as it predicts, and two callers would leave them wrong. XGBoost's linear booster
# and CatBoost's logging also break under several callers.
_ONE_CALLER = Lock()


@dataclass(frozen=True)
class Output:
    """One output of a model: `sign` times a column of its predictions."""

    label: Hashable
    column: int
    sign: int = 1


@dataclass(frozen=True)
class Model:
    """A model with K outputs, whose last step takes m features made from its input columns.

    Attributes:
        function: Maps rows to the output that is explained.
        description: The model's library and class.
        is_function: Whether it is a plain function, which several threads may call at once.
        scale: What that output measures.
        names: The columns that the model was fitted on, if it knows them.
        classes: A classifier's labels.
        precision: The relative rounding of one step of `function`.
        transform: Maps rows to features.
        sources: The input column that each feature comes from; None if they are the same.
        coefficients: (K, m), if the output is linear in the features.
        ensemble: Reads the trees over the features, if they can be read exactly.
        tree_shap: A library's own TreeSHAP, from features to (n, m + 1, K), the base value last.
        pathless: Why this tree model has no path-dependent values, if it has none.
        categories: For a booster, how it numbers the labels in each column of some rows.
        learnt: Reads what tells a booster from another fit, and stays the same in its files.
    """

    function: Callable[[Any], Any]
    _: KW_ONLY
    description: str
    is_function: bool = False
    scale: str = "prediction"
    names: list[str] | None = None
    classes: list[Hashable] | None = None
    precision: float = DOUBLE
    transform: Callable[[Any], Any] = lambda rows: rows
    sources: NDArray[np.intp] | None = None
    coefficients: Floats | None = None
    ensemble: Callable[[], Ensemble | None] = lambda: None
    tree_shap: Callable[[Any], Floats] | None = None
    pathless: Callable[[], str | None] = lambda: None
    categories: Callable[[Any], dict[int, Categories]] = lambda rows: {}
    learnt: Callable[[], Any] | None = None

    def predict(self, rows: Any) -> Floats:
        """The output as checked numbers: (n, K)."""
        count = rows.shape[0]
        with self.reading():
            output = finite(self.function(rows), "The model's predictions")
        if output.ndim not in {1, 2} or len(output) != count or not output.size:
            raise RegimelensError(
                f"The model returned shape {output.shape} for {count:,} rows. It must return "
                "one number per row, or one per row and output."
            )
        return output.reshape(count, -1)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Wait for the library's turn, and report its refusal of some rows as ours.

        The caller's own code is left alone.
        """
        try:
            with nullcontext() if self.is_function else _ONE_CALLER.held:
                yield
        except Exception as error:
            ours = isinstance(error, RegimelensError | MemoryError)
            if ours or not self.description.startswith(_LIBRARIES):
                raise
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise RegimelensError(
                f"The model, {self.description}, cannot take these rows: {reason}. Pass the kind "
                "of table that it was fitted on, with the same types, and values that it predicts."
            ) from error

    def choose(self, output: Hashable, width: int) -> Output:
        """Find an output among `width` of them."""
        classes = self.classes or []
        # Two columns of scores may be two separate targets, so they get no default.
        probabilities = width == 2 and self.scale in {"probability", "log"}
        binary = len(classes) == 2 and (width == 1 or probabilities)
        labels: list[Hashable] = classes if binary or len(classes) == width else [*range(width)]
        if output == "all" and output not in labels:
            raise EachOutputError(labels if len(labels) > 1 else [None])
        if output is None and binary:
            output = labels[1]
        elif output is None and width == 1:
            return Output(None, 0)
        if width == 1 and not classes:
            raise RegimelensError(f"output is {output!r}, but the model has one output. Omit it.")
        if output not in labels:
            found = "No output was chosen" if output is None else f"There is no output {output!r}"
            raise RegimelensError(
                f"{found}. Pass output= as one of the model's "
                f"{'classes' if labels is classes else 'outputs'}: {some(map(repr, labels), 50)}."
            )
        position = labels.index(output)
        if binary and width == 1:  # One score favours the second class; its negative, the first.
            return Output(labels[position], 0, 1 if position else -1)
        return Output(labels[position], position)


def unnamed(columns: int) -> list[str]:
    """Placeholders for a model that knows only how many columns it takes, as LightGBM has them."""
    return [f"Column_{position}" for position in range(columns)]


def inherits(model: Any, library: str, *names: str) -> bool:
    """Test for a library's class by name, so that the library need not be imported."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(model).__mro__
    )


def library_of(model: Any) -> str:
    """The package that defines the model's own class. A subclass may predict in its own way."""
    return type(model).__module__.partition(".")[0]


def describe(model: Any) -> str:
    """Name a model by its library and class."""
    return f"{library_of(model)}.{type(model).__name__}"


def classes_of(model: Any) -> list[Hashable] | None:
    """A classifier's labels as Python values."""
    classes = getattr(model, "classes_", None)
    if classes is None:
        return None
    labels = classes.tolist() if hasattr(classes, "tolist") else list(classes)
    if not all(isinstance(label, Hashable) for label in labels):
        raise RegimelensError(
            "The classifier has several targets. Pass a function that returns the "
            "probabilities of one, such as lambda X: model.predict_proba(X)[0]."
        )
    return labels or None
