"""Open a file of any supported format as a lazy frame."""

import csv
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .._base import RegimelensError, lack_of_room, listing, require
from .._sums import TEXT_COLUMNS, is_stored
from .convert import convert, refuse_twins
from .delimited import as_utf8, find_table
from .options import ReadOptions, match_name
from .paths import InputFile, identify, name_of
from .rows import FileRows


@contextmanager
def _naming_the_file(name: str, scratch: Path) -> Iterator[None]:
    """Turn the libraries' complaints into one that names the file, or the folder that is full."""
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise RegimelensError(f"Cannot decode {name!r}: {error}. Give its --encoding.") from error
    except (
        *(OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error),
        pl.exceptions.PolarsError,
    ) as error:
        if cause := lack_of_room(error):
            raise RegimelensError(
                f"There is no room for a copy of {name!r} in the temporary folder "
                f"{str(scratch.parent)!r}: {cause}. Free some, or set TMPDIR to another folder."
            ) from error
        cause = str(getattr(error, "strerror", None) or error).strip().splitlines()[0]
        raise RegimelensError(f"Cannot read {name!r}: {cause:.300}.") from error


def read(path: Path, options: ReadOptions, number: int) -> FileRows:
    """Open one file. `number` keeps its converted copies apart from those of the others."""
    copy = options.scratch / str(number)
    with _naming_the_file(name_of(path), options.scratch), ExitStack() as afterwards:
        # A cell may hold a long vector. The limit is the whole process's, so it is put back.
        afterwards.callback(csv.field_size_limit, csv.field_size_limit(2**30))
        file = identify(path, copy)
        if file.format == "duckdb":
            return _database(file, options.table)
        if file.format == "excel":
            file = _sheet_as_csv(file, options.table, copy.with_suffix(".sheet"))
            options = replace(options, encoding="utf_8")
        if file.format == "text":
            sheet = find_table(file, options, copy.with_suffix(".csv"))
            if is_stored(list(sheet.header)):
                options = replace(options, labels=TEXT_COLUMNS, keys=())
            part = convert(sheet, options, copy.with_suffix(".parquet"))
        elif file.format in ("json", "json lines"):
            if options.encoding:
                file = replace(
                    file, path=as_utf8(file, options.encoding, copy.with_suffix(".json"))
                )
            part = FileRows(file.name, _json(file, options, copy.with_suffix(".parquet")))
        else:
            part = FileRows(file.name, _columnar(file))
        return _named_as(_with_partitions(part, path), options.inputs)


def _named_as(part: FileRows, inputs: Collection[str]) -> FileRows:
    """Spell columns as a model does. LightGBM itself matches its underscores with spaces."""
    names = part.rows.collect_schema().names()
    known = {*names, *(name.replace(" ", "_") for name in names)}
    respelt = {match_name(name, names): name for name in inputs if name not in known}
    if respelt.keys().isdisjoint(names):
        return part
    return part.renamed({x: x if x in inputs else respelt.get(x, x) for x in names})


def _columnar(file: InputFile) -> pl.LazyFrame:
    if file.format == "parquet":
        return pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    if file.format == "arrow":
        return pl.scan_ipc(file.path, glob=False, hive_partitioning=False)
    return pl.read_ipc_stream(file.path).lazy()


def _json(file: InputFile, options: ReadOptions, copy: Path) -> pl.LazyFrame:
    try:
        with file.path.open("rb") as text:
            read_json = pl.read_json if file.format == "json" else pl.scan_ndjson
            read_json(text, infer_schema_length=None).lazy().sink_parquet(copy)
    except pl.exceptions.PolarsError:
        _refuse_bad_line(file)
        raise
    rows = pl.scan_parquet(copy, glob=False)
    schema = rows.collect_schema()
    if options.keep_case:
        return rows
    for key in options.keys:
        name = match_name(key, schema.names())
        if schema.get(name) == pl.String:
            column = pl.nth(schema.names().index(name))
            rows = rows.with_columns(column.str.normalize("NFC"))
            labels = rows.select(column.alias("label"))
            refuse_twins(file.name, labels.with_row_index("row", 1), pl.col("label"))
    return rows


def _refuse_bad_line(file: InputFile) -> None:
    """Raise at the first faulty line, which the fast parser does not name."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON; write null for a missing value")

    with file.path.open(encoding="utf-8-sig", newline="\n") as lines:
        if file.format == "json":
            text = lines.read()
            try:
                json.loads(text, parse_constant=refuse)
            except ValueError as error:
                raise RegimelensError(f"{file.name!r} is not JSON: {error}.") from error
        for number, line in enumerate(lines, 1):
            try:
                if not isinstance(json.loads(line.strip() or "{}", parse_constant=refuse), dict):
                    raise ValueError("it is not within braces")
            except ValueError as error:
                raise RegimelensError(
                    f"Line {number} of {file.name!r} is not one JSON object: "
                    f"{getattr(error, 'msg', error)}. It begins {line.strip()[:30]!r}."
                ) from error


def _with_partitions(part: FileRows, path: Path) -> FileRows:
    """Add the columns that Hive-style folders stand for. As text, so that 007 stays 007."""
    own = part.rows.collect_schema()
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    values = {unquote(key): unquote(value) for key, value in pairs}
    columns = {
        key: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String)
        for key, value in values.items()
        if key not in own
    }
    # Some writers keep the key in the file too. A float is a feature of the same name.
    keys = tuple(key for key in values if key in columns or not own[key].is_float())
    return replace(part, rows=part.rows.with_columns(**columns), partitions=keys)


def _choose(names: Sequence[str], wanted: str | None, file: InputFile, what: str) -> str:
    name = names[0] if wanted is None and len(names) == 1 else match_name(wanted or "", names)
    if name not in names:
        raise RegimelensError(f"Pick a {what} of {file.name!r} with --table: {listing(names)}.")
    return name


def _database(file: InputFile, table: str | None) -> FileRows:
    import duckdb

    try:
        connection = duckdb.connect(file.path, read_only=True)
        listed = connection.sql("SELECT table_schema, table_name FROM information_schema.tables")
        tables = {
            name if schema == "main" else f"{schema}.{name}": (schema, name)
            for schema, name in listed.fetchall()
        }
        quoted = (
            x.replace('"', '""') for x in tables[_choose(sorted(tables), table, file, "table")]
        )
        return FileRows(file.name, connection.sql('FROM "{}"."{}"'.format(*quoted)))
    except duckdb.Error as error:
        raise RegimelensError(f"Cannot read {file.name!r}: {error}") from error


def _sheet_as_csv(file: InputFile, sheet: str | None, copy: Path) -> InputFile:
    """A sheet has the same titles, gaps and totals as a CSV file, so it is read as one."""
    openpyxl = require("openpyxl", extra="excel", purpose="Reading a workbook")
    if "xl/workbook.xml" not in zipfile.ZipFile(file.path).namelist():
        raise RegimelensError(f"{file.name!r} is a zip archive, not an .xlsx workbook. Unpack it.")
    with file.path.open("rb") as packed:
        book = openpyxl.load_workbook(packed, read_only=True, data_only=True)
        for each in book.worksheets:
            # Some writers record a wrong size, which would cut rows off.
            each.reset_dimensions()
        used = [each.title for each in book.worksheets if any(map(any, each.values))]
        chosen = book[_choose(used, sheet, file, "sheet")]
        width = max(map(len, chosen.values))
        with copy.open("w", encoding="utf-8", newline="") as text:
            csv.writer(text).writerows([*row, *[""] * (width - len(row))] for row in chosen.values)
    return InputFile(file.name, copy, "text")
