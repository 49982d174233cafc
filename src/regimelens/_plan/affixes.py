"""Telling a frame's SHAP columns from its others, by their names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from .._base import RegimelensError, listing, option
from .layouts import Columns
from .locating import ID_NAME, SAVED_INDEX, find, is_companion
from .schema import NUMERIC, Schema

# `with_shap` puts its prefix before these too.
BASE_VALUE, ABOUT = "base_value", "about"
_USUAL = (Columns(prefix="shap_"), Columns(suffix="_shap"), Columns(suffix="_explanation"))


def with_found_affix(schema: Schema, layout: Columns, taken: Collection[int]) -> Columns:
    """A layout without an affix, given the one that marks the table's SHAP columns, if any does."""
    if layout.prefix or layout.suffix:
        return layout
    free = affixed(schema, layout, taken)
    if found := _marking_base_value(schema, layout, free):
        return replace(layout, prefix=_only(found).prefix)
    numeric = [name for position, name in free.items() if schema.kind(position) in NUMERIC]
    names = [name for name in schema.names if name not in layout.exclude]
    if not (found := _usual_marks(numeric, names)):
        return layout
    mark = _only(found)
    marked = [name for name in numeric if without_affixes(name, mark)]
    has_inputs = _has_inputs(marked, mark, names)
    floats = [name for position, name in free.items() if schema.kind(position) == "float"]
    if not has_inputs and len({*floats} - {*marked}) > len(marked):
        raise RegimelensError(
            f"Either {listing(marked, 4)} are the SHAP values, or the other numeric columns are. "
            f"Pass {_as_option(mark)}, or name the {option('features')}."
        )
    # Beside its input, a feature has that input's name. Otherwise it has its column's.
    return replace(layout, prefix=mark.prefix, suffix=mark.suffix, strips=has_inputs)


def refuse_mixture(features: Sequence[Any]) -> None:
    """Raise if a selector gave some columns that are marked as SHAP values, and others."""
    for mark in _usual_marks(features, features):
        if others := [name for name in features if not without_affixes(name, mark)]:
            raise RegimelensError(
                f"The selector gives {listing(others, 4)} beside columns that are marked as SHAP "
                f"values. Pass {_as_option(mark)}, or list the features by name."
            )


def _marking_base_value(schema: Schema, layout: Columns, free: dict[int, Any]) -> list[Columns]:
    """In a frame from `with_shap`, the base value has the prefix that the model's inputs lack."""
    names = [name for name in schema.names if isinstance(name, str)]
    prefixes = [name.removesuffix(BASE_VALUE) for name in names if name.endswith(BASE_VALUE)]

    def marks_values(prefix: str) -> bool:
        # DataRobot's export has a marked base value and total beside SHAP columns that are not.
        marked = {name for name in names if name.startswith(prefix) and not is_companion(name)}
        marked -= {prefix + BASE_VALUE, prefix + ABOUT}
        return bool(marked) and any(
            f"{prefix}{name}" in marked
            or (schema.kind(position) == "float" and not str(name).startswith(prefix))
            for position, name in free.items()
        )

    return [
        Columns(prefix=prefix)
        for prefix in prefixes
        if prefix and prefix + BASE_VALUE not in layout.exclude and marks_values(prefix)
    ]


def _usual_marks(numeric: Sequence[Any], names: Sequence[Any]) -> list[Columns]:
    """One column may be so named by chance, unless its input stands beside it."""
    found = []
    for mark in _USUAL:
        marked = [name for name in numeric if without_affixes(name, mark)]
        if len(marked) > 1 or _has_inputs(marked, mark, names):
            found.append(mark)
    return found


def _has_inputs(marked: Sequence[Any], mark: Columns, names: Sequence[Any]) -> bool:
    stems = {without_affixes(name, mark).lower() for name in marked}
    return any(str(name).lower() in stems for name in names)


def _only(marks: Sequence[Columns]) -> Columns:
    if len(marks) > 1:
        affixes = listing(mark.prefix or mark.suffix for mark in marks)
        what = "prefixes" if all(mark.prefix for mark in marks) else "marks"
        raise RegimelensError(
            f"This table has several sets of SHAP columns, with the {what} {affixes}. "
            f"Pick one, like {_as_option(marks[0])}."
        )
    return marks[0]


def _as_option(mark: Columns) -> str:
    side, affix = ("prefix", mark.prefix) if mark.prefix else ("suffix", mark.suffix)
    return option("features", flag=f"--{side} {affix}", code=f"layouts.columns({side}={affix!r})")


def affixed(schema: Schema, layout: Columns, taken: Collection[int]) -> dict[int, Any]:
    """The free columns that carry the affixes, and the names of their features."""
    free = (position for position in schema.own if position not in taken)
    named = {p: name for p in free if not SAVED_INDEX.fullmatch(str(name := schema.names[p]))}
    if layout.prefix or layout.suffix:
        named = {p: stem for p, name in named.items() if (stem := without_affixes(name, layout))}
    has_base_value = bool(layout.prefix) and BASE_VALUE in named.values()
    has_floats = any(schema.kind(position) == "float" for position in named)

    def is_feature(position: int, name: Any) -> bool:
        column = schema.names[position]
        if name in layout.confirmed or column in layout.confirmed:
            return True
        if name == ABOUT and column != ABOUT and schema.kind(position) not in NUMERIC:
            return False
        if has_floats and schema.kind(position) == "integer" and ID_NAME.fullmatch(str(column)):
            return False
        # A model's input may be named like a base value. Then it stands in the table too, or the
        # base value is there as `with_shap` names it.
        is_input = name not in (BASE_VALUE, column) and (has_base_value or name in schema.names)
        return is_input or not (is_companion(name) or is_companion(column))

    named = {position: name for position, name in named.items() if is_feature(position, name)}
    find(schema, [name for name in layout.exclude if name not in named.values()])
    return {
        position: name if layout.strips else schema.names[position]
        for position, name in named.items()
        if {name, schema.names[position]}.isdisjoint(layout.exclude)
    }


def without_affixes(name: Any, layout: Columns) -> str:
    """What stands between the affixes; nothing if the name lacks them."""
    text = str(name)
    start, end = len(layout.prefix), len(text) - len(layout.suffix)
    found = text[:start].lower(), text[end:].lower()
    return text[start:end] if found == (layout.prefix.lower(), layout.suffix.lower()) else ""


def shared_mark(schema: Schema, positions: Sequence[int]) -> Columns | None:
    """The affix that all these columns have: a usual one, or that of a frame from `with_shap`."""
    names = (str(name) for name in schema.names)
    own = [Columns(prefix=x.removesuffix(BASE_VALUE)) for x in names if x.endswith(BASE_VALUE)]
    marks = (mark for mark in (*own, *_USUAL) if mark.prefix or mark.suffix)
    columns = [schema.names[position] for position in positions]
    return next((mark for mark in marks if all(without_affixes(x, mark) for x in columns)), None)


def spellings(name: str) -> list[str]:
    """A feature's name with and without each of the usual marks."""
    stem = next(filter(None, (without_affixes(name, mark) for mark in _USUAL)), name)
    return [stem, *(mark.prefix + stem + mark.suffix for mark in _USUAL)]
