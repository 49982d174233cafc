"""A command's input files: read as rows or as stored summaries, each once, and never written to."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from .._api import FILE_NAME, History, Summary, is_history, is_kept_by_history
from .._base import Bar, NoRowsError, RegimelensError, listing
from .._files import FileRows, ReadOptions, name_of, readers, stack
from .._sums import is_stored
from .console import result_stream
from .roles import table_of


class OpenedFiles(NamedTuple):
    """What the files hold.

    Attributes:
        stored: The stored summaries among them.
        rows: The rows of all the others.
        row_files: Those others.
        reading: How they were read.
    """

    stored: dict[Path, Summary]
    rows: FileRows | None
    row_files: Sequence[Path]
    reading: ReadOptions


def with_histories_once(paths: Sequence[Path]) -> list[Path]:
    """Leave out the other files of a history, for which its index stands."""
    folders = {folder.resolve() for folder in map(_history_folder, paths) if folder}
    return [
        path
        for path in paths
        if not (is_kept_by_history(path.name) and path.parent.resolve() in folders)
    ]


def _history_folder(path: Path) -> Path | None:
    """The folder of the history whose index a path is, or links to."""
    return next((file.parent for file in (path, path.resolve()) if is_history(file)), None)


def read_all(
    paths: Sequence[Path], options: ReadOptions, bar: Bar, *, skip_empty: bool
) -> OpenedFiles:
    """Open every file."""
    stored, parts = {}, {}
    for number, path in enumerate(paths, 1):
        bar.update(description=f"Reading {path.name} ({number} of {len(paths)})")
        if folder := _history_folder(path):
            stored[path] = History(folder).summary()
            continue
        try:
            part = readers.read(path, options, number)
        except NoRowsError:
            if skip_empty:
                continue
            raise
        if skip_empty and _is_empty(part):
            continue
        if is_stored(table_of(part.rows).names):
            stored[path] = _stored(part)
        else:
            parts[path] = part
    return OpenedFiles(
        stored, stack([*parts.values()], options) if parts else None, [*parts], options
    )


def _is_empty(part: FileRows) -> bool:
    table = table_of(part.rows)
    return not table.names or table.engine.collect(table.load({"cell": 0}).head(1)).is_empty()


def _stored(part: FileRows) -> Summary:
    try:
        return Summary.from_frame(part.rows, backend="polars")
    except RegimelensError as error:
        raise RegimelensError(f"Cannot use {part.name!r}. {error}") from error


def protect(inputs: Iterable[Path], targets: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, to write over an input, into a history, or twice to one file."""
    paths = [*map(Path, filter(None, targets))]
    if len({path.resolve() for path in paths}) < len(paths):
        raise RegimelensError(f"Two of the outputs {listing(paths, 3)} are one file. Rename one.")
    taken = {_identity(sys.stdin if str(path) == "-" else path): path for path in inputs}
    taken.pop(None, None)
    for path in paths:
        if _identity(path) in taken:
            raise RegimelensError(f"{str(path)!r} is an input. Write to another path.")
        for folder in path.resolve().parents:
            if is_history(folder / FILE_NAME):
                raise RegimelensError(
                    f"{str(path)!r} lies in the history's folder {str(folder)!r}. Write elsewhere."
                )
    if shared := taken.get(_identity(result_stream())):
        raise RegimelensError(
            f"Standard output goes to {name_of(shared)!r}, which is an input. Send it elsewhere."
        )


def _identity(file: Path | TextIO | None) -> tuple[int, int] | None:
    """What tells a regular file from all others, whether it is named, linked to or redirected."""
    try:
        facts = file and (file.stat() if isinstance(file, Path) else os.fstat(file.fileno()))
    except OSError:
        return None
    return (facts.st_dev, facts.st_ino) if facts and stat.S_ISREG(facts.st_mode) else None
