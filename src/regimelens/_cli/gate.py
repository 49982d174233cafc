"""The rules of `regimelens check`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from .._analysis.analysis import Analysis, Comparison, Pair
from .._base.errors import RegimelensError, counted
from .._base.text import printable
from .._words.sentences import verdict_on_shares
from .process import FOUND, NOT_JUDGED

_KINDS = ("size", "feature", "direction", "shares")
_MEASURES = ("share_shift", "p_value", "magnitude_ratio", "ndcg", "spearman_rho")
_TABLE = {
    **dict.fromkeys(("baseline", "regime"), pl.String),
    **dict.fromkeys(("passed", "tested"), pl.Boolean),
    **dict.fromkeys(("failures", "verdict"), pl.String),
    **dict.fromkeys(_MEASURES, pl.Float64),
    "finding": pl.String,
}


@dataclass(frozen=True)
class Gate:
    """What a regime must meet. The flags of `check` give the meanings."""

    on: Sequence[str]
    tolerance: float
    min_ratio: float
    confidence: float
    strict: bool
    allow_untested: bool
    max_magnitude_ratio: float | None
    min_ndcg: float | None

    def __post_init__(self) -> None:
        if odd := sorted(self.kinds - set(_KINDS)):
            raise RegimelensError(f"--on takes any, or some of {','.join(_KINDS)}, not {odd[0]!r}.")

    @property
    def kinds(self) -> set[str]:
        """The kinds of finding that fail."""
        named = {kind.strip() for given in self.on for kind in given.split(",")}
        return named - {"any"} | set(_KINDS if "any" in named or not named else ())

    def judge(self, analysis: Analysis, pairs: list[Pair]) -> dict[str, Any]:
        """The outcome, as it is written in JSON."""
        lines = analysis.stability(
            pairs, self.tolerance, self.confidence, min_ratio=self.min_ratio
        ).to_dicts()
        comparisons = analysis.comparisons(pairs, self.tolerance, self.min_ratio, self.confidence)
        regimes = [
            {
                "regime": analysis.names[each.pair[1]],
                "verdict": line["verdict"],
                "tested": each.tested,
                "failures": self._failures(line, each),
                "features": _moved_shares(each, analysis.record.features),
                **{name: line[name] for name in _MEASURES},
                "finding": " ".join(found.text for found in each.lines),
                "shares": verdict_on_shares(each.change, self.tolerance),
                "findings": analysis.findings([each]).drop("regime_a", "regime_b").to_dicts(),
            }
            for line, each in zip(lines, comparisons, strict=True)
        ]
        for regime in regimes:
            regime["passed"] = not regime["failures"] and (regime["tested"] or self.allow_untested)
        code = 0 if all(regime["passed"] for regime in regimes) else NOT_JUDGED
        if any(regime["failures"] for regime in regimes):
            code = FOUND
        baseline = analysis.names[pairs[0][0]]
        return {"baseline": baseline, "passed": not code, "exit_code": code, "regimes": regimes}

    def _failures(self, line: dict[str, Any], comparison: Comparison) -> list[str]:
        """A measure that is undefined, because a regime is all zero, does not meet its bound."""
        ratio, ndcg, most = line["magnitude_ratio"], line["ndcg"], self.max_magnitude_ratio
        found = {each.kind for each in comparison.lines}
        failed = {
            "changed": self.strict and line["verdict"] == "changed",
            **{kind: kind in self.kinds and kind in found for kind in _KINDS},
            "inconclusive": self.strict and line["verdict"] == "inconclusive",
            "magnitude_ratio": most is not None
            and (ratio is None or not 1 / most <= ratio <= most),
            "ndcg": self.min_ndcg is not None and (ndcg is None or ndcg < self.min_ndcg),
        }
        return [name for name, failure in failed.items() if failure]


def _moved_shares(comparison: Comparison, features: Sequence[str]) -> list[str]:
    change = comparison.change
    order = np.argsort(-np.abs(change.share_change), kind="stable")
    return [features[j] for j in order if change.p_values[j] <= change.alpha]


def as_table(outcome: dict[str, Any]) -> pl.DataFrame:
    """The outcome as a line for each regime."""
    lines = [
        {"baseline": outcome["baseline"], **regime} | {"failures": ",".join(regime["failures"])}
        for regime in outcome["regimes"]
    ]
    return pl.DataFrame(lines, _TABLE)


def describe(outcome: dict[str, Any]) -> str:
    """The outcome for people."""
    lines, untested, spared = [], 0, 0
    for regime in outcome["regimes"]:
        failures = regime["failures"]
        mark = "FAIL" if failures else "pass" if regime["tested"] else "not tested"
        untested += not regime["tested"]
        lines.append(f"{mark}  {regime['regime']}: {regime['shares']}")
        for found in regime["findings"]:
            unheeded = found["kind"] not in ("none", *failures)
            spared += unheeded and not failures
            flag = f" [--on {found['kind']}]" * unheeded
            lines.append(f"      {found['text']}{flag}")
        for measure in ("magnitude_ratio", "ndcg"):
            if measure in failures:
                value = "undefined" if regime[measure] is None else f"{regime[measure]:.3g}"
                lines.append(f"      {measure} is {value}, outside its bound.")
    passed = "No failure" if untested or spared else "Passed"
    result = {0: passed, FOUND: "Failed", NOT_JUDGED: "Not judged"}[outcome["exit_code"]]
    last = f"{result} against {outcome['baseline']}."
    if untested:
        last += f" {counted(untested, 'regime')} could not be tested."
    if spared:
        last += f" Without --on, {counted(spared, 'more finding')} would fail."
    return "\n".join(map(printable, [*lines, last]))
