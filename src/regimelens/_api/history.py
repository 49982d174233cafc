"""`History`: a folder that keeps each period's summary once. docs/monitoring.md has its format."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from io import BytesIO
from math import isclose
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout
from polars.exceptions import PanicException, PolarsError

from .._analysis import (
    Batch,
    Contents,
    Monitor,
    Tonight,
    as_periods,
    check_span,
    combined,
    deciding,
)
from .._base import (
    DRAFT_PREFIX,
    NoRowsError,
    RegimelensError,
    listing,
    uses_polars,
    warn,
    written_whole,
)
from .._engines import PolarsLibrary, named_library
from .._sums import storage
from .._words import reference_doubts
from .check import Check, check_of_night
from .summary import Summary, analysis_of

HISTORY_VERSION = 2
FILE_NAME = "history.parquet"
_METADATA_KEY = "regimelens_history"
_PATIENCE = 600
# The checksum is that of the file's bytes with zeros in its own place.
# A pattern that begins with plain text is found far sooner than one that looks behind.
_CHECKSUM = re.compile(rb'("regimelens_sha256": ")([0-9a-f]{64})')
_NO_CHECKSUM = "0" * 64


@uses_polars
class History:
    """A folder of summaries by period, to which a job can add every night.

    Adding the same rows again changes nothing, so a job may be rerun. A write is whole or absent,
    and jobs that write at once take turns. Features may come and go between periods.

    Args:
        folder: Where the history lies. It is made by the first `add`.

    Examples:
        >>> import numpy as np, regimelens as rl, tempfile
        >>> values = np.random.default_rng(0).normal(size=(100, 3))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     history = rl.History(folder)
        ...     for day in ("2025-03-01", "2025-03-02", "2025-03-02"):
        ...         history.add(rl.summarize(values, regime=[day] * 100))
        ...     history.summary().sample_sizes().select("regime", "n_observations").rows()
        [('2025-03-01', 100), ('2025-03-02', 100)]
    """

    __module__ = "regimelens"

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike) or Path(folder).is_file():
            raise RegimelensError(f"A history is a folder, and {str(folder)!r:.200} is not one.")
        if "://" in str(folder):
            raise RegimelensError(
                f"A history is a folder on a file system, and {str(folder)!r:.200} is an address. "
                "Keep it on a disk, and copy it there."
            )
        self._folder = Path(folder).expanduser()
        self._file = self._folder / FILE_NAME
        # A job reads the file before and after it adds, and each parse is a third of its time.
        self._parsed: dict[bytes, Contents] = {}

    def __repr__(self) -> str:
        return f"History({str(self._folder)!r})"

    def add(self, summary: Summary, *, late: bool | None = None) -> None:
        """Store each regime of a summary as a period.

        Args:
            summary: Its regimes are periods: made by `periods`, or labelled by dates or numbers.
            late: What to do with other sums for a period that is stored. True adds these rows to
                it, False replaces it, and the default refuses. Equal sums change nothing.

        Raises:
            RegimelensError: The summary has another scale or output than the history, periods
                that overlap stored ones or lie too far from them, or other sums for a stored
                period. Nothing is changed.
        """
        if late not in (None, True, False):
            raise RegimelensError(f"late is True, False or None, not {late!r:.40}.")
        new = as_periods(analysis_of(summary).record)
        new.record.check_storable()
        with self._locked():
            stored = self._read()
            check_span(stored, new)
            if (changed := combined(stored, new, late)) is not None:
                self._write(changed)

    def check(
        self,
        reference: Any,
        *,
        added: Summary | None = None,
        no_rows: bool = False,
        strict: bool = False,
        allow_untested: bool = False,
        periods: Any = None,
        horizon: int | None = None,
        min_ratio: float = 1.1,
        confidence: float = 0.95,
    ) -> Check:
        """Pass or fail tonight's run, as the command `monitor` does. Nothing is stored.

        An alarm fails, and a period that could not be judged does not pass. The arguments not
        listed here are those of `Summary.monitor`.

        Args:
            reference: The ordinary periods: (first label, last label), or a count from the first.
            added: What this run gave to `add`. The worst of its new periods decides, also when the
                run is retried. Without it, the history's newest period does.
            no_rows: Say that tonight's input was empty, so that no earlier period passes for it.
            strict: Fail on anything but "ok", and so also while the reference is filling.
            allow_untested: Pass what could not be judged.
            periods: `periods(...)`, to judge longer periods than those that are stored.
            horizon: The number of periods over which the chance of a false alarm is counted. The
                default is one year of them.
            min_ratio: The least factor, either way, that is worth an alarm.
            confidence: The chance of no false alarm at all within the horizon.

        Examples:
            >>> import numpy as np, regimelens as rl, tempfile
            >>> values = np.random.default_rng(0).normal(size=(100 * 200, 3))
            >>> values[99 * 200 :, 1] *= 3
            >>> days = rl.summarize(values, regime=np.arange(100).repeat(200))
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     history = rl.History(folder)
            ...     history.add(days)
            ...     check = history.check(90, added=days)
            >>> check.exit_code, check.to_dict()["regime"], check.to_dict()["feature"]
            (1, '99', 'x1')
        """
        stored = self._read() if no_rows else self._existing()
        new = None if added is None else as_periods(analysis_of(added).record)
        monitor = None
        if stored is not None:
            summary = Summary(stored.record, PolarsLibrary())
            analysis = analysis_of(summary if periods is None else summary.regroup(periods))
            monitor = Monitor.of(analysis, reference, horizon, min_ratio, confidence)
            for doubt in reference_doubts(monitor):
                warn(doubt)
        tonight = Tonight(
            monitor=monitor,
            reference=reference,
            added=[] if added is None else analysis_of(added).names,
            no_rows=no_rows,
            deciding=[] if stored is None else deciding(stored, new),
            strict=strict,
            allow_untested=allow_untested,
        )
        return check_of_night(tonight, PolarsLibrary())

    def remove(self, labels: Any) -> None:
        """Delete periods, such as one that a stray date made.

        Args:
            labels: A period's label, or several.

        Raises:
            RegimelensError: One of them is not stored. Nothing is changed.
        """
        several = isinstance(labels, Iterable) and not isinstance(labels, str)
        names = {*map(str, labels if several else [labels])}
        self._existing()
        with self._locked():
            stored = self._existing()
            if unknown := sorted(names - stored.batches.keys()):
                first, last = (str(stored.record.labels[end]) for end in (0, -1))
                raise RegimelensError(
                    f"This history has no period {listing(unknown, 4)}, so nothing was removed. "
                    f"Give labels of its own, which run from {first!r} to {last!r}."
                )
            if kept := stored.only(stored.batches.keys() - names):
                self._write(kept)
            else:
                self._file.unlink()

    def summary(self, *, backend: str = "polars") -> Summary:
        """All the periods, in order of time.

        Args:
            backend: "pandas", "polars" or "pyarrow": the library of the summary's tables.
        """
        return Summary(self._existing().record, named_library(backend))

    def _existing(self) -> Contents:
        if (stored := self._read()) is None:
            raise NoRowsError(f"There is no history in {str(self._folder)!r} yet. Add a period.")
        return stored

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The system frees the lock of a job that dies, and the next one clears its draft."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / ".lock", timeout=_PATIENCE, mode=0o666):
                for draft in self._folder.glob(f"{DRAFT_PREFIX}*/{FILE_NAME}"):
                    shutil.rmtree(draft.parent)
                yield
        except Timeout as error:
            raise RegimelensError(
                f"Another job has been writing to {str(self._folder)!r} for {_PATIENCE} seconds. "
                "Nothing was changed. Run this one again once that has ended."
            ) from error
        except OSError as error:
            raise RegimelensError(
                f"Cannot write to {str(error.filename or self._folder)!r}: "
                f"{error.strerror or error}. Every account that adds to a history needs the right "
                "to write to its folder, and to the file .lock in it."
            ) from error

    def _read(self) -> Contents | None:
        if not self._file.exists():
            if others := [path.name for path in sorted(self._folder.glob("[!._]*.parquet"))]:
                raise RegimelensError(
                    f"{str(self._folder)!r} is no history, and holds {listing(others, 3)}. Give "
                    "the history a folder of its own, and add any stored summaries to it."
                )
            return None
        try:
            # One read, so that the table and its metadata are of the same write.
            data = self._file.read_bytes()
            if known := self._parsed.get(digest := sha256(data).digest()):
                return known
            contents = _parsed(data)
        except RegimelensError as error:
            raise RegimelensError(f"Cannot read {str(self._file)!r}. {error}") from error
        except (OSError, KeyError, TypeError, ValueError, PolarsError, PanicException) as error:
            raise RegimelensError(
                f"Cannot read {str(self._file)!r} as a history ({error!s:.200}). Restore it from a "
                "backup, or move it away and add its rows again."
            ) from error
        self._parsed = {digest: contents}
        return contents

    def _write(self, contents: Contents) -> None:
        batches = {name: contents.batches[name] for name in map(str, contents.record.labels)}
        dropped = sum(batch.dropped for own in batches.values() for batch in own)
        record = replace(contents.record, dropped=dropped)
        superseded = {name: own for name in batches if (own := contents.superseded.get(name))}
        notes: dict[str, Any] = {"version": HISTORY_VERSION, "regimelens_sha256": _NO_CHECKSUM}
        for key, each in {"batches": batches, "superseded": superseded}.items():
            notes[key] = {name: [batch.known() for batch in own] for name, own in each.items()}
        table = PolarsLibrary().frame(storage.to_table(record), record.labels)
        table.write_parquet(unsigned := BytesIO(), metadata={_METADATA_KEY: json.dumps(notes)})
        data = _with_checksum(unsigned.getvalue(), sha256(unsigned.getbuffer()).hexdigest())
        with written_whole(self._file) as draft, draft.open("wb") as file:
            file.write(data)
            # Or a power cut could leave the new name on a file whose bytes never reached the disk.
            file.flush()
            os.fsync(file.fileno())
        self._parsed = {sha256(data).digest(): Contents(record, batches, superseded)}


def _with_checksum(data: bytes, checksum: str) -> bytes:
    return _CHECKSUM.sub(lambda found: found[1] + checksum.encode(), data)


def _parsed(data: bytes) -> Contents:
    checksum = _CHECKSUM.search(data)
    unsigned = _with_checksum(data, _NO_CHECKSUM)
    if checksum and checksum[2].decode() != sha256(unsigned).hexdigest():
        raise _damaged("its checksum does not match")
    notes = json.loads(pl.read_parquet_metadata(data)[_METADATA_KEY])
    if (version := notes["version"]) not in range(1, HISTORY_VERSION + 1):
        raise RegimelensError(
            f"It is a history of version {version}, but this release reads up to "
            f"{HISTORY_VERSION}. Upgrade regimelens."
        )
    if version > 1 and not checksum:
        raise _damaged("its checksum is gone")
    batches, superseded = (_batches(notes.get(key, {})) for key in ("batches", "superseded"))
    record = analysis_of(Summary.from_frame(pl.read_parquet(data))).record
    contents = Contents(record, batches, superseded)
    # Version 1 has no checksum, but it has the totals of each period twice.
    totals = {name: sum(batch.sum_abs for batch in own) for name, own in batches.items()}
    odd = sorted(totals.keys() ^ contents.wholes.keys()) or [
        name for name, whole in contents.wholes.items() if not isclose(whole.sum_abs, totals[name])
    ]
    if odd:
        raise _damaged(f"its table and its metadata differ on {listing(odd, 4)}")
    return contents


def _batches(listed: dict[str, Any]) -> dict[str, list[Batch]]:
    return {
        name: [Batch(**{key: one[key] for key in one.keys() & Batch._fields}) for one in own]
        for name, own in listed.items()
    }


def _damaged(problem: str) -> RegimelensError:
    return RegimelensError(f"It is not whole: {problem}. Restore it from a backup.")


def is_history(file: Path) -> bool:
    """Whether a file is the one that a history keeps in its folder."""
    with suppress(pl.exceptions.PolarsError):
        named = file.name == FILE_NAME and file.is_file()
        return named and _METADATA_KEY in pl.read_parquet_metadata(file.read_bytes())
    return False
