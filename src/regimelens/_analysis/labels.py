"""Labels that several inputs, or the user, spell in different ways. Each key is read on its own."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence

import polars as pl

from .._base import RegimelensError, listing, option, warn
from .._sums import KEY_SEPARATOR, TWINS_DIFFER, Regime, folded, label_of, plainly


def spelt_once(regimes: Sequence[Regime]) -> list[Regime]:
    """Give one spelling to regimes that only a file's format keeps apart, and refuse other twins.

    True and TRUE are one regime, and so are 7 and 7.0. Whether Calm and calm are, or 1.1 and 1.10,
    only the user knows.
    """
    first: dict[Hashable, Regime] = {}
    agreed = [first.setdefault(_read(regime, plainly), regime) for regime in regimes]
    if respelt := [label_of(x) for x, new in zip(regimes, agreed, strict=True) if x is not new]:
        warn(f"Took {listing(respelt)} for other spellings of labels in the inputs.")
    distinct, keep_apart = list(first.values()), option("keep_case", True, flag="--keep-case")

    values = pl.Series("value", [str(value) for regime in distinct for value in regime], pl.String)
    folded_values = values.to_frame().select(folded(pl.col("value")))["value"]
    if twins := _twins(distinct, dict(zip(values, folded_values, strict=True)).__getitem__):
        raise RegimelensError(
            f"The labels {listing(twins)} {TWINS_DIFFER}. "
            f"Make them the same in all inputs, or pass {keep_apart} if they are different regimes."
        )
    if twins := _twins(distinct, _without_zone):
        raise RegimelensError(
            f"Of the labels {listing(twins)}, only one has a time zone. Give all a zone, or none."
        )
    if twins := _twins(distinct, _as_number):
        raise RegimelensError(
            f"The labels {listing(twins)} are the same number. Spell them alike in all inputs, or "
            f"pass {keep_apart} if they are different regimes."
        )
    return agreed


def match_label(typed: str, regimes: Mapping[str, Regime]) -> str:
    """The one label that the user's text stands for; if there is no such one, the text itself.

    Args:
        typed: A label in any spelling, such as true for True, or 1 for 1.0.
        regimes: Each regime's keys, by its label as text.
    """
    if typed in regimes:
        return typed
    has_several_keys = any(len(regime) > 1 for regime in regimes.values())
    keys = tuple(typed.split(KEY_SEPARATOR)) if has_several_keys else (typed,)
    for reading in (plainly, _as_number):
        wanted = _read(keys, reading)
        alike = [label for label, regime in regimes.items() if _read(regime, reading) == wanted]
        if len(alike) == 1:
            return alike[0]
    return typed


def _read(regime: Regime, reading: Callable[[str], str]) -> tuple[str, ...]:
    return tuple(reading(str(value)) for value in regime)


def _twins(regimes: Sequence[Regime], reading: Callable[[str], str]) -> list[str]:
    """The labels of the first regimes that are equal in some reading of their keys."""
    alike: dict[Hashable, list[str]] = {}
    for regime in regimes:
        alike.setdefault(_read(regime, reading), []).append(str(label_of(regime)))
    return next((group for group in alike.values() if len(group) > 1), [])


def _without_zone(text: str) -> str:
    return plainly(text).removesuffix("+00:00")


def _as_number(text: str) -> str:
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return str(float(text)) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else text
