"""Which files of a folder hold its rows. One that may hold some is read or refused."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from .._base import RegimelensError, listing

# Hive and Spark also write data files that have no ending.
_DATA_ENDINGS = {
    *("", ".csv", ".tsv", ".tab", ".psv", ".txt", ".gz", ".jsonl", ".ndjson", ".json"),
    *(".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc", ".xlsx"),
}
# Documents, pictures, programs, settings and checksums.
_OTHER_ENDINGS = {
    *(".md", ".rst", ".html", ".pdf", ".docx", ".pptx", ".png", ".jpg", ".jpeg", ".svg"),
    *(".py", ".ipynb", ".r", ".sh", ".sql", ".log", ".yml", ".yaml", ".toml", ".ini", ".cfg"),
    *(".crc", ".md5", ".sha1", ".sha256", ".lock"),
}
# What people, writers of data and operating systems leave beside it.
_NOTES = re.compile(
    r"(readme|licen[cs]e|changelog)(\.txt)?|makefile|thumbs\.db|(\._|~\$).*"
    r"|_(success|(common_)?metadata|manifest|schema|(started|committed)_\w+)(\.json)?",
    re.IGNORECASE,
)
_TOOLS_FOLDERS = re.compile(r"\.[^=]*|_temporary|_spark_metadata|__MACOSX|__pycache__")
# Each kind of table whose log says which of its files count, and a pattern that finds the log.
_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


def data_files(folder: Path, besides: Collection[Path]) -> list[Path]:
    """The files to read in a folder and below it, other than those `besides`."""
    others = {file.resolve() for file in besides}
    try:
        refuse_logged_tables([folder])
        files = [x for x in _walk(folder, frozenset()) if x.resolve() not in others]
        files = [*filter(_may_hold_rows, files)]
    except OSError as error:
        raise RegimelensError(f"Cannot read {error.filename!r}: {error.strerror}.") from error
    if doubtful := [file for file in files if not _is_data(file, folder)]:
        refuse_logged_tables(file.parent for file in files)
        raise RegimelensError(
            f"Cannot tell whether to read {listing(doubtful, 5)}, which may hold rows. Move such "
            f"files out of {str(folder)!r}, or give the inputs by name or with a glob."
        )
    return files


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, unless they lead back to a folder `above`."""
    above |= {folder.resolve()}
    for entry in sorted(folder.iterdir()):
        if not entry.is_dir():
            yield entry
        elif not _TOOLS_FOLDERS.fullmatch(entry.name) and entry.resolve() not in above:
            yield from _walk(entry, above)


def _may_hold_rows(file: Path) -> bool:
    ending = file.suffix.lower()
    if _NOTES.fullmatch(file.name) or ending in _OTHER_ENDINGS:
        return False
    if ending and ending in _DATA_ENDINGS:
        return True
    # An empty file under any other name is a marker, and a hidden one belongs to some tool.
    return not file.name.startswith(".") and file.stat().st_size > 0


def _is_data(file: Path, folder: Path) -> bool:
    """Whether a file surely is data. Spark passes over _old.csv, but other programs read it."""
    names = file.relative_to(folder).parts
    set_aside = any(name.startswith((".", "_")) and "=" not in name for name in names)
    return file.suffix.lower() in _DATA_ENDINGS and not set_aside


def refuse_logged_tables(folders: Iterable[Path]) -> None:
    """Raise for a folder in a table that keeps replaced and deleted rows among its files."""
    own = {folder.resolve() for folder in {*folders}}
    for folder in sorted(own.union(*(each.parents for each in own))):
        for kind, log in _LOGS.items():
            if any(folder.glob(log)):
                raise RegimelensError(
                    f"{str(folder)!r} is {kind} table, whose files may hold rows that were "
                    "replaced or deleted. Export its current rows as Parquet, and give that."
                )
