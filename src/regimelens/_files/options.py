"""What the user said about the files, and how loosely a column's name may be typed."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """How to read the files.

    Attributes:
        scratch: A folder for converted copies, which outlives the scan.
        labels: Columns whose cells stay text, exactly as typed.
        keys: Those of them that name regimes.
        categorical: A model's inputs whose cells are codes, even if they look like numbers.
        inputs: The names by which a model knows its inputs.
        table: The table of a DuckDB file, or the sheet of a workbook.
        encoding: The text encoding, if it is neither UTF-8 nor UTF-16 with a BOM.
        decimal: The decimal mark, if it is not to be detected.
        keep_case: Whether labels that differ only in case or spelling are different regimes.
        date_format: How dates are spelt, if that is not to be detected.
        time_zone: The zone in which times are read; None if it matters and was not given.
    """

    scratch: Path
    labels: Collection[str] = ()
    keys: Collection[str] = ()
    categorical: Collection[str] = ()
    inputs: Collection[str] = ()
    table: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    keep_case: bool = False
    date_format: str | None = None
    time_zone: str | None = "UTC"


def loose_name(name: str) -> str:
    """A name with letter case, the form of accents, and spaces for underscores set aside."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name).strip()).casefold()


def match_name(name: str, columns: Sequence[str]) -> str:
    """The one column that `name` stands for. If there is no such one, `name` is left as it is."""
    if name in columns:
        return name
    alike = [column for column in columns if loose_name(column) == loose_name(name)]
    return alike[0] if len(alike) == 1 else name


def match_names(names: Iterable[str], columns: Sequence[str]) -> set[str]:
    """The columns that several names stand for."""
    return {match_name(name, columns) for name in names}
