"""Where a query reads its rows: a table or the caller's own SQL, perhaps filtered."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ..._base import RegimelensError, option
from .quoting import HIDDEN_BREAK, Quoting, TableName

_RAW, _END_RAW = "/* {% raw %} */", "/* {% endraw %} */"


@dataclass(frozen=True)
class Source:
    """The rows to read.

    Attributes:
        table: A quoted name, unless there is a `query`.
        query: The caller's SELECT.
        where: The caller's condition.
        row_address: Hidden columns of the table that tell its rows apart in every run.
        fenced: Whether the SQL round the caller's own is in a Jinja raw block.
    """

    quoting: Quoting
    table: str | None
    query: str | None = None
    where: str | None = None
    row_address: Sequence[str] = ()
    fenced: bool = False

    @classmethod
    def of(
        cls, quoting: Quoting, table: TableName | None, query: str | None, where: str | None
    ) -> Self:
        """Check the arguments."""
        if (table is None) == (query is None):
            raise RegimelensError(f"Give either {option('table')} or {option('query')}.")
        for name, sql in {"query": query, "where": where}.items():
            if sql is not None and (not isinstance(sql, str) or not sql.strip() or "\0" in sql):
                raise RegimelensError(f"{option(name)} takes SQL as text, not {sql!r:.60}.")
        quoted = None if table is None else quoting.table(table)
        return cls(quoting, quoted, query and query.strip().removesuffix(";"), where)

    def relation(self) -> str:
        """What follows FROM. It has no alias yet."""
        whole = self.table or self._bracketed(str(self.query))
        if self.where is None:
            return whole
        columns = ", ".join([*self.row_address, "*"])
        alias = "" if self.table else " AS src"
        return f"(SELECT {columns} FROM {whole}{alias} WHERE {self._bracketed(self.where)})"

    def _bracketed(self, sql: str) -> str:
        """On lines of its own, since it may end in a comment, and never indented."""
        lines = [_END_RAW, sql, _RAW] if self.fenced else [sql]
        return "\n".join(["(", *lines, ")"]).replace("\n", HIDDEN_BREAK)


def dbt_query(function: str, names: str | Sequence[str]) -> str:
    """A SELECT from dbt's `ref` or `source`, whose arguments are a list or are joined by a dot."""
    parts = names.split(".") if isinstance(names, str) else names
    counts, example = ((1, 2), "shap") if function == "ref" else ((2,), "scores.shap")
    if not isinstance(parts, Sequence) or len(parts) not in counts or not all(parts):
        raise RegimelensError(f"Write {option(function, example)}, not {names!r:.60}.")
    arguments = ", ".join(json.dumps(str(part), ensure_ascii=False) for part in parts)
    return f"SELECT * FROM {{{{ {function}({arguments}) }}}}"


def inert_in_dbt(write: Callable[[Source], str], source: Source) -> str:
    """Keep dbt's Jinja from reading names as code, but let it read the caller's own SQL.

    To a database, the fence is only comments.
    """
    ours = write(replace(source, query=source.query and "SELECT", where=None))
    if not re.search(r"\{[{%#]", ours):
        return write(source)
    if found := re.search(r"\{%[-+]?\s*endraw", ours):
        raise RegimelensError(f"A name holds {found[0]!r}, which dbt would obey. Rename it.")
    return f"{_RAW}\n{write(replace(source, fenced=True))}{_END_RAW}\n"
