"""One type for a column that files hold in different types.

Text takes the type that other files give the column, so that a value is the same however it was
saved. What cannot be read that way is a fault, which names the column and a file of each kind.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from .._base import RegimelensError
from .._engines import kind_of
from .._plan import NUMERIC, TEMPORAL
from .._sums import TRUTHS
from . import dates
from .options import ReadOptions
from .rows import FileRows

_KIND_NAMES = {
    **dict.fromkeys(NUMERIC, "numbers"),
    **dict.fromkeys(TEMPORAL, "dates"),
    **dict.fromkeys(("text", "category"), "text"),
    "boolean": "truth values",
    "list": "lists",
}
# Three digits after a comma may be thousands.
_DECIMAL_COMMA = r"^(-?\d+),(\d\d?|\d{4,})$"


class CommonType(NamedTuple):
    """Each file's cells in one type, and the faults of `FileRows` if that is only a stand-in."""

    cells: Sequence[pl.Expr]
    damage: str | None = None
    clash: str | None = None


@dataclass(frozen=True)
class StackedColumn:
    """The column at one position of every file, and its type in each."""

    name: str
    position: int
    files: Sequence[FileRows]
    dtypes: Sequence[Any]
    options: ReadOptions

    def common_type(self, *, label: bool, as_typed: bool) -> CommonType:
        """The one type that the column gets.

        Args:
            label: Whether it holds labels, which may be numbers in one file and text in another.
            as_typed: Whether labels that are spelt differently must stay different.
        """
        kinds = {*self._kinds.values()}
        if kinds <= {"text"}:
            times = self._respelt_dates() if label and not as_typed else None
            return CommonType(times or self._cast(pl.String))
        if kinds in ({"dates"}, {"dates", "text"}):
            return self._dates()
        if kinds == {"numbers"} or (kinds == {"numbers", "truth values"} and self._all_integers):
            return CommonType(self._numbers(self._cell, label=label))
        if not as_typed and (cells := self._read_from_text(label=label)):
            return CommonType(cells)
        if len(kinds) == 1:
            return self._nested()
        fault = self._fault()
        # These can still serve as labels, which are told apart by their text.
        serves_as_labels = kinds - {"text"} in ({"numbers"}, {"truth values"})
        return CommonType(
            self._as_text(),
            damage=fault if "numbers" in kinds else None,
            clash=None if serves_as_labels else fault,
        )

    def as_times(self) -> list[pl.Expr]:
        """Times, of which either all have a time zone or none has."""
        typed = {at: self.dtypes[at] for at in self._holding("dates")}
        as_text = [at for at in self._kinds if at not in typed]
        read = dates.as_times(
            [self.files[at] for at in as_text], self.position, self.options.date_format
        )
        times = dict.fromkeys(typed, self._cell) | {
            at: each.cells for at, each in zip(as_text, read, strict=True)
        }
        zones = {at: getattr(dtype, "time_zone", None) for at, dtype in typed.items()}
        # A file that has a zone, under True, and one that has none, under False.
        zoned = {zone is not None: at for at, zone in zones.items()}
        zoned |= {each.zoned: at for at, each in zip(as_text, read, strict=True)}
        if len(zoned) > 1:
            raise RegimelensError(
                f"Column {self.name!r} has a time zone in {self.files[zoned[True]].name!r}, but "
                f"none in {self.files[zoned[False]].name!r}. Give all times a zone, or none."
            )
        dtype: Any = pl.Datetime("us", self._zone(zones) if True in zoned else None)
        if {*typed.values()} == {pl.Date} and self._all(
            {at: times[at].dt.truncate("1d") == times[at] for at in as_text}
        ):
            dtype = pl.Date
        return [times.get(at, pl.lit(None)).cast(dtype) for at in range(len(self.files))]

    @property
    def _cell(self) -> pl.Expr:
        return pl.nth(self.position)

    @property
    def _text(self) -> pl.Expr:
        return self._cell.cast(pl.String)

    @cached_property
    def _kinds(self) -> dict[int, str]:
        """What each file holds, by its place. The type of an empty column is ignored."""
        kinds = {
            at: _KIND_NAMES.get(kind_of(x), str(x.base_type())) for at, x in enumerate(self.dtypes)
        }
        kinds |= {at: "nothing" for at, x in enumerate(self.dtypes) if x == pl.Null}
        if len({*kinds.values()}) == 1:
            return kinds
        # "NA" in a column of text is read as a missing number in a file that has nothing else.
        beside_text = "text" in kinds.values()
        counts = pl.collect_all(
            file.rows.select(filled=self._cell.count(), rows=pl.len()) for file in self.files
        )
        return {
            at: kind
            for (at, kind), (filled, rows) in zip(
                kinds.items(), (x.row(0) for x in counts), strict=True
            )
            if filled or (rows and beside_text and kind == "numbers")
        }

    def _holding(self, kind: str) -> list[int]:
        return [at for at, own in self._kinds.items() if own == kind]

    @property
    def _all_integers(self) -> bool:
        return all(kind_of(self.dtypes[at]) == "integer" for at in self._holding("numbers"))

    def _all(self, conditions: dict[int, pl.Expr]) -> bool:
        found = (self.files[at].rows.select(each.all()) for at, each in conditions.items())
        return all(each.item() for each in pl.collect_all(found, engine="streaming"))

    def _keeps_labels(self, read: pl.Expr, files: Collection[int]) -> bool:
        """Whether these files can be read so, and what a file tells apart stays apart."""
        kept = (read.count() == self._cell.count()) & (read.n_unique() == self._cell.n_unique())
        return self._all(dict.fromkeys(files, kept))

    def _cast(self, dtype: Any, text: pl.Expr | None = None) -> list[pl.Expr]:
        own = dict.fromkeys(self._kinds, self._cell)
        if text is not None:
            own |= dict.fromkeys(self._holding("text"), text)
        return [own.get(at, pl.lit(None)).cast(dtype) for at in range(len(self.files))]

    def _read_from_text(self, *, label: bool) -> list[pl.Expr] | None:
        """Numbers or truth values, if that is what the other files hold and all text reads so."""
        kinds, texts = {*self._kinds.values()}, self._holding("text")
        if label and kinds == {"numbers", "text"}:
            integers = self._text.str.strip_suffix(".0").cast(pl.Int64, strict=False)
            if self._all_integers and self._keeps_labels(integers, texts):
                return self._cast(pl.Int64, text=integers)
            floats = self._text.str.replace(_DECIMAL_COMMA, "$1.$2").cast(pl.Float64, strict=False)
            if not self._all_integers and self._keeps_labels(floats, texts):
                return self._numbers(floats, label=True)
        if kinds <= {"truth values", "text", "numbers"} and (label or "truth values" in kinds):
            truths = self._text.str.to_lowercase().replace_strict(TRUTHS, default=None)
            if self._keeps_labels(truths, self._kinds):
                return [
                    truths if at in self._kinds else pl.lit(None, pl.Boolean)
                    for at in range(len(self.files))
                ]
        return None

    def _respelt_dates(self) -> list[pl.Expr] | None:
        """Times, if files of text spell one date in two ways. Other labels stay as typed."""

        def distinct(cells: Sequence[pl.Expr]) -> int:
            own = (
                x.rows.select(cell=cell).unique() for x, cell in zip(self.files, cells, strict=True)
            )
            return len(pl.concat(own).unique().collect(engine="streaming"))

        if self._spells_dates:
            with suppress(RegimelensError):
                if distinct(times := self.as_times()) < distinct(self._cast(pl.String)):
                    return times
        return None

    @property
    def _spells_dates(self) -> bool:
        files, spelling = (self.files[at] for at in self._holding("text")), self.options.date_format
        return all(dates.holds_dates(file.rows, self.position, spelling) for file in files)

    def _numbers(self, text: pl.Expr, *, label: bool) -> list[pl.Expr]:
        if self._all_integers:
            return self._cast(_widest([pl.Int64, *(self.dtypes[at] for at in self._kinds)]))
        # The label 0.1 in single precision is not 0.10000000149.
        return [
            self._text.cast(pl.Float64) if label and dtype == pl.Float32 else cells
            for dtype, cells in zip(self.dtypes, self._cast(pl.Float64, text), strict=True)
        ]

    def _dates(self) -> CommonType:
        if not self._spells_dates:
            return CommonType(self._as_text())
        try:
            return CommonType(self.as_times())
        except RegimelensError as error:
            return CommonType(self._as_text(), clash=str(error))

    def _zone(self, zones: dict[int, str | None]) -> str:
        """Text has offsets but no zone, so it takes that of the other files."""
        named = {zone: self.files[at].name for at, zone in zones.items() if zone}
        if len(named) <= 1:
            return next(iter(named), "UTC")
        if self.options.time_zone is None:
            (one, first), (other, second), *_ = named.items()
            raise RegimelensError(
                f"Column {self.name!r} is in the time zone {one} in {first!r}, but {other} in "
                f"{second!r}. Say in which the periods are cut, with --time-zone."
            )
        return "UTC"

    def _nested(self) -> CommonType:
        try:
            return CommonType(self._cast(_widest([self.dtypes[at] for at in self._kinds])))
        except pl.exceptions.PolarsError:
            return CommonType(self._as_text(), clash=self._fault())

    def _as_text(self) -> list[pl.Expr]:
        return [
            pl.lit(None, pl.String)
            if kind_of(dtype) not in _KIND_NAMES or dtype.is_nested()
            else self._text
            for dtype in self.dtypes
        ]

    def _fault(self) -> str:
        kinds = self._kinds
        if len({*kinds.values()}) == 1:
            kinds = {at: str(self.dtypes[at]) for at in kinds}
        file_by_kind = {kind: self.files[at].name for at, kind in kinds.items()}
        (one, first), (other, second), *_ = file_by_kind.items()
        return (
            f"Column {self.name!r} holds {one} in {first!r}, but {other} in {second!r}. Give it "
            "one type in all files, or leave it out."
        )


def _widest(dtypes: Collection[Any]) -> Any:
    empty = (pl.DataFrame(schema={"cell": dtype}) for dtype in dtypes)
    return pl.concat(empty, how="vertical_relaxed").dtypes[0]
