"""Text for the page, in which names stand out and a feature's leads to its look-up."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from .._base import printable
from .._words import FeatureName, LevelName, Phrase, Sentence
from ..plot._internal import left_to_right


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
        """A feature's name."""
        link = f"#feature={quote(name, safe='')}" if name in self._features else ""
        return Name(printable(name), link)

    def within(self, phrase: Phrase) -> Text:
        """Set apart the names among a sentence's parts."""
        parts = phrase.parts if isinstance(phrase, Sentence) else [phrase]
        written: list[str | Name] = []
        for named, run in groupby(parts, lambda part: isinstance(part, FeatureName | LevelName)):
            if named:
                written += map(self._name, run)
            else:
                written.append(plain("".join(map(str, run))))
        return written

    def _name(self, part: object) -> Name:
        if isinstance(part, FeatureName):
            return self.of(part.name)
        assert isinstance(part, LevelName)
        return Name(printable(part.name))


def in_unit(heading: str, unit: str) -> str:
    """A heading with the unit, if there is one."""
    return f"{heading} ({unit})" if unit else heading
