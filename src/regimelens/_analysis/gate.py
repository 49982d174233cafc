"""The gate: which regimes pass against a baseline."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Real
from typing import Any, NamedTuple, get_args

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import Kind
from .._sums import period_key
from .analysis import Analysis
from .comparisons import Comparison
from .options import Thresholds
from .review import Review
from .segments import period_names

KINDS = tuple(kind for kind in get_args(Kind) if kind != "none")
MEASURES = ("share_shift", "p_value", "magnitude_ratio", "ndcg", "spearman_rho")


class ExitCode(IntEnum):
    """How a check ends a job. The code 2 is kept for bad input."""

    PASSED = 0
    FAILED = 1
    NOT_JUDGED = 3


class Judged(NamedTuple):
    """One regime against the baseline.

    Attributes:
        comparison: What was found.
        verdict: That of `Summary.stability`.
        measures: Its `MEASURES`, with None for one that is undefined.
        moved_shares: The features whose share moved beyond chance, from the largest move down.
        failures: The rules that it broke.
        tested: Whether all that the gate asks for could be.
        passed: Whether it broke none, and was tested or need not be.
    """

    comparison: Comparison
    verdict: str
    measures: Mapping[str, float | None]
    moved_shares: Sequence[str]
    failures: Sequence[str]
    tested: bool
    passed: bool


class GateResult(NamedTuple):
    """Every regime that was set against the baseline.

    Attributes:
        regimes: Those.
        tolerance: That of their shares.
        unit: That of the SHAP values.
        has_outcomes: Whether accuracy was examined.
        names: The labels as text, by the positions that findings give.
    """

    regimes: Sequence[Judged]
    tolerance: float
    unit: str
    has_outcomes: bool
    names: Sequence[str]

    @property
    def baseline(self) -> str:
        """Its label as text, or those of each segment's own."""
        return ", ".join(dict.fromkeys(each.comparison.labels[0] for each in self.regimes))

    @property
    def exit_code(self) -> ExitCode:
        """A failure comes before what could not be judged."""
        if any(regime.failures for regime in self.regimes):
            return ExitCode.FAILED
        return ExitCode.PASSED if all(x.passed for x in self.regimes) else ExitCode.NOT_JUDGED


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What a regime must meet. `Summary.check` gives the meanings."""

    kinds: frozenset[str]
    strict: bool
    allow_untested: bool
    max_magnitude_ratio: float | None
    min_ndcg: float | None

    def __post_init__(self) -> None:
        for name, least, most in (("max_magnitude_ratio", 1, np.inf), ("min_ndcg", 0, 1)):
            bound = getattr(self, name)
            if bound is not None and not (
                isinstance(bound, Real) and least <= float(bound) <= most
            ):
                raise RegimelensError(f"{name} must lie from {least} to {most}, not {bound!r}.")

    def judge(self, review: Review) -> GateResult:
        """Judge the second regime of each pair."""
        regimes = []
        for line, each in zip(review.stability.to_dicts(), review.comparisons, strict=True):
            failures, tested = self._failures(line, each), self._is_tested(each)
            regimes.append(
                Judged(
                    comparison=each,
                    verdict=line["verdict"],
                    measures={name: line[name] for name in MEASURES},
                    moved_shares=_moved_shares(each, review.analysis.features),
                    failures=failures,
                    tested=tested,
                    passed=not failures and (tested or self.allow_untested),
                )
            )
        has_outcomes = review.analysis.record.has_outcomes
        return GateResult(
            regimes, review.thresholds.tolerance, review.unit, has_outcomes, review.analysis.names
        )

    def _is_tested(self, comparison: Comparison) -> bool:
        """A gate that leaves accuracy aside need not wait for outcomes."""
        aside = None if self.kinds & {"loss", "signal"} else comparison.on_accuracy
        return all(each.tested for each in comparison.findings if each is not aside)

    def _failures(self, line: Mapping[str, Any], comparison: Comparison) -> list[str]:
        """A measure that is undefined, because a regime is all zero, does not meet its bound."""
        ratio, ndcg, most = line["magnitude_ratio"], line["ndcg"], self.max_magnitude_ratio
        found = {kind for finding in comparison.findings for kind in finding.kinds}
        failed = {
            "changed": self.strict and line["verdict"] == "changed",
            **{kind: kind in self.kinds and kind in found for kind in KINDS},
            "inconclusive": self.strict and line["verdict"] == "inconclusive",
            "magnitude_ratio": most is not None
            and (ratio is None or not 1 / most <= ratio <= most),
            "ndcg": self.min_ndcg is not None and (ndcg is None or ndcg < self.min_ndcg),
        }
        return [name for name, failure in failed.items() if failure]


def failing_kinds(on: str | Iterable[str]) -> frozenset[str]:
    """Read the option `on`: kinds of finding, in a list or between commas."""
    given = on if isinstance(on, Iterable) and not isinstance(on, str) else [on]
    named = {kind.strip() for each in given for kind in str(each).split(",")}
    if unknown := sorted(named - {"any", *KINDS}):
        raise RegimelensError(
            f"{option('on')} takes any, or some of {','.join(KINDS)}, not {unknown[0]!r}."
        )
    return frozenset(KINDS if "any" in named or not named else named)


def against_own_baselines(
    analysis: Analysis, baseline: Any, thresholds: Thresholds
) -> Review | None:
    """Of regimes such as region × month, each region against its own in the baseline's month.

    None if the baseline is anything else than such a period.
    """
    period = [*period_names(analysis.record).values()]
    if period == analysis.names or str(baseline) not in period:
        return None
    pairs = []
    for run in analysis.series:
        if (first := next((at for at in run if period[at] == str(baseline)), None)) is None:
            raise RegimelensError(
                f"The segment of {analysis.names[run[0]]!r} has no rows in {str(baseline)!r}, so "
                f"it has no baseline. Choose another, or give the segments as {option('by')}."
            )
        pairs += [(first, other) for other in run if other != first]
    return Review(analysis=analysis, pairs=pairs, thresholds=thresholds, unit=analysis.unit)


def only_latest(review: Review, whole: Analysis) -> Review:
    """Keep the pair that ends in the last regime of `whole`: with segments, in the last of each."""
    latest = option("latest", True, flag="--latest")
    if not whole.has_order:
        raise RegimelensError(
            f"Nothing says which of {listing(whole.names, 4)} is the latest. Name the "
            f"{option('time')}, label the regimes by date, or leave {latest} out to judge them all."
        )
    if len(whole.record.keys) > 1 and period_key(whole.record) is None and not whole.has_periods:
        raise RegimelensError(
            f"Nothing says which key of {listing(whole.names, 3)} is the period. Cut the periods "
            f"from the {option('time')}, label them by date, or leave {latest} out to judge all."
        )
    last = {whole.names[run[-1]] for run in whole.series}
    if not (pairs := [(a, b) for a, b in review.pairs if review.analysis.names[b] in last]):
        raise RegimelensError(
            f"The last regime, {whole.names[-1]!r}, is the baseline, so {latest} has nothing to "
            "judge."
        )
    return replace(review, pairs=pairs)


def _moved_shares(comparison: Comparison, features: Sequence[str]) -> list[str]:
    change = comparison.change
    order = np.argsort(-np.abs(change.share_change), kind="stable")
    return [features[j] for j in order if change.p_values[j] <= change.alpha]
