"""From command-line arguments to files of known kinds."""

import glob
import gzip
import re
import shutil
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from .._base import RegimelensError
from .folders import data_files, refuse_logged_tables

Format = Literal[
    "parquet", "arrow", "arrow stream", "excel", "duckdb", "json lines", "json", "text"
]

_SIGNATURES: dict[bytes, Format] = {
    rb"PAR1": "parquet",
    rb"ARROW1": "arrow",
    rb"\xff{4}": "arrow stream",
    rb"PK\x03\x04": "excel",
    rb"(?s).{8}DUCK[^A-Za-z,; ]": "duckdb",
    # A comment is no JSON, but only the JSON reader can say so.
    rb'(\xef\xbb\xbf)?\s*((#|//).*\n\s*)*\{\s*"': "json lines",
    rb"(\xef\xbb\xbf)?\s*\[\s*\{": "json",
}


@dataclass(frozen=True)
class InputFile:
    """A file to read at `path`, which the user knows as `name`."""

    name: str
    path: Path
    format: Format


def expand(arguments: Sequence[str], besides: Collection[Path] = ()) -> list[Path]:
    """The files that names, folders and globs stand for, each once.

    `-` stays as it is. The files `besides` have another use, and may lie in those folders.
    """
    found: dict[Path, tuple[Path, str]] = {}
    for argument in arguments:
        matches = [argument]
        if argument != "-" and not Path(argument).exists():
            matches = sorted(glob.glob(argument, recursive=True))  # noqa: PTH207
        files = [
            file
            for match in map(Path, matches)
            for file in (data_files(match, besides) if match.is_dir() else [match])
        ]
        if not files:
            raise RegimelensError(f"Found no data file at {argument!r}.")
        for file in files:
            found.setdefault(file.resolve(), (file, argument))
    paths = dict(found.values())
    # One file that is given by its name is read even if it lies within such a table.
    if len(paths) > 1 or any(path != Path(argument) for path, argument in paths.items()):
        refuse_logged_tables(path.parent for path in paths)
    return list(paths)


def name_of(path: Path) -> str:
    """An input as messages call it."""
    return "standard input" if str(path) == "-" else str(path)


def identify(path: Path, copy: Path) -> InputFile:
    """Tell a file's format by its first bytes. Pipes and gzip files are first spooled to `copy`."""
    name = name_of(path)
    if str(path) == "-" or not path.is_file():
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe:
            path = _spool(pipe, copy.with_suffix(".piped"))
    if _head(path).startswith(b"\x1f\x8b"):
        with gzip.open(path) as packed:
            path = _spool(packed, copy.with_suffix(".unpacked"))
    head = _head(path)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise RegimelensError(f"{name!r} is an old or encrypted workbook. Save it as .xlsx or CSV.")
    kinds = (kind for start, kind in _SIGNATURES.items() if re.match(start, head))
    return InputFile(name, path, next(kinds, "text"))


def _spool(source: IO[bytes] | gzip.GzipFile, target: Path) -> Path:
    with target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)
