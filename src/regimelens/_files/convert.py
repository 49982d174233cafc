"""Turn a sheet of text into typed columns, and find what is wrong with it on the way.

The text is parsed once, into a Parquet copy. Every cell is tried as a number, and kept as text
where that fails, so a column's type follows from all its cells and not from the first few.
"""

import re
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import RegimelensError, counted
from .delimited import Sheet
from .numerals import MEANT, MISSING, as_numbers
from .options import Options, spelt_as
from .part import Part
from .totals import refuse_totals

_DOTTED_DATE = r"^\d+\.\d+\.\d+"


class _Words(NamedTuple):
    """The cells of a column that are neither numbers nor missing, and the first of them."""

    cells: int
    meant_as_numbers: int
    first: str
    row: int


def _one_row(frame: pl.LazyFrame) -> dict[str, Any]:
    found = frame.head(1).collect(engine="streaming")
    return found.row(0, named=True) if len(found) else {}


def convert(sheet: Sheet, options: Options, copy: Path) -> Part:
    """Read a sheet whole."""
    labels = {spelt_as(name, sheet.header) for name in options.labels}
    # A column without a name is the index that pandas or R wrote.
    columns = {index: name for index, name in enumerate(sheet.header) if name}
    codes = {spelt_as(name, sheet.header) for name in options.categorical}
    sample = {
        index: [cells[index] for cells in sheet.sample[:300] if index < len(cells)]
        for index in columns
    }
    labels |= {
        name for index, name in columns.items() if name in codes and _are_codes(sample[index])
    }
    tried = [index for index, name in columns.items() if name not in labels]
    text = pl.col([f"c{index}" for index in tried])
    number = as_numbers(
        text, chain(*(sample[index] for index in tried)), options.decimal, sheet.name
    )
    rows = sheet.cells().with_columns(number.name.replace("c", "x"))
    rows = rows.with_columns(pl.when(pl.col(f"x{i}").is_null()).then(f"c{i}") for i in tried)
    try:
        rows.sink_parquet(copy, compression="uncompressed", row_group_size=65_536)
    except pl.exceptions.ComputeError:
        # The slow parser can say where.
        sheet.refuse_ragged()
        raise
    stored = pl.scan_parquet(copy, glob=False)
    counts = _one_row(stored.select(pl.all().count(), ragged=pl.col("suspect").any()))
    if counts["ragged"]:
        sheet.refuse_ragged()
    keys = {spelt_as(name, sheet.header) for name in options.keys}
    captions = [f"c{index}" for index, name in columns.items() if index == 0 or name in labels]
    refuse_totals(sheet.name, stored, captions, [f"x{index}" for index in tried])

    typed, damage, doubts = {}, {}, {}
    for index, name in columns.items():
        typed[name] = pl.col(f"c{index}")
        if name in keys and not options.keep_case:
            typed[name] = typed[name].str.normalize("NFC")
            refuse_twins(sheet.name, stored, typed[name])
        if index not in tried:
            continue
        numbers, texts = counts[f"x{index}"], counts[f"c{index}"]
        words = _words(stored, index) if texts else None
        if words and 2 * (numbers + words.meant_as_numbers) >= numbers + words.cells:
            damage[name] = _damage(sheet, name, words)
        where = f"Column {name!r} of {sheet.name!r}"
        if not numbers + texts:
            doubts[name] = f"{where} is empty."
        elif not words:
            typed[name] = _narrowed(stored, index, sample[index])
            if code := _padded(sample[index]):
                doubts[name] = (
                    f"{where} is read as numbers, but {code!r} looks like a code. If it is one, "
                    f"pass {'--categorical' if options.inputs else '--exclude'} {name}."
                )
        elif not options.keep_case:
            joined = typed[name].str.normalize("NFC")
            if options.inputs and _one_row(stored.filter(joined != typed[name]).select("row")):
                damage[name] = (
                    f"{where} has accents apart from their letters. If the model was fitted on "
                    "such text, pass --keep-case. If not, save the file in Unicode form NFC."
                )
            typed[name] = joined
    rows = stored.select(cells.alias(name) for name, cells in typed.items())
    return Part(sheet.name, rows, damage, doubts=doubts)


def _are_codes(cells: list[str]) -> bool:
    """Whether categories would suffer as numbers: 007 would lose its zeros, and 12b be damage."""
    words = (x for x in cells if x and x.lower() not in MISSING and not re.match(MEANT, x))
    return bool(_padded(cells)) or (any(words) and any(re.match(MEANT, x) for x in cells))


def _padded(cells: list[str]) -> str | None:
    """A cell such as 007, whose zeros would be lost in a number."""
    return next((cell for cell in cells if re.fullmatch(r"0\d+", cell)), None)


def _words(stored: pl.LazyFrame, index: int) -> _Words | None:
    cell = pl.col(f"c{index}")
    words = stored.filter(~cell.str.to_lowercase().is_in(MISSING)).select(
        cells=pl.len(),
        meant_as_numbers=(cell.str.contains(MEANT) & ~cell.str.contains(_DOTTED_DATE)).sum(),
        first=cell.first(),
        row=pl.col("row").first(),
    )
    found = _Words(**_one_row(words))
    return found if found.cells else None


def _damage(sheet: Sheet, name: str, words: _Words) -> str:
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
    folded = pl.col("label").str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    twins = firsts.group_by(folded=folded, maintain_order=True).agg("label", "row")
    if found := _one_row(twins.filter(pl.col("row").list.len() > 1)):
        first, second = (f"{found['label'][i]!r} (row {found['row'][i]})" for i in (0, 1))
        raise RegimelensError(
            f"In {name!r}, the labels {first} and {second} differ only in letter case, spacing or "
            "Unicode form. Make them the same, or pass --keep-case if they are different regimes."
        )
