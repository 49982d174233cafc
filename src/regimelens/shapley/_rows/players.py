"""The players of a model's game: its input columns, with each group of them as one."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError, listing
from ..._plan import group_members, read_groups, refuse_duplicates


def form_players(
    names: list[str], groups: Mapping[str, Sequence[str | int]] | None
) -> tuple[list[str], NDArray[np.intp]]:
    """Name the players in order of their first column, and give each column's player."""
    refuse_duplicates(names, "column names")
    listed = read_groups(groups)
    refuse_duplicates(listed, "group names")
    by_name = {
        str(group): [_column_name(member, names) for member in members]
        for group, members in listed.items()
    }
    players = group_members(names, by_name)
    owners = np.empty(len(names), dtype=np.intp)
    for player, positions in enumerate(players.values()):
        owners[positions] = player
    return list(players), owners


def _column_name(member: str | int, names: list[str]) -> str:
    """A group lists a column by its name, or else by its position."""
    if str(member) in names:
        return str(member)
    if isinstance(member, int | np.integer) and 0 <= member < len(names):
        return names[member]
    raise RegimelensError(
        f"groups lists {member!r}, which is not a column of the model. Use a position from 0 to "
        f"{len(names) - 1} or one of {listing(names)}."
    )
