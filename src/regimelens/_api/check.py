"""`Check`: the outcome of a gate or of a nightly run, for a job to act on."""

from copy import deepcopy
from typing import Any

import polars as pl

from .._analysis import MEASURES, ExitCode, GateResult, Judged, Tonight, with_names
from .._base import printable, uses_polars
from .._engines import Library
from .._words import (
    MONITOR,
    RECENT,
    alarms_table,
    deciding_text,
    findings_table,
    gate_text,
    monitor_table,
    reference_doubts,
    tonight_text,
    verdict_on_shares,
)

_GATE_TABLE = {
    **dict.fromkeys(("baseline", "regime"), pl.String),
    **dict.fromkeys(("passed", "tested"), pl.Boolean),
    **dict.fromkeys(("failures", "verdict"), pl.String),
    **dict.fromkeys(MEASURES, pl.Float64),
    "finding": pl.String,
}
_MONITOR_TABLE = dict.fromkeys(MONITOR, pl.String) | {"ratio": pl.Float64}


@uses_polars
class Check:
    """What `Summary.check` or `History.check` decided. It is true if it passed.

    Printing it says why, as the commands do.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(4000, 3))
        >>> check = rl.summarize(values, regime=np.repeat([2024, 2025], 2000)).check(2024)
        >>> check.passed, check.exit_code, check.to_dict()["regimes"][0]["failures"]
        (True, 0, [])
    """

    __module__ = "regimelens"

    def __init__(
        self,
        outcome: dict[str, Any],
        table: pl.DataFrame,
        lines: list[str],
        library: Library,
        tonight: Tonight | None = None,
    ) -> None:
        self._outcome, self._table, self._lines = outcome, table, lines
        self._library, self._tonight = library, tonight

    @property
    def passed(self) -> bool:
        """False if something failed, or could not be judged."""
        return self.exit_code == ExitCode.PASSED

    @property
    def exit_code(self) -> int:
        """0 if it passed, 1 if something failed, and else 3: something could not be judged."""
        return int(self._outcome["exit_code"])

    def to_dict(self) -> dict[str, Any]:
        """All of it, as the command writes it in JSON.

        For a history that is the deciding period's line, with `passed`, `exit_code`, the labels
        `added`, the `alarms_in_added`, the `open_alarms`, the five `recent` lines and the
        `warnings` about the reference.
        """
        return deepcopy(self._outcome)

    def to_frame(self) -> Any:
        """A line for each regime or period, with the labels as text."""
        return self._library.plain(self._table)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(map(printable, self._lines))


def check_of_gate(result: GateResult, library: Library) -> Check:
    """The outcome of `Summary.check`."""
    regimes = [_regime(regime, result) for regime in result.regimes]
    outcome = {"baseline": result.baseline, **_verdict(result.exit_code), "regimes": regimes}
    lines = [
        {**regime, "baseline": own.comparison.labels[0], "failures": ",".join(own.failures)}
        for regime, own in zip(regimes, result.regimes, strict=True)
    ]
    return Check(outcome, pl.DataFrame(lines, _GATE_TABLE), gate_text(result), library)


def check_of_night(tonight: Tonight, library: Library) -> Check:
    """The outcome of `History.check`: the deciding period's line, then what an alert may want."""
    monitor = tonight.monitor
    lines = monitor.named(monitor_table(monitor)).to_dicts() if monitor else []
    deciding = dict.fromkeys(MONITOR) if tonight.no_rows else lines[tonight.place]
    deciding = deciding | {"status": tonight.status, "text": deciding_text(tonight)}
    outcome = {
        **deciding,
        **_verdict(tonight.exit_code),
        "added": list(tonight.added),
        "alarms_in_added": [lines[at] for at in tonight.alarms_in_added] if monitor else [],
        "open_alarms": _open_alarms(tonight),
        "recent": [lines[at] for at in tonight.recent(RECENT)] if monitor else [],
        "warnings": reference_doubts(monitor) if monitor else [],
    }
    table = pl.DataFrame([*lines, deciding] if tonight.no_rows else lines, _MONITOR_TABLE)
    return Check(outcome, table, tonight_text(tonight), library, tonight)


def _open_alarms(tonight: Tonight) -> list[dict[str, Any]]:
    if tonight.monitor is None:
        return []
    monitor = tonight.monitor.until(tonight.place)
    return monitor.named(alarms_table(monitor)).filter(pl.col("until").is_null()).to_dicts()


def tonight_of(check: Check) -> Tonight:
    """What lies behind the outcome of `History.check`, for its page."""
    assert check._tonight is not None
    return check._tonight


def _verdict(code: ExitCode) -> dict[str, Any]:
    return {"passed": code == ExitCode.PASSED, "exit_code": int(code)}


def _regime(regime: Judged, result: GateResult) -> dict[str, Any]:
    comparison = regime.comparison
    findings = findings_table([comparison], result.unit).drop("regime_a", "regime_b")
    findings = with_names(findings, result.names)
    return {
        "regime": comparison.labels[1],
        "verdict": regime.verdict,
        "tested": regime.tested,
        "failures": list(regime.failures),
        "features": list(regime.moved_shares),
        **regime.measures,
        "finding": " ".join(findings["text"]),
        "shares": verdict_on_shares(comparison.change, result.tolerance),
        "findings": findings.to_dicts(),
        "passed": regime.passed,
    }
