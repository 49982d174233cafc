"""SHAP values that a model is to give, from inputs in the table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from .._base import RegimelensError, option
from .groups import Groups
from .layouts import Layout, as_names
from .locating import SAVED_INDEX, pick_own
from .schema import Schema

Sample = int | Literal["auto", "all"] | None


@dataclass(eq=False)
class ExplainedOnce:
    """Stands in for a model in several calls on the same table, with the same options.

    Attributes:
        model: The model itself.
        folder: Where the rows' values are kept between the calls.
        explainer: The model as the first call made it ready.
        drawn: Whether that call drew the background.
    """

    model: Any
    folder: Path
    explainer: Any = None
    drawn: bool = False


def bare_model(model: Any) -> Any:
    """The model itself."""
    return model.model if isinstance(model, ExplainedOnce) else model


@dataclass(frozen=True, kw_only=True)
class ModelValues:
    """A model, and how to explain it. `explain` gives the meaning of the options.

    Attributes:
        candidates: The columns among which a model that knows its inputs' names finds them.
        inputs: The columns that any other model takes, in order.
        sample: The most rows of a regime to explain. None is "all", or "auto" for sampled values.
        once: What earlier calls on the same table have left, if they share their values.
        versions: The fits of each version by its name, if `model` is several.
    """

    model: Any
    candidates: Sequence[int]
    inputs: Sequence[int]
    background: Any = None
    method: str = "auto"
    groups: Groups = None
    output: Any = None
    sample: Sample = None
    once: ExplainedOnce | None = None
    versions: Mapping[str, Sequence[Any]] | None = None


def model_values(
    schema: Schema, model: Any, features: Any, taken: Collection[int], **options: Any
) -> ModelValues:
    """Find a model's possible inputs. A column with a role is one only if the model names it."""
    _check_sample(options.get("sample"))
    if isinstance(features, Layout):
        raise RegimelensError(
            f"With a model, the table holds inputs, so {option('features')} takes only their names."
        )
    if features is not None:
        candidates = inputs = pick_own(schema, as_names(features), taken)
    else:
        candidates = schema.own
        free = (position for position in candidates if position not in taken)
        inputs = [
            position for position in free if not SAVED_INDEX.fullmatch(str(schema.names[position]))
        ]
    if isinstance(model, ExplainedOnce):
        model, options = model.model, options | {"once": model}
    options["versions"] = _versions(model)
    return ModelValues(model=model, candidates=candidates, inputs=inputs, **options)


def _versions(model: Any) -> dict[str, list[Any]] | None:
    if isinstance(model, list | tuple):
        raise RegimelensError(
            "model is a list. Give its fits a name, as in model={'champion': [first, second]}, or "
            "each a name of its own to compare them."
        )
    if not isinstance(model, Mapping):
        return None
    versions = {
        str(name): list(own) if isinstance(own, list | tuple) else [own]
        for name, own in model.items()
    }
    if not versions or len(versions) < len(model) or not all(versions.values()):
        raise RegimelensError(
            "model maps the name of each version to a model, or to a list of its fits. It must "
            "have a version, the names must differ as text, and no list may be empty."
        )
    return versions


def refuse_versions(model: Any, purpose: str) -> None:
    """Refuse several models where one is taken."""
    if isinstance(model, Mapping | list | tuple):
        raise RegimelensError(
            f"{purpose} takes one {option('model')}. Pass one at a time, or compare the versions "
            "in a summary."
        )


def refuse_model_options(*, background: Any, method: str, sample: Sample) -> None:
    """Refuse the options that mean nothing where there is no model."""
    is_given = {
        "background": background is not None,
        "method": method != "auto",
        "sample": sample is not None,
    }
    for name in is_given:
        if is_given[name]:
            raise RegimelensError(f"{option(name)} needs a model. Pass {option('model')} too.")


def _check_sample(sample: Any) -> None:
    is_count = isinstance(sample, Integral) and not isinstance(sample, bool) and int(sample) > 1
    is_word = isinstance(sample, str) and sample in ("auto", "all")
    if not (sample is None or is_count or is_word):
        raise RegimelensError(
            f"{option('sample')} is a number of rows above 1, or 'auto' or 'all', not "
            f"{sample!r:.40}."
        )
