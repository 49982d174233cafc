"""Turn a sheet of text into typed columns, and find what is wrong with it on the way.

The text is parsed once, into a Parquet copy. Every cell is tried as a number, and kept as text
where that fails, so a column's type follows from all its cells and not from the first few.
"""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from .._base import RegimelensError, counted
from .._sums import TWINS_DIFFER, folded
from .delimited import Sheet
from .numerals import MISSING, NUMBER_LIKE, as_numbers
from .options import ReadOptions, match_names
from .rows import FileRows
from .totals import refuse_totals

_DOTTED_DATE = r"^\d+\.\d+\.\d+"
_SAMPLE_ROWS = 300


class _TypedCells(NamedTuple):
    """A column in its type, with the `damage` and the `doubt` that `FileRows` keeps of it."""

    cells: pl.Expr
    damage: str | None = None
    doubt: str | None = None


class _TextCells(NamedTuple):
    """The cells of a column that are neither numbers nor missing, and the first of them."""

    cells: int
    number_like: int
    first: str
    row: int


def _one_row(frame: pl.LazyFrame) -> dict[str, Any]:
    found = frame.head(1).collect(engine="streaming")
    return found.row(0, named=True) if len(found) else {}


def convert(sheet: Sheet, options: ReadOptions, copy: Path) -> FileRows:
    """Read a sheet whole."""
    # A column without a name is the index that pandas or R wrote.
    columns = {index: name for index, name in enumerate(sheet.header) if name}
    sample = {
        index: [cells[index] for cells in sheet.sample[:_SAMPLE_ROWS] if index < len(cells)]
        for index in columns
    }
    keys = match_names(options.keys, sheet.header)
    categorical = match_names(options.categorical, sheet.header)
    labels = match_names(options.labels, sheet.header) | {
        name for index, name in columns.items() if name in categorical and _are_codes(sample[index])
    }
    tried = {index: sample[index] for index, name in columns.items() if name not in labels}
    stored = _parsed(sheet, tried, options, copy)
    counts = _one_row(stored.select(pl.all().count(), ragged=pl.col("suspect").any()))
    if counts["ragged"]:
        sheet.refuse_ragged()
    captions = [f"c{index}" for index, name in columns.items() if index == 0 or name in labels]
    refuse_totals(sheet.name, stored, captions, [f"x{index}" for index in tried])

    typed = {}
    for index, name in columns.items():
        if index in tried:
            typed[name] = _typed(sheet, stored, index, counts, sample[index], options)
        elif name in keys and not options.keep_case:
            typed[name] = _TypedCells(pl.col(f"c{index}").str.normalize("NFC"))
            refuse_twins(sheet.name, stored, typed[name].cells)
        else:
            typed[name] = _TypedCells(pl.col(f"c{index}"))
    return FileRows(
        sheet.name,
        stored.select(each.cells.alias(name) for name, each in typed.items()),
        damage={name: each.damage for name, each in typed.items() if each.damage},
        doubts={name: each.doubt for name, each in typed.items() if each.doubt},
    )


def _parsed(
    sheet: Sheet, tried: Mapping[int, list[str]], options: ReadOptions, copy: Path
) -> pl.LazyFrame:
    """Write the copy. Of the `tried` columns, `x3` has the numbers and `c3` the other cells."""
    text = pl.col([f"c{index}" for index in tried])
    number = as_numbers(text, chain(*tried.values()), options.decimal, sheet.name)
    rows = sheet.cells().with_columns(number.name.replace("c", "x"))
    rows = rows.with_columns(pl.when(pl.col(f"x{i}").is_null()).then(f"c{i}") for i in tried)
    try:
        rows.sink_parquet(copy, compression="uncompressed", row_group_size=65_536)
    except pl.exceptions.ComputeError:
        # The fast parser does not name the faulty row, and the slow one does.
        sheet.refuse_ragged()
        raise
    return pl.scan_parquet(copy, glob=False)


def _typed(
    sheet: Sheet,
    stored: pl.LazyFrame,
    index: int,
    counts: Mapping[str, int],
    sample: list[str],
    options: ReadOptions,
) -> _TypedCells:
    """A column that was tried as numbers: those if no cell is other text, and else its text."""
    name, text = sheet.header[index], pl.col(f"c{index}")
    where = f"Column {name!r} of {sheet.name!r}"
    numbers, others = counts[f"x{index}"], counts[f"c{index}"]
    if not numbers + others:
        return _TypedCells(text, doubt=f"{where} is empty.")
    words = _text_cells(stored, index) if others else None
    if words is None:
        doubt = None
        if code := _padded(sample):
            doubt = (
                f"{where} is read as numbers, but {code!r} looks like a code. If it is one, "
                f"pass {'--categorical' if options.inputs else '--exclude'} {name}."
            )
        return _TypedCells(_narrowed(stored, index, sample), doubt=doubt)
    is_mostly_numbers = 2 * (numbers + words.number_like) >= numbers + words.cells
    damage = _damage(sheet, name, words) if is_mostly_numbers else None
    if numbers:
        text = text.fill_null(pl.col(f"x{index}").cast(pl.String).str.strip_suffix(".0"))
    if options.keep_case:
        return _TypedCells(text, damage)
    composed = text.str.normalize("NFC")
    if options.inputs and _one_row(stored.filter(composed != text).select("row")):
        damage = (
            f"{where} has accents apart from their letters. If the model was fitted on "
            "such text, pass --keep-case. If not, save the file in Unicode form NFC."
        )
    return _TypedCells(composed, damage)


def _are_codes(cells: list[str]) -> bool:
    """Whether categories would suffer as numbers: 007 would lose its zeros, and 12b be damage."""
    words = (x for x in cells if x and x.lower() not in MISSING and not re.match(NUMBER_LIKE, x))
    return bool(_padded(cells)) or (any(words) and any(re.match(NUMBER_LIKE, x) for x in cells))


def _padded(cells: list[str]) -> str | None:
    """A cell such as 007, whose zeros would be lost in a number."""
    return next((cell for cell in cells if re.fullmatch(r"0\d+", cell)), None)


def _text_cells(stored: pl.LazyFrame, index: int) -> _TextCells | None:
    cell = pl.col(f"c{index}")
    words = stored.filter(~cell.str.to_lowercase().is_in(MISSING)).select(
        cells=pl.len(),
        number_like=(cell.str.contains(NUMBER_LIKE) & ~cell.str.contains(_DOTTED_DATE)).sum(),
        first=cell.first(),
        row=pl.col("row").first(),
    )
    found = _TextCells(**_one_row(words))
    return found if found.cells else None


def _damage(sheet: Sheet, name: str, words: _TextCells) -> str:
    remedy = "Write plain numbers like -1234.5, or leave the column out with --exclude."
    if words.row == sheet.header_row + 1:
        remedy += " If that row holds units or a second header, remove it."
    return (
        f"Column {name!r} of {sheet.name!r} has {counted(words.cells, 'damaged number')}, "
        f"first {words.first!r} in row {words.row}. {remedy}"
    )


def _narrowed(stored: pl.LazyFrame, index: int, sample: list[str]) -> pl.Expr:
    """Integers, if every cell is one: they may be an id rather than SHAP values."""
    number = pl.col(f"x{index}")
    if not any(sample) or not all(re.fullmatch(r"[-+]?\d*", cell) for cell in sample):
        return number
    whole = _one_row(stored.select(whole=((number % 1 == 0) & (number.abs() < 2**53)).all()))
    return number.cast(pl.Int64) if whole["whole"] else number


def refuse_twins(name: str, rows: pl.LazyFrame, label: pl.Expr) -> None:
    """Raise for labels that a reader would take for one. `rows` numbers its rows in `row`."""
    firsts = rows.group_by(label=label).agg(pl.col("row").min()).drop_nulls().sort("row")
    twins = firsts.group_by(folded=folded(pl.col("label")), maintain_order=True).agg("label", "row")
    if found := _one_row(twins.filter(pl.col("row").list.len() > 1)):
        first, second = (f"{found['label'][i]!r} (row {found['row'][i]})" for i in (0, 1))
        raise RegimelensError(
            f"In {name!r}, the labels {first} and {second} {TWINS_DIFFER}. "
            "Make them the same, or pass --keep-case if they are different regimes."
        )
