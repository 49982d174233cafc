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

from .record import KEY_SEPARATOR, Record

TRUTHS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_FAMILIES: dict[str, Any] = {"text": str, "truth": bool | np.bool_, "number": Number, "date": date}


def family(label: Any) -> str:
    """Labels of different families cannot be regimes of one summary."""
    if isinstance(label, datetime):
        return "instant" if label.tzinfo else "datetime"
    return next((name for name, kind in _FAMILIES.items() if isinstance(label, kind)), "other")


def by_part(label: str, reading: Callable[[str], str]) -> str:
    """Read each key of a label that may be made of several."""
    return KEY_SEPARATOR.join(map(reading, label.split(KEY_SEPARATOR)))


def plainly(label: str) -> str:
    """One spelling for what writers spell differently: truth values, whole numbers and times."""

    def plain(text: str) -> str:
        if text.lower() in ("true", "false"):
            return text.lower()
        with suppress(ValueError):
            moment = _time(text)
            return str(moment.astimezone(UTC) if moment.tzinfo else moment)
        return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", text))

    return by_part(label, plain)


def agreed(records: Sequence[Record]) -> list[Record]:
    """The records with one label for each value. What one of them tells apart stays apart."""
    typed = _in_one_family([record.labels for record in records])
    values = [[*map(_value, labels)] for labels in typed]
    apart = {value for own in values for value, uses in Counter(own).items() if uses > 1}
    first: dict[Hashable, Any] = {}
    return [
        renamed(
            record,
            [x if v in apart else first.setdefault(v, x) for x, v in zip(labels, own, strict=True)],
        )
        for record, labels, own in zip(records, typed, values, strict=True)
    ]


def renamed(record: Record, labels: Sequence[Any]) -> Record:
    """The same regimes, in the same order, under other labels."""
    names = dict(zip(map(str, record.labels), map(str, labels), strict=True))
    partial = {names.get(name, name): own for name, own in record.partial.items()}
    return replace(record, labels=labels, partial=partial)


def _value(label: Any) -> Hashable:
    """Text is taken as typed, unless it is a time or was put together from several keys."""
    if isinstance(label, str):
        return plainly(label) if KEY_SEPARATOR in label or _DAY.match(label) else label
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
