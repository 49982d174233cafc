"""A row's score, its prediction and its loss, as columns that quantities read like roles.

With `total` the sum of a row's SHAP values, its score is `base + total`, and the link of the scale
turns that into the prediction.
"""

from collections.abc import Callable, Iterator

from .._stats import Link, is_curved
from .quantities import Term

Read = Callable[[str], Term]

#: The scale of one of several classes, or of a model whose link is not known.
RAW_SCORE = "raw score"
_LINKS: dict[str | None, Link] = {
    "probability": "probability",
    "log-odds": "logistic",
    "log": "exponential",
}
_UNITS = {None: "", "prediction": "", "probability": "", RAW_SCORE: "", "log": "log units"}
# Beyond these, a prediction is as good as certain, or no count. A database would raise on overflow.
_LARGEST_SCORE = {"logistic": 50, "exponential": 100}


def link_of(scale: str | None) -> Link:
    """From a row's score to its prediction. A scale that is not known here is the user's unit."""
    return _LINKS.get(scale, "identity")


def link_of_outcomes(scale: str | None) -> Link:
    """The same for judging outcomes, for which a class's raw score is made its log-odds."""
    return "logistic" if scale == RAW_SCORE else link_of(scale)


def unit_of(scale: str | None) -> str:
    """What follows a SHAP value of this scale in a sentence."""
    return _UNITS.get(scale, scale or "")


def score_stages(
    link: Link, read: Read, *, outcomes: bool, rivals: bool = False
) -> Iterator[dict[str, Term]]:
    """Columns to add, one stage after the other, to `total`, `base` and any `outcome`.

    With `rivals`, that column holds the log of the other classes' summed exponentials.
    """
    if not (outcomes or is_curved(link)):
        return
    score = read("total") + read("base")
    if rivals:
        score = score - read("rivals")
    if is_curved(link):
        yield {"score": score.clip(-_LARGEST_SCORE[link], _LARGEST_SCORE[link])}
        score = read("score")
        score = 1 / (1 + (0 - score).exp()) if link == "logistic" else score.exp()
    yield {"predicted": score}
    if outcomes:
        # A null outcome makes all that follows null, and so keeps its row out of those sums.
        yield {"known": read("outcome") * 0 + 1, "residual": read("outcome") - read("predicted")}
        yield {"judged": read("predicted") * read("known"), **_losses(link, read)}


def _losses(link: Link, read: Read) -> dict[str, Term]:
    """The loss, its `excess` over what the model expects of itself, and what recalibrating needs.

    `gain` is the slope of the link, and `level` the score, less the base where that may be vast.
    """
    outcome, predicted, residual, known = map(read, ("outcome", "predicted", "residual", "known"))
    squared = residual * residual
    if not is_curved(link):
        excess = squared - predicted * (1 - predicted) if link == "probability" else squared
        return {"loss": squared, "excess": excess, "gain": known, "level": read("total")}
    score = read("score")
    if link == "logistic":
        loss = (1 + score.exp()).log() - outcome * score
        gain = predicted * (1 - predicted) * known
        return {"loss": loss, "excess": 0 - residual * score, "gain": gain, "level": score}
    deviance = 2 * (outcome * (outcome.clip(1e-30, None).log() - score) - residual)
    excess = (squared - predicted) / (predicted + 1)
    return {"loss": deviance, "excess": excess, "gain": predicted * known, "level": score}
