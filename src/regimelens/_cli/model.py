"""From `--model` and the rows of files to the library's arguments for a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from .._base import RegimelensError, listing
from .._files import FileRows, ReadOptions, expand, match_name, readers, stack
from .._plan import TEMPORAL, ExplainedOnce, bare_model, find
from ..shapley._internal import input_names, load_model, read_model
from .console import note, note_names
from .flags import ColumnFlags, split_lists
from .roles import retyped, table_of


class ModelInputs(NamedTuple):
    """A frame of inputs, and the library's keywords that say which model explains it, and how."""

    frame: Any
    values: dict[str, Any]


def model_of(columns: ColumnFlags, values_folder: Path | None = None) -> Any:
    """The model of `--model`, or the fits of each version by its name, or None."""
    versions: dict[str | None, list[Any]] = {}
    for name, path in columns.model_files:
        fit = load_model(
            path, trust_pickle=columns.trust_pickle, missing_value=columns.missing_value
        )
        versions.setdefault(name, []).append(fit)
    if None not in versions:
        return versions or None
    (model,) = versions[None]
    return model if values_folder is None else ExplainedOnce(model, values_folder)


def _fits(model: Any) -> list[Any]:
    """Every fitted model in what `model_of` gave."""
    if isinstance(model, dict):
        return [fit for fits in model.values() for fit in fits]
    return [bare_model(model)]


def reading_for(model: Any, columns: ColumnFlags, reading: ReadOptions) -> ReadOptions:
    """How files are read as a model's inputs."""
    categorical = [*columns.categorical, *split_lists(columns.categorical, ())]
    names = (name for fit in _fits(model) for name in read_model(fit).names or ())
    return replace(reading, categorical=categorical, inputs=list(dict.fromkeys(names)))


def model_inputs(
    model: Any, rows: FileRows, columns: ColumnFlags, reading: ReadOptions
) -> ModelInputs:
    """Make the columns that the model takes fit for it."""
    table = table_of(rows.rows)
    find(table, columns.exclude)
    names = table.names
    wanted = columns.features or [name for name in names if name not in columns.exclude]
    named = [input_names(fit, wanted) for fit in _fits(model)]
    inputs = list(dict.fromkeys(name for own in named for name in own or ()))
    if None in named:
        inputs = list(columns.features) or [
            name
            for name in wanted
            if name not in (*columns.roles, *rows.partitions)
            and table.kind(names.index(name)) not in TEMPORAL
        ]
        note("The model does not know its inputs' names, so it takes them in this order.")
    note_names("Inputs", inputs)
    values = {
        "model": model,
        "features": inputs,
        "groups": columns.groups(inputs),
        "output": _class_of(_fits(model)[0], columns.output),
        "sample": _sample_size(columns.sample),
    }
    if columns.background is not None:
        plain = replace(reading, labels=(), keys=(), table=None)
        # Negative numbers keep these files' copies apart from those of the rows.
        paths = enumerate(expand([columns.background]), 1)
        background = stack([readers.read(path, plain, -number) for number, path in paths], plain)
        values["background"] = _typed(background, inputs, (), columns.categorical)
    labels = [*columns.labels, *rows.partitions]
    frame = _typed(rows, inputs, labels, columns.categorical)
    return ModelInputs(frame, {name: value for name, value in values.items() if value is not None})


def _sample_size(typed: str | None) -> int | str | None:
    """The library's `sample`, which refuses what is neither a number nor one of its words."""
    return int(typed) if typed and typed.isdecimal() else typed


def _class_of(model: Any, typed: str | None) -> Any:
    """The model's own label that reads as typed, or else a position."""
    if typed is None:
        return None
    labels = {str(label): label for label in read_model(model).classes or ()}
    return labels.get(match_name(typed, list(labels)), int(typed) if typed.isdecimal() else typed)


def _typed(
    rows: FileRows, inputs: Sequence[str], labels: Sequence[str], categorical: Sequence[str]
) -> Any:
    """Refuse damaged inputs. Read truth values, and numbers that were kept as typed for a label."""
    rows.check_inputs(inputs)
    if odd := [name for name in categorical if name not in inputs]:
        raise RegimelensError(f"--categorical names {listing(odd)}, which the model does not take.")
    frame = rows.rows
    if not isinstance(frame, pl.LazyFrame):
        if categorical:
            raise RegimelensError(
                "In a DuckDB file, cast the --categorical columns to text in a view."
            )
        return frame
    schema = frame.collect_schema()
    frame = frame.with_columns(
        pl.nth(position).cast(pl.String) for position, x in enumerate(schema) if x in categorical
    )
    frame, truths = retyped(frame, [name for name in inputs if name not in categorical], labels)
    if truths:
        note(f"Read as truth values, unless named with --categorical: {listing(truths)}")
    return frame
