"""Sentences made of parts, so that a page can link a name without reading the words again."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from string import Formatter


@dataclass(frozen=True)
class FeatureName:
    """A feature. Plain text sets it between backticks, and the report links it to its look-up."""

    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"


@dataclass(frozen=True)
class LevelName:
    """One of an input's categories. It is set like a feature's name, but leads nowhere."""

    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"


@dataclass(frozen=True)
class RegimeLabel:
    """A regime's label, as text."""

    label: str

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Number:
    """A number as it is written, and its unit if it has one."""

    digits: str
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.digits} {self.unit}" if self.unit else self.digits


Part = str | FeatureName | LevelName | RegimeLabel | Number


@dataclass(frozen=True)
class Sentence:
    """A phrase, a sentence or several. `str` gives plain text, and an empty one is false."""

    parts: tuple[Part, ...] = ()

    def __str__(self) -> str:
        return "".join(map(str, self.parts))

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def features(self) -> list[str]:
        """The features that it names, each once."""
        return list(dict.fromkeys(x.name for x in self.parts if isinstance(x, FeatureName)))

    def capitalized(self) -> "Sentence":
        """The same with a capital first letter, unless it begins with a name or a number."""
        if not self.parts or not isinstance(first := self.parts[0], str):
            return self
        return Sentence((first[:1].upper() + first[1:], *self.parts[1:]))


Phrase = Part | Sentence


def say(template: str, *positional: Phrase, **named: Phrase) -> Sentence:
    """Fill a template's `{}` and `{name}`, as `str.format` does, but keep the parts apart.

    The template is always our own literal. Users' text comes in as a value, and stays as it is.

    Examples:
        >>> sentence = say("{} is at {value}.", FeatureName("age"), value=Number("3.5", "years"))
        >>> str(sentence), sentence.features
        ('`age` is at 3.5 years.', ['age'])
    """
    values = iter(positional)
    parts: list[Part] = []
    for words, field in _fields(template):
        if words:
            parts.append(words)
        if field is not None:
            parts += _parts_of(named[field] if field else next(values))
    return Sentence(tuple(parts))


def joined(phrases: Iterable[Phrase], separator: str = " ") -> Sentence:
    """Several phrases as one. Empty ones are left out."""
    parts: list[Part] = []
    for phrase in filter(None, phrases):
        if parts:
            parts.append(separator)
        parts += _parts_of(phrase)
    return Sentence(tuple(parts))


def list_of(phrases: Iterable[Phrase], most: int = 12) -> Sentence:
    """Join phrases with commas, and count those beyond the first `most`."""
    phrases = list(phrases)
    shown = joined(phrases[:most], ", ")
    if len(phrases) <= most:
        return shown
    return say("{} and {} more", shown, Number(f"{len(phrases) - most:,}"))


def feature_list(names: Iterable[str], most: int = 12) -> Sentence:
    """The same for features."""
    return list_of(map(FeatureName, names), most)


@cache
def _fields(template: str) -> list[tuple[str, str | None]]:
    return [(words, field) for words, field, _, _ in Formatter().parse(template)]


def _parts_of(phrase: Phrase) -> tuple[Part, ...]:
    if isinstance(phrase, Sentence):
        return phrase.parts
    return (phrase,) if phrase else ()
