"""`regimelens monitor`: add the rows to a history, and judge its newest period."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._analysis import check_min_ratio
from .._api import History, check_with_review, outline_of, stored_outlines
from .._base import NoRowsError, RegimelensError, counted, listing
from .._sums import YEARS, Period
from .console import note
from .database import source_of
from .results import Destination, check_page


def monitor(
    store: str,
    reference: str,
    late: bool | None,
    remove: Sequence[str],
    strict: bool,
    allow_untested: bool,
    horizon: int | None,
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
    new = source.addition(stored_outlines(history)) if source.given else None
    if remove:
        history.remove(remove)
        note(f"Removed {listing(remove, 4)}.")
    if new is not None:
        history.add(new, late=late)
        outline = outline_of(new)
        note(f"Read {counted(outline.rows, 'row')} of {counted(len(outline.labels), 'period')}.")
    no_rows = source.given and new is None
    options: dict[str, Any] = {
        "added": new,
        "no_rows": no_rows,
        "strict": strict,
        "allow_untested": allow_untested,
        "periods": None if source.given else source.periods_to_regroup(),
        "horizon": horizon,
        "min_ratio": min_ratio,
        "confidence": confidence,
    }
    try:
        if page is None:
            return out.write_check(history.check(span, **options))
        check, review = check_with_review(history, span, **options)
    except NoRowsError:
        if remove:
            return 0
        raise
    from .._report import write_page

    write_page(review, page, no_rows=no_rows)
    return out.write_check(check)


def _reference(text: str) -> int | tuple[str, str]:
    first, dots, last = (part.strip() for part in text.partition(".."))
    if first and last:
        return first, last
    if not dots and not first.isdecimal() and Period.named(first):
        return first, first
    if dots or not first.isdecimal() or not int(first):
        raise RegimelensError(
            "Write --reference like 2024-01-01..2024-06-30, as one period like 2024-03, or as a "
            f"count, not {text!r}."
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
