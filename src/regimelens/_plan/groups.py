"""Groups: several features, or several of a model's inputs, that count as one."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._base import RegimelensError, listing
from .layouts import as_names

Groups = Mapping[Any, Sequence[Any]] | None


def read_groups(groups: Groups) -> dict[Any, tuple[Any, ...]]:
    """Each group's members, of which there is at least one. One string is one member."""
    if groups is None:
        return {}
    if not isinstance(groups, Mapping):
        raise RegimelensError(
            f"groups is a {type(groups).__name__}. Pass a mapping from a name to its members."
        )
    listed = {}
    for group, members in groups.items():
        # The order of the members changes no result, so a set will do.
        is_set = isinstance(members, set | frozenset)
        listed[group] = as_names(sorted(members, key=str) if is_set else members)
        if not listed[group]:
            raise RegimelensError(f"Group {group!r} is empty. List its members, or leave it out.")
    return listed


def group_members(names: Sequence[Any], groups: Groups) -> dict[Any, list[int]]:
    """Each feature after grouping, in the place of its first member, with its members' places."""
    listed, known = read_groups(groups), set(names)
    group_of: dict[Any, Any] = {}
    for group, members in listed.items():
        if unknown := [member for member in members if member not in known]:
            raise RegimelensError(
                f"Group {group!r} has no feature {listing(unknown)}. There are: {listing(names)}."
            )
        for member in members:
            if member in group_of:
                raise RegimelensError(
                    f"{listing([member])} is grouped twice, in {group_of[member]!r} and in "
                    f"{group!r}. List each feature once."
                )
            group_of[member] = group
    if clashes := [group for group in listed if group in known and group not in group_of]:
        raise RegimelensError(
            f"{listing(clashes)} names both a group and a feature outside it. Rename the group."
        )
    places: dict[Any, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(group_of.get(name, name), []).append(place)
    return places
