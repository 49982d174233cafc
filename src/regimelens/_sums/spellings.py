"""Labels that are one value, however each file or library types and spells it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from .._base import RegimelensError, listing
from .keys import Regime, cut_at_separators
from .record import Record

TRUTHS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FAMILIES: dict[str, Any] = {"text": str, "truth": bool | np.bool_, "number": Number, "date": date}
TWINS_DIFFER = "differ only in letter case, spacing or Unicode form"


def family(label: Any) -> str:
    """Labels of different families cannot be regimes of one summary."""
    if isinstance(label, datetime):
        return "instant" if label.tzinfo else "datetime"
    return next((name for name, kind in _FAMILIES.items() if isinstance(label, kind)), "other")


def plainly(text: str) -> str:
    """One spelling for what writers spell differently: truth values, whole numbers and times."""
    if text.lower() in ("true", "false"):
        return text.lower()
    with suppress(ValueError):
        moment = _time(text)
        return str(moment.astimezone(UTC) if moment.tzinfo else moment)
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", text))


def agreed(records: Sequence[Record]) -> list[Record]:
    """The records with the same keys, and one spelling of each regime.

    What one of them tells apart stays apart.
    """
    records = _with_same_keys(records)
    regimes = [record.regimes for record in records]
    if len(records[0].keys) == 1:
        typed = _in_one_family([record.labels for record in records])
        regimes = [[(label,) for label in labels] for labels in typed]
    values = [[_value(regime) for regime in own] for own in regimes]
    apart = {value for own in values for value, uses in Counter(own).items() if uses > 1}
    first_spelling: dict[Hashable, Regime] = {}
    respelt = []
    for record, own_regimes, own_values in zip(records, regimes, values, strict=True):
        spellings = [
            regime if value in apart else first_spelling.setdefault(value, regime)
            for regime, value in zip(own_regimes, own_values, strict=True)
        ]
        respelt.append(record.renamed(spellings))
    return respelt


def with_as_many_keys(records: Sequence[Record]) -> Sequence[Record]:
    """The same labels, of equally many keys. A label that joins several keys is cut into them."""
    if len({len(record.keys) for record in records}) == 1:
        return records
    cut = [
        record if len(record.keys) > 1 else record.renamed(cut_at_separators(record.labels))
        for record in records
    ]
    if len({len(record.keys) for record in cut}) == 1:
        return cut
    if keyed := next((x for x in records if len(x.keys) > 1 and all(k.name for k in x.keys)), None):
        other = next(record for record in cut if len(record.keys) != len(keyed.keys))
        raise RegimelensError(
            f"Cannot merge these summaries: regimes such as {keyed.labels[0]!r} have the keys "
            f"{listing(key.name for key in keyed.keys)}, which {other.labels[0]!r} does not. Make "
            "both the same way, or regroup one to the other's labels."
        )
    return [record.renamed([(label,) for label in record.labels]) for record in records]


def _with_same_keys(records: Sequence[Record]) -> Sequence[Record]:
    """The same keys in another order match by name."""
    records = with_as_many_keys(records)
    names = ([key.name.lower() for key in record.keys] for record in records)
    wanted = next((own for own in names if all(own)), [])
    return [_in_key_order(record, wanted) for record in records]


def _in_key_order(record: Record, wanted: list[str]) -> Record:
    names = [key.name.lower() for key in record.keys]
    if names == wanted or sorted(set(names)) != sorted(wanted):
        return record
    order = [names.index(name) for name in wanted]
    turned = record.renamed([tuple(regime[at] for at in order) for regime in record.regimes])
    return replace(turned, keys=[record.keys[at] for at in order])


def _value(regime: Regime) -> Hashable:
    """A single key's text is taken as typed, unless it is a time."""
    if len(regime) > 1:
        return tuple(map(plainly, regime))
    (label,) = regime
    if isinstance(label, str):
        return plainly(label) if _DAY.match(label) else label
    if isinstance(label, float | np.floating | Decimal) and label % 1:
        # 0.1 in single precision arrives as 0.10000000149.
        number = float(label)
        return float(str(np.float32(number))) if float(np.float32(number)) == number else number
    value: Hashable = label
    return value


def _in_one_family(labels: list[Sequence[Any]]) -> list[Sequence[Any]]:
    """Labels in the type that some of them have, if all can be read as that."""
    families = [frozenset(map(family, own)) for own in labels]
    found = frozenset().union(*families)
    for wanted in (x for x in _READERS if x in found and len({*families}) > 1):
        with suppress(ValueError, KeyError):
            read: list[Sequence[Any]] = [
                [x if family(x) == wanted else _READERS[wanted](str(x)) for x in own]
                for own in labels
            ]
            kept = all(len({*new}) == len(old) for new, old in zip(read, labels, strict=True))
            if kept and all(family(x) == wanted for own in read for x in own):
                return read
    return labels


def _time(text: str) -> datetime:
    if not _DAY.match(text):
        raise ValueError(text)
    return datetime.fromisoformat(text.replace(" UTC", "Z"))


def _date(text: str) -> date:
    moment = _time(text)
    return moment.date() if moment.timetz() == time() else moment


def _number(text: str) -> float:
    if not re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text):
        raise ValueError(text)
    return int(whole) if (whole := plainly(text)).removeprefix("-").isdecimal() else float(text)


_READERS: dict[str, Callable[[str], Any]] = {
    "truth": lambda text: TRUTHS[plainly(text).lower()],
    "number": _number,
    "instant": _time,
    "datetime": _time,
    "date": _date,
}


def folded(labels: pl.Expr) -> pl.Expr:
    """Labels in a form in which those that a reader would take for one are equal."""
    return labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
