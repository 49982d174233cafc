"""The `Summary`, whose methods give the tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, Self

import polars as pl

from .._analysis import (
    Analysis,
    Gate,
    Monitor,
    Review,
    Thresholds,
    against_own_baselines,
    failing_kinds,
    only_latest,
    partly_present,
    regrouped,
    segment_of,
)
from .._base import RegimelensError, listing, printable, require_polars, uses_polars, warn
from .._engines import Library, named_library, open_result
from .._scan import from_table, label_position
from .._sums import Record, forwards, merging, repeated, storage
from .._words import (
    alarms_table,
    findings_table,
    joined,
    left_out,
    locate_table,
    monitor_table,
    printout,
    reference_doubts,
)
from .check import Check, check_of_gate
from .notebook import preformatted


@uses_polars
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

    def __init__(self, record: Record, library: Library) -> None:
        self._analysis, self._library = Analysis(forwards(record)), replace(library, lazy=False)

    def _library_for(self, analysis: Analysis) -> Library:
        """A pooled regime has a label that no type of the input knows."""
        pooled = analysis is not self._analysis
        return replace(self._library, label_type=None) if pooled else self._library

    def _give(self, table: pl.DataFrame, review: Review | None = None) -> Any:
        analysis = self._analysis if review is None else review.analysis
        return self._library_for(analysis).frame(table, analysis.labels)

    @property
    def about(self) -> Mapping[str, Any]:
        """How the values were made: `method`, `scale`, `output` and `model`, where known.

        With `model=` it also says whether a `background` was given or drawn, and the model is named
        with its base value, which tells a retrained one apart.
        """
        return MappingProxyType(self._analysis.record.about.for_readers())

    def importance(self, confidence: float = 0.95, simultaneous: bool = False) -> Any:
        """Importance, share and rank of each feature in each regime, with intervals.

        - `importance`: the mean absolute SHAP value. It and `share`, its part of the regime's
          total, have `_low` and `_high`.
        - `rank`, `rank_best`, `rank_worst`: the rank seen, and those that cannot be ruled out.
        - `signed_mean`, `std`: of the signed values. If the mean is nearly as large as
          `importance`, the regime merely lies far from the background.
        - `n_effective`: how many independent rows would be as precise; at most the number of rows.
        - `reliable`: false if the interval rests on too few independent stretches or non-zero
          values. Many rows do not rule that out.
        - `coverage`, `importance_min`, `importance_max`: only for a top-k extract. A value that was
          cut is at most the row's smallest reported one, which gives the bounds.

        Args:
            confidence: The level of the intervals and rank sets.
            simultaneous: Make a regime's rank sets hold all at once, not each on its own.
        """
        return self._give(self._analysis.importance(confidence, simultaneous))

    def inputs(self) -> Any:
        """Each feature's input in each regime: `missing`, `unseen`, `mean`, `std`, `min` and `max`.

        The first two are fractions of the rows. `unseen` is for labels that a model does not know,
        and the other four are of the numbers that are not missing; `std` divides by n. All rows
        count, also if only a `sample` was explained.
        What is not known, or does not apply, is null.

        `unseen` needs a model that lists its labels, as LightGBM, XGBoost and scikit-learn's
        encoders do; LightGBM does not list very rare codes. With weights, all but `min` and `max`
        are weighted. A regime that pools rows with and without these sums has nulls.

        Examples:
            >>> import polars as pl, regimelens as rl
            >>> rows = pl.DataFrame({"r": "a", "age": [20, 40, None], "shap_age": [-1.0, 1.0, 0.5]})
            >>> rl.summarize(rows, regime="r").inputs().drop("regime").rows()
            [('age', 0.3333333333333333, None, 30.0, 10.0, 20.0, 40.0)]
        """
        return self._give(self._analysis.inputs_table())

    def performance(self, confidence: float = 0.95) -> Any:
        """How right the model was in each regime, on the rows whose `outcome` has arrived.

        `loss` follows the scale: log loss for log-odds, Poisson deviance for "log", and else the
        squared error. `bias` is `mean_prediction` less `mean_outcome`.

        Both have `_low` and `_high`. `mean_absolute_error` is that of the prediction. `n_outcomes`
        counts the rows, scaled up if only a `sample` was explained.

        Examples:
            >>> import polars as pl, regimelens as rl
            >>> rows = pl.DataFrame({"r": "a", "shap_x": [-1.0, 1.0, 3.0], "y": [8, 11, None]})
            >>> summary = rl.summarize(rows, regime="r", outcome="y", base=10)
            >>> summary.performance().select("n_outcomes", "loss", "bias").rows()
            [(2, 0.5, 0.5)]
        """
        return self._give(self._analysis.accuracy.performance_table(confidence))

    def slopes(self, confidence: float = 0.95) -> Any:
        """How far the outcomes follow each feature's SHAP values, with the others held fixed.

        At 1 the model weighs the feature rightly, at 0 it is useless, and below that reversed.

        `slope` has `_low` and `_high`. It is null for a feature that is constant, or that the
        prediction hardly follows.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> values = np.random.default_rng(0).normal(size=(500, 2))
            >>> outcome = 10 + values[:, 0] - values[:, 1]
            >>> summary = rl.summarize(values, regime=["a"] * 500, outcome=outcome, base=10)
            >>> summary.slopes().slope.round(2).tolist()
            [1.0, -1.0]
        """
        return self._give(self._analysis.accuracy.slopes_table(confidence))

    def bridge(
        self, baseline: Any = None, consecutive: bool = False, *, confidence: float = 0.95
    ) -> Any:
        """From one regime's mean prediction to another's: steps that add up to the `total`.

        They are in probability or real units if the scale and the base value are known, and else
        in the unit of the SHAP values. `step` is "feature", "spread" (what a curved link makes of
        scores that vary more or less), "model" or "total". Between two models or base values there
        is only the "model" step. The arguments are those of `findings`.

        An input that only widened lands in "spread". The total is null between two models whose
        base values are not known. A long table's steps are in the unit of its values, and those of
        one class among several in its raw score.

        Examples:
            >>> import regimelens as rl
            >>> values = [[1.0, 0.0], [3.0, 2.0], [5.0, 0.0], [7.0, 0.0]]
            >>> summary = rl.summarize(values, regime=["a", "a", "b", "b"], backend="polars")
            >>> summary.bridge().select("step", "feature", "change").rows()
            [('feature', 'x0', 4.0), ('feature', 'x1', -1.0), ('total', None, 3.0)]
        """
        review = review_of(self, baseline, bool(consecutive), Thresholds(confidence=confidence))
        return self._give(review.table("bridge"), review)

    def locate(
        self,
        baseline: Any = None,
        consecutive: bool = False,
        *,
        of: Any = "prediction",
        confidence: float = 0.95,
    ) -> Any:
        """The few segments that account for a change: levels of `by`, or pairs of levels.

        Each pair of regimes has a line of the `kind` "segment" for each of up to five, and then one
        for the other rows: "everywhere" if they changed, "none" or "untested". A line "mix" follows
        if rows that moved between segments changed the mean. `change` is that of the mean within
        the line's `fraction` of the rows, and `contribution` is what that adds to the whole.

        Args:
            baseline: As for `findings`.
            consecutive: As for `findings`.
            of: "prediction", "loss", or the name of a feature for its importance. Put "feature:"
                before that of a feature which has one of those two names.
            confidence: The level of the intervals, and of the tests of the whole table.

        Examples:
            >>> import numpy as np, polars as pl, regimelens as rl
            >>> area, year = np.resize(["EU", "UK", "US"], 3000), np.repeat([2024, 2025], 1500)
            >>> debt = np.random.default_rng(0).normal(size=3000) + (area == "UK") * (year - 2024)
            >>> rows = pl.DataFrame({"year": year, "area": area, "debt": debt})
            >>> found = rl.summarize(rows, regime="year", by="area").locate()
            >>> found.select("kind", "segment", pl.col("change").round().abs()).rows()
            [('segment', 'area = UK', 1.0), ('none', None, 0.0)]
        """
        review = review_of(self, baseline, bool(consecutive), Thresholds(confidence=confidence))
        return self._give(locate_table(review, of), review)

    def global_importance(self) -> Any:
        """Importance, share and rank of each feature, pooled over all rows.

        Large regimes count for more. A feature that some regimes lack is averaged over those that
        have it, while its `share` is of all rows.
        """
        return self._give(self._analysis.global_importance())

    def sample_sizes(self, small_sample_threshold: int = 10) -> Any:
        """Each regime's rows, and their worth in independent rows (the features' median)."""
        return self._give(self._analysis.sample_sizes(small_sample_threshold))

    def stability_matrix(self) -> Any:
        """Spearman's rho between the rankings of every two regimes, as a square table."""
        labels = self._analysis.record.labels
        return self._library.by_regime("regime", labels, labels, self._analysis.stability_matrix())

    def findings(
        self,
        baseline: Any = None,
        consecutive: bool = False,
        *,
        tolerance: float = 0.05,
        min_ratio: float = 1.25,
        confidence: float = 0.95,
    ) -> Any:
        """One line for each thing that happened between two regimes, with a sentence in `text`.

        `kind` is "input" (one looks broken), "loss" (the model got worse), "signal" (a feature
        weakened, stopped working or reversed), "prediction" (their mean moved), "size" (most
        features moved together), "feature" (one moved beyond that), "direction" (one pushes
        predictions another way), "shares" (importance moved between features otherwise) or "none",
        whose text says what could have been missed. `tested` is false where that is as much as a
        fivefold change, or where outcomes have only partly arrived. `minor` marks a change of one
        feature that moves under 1% of the importance.

        Of twelve or more equal periods, a change between two must also be beyond the usual step. A
        step that lasts, or a drift, has one line, and `since` is the period in which it began.
        That line is in the nearest pair that spans a step, and in the farthest for a drift, which
        `consecutive` adds. A drift's `before` and `after` are of the first and the last eighth.
        A spell, which came and went, has one line too: `until` is its last period, `after` the mean
        within it, and `before` that of the other periods.

        `change` has `change_low` and `change_high`. `p_value` allows for the whole table, and is
        null for a regime that is all zero, which needs no test. The features that a "prediction"
        line names get no "direction" line.

        With `by`, a change that is confined to a `segment` has that segment's figures. One that
        comes only from rows that moved between segments has the kind "mix".

        Args:
            baseline: Compare this regime with each other one, instead of all pairs. A list of
                labels is pooled into one reference, and labels then come back as text.
            consecutive: Compare each regime with the next.
            tolerance: The share of importance that may move, and the part by which the error may
                rise, without counting as a change.
            min_ratio: The least factor, either way, by which an importance must have moved.
            confidence: The level of the intervals, and of the tests of the whole table.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> values = np.random.default_rng(0).normal(size=(4000, 3)) * [3, 2, 1]
            >>> values[2000:, 2] *= 3
            >>> summary = rl.summarize(values, regime=["before"] * 2000 + ["after"] * 2000)
            >>> summary.findings().text[0]
            '`x2` matters 3.0 times as much (95% interval 2.9 to 3.1): importance 0.800 → 2.39.'
        """
        thresholds = Thresholds(tolerance, min_ratio, confidence)
        review = review_of(self, baseline, bool(consecutive), thresholds, drift=False)
        return self._give(findings_table(review.comparisons, review.unit), review)

    def stability(
        self,
        baseline: Any = None,
        consecutive: bool = False,
        tolerance: float = 0.05,
        confidence: float = 0.95,
        *,
        bands: tuple[float, float] = (0.6, 0.3),
        small_sample_threshold: int = 10,
        min_ratio: float = 1.25,
    ) -> Any:
        """One line per pair of regimes: how far they agree, and a verdict.

        The verdict is "changed" if the shares or the total importance did, "unchanged" if both
        surely held, and otherwise "inconclusive".

        - `share_shift`: the fraction of importance that moved, which is half the sum of the shares'
          absolute changes. Sentences round its `_low` and `_high` outwards.
        - `p_value`: the smallest of the pair's adjusted p-values in `changes`.
        - `magnitude_ratio`, `magnitude_low`, `magnitude_high`: the total importance in B over A's.
        - `spearman_rho`, `rho_low`, `rho_high`, `band`: the agreement of the two rankings. It
          weighs trivial features like leading ones.
        - `rho_noise`: the rho that two identical regimes of these sizes would typically show. It
          describes, and is no test.
        - `ndcg`: A's importances, discounted by 1 / log₂(1 + place) in B's order, over the same sum
          in A's order. 1 is full agreement, and leading features count most.

        Args:
            baseline: Compare this regime with each other one, instead of all pairs. A list of
                labels is pooled into one reference.
            consecutive: Compare each regime with the next.
            tolerance: The share of importance that may move without counting as a change.
            confidence: The level of the intervals and tests.
            bands: The values of rho above which a pair is stable, and moderately stable.
            small_sample_threshold: The rows below which `involves_small_regime` is set.
            min_ratio: The least factor, either way, by which the total counts as changed.
        """
        thresholds = Thresholds(tolerance, min_ratio, confidence)
        review = review_of(self, baseline, bool(consecutive), thresholds)
        table = review.analysis.stability(review.pairs, thresholds, bands, small_sample_threshold)
        return self._give(table, review)

    def changes(
        self, baseline: Any = None, consecutive: bool = False, confidence: float = 0.95
    ) -> Any:
        """One line per pair of regimes and feature: how its importance and share changed.

        `p_value` tests the change in share, and is adjusted for every line of the table. The
        arguments are those of `stability`.

        `ratio` is the importance in B over that in A, and `share_change` is B's share less A's.
        Their intervals are for their own line, so one can exclude zero where `changed` is false.
        For the same reason, a `baseline` gives smaller p-values than all pairs do.
        """
        review = review_of(self, baseline, bool(consecutive), Thresholds(confidence=confidence))
        return self._give(review.changes, review)

    def check(
        self,
        baseline: Any,
        *,
        on: str | Iterable[str] = "any",
        latest: bool = False,
        strict: bool = False,
        allow_untested: bool = False,
        max_magnitude_ratio: float | None = None,
        min_ndcg: float | None = None,
        tolerance: float = 0.05,
        min_ratio: float = 1.25,
        confidence: float = 0.95,
    ) -> Check:
        """Pass or fail each regime against a baseline, as the command `check` does.

        A regime fails on any finding. One that could not be tested does not pass either.

        Args:
            baseline: The regime to set each other one against. A list of labels is pooled. Of
                regimes such as region × month, a month alone sets each region against its own.
            on: Fail only on these kinds of finding, as `findings` names them.
            latest: Judge only the newest period; with segments, the newest of each.
            strict: Also fail unless the verdict of `stability` is "unchanged".
            allow_untested: Let a regime pass that could not be tested.
            max_magnitude_ratio: Also fail if total importance moved beyond this factor.
            min_ndcg: Also fail if the leading features agree less than this.
            tolerance: As for `findings`.
            min_ratio: As for `findings`.
            confidence: As for `findings`.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> values = np.random.default_rng(0).normal(size=(4000, 3)) * [3, 2, 1]
            >>> values[2000:, 2] *= 3
            >>> summary = rl.summarize(values, regime=["before"] * 2000 + ["after"] * 2000)
            >>> summary.check("before").passed, summary.check("before", on="size").passed
            (False, True)
        """
        if baseline is None:
            raise RegimelensError("Name the regime to check the others against in baseline=.")
        gate = Gate(
            kinds=failing_kinds(on),
            strict=strict,
            allow_untested=allow_untested,
            max_magnitude_ratio=max_magnitude_ratio,
            min_ndcg=min_ndcg,
        )
        thresholds = Thresholds(tolerance, min_ratio, confidence)
        review = against_own_baselines(self._analysis, baseline, thresholds)
        review = review or review_of(self, baseline, False, thresholds)
        review.require_pairs()
        if latest:
            review = only_latest(review, self._analysis)
        return check_of_gate(gate.judge(review), self._library)

    def rows_needed(
        self, precision: float | None = None, top_k: int | None = None, *, confidence: float = 0.95
    ) -> Any:
        """The rows that each regime needs in all. With `time`, more rows means a longer period.

        It takes the estimates as true, further rows as like those seen, and the variance as falling
        with 1 / rows. The noisiest feature decides a `precision`. The number is null for an exact
        tie across `top_k`, which no number of rows settles.

        Args:
            precision: For every importance to be known within this fraction of itself. It is 0.1
                if neither goal is given; with both, the larger number counts.
            top_k: For the leading k features to be told from the rest, four times in five.
            confidence: The level of the intervals and tests.
        """
        return self._give(self._analysis.rows_needed(precision, top_k, confidence))

    def monitor(
        self,
        reference: Any,
        *,
        horizon: int | None = None,
        min_ratio: float = 1.1,
        confidence: float = 0.95,
    ) -> Any:
        """One line per period, from the reference on: is the model being driven as it was then?

        `status` is "reference", "ok", "alarm", "no data" (too few rows) or "untested" (rows that
        cannot be judged), and never depends on later periods.
        An alarm's `kind` is "input" (one looks broken), "rows" (their number collapsed), "loss",
        "signal", "size" (most importances moved together), "feature" (one did), "direction" (a
        feature's mean SHAP value), "prediction" (the mean prediction) or "spread". Its `ratio` is
        the importance, loss, spread or rows over what the reference leads one to expect, `since`
        that period. Of several causes the columns give the first, and `alarms` gives them all. A
        period that awaits its outcomes keeps the last alarms on accuracy. A reference that is
        short, or holds a change, gives a warning. With `by`, each level is watched too, within the
        same `confidence`, and `segment` names the one to which an alarm is confined.

        A period is "no data" with under a fifth of the reference's usual rows and under half those
        of its quiet periods. It is "untested" if a change of 20 times could hide, untested features
        hold over half the importance, a feature moved far but its limits are too wide to tell, or
        its loss is twice the reference's greatest. An alarm comes before both.

        The reference may be one longer period, as "2025-01", and its ends may be longer periods or
        times. A count that looks like a year is refused: write `(2025, 2025)`. If the labels name
        no time, the default horizon is 365.

        Args:
            reference: The ordinary periods: (first label, last label), or a count from the first.
            horizon: The number of periods over which the chance of a false alarm is counted. The
                default is one year of them.
            min_ratio: The least factor, either way, that is worth an alarm.
            confidence: The chance of no false alarm at all within the horizon.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> values = np.random.default_rng(0).normal(size=(100 * 200, 3))
            >>> values[97 * 200 :, 1] *= 3
            >>> days = rl.summarize(values, regime=np.arange(100).repeat(200), backend="polars")
            >>> days.monitor(90).select("regime", "status", "feature", "since").rows()[-4:-2]
            [(96, 'ok', None, None), (97, 'alarm', 'x1', 97)]
        """
        monitor = Monitor.of(self._analysis, reference, horizon, min_ratio, confidence)
        return self._of_monitor(monitor, monitor_table(monitor))

    def alarms(
        self,
        reference: Any,
        *,
        horizon: int | None = None,
        min_ratio: float = 1.1,
        confidence: float = 0.95,
    ) -> Any:
        """One line for each cause for alarm and each episode of it, the open ones first.

        An episode runs `since` its first period `until` its last, which is null while it lasts. A
        period that could not be tested ends none. The arguments and kinds are those of `monitor`.

        What began within seven periods of a broken input, a collapse or a change in size is told
        beneath it. A feature's importance, direction and spread are one cause, and so are three or
        more features that come and go together. A cause that is back within three periods is the
        same episode, so a later period can join two lines.

        Examples:
            >>> import numpy as np, regimelens as rl
            >>> values = np.random.default_rng(0).normal(size=(130 * 200, 5))
            >>> values[95 * 200 : 105 * 200, 1] *= 3
            >>> values[100 * 200 :, 2] *= 2
            >>> days = rl.summarize(values, regime=np.arange(130).repeat(200), backend="polars")
            >>> days.alarms(90).select("feature", "since", "until").rows()
            [('x2', 100, None), ('x1', 95, 104)]
        """
        monitor = Monitor.of(self._analysis, reference, horizon, min_ratio, confidence)
        return self._of_monitor(monitor, alarms_table(monitor))

    def _of_monitor(self, monitor: Monitor, table: pl.DataFrame) -> Any:
        for doubt in reference_doubts(monitor):
            warn(doubt)
        # A period without rows has a label that no categorical type of the input knows.
        gaps = None in monitor.timeline.regimes
        library = replace(self._library, label_type=None) if gaps else self._library
        return library.frame(table, monitor.timeline.labels)

    def segment(self, /, **levels: Any) -> Self:
        """The summary of some of the rows, by the columns that were given as `by`.

        It has the regimes in which there are such rows, and all tables but `slopes`.

        Args:
            **levels: For some of those columns a level, or a list of levels. None stands for the
                rows without a value.

        Examples:
            >>> import polars as pl, regimelens as rl
            >>> rows = pl.DataFrame({"r": "a", "area": ["EU", "EU", None], "x": [1.0, -3.0, 8.0]})
            >>> summary = rl.summarize(rows, regime="r", by="area")
            >>> [summary.segment(area=x).importance()["importance"][0] for x in ("EU", None)]
            [2.0, 8.0]
        """
        return type(self)(segment_of(self._analysis.record, levels), self._library)

    def regroup(self, regimes: Any) -> Self:
        """Pool regimes into larger ones, such as days into months, as if the rows had been.

        Days or weeks that are pooled are a time series, even if each was summarised as independent
        rows. Hours can be pooled into the days of another zone if none lies across midnight there.
        A pooled regime has the features that all of its parts have, and a warning names the others.

        Args:
            regimes: A dict from each old label to its new one, or `periods(...)`, which places
                each regime by its first time. The periods' column is not looked at. Of several
                keys, periods replace only the one that is a period.

        Examples:
            >>> import regimelens as rl
            >>> days = ["2025-01-30", "2025-01-31", "2025-02-01"]
            >>> daily = rl.summarize([[1.0], [-3.0], [5.0]], regime=days, backend="polars")
            >>> monthly = daily.regroup(rl.periods("day", every="1mo"))
            >>> monthly.importance().select("regime", "importance").rows()
            [('2025-01', 2.0), ('2025-02', 5.0)]
        """
        record = regrouped(self._analysis.record, regimes)
        _warn_of_partly_present(record)
        return type(self)(record, replace(self._library, label_type=None))

    def merge(self, other: Self) -> Self:
        """The summary of this one's rows and of other rows. Features and regimes match by name.

        Raises:
            RegimelensError: Their sums show that both hold the same rows, or their values cannot
                be pooled: another scale or background, or two models under one label.
        """
        if not isinstance(other, Summary):
            raise RegimelensError("Only a Summary can be merged. Open a table with from_frame.")
        library, records = self._library, [self._analysis.record, other._analysis.record]
        if repr(library.label_type) != repr(other._library.label_type):
            library = replace(library, label_type=None)
        merging.check_same_features(*records)
        both = merging.merged(records)
        if twice := repeated(records):
            raise RegimelensError(
                f"Both summaries have the same sums for rows of {listing(twice, 4)}, which would "
                "count twice. Merge only summaries of different rows."
            )
        return type(self)(both, library)

    def to_frame(self) -> Any:
        """One flat table to store. Every later release opens it with `from_frame`."""
        self._analysis.record.check_storable()
        return self._give(storage.to_table(self._analysis.record))

    @classmethod
    def from_frame(cls, frame: Any, *, backend: str | None = None) -> Self:
        """Open a table from `to_frame` or from the SQL template `summary`.

        Args:
            frame: The table, in any supported engine.
            backend: "pandas", "polars" or "pyarrow", for results in another library.
        """
        label = label_position(open_result(frame, 0))
        table = open_result(frame, storage.MOST_LINES + 1)
        assert table is not None
        library = table.library(label) if backend is None else named_library(backend)
        return cls(from_table(table), library)

    def __repr__(self) -> str:
        return "\n".join(map(printable, printout(Review.of(self._analysis))))

    def _repr_html_(self) -> str:
        return preformatted(self)


def analysis_of(summary: Summary) -> Analysis:
    """The tables behind a summary, for the package's own figures, reports and commands."""
    if not isinstance(summary, Summary):
        raise RegimelensError(f"Expected a Summary from summarize, not a {type(summary).__name__}.")
    require_polars()
    return summary._analysis


def review_of(
    summary: Summary,
    baseline: Any = None,
    consecutive: bool | None = None,
    thresholds: Thresholds | None = None,
    *,
    drift: bool = True,
    pools: bool = True,
) -> Review:
    """`Review.of` a summary, with a warning if pooling a baseline leaves features out."""
    whole = analysis_of(summary)
    review = Review.of(whole, baseline, consecutive, thresholds, drift=drift, pools=pools)
    if review.analysis is not whole and review.baseline is not None:
        _warn_of_partly_present(review.analysis.record, [review.baseline])
    return review


def _warn_of_partly_present(record: Record, regimes: Sequence[int] | None = None) -> None:
    if found := partly_present(record, regimes):
        warn(str(joined(left_out(found))))
