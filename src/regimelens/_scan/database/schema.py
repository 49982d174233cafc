"""The schema of a table in a database: as it was looked up, or as the caller declares it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from ..._base import RegimelensError, listing
from ..._plan import (
    NUMERIC_ROLES,
    Arguments,
    Columns,
    Kind,
    Layout,
    Long,
    Periods,
    Schema,
    as_names,
)

Types = Mapping[str, str]

_KINDS = [kind for kind in get_args(Kind) if kind not in ("category", "list", "unknown")]


class DeclaredSchema(Schema):
    """Columns by name and kind. Those that are merely `named` are of unknown kind."""

    def __init__(self, types: Types, named: Iterable[str] = ()) -> None:
        if odd := [kind for kind in types.values() if kind not in _KINDS]:
            raise RegimelensError(f"A type is one of {listing(_KINDS)}, not {listing(odd)}.")
        self.kinds: dict[str, Any] = {**dict.fromkeys([*types, *named], "unknown"), **types}
        self.names = list(self.kinds)

    def kind(self, position: int) -> Kind:
        """What a column holds."""
        kind: Kind = self.kinds[self.names[position]]
        return kind

    def attach(self, values: Any, role: str) -> int:
        """Refuse values that are given beside the table."""
        raise RegimelensError(f"In SQL, the {role} is a column's name, not {values!r:.60}.")


def named_columns(arguments: Arguments) -> Sequence[str]:
    """The columns that a call names, which a query that is only rendered must take on trust."""
    layout, given = arguments.features, []
    if isinstance(layout, Long):
        given += [layout.feature, layout.value, layout.row]
    elif isinstance(layout, Layout) and not isinstance(layout, Columns):
        raise RegimelensError("In SQL, features= takes names, layouts.columns or layouts.long.")
    elif not isinstance(layout, Columns | None):
        given += as_names(layout)
    roles = ("regime", "time", "cluster", "outcome", "base", "by", *NUMERIC_ROLES)
    for role in (getattr(arguments, name) for name in roles):
        given += role if isinstance(role, list | tuple) else [role]
    columns = (each.column if isinstance(each, Periods) else each for each in given)
    return [name for name in columns if isinstance(name, str)]
