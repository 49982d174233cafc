"""The rows of one file, or of several that were stacked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from .._base import RegimelensError, warn

_MOST_DOUBTS = 5


@dataclass(frozen=True)
class FileRows:
    """Rows, and what is wrong with them. A faulty column is refused only once it is used.

    Attributes:
        name: The file as the user knows it; of several, the first.
        rows: A LazyFrame, or a DuckDB relation.
        damage: Per column of numbers in which some cells are not numbers, the message for that.
        partitions: Columns that come from the names of folders.
        clashes: Per column whose type the files do not agree on, the message for that.
        doubts: Per column that may have been misread, a warning of that.
        stacked: Each file's share of the rows, if there are several.
    """

    name: str
    rows: Any
    damage: Mapping[str, str] = field(default_factory=dict)
    partitions: tuple[str, ...] = ()
    clashes: Mapping[str, str] = field(default_factory=dict)
    doubts: Mapping[str, str] = field(default_factory=dict)
    stacked: Sequence["FileRows"] = ()

    @property
    def files(self) -> Sequence["FileRows"]:
        """The rows, file by file."""
        return self.stacked or [self]

    def renamed(self, names: Mapping[str, str]) -> "FileRows":
        """One file's columns in the order of `names`, which maps each to its new name."""
        places = {name: at for at, name in enumerate(self.rows.collect_schema())}
        return FileRows(
            self.name,
            self.rows.select(pl.nth(places[old]).alias(new) for old, new in names.items()),
            damage={names[name]: fault for name, fault in self.damage.items()},
            partitions=tuple(names[name] for name in self.partitions),
            doubts={names[name]: doubt for name, doubt in self.doubts.items()},
        )

    def check_values(self, names: Sequence[str | None]) -> None:
        """Raise if one of these columns has lost numbers, and warn of any doubt about them."""
        _refuse(self.damage, names)
        doubts = [self.doubts[name] for name in names if name and name in self.doubts]
        for doubt in doubts[:_MOST_DOUBTS]:
            warn(doubt)

    def refuse_clashes(self, names: Iterable[str | None]) -> None:
        """Raise if one of these columns means different things in different files."""
        _refuse(self.clashes, names)

    def check_inputs(self, names: Sequence[str | None]) -> None:
        """Both checks, for columns that are used whatever their type."""
        self.refuse_clashes(names)
        self.check_values(names)


def _refuse(faults: Mapping[str, str], names: Iterable[str | None]) -> None:
    for name in names:
        if name is not None and name in faults:
            raise RegimelensError(faults[name])
