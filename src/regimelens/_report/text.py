"""Text for the page, in which names stand out and a feature's leads to its look-up."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from .._base.text import printable
from ..plot._labels import left_to_right


class Name(NamedTuple):
    """A user's name. `link` is the fragment that chooses it, if it is a feature on the page."""

    text: str
    link: str = ""


# Plain, or in parts. Neither the templates nor the scripts ever read it as markup.
Text = str | Sequence[str | Name]


def plain(text: str) -> str:
    """Our words, which may have a user's regimes or unit among them."""
    return left_to_right(printable(text))


class Names:
    """The features on a page."""

    def __init__(self, features: Sequence[str]) -> None:
        self._features = set(features)

    def of(self, name: str) -> Name:
        """A feature or a level."""
        link = f"#feature={quote(name, safe='')}" if name in self._features else ""
        return Name(printable(name), link)

    @cached_property
    def _quoted(self) -> re.Pattern[str]:
        odd = sorted((name for name in self._features if "`" in name), key=len, reverse=True)
        return re.compile(f"`({'|'.join([*map(re.escape, odd), '[^`]*'])})`")

    def within(self, sentence: str) -> Text:
        """Pick out the names that a sentence has between backticks."""
        parts = enumerate(self._quoted.split(sentence))
        return [self.of(part) if i % 2 else plain(part) for i, part in parts if part or i % 2]
