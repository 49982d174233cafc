"""The kernel's sums of predictions and outcomes, made while a piece of rows is in the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from .._plan import Scoring
from .._stats import OF_NO_ROWS, Floats
from .._sums import Quantity, Row
from .products import Multiplier

_EXTREMES = {"least": np.minimum, "greatest": np.maximum}


@dataclass(frozen=True)
class ScoreSums:
    """What all threads share.

    Attributes:
        roles: The rows' `base`, `outcome` and `weight`, as far as they are columns.
        teams: Each group's team, if there is a `multiplier`.
    """

    scoring: Scoring
    quantities: Sequence[Quantity]
    roles: Mapping[str, pl.Series]
    multiplier: Multiplier | None
    teams: Any

    def of_no_rows(self, groups: int, features: int) -> dict[str, Floats]:
        """The matrices that one thread adds to."""
        widths = {"block": 1, "feature": features}
        return {
            x.name: np.full((groups, widths[x.shape]), OF_NO_ROWS[x.merge]) for x in self.quantities
        }

    def merged(self, parts: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
        """Those of all threads as one."""
        return {
            x.name: _EXTREMES.get(x.merge, np.add).reduce([part[x.name] for part in parts])
            for x in self.quantities
        }

    def add(
        self, sums: Mapping[str, Floats], piece: slice, lines: Any, total: Floats, values: Any
    ) -> None:
        """Add some rows. `lines` has their groups in each margin; only outcomes need `values`."""
        columns = {role: column[piece] for role, column in self.roles.items()}
        columns["total"] = pl.Series(total)
        if isinstance(self.scoring.base, float):
            columns["base"] = pl.Series(np.full(len(total), self.scoring.base))
        for stage in self.scoring.stages(columns.__getitem__):
            columns |= stage
        row, weight = Row(columns.__getitem__, value=1.0), columns.get("weight")
        margins = lines.astype(np.intp)
        for quantity in self.quantities:
            term = _as_floats(quantity.term(row, weight), OF_NO_ROWS[quantity.merge])
            for own in margins:
                _add(quantity, sums[quantity.name], own, term, values)
        if self.multiplier:
            known = columns["known"] if weight is None else columns["known"] * weight
            for own in margins:
                self.multiplier.add(values, _as_floats(known, 0.0), self.teams[own])


def _as_floats(term: pl.Series, for_null: float) -> Floats:
    return (term.fill_null(for_null) if term.has_nulls() else term).to_numpy()


def _add(quantity: Quantity, sums: Floats, lines: Any, term: Floats, values: Any) -> None:
    if quantity.shape == "feature":
        pointers = np.arange(len(lines) + 1)
        sums += sparse.csc_array((term, lines, pointers), (len(sums), len(lines))) @ values
    else:
        _EXTREMES.get(quantity.merge, np.add).at(sums[:, 0], lines, term)
