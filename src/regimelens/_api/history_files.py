"""How the files of a history change all at once, and are read without a lock.

`history.parquet` is the index: it lists the other files with their checksums. A write first puts
each new file under a pending name, then replaces the index, and then moves those files into place.
It counts from the moment at which the index is replaced, since a reader looks under both names.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from uuid import uuid4

import polars as pl
from filelock import FileLock, Timeout
from polars.exceptions import PanicException, PolarsError

from .._base import DRAFT_PREFIX, RegimelensError, listing, move_over, written_whole

T = TypeVar("T")

HISTORY_VERSION = 4
FILE_NAME = "history.parquet"
TOTALS_NAME = "totals.arrow"
_BLOCKS_NAME = re.compile(r"blocks-\d+\.parquet")
_PENDING_PREFIX = ".pending-"
# A query of all Parquet files heeds no index. While they may be of different writes, this empty
# file lies among them, so that the query fails rather than gives a wrong answer.
_UNFINISHED = "write-unfinished.parquet"
_METADATA_KEY = "regimelens_history"
_PATIENCE = 600
# The checksum is that of the file's bytes with zeros in its own place.
# A pattern that begins with plain text is found far sooner than one that looks behind.
_CHECKSUM = re.compile(rb'("regimelens_sha256": ")([0-9a-f]{64})')
_NO_CHECKSUM = "0" * 64


class Listed(NamedTuple):
    """What the index knows a file by."""

    sha256: str
    size: int


class _OutdatedError(RegimelensError):
    """A writer has replaced the index since it was read."""


@dataclass(frozen=True)
class Index:
    """`history.parquet` as one write left it.

    Attributes:
        folder: Where it lies.
        data: Its bytes.
        notes: Its metadata.
        files: The other files of that write, by name. Before version 3 there are none.
    """

    folder: Path
    data: bytes
    notes: dict[str, Any]
    files: dict[str, Listed]

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """Read it; None if nothing was ever stored."""
        file = folder / FILE_NAME
        # A first write brings the index before the others, so they are looked for before it.
        others = sorted([*folder.glob("[!._]*.parquet"), *folder.glob(TOTALS_NAME)])
        if not file.exists():
            if others := [path for path in others if path.name != _UNFINISHED]:
                raise RegimelensError(
                    f"{str(folder)!r} is no history, since it has no {FILE_NAME}, and holds "
                    f"{listing([path.name for path in others], 3)}. Give the history a folder of "
                    "its own, and add any stored summaries to it."
                )
            return None
        with naming(file):
            data = file.read_bytes()
            notes = _checked_notes(data)
            files = {name: Listed(*own) for name, own in notes.get("files", {}).items()}
        return cls(folder, data, notes, files)

    @property
    def has_lines(self) -> bool:
        """Before version 3, the index held the blocks of all periods itself."""
        return bool(self.notes["version"] < 3)

    def read(self, name: str) -> bytes:
        """The bytes of a file, as this index lists them."""
        for path in self._places(name):
            with naming(path), suppress(FileNotFoundError):
                data = path.read_bytes()
                if sha256(data).hexdigest() == self.files[name].sha256:
                    return data
        raise self._lost(name)

    def check_sizes(self) -> None:
        """Notice a file that is gone or cut, without the cost of reading it."""
        for name, listed in self.files.items():
            if listed.size not in map(_size, self._places(name)):
                raise self._lost(name)

    def _places(self, name: str) -> tuple[Path, Path]:
        """In the order in which a file passes through them, so that one on its way is found."""
        return _pending(self.folder, self.files[name]), self.folder / name

    def _lost(self, name: str) -> RegimelensError:
        current, file = Index.of(self.folder), self.folder / name
        if current is None or current.data != self.data:
            return _OutdatedError(f"Another job has written to {str(self.folder)!r}. Try again.")
        problem = "its checksum does not match" if file.exists() else "the file is gone"
        return RegimelensError(f"Cannot read {str(file)!r}. {damaged(problem)}")


def read_folder(folder: Path, read: Callable[[Index | None], T]) -> T:
    """Call `read` with the index, and again if a writer replaces a file before it was read."""
    while True:
        with suppress(_OutdatedError):
            return read(Index.of(folder))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take the writers' turn. The system frees the lock of a job that dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=_PATIENCE, mode=0o666):
            # The first call ends the write of a killed job, and the second this job's own.
            _finish(folder)
            try:
                yield
            finally:
                _finish(folder)
    except Timeout as error:
        raise RegimelensError(
            f"Another job has been writing to {str(folder)!r} for {_PATIENCE} seconds. "
            "Nothing was changed. Run this one again once that has ended."
        ) from error
    except OSError as error:
        raise RegimelensError(
            f"Cannot write to {str(error.filename or folder)!r}: "
            f"{error.strerror or error}. Every account that adds to a history needs the right "
            "to write to its folder, and to the file .lock in it."
        ) from error


def stage(folder: Path, data: bytes) -> Listed:
    """Put a file on the disk under its pending name, for `commit` to list."""
    listed = Listed(sha256(data).hexdigest(), len(data))
    _write(_pending(folder, listed), data)
    with suppress(FileNotFoundError):
        shutil.copymode(folder / FILE_NAME, _pending(folder, listed))
    return listed


def commit(
    folder: Path, schema: pl.Schema, files: dict[str, Listed], notes: dict[str, Any]
) -> None:
    """Replace the index, which has these columns and no lines. Call it while `locked`."""
    own = {
        # Earlier releases can still open a history without segments.
        "version": HISTORY_VERSION if "segment_columns" in schema else 3,
        "regimelens_sha256": _NO_CHECKSUM,
        # A reader must notice even writes that undo each other, or it would take them for damage.
        "write": uuid4().hex,
        "files": files,
    }
    metadata = {_METADATA_KEY: json.dumps(own | notes)}
    pl.DataFrame(schema=schema).write_parquet(unsigned := BytesIO(), metadata=metadata)
    data = _with_checksum(unsigned.getvalue(), sha256(unsigned.getbuffer()).hexdigest())
    if _changed_tables(Index.of(folder), files) > 1:
        (folder / _UNFINISHED).touch()
    _write(folder / FILE_NAME, data)


def _changed_tables(before: Index | None, files: dict[str, Listed]) -> int:
    """How many of the Parquet files get or lose lines in a write."""
    listed = before.files if before else {}
    changed = {name for name, _ in listed.items() ^ files.items()} - {TOTALS_NAME}
    if before and before.has_lines:
        changed.add(FILE_NAME)
    return len(changed)


def _finish(folder: Path) -> None:
    """Move the files that the index lists into place, and delete what writes left besides."""
    index = Index.of(folder)
    files = index.files if index else {}
    for name, listed in files.items():
        if (pending := _pending(folder, listed)).exists():
            move_over(pending, folder / name)
    if index:
        # An index that does not fit its files, such as one from a backup, must delete none.
        index.check_sizes()
    for name in (FILE_NAME, f"{_PENDING_PREFIX}*"):
        for draft in list(folder.glob(f"{DRAFT_PREFIX}*/{name}")):
            shutil.rmtree(draft.parent)
    for path in list(folder.iterdir()):
        is_unlisted = _is_of_sums(path.name) and path.name not in files
        if is_unlisted or path.name.startswith(_PENDING_PREFIX):
            path.unlink()
    (folder / _UNFINISHED).unlink(missing_ok=True)


def _write(file: Path, data: bytes) -> None:
    """Without the two waits, a power cut could keep a later step of a write and lose this one."""
    with written_whole(file) as draft, draft.open("wb") as opened:
        opened.write(data)
        opened.flush()
        os.fsync(opened.fileno())
    # Windows and some file systems cannot wait for a folder.
    with suppress(OSError):
        handle = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _pending(folder: Path, listed: Listed) -> Path:
    return folder / f"{_PENDING_PREFIX}{listed.sha256}"


def _size(path: Path) -> int | None:
    with naming(path), suppress(FileNotFoundError):
        return path.stat().st_size
    return None


def _with_checksum(data: bytes, checksum: str) -> bytes:
    return _CHECKSUM.sub(lambda found: found[1] + checksum.encode(), data)


def _checked_notes(data: bytes) -> dict[str, Any]:
    checksum = _CHECKSUM.search(data)
    unsigned = _with_checksum(data, _NO_CHECKSUM)
    if checksum and checksum[2].decode() != sha256(unsigned).hexdigest():
        raise damaged("its checksum does not match")
    notes: dict[str, Any] = json.loads(pl.read_parquet_metadata(data)[_METADATA_KEY])
    if (version := notes["version"]) not in range(1, HISTORY_VERSION + 1):
        raise RegimelensError(
            f"It is a history of version {version}, but this release reads up to "
            f"{HISTORY_VERSION}. Upgrade regimelens."
        )
    if version > 1 and not checksum:
        raise damaged("its checksum is gone")
    return notes


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an error that names it."""
    try:
        yield
    except RegimelensError as error:
        raise RegimelensError(f"Cannot read {str(file)!r}. {error}") from error
    except (OSError, KeyError, TypeError, ValueError, PolarsError, PanicException) as error:
        raise RegimelensError(
            f"Cannot read {str(file)!r} as a history ({error!s:.200}). Restore it from a "
            "backup, or move it away and add its rows again."
        ) from error


def damaged(problem: str) -> RegimelensError:
    """The error for a history that was altered or cut."""
    return RegimelensError(
        f"The history is not whole: {problem}. Restore it from a backup, with all of its folder."
    )


def blocks_name(number: int) -> str:
    """The name of a file of blocks."""
    return f"blocks-{number:06}.parquet"


def is_kept_by_history(name: str) -> bool:
    """Whether a history gives such a name to a file beside its index."""
    return name == _UNFINISHED or _is_of_sums(name)


def _is_of_sums(name: str) -> bool:
    return name == TOTALS_NAME or bool(_BLOCKS_NAME.fullmatch(name))


def is_history(file: Path) -> bool:
    """Whether a file is the index that a history keeps in its folder."""
    with suppress(pl.exceptions.PolarsError):
        named = file.name == FILE_NAME and file.is_file()
        return named and _METADATA_KEY in pl.read_parquet_metadata(file.read_bytes())
    return False
