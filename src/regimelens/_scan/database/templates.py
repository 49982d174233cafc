"""Filling in the files of sql/."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import jinja2

from ..._engines import SQL_FOLDER, dialect
from .quoting import HIDDEN_BREAK

# A placeholder that opens an indented line, whose further lines are indented alike.
_INDENTED = re.compile(r"^( +)(\{\{ \w+ \}\})?\{\{ (.+?) \}\}", re.MULTILINE)


@cache
def _template(name: str, dialect_name: str) -> jinja2.Template:
    source = dialect(dialect_name).translate((SQL_FOLDER / f"{name}.sql").read_text("utf-8"))
    source = _INDENTED.sub(
        lambda found: f"{found[1]}{found[2] or ''}{{{{ {found[3]} | indent({len(found[1])}) }}}}",
        source,
    )
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["indent"] = lambda text, n: str(text).replace("\n", "\n" + " " * n)
    return environment.from_string(source)


def fill(name: str, dialect_name: str, /, **values: Any) -> str:
    """Render one file. Line breaks within users' text stay hidden, for `finished` to restore."""
    return _template(name, dialect_name).render(**values)


def finished(sql: str) -> str:
    """A whole query, once nothing more is to be indented."""
    return sql.replace(HIDDEN_BREAK, "\n") + "\n"


def repeater(items: Sequence[Mapping[str, str]], *, numbered: bool = True) -> Callable[..., str]:
    """The templates' `each`: a line per item, with its fields for {names} and its number for #."""

    def each(text: str, separator: str = ",") -> str:
        lines = (
            text.replace("#", f"_{number}" if numbered else "").replace("__", "_").format(**item)
            for number, item in enumerate(items, 1)
        )
        return f"{separator}\n".join(lines)

    return each
