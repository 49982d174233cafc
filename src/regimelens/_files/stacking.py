"""One table from several files, whatever the order and the spelling of their columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .._base.errors import RegimelensError, listing
from . import agreement
from .copies import refuse_copies
from .options import Options, loosely, spelt_as
from .part import Part


def stack(parts: Sequence[Part], options: Options) -> Part:
    """Stack files. Each column gets one name and one type, or a fault that names two files."""
    if len(parts) == 1:
        return parts[0]
    if not all(isinstance(part.rows, pl.LazyFrame) for part in parts):
        raise RegimelensError("A DuckDB file must be the only input that holds rows.")
    files = _aligned(parts)
    schemas = [file.rows.collect_schema() for file in files]
    names = schemas[0].names()
    labels, keys = (
        {spelt_as(x, names) for x in own}
        for own in ([*options.labels, *options.categorical], options.keys)
    )
    damage = {name: fault for file in files for name, fault in file.damage.items()}
    clashes, casts = {}, []
    for position, name in enumerate(names):
        dtypes = [schema[name] for schema in schemas]
        if len(set(dtypes)) == 1 and not (name in labels and dtypes[0] == pl.String):
            continue
        column = agreement.Column(name, position, files, dtypes, options)
        found = column.agreed(label=name in labels, as_typed=options.keep_case and name in keys)
        casts.append([cells.alias(name) for cells in found.cells])
        if found.damage:
            damage.setdefault(name, found.damage)
        if found.clash:
            clashes[name] = found.clash
    partitions = tuple(dict.fromkeys(key for file in files for key in file.partitions))
    doubts = {name: doubt for file in files for name, doubt in file.doubts.items()}
    whole = _with_cells(
        Part(files[0].name, None, damage, partitions, clashes, doubts, files), casts
    )
    refuse_copies(whole.files, options)
    return whole


def with_times(part: Part, position: int, options: Options) -> Part:
    """Read a column as times, each file by its own spelling of them."""
    schema = part.rows.collect_schema()
    name, dtypes = schema.names()[position], [schema.dtypes()[position]] * len(part.files)
    times = agreement.Column(name, position, part.files, dtypes, options).as_times()
    return _with_cells(part, [[cells.alias(name) for cells in times]])


def _with_cells(part: Part, columns: Sequence[Sequence[pl.Expr]]) -> Part:
    """Replace columns, each of which has an expression for every file."""
    files = [
        replace(file, rows=file.rows.with_columns(cells[at] for cells in columns))
        for at, file in enumerate(part.files)
    ]
    return replace(part, rows=pl.concat(file.rows for file in files), stacked=files)


def _aligned(parts: Sequence[Part]) -> list[Part]:
    """The files with the first one's columns. Names that one file tells apart must be exact."""
    headers = [part.rows.collect_schema().names() for part in parts]
    twins = {key for header in headers for key, n in Counter(map(loosely, header)).items() if n > 1}

    def key(name: str) -> tuple[str, str]:
        return loosely(name), name if loosely(name) in twins else ""

    names, files = {key(name): name for name in headers[0]}, []
    for part, header in zip(parts, headers, strict=True):
        places = {key(name): position for position, name in enumerate(header)}
        odd = [name for at, name in names.items() if at not in places]
        if odd := sorted(odd + [header[places[at]] for at in places.keys() - names.keys()]):
            alike = sorted({x for x in (*headers[0], *header) if loosely(x) == loosely(odd[0])})
            raise RegimelensError(
                f"{parts[0].name!r} and {part.name!r} have different columns: {listing(odd)}."
                + f" A file that has more than one of {listing(alike)} keeps them apart."
                * (len(alike) > 1)
            )
        files.append(part.renamed({header[places[at]]: name for at, name in names.items()}))
    return files
