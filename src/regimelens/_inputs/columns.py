"""Finding columns by name, and telling which of them are features."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl

from .._engines.base import NUMERIC, StreamConsumedError, Table
from .._errors import RegimelensError, listing, warn
from .._limits import MAX_FEATURES, check_limit

BIAS_NAMES = (
    "biasterm",
    "bias",
    "base_value",
    "expected_value",
    "shap_base_value",
    "baseline_prediction_value",
)
# What pandas leaves behind when a frame is saved with its index.
_SAVED_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__")
NUMBER_PATTERN = r"^\s*[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?\s*$"
_SAMPLE_ROWS = 1000


def own_positions(table: Table) -> list[int]:
    """The frame's own columns."""
    return [position for position in range(len(table.names)) if position not in table.extras]


def find(table: Table, names: Iterable[Hashable]) -> list[int]:
    """The position of each named column."""
    places: dict[Hashable, list[int]] = {}
    for position, name in enumerate(table.names):
        places.setdefault(name, []).append(position)
    names = list(names)
    if unknown := [name for name in names if name not in places]:
        there = listing((table.names[position] for position in own_positions(table)), most=50)
        raise RegimelensError(f"There is no column {listing(unknown)}. The columns are: {there}.")
    # A column of the frame goes before values given beside it under the same name.
    own = {name: [p for p in places[name] if p not in table.extras] for name in names}
    refuse_duplicates([name for name, held in own.items() for _ in held], "column names")
    return [places[name][0] for name in names]


def refuse_duplicates(names: Iterable[Any], what: str) -> None:
    """Raise if two names read the same."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise RegimelensError(f"Duplicate {what}: {listing(repeated)}. Rename or remove them.")


def check_features(names: Sequence[Any]) -> None:
    """Raise unless these can name the features of a result."""
    if not len(names):
        raise RegimelensError("There are no features. Name at least one numeric column.")
    check_limit(
        len(names), MAX_FEATURES, "features", "Check that rows and columns are not swapped."
    )
    refuse_duplicates(names, "feature names")


def require_numeric(table: Table, positions: Iterable[int], role: str = "Features") -> None:
    """Raise unless the columns hold numbers."""
    if odd := [position for position in positions if table.kind(position) not in NUMERIC]:
        refuse_damaged(table, odd)
        raise RegimelensError(
            f"{role} must be numeric, but {listing(table.names[position] for position in odd)} "
            f"{'is' if len(odd) == 1 else 'are'} not. Cast to float, or leave out."
        )


def candidates(table: Table, taken: Collection[int]) -> list[int]:
    """The columns that have no other role and are not known to be something else."""
    return [
        position
        for position in own_positions(table)
        if position not in taken
        and str(table.names[position]).lower() not in BIAS_NAMES
        and not _SAVED_INDEX.fullmatch(str(table.names[position]))
    ]


def refuse_damaged(table: Table, positions: Iterable[int]) -> None:
    """Raise for a text column whose first cells are mostly numbers: it was meant as a feature."""
    texts = {f"text{p}": p for p in positions if table.kind(p) == "text"}
    if not texts:
        return
    try:
        sample = table.engine.collect(table.load(texts).head(_SAMPLE_ROWS))
    except StreamConsumedError:
        names = listing(table.names[position] for position in texts.values())
        warn(f"Left out as text, unchecked since a stream is read only once: {names}.")
        return
    for alias, position in texts.items():
        cells = sample[alias].cast(pl.String).drop_nulls()
        if cells.str.contains(NUMBER_PATTERN).sum() * 2 > len(cells):
            raise RegimelensError(
                f"Column {str(table.names[position])!r} is text, but mostly holds numbers"
                f"{_first_bad_cell(table, position)}. Repair it and cast it to float, or name the "
                "features so as to leave it out."
            )


def _first_bad_cell(table: Table, position: int) -> str:
    plain = NUMBER_PATTERN.replace(",", "").replace("−", "")
    bad = table.load({"cell": position}).filter(~nw.col("cell").str.contains(plain)).head(1)
    return "".join(
        f"; the first bad cell is {cell!r}" for cell in table.engine.collect(bad)["cell"]
    )
