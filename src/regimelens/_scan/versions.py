"""Several versions of a model, run on the same rows against the same background."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._base import RegimelensError, listing, option
from .._engines import Table
from .._plan import ALL_ROWS, ModelValues, Plan
from .._sums import About, Fit, Record, check_comparable, of_versions
from .explained import ExplainedRows
from .model import TableExplainer
from .results import to_record

Versions = Mapping[str, Sequence[TableExplainer]]

_ROWS_FOR_TREES = 100


def record_of_versions(plan: Plan, values: ModelValues, table: Table) -> Record:
    """Scan the rows once for each fit."""
    versions = _prepared(values, table)
    _check_scales(versions, plan.about.scale)
    check_comparable(About(output=x.about.output) for fits in versions.values() for x in fits)
    for name, fits in versions.items():
        _check_fits(name, fits)
    players = {name for fits in versions.values() for name in fits[0].explainer.players}
    sources = {
        name: [ExplainedRows.of(plan, table, model, len(players)) for model in fits]
        for name, fits in versions.items()
    }
    # All explain the same sample, which is what pairs them.
    needs = [first.rows_to_explain() for first, *_ in sources.values()]
    most = {regime: max(need[regime] for need in needs) for regime in needs[0]}
    background, found = _background_id(versions), dict[str, list[Fit]]()
    for name, own in sources.items():
        found[name] = []
        for source, number in zip(own, _numbers(name, versions[name]), strict=True):
            record = source.checked(to_record(plan, table, source.sums(most)))
            record = _with_features(record, versions[name][0].explainer.players)
            about = _named(record.origins[0], name, len(own))._replace(background_id=background)
            found[name].append(Fit(replace(record, origins=[about] * len(record.labels)), number))
    return of_versions(found, has_regimes=plan.keys[0] is not ALL_ROWS)


def _prepared(values: ModelValues, table: Table) -> Versions:
    """If one model has to draw a background, all get those rows, or their values would differ."""
    assert values.versions is not None
    asked = {
        name: [replace(values, model=fit) for fit in own] for name, own in values.versions.items()
    }
    alone = {
        name: [TableExplainer.of(fit, table, for_sums=True) for fit in own]
        for name, own in asked.items()
    }
    models = [model for own in alone.values() for model in own]
    if not any(model.drawn for model in models):
        return alone
    # Trees could not afford the many rows that a linear model takes.
    rows = min(model.explainer.background_rows or _ROWS_FOR_TREES for model in models)

    def alike(fit: ModelValues, model: TableExplainer) -> TableExplainer:
        if model.drawn and model.explainer.background_rows == rows:
            return model
        return TableExplainer.of(fit, table, for_sums=True, background_rows=rows)

    return {name: list(map(alike, own, alone[name])) for name, own in asked.items()}


def _check_scales(versions: Versions, stated: str | None) -> None:
    """A plain prediction may be on any scale, so the caller can state that it is on the others'."""
    scales = dict.fromkeys(
        (name, model.explainer.scale) for name, fits in versions.items() for model in fits
    )
    distinct = {scale for _, scale in scales}
    if len(distinct) > 1 and distinct != {"prediction", stated}:
        found = ", ".join(f"{name!r} on {scale!r}" for name, scale in scales)
        raise RegimelensError(
            f"These versions are explained on different scales ({found}), so their importances "
            "cannot be compared. In Python, pass each one's predict_proba in the place of the "
            "model, or for a regression each one's predict. If a function of yours is on the "
            "others' scale already, say so with about={'scale': ...}."
        )


def _check_fits(name: str, fits: Sequence[TableExplainer]) -> None:
    first, *others = ({*model.explainer.players} for model in fits)
    if odd := sorted({feature for own in others for feature in own ^ first}):
        raise RegimelensError(
            f"Only some fits of {name!r} take {listing(odd)}. A list is for fits of one model: "
            f"give the others a name of their own in {option('model')}."
        )


def _with_features(record: Record, features: Sequence[str]) -> Record:
    return record.with_features([record.features.index(name) for name in features])


def _background_id(versions: Versions) -> str | None:
    """Models with other inputs see other columns of the same rows, and so have other digests."""
    ids = sorted({x.explainer.background_id or "" for fits in versions.values() for x in fits})
    if len(ids) == 1:
        return ids[0] or None
    return hashlib.sha256(" ".join(ids).encode()).hexdigest()[: len(ids[-1])]


def _numbers(name: str, fits: Sequence[TableExplainer]) -> list[int]:
    """Each fit goes by its digest, and if that is not its own, by its place among its equals."""
    digests = [model.explainer.fingerprint or name for model in fits]
    texts = (f"{own} {digests[:place].count(own)}" for place, own in enumerate(digests))
    return [zlib.crc32(text.encode(errors="replace")) for text in texts]


def _named(about: About, name: str, fits: int) -> About:
    words = about.model or ""
    if fits > 1:
        words = f"{fits} fits of {words.partition(', base value')[0]}"
    return about._replace(model=f"{name}: {words}")
