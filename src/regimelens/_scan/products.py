"""The products of every two features, summed over each regime's rows that have an outcome."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .._base import MAX_MULTIPLIED, MAX_MULTIPLIED_IN_SQL, MAX_SUMS, Lock
from .._engines import Engine, Frame, Reduction, Term, reduced_names
from .._stats import Floats, Ints
from .._sums import from_triangles
from .sums import Grouping

_ADDING = Lock()


def can_multiply(features: int, *, in_numpy: bool) -> bool:
    """Whether there are few enough features."""
    return features <= (MAX_MULTIPLIED if in_numpy else MAX_MULTIPLIED_IN_SQL)


def as_reductions(
    engine: Engine, frame: Frame, grouping: Grouping, values: Sequence[Term]
) -> tuple[Frame, dict[str, Reduction]]:
    """An aggregate for each product, row by row of the lower triangle."""
    weight = _weight(partial(engine.term, "column"), grouping)
    frame = engine.derive(frame, {f"weighed{j}": x * weight for j, x in enumerate(values)})

    def product(first: int, second: Term, read: Any) -> Term:
        return second * read(f"weighed{first}")

    rows = range(len(values))
    return frame, {
        f"products{j}": Reduction("sum", values[: j + 1], partial(product, j)) for j in rows
    }


def from_reductions(result: pl.DataFrame, reductions: Mapping[str, Reduction]) -> pl.Series:
    """The column `products` of `Sums`."""
    names = [x for name, each in reductions.items() for x in reduced_names(name, len(each.values))]
    triangles = result.select(names).cast(pl.Float64).fill_null(0).to_numpy(order="c")
    return pl.Series("products", triangles).arr.to_list()


def _weight(read: Any, grouping: Grouping) -> Term:
    return read("known") * read("weight") if grouping.weighted else read("known")


def team_of(grouping: Grouping) -> pl.Expr:
    """A hash that a regime's rows share, and that rows to be dropped do not share with them."""
    columns = (pl.col(x).is_null() if x == "block" else pl.col(x) for x in grouping.across_segments)
    return pl.struct(columns).hash()


@dataclass
class Multiplier:
    """Adds up matrix products by `team_of`, from any thread. It gives up past the limit on sums."""

    features: int
    sums: dict[int, Floats] = field(default_factory=dict)
    gave_up: bool = False

    @np.errstate(all="ignore")
    def add(self, values: Floats, weight: Floats, teams: Any) -> None:
        """Take some rows × features, with a weight of 0 for those without an outcome."""
        if self.gave_up or not len(teams):
            return
        # The product of a matrix with itself takes half the time of any other.
        rooted = values if np.all(weight == 1) else values * np.sqrt(np.abs(weight))[:, None]
        products = {team: own.T @ own for team, own in _by_team(rooted, teams)}
        with _ADDING.held:
            for team, product in products.items():
                self.sums[team] = self.sums.get(team, 0) + product
            self.gave_up = len(self.sums) * self.features**2 > MAX_SUMS

    def riding_along(
        self, engine: Engine, frame: Frame, grouping: Grouping, values: Sequence[Term]
    ) -> Frame:
        """The frame, which feeds this as it is run, provided that its column `fed` is read."""
        names = reduced_names("multiplied", len(values))
        weight = _weight(pl.col, grouping).fill_null(0)
        given = dict(zip(names, values, strict=True)) | {"team": team_of(grouping), "part": weight}

        def feed(rows: pl.DataFrame) -> Floats:
            self.add(rows.select(names).to_numpy(), *(rows[x].to_numpy() for x in ("part", "team")))
            return np.zeros((len(rows), 1))

        return engine.compute(
            engine.derive(frame, given), feed, list(given), frame.columns, ["fed"]
        )

    def beside(self, groups: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
        """The groups with the column `products`, which each team's first line fills."""
        if self.gave_up or not self.sums:
            return groups
        lower = np.tril_indices(self.features)
        triangles = pl.Series("products", np.array([x[lower] for x in self.sums.values()]))
        # Within `when`, Polars 1 would hash the other lines as nulls, which are of no team.
        teams, team = groups.select(team=team_of(grouping)), pl.col("team")
        place = team.replace_strict(list(self.sums), range(len(self.sums)), return_dtype=pl.Int64)
        places = teams.select(pl.when(team.is_first_distinct()).then(place)).to_series()
        return groups.with_columns(triangles.arr.to_list().gather(places))


def _by_team(rows: Floats, teams: Any) -> Iterator[tuple[int, Floats]]:
    if np.any(teams != teams[0]):
        order = np.argsort(teams, kind="stable")
        rows, teams = rows.take(order, axis=0), teams[order]
    starts = np.r_[0, np.flatnonzero(teams[1:] != teams[:-1]) + 1]
    return zip(teams[starts].tolist(), np.split(rows, starts[1:]), strict=True)


def by_regime(groups: pl.DataFrame, regime: Ints, regimes: int, features: int) -> Floats | None:
    """`Record.products`, from the lines that have a `regime`."""
    if "products" not in groups or regimes * features**2 > MAX_SUMS:
        return None
    lines = np.flatnonzero((regime >= 0) & groups["products"].is_not_null().to_numpy())
    triangles = np.zeros((regimes, features * (features + 1) // 2))
    found = groups["products"].gather(lines).list.to_array(triangles.shape[1]).to_numpy()
    np.add.at(triangles, regime[lines], found)
    return from_triangles(triangles, features)
