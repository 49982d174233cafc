"""`regimelens monitor`: add the rows to a history, and judge its newest period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from .._analysis.analysis import check_min_ratio
from .._analysis.monitoring import Monitor
from .._api.history import History, add_periods, newest_periods
from .._api.summary import analysis_of
from .._base.errors import NoRowsError, RegimelensError, counted, listing, warn
from .._base.text import printable
from .._sums.chronology import YEARS
from .console import note
from .database import source_of
from .process import FOUND, NOT_JUDGED
from .results import Destination, check_page
from .source import Scanned, Source

_RECENT = 5
_CODES = {"reference": 0, "ok": 0, "alarm": FOUND, "untested": NOT_JUDGED, "no data": NOT_JUDGED}
_NO_ROWS = {
    **{"regime": None, "status": "no data", "kind": None, "feature": None, "ratio": None},
    **{"since": None, "text": "The input has no rows, so nothing was added or tested."},
}


@dataclass(frozen=True)
class Outcome:
    """What a run found.

    Attributes:
        monitor: The history's periods, judged; None if there are none yet.
        added: The labels of the periods that the files held; None if they held no rows.
        deciding: The labels of the periods by which the run passes or fails.
        strict: Whether anything but `ok` fails.
        allow_untested: Whether what could not be judged passes.
        reference: The reference as it was given.
    """

    monitor: Monitor | None
    added: Sequence[str] | None
    deciding: Sequence[str]
    strict: bool
    allow_untested: bool
    reference: int | tuple[str, str]

    @cached_property
    def place(self) -> int:
        """The worst of the deciding periods, and of several such the last."""
        assert self.monitor is not None
        timeline, judgements = self.monitor.timeline, self.monitor.judgements
        names, deciding = self.monitor.analysis.names, set(self.deciding)
        places = [at for regime, at in timeline.places.items() if names[regime] in deciding]
        return max(
            places or [max(timeline.places.values())],
            key=lambda place: (
                _CODES[judgements[place].status] == FOUND,
                _CODES[judgements[place].status],
                place,
            ),
        )

    def exit_code(self, status: str) -> int:
        """What the status of that period means for the job."""
        if self.strict and status != "ok":
            return FOUND
        return 0 if self.allow_untested and _CODES[status] == NOT_JUDGED else _CODES[status]

    def shown(self) -> Monitor | None:
        """The monitor up to the period that decides, since a page leads with its last."""
        if self.monitor is None or (end := self.place + 1) == len(self.monitor.timeline.labels):
            return self.monitor
        whole = self.monitor.timeline
        timeline = replace(
            whole,
            labels=whole.labels[:end],
            regimes=whole.regimes[:end],
            calendar=whole.calendar and whole.calendar[:end],
        )
        return replace(self.monitor, timeline=timeline)

    def _headline(self, line: dict[str, Any]) -> dict[str, Any]:
        """A period's line, with what remains of the reference and the periods passed over."""
        assert self.monitor is not None
        timeline, text = self.monitor.timeline, line["text"]
        if line["status"] == "reference":
            if isinstance(self.reference, int):
                left = self.reference - len(timeline.places)
            else:
                left = timeline.reference - self.place - 1
            text += " Nothing was tested: it " + (
                f"takes {counted(left, 'more period')}." if left > 0 else "is now complete."
            )
        if later := [timeline.labels[x] for x in timeline.places.values() if x > self.place]:
            text += f" The history has later periods: {listing(later, 3)}."
        return {**line, "text": text}

    def table(self) -> pl.DataFrame:
        """A line for each period, and last the one for an input without rows if it had none."""
        lines = self.monitor.named().to_dicts() if self.monitor else []
        schema = dict.fromkeys(_NO_ROWS, pl.String) | {"ratio": pl.Float64}
        return pl.DataFrame(lines + [_NO_ROWS] * (self.added is None), schema)

    def as_json(self) -> dict[str, Any]:
        """The newest period's line, then what else an alerting tool may want."""
        lines = self.monitor.named().to_dicts() if self.monitor else []
        newest = _NO_ROWS if self.added is None else self._headline(lines[self.place])
        added, recent = set(self.added or ()), lines[: self.place + 1] if lines else []
        code = self.exit_code(str(newest["status"]))
        return {
            **newest,
            "passed": not code,
            "exit_code": code,
            "added": list(self.added or ()),
            "alarms_in_added": [
                line for line in lines if line["status"] == "alarm" and line["regime"] in added
            ],
            "recent": recent[-_RECENT:],
            "warnings": self.monitor.doubts if self.monitor else [],
        }


def describe(outcome: dict[str, Any]) -> str:
    """The outcome for people: the newest period in full, and how those before it went."""
    label = f"{outcome['regime']}: " * (outcome["regime"] is not None)
    lines = [f"{label}{outcome['status']}", f"  {outcome['text']}"]
    if before := [line for line in outcome["recent"] if line["regime"] != outcome["regime"]]:
        lines.append("Before: " + ", ".join(f"{x['regime']} {x['status']}" for x in before))
    if missed := [x for x in outcome["alarms_in_added"] if x["regime"] != outcome["regime"]]:
        lines.append(f"The rows just added hold {counted(len(missed), 'other alarm')}. The first:")
        lines.append(f"  {missed[0]['regime']}: {missed[0]['text']}")
    return "\n".join(map(printable, lines))


def monitor(
    store: str,
    reference: str,
    late: bool | None,
    remove: Sequence[str],
    strict: bool,
    allow_untested: bool,
    horizon: int,
    min_ratio: float,
    confidence: float,
    page: str | None,
    **flags: Any,
) -> int:
    """Return the exit code. The rows are stored first, so a faulty reference loses none."""
    history, span, out = History(store), _reference(reference), Destination.of(flags)
    check_min_ratio(min_ratio)
    check_page(page)
    source = source_of(flags, out.target, page, needed=False)
    _keep_apart(Path(store), [*source.paths, *map(Path, filter(None, [out.target, page]))])
    new = _read(source, history) if source.given else None
    if remove:
        history.remove(remove)
        note(f"Removed {listing(remove, 4)}.")
    added: list[str] | None = None if source.given else []
    deciding = []
    if new is not None:
        deciding = add_periods(history, new.summary, late, new.zone)
        added = _noted(new)
    try:
        summary = history.summary()
    except NoRowsError:
        if added is not None:
            if remove:
                return 0
            raise
        judged = None
    else:
        analysis = analysis_of(summary if source.given else source.regrouped(summary))
        judged = Monitor.of(analysis, span, horizon, min_ratio, confidence)
        deciding = deciding or newest_periods(history)
    found = Outcome(judged, added, deciding, strict, allow_untested, span)
    outcome = found.as_json()
    for doubt in outcome["warnings"]:
        warn(doubt)
    if page is not None:
        from .._report.monitor import write_page

        write_page(found.shown(), page, no_rows=added is None)
    out.write(found.table(), lambda _: describe(outcome), outcome)
    return int(outcome["exit_code"])


def _reference(text: str) -> int | tuple[str, str]:
    first, dots, last = (part.strip() for part in text.partition(".."))
    if first and last:
        return first, last
    if dots or not first.isdecimal() or not int(first):
        raise RegimelensError(
            f"Write --reference like 2024-01-01..2024-06-30, or as a count, not {text!r}."
        )
    if int(first) in YEARS:
        raise RegimelensError(
            f"--reference {first} would be {counted(int(first), 'period')}, but looks like a year. "
            f"For the year, write {first}..{first}. For so many periods, give the first and last."
        )
    return int(first)


def _keep_apart(store: Path, paths: Sequence[Path]) -> None:
    """Other commands read all that is in the folder, and the history must not add itself."""
    if inside := [path for path in paths if path.resolve().is_relative_to(store.resolve())]:
        raise RegimelensError(
            f"{str(inside[0])!r} lies in the history's folder. Keep inputs and outputs elsewhere."
        )


def _read(source: Source, history: History) -> Scanned | None:
    try:
        like = [analysis_of(history.summary()).record]
    except NoRowsError:
        like = []
    return source.unless_empty(like)


def _noted(new: Scanned) -> list[str]:
    analysis = analysis_of(new.summary)
    rows = int(analysis.record.moments.rows.sum())
    note(f"Read {counted(rows, 'row')} of {counted(len(analysis.names), 'period')}.")
    return analysis.names
