"""How each dialect writes a name and a piece of text."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..._base import RegimelensError, listing
from ..._engines import dialect

TableName = str | os.PathLike[str] | Sequence[str]

# Stands for a line break within a name until the SQL is indented. No name may hold it.
HIDDEN_BREAK = "\0"
_DATA_FILE = re.compile(r"/|\.(parquet|csv|tsv|jsonl?|gz)$", re.IGNORECASE)
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r"}
# BigQuery's driver turns %% into % even without parameters, and Spark expands ${...} anywhere.
_TEXT_ESCAPES = {
    "bigquery": _ESCAPES | {"'": "\\'", "%": "\\x25"},
    "spark": _ESCAPES | {"'": "\\'", "$": "\\u0024"},
    "snowflake": _ESCAPES | {"'": "''", "$": "\\x24"},
    "postgres": {"\\": "\\\\", "'": "''"},
    "duckdb": {"'": "''"},
}


@dataclass(frozen=True)
class Quoting:
    """The quoting rules of one dialect."""

    dialect: str

    def __post_init__(self) -> None:
        if self.dialect not in list(_TEXT_ESCAPES):
            raise RegimelensError(
                f"dialect must be one of {listing(sorted(_TEXT_ESCAPES))}, not {self.dialect!r}."
            )

    def literal(self, value: str) -> str:
        """Text as a constant."""
        # Only an E string reads the same whatever standard_conforming_strings says.
        prefix = "E" if self.dialect == "postgres" and "\\" in value else ""
        return f"{prefix}'{_escaped(value, _TEXT_ESCAPES[self.dialect])}'"

    def identifier(self, name: str) -> str:
        """A name, exactly as it is stored."""
        if not isinstance(name, str) or not name:
            raise RegimelensError(f"In SQL, a column or table is given by name, not {name!r:.60}.")
        if self.dialect == "bigquery":
            return "`" + _escaped(name, _ESCAPES | {"`": "\\`", "%": "\\x25"}) + "`"
        if self.dialect == "spark" and re.search(r"\$\{\S+?\}", name):
            raise RegimelensError(f"Spark SQL would expand {name!r} as a variable. Rename it.")
        mark = "`" if self.dialect == "spark" else '"'
        return mark + _escaped(name, {mark: 2 * mark}) + mark

    def table(self, name: TableName) -> str:
        """A table from "schema.table", from its parts, or in DuckDB from the path of a file."""
        if isinstance(name, os.PathLike | str):
            whole = os.fspath(name)
            name = [whole] if self.is_file(whole) else whole.split(".")
        if not isinstance(name, Sequence) or not name:
            raise RegimelensError(f"Give the table's name, not a {type(name).__name__}.")
        return ".".join(map(self.identifier, name))

    def is_file(self, name: str) -> bool:
        """Whether the dialect takes a table's name for the path of a file."""
        return self.dialect == "duckdb" and bool(_DATA_FILE.search(name))

    def kept(self, name: str) -> str:
        """As much of a name as the database keeps."""
        longest = dialect(self.dialect).entries["longest_name"]
        return name.encode(errors="replace")[:longest].decode(errors="ignore") if longest else name

    def refuse_twins(self, names: Iterable[str]) -> None:
        """Raise for columns that the dialect would silently take for one."""
        by_case = self.dialect in ("postgres", "snowflake")
        seen: dict[str, str] = {}
        for name in map(str, names):
            first = seen.setdefault(self.kept(name) if by_case else name.lower(), name)
            if first != name:
                twins = listing([first, name])
                raise RegimelensError(f"{self.dialect} cannot tell {twins} apart. Rename one.")


def _escaped(text: str, escapes: dict[str, str]) -> str:
    if "\0" in text:
        raise RegimelensError(f"SQL cannot hold the null character in {text!r}. Rename it.")
    return text.translate(str.maketrans({"\n": HIDDEN_BREAK} | escapes))
