"""Numbers as a file spells them."""

import re
from collections.abc import Iterable

import polars as pl

from .._base import RegimelensError

MISSING = ["na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "-nan"]
# What looks like a number, even if it cannot be read as one: (1.5), 1.5-, 12%, $3.
NUMBER_LIKE = r"^[^\w]*\d[\d.,\s']*[^\w]*$"

_SPACES = " \u00a0\u202f'"


def _grouped(marks: str, decimal: str) -> str:
    """The pattern of a number with one of `marks` between its thousands."""
    return rf"^[-+−]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal}][0-9]*)?$"


def _decimal_mark(cells: list[str], name: str) -> str:
    """1,234 alone proves nothing; 0,234 or 1,234.5 does."""
    proofs = {}
    for mark, other in ((".", ","), (",", ".")):
        uses = re.compile(rf"[-+−]?\d*[{mark}]\d+([eE].+)?|{_grouped(other + _SPACES, mark)}")
        doubtful = re.compile(_grouped(mark, other))
        proofs[mark] = sum(not doubtful.match(c) for c in cells if mark in c and uses.fullmatch(c))
    unclear = [cell for cell in cells if re.match(_grouped(",", "."), cell)]
    if unclear and not any(proofs.values()):
        raise RegimelensError(
            f"In {name!r}, {min(unclear)!r} may have a decimal comma or a comma between "
            "thousands. Say which with --decimal , or --decimal ."
        )
    return "," if proofs[","] > proofs["."] else "."


def as_numbers(text: pl.Expr, sample: Iterable[str], given: str | None, name: str) -> pl.Expr:
    """Floats, spelt as in `sample` or with the `given` decimal mark; null for any other text."""
    cells = [cell for cell in set(sample) if re.fullmatch(r"[-+−]?[\d.,\s']+([eE].+)?", cell)]
    decimal = given or _decimal_mark(cells, name)
    # 1.234 shows a mark between thousands only once the decimal mark is beyond doubt.
    evidence = [cell for cell in cells if given or decimal in cell]
    thousands = "".join(
        mark
        for mark in ("," if decimal == "." else ".") + _SPACES
        if any(mark in cell and re.match(_grouped(mark, decimal), cell) for cell in evidence)
    )
    if any("−" in cell for cell in cells):
        text = text.str.replace_all("−", "-", literal=True)
    if thousands:
        plain = text.str.replace_all(f"[{thousands}]", "")
        text = pl.when(text.str.contains(_grouped(thousands, decimal))).then(plain).otherwise(text)
    if decimal == ",":
        # A point that is left over is no decimal mark, so its cell must not be read as a number.
        text = text.str.replace_many([",", "."], [".", "?"])
    return text.cast(pl.Float64, strict=False)
