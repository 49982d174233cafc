"""What a regime is: a tuple with one value for each of some named keys.

Its label is that value if there is one key, and else the values joined into text.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

from .._base import RegimelensError, listing

KEY_SEPARATOR = " / "
KeyKind = Literal["period", "segment", "replicate", "version"]
Regime = tuple[Any, ...]


class Key(NamedTuple):
    """One part of a regime.

    Attributes:
        name: The column that it came from; empty if that is not known.
        kind: "period" if it was cut from a time, "replicate" if it tells repeats of one thing
            apart, "version" if it names models that explained the same rows, and else "segment".
            `chronology` also takes a segment that names times for a period.
        zone: The time zone in which the periods were cut, if the times had one.
        order: The versions, as they were given.
    """

    name: str = ""
    kind: KeyKind = "segment"
    zone: str | None = None
    order: tuple[str, ...] = ()


def as_regime(values: Sequence[Any]) -> Regime:
    """The values of several keys become text, which every engine and file spells alike."""
    return tuple(values) if len(values) == 1 else tuple(map(str, values))


def label_of(regime: Regime) -> Any:
    """What results call a regime."""
    return regime[0] if len(regime) == 1 else KEY_SEPARATOR.join(map(str, regime))


def check_distinct(regimes: Sequence[Regime]) -> None:
    """Refuse different regimes whose labels are the same."""
    uses = Counter(map(label_of, set(regimes)))
    if clashes := [label for label, count in uses.items() if count > 1]:
        raise RegimelensError(
            f"Different regimes would share the label {listing(clashes)}, because keys are joined "
            f"with {KEY_SEPARATOR!r}. Combine the keys into one column yourself."
        )


def keys_as_json(keys: Sequence[Key]) -> str:
    """The stored column `regime_keys`."""
    facts = [{x: fact for x, fact in key._asdict().items() if fact != ()} for key in keys]
    return json.dumps(facts, ensure_ascii=False, separators=(",", ":"))


def keys_from_json(text: str) -> list[Key]:
    """Read that column, or raise a ValueError, TypeError or KeyError."""
    keys = [
        Key(str(key["name"]), key["kind"], key.get("zone"), tuple(key.get("order", ())))
        for key in json.loads(text)
    ]
    if not keys or any(key.kind not in get_args(KeyKind) for key in keys):
        raise ValueError(text)
    return keys


def lengths_as_json(regime: Regime) -> str | None:
    """The stored column `key_lengths`, which tells ("a / b", "c") from ("a", "b / c")."""
    if len(regime) == 1:
        return None
    return json.dumps([len(value) for value in regime[:-1]], separators=(",", ":"))


def cut_at_lengths(label: str, lengths: str) -> Regime:
    """The regime of a stored label, or a ValueError if its `key_lengths` do not fit."""
    values, rest = [], label
    for length in json.loads(lengths):
        if not rest.startswith(KEY_SEPARATOR, length):
            raise ValueError(label)
        values.append(rest[:length])
        rest = rest[length + len(KEY_SEPARATOR) :]
    return (*values, rest)


def cut_at_separators(labels: Sequence[Any]) -> list[Regime]:
    """The regimes of labels that were stored without their keys.

    They have several keys if all fall into the same number of parts.
    """
    if all(isinstance(label, str) for label in labels):
        regimes = [tuple(label.split(KEY_SEPARATOR)) for label in labels]
        if len(set(map(len, regimes))) == 1:
            return regimes
    return [(label,) for label in labels]


def common_keys(key_lists: Sequence[Sequence[Key]]) -> list[Key]:
    """The keys of merged records, whose own keys are in the same order."""
    common = []
    for keys in zip(*key_lists, strict=True):
        zones = {key.zone for key in keys if key.zone}
        name = next((key.name for key in keys if key.name), "")
        kind = next((key.kind for key in keys if key.kind != "segment"), keys[0].kind)
        order = tuple(dict.fromkeys(version for key in keys for version in key.order))
        common.append(Key(name, kind, zones.pop() if len(zones) == 1 else None, order))
    return common
