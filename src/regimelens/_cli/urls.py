"""From `--db URL` to a connection. No message shows the URL's password."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from .._base import RegimelensError, require
from .._scan import Database, connected

_DUCKDB = "duckdb:///"
_EXAMPLES = "postgresql://user@host/database or duckdb:///file.duckdb"


def duckdb_file(url: str) -> Path | None:
    """The file that a URL names, if it is DuckDB's."""
    return Path(url.removeprefix(_DUCKDB)) if url.startswith(_DUCKDB) else None


def without_secrets(url: str) -> str:
    """What a report may say of a database."""
    if file := duckdb_file(url):
        return file.name
    parts = _parsed(url)
    return f"{parts.get_backend_name()}://{parts.host or ''}/{parts.database or ''}"


@contextmanager
def opened(url: str, *, writing: bool = False) -> Iterator[Database]:
    """A connection that commits each statement, unless it is told to begin a transaction."""
    if file := duckdb_file(url):
        if not (writing or file.is_file()):
            raise RegimelensError(f"There is no database {str(file)!r}. Check the path.")
        try:
            connection = duckdb.connect(file, read_only=not writing)
        except duckdb.Error as error:
            raise RegimelensError(f"Cannot open {str(file)!r}: {error}") from error
        with connection, connected(connection) as database:
            yield database
        return
    engine = _engine(_parsed(url), writing=writing)
    try:
        with connected(engine) as database:
            yield database
    finally:
        engine.dispose()


def _sqlalchemy() -> Any:
    return require("sqlalchemy", extra="sqlalchemy", purpose="--db with this URL")


def _parsed(url: str) -> Any:
    sqlalchemy = _sqlalchemy()
    try:
        parts = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        parts = None
    # An unescaped @ would make the rest of a password the host, which errors show.
    if parts is None or "@" in f"{parts.host}{parts.database}":
        raise RegimelensError(
            f"Write --db like {_EXAMPLES}. In a password, write @ as %40 and / as %2F."
        )
    return parts.set(drivername="postgresql") if parts.drivername == "postgres" else parts


def _engine(parts: Any, *, writing: bool) -> Any:
    sqlalchemy = _sqlalchemy()
    try:
        return sqlalchemy.create_engine(
            parts, **{"isolation_level": "AUTOCOMMIT"} if writing else {}
        )
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        raise RegimelensError(
            f"The driver for {parts.drivername}:// is not installed ({error}). Install it, or "
            f"write --db like {_EXAMPLES}."
        ) from error
