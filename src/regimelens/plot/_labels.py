"""Names as a figure shows them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from textwrap import wrap
from unicodedata import bidirectional, east_asian_width

from .._base import printable

FOUND = "◆"
# What Plotly would read as a tag, an entity, TeX or a template.
_MARKUP = re.compile(r"[&<>$]|%(?=\{)")


def literal(text: object) -> str:
    """Text that Plotly shows as it is."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def left_to_right(text: str) -> str:
    """Keep "A → B" in that order. In Hebrew or Arabic, browsers swap the two but not the arrow."""
    if text.isascii() or not any(bidirectional(letter) in ("R", "AL") for letter in text):
        return text
    return re.sub("(?= → |, )", "\N{LEFT-TO-RIGHT MARK}", text)


def hover(*lines: str) -> str:
    """A tooltip. Long names break into lines, so that all of a name can be read."""
    parts = (part for line in lines for part in (wrap(line, 50) if len(line) > 50 else [line]))
    return "<br>".join(map(literal, parts))


def pixels(text: str) -> float:
    """About how wide the text is in the theme's font, erring on the wide side."""
    return sum(map(_advance, text))


def _advance(letter: str) -> float:
    if letter in "MWmw…→@%" or east_asian_width(letter) in "WF":
        return 12
    return 3.6 if letter in "fijlrtI.,:;/()[]' " else 8.7 if letter.isupper() else 6.8


def _start(text: str, room: float) -> str:
    for count, letter in enumerate(text):
        if (room := room - _advance(letter)) < 0:
            return text[:count]
    return text


def clipped(text: str, room: float) -> str:
    """Leave out the middle of a text that is wider than `room` pixels."""
    if pixels(text) <= room:
        return text
    half = (room - _advance("…")) / 2
    return f"{_start(text, half)}…{_start(text[::-1], half)[::-1]}"


def shortened(names: Sequence[str], room: float) -> list[str]:
    """Fit names into about `room` pixels, keeping them apart."""
    names = [printable(name) for name in names]
    short = [clipped(name, room) for name in names]
    alike = defaultdict(list)
    for place, text in enumerate(short):
        alike[text].append(place)
    for places in alike.values():
        group = [names[place] for place in places]
        # Names that begin and end alike are told apart by the word in which they first differ.
        letters = enumerate(zip(*group, strict=False))
        fork = next((i for i, column in letters if len(set(column)) > 1), 0)
        word = re.split(r"[\W_]", group[0][:fork])[-1][-6:]
        for place in places if fork else ():
            head, rest = _start(names[place], room / 3), names[place][fork - len(word) :]
            middle = _start(rest, room * 2 / 3 - 2 * _advance("…"))
            short[place] = f"{head}…{middle}{'' if middle == rest else '…'}"
    while len(set(short)) < len(short):
        uses = Counter(short)
        short = [f"{text} #{i}" if uses[text] > 1 else text for i, text in enumerate(short, 1)]
    return short
