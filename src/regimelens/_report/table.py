"""A table on the page: the lines that show at first, and all of them packed for the scripts."""

import base64
import gzip
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from .._base import UNKNOWN, between, csv_text
from .text import Text

# The numbers by which lines are sorted and drawn. A download has every digit.
DIGITS = 6
# A table of up to so many lines is not cut.
WHOLE = 20
# A text of more letters is packed in a third of the time, and a tenth less tightly.
_LONG = 2_000_000


class Column(NamedTuple):
    """What a column shows, already in words: the scripts only pick and order lines.

    Attributes:
        heading: Its name.
        kind: How it is set.
        texts: Each line's cell, or with `at` the distinct cells.
        keys: A number to sort each line by. Without them, lines sort by their text.
        at: Each line's place in `texts`.
        details: Each line's small print.
        hint: What the small print is.
        ends: Each line's interval, for a column that is drawn.
    """

    heading: str
    kind: Literal["name", "number", "sentence"]
    texts: Sequence[Text]
    keys: Sequence[float | None] | None = None
    at: Sequence[int] | None = None
    details: Sequence[Text] | None = None
    hint: str = ""
    ends: Sequence[Sequence[float | None]] | None = None

    def text(self, line: int) -> Text:
        """One cell."""
        return self.texts[line if self.at is None else self.at[line]]


def numbers(heading: str, values: pl.Series, write: Callable[[Any], str]) -> Column:
    """A column of numbers."""
    return Column(heading, "number", _written(values, write), _short(values).to_list())


def estimates(
    heading: str,
    values: pl.Series,
    ends: Sequence[pl.Series],
    write: Callable[[Any], str],
    hint: str,
    *,
    drawn: bool = False,
) -> Column:
    """A column of numbers, each above its interval."""
    column = numbers(heading, values, write)
    lines = zip(column.texts, *(_written(end, write) for end in ends), strict=True)
    details = ["" if x == UNKNOWN else between(low, high) for x, low, high in lines]
    kept = [_short(end).to_list() for end in ends] if drawn else None
    return column._replace(details=details, hint=hint, ends=kept)


def _written(values: pl.Series, write: Callable[[Any], str]) -> list[str]:
    """Ranks and the like repeat, and each is written once."""
    given = values.to_list()
    texts = {value: write(value) for value in set(given)}
    return [texts[value] for value in given]


def _short(values: pl.Series) -> pl.Series:
    return values.round_sig_figs(DIGITS) if values.dtype.is_float() else values


@dataclass(frozen=True)
class Table:
    """A table to read, sort and download.

    Attributes:
        name: That of its file, without ".csv".
        title: Its heading.
        notes: How to read it.
        columns: What it shows.
        frame: What it downloads.
        order: The lines as they stand at first.
        first: Which lines that order puts first, in words.
        most: How many lines of a long table show at first.
    """

    name: str
    title: str
    notes: Sequence[str]
    columns: Sequence[Column]
    frame: pl.DataFrame
    order: Sequence[int]
    first: str
    most: int = 12

    @property
    def shown(self) -> int:
        """How many lines show at first. Paper has no button for a last few."""
        return len(self.order) if len(self.order) <= max(WHOLE, self.most) else self.most

    @property
    def lines(self) -> str:
        """All the lines, packed."""
        return packed_json({"columns": [x._asdict() for x in self.columns], "order": self.order})

    @property
    def csv(self) -> str:
        """The download, packed."""
        return _packed(csv_text(self.frame))


def order_by(frame: pl.DataFrame, *largest_first: pl.Expr) -> list[int]:
    """The positions of a table's lines, sorted."""
    indexed = frame.with_row_index()
    ranked = indexed.sort(largest_first, descending=True, nulls_last=True, maintain_order=True)
    return ranked["index"].to_list()


def packed_json(value: object) -> str:
    """Data for the scripts, which is small and can hold nothing that ends its element."""
    return _packed(json.dumps(value, separators=(",", ":"), allow_nan=False))


def _packed(text: str) -> str:
    level = 5 if len(text) < _LONG else 1
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=level, mtime=0)).decode()
