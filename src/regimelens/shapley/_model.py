"""What `explain` needs to know of a model, whichever library it comes from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from regimelens._errors import RegimelensError, some
from regimelens.shapley._numbers import Floats, finite


@dataclass(frozen=True)
class Model:
    """A model with K outputs and p input columns.

    Attributes:
        function: Maps rows to the output that is explained.
        scale: What that output measures.
        names: The columns that the model was fitted on, if it knows them.
        classes: A classifier's labels.
        coefficients: (K, p), if `function` is linear in its input.
        tree_shap: For a tree model, maps rows to (n, p + 1, K) with the base value last.
    """

    function: Callable[[Any], Any]
    scale: str = "prediction"
    names: list[str] | None = None
    classes: list[Hashable] | None = None
    coefficients: Floats | None = None
    tree_shap: Callable[[Any], Floats] | None = None

    def predict(self, rows: Any) -> Floats:
        """The output as checked numbers: (n, K)."""
        count = len(rows)
        output = finite(self.function(rows), "The model's predictions")
        if output.ndim not in {1, 2} or len(output) != count or not output.size:
            raise RegimelensError(
                f"The model returned shape {output.shape} for {count:,} rows. It must return "
                "one number per row, or one per row and output."
            )
        return output.reshape(count, -1)

    def choose(self, output: Hashable, width: int) -> tuple[Hashable, int, int]:
        """Find an output among `width` of them: its label, its column and the sign to apply."""
        classes = self.classes or []
        # Two columns of scores may be two separate targets, so they get no default.
        probabilities = width == 2 and self.scale in {"probability", "log"}
        binary = len(classes) == 2 and (width == 1 or probabilities)
        labels: list[Hashable] = classes if binary or len(classes) == width else [*range(width)]
        if output is None and binary:
            output = labels[1]
        elif output is None and width == 1:
            return None, 0, 1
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
            return labels[position], 0, 1 if position else -1
        return labels[position], position, 1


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
