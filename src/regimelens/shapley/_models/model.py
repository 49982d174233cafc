"""What `explain` needs to know of a model, whichever library it comes from."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import EachOutputError, Lock, RegimelensError, some
from ..._stats import Floats
from .._numbers import DOUBLE, finite
from .ensemble import Ensemble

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
class Term:
    """`weight` times one output of another model, named as a caller would name it."""

    model: "Model"
    output: Hashable = None
    weight: float = 1.0


@dataclass(frozen=True)
class Sum:
    """An output that is a constant plus some terms."""

    terms: list[Term]
    constant: float = 0.0


@dataclass(frozen=True)
class Model:
    """A model with K outputs, whose last step takes m features made from its input columns.

    Attributes:
        function: Maps rows to the output that is explained.
        description: The model's library and class.
        is_function: Whether it is a plain function, which several threads may call at once.
        is_library_code: Whether a library that regimelens reads defines it, and not the caller.
        scale: What that output measures.
        names: The columns that the model was fitted on, if it knows them.
        classes: A classifier's labels.
        softmax: Whether a softmax of the outputs gives the classes' probabilities.
        precision: The relative rounding of one step of `function`.
        transform: Maps rows to features.
        sources: The input column that each feature comes from; None if they are the same.
        coefficients: (K, m), if the output is linear in the features.
        ensemble: Reads the trees over the features, if they can be read exactly.
        sums: Each output, if it is made of models that take the features and have fast solvers.
        tree_shap: A library's own TreeSHAP, from features to (n, m + 1, K), the base value last.
        pathless: Why this tree model has no path-dependent values, if it has none.
        learnt: Reads what tells this model from another fit, and stays the same in its files.
    """

    function: Callable[[Any], Any]
    _: KW_ONLY
    description: str
    is_function: bool = False
    is_library_code: bool = False
    scale: str = "prediction"
    names: list[str] | None = None
    classes: list[Hashable] | None = None
    softmax: bool = False
    precision: float = DOUBLE
    transform: Callable[[Any], Any] = lambda rows: rows
    sources: NDArray[np.intp] | None = None
    coefficients: Floats | None = None
    ensemble: Callable[[], Ensemble | None] = lambda: None
    sums: list[Sum] | None = None
    tree_shap: Callable[[Any], Floats] | None = None
    pathless: Callable[[], str | None] = lambda: None
    learnt: Callable[[], Any] | None = None

    @property
    def fast_outputs(self) -> int | None:
        """K, if the coefficients, the trees or the sums are known."""
        if self.coefficients is not None:
            return len(self.coefficients)
        if self.sums is not None:
            return len(self.sums)
        ensemble = self.ensemble()
        return None if ensemble is None else len(ensemble.offsets)

    def after(self, step: Callable[[Any], Any], sources: NDArray[np.intp] | None) -> "Model":
        """This model behind a step whose column j comes from its input `sources[j]`, or else j."""
        if self.sources is not None:
            sources = self.sources if sources is None else sources[self.sources]
        return replace(
            self,
            function=lambda rows: self.function(step(rows)),
            transform=lambda rows: self.transform(step(rows)),
            sources=sources,
        )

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
            if isinstance(error, RegimelensError | MemoryError) or not self.is_library_code:
                raise
            reason = reason_of(error)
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


def reason_of(error: Exception) -> str:
    """The first line of a library's error, to quote in one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
