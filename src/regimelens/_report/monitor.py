"""The report of a monitor, which needs no comparisons of pairs."""

import os
from collections.abc import Mapping
from typing import Any

from .._analysis.analysis import Analysis
from .._analysis.monitoring import Monitor
from .._base.errors import RegimelensError, listing
from .._base.output import written_whole
from .render import render, render_nothing
from .review import Review

_TITLE = "Is the model driven as it was?"
_OPTIONS = ("reference", "horizon", "min_ratio", "confidence")
# A history grows without end. Of periods × features, a nightly page has room for so many.
_MOST_LINES = 20_000


def monitor_of(analysis: Analysis, given: Any, confidence: float) -> Monitor:
    """Read the option `monitor`: a reference, or the arguments of `Summary.monitor` by name."""
    options = dict(given) if isinstance(given, Mapping) else {"reference": given}
    if "reference" not in options or set(options) - set(_OPTIONS):
        raise RegimelensError(
            f"monitor is a reference, or a dict with some of {listing(_OPTIONS)} and the first of "
            f"those at least; got {given!r:.80}."
        )
    defaults: dict[str, Any] = {"horizon": 365, "min_ratio": 1.1, "confidence": confidence}
    return Monitor.of(analysis, **defaults | options)


def review_of(monitor: Monitor, confidence: float, unit: str = "") -> Review:
    """The newest of the periods that the monitor went through."""
    record = monitor.analysis.record
    regimes = [regime for regime in monitor.timeline.regimes if regime is not None]
    most = max(_MOST_LINES // len(record.features), 1)
    analysis = Analysis(record.only(regimes[-most:]))
    return Review(
        analysis=analysis, periods=True, confidence=confidence, unit=unit, monitor=monitor
    )


def write_page(monitor: Monitor | None, path: str | os.PathLike[str], *, no_rows: bool) -> None:
    """Write the nightly command's page. There is no monitor while the history is empty."""
    if monitor is None:
        page = render_nothing(_TITLE)
    else:
        page = render(review_of(monitor, monitor.confidence), _TITLE, {}, no_rows=no_rows)
    with written_whole(path) as draft:
        draft.write_bytes(page.encode())
