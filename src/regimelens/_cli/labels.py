"""Labels and ids that several inputs spell differently."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

from .._base.errors import RegimelensError, listing, warn
from .._sums.spellings import by_part, plainly


def reconciled(labels: Sequence[str]) -> list[str]:
    """Give one spelling to labels that only a file's format keeps apart, and refuse other twins."""
    first: dict[str, str] = {}
    agreed = [first.setdefault(by_part(label, plainly), label) for label in labels]
    if respelt := [label for label, new in zip(labels, agreed, strict=True) if label != new]:
        warn(f"Took {listing(respelt)} for other spellings of labels in the inputs.")
    if twins := _twins(agreed, _folded):
        raise RegimelensError(
            f"The labels {listing(twins)} differ only in letter case, spacing or Unicode form. "
            "Make them the same in all inputs, or pass --keep-case if they are different regimes."
        )
    if twins := _twins(agreed, lambda text: plainly(text).removesuffix("+00:00")):
        raise RegimelensError(
            f"Of the labels {listing(twins)}, only one has a time zone. Give all a zone, or none."
        )
    if twins := _twins(agreed, _as_number):
        raise RegimelensError(
            f"The labels {listing(twins)} are the same number. Spell them alike in all inputs, or "
            "pass --keep-case if they are different regimes."
        )
    return agreed


def meant(typed: Sequence[str], labels: Sequence[str]) -> list[str]:
    """The labels that the user typed, as the inputs spell them."""

    def one(text: str) -> str:
        found = ([x for x in labels if reading(x) == reading(text)] for reading in _READINGS)
        return next((alike[0] for alike in found if len(alike) == 1), text)

    return [*map(one, typed)]


def _twins(labels: Sequence[str], reading: Callable[[str], str]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        alike.setdefault(by_part(label, reading), []).append(label)
    return next((group for group in alike.values() if len(group) > 1), [])


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().strip()


def _as_number(text: str) -> str:
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return str(float(text)) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else text


_READINGS: tuple[Callable[[str], str], ...] = (str, lambda x: by_part(x, plainly), _as_number)


def with_integer_ids(frame: pl.LazyFrame, position: int) -> pl.LazyFrame:
    """Read text ids as integers if all are plainly that, so that CSV and Parquet hash alike."""
    ids = pl.nth(position)
    # pandas writes 7.0 in a file in which one id is missing, and 7 in the others.
    digits = ids.str.strip_suffix(".0")
    numbers = digits.cast(pl.Int64, strict=False)
    plain = numbers.cast(pl.String).eq_missing(digits).all() & (digits == ids).any()
    return (
        frame.with_columns(numbers)
        if frame.select(plain).collect(engine="streaming").item()
        else frame
    )
