"""What the files of a history hold. Users keep it for years; see docs/summary-format.md.

The totals of all periods are in one file, which is all that a night must read. The blocks are in
files of a few periods each. A period never moves to another file, so no line is ever in two.

The index's metadata `regimelens_history` is JSON:

- `version`; `regimelens_sha256`, the index's checksum, taken with zeros in its own place; and
  `write`, random text that tells this write from all others.
- `files`: each other file's SHA-256 and size. Once every period is removed it is empty, and the
  keys below are absent.
- `periods`: the labels in each file of blocks. `n_blocks`: each label's number of blocks in the
  margin that has most.
- `totals`: the `regime_keys`, `weighted`, `signed` and `n_dropped` of the whole history; its
  `margins`, each a basis and a column; and each period's `about`, in the order of the totals.
- `batches`: each label's additions, with the `rows`, `dropped` rows, `sum_abs` and `mixed_sums` by
  which they are known again; the number of the `run`, and whether it `is_past`; their `outcomes`,
  and the run that last `updated` those; and if known the `first` and `last` time and the time
  `zone`. `superseded`: likewise, the additions that a replacement may hold.

`totals.arrow` has a line for each period and feature, in that order, with the sums of a stored
summary that has one block a period. `first_time` and `last_time` are the first times of the period
and of its last slice. `present` is false where the period lacks the feature, and those sums mean
nothing. All files of blocks have the same columns, so the write that first brings a further sum
rewrites them all. Version 1 has no checksum, and is checked by its totals.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import count
from math import isclose
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from .._analysis import Batch, Contents, Revision
from .._base import check_size, listing
from .._engines import typed_labels
from .._stats import affordable_blocks
from .._sums import (
    Record,
    forwards,
    merging,
    read_totals,
    storage,
    totals_notes,
    totals_of,
    totals_table,
)
from .history_files import (
    FILE_NAME,
    TOTALS_NAME,
    Index,
    blocks_name,
    commit,
    damaged,
    naming,
    stage,
)
from .summary import Summary, analysis_of

# A night rewrites the newest file of blocks, so that takes no more periods once it has so many
# lines. Periods count too, since each may be a part of its own, and each part takes time.
_MOST_LINES, _MOST_PERIODS = 30_000, 64


@dataclass(frozen=True)
class Stored:
    """A history as one write left it. Its blocks are read only when they are asked for.

    Attributes:
        index: The list of its files.
        contents: Its periods, with their totals as the record.
        n_blocks: The number of each period's blocks, in the margin that has most. Each cell of a
            block counts.
        periods_in: The periods of each file of blocks, from the oldest file on.
        single_table: Before version 3, the blocks of all periods, which were in the index.
    """

    index: Index
    contents: Contents
    n_blocks: Mapping[str, int]
    periods_in: Mapping[str, Sequence[str]]
    single_table: Record | None = None

    @classmethod
    def of(cls, index: Index | None) -> Self | None:
        """Read the totals; None if there are no periods."""
        if index is None:
            return None
        notes = index.notes
        if index.has_lines:
            with naming(index.folder / FILE_NAME):
                return cls._of_single_table(index)
        if not index.files:
            return None
        index.check_sizes()
        data = index.read(TOTALS_NAME)
        with naming(index.folder / TOTALS_NAME):
            totals = read_totals(pl.read_ipc(data), notes["totals"])
            contents = _contents(forwards(totals), notes)
        return cls(index, contents, notes["n_blocks"], notes["periods"])

    @classmethod
    def _of_single_table(cls, index: Index) -> Self:
        """Open version 1 or 2. No period has a file yet, so the next write gives each one."""
        record = _parsed(index.data)
        contents = _contents(totals_of(record), index.notes)
        # Version 1 has no checksum, but it has the totals of each period twice.
        noted = {name: sum(x.sum_abs for x in own) for name, own in contents.batches.items()}
        found = {name: whole.sum_abs for name, whole in contents.wholes.items()}
        odd = sorted(noted.keys() ^ found.keys()) or [
            name for name in found if not isclose(found[name], noted[name])
        ]
        if odd:
            raise damaged(f"its table and its metadata differ on {listing(odd, 4)}")
        return cls(index, contents, _count_blocks(record), {}, record)

    def blocks(self, names: Collection[str]) -> Record:
        """The record of some periods, from only the files that hold them."""
        wanted, totals = set(names), self.contents.record
        if self.single_table is not None:
            return _only(self.single_table, wanted)
        files = [file for file, own in self.periods_in.items() if not wanted.isdisjoint(own)]
        record = merging.added_up([_only(self._read(file), wanted) for file in files])
        place = {feature: place for place, feature in enumerate(totals.features)}
        order = np.argsort([place[feature] for feature in record.features]).tolist()
        return record if order == sorted(order) else record.with_features(order)

    def all_blocks(self) -> Record:
        """The record of all periods."""
        return self.blocks(self.contents.batches)

    def _read(self, file: str) -> Record:
        """One file's periods, with the keys that the history has come to have since."""
        data, totals = self.index.read(file), self.contents.record
        with naming(self.index.folder / file):
            record = _coarse_enough(_parsed(data), totals)
            regimes = [totals.regimes[self.contents.places[name]] for name in _names(record)]
        return replace(record.renamed(regimes), keys=totals.keys)


def check_room(stored: Stored | None, new: Record) -> None:
    """Refuse periods with which the history would be too large to be opened as one summary."""
    n_blocks, features = _count_blocks(new), set(new.features)
    if stored:
        n_blocks = {**stored.n_blocks, **n_blocks}
        features.update(stored.contents.record.features)
    # Every period gets room for every feature, also for those that it lacks.
    most = _most_blocks(len(n_blocks), len(features)) * (new.by.cells if new.by else 1)
    check_size(len(n_blocks), sum(min(own, most) for own in n_blocks.values()) * len(features))


def write(folder: Path, stored: Stored | None, revision: Revision) -> None:
    """Store a revision, and leave the files of blocks that it does not touch as they are."""
    contents, blocks = revision
    if contents is None:
        commit(folder, pl.Schema(), {}, {})
        return
    totals = replace(contents.record, dropped=_dropped(contents, contents.batches))
    labels, changed = _stored_labels(totals), _count_blocks(blocks) if blocks else {}
    known = {**stored.n_blocks, **changed} if stored else changed
    n_blocks = {name: known[name] for name in contents.places}
    periods_before = stored.periods_in if stored else {}
    periods_in = _shared_out(periods_before, n_blocks, len(totals.features) * len(totals.margins))
    # A query of all the files needs the same columns in each, so a new one has all written anew.
    schema_before = pl.read_parquet_schema(stored.index.data) if stored else {}
    own_schema = storage.to_table(totals.only([0])).schema
    schema = pl.Schema({**schema_before, **own_schema, "regime": labels.dtype})

    files = {}
    for file, names in periods_in.items():
        kept = [name for name in names if name not in changed]
        if stored and kept == names == periods_before.get(file) and schema == schema_before:
            files[file] = stored.index.files[file]
            continue
        parts = [stored.blocks(kept)] if stored and kept else []
        if blocks and kept != names:
            parts.append(_only(blocks, set(names)))
        record = _coarse_enough(merging.added_up(parts), totals)
        record = replace(record, dropped=_dropped(contents, names))
        own_labels = labels.gather([contents.places[name] for name in _names(record)])
        files[file] = stage(folder, _as_parquet(record, own_labels, schema))

    totals_table(totals, labels).write_ipc(
        packed := BytesIO(), compression="lz4", compat_level=pl.CompatLevel.oldest()
    )
    files[TOTALS_NAME] = stage(folder, packed.getvalue())
    notes = {"periods": periods_in, "n_blocks": n_blocks, "totals": totals_notes(totals)}
    commit(folder, schema, files, notes | _batch_notes(contents))


def _shared_out(
    before: Mapping[str, Sequence[str]], n_blocks: Mapping[str, int], lines_a_block: int
) -> dict[str, list[str]]:
    """The periods of each file. Stored ones stay where they are, and new ones join the last."""
    staying = {file: [name for name in own if name in n_blocks] for file, own in before.items()}
    periods_in = {file: own for file, own in staying.items() if own}
    placed = {name for own in periods_in.values() for name in own}
    free_names = (name for name in map(blocks_name, count(1)) if name not in before)

    def is_full(names: list[str]) -> bool:
        lines = lines_a_block * sum(n_blocks[name] for name in names)
        return lines >= _MOST_LINES or len(names) >= _MOST_PERIODS

    last = next(reversed(periods_in.values()), None)
    for name in n_blocks:
        if name in placed:
            continue
        if last is None or is_full(last):
            last = periods_in[next(free_names)] = []
        last.append(name)
    return periods_in


def _as_parquet(record: Record, labels: pl.Series, schema: pl.Schema) -> bytes:
    """The stored summary of some periods, with nulls for the sums that they lack."""
    lines = storage.to_table(record)
    lines = lines.with_columns(regime=labels.gather(lines["regime"]))
    table = pl.concat([pl.DataFrame(schema=schema), lines], how="diagonal")
    table.write_parquet(file := BytesIO())
    return file.getvalue()


def _parsed(data: bytes) -> Record:
    return analysis_of(Summary.from_frame(pl.read_parquet(data))).record


def _stored_labels(record: Record) -> pl.Series:
    """Periods are known by their labels as text, so a type that would respell one is not kept."""
    typed, names = typed_labels(record.labels), _names(record)
    return typed if [*map(str, typed)] == names else pl.Series(values=names)


def _names(record: Record) -> list[str]:
    return [str(label) for label in record.labels]


def _only(record: Record, names: set[str]) -> Record:
    kept = [place for place, name in enumerate(_names(record)) if name in names]
    return record if len(kept) == len(record.labels) else record.only(kept)


def _count_blocks(record: Record) -> dict[str, int]:
    counts = np.max([np.bincount(margin.lines.regime) for margin in record.margins], axis=0)
    return dict(zip(_names(record), counts.tolist(), strict=True))


def _most_blocks(periods: int, features: int) -> int:
    """The most blocks that a period keeps in a summary of that size."""
    return 2 * affordable_blocks(periods, features)


def _coarse_enough(record: Record, totals: Record) -> Record:
    """Pool the blocks of some periods that are far finer than a summary of all could keep."""
    return record.settled(_most_blocks(len(totals.labels), totals.moments.breadth))


def _dropped(contents: Contents, names: Collection[str]) -> int:
    return sum(batch.dropped for name in names for batch in contents.batches[name])


def _batch_notes(contents: Contents) -> dict[str, Any]:
    return {
        key: {name: [x.known() for x in each[name]] for name in contents.places if each.get(name)}
        for key, each in {"batches": contents.batches, "superseded": contents.superseded}.items()
    }


def _contents(totals: Record, notes: Mapping[str, Any]) -> Contents:
    batches, superseded = (
        {name: [*map(_batch, own)] for name, own in notes.get(key, {}).items()}
        for key in ("batches", "superseded")
    )
    return Contents(totals, batches, superseded)


def _batch(noted: Mapping[str, Any]) -> Batch:
    return Batch(**{key: noted[key] for key in noted.keys() & Batch._fields})
