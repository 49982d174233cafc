"""How SHAP values were made, and so which of them can be pooled or compared."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import RegimelensError, listing, option

GIVEN, DRAWN = "given", "drawn from the rows"
# Pooled values of several methods or models list them all.
_SEPARATOR = "; "
_FOR_READERS = ("method", "scale", "output", "model", "background")


class About(NamedTuple):
    """How the SHAP values were made. None is "not known".

    Attributes:
        method: The way in which they were computed.
        scale: What they add up to, such as "log-odds".
        output: The class or output that they explain.
        model: The model, in words.
        background: "given", or words that begin with "drawn from the rows".
        fingerprint: A digest of the fitted model.
        background_id: A digest of the background's rows.
    """

    method: str | None = None
    scale: str | None = None
    output: str | int | float | None = None
    model: str | None = None
    background: str | None = None
    fingerprint: str | None = None
    background_id: str | None = None

    @classmethod
    def of(cls, found: Mapping[str, Any], stated: Any = None) -> Self:
        """What the input says of itself, and over that what the caller states."""
        if not isinstance(stated := stated or {}, Mapping) or set(stated) - set(_FOR_READERS):
            raise RegimelensError(
                f"about maps some of {listing(_FOR_READERS)} to text; got {stated!r:.80}."
            )
        facts = {name: fact for name, fact in {**found, **stated}.items() if fact is not None}
        output = np.asarray(facts.pop("output", None)).tolist()
        plain = output if isinstance(output, int | float | None) else str(output)
        return cls(output=plain, **{name: str(fact) for name, fact in facts.items()})

    @classmethod
    def of_explanation(cls, explanation: Any) -> Self:
        """What an Explanation records. That of shap records none of this."""
        names = ("method", "scale", "output", "model", "fingerprint", "background_id")
        facts = {name: getattr(explanation, name, None) for name in names}
        if facts["background_id"]:
            facts["background"] = DRAWN if explanation.background_drawn else GIVEN
        return cls.of(facts)

    @classmethod
    def from_text(cls, text: str | None) -> Self:
        """Read the column that `with_shap` adds. Any other text says nothing."""
        try:
            facts = json.loads(text or "")
            return cls.of({name: facts.get(name) for name in cls._fields})
        except (ValueError, AttributeError):
            return cls()

    def as_text(self) -> str:
        """The content of that column."""
        return json.dumps(self.known(), ensure_ascii=False, separators=(",", ":"))

    def known(self) -> dict[str, Any]:
        """The facts that are known."""
        return {name: fact for name, fact in self._asdict().items() if fact is not None}

    def for_readers(self) -> dict[str, Any]:
        """The same without the digests."""
        return {name: fact for name, fact in self.known().items() if name in _FOR_READERS}

    @property
    def models(self) -> list[str]:
        """Each model, in words."""
        return self.model.split(_SEPARATOR) if self.model else []

    @property
    def is_sampled(self) -> bool:
        """Whether any of the values are estimates from random draws."""
        return "sampled" in (self.method or "").split(_SEPARATOR)

    @property
    def several_models(self) -> bool:
        """Whether these are the pooled values of several models."""
        return _SEPARATOR in (self.fingerprint or self.model or "")

    def other_model(self, other: "About") -> bool:
        """Whether the two are known to come from different models."""
        if self.fingerprint and other.fingerprint:
            return _disjoint(self.fingerprint, other.fingerprint)
        return bool(self.model and other.model and _disjoint(self.model, other.model))

    def other_background(self, other: "About") -> bool:
        """Whether the two are known to be measured from different backgrounds."""
        # Summaries of 0.1.0 have no digests, but say whether there was a background.
        ids, words = (
            [
                "the trees' own" if each.method == "tree_path_dependent" else getattr(each, name)
                for each in (self, other)
            ]
            for name in ("background_id", "background")
        )
        first, second = ids if all(ids) else words
        return bool(first and second and _disjoint(first, second))


def _disjoint(first: str, second: str) -> bool:
    return {*first.split(_SEPARATOR)}.isdisjoint(second.split(_SEPARATOR))


def pooled(abouts: Iterable[About]) -> About:
    """What is known of any of some values. Facts in which they differ are listed."""
    facts: dict[str, Any] = {}
    distinct = list(dict.fromkeys(abouts))
    # The digest of one model must not pass for that of another, which is known only in words.
    if any(each.model and not each.fingerprint for each in distinct):
        distinct = [each._replace(fingerprint=None) for each in distinct]
    for name, given in zip(About._fields, zip(*distinct, strict=True), strict=True):
        known = [fact for fact in given if fact is not None]
        if known and name == "output":
            facts[name] = known[0]
        elif known:
            facts[name] = _SEPARATOR.join(dict.fromkeys(_SEPARATOR.join(known).split(_SEPARATOR)))
    return About(**facts)


def refuse_sampled_rows(abouts: Iterable[About]) -> None:
    """Refuse rows of sampled values, which come without the draws that would bracket them."""
    if any(each.is_sampled for each in abouts):
        raise RegimelensError(
            "These SHAP values were sampled. Their noise raises each feature's importance by "
            "another amount, which would pass for a change. Summarise the inputs instead, with "
            f"{option('model')}: that allows for the noise."
        )


def check_comparable(abouts: Iterable[About]) -> None:
    """Refuse values that differ for a reason other than the rows or the model."""
    distinct = list(dict.fromkeys(abouts))
    for name in ("scale", "output"):
        known = dict.fromkeys(str(x) for each in distinct if (x := getattr(each, name)) is not None)
        if len(known) > 1:
            raise RegimelensError(
                f"These values are for different {name}s ({listing(known)}), so they cannot be "
                "pooled or compared. Explain all rows the same way."
            )
    for first, second in combinations(distinct, 2):
        if first.other_background(second):
            _check_backgrounds(first, second)


def _check_backgrounds(first: About, second: About) -> None:
    """Only a retrained model may bring a background of its own."""
    remedy = f"Explain all rows against the same {option('background')}."
    if any(DRAWN in (each.background or "") for each in (first, second)):
        raise RegimelensError(
            "Some of these values drew their background from their own rows, which hides what "
            f"changed between them. {remedy}"
        )
    if not (first.fingerprint and second.fingerprint and first.other_model(second)):
        raise RegimelensError(
            "These values were explained against different backgrounds, which alone changes "
            f"them. {remedy}"
        )


def check_one_model(label: Any, abouts: Sequence[About]) -> None:
    """Refuse to pool different models' values under one label unasked."""
    for first, second in combinations(dict.fromkeys(abouts), 2):
        if first.other_model(second):
            raise RegimelensError(
                f"The rows of {str(label)!r} come from different models "
                f"({listing([first.model, second.model])}), whose values would be pooled. Give "
                "each model's rows a label of their own."
            )
