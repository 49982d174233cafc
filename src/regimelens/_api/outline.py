"""What a summary is made of, for those who must make another one fit it or say what was read."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._plan import TEMPORAL
from .._sums import calendar_of, family
from .summary import Summary, analysis_of


@dataclass(frozen=True)
class Outline:
    """A summary without its sums.

    Attributes:
        labels: The regimes' labels as text.
        features: The features' names.
        rows: The number of rows in all.
        time: The column that made slices of time, if one did.
        has_dated_labels: Whether the labels are dates or timestamps, rather than text.
        has_calendar_labels: Whether they name days, weeks, months, quarters or years.
        has_text_clusters: Whether the ids of clusters were text, rather than numbers.
    """

    labels: Sequence[str]
    features: Sequence[str]
    rows: int
    time: str | None
    has_dated_labels: bool
    has_calendar_labels: bool
    has_text_clusters: bool


def outline_of(summary: Summary) -> Outline:
    """Describe a summary."""
    analysis = analysis_of(summary)
    record = analysis.record
    return Outline(
        labels=analysis.names,
        features=record.features,
        rows=int(record.moments.rows.sum()),
        time=record.margins[0].column if record.margins[0].in_time else None,
        has_dated_labels=family(record.labels[0]) in TEMPORAL,
        has_calendar_labels=calendar_of(record.labels) is not None,
        has_text_clusters=record.row_margins[-1].basis == "text_clusters",
    )
