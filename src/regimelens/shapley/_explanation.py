"""The result of `explain`."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .._base import RegimelensError, counted, require
from .._stats import Floats
from ._rows.matching import array_names
from ._rows.matrix import to_matrix
from ._rows.tables import native, read_rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """SHAP values for one output of a model, and how they were computed.

    Indexing keeps some rows, by a position, a slice, a list of positions or a boolean mask.

    Attributes:
        values: (n, p). Each row sums to the model's output less the base value.
        base_values: (n,). The model's expected output.
        feature_names: One name per column of `values`: a column of X, or a group.
        data: The columns of X that the model takes, in its order and not grouped.
        method: The method that gave the values, as `explain` names it.
        scale: The unit of the values: "prediction", "probability", "log-odds", "log" (of the
            prediction) or "raw score" (before a softmax, a threshold or another link).
        output: The class or output that is explained; None if the model has only one.
        index: X's pandas index, or None.
        fingerprint: A digest of the fitted model, which survives saving and loading it. None for a
            function or a class of an unknown library, whose fit cannot be read.
        background_id: A digest of the background's rows, whatever their order and their kind of
            table. None for path-dependent values, which have no background.
        background_drawn: Whether X stood in for a background that was not given.

    Examples:
        >>> import regimelens as rl
        >>> explanation = rl.explain(lambda X: X[:, 0] * X[:, 1], [[2, 3]], background=[[0, 0]])
        >>> explanation.values, explanation.base_values
        (array([[3., 3.]]), array([0.]))
        >>> explanation
        Explanation(feature_names=['x0', 'x1'], method='exact', scale='prediction', output=None)
    """

    __module__ = "regimelens"
    __iter__ = None  # Python would otherwise iterate by indexing, and never see an end.

    values: Floats = field(repr=False)
    base_values: Floats = field(repr=False)
    feature_names: list[str]
    data: Any = field(repr=False)
    method: str
    scale: str = "prediction"
    output: Hashable = None
    index: Any = field(default=None, repr=False)
    fingerprint: str | None = field(default=None, repr=False)
    background_id: str | None = field(default=None, repr=False)
    background_drawn: bool = field(default=False, repr=False)

    def __getitem__(self, rows: Any) -> Self:
        chosen = self._positions(rows)
        data = None if self.data is None else native(read_rows(self.data, "data", least=0)[chosen])
        return replace(
            self,
            values=self.values[chosen],
            base_values=self.base_values[chosen],
            data=data,
            index=None if self.index is None else self.index[chosen],
        )

    def to_shap(self) -> Any:
        """Convert to a `shap.Explanation`, for shap's plots. It needs the `shap` extra.

        A group of columns has no value of its own, so its `data` is missing.

        Examples:
            >>> import regimelens as rl
            >>> explanation = rl.explain(lambda X: X @ [2, -1], [[4, 3], [0, 1]])
            >>> first = explanation.to_shap()[0]
            >>> first.values, first.data
            (array([ 4., -1.]), array([4., 3.]))
        """
        shap = require("shap", extra="shap", purpose="to_shap")
        return shap.Explanation(
            self.values,
            base_values=self.base_values,
            data=None if self.data is None else self._cells(),
            feature_names=list(self.feature_names),
        )

    def _positions(self, rows: Any) -> NDArray[np.intp]:
        count = len(self.values)
        advice = (
            f"Index an Explanation of {counted(count, 'row')} by a position, a slice, a list of "
            "positions or a mask with an entry for each row."
        )
        if isinstance(rows, tuple | bool):
            raise RegimelensError(f"The index is {rows!r}. {advice}")
        is_mask = nw.dependencies.is_pandas_series(rows) and rows.dtype.kind == "b"
        if is_mask and self.index is not None and not rows.index.equals(self.index):
            raise RegimelensError(
                "The mask and the explained rows have different pandas indexes. Align them, or "
                "pass an array to match them by position."
            )
        try:
            positions = np.arange(count)[rows]
        except (IndexError, TypeError) as error:
            raise RegimelensError(f"The rows cannot be found: {error}. {advice}") from error
        if positions.ndim > 1:
            raise RegimelensError(f"The index has {positions.ndim} dimensions. {advice}")
        return np.atleast_1d(positions)

    def _cells(self) -> NDArray[Any]:
        """The input under each value: numbers if all are, and otherwise objects."""
        data = read_rows(self.data, "data", least=0)
        framed, width = isinstance(data, nw.DataFrame), data.shape[1]
        names = getattr(data, "columns", array_names(width))
        try:
            table = to_matrix(self.data).astype(np.float64)
        except RegimelensError:
            table = np.array(data.rows() if framed else data, dtype=object)  # type: ignore[union-attr]
        if width == len(self.feature_names):
            return table
        column_of = {str(name): position for position, name in enumerate(names)}
        padded = np.column_stack([table, np.full(len(table), np.nan)])
        return padded[:, [column_of.get(name, -1) for name in self.feature_names]]
