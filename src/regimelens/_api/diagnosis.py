"""The `Diagnosis`, whose methods give the tables."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from .._analysis import BinnedAnalysis, Review
from .._base import RegimelensError, printable, require_polars, some, uses_polars, warn
from .._engines import Library
from .._words import story
from .notebook import preformatted


@uses_polars
class Diagnosis:
    """Why each feature's importance differs between a baseline and the other regimes.

    Make one with `diagnose`. Printing it tells the story of the largest changes. Its methods
    return tidy tables in the library of the input, with null for whatever cannot be told.

    Examples:
        >>> import numpy as np, polars as pl, regimelens as rl
        >>> x = np.random.default_rng(0).uniform(0, 10, 4000)
        >>> frame = pl.DataFrame({"year": [1] * 2000 + [2] * 2000, "x": x})
        >>> frame = frame.with_columns(shap_x=pl.col("year") * (pl.col("x") - 5))
        >>> rl.diagnose(frame, regime="year", baseline=1)
        Diagnosis of 4,000 rows: 1 feature against 1
        Is an input broken? None looks broken.
        Which features matter differently, and why?
        1 → 2
          `x` matters more: 2.52 → 4.94. That is because the same values now count for more.
        The same values count differently ...
    """

    __module__ = "regimelens"

    def __init__(self, binned: BinnedAnalysis, baseline: Any, library: Library) -> None:
        self._whole = binned
        self._binned, label = binned.pooling(baseline)
        review = Review.of(self._binned.analysis, label)
        review.require_pairs()
        self._pairs = list(review.pairs)
        self._library = replace(library, lazy=False)
        if self._binned is not binned:
            self._library = replace(self._library, label_type=None)

    def _give(self, table: pl.DataFrame) -> Any:
        return self._library.frame(table, self._binned.analysis.record.labels)

    def split(self) -> Any:
        """Each feature's change in importance against the baseline, as `mix` plus `effect`.

        `mix` is due to the feature's own values having moved, and `effect` to the same values
        counting differently. `cause` is "inputs", "effect", "both", "reversed" or "unclear". Where
        two regimes share too little of an input's range, it warns and gives no intervals.

        Each of the three has `_low` and `_high`. A part counts if its interval leaves out zero and
        it is a tenth of both parts together. "inputs" or "effect" says that the larger part counts,
        and "both" that both do; they may cancel. "reversed" says that the two curves of signed
        means have a correlation below −0.5, or lie on opposite sides of zero, beyond chance.
        "unclear" does not say that nothing changed. The sentences tell of a part that is 15% of the
        feature's importance, or 5% and beyond chance among all the features.

        Examples:
            >>> import numpy as np, polars as pl, regimelens as rl
            >>> x = np.random.default_rng(0).normal(size=4000) + np.repeat([0, 1], 2000)
            >>> frame = pl.DataFrame({"year": np.repeat([1, 2], 2000), "x": x, "shap_x": 2 * x})
            >>> rl.diagnose(frame, regime="year", baseline=1).split()["cause"].item()
            'inputs'
        """
        binned, names = self._binned, self._binned.analysis.names
        if apart := [
            f"{binned.features[j]!r} in {names[b]!r}"
            for a, b in self._pairs
            for j in np.flatnonzero(~binned.split((a, b)).identified).tolist()
        ]:
            warn(
                f"The split is not identified for {some(apart)}: too little of the input's range "
                "is shared with the baseline. The change is counted as mix, without an interval."
            )
        return self._give(binned.split_table(self._pairs))

    def sources(self) -> Any:
        """How much of each feature's change is due to the movement of each input.

        These are exact Shapley values over the six inputs that moved most and all the others as
        one, on 500 pairs of rows. A feature's contributions add up to its change.

        They are null if that change lies in rows so rare that no pair holds one.

        Raises:
            RegimelensError: `diagnose` was given no model.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> X = np.random.default_rng(0).normal(size=(4000, 2))
            >>> X[2000:, 1] += 3
            >>> model, zero = lambda X: X[:, 0] * X[:, 1], [[0, 0]]
            >>> values, year = rl.explain(model, X, background=zero), np.repeat([1, 2], 2000)
            >>> why = rl.diagnose(values, regime=year, baseline=1, model=model, background=zero)
            >>> why.sources().query("feature == 'x0' and contribution > 0.2")["source"].item()
            'x1'
        """
        return self._give(self._binned.sources_table(self._pairs))

    def dependence(self) -> Any:
        """Each input's bins in each regime: their rows, mean SHAP value and mean |SHAP value|.

        A bin of numbers runs from `low` up to, but not including, `high`; null is an open end.
        Other bins have a `level`: a category, "(other levels)" or "(missing)".

        Examples:
            >>> import polars as pl, regimelens as rl
            >>> frame = pl.DataFrame({"r": [1, 1, 2], "x": list("aba"), "shap_x": [-1.0, 1, -3]})
            >>> table = rl.diagnose(frame, regime="r", baseline=1).dependence()
            >>> table.select("regime", "level", "n_observations", "signed_mean").rows()
            [(1, 'a', 1, -1.0), (1, 'b', 1, 1.0), (2, 'a', 1, -3.0), (2, 'b', 0, None)]
        """
        return self._give(self._binned.dependence_table())

    def __repr__(self) -> str:
        return "\n".join(map(printable, story(self._binned, self._pairs)))

    def _repr_html_(self) -> str:
        return preformatted(self)


def binned_of(diagnosis: Diagnosis, *, pooled: bool = True) -> BinnedAnalysis:
    """What lies behind a diagnosis, for the package's own figures, reports and commands."""
    if not isinstance(diagnosis, Diagnosis):
        raise RegimelensError(
            f"Expected a Diagnosis from diagnose, not a {type(diagnosis).__name__}."
        )
    require_polars()
    return diagnosis._binned if pooled else diagnosis._whole


def pairs_of(diagnosis: Diagnosis) -> list[tuple[int, int]]:
    """The baseline with each other regime, as positions in its analysis."""
    return diagnosis._pairs
