"""The data of the page's look-up. A feature's numbers are those of the importance table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._analysis import Analysis, Review
from .._base import printable
from .._words import Event, about_all, feature_facts, feature_remark, gist, mentions_by_feature
from ..plot._internal import clipped
from .text import Names, plain

_NAME_ROOM = 150


def lookup(review: Review, names: Names) -> dict[str, Any]:
    """Each feature in the order of the table, the order to offer them in, and what they share."""
    features, overall = review.analysis.features, review.analysis.global_importance()
    about = mentions_by_feature(review)
    named = [any(each.counts_as for each in about[name]) for name in features]
    marked_for_all = {regime for each in about[None] for regime in each.regimes}
    shares, regime = _shares(review.analysis, overall["share"].to_list())
    entries = [
        {
            "key": name,
            **names.of(name)._asdict(),
            "gist": gist(shares[j], about[name], regime),
            "remark": printable(
                feature_remark(review, j, named=named[j], moved_together=bool(about[None]))
            ),
            "facts": [*map(plain, feature_facts(review, j))],
            "events": [_shown(each.event, names) for each in about[name]],
            "marks": sorted(marked_for_all.union(*(each.regimes for each in about[name]))),
        }
        for j, name in enumerate(features)
    ]
    ranks = overall["rank"].fill_null(np.inf)
    common, remark = about_all(review, about[None])
    return {
        "features": entries,
        "periods": review.periods,
        "order": sorted(range(len(features)), key=lambda j: (not named[j], ranks[j])),
        "common": [_shown(event, names) for event in common],
        "commonRemark": remark,
    }


def _shares(
    analysis: Analysis, overall: Sequence[float | None]
) -> tuple[Sequence[float | None], str | None]:
    """The last regime's shares and name, if overall ones would add up features that never met."""
    if analysis.present.all():
        return overall, None
    last = zip(analysis.profiles[-1].share, analysis.present[-1], strict=True)
    shares = [share if is_present else None for share, is_present in last]
    return shares, plain(clipped(analysis.names[-1], _NAME_ROOM))


def _shown(event: Event, names: Names) -> dict[str, Any]:
    sentences = {"text": names.within(event.text), "why": names.within(event.why)}
    return event._asdict() | {"where": plain(event.where)} | sentences
