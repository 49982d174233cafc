"""From the flags of `regimelens sql` to a rendered query."""

from collections.abc import Sequence
from typing import Any

from .._errors import RegimelensError
from .._inputs.columns import refuse_duplicates
from ..sql import render
from .request import Request, split


def rendered(
    template: str,
    dialect: str,
    table: str,
    kinds: Sequence[str],
    threshold: int,
    coef: Sequence[str],
    background: str | None,
    keep: Sequence[str],
    **flags: Any,
) -> str:
    """Call `sql.render`, which refuses the options that the template does not take."""
    request, types = Request(**flags), _assigned(kinds, "--type", "day=date")
    # A column's name may hold a comma if --type or --coef spells it out.
    factors = _assigned(coef, "--coef", "rate=0.5")
    known = [*types, *factors]
    regimeless = template == "linear_shap" and not (request.regime or request.by_period)
    return render(
        template,
        dialect=dialect,
        table=table,
        regime=None if regimeless else request.keys(),
        features=request.layout() if request.long else split(request.features, known) or None,
        time=None if request.by_period else request.time,
        cluster=request.cluster,
        missing=request.missing,
        groups=request.groups(known),
        weight=request.weight,
        types=types,
        small_sample_threshold=threshold,
        coef=factors or None,
        background=background,
        keep=split(keep, known) or None,
    )


def _assigned(given: Sequence[str], flag: str, example: str) -> dict[str, Any]:
    if odd := [text for text in given if "=" not in text]:
        raise RegimelensError(f"Write {flag} like {example}, not {odd[0]!r}.")
    pairs = [text.rpartition("=") for text in given]
    refuse_duplicates([name for name, _, _ in pairs], f"columns in {flag}")
    return {name: value for name, _, value in pairs}
