"""Finding the templates and filling them in."""

import re
from collections.abc import Iterable, Sized
from functools import cache
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2

from .._engines.blocking import HASH_MULTIPLIERS, HASH_PRIME
from .._inputs.columns import BIAS_NAMES
from .._stats.blocks import BLOCKS, ROW_BUCKETS
from .._stats.ranks import TIE
from .._summary.storage import FORMAT_VERSION
from ._quoting import Quoting

_PACKAGED = Path(__file__).parent / "templates"
# An editable install has no copy of its own.
FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "sql"
# Stands for a line break within a name until the SQL is indented. No name may hold it.
_HIDDEN_BREAK = "\0"


def _numbered(stem: str, items: Sized) -> list[str]:
    return [f"{stem}_{number + 1}" for number in range(len(items))]


def _suffixed(stems: Iterable[str], number: int) -> str:
    return ", ".join(f"{stem}_{number}" for stem in stems)


def _listed(items: Iterable[str]) -> str:
    """Join with commas, a few to a line."""
    rest = iter(items)
    return ",\n        ".join(map(", ".join, iter(lambda: list(islice(rest, 6)), [])))


@cache
def environment(quoting: Quoting) -> jinja2.Environment:
    """The templates, with `d` holding the dialect's spellings."""
    env = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do"],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    env.filters.update(
        literal=lambda value: quoting.literal(value).replace("\n", _HIDDEN_BREAK),
        identifier=lambda name: quoting.identifier(name).replace("\n", _HIDDEN_BREAK),
        indent=lambda text, width=4: text.replace("\n", "\n" + " " * width),
        numbered=_numbered,
        suffixed=_suffixed,
        listed=_listed,
    )
    spellings: dict[str, Any] = {}
    for name in ("standard", quoting.dialect):
        spellings |= vars(env.get_template(f"dialects/{name}.sql").module)
    env.globals.update(
        d=SimpleNamespace(**spellings),
        bias_names=BIAS_NAMES,
        blocks=BLOCKS,
        format_version=FORMAT_VERSION,
        multipliers=HASH_MULTIPLIERS,
        prime=HASH_PRIME,
        row_buckets=ROW_BUCKETS,
        tie=TIE,
    )
    return env


def fill(quoting: Quoting, template: str, **values: Any) -> str:
    """Render one file."""
    text = environment(quoting).get_template(f"{template}.sql").render(**values)
    # The gaps between a file's macros would otherwise show as empty lines.
    return re.sub(r"\n{3,}", "\n", text).replace(_HIDDEN_BREAK, "\n")
