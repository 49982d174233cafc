"""Rows that sum up the others, which a spreadsheet leaves among the data."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from .._base import RegimelensError

_CAPTION = r"(?i)^(?:(.+) )?((?:sub)?totals?|sum|average|mean):?$"
_OF_ALL = ("grand", "overall", "sub")
_MOST_CAPTIONS = 100
_MOST_NUMBERS = 20


def refuse_totals(
    name: str, rows: pl.LazyFrame, texts: Sequence[str], numbers: Sequence[str]
) -> None:
    """Raise for a totals row. `rows` numbers its rows in `row`."""
    numbers = numbers[:_MOST_NUMBERS]
    found = [row for text in texts for row in _captioned(rows, text, numbers)]
    last, count = rows.select(pl.col("row").max(), pl.len()).collect(engine="streaming").row(0)
    if count > 5 and _sums_up(rows, last, numbers, captioned=False):
        found.append(last)
    if found:
        raise RegimelensError(f"Row {min(found)} of {name!r} is a totals row, not data. Remove it.")


def _captioned(rows: pl.LazyFrame, text: str, numbers: Sequence[str]) -> list[int]:
    """Rows that alone say "Total", or "calm Total" beside "calm", or "Average" and are that.

    Any other such words, as in "above average", are a label.
    """
    cell = pl.col(text)
    lone = rows.select("row", cell).filter(cell.str.contains(_CAPTION)).filter(cell.is_unique())
    found = []
    for row, caption in lone.head(_MOST_CAPTIONS).collect(engine="streaming").rows():
        (whose, word), *_ = re.findall(_CAPTION, caption) or [("", "")]
        if whose:
            others = rows.select((cell == whose).any()).collect(engine="streaming").item()
            total = others or whose.lower() in _OF_ALL
        else:
            total = "total" in word.lower() or _sums_up(rows, row, numbers, captioned=True)
        if total:
            found.append(row)
    return found


def _sums_up(rows: pl.LazyFrame, row: int, numbers: Sequence[str], *, captioned: bool) -> bool:
    """Whether most of a row's numbers are the others' sums, or if `captioned` their means."""
    if not numbers:
        return False
    cells, others = pl.col(numbers), rows.filter(pl.col("row") != row)

    def measured(frame: pl.LazyFrame, measure: pl.Expr) -> np.ndarray:
        return np.array(frame.select(measure).collect(engine="streaming").row(0), dtype=float)

    own = measured(rows.filter(row=row), cells)
    filled = np.isfinite(own) & (own != 0)
    if not captioned:
        fits = np.isclose(own, measured(others, cells.sum()), rtol=2e-5, atol=0)
        return bool(fits[filled].sum() > max(filled.sum() / 2, 1))
    # A spreadsheet saves its results rounded, as it shows them.
    rounding = measured(others, cells.std()) / 100
    totals = (measured(others, x) for x in (cells.sum(), cells.mean(), cells.abs().mean()))
    return any(2 * (abs(own - total) < rounding)[filled].sum() > filled.sum() for total in totals)
