"""Find the table in a text file, and read its cells as text."""

import csv
import io
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import polars as pl

from .._base import NoRowsError, RegimelensError, listing
from .._plan import refuse_duplicates
from .options import ReadOptions, loose_name
from .paths import InputFile

_HEAD_BYTES = 2**21
_SAMPLE_ROWS = 2000
_SEPARATORS = ",;\t|"
# Only these can be detected: the same bytes are Łódź in one code page and £ódŸ in another.
_ENCODINGS = ["utf_8", "utf_16"]
_NOT_TEXT = (
    "{!r} is neither UTF-8 text nor a table in a known format. If it is text, give its --encoding, "
    "such as cp1252 (Western European), cp1250 (Central European) or cp1251 (Cyrillic)."
)


class _SeparatorFit(NamedTuple):
    """How well a separator suits a file. Earlier fields outweigh later ones."""

    names_the_labels: bool
    splits_the_header: bool
    share_of_whole_rows: float
    columns: int


@dataclass(frozen=True)
class Sheet:
    """A table in a UTF-8 file.

    Attributes:
        name: The file as the user knows it.
        path: Where to read it.
        separator: Between cells.
        header_row: The row of the header, from 1, counted as a spreadsheet would.
        header_line: The line on which the header ends.
        header: The column names; "" for a column that has none.
        sample: The first rows below the header.
        fit: The evidence for this separator.
    """

    name: str
    path: Path
    separator: str
    header_row: int
    header_line: int
    header: Sequence[str]
    sample: Sequence[Sequence[str]]
    fit: _SeparatorFit

    def cells(self) -> pl.LazyFrame:
        """`row`, then `c0`, `c1`, ... as text, and `suspect` if the row may be ragged."""
        width = max(len(self.header), *map(len, self.sample)) + 1
        names = [f"c{index}" for index in range(width)]
        raw = pl.scan_csv(
            self.path,
            has_header=False,
            separator=self.separator,
            skip_lines=self.header_line,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
            row_index_name="row",
            row_index_offset=self.header_row + 1,
            glob=False,
        )
        # After a space, a parser no longer takes a quote for a quote.
        quoted_late = f'{self.separator} "' in _head(self.path).decode(errors="ignore")
        text = pl.col(names).str.strip_chars(' \t"' if quoted_late else None)
        tidy = raw.with_columns(pl.when(text != "").then(text))
        own, spill = names[: len(self.header)], pl.col(names[len(self.header) :])
        return tidy.filter(pl.any_horizontal(pl.col(names).is_not_null())).select(
            "row", *own, suspect=pl.any_horizontal(spill.is_not_null(), pl.col(own[-1]).is_null())
        )

    def refuse_ragged(self) -> None:
        """Raise at the first row that does not fit the header. The fast parser pads short rows."""
        width = len(self.header)
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter=self.separator, skipinitialspace=True)
            for row, padded in islice(enumerate(rows, 1), self.header_row, None):
                cells = [cell.strip() for cell in padded]
                if any(cells[width:]) or (any(cells) and len(cells) < width):
                    raise RegimelensError(
                        f"Row {row} of {self.name!r} is ragged: it has {len(cells)} cells, but the "
                        f"header has {width}. It begins {listing(cells[:3])}. Repair or remove it."
                    )


def _head(path: Path) -> bytes:
    """The first whole lines."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return head if len(head) < _HEAD_BYTES else head[: max(head.rfind(b"\n"), head.rfind(b"\r"))]


def as_utf8(file: InputFile, encoding: str | None, copy: Path) -> Path:
    """The file itself if Polars can scan it, or else a copy in UTF-8 with line feeds."""
    head = _head(file.path)
    if not encoding:
        found = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=inf).best()
        if found is None:
            raise RegimelensError(_NOT_TEXT.format(file.name))
        encoding = found.encoding
    if encoding == "utf_8" and b"\r" not in head.replace(b"\r\n", b"").rstrip(b"\r"):
        return file.path
    with file.path.open(encoding=encoding) as text, copy.open("w", encoding="utf-8") as out:
        shutil.copyfileobj(text, out)
    return copy


def find_table(file: InputFile, options: ReadOptions, copy: Path) -> Sheet:
    """Decode the file, and find its separator and its header."""
    path = as_utf8(file, options.encoding, copy)
    text = _head(path).decode("utf-8-sig")
    if "\0" in text:
        raise RegimelensError(_NOT_TEXT.format(file.name))
    readings = (_reading(file.name, path, text, separator, options) for separator in _SEPARATORS)
    sheet = max(readings, key=lambda reading: reading.fit)
    if not any(map(any, sheet.sample)):
        raise NoRowsError(f"{file.name!r} has no rows.")
    refuse_duplicates(filter(None, sheet.header), f"column names in {file.name!r}")
    return sheet


def _reading(name: str, path: Path, text: str, separator: str, options: ReadOptions) -> Sheet:
    """The table that one separator gives."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    lines, rows = [0], [[""]]
    for cells in islice(reader, _SAMPLE_ROWS):
        lines.append(reader.line_num)
        rows.append([cell.strip() for cell in cells])
    filled = [sum(map(bool, cells)) for cells in rows]
    counts = Counter(filter(None, filled))
    usual = max(counts, key=lambda count: (counts[count] * count, count), default=0)

    # Titles and export details fill few cells. Of the other rows, the header names our columns.
    wanted = {loose_name(label) for label in options.labels}
    full = [row for row, count in enumerate(filled) if count > usual / 2] or [0]
    named = [row for row in full[:50] if wanted and wanted <= set(map(loose_name, rows[row]))]
    at = max(named, key=filled.__getitem__) if named else full[0]
    header, below = rows[at], rows[at + 1 :]
    while header and not header[-1]:
        header = header[:-1]
    fitting = [len(cells) >= len(header) and not any(cells[len(header) :]) for cells in below]
    share = round(sum(fitting) / max(len(fitting), 1), 1)
    fit = _SeparatorFit(bool(named), len(header) > 1, share, len(header))
    return Sheet(name, path, separator, at, lines[at], header, below, fit)
