"""`History`: a folder that keeps each period's summary once."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .._analysis import (
    Analysis,
    Monitor,
    Review,
    Revision,
    Tonight,
    as_periods,
    by_period,
    check_span,
    combined,
    deciding,
    judged_again,
    period_names,
    regrouped,
)
from .._base import NoRowsError, RegimelensError, listing, uses_polars, warn
from .._engines import PolarsLibrary, named_library
from .._words import reference_doubts
from .check import Check, check_of_night, tonight_of
from .history_files import Index, locked, read_folder
from .history_format import Stored, check_room, write
from .outline import Outline, outline_of
from .summary import Summary, analysis_of

T = TypeVar("T")


@uses_polars
class History:
    """A folder of summaries by period, to which a job can add every night.

    Adding the same rows again changes nothing, so a job may be rerun. A write is whole or absent,
    and jobs that write at once take turns. Features may come and go between periods.

    Args:
        folder: Where the history lies. It is made by the first `add`.

    Examples:
        >>> import numpy as np, regimelens as rl, tempfile
        >>> values = np.random.default_rng(0).normal(size=(100, 3))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     history = rl.History(folder)
        ...     for day in ("2025-03-01", "2025-03-02", "2025-03-02"):
        ...         history.add(rl.summarize(values, regime=[day] * 100))
        ...     history.summary().sample_sizes().select("regime", "n_observations").rows()
        [('2025-03-01', 100), ('2025-03-02', 100)]
    """

    __module__ = "regimelens"

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike) or Path(folder).is_file():
            raise RegimelensError(f"A history is a folder, and {str(folder)!r:.200} is not one.")
        if "://" in str(folder):
            raise RegimelensError(
                f"A history is a folder on a file system, and {str(folder)!r:.200} is an address. "
                "Keep it on a disk, and copy it there."
            )
        self._folder = Path(folder).expanduser()

    def __repr__(self) -> str:
        return f"History({str(self._folder)!r})"

    def add(self, summary: Summary, *, late: bool | None = None) -> None:
        """Store each regime of a summary as a period.

        Args:
            summary: Its regimes are periods: made by `periods`, or labelled by dates or numbers.
            late: What to do with other sums for a period that is stored. True adds these rows to
                it, False replaces it, and the default refuses. Equal sums change nothing, but the
                same rows with more outcomes update their period.

        Raises:
            RegimelensError: The summary has another scale or output than the history, periods
                that overlap stored ones or lie too far from them, or other sums for a stored
                period. Nothing is changed.
        """
        if late not in (None, True, False):
            raise RegimelensError(f"late is True, False or None, not {late!r:.40}.")
        new = as_periods(analysis_of(summary).record)
        new.record.check_storable()
        with locked(self._folder):
            stored = Stored.of(Index.of(self._folder))
            contents = stored.contents if stored else None
            check_span(contents, new)
            check_room(stored, new.record)
            revision = combined(contents, new, late, lambda x: self._existing(stored).blocks(x))
            if revision and revision.blocks:
                # Late rows may have given a period more blocks than either part had.
                check_room(stored, revision.blocks)
                write(self._folder, stored, revision)

    def check(
        self,
        reference: Any,
        *,
        added: Summary | None = None,
        no_rows: bool = False,
        strict: bool = False,
        allow_untested: bool = False,
        periods: Any = None,
        horizon: int | None = None,
        min_ratio: float = 1.1,
        confidence: float = 0.95,
    ) -> Check:
        """Pass or fail tonight's run, as the command `monitor` does. Nothing is stored.

        An alarm fails, and a period that could not be judged does not pass. The arguments not
        listed here are those of `Summary.monitor`.

        The newest period is the last that has half the median rows of the last 28, together with
        any thinner ones after it, so a stray date cannot hide an alarm. Periods far ahead of those
        just added do not count: beyond a gap of over seven, and longer than they are.

        Args:
            reference: The ordinary periods: (first label, last label), or a count from the first.
            added: What this run gave to `add`. The worst of its new periods decides, also when the
                run is retried. Without it, the history's newest period does.
            no_rows: Say that tonight's input was empty, so that no earlier period passes for it.
            strict: Fail on anything but "ok", and so also while the reference is filling.
            allow_untested: Pass what could not be judged.
            periods: `periods(...)`, to judge longer periods than those that are stored.
            horizon: The number of periods over which the chance of a false alarm is counted. The
                default is one year of them.
            min_ratio: The least factor, either way, that is worth an alarm.
            confidence: The chance of no false alarm at all within the horizon.

        Examples:
            >>> import numpy as np, regimelens as rl, tempfile
            >>> values = np.random.default_rng(0).normal(size=(100 * 200, 3))
            >>> values[99 * 200 :, 1] *= 3
            >>> days = rl.summarize(values, regime=np.arange(100).repeat(200))
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     history = rl.History(folder)
            ...     history.add(days)
            ...     check = history.check(90, added=days)
            >>> check.exit_code, check.to_dict()["regime"], check.to_dict()["feature"]
            (1, '99', 'x1')
        """
        options: dict[str, Any] = {
            "added": added,
            "no_rows": no_rows,
            "strict": strict,
            "allow_untested": allow_untested,
            "periods": periods,
            "horizon": horizon,
            "min_ratio": min_ratio,
            "confidence": confidence,
        }
        return self._read(lambda stored: self._check(stored, reference, **options))

    def remove(self, labels: Any) -> None:
        """Delete periods, such as one that a stray date made.

        Args:
            labels: A period's label, or several.

        Raises:
            RegimelensError: One of them is not stored. Nothing is changed.
        """
        several = isinstance(labels, Iterable) and not isinstance(labels, str)
        names = {*map(str, labels if several else [labels])}
        self._read(self._existing)
        with locked(self._folder):
            stored = self._read(self._existing)
            contents = stored.contents
            if unknown := sorted(names - contents.batches.keys()):
                first, last = (str(contents.record.labels[end]) for end in (0, -1))
                raise RegimelensError(
                    f"This history has no period {listing(unknown, 4)}, so nothing was removed. "
                    f"Give labels of its own, which run from {first!r} to {last!r}."
                )
            write(self._folder, stored, Revision(contents.only(contents.batches.keys() - names)))

    def summary(self, *, backend: str = "polars") -> Summary:
        """All the periods, in order of time.

        Args:
            backend: "pandas", "polars" or "pyarrow": the library of the summary's tables.
        """
        record = self._read(lambda stored: self._existing(stored).all_blocks())
        return Summary(record, named_library(backend))

    def _read(self, read: Callable[[Stored | None], T]) -> T:
        """All that `read` takes from the history is of one write."""
        return read_folder(self._folder, lambda index: read(Stored.of(index)))

    def _existing(self, stored: Stored | None) -> Stored:
        if stored is None:
            raise NoRowsError(f"There is no history in {str(self._folder)!r} yet. Add a period.")
        return stored

    def _check(
        self,
        stored: Stored | None,
        reference: Any,
        *,
        added: Summary | None,
        no_rows: bool,
        strict: bool,
        allow_untested: bool,
        periods: Any,
        horizon: int | None,
        min_ratio: float,
        confidence: float,
    ) -> Check:
        """`check`, for which the periods' totals are enough."""
        if not no_rows:
            self._existing(stored)
        new = None if added is None else as_periods(analysis_of(added).record)
        monitor, period_of = None, dict[str, str]()
        if stored is not None:
            period_of = period_names(stored.contents.record)
            totals = Summary(stored.contents.record, PolarsLibrary())
            analysis = analysis_of(totals if periods is None else totals.regroup(periods))
            monitor = Monitor.of(analysis, reference, horizon, min_ratio, confidence)
            for doubt in reference_doubts(monitor):
                warn(doubt)

        def as_monitored(names: Sequence[str]) -> list[str]:
            return list(dict.fromkeys(period_of.get(name, name) for name in names))

        tonight = Tonight(
            monitor=monitor,
            reference=reference,
            added=[] if added is None else as_monitored(analysis_of(added).names),
            no_rows=no_rows,
            deciding=[] if stored is None else as_monitored(deciding(stored.contents, new)),
            judged_again=[] if stored is None else as_monitored(judged_again(stored.contents, new)),
            strict=strict,
            allow_untested=allow_untested,
        )
        return check_of_night(tonight, PolarsLibrary())


def stored_outlines(history: History) -> list[Outline]:
    """What new rows must fit: the history's outline, or none while it has no periods."""
    stored = history._read(lambda stored: stored)
    return [outline_of(Summary(stored.contents.record, PolarsLibrary()))] if stored else []


def check_with_review(
    history: History, reference: Any, **options: Any
) -> tuple[Check, Review | None]:
    """`History.check` with all its options, and for its page the periods up to the deciding one."""

    def read(stored: Stored | None) -> tuple[Check, Review | None]:
        check = history._check(stored, reference, **options)
        tonight = tonight_of(check)
        if stored is None or tonight.monitor is None:
            return check, None
        monitor = tonight.monitor.until(tonight.place)

        def with_blocks(regimes: Sequence[int]) -> Analysis:
            names = [monitor.analysis.names[regime] for regime in regimes]
            if (periods := options["periods"]) is None:
                period_of, wanted = period_names(stored.contents.record), set(names)
                own = [name for name, period in period_of.items() if period in wanted]
                shown = Analysis(by_period(stored.blocks(own)))
            else:
                shown = Analysis(by_period(regrouped(stored.all_blocks(), periods)))
            return shown.only([shown.position(name) for name in names])

        return check, Review.of_monitor(monitor, monitor.confidence, with_blocks=with_blocks)

    return history._read(read)
