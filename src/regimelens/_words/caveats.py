"""What a reader must know before trusting the numbers."""

import numpy as np

from .._analysis import Analysis, partly_present
from .._base import MAX_MULTIPLIED, MAX_MULTIPLIED_IN_SQL, counted, listing, some
from .findings import left_out
from .parts import Phrase
from .sampling import sampling_caveats

DAGGER = "†"
DOUBT = f"{DAGGER} Too few independent rows, or too little variation, for reliable intervals."
CUT = "Only each row's top values are known: magnitudes are lower bounds, and shares uncertain."
ABSENT = "A feature that a regime lacks has no value there, and no part in its shares."


def assumption(analysis: Analysis) -> str:
    """What the intervals take for granted about the rows."""
    margins = analysis.record.row_margins
    if margins[0].basis == "rows":
        return "Rows are taken as independent; for a time series or clusters, say so."
    kinds = (f"{'close in time' if x.in_time else 'of one cluster'} ({x.column})" for x in margins)
    return f"Rows {' or '.join(kinds)} may depend on each other."


def caveats_of(analysis: Analysis) -> list[Phrase]:
    """All else that bears on a summary's numbers."""
    record = analysis.record
    notes: list[Phrase] = []
    shaky = [
        name
        for name, profile in zip(analysis.names, analysis.profiles, strict=True)
        if not profile.reliable[profile.leader]
    ]
    if record.cut:
        notes.append("Values were cut off: importances are lower bounds and ranks are uncertain.")
    elif shaky:
        notes.append(
            f"Too little independent variation for reliable intervals in: {some(shaky, 6)}."
        )
    if record.absent is not None:
        lacking = (record.features[j] for j in np.flatnonzero(record.absent.any(axis=0)).tolist())
        notes.append(
            f"Not every row has {listing(lacking, 6)}. Where a feature is absent it is not known, "
            "and two regimes are compared on the features that both have."
        )
    notes += left_out(partly_present(record))
    if record.about.several_models:
        notes.append(f"The values come from different models: {listing(record.about.models, 4)}.")
    if record.has_outcomes and record.is_segment:
        notes.append("Which feature stopped working was left out: a segment has no slopes.")
    elif record.has_outcomes and analysis.accuracy.lacks_products:
        notes.append(
            "Which feature stopped working was left out: slopes need exact values of at most "
            f"{MAX_MULTIPLIED:,} features in memory, or {MAX_MULTIPLIED_IN_SQL} in SQL."
        )
    if record.has_fits:
        notes.append("A version of several fits is their mean; tests allow for how fits vary.")
    notes += sampling_caveats(analysis)
    if record.sampled:
        notes.append("The model was explained on a sample of the rows; intervals allow for that.")
    if record.dropped:
        notes.append(f"Dropped {counted(record.dropped, 'row')}.")
    return notes
