"""The rules of `regimelens check`."""

from dataclasses import dataclass
from typing import Any

from .._summary.analysis import Analysis, Pair
from .._summary.findings import findings
from .._text import printable


@dataclass(frozen=True)
class Gate:
    """What a regime must meet. The flags of `check` give the meanings."""

    tolerance: float
    confidence: float
    strict: bool
    max_magnitude_ratio: float | None
    min_ndcg: float | None

    def judge(self, analysis: Analysis, pairs: list[Pair]) -> dict[str, Any]:
        """The outcome, as it is written in JSON."""
        lines = analysis.stability(pairs, self.tolerance, self.confidence).to_dicts()
        found = findings(analysis, pairs, self.tolerance, self.confidence)
        measures = ("share_shift", "p_value", "magnitude_ratio", "ndcg", "spearman_rho")
        regimes = [
            {
                "regime": finding.regime_b,
                "verdict": finding.verdict,
                "failures": self._failures(line),
                "features": list(finding.features),
                **{name: line[name] for name in measures},
                "finding": finding.text,
            }
            for line, finding in zip(lines, found, strict=True)
        ]
        passed = not any(regime["failures"] for regime in regimes)
        return {"baseline": found[0].regime_a, "passed": passed, "regimes": regimes}

    def _failures(self, line: dict[str, Any]) -> list[str]:
        """A measure that is undefined, because a regime is all zero, does not meet its bound."""
        ratio, ndcg, most = line["magnitude_ratio"], line["ndcg"], self.max_magnitude_ratio
        failed = {
            "changed": line["verdict"] == "changed",
            "inconclusive": self.strict and line["verdict"] == "inconclusive",
            "magnitude_ratio": most is not None
            and (ratio is None or not 1 / most <= ratio <= most),
            "ndcg": self.min_ndcg is not None and (ndcg is None or ndcg < self.min_ndcg),
        }
        return [name for name, failure in failed.items() if failure]


def describe(outcome: dict[str, Any]) -> str:
    """The outcome for people."""
    lines = []
    for regime in outcome["regimes"]:
        mark = "FAIL" if regime["failures"] else "pass"
        lines.append(f"{mark}  {regime['regime']}: {regime['verdict']}. {regime['finding']}")
        if regime["verdict"] == "changed":
            lines.append(f"      Features: {', '.join(regime['features'])}")
        for measure in ("magnitude_ratio", "ndcg"):
            if measure in regime["failures"]:
                value = "undefined" if regime[measure] is None else f"{regime[measure]:.3g}"
                lines.append(f"      {measure} is {value}, outside its bound.")
    lines.append(f"{'Passed' if outcome['passed'] else 'Failed'} against {outcome['baseline']}.")
    return "\n".join(map(printable, lines))
