"""Matching levels: those that a caller names, and those of records that are merged."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._base import RegimelensError, listing
from .._stats import Bools, Ints
from .segments import Level, Segmentation, as_level
from .spellings import plainly


def cells_with(by: Segmentation, wanted: Mapping[str, Any]) -> Bools:
    """The cells that have, in each named column, the given level or one of a list of them."""
    chosen = np.ones(by.cells, dtype=bool)
    for name, given in wanted.items():
        if name not in by.columns:
            raise RegimelensError(
                f"This summary is not by {name!r}. Name one of {listing(by.columns)}."
            )
        column = by.columns.index(name)
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        codes = [_code(by, column, value) for value in (given if is_list else [given])]
        chosen &= np.isin(by.codes[:, column], codes)
    return chosen


def _code(by: Segmentation, column: int, value: Any) -> int:
    levels, level = by.levels[column], as_level(value)
    if level in levels:
        return levels.index(level)
    alike = [at for at, each in enumerate(levels) if _value(each) == _value(level)]
    if len(alike) != 1:
        raise RegimelensError(
            f"{by.columns[column]!r} has no level {value!r:.60}. Its levels are: {listing(levels)}."
        )
    return alike[0]


def _value(level: Level) -> Level:
    """A file of text may write the level 7 as 7.0, and true as True."""
    return level and plainly(level)


def united(parts: Sequence[Segmentation]) -> tuple[Segmentation, list[Ints]]:
    """The cells of parts with the same columns in any order, and the places of each part's own."""
    found = {}
    for name, folded in zip(parts[0].columns, _names(parts[0]), strict=True):
        own = [(part, _names(part).index(folded)) for part in parts]
        spelling = _spellings([part.levels[at] for part, at in own])
        levels: list[Level] = []
        codes = []
        for part, at in own:
            codes.append(part.codes[:, at] + len(levels))
            levels += [spelling[level] for level in part.levels[at]]
        found[name] = levels, np.concatenate(codes)
    whole, places = Segmentation.of(found)
    return whole, np.split(places, np.cumsum([part.cells for part in parts])[:-1])


def _spellings(parts: Sequence[Sequence[Level]]) -> dict[Level, Level]:
    """The first spelling of each level. What one part tells apart stays apart."""
    apart = {x for own in parts for x, uses in Counter(map(_value, own)).items() if uses > 1}
    first: dict[Level, Level] = {}
    return {
        level: level if _value(level) in apart else first.setdefault(_value(level), level)
        for own in parts
        for level in own
    }


def have_same_columns(a: Segmentation | None, b: Segmentation | None) -> bool:
    """Whether both are by the same columns, or by none."""
    return sorted(_names(a)) == sorted(_names(b))


def _names(by: Segmentation | None) -> list[str]:
    """Databases change the letter case of names."""
    return [name.lower() for name in by.columns] if by else []
