"""Users' text, made safe to show, and every format in which a number is written.

Sentences and the terminal write a hyphen for a minus sign, so that a number can be pasted. Figures
and the report's tables write a true minus sign, and "n/a" for what is not known.
"""

import math
import re

UNKNOWN = "n/a"
# Control characters and those that reorder or break lines: they could pass for other output.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Spell out what a terminal would obey rather than show."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


# For sentences and the terminal.


def figure(value: float, digits: int = 3, *, sign: str = "") -> str:
    """A number to a few significant digits, in full where that is short: 0.120, 3.07, 1,235."""
    if not value:
        return "0"
    if 10**digits - 0.5 <= abs(value) < 1e9:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}#.{digits}g}".rstrip(".")


def input_value(value: float, digits: int = 3) -> str:
    """An input's value, without the zeros that would claim a precision."""
    return without_trailing_zeros(figure(value, digits))


def without_trailing_zeros(digits: str) -> str:
    """Make 2.50 into 2.5, and 3.00 into 3."""
    return digits.rstrip("0").rstrip(".") if "." in digits and "e" not in digits else digits


def distinct_values(before: float, after: float) -> tuple[str, str]:
    """Two values of an input, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(3, 17) if input_value(before, n) != input_value(after, n)), 3)
    return input_value(before, digits), input_value(after, digits)


def with_ends(value: float, reach: float) -> tuple[str, str, str]:
    """A signed value and its interval's ends, to the decimal place that the larger one needs."""
    scale = abs(value) if math.isnan(reach) else max(reach, abs(value))
    if not scale > 0:
        return "0", "0", "0"
    decimals = max(2 - math.floor(math.log10(scale)), 0)
    form = f"+z,.{decimals}f" if decimals < 8 else "+.2e"
    return format(value, form), format(value - reach, form), format(value + reach, form)


def times(ratio: float) -> str:
    """A ratio, to as many digits as it deserves."""
    return f"{ratio:.2f}" if 0.1 <= ratio < 2 else figure(ratio, 2)


def whole_percent(fraction: float) -> str:
    """A fraction of rows, which reads as none or as all only if it is."""
    return _guarded_percent(round(fraction, 12), decimals=0)


def level(fraction: float) -> str:
    """A confidence or a tolerance, unrounded."""
    return f"{100 * fraction:.10g}%"


# For figures and the report's tables.


def number(value: float | None, digits: int = 3, *, sign: str = "") -> str:
    """Round to significant digits, but keep a whole number whole."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    if value == 0:
        return "0"
    # A large report has a million numbers, most of which this one format gets right.
    if 1e-4 <= abs(value) < 9 and digits > 1:
        return f"{value:{sign}#.{digits}g}".replace("-", "−")
    mantissa, exponent = f"{value:{sign}.{digits - 1}e}".split("e")
    power = int(exponent)
    if -5 < power < max(9, digits):
        return typeset(value, f"{sign},.{max(digits - 1 - power, 0)}f")
    return f"{mantissa}e{power}".replace("-", "−")


def typeset(value: float | None, form: str = "g") -> str:
    """A number in one of Python's formats, with a true minus sign."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    return format(value, form).replace("-", "−")


def percent(value: float | None) -> str:
    """A share, which reads as nothing or as everything only if it is."""
    if value is None or not math.isfinite(value):
        return UNKNOWN
    return _guarded_percent(value, decimals=1)


def points(value: float | None) -> str:
    """A change in share, in percentage points."""
    if value is None:
        return UNKNOWN
    return typeset(100 * value, "+.1f") if value else "0"


def growth(ratio: float | None) -> str:
    """A ratio as the percentage by which something rose or fell."""
    return UNKNOWN if ratio is None else typeset(ratio - 1, "+z,.1%")


def fixed(value: float | None, decimals: int = 2) -> str:
    """A number on a known scale, such as rho."""
    return typeset(value, f"z.{decimals}f")


def whole_number(value: float | None) -> str:
    """A count, or an estimate of one."""
    return typeset(value, ",.0f")


def probability(value: float | None) -> str:
    """A p-value."""
    return "<0.001" if value is not None and value < 0.001 else fixed(value, 3)


def between(low: str, high: str) -> str:
    """An interval, from its two formatted ends."""
    return "no interval" if UNKNOWN in (low, high) else f"{low} to {high}"


def _guarded_percent(fraction: float, decimals: int) -> str:
    step = 1 / 10 ** (decimals + 2)
    if 0 < fraction < step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= fraction < 1:
        return f">{1 - step:.{decimals}%}"
    return f"{fraction:.{decimals}%}"
