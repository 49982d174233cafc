"""Writing files that are whole, and that a spreadsheet will not run."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from .errors import RegimelensError

DRAFT_PREFIX = ".regimelens-"
# The seconds between attempts to replace a file: about ten in all.
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 3.2)
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def lack_of_room(error: Exception) -> str | None:
    """The system's words, if an error is a full disk. Engines pass them on only within a text."""
    causes = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
    return next((cause for cause in causes if cause in str(error)), None)


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` only once it is complete."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise RegimelensError(f"Cannot write {str(path)!r}: it is not a regular file.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=DRAFT_PREFIX) as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                draft.chmod(target.stat().st_mode)
            move_over(draft, target)
    except Exception as error:
        cause = lack_of_room(error) or (isinstance(error, OSError) and (error.strerror or error))
        if not cause:
            raise
        raise RegimelensError(f"Cannot write {str(path)!r}: {cause}.") from error


def move_over(draft: Path, target: Path) -> None:
    """Windows refuses to rename over a file while a reader or a virus scanner has it open."""
    for pause in _PAUSES:
        try:
            draft.replace(target)
        except PermissionError:
            time.sleep(pause)
        else:
            return
    draft.replace(target)


def _inert(cells: pl.Series) -> pl.Series:
    formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_PLAIN_NUMBER)
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(cells.name)


def csv_text(table: pl.DataFrame, separator: str = ",") -> str:
    """CSV at full precision. Text that would open as a formula gets an apostrophe in front."""
    safe = pl.DataFrame([_inert(cells) if cells.dtype == pl.String else cells for cells in table])
    safe.columns = _inert(pl.Series(values=table.columns)).to_list()
    return safe.write_csv(separator=separator)
