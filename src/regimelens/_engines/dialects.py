"""How each database spells what differs between them, from the files in sql/dialects."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGED = Path(__file__).parents[1] / "sql" / "templates"
# An editable install has no copy of its own.
SQL_FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "sql"


@dataclass(frozen=True)
class Dialect:
    """The entries of standard.toml, as one database's file overrides them."""

    entries: dict[str, Any]

    def spell(self, what: str, *arguments: object, case: str = "", **named: object) -> str:
        """Fill in an expression. `case` picks among its spellings, if it has several."""
        spelling = self.entries[what]
        if isinstance(spelling, dict):
            spelling = spelling.get(case) or spelling["default"]
        return self.translate(spelling).format(*arguments, **named)

    def translate(self, sql: str) -> str:
        """Replace DuckDB's words with this dialect's, in SQL that holds no user's text yet."""
        words = self.entries["words"]
        pattern = rf"\b({'|'.join(map(re.escape, words))})(?!\w)"
        return re.sub(pattern, lambda found: words[found[0]], sql) if words else sql


@cache
def dialect(name: str) -> Dialect:
    """Read a dialect."""
    files = (SQL_FOLDER / "dialects" / f"{stem}.toml" for stem in ("standard", name))
    standard, own = (tomllib.loads(file.read_text("utf-8")) for file in files)
    return Dialect(standard | own)
