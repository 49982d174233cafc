"""Numbers as a file spells them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from .._errors import RegimelensError

MISSING = ["na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "-nan"]
# What was meant as a number, even if it cannot be read as one: (1.5), 1.5-, 12%, $3.
MEANT = r"^[^\w]*\d[\d.,\s']*[^\w]*$"

_SPACES = " \u00a0\u202f'"


def _grouped(marks: str, decimal: str) -> str:
    return rf"^[-+−]?[1-9][0-9]{{0,2}}([{marks}][0-9]{{3}})+([{decimal}][0-9]*)?$"


@dataclass(frozen=True)
class Numerals:
    """A file's decimal mark, the marks that it sets between thousands, and its kind of minus."""

    decimal: str
    thousands: str
    typographic: bool

    @classmethod
    def of(cls, sample: Iterable[str], decimal: str | None, name: str) -> Self:
        """Tell from the first cells. 1,234 alone proves nothing; 0,234 or 1,234.5 does."""
        cells = [cell for cell in set(sample) if re.fullmatch(r"[-+−]?[\d.,\s']+([eE].+)?", cell)]

        def proof(mark: str, other: str) -> int:
            uses = re.compile(rf"[-+−]?\d*[{mark}]\d+([eE].+)?|{_grouped(other + _SPACES, mark)}")
            doubtful = re.compile(_grouped(mark, other))
            return sum(
                mark in c and bool(uses.fullmatch(c)) and not doubtful.match(c) for c in cells
            )

        said = decimal is not None
        if decimal is None:
            points, commas = proof(".", ","), proof(",", ".")
            unclear = sorted(cell for cell in cells if re.match(_grouped(",", "."), cell))
            if unclear and not points and not commas:
                raise RegimelensError(
                    f"In {name!r}, {unclear[0]!r} may have a decimal comma or a comma between "
                    "thousands. Say which with --decimal , or --decimal ."
                )
            decimal = "," if commas > points else "."
        other = "," if decimal == "." else "."
        thousands = "".join(
            mark
            for mark in other + _SPACES
            if any(
                mark in cell
                and (said or decimal in cell)
                and re.match(_grouped(mark, decimal), cell)
                for cell in cells
            )
        )
        return cls(decimal, thousands, any("−" in cell for cell in cells))

    def parse(self, text: pl.Expr) -> pl.Expr:
        """Floats; null for what is not a number in this spelling."""
        if self.typographic:
            text = text.str.replace_all("−", "-", literal=True)
        if self.thousands:
            plain = text.str.replace_all(f"[{self.thousands}]", "")
            grouped = text.str.contains(_grouped(self.thousands, self.decimal))
            text = pl.when(grouped).then(plain).otherwise(text)
        if self.decimal == ",":
            text = text.str.replace_many([",", "."], [".", "?"])
        return text.cast(pl.Float64, strict=False)
