"""An Explanation, ours or shap's, read for drawing."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._base import RegimelensError, counted, number, printable, typeset, without_trailing_zeros
from .._stats import Floats
from ..shapley._internal import finite, floats
from ._labels import clipped


@dataclass(frozen=True)
class Explained:
    """SHAP values of one output, as rows × features, and the object that held them."""

    values: Floats
    names: list[str]
    source: Any

    @classmethod
    def of(cls, explanation: Any, expected: str = "an Explanation, from explain or shap") -> Self:
        """Check the shapes. One of shap's rows, as from `explanation[0]`, is a table of one."""
        if not all(hasattr(explanation, part) for part in ("values", "base_values", "data")):
            raise RegimelensError(f"Expected {expected}, not a {type(explanation).__name__}.")
        values = floats(explanation.values, "SHAP values")
        if values.ndim == 1 and np.size(explanation.base_values) == 1:
            values = values[None]
        elif values.ndim == 2 and np.shape(explanation.base_values) == values.shape[1:]:
            # shap's `explanation[0]` of a classifier is features × classes, with a base per class.
            values = values[None] if np.ndim(explanation.data) == 1 else values
        if values.ndim != 2 or not values.size:
            raise RegimelensError(
                f"The SHAP values have shape {np.shape(explanation.values)}. Pass rows × features "
                "of one output; in shap, pick a class with explanation[..., k]."
            )
        given, count = explanation.feature_names, values.shape[1]
        names = [f"x{j}" for j in range(count)] if given is None else list(map(str, given))
        if len(names) != count:
            raise RegimelensError(
                f"There are {counted(len(names), 'feature name')} for {counted(count, 'column')} "
                "of SHAP values. Give one name per column."
            )
        return cls(values, names, explanation)

    @property
    def unit(self) -> str:
        """The scale and the class, in brackets, as far as they are known and worth saying."""
        scale, output = (getattr(self.source, name, None) for name in ("scale", "output"))
        parts = [] if scale in (None, "prediction") else [str(scale)]
        parts += [] if output is None else [f"output {clipped(printable(output), 120)}"]
        return f" ({', '.join(parts)})" if parts else ""

    def position(self, row: int) -> int:
        """Check a row number. A negative one counts from the end."""
        rows = len(self.values)
        if isinstance(row, bool) or not isinstance(row, Integral) or not -rows <= row < rows:
            raise RegimelensError(f"row must be a position from 0 to {rows - 1}, not {row!r}.")
        return int(row) % rows

    def base(self, row: int) -> float:
        """The base value of a row."""
        if self.source.base_values is None:
            raise RegimelensError("A waterfall starts at the base value. Set base_values.")
        bases = floats(self.source.base_values, "Base values").ravel()
        if len(bases) not in (1, len(self.values)):
            raise RegimelensError(
                f"There are {len(bases):,} base values for {counted(len(self.values), 'row')}. "
                "Give one, or one per row."
            )
        return float(finite(bases[row % len(bases)], "The base value"))

    def inputs(self, row: int) -> list[str | None]:
        """Each feature's value in a row, as text. A group of columns has none."""
        shown = getattr(self.source, "display_data", None)
        data: Any = self.source.data if shown is None else shown
        by_name: dict[str, Any] = {}
        if nw.dependencies.is_into_dataframe(data):
            frame = nw.from_native(data, eager_only=True)
            if len(frame) == len(self.values):
                by_name = {str(name): frame.get_column(name)[row] for name in frame.columns}
        elif data is not None:
            table = np.atleast_2d(data)
            if table.shape == self.values.shape:
                return [_text(cell) for cell in table[row]]
        return [_text(by_name[name]) if name in by_name else None for name in self.names]


def _text(cell: Any) -> str:
    cell = cell.as_py() if hasattr(cell, "as_py") else cell
    if cell is None or (isinstance(cell, Real) and np.isnan(float(cell))):
        return "missing"
    if isinstance(cell, float | np.floating) and np.isfinite(cell):
        whole = float(cell).is_integer() and abs(float(cell)) < 1e15
        return typeset(int(cell), "d") if whole else without_trailing_zeros(number(float(cell), 4))
    return str(cell)
