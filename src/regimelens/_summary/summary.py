"""`summarize` and the `Summary` that it returns."""

import html
from dataclasses import replace
from typing import Any, Self

import polars as pl

from .._engines import named_home
from .._engines.base import Home
from .._errors import RegimelensError
from .._inputs.prepare import Call, Missing, Output, run
from .._inputs.wide import Groups
from .._text import printable
from . import storage
from .analysis import Analysis
from .findings import overview
from .record import Record


class Summary:
    """Block sums of SHAP values by regime, and the statistics that follow from them.

    Make one with `summarize`, `sql.summarize` or `Summary.from_frame`. It holds no rows, so its
    methods are quick whatever the size of the data. They return tidy tables in the library of the
    input, with null for whatever cannot be told.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.random.default_rng(0).normal(size=(4000, 3)) * [3, 2, 1]
        >>> values[2000:, 2] *= 5
        >>> summary = rl.summarize(values, regime=["before"] * 2000 + ["after"] * 2000)
        >>> summary.stability()[["spearman_rho", "verdict"]]
           spearman_rho  verdict
        0          -0.5  changed
    """

    __module__ = "regimelens"

    def __init__(self, record: Record, home: Home) -> None:
        self._analysis, self._home = Analysis(record), home.eager()

    def _give(self, table: pl.DataFrame) -> Any:
        return self._home.frame(table, self._analysis.record.labels)

    def importance(self, confidence: float = 0.95, simultaneous: bool = False) -> Any:
        """Importance, share and rank of each feature in each regime, with intervals.

        Args:
            confidence: The level of the intervals and rank sets.
            simultaneous: Make a regime's rank sets hold all at once, not each on its own.
        """
        return self._give(self._analysis.importance(confidence, simultaneous))

    def global_importance(self) -> Any:
        """Importance, share and rank of each feature, pooled over all rows."""
        return self._give(self._analysis.global_importance())

    def sample_sizes(self, small_sample_threshold: int = 10) -> Any:
        """Each regime's rows, and their worth in independent rows (the features' median)."""
        return self._give(self._analysis.sample_sizes(small_sample_threshold))

    def stability_matrix(self) -> Any:
        """Spearman's rho between the rankings of every two regimes, as a square table."""
        labels = self._analysis.record.labels
        return self._home.by_regime("regime", labels, labels, self._analysis.stability_matrix())

    def stability(
        self,
        baseline: Any = None,
        consecutive: bool = False,
        tolerance: float = 0.05,
        confidence: float = 0.95,
        *,
        bands: tuple[float, float] = (0.6, 0.3),
        small_sample_threshold: int = 10,
    ) -> Any:
        """One line per pair of regimes: how far they agree, and a verdict.

        Args:
            baseline: Compare this regime with each other one, instead of all pairs.
            consecutive: Compare each regime with the next.
            tolerance: The share of importance that may move without counting as a change.
            confidence: The level of the intervals and tests.
            bands: The values of rho above which a pair is stable, and moderately stable.
            small_sample_threshold: The rows below which `involves_small_regime` is set.
        """
        pairs = self._analysis.pairs(baseline, consecutive)
        return self._give(
            self._analysis.stability(pairs, tolerance, confidence, bands, small_sample_threshold)
        )

    def changes(
        self, baseline: Any = None, consecutive: bool = False, confidence: float = 0.95
    ) -> Any:
        """One line per pair of regimes and feature: how its importance and share changed.

        `p_value` tests the change in share, and is adjusted for every line of the table. The
        arguments are those of `stability`.
        """
        pairs = self._analysis.pairs(baseline, consecutive)
        return self._give(self._analysis.changes(pairs, confidence))

    def rows_needed(
        self, precision: float | None = None, top_k: int | None = None, *, confidence: float = 0.95
    ) -> Any:
        """The rows that each regime needs in all. With `time`, more rows means a longer period.

        Args:
            precision: For every importance to be known within this fraction of itself. It is 0.1
                if neither goal is given; with both, the larger number counts.
            top_k: For the leading k features to be told from the rest, four times in five.
            confidence: The level of the intervals and tests.
        """
        return self._give(self._analysis.rows_needed(precision, top_k, confidence))

    def merge(self, other: Self) -> Self:
        """The summary of this one's rows and another's. Features and regimes match by name."""
        if not isinstance(other, Summary):
            raise RegimelensError("Only a Summary can be merged. Open a table with from_frame.")
        home = self._home
        if repr(home.label_type) != repr(other._home.label_type):
            home = replace(home, label_type=None)
        return type(self)(self._analysis.record.merged(other._analysis.record), home)

    def to_frame(self) -> Any:
        """One flat table to store. Every later release opens it with `from_frame`."""
        return self._give(storage.to_table(self._analysis.record))

    @classmethod
    def from_frame(cls, frame: Any, *, backend: str | None = None) -> Self:
        """Open a table from `to_frame` or from the SQL template `summary`.

        Args:
            frame: The table, in any supported engine.
            backend: "pandas", "polars" or "pyarrow", for results in another library.
        """
        record, home = storage.from_table(frame)
        return cls(record, home if backend is None else named_home(backend))

    def __repr__(self) -> str:
        return "\n".join(map(printable, overview(self._analysis)))

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{html.escape(repr(self))}</pre>'


def analysis_of(summary: Summary) -> Analysis:
    """The tables behind a summary, for the package's own figures, reports and commands."""
    if not isinstance(summary, Summary):
        raise RegimelensError(f"Expected a Summary from summarize, not a {type(summary).__name__}.")
    return summary._analysis


def summarize(
    data: Any,
    *,
    regime: Any,
    features: Any = None,
    time: Any = None,
    cluster: Any = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: Any = None,
    output: Output = None,
    backend: str | None = None,
) -> Summary:
    """Reduce SHAP values to a `Summary`, in one pass in the engine that holds them.

    `regime`, `time`, `cluster` and `weight` are column names, or one value per row. The arguments
    not listed here are those of `per_regime_importance`.

    Args:
        data: A pandas, Polars, PyArrow, DuckDB or Spark frame, an array, or an Explanation.
        regime: The labels, `periods(...)`, or a list of several keys.
        features: An array's names, a frame's feature columns, or a layout.
        time: Dates, timestamps or numbers, if rows close in time may depend on each other. False
            says that rows are independent although there is a date column.
        cluster: An id, if rows that share it (a customer, an episode) may depend on each other.
        missing: "raise", "drop" or "zero".
        groups: Features to add up within each row.
        weight: Row weights.
        output: The class to read, or "sum".
        backend: The library of the results.

    Examples:
        >>> import numpy as np, polars as pl, regimelens as rl
        >>> rate, size = np.random.default_rng(0).normal(size=(2, 600))
        >>> frame = pl.DataFrame({"day": range(600), "rate": 3 * rate, "size": size})
        >>> halves = rl.periods("day", {"early": (0, 299), "late": (300, 599)})
        >>> rl.summarize(frame, regime=halves).importance().select("regime", "rank_worst").rows()
        [('early', 1), ('early', 2), ('late', 1), ('late', 2)]
    """
    call = Call(
        data, features, None, regime, missing, groups, weight, output, backend, time, cluster
    )
    scanned = run(call, "blocks")
    record = Record(
        labels=scanned.scan.labels,
        features=[str(name) for name in scanned.scan.features],
        moments=scanned.scan.moments,
        basis=scanned.basis,
        block_column=scanned.block_column,
        weighted=weight is not None,
        signed=scanned.signed,
        dropped=scanned.scan.dropped,
        by_appearance=scanned.scan.by_appearance,
        starts=scanned.scan.starts,
    )
    return Summary(record.settled(), scanned.home)
