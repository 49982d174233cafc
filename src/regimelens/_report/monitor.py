"""The report of a monitor, which needs no comparisons of pairs."""

import os
from collections.abc import Mapping
from typing import Any

from .._analysis import Analysis, Monitor, Review
from .._base import RegimelensError, listing, written_whole
from .render import render, render_nothing

_TITLE = "Is the model driven as it was?"
_OPTIONS = ("reference", "horizon", "min_ratio", "confidence")


def monitor_of(analysis: Analysis, given: Any, confidence: float) -> Monitor:
    """Read the option `monitor`: a reference, or the arguments of `Summary.monitor` by name."""
    options = dict(given) if isinstance(given, Mapping) else {"reference": given}
    if "reference" not in options or set(options) - set(_OPTIONS):
        raise RegimelensError(
            f"monitor is a reference, or a dict with some of {listing(_OPTIONS)} and the first of "
            f"those at least; got {given!r:.80}."
        )
    defaults: dict[str, Any] = {"horizon": None, "min_ratio": 1.1, "confidence": confidence}
    return Monitor.of(analysis, **defaults | options)


def write_page(review: Review | None, path: str | os.PathLike[str], *, no_rows: bool) -> None:
    """Write the nightly command's page. There is no review while the history has no periods."""
    page = render_nothing(_TITLE) if review is None else render(review, _TITLE, {}, no_rows=no_rows)
    with written_whole(path) as draft:
        draft.write_bytes(page.encode())
