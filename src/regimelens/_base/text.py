"""Users' text, made safe to show, and numbers made short."""

import re

# Control characters and those that reorder or break lines: they could pass for other output.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out what a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def figure(value: float, digits: int = 3, *, sign: str = "") -> str:
    """A number to a few significant digits, in full where that is short: 0.120, 3.07, 1,235."""
    if not value:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}#.{digits}g}".rstrip(".")
