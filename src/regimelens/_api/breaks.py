"""Propose periods from where the importances shift."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from numbers import Integral
from typing import Any

import numpy as np

from .._base import RegimelensError, require
from .._plan import Arguments, Bound, Groups, Kind, Missing, Output, Periods, periods
from .._scan import run
from .._stats import FEWEST_LINES, SHORTEST, Moments, choose_breaks, even_blocks
from .._sums import within_calendar

_ALPHA = 0.01
_MOST_FEATURES = 200


def detect_breaks(
    data: Any,
    *,
    time: Any,
    n_breaks: int | None = None,
    features: Any = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: Any = None,
    output: Output = None,
) -> Periods:
    """Split time where the importances shift.

    The search runs on at most 256 blocks of time, so it takes a table of any size, and a break is
    placed to within one block. P-values that compare periods found this way are optimistic.
    Confirm them on other data.

    It looks at the total importance and that of the 200 leading features.

    Args:
        data: SHAP values, as for `summarize`.
        time: Dates, timestamps or numbers: a column, or one per row.
        n_breaks: Find this many, real or not, which needs the `ruptures` extra. By default, those
            are found that chance does not explain: perhaps none, which leaves one period.
        features: An array's names, a frame's feature columns, or a layout.
        missing: "raise", "drop" or "zero".
        groups: Features to add up within each row.
        weight: Row weights.
        output: The class to read, or "sum".

    Returns:
        Periods to pass as `regime`. Their `ranges` can be read and adjusted.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(200, 2))
        >>> values[120:, 0] += 9
        >>> list(rl.detect_breaks(values, time=np.arange(200)).ranges)
        ['from 0', 'from 120']
    """
    if n_breaks is not None:
        require("ruptures", extra="ruptures", purpose="detect_breaks with n_breaks")
    always = periods(time, [(None, None)])
    arguments = Arguments(
        inputs=False,
        features=features,
        regime=always,
        missing=missing,
        groups=groups,
        weight=weight,
        output=output,
    )
    record, plan, _ = run(data, arguments, "blocks")
    slices = record.settled().moments
    # A time without weight has no importance, which is not an importance of zero.
    blocks = even_blocks(slices.take(slices.weight > 0))
    found = _significant(blocks) if n_breaks is None else _largest(blocks, n_breaks)
    firsts = blocks.block[[0, *found]]
    starts, befores = zip(
        *(_edge(first, plan.keys[0].column.kind) for first in firsts), strict=True
    )
    labels = [f"from {x:.15g}" if isinstance(x, float) else f"from {x}" for x in starts]
    ranges = zip([None, *starts[1:]], [*befores[1:], None], strict=True)
    return replace(periods(time, dict(zip(labels, ranges, strict=True))), detected=True)


def _significant(blocks: Moments) -> list[int]:
    """Search the total importance and the leading features' own."""
    if len(blocks.rows) < FEWEST_LINES:
        raise RegimelensError(
            f"It takes {FEWEST_LINES} different times to tell a break from chance; found "
            f"{len(blocks.rows)}. Give more, or name the periods yourself."
        )
    importance = blocks.importance
    leading = importance[:, np.argsort(-importance.sum(axis=0), kind="stable")[:_MOST_FEATURES]]
    # The cube root of a mean of few magnitudes is nearly normal, and unlike the log allows zero.
    return choose_breaks(np.cbrt(np.c_[importance.sum(axis=1), leading]), _ALPHA)


def _largest(blocks: Moments, n_breaks: int) -> list[int]:
    from ruptures import KernelCPD

    most = len(blocks.rows) // SHORTEST - 1
    if not isinstance(n_breaks, Integral) or not 1 <= n_breaks <= most:
        raise RegimelensError(
            f"n_breaks must be at least 1, and these times allow at most {max(most, 0)}; "
            f"got {n_breaks!r}."
        )
    signal = blocks.importance / (blocks.importance.max() or 1)
    search = KernelCPD(kernel="linear", min_size=SHORTEST).fit(signal)
    return list(search.predict(n_bkps=int(n_breaks))[:-1])


def _edge(first: float, kind: Kind) -> tuple[Bound, Bound]:
    """A block's first time in the column's own terms, and the last time before it."""
    if kind not in ("date", "datetime", "instant"):
        return float(first), float(np.nextafter(first, -np.inf))
    epoch = datetime(1970, 1, 1, tzinfo=UTC if kind == "instant" else None)
    with within_calendar():
        start = epoch + timedelta(microseconds=int(first))
    before = start - timedelta(microseconds=start.replace(tzinfo=None) > datetime.min)
    return (start.date(), before.date()) if kind == "date" else (start, before)
