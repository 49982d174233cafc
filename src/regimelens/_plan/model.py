"""SHAP values that a model is to give, from inputs in the table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

from .._base import RegimelensError, option
from .groups import Groups
from .layouts import Layout, as_names
from .locating import SAVED_INDEX, pick_own
from .schema import Schema

Sample = int | Literal["auto"] | None


@dataclass(frozen=True, kw_only=True)
class ModelValues:
    """A model, and how to explain it. `explain` gives the meaning of the options.

    Attributes:
        candidates: The columns among which a model that knows its inputs' names finds them.
        inputs: The columns that any other model takes, in order.
        sample: The most rows of a regime to explain; None for all.
    """

    model: Any
    candidates: Sequence[int]
    inputs: Sequence[int]
    background: Any = None
    method: str = "auto"
    groups: Groups = None
    output: Any = None
    sample: Sample = None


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
    return ModelValues(model=model, candidates=candidates, inputs=inputs, **options)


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
    is_auto = isinstance(sample, str) and sample == "auto"
    if not (sample is None or is_count or is_auto):
        raise RegimelensError(
            f"{option('sample')} is a number of rows above 1, or 'auto', not {sample!r:.40}."
        )
