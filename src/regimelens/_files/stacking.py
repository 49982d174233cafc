"""One table from several files, whatever the order and the spelling of their columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._base import RegimelensError, listing
from .agreement import StackedColumn
from .copies import refuse_copies
from .options import ReadOptions, loose_name, match_names
from .rows import FileRows


def stack(parts: Sequence[FileRows], options: ReadOptions) -> FileRows:
    """Stack files. Each column gets one name and one type, or a fault that names two files."""
    if len(parts) == 1:
        return parts[0]
    if not all(isinstance(part.rows, pl.LazyFrame) for part in parts):
        raise RegimelensError("A DuckDB file must be the only input that holds rows.")
    files = _aligned(parts)
    schemas = [file.rows.collect_schema() for file in files]
    names = schemas[0].names()
    labels = match_names([*options.labels, *options.categorical], names)
    keys = match_names(options.keys, names)
    damage = {name: fault for file in files for name, fault in file.damage.items()}
    clashes, casts = {}, []
    for position, name in enumerate(names):
        dtypes = [schema[name] for schema in schemas]
        if len(set(dtypes)) == 1 and not (name in labels and dtypes[0] == pl.String):
            continue
        column = StackedColumn(name, position, files, dtypes, options)
        found = column.common_type(
            label=name in labels, as_typed=options.keep_case and name in keys
        )
        casts.append([cells.alias(name) for cells in found.cells])
        if found.damage:
            damage.setdefault(name, found.damage)
        if found.clash:
            clashes[name] = found.clash
    partitions = tuple(dict.fromkeys(key for file in files for key in file.partitions))
    doubts = {name: doubt for file in files for name, doubt in file.doubts.items()}
    uncast = FileRows(
        name=files[0].name,
        rows=None,
        damage=damage,
        partitions=partitions,
        clashes=clashes,
        doubts=doubts,
        stacked=files,
    )
    whole = _with_cells(uncast, casts)
    refuse_copies(whole.files, options)
    return whole


def with_times(part: FileRows, position: int, options: ReadOptions) -> FileRows:
    """Read a column as times, each file by its own spelling of them."""
    schema = part.rows.collect_schema()
    name, dtypes = schema.names()[position], [schema.dtypes()[position]] * len(part.files)
    times = StackedColumn(name, position, part.files, dtypes, options).as_times()
    return _with_cells(part, [[cells.alias(name) for cells in times]])


def _with_cells(part: FileRows, columns: Sequence[Sequence[pl.Expr]]) -> FileRows:
    """Replace columns, each of which has an expression for every file."""
    files = [
        replace(file, rows=file.rows.with_columns(cells[at] for cells in columns))
        for at, file in enumerate(part.files)
    ]
    return replace(part, rows=pl.concat(file.rows for file in files), stacked=files)


def _aligned(parts: Sequence[FileRows]) -> list[FileRows]:
    """The files with the first one's columns. Names that one file tells apart must be exact."""
    headers = [part.rows.collect_schema().names() for part in parts]
    twins = {
        key for header in headers for key, n in Counter(map(loose_name, header)).items() if n > 1
    }

    def key(name: str) -> tuple[str, str]:
        return loose_name(name), name if loose_name(name) in twins else ""

    names, files = {key(name): name for name in headers[0]}, []
    for part, header in zip(parts, headers, strict=True):
        own = {key(name): name for name in header}
        if unshared := sorted((names | own)[each] for each in names.keys() ^ own.keys()):
            message = (
                f"{parts[0].name!r} and {part.name!r} have different columns: {listing(unshared)}."
            )
            alike = {x for x in (*headers[0], *header) if loose_name(x) == loose_name(unshared[0])}
            if len(alike) > 1:
                message += (
                    f" A file that has more than one of {listing(sorted(alike))} keeps them apart."
                )
            raise RegimelensError(message)
        files.append(part.renamed({own[each]: name for each, name in names.items()}))
    return files
